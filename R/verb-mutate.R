# Making columns and choosing rows.

# Translates and adds each expression in turn. Returns the `table`, the `names` made, and the
# columns `used`. The keys are those at the start, even if an expression replaces one.
computed_columns <- function(x, quos, call) {
  keys <- hidden_name("_key", seq_along(x$groups))
  x <- add_steps(x, unname(Map(derive_step, keys, lapply(x$groups, expr_column))), call)
  visible <- column_names(x)
  made <- used <- character()
  for (at in seq_along(quos)) {
    set <- expand_across(quos[at], x, visible, call)
    scope <- window_scope(x, keys, call, visible)
    dropped <- names(set)[vapply(set, quo_is_null, NA)]
    set <- set[!names(set) %in% dropped]
    check_column_names(names2(set), call)
    exprs <- lapply(set, translate, scope)
    used <- c(used, unlist(lapply(c(exprs, scope$windows$steps), columns_in)))
    # The columns of one `across()` are all made before any of them replaces an old one.
    if (length(set) > 1L) {
      exprs <- lapply(exprs, function(expr) expr_column(as_column(expr, scope, TRUE, FALSE)))
    }
    x <- add_steps(x, c(scope$windows$steps, unname(Map(derive_step, names(set), exprs))), call)
    visible <- setdiff(union(visible, names(set)), dropped)
    made <- setdiff(c(made, names(set)), dropped)
    check_groups_kept(x$groups, dropped, call)
  }
  list(table = keep_columns(x, visible), names = made, used = used)
}

check_groups_kept <- function(groups, dropped, call) {
  lost <- intersect(groups, dropped)
  if (length(lost) > 0L) {
    abort_keyplyr("Can't remove the grouping column {.code {lost}}.", "column", call = call)
  }
}

# The names of the columns that an expression or a step reads. It goes a level at a time, because
# a long chain of operators would overflow R's stack.
columns_in <- function(node) {
  named <- function(node) c(node[["column"]], if (is.character(node[["args"]])) node[["args"]])
  found <- character()
  level <- list(node)
  while (length(level) > 0L) {
    level <- Filter(function(node) is.list(node) && is.null(node[["literal"]]), level)
    found <- c(found, unlist(lapply(level, named), use.names = FALSE))
    level <- unlist(level, recursive = FALSE, use.names = FALSE)
  }
  found
}

#' @importFrom dplyr mutate
#' @export
mutate.keyplyr_tbl <- function(.data, ..., .by = NULL, .keep = c("all", "used", "unused", "none"),
                               .before = NULL, .after = NULL) {
  .keep <- match_choice(.keep, c("all", "used", "unused", "none"))
  x <- group_for_verb(.data, enquo(.by), current_env())
  computed <- computed_columns(x, enquos(..., .ignore_empty = "all"), current_env())
  result <- computed$table
  if (!quo_is_null(enquo(.before)) || !quo_is_null(enquo(.after))) {
    new <- setdiff(computed$names, column_names(x))
    result <- relocate(
      result, tidyselect::all_of(new), .before = {{ .before }}, .after = {{ .after }}
    )
  }
  columns <- column_names(result)
  is_kept <- switch(.keep,
    all = TRUE,
    used = columns %in% computed$used,
    unused = !columns %in% computed$used,
    none = FALSE
  )
  result$groups <- .data$groups
  keep_columns(result, columns[is_kept | columns %in% c(x$groups, computed$names)])
}

#' @importFrom dplyr transmute
#' @export
transmute.keyplyr_tbl <- function(.data, ...) {
  computed <- computed_columns(.data, enquos(..., .ignore_empty = "all"), current_env())
  keep_columns(computed$table, c(setdiff(.data$groups, computed$names), computed$names))
}

#' @importFrom dplyr filter
#' @export
filter.keyplyr_tbl <- function(.data, ..., .by = NULL, .preserve = FALSE) {
  quos <- enquos(..., .ignore_empty = "all")
  named <- names(quos)[nzchar(names(quos))]
  if (length(named) > 0L) {
    abort_keyplyr(
      c("A condition can't be named, as {.code {named[[1]]}} is.", i = "Did you mean `==`?"),
      "argument"
    )
  }
  x <- group_for_verb(.data, enquo(.by), current_env())
  scope <- window_scope(x, x$groups, current_env())
  x <- keep_rows(x, lapply(quos, translate, scope), scope)
  x$groups <- .data$groups
  x
}

# Keeps the rows that meet all the conditions, whose windows see every row.
keep_rows <- function(x, conditions, scope) {
  filters <- lapply(unname(conditions), function(expr) step("filter", expr = expr))
  keep_columns(add_steps(x, c(scope$windows$steps, filters), scope$call), scope$columns)
}
