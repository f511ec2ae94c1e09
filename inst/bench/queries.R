# Times everyday queries, most of which gain nothing by key order, beside dbplyr on DuckDB.
#
#   Rscript queries.R [FOLDER [RUNS]]
#
# DuckDB writes the tables into FOLDER, unless they are there: 30 million lines of claims with
# integer keys and decimal fees, four tables to join them to, and notes with long ids and many NAs.
# Each run is a new process on two threads, from opening the files to closing a parquet result.
# keyplyr's time includes building its query in R, and DuckDB's doesn't. The answers must agree.

tables <- c(
  patients = "i::int AS patient, (hash(i, 1) % 2)::int AS sex, (hash(i, 2) % 300)::int AS region,
    DATE '1930-01-01' + (hash(i, 3) % 30000)::int AS born,
    if(hash(i, 4) % 10 = 0, DATE '2018-01-01' + (hash(i, 5) % 2000)::int, NULL) AS died
    FROM range(2000000) t(i)",
  regions = "i::int AS region, 'State ' || (i % 8) AS state FROM range(300) t(i)",
  items = "i::int AS item, (i % 40)::int AS kind, 'Service number ' || i AS title
    FROM range(6000) t(i)",
  visits = "i AS visit, (i // 5)::int AS patient,
    TIMESTAMP '2018-01-01' + to_seconds((i % 5 * 30000000 + hash(i) % 30000000)::bigint) AS seen,
    (hash(i // 5, hash(i) % 2) % 80000)::int AS doctor,
    ['done', 'done', 'done', 'cancelled', 'moved'][1 + (hash(i, 7) % 5)::int] AS status
    FROM range(10000000) t(i)",
  lines = "i // 3 AS visit, (i // 15)::int AS patient,
    (pow(hash(i) % 10000 / 10000, 3) * 5999)::int AS item,
    DATE '2018-01-01' + (hash(i // 3, 5) % 1800)::int AS served,
    (hash(i, 1) % 50000 / 100)::decimal(12, 2) AS fee,
    (hash(i, 2) % 11 / 100)::decimal(4, 2) AS rebate, (1 + hash(i, 3) % 5)::int AS units,
    ['A', 'N', 'R'][1 + (hash(i, 4) % 3)::int] AS flag FROM range(30000000) t(i)",
  notes = "md5((i // 10)::text) AS person, (hash(i, 1) % 3000)::smallint AS ward,
    if(hash(i, 2) % 10 < 7, chr(65 + (hash(i, 3) % 26)::int) || (100 + hash(i, 4) % 900), NULL)
      AS code FROM range(20000000) t(i)"
)

queries <- alist(
  whole_table_ends = lines |> summarise(n = n(), first = min(served), most = max(fee)),
  three_patients = lines |> filter(patient %in% c(5L, 100000L, 1500000L)),
  filtered_sum = lines |>
    filter(year(served) == 2019, between(rebate, 0.05, 0.07), units < 3) |>
    summarise(given = sum(fee * rebate)),
  four_sums = lines |>
    summarise(
      net = sum(fee * (1 - rebate)), fees = sum(fee), rebates = sum(rebate), count = sum(units),
      .by = flag
    ),
  by_day = lines |> summarise(fee = sum(fee), .by = c(served, flag)),
  by_hour = visits |> count(hour = hour(seen), month = month(seen), status),
  by_prefix = notes |> filter(substr(code, 1, 2) %in% c("E1", "I2")) |> count(code),
  by_long_id = notes |> summarise(ward = max(ward), .by = person) |> count(ward),
  distinct_rows = lines |> distinct(item, flag, units),
  people_by_item = lines |> summarise(people = n_distinct(patient), fee = mean(fee), .by = item),
  dearest_by_item = lines |>
    group_by(item) |>
    window_order(desc(fee), visit) |>
    filter(row_number() <= 3) |>
    select(item, fee),
  above_the_mean = lines |> filter(fee > 1.9 * mean(fee), .by = item) |> count(flag),
  four_tables = lines |>
    inner_join(items, "item") |>
    inner_join(patients, "patient") |>
    inner_join(regions, "region") |>
    mutate(year = year(served)) |>
    summarise(fee = sum(fee), .by = c(state, kind, year, sex)),
  filtered_joins = lines |>
    inner_join(select(visits, visit, status), "visit") |>
    inner_join(patients, "patient") |>
    inner_join(regions, "region") |>
    filter(state == "State 3", status == "moved") |>
    summarise(fee = sum(fee), .by = region),
  last_90_days = patients |>
    filter(!is.na(died)) |>
    mutate(from = died - 90L) |>
    inner_join(lines, join_by(patient, from <= served, died >= served)) |>
    summarise(fee = sum(fee), .by = sex),
  never_moved = patients |> anti_join(filter(visits, status == "moved"), "patient"),
  visit_totals = visits |>
    left_join(summarise(lines, fee = sum(fee), .by = visit), "visit") |>
    summarise(fee = mean(fee), .by = status),
  running_total = lines |>
    summarise(fee = sum(fee), .by = c(patient, served)) |>
    group_by(patient) |>
    window_order(served) |>
    filter(cumsum(fee) > 4500.005),
  filtered_copy = lines |> filter(flag == "A") |> mutate(year = year(served))
)

run <- function(query, tool, paths) {
  options(keyplyr.threads = 2, keyplyr.progress = FALSE, warn = -1)
  packages <- c("dplyr", "lubridate", "dbplyr", "duckdb", "keyplyr")
  lapply(packages, library, character.only = TRUE)
  connection <- DBI::dbConnect(duckdb::duckdb(config = list(threads = "2")))
  result <- tempfile(fileext = ".parquet")
  quoted <- \(path) DBI::dbQuoteString(connection, path)
  built <- \(open) ungroup(eval(query, lapply(paths[names(paths) %in% all.vars(query)], open)))
  time <- if (tool == "keyplyr") {
    system.time(sink_parquet(built(scan_parquet), result))
  } else {
    text <- sql_render(built(\(path) tbl(connection, sql(paste("FROM", quoted(path))))))
    system.time(DBI::dbExecute(connection, sprintf("COPY (%s) TO %s", text, quoted(result))))
  }
  rows <- DBI::dbGetQuery(connection, paste("FROM", quoted(result)))
  numbers <- Filter(Negate(is.character), rows[sort(names(rows))])
  sums <- vapply(numbers, \(column) sum(as.double(column), na.rm = TRUE), 0)
  list(seconds = time[["elapsed"]], answer = c(nrow(rows), sums))
}

arguments <- commandArgs(trailingOnly = TRUE)
folder <- c(arguments, tempfile())[[1]]
runs <- as.integer(c(arguments[-1], 3)[[1]])
paths <- stats::setNames(file.path(folder, paste0(names(tables), ".parquet")), names(tables))
dir.create(folder, showWarnings = FALSE)
connection <- DBI::dbConnect(duckdb::duckdb())
for (name in names(tables)[!file.exists(paths)]) {
  path <- DBI::dbQuoteString(connection, paths[[name]])
  DBI::dbExecute(connection, sprintf("COPY (SELECT %s) TO %s", tables[[name]], path))
}
DBI::dbDisconnect(connection)

ratios <- vapply(names(queries), function(name) {
  found <- lapply(c("keyplyr", "dbplyr"), function(tool) {
    done <- replicate(runs, callr::r(run, list(queries[[name]], tool, paths)), simplify = FALSE)
    list(seconds = stats::median(vapply(done, `[[`, 0, "seconds")), answer = done[[1]]$answer)
  })
  stopifnot(isTRUE(all.equal(found[[1]]$answer, found[[2]]$answer)))
  seconds <- vapply(found, `[[`, 0, "seconds")
  ratio <- seconds[[2]] / seconds[[1]]
  cat(sprintf("| %s | %.2f | %.2f | %.2g |\n", name, seconds[[1]], seconds[[2]], ratio))
  ratio
}, 0)
cat(sprintf("Median: %.2g times as fast as DuckDB\n", stats::median(ratios)))
