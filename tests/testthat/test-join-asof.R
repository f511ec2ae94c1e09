comparisons <- c(">", ">=", "<", "<=")

test_that("every direction agrees with dplyr, with and without a tolerance", {
  for (seed in 1:2) {
    sides <- join_sides(seed, c(60, 80))
    for (comparison in comparisons) {
      expect_asof(sides, comparison)
      expect_asof(sides, comparison, tolerance = 2 * (seed - 1), variants = engine_variants[-1])
      expect_asof(sides, comparison, nearest = TRUE, tolerance = c(Inf, 2)[[seed]])
    }
  }
})

test_that("every pair of strategies gives one answer", {
  layouts <- lapply(join_sides(3, c(60, 80)), panel_layouts, env = environment())
  pairs <- expand.grid(x = 1:5, y = 1:5)
  for (at in seq_len(nrow(pairs))) {
    pair <- Map(`[[`, layouts, pairs[at, ])
    expect_asof(
      lapply(pair, `[[`, "data"), comparisons[[at %% 4 + 1]],
      nearest = at %% 3 == 0, lazy = lapply(pair, `[[`, "lazy"), variants = engine_variants[c(2, 4)]
    )
    expect_identical(last_run()$strategy, c(pair$x$strategy, pair$y$strategy))
    expect_identical(last_run()$missing_keys, sum(is.na(pair$x$data$id)))
  }
})

test_that("there may be several keys, or none", {
  sides <- join_sides(4, c(70, 70))
  sorted <- lapply(sides, arrange, id)
  for (comparison in c(">", "<=")) {
    expect_asof(sides, comparison, keys = c("e", "b"))
    expect_asof(sorted, comparison, keys = c("id", "b"), nearest = TRUE)
    expect_asof(sides, comparison, keys = character())
    expect_asof(lapply(sides, arrange, t), comparison, keys = character(), tolerance = 1)
  }
})

test_that("either side may be empty", {
  sides <- join_sides(5)
  for (empty in list("x", "y", c("x", "y"))) {
    some <- replace(sides, empty, lapply(sides[empty], head, 0))
    expect_asof(some, ">")
    files <- list(x = write_files(some["x"]), y = write_files(some["y"]))
    expect_asof(some, "<", nearest = TRUE, lazy = files)
  }
})

test_that("times may be doubles, integers or date-times", {
  sides <- join_sides(6, c(60, 60))
  times <- list(
    function(rows) mutate(rows, t = replace(x / 2, is.infinite(x), -0)),
    function(rows) mutate(rows, t = i),
    function(rows) mutate(rows, t = as.POSIXct("2024-04-07", tz = "Australia/Sydney") + i / 4)
  )
  for (time in times) {
    expect_asof(lapply(sides, time), ">", tolerance = 0.5)
    expect_asof(lapply(sides, time), "<=", tolerance = 3, nearest = TRUE)
  }
})

test_that("disorder on the right is found even after the left's last row", {
  x <- tibble(id = c(1L, 2L, 2L), t = c(5L, 3L, 9L))
  y <- tibble(id = c(1:6000, 2L, 6001:6010), t = 1L, at = seq_along(id))
  lazy <- list(x = as_keyplyr(x), y = write_files(list(y), row_group_rows = 1e4))
  expect_asof(list(x = x, y = y), ">", lazy = lazy, variants = list(list(batch_rows = 100)))
  expect_identical(last_run()$strategy, c("stream", "bucket"))
  query <- asof_join(lazy$x, lazy$y, join_by(id, closest(t > t)))
  expected <- c(1L, 6001L, 6001L)
  with_engine(batch_rows = 100, {
    expect_message(first <- collect(head(query, 2)), class = "keyplyr_message_fallback")
    expect_identical(first$at, expected[1:2])
    streamed <- quietly(as.data.frame(nanoarrow::as_nanoarrow_array_stream(query)))
    expect_identical(streamed$at, expected)
  })
})

