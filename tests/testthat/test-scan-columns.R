# The same rows under each of these folders, as parquet and as text.
scan_both <- function(folders, ..., env = parent.frame()) {
  rows <- seq_along(folders)
  parquet <- set_names(lapply(rows, function(x) tibble(x = x)), file.path(folders, "a"))
  csv <- set_names(lapply(rows, function(x) c("x", x)), file.path(folders, "a.csv"))
  parquet <- local_parquet_folder(!!!parquet, .env = env)
  csv <- do.call(local_csv_folder, c(csv, env = env))
  list(function() scan_parquet(parquet, ...), function() scan_csv(csv, ...))
}

test_that("a folder's value has one type in both scans", {
  cases <- list(
    list(c("2020", "NULL", "-1", ""), c(2020L, NA, -1L, NA)),
    list(c("1", "5000000000"), bit64::as.integer64(c(1, 5e9))),
    list(c("1.5", "10.0", "2", "NA"), c(1.5, 10, 2, NA)),
    list(c("true", "FALSE", "None"), c(TRUE, FALSE, NA)),
    list(c("2021-09-30", "null"), as.Date(c("2021-09-30", NA))),
    list(c("30Sep21", "01Oct21"), as.Date("2021-09-30") + 0:1),
    list(c("30-09-2021", "01-10-2021"), as.Date("2021-09-30") + 0:1),
    list("1970-01-01 10%3A00%3A00.5", .POSIXct(36000.5, "UTC")),
    list(c("03", "11"), c("03", "11")),
    list(c("1.1", "1.10"), c("1.1", "1.10")),
    list(c("AU", "NA"), c("AU", "NA"))
  )
  for (case in cases) {
    for (scan in scan_both(paste0("k=", case[[1]]))) {
      table <- expect_silent(scan())
      expect_identical(pull(arrange(table, x), k), case[[2]])
      expect_identical(pull(filter(table, k == !!case[[2]][1]), x), 1L)
    }
  }
})

test_that("folder names that stay text warn if they sort otherwise", {
  cases <- list(c("03", "7", "11"), c("9%3A40", "13%3A05"), c("01-02-2024", "02-01-2023"))
  for (values in cases) {
    for (scan in scan_both(paste0("k=", values))) {
      expect_warning(table <- scan(), "`k`", class = "keyplyr_warning_ambiguous")
      expect_type(pull(table, k), "character")
    }
  }
})

test_that("types and date_format apply to folders", {
  folder <- local_csv_folder("month=03/on=01-02-2024/n=1/a.csv" = c("x", "1"))
  table <- scan_csv(folder, c(month = "integer", n = "character"), "%d-%m-%Y")
  expected <- tibble(x = 1L, month = 3L, on = as.Date("2024-02-01"), n = "1")
  expect_identical(collect(table), expected)
  expect_error(collect(scan_csv(folder, c(on = "integer"))), class = "keyplyr_error_value")
})

test_that("id is a first column that holds each row's file", {
  for (scan in scan_both(c("k=2", "k=10", "k=3"), id = "file")) {
    table <- scan()
    data <- collect(table)
    expect_named(data, c("file", "x", "k"))
    expect_true(all(file.exists(data$file)))
    expect_identical(basename(dirname(data$file)), paste0("k=", data$k))
    expect_identical(collect(filter(table, file == data$file[[3]], k > 2)), data[3, ])
    expect_identical(collect(count(table, file)), count(data, file))
    expect_identical(collect(arrange(mutate(table, n = n(), .by = file), k)), mutate(data, n = 1L))
  }
  for (scan in c(scan_both("k=1", id = "x"), scan_both("k=1", id = "K"))) {
    expect_error(scan(), "`id`", class = "keyplyr_error_column")
  }
})

test_that("id matches readr's, and serves empty and clustered tables", {
  need("readr")
  folder <- local_csv_folder(a.csv = c("x", "p", "q"), b.csv = "x", c.csv = c("x", "r"))
  paths <- normalizePath(list.files(folder, full.names = TRUE), winslash = "/")
  expected <- readr::read_csv(paths, id = "from", col_types = "c", progress = FALSE)
  expect_identical(as.list(collect(scan_csv(paths, id = "from"))), as.list(expected)[1:2])
  expect_named(suppressMessages(collect(scan_csv(local_csv(raw()), id = "from"))), "from")

  path <- withr::local_tempfile()
  cluster_parquet(as_keyplyr(tibble(k = 2:1)), path, by = k)
  data <- collect(scan_parquet(path, id = "from"))
  expect_identical(data$k, 1:2)
  expect_true(all(file.exists(data$from)))
})

