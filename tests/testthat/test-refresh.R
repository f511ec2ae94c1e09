state_files <- function(path) list.files(file.path(path, "_keyplyr", "states"), full.names = TRUE)

test_that("a new month reads only itself and the states, and nothing new reads nothing", {
  place <- local_months(1:6, people = 50)
  pipeline <- function() ungroup(running_pay(scan_parquet(place$pay)))
  expect_refresh(pipeline(), place$result, "full", "first")
  before <- folder_state(place$result)
  expect_identical(expect_refresh(pipeline(), place$result, "current")$rows_read, 0L)
  expect_identical(folder_state(place$result), before)

  files <- live_files(place$result)
  write_month(pay_month(7, people = 50), place$pay)
  run <- expect_refresh(pipeline(), place$result, "increment", "1 file is new")
  expect_lte(run$rows_read, 100 + 51)
  expect_identical(run$rows_out, 100L)
  expect_contains(live_files(place$result), files)
  expect_others_see(place$result, collect(pipeline()))
})

test_that("the result is that of dplyr, and of a sink, in every type", {
  place <- local_months(integer())
  month <- function(at) {
    tibble::tibble(
      id = c(2L, 1L, 1L), time = .POSIXct(at * 1e6 + 1:3, "Australia/Sydney"),
      kind = factor(c("y", NA, "x"), c("y", "x")), gap = as.difftime(at + 1:3, units = "weeks"),
      pay = structure(c(at, NaN, NA), label = "Gross pay"), big = bit64::as.integer64(2)^53 + at,
      place = tibble::tibble(town = letters[at + 1:3])
    )
  }
  steps <- function(x) {
    mutate(x, across(time:place, lag, .names = "{.col}_before"), .by = id)
  }
  for (at in 1:3) {
    write_month(month(at), place$pay, at)
    x <- steps(scan_parquet(place$pay))
    result <- refresh_parquet(x, place$result)
    expect_identical(last_run()$refresh, if (at == 1) "full" else "increment")
    expect_identical(collect(result), collect(sink_parquet(x, withr::local_tempfile())))
  }
  expected <- arrange(steps(collect(scan_parquet(place$pay))), id)
  expect_equal(collect(result), expected, ignore_attr = "label")
})

test_that("a correction goes back to a checkpoint, and leaves no trace of the wrong values", {
  place <- local_months(1:8)
  totals <- function() summarise(scan_parquet(place$pay), pay = sum(pay, na.rm = TRUE), .by = id)
  write_month(mutate(pay_month(8), pay = c(Inf, 1e300)[job]), place$pay)
  expect_refresh(totals(), place$result, "full")
  write_month(pay_month(8), place$pay)
  expect_refresh(totals(), place$result, "keys", "pay-8.parquet' has changed.* after 7 files")
  unlink(month_file(place$pay, 6))
  expect_refresh(totals(), place$result, "keys", "pay-6.parquet' has gone.* after 4 files")
  write_month(pay_month(1), place$pay)
  expect_refresh(totals(), place$result, "full", "no checkpoint")
})

test_that("a saved NaN, infinity or overflow is carried on", {
  place <- local_months(integer())
  values <- list(c(Inf, NaN, 1), c(-Inf, 1, NA), c(1, 1, 1))
  steps <- list(
    \(x) summarise(x, a = sum(v, na.rm = TRUE), b = mean(v), c = max(v), d = var(v), .by = id),
    \(x) mutate(x, a = cumsum(v), b = cummin(v), c = cumsum(n), .by = id)
  )
  for (at in 1:3) {
    write_month(tibble::tibble(id = 1:3, v = values[[at]], n = 1500000000L), place$pay, at)
    for (which in 1:2) {
      x <- steps[[which]](scan_parquet(place$pay))
      result <- suppressWarnings(refresh_parquet(x, paste0(place$result, which)))
      expect_identical(last_run()$refresh, if (at == 1) "full" else "increment")
      expect_same(collect(result), suppressWarnings(collect(x)))
    }
  }
})

test_that("late rows run only their keys again, and an earlier checkpoint still serves", {
  place <- local_months(1:6, people = 40)
  pipeline <- function() ungroup(running_pay(scan_parquet(place$pay)))
  expect_refresh(pipeline(), place$result, "full", file_rows = 20)
  files <- live_files(place$result)
  late <- mutate(pay_month(7)[1:2, ], id = c("p007", NA), day = as.Date("2020-05-05"))
  write_month(bind_rows(pay_month(7, people = 40), late), place$pay)
  expect_refresh(pipeline(), place$result, "keys", "2 keys have late rows", file_rows = 20)
  expect_gt(mean(files %in% live_files(place$result)), 0.4)
  write_month(pay_month(7, people = 40), place$pay)
  expect_refresh(pipeline(), place$result, "keys", "after 6 files", file_rows = 20)
  write_month(pay_month(7, people = 40, part = 8), place$pay)
  expect_refresh(pipeline(), place$result, "keys", file_rows = 20)
})

