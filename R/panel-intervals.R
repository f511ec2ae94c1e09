#' Cut intervals of dates at the starts of periods
#'
#' Gives each row one row for every period that its interval touches, with `from` and `to` narrowed
#' to that period and the other columns repeated. Both ends are included, so a row's days are
#' `to - from + 1` before and after: person-time is kept.
#'
#' A row with a missing end or origin stays as it is. One that ends before it starts is an error
#' when the query runs.
#'
#' @param .data A lazy table. Its groups and window order are kept, and play no part.
#' @param from,to The date columns that hold each interval's first and last day.
#' @param at `"year"`, `"quarter"`, `"month"`, `"week"` (which starts on Monday), or the
#'   dates on which a period starts. Days before the first of those are a period too. With an
#'   `origin`, give whole numbers of days since it in place of dates.
#' @param origin A date column, such as each person's birth or entry. Periods then start at its
#'   anniversaries, before and after it. In a month that lacks its day, they start on the last.
#' @param events Columns of numbers or logicals, chosen as in [dplyr::select()], that say how an
#'   interval ended. They keep their values in its last piece, and are 0 or `FALSE` in the others.
#' @seealso [split_join()] to cut at the dates in another table, and [overlay_intervals()] to cut
#'   intervals at each other's ends.
#' @returns A lazy table, with each row's pieces in its place and in order of time.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' cover <- as_keyplyr(tibble(id = 1, from = as.Date("2022-12-01"), to = as.Date("2023-08-10")))
#'
#' cover |> split_intervals(from, to, at = "year") |> collect()
#' cover |> split_intervals(from, to, at = as.Date(c("2022-07-01", "2023-07-01"))) |> collect()
#'
#' # Follow-up by year of age, and by time since entry
#' cohort <- mutate(cover, born = as.Date("1950-03-15"), died = TRUE)
#' cohort |> split_intervals(from, to, at = "year", origin = born, events = died) |> collect()
#' cohort |> split_intervals(from, to, at = c(30, 90), origin = from, events = died) |> collect()
split_intervals <- function(.data, from, to, at, origin = NULL, events = NULL) {
  call <- current_env()
  check_lazy(.data)
  ends <- interval_columns(.data, enquo(from), enquo(to), call)
  origin <- enquo(origin)
  origin <- if (!quo_is_null(origin)) enc2utf8(date_column(.data, origin, "origin", call))
  events <- event_columns(.data, enquo(events), call)
  at <- maybe_missing(at, NULL)
  periods <- if (is.character(at) || is.null(at)) {
    calendar_periods(at, call)
  } else {
    dated_periods(if (is.null(origin)) at else days_as_dates(at, call), call)
  }
  cut <- list(ends = I(ends), names = I(ends), at = periods, origin = origin)
  steps <- c(
    if (is.character(at)) lapply(lapply(ends, expr_column), finite_end_step),
    list(repeat_step(hidden_name("_index"), cut = cut))
  )
  pieces <- with_events(.data, ends, events, call, function(x) add_steps(x, steps, call))
  keep_columns(pieces, column_names(.data))
}

date_column <- function(x, quo, arg, call) {
  column <- one_column(x, quo, arg, call)
  if (!inherits(type_ptype(column_type(x, column)), "Date")) {
    abort_keyplyr(
      c("{.arg {arg}} must be dates.", i = "Convert them with {.fn as.Date}."), "type",
      call = call
    )
  }
  column
}

# The names of the columns of first and last days.
interval_columns <- function(x, from, to, call) {
  ends <- c(date_column(x, from, "from", call), date_column(x, to, "to", call))
  if (ends[[1]] == ends[[2]]) {
    abort_keyplyr("{.arg from} and {.arg to} must be two columns.", "argument", call = call)
  }
  enc2utf8(ends)
}

ordered_ends_step <- function(ends) {
  insist_step(expr_call("<=", !!!lapply(ends, expr_column)), "value", c(
    "An interval ends before it starts.", "Mend or drop the rows with `to < from`."
  ))
}

event_columns <- function(x, quo, call) {
  events <- unname(argument_columns(x, quo, call, allow_rename = FALSE))
  is_flag <- vapply(table_ptype(x)[events], function(it) is.numeric(it) || is.logical(it), NA)
  if (!all(is_flag)) {
    abort_keyplyr(
      c(
        "{.arg events} must be numbers or logicals, and {.code {events[!is_flag][[1]]}} is not.",
        i = "Make a column for each kind of event, or give the kinds numbers from 1."
      ),
      "type",
      call = call
    )
  }
  events
}

# The pieces that `cut(x)` gives, once the intervals have been checked, with the `events` in each
# interval's last.
with_events <- function(x, ends, events, call, cut) {
  end <- hidden_name("_end")
  to <- expr_column(ends[[2]])
  x <- cut(add_steps(x, list(ordered_ends_step(ends), derive_step(end, to)), call))
  is_early <- is_true(expr_call("<", to, expr_column(end)))
  censor <- function(name) {
    derive_step(name, call_with_options("if_else", is_early, FALSE, expr_column(name)), name)
  }
  add_steps(x, lapply(events, censor), call)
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

days_as_dates <- function(days, call) {
  if (inherits(days, "difftime")) {
    days <- as.double(days, units = "days")
  }
  if (is.object(days) || length(days) == 0L || !is_integerish(days, finite = TRUE)) {
    stop_argument(days, "a unit or whole numbers of days, with an `origin`", "at", call)
  }
  .Date(days)
}

dated_periods <- function(starts, call) {
  if (!inherits(starts, "Date")) {
    stop_argument(starts, "a unit or dates, unless there is an `origin`", "at", call)
  }
  if (length(starts) == 0L || !all(is.finite(starts))) {
    abort_keyplyr("{.arg at} must have a date, and none missing.", "argument", call = call)
  }
  list(from = expr_literal(.Date(sort(unique(floor(as.double(starts))))))$literal)
}
