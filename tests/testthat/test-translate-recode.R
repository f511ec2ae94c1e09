data <- tibble(
  x = c(1, 2.5, NA, 4, NaN), i = c(1L, 2L, 3L, NA, 2L), s = c("a", "b", NA, "c", "a"),
  f = factor(s), day = as.Date("2020-01-01") + i, p = c(TRUE, NA, FALSE, NA, TRUE),
  q = rev(p) & i > 1
)

test_that("dplyr's newer functions choose and replace as they do there", {
  if (utils::packageVersion("dplyr") < "1.2.0") {
    skip_or_fail("dplyr is older than 1.2.0.")
  }
  expect_like_r(
    data,
    when_any(p, q), when_all(p, q), when_any(p, q, na_rm = TRUE), when_all(p, q, na_rm = TRUE),
    recode_values(s, "a" ~ 1, c("b", NA) ~ x, default = 0), recode_values(i, 1:2 ~ "low"),
    recode_values(s, from = c("b", "a"), to = c(2L, 1L)),
    recode_values(i, from = list(1:2, NA), to = c("low", "none"), default = s),
    recode_values(p, TRUE ~ 1, c(FALSE, NA) ~ 0, unmatched = "error"),
    replace_values(i, 2 ~ 20, NA ~ 0), replace_values(f, "a" ~ "c"), replace_values(s),
    replace_values(s, from = c("a", "b"), to = "z"), replace_when(i, p ~ 0, x > 3 ~ floor(x)),
    replace_when(day, q ~ NA), case_when(p ~ 1, TRUE ~ 2, .unmatched = "error")
  )
  for (code in rlang::exprs(
    recode_values(s, "a" ~ 1, unmatched = "error"), case_when(p ~ 1, .unmatched = "error"),
    replace_when(i, x > 2 ~ x), replace_values(f, "a" ~ "z")
  )) {
    expect_error(computed(data, !!code), class = "keyplyr_error_value")
  }
})

test_that("recode() and replace() keep their rules for types", {
  codes <- c(a = "A", b = "B")
  coded <- function(v) recode(v, !!!codes)
  expect_like_r(
    data,
    recode(s, a = "A"), recode(s, a = 1, b = 2, .default = 0, .missing = -1), recode(s, a = 1),
    recode(i, `2` = 20L), recode(i, "one", "two", .default = "more"), recode(f, a = "c"), coded(s),
    recode(s, !!!codes, .default = s), replace(x, x > 2, NA), replace(i, p, 0.5),
    replace(i, which(p), "some"), replace(s, is.na(s), 0), replace(f, q, "a"),
    replace(day, p, as.Date("1999-01-01")), replace(x, is.na(x), mean(x, na.rm = TRUE))
  )
  expect_error(computed(data, replace(x, i, 0)), class = "keyplyr_error_unsupported")
})

test_that("new values made from a subset see only its rows, whatever function reads them", {
  data <- tibble(id = rep(1:2, each = 4), y = c(5, 1, 7, 3, 2, 8, 9, 4), p = y > 2)
  centred <- function(v) v - mean(v)
  halved <- function(v) {
    v[v > 4] <- v[v > 4] / 2
    v
  }
  expect_like_dplyr(data, function(d) {
    mutate(
      d,
      a = replace(y, p, y[p] - mean(y)), b = replace(y, p, sum(y[p])), c = halved(cumsum(y)),
      d = replace(y, p, lag(y)[p] * 2), e = replace(y, p, (1:9 / 2)[y[p]]), .by = id
    )
  })
  local_r()
  expect_r_like_dplyr(data, function(d) {
    mutate(
      d,
      a = replace(y, p, length(y[p])), b = replace(y, p, centred(y[p])),
      c = replace(y, p, which.max(y[p])), d = replace(y, p, y[p][1]),
      e = replace(y, p, cumsum(y[p])), f = replace(y, p, diff(range(y[p]))), .by = id
    )
  })
})

test_that("rows are summed and checked across columns", {
  expect_like_r(
    data[-5, ],
    rowSums(pick(x, i)), rowSums(across(c(x, i, p)), na.rm = TRUE), rowMeans(pick(x, i)),
    rowMeans(across(c(x, q), \(v) v * 2), na.rm = TRUE), rowSums(!is.na(pick(x:day))),
    rowSums(across(c(x, i)) > 1), rowSums(cbind(x, i * 2, 1)), rowSums(pick(starts_with("z"))),
    complete.cases(x, s), complete.cases(pick(i, p)), do.call(pmax, c(pick(x, i), na.rm = TRUE)),
    do.call("paste", across(c(s, i))), is.element(s, "a")
  )
  expect_error(computed(data, rowSums(pick(x, s))), class = "keyplyr_error_type")
})

test_that("isTRUE() takes a summary, and no column", {
  expect_like_dplyr(data, \(d) summarise(group_by(d, s), a = isTRUE(all(p)), b = isFALSE(any(q))))
  expect_error(computed(data, isTRUE(p)), class = "keyplyr_error_unsupported")
})
