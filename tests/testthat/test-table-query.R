events <- tibble(id = rep(1:30, each = 4), day = rep(c(3L, 9L, 1L, 5L), 30))
events$code <- rep_len(1:7, 120)
cohort <- tibble(id = 33:4, index = rep_len(2:8, 30))

with_covariates <- function(cohort, events, count) {
  add <- function(cohort, k) {
    found <- events |>
      filter(code == k %% 7L) |>
      inner_join(cohort, "id") |>
      summarise("c{k}" := sum(day < index), .by = id)
    left_join(cohort, found, by = "id")
  }
  Reduce(add, seq_len(count), cohort)
}

test_that("a cohort that is built one covariate at a time is read and made once", {
  lazy_events <- write_files(list(events))
  query <- with_covariates(write_files(list(cohort)), lazy_events, 40)
  expected <- with_covariates(cohort, events, 40)
  for (variant in engine_variants[-2]) {
    expect_same_table(rlang::inject(with_engine(collect(query), !!!variant)), expected)
  }
  collect(query)
  expect_lte(last_run()$rows_read, 40 * nrow(events) + 2 * nrow(cohort))
  expect_same_table(with_engine(collect(query), large_rows = 0) |> arrange(desc(id)), expected)
  text <- capture_output_lines(explain(query))
  expect_length(grep("Summarise", text), 40L)
  expect_length(grep("Keep the rows as table", text), length(grep("kept above as table", text)))
})

test_that("edits and self-joins, one after another, don't double the work", {
  rows <- tibble(id = 10:1, x = 1)
  edited <- function(table) {
    Reduce(\(table, k) rows_upsert(table, tibble(id = k + 5L, x = k), by = "id"), 1:30, table)
  }
  expect_like_dplyr(rows, edited)
  chained <- function(table) {
    add <- function(table, k) {
      before <- transmute(table, id = id + 1L, before = x)
      transmute(left_join(table, before, "id"), id, x = x + coalesce(before, 0))
    }
    mutate(Reduce(add, 1:30, table), after = lead(x))
  }
  expect_like_dplyr(rows, chained)
})

test_that("a table that streams is read again, and one that summarises is kept", {
  lazy <- write_files(list(events))
  plan <- function(table) capture_output(explain(left_join(table, count(table, id), "id")))
  expect_no_match(plan(mutate(lazy, before = lag(day), .by = id)), "Keep the rows")
  expect_match(plan(count(lazy, id, code, name = "times")), "kept above as table 1")
})

test_that("rows that are kept in key order are not sorted again", {
  pipeline <- function(d) {
    visits <- count(d, id, day, name = "visits")
    later <- mutate(visits, later = lead(visits), .by = id)
    arrange(left_join(later, summarise(visits, top = max(day), .by = id), "id"), id, day)
  }
  reference <- \(d) pipeline(arrange(d, id, day))
  expect_like_dplyr(events, pipeline, reference, lazy = write_files(list(events)))
  expect_identical(unique(last_run()$strategy), "stream")
})

test_that("a query that uses a table twice can be saved, computed and refreshed", {
  query <- with_covariates(write_files(list(cohort)), write_files(list(events)), 20)
  expected <- with_covariates(cohort, events, 20)
  expect_same_table(collect(unserialize(serialize(query, NULL))), expected)
  expect_same_table(collect(compute(query)), expected)
  path <- withr::local_tempfile()
  for (mode in c("full", "current")) {
    result <- quietly(refresh_parquet(query, path))
    expect_identical(last_run()$refresh, mode)
    expect_same_table(collect(result), expected)
  }
})

test_that("a query of too many steps is refused", {
  lazy <- as_keyplyr(cohort)
  long <- with_steps(lazy, rep(list(select_step(names(cohort))), 10001))
  expect_same_table(collect(semi_join(long, long, "id")), cohort)
  other <- with_steps(lazy, rep(list(select_step(names(cohort))), 10001))
  expect_error(collect(semi_join(long, other, "id")), "20000 steps", class = "keyplyr_error_limit")
})

test_that("slices by key, one after another, don't double the keys that rows are sorted by", {
  rows <- tibble(a = (1:60 * 7L) %% 5L, b = (1:60 * 5L) %% 3L, x = (1:60 * 11L) %% 13L, row = 1:60)
  sliced <- function(d) {
    for (by in rep(c("a", "b"), 10)) d <- slice_max(d, x, n = -1, with_ties = FALSE, by = !!by)
    arrange(mutate(d, seen = row_number()), row)
  }
  rows <- bind_rows(rows, mutate(rows, row = row + 60L))
  expect_like_dplyr(rows, sliced, variants = engine_variants[c(1, 4)])
  local_r()
  sliced_in_r <- function(d) {
    for (by in rep(c("b", "a"), 5)) d <- slice(d, rev(order(x))[-1], .by = !!by)
    arrange(mutate(d, seen = row_number()), row)
  }
  expect_like_dplyr(rows, sliced_in_r, variants = engine_variants[1])
})