test_that("late rows for most keys make a full run", {
  place <- local_months(1:6, people = 40)
  pipeline <- function() ungroup(running_pay(scan_parquet(place$pay)))
  expect_refresh(pipeline(), place$result, "full")
  write_month(pay_month(0, people = 40, part = 7), place$pay)
  expect_refresh(pipeline(), place$result, "full", "Many new rows")
})

test_that("the input's order is found again after a join has multiplied the rows", {
  place <- local_months(1:3)
  pipeline <- function() {
    mutate(scan_parquet(place$pay), before = lag(pay), .by = id) |>
      left_join(data.frame(job = c(1L, 1L, 3L), rate = 1:3), "job") |>
      mutate(place = row_number(), .by = c(id, job)) |>
      distinct(job, pay, rate, .keep_all = TRUE)
  }
  expect_refresh(pipeline(), place$result, "full")
  write_month(pay_month(4), place$pay)
  expect_refresh(pipeline(), place$result, "increment")
})

monthly_pay <- function(pay) {
  mutate(pay, day = as.Date(format(.data$day, "%Y-%m-01"))) |>
    group_by(.data$id, .data$job, .data$day) |>
    summarise(pay = sum(.data$pay, na.rm = TRUE), .groups = "drop")
}

test_that("a summary's order is found again after steps have sorted its rows by other columns", {
  place <- local_months(1:3, people = 20)
  pipeline <- function() {
    pay <- scan_parquet(place$pay)
    monthly_pay(pay) |>
      asof_join(select(pay, id, day, other = pay), join_by(id, closest(day > day))) |>
      left_join(data.frame(job = c(1L, 1L), rate = 2:1), "job") |>
      distinct(id, job, other, rate, .keep_all = TRUE)
  }
  expect_refresh(pipeline(), place$result, "full")
  write_month(pay_month(4, people = 20), place$pay)
  files <- live_files(place$result)
  expect_refresh(pipeline(), place$result, "increment")
  expect_contains(live_files(place$result), files)
})

test_that("where a summary's groups first appeared is saved for the steps that see it", {
  files <- local_months(1:2)
  looks <- list(
    \(x) summarise(x, pay = sum(pay), .by = c(id, job)) |> slice(1, .by = id),
    \(x) summarise(x, n = n(), .by = c(job, day)) |> arrange(desc(n)),
    \(x) {
      summarise(arrange(x, day), n = n(), .by = c(job, id)) |> mutate(place = row_number())
    }
  )
  refresh_all <- function(mode) {
    for (at in seq_along(looks)) {
      expect_refresh(looks[[at]](scan_parquet(files$pay)), paste0(files$result, at), mode)
    }
  }
  refresh_all("full")
  for (month in 3:5) {
    write_month(pay_month(month, people = 4L + month)[-(1:3), ], files$pay)
    refresh_all("increment")
  }
})

test_that("a late key is run again alone, unless its first rows are compared with another key's", {
  files <- local_months(1:5)
  monthly <- function(x) {
    mutate(running_pay(x), day = as.Date(format(day, "%Y-%m-01"))) |>
      ungroup() |>
      window_order() |>
      summarise(pay = sum(is.na(before)), .by = c(id, job, day))
  }
  within <- alist(
    arrange(x, desc(pay), id),
    head(arrange(x, pay, id), 20),
    mutate(x, place = row_number(), .by = id),
    summarise(distinct(x, id, pay, .keep_all = TRUE), job = last(job), .by = id)
  )
  across <- alist(
    arrange(x, desc(pay)),
    distinct(x, id, pay),
    arrange(mutate(x, place = row_number(), .by = job), id, place),
    arrange(head(arrange(x, pay), 20), id, job, day)
  )
  refresh_all <- function(looks, mode, reason = NULL) {
    x <- monthly(scan_parquet(files$pay))
    for (look in looks) {
      expect_refresh(eval(look), paste0(files$result, rlang::hash(look)), mode, reason)
    }
  }
  refresh_all(c(within, across), "full")
  write_month(pay_month(2, part = 6)[1, ], files$pay)
  refresh_all(within, "keys", "1 key has late rows")
  refresh_all(across, "keys", "checkpoint after 1 file")
  write_month(pay_month(6, part = 7), files$pay)
  refresh_all(c(within, across), "increment")
})

