# From columns to rows.

# nolint start: object_name_linter, object_length_linter.

#' @rdname keyplyr-pivots
#' @exportS3Method tidyr::pivot_longer
pivot_longer.keyplyr_tbl <- function(data, cols, ..., cols_vary = "fastest", names_to = "name",
                                     names_prefix = NULL, names_sep = NULL, names_pattern = NULL,
                                     names_ptypes = NULL, names_transform = NULL,
                                     names_repair = "check_unique", values_to = "value",
                                     values_drop_na = FALSE, values_ptypes = NULL,
                                     values_transform = NULL) {
  call <- current_env()
  check_no_dots(...)
  cols_vary <- match_choice(cols_vary, c("fastest", "slowest"))
  check_bool(values_drop_na)
  cols <- chosen_names(data, enquo(cols), call, allow_empty = FALSE)
  # tidyr pivots one row that holds the columns' own names, which shows where each value goes.
  row <- tibble::new_tibble(as.list(set_names(cols)), nrow = 1L)
  spec <- with_error_class(kind = "argument", call = call, tidyr::build_longer_spec(
    row, tidyselect::everything(),
    names_to = names_to, values_to = values_to, names_prefix = names_prefix, names_sep = names_sep,
    names_pattern = names_pattern, names_ptypes = names_ptypes, names_transform = names_transform
  ))
  layout <- with_error_class(
    tidyr::pivot_longer_spec(row, spec, names_repair = "minimal"), "argument", call
  )
  is_value <- seq_along(layout) > length(layout) - length(unique(spec$.value))
  value_names <- names(layout)[is_value]
  transforms <- for_each_column(values_transform, value_names, "values_transform", call)
  ptypes <- for_each_column(values_ptypes, value_names, "values_ptypes", call)

  made <- hidden_name("_long", seq_along(layout))
  index <- hidden_name("_index")
  scope <- window_scope(without_windows(data), character(), call)
  values <- unname(Map(layout[is_value], value_names, made[is_value], f = function(from, name, to) {
    is_there <- !is.na(from)
    from[is_there] <- long_sources(from[is_there], transforms[[name]], ptypes[[name]], scope)
    list(name = to, from = I(enc2utf8(from)))
  }))
  labels <- lapply(layout[!is_value], function(key) {
    expr_call("lookup", expr_column(index), expr_literal(key, call))
  })
  known <- lapply(lapply(made[is_value], expr_column), is_known)
  x <- add_steps(without_rowwise(data), call = call, c(
    scope$windows$steps,
    list(repeat_step(index, longer = list(count = nrow(layout), values = values))),
    if (values_drop_na) list(step("filter", expr = expr_any(known))),
    if (cols_vary == "slowest") list(sort_step(index)),
    derive_steps(made[!is_value], labels),
    # The engine then has only a few columns to describe.
    list(select_step(union(setdiff(schema_names(data$schema), cols), made)))
  ))
  kept <- setdiff(column_names(data), cols)
  reshaped(x, c(kept, made), repaired_names(c(kept, names(layout)), names_repair, call), call)
}

#' @exportS3Method tidyr::gather
gather.keyplyr_tbl <- function(data, key = "key", value = "value", ..., na.rm = FALSE,
                               convert = FALSE, factor_key = FALSE) {
  call <- current_env()
  check_bool(convert)
  check_bool(factor_key)
  names <- with_error_class(c(as_name(ensym(key)), as_name(ensym(value))), "argument", call)
  cols <- setdiff(column_names(data), names)
  cols <- if (...length() == 0L) cols else chosen_names(data, expr(c(...)), call)
  if (length(cols) == 0L) {
    return(data)
  }
  as_key <- function(key) {
    if (convert) {
      return(utils::type.convert(key, as.is = TRUE))
    }
    if (factor_key) factor(key, key) else key
  }
  # Beside text, plain values and factors become text.
  ptypes <- unique(as.list(table_ptype(data)[cols]))
  is_text <- vapply(ptypes, function(it) is.character(it) || is.factor(it), NA)
  to_text <- length(ptypes) > 1L && any(is_text) && !any(vapply(ptypes[!is_text], is.object, NA))
  # Labels that differ are dropped, not combined.
  to_codes <- length(ptypes) > 1L && any(vapply(ptypes, inherits, NA, "haven_labelled"))
  pivot_longer.keyplyr_tbl(
    data, tidyselect::all_of(cols),
    cols_vary = "slowest", names_to = names[[1]], names_transform = as_key,
    values_to = names[[2]], values_drop_na = na.rm,
    values_transform = if (to_text) as.character else if (to_codes) as.vector
  )
}

#' @exportS3Method tidyr::uncount
uncount.keyplyr_tbl <- function(data, weights, ..., .remove = TRUE, .id = NULL) {
  call <- current_env()
  check_no_dots(...)
  check_bool(.remove)
  if (!is.null(.id)) {
    check_string(.id)
    check_column_names(.id, call)
  }
  weights <- enquo(weights)
  scope <- verb_scope(data, data$groups, call)
  index <- hidden_name("_index")
  steps <- repeat_steps(translate_or_run(weights, scope), index)
  steps <- c(scope$windows$steps, steps, derive_steps(.id, list(expr_column(index))[!is.null(.id)]))
  kept <- setdiff(column_names(data), if (.remove && quo_is_symbol(weights)) as_name(weights))
  reshaped(add_steps(without_rowwise(data), steps, call), union(kept, .id), call = call)
}

# nolint end

# An argument that is one thing for all the `columns`, or a list that names some, as such a list.
for_each_column <- function(value, columns, arg, call) {
  if (!vctrs::obj_is_list(value)) {
    return(if (is.null(value)) list() else rep_named(columns, list(value)))
  }
  if (length(value) > 0L && !is_named(value)) {
    stop_argument(value, "one value, or a list with names", arg, call)
  }
  value[intersect(names(value), columns)]
}

# A call of a function, a formula or a function's name on a column.
function_of_column <- function(fn, column, call) {
  fn <- with_error_class(as_function(fn, global_env()), "argument", call)
  new_quosure(call2(fn, sym(column)), empty_env())
}

# The columns that hold the values of these, once they are transformed and cast.
long_sources <- function(columns, transform, ptype, scope) {
  if (is.null(transform) && is.null(ptype)) {
    return(columns)
  }
  call <- scope$call
  like <- if (!is.null(ptype)) {
    derived_column(expr_literal(vctrs::vec_init(ptype), call), scope, in_order = FALSE)
  }
  vapply(columns, FUN.VALUE = "", USE.NAMES = FALSE, function(column) {
    expr <- if (is.null(transform)) {
      expr_column(column)
    } else {
      translate_or_run(function_of_column(transform, column, call), scope)
    }
    derived_column(expr, scope, in_order = FALSE, like)
  })
}
