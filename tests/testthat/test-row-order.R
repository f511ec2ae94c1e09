jobs <- withr::with_seed(4, tibble(
  row = 1:60, id = sample(c(1:4, NA), 60, TRUE), firm = sample(letters[1:3], 60, TRUE),
  week = sample(6L, 60, TRUE)
))

# What comes out is by key, so both sides are put back in input order to compare their values.
expect_sees_like_dplyr <- function(pipeline, reference = pipeline, ...) {
  expect_like_dplyr(
    jobs, \(x) arrange(ungroup(pipeline(x)), row), \(x) arrange(ungroup(reference(x)), row), ...
  )
}

then_lag <- function(x) mutate(ungroup(x), before = lag(row), .by = id)

test_that("a sort for an earlier step is not seen by a later one", {
  earlier <- list(
    \(x) mutate(x, n = n(), .by = c(id, firm)),
    \(x) add_count(x, id, week),
    \(x) filter(x, week > min(week), .by = firm),
    \(x) mutate(x, rank = min_rank(week), middle = median(week), .by = firm) |> select(!middle),
    \(x) mutate(arrange(x, desc(week)), n = n(), .by = firm),
    \(x) compute(add_count(x, firm)),
    \(x) compute(add_count(arrange(x, desc(week)), firm)),
    \(x) distinct(add_count(x, firm), week, id, .keep_all = TRUE)
  )
  later <- list(
    then_lag,
    \(x) mutate(x, place = row_number()),
    \(x) summarise(x, last = last(row), row = first(row), .by = id),
    \(x) mutate(arrange(x, week), before = lag(row), .by = id),
    \(x) distinct(x, id, .keep_all = TRUE)
  )
  for (one in earlier) {
    for (two in later) {
      expect_sees_like_dplyr(\(x) two(one(x)), variants = engine_variants[c(1, 3)])
    }
  }
})

test_that("files of every kind number their rows alike", {
  need("arrow")
  csv <- withr::local_tempfile(fileext = ".csv")
  utils::write.csv(jobs, csv, row.names = FALSE)
  parquet <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(jobs, parquet, chunk_size = 7)
  for (lazy in list(scan_csv(csv), scan_parquet(parquet))) {
    expect_sees_like_dplyr(\(x) then_lag(add_count(x, firm)), lazy = lazy)
  }
})

test_that("a window order counts as an arrange() for later grouped steps", {
  expect_sees_like_dplyr(
    \(x) group_by(x, firm) |> window_order(week) |> mutate(i = row_number()) |> then_lag(),
    \(x) group_by(x, firm) |> arrange(week) |> mutate(i = row_number()) |> then_lag()
  )
  expect_sees_like_dplyr(\(x) then_lag(window_order(x, week)), \(x) then_lag(arrange(x, week)))
})

test_that("a key that is also the window order leaves ties as they were seen", {
  sorts <- \(x, sort) distinct(x, week, firm, id, .keep_all = TRUE) |> sort(firm) |> sort(id)
  expect_sees_like_dplyr(
    \(x) mutate(sorts(x, window_order), before = lag(row), .by = id),
    \(x) mutate(sorts(x, arrange), before = lag(row), .by = id)
  )
})

test_that("after a grouped window order, an ungrouped step sees rows as they come out", {
  numbered <- \(x) mutate(x, i = row_number()) |> ungroup() |> mutate(place = row_number())
  expect_sees_like_dplyr(
    \(x) group_by(x, firm) |> window_order(week) |> numbered(),
    \(x) group_by(x, firm) |> arrange(firm, week) |> numbered()
  )
})

test_that("a window order that has ended doesn't change how a later slice is seen", {
  slices <- list(
    \(x) slice_max(x, week, n = 2, by = id),
    \(x) slice_min(x, row, n = 3, by = firm),
    \(x) slice(x, c(2, 1), .by = id)
  )
  for (end in list(ungroup, window_order)) {
    for (sliced in slices) {
      numbered <- \(x) mutate(sliced(x), place = row_number())
      expect_sees_like_dplyr(
        \(x) window_order(x, desc(row)) |> end() |> numbered(),
        \(x) arrange(x, desc(row)) |> numbered()
      )
    }
  }
})

