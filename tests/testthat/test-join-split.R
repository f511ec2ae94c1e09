changing_sides <- function(seed, rows = c(25, 60), ...) {
  x <- random_intervals(2 * seed, rows[[1]], ...)
  y <- random_intervals(2 * seed + 1, rows[[2]], ...)
  withr::local_seed(seed)
  list(
    x = transmute(x, id, row, from = with_missing(from), to = with_missing(to), died = i),
    y = transmute(filter(y, !id %in% "B"), id, row, on = with_missing(from), dose = x)
  )
}

pieces_by_days <- function(x, y) {
  pieces <- split_join_by_days(x, y, "id", "from", "to", "on")
  pieces$died[duplicated(pieces$row, fromLast = TRUE)] <- 0L
  pieces
}

test_that("split_join() agrees with listing every day, in short keys and long", {
  for (seed in 1:3) {
    sides <- if (seed == 3) changing_sides(seed, c(60, 900), days = 200) else changing_sides(seed)
    query <- split_join(sides$x, sides$y, "id", from, to, at = on, events = died)
    variants <- if (seed == 3) long_key_variants else engine_variants
    pieces <- expect_query(query, pieces_by_days(sides$x, sides$y), variants)
    totals <- function(rows) summarise(rows, days = sum(to - from + 1), died = sum(died), .by = row)
    expect_equal(totals(pieces), totals(sides$x))
  }
})

test_that("split_join() gives the same on every layout", {
  sides <- changing_sides(4)
  lefts <- panel_layouts(mutate(sides$x, t = from))
  rights <- panel_layouts(mutate(sides$y, t = on))
  for (at in seq_along(lefts)) {
    x <- lefts[[at]]
    y <- rights[[at %% length(rights) + 1]]
    query <- split_join(x$lazy, y$lazy, "id", from, to, on, died)
    expected <- pieces_by_days(x$data, y$data)
    expect_query(query, expected, list(list(batch_rows = 3), list(batch_rows = 5, large_rows = 35)))
    expect_query(query, arrange(expected, id), key_order_variants[3])
  }
})

test_that("split_join() gives the rows of survival::tmerge()", {
  need("survival")
  withr::local_seed(1)
  cohort <- tibble(id = 1:30, from = nth_day(sample(20, 30, TRUE)), died = sample(0:1, 30, TRUE))
  cohort$to <- cohort$from + sample(0:30, 30, TRUE)
  doses <- distinct(tibble(id = sample(25L, 150, TRUE), on = nth_day(sample(-5:60, 150, TRUE))))
  doses$level <- seq_len(nrow(doses))
  # Its intervals are open on the left, so each starts at the end of the day before.
  times <- as.data.frame(mutate(cohort, from = as.double(from) - 1, to = as.double(to)))
  merged <- survival::tmerge(times[1], times, id, tstart = from, tstop = to, dead = event(to, died))
  merged <- survival::tmerge(merged, as.data.frame(doses), id, dose = tdc(as.double(on) - 1, level))
  expected <- with(merged, tibble(
    id, from = .Date(tstart + 1), to = .Date(tstop), died = as.integer(dead), level = dose
  ))
  pieces <- split_join(cohort, doses, "id", from, to, on, died)
  expect_query(select(pieces, id, from, to, died, level), expected)
})

test_that("split_join() takes dates that are infinite or have fractions, and refuses bad ones", {
  x <- tibble(id = 1, from = nth_day(-Inf), to = nth_day(Inf), died = TRUE)
  y <- tibble(id = 1L, on = nth_day(c(Inf, 3.75, 3.25, -Inf, NaN)), n = 1:5)
  expected <- tibble(
    id = 1, from = nth_day(c(-Inf, 3)), to = nth_day(c(2, Inf)), died = c(FALSE, TRUE),
    y[c(4, 2), -1]
  )
  expect_query(split_join(x, y, "id", from, to, on, died), expected)
  unmatched <- tibble(x, on = nth_day(NA), n = NA_integer_)
  expect_query(split_join(x, y[0, ], "id", from, to, on), unmatched)
  expect_error(collect(split_join(x, y, "id", to, from, on)), class = "keyplyr_error_value")
  expect_error(split_join(x, y, "id", from, to, n), class = "keyplyr_error_type")
  expect_error(split_join(x, y, "id", from, to, on, from), class = "keyplyr_error_type")
  expect_error(split_join(x, y, "id", from, to), class = "keyplyr_error_argument")
  expect_error(split_join(x, y, join_by(to > on), from, to, on), class = "keyplyr_error_argument")
})
