write_keys <- function(pieces, row_group_rows = 40000) {
  folder <- withr::local_tempdir(.local_envir = parent.frame())
  for (at in seq_along(pieces)) {
    table <- as_keyplyr(data.frame(key = pieces[[at]]))
    path <- file.path(folder, sprintf("part-%d.parquet", at))
    with_engine(threads = 1, write_query(
      table, path,
      options = list(row_group_rows = row_group_rows), call = NULL
    ))
  }
  group_by(scan_parquet(folder), key)
}

# Each ideal place has a split within `theta` of a share, or at the key edge nearest to it.
expect_balanced <- function(ranges, keys, n, theta) {
  splits <- ranges$upper[-nrow(ranges)]
  expect_false(anyNA(splits))
  expect_identical(ranges$lower[-1], splits)
  expect_true(is.na(ranges$lower[[1]]) && is.na(ranges$upper[[nrow(ranges)]]))
  expect_lte(nrow(ranges), n)
  expect_equal(sum(ranges$rows), length(keys))

  ranks <- vctrs::vec_rank(c(splits, keys), ties = "dense")
  sorted <- sort(ranks[length(splits) + seq_along(keys)])
  below <- findInterval(ranks[seq_along(splits)], sorted, left.open = TRUE)
  expect_false(is.unsorted(ranks[seq_along(splits)], strictly = TRUE))
  edges <- which(!duplicated(sorted)) - 1
  # The first key and the missing keys start no range.
  implied <- c(0, if (anyNA(keys)) sum(!is.na(keys)))
  share <- length(keys) / n
  excess <- vapply(seq_len(n - 1) * share, function(ideal) {
    min(abs(c(implied, below) - ideal)) - max(theta * share, min(abs(edges - ideal)))
  }, 0)
  expect_lte(max(excess), 1e-6)
  if (theta == 0) {
    expect_equal(ranges$rows, diff(c(0, below, length(keys))))
  }
}

skewed_keys <- function(rows) {
  keys <- as.integer(floor(50000 * runif(rows)^4))
  keys[sample(rows, rows / 5)] <- 777L
  keys[sample(rows, rows / 20)] <- NA
  keys
}

test_that("splits are within theta on any layout, and a larger theta never reads more", {
  withr::local_seed(1)
  keys <- skewed_keys(2e5)
  in_order <- function(x) sort(x, na.last = TRUE, method = "radix")
  text <- ifelse(is.na(keys), NA, sprintf("a long identifier %x", keys))
  layouts <- list(
    sorted = list(in_order(keys)),
    overlapping = lapply(split(keys, sample(5, 2e5, TRUE, prob = 1:5)), in_order),
    text = lapply(split(text, sample(3, 2e5, TRUE)), in_order),
    shuffled = list(keys),
    clustered = lapply(split(in_order(keys), rep(1:40, each = 5000)), sample),
    sorted_at_first = list(c(in_order(keys[1:5000]), keys[5001:40000]))
  )
  for (pieces in layouts) {
    table <- write_keys(pieces)
    for (n in c(3, 16)) {
      read <- vapply(c(0, 0.02, 0.3, 1), function(theta) {
        ranges <- plan_partitions(table, n, theta)
        expect_balanced(ranges, unlist(pieces, use.names = FALSE), n, theta)
        unlist(attr(ranges, "read"))
      }, numeric(3))
      expect_true(all(diff(t(read)) <= 0))
    }
  }
})

test_that("only the pieces that straddle a split are read", {
  table <- write_keys(list(rep(1:40000, each = 10)), row_group_rows = 1e5)
  read <- function(theta) attr(plan_partitions(table, 3, theta), "read")
  expect_equal(read(1), list(row_groups = 4, index_bytes = 0, key_rows = 0))
  expect_gt(read(0.1)$index_bytes, 0)
  expect_equal(read(0.1)$key_rows, 0)
  expect_true(between(read(0)$key_rows, 1, 1e5))
})

test_that("files with no statistics or no page index are planned from their keys", {
  need("arrow")
  withr::local_seed(2)
  keys <- sort(skewed_keys(30000), na.last = TRUE)
  path <- withr::local_tempfile(fileext = ".parquet")
  for (has_statistics in c(TRUE, FALSE)) {
    arrow::write_parquet(tibble(key = keys), path, 7000, write_statistics = has_statistics)
    expect_balanced(plan_partitions(group_by(scan_parquet(path), key), 7, 0), keys, 7, 0)
  }
})

test_that("pieces that a filter rules out are not counted", {
  table <- write_keys(list(1:10000), row_group_rows = 1000)
  ranges <- plan_partitions(filter(table, key > 6000L), 4, theta = 0)
  expect_identical(ranges$upper, c(7001L, 8001L, 9001L, NA))
  expect_equal(ranges$rows, rep(1000, 4))
  expect_equal(plan_partitions(filter(table, key < 0L), 4)$rows, 0)
})

test_that("data frames, computed keys and CSV files are planned exactly", {
  withr::local_seed(3)
  keys <- skewed_keys(2000)
  typed <- list(
    keys, as.character(keys), keys > 900, replace(keys / 2, 1:900, NaN)[!is.na(keys)],
    as.Date("2020-01-01") + keys, factor(keys, sample(unique(keys)))
  )
  for (key in typed) {
    table <- group_by(as_keyplyr(tibble(key, other = 1)), key, other)
    ranges <- with_engine(plan_partitions(table, 9), batch_rows = 7, memory = 2e4)
    expect_identical(class(ranges$lower), class(key))
    expect_balanced(ranges, key, 9, 0)
  }
  computed <- group_by(write_keys(list(keys)), last = key %% 100L)
  expect_balanced(plan_partitions(computed, 5), keys %% 100L, 5, 0)
  path <- withr::local_tempfile(fileext = ".csv")
  utils::write.csv(data.frame(key = keys, other = 1), path, row.names = FALSE)
  csv <- scan_csv(path, types = c(key = "integer"))
  expect_balanced(plan_partitions(group_by(csv, key), 5), keys, 5, 0)
})

test_that("a table that can't be cut is one open range", {
  for (key in list(integer(), rep(1L, 9), rep(NA_integer_, 9))) {
    ranges <- plan_partitions(group_by(as_keyplyr(tibble(key)), key), 4)
    expected <- tibble(lower = NA_integer_, upper = NA_integer_, rows = length(key))
    expect_equal(ranges, expected, ignore_attr = "read")
  }
  expect_equal(plan_partitions(write_keys(list(1:50)), 1)$rows, 50)
})

test_that("arguments are checked", {
  cars <- group_by(as_keyplyr(mtcars), cyl)
  expect_error(plan_partitions(ungroup(cars), 2), "grouped", class = "keyplyr_error_argument")
  expect_error(plan_partitions(mtcars, 2), class = "keyplyr_error_argument")
  expect_error(plan_partitions(cars, 0), class = "keyplyr_error_argument")
  expect_error(plan_partitions(cars, 2, -1), class = "keyplyr_error_argument")
})
