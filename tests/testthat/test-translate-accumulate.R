# KEYPLYR_WALKS sets how many random functions are tried.

fills <- tibble(
  id = c(1L, 1L, 1L, 1L, 2L, 3L, 3L, 3L),
  day = as.Date("2020-01-01") + c(0, 10, 50, 55, 3, 0, 100, 101),
  at = as.POSIXct("2020-03-01", tz = "Australia/Sydney") + c(0, 60, 4000, 4001.5, 0, 1, 2, 9000),
  days = c(30L, 30L, 7L, 14L, 28L, 5L, 5L, 90L),
  dose = c(1.5, -2, 4, 0.25, NA, 8, NaN, 1),
  kind = c("a", "b", "a", "a", "b", "b", "a", NA)
)

expect_walks <- function(..., data = fills) {
  need("purrr")
  quos <- rlang::enquos(..., .named = TRUE)
  expect_like_dplyr(data, function(x) mutate(x, !!!quos, .by = "id"))
}

# Code that the engine refuses, and that gives dplyr's answer all the same.
expect_left_to_r <- function(..., data = fills) {
  need("purrr")
  for (quo in rlang::enquos(...)) {
    pipeline <- function(x) mutate(x, state = !!quo, .by = "id")
    expect_error(pipeline(as_keyplyr(data)), class = "keyplyr_error_unsupported")
    actual <- withr::with_options(
      list(keyplyr.run_in_r = TRUE), suppressWarnings(quietly(collect(pipeline(as_keyplyr(data)))))
    )
    expect_same_table(actual, suppressWarnings(pipeline(data)), info = rlang::as_label(quo))
  }
}

test_that("random functions give R's values, warnings and errors", {
  need("purrr")
  count <- as.integer(Sys.getenv("KEYPLYR_WALKS", "60"))
  seeds <- as.integer(Sys.getenv("KEYPLYR_FIRST_SEED", "0")) + seq_len(count)
  faults <- unlist(lapply(seeds, walk_fault))
  expect(length(faults) == 0L, paste(faults, collapse = "\n\n"))
})

test_that("the function may be given in any of R's ways", {
  decay <- function(level, x, rate = 0.9) rate * level + (1 - rate) * x
  decay_by <- function(rate) function(level, x) rate * level + x
  formula <- ~ .x - ..2 + . / 2
  lambda <- rlang::as_function(~ . + ..3 * .y)
  state <- 100
  expect_walks(
    purrr::accumulate(dose, decay), purrr::accumulate(dose, decay, rate = 0.5),
    purrr::accumulate(dose, decay, first(days) / 100), purrr::accumulate(dose, decay_by(0.25)),
    purrr::accumulate(days, ~ .x + .y * state), purrr::accumulate(dose, formula),
    purrr::accumulate2(dose, days[-1], ~ ..1 / ..3 + ..2),
    purrr::accumulate2(dose, days[-1], lambda),
    purrr::accumulate(days, `+`), purrr::accumulate(days, max), purrr::accumulate(dose, base::pmin),
    Reduce("-", days, accumulate = TRUE), Reduce(`||`, dose > 3, accumulate = TRUE),
    purrr::accumulate(days, function(days, dose) days - dose), purrr::accumulate(dose, coalesce)
  )
})

test_that("the state that is one too many may be dropped from either end", {
  stock <- function(left, more) max(left - 10, 0) + more
  before <- function(x) {
    all <- Reduce(stock, x, 0, accumulate = TRUE)
    all[-length(all)]
  }
  expect_walks(
    a = purrr::accumulate(days, stock, .init = 0)[-1],
    b = tail(Reduce(stock, days, 5, accumulate = TRUE), -1),
    c = head(purrr::accumulate(days, stock, .init = first(dose)), -1),
    d = before(days),
    e = purrr::accumulate(days, stock, .init = 0)[seq_len(n())],
    f = days %>% purrr::accumulate(stock, .init = 0) %>% unlist() %>% .[-1], # nolint
    g = purrr::accumulate(days[-n()], stock, .init = 0),
    h = purrr::accumulate2(days[-1], as.numeric(diff(day)), \(s, x, t) s / t + x, .init = days[1]),
    i = head(purrr::accumulate(days, stock, .init = 0, .dir = "backward"), -1),
    j = max(purrr::accumulate(days[days > 5], stock, .init = 0)[-1]),
    k = purrr::reduce(days[order(-days)], stock, .init = 0)
  )
  expect_left_to_r(last(purrr::accumulate(days, stock, .init = 0)))
})