test_that("a later arrange() goes before the window order", {
  looks <- \(x) arrange(x, desc(firm)) |> mutate(before = lag(row), top = first(row))
  expect_sees_like_dplyr(
    \(x) group_by(x, id) |> window_order(week) |> looks(),
    \(x) group_by(x, id) |> arrange(week) |> looks()
  )
})

test_that("ranges and panel verbs follow the window order after an arrange()", {
  ordered <- as_keyplyr(jobs) |> group_by(id) |> window_order(week, row)
  uses <- list(
    \(x) mutate(window_range(x, -1, 0), total = sum(row)),
    \(x) switches(x, firm),
    \(x) spells(x, firm),
    \(x) washout(x, 2)
  )
  for (use in uses) {
    expect_identical(collect(use(arrange(ordered, desc(firm)))), collect(use(ordered)))
  }
})

test_that("steps after a join or a union see dplyr's order", {
  firms <- tibble(firm = c("c", "a", "c", "z", "b"), size = 1:5)
  counted <- \(x) add_count(x, week)
  looks <- \(x) mutate(x, before = lag(row * 10L + size), .by = id) |> arrange(row, size)
  large <- lapply(engine_variants, c, large_rows = 2)
  for (join in list(inner_join, full_join)) {
    pipeline <- \(x) looks(suppressWarnings(join(counted(x), firms, by = "firm")))
    expect_like_dplyr(jobs, pipeline, variants = c(engine_variants, large))
  }
  first_match <- \(x) left_join(x, select(counted(x), id, other = row), "id", multiple = "first")
  expect_sees_like_dplyr(\(x) first_match(filter(x, !is.na(id))))
  expect_sees_like_dplyr(\(x) {
    then_lag(union_all(counted(x), mutate(add_count(x, firm), row = row + 100L)))
  })
})

test_that("a lone row of the right side follows a left row whose order keys are missing", {
  left <- tibble(k = c(NA, 2L, 2L, 1L), v = 1:4)
  right <- tibble(total = c(9L, 1L, 5L), w = 1:3)
  for (join in list(full_join, right_join)) {
    expect_like_dplyr(left, \(x) {
      summarise(group_by(x, k), total = sum(v)) |>
        join(right, by = "total") |>
        mutate(place = row_number()) |>
        arrange(total)
    })
  }
})

test_that("a step with no groups sees a row's matches in dplyr's order", {
  left <- tibble(k = c(2L, 1L, 7L))
  right <- tibble(k = c(1L, 1L, 1L, 3L, 3L), id = c("c", "b", "a", "b", "a"), t = 1:5)
  counted <- \(y) mutate(y, n = row_number(), .by = id)
  lazy <- ungroup(counted(window_order(as_keyplyr(right), t)))
  for (join in list(left_join, right_join)) {
    joined <- \(x, y) arrange(mutate(join(x, y, by = "k"), before = lag(t)), k)
    expect_identical(collect(joined(as_keyplyr(left), lazy)), joined(left, counted(right)))
  }
})

test_that("lone rows of the right side stay in order when a join picks the first match", {
  left <- tibble(k = 2L)
  right <- tibble(k = c(3L, 1L, 2L, 3L, 2L), id = c("b", "a", "b", "a", "a"), t = 1:5)
  lazy <- add_count(as_keyplyr(right), id) |> window_order(t) |> mutate(before = lag(t))
  plain <- add_count(right, id) |> mutate(before = lag(t))
  expect_identical(
    collect(full_join(as_keyplyr(left), ungroup(lazy), by = "k", multiple = "first")),
    full_join(left, plain, by = "k", multiple = "first")
  )
})

test_that("a sort follows its own keys after a sort by some of them", {
  orders <- rlang::exprs(c(id), c(id, firm), c(id, desc(week)), c(id, firm, week), c(firm, id))
  terms <- lapply(orders, rlang::call_args)
  for (first in terms) {
    for (second in terms) {
      expect_like_dplyr(jobs, \(x) arrange(arrange(x, !!!first), !!!second))
    }
  }
})

