expect_overlay <- function(data, ..., keys = "id", lazy = as_keyplyr(data), walks = TRUE,
                           variants = engine_variants) {
  expected <- suppressWarnings(overlay_by_days(grouped_df(data, keys), from, to, ...))
  query <- quietly(overlay_intervals(group_by(lazy, pick(all_of(keys))), from, to, ...))
  expect_identical(walks, !any(grepl("join by", utils::capture.output(explain(query)))))
  expect_query(query, expected, variants)
}

cover_summaries <- rlang::quos(
  n = n(), total = sum(x, na.rm = TRUE), top = max(row), share = sum(i > 2, na.rm = TRUE) / n,
  first = first(row), last = last(i, na_rm = TRUE), since = min(from), most = max(n, 2L)
)

test_that("overlay_intervals() agrees with listing every day, and keeps each row's days", {
  for (keys in list("id", c("id", "i"), character())) {
    data <- random_intervals(length(keys))
    pieces <- expect_overlay(data, !!!cover_summaries, keys = keys)
    expect_equal(with(pieces, sum(n * (to - from + 1))), with(data, sum(to - from + 1)))
  }
  expect_overlay(data)
  expect_overlay(data[0, ], n = n())
  long <- random_intervals(3, 500, days = 600, longest = 120)
  expect_overlay(long, !!!cover_summaries, variants = long_key_variants)
})

test_that("overlay_intervals() gives the same on every layout, and sees the window order", {
  data <- mutate(random_intervals(4), t = from)
  for (layout in panel_layouts(data)) {
    expect_overlay(
      layout$data,
      n = n(), last = last(row), lazy = layout$lazy, variants = engine_variants[3:4]
    )
  }
  ordered <- window_order(as_keyplyr(data), desc(i), .ties = "input")
  expect_overlay(arrange(data, desc(i)), first = first(row), lazy = ordered)
  expect_overlay(arrange(data, desc(i)), second = nth(row, 2), lazy = ordered, walks = FALSE)
})

test_that("overlay_intervals() takes any summary", {
  data <- random_intervals(5)
  expect_overlay(data, kinds = n_distinct(i), middle = median(row + 0), n = n(), walks = FALSE)
  local_r()
  expect_overlay(data, spread = fivenum(row)[2], walks = FALSE)
})

test_that("overlay_intervals() takes infinite ends and fractions, and refuses bad intervals", {
  data <- as_keyplyr(tibble(id = 1, a = nth_day(c(-Inf, 2.5, 4)), b = nth_day(c(4.5, Inf, 4))))
  expected <- tibble(
    id = 1, a = nth_day(c(-Inf, 2, 4, 5)), b = nth_day(c(1, 3, 4, Inf)), n = c(1:3, 1L)
  )
  for (count in rlang::exprs(n(), n_distinct(a))) {
    expect_query(overlay_intervals(data, a, b, n = !!count, .by = id), expected)
  }
  open <- mutate(data, b = if_else(a > nth_day(3), NA, b))
  expect_error(collect(overlay_intervals(open, a, b)), "missing", class = "keyplyr_error_value")
  expect_error(collect(overlay_intervals(data, b, a)), "before", class = "keyplyr_error_value")
  expect_error(overlay_intervals(data, a, id), class = "keyplyr_error_type")
  expect_error(overlay_intervals(data, a, b, a = n()), class = "keyplyr_error_column")
  expect_error(overlay_intervals(data, a, b, .by = a), class = "keyplyr_error_argument")
})
