matched_sides <- function(seed, rows = c(30, 50), ...) {
  x <- random_intervals(2 * seed, rows[[1]], ...)
  y <- random_intervals(2 * seed + 1, rows[[2]], ...)
  withr::local_seed(seed)
  list(
    x = transmute(x, id, k = i %% 2L, rate = i, from = with_missing(from), to),
    y = transmute(
      filter(y, !id %in% "B"),
      id, k = i %% 2L, seen = with_missing(from), until = to, fee = x, item = i, row
    )
  )
}

expect_matches <- function(sides, by, ..., variants = engine_variants, walks = TRUE) {
  expected <- suppressWarnings(summarise_by_rows(sides$x, sides$y, by, ...))
  query <- quietly(summarise_join(sides$x, sides$y, by, ...))
  expect_identical(walks, !any(grepl("join by", utils::capture.output(explain(query)))))
  expect_query(query, expected, variants)
}

common_summaries <- rlang::quos(
  n = n(), items = sum(item, na.rm = TRUE), spent = sum(fee[which(item > 2)], na.rm = TRUE),
  usual = mean(row), spread = sd(row), top = max(as.double(item)), some = any(item > 6),
  first = first(id), last = last(item, na_rm = TRUE), none = first(row, default = -1L),
  days = as.numeric(from - last(seen)), share = n * rate, least = min(rate, as.double(row))
)

test_that("one walk gives dplyr's summary of each row's matches", {
  conditions <- list(
    "id", c("k", "id"), join_by(id, from <= seen, to > seen), join_by(id, k, from >= seen),
    join_by(id, overlaps(from, to, seen, until)), join_by(from < seen, rate >= item, to >= until)
  )
  for (at in seq_along(conditions)) {
    expect_matches(matched_sides(at), conditions[[at]], !!!common_summaries)
  }
})

test_that("a long key gives the same, in any order and in any room", {
  sides <- matched_sides(1, c(120, 1500), days = 300, longest = 150)
  by_time <- list(x = sides$x, y = arrange(sides$y, id, seen))
  covering <- join_by(from >= seen, from <= until)
  for (by in list("id", join_by(id, from <= seen, to > seen), covering)) {
    expect_matches(sides, by, !!!common_summaries, variants = long_key_variants)
    expect_matches(by_time, by, n = n(), last = last(row), variants = long_key_variants)
  }
})

test_that("other summaries and conditions go through the pairs", {
  sides <- matched_sides(7)
  by <- join_by(id, from <= seen, to > seen)
  expect_matches(
    sides, by,
    kinds = n_distinct(item), middle = median(as.double(row)), second = nth(row, 2), n = n(),
    weighted = sum(row * rate), above = sum(row > mean(row)), upper = quantile(row, 0.75) + rate,
    recent = sum(seen >= to - 3), rows = paste(row, collapse = "+"), top = max(as.double(row)),
    level = Reduce(function(level, row) level / 2 + row, row, 1), walks = FALSE
  )
  for (by in list(join_by(id, closest(from >= seen)), join_by(k, id < id))) {
    expect_matches(sides, by, n = n(), last = last(row), twice = 2L * rate, walks = FALSE)
  }
})

test_that("R runs other code on the matches, of which there may be none", {
  sides <- matched_sides(8)
  by <- join_by(id, from <= seen, to > seen)
  expect_error(
    summarise_join(sides$x, sides$y, by, runs = length(rle(row)$values)),
    class = "keyplyr_error_unsupported"
  )
  local_r()
  expect_message(
    summarise_join(sides$x, sides$y, by, fivenum(row)[2]),
    class = "keyplyr_message_in_r"
  )
  codes <- rlang::exprs(fivenum(row)[2] + length(rate) + n, factor(n > 0), median(as.double(rate)))
  for (code in codes) {
    expect_matches(sides, by, n = n(), rate = rate + 1L, value = !!code, walks = FALSE)
  }
  none <- quietly(summarise_join(sides$x[0, ], sides$y, by, value = fivenum(row)[2] / rate))
  expect_same_table(collect(none), mutate(sides$x[0, ], value = double()))
})

