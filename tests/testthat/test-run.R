contents <- function(folder) list.files(folder, all.files = TRUE, no.. = TRUE)

test_that("a panic in a worker and a format string in a message are R errors", {
  # Rows that are not of the type that the plan was told make Arrow's kernels panic.
  forged <- as_keyplyr(tibble(x = rep(1.5, 100)))
  text <- attr(as_keyplyr(tibble(x = rep("a", 100))), "fields")
  attr(forged, "fields")$tables[[1]] <- text$tables[[1]]
  expect_error(
    with_engine(collect(mutate(forged, y = sqrt(x))), batch_rows = 1, threads = 4),
    "failed unexpectedly: primitive array", class = "keyplyr_error_internal"
  )
  expect_error(
    engine("%s %n {oops}"), "%s %n {oops}", fixed = TRUE, class = "keyplyr_error_internal"
  )
  expect_error(
    scan_parquet("no %s such {file}"), "no %s such {file}", fixed = TRUE, class = "keyplyr_error_io"
  )
  expect_identical(nrow(collect(as_keyplyr(mtcars))), 32L)
})

test_that("options are checked", {
  lazy <- as_keyplyr(mtcars)
  bad <- list(
    keyplyr.threads = 0, keyplyr.threads = "two", keyplyr.memory = "lots", keyplyr.memory = 1000,
    keyplyr.temp_dir = 1, keyplyr.int64 = "text", keyplyr.show_values = NA
  )
  for (at in seq_along(bad)) {
    expect_error(
      withr::with_options(bad[at], collect(lazy)), names(bad)[at], class = "keyplyr_error_argument"
    )
  }
  expect_identical(
    vapply(c("512MB", "1.5 gb", "2GiB"), parse_bytes, 0, USE.NAMES = FALSE), c(0.5, 1.5, 2) * 2^30
  )
})

test_that("spill is removed after success and after an error", {
  folder <- withr::local_tempdir()
  withr::local_options(keyplyr.temp_dir = folder)
  sorted <- arrange(as_keyplyr(random_panel(1, 300)), x)
  with_engine(collect(sorted), memory = 2000, batch_rows = 7)
  expect_gt(last_run()$bytes_spilled, 0)
  failing <- mutate(sorted, p = lag(i, default = 0.5))
  expect_error(with_engine(collect(failing), memory = 2000), class = "keyplyr_error_value")
  expect_length(contents(folder), 0)

  withr::local_options(keyplyr.temp_dir = file.path(folder, "absent"))
  expect_error(
    with_engine(collect(sorted), memory = 2000), "keyplyr.temp_dir", class = "keyplyr_error_io"
  )
})

# Starts a sort that is slow because its batches are tiny, and waits until it has spilled.
start_slow_sort <- function(spill, output, env = parent.frame()) {
  need("processx")
  skip_on_os("windows")
  command <- script_command(env = env, bquote({
    rows <- as_keyplyr(tibble(x = runif(1e6)))
    options(keyplyr.temp_dir = .(spill), keyplyr.internal = list(batch_rows = 4, memory = 2000))
    tryCatch(
      repeat sink_parquet(
        mutate(arrange(rows, x), y = lag(x, default = 1)), .(output), overwrite = TRUE
      ),
      interrupt = function(condition) cat("interrupted, then", nrow(collect(head(rows))))
    )
  }))
  process <- processx::process$new(command[1], command[-1], stdout = "|", env = child_env())
  withr::defer(process$kill(), env)
  wait_until(function() any(file.exists(file.path(spill, contents(spill), ".lock"))))
  process
}

test_that("an interrupt leaves R alive, earlier output whole and nothing else", {
  need_interrupts()
  spill <- withr::local_tempdir()
  output <- file.path(withr::local_tempdir(), "out.parquet")
  sink_parquet(as_keyplyr(mtcars), output)
  process <- start_slow_sort(spill, output)
  process$interrupt()
  process$wait(120000)
  stopifnot(!process$is_alive())
  expect_identical(process$read_all_output(), "interrupted, then 6")
  expect_length(contents(spill), 0)
  expect_identical(contents(dirname(output)), "out.parquet")
  expect_identical(nrow(scan_parquet(output)), 32L)
})

test_that("a killed run's spill is removed by the next run, and a live run's is not", {
  spill <- withr::local_tempdir()
  process <- start_slow_sort(spill, file.path(withr::local_tempdir(), "out.parquet"))
  withr::local_options(keyplyr.temp_dir = spill)
  collect(as_keyplyr(mtcars))
  expect_length(contents(spill), 1)
  process$kill()
  process$wait()
  collect(as_keyplyr(mtcars))
  expect_length(contents(spill), 0)
})

test_that("a full disk under the spill is a clear error", {
  spill <- withr::local_tempdir()
  printed <- run_limited(limits = "trap '' XFSZ; ulimit -f 256", bquote({
    options(keyplyr.temp_dir = .(spill), keyplyr.internal = list(memory = 5e5))
    sorted <- arrange(as_keyplyr(tibble(x = runif(2e5))), x)
    tryCatch(collect(sorted), keyplyr_error_io = function(error) cat(conditionMessage(error)))
  }))
  expect_match(printed, "Can't write to .*keyplyr.temp_dir")
  expect_length(contents(spill), 0)
})