test_that("a function reads its key's values, and other columns by the place of the row", {
  expect_walks(
    purrr::accumulate(days, function(s, x) min(s + x, 2 * max(days) - n())),
    purrr::accumulate(days, function(s, x) min(s - x, days)),
    Reduce(\(s, i) if (kind[i] %in% "a") s + days[[i]] else dose[i], seq_along(day), 0),
    purrr::accumulate(row_number()[-1], \(s, i) s + days[i] - days[i - 1], .init = 0L),
    Reduce(\(s, x) if (!is.na(x) && startsWith(x, "a")) s + 1L else 0L, kind, 0L),
    purrr::accumulate(factor(kind, c("b", "a")), \(s, x) s + c(2, 3)[x], .init = 0)[-1]
  )
})

test_that("purrr keeps the class of a time, and so does `Reduce()` unless it accumulates", {
  runs_out <- function(end, day, days) max(end, day) + days
  index_day <- function(index, day) if (day - index > 45) day else index
  expect_walks(
    a = purrr::accumulate2(day, days, runs_out, .init = first(day))[-1],
    b = purrr::accumulate2(day, dose, runs_out, .init = as.Date(-Inf))[-1],
    c = purrr::accumulate2(day, days, runs_out, .init = -Inf)[-1],
    d = purrr::accumulate(day, index_day), e = Reduce(index_day, day, accumulate = TRUE),
    f = Reduce(index_day, day),
    g = purrr::accumulate(day, \(s, x) s + (x - s) / 3),
    h = purrr::accumulate(day - first(day), \(s, x) max(s * 2, x) - 1),
    m = Reduce(\(s, x) max(s * 2, x) - 1, day - first(day)),
    i = purrr::accumulate(at, \(s, x) max(s + 90.5, x)),
    j = purrr::accumulate(at, \(s, x) if (difftime(x, s, units = "hours") > 1) x else s),
    k = Reduce(\(s, x) pmax(s + 1, x), at, accumulate = TRUE),
    l = purrr::accumulate(day, \(s, x) if_else(as.numeric(x - s) > 20, x, s + 1L))
  )
  expect_left_to_r(
    Reduce(\(s, x) as.numeric(x), day, accumulate = TRUE),
    purrr::accumulate(at, \(s, x) x + (x - s)),
    purrr::accumulate(day, \(s, x) if (is.na(s)) x else s, .init = NA)[-1]
  )
})

test_that("a state is an integer for just as long as R's is", {
  large <- tibble(id = rep(1:2, each = 4), x = c(1L, 2e9L, 2e9L, 1L, 1L, -1L, 2e9L, 2e9L))
  reset <- function(s, x) if (x < 0) 0 else s + x
  result <- expect_walks(
    total = purrr::accumulate(x, reset), whole = purrr::accumulate(x, `+`),
    wide = purrr::accumulate(x, sum), part = purrr::accumulate(x, \(s, x) reset(s, x) %/% 0L),
    data = large
  )
  expect_equal(result$total[c(4, 8)], c(NA, 4e9))
  overflows <- mutate(as_keyplyr(large), s = purrr::reduce(x, `+`), .by = id)
  expect_warning(collect(overflows), "overflow")
  expect_no_warning(collect(mutate(as_keyplyr(large), s = suppressWarnings(purrr::reduce(x, `+`)))))
})

test_that("NA and NaN are told apart", {
  gaps <- tibble(id = rep(1:4, each = 3), x = c(1, NaN, 2, NA, NaN, 1, NaN, NA, 0, 0, NA, NaN))
  expect_walks(
    purrr::accumulate(x, max), purrr::accumulate(x, pmin), purrr::accumulate(x, coalesce),
    purrr::accumulate(x, min, na.rm = TRUE), purrr::accumulate(x, \(s, x) 1^s * is.nan(s)),
    purrr::accumulate(x, \(s, x) if (s %in% c(NA, 1)) 5 else x),
    purrr::accumulate(x, \(s, x) ifelse(x, s, 2)),
    data = gaps
  )
})

test_that("only the code that R reaches warns or fails", {
  need("purrr")
  walked <- function(code) collect(mutate(as_keyplyr(fills), s = {{ code }}, .by = id))
  expect_no_warning(walked(purrr::accumulate(days - 20, \(s, x) if (x > 0) s + log(x) else s)))
  expect_no_warning(walked(purrr::accumulate(row_number() - 2, \(s, x) s + sqrt(x))))
  expect_warning(walked(purrr::accumulate(days - 20, \(s, x) s + log(x))), "NaN")
  is_known <- function(x) case_when(x > 0 ~ 1, .unmatched = "error")
  expect_walks(purrr::accumulate(dose, \(s, x) if (isTRUE(x > 0)) s + is_known(x) else s))
  expect_error(walked(purrr::accumulate(dose, \(s, x) s + is_known(x))), "no case")

  missing <- "`if` is missing"
  expect_error(walked(purrr::accumulate(dose, \(s, x) if (x > 0) s else x)), missing)
  unused <- function(s, x) {
    sign <- if (x > 0) 1 else -1
    if (is.na(x)) s else s * sign
  }
  expect_error(walked(purrr::accumulate(dose, unused)), missing, class = "keyplyr_error_value")
})

