numbers <- awkward[c("logical", "integer", "double")]

test_that("arithmetic agrees with R for every pair of types", {
  for (x in numbers) {
    for (y in numbers) {
      expect_like_r(all_pairs(x, y), x + y, x - y, x * y, x / y)
      expect_like_r(all_pairs(x, y), x^y, .tolerance = 1e-14)
    }
    expect_like_r(tibble(x), -x, +x, x + 1L, 2.5 * x, 1 / x, x^2)
  }
})

test_that("%/% and %% agree with R", {
  expect_like_r(all_pairs(awkward$integer), x %/% y, x %% y)
  expect_like_r(all_pairs(awkward$logical, awkward$integer), x %/% y, x %% y)
  doubles <- all_pairs(setdiff(awkward$double, c(-1e-8, 2^31, NA)))
  expect_like_r(doubles, x %/% y, x %% y, .tolerance = 1e-9)
  expect_like_r(tibble(x = awkward$double), x %/% 2L, x %% -3, .tolerance = 1e-12)
})

test_that("integer overflow is NA with one classed warning", {
  data <- tibble(x = c(2147483647L, 1L, 2147483647L, NA))
  expect_warning(sums <- computed(data, x + 1L), class = "keyplyr_warning_overflow")
  expect_identical(sums, c(NA, 2L, NA, NA))
  expect_no_warning(computed(data, suppressWarnings(x + 1L)))
})

test_that("comparison and logic agree with R for every pair of types", {
  for (x in numbers) {
    for (y in numbers) {
      expect_like_r(all_pairs(x, y), x == y, x != y, x < y, x <= y, x > y, x >= y)
      expect_like_r(all_pairs(x, y), x & y, x | y, xor(x, y))
    }
    expect_like_r(tibble(x), !x, x > 0.5, 1L >= x, x == !!NA, x & NA, TRUE | x)
    expect_like_r(tibble(x), x == "1", .warnings = FALSE)
  }
})

test_that("tests for missing values agree with R", {
  for (x in c(awkward, list(factor(awkward$text), awkward_times()))) {
    expect_like_r(tibble(x), is.na(x), is.nan(x), is.finite(x), is.infinite(x))
  }
})

test_that("text compares by its bytes", {
  withr::local_collate("C")
  pairs <- all_pairs(awkward$text)
  expect_like_r(pairs, x == y, x != y, x == "thirteen byte", "a" != x)
  expect_like_r(pairs, x == 1, .warnings = FALSE)
  ascii <- pairs[!grepl("[^ -~\t]", paste(pairs$x, pairs$y)), ]
  expect_like_r(ascii, x < y, x <= y, x > y, x >= y, x < "b", "b" < x)
})

test_that("factors compare as text, and ordered ones by level", {
  levels <- c("low", "mid", "high")
  plain <- all_pairs(factor(c(levels, NA), levels))
  expect_like_r(plain, x == y, x != "mid", "absent" == x, x %in% c("low", NA), between(x, y, y))
  ranked <- all_pairs(ordered(c(levels, NA), levels))
  expect_like_r(ranked, x < y, x >= y, x > "low", "high" <= x, x < "absent", x == "absent")
  expect_error(computed(plain, x < y), class = "keyplyr_error_type")
})

test_that("%in% agrees with R", {
  for (x in numbers) {
    for (set in c(numbers, list(NULL, NA, NaN, 2.5, c(1, 7), 1:1000, c("1", "TRUE", "0.5")))) {
      expect_like_r(tibble(x), x %in% set, .warnings = !is.character(set))
    }
  }
  text <- tibble(x = awkward$text)
  expect_like_r(text, x %in% awkward$text[-2], x %in% c("a", "thirteen byte"), x %in% character())
  expect_like_r(text, x %in% !!NA, x %in% "NA", x %in% factor("ab"), x %in% list("a", "B"))
  expect_like_r(tibble(x = awkward$date), x %in% awkward$date[c(2, 5, 11)], x %in% "2020-01-31")
  times <- awkward_times()
  expect_like_r(tibble(x = times), x %in% times[c(3, 9, 284)])
})

test_that("between() and near() agree with dplyr", {
  expect_like_r(all_pairs(awkward$double), between(x, y, 3), between(x, -1L, y), near(x, y + 1e-9))
  expect_like_r(all_pairs(awkward$date), between(x, y, as.Date("2021-01-03")))
  expect_like_r(all_pairs(awkward$text), between(x, "a", y))
})

