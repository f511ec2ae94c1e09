test_that("switches() agrees with lag() and filter() in dplyr", {
  layouts <- panel_layouts(random_panel(1, 80))
  lagged <- function(rows) mutate(rows, prev_e = lag(e), prev_t = lag(t))
  check <- function(reference, ...) {
    expect_per_key(
      layouts, function(rows) switches(rows, e, ...), reference, variants = engine_variants[-1]
    )
  }
  check(function(rows) filter(lagged(rows), e != prev_e))
  check(function(rows) filter(lagged(rows), e != prev_e, t - prev_t <= 2), max_gap = 2)
  check(function(rows) filter(lagged(filter(rows, !is.na(e))), e != prev_e), na = "skip")
  check(
    function(rows) {
      filter(lagged(rows), row_number() > 1, !vctrs::vec_equal(e, prev_e, na_equal = TRUE))
    },
    na = "value"
  )
})

test_that("spells() agrees with a loop over the rows", {
  data <- random_panel(2, 80) |> filter(!is.na(t)) |> mutate(until = t + abs(i))
  number <- function(state, start, end, gap) {
    spell <- integer(length(start))
    for (row in seq_along(start)) {
      goes_on <- row > 1 && identical(state[row], state[row - 1]) && start[row] - reach <= gap
      spell[row] <- max(spell) + !goes_on
      reach <- if (goes_on) max(reach, end[row]) else end[row]
    }
    spell
  }
  reference <- function(rows, gap) {
    rows |>
      mutate(spell = number(b, t, until, gap)) |>
      group_by(spell, .add = TRUE) |>
      summarise(b = first(b), start = first(t), end = max(until), n = n()) |>
      relocate(b, .after = id)
  }
  layouts <- panel_layouts(data)
  for (gap in c(1, Inf)) {
    expect_per_key(
      layouts, function(rows) spells(rows, b, max_gap = gap),
      function(rows) reference(mutate(rows, until = t), gap),
      variants = engine_variants[2:3]
    )
  }
  expect_per_key(
    layouts, function(rows) spells(rows, b, max_gap = 0, end = until),
    function(rows) reference(mutate(rows, until = coalesce(until, t)), 0)
  )
})

test_that("washout() agrees with a loop over the rows", {
  kept <- function(t, gap) {
    keep <- seq_along(t) == 1
    for (row in seq_along(t)[-1]) keep[row] <- isTRUE(t[row] - t[max(which(keep))] >= gap)
    keep
  }
  expect_per_key(
    panel_layouts(random_panel(3)),
    function(rows) washout(rows, 4), function(rows) filter(rows, kept(t, 4))
  )
  expect_per_key(
    panel_layouts(random_panel(3))[c("sorted", "shuffled")],
    function(rows) washout(rows, 2, since = "any"),
    function(rows) filter(rows, row_number() == 1 | t - lag(t) >= 2)
  )
})

test_that("spells() summarises each spell's rows as dplyr does", {
  data <- filter(random_panel(4), !is.na(t))
  code <- rlang::quos(pay = sum(x, na.rm = TRUE), i = max(i), last = last(e), over = sum(x > i))
  expect_per_key(
    panel_layouts(data)[c("sorted", "shuffled")],
    function(rows) spells(rows, b, max_gap = 2, summarise = list(!!!code)),
    function(rows) {
      rows |>
        mutate(spell = consecutive_id(b, cumsum(c(0, diff(t)) > 2))) |>
        group_by(spell, .add = TRUE) |>
        summarise(b = first(b), start = min(t), end = max(t), n = n(), !!!code) |>
        relocate(b, .before = spell)
    }
  )
  ordered <- window_order(group_by(as_keyplyr(data), id), t)
  expect_named(spells(ordered, summarise = code[1]), c("id", "spell", "start", "end", "n", "pay"))
  expect_error(spells(ordered, summarise = list(n = sum(i))), class = "keyplyr_error_column")
  expect_error(spells(ordered, summarise = sum(i)), class = "keyplyr_error_argument")
})

test_that("two jobs held for a year are two spells, and a warning from switches()", {
  weeks <- as.Date("2022-01-02") + 7 * 0:51
  pay <- as_keyplyr(tibble(id = 1, week = rep(weeks, each = 2), employer = rep(c("a", "b"), 52)))
  expect_no_warning(
    jobs <- pay |> group_by(id, employer) |> window_order(week) |> spells(max_gap = 7) |> collect()
  )
  expected <- tibble(
    id = 1, employer = c("a", "b"), spell = 1L, start = weeks[1], end = weeks[52], n = 52L
  )
  expect_equal(ungroup(jobs), expected)
  expect_warning(
    pay |> group_by(id) |> window_order(week) |> switches(employer) |> collect(),
    "52 rows tie", class = "keyplyr_warning_ties"
  )
  expect_identical(last_run()$ties, 52L)
})

