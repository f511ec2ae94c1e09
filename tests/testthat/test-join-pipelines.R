# Joins among other verbs. Each pipeline ends in an order of its own, so one answer serves for
# every way of joining.
every_way <- c(dplyr_order_variants, key_order_variants[-1])

test_that("windows, summaries and filters may come before and after a join", {
  layouts <- lapply(join_sides(9), panel_layouts, env = environment())
  ordered <- function(rows, ...) {
    if (is.data.frame(rows)) arrange(rows, ..., .by_group = TRUE) else window_order(rows, ...)
  }
  lagged <- function(rows, key) {
    rows |> group_by({{ key }}) |> ordered(row.x, row.y) |> mutate(before = lag(i.y)) |> ungroup()
  }
  pipelines <- list(
    \(x, y, join) join(left_join, x, y, "id") |> lagged(id),
    \(x, y, join) join(full_join, x, y, join_by(id, t < t)) |> lagged(id),
    \(x, y, join) join(inner_join, x, y, "e") |> filter(i.x > 2, e != "acme") |> lagged(id.x),
    \(x, y, join) join(right_join, x, y, c("b", "id")) |> filter(is.na(i.x)) |> lagged(e.y),
    \(x, y, join) join(left_join, x, y, "id") |> group_by(id) |> summarise(across(row.y, last)),
    \(x, y, join) join(left_join, x, count(y, id), "id") |> filter(id != "a") |> arrange(row),
    \(x, y, join) join(anti_join, x, filter(y, i > 5), "t") |> filter(i > 0) |> count(id),
    \(x, y, join) join(semi_join, x, head(y, 9), "i") |> filter(i != 3L) |> arrange(row) |> head(7),
    function(x, y, join) {
      totals <- summarise(group_by(y, e), total = sum(i, na.rm = TRUE))
      join(inner_join, x, totals, "e") |> group_by(id) |> summarise(total = sum(total))
    },
    function(x, y, join) {
      later <- y |> group_by(id) |> ordered(t, row) |> mutate(n = row_number()) |> ungroup()
      join(left_join, x, join(semi_join, later, x, "id"), "id", multiple = "last") |> arrange(row.x)
    }
  )
  for (at in seq_along(pipelines)) {
    x <- layouts$x[[c("periodic", "sorted", "in_memory")[[at %% 3 + 1]]]]
    y <- layouts$y[[c("sorted", "in_memory")[[at %% 2 + 1]]]]
    query <- pipelines[[at]](x$lazy, y$lazy, \(verb, ...) verb(...))
    expect_query(query, pipelines[[at]](x$data, y$data, dplyr_join), every_way)
  }
})

test_that("a join keeps the order that a later window needs", {
  layouts <- lapply(join_sides(10), panel_layouts, env = environment())
  sides <- lapply(layouts, \(side) side$sorted$lazy)
  strategy <- function(joined, ...) {
    with_engine(quietly(collect(mutate(joined, n = row_number(), .by = id))), ...)
    last_run()$strategy
  }
  expect_identical(strategy(left_join(sides$x, tibble(e = "acme", size = 3), "e")), "stream")
  expect_identical(strategy(full_join(sides$x, sides$y, "id"), large_rows = 0), rep("stream", 2))
  as_of <- asof_join(sides$x, sides$y, join_by(id, closest(t > t)))
  expect_identical(strategy(as_of), rep("stream", 2))
  expect_output(explain(as_of), "As-of join by id, t.*Strategy stream.*Strategy stream")
  expect_output(explain(left_join(sides$x, sides$y, "e")), "Left join by e: hash")
})

test_that("a comparison after a join prunes its sides, and other filters see only its rows", {
  rows <- tibble(id = 1:40, t = 1L, text = c("unmatched", 2:40))
  x <- write_files(list(rows))
  y <- write_files(list(rows[-1, 1:2]))
  as_of <- asof_join(x, y, join_by(id, closest(t >= t)))
  for (joined in list(as_of, inner_join(x, y, "id"), semi_join(x, y, "id"))) {
    expect_identical(pull(filter(joined, id %in% 6:7), text), c("6", "7"))
    expect_identical(last_run()$row_groups_read, 2L)
  }
  expect_no_warning(kept <- pull(filter(inner_join(x, y, "id"), as.integer(text) < 4), id))
  expect_identical(kept, 2:3)
})