test_that("an ordered summary with no keys goes on from files that gave it no rows", {
  place <- local_months(1:2)
  for (month in 2:5) {
    if (month > 2) write_month(pay_month(month), place$pay)
    x <- filter(scan_parquet(place$pay), part > 3) |>
      window_order(day, .ties = "input") |>
      summarise(start = first(pay), end = last(pay), n = n(), people = n_distinct(id))
    expect_refresh(x, place$result, if (month == 2) "full" else "increment")
  }
})

test_that("the first and last values of nested columns go on from their states", {
  need("tidyr")
  place <- local_months(integer())
  pipelines <- alist(
    summarise(x, start = first(all[job == 2]), end = last(all[job == 1]), .by = id),
    summarise(x, start = first(both, na_rm = TRUE), end = last(both[job == 1, ]), .by = id),
    mutate(in_time(x, id), start = first(both)),
    tidyr::fill(in_time(x, id), all)
  )
  for (month in 1:4) {
    rows <- pay_month(month) |>
      mutate(all = lapply(pay, \(it) if (isTRUE(it > 1)) rep(strrep("pay", 4 * it), it))) |>
      mutate(both = tibble::tibble(pay, note = if_else(pay > 0, strrep(id, 5), NA)))
    write_month(rows, place$pay)
    x <- scan_parquet(place$pay)
    for (at in seq_along(pipelines)) {
      mode <- if (month == 1) "full" else "increment"
      expect_refresh(eval(pipelines[[at]]), paste0(place$result, at), mode, "first|is new")
    }
  }
})

test_that("a pivot whose cells are summaries goes on from theirs", {
  need("tidyr")
  place <- local_months(1:2)
  wider <- function(x) {
    tidyr::pivot_wider(x, id_cols = id, names_from = job, values_from = part, values_fn = sum)
  }
  for (month in 2:4) {
    if (month > 2) write_month(pay_month(month, people = 3L * month)[(6 * month):1, ], place$pay)
    x <- scan_parquet(place$pay)
    expect_refresh(wider(x), place$result, if (month == 2) "full" else "increment")
    expect_equal(collect(scan_parquet(place$result)), wider(collect(x)))
  }
})

test_that("steps that are run on a whole summary may read tables that change", {
  place <- local_months(1:3)
  pipeline <- function(rate, extra = 0) {
    pay <- scan_parquet(place$pay)
    left_join(pay, data.frame(job = 1:2, extra = extra), "job") |>
      mutate(pay = pay + extra) |>
      monthly_pay() |>
      asof_join(select(pay, id, day, other = pay), join_by(id, closest(day > day))) |>
      left_join(data.frame(job = 1:2, rate = rate), "job") |>
      mutate(after = lead(other * rate), .by = id)
  }
  with_engine(large_rows = 30, {
    expect_refresh(pipeline(1), place$result, "full")
    write_month(pay_month(4), place$pay)
    expect_refresh(pipeline(1), place$result, "increment")
    expect_refresh(pipeline(2), place$result, "keys", "read after a summary")
    expect_refresh(pipeline(2), place$result, "current")
    write_month(pay_month(4), place$pay)
    expect_refresh(pipeline(3), place$result, "keys", "after 3 files")
    expect_refresh(pipeline(3, extra = 1), place$result, "full", "joined")
  })
})

test_that("a summary by month reads no earlier month's state, and checkpoints stay few", {
  place <- local_months(1:2, people = 30)
  pipeline <- function() {
    scan_parquet(place$pay) |>
      mutate(month = format(day, "%Y-%m")) |>
      summarise(people = n_distinct(id), middle = median(job), .by = month)
  }
  totals <- function() summarise(scan_parquet(place$pay), n = n(), .by = id)
  refresh_parquet(pipeline(), place$result)
  refresh_parquet(totals(), paste0(place$result, 2))
  for (month in 3:9) {
    write_month(pay_month(month, people = 30), place$pay)
    expect_lte(expect_refresh(pipeline(), place$result, "increment")$rows_read, 2 * 60 + 31)
    expect_refresh(totals(), paste0(place$result, 2), "increment")
  }
  # Four checkpoints, the record and the stamps.
  expect_length(state_files(paste0(place$result, 2)), 4 + 2)
  expect_length(list.files(place$result, "held$", recursive = TRUE), 9 * 2)
  write_month(pay_month(9, part = 10), place$pay)
  expect_refresh(pipeline(), place$result, "keys")
})

