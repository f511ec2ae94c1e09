# A database's rows as a lazy table. They are fetched once, in pieces that fit the budget, so every
# later reading gives the same rows in the same order.

store_sql_table <- function(x, call) {
  con <- dbplyr::remote_con(x)
  query <- from_database(dbplyr::db_sql_render(con, x), call)
  result <- if (inherits(con, "duckdb_connection")) {
    store_duckdb_query(con, query, call)
  } else {
    sent <- from_database(DBI::dbSendQuery(con, query), call)
    on.exit(DBI::dbClearResult(sent))
    store_result(sent, call)
  }
  result$groups <- intersect(dplyr::group_vars(x), column_names(result))
  result
}

store_result <- function(result, call) {
  is_done <- function() from_database(DBI::dbHasCompleted(result), call)
  if (is_done() && isTRUE(DBI::dbGetRowCount(result) > 0)) {
    abort_keyplyr(
      c("The rows of this result have been fetched already.", i = "Send the query again."),
      "argument",
      call = call
    )
  }
  store_fetched(call, function(n) {
    list(rows = from_database(DBI::dbFetch(result, n = n), call), is_last = is_done())
  })
}

# duckdb's driver copies a whole result to R as soon as the query is sent. So the result goes to a
# temporary table, which DuckDB can spill, and each piece is a query of its own.
store_duckdb_query <- function(con, query, call) {
  name <- basename(tempfile("keyplyr_"))
  create <- "CREATE TEMPORARY TABLE %1$s AS SELECT row_number() OVER () AS %1$s, * FROM (\n%2$s\n)"
  from_database(DBI::dbExecute(con, sprintf(create, name, query)), call)
  on.exit(try(DBI::dbExecute(con, paste("DROP TABLE", name)), silent = TRUE))
  select <- "SELECT * EXCLUDE (%1$s) FROM %1$s WHERE %1$s BETWEEN %2$.0f AND %3$.0f ORDER BY %1$s"
  done <- 0
  store_fetched(call, function(n) {
    piece <- sprintf(select, name, done + 1, done + n)
    rows <- from_database(DBI::dbGetQuery(con, piece, n = n), call)
    done <<- done + n
    list(rows = rows, is_last = nrow(rows) < n)
  })
}

# Stores the `rows` that `fetch(n)` gives, until one piece `is_last`.
store_fetched <- function(call, fetch) {
  store <- piece_store(NULL, list(), call)
  on.exit(store$discard())
  # Nothing says how wide rows are, so the first pieces are small.
  n <- 256
  repeat {
    piece <- fetch(n)
    if (anyDuplicated(names(piece$rows))) {
      abort_keyplyr(
        c("The query gives two columns the same name.", i = "Name them apart with {.code AS}."),
        "column",
        call = call
      )
    }
    bytes <- store$add(tibble::as_tibble(piece$rows, .name_repair = "minimal"))
    if (piece$is_last || nrow(piece$rows) == 0L) {
      return(store$finish())
    }
    n <- max(min(8 * n, 2^20, floor(nrow(piece$rows) * piece_bytes(call) / bytes)), 1)
  }
}

from_database <- function(value, call) {
  withCallingHandlers(value, error = function(cause) {
    abort_keyplyr("Can't fetch the rows from the database.", "io", parent = cause, call = call)
  })
}
