expect_reframed <- function(..., data = key_code_panel()) {
  expect_key_code(reframe, ..., data = data)
}

test_that("reframe() stacks quantiles and other fixed sets of values as dplyr does", {
  expect_reframed(p = c(0.25, 0.5, 0.9), q = unname(quantile(w, p)), n = n(), twice = 2 * q)
  ends <- function(rows) reframe(rows, across(c(i, t), range), end = c("low", "high"), .by = id)
  expect_like_dplyr(key_code_panel(), ends, variants = engine_variants[3])
  expect_reframed(s = c(min(i), round(quantile(i, c(0.1, 0.7))), n()), x = quantile(w)[-1])
  expect_reframed(m = mean(w))
  ungrouped <- function(rows) reframe(rows, q = quantile(w, 1:3 / 4, names = FALSE))
  expect_like_dplyr(key_code_panel(), ungrouped)
  expect_like_dplyr(key_code_panel()[0, ], ungrouped)
})

test_that("reframe() gives a key's subsets and sequences", {
  expect_reframed(e = sort(unique(e)), n = n())
  expect_reframed(gap = diff(t))
  expect_reframed(t = t[b], w = w[b] * 2)
  expect_reframed(n = n(), k = min(i):max(i))
  expect_reframed(day = seq(min(t), max(t), by = "month"))
  lazy <- as_keyplyr(key_code_panel())
  expect_error(reframe(lazy, range(i), quantile(w)), class = "keyplyr_error_unsupported")
  expect_error(reframe(lazy, range(i), w), class = "keyplyr_error_unsupported")
})

test_that("the groups of NaN and of NA stay apart", {
  data <- tibble(x = c(NA, NaN, NA, NaN, 1), t = 1:5)
  data <- mutate(data, day = .Date(x / 2), gap = as.difftime(x, units = "days"))
  expect_like_dplyr(data, \(d) reframe(group_by(d, x, t), v = unique(t)))
  expect_like_dplyr(data, \(d) reframe(group_by(d, x, t), v = 1:max(t)))
  expect_like_dplyr(data[5, ], \(d) reframe(group_by(d, day, gap), v = unique(t)))
})

test_that("values with no key come in dplyr's order, whatever an earlier step sorted by", {
  data <- tibble(id = c(3L, 1L, 2L, 1L, 3L, 2L), x = c(5, 4, 6, 1, 2, 3))
  after_keys <- \(x) mutate(x, total = sum(x), .by = id)
  expect_like_dplyr(data, \(x) reframe(after_keys(x), v = total[which(x > 1)]))
  expect_like_dplyr(data, \(x) reframe(after_keys(x), v = x / total))
  expect_no_match(capture_output(explain(reframe(as_keyplyr(data), v = x[x > 1]))), "bucket")
})