test_that("a file is known by its bytes, whatever its name, size and time say", {
  for (type in c("parquet", "csv")) {
    place <- local_months(integer())
    rows <- function(middle) tibble::tibble(id = 1:3, pay = c(1, middle, 9))
    write_month(rows(2), place$pay, 1, type)
    write_month(rows(2), place$pay, 2, type)
    scan <- function(...) (if (type == "csv") scan_csv else scan_parquet)(place$pay, ...)
    expect_refresh(scan(), place$result, "full")
    file <- month_file(place$pay, 2, type)
    Sys.setFileTime(file, "2020-01-01")
    expect_refresh(scan(), place$result, "current")
    write_month(rows(3), place$pay, 2, type)
    Sys.setFileTime(file, "2020-01-01")
    expect_refresh(scan(), place$result, "keys")
    file.rename(file, month_file(place$pay, 3, type))
    expect_refresh(scan(), place$result, "current")
    expect_refresh(scan(id = "file"), place$result, "full", "columns")
    file.rename(month_file(place$pay, 3, type), file)
    expect_refresh(scan(id = "file"), place$result, "keys")
  }
})

test_that("anything else is a full run, which says why", {
  place <- local_months(1:2)
  pay <- function() scan_parquet(place$pay)
  rates <- function(rate) left_join(pay(), data.frame(job = 1:2, rate = rate), "job")
  expect_refresh(rates(1), place$result, "full")
  expect_refresh(rates(1), place$result, "current")
  expect_refresh(rates(2), place$result, "full", "joined")
  expect_refresh(filter(rates(2), pay > 1), place$result, "full", "pipeline has changed")
  expect_refresh(filter(rates(2), pay > 2), place$result, "full", "pipeline has changed")
  expect_refresh(filter(rates(2), pay > 2), place$result, "full", compression = "zstd")
  expect_refresh(as_keyplyr(data.frame(a = 1)), place$result, "full")
  expect_refresh(as_keyplyr(data.frame(a = 1)), place$result, "current")
  expect_refresh(as_keyplyr(data.frame(a = 2)), place$result, "full", "in memory")

  in_r_code <- mutate(pay(), twice = in_r(2 * pay))
  for (again in 1:2) expect_refresh(in_r_code, place$result, "full", "R code")

  ahead <- function() ungroup(mutate(in_time(pay(), id), after = lead(pay)))
  expect_refresh(ahead(), place$result, "full", "looks forward")
  expect_refresh(ahead(), place$result, "current")
  write_month(pay_month(3), place$pay)
  x <- ahead()
  expect_refresh(x, place$result, "full", "input has changed.*looks forward")
  expect_output(explain(x), "Last refresh: full.*looks forward")
  refresh_parquet(pay(), paste0(place$result, 2))
  expect_output(explain(scan_parquet(place$result)), "Last refresh: full.*looks forward")
  expect_no_match(capture.output(explain(ahead() |> head())), "Last refresh")
})

test_that("joins of large tables keep a rebuild's order as the table grows past large", {
  place <- local_months(1)
  people <- data.frame(id = sprintf("p%03d", c(6:1, 1:30)), sex = 1:36)
  for (month in 2:5) {
    write_month(pay_month(month), place$pay)
    x <- inner_join(scan_parquet(place$pay), people, "id")
    mode <- if (month %in% 2:3) "full" else "increment"
    with_engine(expect_refresh(x, place$result, mode), large_rows = 30)
  }
})

test_that("a join may change the type of a key that an earlier stage hands on", {
  place <- local_months(1)
  rates <- data.frame(job = c(2, 1), rate = 1:2)
  for (month in 2:3) {
    write_month(pay_month(month), place$pay)
    x <- inner_join(ungroup(running_pay(scan_parquet(place$pay))), rates, "job")
    expect_refresh(x, place$result, if (month == 2) "full" else "increment", "first|is new")
  }
})

