# The first, last, least or greatest rows of each key.

# The most rows to keep of each key, as an expression. A negative size leaves that many out.
slice_size <- function(n, prop, scope) {
  if (!is.null(n) && !is.null(prop)) {
    abort_keyplyr("Give {.arg n} or {.arg prop}, not both.", "argument", call = scope$call)
  }
  rows <- function() window_call(scope, fn_spec("count"))
  if (is.null(prop)) {
    n <- n %||% 1
    check_number(n, whole = TRUE, infinite = TRUE, call = scope$call)
    size <- expr_literal(as.double(n))
    return(if (n < 0) expr_call("+", rows(), size) else size)
  }
  check_number(prop, infinite = TRUE, call = scope$call)
  share <- expr_call("floor", expr_call("*", rows(), expr_literal(abs(as.double(prop)))))
  if (prop < 0) expr_call("-", rows(), share) else share
}

# The scope in which a slice numbers each key's rows, taken by `ranks` and then the window order.
slice_scope <- function(x, by, call, ranks = list(), arg = "by") {
  check_not_rowwise(x, "slice", call)
  grouped <- group_for_verb(x, by, call, arg)
  grouped["frame"] <- list(NULL)
  scope <- window_scope(grouped, grouped$groups, call)
  scope$over$order <- order_spec(c(ranks, x$order))
  scope$over$warn_ties <- x$warn_ties && length(x$order) > 0L
  if (length(grouped$groups) + length(ranks) > 0L) {
    gather(scope, regroup_step(grouped$groups, ranks))
  }
  scope
}

# Later steps see each key's rows together and in this order, as they would after dplyr's slices.
regroup_step <- function(keys, order) {
  step("regroup", keys = I(enc2utf8(keys)), by_first_row = is_by_first_row(keys), by = order)
}

# Keeps `size` rows of each key. Which it `takes` is one of the engine's `Takes`.
top_rows <- function(x, scope, size, takes, ranks = character(), na_rm = FALSE, conditions = NULL) {
  gather(scope, step(
    "top",
    over = scope$over, size = size, takes = takes, ranks = I(ranks), na_rm = na_rm
  ))
  keep_rows(x, conditions, scope)
}

row_place <- function(scope) {
  window_call(scope, fn_spec("row_number"))
}

#' @importFrom dplyr slice_head
#' @export
slice_head.keyplyr_tbl <- function(.data, ..., n = NULL, prop = NULL, by = NULL) {
  check_no_dots(...)
  by <- enquo(by)
  is_plain <- quo_is_null(by) && length(c(.data$groups, .data$order, prop)) == 0L
  if (is_plain && !is_rowwise(.data) && is_scalar_integerish(n, finite = TRUE) && n >= 0) {
    return(head_in_order(.data, n, "seen", current_env()))
  }
  scope <- slice_scope(.data, by, current_env())
  top_rows(.data, scope, slice_size(n, prop, scope), "first")
}

#' @importFrom dplyr slice_tail
#' @export
slice_tail.keyplyr_tbl <- function(.data, ..., n = NULL, prop = NULL, by = NULL) {
  check_no_dots(...)
  scope <- slice_scope(.data, enquo(by), current_env())
  top_rows(.data, scope, slice_size(n, prop, scope), "last")
}

#' @importFrom dplyr slice_min
#' @export
slice_min.keyplyr_tbl <- function(.data, order_by, ..., n = NULL, prop = NULL, by = NULL,
                                  with_ties = TRUE, na_rm = FALSE) {
  check_no_dots(...)
  slice_ranked(.data, enquo(order_by), FALSE, enquo(by), n, prop, with_ties, na_rm, current_env())
}

#' @importFrom dplyr slice_max
#' @export
slice_max.keyplyr_tbl <- function(.data, order_by, ..., n = NULL, prop = NULL, by = NULL,
                                  with_ties = TRUE, na_rm = FALSE) {
  check_no_dots(...)
  slice_ranked(.data, enquo(order_by), TRUE, enquo(by), n, prop, with_ties, na_rm, current_env())
}

slice_ranked <- function(x, order_by, descending, by, n, prop, with_ties, na_rm, call) {
  check_bool(with_ties, call = call)
  check_bool(na_rm, call = call)
  grouped <- group_for_verb(x, by, call, "by")
  scope <- window_scope(grouped, grouped$groups, call)
  terms <- lapply(unname(expand_across(list(order_by), grouped, scope$columns, call)), order_term)
  names <- hidden_name("_rank", seq_along(terms))
  exprs <- lapply(terms, function(term) translate_or_run(term$quo, scope))
  check_ranks_rows(exprs, scope)
  ranked <- derive_steps(names, exprs)
  x <- add_steps(x, c(scope$windows$steps, ranked), call)
  order <- Map(
    function(term, name) list(name = name, descending = xor(descending, term$descending)),
    terms, names
  )
  scope <- slice_scope(x, by, call, order)
  # With no order of the user's to choose between tied rows, a choice is warned of.
  is_chosen <- length(x$order) > 0L || !x$warn_ties || isTRUE(x$is_arranged)
  takes <- if (with_ties) "ties" else if (is_chosen) "first" else "untied"
  top_rows(x, scope, slice_size(n, prop, scope), takes, names, na_rm)
}

check_ranks_rows <- function(exprs, scope) {
  if (length(exprs) > 0L && length(columns_in(exprs)) == 0L) {
    abort_keyplyr(
      c("{.arg order_by} must have a value for each row.", i = "Name a column, without quotes."),
      "argument",
      call = scope$call
    )
  }
}
