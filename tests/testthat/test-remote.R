daemons <- local_daemons(2)
payroll <- payroll_tables()
switched <- switches_by_dplyr(payroll$data)

test_that("each layout gives dplyr's switches, collected or written", {
  for (layout in names(payroll_strategies)) {
    folder <- withr::local_tempdir()
    query <- run_on(job_switches(payroll[[layout]]), daemons, shared_dir = folder, workers = 5)
    expect_same_table(collect(query), switched)
    expect_identical(last_run()$strategy, payroll_strategies[[layout]])
    for (name in c("one.parquet", "parts")) {
      written <- with_engine(sink_parquet(query, file.path(folder, name)), batch_rows = 64)
      # However many tasks there are, each row is read once.
      expect_identical(
        last_run()[c("rows_read", "rows_out")],
        list(rows_read = nrow(payroll$data), rows_out = nrow(switched))
      )
      expect_same_table(collect(written), switched)
    }
    expect_setequal(everything_in(folder), c("one.parquet", "parts"))
    expect_length(everything_in(file.path(folder, "parts")), 5)
  }
})

test_that("windows, summaries and panel verbs give the rows of a local run", {
  ordered <- function(x) window_order(group_by(x, id), t)
  pipelines <- list(
    \(x) mutate(ordered(x), p = lag(e), s = cumsum(i), n = n()),
    \(x) mutate(ordered(x), s = Reduce(\(s, x) max(s / 2, x, na.rm = TRUE), i, accumulate = TRUE)),
    \(x) mutate(window_range(ordered(x), -3, 0), m = mean(i, na.rm = TRUE)),
    \(x) summarise(ordered(x), a = first(e), z = last(e), m = median(i), .groups = "drop"),
    \(x) switches(ordered(x), e),
    \(x) spells(ordered(x), e, max_gap = 2),
    \(x) washout(ordered(x), 3),
    \(x) mutate(mutate(x, n = n(), .by = id), k = n_distinct(id), .by = e),
    \(x) arrange(summarise(mutate(ordered(x), p = lag(i)) |> group_by(e), s = sum(p)), desc(e)),
    \(x) mutate(count(x, id, e), share = n / sum(n), .by = e),
    \(x) summarise(x, n = n(), m = mean(i, na.rm = TRUE)),
    \(x) mutate(mutate(x, row = row_number()), last = max(row), .by = id),
    \(x) head(arrange(x, desc(id), x), 11),
    \(x) mutate(head(filter(x, i > 0), 20), p = lag(i), .by = e),
    \(x) distinct(x, e, b, .keep_all = TRUE),
    \(x) slice_max(x, i, n = 2, by = id)
  )
  layouts <- panel_layouts(random_panel(1, 120))
  shapes <- list(
    list(workers = 2, threads = 3, engine = list(batch_rows = 2, threads = 1)),
    list(workers = 3, threads = 1, engine = list(batch_rows = 7, memory = 2000))
  )
  for (at in seq_along(pipelines)) {
    for (turn in 1:2) {
      query <- pipelines[[at]](layouts[[(at + 2 * turn) %% length(layouts) + 1]]$lazy)
      shape <- shapes[[turn]]
      rlang::inject(with_engine(
        expect_as_local(query, daemons, workers = shape$workers, threads = shape$threads),
        !!!shape$engine
      ))
    }
  }
})

test_that("pivots, edits and cut intervals give the rows of a local run", {
  need("tidyr")
  pay <- payroll_tables(20)$monthly
  wider <- \(x, ...) tidyr::pivot_wider(x, id_cols = id, names_from = week, ...)
  cells <- mutate(pay, a = 1L, b = as.double(week))
  spans <- mutate(tidyr::drop_na(pay, week), to = week + 20L)
  queries <- list(
    wider(pay, values_from = employer), wider(cells, values_from = c(employer, a, b)),
    tidyr::pivot_longer(cells, c(a, b)),
    split_intervals(mutate(pay, to = week + 20L), week, to, "month"),
    summarise_join(spans, pay, join_by(id, week <= week, to > week), n = n(), e = last(employer)),
    summarise_join(spans, pay, join_by(id, to > week), n = n_distinct(employer)),
    split_join(spans, pay, "id", week, to, at = week),
    overlay_intervals(spans, week, to, n = n(), e = first(employer), .by = id),
    rows_upsert(pay, tibble(id = c(NA, "new"), employer = "other"), "id")
  )
  for (query in queries) {
    with_engine(expect_as_local(query, daemons, workers = 2, threads = 2), batch_rows = 7)
  }
})

test_that("recency() and map_keys() give the rows of a local run", {
  since <- \(x) recency(x, week, c(id, employer), units = "week", now = as.Date("2022-01-01"))
  # The workers read a scan once for each entity, and keep the rows of anything else.
  for (rows in list(filter(payroll$shuffled, week > "2021-08-01"), job_switches(payroll$monthly))) {
    with_engine(expect_as_local(since(rows), daemons), batch_rows = 16, threads = 3)
  }
  expect_as_local(count(since(job_switches(payroll$sorted)), id_weeks_since_first_event), daemons)
  counted <- map_keys(group_by(run_on(payroll$shuffled, daemons), id), \(rows) count(rows, id))
  expect_same_table(collect(counted), count(payroll$data, id))
})