test_that("every layout gives the same, and a large table comes out by key", {
  sides <- matched_sides(9)
  by <- join_by(id, from <= seen, to > seen)
  lefts <- panel_layouts(mutate(sides$x, t = from))
  rights <- panel_layouts(mutate(sides$y, t = seen))
  for (at in seq_along(lefts)) {
    x <- lefts[[at]]
    y <- rights[[at %% length(rights) + 1]]
    expected <- summarise_by_rows(x$data, y$data, by, n = n(), last = last(row))
    query <- summarise_join(x$lazy, y$lazy, by, n = n(), last = last(row))
    expect_query(query, expected, list(list(batch_rows = 3), list(batch_rows = 5, large_rows = 35)))
    expect_query(query, arrange(expected, id), key_order_variants[3])
    expect_query(mutate(query, v = lag(n)), mutate(expected, v = lag(n)), key_order_variants[1])
  }
})

test_that("calls against one table read it once, unless one needs another's result", {
  sides <- matched_sides(10)
  other <- mutate(sides$y, item = -item)
  chain <- function(x, verb, y, other) {
    x |>
      verb(y, join_by(id, from <= seen), n = n()) |>
      mutate(back = from - 9.5, half = n / 2) |>
      verb(other, "id", items = sum(item)) |>
      verb(y, join_by(id, back <= seen, to >= seen), last = last(row)) |>
      filter(n > 0) |>
      verb(y, join_by(id, to > until), fees = sum(fee, na.rm = TRUE))
  }
  lazy <- lapply(c(sides, list(other = other)), as_keyplyr)
  expected <- chain(sides$x, summarise_by_rows, sides$y, other)
  query <- chain(lazy$x, summarise_join, lazy$y, lazy$other)
  expect_query(query, expected)
  expect_length(grep("Scan", utils::capture.output(explain(query))), 3)
  by <- join_by(id, half < item)
  expect_query(
    summarise_join(query, lazy$y, by, more = n()),
    summarise_by_rows(expected, sides$y, by, more = n())
  )
})

test_that("keys and bounds may differ in type, and be infinite", {
  x <- tibble(id = factor(c("b", "a", "b"), c("b", "a")), at = c(Inf, 1.5, NaN))
  y <- tibble(id = c("a", "a", "b", "b"), on = c(1L, 2L, 3L, NA))
  expect_matches(list(x = x, y = y), join_by(id, at > on), n = n())
  times <- tibble(at = .POSIXct(c(-Inf, 0, Inf), "UTC"))
  for (sign in c("<", "<=", ">", ">=")) {
    by <- join_by(!!call(sign, quote(at), quote(at)))
    expect_matches(list(x = times, y = times), by, n = n(), variants = engine_variants[1])
  }
})

test_that("groups and the window order are those of `x`, and mistakes are refused", {
  sides <- matched_sides(11)
  x <- window_order(group_by(as_keyplyr(sides$x), k), to, .ties = "input")
  expected <- arrange(summarise_by_rows(sides$x, sides$y, "id", n = n()), k, to)
  for (count in rlang::exprs(n(), n_distinct(row))) {
    query <- mutate(summarise_join(x, group_by(sides$y, item), "id", n = !!count), n = lag(n))
    expect_query(query, mutate(group_by(expected, k), n = lag(n)), engine_variants[4])
  }
  expect_query(summarise_join(sides$x, sides$y, "id"), sides$x, engine_variants[1])
  expect_error(summarise_join(x, sides$y, "id", sum(absent)), class = "keyplyr_error_column")
  expect_error(summarise_join(x, sides$y, "id", v = fee), class = "keyplyr_error_unsupported")
  expect_error(summarise_join(x, sides$y, join_by(id == item), n()), class = "keyplyr_error_type")
  expect_error(summarise_join(x), class = "keyplyr_error_argument")
})
