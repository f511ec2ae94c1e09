# Calls in which R's answer for one row depends on the others, on the locale, or on a guess.

expect_value_error <- function(data, code) {
  for (variant in engine_variants[1:2]) {
    run <- rlang::quo(with_engine(computed(data, {{ code }}), !!!variant))
    expect_error(rlang::eval_tidy(run), class = "keyplyr_error_value")
  }
}

test_that("text in several standard forms is an error, and in any one of them is read", {
  expect_value_error(tibble(s = c("2020-01-01", "2020/01/02")), as.Date(s))
  for (other in c("2020-01-02", "2020-01-02 10:00", "unknown")) {
    expect_value_error(tibble(s = c("2020-01-01 10:00:00", other)), as.POSIXct(s, "UTC"))
  }
  expect_like_r(tibble(s = c("2020/01/01 10:00", NA)), as.Date(s), as.POSIXct(s, "UTC"))
})

test_that("text that lubridate guesses at is an error, and what it can't read is missing", {
  need("lubridate")
  for (s in c("Created on 2021 1 5", "202101-05", "2021-0105", "2021-01-05x", "on 2021 Jan 5")) {
    expect_false(is.na(lubridate::ymd(s)))
    expect_value_error(tibble(s), lubridate::ymd(s))
  }
  expect_value_error(tibble(s = "2021-01-05 10.00.00 EST"), lubridate::ymd_hms(s))
  unread <- c("unknown", "2021-02-30", "05/01/2021", "99999999", "2021-01-05 10:00", "2021015")
  expect_like_r(tibble(s = c("2021-01-05", unread)), lubridate::ymd(s))
})

test_that("a date plus durations of whole days is a date, and part of a day is an error", {
  need("lubridate")
  data <- tibble(day = as.Date("2020-01-01"), n = c(1, 2, NA))
  expect_like_r(data, day + lubridate::ddays(n))
  expect_value_error(data, day + lubridate::ddays(n / 2))
})

test_that("formatC() is an error only where it would pad one row to another's width", {
  expect_value_error(tibble(x = c(1, NA, Inf)), formatC(x))
  expect_like_r(tibble(x = c(1, NaN, Inf)), formatC(x))
  expect_like_r(tibble(x = c(1, NA, Inf)), formatC(x, width = 3))
})

test_that("gsub() runs in R where R sees a boundary that isn't there", {
  data <- tibble(s = c("aab ab", "a a", "ab-ab", NA))
  expect_like_r(data, gsub("\\b(a|ab)\\b", "X", s), gsub("\\ba", "X", s, perl = TRUE))
  for (pattern in c("\\ba", "\\<a", "\\ba|b\\b")) {
    expect_r_like_dplyr(data, \(x) mutate(x, z = gsub(pattern, "X", s)))
  }
})

test_that("names of months and days are left to R where they aren't English", {
  withr::local_locale(c(LC_TIME = "C"))
  expect_true(has_english_names())
  local_mocked_bindings(has_english_names = function() FALSE)
  data <- tibble(day = as.Date("2020-01-01"), s = "01Jan20")
  for (code in rlang::exprs(format(day, "%B"), weekdays(day), as.Date(s, "%d%b%y"))) {
    expect_error(computed(data, !!code), class = "keyplyr_error_unsupported")
  }
  expect_like_r(data, format(day, "%Y %%b"))
})

test_that("substr() of a constant takes the first row's positions, as in R", {
  expect_r_like_dplyr(tibble(at = 1:3), \(x) mutate(x, z = substr("abc", at, at)))
})