test_that("integer64 agrees with bit64", {
  withr::local_package("bit64")
  longs <- as.integer64(c("0", "7", "-7", "9007199254740993", "9223372036854775807", NA))
  pairs <- all_pairs(longs)
  expect_like_r(pairs, x + y, x - y, x * y, x == y, x < y, x + 1L, x - 1, x * 2, -x, abs(x))
  expect_like_r(pairs, x %/% y, x %% y, x %/% 2L, x * 0.3, x + 1.5, sign(x), .warnings = FALSE)
  expect_like_r(pairs, x %in% longs[4], x %in% c(7L, NA), round(x), floor(x), pmin(x, y))
  expect_like_r(pairs, x / 2L, .tolerance = 1e-15)
})

test_that("integer64 and double compare exactly, and a lost fraction warns", {
  data <- tibble(x = bit64::as.integer64(c("7", "9007199254740992", "9007199254740993")))
  expect_identical(computed(data, x == 2^53), c(FALSE, TRUE, FALSE))
  expect_identical(computed(data, x < 7.5), c(TRUE, FALSE, FALSE))
  expect_identical(computed(data, x %in% c(7.5, 2^53)), c(FALSE, TRUE, FALSE))
  expect_warning(computed(data, x + 0.5), class = "keyplyr_warning_fraction")
})

test_that("mathematical functions agree with R", {
  names <- c(
    "abs", "sign", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "floor", "ceiling",
    "trunc", "sin", "cos", "tan", "asin", "acos", "atan", "asinh"
  )
  calls <- lapply(names, function(name) call(name, quote(x)))
  for (x in numbers[-1]) {
    expect_like_r(tibble(x), !!!calls, log(x, 2), log(x, base = 3), .tolerance = 1e-13)
    expect_like_r(tibble(x), round(x), round(x, -1), signif(x, 2))
  }
  expect_like_r(all_pairs(awkward$double), atan2(x, y), .tolerance = 1e-13)
})

test_that("log odds and their inverse agree with R, at the ends of their ranges too", {
  ends <- c(-800, -710, -40, 40, 800, -1e300, 1e300, 5e-324, -5e-324, 1 + c(-1, 1) / 2^52)
  for (x in list(c(awkward$double, ends), (0:1000) / 1000, awkward$integer, awkward$logical)) {
    expect_like_r(tibble(x), plogis(x), qlogis(x), stats::plogis(q = -x), .tolerance = 1e-15)
  }
  data <- tibble(id = c(1, 1, 2, 2), pay = c(10, 30, NA, 5))
  odds <- function(d) mutate(d, odds = qlogis(pay / sum(pay)), share = plogis(odds), .by = id)
  expect_like_dplyr(data, odds)
  expect_like_dplyr(data[0, ], odds)
  for (code in rlang::exprs(plogis(pay, 1), plogis(pay, log.p = TRUE), qlogis(pay, scale = 2))) {
    expect_error(mutate(as_keyplyr(data), y = !!code), class = "keyplyr_error_unsupported")
  }
  expect_error(mutate(as_keyplyr(data), y = plogis(paste(pay))), class = "keyplyr_error_type")
})

test_that("rounding agrees with R, halves included", {
  withr::local_seed(1)
  x <- c(awkward$double, (-2000:2000) / 200, (1:2000) / 1000 + 0.0005, rnorm(4000) * 10^(-9:10))
  data <- tibble(x, digits = sample(-5:12, length(x), replace = TRUE))
  expect_like_r(data, round(x), round(x, 1), round(x, 2), round(x, 3), round(x, digits))
  expect_like_r(data, signif(x), signif(x, 2), signif(x, digits))
})

test_that("a function given the wrong type fails at the verb", {
  data <- as_keyplyr(tibble(s = "a", d = Sys.Date(), t = Sys.time(), l = list(1)))
  for (code in rlang::exprs(s + 1, -s, !s, sqrt(d), d * 2, d + d, d > t, l == 1, s & TRUE)) {
    expect_error(mutate(data, y = !!code), class = "keyplyr_error_type")
  }
})

test_that("a large set of text is found, whatever the lengths of its strings", {
  withr::local_seed(1)
  words <- paste0(strrep("x", sample(0:20, 4000, TRUE)), sample(500, 4000, TRUE))
  expect_like_r(tibble(x = c(words[1:2000], NA, "")), x %in% words[1001:4000], x %in% c(words, NA))
})