test_that("a date-time with no zone warns outside UTC, until tz says what it is", {
  withr::local_timezone("Australia/Sydney")
  data <- tibble(at = as.POSIXct(c("2023-03-01 08:00:00", NA)))
  folder <- local_parquet_folder(a = data)
  expect_warning(scan_parquet(folder), "`at`", class = "keyplyr_warning_time_zone")
  expect_warning(as_keyplyr(arrow::as_arrow_table(data)), class = "keyplyr_warning_time_zone")
  for (zone in c("", "Australia/Sydney")) {
    table <- expect_silent(scan_parquet(folder, tz = zone))
    expect_identical(pull(mutate(table, day = as.character(at))), as.character(data$at))
    expect_identical(nrow(collect(filter(table, at == data$at[[1]]))), 1L)
  }
  expect_identical(format(pull(scan_parquet(folder, tz = "UTC")))[[1]], "2023-02-28 21:00:00")
  withr::with_timezone("UTC", expect_silent(scan_parquet(folder)))
  expect_error(scan_parquet(folder, tz = "Mars"), class = "keyplyr_error_argument")
})

test_that("files in a table with a log are refused, from any depth, unless each is named", {
  logs <- c(
    "_delta_log/0.json", ".hoodie/hoodie.properties", "_spark_metadata/0",
    "metadata/v2.metadata.json", "metadata/00001-9c1e.metadata.json"
  )
  make <- function(name) {
    files <- set_names(list(c("x", "1"), "{}"), c("lake/data/y=1/a.csv", file.path("lake", name)))
    do.call(local_csv_folder, c(files, env = parent.frame()))
  }
  for (log in logs) {
    folder <- make(log)
    for (path in file.path(folder, c("", "lake", "lake/data/y=1", "*/data/*/*.csv"))) {
      expect_error(scan_csv(path), "path of each", class = "keyplyr_error_unsupported")
    }
    chosen <- file.path(folder, "lake/data/y=1/a.csv")
    expect_warning(table <- scan_csv(chosen), class = "keyplyr_warning_delta_table")
    expect_identical(pull(table), 1L)
  }
  expect_silent(scan_csv(make("metadata/survey.metadata.json")))
})

test_that("a link doesn't hide a table's log", {
  skip_on_os("windows")
  lake <- local_csv_folder("data/a.csv" = c("x", "1"), "_delta_log/0.json" = "{}")
  folder <- withr::local_tempdir()
  file.symlink(file.path(lake, "data"), file.path(folder, "link"))
  expect_error(scan_csv(folder), class = "keyplyr_error_unsupported")
})

test_that("an unfinished job is refused if it left files, and else warns", {
  one <- tibble(x = 1L)
  folder <- local_parquet_folder("y=1/a" = one, "_temporary/0/y=1/b" = one, "other/y=2/a" = one)
  paths <- file.path(folder, c("", "y=1", "y=*"))
  for (path in paths) {
    expect_error(scan_parquet(path), "unfinished job", class = "keyplyr_error_corrupt")
  }
  expect_silent(scan_parquet(file.path(folder, "other")))
  unlink(file.path(folder, "_temporary/0/y=1"), recursive = TRUE)
  for (path in paths) {
    expect_warning(scan_parquet(path), class = "keyplyr_warning_unfinished_job")
  }
})

test_that("a folder's name in another case is a stored column only if their values agree", {
  cases <- list(
    list(c("X=1", "X=2"), tibble(x = 1:2)),
    list(c("X=1", "X=3"), tibble(x = 1:2, X = c(1L, 3L))),
    list(c("X=a", "X=b"), tibble(x = 1:2, X = c("a", "b"))),
    list(c("k=1/K=5", "k=2/K=6"), tibble(x = 1:2, k = 1:2, K = 5:6)),
    list(c("K=1", "k=2"), tibble(x = 1:2, K = 1:2))
  )
  for (case in cases) {
    for (scan in scan_both(case[[1]])) {
      expect_identical(collect(scan()), case[[2]])
      expect_identical(collect(filter(scan(), x == 2)), case[[2]][2, ])
    }
  }
})

test_that("one late row keeps a stored column apart from its folder's", {
  stored <- tibble(year = c(rep(2021L, 5000), 2022L))
  folder <- local_parquet_folder("Year=2021/a" = stored)
  expect_identical(collect(scan_parquet(folder)), mutate(stored, Year = 2021L))
})

test_that("escaped names and empty values of folders are read", {
  for (scan in scan_both(c("%5Fpay%20year=", "%5Fpay%20year=a"))) {
    expect_identical(collect(scan()), tibble(x = 1:2, `_pay year` = c("", "a")))
  }
})

test_that("a folder's two-digit year in the future warns", {
  for (scan in scan_both("born=30Sep68")) {
    expect_warning(scan(), "century", class = "keyplyr_warning_ambiguous")
  }
})
