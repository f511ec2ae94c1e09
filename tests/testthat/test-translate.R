data <- tibble(x = c(1, 2, NA), y = c(10L, 20L, 30L), `odd name` = c("a", "b", "c"))

expect_refused <- function(code, class = "unsupported", regexp = NULL) {
  class <- paste0("keyplyr_error_", class)
  expect_error(mutate(as_keyplyr(data), z = {{ code }}), regexp, class = class)
}

test_that("columns come before variables, and pronouns say which is meant", {
  x <- 100
  name <- "odd name"
  settings <- list(y = 5)
  expect_like_r(
    data,
    x + 1, .env$x + x, .data$x * .env[["x"]], .data[[name]], !!x + y, !!rlang::sym(name),
    get(name), get("x"), settings$y + y, y + sum(1:4), y + vapply(2, function(x) x * 2, 1)
  )
})

test_that("each quosure keeps its own environment", {
  scaled <- function(column, by) rlang::quo({{ column }} * by)
  by <- 3
  expect_like_r(data, !!scaled(x + by, 2) - by)
})

test_that("a variable is read when the verb is called, and once", {
  count <- 0
  next_number <- function() count <<- count + 1
  lazy <- mutate(as_keyplyr(data), z = y + next_number(), w = paste0(y, next_number()))
  expect_identical(count, 2)
  count <- 50
  expect_identical(collect(lazy)$z, data$y + 1)
})

test_that("brackets, blocks, `if` and pipes work as in R", {
  wanted <- TRUE
  expect_like_r(
    data,
    (x + 1) * y, if (wanted) x else stop("not reached"), if (!wanted) x else y, identity(x),
    x %>% abs() %>% pmin(y, .), x %>% is.na(), # nolint: pipe_consistency_linter.
    coalesce(x, 0, ),
    {
      x <- x * 2
      half <- y / 2
      x + half
    }
  )
})

test_that("anonymous functions and formulas are inlined", {
  k <- 2
  expect_like_r(
    data,
    (function(x) x + k)(y), (function(a, b = a * 2) a + b + y)(x),
    (function(a) (function(b) a * b)(a + 1))(y), (function(b, a) b - a)(a = x, y),
    (!!rlang::as_function(~ .x / 2 + .))(y), (!!sqrt)(y)
  )
  expect_identical(computed(data, (~ .x + x)(y)), data$y + data$x)
})

test_that("a function made outside the verb sees its own variables, not columns", {
  y <- 1000
  shifted <- function(value) value + y
  expect_like_r(data, (!!shifted)(x), (!!rlang::as_function(~ .x + y))(x), (!!shifted)(1) + y)
})

test_that("dots are passed on", {
  pasted <- function(...) computed(data, paste0(y, ...))
  expect_identical(pasted("-", 1), paste0(data$y, "-1"))
})

test_that("constants keep their type", {
  for (value in list(
    NA, TRUE, NA_integer_, 1L, NA_real_, NaN, -Inf, 0.1 + 0.2, NA_character_, "NaN",
    iconv("caf\u00e9", "UTF-8", "latin1"), factor("b", c("b", "a")), ordered("a"),
    as.Date("1969-12-31"), .POSIXct(-0.25, "Asia/Tokyo"), .POSIXct(1e9, ""),
    as.difftime(1.5, units = "weeks"), bit64::as.integer64("-9007199254740993")
  )) {
    expect_like_r(data, !!value)
  }
})

test_that("a name is translated only if it is the real function", {
  expect_like_r(data, base::abs(x), dplyr::if_else(x > 1, y, 0L))
  abs <- function(x) x + 1
  expect_like_r(data, y + abs(1), abs(x))
  expect_refused(stats::lag(x), regexp = "dplyr::lag")
  expect_refused(utils::abs(x))
})

test_that("a function's package need not be attached", {
  skip_if(any(c("package:lubridate", "package:stringr") %in% search()))
  day <- as.Date("2020-12-31")
  expect_identical(computed(data, year(day + days(y))), rep(2021, 3))
  expect_identical(computed(data, str_c(y, "!")), paste0(data$y, "!"))
})

test_that("without R, anything else fails at the verb, with the call and the way out", {
  expect_refused(1 + qnorm(x), regexp = "qnorm\\(x\\)")
  expect_refused(qnorm(x), regexp = "keyplyr.run_in_r")
  expect_refused(if (x > 1) 1 else 2, regexp = "if_else")
  expect_refused(x > 1 && y > 1, regexp = "`&`")
  expect_refused(x + 1:3)
  expect_refused(x + list(1))
  expect_refused(get(`odd name`))
  expect_refused(cur_group_rows())
  expect_refused(if_else(x > 1, 1, 2, ptype = 1))
  expect_refused(if_else(x > 1, 1), regexp = "false")
  expect_refused(pmin(x, y, na.rm = "yes"), regexp = "na.rm")
})

test_that("an unknown name is a missing column, and other errors keep their cause", {
  expect_refused(absent, "column", "absent")
  expect_refused(absent * 2 + x, "column", "absent")
  expect_refused(.data$absent, "column", "absent")
  expect_refused(date + x, "column", "date")
  expect_refused(x + stop("the cause"), "argument", "the cause")
})

test_that("deep expressions work up to a limit, and are refused past it", {
  repeated <- function(times, wrap) Reduce(function(code, i) wrap(code), seq_len(times), quote(y))
  chain <- function(code) call("+", code, quote(y))
  nest <- function(code) call("coalesce", code, 0L)
  expect_identical(computed(data, !!repeated(500, chain)), data$y * 501L)
  expect_identical(computed(data, !!repeated(100, nest)), data$y)
  expect_refused(!!repeated(501, chain), "limit")
  expect_refused(!!repeated(101, nest), "limit")
})
