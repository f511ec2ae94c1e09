# Making columns and choosing rows.

# Translates and adds each expression in turn. Returns the `table`, the `names` made, and the
# expressions and steps that `read` columns. The keys are those at the start, even if an expression
# replaces one.
computed_columns <- function(x, quos, call) {
  keys <- hidden_name("_key", seq_along(x$groups))
  x <- add_steps(x, unname(Map(derive_step, keys, lapply(x$groups, expr_column))), call)
  visible <- original <- column_names(x)
  made <- character()
  read <- list()
  for (at in seq_along(quos)) {
    scope <- verb_scope(x, keys, call, visible)
    added <- translate_argument(quos[at], scope, \(exprs, quos) with_columns_made(exprs, scope))
    x <- added$table
    dropped <- added$dropped
    read <- c(read, added$read)
    visible <- setdiff(union(visible, added$names), dropped)
    made <- setdiff(c(made, added$names), dropped)
    check_groups_kept(x$groups, dropped, call)
  }
  # A column that is removed and made again keeps its place.
  visible <- union(intersect(original, visible), visible)
  list(table = keep_columns(x, visible), names = made, read = read)
}

with_columns_made <- function(exprs, scope) {
  dropped <- names(exprs)[lengths(exprs) == 0L]
  exprs <- exprs[!names(exprs) %in% dropped]
  check_column_names(names2(exprs), scope$call)
  read <- unname(c(exprs, scope$windows$steps, scope$windows$sent))
  # The columns of one `across()` are all made before any of them replaces an old one.
  if (length(exprs) > 1L) {
    exprs <- lapply(exprs, function(expr) expr_column(as_column(expr, scope, TRUE, FALSE)))
  }
  steps <- c(scope$windows$steps, derive_steps(names(exprs), exprs))
  table <- add_steps(scope$table, steps, scope$call)
  list(table = table, names = names(exprs), dropped = dropped, read = read)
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
    level <- Filter(\(node) is.list(node) && !any(c("literal", "source") %in% names(node)), level)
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
  quos <- capture_dots(...)
  # `keep`, `before` and `after` are ordinary names for a column.
  warn_of_misspelt(quos[grepl("^[.]|^by$", names(quos))], c(".by", ".keep", ".before", ".after"), x)
  computed <- computed_columns(x, quos, current_env())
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
    used = columns %in% columns_in(computed$read),
    unused = !columns %in% columns_in(computed$read),
    none = FALSE
  )
  result$groups <- .data$groups
  keep_columns(result, columns[is_kept | columns %in% c(x$groups, computed$names)])
}

#' @importFrom dplyr transmute
#' @export
transmute.keyplyr_tbl <- function(.data, ...) {
  for (name in intersect(...names(), c(".keep", ".before", ".after"))) {
    abort_keyplyr("{.fn transmute} has no {.arg {name}}: use {.fn mutate}.", "argument")
  }
  computed <- computed_columns(.data, capture_dots(...), current_env())
  keep_columns(computed$table, c(setdiff(.data$groups, computed$names), computed$names))
}

#' @importFrom dplyr filter
#' @export
filter.keyplyr_tbl <- function(.data, ..., .by = NULL, .preserve = FALSE) {
  filter_rows(.data, capture_dots(...), enquo(.by), .preserve, FALSE, current_env())
}

# The method for `dplyr::filter_out()`, which keeps the rows whose conditions are missing.
filter_out_keyplyr <- function(.data, ..., .by = NULL, .preserve = FALSE) {
  filter_rows(.data, capture_dots(...), enquo(.by), .preserve, TRUE, current_env())
}

filter_rows <- function(data, quos, by, preserve, drops, call) {
  named <- names(quos)[nzchar(names(quos))]
  if (length(named) > 0L) {
    abort_keyplyr(
      c("A condition can't be named, as {.code {named[[1]]}} is.", i = "Did you mean `==`?"),
      "argument",
      call = call
    )
  }
  check_bool(preserve, ".preserve", call)
  x <- group_for_verb(data, by, call)
  scope <- verb_scope(x, x$groups, call)
  scope$translations$top_n_rank <- list(per_key("dplyr", translate_top_n))
  conditions <- lapply(quos, translate_or_run, scope)
  # This also checks that each condition is logical, which `&` would not.
  kept <- keep_rows(data, conditions, scope)
  if (drops) {
    kept <- keep_rows(data, list(expr_call("!", is_true(expr_all(conditions)))), scope)
  }
  with_groups_of(kept, data, preserve)
}

# The condition that `top_n()` and `top_frac()` filter by.
translate_top_n <- function(n, wt, .scope) {
  top <- quo(dplyr::min_rank(dplyr::desc(!!wt)) <= !!n)
  bottom <- quo(dplyr::min_rank(!!wt) <= abs(!!n))
  if (needs_engine(n, .scope)) {
    return(translate(quo(dplyr::if_else(!!n > 0, !!top, !!bottom)), .scope))
  }
  translate(if (setting(n, .scope, check_number) > 0) top else bottom, .scope)
}

# Keeps the rows that meet all the conditions, whose windows see every row.
keep_rows <- function(x, conditions, scope) {
  filters <- lapply(unname(conditions), function(expr) step("filter", expr = expr))
  kept <- keep_columns(add_steps(x, c(scope$windows$steps, filters), scope$call), scope$columns)
  with_groups_of(kept, x)
}