test_that("a clustered table is followed through appends, reclusters and a restore", {
  withr::local_seed(2)
  table <- local_table(lapply(1:2, pay_month), c("id", "day"))
  result <- withr::local_tempfile()
  pipeline <- function() ungroup(running_pay(scan_parquet(table)))
  expect_refresh(pipeline(), result, "full")
  append_parquet(pay_month(3), table)
  recluster(table)
  expect_refresh(pipeline(), result, "increment")
  vacuum(table)
  append_parquet(pay_month(4), table)
  expect_refresh(pipeline(), result, "increment")
  good <- max(table_history(table)$version)
  append_parquet(pay_month(4), table, replace = part == 4)
  expect_refresh(pipeline(), result, "keys")
  restore_version(table, good)
  expect_refresh(pipeline(), result, "keys")
  recluster(table)
  expect_refresh(pipeline(), result, "current")
})

test_that("a full run after a recluster reads each row once", {
  withr::local_seed(2)
  table <- local_table(lapply(1:2, pay_month), "id")
  result <- withr::local_tempfile()
  expect_refresh(count(scan_parquet(table), job), result, "full")
  append_parquet(pay_month(3), table)
  recluster(table)
  append_parquet(pay_month(4), table)
  expect_refresh(count(scan_parquet(table), id), result, "full", "pipeline has changed")
})

test_that("a reclustered second table gives its new rows once to several new files", {
  place <- local_months(1:2)
  rates <- function(month) tibble::tibble(job = 1:2, day = as.Date("2021-01-01") + 31 * month)
  table <- local_table(lapply(0:1, rates), "job")
  pipeline <- function() {
    counted <- mutate(window_order(group_by(scan_parquet(table), job), day), place = row_number())
    asof_join(scan_parquet(place$pay), ungroup(counted), join_by(job, closest(day >= day)))
  }
  expect_refresh(pipeline(), place$result, "full")
  append_parquet(rates(3), table)
  recluster(table)
  for (month in c(3, 5)) write_month(pay_month(month), place$pay)
  expect_refresh(pipeline(), place$result, "increment")
})

test_that("one result feeds another", {
  place <- local_months(1)
  for (month in 2:4) {
    write_month(pay_month(month), place$pay)
    first <- refresh_parquet(running_pay(scan_parquet(place$pay)), place$result)
    second <- summarise(first, last = last(total), .by = id)
    expect_refresh(second, paste0(place$result, 2), if (month == 2) "full" else "increment")
  }
})

test_that("a column may have the name of one of the refresh's own flags", {
  place <- local_months(1:2)
  flagged <- function(x) mutate(x, emit = job == 1L, keep = emit, late = emit, old = emit)
  pipelines <- list(
    \(x) arrange(flagged(x), desc(pay)),
    \(x) mutate(flagged(count(x, job, day)), after = lead(n)),
    \(x) mutate(flagged(x), after = lead(pay), .by = id)
  )
  for (at in seq_along(pipelines)) {
    expect_refresh(pipelines[[at]](scan_parquet(place$pay)), paste0(place$result, at), "full")
  }
})

test_that("an empty result has its columns, and goes on", {
  place <- local_months(1:2)
  pipeline <- function() ungroup(filter(running_pay(scan_parquet(place$pay)), part > 2))
  expect_refresh(pipeline(), place$result, "full")
  write_month(pay_month(3), place$pay)
  expect_refresh(pipeline(), place$result, "increment")
  unlink(month_file(place$pay, 3))
  expect_refresh(pipeline(), place$result, "keys")
  expect_length(live_files(place$result), 1)
})

test_that("a refresh warns as its query does, and fails as it does with the result whole", {
  place <- local_months(1:2)
  tied <- function() mutate(window_order(group_by(scan_parquet(place$pay), id), part), a = lag(pay))
  expect_warning(refresh_parquet(tied(), place$result), class = "keyplyr_warning_ties")
  write_month(pay_month(3), place$pay)
  expect_warning(refresh_parquet(tied(), place$result), class = "keyplyr_warning_ties")

  known <- function() {
    left_join(scan_parquet(place$pay), data.frame(part = 1:3), "part") |>
      inner_join(data.frame(job = c(1:3, 3L)), "job", relationship = "many-to-one")
  }
  expected <- collect(refresh_parquet(known(), place$result))
  before <- folder_state(place$result)
  write_month(mutate(pay_month(4), job = 3L), place$pay)
  expect_error(refresh_parquet(known(), place$result), class = "keyplyr_error_join")
  expect_identical(folder_state(place$result), before)
  expect_identical(collect(scan_parquet(place$result)), expected)
})

