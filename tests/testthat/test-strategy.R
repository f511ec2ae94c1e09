lag_by_key <- function(x) x |> group_by(id) |> window_order(t) |> mutate(p = lag(t), n = n())

expect_lags <- function(data, lazy, ...) {
  reference <- function(x) x |> arrange(id, t) |> group_by(id) |> mutate(p = lag(t), n = n())
  expect_like_dplyr(data, lag_by_key, reference, lazy = lazy, ...)
}

# Long enough that the first look at each row group doesn't reach its end.
long_sorted <- function() tibble(id = rep(sprintf("k%04d", 1:1500), each = 4), t = rep(1:4, 1500))

test_that("files sorted by another rule give dplyr's rows", {
  data <- tibble(id = rep(c("a", "B", "c", "D", "\u00e9", "f", NA), each = 3), t = 21:1)
  orders <- list(
    without_case = order(tolower(data$id), method = "radix"),
    by_locale = seq_len(nrow(data)),
    nulls_first = order(data$id, na.last = FALSE, method = "radix")
  )
  for (rows in orders) {
    for (group_rows in c(2, 100)) {
      expect_lags(data[rows, ], write_files(cut_into_files(data[rows, ]), group_rows))
    }
  }
})

test_that("one wrong row at the very end starts the run again, with one message", {
  data <- add_row(long_sorted(), id = "k0001", t = 0L)
  lazy <- write_files(list(data), 1e4)
  expect_output(explain(lag_by_key(lazy)), "Strategy stream")
  messages <- capture_messages(collect(lag_by_key(lazy)))
  expect_length(messages, 1)
  expect_match(messages, "row 6001 of '.*part-1.parquet'.*arrange\\(\\) \\|> sink_parquet")
  expect_identical(
    last_run()[c("strategy", "rows_out")], list(strategy = "bucket", rows_out = 6001L)
  )
  expect_lags(data, lazy, variants = list(list(batch_rows = 64, threads = 4), list(threads = 1)))

  first <- tibble(id = "k0001", t = 0L, p = NA_integer_, n = 5L)
  expect_identical(ungroup(quietly(collect(head(lag_by_key(lazy), 1)))), first)
  stream <- quietly(nanoarrow::as_nanoarrow_array_stream(lag_by_key(lazy)))
  expect_equal(as_tibble(as.data.frame(stream)[1, ]), first)
  path <- withr::local_tempfile()
  expect_identical(quietly(collect(sink_parquet(lag_by_key(lazy), path)))[1, ], first)
})

test_that("false statistics lose no row", {
  need("arrow")
  # The last key is changed in the data, and not in the footer, which still claims the order.
  data <- tibble(id = rep(1:6000, each = 2) + 0.5, t = 1:12000)
  data$id[5000] <- 2500.25
  data <- arrange(data, id)
  path <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(
    data, path, chunk_size = 6000, compression = "uncompressed", use_dictionary = FALSE
  )
  bytes <- readBin(path, "raw", file.size(path))
  at <- grepRaw(writeBin(2500.25, raw(), endian = "little"), bytes, fixed = TRUE, all = TRUE)
  expect_length(at, 1)
  for (stray in c(-1, 5999.5, 1e9)) {
    bytes[at + 0:7] <- writeBin(stray, raw(), endian = "little")
    writeBin(bytes, path)
    changed <- mutate(data, id = if_else(id == 2500.25, stray, id))
    variants <- list(list(batch_rows = 64, threads = 4), list(threads = 1))
    expect_lags(changed, scan_parquet(path), variants = variants)
    expect_identical(last_run()$strategy, "bucket")
  }
})

test_that("a footer that declares an order that doesn't hold gives no wrong row", {
  lazy <- scan_parquet(file.path(shared_data("parquet-testing"), "sort_columns.parquet"))
  expect_like_dplyr(
    collect(lazy), function(x) mutate(x, p = lag(a), .by = b),
    function(x) mutate(arrange(x, b), p = lag(a), .by = b),
    lazy = lazy
  )
})

test_that("a long key streams without spill if it is in order, and is sorted if it is not", {
  data <- tibble(id = rep(c("a", "hot", NA), c(3, 400, 100)), t = 1:503)
  looks_back <- function(x) {
    mutate(window_order(group_by(x, id), t), p = lag(t, 2), f = first(t), s = cumsum(t))
  }
  with_engine(collect(looks_back(write_files(list(data), 50))), batch_rows = 7, memory = 2000)
  expect_identical(
    last_run()[c("strategy", "bytes_spilled", "missing_keys")],
    list(strategy = "stream", bytes_spilled = 0, missing_keys = 100L)
  )
  data$t[403] <- 0L
  small <- list(list(batch_rows = 7, memory = 2000))
  expect_no_message(expect_lags(data, write_files(list(data), 50), variants = small))
  expect_identical(last_run()$strategy, "stream")
  expect_gt(last_run()$bytes_spilled, 0)
})

