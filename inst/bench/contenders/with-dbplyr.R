# The jobs in dbplyr on DuckDB, which keeps its default memory limit and may spill.

library(dplyr, warn.conflicts = FALSE)
library(dbplyr, warn.conflicts = FALSE)
load_imports("dbplyr")
connection <- DBI::dbConnect(duckdb::duckdb(config = list(
  threads = as.character(threads), temp_directory = file.path(tempdir(), "spill")
)))
version <- package_versions("dbplyr", "duckdb")

parquet_in <- function(folder) {
  sprintf("read_parquet(%s)", DBI::dbQuoteString(connection, file.path(folder, "*.parquet")))
}

scan <- function(folder = input) {
  tbl(connection, sql(paste("SELECT * FROM", parquet_in(folder))))
}

copy_out <- function(query, path = output) {
  path <- DBI::dbQuoteString(connection, path)
  DBI::dbExecute(connection, sprintf("COPY (%s) TO %s (FORMAT parquet)", sql_render(query), path))
}

find_switches <- function(payroll) {
  payroll |>
    group_by(synthetic_aeuid) |>
    window_order(week_ending) |>
    mutate(prev_employer = lag(abn_hash_trunc)) |>
    ungroup() |>
    filter(!is.na(prev_employer), abn_hash_trunc != prev_employer) |>
    select(synthetic_aeuid, week_ending, abn_hash_trunc, prev_employer)
}

switch_plain <- function() {
  copy_out(find_switches(scan()))
}

# The usual way to save memory: a tenth of the people at a time.
switch_buckets <- function() {
  parts <- tempfile()
  dir.create(parts)
  for (bucket in 0:9) {
    scan() |>
      filter(sql("hash(synthetic_aeuid) % 10") == !!bucket) |>
      find_switches() |>
      copy_out(file.path(parts, paste0(bucket, ".parquet")))
  }
  copy_out(scan(parts))
}

ends_plain <- function() {
  scan() |>
    group_by(synthetic_aeuid) |>
    summarise(
      first_employer = arg_min(abn_hash_trunc, week_ending),
      last_employer = arg_max(abn_hash_trunc, week_ending),
      n = n()
    ) |>
    copy_out()
}

rolling_plain <- function() {
  scan() |>
    group_by(synthetic_aeuid) |>
    window_order(week_ending) |>
    window_frame(-3, -1) |>
    mutate(before = mean(gross_pay, na.rm = TRUE)) |>
    ungroup() |>
    filter(gross_pay >= !!twice * before) |>
    summarise(n = n()) |>
    copy_out()
}

# dbplyr doesn't translate closest(), so this one is SQL.
asof_plain <- function() {
  query <- paste(
    "SELECT count(fee) AS matched, sum(fee) AS fees FROM", parquet_in(input), "AS p",
    "ASOF LEFT JOIN", parquet_in(claims), "AS c",
    "ON p.synthetic_aeuid = c.synthetic_aeuid AND p.week_ending > c.dos"
  )
  copy_out(tbl(connection, sql(query)))
}

# Runs SQL in which `pay` and `claims` are the tables.
copy_sql <- function(...) {
  tables <- c(pay = input, claims = claims)
  tables <- tables[!is.na(tables)]
  views <- sprintf("CREATE VIEW %s AS FROM %s", names(tables), vapply(tables, parquet_in, ""))
  lapply(views, DBI::dbExecute, conn = connection)
  copy_out(tbl(connection, sql(paste(...))))
}

# A person has one row a week, so those two columns stand for the row.
lookback_plain <- function() {
  copy_sql(
    "SELECT sum(n) AS claims, max(n) AS most FROM (",
    "  SELECT count(dos) AS n FROM pay p LEFT JOIN claims c",
    "  ON p.synthetic_aeuid = c.synthetic_aeuid AND dos >= week_ending - 90 AND dos < week_ending",
    "  GROUP BY p.synthetic_aeuid, week_ending)"
  )
}

# Each claim holds until the next, and an added row covers the time before a person's first.
split_plain <- function() {
  copy_sql(
    "WITH held AS (",
    "  SELECT synthetic_aeuid, fee, dos AS since, lead(dos - 1, 1, DATE '9999-01-01')",
    "    OVER (PARTITION BY synthetic_aeuid ORDER BY dos) AS until FROM claims",
    "  UNION ALL SELECT synthetic_aeuid, NULL, DATE '0001-01-01', min(dos) - 1",
    "  FROM claims GROUP BY synthetic_aeuid)",
    "SELECT count(*) AS pieces,",
    "  sum(fee * (least(until, week_ending) - greatest(since, week_ending - 6) + 1)) AS fee_days",
    "FROM pay p LEFT JOIN held h ON p.synthetic_aeuid = h.synthetic_aeuid",
    "  AND since <= week_ending AND until >= week_ending - 6"
  )
}

# A running count of starts and ends. Ends that tie make pieces of no days, which are dropped.
overlay_plain <- function() {
  copy_sql(
    "WITH ends AS (",
    "  SELECT synthetic_aeuid, week_ending - 9 AS day, 1 AS change FROM pay",
    "  UNION ALL SELECT synthetic_aeuid, week_ending + 1, -1 FROM pay),",
    "pieces AS (",
    "  SELECT lead(day) OVER w - day AS size, sum(change) OVER w AS n FROM ends",
    "  WINDOW w AS (PARTITION BY synthetic_aeuid ORDER BY day ROWS UNBOUNDED PRECEDING))",
    "SELECT count(*) AS pieces, sum(size) AS days, sum(size * n) AS row_days",
    "FROM pieces WHERE n > 0 AND size > 0"
  )
}

sort_plain <- function() {
  copy_out(arrange(scan(), synthetic_aeuid, week_ending))
}

is_known <- quote(!is.na(synthetic_aeuid) & !prefix(synthetic_aeuid, "UNKNOWN"))

add_gaps <- function(events) {
  events |>
    group_by(synthetic_aeuid) |>
    window_order(week_ending, event_id) |>
    mutate(gap = week_ending - lag(week_ending)) |>
    ungroup()
}

total_gaps <- function(events) {
  copy_out(summarise(events, known = count(gap), days = sum(gap, na.rm = TRUE), n = n()))
}

skew_plain <- function() {
  scan() |>
    add_gaps() |>
    mutate(gap = if_else(!!is_known, gap, NA)) |>
    total_gaps()
}

# Keeps the unknown keys out of the window, and joins the result back.
skew_rewritten <- function() {
  gaps <- scan() |>
    filter(!!is_known) |>
    add_gaps() |>
    select(event_id, gap)
  total_gaps(left_join(scan(), gaps, by = "event_id"))
}

study_step <- function(step) {
  open <- function(path) {
    tbl(connection, sql(sprintf("FROM read_parquet(%s)", DBI::dbQuoteString(connection, path))))
  }
  copy_out(study_query(step, input, open, quote(as.Date(strptime(text, "%d%b%y")))))
}
