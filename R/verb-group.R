# Keys.

#' @importFrom dplyr group_by
#' @export
group_by.keyplyr_tbl <- function(.data, ..., .add = FALSE,
                                 .drop = group_by_drop_default(.data)) {
  check_bool(.add)
  check_bool(.drop)
  quos <- capture_dots(...)
  warn_of_misspelt(quos, c(".add", ".drop"), .data)
  computed <- computed_columns(without_windows(.data), quos, current_env())
  x <- without_rowwise(with_windows(computed$table, .data))
  x[c("keeps_empty", "emptied")] <- list(!.drop, NULL)
  x$groups <- unique(c(if (.add) .data$groups, computed$names))
  check_keys(x, x$groups, current_env())
  x
}

#' @importFrom dplyr ungroup
#' @export
ungroup.keyplyr_tbl <- function(x, ...) {
  x <- without_rowwise(x)
  x$emptied <- NULL
  if (...length() > 0L) {
    x$groups <- setdiff(x$groups, chosen_names(x, expr(c(...)), current_env()))
    return(x)
  }
  x[c("groups", "order", "frame", "warn_ties")] <- list(character(), list(), NULL, TRUE)
  keep_columns(x, column_names(x))
}

#' @importFrom dplyr group_vars
#' @export
group_vars.keyplyr_tbl <- function(x) {
  x$groups
}

#' @importFrom dplyr groups
#' @export
groups.keyplyr_tbl <- function(x) {
  syms(x$groups)
}

#' @importFrom dplyr group_keys
#' @export
group_keys.keyplyr_tbl <- function(.tbl, ...) {
  check_no_dots(...)
  collect_rows(key_table(.tbl, current_env()), current_env())
}

#' @importFrom dplyr group_size
#' @export
group_size.keyplyr_tbl <- function(x) {
  pull(tally(x))
}

#' @importFrom dplyr n_groups
#' @export
n_groups.keyplyr_tbl <- function(x) {
  pull(tally(key_table(x, current_env())))
}

#' @importFrom dplyr group_modify
#' @export
group_modify.keyplyr_tbl <- function(.data, .f, ..., .keep = FALSE) {
  check_bool(.keep)
  keys <- .data$groups
  if (length(keys) == 0L || !group_by_drop_default(.data)) {
    abort_keyplyr(
      "{.fn group_modify} needs a table that is grouped, with {.code .drop = TRUE}.", "unsupported"
    )
  }
  .f <- with_error_class(as_function(.f), "argument", current_env())
  x <- map_keys(.data, function(rows) {
    group_modify(dplyr::grouped_df(rows, keys), .f, ..., .keep = .keep)
  })
  x$groups <- keys
  x
}

# One row for each group.
key_table <- function(x, call) {
  ungroup(with_empty_groups(x, function(x) key_values(x, x$groups, call), call))
}

# The distinct rows of some columns, in the order of their values.
key_values <- function(x, keys, call) {
  x <- ungroup(x)
  x$groups <- by_first_row(keys, FALSE)
  ungroup(summarise_by(x, list(), call))
}

check_keys <- function(x, keys, call) {
  add_steps(x, list(step("order", over = list(keys = I(keys)))), call)
}

# As in dplyr, the expressions of `group_by()` and `arrange()` see the table ungrouped.
without_windows <- function(x) {
  x[c("groups", "frame")] <- list(character(), NULL)
  without_rowwise(x)
}

with_windows <- function(x, from) {
  x[c("groups", "frame")] <- list(from$groups, from$frame)
  x$keeps_empty <- from$keeps_empty
  class(x) <- class(from)
  x
}

# The table with the keys of `.by`, which a verb uses for itself and then removes.
group_for_verb <- function(x, by, call, arg = ".by") {
  if (quo_is_null(by)) {
    return(x)
  }
  if (length(x$groups) > 0L || is_rowwise(x)) {
    abort_keyplyr("Can't use {.arg {arg}} on a table that is grouped.", "argument", call = call)
  }
  x$groups <- by_first_row(chosen_names(x, by, call))
  x$keeps_empty <- FALSE
  x
}

# Marks keys whose groups dplyr has in the order of their first rows, and not of their values.
by_first_row <- function(keys, is_so = TRUE) {
  structure(keys, is_by = if (is_so) TRUE)
}

is_by_first_row <- function(keys) {
  isTRUE(attr(keys, "is_by"))
}

# The keys and order, as the engine reads them.
grouping <- function(x, keys = x$groups) {
  list(
    keys = I(enc2utf8(keys)), order = order_spec(x$order), warn_ties = x$warn_ties,
    has_window_order = length(x$order) > 0L
  )
}

order_spec <- function(order) {
  lapply(order, function(term) term[names(term) != "label"])
}