test_that("two thousand files merge with 64 file descriptors and a small budget", {
  folder <- withr::local_tempdir()
  first <- file.path(folder, "part-0.parquet")
  sink_parquet(as_keyplyr(tibble(id = 1:20, x = 1)), first)
  file.copy(first, file.path(folder, sprintf("part-%d.parquet", 1:1999)))
  # R won't start with fewer than about 170, so the limit is lowered afterwards where it can be.
  printed <- run_limited(limits = "ulimit -n 200", bquote({
    if (nzchar(Sys.which("prlimit"))) {
      stopifnot(system2("prlimit", c("--nofile=64", "--pid", Sys.getpid())) == 0)
    }
    options(keyplyr.memory = "64MB")
    rows <- scan_parquet(.(folder)) |> mutate(s = cumsum(x), .by = id) |> collect()
    cat(last_run()$strategy, identical(rows$s, rep(1:2000 + 0, 20)), last_run()$peak_memory < 2^26)
  }))
  expect_identical(printed, "merge TRUE TRUE")
})

test_that("a long key that comes a row at a time is held within the budget", {
  data <- tibble(id = 1L, t = 30000:1, a = 1L, b = 2L, c = 3L, d = 4L)
  steps <- function(x) {
    x |>
      mutate(before = lag(t, order_by = t), .by = id) |>
      summarise(total = sum(before + a + b + c + d, na.rm = TRUE))
  }
  withr::local_options(keyplyr.memory = "32MB")
  rows <- with_engine(collect(steps(compute(as_keyplyr(data)))), batch_rows = 1)
  expect_lt(last_run()$peak_memory, 32 * 2^20)
  expect_equal(rows, steps(data))
})

test_that("queries run in forked children after one in the parent", {
  skip_on_os("windows")
  data <- random_panel(2, 300)
  query <- write_files(cut_into_files(data), 50) |> count(e)
  expected <- with_engine(collect(query), batch_rows = 7)
  results <- in_forks(1:2, function(i) with_engine(collect(query), batch_rows = 7))
  expect_identical(results, list(expected, expected))
  expect_same_table(expected, count(data, e))
})

test_that("a long run shows progress, unless it is being knitted", {
  withr::local_options(keyplyr.progress = TRUE, cli.progress_show_after = 0, cli.dynamic = FALSE)
  report <- list(rows_read = 1500, rows_expected = 3000, rows_out = 2)
  shown <- function() {
    capture_messages(local({
      show <- progress_bar(NULL, environment())
      show(report)
      cli::cli_progress_update(inc = 0, force = TRUE, id = show(report))
    }))
  }
  expect_match(paste(shown(), collapse = ""), "1,500 rows in, 2 out")
  withr::local_options(knitr.in.progress = TRUE)
  expect_null(progress_bar(NULL, environment())(report))
})

test_that("print() and glimpse() show rows when that is quick, and else the columns", {
  withr::local_options(cli.unicode = FALSE, width = 80)
  small <- as_keyplyr(tibble(id = c(2L, 1L), x = c("b", "a"))) |>
    group_by(id) |>
    window_order(desc(x))
  expect_output(print(small), "2 x 2\n# Groups: id\n# Window order: desc\\(x\\)\n.*1 +2 b")
  expect_output(glimpse(mutate(small, n = n())), '\\$ x +<chr> "a", "b"')

  large <- sink_parquet(as_keyplyr(tibble(id = 1:6e5, x = 0L)), withr::local_tempfile())
  before <- last_run()
  expect_output(print(large, n = 3), "600,000 x 2.*3 +3 +0\n# More rows")
  expect_output(print(mutate(large, p = lag(x), .by = id)), "id <int>, x <int>, p <int>\n# Steps")
  expect_output(print(filter(large, id + x < 0)), "needs a pass")
  expect_output(glimpse(arrange(large, x)), "needs a pass")
  expect_identical(last_run(), before)
})

test_that("Arrow streams go in and out", {
  need("arrow")
  data <- mutate(random_panel(3), f = factor(e))
  expect_same_table(collect(as_keyplyr(arrow::as_arrow_table(data))), data)
  stream <- nanoarrow::as_nanoarrow_array_stream(compute(arrange(as_keyplyr(data), i)))
  gc()
  rows <- as_tibble(as.data.frame(arrow::as_record_batch_reader(stream)$read_table()))
  expect_same_table(rows, arrange(data, i))
})

test_that("rows spill to a disk when the temporary folder is in memory", {
  skip_on_os("windows")
  root <- normalizePath(withr::local_tempdir())
  withr::local_envvar(R_USER_CACHE_DIR = file.path(root, "cache"))
  folders <- file.path(root, c("in memory", "in memory too"))
  lapply(folders, dir.create)
  choose <- function(types) {
    points <- gsub(" ", "\\040", folders, fixed = TRUE)
    mounts <- c("sda / ext4 rw 0 0", sprintf("none %s %s rw 0 0", points, types)[!is.na(types)])
    first_on_disk(folders[[1]], folders[[2]], mounts)
  }
  expect_identical(choose(c(NA, "tmpfs")), folders[[1]])
  expect_identical(choose(c("tmpfs", NA)), folders[[2]])
  expect_identical(choose(c("tmpfs", "ramfs")), tools::R_user_dir("keyplyr", "cache"))
  expect_identical(first_on_disk(folders[[1]], folders[[2]], NULL), folders[[1]])
})
