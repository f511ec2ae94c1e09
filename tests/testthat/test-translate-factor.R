data <- tibble(
  x = c(-Inf, -1, 0, 0.5, 20, 20.5, 1e5, Inf, NaN, NA),
  i = c(3L, 1L, 2L, NA, 1L, 9L, 3L, 3L, 2L, 1L),
  s = c("b", "a", NA, "B", "c", "a", "a long string of text", "", "b", "c"),
  f = factor(c("u", "v", NA, "u", "w", "w", "u", "v", "v", "u"), c("w", "unused", "v", "u")),
  day = as.Date("2020-12-20") + c(0, 11, 12, 13, 42, 43, 44, NA, 100, 400)
)

test_that("cut() and findInterval() place values as R does, with every option", {
  starts <- as.Date(c("2021-01-01", "2021-02-01", "2022-01-01"))
  expect_like_r(
    data,
    cut(x, c(0, 20, Inf)), cut(x, c(20, -Inf, 0, Inf), right = FALSE, include.lowest = TRUE),
    cut(x, c(0, 20), include.lowest = TRUE), cut(x, c(-Inf, Inf)), cut(i, 0:3, labels = FALSE),
    cut(x, c(-1, 0.5, 1e5), c("low", "high"), ordered_result = TRUE),
    cut(x, seq(0, 2e5, 5e4), dig.lab = 7), cut(day, starts), cut(day, starts, right = TRUE),
    findInterval(x, c(0, 20, 20, 1e5)), findInterval(x, c(-Inf, 0, 20), rightmost.closed = TRUE),
    findInterval(x, c(0, 0.5, 20), all.inside = TRUE, left.open = TRUE), findInterval(day, starts)
  )
  expect_identical(computed(data, cut(day, "month")), cut(data$day, "month"))
  for (code in rlang::exprs(cut(x, 3), cut(x, quantile(x, 0:2 / 2)), cut(day, "2 months"))) {
    expect_error(computed(data, !!code), class = "keyplyr_error_unsupported")
  }
  expect_error(computed(data, cut(x, c(1, 1))), class = "keyplyr_error_argument")
  expect_error(computed(data, cut(s, 1:2)), class = "keyplyr_error_type")
})

test_that("a key's quantiles can be the breaks", {
  expect_like_dplyr(tibble(id = rep(1:2, each = 9), x = c(9:1, 2^(1:8), NA)), function(d) {
    mutate(
      d,
      a = cut(x, quantile(x, 0:4 / 4, na.rm = TRUE), labels = FALSE, include.lowest = TRUE),
      b = cut(x, c(-Inf, median(x, na.rm = TRUE), Inf), c("low", "high"), right = FALSE),
      c = findInterval(x, quantile(x, 1:2 / 3, na.rm = TRUE)), .by = id
    )
  })
  tied <- tibble(x = c(1, 1, 1, 2))
  expect_error(computed(tied, cut(x, quantile(x, 0:2 / 2), FALSE)), class = "keyplyr_error_value")
})

test_that("factors have R's levels, given or found", {
  expect_like_r(
    data,
    factor(s, c("c", "b", "a")), factor(i, 1:3, c("one", "more", "more")), ordered(x, c(20, 0.5)),
    factor(f, rev(levels(f))), factor(i > 1, c(TRUE, FALSE), labels = c("y", "n")), factor(s),
    factor(s, levels = c("a", "b"), exclude = "b"), as.factor(i), as.factor(f), factor(f),
    factor(x),
    as.integer(factor(day)), droplevels(f), relevel(f, "u"), factor(i * 2, ordered = TRUE)
  )
  expect_error(computed(data, factor(s, exclude = NULL)), class = "keyplyr_error_unsupported")
  local_mocked_bindings(max_levels = 3L)
  expect_error(computed(data, factor(s)), class = "keyplyr_error_limit")
})

test_that("levels that are found come from each group in turn", {
  lazy <- as_keyplyr(data)
  expect_error(mutate(lazy, n = as.integer(factor(s)), .by = i), "levels of its own")
  codes <- tibble(row = 1:7, id = c(3, 1, 3, 2, 1, NA, 2), s = c("d", "e", "c", "a", "d", "b", NA))
  expect_like_dplyr(codes, \(d) arrange(mutate(d, f = factor(s), n = as.integer(f), .by = id), row))
  expect_like_dplyr(codes, \(d) arrange(mutate(group_by(d, id), f = as.factor(s)), row))
  expect_like_dplyr(codes, \(d) summarise(group_by(d, id), f = factor(first(s))))
  expect_like_dplyr(data, function(d) {
    sizes <- summarise(d, n = n(), size = factor(n), .by = i)
    mutate(arrange(sizes, i), size = as.character(size))
  })
  expect_like_dplyr(data, \(d) count(d, band = cut(x, c(-Inf, 0, Inf)), kind = factor(i)))
})

test_that("forcats' and haven's functions of levels give their own answers", {
  need("forcats", "haven")
  data$q <- haven::labelled(data$i, c(yes = 1L, no = 2L, never = 7L))
  expect_like_r(
    data,
    forcats::fct_relevel(f, "u", after = 1), forcats::fct_rev(f), forcats::fct_drop(f),
    forcats::fct_recode(f, U = "u", NULL = "w"), forcats::fct_collapse(f, uv = c("u", "v")),
    forcats::fct_other(f, keep = "u"), forcats::fct_na_value_to_level(f, "none"),
    forcats::fct_expand(f, "z"), forcats::fct_relabel(f, toupper), forcats::fct_rev(s),
    as.character(haven::as_factor(q)), as.integer(haven::as_factor(q, levels = "both"))
  )
})

test_that("a constant vector is looked up by name or position, and match() finds positions", {
  rates <- c(a = 1.5, b = 2, b = 3, 4)
  expect_like_r(
    data,
    unname(rates[s]), month.abb[i], c(10, 20)[i + 0.5], LETTERS[f], match(s, c("c", NA, "a", "c")),
    match(x, c(NaN, 20, NA, -0)), match(i, c(3, 1), nomatch = 0), match(f, c("v", "u")),
    match(day, as.Date("2021-01-01")), match(i, NULL), as.vector(f), as.vector(day)
  )
  expect_error(computed(data, month.abb[i - 1]), class = "keyplyr_error_value")
  ids <- bit64::as.integer64(c("9007199254740993", "9007199254740992"))
  expect_identical(computed(tibble(id = ids), match(id, !!ids[2])), c(NA, 1L))
})
