test_that("a condition chooses the values of any aggregate, and NA where it is NA", {
  for (verb in list(summarise, mutate)) {
    expect_key_code(
      verb,
      sum(i[b]), sum(i[b], na.rm = TRUE), mean(x[i > 2]), max(w[e == "acme"], na.rm = TRUE),
      min(w[i > 8]), n_distinct(e[b]), length(i[b]), length(which(b)), median(w[b]),
      median(w[b], na.rm = TRUE), quantile(w[i > 1], 0.3), sd(x[which(b)]), any(b[i > 3]),
      first(e[i > 3]), last(t[b], na_rm = TRUE), nth(w[i > 0], 2, default = -1),
      sum(x[i > 0] * w[i > 0]), sum(log(w[w > 0])), sum(w[w > mean(w)] * i[w > mean(w)]),
      mean(na.omit(x)), sum(i[b][w[b] > 0]), max(cumsum(w[i > 0])), sum(w[n() > 6]),
      sum(ifelse(w[i > 0] > 1, 2, 0))
    )
  }
})

test_that("values are chosen by their places", {
  for (verb in list(summarise, mutate)) {
    expect_key_code(
      verb,
      t[1], e[3], i[n()], x[[length(x)]], e[which.max(w)], t[which.min(t)], which.max(i),
      which(i > 3)[1], e[which(i > 3)[2]], head(e, 1), tail(t, 1), sum(head(i, 3)),
      sum(tail(i[w > 0], 2)), sum(i[-1]), sum(i[-c(2, 3)]), sum(i[1:3]), sum(head(i[w > 0], -2)),
      sum(e[-1] != e[-n()], na.rm = TRUE), e[t == max(t)], e[order(-w, t)][1],
      sort(x, decreasing = TRUE)[2], rev(sort(t))[1], sum(w / i[t == min(t)]),
      if (n() > 1) i[n() - 1] else 0L
    )
  }
})

test_that("repeats, differences and sequences agree with base R", {
  expect_key_code(
    summarise,
    length(unique(e)), sum(unique(i)), unique(e)[2], length(unique(e[b])), sum(duplicated(x)),
    anyDuplicated(i), mean(diff(w)), max(as.double(diff(sort(t)))), sum(diff(i[w > 0]) > 0),
    sum(diff(i, 2)), sum(diff(i, differences = 2)), unique(id), n_distinct(pick(e, b)),
    names(which.max(table(i))), names(sort(table(w), decreasing = TRUE))[1]
  )
  expect_key_code(
    mutate,
    c(NA, diff(x)), c(0, diff(t)), c(diff(w), NA), cumsum(c(TRUE, diff(i) > 1)), c(e[-1], "end"),
    c(t[1], head(t, -1)), rev(e), rev(cumsum(rev(i))), duplicated(e), duplicated(pick(e, b)),
    duplicated(x, fromLast = TRUE), 1:n(), n():1, 0:(n() - 1), seq_along(e), seq_len(n()), # nolint
    seq(n()), # nolint: seq_linter. Users write it, so it is translated.
    seq(1, length(x)), cumprod(w), order_by(t, cumsum(i))
  )
  expect_refused(mutate, sort(x), diff(x), 2:n(), x[i], c(x, i), x[0], lag(x[b]), i[w > 0][b])
})

test_that("a subset that must be one value is an error if it isn't", {
  lazy <- group_by(as_keyplyr(key_code_panel()), id)
  for (query in list(
    summarise(lazy, y = t[i > 0]), mutate(lazy, y = w / w[i > 8]), summarise(lazy, y = unique(i)),
    summarise(lazy, y = i[n() - 1])
  )) {
    expect_error(collect(query), class = "keyplyr_error_value")
  }
})

test_that("a test with one value for each key may be used in if, && and ifelse()", {
  for (verb in list(summarise, mutate)) {
    expect_key_code(
      verb,
      if (all(is.na(x))) NA_real_ else max(x, na.rm = TRUE),
      if (n() > 6 && any(i > 5)) "many" else "few", anyNA(e) || n() == 1,
      ifelse(any(i == 3), w[i == 3], -1), if (sum(i == 6) == 1) t[i == 6] else as.Date(NA)
    )
  }
  expect_warning(
    expect_key_code(mutate, ifelse(n() > 2, w, 0)), class = "keyplyr_warning_first_value"
  )
})

test_that("values are looked up among a key's values", {
  expect_key_code(
    mutate,
    "acme" %in% e, NA %in% x, 3 %in% c(i, w), (i - 1L) %in% i, e %in% e[i > 3], i %in% range(i),
    match(e, unique(e)), match(i + 1L, i), match(3, i), lag(i)
  )
  expect_like_dplyr(key_code_panel(), function(rows) filter(rows, i %in% i[which(b & w > 1)]))
})

test_that("a subset in a frame is of the frame's rows", {
  need("slider")
  data <- key_code_panel()
  framed <- window_frame(group_by(as_keyplyr(data), id), -2, 0)
  of_frame <- function(rows, fn) slider::slide_dbl(rows, fn, .before = 2)
  expect_like_dplyr(
    data,
    function(rows) mutate(framed, a = sum(w[b]), c = median(w[i > 1]), d = w[1]),
    function(rows) {
      mutate(
        group_by(rows, id),
        a = of_frame(pick(w, b), ~ sum(.x$w[.x$b])),
        c = of_frame(pick(w, i), ~ median(.x$w[.x$i > 1])), d = of_frame(w, ~ .x[1])
      )
    }
  )
  expect_refused(mutate, mean(diff(w)), e[which.max(w)], sum(unique(i)), lazy = framed)
})

test_that("which.max() of only missing values is no place", {
  data <- tibble(id = c(1, 1, 1, 2, 2, 3), x = 1:6, y = c(1, 3, 3, NA, NA, 2))
  expect_like_dplyr(data, \(d) reframe(d, x = x[which.max(y)], .by = id))
  expect_like_dplyr(data, \(d) filter(d, y %in% y[which.min(y)], .by = id))
  expect_like_dplyr(data, \(d) {
    summarise(
      d, length(which.max(y)), sum(x[which.max(y)]), max(x[which.min(y)], 0),
      toString(x[which.max(y)]), if (all(is.na(y))) 0L else x[which.max(y)],
      ifelse(all(is.na(y)), 0L, x[which.max(y)]), .by = id
    )
  })
  for (code in rlang::exprs(paste0("a", x[which.max(y)]), sum(x[x > x[which.max(y)]]))) {
    expect_error(collect(summarise(as_keyplyr(data), !!code, .by = id)), "only missing values")
    expect_like_dplyr(data, \(d) summarise(filter(d, id != 2), !!code, .by = id))
  }
})
