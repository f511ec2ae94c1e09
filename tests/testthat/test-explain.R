pay <- as_keyplyr(
  tibble(id = rep(1:3, each = 2), firm = rep(c("b", "a"), 3), week = 6:1, gross = 1:6 / 2)
)

test_that("explain() prints each stage in the user's own names", {
  firms <- tibble(firm = c("b", "a"), industry = c("x", "y"))
  expect_snapshot({
    pay |>
      group_by(id) |>
      window_order(desc(week)) |>
      filter(firm != lag(firm)) |>
      explain()
    pay |>
      add_count(firm) |>
      mutate(change = gross - lag(gross), .by = id) |>
      explain()
    pay |>
      inner_join(firms, "firm") |>
      summarise(people = n_distinct(id), middle = median(gross), .by = industry) |>
      explain()
    pay |>
      distinct(firm, id) |>
      arrange(desc(id * 2)) |>
      head(2) |>
      explain()
  })
})

test_that("no step shows a name of the engine's, or a constant", {
  ordered <- window_order(group_by(pay, id), week)
  queries <- list(
    switches(ordered, firm, max_gap = 12345), spells(ordered, firm), washout(ordered, 12345),
    mutate(ordered, a = min_rank(gross), b = median(gross), c = nth(firm, 2)),
    slice_max(pay, gross + 12345, by = firm), union_all(pay, pay) |> distinct(firm),
    full_join(pay, pay, c("id", "firm")) |> mutate(i = row_number(), .by = week.x)
  )
  for (query in queries) {
    expect_no_match(capture_output(explain(query)), "keyplyr|(^|[^[:alnum:]])_|\u001f|12345")
  }
})

test_that("explain() names the columns that compute() stored as the user does", {
  stored <- compute(as_keyplyr(tibble(id = 1, pay = 2)))
  expect_output(explain(stored), "Scan 1 file: id, pay$")
})

test_that("explain() names the window order that compute() stored", {
  stored <- compute(window_order(group_by(pay, id), desc(week), gross * 2))
  expect_output(
    explain(mutate(stored, before = lag(firm))), "in order of desc(week), gross * 2:",
    fixed = TRUE
  )
})

test_that("explain() leaves out the names that a verb uses only for itself", {
  need("tidyr")
  wide <- tidyr::pivot_wider(pay, id_cols = id, names_from = firm, values_from = gross)
  expect_output(explain(wide), "Pivot wider by id: b = gross, a = gross")
  queries <- list(
    wide, rows_patch(pay, tibble(week = 1L, gross = 9), "week"),
    tidyr::complete(pay, id, firm, fill = list(gross = 0), explicit = FALSE),
    reframe(pay, ends = range(gross), .by = id)
  )
  for (query in queries) {
    expect_no_match(capture_output(explain(query)), "keyplyr|[a-z][0-9]")
  }
})

test_that("explain() gives functions the names that they have in R", {
  query <- as_keyplyr(tibble(id = 1:2, x = c(2, 3))) |>
    sample_keys(id, prop = 0.5, seed = 1) |>
    mutate(band = findInterval(x, 1:3), text = sprintf("%.1f", x)) |>
    summarise(all = prod(x), most = max(band), least = min(text), .by = id)
  shown <- paste(capture.output(explain(query)), collapse = "\n")
  for (name in c("sample_keys(", "findInterval(", "sprintf(", "prod(")) {
    expect_match(shown, name, fixed = TRUE)
  }
  expect_no_match(shown, "draw|place_among|product|insist")
})

test_that("an analysis runs the query, and gives each step's rows", {
  lines <- capture_output_lines(explain(count(filter(pay, gross > 1), firm), analyze = TRUE))
  figures <- ".*\\[(\\d+) rows, [0-9.]+ s, \\d+ MiB\\]$"
  rows_of <- \(step) sub(figures, "\\1", lines[grep(step, lines)])
  expect_identical(vapply(c("Scan", "Filter", "Summarise"), rows_of, ""), c(
    Scan = "6", Filter = "4", Summarise = "2"
  ))
  expect_match(lines[[length(lines)]], "only one task could work for \\d+%")
  expect_identical(last_run()$rows_out, 2L)
  expect_error(explain(pay, analyze = "yes"), class = "keyplyr_error_argument")
})
