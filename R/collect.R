#' Bring a lazy table's rows to R, or to another package
#'
#' @description
#' * `collect()` runs the query and gives a tibble, grouped if the table is. `as.data.frame()`
#'   and `as_tibble()` do the same without the groups. `ggplot()`, `lm()` and `write.csv()`
#'   collect a lazy table that they are given, so summarise it first. readr's writers take only
#'   data frames. In a large result, R's strings are made when a text column is first used, so
#'   that use takes longer than later ones.
#' * `pull()` gives one column, and reads only what that needs.
#' * `nrow()` runs a query if the files' footers don't give the count. `dim()` gives `NA` then.
#' * `head()` and `tail()` are lazy. After a window or a sort `head()` still reads all the input,
#'   because the last row read may belong first. It takes the rows as they
#'   [come out][keyplyr-translations], or after an `arrange()` those that dplyr would take.
#' * [nanoarrow::as_nanoarrow_array_stream()] hands the rows to arrow or DuckDB without holding
#'   them. Rows that have been handed over can't be taken back, so a query that relies on the order
#'   of its files first runs once to prove it. `arrow::as_record_batch_reader()` and
#'   `arrow::as_arrow_table()` take a lazy table too.
#'
#' @param x,.data A lazy table.
#' @param ... Must be empty.
#' @param var,name Columns, as in [dplyr::pull()].
#' @param n The number of rows.
#' @param schema Must be `NULL`.
#' @returns A tibble, a vector, a lazy table or a `nanoarrow_array_stream`.
#' @seealso [sink_parquet()] for a result that is too big for memory.
#' @importFrom dplyr collect
#' @export
#' @examples
#' cars <- as_keyplyr(mtcars)
#' cars |> head(3) |> dplyr::collect()
#' dplyr::pull(cars, mpg)
#' as.data.frame(nanoarrow::as_nanoarrow_array_stream(head(cars, 3)))
collect.keyplyr_tbl <- function(x, ...) {
  check_no_dots(...)
  dplyr::grouped_df(collect_rows(x, current_env()), x$groups, group_by_drop_default(x))
}

collect_rows <- function(x, call) {
  free_unused_text()
  reply <- run_query(
    x, "collect",
    int64_as_double = option_int64_as_double(call), most_bytes = floor(machine()$memory / 2),
    call = call
  )
  from_storage(reply$vectors, reply$value, call, may_wait = reply$value$rows >= lazy_text_rows())
}

# From this many rows, the strings of a text column are made when they are first used.
lazy_text_rows <- function() {
  2^16
}

# Until then the text is in the engine's memory, so R feels no need to collect columns that are no
# longer used. It is asked to whenever that memory has doubled.
free_unused_text <- function() {
  if (.Call(wrap__waiting_bytes) > max(2 * the$text_bytes, 2^28)) {
    gc(verbose = FALSE)
    the$text_bytes <- NULL
  }
  the$text_bytes <- min(the$text_bytes, .Call(wrap__waiting_bytes))
}

#' @export
as.data.frame.keyplyr_tbl <- function(x, ...) {
  as.data.frame(collect_rows(x, current_env()), ...)
}

#' @importFrom tibble as_tibble
#' @export
as_tibble.keyplyr_tbl <- function(x, ...) {
  as_tibble(collect_rows(x, current_env()), ...)
}

#' @rdname collect.keyplyr_tbl
#' @importFrom dplyr pull
#' @export
pull.keyplyr_tbl <- function(.data, var = -1, name = NULL, ...) {
  check_no_dots(...)
  name <- enquo(name)
  var <- pulled_name(.data, enquo(var), current_env())
  name <- if (!quo_is_null(name)) pulled_name(.data, name, current_env())
  rows <- collect_rows(keep_columns(.data, unique(c(var, name))), current_env())
  if (is.null(name)) rows[[var]] else set_names(rows[[var]], rows[[name]])
}

#' @rdname collect.keyplyr_tbl
#' @importFrom utils head
#' @export
head.keyplyr_tbl <- function(x, n = 6L, ...) {
  check_no_dots(...)
  check_number(n, min = 0, whole = TRUE, infinite = TRUE)
  head_in_order(x, n, if (isTRUE(x$is_arranged)) "arranged" else "present", current_env())
}

head_in_order <- function(x, n, order, call) {
  add_steps(x, list(step("head", n = min(n, 2^53), order = order)), call)
}

#' @rdname collect.keyplyr_tbl
#' @importFrom utils tail
#' @export
tail.keyplyr_tbl <- function(x, n = 6L, ...) {
  check_no_dots(...)
  check_number(n, whole = TRUE, infinite = TRUE)
  # Like `head()`, it takes no notice of the groups.
  rows <- without_windows(x)
  name <- hidden_name("_place")
  rows <- add_steps(rows, list(step("number", name = name)), current_env())
  rows$order <- c(list(list(name = name, descending = FALSE)), x$order)
  rows <- slice_tail(rows, n = n)
  rows$order <- x$order
  keep_columns(with_windows(rows, x), column_names(x))
}

#' @exportS3Method ggplot2::fortify
fortify.keyplyr_tbl <- function(model, data, ...) { # nolint: object_name.
  collect(model)
}

#' @rdname collect.keyplyr_tbl
#' @importFrom nanoarrow as_nanoarrow_array_stream
#' @export
as_nanoarrow_array_stream.keyplyr_tbl <- function(x, ..., schema = NULL) {
  check_no_dots(...)
  if (!is.null(schema)) {
    stop_argument(schema, "`NULL`", "schema", current_env())
  }
  # A difftime leaves as a duration, to which its units no longer apply.
  columns <- x$schema[schema_names(x$schema) %in% column_names(x)]
  labels <- r_metadata(Filter(function(column) !is_difftime_type(column$type), columns))
  x <- for_stream(x, current_env())
  stream <- run_query(x, "stream", r_metadata = labels, call = current_env())$stream
  if (length(x$keep) == 0L) {
    return(stream)
  }
  # The finalizer holds the table, and so its temporary files, until the stream is released.
  nanoarrow::array_stream_set_finalizer(stream, function() x$keep)
}

#' @exportS3Method arrow::as_record_batch_reader
as_record_batch_reader.keyplyr_tbl <- function(x, ...) { # nolint: object_name, object_length.
  arrow::as_record_batch_reader(as_nanoarrow_array_stream(x, ...))
}

#' @exportS3Method arrow::as_arrow_table
as_arrow_table.keyplyr_tbl <- function(x, ..., schema = NULL) { # nolint: object_name.
  arrow::as_arrow_table(arrow::as_record_batch_reader(x, ...), schema = schema)
}
