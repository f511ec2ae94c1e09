data <- tibble(id = c(1L, 1L, 2L, 2L, 2L), x = c(1, 2, NA, 50, -3), s = c("a", "b", NA, "a", "c"))

expect_not_inlined <- function(code, regexp = NULL, class = "keyplyr_error_unsupported") {
  expect_error(mutate(as_keyplyr(data), z = {{ code }}), regexp, class = class)
}

test_that("a function's assignments, defaults and inner calls are put in its place", {
  x <- 1000
  twice <- function(value) value * 2
  owed <- function(income, rate = 0.1, top = rate * 3, floor = 1) {
    taxable <- pmax(income - floor, 0)
    income <- twice(taxable)
    return(taxable * rate + income * top + x) # nolint: return_linter.
  }
  local_function <- function(v) {
    shift <- function(by) v + by
    total <- shift(1) * shift(2)
  }
  applied <- function(v, f) f(v)
  shadowing <- function(abs, round = 1) abs(abs) + round(abs, round)
  embraced <- function(v) {{ v }} + 1
  expect_like_r(
    data,
    owed(x), owed(x, 0.5), owed(floor = id, income = x), twice(twice(x)), local_function(x),
    applied(x, abs), applied(x, twice), applied(x, \(v) v + id), shadowing(x), embraced(x)
  )
})

test_that("dots, other names for a function and functions made by functions work", {
  `%nin%` <- Negate(`%in%`)
  size <- abs
  label <- function(..., sep = "-") paste(..., sep = sep)
  among <- function(v, ...) v %in% c(...)
  times <- function(k) function(v) v * k
  thrice <- times(3)
  tools <- list(half = function(v) v / 2)
  expect_like_r(
    data,
    s %nin% c("a", NA), size(x), label(s, id), label(s, 1, sep = ""), among(id, 2, 3), thrice(x),
    times(2)(x), tools$half(x)
  )
})

test_that("choices, checks and loops that use no column are settled at once", {
  scaled <- function(v, how = c("log", "root"), by) {
    how <- match.arg(how)
    stopifnot(is.numeric(v), !is.null(v))
    if (missing(by)) {
      by <- 1
    }
    if (is.character(v) || inherits(v, "Date")) {
      return(NA)
    }
    switch(how, log = log1p(abs(v)), square = , root = sqrt(abs(v))) * by
  }
  banded <- function(v) {
    rates <- c(0.1, 0.2)
    rates[2] <- 0.3
    due <- 0
    for (band in 1:2) {
      due <- due + pmax(v - band, 0) * rates[band]
    }
    due[v < 0] <- NA
    due[which(v > 9)] <- v[which(v > 9)] / 2
    due
  }
  expect_like_r(data, scaled(x), scaled(x, "root", 2), banded(x), is.numeric(s), class(x))
  expect_not_inlined(scaled(s), class = "keyplyr_error_argument")
})

test_that("an argument that uses no column is evaluated once", {
  count <- 0
  noisy <- function() count <<- count + 1
  both <- function(v, k) {
    extra <- noisy()
    v + k - k + extra - extra
  }
  expect_identical(computed(data, both(x, noisy())), data$x)
  expect_identical(count, 2)
})

test_that("aggregates and windows in a function are for each key", {
  centred <- function(v, drop = TRUE) v - mean(v, na.rm = drop)
  spread <- function(v) {
    gap <- centred(v)
    sum(gap^2, na.rm = TRUE) / n()
  }
  growth <- function(v) v / lag(v) - 1
  best <- function(v) {
    if (all(is.na(v) | v > 1.5 | v < 0)) {
      return(NA_real_)
    }
    known <- v[!is.na(v)]
    max(known)
  }
  expect_like_dplyr(data, \(d) summarise(d, a = best(x), .by = id))
  expect_like_dplyr(data, \(d) mutate(d, a = centred(x), b = growth(x), .by = id))
  expect_like_dplyr(data, \(d) summarise(d, a = spread(x), across(x, spread), .by = id))
})

test_that("what can't be inlined is refused, and the function is named", {
  down <- function(v, n) if (n == 0) v else down(v, n - 1)
  ping <- function(v) pong(v)
  pong <- function(v) ping(v)
  odd <- function(v) qnorm(v)
  generic <- function(v) UseMethod("generic")
  scalar <- function(v) if (v > 1) 1 else 2
  late <- function(v, by = v) {
    v <- v + 1
    v * by
  }
  recycled <- function(v) {
    v[v > 1] <- v * 2
    v
  }
  vast <- function(v) {
    for (turn in 1:60) v <- pmax(v, v)
    v
  }
  expect_not_inlined(down(x, 2), "calls itself")
  expect_not_inlined(ping(x), "calls itself")
  expect_not_inlined(odd(x), "qnorm.*odd")
  expect_not_inlined(generic(x), "UseMethod")
  expect_not_inlined(scalar(x), "if_else")
  expect_not_inlined(late(x), "default")
  expect_not_inlined(recycled(x), "subscript")
  local_mocked_bindings(max_inlined_calls = 200L)
  expect_not_inlined(vast(x), class = "keyplyr_error_limit")
})
