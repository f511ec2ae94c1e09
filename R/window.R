#' Order each key's rows, and frame its aggregates
#'
#' @description
#' `window_order()` sets the order in which window functions and summaries see each key's rows.
#' It means a stable `arrange()` within each group, with missing values last. Without it, they see
#' the rows as dplyr would have them. A grouped window returns its rows by key and then in this
#' order.
#'
#' `window_frame()` and `window_range()` limit `sum()`, `mean()`, `n()`, `first()` and the other
#' aggregates in a later `mutate()` or `filter()` to the rows around each row. Both ends are
#' included, and a frame is cut short at the ends of its key. A row costs about the same however
#' wide the frame, and a frame that outgrows the memory budget spills to disk. Only a frame of
#' list or struct values can't spill: one that doesn't fit is an error.
#'
#' `ungroup()` and `summarise()` end the order and the frame. Given a dbplyr table,
#' `window_order()` and `window_frame()` call dbplyr's functions of those names.
#'
#' @section Ties:
#' Rows of one key that are equal in the window order are taken in input order. If another order
#' of those rows would change the result, the run warns once, with the class
#' `keyplyr_warning_ties`. Take it seriously: a person with two steady jobs seems to switch employer
#' every week. Add a column to the key or the order, summarise to one row for each period first,
#' or use [spells()].
#'
#' Only a `window_order()` is watched: ties in `arrange()`, or in `order_by` alone, give no warning.
#' Shifts, row numbers and frames in rows warn of any tied rows that differ, even if a later step
#' drops those rows.
#'
#' @section Later steps:
#' Later steps see the rows as if they had been arranged, even once the window order has ended. A
#' later `arrange()` takes precedence, except in `window_range()`, [switches()], [spells()] and
#' [washout()], which always follow the window order. After a window order on a grouped table, and
#' until the next `arrange()`, a step with no groups sees the rows as they would come out.
#'
#' @section Periods:
#' A frame, a gap or a [lag_time()] along dates or date-times may be a lubridate period, such as
#' `months(3)` or `years(-1)`. It is added as by `%m+%`, so a month before 31 March is the last day
#' of February. Days and longer periods keep the time on the clock, and a period of only hours,
#' minutes and seconds is that much elapsed time. A frame never moves back, so in the hour that a
#' clock repeats it stands still, with a `keyplyr_warning_clock`.
#'
#' @param .data A lazy table.
#' @param ... Columns or expressions, each perhaps in `desc()`. None ends the window order.
#' @param .ties `"input"` accepts input order among tied rows without a warning.
#' @param from,to The ends of the frame: negative before the current row, positive after it. For
#'   `window_frame()` they count rows. For `window_range()` they are distances in the one order
#'   column (days for a date, seconds for a date-time, a difftime or a period). Rows with an
#'   equal value are all inside a range, and a row whose value is missing gets `NA`.
#' @returns A lazy table.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' pay <- tibble(id = 1, day = as.Date("2024-01-01") + c(0, 7, 14, 42), gross = c(5, 6, 7, 8))
#'
#' as_keyplyr(pay) |>
#'   group_by(id) |>
#'   window_order(day) |>
#'   mutate(previous = lag(gross)) |>
#'   window_frame(-1, 0) |>
#'   mutate(last_two = mean(gross)) |>
#'   window_range(-13, 0) |>
#'   mutate(fortnight = sum(gross)) |>
#'   collect()
window_order <- function(.data, ..., .ties = c("warn", "input")) {
  if (inherits(.data, "tbl_lazy")) {
    return(dbplyr::window_order(.data, ...))
  }
  check_lazy(.data)
  .ties <- match_choice(.ties, c("warn", "input"))
  quos <- enquos(..., .ignore_empty = "all")
  warn_of_misspelt(quos, ".ties", .data)
  ordered <- ordering(.data, quos, "_order", current_env())
  x <- ordered$table
  is_quoted <- function(quo) is_string(quo_get_expr(order_term(quo)$quo))
  if (any(vapply(quos[!nzchar(names2(quos))], is_quoted, NA))) {
    abort_keyplyr("The columns in {.arg ...} must be named without quotes.", "argument")
  }
  x$order <- ordered$order
  x$warn_ties <- .ties == "warn"
  check_keys(x, vapply(x$order, `[[`, "", "name"), current_env())
  if (length(x$order) > 0L) {
    x <- add_steps(x, list(window_order_step(x)), current_env())
  }
  keep_columns(x, column_names(.data))
}

#' @rdname window_order
#' @export
window_frame <- function(.data, from = -Inf, to = Inf) {
  if (inherits(.data, "tbl_lazy")) {
    return(dbplyr::window_frame(.data, from, to))
  }
  check_lazy(.data)
  check_number(from, whole = TRUE, infinite = TRUE)
  check_number(to, whole = TRUE, infinite = TRUE)
  with_frame(.data, from, to, FALSE, current_env())
}

#' @rdname window_order
#' @export
window_range <- function(.data, from, to) {
  check_lazy(.data)
  if (missing(from) || missing(to)) {
    abort_keyplyr("Both {.arg from} and {.arg to} must be given.", "argument")
  }
  time_column(.data, current_env())
  distance(.data, from, call = current_env())
  distance(.data, to, call = current_env())
  with_frame(.data, from, to, TRUE, current_env())
}

with_frame <- function(x, from, to, is_range, call) {
  x$frame <- list(from = from, to = to, is_range = is_range)
  frame <- frame_spec(x, call)
  check_frame(frame, call)
  x
}

check_frame <- function(frame, call) {
  from <- usual_length(frame$from)
  to <- usual_length(frame$to)
  if (from > to || from == Inf || to == -Inf) {
    abort_keyplyr("The frame must not end before it starts.", "argument", call = call)
  }
}

# The frame as the engine reads it, with the name of a range's `axis`.
frame_spec <- function(x, call) {
  frame <- x$frame
  if (is.null(frame) || !frame$is_range) {
    return(frame[c("from", "to")])
  }
  by <- time_column(x, call)
  list(
    from = distance(x, frame$from, call = call), to = distance(x, frame$to, call = call),
    descending = by$descending, axis = by$name
  )
}

# The first column of the window order, along which gaps are measured.
time_column <- function(x, call) {
  if (length(x$order) == 0L) {
    abort_keyplyr("The table needs a {.fn window_order} to measure along.", "argument", call = call)
  }
  without_arranged(x)$order[[1]]
}
