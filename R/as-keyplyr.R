#' Make a lazy table from a data frame, a database or an Arrow stream
#'
#' A data frame stays in R's memory, and queries read it there. An Arrow stream can be read only
#' once, so it is read now, a few batches at a time, into temporary parquet files that are removed
#' with the table.
#'
#' # Databases
#'
#' A dbplyr table or a DBI result is also read now, with [DBI::dbFetch()], in pieces that fit
#' `keyplyr.memory`. Unless they are few, its rows go to such files. They are the rows and types
#' that [dplyr::collect()] would give, and stay the same whatever then happens to the database or
#' the connection. As with `collect()`, groups are kept and a window order is not. Filter and select
#' first, so that less is fetched.
#'
#' A result gives the rows that have not been fetched yet, and is left for you to clear. Some
#' drivers, DuckDB's among them, load a whole result when its query is sent. So for DuckDB give a
#' dbplyr table, such as `tbl(con, sql(query))`: its rows wait in a temporary table of the database.
#'
#' @param x A data frame, a dbplyr table, the result of [DBI::dbSendQuery()], or anything that
#'   [nanoarrow::as_nanoarrow_array_stream()] takes, such as an arrow table. A grouped table keeps
#'   its groups.
#' @returns A lazy table.
#' @export
#' @examples
#' as_keyplyr(mtcars) |> dplyr::filter(cyl == 6) |> dplyr::collect()
as_keyplyr <- function(x) {
  as_lazy(x, "x", current_env())
}

as_lazy <- function(x, arg, call) {
  if (is_lazy(x)) {
    return(x)
  }
  if (is.data.frame(x)) {
    table <- to_storage(x, call)
    result <- lazy_in_memory(table, table$schema, nrow(x))
    result$groups <- dplyr::group_vars(x)
    result$keeps_empty <- !dplyr::group_by_drop_default(x)
    return(if (inherits(x, "rowwise_df")) dplyr::rowwise(result) else result)
  }
  if (inherits(x, "tbl_sql")) {
    return(store_sql_table(x, call))
  }
  if (inherits(x, "DBIResult")) {
    return(store_result(x, call))
  }
  is_arrow <- function(class) {
    home <- asNamespace("nanoarrow")
    !is.null(utils::getS3method("as_nanoarrow_array_stream", class, optional = TRUE, envir = home))
  }
  if (!is.object(x) || !any(vapply(class(x), is_arrow, NA))) {
    stop_argument(x, "a data frame, a database table or an Arrow stream", arg, call)
  }
  store_stream(nanoarrow::as_nanoarrow_array_stream(x), call)
}

lazy_in_memory <- function(table, schema, rows) {
  the$tables_made <- (the$tables_made %||% 0) + 1
  id <- hash(list(the$tables_made, Sys.getpid(), Sys.time()))
  source <- list(table = list(id = id, schema = schema, rows = rows))
  new_lazy(source, schema, tables = set_names(list(table), id))
}

store_stream <- function(stream, call) {
  arrow_schema <- from_stream(stream$get_schema(), call)
  on.exit(stream$release())
  schema_of <- function(arrays) {
    batches <- nanoarrow::basic_array_stream(arrays, arrow_schema, validate = FALSE)
    schema <- or_raise(.Call(wrap__stream_schema, stream_address(batches)), call)$schema
    with_r_metadata(schema, arrow_schema$metadata[["r"]])
  }
  schema <- schema_of(list())
  warn_of_no_zone(schema, "Cast it to a type with a zone first.")
  has_factors <- any(vapply(schema, function(column) is.list(column$type$class), NA))
  most_bytes <- min(option_memory(call) / 8, 2^27)
  next_array <- function() from_stream(stream$get_next(arrow_schema), call)
  store_pieces(call, function() {
    arrays <- list()
    bytes <- 0
    while (bytes < most_bytes && !is.null(array <- next_array())) {
      arrays <- c(arrays, list(array))
      bytes <- bytes + array_bytes(array)
    }
    rows <- sum(vapply(arrays, function(array) as.double(array$length), 0))
    table <- list(arrays = arrays, arrow_schema = arrow_schema)
    # A factor's levels are in its arrays, and the scan unites those of all the pieces.
    columns <- if (has_factors) schema_of(arrays) else schema
    list(table = lazy_in_memory(table, columns, rows), is_last = bytes < most_bytes)
  })
}

from_stream <- function(value, call) {
  withCallingHandlers(value, error = function(cause) {
    abort_keyplyr("Can't read the Arrow stream.", "io", parent = cause, call = call)
  })
}

array_bytes <- function(array) {
  own <- vapply(array$buffers, function(buffer) as.double(buffer$size_bytes), 0)
  sum(own, vapply(array$children, array_bytes, 0), 1024)
}

# Writes each `table` that `next_piece()` gives until one `is_last`, and scans them as one.
store_pieces <- function(call, next_piece) {
  folder <- temporary_folder(call)
  is_stored <- FALSE
  on.exit(if (!is_stored) remove_folder(folder))
  files <- character()
  repeat {
    piece <- next_piece()
    if (!is.null(piece$table)) {
      path <- file.path(folder$path, sprintf("part-%d.parquet", length(files)))
      files <- c(files, write_query(piece$table, path, call = call))
    }
    if (piece$is_last) {
      break
    }
  }
  result <- open_parquet(files, call)
  result$keep <- list(folder)
  is_stored <- TRUE
  result
}
