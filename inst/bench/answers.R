# Reduces a job's output to a few numbers, so that runs made at different times can be compared.
# DuckDB reads every tool's output, after the clock has stopped.

ask_duckdb <- function(query) {
  connection <- DBI::dbConnect(duckdb::duckdb())
  on.exit(DBI::dbDisconnect(connection, shutdown = TRUE))
  DBI::dbGetQuery(connection, query)
}

sql_text <- function(text) {
  DBI::dbQuoteString(DBI::ANSI(), text)
}

count_rows <- function(folder) {
  files <- sql_text(file.path(folder, "*.parquet"))
  ask_duckdb(sprintf("SELECT count(*) FROM read_parquet(%s)", files))[[1]]
}

# `answer` is the row count of a table, or the values of a one-row summary. `digest` is a sum of
# hashes of a table's rows, so it covers every value; a sorted table's rows include their position.
read_answer <- function(job, file) {
  from <- sprintf("FROM read_parquet(%s, file_row_number = true)", sql_text(file))
  table <- function(columns) {
    digest <- sprintf("hex(sum(hash(%s) >> 16))", columns)
    found <- ask_duckdb(paste("SELECT count(*),", digest, from))
    list(answer = sprintf("%.0f", found[[1]]), digest = found[[2]])
  }
  summary <- function(...) {
    values <- unlist(ask_duckdb(paste("SELECT", toString(paste0(c(...), "::DOUBLE")), from)))
    list(answer = paste(sprintf("%.15g", values), collapse = " "), digest = "")
  }
  # A step of the study: its count and the sum of each double, and a digest of the other columns.
  step <- function() {
    columns <- ask_duckdb(sprintf("DESCRIBE FROM read_parquet(%s)", sql_text(file)))
    columns <- columns[order(columns$column_name), ]
    names <- DBI::dbQuoteIdentifier(DBI::ANSI(), columns$column_name)
    is_measure <- columns$column_type == "DOUBLE"
    sums <- summary("count(*)", sprintf("coalesce(sum(%s), 0)", names[is_measure]))
    others <- table(toString(sprintf("%s::VARCHAR", names[!is_measure])))
    list(answer = sums$answer, digest = others$digest)
  }
  payroll <- "synthetic_aeuid, week_ending::DATE, abn_hash_trunc"
  switch(job,
    switch = table(paste(payroll, ", prev_employer")),
    ends = table("synthetic_aeuid, first_employer, last_employer, n::BIGINT"),
    sort = table(paste(payroll, ", gross_pay, file_row_number")),
    rolling = , running = , decay = summary("n"),
    asof = summary("matched", "fees"),
    lookback = summary("claims", "most"),
    split = summary("pieces", "fee_days"),
    overlay = summary("pieces", "days", "row_days"),
    skew = summary("known", "days", "n"),
    step()
  )
}
