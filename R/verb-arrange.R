# Sorting.

# Computes each expression of an ordering as a hidden column, whose name starts with `prefix`.
# Returns the `table` and the `order`: a `name`, a `label` and `descending` for each.
ordering <- function(x, quos, prefix, call) {
  scope <- window_scope(without_windows(x), character(), call)
  sets <- lapply(unname(quos), function(quo) expand_across(list(quo), x, column_names(x), call))
  quos <- Filter(Negate(quo_is_null), do.call(c, c(list(list()), sets)))
  terms <- lapply(unname(quos), order_term)
  names <- hidden_name(prefix, seq_along(terms))
  exprs <- lapply(terms, function(term) translate_or_run(term$quo, scope))
  order <- Map(
    function(term, name) {
      list(name = name, label = default_name(term$quo), descending = term$descending)
    },
    terms, names
  )
  steps <- c(scope$windows$steps, unname(Map(derive_step, names, exprs)))
  list(table = add_steps(x, steps, call), order = order)
}

order_term <- function(quo) {
  quo <- resolve(quo)
  # The scoped verbs put the function itself where its name would be.
  is_inlined <- quo_is_call(quo, n = 1L) && identical(quo_get_expr(quo)[[1]], dplyr::desc)
  if (!is_inlined && !quo_is_call(quo, "desc", n = 1L, ns = c("", "dplyr"))) {
    return(list(quo = quo, descending = FALSE))
  }
  term <- order_term(as_quosure(quo_get_expr(quo)[[2]], quo_get_env(quo)))
  list(quo = term$quo, descending = !term$descending)
}

#' @importFrom dplyr arrange
#' @export
arrange.keyplyr_tbl <- function(.data, ..., .by_group = FALSE, .locale = NULL) {
  check_bool(.by_group)
  if (!is.null(.locale) && !identical(.locale, "C")) {
    abort_keyplyr("Text is sorted by its bytes, so {.arg .locale} must be {.val C}.", "unsupported")
  }
  quos <- c(if (.by_group) lapply(.data$groups, column_quosure), capture_dots(...))
  sorted <- ordering(.data, quos, paste0("_sort", length(.data$order), "_"), current_env())
  x <- add_steps(sorted$table, list(step("sort", by = order_spec(sorted$order))), current_env())
  x$is_arranged <- isTRUE(x$is_arranged) || length(sorted$order) > 0L
  # The later order wins, and the window order breaks its ties.
  if (length(x$order) > 0L) {
    x$order <- c(lapply(sorted$order, c, is_arranged = TRUE), x$order)
  }
  keep_columns(x, column_names(.data))
}

# The table with the window order that the user set, whatever `arrange()` has done since.
without_arranged <- function(x) {
  x$order <- Filter(function(term) is.null(term$is_arranged), x$order)
  x
}

# Tells the engine that later steps see the rows as if they had been sorted by the window order.
window_order_step <- function(x) {
  step("window_order", by = order_spec(x$order), is_grouped = length(x$groups) > 0L)
}
