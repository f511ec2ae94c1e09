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

  ends <- lapply(columns, expr_column)
  reversal <- c("An interval ends before it starts.", "Mend or drop the rows with `to < from`.")
  columns <- I(enc2utf8(columns))
  steps <- c(
    list(insist_step(expr_call("<=", !!!ends), "value", reversal)),
    if (!inherits(at, "Date")) lapply(ends, finite_end_step),
    list(repeat_step(
      hidden_name("_index"),
      cut = list(ends = columns, names = columns, at = periods)
    ))
  )
  keep_columns(add_steps(.data, steps, call), column_names(.data))
}

finite_end_step <- function(day) {
  insist_step(expr_call("!", expr_call("is.infinite", day)), "value", c(
    "An infinite interval has endless periods.",
    "Give it an end first, as with `pmin()`, or split it `at` dates."
  ))
}

calendar_periods <- function(unit, call) {
  units <- list(
    year = list(months = 12), quarter = list(months = 3), month = list(months = 1), week = "weeks"
  )
  if (!is_string(unit, names(units))) {
    stop_argument(unit, "\"year\", \"quarter\", \"month\", \"week\" or dates", "at", call)
  }
  units[[unit]]
}

dated_periods <- function(starts, call) {
  if (length(starts) == 0L || !all(is.finite(starts))) {
    abort_keyplyr("{.arg at} must have a date, and none missing.", "argument", call = call)
  }
  list(from = expr_literal(.Date(sort(unique(floor(as.double(starts))))))$literal)
}
