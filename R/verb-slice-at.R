# `slice()`: rows by their positions in each key.
#
# The positions are read as terms, each of which names a row at most once. A term has `hit`, which
# says whether it names a row, `rank`, which orders its rows if they may not ascend, and `drops`.

#' @importFrom dplyr slice
#' @export
slice.keyplyr_tbl <- function(.data, ..., .by = NULL, .preserve = FALSE) {
  call <- current_env()
  check_bool(.preserve)
  quos <- capture_dots(...)
  if (any(nzchar(names(quos)))) {
    abort_keyplyr("The positions in {.arg ...} can't be named.", "argument")
  }
  scope <- slice_scope(.data, enquo(.by), call, arg = ".by")
  x <- translated_or_run("slice", .data, quos, scope, slice_at(.data, quos, scope), slice_in_r)
  with_groups_of(x, .data, .preserve)
}

slice_at <- function(.data, quos, scope) {
  call <- scope$call
  copies <- if (length(quos) == 1L) repeated_positions(quos[[1]], scope)
  if (!is.null(copies)) {
    x <- slice_at(.data, list(copies$x), scope)
    steps <- repeat_steps(copies$times, hidden_name("_index"))
    return(keep_columns(add_steps(x, steps, call), scope$columns))
  }
  row <- row_place(scope)
  terms <- position_terms(quos, row, scope)
  hits <- lapply(terms, `[[`, "hit")
  drops <- vapply(terms, `[[`, NA, "drops")
  if (any(drops) && !all(drops)) {
    abort_keyplyr("Can't mix positive and negative positions.", "argument", call = call)
  }
  if (any(drops)) {
    return(keep_rows(.data, list(expr_call("!", is_true(expr_any(hits)))), scope))
  }
  if (length(terms) == 0L) {
    return(head(.data, 0L))
  }
  if (length(terms) == 1L && is.null(terms[[1]]$rank)) {
    return(keep_rows(.data, hits, scope))
  }
  index <- hidden_name("_term")
  rank <- hidden_name("_rank")
  order <- list(list(name = index), list(name = rank))
  ranks <- lapply(terms, function(term) term$rank %||% expr_literal(0L))
  steps <- c(
    list(step("filter", expr = expr_any(hits))),
    repeat_steps(expr_literal(length(terms)), index),
    list(
      step("filter", expr = expr_call("choose", expr_column(index), !!!hits)),
      derive_step(rank, expr_call("choose", expr_column(index), !!!ranks)),
      step("order", over = c(scope$over[c("keys", "has_window_order")], list(order = order))),
      regroup_step(scope$table$groups, order)
    )
  )
  keep_columns(add_steps(.data, c(scope$windows$steps, steps), call), scope$columns)
}

# For `rep(x, each = 2)`, or `rep(1:n(), column)`: `x`, and the `times` that each row is repeated.
repeated_positions <- function(quo, scope) {
  quo <- resolve(quo)
  if (!quo_is_call(quo, "rep", n = 2L, ns = c("", "base")) || !needs_engine(quo, scope)) {
    return(NULL)
  }
  scope$translating <- quo_get_expr(quo)
  given <- match_arguments(function(x, times, each) NULL, quo, scope)
  if (!is.null(given$each)) {
    each <- setting(given$each, scope, check_number, min = 0, whole = TRUE, arg = "each")
    list(x = given$x, times = expr_literal(each))
  } else if (is_every_row(given$x, scope) && is_column(resolve(given$times), scope)) {
    list(x = given$x, times = translate(given$times, scope))
  }
}

is_every_row <- function(quo, scope) {
  spellings <- c("1:n()", "seq_len(n())", "seq(n())", "row_number()")
  spellings <- c(spellings, paste0("seq_along(", scope$columns, ")"))
  gsub("dplyr::", "", as_label(resolve(quo)), fixed = TRUE) %in% spellings
}

max_position_terms <- 1000L

new_term <- function(hit, rank = NULL, drops = FALSE) {
  list(list(hit = hit, rank = rank, drops = drops))
}

position_terms <- function(quos, row, scope) {
  do.call(c, c(list(list()), lapply(unname(quos), position_term, row, scope)))
}

