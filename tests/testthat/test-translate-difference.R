# The least gaps of the keys are in days, hours, minutes and seconds.
stays <- tibble(
  id = rep(1:4, each = 3L),
  start = as.POSIXct("2020-01-01", "UTC") + 86400 * c(0, 2, 5, 0, 3, 9, 1, 2, 4, 0, 1, 7),
  end = start + c(86400 * 3:5, 7200, 86400, NA, -90, 4000, 1e6, 0, 30, 1e5)
)
key_sets <- list(1L, 2L, 3L, 4L, 1:2, 1:4, integer())

test_that("a column of differences has the units that dplyr gives it, without R", {
  for (ids in key_sets) {
    data <- stays[stays$id %in% ids, ]
    like <- function(pipeline) expect_like_dplyr(data, pipeline, variants = engine_variants[1:2])
    like(\(x) mutate(x, gap = end - start, is_long = gap > 4, n = as.numeric(gap)))
    like(\(x) mutate(x, gap = difftime(end, start), since = start - lag(start), .by = id))
    like(\(x) summarise(x, span = max(end) - min(end), n = round(span), .by = id))
    like(\(x) mutate(x, gap = difftime(as.Date(end), as.Date(start))))
  }
})

test_that("the units last through compute() and a file", {
  gaps <- function(x) mutate(filter(x, id == 1L), gap = end - start)
  expected <- filter(gaps(stays), gap > 4)
  for (store in list(compute, \(x) sink_parquet(x, tempfile()))) {
    expect_same_table(collect(filter(store(gaps(as_keyplyr(stays))), gap > 4)), expected)
  }
})

test_that("code that can't tell the units stays in the engine", {
  need("lubridate")
  expect_like_r(
    stays,
    end - start > 0, as.numeric(end - start, units = "hours"), is.na(end - start),
    difftime(end, start, units = "secs") > 24, end - start > as.difftime(1, units = "days"),
    abs(end - start) < lubridate::hours(2), (end - start) / lubridate::ddays(1),
    start + (end - start) / 2, as.numeric(mean(end - start, na.rm = TRUE), units = "days"),
    min_rank(end - start), end - start > start - lag(start)
  )
  expect_like_dplyr(stays, \(x) arrange(x, end - start))
})

test_that("code that can tell the units runs in R on whole keys, or is refused", {
  hours_between <- function(a, b) do.call(difftime, rev(list(b, a)))
  for (code in rlang::exprs(
    end - start > 24, as.numeric(end - start), round(end - start), abs(end - start),
    as.numeric(end - start) + id, sd(end - start, na.rm = TRUE), mean(end - start),
    c(NA, diff(end)), paste(end - start), qchisq(0.5, abs(as.numeric(end - start))),
    if_else(id > 1L, end - start, as.difftime(1, units = "days")),
    as.numeric(hours_between(end, start)) + id
  )) {
    expect_error(mutate(as_keyplyr(stays), z = !!code), class = "keyplyr_error_unsupported")
    expect_r_like_dplyr(stays, \(x) mutate(x, z = !!code, .by = id))
    expect_r_like_dplyr(stays[1:6, ], \(x) mutate(x, z = !!code))
  }
  expect_r_like_dplyr(stays, \(x) filter(x, end - start > 4, .by = id))
  expect_r_like_dplyr(stays, \(x) summarise(x, gap = mean(end - start), .by = id))
  expect_r_like_dplyr(stays, \(x) reframe(x, gap = diff(start), .by = id))
  expect_r_like_dplyr(stays, \(x) mutate(x, across(c(start, end), \(t) abs(t - lag(t)))))
})