test_that("a full join to a small table streams the large one", {
  x <- write_files(list(tibble(id = 1:2e4)), row_group_rows = 1000)
  joined <- full_join(x, tibble(id = c(0L, 2e4L), small = TRUE), "id")
  with_engine(memory = 2e4, threads = 4, {
    expect_identical(pull(joined, id), c(1:2e4, 0L))
    expect_equal(last_run()$bytes_spilled, 0)
    expect_identical(pull(head(joined, 2), id), 1:2)
    expect_lte(last_run()$rows_read, 1002)
    failing <- full_join(x, tibble(id = c(1L, 1L)), "id", relationship = "many-to-one")
    expect_error(collect(failing), class = "keyplyr_error_join")
  })
})

test_that("a temporary table lives as long as a join that reads it", {
  stored <- function(...) compute(as_keyplyr(tibble(...)))
  joined <- left_join(stored(id = 1:2), stored(id = 2L, a = 5), "id")
  gc()
  expect_identical(pull(joined), c(NA, 5))
})

test_that("payroll linked through both spines to its latest earlier claim agrees with DuckDB", {
  need("DBI", "duckdb")
  plida <- function(name) scan_parquet(shared_data("plida", name))
  linked <- function(table, spine) inner_join(table, plida(spine), "SYNTHETIC_AEUID")
  pay <- linked(plida("stp"), "ato-spine.parquet") |>
    transmute(spine_id, BN, paid = as.Date(PMT_DT, "%d%b%y"), gross = PMT_SUMRY_TOTL_GRS_PMT_AMT)
  claims <- linked(plida("mbs"), "dhda-spine.parquet") |>
    transmute(spine_id, seen = as.Date(DOS, "%d%b%y"), fee = FEECHARGED)
  query <- asof_join(pay, claims, join_by(spine_id, closest(paid > seen)))

  con <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(con, shutdown = TRUE))
  rows <- function(name) {
    path <- DBI::dbQuoteString(con, file.path(shared_data("plida"), name))
    paste0("read_parquet(", path, ", filename = true, file_row_number = true)")
  }
  # DuckDB takes any of a day's claims, so it is given only the last in input order.
  expected <- DBI::dbGetQuery(con, paste(
    "WITH pay AS (
       SELECT spine_id, BN, strptime(PMT_DT, '%d%b%y')::DATE AS paid,
         PMT_SUMRY_TOTL_GRS_PMT_AMT AS gross, p.filename, p.file_row_number
       FROM", rows("stp/*/*.parquet"), "p
       JOIN", rows("ato-spine.parquet"), "USING (SYNTHETIC_AEUID)
     ), claims AS (
       SELECT spine_id, strptime(DOS, '%d%b%y')::DATE AS seen,
         last(FEECHARGED ORDER BY c.filename, c.file_row_number) AS fee
       FROM", rows("mbs/*/*.parquet"), "c
       JOIN", rows("dhda-spine.parquet"), "USING (SYNTHETIC_AEUID)
       GROUP BY ALL
     )
     SELECT pay.spine_id, BN, paid, gross, seen, fee
     FROM pay ASOF LEFT JOIN claims ON pay.spine_id = claims.spine_id AND paid > seen
     ORDER BY pay.spine_id NULLS LAST, paid NULLS LAST, filename, file_row_number"
  ))
  expect_gt(sum(!is.na(expected$fee)), 1e4)
  expect_true(anyNA(expected$spine_id))
  variants <- list(list(), list(batch_rows = 500, threads = 3, large_rows = 0, memory = 1e6))
  expect_query(query, expected, variants[1])
  # Merged links leave tied rows in the order of the agency's id.
  tied <- function(rows) arrange(rows, pick(everything()))
  expect_query(tied(query), tied(expected), variants[2])
})
