test_that("code on a class that keyplyr doesn't know runs in R, or is refused", {
  need("zoo")
  data <- tibble(n = 1:4, q = zoo::as.yearqtr(2020 + n / 4), day = as.Date("2020-02-01") + 60L * n)
  second <- zoo::as.yearqtr("2020 Q2")
  for (code in rlang::exprs(
    q == "2020 Q2", lag(q) == "2020 Q2", as.character(q), paste(q, n), q + 0.3, max(q), q - lag(q),
    q == second, zoo::as.yearqtr(day) == "2020 Q2" & n > 0L
  )) {
    expect_error(mutate(as_keyplyr(data), z = !!code), class = "keyplyr_error_unsupported")
    expect_r_like_dplyr(data, \(x) mutate(x, z = !!code))
  }
  expect_r_like_dplyr(data, \(x) filter(compute(x), q == "2020 Q2"))
  expect_like_dplyr(data, \(x) arrange(mutate(x, copy = q, before = lag(q)), desc(q)))
  expect_like_dplyr(data, \(x) count(x, q))
})

test_that("a subclass of Date keeps its class and its methods", {
  rlang::local_bindings(as.character.fiscal = \(x, ...) rep("FY", length(x)), .env = globalenv())
  data <- tibble(day = structure(c(18000, 18001), class = c("fiscal", "Date")))
  expect_r_like_dplyr(data, \(x) mutate(x, text = as.character(day)))
})
