need("tidyr")
complete <- tidyr::complete
expand <- tidyr::expand

test_that("expand() gives tidyr's combinations", {
  expect_verb(~ expand(.x, id, kind))
  expect_verb(~ expand(.x, year = c(2, 1, 1), tidyr::nesting(id, kind), NULL, tibble(a = 2:1)))
  expect_verb(~ expand(.x, tidyr::crossing(half = month %/% 2L, day)))
  expect_verb(~ expand(.x, id, id, .name_repair = "unique_quiet"))
  expect_verb(~ expand(group_by(.x, id), kind, month, n = 1:2))
  expect_verb(~ expand(group_by(.x, id), n = 1:2, unique(firm)))
})

test_that("NA and NaN stay in the order in which they first appear", {
  data <- tibble(id = c(2L, 2L, 2L, 1L, 1L, 1L), x = c(NA, 1, NaN, NaN, NA, 0), y = 6:1)
  expect_verb(~ expand(.x, x), data)
  expect_verb(~ expand(.x, id, tidyr::nesting(x, y)), data)
  expect_verb(~ expand(group_by(.x, id), x), data)
  expect_verb(~ complete(.x, x, id), data)
})

test_that("sequences run between each key's ends", {
  grouped <- function(...) expect_verb(\(rows) expand(group_by(rows, id), ...), empty = FALSE)
  grouped(month = tidyr::full_seq(month, 1))
  grouped(day = tidyr::full_seq(day, 1))
  grouped(x = tidyr::full_seq(month / 10, 0.1))
  grouped(a = min(month):max(month), b = max(month):2, c = seq_len(n()))
  grouped(a = seq(min(month), 7, by = 1.5), b = seq(max(month), by = 2L, length.out = 2))
  grouped(a = seq(min(day), max(day), by = "month"), b = seq(min(day), max(day), "2 weeks"))
  expect_verb(~ expand(.x, id, month = tidyr::full_seq(month, 1)), empty = FALSE)
  lazy <- as_keyplyr(wages())
  expect_error(collect(expand(lazy, tidyr::full_seq(month, 2))), class = "keyplyr_error_value")
  expect_error(expand(lazy, x = seq(month, 5)), class = "keyplyr_error_unsupported")
  expect_error(expand(lazy, month = 1:2, month + 1), class = "keyplyr_error_unsupported")
})

test_that("complete() adds tidyr's rows, and fills as asked", {
  expect_verb(~ complete(.x, id, month))
  expect_verb(~ complete(.x, id, month = 2:5, fill = list(gross = 0, hours = 0, kind = "y")))
  expect_verb(\(rows) {
    complete(rows, tidyr::nesting(firm, id), kind, fill = list(hours = 0L), explicit = FALSE)
  })
  expect_verb(~ complete(.x, fill = list(firm = "none")))
  expect_verb(~ complete(group_by(.x, id), month = 2:3, fill = list(id = 0)), empty = FALSE)
  expect_verb(~ complete(group_by(.x, id), month = tidyr::full_seq(month, 1)), empty = FALSE)
  expect_error(complete(as_keyplyr(wages()), year = 1:2), class = "keyplyr_error_column")
})

test_that("complete() keeps a window order, for fill() to follow", {
  for (layout in panel_layouts(wages() |> rename(t = month))[c("sorted", "periodic", "shuffled")]) {
    expect_per_key(
      list(layout), \(rows) tidyr::fill(complete(rows, t = 1:4), gross, kind),
      variants = engine_variants[3]
    )
  }
})

test_that("fill(), drop_na() and replace_na() agree with tidyr", {
  for (way in c("down", "up", "downup", "updown")) {
    expect_verb(~ tidyr::fill(.x, firm:hours, .direction = way))
    expect_verb(~ tidyr::fill(.x, firm:hours, .direction = way, .by = id), by_key = TRUE)
  }
  expect_verb(~ tidyr::drop_na(.x))
  expect_verb(~ tidyr::drop_na(group_by(.x, id), gross, starts_with("k")))
  expect_verb(~ tidyr::replace_na(.x, list(id = 0, firm = "?", kind = "y", gross = 0L, no = 1)))
  lazy <- as_keyplyr(wages())
  expect_error(tidyr::replace_na(lazy, list(id = 1:2)), class = "keyplyr_error_argument")
  expect_error(tidyr::replace_na(lazy, list(id = 0.5)), class = "keyplyr_error_value")
})

test_that("empty groups have a row in a summary, with .drop = FALSE", {
  by <- function(rows, ...) group_by(rows, ..., .drop = FALSE)
  expect_verb(~ summarise(by(.x, kind), n = n(), pay = sum(gross), mean = mean(hours)))
  expect_verb(~ summarise(by(.x, kind, id), n = n(), .groups = "drop"))
  expect_verb(~ tally(filter(by(.x, id, kind), hours > 1)), empty = FALSE)
  expect_verb(~ count(.x, kind, .drop = FALSE, sort = TRUE))
  expect_verb(~ count(ungroup(by(.x, kind)), kind))
  lazy <- by(as_keyplyr(wages()), kind)
  expect_false(group_by_drop_default(collect(lazy)))
  expect_identical(group_keys(lazy), group_keys(by(wages(), kind)))
  expect_identical(group_size(lazy), group_size(by(wages(), kind)))
  expect_identical(n_groups(lazy), 4L)
  expect_like_dplyr(wages(), \(x) tally(filter(by(x, kind), id > 1)))
})

test_that("groups that a verb empties last as long as in dplyr", {
  data <- tibble(id = c(1, 1, 2, 3), kind = factor(c("a", NA, "b", "a"), letters[1:3]), x = 1:4)
  later <- rlang::exprs(
    ., mutate(., y = cumsum(x)), mutate(., id = id + 1), rename(., who = id), arrange(., -x),
    filter(., x < 4), slice_max(., x), distinct(.), head(., 5), compute(.), group_by(., id),
    left_join(., tibble(x = 1L), "x"), select(., x, id, kind)
  )
  emptying <- rlang::exprs(
    slice(., 2), slice(., c(3, 2)), slice_tail(., n = -1), anti_join(., tibble(x = 1:2), "x"),
    rows_delete(., tibble(x = 3L), "x")
  )
  expect_groups <- function(first, then, summary = tally) {
    pipeline <- \(d) summary(run_code(then, first(d)))
    expect_like_dplyr(data, pipeline, variants = engine_variants[1])
  }
  preserved <- \(d) filter(group_by(d, id), x > 2, .preserve = TRUE)
  kept <- \(d) group_by(d, id, kind, .drop = FALSE)
  for (then in later) {
    expect_groups(preserved, then)
    expect_groups(\(d) filter(kept(d), x > 2), then)
  }
  lapply(emptying, expect_groups, first = kept)
  expect_groups(preserved, quote(.), count)
  expect_groups(\(d) group_by(d, id), quote(slice(., 2, .preserve = TRUE)))
  expect_error(mutate(preserved(as_keyplyr(data)), cur_group_id()), "no rows")
  expect_error(mutate(kept(as_keyplyr(data)), cur_group_id()), "no rows")
})

test_that("a column that is named like a group's key in a join keeps its name", {
  data <- tibble(id = c(1, 2), id.y = 3:4, month = 1:2)
  expect_like_dplyr(data, \(x) tidyr::complete(group_by(x, id), month = 1:2))
})

test_that("a group with no other column is completed to one row, as in tidyr", {
  need("tidyr")
  expect_like_dplyr(tibble(k = c(2, 1, 1)), \(d) tidyr::complete(group_by(d, k)))
})
