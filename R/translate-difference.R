# The units of a difference of times, which R chooses from the least of a key's values.
#
# Inside an expression the engine counts such a difference in seconds, and refuses any call that
# could tell. As a column it must have R's units.

# An expression that is to be a column. If it is such a difference, a query finds its units.
with_chosen_units <- function(expr, scope) {
  if (may_be_duration(expr, scope)) {
    stop_untranslated(scope, "A duration can't be a column. Use `as.numeric()` on it.")
  }
  if (!is_auto_difference(expr, scope) || has_moving_frame(scope)) {
    return(expr)
  }
  in_units <- function(units) call_with_options("difftime", !!!expr$call$args[1:2], units)
  in_units(chosen_units(call_with_options("as.double", in_units("secs")), scope))
}

is_auto_difference <- function(expr, scope) {
  args <- expr[["call"]]$args
  if (identical(expr[["call"]]$name, "difftime")) {
    return(identical(args[[3]], expr_literal("auto")))
  }
  identical(expr[["call"]]$name, "-") && length(args) == 2L &&
    any(vapply(scope$table$schema, function(column) is_datetime_type(column$type), NA)) &&
    is_datetime_type(args[[2]]$literal$type %||% type_of(args[[2]], scope)) &&
    is_datetime_type(type_of(args[[1]], scope))
}

is_datetime_type <- function(type) {
  storage_name(type$data) == "Timestamp"
}

# In a slide, R would choose for each frame.
has_moving_frame <- function(scope) {
  frames <- lapply(scope$windows$steps, function(step) step[["window"]]$call$frame)
  length(compact(frames)) > 0L
}

# dplyr joins keys whose units differ in seconds.
chosen_units <- function(seconds, scope) {
  keys <- if (!scope$is_summary) lapply(unname(scope$over$keys), expr_column)
  sizes <- probe_table(c(list(expr_call("abs", seconds)), keys), scope)
  size <- sym("value1")
  if (!scope$is_summary) {
    by <- column_names(sizes)[-1]
    sizes <- summarise(sizes, value1 = min(!!size, na.rm = TRUE), .by = tidyselect::all_of(by))
  }
  limits <- c(secs = 0, mins = 60, hours = 3600, days = 86400, secs = Inf)
  places <- transmute(sizes, place = findInterval(dplyr::coalesce(!!size, 0), !!unname(limits)))
  places <- distinct_values(expr_column("place"), window_scope(places, character(), scope$call))
  if (length(places) == 1L) names(limits)[[places]] else "secs"
}

# Whether code may be such a difference, whose units would change with the rows that R is given.
may_subtract_times <- function(quo, scope) {
  may_be_time <- function(side) {
    if (!needs_engine(side, scope)) {
      return(inherits(steady_value(side, scope), "POSIXt"))
    }
    named <- named_columns(list(side), code_reach(list(side), scope$columns), scope)
    any(vapply(named, function(name) is_datetime_type(column_type(scope$table, name)), NA))
  }
  quo_is_call(quo, "-", n = 2L) && all(vapply(call_arguments(quo), may_be_time, NA))
}