test_that("a long key whose time goes back at its very end is sorted", {
  x <- tibble(id = 1L, t = c(2L, 4L))
  y <- tibble(id = 1L, t = c(5:500, 3L), at = seq_along(t))
  expect_asof(list(x = x, y = y), ">=", variants = list(list(batch_rows = 8, memory = 2000)))
})

test_that("one long key on both sides is joined within the budget, without spilling", {
  rows <- 2e6
  side <- function(by) compute(as_keyplyr(tibble(id = "hot", t = seq_len(rows) * by)))
  query <- asof_join(side(3L), side(2L), join_by(id, closest(t > t))) |>
    summarise(n = n(), gap = sum(t - t.y))
  withr::local_options(keyplyr.memory = "32MB")
  t <- seq_len(rows) * 3
  expect_equal(collect(query), tibble(n = rows, gap = sum(t - 2 * pmin((t - 1) %/% 2, rows))))
  expect_equal(last_run()$bytes_spilled, 0)
  expect_lt(last_run()$peak_memory, 32 * 2^20)
})

test_that("columns are named as documented, and groups and window order stay", {
  pay <- tibble(person = c(2, 1, 1), week = as.Date("2024-03-03") + c(0, 28, 0), fee = 1:3)
  claims <- tibble(id = 1L, dos = as.Date(c("2024-01-15", "2024-03-20")), fee = c(40, 55))
  by <- join_by(person == id, closest(week > dos))
  joined <- as_keyplyr(pay) |>
    group_by(person) |>
    window_order(desc(week)) |>
    asof_join(claims, by, tolerance = as.difftime(3, units = "weeks"))
  expected <- tibble(pay[3:1, ], dos = claims$dos[c(NA, 2, NA)], fee.y = c(NA, 55, NA))
  expect_same_table(collect(joined), group_by(expected, person))
  expect_identical(pull(mutate(joined, later = lag(fee.y))), c(NA, 55, NA))
  renamed <- asof_join(pay, claims, by, suffix = c("_a", "_b"))
  expect_named(renamed, c("person", "week", "fee_a", "dos", "fee_b"))
})

test_that("a bad call is refused when it is made", {
  x <- tibble(id = 1, t = as.Date("2024-01-01"), text = "a")
  by <- join_by(id, closest(t > t))
  for (wrong in list("id", NULL, join_by(id, t > t), join_by(closest(t > t), id > id), 1)) {
    expect_error(asof_join(x, x, wrong), class = "keyplyr_error_argument")
  }
  expect_error(asof_join(x, x), class = "keyplyr_error_argument")
  expect_error(asof_join(x, 1, by), class = "keyplyr_error_argument")
  for (tolerance in list(-1, NA, "1 day", 1:2)) {
    expect_error(asof_join(x, x, by, tolerance), "tolerance", class = "keyplyr_error_argument")
  }
  expect_error(asof_join(x, x, by, nearest = NA), class = "keyplyr_error_argument")
  expect_error(asof_join(x, x, by, suffix = ".y"), class = "keyplyr_error_argument")
  expect_error(asof_join(x, x, by, suffix = c("", "")), class = "keyplyr_error_column")
  expect_error(asof_join(x, x, join_by(closest(t > day))), "day", class = "keyplyr_error_column")
  expect_error(asof_join(x, x, join_by(closest(text > text))), class = "keyplyr_error_type")
})

test_that("a tolerance in months rolls back from the end of a month", {
  need("lubridate")
  x <- tibble(id = 1:2, day = as.Date("2023-03-31"))
  y <- tibble(id = 1:2, seen = as.Date(c("2023-02-28", "2023-02-27")))
  joined <- asof_join(x, y, join_by(id, closest(day >= seen)), tolerance = months(1))
  expect_identical(pull(joined, seen), as.Date(c("2023-02-28", NA)))
})