position_term <- function(quo, row, scope) {
  quo <- resolve(quo)
  if (!needs_engine(quo, scope)) {
    return(constant_terms(evaluate(quo, scope), row, scope$call))
  }
  arguments <- if (quo_is_call(quo)) call_arguments(quo)
  is_base <- function(name, n = NULL) quo_is_call(quo, name, n = n, ns = c("", "base"))
  if (is_every_row(quo, scope)) {
    new_term(call_with_options(">=", row, 1L))
  } else if (is_base("c")) {
    position_terms(arguments, row, scope)
  } else if (is_base("-", 1L)) {
    lapply(position_terms(arguments, row, scope), function(term) {
      replace(term, "drops", !term$drops)
    })
  } else if (is_base("which", 1L)) {
    new_term(translate(arguments[[1]], scope))
  } else if (is_base("[", 2L) && quo_is_call(resolve(arguments[[1]]), "which", n = 1L)) {
    holds <- is_true(translate(call_arguments(resolve(arguments[[1]]))[[1]], scope))
    is_nth <- expr_call("==", count_so_far(scope, holds), one_position(arguments[[2]], scope))
    new_term(expr_call("&", holds, is_nth))
  } else if (is_base(c(":", "seq", "seq_len"))) {
    range_term(sequence_arguments(quo, scope), row, scope)
  } else {
    new_term(expr_call("==", row, one_position(quo, scope)))
  }
}

constant_terms <- function(at, row, call) {
  if (!is.null(at) && !is_integerish(at) && !(is.logical(at) && all(is.na(at)))) {
    stop_argument(at, "whole numbers", "...", call)
  }
  at <- as.double(at[!is.na(at) & at != 0])
  among <- function(at) {
    if (all(at == seq_along(at))) {
      return(call_with_options("<=", row, as.double(length(at))))
    }
    expr_call("%in%", row, expr_literal(at))
  }
  kept <- at[at > 0]
  runs <- if (length(kept) > 0L) unname(split(kept, cumsum(c(TRUE, diff(kept) <= 0))))
  if (length(runs) > max_position_terms) {
    abort_keyplyr(
      c(
        "The positions turn back more than {max_position_terms} times.",
        i = "Sort them, or join them to a column made by {.fn row_number}."
      ),
      "limit",
      call = call
    )
  }
  terms <- lapply(runs, function(run) new_term(among(run))[[1]])
  c(terms, if (any(at < 0)) new_term(among(-at[at < 0]), drops = TRUE))
}

range_term <- function(range, row, scope) {
  if (is.null(range$to) || !is.null(range$length.out)) {
    stop_untranslated(range$scope, "A sequence of positions needs `to`, and no `length.out`.")
  }
  from <- one_position(range$from, scope)
  to <- one_position(range$to, scope)
  distance <- expr_call("abs", expr_call("-", row, from))
  if (!is.null(range$by)) {
    check_number(range$by, min = 1, whole = TRUE, arg = "by", call = scope$call)
    is_step <- call_with_options("==", call_with_options("%%", distance, range$by), 0)
    return(new_term(expr_call("&", expr_call("between", row, from, to), is_step)))
  }
  ends <- lapply(c("pmin", "pmax"), call_with_options, FALSE, from, to)
  is_from_start <- identical(as.double(from[["literal"]]$values), 1)
  new_term(expr_call("between", row, !!!ends), if (!is_from_start) distance)
}

# An expression that gives one position for each key.
one_position <- function(quo, scope) {
  if (!needs_engine(quo, scope)) {
    position <- single_value(resolve(quo), scope)
    check_number(position, min = 0, whole = TRUE, call = scope$call)
    return(expr_literal(position))
  }
  # A summary refuses whatever has a value for each row.
  summarise_by(scope$table, set_names(list(quo), spare_names(scope$table, "at")), scope$call)
  position <- translate(quo, scope)
  is_whole <- expr_call("==", position, expr_call("floor", position))
  gather(scope, insist_step(
    expr_call("&", is_whole, call_with_options(">=", position, 0)), "value",
    c(
      "A position that `slice()` computed is negative or not whole.",
      "Use `slice_head()` or `slice_tail()`, or write a position to drop as `-(...)`."
    )
  ))
  position
}

# The arguments of `a:b`, `seq()` or `seq_len()`: `from` and `to` as quosures, and `by` and
# `length.out` as values. `scope` is for refusing the call.
sequence_arguments <- function(quo, scope) {
  scope$translating <- quo_get_expr(quo)
  if (quo_is_call(quo, "seq_len", n = 1L)) {
    return(list(from = quo(1L), to = call_arguments(quo)[[1]], by = 1L, scope = scope))
  }
  given <- match_arguments(function(from, to, by, length.out) NULL, quo, scope) # nolint
  for (name in intersect(names(given), c("by", "length.out"))) {
    given[[name]] <- constant(given[[name]], scope, name)
  }
  given$from <- given$from %||% quo(1L)
  c(given, list(scope = scope))
}