test_that("fewer threads merge, if that lets each do so in one pass", {
  # The budget has room for three merges of all the files, and a first pass would have to spill.
  data <- tibble(id = rep(1:1000, 12, each = 20), t = rep(1:12, each = 20000), x = as.double(t))
  lags <- \(x) mutate(x, before = lag(x), .by = id)
  tight <- list(list(threads = 8, batch_rows = 64, memory = 3e6))
  lazy <- write_files(split(data, data$t), 20000)
  expect_like_dplyr(data, lags, \(x) arrange(lags(x), id), lazy, tight)
  expect_identical(
    last_run()[c("strategy", "bytes_spilled")], list(strategy = "merge", bytes_spilled = 0)
  )
})

test_that("what is sorted once streams afterwards, and nothing spills if all fits", {
  data <- random_panel(1, 500)
  data$id <- paste0(strrep("x", 100), data$id)
  for (ending in c("", ".parquet")) {
    path <- withr::local_tempfile(fileext = ending)
    sorted <- with_engine(sink_parquet(arrange(as_keyplyr(data), id, t), path), batch_rows = 7)
    expect_identical(
      last_run()[c("strategy", "bytes_spilled")], list(strategy = "bucket", bytes_spilled = 0)
    )
    expect_lags(data, sorted, variants = engine_variants[4])
    expect_identical(last_run()$strategy, "stream")
  }
})

test_that("a filter skips row groups, and passes a window only if it drops whole keys", {
  data <- long_sorted()
  lazy <- write_files(list(data), 600)
  skipped <- function(...) {
    expect_like_dplyr(
      data, function(x) filter(lag_by_key(x), ...),
      function(x) filter(mutate(group_by(x, id), p = lag(t), n = n()), ...),
      lazy = lazy, variants = engine_variants[1]
    )
    unlist(last_run()[c("row_groups_read", "row_groups_skipped")], use.names = FALSE)
  }
  expect_identical(skipped(id == "k0700", t > 2), c(1L, 9L))
  expect_identical(skipped(id %in% c("k0001", "k1500") | is.na(id)), c(2L, 8L))
  expect_identical(skipped(t > 4), c(10L, 0L))
  expect_identical(skipped(id == "k0001" | t == 2), c(10L, 0L))
})

test_that("statistics lose no row to a comparison that isn't by storage", {
  data <- tibble(
    x = c(1, 2, NaN, 4, NA, 6), day = as.Date("2020-01-01") + 0:5, text = as.character(8:13),
    gap = as.difftime(1:6, units = "days"), size = ordered(
      rep(c("s", "m", "l"), each = 2), c("s", "m", "l")
    )
  )
  lazy <- sink_parquet(as_keyplyr(data), withr::local_tempfile(), row_group_rows = 2)
  conditions <- rlang::exprs(
    x %in% c(NaN, 1), x %in% c(NA, 1), is.na(x), x != 1, 4 <= x, day >= "2020-01-05", text > 12,
    gap > as.difftime(100, units = "hours"), size > "s", between(x, 2, 4), !is.na(x) & x < 1.5
  )
  for (condition in conditions) {
    expect_like_dplyr(
      data, function(x) filter(x, !!condition), lazy = lazy, variants = engine_variants[1]
    )
  }
})

test_that("only the columns used are read", {
  query <- write_files(list(random_panel(1))) |>
    summarise(n = n(), s = sum(x), .by = id) |>
    select(n)
  expect_output(explain(query), "Scan 1 file: id$")
})

test_that("a check of each key's rows doesn't fail because one of them is out of order", {
  rows <- tibble(id = rep(1:20000, each = 2), is_start = rep(c(TRUE, FALSE), 20000), x = 1:40000)
  # The statistics and the first rows look sorted, but one key's start is far on.
  rows <- rows[append(seq_len(40000)[-14001], 14001, 33000), ]
  pipeline <- function(d) summarise(d, start = x[is_start], .by = id)
  query <- pipeline(write_files(list(rows), 40000))
  expect_message(
    found <- with_engine(collect(query), batch_rows = 500, threads = 1),
    class = "keyplyr_message_fallback"
  )
  expect_same_table(found, pipeline(rows))
  lacking <- pipeline(write_files(list(rows[rows$x != 14001, ]), 40000))
  expect_error(collect(lacking), "one value for each key", class = "keyplyr_error_value")
})