test_that("ties warn only if the result depends on them", {
  data <- tibble(id = rep(1:2, each = 4), t = c(1, 2, 2, 3, 1, 2, 3, 3), x = 1:8, same = 0)
  warns <- function(verb, ...) {
    query <- verb(window_order(group_by(as_keyplyr(data), id), t, ...))
    count <- function(rows) {
      warnings <- testthat::capture_warnings(with_engine(collect(query), batch_rows = rows))
      length(warnings)
    }
    unique(vapply(c(1, 2, 7, 100), count, 0L))
  }
  expect_identical(warns(function(rows) mutate(rows, p = lag(x), q = lead(x))), 1L)
  expect_identical(warns(function(rows) summarise(rows, l = last(x))), 1L)
  expect_identical(warns(function(rows) summarise(filter(rows, t > 1), f = first(x))), 1L)
  expect_identical(warns(function(rows) summarise(rows, f = first(x), l = last(same))), 0L)
  expect_identical(warns(function(rows) summarise(filter(rows, id == 1), l = last(x))), 0L)
  expect_identical(
    warns(function(rows) mutate(rows, s = sum(x), m = median(x), r = min_rank(x))), 0L
  )
  expect_identical(warns(function(rows) mutate(window_range(rows, -1, 0), s = sum(x))), 0L)
  expect_identical(warns(function(rows) transmute(rows, p = lag(same))), 0L)
  expect_identical(warns(function(rows) mutate(rows, p = lag(x)), .ties = "input"), 0L)
  # The window order breaks the ties of `order_by`.
  expect_identical(warns(function(rows) mutate(rows, p = lag(x, order_by = t))), 1L)
  expect_identical(warns(function(rows) summarise(rows, l = last(x, order_by = same))), 1L)
  expect_identical(warns(function(rows) mutate(rows, r = row_number(same))), 1L)
  expect_identical(warns(function(rows) mutate(rows, r = row_number(x), lag(t, order_by = x))), 0L)
})

test_that("panel verbs check their input", {
  grouped <- group_by(as_keyplyr(random_panel(1)), id)
  ordered <- window_order(grouped, t)
  expect_error(switches(grouped, e), "window order", class = "keyplyr_error_argument")
  expect_error(switches(ordered, c(e, b)), class = "keyplyr_error_argument")
  expect_error(switches(ordered, e, max_gap = -1), class = "keyplyr_error_argument")
  expect_error(switches(ordered, e, na = "drop"), class = "keyplyr_error_argument")
  expect_error(switches(mutate(ordered, prev_e = 1), e), class = "keyplyr_error_column")
  expect_error(washout(ordered), class = "keyplyr_error_argument")
  expect_error(washout(window_order(grouped, e), 1), class = "keyplyr_error_type")
  expect_error(spells(window_order(grouped, desc(t))), class = "keyplyr_error_argument")
})

test_that("columns may be named by a variable, and a join's suffix names the previous time", {
  data <- random_panel(1)
  ordered <- window_order(group_by(as_keyplyr(data), id), t, .ties = "input")
  withr::local_options(lifecycle_verbosity = "error")
  watched <- "e"
  entities <- c("id", "e")
  expect_named(switches(ordered, watched), c(names(data), "prev_e", "prev_t"))
  added <- setdiff(names(recency(ordered, t, entities, within = watched)), names(data))
  expect_length(added, 30)
  joined <- left_join(ordered, tibble(id = "a", t = 1), by = "id")
  expect_identical(tail(names(switches(joined, e)), 2), c("prev_e", "prev_t.x"))
})

test_that("a missing end warns, since the row may be still open", {
  rows <- tibble(id = 1, start = c(1, 5, NA), until = c(2, NA, NA))
  ends <- function(rows) {
    pull(spells(window_order(group_by(as_keyplyr(rows), id), start), end = until, max_gap = 0), end)
  }
  expect_warning(found <- ends(rows), "`until`", class = "keyplyr_warning_missing_end")
  expect_identical(found, c(2, 5, NA))
  expect_no_warning(ends(rows[-2, ]))
})
