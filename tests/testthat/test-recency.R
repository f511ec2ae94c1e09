events <- function(seed, rows = 150) {
  withr::local_seed(seed)
  # Around year ends, changes of daylight saving, and the start of 1970.
  edges <- c("1969-12-29", "1970-01-01", "1965-03-31", "2023-12-31", "2024-04-07", "2024-10-06")
  pick <- function(values) with_missing(sample(values, rows, TRUE))
  at <- as.POSIXct(sample(edges, rows, TRUE), tz = "Australia/Sydney") + pick(-60:60 * 3600)
  tibble(
    at = at, day = as.Date(format(at, "%Y-%m-%d")), tenant = pick(1:2),
    user = pick(c("a", "b", "c", "UNKNOWN", "UNKNOWN 2", "a user with a long name")),
    device = factor(pick(c("y", "x", "z")), c("z", "y", "x"))
  )
}

test_that("recency() agrees with DuckDB's date_diff, and with Mondays for weeks", {
  need("duckdb")
  data <- events(1)
  con <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(con, shutdown = TRUE))
  duckdb::duckdb_register(con, "events", mutate(data, row = row_number(), at = as.double(at)))
  columns <- expand.grid(
    event = c("first", "previous", "last"), unit = c("day", "week", "month", "quarter", "year"),
    entity = c("user", "device"), stringsAsFactors = FALSE
  )
  sql <- function(event, unit, entity) {
    over <- sprintf('OVER (PARTITION BY "%s", tenant', entity)
    ends <- switch(event,
      first = c(paste("min(day)", over, ")"), "day"),
      previous = c(paste("lag(day)", over, 'ORDER BY "at" NULLS LAST, row)'), "day"),
      last = c(paste("max(day)", over, ")"), "DATE '2025-01-01'")
    )
    count <- if (unit == "week") {
      sprintf(
        "date_diff('day', date_trunc('week', %s), date_trunc('week', %s)) // 7", ends[1], ends[2]
      )
    } else {
      sprintf("date_diff('%s', %s, %s)", unit, ends[1], ends[2])
    }
    sprintf(
      "CASE WHEN \"%s\"::TEXT NOT LIKE 'UNKNOWN%%' THEN (%s)::INTEGER END AS %s_%ss_since_%s_event",
      entity, count, entity, unit, event
    )
  }
  query <- paste("SELECT", toString(do.call(Map, c(sql, columns))), "FROM events ORDER BY row")
  expected <- bind_cols(data, DBI::dbGetQuery(con, query))
  # It is already 2025 in Sydney.
  now <- as.POSIXct("2024-12-31 20:00", tz = "UTC")
  for (lazy in list(as_keyplyr(data), write_files(cut_into_files(data), 20))) {
    expect_like_dplyr(
      data, function(x) recency(x, at, c(user, device), tenant, unknown = "UNKNOWN", now = now),
      function(x) expected,
      lazy = lazy
    )
  }
})

test_that("recency() keeps the order of any pipeline, and orders once for each entity", {
  data <- events(2)
  since <- function(rows) {
    rows |>
      mutate(days = as.integer(day - lag(day, order_by = day)), .by = user) |>
      mutate(days = if_else(is.na(user), NA, days))
  }
  for (before in list(identity, \(x) filter(x, tenant == 1), \(x) arrange(x, desc(device)))) {
    expect_like_dplyr(
      data,
      function(x) {
        recency(before(x), day, user) |> select(names(data), days = user_days_since_previous_event)
      },
      function(x) since(before(x)),
      lazy = write_files(cut_into_files(data), 20)
    )
  }
  collect(recency(as_keyplyr(data), day, c(user, device)))
  expect_length(last_run()$strategy, 2)
})

test_that("recency() checks its arguments", {
  lazy <- as_keyplyr(events(3))
  expect_error(recency(lazy, tenant, user), class = "keyplyr_error_type")
  expect_error(recency(lazy, day), class = "keyplyr_error_argument")
  expect_error(recency(lazy, day, user, units = "hour"), class = "keyplyr_error_argument")
  expect_error(recency(lazy, day, user, now = "today"), class = "keyplyr_error_argument")
  expect_error(recency(recency(lazy, day, user), day, user), class = "keyplyr_error_column")
})
