# Each way round a sort is compared with dplyr, and with the engine's plainest path.

variants <- c(engine_variants, list(list(strategy = "bucket")))

plan_of <- function(x) capture_output(explain(x))

payments <- function(seed, rows = 150) {
  withr::with_seed(seed, tibble(
    id = sort(sample(c(1:12, NA), rows, TRUE), na.last = TRUE),
    firm = sample(c("a", "fourteen bytes", "a name that is longer than that", NA), rows, TRUE),
    week = sample(c(1:20, NA), rows, TRUE), pay = sample(c(1:9 / 2, NA, NaN, Inf), rows, TRUE),
    row = seq_len(rows)
  ))
}

expect_shortcut <- function(data, words, pipeline, reference = pipeline, lazy = as_keyplyr(data)) {
  expect_match(plan_of(pipeline(lazy)), words)
  expect_like_dplyr(data, pipeline, reference, lazy, variants)
}

test_that("a quantile selects among its key's values, or sorts them if they don't fit", {
  middles <- function(x) {
    summarise(
      x, m = median(pay, na.rm = TRUE), q = quantile(week, 0.3, na.rm = TRUE),
      strict = median(as.double(week)), total = sum(row), .groups = "drop"
    )
  }
  for (keys in list("id", "firm", character())) {
    pipeline <- \(x) middles(group_by(x, pick(all_of(keys))))
    expect_no_match(plan_of(pipeline(as_keyplyr(payments(1)))), "Window")
    expect_like_dplyr(payments(1), pipeline, variants = variants)
  }
})

test_that("a distinct count may take its order from the counted column", {
  counts <- function(x) {
    summarise(x, all = n_distinct(id), known = n_distinct(id, na.rm = TRUE), mean = mean(row))
  }
  expect_shortcut(payments(2), "sorted by id", \(x) counts(group_by(x, firm)))
  expect_shortcut(payments(2), "sorted by id", counts)
  expect_shortcut(payments(2), "Hash", \(x) summarise(group_by(x, firm), n = n_distinct(week, pay)))
  each <- \(x) summarise(x, across(c(id, week), n_distinct), n = n_distinct(firm, na.rm = TRUE))
  expect_shortcut(payments(2), "Hash[^\n]*\n *Compute[^\n]*\n *Scan", each)
  expect_like_dplyr(payments(2), \(x) each(filter(x, row < 0)))
  collect(counts(group_by(as_keyplyr(payments(2)), firm)))
  expect_identical(last_run()$missing_keys, sum(is.na(payments(2)$firm)))
})

test_that("a summary of monthly files hashes a few keys at a time, unless one is too long", {
  for (data in list(payments(6), mutate(payments(6), id = pmin(id, 2L)))) {
    months <- split(data, data$row %% 3L)
    pipelines <- list(
      \(x) summarise(group_by(x, id, firm), total = sum(row), top = first(pay), .groups = "drop"),
      \(x) summarise(group_by(x, id), firms = n_distinct(firm), middle = median(row / 2)),
      \(x) summarise(group_by(x, firm), people = n_distinct(id), total = sum(row)),
      \(x) distinct(filter(x, week > 3), firm, id)
    )
    for (pipeline in pipelines) {
      expect_shortcut(bind_rows(months), "merge", pipeline, lazy = write_files(months, 20))
    }
  }
})

test_that("the top rows are found without sorting the rest", {
  data <- payments(3)
  for (by in rlang::exprs(pay, desc(pay), firm, desc(firm), desc(row))) {
    expect_shortcut(data, "Drop rows", \(x) head(arrange(x, !!by), 7))
  }
  for (with_ties in c(TRUE, FALSE)) {
    best <- \(x) slice_max(group_by(x, firm), week, n = 2, with_ties = with_ties)
    expect_shortcut(data, "Drop rows", best)
  }
  expect_shortcut(
    data, "Drop rows|a state for each key",
    \(x) group_by(x, firm) |> window_order(pay) |> filter(row_number() <= 3),
    \(x) group_by(x, firm) |> arrange(firm, pay) |> filter(row_number() <= 3)
  )
})