test_that("a refresh goes on from its states", {
  place <- local_months(1)
  for (month in 2:3) {
    write_month(pay_month(month), place$pay)
    x <- left_join(scan_parquet(place$pay), data.frame(job = 1:2, rate = 3:4), "job") |>
      running_pay() |>
      summarise(most = max(total * rate)) |>
      mutate(share = most / sum(most))
    expect_refresh(run_on(x, daemons), place$result, if (month == 2) "full" else "increment")
  }
})

test_that("every type passes between processes, as a key and as a value", {
  data <- vctrs::vec_rep(flat_columns(), 3)
  data$nested <- tibble(a = 1:12, b = vctrs::list_of(1:2, NULL, integer()) |> rep(4))
  for (key in names(flat_columns())) {
    query <- arrange(as_keyplyr(data), desc(.data[[key]]))
    expect_same(with_engine(collect(run_on(query, daemons)), batch_rows = 2), collect(query))
  }
})

test_that("CSV, Arrow data and tables with no rows or columns run too", {
  path <- withr::local_tempfile(fileext = ".csv")
  utils::write.csv(payroll$data, path, row.names = FALSE, na = "")
  text <- scan_csv(path, types = c(id = "character"))
  with_engine(expect_as_local(job_switches(text), daemons), memory = 1e5)
  arrow <- as_keyplyr(nanoarrow::as_nanoarrow_array_stream(payroll$data))
  expect_same_table(collect(run_on(job_switches(arrow), daemons)), switched)

  for (none in list(as_keyplyr(payroll$data[0, ]), filter(payroll$shuffled, id == "nobody"))) {
    written <- sink_parquet(run_on(job_switches(none), daemons), withr::local_tempfile())
    expect_same_table(collect(written), switched[0, ])
    expect_as_local(count(none), daemons)
  }
  expect_identical(dim(collect(run_on(select(as_keyplyr(mtcars)), daemons))), c(32L, 0L))
})

test_that("fixed-width text runs too, plain or in an archive", {
  data <- tibble(id = 1:3000 %% 7L, x = 1:3000)
  lines <- sprintf("%2d%5d", data$id, data$x)
  layout <- list(begin = c(0, 2), end = c(2, 7), col_names = names(data))
  total <- function(x) arrange(summarise(x, x = sum(x), .by = id), id)
  for (path in c(local_csv(lines), local_zip(a.txt = lines[1:99], b.txt = lines[-(1:99)]))) {
    query <- run_on(total(scan_fwf(path, layout)), daemons)
    expect_equal(with_engine(collect(query), memory = 5000), total(data))
  }
})

test_that("compute() and streams use the shared folder for as long as they need it", {
  folder <- withr::local_tempdir()
  query <- job_switches(run_on(payroll$shuffled, daemons, shared_dir = folder))
  stream <- nanoarrow::as_nanoarrow_array_stream(query)
  expect_length(everything_in(folder), 1)
  expect_equal(as_tibble(as.data.frame(stream)), switched)
  stream$release()
  expect_length(everything_in(folder), 0)

  kept <- compute(query)
  expect_length(everything_in(folder), 1)
  expect_same_table(collect(kept), switched)
  expect_no_match(capture_output(explain(kept)), "workers")
})

test_that("a clustered table is made on the workers, and read as it was when scanned", {
  path <- withr::local_tempfile()
  early <- \(x, is_early) filter(x, (week < as.Date("2021-09-01")) == is_early)
  has_run <- local_task({
    once()
    task()
  })
  cluster_parquet(run_on(early(payroll$shuffled, TRUE), daemons), path, c(id, week))
  expect_true(has_run())
  append_parquet(run_on(early(payroll$monthly, FALSE), daemons), path)
  snapshot <- run_on(scan_parquet(path), daemons)
  delete_rows(path, employer == "acme")
  recluster(path) |> quietly()
  expect_same_table(collect(snapshot), payroll$data)
  expect_same_table(collect(job_switches(snapshot)), switched)
  expect_identical(last_run()$strategy, "merge")
})

test_that("workers get constants exactly, however deep the expression", {
  deep <- Reduce(\(inner, i) call("+", inner, i / 7), 1:150, quote(mpg))
  query <- as_keyplyr(mtcars) |>
    transmute(deep = !!deep, odd = pmin(mpg, Inf) * 1e-310, no = NaN, big = 2^53 + 2, to = "\u00e9")
  expect_same(collect(run_on(query, daemons)), collect(query))
})