test_that("a summary has each key's last state, and that of no rows is the start", {
  need("purrr")
  half <- function(s, x) s / 2 + x
  expect_like_dplyr(fills, function(x) {
    summarise(
      x,
      top = max(days), a = purrr::reduce(days, half), b = Reduce(half, days, top, right = TRUE),
      c = Reduce(half, dose[days > 20], 1), d = min(purrr::accumulate(days, half)),
      e = purrr::reduce(days, \(s, x) x > s, .init = 0.5), .by = id
    )
  })
  for (rows in list(fills, fills[0, ])) {
    expect_like_dplyr(rows, function(x) summarise(x, a = purrr::reduce(days, half, .init = 3)))
  }
  none <- summarise(as_keyplyr(fills[0, ]), a = purrr::reduce(days, half))
  expect_error(collect(none), "has no values", class = "keyplyr_error_value")
  expect_like_dplyr(mutate(fills, id = factor(id, 1:4)), function(x) {
    summarise(group_by(x, id, .drop = FALSE), a = Reduce(half, days, 0))
  })
})

test_that("what the engine can't do just as R would is left to R", {
  calls <- 0
  counter <- function() calls <<- calls + 1
  expect_left_to_r(
    purrr::accumulate(days, \(s, x) s + stats::qnorm(s / 1000)),
    purrr::accumulate(kind, paste), Reduce(c, days, accumulate = TRUE)[n()][[1]][1],
    purrr::accumulate(days, \(s, x) s + x, .simplify = FALSE),
    purrr::accumulate(days, \(s, x) if (is.integer(s)) s / 2 else x),
    purrr::accumulate(days, \(s, x) s + length(x) + mean(c(s, x))),
    purrr::accumulate(days, \(s, x) if (s < 0) stop("No stock.") else x),
    purrr::reduce(days, \(s, x) if (s > 40) purrr::done(s) else s + x),
    purrr::reduce(days, \(s, x) s + days), purrr::reduce(days[days > 5], `-`),
    Reduce(`+`, list(days, dose)), Reduce(`+`, pick(days, dose)),
    purrr::accumulate(days, \(s, x) s + as.integer(factor(x))),
    purrr::accumulate(days, \(s, x) s + purrr::reduce(days, \(t, y) t + y * s))
  )
  for (each in list(quote(counter()), quote(stats::runif(1)))) {
    expect_error(
      mutate(as_keyplyr(fills), s = Reduce(\(s, x) s + !!each, days)),
      class = "keyplyr_error_unsupported"
    )
  }
})

test_that("one long key in no order is walked in a small budget", {
  need("purrr")
  withr::local_seed(1)
  rows <- tibble(id = sample(c(1L, 1L, 1L, 1L, 2L), 5000, TRUE), t = sample(5000), x = rnorm(5000))
  balance <- function(x) mutate(x, left = purrr::accumulate(x, \(s, x) max(s + x, 0)))
  expect_like_dplyr(
    rows, function(x) balance(window_order(group_by(x, id), t)),
    function(x) balance(arrange(group_by(x, id), id, t)),
    variants = list(list(batch_rows = 64, threads = 2, memory = 20000))
  )
})

test_that("a refresh goes on from each key's state", {
  need("purrr")
  place <- local_months(1:3)
  stock <- function(left, more) if (more > 0) min(left + more, 5) else left / 2
  stocks <- function() {
    mutate(
      in_time(scan_parquet(place$pay), id),
      left = purrr::accumulate(coalesce(pay, 0), stock), earlier = lag(job, 3),
      since = purrr::accumulate(day[-1], \(s, x) if (x - s > 40) x else s, .init = first(day)),
      had = head(Reduce(stock, job, 0, accumulate = TRUE), -1)
    )
  }
  last_stocks <- function() {
    summarise(in_time(scan_parquet(place$pay), id), left = Reduce(stock, job), .groups = "drop")
  }
  for (month in 3:5) {
    if (month > 3) write_month(pay_month(month, people = month + 3L), place$pay)
    mode <- if (month == 3) "full" else "increment"
    expect_refresh(stocks(), place$result, mode)
    expect_refresh(last_stocks(), paste0(place$result, "-last"), mode)
  }
})
