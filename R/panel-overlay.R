#' Cut a key's intervals at each other's ends
#'
#' @description
#' Gives one row for each stretch of days over which the same rows of a key hold, with summaries of
#' those rows. Days that no row covers are left out. Both ends of an interval are in it.
#'
#' Filters of the result answer questions about sets of days. With the rows of two tables bound
#' together, the pieces that have both kinds are their intersection, and those that have only one
#' are a difference. To join neighbouring pieces again, use [spells()].
#'
#' A missing key is a key like any other. A missing end, or an interval that ends before it starts,
#' is an error when the query runs. An end may be infinite, and a fraction of a day is dropped.
#'
#' The aggregates that [summarise_join()] makes in one walk take one here too. Any other summary is
#' made from the pairs of a piece and a row that covers it.
#'
#' @param .data A lazy table, usually grouped.
#' @inheritParams split_intervals
#' @param ... Summaries of the rows that cover a piece, as for [dplyr::summarise()]. They see the
#'   rows in the window order, or else in the table's own, and each row with its own `from` and
#'   `to`.
#' @param .by The keys, for a table that isn't grouped.
#' @returns A lazy table, grouped as `.data` is: the keys, `from`, `to` and the summaries, in order
#'   of key and then of time.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' day <- function(n) as.Date("2024-01-01") + n
#' jobs <- tibble(id = 1, from = day(c(0, 10, 40)), to = day(c(19, 29, 49)), wage = c(100, 50, 70))
#'
#' as_keyplyr(jobs) |>
#'   group_by(id) |>
#'   overlay_intervals(from, to, jobs = n(), wage = sum(wage)) |>
#'   collect()
overlay_intervals <- function(.data, from, to, ..., .by = NULL) {
  call <- current_env()
  check_lazy(.data)
  check_not_rowwise(.data, "overlay_intervals", call)
  x <- group_for_verb(.data, enquo(.by), call)
  x[c("groups", "frame", "emptied")] <- list(as.character(x$groups), NULL, NULL)
  ends <- interval_columns(x, enquo(from), enquo(to), call)
  if (any(ends %in% x$groups)) {
    abort_keyplyr("Can't group by {.arg from} or {.arg to}.", "argument")
  }
  quos <- capture_dots(...)
  warn_of_misspelt(quos, ".by", x)
  check_new_names(setdiff(names2(quos), ""), c(x$groups, ends), call)
  is_closed <- expr_all(lapply(ends, function(end) is_known(expr_column(end))))
  x <- add_steps(x, list(ordered_ends_step(ends), insist_step(is_closed, "value", c(
    "An interval has a missing end.",
    "Drop such rows, or give an open one an end with `coalesce()`, which may be `as.Date(Inf)`."
  ))), call)
  result <- walked_overlay(x, ends, quos, call) %||% paired_overlay(x, ends, quos, call)
  result$groups <- .data$groups
  result
}

# The pieces, with the results of the engine's `calls`.
overlaid <- function(x, ends, calls, call) {
  cutting <- step(
    "overlay",
    ends = I(ends), names = I(names2(calls)), calls = unname(calls), over = grouping(x)
  )
  x <- add_steps(x, list(cutting), call)
  x[c("order", "warn_ties")] <- list(list(), TRUE)
  x
}

# The result from one walk, or `NULL` if the summaries need the pairs.
walked_overlay <- function(x, ends, quos, call) {
  piece <- hidden_name("_piece")
  rows <- add_steps(x, list(derive_step(piece, expr_literal(1L))), call)
  rows$groups <- c(x$groups, piece)
  scope <- stand_in_summary(rows, quos, call)$value
  walk <- if (!is.null(scope)) as_walk(scope, piece)
  if (is.null(walk)) {
    return(NULL)
  }
  check_new_names(scope$earlier, c(x$groups, ends), call)
  pieces <- overlaid(add_steps(x, walk$steps, call), ends, walk$calls, call)
  keep_columns(add_steps(pieces, walk$after, call), c(x$groups, ends, scope$earlier))
}

paired_overlay <- function(x, ends, quos, call) {
  keys <- x$groups
  own <- column_names(x)
  spare <- spare_names(x, "piece", 3L)
  pieces <- keep_columns(overlaid(x, ends, list(), call), c(keys, ends), c(keys, spare[1:2]))
  if (length(keys) == 0L) {
    # Each piece is a group of the pairs, but must see the rows as a step with no groups does.
    place <- hidden_name("_place")
    x <- add_steps(x, list(step("number", name = place), seen_by_step(place)), call)
  }
  # The pieces' days are whole, and a row's may not be.
  x <- mutate(x, !!spare[[3]] := as.Date(floor(as.double(!!sym(ends[[1]])))))
  by <- new_conditions(
    c(keys, spare[[3]], ends[[2]]), c(keys, spare[c(1, 1)]), c(rep("==", length(keys)), "<=", ">=")
  )
  columns <- list(x = column_names(x), y = set_names(spare[1:2]), merges_keys = FALSE)
  pairs <- add_join(x, pieces, by, list(kind = "inner", na_matches = TRUE), columns, call = call)
  pairs <- keep_columns(pairs, c(own, spare[1:2]))
  pairs$groups <- c(keys, spare[1:2])
  result <- summarise_by(pairs, quos, call)
  made <- setdiff(column_names(result), pairs$groups)
  check_new_names(made, c(keys, ends), call)
  keep_columns(result, c(pairs$groups, made), c(keys, ends, made))
}
