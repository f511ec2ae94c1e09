#' Time since each entity's first, previous and last event
#'
#' @description
#' For each column in `entities` and each of `units`, adds three integer columns:
#'
#' * `<entity>_<unit>s_since_first_event`: from the entity's first event to this row.
#' * `<entity>_<unit>s_since_previous_event`: from its previous event to this row, or `NA`.
#' * `<entity>_<unit>s_since_last_event`: from its last event to `now`.
#'
#' They count the calendar boundaries crossed, in the time zone of `time`, with weeks that start
#' on Monday: from 31 December to 1 January is one day, one month and one year. Events at the same
#' time follow one another in input order. A row with no time is not an event.
#'
#' Rows whose entity is unknown get `NA`, and are never sorted: only the entity, `within` and
#' `time` columns of the other rows are, once for each entity however many columns are added.
#'
#' @param .data A lazy table. Its groups and window order are kept, and play no part.
#' @param time A date or date-time column.
#' @param entities The columns that identify an entity, each on its own.
#' @param within Columns that are part of every entity's key, such as a tenant.
#' @param units Any of `"day"`, `"week"`, `"month"`, `"quarter"` and `"year"`.
#' @param unknown Text that marks an unknown entity: a value that starts with it is treated as `NA`.
#' @param now A date or date-time.
#' @returns A lazy table with every row, in input order.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' days <- as.Date(c("2024-01-31", "2024-02-01", "2024-03-01"))
#' tibble(user = c("a", "UNKNOWN", "a"), day = days) |>
#'   as_keyplyr() |>
#'   recency(day, user, units = "month", unknown = "UNKNOWN", now = as.Date("2024-12-25")) |>
#'   glimpse()
recency <- function(.data, time, entities, within = NULL,
                    units = c("day", "week", "month", "quarter", "year"), unknown = NULL,
                    now = Sys.time()) {
  call <- current_env()
  check_lazy(.data)
  time <- one_column(.data, enquo(time), "time", call)
  entities <- argument_columns(.data, enquo(entities), call)
  check_strings(entities)
  within <- unname(argument_columns(.data, enquo(within), call, allow_rename = FALSE))
  check_strings(units)
  choices <- eval(formals(recency)$units)
  units <- unique(vapply(units, match_choice, "", choices, "units", call, USE.NAMES = FALSE))
  if (!is.null(unknown)) {
    check_strings(unknown)
  }
  now <- now_like(now, type_ptype(column_type(.data, time)), call)
  side <- function(entity, label) {
    recency_side(.data, time, entity, label, within, units, unknown, now, call)
  }
  sides <- unname(Map(side, entities, names(entities)))
  check_new_names(unlist(lapply(sides, `[[`, "names")), column_names(.data), call)
  add_steps(.data, list(step("attach", sides = sides)), call)
}

# `now` as an expression whose calendar is that of a column like `ptype`.
now_like <- function(now, ptype, call) {
  if (!inherits(ptype, c("Date", "POSIXct"))) {
    abort_keyplyr(
      c(
        "{.arg time} must be a date or a date-time, not {.cls {class(ptype)[[1]]}}.",
        i = "Convert it first, with {.fn as.Date}."
      ),
      "type",
      call = call
    )
  }
  if (!inherits(now, c("Date", "POSIXt")) || length(now) != 1L || is.na(now)) {
    stop_argument(now, "one date or date-time", "now", call)
  }
  if (inherits(now, "POSIXt") && inherits(ptype, "POSIXct")) {
    now <- .POSIXct(as.double(as.POSIXct(now)), attr(ptype, "tzone"))
  }
  expr_literal(now, call)
}

recency_side <- function(x, time, entity, label, within, units, unknown, now, call) {
  value <- expr_column(entity)
  is_text <- identical(column_type(x, entity)$data, "Utf8View")
  is_not <- function(prefix) {
    text <- call_with_options("as.character", value, 0L)
    expr_call("!", expr_call("startsWith", text, expr_literal(prefix)))
  }
  known <- c(list(is_known(value)), if (is_text) lapply(unknown, is_not))

  scope <- window_scope(x, unique(c(entity, within)), call)
  scope$over[c("order", "warn_ties")] <- list(list(list(name = time)), FALSE)
  at <- expr_column(time)
  spans <- list(
    first = list(window_call(scope, fn_spec("first"), list(at)), at),
    previous = list(window_call(scope, fn_spec("lag", n = 1), list(at)), at),
    last = list(window_call(scope, fn_spec("last"), list(at, .filter = is_known(at))), now)
  )
  names <- character()
  for (unit in units) {
    for (event in names(spans)) {
      period <- lapply(spans[[event]], function(end) expr_call("period", end, expr_literal(unit)))
      name <- paste0(label, "_", unit, "s_since_", event, "_event")
      gather(scope, derive_step(name, expr_call("-", period[[2]], period[[1]])))
      names <- c(names, name)
    }
  }
  filters <- lapply(known, function(expr) step("filter", expr = expr))
  list(steps = c(filters, scope$windows$steps), names = I(enc2utf8(names)))
}
