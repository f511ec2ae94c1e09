payments <- function(rows = 300, first = 1) {
  row <- seq_len(rows) + first - 1
  tibble(id = sprintf("p%06.0f", row %/% 3), week = row %% 3, pay = row / 4, firm = row %% 7)
}

test_that("random tables are read as haven reads them, and survive parquet", {
  kinds <- statistical_kinds()
  first <- as.integer(Sys.getenv("KEYPLYR_FIRST_SEED", "0"))
  for (seed in first + seq_len(as.integer(Sys.getenv("KEYPLYR_DELIVERIES", "30")))) {
    withr::local_seed(seed)
    name <- names(kinds)[[seed %% length(kinds) + 1]]
    kind <- kinds[[name]]
    path <- local_statistical(random_delivery(name, sample(c(1, 9, 200), 1)), kind)
    options <- if (grepl("sav", name)) list(user_na = seed %% 20 < 10)
    expected <- rlang::inject(kind$read(path, !!!options))
    lazy <- rlang::inject(kind$scan(path, !!!options))
    info <- paste(name, "with seed", seed)
    for (variant in engine_variants[c(1, 3)]) {
      expect_same_columns(rlang::inject(with_engine(collect(lazy), !!!variant)), expected, info)
    }
    some <- sample(names(expected), 2)
    expect_same_columns(collect(select(lazy, all_of(some))), expected[some], info)
    file <- withr::local_tempfile(fileext = ".parquet")
    sink_parquet(select(lazy, !any_of("day")), file)
    expect_same_columns(collect(scan_parquet(file)), select(expected, !any_of("day")), info)
  }
})

test_that("a large file is split for threads, and streams if it is sorted", {
  pay <- payments(3e5)
  for (kind in statistical_kinds()[c("stata", "sas", "xpt", "sav", "zsav")]) {
    lazy <- kind$scan(local_statistical(pay, kind))
    expect_identical(nrow(lazy), nrow(pay))
    totals <- lazy |>
      group_by(id) |>
      window_order(week) |>
      mutate(before = lag(pay)) |>
      collect()
    expect_identical(last_run()$strategy, "stream")
    expect_true(identical(as.vector(totals$id), pay$id))
    expect_true(identical(as.vector(totals$before), if_else(pay$week == 0, NA, lag(pay$pay))))
  }
})

test_that("files that drift between years are one table", {
  for (kind in statistical_kinds()[c("stata", "sav")]) {
    folder <- withr::local_tempdir()
    years <- list(
      tibble(id = "a", sex = haven::labelled(1, c(Male = 1), "Sex"), day = .Date(1)),
      tibble(id = 1, day = "none")[0, ],
      tibble(SEX = haven::labelled(2, c(Female = 2)), ID = "a longer name", pay = 5)
    )
    for (at in 1:3) {
      dir.create(year <- file.path(folder, paste0("year=", 2020 + at)))
      kind$write(years[[at]], file.path(year, paste0("pay", kind$extension)))
    }
    expect_message(lazy <- kind$scan(folder, id = "file"), "lack columns")
    rows <- haven::zap_widths(haven::zap_formats(collect(lazy)))
    expect_identical(basename(dirname(rows$file)), c("year=2021", "year=2023"))
    expect_identical(rows[-1], tibble(
      id = c("a", "a longer name"), sex = haven::labelled(c(1, 2), c(Male = 1, Female = 2), "Sex"),
      day = .Date(c(1, NA)), pay = c(NA, 5), year = c(2021L, 2023L)
    ))
    kind$write(tibble(id = 1), file.path(folder, paste0("late", kind$extension)))
    expect_error(quietly(kind$scan(folder)), "late", class = "keyplyr_error_schema")
  }
})

test_that("a refresh reads only the new files, and workers give the same rows", {
  cluster <- local_daemons(2)
  for (kind in statistical_kinds()[c("stata", "sas", "zsav")]) {
    folder <- withr::local_tempdir()
    result <- withr::local_tempfile()
    deliver <- function(year) {
      kind$write(payments(first = 200 * year), file.path(folder, paste0(year, kind$extension)))
      summarise(group_by(kind$scan(folder), id), pay = sum(pay), n = n())
    }
    expect_refresh(deliver(1), result, "full")
    expect_refresh(totals <- deliver(2), result, "increment")
    expect_as_local(totals, cluster)
  }
})

test_that("a file that is cut short is an error, wherever it is cut", {
  for (kind in statistical_kinds()[c("stata_8", "stata", "sas", "sav_plain", "sav", "zsav")]) {
    path <- local_statistical(payments(), kind)
    for (bytes in round(seq(0, file.size(path) - 9, length.out = 12))) {
      cut <- local_changed(path, function(whole) whole[seq_len(bytes)])
      expect_error(collect(kind$scan(cut)), basename(cut), class = "keyplyr_error_corrupt")
    }
  }
  path <- local_statistical(payments(), statistical_kinds()$xpt)
  for (lost in c(1, 160)) {
    cut <- local_changed(path, function(whole) head(whole, -lost))
    expect_error(scan_sas(cut), "cut short", class = "keyplyr_error_corrupt")
  }
})