test_that("the top rows of monthly files are picked before the files are merged", {
  for (data in list(payments(7), payments(8), mutate(payments(7), id = pmin(id, 2L)))) {
    months <- split(data, data$row %% 4L)
    pipelines <- list(
      \(x) slice_max(group_by(x, id), pay, n = 2),
      \(x) slice_min(group_by(x, id, firm), week, with_ties = FALSE),
      \(x) slice_min(group_by(filter(x, week > 3), id), firm, n = 4, na_rm = TRUE)
    )
    for (pipeline in pipelines) {
      lazy <- write_files(months, 20)
      expect_shortcut(bind_rows(months), "Drop rows.*merge", pipeline, lazy = lazy)
    }
  }
})

test_that("a slice counts the same ties on every path", {
  data <- tibble(id = c(rep(1, 7), NA, NA), week = c(1, 1, 1, 2, 2, 3, 3, 4, 5), row = 1:9)
  for (lazy in list(as_keyplyr(data), as_keyplyr(data[9:1, ]), write_files(split(data, 1:3)))) {
    for (rows in c(1, 2, 8192)) {
      with_engine(collect(slice_min(lazy, week, by = id)), batch_rows = rows)
      expect_identical(last_run()[c("ties", "missing_keys")], list(ties = 2L, missing_keys = 2L))
    }
  }
})

test_that("the first rows of a large table are found with few of its other columns read", {
  data <- withr::with_seed(1, tibble(
    pay = sample(c(1:2000, NA), 5000, TRUE), row = 1:5000, firm = paste("the firm numbered", row)
  ))
  lazy <- write_files(split(data, data$row > 2000), 1000)
  for (by in rlang::exprs(pay, desc(pay), desc(row), firm)) {
    expect_like_dplyr(
      data, \(x) head(arrange(x, !!by), 3), lazy = lazy,
      variants = list(list(batch_rows = 500), list(batch_rows = 8192, threads = 3))
    )
  }
})

test_that("a filtering join merges one row of each run of a key", {
  data <- payments(9)
  months <- split(data, data$row %% 3L)
  people <- tibble(id = c(0:6, NA), firm = "a")
  for (join in list(semi_join, anti_join)) {
    for (by in list("id", c("id", "firm"))) {
      for (lazy in list(write_files(months, 20), as_keyplyr(data))) {
        joined <- join(as_keyplyr(people), lazy, by, na_matches = "na")
        actual <- with_engine(collect(joined), batch_rows = 7, large_rows = 0)
        expect_same_table(actual, join(people, data, by))
      }
    }
  }
})

test_that("a whole-key aggregate is looked up, and only the rows that pass are sorted", {
  above <- function(x) {
    mutate(x, usual = mean(week * 2L, na.rm = TRUE), share = week / usual, n = n(), .by = firm) |>
      filter(share > 0.5)
  }
  expect_shortcut(payments(4), "hash `y`", above, \(x) arrange(above(x), firm))
})

test_that("a window with no key reads a large table twice, so that its parts run at once", {
  need("slider")
  data <- payments(10)
  files <- split(data, cut(data$row, c(0, 1, 40, 41, 100, 150)))
  large <- lapply(c(1, 3, 8192), \(rows) list(batch_rows = rows, threads = 3, large_rows = 0))
  pipelines <- list(
    "before each part" = \(x) mutate(x, n = row_number(), a = lag(firm, 2), b = cumsum(row)),
    "before each part" = \(x) mutate(filter(x, row > 45), a = row - lag(pay), b = cummax(week)),
    "before each part" = \(x) filter(x, slider::slide_dbl(row / 2, sum, .before = 3) > 50),
    "before each part" = \(x) mutate(x, s = Reduce(\(s, x) s / 2 + x, row / 2, accumulate = TRUE)),
    "Pair each row" = \(x) mutate(x, share = row / sum(row), top = max(week, na.rm = TRUE)),
    "Pair each row" = \(x) filter(x, week > mean(week, na.rm = TRUE), row < n() / 2),
    "^First 3 rows\n *Window: " = \(x) head(mutate(x, a = lag(firm)), 3)
  )
  for (lazy in list(write_files(files, 20), write_files(list(data), 200), as_keyplyr(data))) {
    for (at in seq_along(pipelines)) {
      plan <- with_engine(plan_of(pipelines[[at]](lazy)), large_rows = 0)
      expect_match(plan, names(pipelines)[[at]])
      expect_like_dplyr(data, pipelines[[at]], lazy = lazy, variants = large)
    }
  }
})

