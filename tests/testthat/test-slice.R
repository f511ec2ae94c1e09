test_that("slice() takes dplyr's rows, in dplyr's order", {
  positions <- rlang::exprs(
    1, 2:3, c(3, 1, 1, 0, NA), -1, -c(1, 3), integer(), n(), c(1, n()), -n(), 2:n(), n():2,
    seq(1, n(), by = 2), which(hours > 1), which(hours > 1)[1], n() - 1, row_number(),
    c(which.max(month), which.min(month)),
    rep(c(n(), 1), each = 2), rep(seq_len(n()), month)
  )
  for (at in positions) {
    expect_verb(\(rows) slice(group_by(rows, id), !!at), empty = FALSE)
  }
  expect_verb(~ slice(.x, n(), 2:1))
  expect_verb(~ slice(arrange(.x, day), 2, 1, .by = id), by_key = TRUE)
  lazy <- as_keyplyr(wages())
  expect_error(slice(lazy, 1, -2), class = "keyplyr_error_argument")
  expect_error(slice(lazy, 1.5), class = "keyplyr_error_argument")
  expect_error(slice(lazy, month), class = "keyplyr_error_unsupported")
  expect_error(collect(slice(lazy, n() - 9)), class = "keyplyr_error_value")
})

test_that("slices rank by several columns, and later steps see dplyr's order", {
  expect_verb(~ slice_max(.x, tibble(firm, desc(hours)), n = 3))
  expect_verb(~ slice_min(.x, pick(kind, month), n = 2, na_rm = TRUE, by = id), by_key = TRUE)
  expect_verb(~ slice_max(.x, day, n = 2, with_ties = FALSE, by = firm), by_key = TRUE)
  expect_verb(~ slice_tail(group_by(.x, firm), n = 2), by_key = TRUE)
  expect_verb(~ tail(.x, 3))
  expect_verb(~ tail(group_by(.x, id), -2))
})

test_that("a tie for the last place warns, unless the user has given an order", {
  lazy <- as_keyplyr(tibble(id = 1, x = c(3, 3, 2, 1, 1), row = 1:5))
  top <- function(rows, ...) pull(slice_max(rows, x, ..., with_ties = FALSE, by = id), row)
  expect_warning(expect_identical(top(lazy), 1L), class = "keyplyr_warning_ties")
  expect_warning(top(lazy, n = -1), class = "keyplyr_warning_ties")
  expect_no_warning(top(lazy, n = 3))
  expect_no_warning(top(lazy, n = 0))
  expect_no_warning(expect_identical(top(arrange(lazy, -row)), 2L))
  expect_no_warning(expect_identical(top(window_order(lazy, -row)), 2L))
})

test_that("a sample follows R's seed and the weights, whatever the batches", {
  lazy <- as_keyplyr(tibble(row = 1:3000, id = row %% 3L, weight = c(0, 1, 9)[id + 1L]))
  draw <- function(seed, ...) withr::with_seed(seed, slice_sample(lazy, ...))
  some <- collect(draw(1, prop = 0.1, by = id))
  expect_identical(count(some, id)$n, rep(100L, 3))
  expect_identical(anyDuplicated(some$row), 0L)
  expect_lt(abs(mean(some$row) - 1500), 200)
  expect_identical(with_engine(collect(draw(1, prop = 0.1, by = id)), 7, 3), some)
  expect_false(identical(collect(draw(2, prop = 0.1, by = id)), some))
  weighted <- tabulate(pull(draw(1, n = 200, weight_by = weight), id) + 1L, 3)
  expect_true(weighted[[1]] == 0L && weighted[[3]] > 160L && weighted[[2]] > 5L)
  expect_identical(nrow(collect(sample_n(group_by(lazy, id), 2))), 6L)
  expect_identical(nrow(collect(sample_frac(head(lazy, 7), 0.4))), 3L)
  expect_error(collect(draw(1, weight_by = -row)), class = "keyplyr_error_value")
  expect_error(draw(1, replace = TRUE), class = "keyplyr_error_unsupported")
})

test_that("a sample is the same on any threads, whatever is read of it and however often", {
  data <- tibble(row = 1:600, id = (row * 37L) %% 101L, x = row / 2, y = 1)
  csv <- withr::local_tempfile(fileext = ".csv")
  utils::write.csv(data, csv, row.names = FALSE)
  before <- list(
    identity, \(x) arrange(x, id), \(x) filter(x, row_number() > 3),
    \(x) left_join(x, tibble(id = c(1:50, 1L), z = 1), "id", relationship = "many-to-many"),
    \(x) tidyr::pivot_longer(x, c(x, y)), \(x) union_all(x, mutate(x, row = -row)),
    \(x) summarise(x, x = sum(x), .by = c(id, row)), \(x) mutate(x, y = lag(x), .by = id)
  )
  for (lazy in list(as_keyplyr(data), write_files(list(data), 600), scan_csv(csv))) {
    for (table in lapply(before, \(step) step(lazy))) {
      some <- withr::with_seed(1, slice_sample(table, n = 40))
      rows <- with_engine(quietly(collect(some)), threads = 1)$row
      expect_identical(with_engine(quietly(pull(some, row)), 2, 4), rows)
      expect_identical(with_engine(quietly(collect(some)), 3, 3, memory = 20000)$row, rows)
      again <- semi_join(table, some, "row")
      expect_setequal(with_engine(quietly(pull(again, row)), 2, 4), rows)
    }
  }
})

test_that("filter_out() keeps the rows whose conditions are missing", {
  skip_if_not_installed("dplyr", "1.2.0")
  expect_verb(~ filter_out(.x, gross > 20, firm == "a"))
  expect_verb(~ filter_out(.x, hours == max(hours), .by = id), by_key = TRUE, empty = FALSE)
  expect_verb(~ filter_out(.x))
  expect_error(filter_out(as_keyplyr(wages()), hours), class = "keyplyr_error_type")
})
