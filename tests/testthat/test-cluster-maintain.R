switch_query <- function(rows) {
  rows |>
    group_by(id) |>
    window_order(week) |>
    switches(employer)
}

test_that("queries give dplyr's rows, ties included, before, during and after reclustering", {
  for (seed in 1:2) {
    deliveries <- lapply(10 * seed + 1:5, random_panel, rows = 30)
    by <- list("id", c("id", "t"))[[seed]]
    # More files than one batch may hold.
    path <- local_table(deliveries, by, row_group_rows = 2, file_rows = 3)
    delete_rows(path, i == 0)
    rows <- bind_rows(deliveries) |>
      filter(!i %in% 0) |>
      arrange(pick(all_of(by)))
    lagged <- function(rows) mutate(rows, before = lag(i))
    check <- function(variants) {
      like_dplyr <- function(...) {
        expect_like_dplyr(rows, ..., lazy = scan_parquet(path), variants = variants)
      }
      like_dplyr(function(rows) filter(rows, b))
      like_dplyr(
        function(rows) lagged(window_order(group_by(rows, id), t)),
        function(rows) lagged(arrange(group_by(rows, id), t, .by_group = TRUE))
      )
      like_dplyr(function(rows) summarise(group_by(rows, e), first = first(i), last = last(i)))
    }
    check(engine_variants)
    batches <- 0
    variant <- engine_variants[[seed + 1]]
    while (rlang::inject(with_engine(recluster(path, max_batches = 1), !!!variant))$batches == 1) {
      check(engine_variants[4])
      batches <- batches + 1
    }
    expect_gt(batches, 1)
    expect_identical(clustering_info(path)$runs, 1L)
    check(engine_variants)
  }
})

test_that("a year of weekly appends stays shallow for little writing, and then sorts fully", {
  weeks <- lapply(1:52, pay_week, people = 1000)
  path <- local_table(weeks[1], c("id", "week"), row_group_rows = 500, file_rows = 4000)
  # The same rows with no maintenance say how many bytes were appended.
  appended <- committed_bytes(local_table(weeks, c("id", "week"), row_group_rows = 500))
  query <- function() collect(switch_query(scan_parquet(path)))
  depths <- strategies <- NULL
  for (rows in weeks[-1]) {
    table <- append_parquet(as_keyplyr(rows), path, recluster = TRUE)
    depths <- c(depths, clustering_info(table)$average_depth)
    before <- query()
    strategies <- c(strategies, last_run()$strategy)
  }
  expect_lte(max(depths), 8)
  expect_setequal(strategies, c("merge", "stream"))
  expect_lte(committed_bytes(path), 6 * appended)

  bytes <- committed_bytes(path)
  report <- recluster(path)
  expect_identical(c(report$depth_before, report$depth_after), c(depths[[51]], 1))
  expect_identical(report$bytes_written, committed_bytes(path) - bytes)
  expect_identical(query(), before)
  expect_identical(last_run()$strategy, "stream")
  # The rows of the tenth person lie across the end of a row group.
  for (person in c(1, 10, 1000)) {
    expect_identical(nrow(collect(filter(scan_parquet(path), id == person))), 52L)
    expect_lte(last_run()$row_groups_read, 2)
  }
})

test_that("with nothing to gain, nothing is written", {
  apart <- lapply(c(2, 0, 1), function(at) tibble::tibble(id = 10 * at + 1:10))
  for (case in list(list(apart, 1), list(lapply(1:3, pay_week), 3))) {
    path <- local_table(case[[1]], "id")
    before <- folder_state(path)
    report <- recluster(path, target_depth = case[[2]])
    expect_identical(unlist(report, use.names = FALSE), c(case[[2]], case[[2]], 0, 0, 0))
    expect_identical(folder_state(path), before)
  }
})

test_that("the top level is left alone unless the target needs it", {
  path <- local_table(list(bind_rows(lapply(1:20, pay_week))), "id")
  top <- live_files(path)
  for (week in 21:23) {
    append_parquet(pay_week(week), path)
  }
  expect_identical(recluster(path, target_depth = 2)$depth_after, 2)
  for (week in 24:30) {
    append_parquet(pay_week(week), path, recluster = TRUE)
  }
  expect_identical(clustering_info(path)$levels$level, c(0L, 2L))
  expect_identical(recluster(path, target_depth = 2)$depth_after, 2)
  expect_true(top %in% live_files(path))
  expect_identical(recluster(path)$depth_after, 1)
  expect_false(top %in% live_files(path))
})

