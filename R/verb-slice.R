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

# Keeps the rows whose `place(scope)` is within the size.
slice_by <- function(x, scope, n, prop, place, conditions = NULL) {
  is_within <- expr_call("<=", place(scope), slice_size(n, prop, scope))
  keep_rows(x, c(list(is_within), conditions), scope)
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
  slice_by(.data, slice_scope(.data, by, current_env()), n, prop, row_place)
}

#' @importFrom dplyr slice_tail
#' @export
slice_tail.keyplyr_tbl <- function(.data, ..., n = NULL, prop = NULL, by = NULL) {
  check_no_dots(...)
  slice_by(.data, slice_scope(.data, enquo(by), current_env()), n, prop, function(scope) {
    after <- expr_call("-", window_call(scope, fn_spec("count")), row_place(scope))
    expr_call("+", after, expr_literal(1L))
  })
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
  known <- lapply(lapply(names, expr_column), is_known)
  # NaN and NA tie.
  values <- Map(expr_call, "if_else", known, lapply(names, expr_column), list(expr_literal(NA)))
  values <- unname(values)
  conditions <- if (na_rm) known
  if (with_ties) {
    slice_by(x, scope, n, prop, function(scope) run_start(scope, values), conditions)
  } else if (length(x$order) > 0L || !x$warn_ties || isTRUE(x$is_arranged)) {
    slice_by(x, scope, n, prop, row_place, conditions)
  } else {
    slice_watching_ties(x, scope, slice_size(n, prop, scope), values, conditions)
  }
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

# Warns if the first row to be left out ties with the last to be kept: the user has given no order
# that chooses between them.
slice_watching_ties <- function(x, scope, size, values, conditions) {
  force(size)
  place <- row_place(scope)
  # A constant limit lets the engine keep only each key's top rows.
  constant <- size[["literal"]]$values
  limit <- if (is.null(constant)) call_with_options("+", size, 1) else expr_literal(constant + 1)
  one_more <- expr_call("<=", place, limit)
  for (condition in c(list(one_more), conditions)) {
    gather(scope, step("filter", expr = condition))
  }
  is_kept <- expr_call("<=", place, size)
  is_new <- window_call(scope, fn_spec("is_new"), values)
  message <- c(
    "Rows tie for the last place in a slice, so input order chose among them.",
    "Order by more columns, as in `tibble(a, b)`, or call `arrange()` or `window_order()` first."
  )
  gather(scope, insist_step(expr_call("|", is_kept, is_new), "ties", message, "warning"))
  keep_rows(x, list(is_kept), scope)
}
