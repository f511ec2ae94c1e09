#' Look at a lazy table and its plan
#'
#' @description
#' `print()` and `glimpse()` show the first rows if they can be had by reading no more than half a
#' million. Otherwise they show the columns and the steps.
#'
#' `explain()` shows the plan, last step first, with the strategy for each input that must be put
#' in key order and the reason for it. It reads footers and a few thousand keys. Constants are
#' shown by their type alone.
#'
#' With `analyze = TRUE` it runs the query, drops the result, and gives three figures for each step:
#' the rows that it gave, its time on all threads without that of the steps below it, and the most
#' memory that it held for sorted rows and hash tables. The last line says for how much of the run
#' only one task could work, which more threads would not shorten. More than one attempt means that
#' the data was not as the first plan assumed; the steps shown are those of the last.
#'
#' @param x A lazy table.
#' @param n The number of rows to show.
#' @param width The width of the output.
#' @param ... Not used.
#' @param analyze Whether to run the query and show what each step cost. It can't be on workers.
#' @returns `x`, invisibly.
#' @importFrom dplyr explain
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' pay <- as_keyplyr(tibble(id = c(1, 2, 1, 2), gross = c(5, 6, 8, 7)))
#' changes <- mutate(pay, change = gross - lag(gross), .by = id)
#' changes
#' explain(changes)
#' explain(changes, analyze = TRUE)
#'
#' # Rows that are stored in key order need no sort
#' path <- tempfile(fileext = ".parquet")
#' sorted <- pay |> arrange(id) |> sink_parquet(path)
#' sorted |> mutate(change = gross - lag(gross), .by = id) |> explain()
#' unlink(path)
explain.keyplyr_tbl <- function(x, ..., analyze = FALSE) {
  check_bool(analyze)
  request <- if (analyze) "analyse" else "explain"
  steps <- as.character(run_query(x, request, call = current_env())$steps)
  in_r <- unique(unlist(attributes_in(table_query(x), "ran_in_r")))
  writeLines(c(refresh_lines(x, current_env()), steps, in_r))
  invisible(x)
}

#' @rdname explain.keyplyr_tbl
#' @export
print.keyplyr_tbl <- function(x, ..., n = 10, width = NULL) {
  check_number(n, min = 0, max = 1e6, whole = TRUE)
  rows <- preview(x, n + 1, current_env())
  shown <- head(rows %||% table_ptype(x), n)
  body <- format(shown, n = n, width = width)[-1]
  if (is.null(rows)) {
    body <- c(column_list(x, width), subtle(not_run(x)))
  } else if (nrow(rows) > n) {
    body <- c(body, subtle("More rows follow."))
  }
  writeLines(c(subtle(heading(x)), body))
  invisible(x)
}

#' @rdname explain.keyplyr_tbl
#' @importFrom pillar glimpse
#' @export
glimpse.keyplyr_tbl <- function(x, width = NULL, ...) {
  rows <- preview(x, 30, current_env())
  body <- utils::capture.output(glimpse(rows %||% table_ptype(x), width = width))[-(1:2)]
  writeLines(c(subtle(heading(x)), body, if (is.null(rows)) subtle(not_run(x))))
  invisible(x)
}

#' @importFrom utils str
#' @export
str.keyplyr_tbl <- function(object, ...) {
  writeLines(c(heading(object), column_list(object, NULL)))
}

# The first rows, or `NULL` if they would take long. Warnings wait for a real run.
preview <- function(x, n, call) {
  reply <- suppressMessages(suppressWarnings(
    run_query(x, "preview", int64_as_double = option_int64_as_double(call), n = n, call = call)
  ))
  if (!is.null(reply)) from_storage(reply$vectors, reply$value, call)
}

subtle <- function(lines) {
  pillar::style_subtle(paste("#", lines))
}

heading <- function(x) {
  size <- dim(x)
  rows <- if (is.na(size[[1]])) "??" else big_number(size[[1]])
  ordered <- vapply(x$order, function(by) {
    if (by$descending) paste0("desc(", by$label, ")") else by$label
  }, "")
  frame <- x$frame
  c(
    paste("A keyplyr table:", rows, cli::symbol$times, size[[2]]),
    if (length(x$groups) > 0L) paste("Groups:", toString(x$groups)),
    if (is_rowwise(x)) "Row-wise",
    if (length(ordered) > 0L) paste("Window order:", toString(ordered)),
    if (!is.null(frame)) {
      paste(if (frame$is_range) "Window range:" else "Window frame:", frame$from, "to", frame$to)
    }
  )
}

column_list <- function(x, width) {
  types <- vapply(table_ptype(x), function(ptype) as.character(pillar::type_sum(ptype)), "")
  columns <- paste0(names(types), "\u00a0<", types, ">", collapse = ", ")
  gsub("\u00a0", " ", strwrap(columns, width %||% getOption("width")), fixed = TRUE)
}

not_run <- function(x) {
  unsaid <- c("select", "order", "number", "steady_number", "place", "put_back")
  kinds <- setdiff(vapply(x$steps, names, ""), unsaid)
  c(
    if (length(kinds) > 0L) paste("Steps:", toString(kinds)),
    "Showing rows needs a pass over the data: see `explain()`, `collect()` or `sink_parquet()`."
  )
}