test_that("a failure of routine maintenance is a warning, since the rows are in", {
  path <- local_table(lapply(1:2, pay_week), "id")
  file <- file.path(path, live_files(path)[[1]])
  writeBin(raw(file.size(file)), file)
  expect_warning(
    table <- append_parquet(pay_week(3), path, recluster = TRUE),
    class = "keyplyr_warning_maintenance"
  )
  expect_identical(nrow(table), 60L)
  job <- recluster(path, background = TRUE)
  expect_error(job$wait(), class = "keyplyr_error_corrupt")
  expect_true(job$done())
})

test_that("a background job runs beside queries and appends, and outlives its handle", {
  weeks <- lapply(1:7, pay_week, people = 300)
  path <- local_table(weeks[1:6], "id", file_rows = 30)
  rows <- table_rows(path)
  job <- recluster(path, background = TRUE)
  expect_identical(table_rows(path), rows)
  append_parquet(weeks[[7]], path)
  report <- job$wait()
  expect_gt(report$batches, 1)
  expect_identical(job$wait(), report)
  expect_output(print(job), "ended")

  recluster(path, background = TRUE)
  gc()
  deadline <- Sys.time() + 120
  while (clustering_info(path)$runs > 1 && Sys.time() < deadline) Sys.sleep(0.05)
  expect_identical(clustering_info(path)$runs, 1L)
  expect_identical(table_rows(path), arrange(bind_rows(weeks), id))
})

test_that("a cancelled job leaves the table whole, and nothing half made", {
  path <- local_table(lapply(1:4, pay_week, people = 300), "id", file_rows = 30)
  rows <- table_rows(path)
  job <- recluster(path, background = TRUE)
  job$cancel()
  expect_true(job$done())
  expect_length(list.files(file.path(path, "_keyplyr"), "^work-"), 0)
  expect_identical(table_rows(path), rows)
})

test_that("a vacuum spares the files of a stream that is being read", {
  path <- local_table(lapply(1:3, pay_week), "id")
  rows <- table_rows(path)
  stream <- nanoarrow::as_nanoarrow_array_stream(scan_parquet(path))
  recluster(path)
  expect_identical(unlist(vacuum(path), use.names = FALSE), c(0, 0, 3))
  expect_equal(as.data.frame(stream), as.data.frame(rows))
  stream$release()
  expect_identical(vacuum(path)$files_removed, 3)
})

test_that("another process's vacuum spares a table between its scan and its first query", {
  need("callr")
  path <- local_table(lapply(1:2, pay_week), "id")
  table <- scan_parquet(path)
  recluster(path)
  expect_identical(callr::r(function(path) keyplyr::vacuum(path)$files_spared, list(path)), 2)
  expect_identical(nrow(collect(table)), 40L)
})

test_that("joins and summaries by the key merge, and give the same rows once it is one run", {
  weeks <- lapply(1:4, pay_week)
  path <- local_table(weeks, c("id", "week"), row_group_rows = 8)
  events <- tibble::tibble(id = rep(2L * 1:12, each = 2), day = rep(c(1.5, 3), 12))
  queries <- list(
    function(x) count(x, id),
    function(x) summarise(group_by(x, id), last = last(employer), n = n_distinct(employer)),
    function(x) spells(window_order(group_by(x, id), week), employer),
    function(x) left_join(x, events, by = "id", relationship = "many-to-many"),
    function(x) semi_join(x, x, by = c("id", "week")),
    function(x) asof_join(as_keyplyr(events), x, join_by(id, closest(day >= week)))
  )
  results <- function(table) {
    lapply(queries, function(query) {
      rows <- collect(query(table))
      expect_false("bucket" %in% last_run()$strategy)
      rows
    })
  }
  expected <- results(as_keyplyr(arrange(bind_rows(weeks), id, week)))
  expect_identical(results(scan_parquet(path)), expected)
  recluster(path)
  expect_identical(results(scan_parquet(path)), expected)
})