test_that("a log in time order is run from each key's state", {
  log <- payments(5) |>
    distinct(id, week, .keep_all = TRUE) |>
    arrange(week, desc(row))
  changes <- function(x) {
    mutate(x, before = lag(firm), earlier = lag(pay, 2), so_far = cumsum(row), i = row_number()) |>
      filter(firm != before, i < 5)
  }
  ordered <- \(x) changes(window_order(group_by(x, id), week))
  reference <- \(x) changes(arrange(group_by(x, id), id, week))
  expect_shortcut(log, "a state for each key", ordered, reference)
  expect_shortcut(log, "a state for each key", ordered, reference, write_files(list(log), 20))
  expect_shortcut(
    log, "a state for each key", \(x) changes(group_by(x, id)),
    \(x) arrange(changes(group_by(x, id)), id)
  )
})

test_that("a log with a late row or a tie that matters is sorted after all", {
  log <- tibble(id = rep(1:50, 100), week = rep(1:100, each = 50), firm = week %/% 40L)
  changes <- \(x) filter(x, firm != lag(firm))
  ordered <- \(x) changes(window_order(group_by(x, id), week))
  late <- add_row(log, id = 7L, week = 0L, firm = 9L)
  expect_match(plan_of(ordered(write_files(list(late), 1e4))), "a state for each key")
  expect_identical(
    expect_no_message(collect(ordered(write_files(list(late), 1e4)))),
    changes(arrange(group_by(late, id), id, week))
  )
  tied <- add_row(log, id = 7L, week = 100L, firm = 9L)
  expect_warning(collect(ordered(as_keyplyr(tied))), class = "keyplyr_warning_ties")
})

test_that("sorted CSV files stream or merge, and one that only seems sorted is sorted", {
  data <- tibble(id = rep(1:300, each = 3), month = rep(1:3, 300), pay = 900:1)
  as_files <- function(tables) {
    folder <- withr::local_tempdir(.local_envir = parent.frame())
    for (at in seq_along(tables)) {
      utils::write.csv(tables[[at]], file.path(folder, paste0(at, ".csv")), row.names = FALSE)
    }
    scan_csv(folder)
  }
  lags <- \(x) mutate(x, before = lag(pay), .by = id)
  layouts <- list(
    stream = list(data), merge = split(data, data$month),
    bucket = list(add_row(data, id = 2L, month = 4L, pay = 0L))
  )
  for (strategy in names(layouts)) {
    expect_like_dplyr(
      bind_rows(layouts[[strategy]]), lags, \(x) arrange(lags(x), id),
      lazy = as_files(layouts[[strategy]]), variants = engine_variants[c(3, 4)]
    )
    expect_identical(last_run()$strategy, strategy)
  }
})

test_that("a join's small side rules out row groups of the other", {
  data <- tibble(id = c(1:40000, NA), pay = 40001:1)
  lazy <- write_files(list(data), 2000)
  for (ids in list(c(7L, 39000L, NA), c(1:17000, NA))) {
    few <- tibble(id = ids, place = seq_along(ids))
    joins <- list(
      \(x) inner_join(x, few, "id", na_matches = "na"),
      \(x) left_join(if (is.data.frame(x)) few else as_keyplyr(few), x, "id", na_matches = "na")
    )
    for (join in joins) {
      expect_like_dplyr(data, join, lazy = lazy, variants = list(list(large_rows = 20000)))
      expect_gte(last_run()$row_groups_skipped, 11L)
    }
  }
})

test_that("a side that is large only as the sum of small tables is hashed", {
  data <- payments(7)
  people <- tibble(id = 1:14, born = 1:14 %% 3L)
  cohort <- \(x) filter(inner_join(x(people), x(select(people, id)), "id"), born == 1L)
  query <- inner_join(as_keyplyr(data[150:1, ]), cohort(as_keyplyr), "id")
  with_engine(large_rows = 20, expect_match(plan_of(query), "^Strategy.*\n  Inner[^\n]*hash"))
  expect_query(
    query, arrange(inner_join(data[150:1, ], cohort(identity), "id"), id),
    lapply(variants, c, large_rows = 20)
  )
})
