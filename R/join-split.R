#' Cut intervals wherever another table has a row
#'
#' @description
#' Cuts each interval of `x` before each day on which its key has a row in `y`. A piece gets the
#' columns of the latest such row on or before its first day, and `NA` if there is none. That gives
#' follow-up with covariates that vary in time, as `survival::tmerge()` does. Both ends of an
#' interval are in it, so its days, `to - from + 1`, are kept.
#'
#' * Of rows of `y` on one day, the last in its order counts.
#' * A missing key matches nothing, and a row of `y` with no `at` is left out.
#' * A row of `x` with a missing end stays whole, and has the values of its first day.
#' * An interval that ends before it starts is an error when the query runs.
#'
#' @param x,y Lazy tables, or anything that [as_keyplyr()] takes. Their groups play no part.
#' @param by The keys, as in [left_join()][keyplyr-joins], with equalities only.
#' @param from,to The date columns of `x` that hold each interval's first and last day.
#' @param at The date column of `y` that holds the day from which each row applies.
#' @inheritParams split_intervals
#' @returns A lazy table with the columns, groups and window order of `x`, and then the columns of
#'   `y` but for its keys. A name that `x` has too gets the suffix `.y`. Each row's pieces are in
#'   its place and in order of time. If `x` reads sources of over 4 million rows, they come out by
#'   key, and later steps see them in the order of `x`.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' cohort <- tibble(id = 1, from = as.Date("2024-01-01"), to = as.Date("2024-12-31"), died = 1)
#' doses <- tibble(id = 1, day = as.Date(c("2024-03-01", "2024-09-01")), dose = c(10, 20))
#'
#' split_join(cohort, doses, "id", from, to, at = day, events = died) |> collect()
split_join <- function(x, y, by, from, to, at, events = NULL) {
  call <- current_env()
  if (missing(x) || missing(y)) {
    abort_keyplyr("{.arg x} and {.arg y} must both be given.", "argument")
  }
  x <- as_lazy(x, "x", call)
  y <- as_lazy(y, "y", call)
  by <- join_conditions(maybe_missing(by, NULL), x, y, call)
  if (any(by$condition != "==")) {
    abort_keyplyr(
      c("{.arg by} must have only equalities.", i = "{.arg at} says when a row applies."),
      "argument"
    )
  }
  ends <- interval_columns(x, enquo(from), enquo(to), call)
  at <- date_column(y, enquo(at), "at", call)
  events <- event_columns(x, enquo(events), call)
  day <- expr_column(at)
  may_be_endless <- storage_name(column_type(y, at)$data) != "Date32"
  applies <- if (may_be_endless) expr_call("<", day, expr_literal(.Date(Inf))) else is_known(day)
  added <- join_columns(x, y, by, c("", ".y"), NULL, call)$y
  cutting <- two_table_step(
    "split_join", "right", add_steps(y, list(step("filter", expr = applies)), call),
    keys = key_pairs(by), ends = I(ends), at = enc2utf8(at),
    right_columns = I(enc2utf8(unname(added))), names = I(enc2utf8(names2(added)))
  )
  pieces <- with_events(x, ends, events, call, function(x) add_second_table(x, y, cutting, call))
  keep_columns(pieces, c(column_names(x), names(added)))
}