test_that("a row's position is read only when a step could tell", {
  plan <- \(x) paste(utils::capture.output(explain(x)), collapse = "\n")
  lazy <- select(as_keyplyr(jobs), !row)
  same_key <- group_by(lazy, id) |> window_order(week) |> mutate(a = lag(firm), b = min_rank(firm))
  expect_no_match(plan(mutate(same_key, c = lead(a))), "Scan.*row")
  expect_match(plan(mutate(add_count(lazy, firm), before = lag(week), .by = id)), "Scan.*row")
})

test_that("later steps see the groups of a `.by` summary in order of first appearance", {
  before <- list(identity, \(x) arrange(x, desc(week)), \(x) add_count(x, week))
  summaries <- list(
    \(x) summarise(x, row = max(row), .by = c(id, firm)),
    \(x) compute(summarise(x, row = max(row), .by = c(id, firm))),
    \(x) reframe(x, row = head(row, 2), .by = c(id, firm))
  )
  later <- list(
    then_lag,
    \(x) slice(x, 1, .by = id),
    \(x) slice_head(x, n = 4),
    \(x) head(arrange(x, firm), 7),
    \(x) mutate(summarise(x, row = sum(row), .by = firm), place = row_number()),
    \(x) then_lag(mutate(x, size = n(), .by = firm)),
    \(x) left_join(x, select(x, id, firm), "id", multiple = "last", na_matches = "na")
  )
  for (at in seq_along(later)) {
    for (way in seq_along(summaries)) {
      pipeline <- \(x) later[[at]](summaries[[way]](before[[(at + way) %% 3 + 1]](x)))
      expect_sees_like_dplyr(pipeline, variants = engine_variants[c(1, 3)])
    }
  }
})

test_that("pivot_wider() of a `.by` summary has tidyr's columns, and its rows for later steps", {
  need("tidyr")
  expect_like_dplyr(jobs, \(x) {
    summarise(x, n = n(), .by = c(id, firm)) |>
      tidyr::pivot_wider(names_from = firm, values_from = n) |>
      mutate(place = row_number()) |>
      arrange(id)
  })
})

test_that("a group's first row is found only when a step could tell", {
  finds <- \(x) any(grepl("min(row position)", utils::capture.output(explain(x)), fixed = TRUE))
  totals <- summarise(as_keyplyr(jobs), total = sum(row), .by = c(id, week))
  people <- summarise(as_keyplyr(jobs), all = sum(row), .by = id)
  expect_false(finds(totals))
  expect_false(finds(mutate(totals, share = total / sum(total), .by = id)))
  expect_false(finds(mutate(window_order(totals, week), before = lag(total), .by = id)))
  expect_false(finds(arrange(totals, desc(week), id)))
  expect_false(finds(then_lag(left_join(as_keyplyr(jobs), people, "id"))))
  expect_true(finds(mutate(totals, before = lag(total), .by = id)))
})

test_that("head() takes dplyr's rows after an arrange(), whatever came between", {
  between <- list(
    \(x) add_count(x, id),
    \(x) compute(add_count(x, id)),
    \(x) filter(x, week > min(week), .by = firm),
    \(x) summarise(x, n = n(), .by = c(firm, id)),
    \(x) slice_max(x, row, n = 2, by = firm)
  )
  for (step in between) {
    expect_like_dplyr(jobs, \(x) head(step(arrange(x, desc(week))), 5))
  }
  expect_like_dplyr(jobs, \(x) slice_head(add_count(x, id), n = 5))
})

test_that("the groups of reframe() are seen as they first appear, even after a window order", {
  data <- tibble(id = c(1, 2, 1, 2, 2), t = c(5, 4, 3, 1, 2))
  numbered <- function(x) {
    arrange(mutate(reframe(x, t = head(t, 2), .by = id), row = row_number()), row)
  }
  expect_like_dplyr(data, \(x) numbered(window_order(x, t)), \(x) numbered(arrange(x, t)))
})

test_that("the one row of a summary needs no order to be numbered in", {
  expect_like_dplyr(jobs, function(x) {
    summarise(x, weeks = n_distinct(week), low = quantile(row, 0.25, names = FALSE)) |>
      mutate(place = dense_rank(desc(low)), .by = weeks) |>
      summarise(places = n_distinct(place), .by = c(weeks, low)) |>
      mutate(after = lead(places))
  })
})
