# Expressions and steps that several verbs are built from.

expr_all <- function(exprs) {
  with_operator("&", c(list(expr_literal(TRUE)), exprs))
}

expr_any <- function(exprs) {
  with_operator("|", c(list(expr_literal(FALSE)), exprs))
}

is_true <- function(expr) {
  expr_call("coalesce", expr, expr_literal(FALSE))
}

derive_steps <- function(names, exprs, like = NULL) {
  unname(Map(derive_step, names, exprs, MoreArgs = list(like = like)))
}

# Steps that make a column of the type of `ptype`. A value that would change fails the run.
cast_steps <- function(name, expr, ptype, call) {
  like <- hidden_name("_like")
  list(derive_step(like, expr_literal(vctrs::vec_init(ptype), call)), derive_step(name, expr, like))
}

# Steps that repeat each row as many `times` as an expression says, counting in the column `index`.
repeat_steps <- function(times, index) {
  name <- hidden_name("_times")
  c(cast_steps(name, times, integer(), NULL), list(repeat_step(index, times = name)))
}

# The step that makes several rows of each. `...` is one kind of the engine's `Copies`.
repeat_step <- function(index, ...) {
  step("repeat", index = index, copies = list(...))
}

# A step that keeps every row, and fails the run or warns if `ok` is false in any.
insist_step <- function(ok, kind, message, severity = "error") {
  lines <- paste(message, collapse = "\n")
  step("filter", expr = call_with_options("insist", ok, severity, kind, lines))
}

sort_step <- function(names) {
  step("sort", by = lapply(enc2utf8(names), function(name) list(name = name)))
}

# The step after which later steps see the rows in the order of these columns. If they say where
# groups first appeared, `keys` are the columns that tell those groups apart.
seen_by_step <- function(names, keys = character()) {
  step("seen_by", by = sort_step(names)$sort$by, keys = I(enc2utf8(keys)))
}

# The table with these columns, and those of its groups that are among them.
reshaped <- function(x, from, names = from, call = caller_env()) {
  check_column_names(names, call)
  x$groups <- intersect(x$groups, names)
  keep_columns(x, from, names)
}

repaired_names <- function(names, repair, call) {
  with_error_class(vctrs::vec_as_names(names, repair = repair, call = call), "column", call)
}

# Joins as tidyr and the set operations compare rows: a missing value matches itself. No column is
# renamed, as dplyr's joins would rename `id.y` beside the key `id`.
join_alike <- function(join, x, y, by, ...) {
  if (length(by) == 0L) {
    return(cross_join(x, y))
  }
  join(x, y, by = by, suffix = c("", ""), na_matches = "na", ...)
}

# The columns that make the window order, for a verb that gives the table new rows.
order_labels <- function(x, call) {
  labels <- vapply(x$order, `[[`, "", "label")
  if (!all(labels %in% column_names(x))) {
    abort_keyplyr(
      c(
        "Can't carry the window order over to new rows: it isn't by columns of the table.",
        i = "Call {.fn window_order} after this verb instead."
      ),
      "unsupported",
      call = call
    )
  }
  labels
}
