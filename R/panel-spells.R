#' Collapse runs of rows into spells
#'
#' A spell is a run of a key's rows with equal values in the `...` columns and no gap over
#' `max_gap`. Grouped by person and employer, it gives job spells that are right for people who
#' hold several jobs at once.
#'
#' @inheritParams switches
#' @param ... Columns whose change starts a new spell. A missing value is a value.
#' @param max_gap A longer gap starts a new spell. It is in the units of the first order column
#'   (days for a date, seconds for a date-time), a difftime or a [period][window_order]. Rows with
#'   no time come last, and are beyond any finite gap.
#' @param end A column that makes each row an interval, from its time to `end`. A gap is then a
#'   row's start less the greatest earlier end in the spell. A row whose end is missing ends where
#'   it starts, with a warning, since it may as well be still open: fill such ends in first.
#' @param summarise A `list()` of more columns to make from each spell's rows, written as for
#'   [dplyr::summarise()]: `list(pay = sum(gross))`.
#' @returns A lazy table with one row for each spell, grouped as `.data` is: the keys, the `...`
#'   columns, `spell` (1, 2, ... within the key), `start`, `end`, `n`, the number of rows, and those
#'   of `summarise`.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' tibble(id = 1, employer = "a", week = as.Date("2024-01-01") + c(0, 7, 70), gross = 5:7) |>
#'   as_keyplyr() |>
#'   group_by(id, employer) |>
#'   window_order(week) |>
#'   spells(max_gap = 14, summarise = list(pay = sum(gross))) |>
#'   collect()
spells <- function(.data, ..., max_gap = Inf, end = NULL, summarise = list()) {
  call <- current_env()
  scope <- panel_scope(.data, call)
  check_ascending(.data, call)
  columns <- setdiff(select_names(.data, expr(c(...)), call, allow_rename = FALSE), .data$groups)
  check_new_names(c("spell", "start", "end", "n"), c(.data$groups, columns), call)
  starts <- ends <- expr_column(time_column(.data, call)$name)
  end <- enquo(end)
  checks <- list()
  if (!quo_is_null(end)) {
    name <- one_column(.data, end, "end", call)
    ends <- expr_column(name)
    checks <- list(missing_end_step(starts, ends, name))
    ends <- expr_call("coalesce", expr_column(as_column(ends, scope, like = starts$column)), starts)
  }
  opens <- window_call(scope, fn_spec("is_new"), lapply(columns, expr_column))
  if (!identical(max_gap, Inf)) {
    fn <- fn_spec("opens_spell", max_gap = distance(.data, max_gap, min = 0, call = call))
    # Only the ends may have room for fractions, and the two are measured along one axis.
    along <- if (quo_is_null(end)) starts else expr_call("convert", starts, ends)
    opens <- window_call(scope, fn, list(along, ends, opens), quiet = TRUE)
  }
  number <- count_so_far(scope, opens)$column
  reach <- if (quo_is_null(end)) "last" else "max"
  aggregate <- function(name, ...) list(`function` = fn_spec(name, na_rm = FALSE), args = I(c(...)))
  calls <- c(
    lapply(columns, function(name) aggregate("first", as_column(expr_column(name), scope, TRUE))),
    list(aggregate("first", starts$column), aggregate(reach, as_column(ends, scope))),
    list(aggregate("count", character()))
  )
  names(calls) <- hidden_name("_spell", seq_along(calls))
  quos <- listed_code(enquo(summarise), "summarise", call)
  rows <- add_steps(without_arranged(.data), c(checks, scope$windows$steps), call)
  rows$groups <- c(.data$groups, hidden_name("_spell"))
  rows <- add_steps(rows, list(derive_step(hidden_name("_spell"), expr_column(number))), call)
  x <- summarise_spells(rows, calls, quos, c(columns, "start", "end", "n"), call)
  x$groups <- .data$groups
  x
}

missing_end_step <- function(starts, ends, name) {
  is_clear <- expr_call("|", expr_call("is.na", starts), expr_call("!", expr_call("is.na", ends)))
  message <- c(
    sprintf("`%s` is missing in some rows, which are taken to end where they start.", name),
    "If they are still open, give them the last day of follow-up with `coalesce()`."
  )
  insist_step(is_clear, "missing_end", message, "warning")
}

# One row for each spell, which is the last of the groups: the results of the engine's `calls`,
# under `names`, and then those of the user's code.
summarise_spells <- function(rows, calls, quos, names, call) {
  # The hidden columns that the calls read must not meet those that this summary makes.
  read <- unique(columns_in(calls))
  kept <- set_names(hidden_name("_spell_value", seq_along(read)), read)
  rows <- add_steps(rows, unname(Map(derive_step, kept, lapply(read, expr_column))), call)
  calls <- lapply(calls, function(it) replace(it, "args", list(I(unname(kept[it$args])))))
  if (length(quos) == 0L) {
    rows$order <- list()
  }
  scope <- summary_scope(rows, quos, call)
  added <- scope$earlier
  keys <- rows$groups[-length(rows$groups)]
  check_new_names(added, c(keys, "spell", names), call)
  scope$windows$calls[names(calls)] <- calls
  scope$earlier <- c(names(calls), added)
  from <- c(rows$groups, scope$earlier)
  shown <- append(c(keys, names, added), "spell", length(keys) + length(names) - 3L)
  to <- c(keys, "spell", names, added)
  x <- keep_columns(summarised(rows, scope), from[match(shown, to)], shown)
  x["frame"] <- list(NULL)
  x
}

# The quosures in an argument that is written as `list(...)`, or that holds a list of them.
listed_code <- function(quo, arg, call) {
  code <- quo_get_expr(quo)
  if (is_call(code, c("list", "list2", "c"))) {
    return(eval(call2(quos, !!!call_args(code), .ignore_empty = "all"), quo_get_env(quo)))
  }
  code <- try_fetch(eval_tidy(quo), error = function(cause) NA)
  if (!is.null(code) && (!is.list(code) || !all(vapply(code, is.language, NA)))) {
    abort_keyplyr(
      "{.arg {arg}} must be a list of code, such as {.code list(pay = sum(gross))}.", "argument",
      call = call
    )
  }
  lapply(code, as_quosure, quo_get_env(quo))
}
