# The first, last, least or greatest rows of each key, and filling gaps.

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

# Keeps the rows whose `place(scope)` is within the size.
slice_by <- function(x, by, n, prop, call, place, order = x$order, condition = NULL) {
  grouped <- group_for_verb(x, by, call, "by")
  scope <- window_scope(grouped, grouped$groups, call)
  scope$over$order <- order_spec(order)
  scope$over$warn_ties <- x$warn_ties && length(x$order) > 0L
  keep_rows(x, c(list(expr_call("<=", place(scope), slice_size(n, prop, scope))), condition), scope)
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
  if (is_plain && is_scalar_integerish(n, finite = TRUE) && n >= 0) {
    return(head(.data, n))
  }
  slice_by(.data, by, n, prop, current_env(), row_place)
}

#' @importFrom dplyr slice_tail
#' @export
slice_tail.keyplyr_tbl <- function(.data, ..., n = NULL, prop = NULL, by = NULL) {
  check_no_dots(...)
  slice_by(.data, enquo(by), n, prop, current_env(), function(scope) {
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
  term <- order_term(order_by)
  name <- hidden_name("_rank")
  ranked <- derive_step(name, translate(term$quo, scope))
  x <- add_steps(x, c(scope$windows$steps, list(ranked)), call)
  order <- c(list(list(name = name, descending = xor(descending, term$descending))), x$order)
  value <- expr_column(name)
  place <- function(scope) {
    if (!with_ties) {
      return(row_place(scope))
    }
    # NaN and NA tie.
    run_start(scope, list(expr_call("if_else", is_known(value), value, expr_literal(NA))))
  }
  slice_by(x, by, n, prop, call, place, order, if (na_rm) list(is_known(value)))
}

# The method for `tidyr::fill()`.
fill_keyplyr <- function(data, ..., .by = NULL, .direction = c("down", "up", "downup", "updown")) {
  .direction <- match_choice(.direction, c("down", "up", "downup", "updown"))
  x <- group_for_verb(data, enquo(.by), current_env())
  columns <- select_names(x, expr(c(...)), current_env(), allow_rename = FALSE)
  scope <- window_scope(x, x$groups, current_env())
  carry <- function(value, way) {
    frame <- if (way == "down") running_frame else list(from = 0, to = Inf)
    fn <- fn_spec(if (way == "down") "last" else "first")
    known <- window_call(scope, fn, list(value, is_known(value)), frame)
    expr_call("if_else", is_known(known), known, value)
  }
  ways <- regmatches(.direction, gregexpr("down|up", .direction))[[1]]
  for (name in setdiff(columns, x$groups)) {
    filled <- derive_step(name, Reduce(carry, ways, expr_column(name)))
    gather(scope, filled)
  }
  keep_columns(add_steps(data, scope$windows$steps, current_env()), column_names(data))
}
