# tidyr's verbs for missing values.

# The method for `tidyr::fill()`.
fill_keyplyr <- function(data, ..., .by = NULL, .direction = c("down", "up", "downup", "updown")) {
  call <- current_env()
  .direction <- match_choice(.direction, c("down", "up", "downup", "updown"))
  check_not_rowwise(data, "fill", call)
  x <- group_for_verb(data, enquo(.by), call)
  columns <- setdiff(chosen_names(x, expr(c(...)), call), x$groups)
  check_not_frames(x, columns, call)
  scope <- window_scope(x, x$groups, call)
  down <- function(value) {
    window_call(scope, fn_spec("last"), list(value, .filter = is_known(value)), running_frame)
  }
  first <- function(value, frame = NULL) {
    window_call(scope, fn_spec("first"), list(value, .filter = is_known(value)), frame)
  }
  up <- function(value) first(value, list(from = 0, to = Inf))
  or_else <- function(value, other) expr_call("if_else", is_known(value), value, other)
  # What going down leaves missing comes before the key's first value, so needs no backward pass.
  ways <- switch(.direction,
    down = list(down), up = list(up), downup = list(down, first), updown = list(up, down)
  )
  for (name in columns) {
    value <- expr_column(name)
    found <- lapply(ways, function(way) way(value))
    gather(scope, derive_step(name, Reduce(or_else, found, value, right = TRUE)))
  }
  keep_columns(add_steps(data, scope$windows$steps, call), column_names(data))
}

#' @exportS3Method tidyr::drop_na
drop_na.keyplyr_tbl <- function(data, ...) { # nolint: object_name.
  call <- current_env()
  columns <- if (...length() == 0L) column_names(data) else chosen_names(data, expr(c(...)), call)
  complete_rows(data, columns, call)
}

check_not_frames <- function(x, columns, call) {
  for (name in names(Filter(is.data.frame, table_ptype(x)[columns]))) {
    abort_keyplyr(
      "Can't look for missing values inside {.code {name}}, which is a data frame.", "unsupported",
      call = call
    )
  }
}

complete_rows <- function(x, columns, call, test = is_known) {
  check_not_frames(x, columns, call)
  known <- lapply(lapply(columns, expr_column), test)
  add_steps(x, list(step("filter", expr = expr_all(known))), call)
}

#' @exportS3Method tidyr::replace_na
replace_na.keyplyr_tbl <- function(data, replace = list(), ...) { # nolint: object_name.
  check_no_dots(...)
  replace_missing(data, replace, NULL, "replace", current_env())
}

# Fills the columns that `values` names, in the rows where `only` holds if that is given.
replace_missing <- function(x, values, only, arg, call) {
  if (!vctrs::obj_is_list(values)) {
    stop_argument(values, "a named list", arg, call)
  }
  names <- intersect(names(values), column_names(x))
  exprs <- lapply(names, function(name) {
    column <- expr_column(name)
    value <- fill_value(values[[name]], paste0(arg, "$", name), call)
    filled <- expr_call("replace_na", column, value)
    if (is.null(only)) filled else expr_call("if_else", only, filled, column)
  })
  add_steps(x, derive_steps(names, exprs), call)
}

fill_value <- function(value, arg, call) {
  if (length(value) != 1L) {
    stop_argument(value, "one value", arg, call)
  }
  expr_literal(value, call)
}
