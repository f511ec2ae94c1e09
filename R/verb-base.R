# Base R's generics, as they work on a data frame.

#' @export
length.keyplyr_tbl <- function(x) {
  length(column_names(x))
}

#' @export
unique.keyplyr_tbl <- function(x, incomparables = FALSE, ...) {
  check_no_dots(...)
  if (!isFALSE(incomparables)) {
    stop_argument(incomparables, "`FALSE`", "incomparables", current_env())
  }
  distinct(x)
}

#' @exportS3Method stats::na.omit
na.omit.keyplyr_tbl <- function(object, ...) {
  check_no_dots(...)
  # Unlike `drop_na()`, it asks `is.na()`, and so drops the values that SPSS declares missing.
  scope <- window_scope(object, character(), current_env())
  complete_rows(object, column_names(object), current_env(), function(column) {
    expr_call("!", is_missing_value(column, scope))
  })
}

#' @export
subset.keyplyr_tbl <- function(x, subset = TRUE, select = tidyselect::everything(), ...) {
  check_no_dots(...)
  # Unlike `filter()`, it doesn't look at groups.
  rows <- with_windows(filter(without_windows(x), {{ subset }}), x)
  reshaped(rows, chosen_names(x, enquo(select), current_env()))
}

#' @export
rbind.keyplyr_tbl <- function(..., deparse.level = 1) { # nolint: object_name.
  tables <- lapply(Filter(Negate(is.null), list(...)), as_lazy, "...", current_env())
  Reduce(union_all, tables)
}
