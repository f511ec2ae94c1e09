# A column of each flat type, with its extremes and a missing value.
flat_columns <- function() {
  tibble::tibble(
    logical = c(TRUE, NA, FALSE, TRUE),
    integer = c(.Machine$integer.max, NA, -.Machine$integer.max, 0L),
    double = c(0.1, NA, NaN, -Inf),
    integer64 = bit64::as.integer64(c("9223372036854775807", NA, "-9007199254740993", "0")),
    text = c("", NA, "NA", "caf\u00e9 \u5b57, longer than a view"),
    factor = factor(c("b", NA, "a", "b"), levels = c("c", "b", "a")),
    ordered = factor(c("low", "high", NA, "low"), levels = c("low", "high"), ordered = TRUE),
    date = as.Date(c("2021-09-30", NA, "1582-10-04", "9999-12-31")),
    datetime = .POSIXct(c(1700000000.123456, NA, -0.5, 0), tz = "Australia/Sydney"),
    difftime = as.difftime(c(1 / 3, NA, -2, Inf), units = "days")
  )
}

via_engine <- function(df) {
  dplyr::collect(as_keyplyr(df))
}

written <- function(df, ..., env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".parquet", .local_envir = env)
  sink_parquet(as_keyplyr(df), path, ...)
  path
}

via_file <- function(df, ...) {
  dplyr::collect(scan_parquet(written(df, ...)))
}

# testthat's own comparison takes NA for NaN.
expect_same <- function(actual, expected) {
  expect_identical(actual, expected)
  expect_identical(lapply(actual, is_nan), lapply(expected, is_nan))
}

is_nan <- function(x) {
  if (is.double(x) && !inherits(x, "integer64")) is.nan(unclass(x))
}

expect_round_trip <- function(df) {
  expect_same(via_engine(df), df)
  expect_same(via_file(df), df)
}