test_that("a row outside the range that its statistics promise is not lost", {
  need("arrow")
  data <- arrange(tibble(id = c(rep(1:6000, each = 2) + 0.5, 2500.25), t = 1:12001), id)
  path <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(
    data, path, chunk_size = 6001, compression = "uncompressed", use_dictionary = FALSE
  )
  bytes <- readBin(path, "raw", file.size(path))
  as_bytes <- function(key) writeBin(key, raw(), endian = "little")
  place <- grepRaw(as_bytes(2500.25), bytes, fixed = TRUE) + 0:7
  for (stray in c(-1, 5999.5, 1e9)) {
    writeBin(replace(bytes, place, as_bytes(stray)), path)
    query <- run_on(mutate(scan_parquet(path), n = n(), .by = id), daemons, workers = 5)
    expect_output(explain(query), "Strategy stream")
    expect_message(
      written <- with_engine(sink_parquet(query, withr::local_tempfile()), batch_rows = 128),
      class = "keyplyr_message_fallback"
    )
    changed <- arrange(mutate(data, id = if_else(id == 2500.25, stray, id)), id)
    expect_same_table(collect(written), mutate(changed, n = n(), .by = id))
  }
})

test_that("warnings come once, with the counts of all the tasks", {
  twice <- as_keyplyr(bind_rows(payroll$data, mutate(payroll$data, employer = "second job")))
  query <- mutate(job_switches(twice), number = as.integer(before))
  warnings <- capture_warnings(collect(query))
  expect_length(warnings, 2)
  remote <- capture_warnings(collect(run_on(query, daemons)))
  expect_identical(sort(remote), sort(warnings))
})

test_that("ranges planned for 64 workers are even", {
  data <- tibble(id = rep(1:8000, 6), month = rep(1:6, each = 8000))
  data <- filter(data, id > 4000 | month == id %% 6)
  query <- mutate(write_files(split(data, data$month), 1000), n = n(), .by = id)
  path <- withr::local_tempfile()
  sink_parquet(run_on(query, daemons, workers = 64), path)
  rows <- vapply(list.files(path, full.names = TRUE), \(file) nrow(scan_parquet(file)), 0)
  expect_length(rows, 64)
  expect_lte(max(rows), 1.25 * mean(rows))
})

test_that("explain() shows what runs where", {
  places <- function(query) {
    lines <- trimws(capture_output_lines(explain(run_on(query, daemons))))
    sub(":.*", "", grep("^(On the|Strategy)", lines, value = TRUE))
  }
  sorting <- "On the workers, each sorting its share into shared storage"
  expect_identical(places(job_switches(payroll$monthly)), c("On the workers", "Strategy merge"))
  expect_identical(
    places(job_switches(payroll$shuffled)), c("On the workers", "Strategy bucket", sorting)
  )
  expect_identical(
    places(count(job_switches(payroll$sorted), employer)),
    c("On the driver", "Strategy bucket", sorting, "Strategy stream")
  )
  expect_identical(places(mutate(payroll$sorted, row = row_number())), "On the driver")
  bare <- write_files(list(payroll$data), 400, write_statistics = FALSE)
  expect_output(explain(run_on(job_switches(bare), daemons)), "workers need statistics")
})

test_that("printing and run_on(NULL) leave the cluster alone", {
  local_task(stop("A task was sent."))
  query <- run_on(job_switches(payroll$sorted), daemons)
  expect_output(print(query), "zenith")
  expect_same_table(collect(run_on(query, NULL)), switched)
})

test_that("a task takes the driver's budget, or else its share of the worker's", {
  remote <- list(threads = 2)
  withr::local_options(keyplyr.memory = NULL)
  local_mocked_bindings(machine = function() list(cores = 16, memory = 2^36))
  expect_false("memory" %in% names(task_settings(remote, NULL)))
  expect_identical(c(task_memory(2), task_memory(64)), c(2^31, 2^34))
  withr::local_options(keyplyr.memory = "1GB")
  expect_identical(c(task_settings(remote, NULL)$memory, task_memory(2)), c(2^30, 2^30))
})

test_that("run_on() checks its arguments", {
  refused <- function(...) expect_error(run_on(...), class = "keyplyr_error_argument")
  refused(mtcars, daemons)
  refused(payroll$sorted, 2)
  refused(payroll$sorted, NA_character_)
  refused(payroll$sorted, daemons, "elsewhere")
  refused(payroll$sorted, daemons, shared_dir = tempfile())
  refused(payroll$sorted, daemons, workers = 0)
  refused(payroll$sorted, daemons, threads = 1.5)
  expect_error(run_on(payroll$sorted, "absent"), "has no daemons", class = "keyplyr_error_worker")
})

test_that("workers read the version of a clustered table that was scanned", {
  weeks <- lapply(1:3, pay_week)
  path <- local_table(weeks, c("id", "week"), row_group_rows = 4)
  lagged <- function(rows) mutate(rows, before = lag(employer), .by = id)
  query <- run_on(lagged(scan_parquet(path)), daemons, shared_dir = withr::local_tempdir())
  recluster(path)
  delete_rows(path, id == 1)
  expect_identical(collect(query), lagged(arrange(bind_rows(weeks), id, week)))
  expect_identical(last_run()$strategy, "merge")
})
