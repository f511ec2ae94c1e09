data <- tibble(
  text = c("03", "11"), n = c(3L, 11L), flag = c(TRUE, FALSE),
  written = c("01/02/2023", "2023/02/01"),
  day = as.Date("2023-01-31")
)

test_that("text that is compared with another type warns", {
  for (code in rlang::exprs(
    text >= 7, 3 == text, text == n, text %in% 1:3, between(text, 1, 5), text == TRUE, n < "7",
    n == "03", flag == "true", written > day, case_match(text, 3 ~ 1), match(text, 3),
    factor(text) == 3
  )) {
    expect_warning(
      collect(filter(as_keyplyr(data), !is.na(!!code))),
      class = "keyplyr_warning_comparison"
    )
  }
  expect_like_r(data, text == "03", n == "3", n %in% c("11", "none"), day > "2023-01-01")
})

test_that("a double that is compared with text is written as `scipen` says", {
  withr::local_options(scipen = 999)
  ids <- tibble(text = c("100000", "1e+05", NA), n = 1e5)
  expect_like_r(ids, text == n, n == "100000", text != 1e5, text %in% 1e5, n %in% "100000")
})

test_that("a month added to a day that the next lacks is missing, and warns", {
  need("lubridate")
  expect_warning(later <- computed(data, day + months(1)), class = "keyplyr_warning_month_end")
  expect_identical(later, .Date(c(NA_real_, NA_real_)))
  expect_no_warning(computed(data, day + months(2)))
  expect_no_warning(computed(data, day %m+% months(1)))
})

test_that("values that SPSS declares missing are so to is.na()", {
  need("haven")
  answers <- tibble(
    a = haven::labelled_spss(c(1, 99, NA, 8), na_values = 99, na_range = c(7, 9)),
    b = haven::labelled_spss(c("x", "-", NA, "y"), na_values = "-")
  )
  expect_like_r(answers, is.na(a), is.na(b), is.na(lag(a)), is.na(as.character(b)))
})
