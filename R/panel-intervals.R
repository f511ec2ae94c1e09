#' Cut intervals of dates at the starts of periods
#'
#' Gives each row one row for every period that its interval touches, with `from` and `to` narrowed
#' to that period and the other columns repeated. Both ends are included, so a row's days are
#' `to - from + 1` before and after: person-time is kept.
#'
#' A row with a missing end stays as it is. One that ends before it starts is an error when the
#' query runs.
#'
#' @param .data A lazy table. Its groups and window order are kept, and play no part.
#' @param from,to The date columns that hold each interval's first and last day.
#' @param at `"year"`, `"quarter"`, `"month"`, `"week"` (which starts on Monday), or the
#'   dates on which a period starts. Days before the first of those are a period too.
#' @returns A lazy table, with each row's pieces in its place and in order of time.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' cover <- as_keyplyr(tibble(id = 1, from = as.Date("2022-12-01"), to = as.Date("2023-08-10")))
#'
#' cover |> split_intervals(from, to, at = "year") |> collect()
#' cover |> split_intervals(from, to, at = as.Date(c("2022-07-01", "2023-07-01"))) |> collect()
split_intervals <- function(.data, from, to, at) {
  call <- current_env()
  check_lazy(.data)
  columns <- c(
    one_column(.data, enquo(from), "from", call), one_column(.data, enquo(to), "to", call)
  )
  if (columns[[1]] == columns[[2]]) {
    abort_keyplyr("{.arg from} and {.arg to} must be two columns.", "argument")
  }
  if (!all(vapply(table_ptype(.data)[columns], inherits, NA, "Date"))) {
    abort_keyplyr(
      c("{.arg from} and {.arg to} must be dates.", i = "Convert them with {.fn as.Date}."), "type"
    )
  }
  at <- maybe_missing(at, NULL)
  periods <- if (inherits(at, "Date")) dated_periods(at, call) else calendar_periods(at, call)

  hidden <- hidden_name("_", c("first", "pieces", "piece", "from", "to"))
  value <- set_names(lapply(hidden, expr_column), c("first", "pieces", "piece", "from", "to"))
  from <- expr_column(columns[[1]])
  to <- expr_column(columns[[2]])
  more <- expr_call("-", periods$number(to), value$first)
  pieces <- call_with_options("coalesce", call_with_options("+", more, 1L), 1L)
  start <- function(piece) periods$start(from, value$first, piece)
  starts <- start(call_with_options("-", value$piece, 1L))
  ends <- call_with_options("-", start(value$piece), 1L)
  reversal <- c("An interval ends before it starts.", "Mend or drop the rows with `to < from`.")
  steps <- c(
    list(insist_step(expr_call("<=", from, to), "value", reversal)),
    periods$check(from), periods$check(to),
    derive_steps(hidden[1:2], list(periods$number(from), pieces)),
    repeat_steps(value$pieces, hidden[[3]]),
    derive_steps(hidden[4:5], list(
      expr_call("if_else", call_with_options("==", value$piece, 1L), from, starts),
      expr_call("if_else", expr_call("==", value$piece, value$pieces), to, ends)
    )),
    derive_steps(columns, unname(value[c("from", "to")]))
  )
  keep_columns(add_steps(.data, steps, call), column_names(.data))
}

# Periods have steps that `check` a day, the `number` of the one that it is in, and the `start` of
# the one that is `later` periods after that of a `day`, which has the number `own`.
calendar_periods <- function(unit, call) {
  units <- list(
    year = c(month = 12), quarter = c(month = 3), month = c(month = 1), week = c(day = 7)
  )
  if (!is_string(unit, names(units))) {
    stop_argument(unit, "\"year\", \"quarter\", \"month\", \"week\" or dates", "at", call)
  }
  size <- units[[unit]]
  list(
    check = function(day) {
      hint <- "Give it an end first, as with `pmin()`, or split it `at` dates."
      is_finite <- expr_call("!", expr_call("is.infinite", day))
      list(insist_step(is_finite, "value", c("An infinite interval has endless periods.", hint)))
    },
    number = function(day) call_with_options("period", day, unit),
    start = function(day, own, later) {
      first <- if (unit == "week") list("week", 1) else list("month", size[[1]])
      first <- call_with_options("floor_date", day, !!!first, 1)
      add_period(first, "+", lapply(size, function(n) call_with_options("*", later, n)), TRUE)
    }
  )
}

dated_periods <- function(starts, call) {
  if (length(starts) == 0L || !all(is.finite(starts))) {
    abort_keyplyr("{.arg at} must have a date, and none missing.", "argument", call = call)
  }
  starts <- expr_literal(.Date(sort(unique(floor(as.double(starts))))))
  list(
    check = function(day) list(),
    # Places count the starts and the stretches between them by turns.
    number = function(day) call_with_options("%/%", expr_call("place_among", day, starts), 2L),
    start = function(day, own, later) expr_call("lookup", expr_call("+", own, later), starts)
  )
}
