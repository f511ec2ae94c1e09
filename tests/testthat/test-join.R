mutating <- join_verbs[1:4]

test_that("the six joins agree with dplyr on equal keys", {
  sides <- join_sides(1)
  for (verb in join_verbs) {
    expect_join(verb, sides, by = "id")
    expect_join(verb, sides, by = c("id", "b"), na_matches = "na", keys = c("id", "b"))
  }
})

test_that("doubles match as in dplyr: NaN is not NA, and zero has no sign", {
  sides <- join_sides(2)
  sides$y$x[sides$y$x %in% 0] <- -0
  for (na_matches in c("never", "na")) {
    expect_join(full_join, sides, by = "x", na_matches = na_matches, keys = "x")
  }
})

test_that("closest() gives all tied rows", {
  sides <- join_sides(3)
  conditions <- list(
    join_by(id, closest(t > t)), join_by(id, closest(t <= t)),
    join_by(id, closest(t >= t), until <= until), join_by(id, until > t, closest(t < t)),
    join_by(id, closest(e < e)), join_by(id, closest(x >= x))
  )
  for (at in seq_along(conditions)) {
    expect_join(join_verbs[[at]], sides, by = conditions[[at]])
    expect_join(full_join, sides, by = conditions[[at]], na_matches = "na")
  }
})

test_that("closest() chooses among the rows that meet the other inequalities", {
  sides <- join_sides(1, c(40, 200))
  expected <- dplyr_join(inner_join, sides$x, sides$y, join_by(id, t < t, x >= x)) |>
    filter(t.y == min(t.y), .by = row.x)
  for (by in list(join_by(id, closest(t < t), x >= x), join_by(id, x >= x, closest(t < t)))) {
    expect_query(inner_join(as_keyplyr(sides$x), sides$y, by), expected, dplyr_order_variants)
  }
})

test_that("a match that dplyr would miss for a condition after closest() is an error", {
  x <- tibble(a = 5, c = 2)
  for (by in list(join_by(closest(a >= b), c > d), join_by(closest(a >= b), c == e))) {
    expect_like_dplyr(x, \(x) left_join(x, tibble(b = 4:3, d = c(1, 3), e = c(2, 3)), by))
    beyond <- semi_join(as_keyplyr(x), tibble(b = 3:4, d = c(1, 3), e = c(2, 3)), by)
    expect_error(collect(beyond), "`closest\\(\\)` last", class = "keyplyr_error_join")
  }
})

test_that("inequalities and intervals agree with dplyr", {
  sides <- join_sides(4)
  conditions <- list(
    join_by(id, between(y$t, x$t, x$until)), join_by(id, between(t, t, until, bounds = "(]")),
    join_by(id, overlaps(t, until, t, until)), join_by(id, within(t, until, t, until)),
    join_by(id, t < t), join_by(id, t >= t, x <= x, e > e)
  )
  for (at in seq_along(conditions)) {
    expect_join(join_verbs[[at]], sides, by = conditions[[at]])
    expect_join(mutating[[at %% 4 + 1]], sides, by = conditions[[at]], na_matches = "na")
  }
})

test_that("the search of a long key finds the same intervals as dplyr", {
  sides <- lapply(join_sides(5, c(60, 700)), mutate, t = t + row %% 7 * 20, until = t + abs(i))
  ways <- list(list(), list(batch_rows = 64, memory = 1.5e5))
  conditions <- list(
    join_by(between(t, t, until)), join_by(b, closest(t > t), until < until),
    join_by(b, between(y$t, x$t, x$until)), join_by(closest(t <= t))
  )
  for (by in conditions) {
    for (multiple in c("all", "first", "last")) {
      expected <- dplyr_join(full_join, sides$x, sides$y, by, multiple = multiple)
      expect_query(full_join(as_keyplyr(sides$x), sides$y, by, multiple = multiple), expected, ways)
    }
  }
})

test_that("a long key is joined without trying its billions of pairs", {
  withr::local_seed(1)
  rows <- 6e4
  x <- tibble(id = "hot", t = sample(rows), from = t - 1L, year = t %% 3L)
  y <- tibble(id = "hot", t = sample(rows), year = t %% 3L, at = seq_len(rows))
  join <- function(verb, ...) pull(verb(as_keyplyr(x), y, ...), at)
  for (memory in list(NULL, 2e6)) {
    with_engine(memory = memory, batch_rows = 1000, {
      window <- join(inner_join, join_by(id, between(y$t, x$from, x$t, bounds = "[)")))
      expect_identical(window, match(x$from[x$from > 0], y$t))
      first <- join(left_join, join_by(id, t >= t), multiple = "first")
      expect_identical(first, cummin(order(y$t))[x$t])
      last <- join(left_join, join_by(id, closest(year >= year)), multiple = "last")
      expect_identical(last, as.vector(tapply(y$at, y$year, max))[x$year + 1L])
    })
  }
})

test_that("`multiple` picks by the order of `y`", {
  sides <- join_sides(6)
  for (by in list("id", join_by(id, t > t), join_by(id, closest(t <= t)))) {
    expect_join(full_join, sides, by = by, multiple = "first")
    expect_join(inner_join, sides, by = by, multiple = "last")
  }
})

test_that("every layout gives one answer", {
  layouts <- lapply(join_sides(7), panel_layouts, env = environment())
  pairs <- list(c(1, 1), c(2, 3), c(4, 2), c(3, 1), c(3, 4), c(1, 2))
  for (at in seq_along(pairs)) {
    pair <- Map(`[[`, layouts, pairs[[at]])
    expect_join(
      join_verbs[[at]], lapply(pair, `[[`, "data"),
      by = if (at %% 2 == 0) "id" else join_by(id, t >= t), lazy = lapply(pair, `[[`, "lazy")
    )
  }
})