test_that("an SPSS file's count of rows is checked, and may be absent", {
  for (kind in statistical_kinds()[c("sav_plain", "sav", "zsav")]) {
    path <- local_statistical(payments(), kind)
    claiming <- function(rows) {
      change <- function(bytes) replace(bytes, 81:84, writeBin(rows, raw()))
      collect(scan_spss(local_changed(path, change)))
    }
    expect_same_columns(claiming(-1L), haven::read_sav(path))
    expect_error(claiming(299L), class = "keyplyr_error_corrupt")
    expect_error(claiming(.Machine$integer.max), class = "keyplyr_error_corrupt")
  }
})

test_that("Stata's oldest and newest formats are read", {
  kinds <- statistical_kinds()
  pay <- mutate(payments(), count = c(-5L, 7L, 2000000000L)[week + 1])
  path <- local_statistical(pay, kinds$stata_8)
  old <- local_changed(path, function(bytes) replace(bytes, 1, as.raw(111)))
  expect_same_columns(collect(scan_stata(old)), haven::read_dta(old))
  for (format in c("120", "121")) {
    path <- local_statistical(pay, if (format == "120") kinds$stata else kinds$stata_15)
    new <- local_changed(path, function(bytes) replace(bytes, 29:31, charToRaw(format)))
    expect_same_columns(collect(scan_stata(new)), haven::read_dta(path))
  }
  future <- local_changed(path, function(bytes) replace(bytes, 29:31, charToRaw("130")))
  expect_error(scan_stata(future), "format 130", class = "keyplyr_error_unsupported")
})

test_that("a transport file with several data sets is refused", {
  path <- local_statistical(payments()[3], statistical_kinds()$xpt_5)
  both <- local_changed(path, function(bytes) c(bytes, bytes[-(1:240)]))
  expect_error(collect(scan_sas(both)), "several data sets", class = "keyplyr_error_unsupported")
})

test_that("a file with no rows keeps its columns", {
  for (kind in statistical_kinds()[c("stata", "sas", "xpt", "sav_plain", "sav", "zsav")]) {
    rows <- collect(kind$scan(local_statistical(payments()[0, ], kind)))
    expect_identical(lapply(rows, as.vector), as.list(payments()[0, ]))
  }
})

test_that("the dates of a file serve as any others do", {
  stays <- tibble(id = c(1, 1, 2), from = .Date(c(19000, 19040, 19001)), to = from + c(35, 3, 0))
  lazy <- scan_stata(local_statistical(stays, statistical_kinds()$stata))
  stays <- collect(lazy)
  expect_like_dplyr(stays, lazy = lazy, \(d) {
    d |>
      filter(from >= as.Date("2022-01-09")) |>
      mutate(month = format(from, "%Y-%m"), days = as.integer(to - from), .keep = "none")
  })
  expect_same_columns(collect(sink_parquet(lazy, withr::local_tempfile())), stays)
})

test_that("a file that changes after the scan is an error", {
  kind <- statistical_kinds()$stata
  path <- local_statistical(payments(), kind)
  lazy <- scan_stata(path)
  kind$write(payments(10), path)
  expect_error(collect(lazy), class = "keyplyr_error_changed")
})

test_that("a file given to the wrong reader names the right one", {
  need("readr")
  kinds <- statistical_kinds()
  here <- environment()
  paths <- vapply(kinds, function(kind) local_statistical(payments(), kind, here), "")
  names(paths) <- rep(c("scan_stata", "scan_sas", "scan_spss"), c(4, 3, 3))
  paths <- c(paths, scan_parquet = written(payments()), scan_csv = local_csv(c("id,pay", "1,2")))
  for (at in seq_along(paths)) {
    right <- names(paths)[[at]]
    for (wrong in setdiff(names(paths), right)) {
      expect_error(get(wrong)(paths[[at]]), right, class = "keyplyr_error_corrupt")
    }
  }
  expect_error(scan_fwf(paths[[1]], readr::fwf_widths(2)), "scan_stata")
})

test_that("arguments are checked", {
  wrong <- function(code) expect_error(code, class = "keyplyr_error_argument")
  wrong(scan_sas(1))
  wrong(scan_sas("a", catalog = c("b", "c")))
  wrong(scan_stata("a", encoding = NA))
  wrong(scan_stata("a", id = 1))
  wrong(scan_spss("a", user_na = "yes"))
  wrong(scan_spss("a", col_select = 1))
})