test_that("saved sums and means end on the very doubles that a rebuild gives", {
  place <- local_months(integer())
  values <- list(rep(0.1, 10), c(1e16, 1, 1, -1e16, 0.5), c(0.7, Inf, 1), c(0.1, NA, 0.2), 1:9 / 7)
  pipelines <- alist(
    summarise(x, sum = sum(pay), mean = mean(pay), known = sum(pay, na.rm = TRUE), .by = id),
    mutate(x, sum = cumsum(pay), mean = cummean(pay), .by = id)
  )
  for (month in 1:10) {
    ids <- which(lengths(values) >= month)
    write_month(tibble(id = ids, pay = vapply(values[ids], `[[`, 0, month)), place$pay, month)
    x <- scan_parquet(place$pay)
    for (at in seq_along(pipelines)) {
      result <- refresh_parquet(eval(pipelines[[at]]), paste0(place$result, at))
      expect_identical(last_run()$refresh, if (month == 1) "full" else "increment")
      expect_identical(collect(result), collect(eval(pipelines[[at]])))
    }
  }
  totals <- collect(scan_parquet(paste0(place$result, 1)))
  expect_identical(c(totals$sum[1:2], totals$mean[[1]]), c(1, 2.5, 0.1))
})

test_that("any aggregate that has a state goes on from it, and ends as in dplyr", {
  place <- local_months(1:2, people = 8)
  pipelines <- alist(
    summarise(
      x,
      times = prod(job), grown = prod(pay, na.rm = TRUE), link = cor(as.numeric(day), job),
      known = cor(pay, job, use = "na.or.complete"), both = cov(pay, job),
      spread = sd(pay[job == 1], na.rm = TRUE), jobs = paste(job, collapse = ""), .by = id
    ),
    mutate(x, times = cumprod(job), .by = id)
  )
  for (month in 3:5) {
    write_month(pay_month(month, people = 8), place$pay)
    for (at in seq_along(pipelines)) {
      x <- scan_parquet(place$pay)
      # Some people have one job, and so no correlation.
      result <- suppressWarnings(refresh_parquet(eval(pipelines[[at]]), paste0(place$result, at)))
      expect_identical(last_run()$refresh, if (month == 3) "full" else "increment")
      if (month > 3) expect_lte(last_run()$rows_read, 16 + 9)
      x <- collect(x)
      expected <- suppressWarnings(eval(pipelines[[at]]))
      expect_equal(collect(result), arrange(expected, id), tolerance = 1e-12)
    }
  }
})

test_that("factors, nested columns and calls that the plan rewrites go on too", {
  place <- local_months(1:2)
  pipelines <- alist(
    mutate(x, before = lag(pay), so_far = cumsum(part), .by = c(kind, id)),
    summarise(arrange(x, part, kind), n = n(), last = last(pay), .by = id),
    summarise(x, n = n(), people = n_distinct(id), first = first(pay), .by = kind),
    summarise(x, start = first(both), end = last(both), .by = id),
    summarise(x, nearly_last = nth(pay, -2), middle = median(job), .by = day),
    mutate(window_frame(in_time(x, id), -2, 0), kinds = n_distinct(kind), before = lag(pay)),
    mutate(count(x, id, kind), rank = min_rank(n), share = n / sum(n), middle = median(n)),
    right_join(count(x, job), data.frame(job = 3:1), "job"),
    distinct(mutate(x, before = lag(pay), .by = id), id, job, before),
    slice_head(x, n = 5, by = id),
    mutate(slice_head(x, n = 5, by = id), twice = 2 * pay, before = lag(twice), .by = id),
    tidyr::pivot_longer(x, c(job, part))
  )
  need("tidyr")
  for (month in 1:4) {
    rows <- mutate(pay_month(month), kind = factor(job, 2:1), both = tibble::tibble(job, pay))
    write_month(rows, place$pay)
    for (at in seq_along(pipelines)[month > 1]) {
      x <- scan_parquet(place$pay)
      mode <- if (month == 2) "full" else "increment"
      expect_refresh(eval(pipelines[[at]]), paste0(place$result, at), mode, "first|is new")
    }
  }
})

test_that("late rows are run again where a later step restores the input's order", {
  place <- local_months(1:3, people = 20)
  pipeline <- function() {
    x <- mutate(in_time(scan_parquet(place$pay), id, job), before = lag(pay))
    ungroup(mutate(in_time(x, id), earlier = lag(before), place = row_number()))
  }
  expect_refresh(pipeline(), place$result, "full")
  late <- filter(collect(scan_parquet(place$pay)), id == "p002", part < 3)
  write_month(mutate(late[rev(seq_len(nrow(late))), ], part = 4L, job = 3L - job), place$pay)
  expect_refresh(pipeline(), place$result, "keys", "1 key has late rows")
})
