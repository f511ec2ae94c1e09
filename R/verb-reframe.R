# Any number of rows for each key.

#' @importFrom dplyr reframe
#' @export
reframe.keyplyr_tbl <- function(.data, ..., .by = NULL) {
  call <- current_env()
  x <- group_for_verb(.data, enquo(.by), call)
  x["frame"] <- list(NULL)
  quos <- capture_dots(...)
  warn_of_misspelt(quos, ".by", x)
  reframed <- function(x) {
    translated_or_run("reframe", x, quos, verb_scope(x, x$groups, call), in_r = reframe_in_r, {
      check_not_rowwise(x, "reframe", call)
      reframe_by(x, reframed_code(quos, x, call), call)
    })
  }
  ungroup(with_empty_groups(x, reframed, call))
}

# The code for each column, in which an earlier column's name stands for that one's code.
reframed_code <- function(quos, x, call) {
  columns <- list()
  for (at in seq_along(quos)) {
    set <- lapply(expand_across(quos[at], x, column_names(x), call), function(quo) {
      quo <- resolve(quo)
      quo_set_env(quo, with_aliases(quo_get_env(quo), columns))
    })
    check_column_names(c(x$groups, names2(set)), call)
    columns[names(set)] <- set
  }
  columns
}

reframe_by <- function(x, quos, call) {
  scope <- window_scope(x, x$groups, call)
  is_range <- vapply(quos, is_key_range, NA, scope)
  parts <- lapply(quos[!is_range], function(quo) {
    scope$translating <- quo_get_expr(quo)
    elements(quo, scope)
  })
  is_long <- vapply(parts, function(part) {
    length(part) == 1L && code_shape(part[[1]], scope)$size != "one"
  }, NA)
  sizes <- setdiff(lengths(parts), 1L)
  if (length(sizes) + any(is_long) + sum(is_range) > 1L || identical(sizes, 0L)) {
    abort_keyplyr(
      c(
        "Can't line up the columns of {.fn reframe}.",
        i = "Each must have one value for each key, or as many as the others."
      ),
      "unsupported",
      call = call
    )
  }
  result <- if (any(is_long)) {
    reframe_rows(x, quos, scope)
  } else if (any(is_range)) {
    range <- sequence_arguments(resolve(quos[is_range][[1]]), scope)
    rows <- key_sequence(x, range, names(quos)[is_range])
    with_singles(rows, x, quos[!is_range], call)
  } else {
    reframe_elements(x, parts, call)
  }
  keep_columns(result, c(x$groups, names(quos)))
}

# Whether code is a sequence between a key's own ends, such as `min(year):max(year)`.
is_key_range <- function(quo, scope) {
  quo <- resolve(quo)
  quo_is_call(quo, c(":", "seq", "seq.Date", "seq.int"), ns = c("", "base")) &&
    needs_engine(quo, scope)
}

with_singles <- function(rows, x, quos, call) {
  if (length(quos) == 0L) {
    return(rows)
  }
  rows <- join_alike(left_join, rows, ungroup(summarise_by(x, quos, call)), x$groups)
  index <- setdiff(column_names(rows), c(x$groups, names(quos)))
  add_steps(rows, key_order_steps(x, sort_step(index)$sort$by), call)
}

# Steps that put rows by the keys of `x`, and then in an `order`. The groups of `.by` are seen as
# they were.
key_order_steps <- function(x, order = list()) {
  keys <- x$groups
  if (length(keys) + length(order) == 0L) {
    # Numbering the rows puts them in the order that they are seen in, if they are in another.
    over <- list(keys = I(character()), order = list())
    return(list(step("place", name = hidden_name("_place"), over = over, quiet = TRUE)))
  }
  if (is_by_first_row(keys)) {
    return(list(step("order", over = list(keys = I(enc2utf8(keys)), order = order))))
  }
  # A sort takes NaN for NA, but their groups are apart.
  doubles <- Filter(function(key) identical(column_type(x, key)$data, "Float64"), keys)
  marks <- set_names(hidden_name("_not_nan", seq_along(doubles)), doubles)
  not_nan <- function(key) {
    expr_call("!", expr_call("is.nan", expr_call("as.double", expr_column(key))))
  }
  by <- unlist(lapply(keys, function(key) c(key, marks[names(marks) == key])), use.names = FALSE)
  sorting <- step("sort", by = c(sort_step(as.character(by))$sort$by, order))
  c(derive_steps(unname(marks), lapply(doubles, not_nan)), list(sorting))
}

# A summary with a column for each of the values in `parts`, whose row is repeated to stack them.
reframe_elements <- function(x, parts, call) {
  quos <- do.call(c, c(list(list()), unname(parts)))
  names(quos) <- spare_names(x, "element", length(quos))
  result <- summarise_by(x, quos, call)
  index <- hidden_name("_element")
  columns <- split(lapply(names(quos), expr_column), rep(seq_along(parts), lengths(parts)))
  stacked <- lapply(unname(columns), function(values) {
    if (length(values) == 1L) values[[1]] else expr_call("choose", expr_column(index), !!!values)
  })
  made <- hidden_name("_stacked", seq_along(parts))
  size <- expr_literal(max(1L, lengths(parts)))
  steps <- c(repeat_steps(size, index), derive_steps(made, stacked))
  keep_columns(add_steps(result, steps, call), c(x$groups, made), c(x$groups, names(parts)))
}

# Columns that have a value for each row, or for each of the same subset of rows.
reframe_rows <- function(x, quos, scope) {
  scope$translating <- call2("reframe", !!!quos)
  values <- values_of(quos, scope)
  exprs <- lapply(values$exprs, function(expr) expr_call("known_units", expr))
  made <- vapply(exprs, derived_column, "", scope, in_order = TRUE)
  order <- c(list(), values$shape$order)
  regrouping <- if (is_by_first_row(x$groups)) list(regroup_step(x$groups, order))
  steps <- c(scope$windows$steps, regrouping)
  if (!is.null(values$shape$kept)) {
    steps <- c(steps, list(step("filter", expr = is_kept(values))))
  }
  steps <- c(steps, key_order_steps(x, order))
  if (is_by_first_row(x$groups)) {
    # As after a summary, steps with no groups see dplyr's order, even after a window order.
    steps <- c(steps, lapply(list(character(), x$groups), regroup_step, list()))
  }
  x <- add_steps(x, steps, scope$call)
  x$order <- list()
  keep_columns(x, c(x$groups, made), c(x$groups, names(quos)))
}