test_that("a side may be empty, and there may be no key", {
  sides <- join_sides(8, c(12, 50))
  for (verb in join_verbs[c("full", "anti")]) {
    for (empty in names(sides)) {
      some <- replace(sides, empty, list(sides[[empty]][0, ]))
      expect_join(verb, some, by = join_by(id, t > t), keys = character())
    }
  }
  expect_join(full_join, sides, by = join_by(t > until), keys = character())
  crossed <- cross_join(as_keyplyr(sides$x), sides$y)
  expect_query(crossed, cross_join(sides$x, sides$y), c(dplyr_order_variants, key_order_variants))
})

test_that("names, `keep`, `suffix` and groups are dplyr's", {
  x <- tibble(a = 1:3, b = 2:4, c = 3:5, c.x = 0, c.y = 1)
  y <- tibble(b = c(2L, 3L, 9L), a = c(1L, 3L, 9L), c = 3:1, d = 7:9)
  calls <- list(
    list("a"), list(c(a = "b")), list(c(a = "d"), suffix = c("", "_y")), list("a", keep = TRUE),
    list(list(x = "b", y = "a"), keep = FALSE), list(join_by(a == b, c >= c)),
    list(join_by(a == b, b > a), keep = TRUE), list(c("a", b = "c"), suffix = c("_x", "_x2"))
  )
  for (args in calls) {
    for (verb in mutating[c("left", "full")]) {
      join <- function(rows) rlang::inject(verb(group_by(rows, a, c), y, !!!args))
      expect_like_dplyr(x, join, variants = list(list()))
    }
  }
  expect_message(natural <- inner_join(as_keyplyr(x), y), class = "keyplyr_message_join")
  expect_same_table(collect(natural), inner_join(x, y, c("a", "b", "c")))
})

test_that("`relationship` and `unmatched` fail exactly when dplyr's do", {
  ids <- list(1:3, c(1L, 2L, 2L, 3L), c(3L, 1L), c(1:3, NA))
  checks <- list(
    list(inner_join, relationship = "one-to-many"), list(full_join, relationship = "many-to-one"),
    list(left_join, relationship = "one-to-one", multiple = "first"),
    list(inner_join, unmatched = c("error", "drop")), list(left_join, unmatched = "error"),
    list(right_join, unmatched = "error")
  )
  variants <- list(list(), list(large_rows = 0), list(batch_rows = 1, memory = 1))
  for (check in checks) {
    join <- function(x, y) rlang::inject(check[[1]](x, y, "id", na_matches = "never", !!!check[-1]))
    for (pair in list(c(1, 1), c(1, 2), c(2, 1), c(1, 3), c(3, 1), c(4, 1), c(1, 4))) {
      sides <- lapply(ids[pair], \(id) tibble(id))
      fails <- inherits(try(join(sides[[1]], sides[[2]]), silent = TRUE), "try-error")
      query <- join(as_keyplyr(sides[[1]]), sides[[2]])
      outcomes <- vapply(variants, function(variant) {
        tryCatch(
          is.null(rlang::inject(with_engine(collect(query), !!!variant))),
          keyplyr_error_join = function(error) TRUE
        )
      }, NA)
      expect_identical(outcomes, rep(fails, 3))
    }
  }
})

test_that("a match that is only out of order is found, and is no error", {
  x <- tibble(id = c(1L, 2L))
  y <- tibble(id = c(1L, 3:6000, 2L, 6001:6010), at = seq_along(id))
  lazy <- write_files(list(y), row_group_rows = 1e4)
  query <- inner_join(as_keyplyr(x), lazy, "id", unmatched = c("error", "drop"))
  variants <- list(list(batch_rows = 100, large_rows = 0))
  expect_query(query, inner_join(x, y, "id"), variants)
  expect_query(anti_join(as_keyplyr(x), lazy, "id"), x[0, ], variants)
  expect_identical(last_run()$strategy, c("stream", "bucket"))
})

test_that("a bad call is refused when it is made", {
  x <- as_keyplyr(tibble(a = 1, b = 2, nested = list(1)))
  wrong <- list(
    list(1), list(character()), list("a", keep = NA), list(join_by(a > a), keep = FALSE),
    list("a", suffix = NA), list("a", multiple = "some"), list("a", na_matches = "yes"),
    list("a", relationship = "1:1"), list("a", unmatched = c("drop", "drop")), list("a", typo = 1)
  )
  for (args in wrong) {
    expect_error(rlang::inject(left_join(x, x, !!!args)), class = "keyplyr_error_argument")
  }
  expect_error(semi_join(x, "y", "a"), class = "keyplyr_error_argument")
  expect_error(left_join(x, tibble(z = 1)), class = "keyplyr_error_argument")
  for (by in list("z", c(a = "z"), c("a", "a"), NA_character_)) {
    expect_error(left_join(x, x, by), class = "keyplyr_error_column")
  }
  expect_error(left_join(x, x, "nested"), class = "keyplyr_error_type")
})

test_that("missing keys on both sides warn, unless the caller has said what they mean", {
  x <- as_keyplyr(tibble(id = c(1L, NA, 3L)))
  for (large_rows in c(0, 3, 100)) {
    joined <- \(y, ...) with_engine(collect(left_join(x, y, "id", ...)), large_rows = large_rows)
    both <- tibble(id = c(1L, 2L, 4L, NA))
    expect_warning(joined(both), class = "keyplyr_warning_missing_keys")
    expect_no_warning(joined(both, na_matches = "never"))
    expect_no_warning(joined(tibble(id = 1:4)))
  }
})
