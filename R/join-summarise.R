#' Summarise each row's matches in another table
#'
#' @description
#' Gives each row of `x` summaries of the rows of `y` that it matches, such as the admissions in the
#' year before an index date. It does the work of a join, a summary and a join back.
#'
#' In `...`, a column of `y` is the values of the matches, in the order of `y`, and a column that
#' only `x` has is one value. A row with no match gets the summary of no rows: `n()` and `sum()` are
#' 0, `first()` is `NA`, `mean()` is `NaN` and `max()` is `-Inf`. A missing key or date, on either
#' side, matches nothing.
#'
#' @section Speed:
#' Both tables are walked once in key order, and no pair of rows is made, for `n()`, `sum()`,
#' `mean()`, `min()`, `max()`, `any()`, `all()`, `first()`, `last()`, `sd()` and their kin, if their
#' arguments use only the columns of `y`. They may take a subset, as in `sum(fee[item == 23])`, and
#' their results may meet the columns of `x`, as in `index - last(seen)`. Such calls that follow one
#' another with the same `y` and the same equalities read `y` once, whatever their inequalities.
#'
#' These go through the pairs, as a join would: any other aggregate, such as `n_distinct()` or
#' `median()`, a column of `x` inside an aggregate, `closest()`, and an inequality on text. Code
#' with no translation [runs in R][keyplyr-r-code], on the matches of each row.
#'
#' @param x,y Lazy tables, or anything that [as_keyplyr()] takes. Their groups play no part.
#' @param by As in [left_join()][keyplyr-joins].
#' @param ... Summaries, as for [dplyr::summarise()]. One with the name of a column of `x` replaces
#'   that column.
#' @returns A lazy table with the rows, columns, groups and window order of `x`, and the summaries.
#'   If `x` reads sources of over 4 million rows, its rows may come out by key. Later steps see them
#'   in the order of `x` either way.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' cohort <- tibble(id = 1:2, index = as.Date("2024-06-01"))
#' claims <- tibble(id = 1L, seen = as.Date("2024-01-01") + c(0, 100, 140), fee = c(40, 55, 90))
#'
#' as_keyplyr(cohort) |>
#'   mutate(back = index - 90) |>
#'   summarise_join(
#'     claims, join_by(id, back <= seen, index > seen),
#'     visits = n(), spent = sum(fee), days_since = as.integer(index - last(seen))
#'   ) |>
#'   collect()
summarise_join <- function(x, y, by, ...) {
  call <- current_env()
  if (missing(x) || missing(y)) {
    abort_keyplyr("{.arg x} and {.arg y} must both be given.", "argument")
  }
  x <- as_lazy(x, "x", call)
  y <- as_lazy(y, "y", call)
  by <- join_conditions(maybe_missing(by, NULL), x, y, call)
  quos <- capture_dots(...)
  task <- matches_task(x, y, by, quos, call)
  pairs <- matched_pairs(task, y, "inner")
  tried <- stand_in_summary(pairs, quos, call, task$singles)
  if (is.null(tried$refusal)) {
    scope <- tried$value
    scope$windows$calls[task$singles] <- NULL
    tried <- attempt(scope, walked_matches(task, scope) %||% summarised_pairs(task, pairs, scope))
  }
  result <- tried$value %||% matches_in_r(task, tried$refusal)
  made <- setdiff(column_names(result), task$id)
  with_groups_of(keep_columns(result, union(column_names(x), made)), x)
}

# The arguments, with the `singles`, which are the columns that only `x` has, and `numbered`, which
# is `x` with the column `id`. That, `matched` and `spare` are names that neither table has.
matches_task <- function(x, y, by, quos, call) {
  both <- list(schema = c(x$schema, y$schema))
  spare <- spare_names(both, "match", 2L + length(column_names(x)))
  list(
    x = x, y = y, by = by, quos = quos, call = call,
    singles = setdiff(column_names(x), column_names(y)),
    numbered = add_steps(x, list(step("identify", name = spare[[1]])), call),
    id = spare[[1]], matched = spare[[2]], spare = spare[-(1:2)]
  )
}

# `x` with the summaries from one walk, or `NULL` if they need the pairs.
walked_matches <- function(task, scope) {
  by <- task$by
  others <- by[by$condition != "==", ]
  operands <- c(as.list(table_ptype(task$x))[others$x], as.list(table_ptype(task$y))[others$y])
  has_axis <- function(it) typeof(it) %in% c("integer", "double") && !is.factor(it)
  walk <- as_walk(scope, task$id, task$singles)
  if (is.null(walk) || any(by$closest) || !all(vapply(operands, has_axis, NA))) {
    return(NULL)
  }
  searching <- two_table_step(
    "summarise_join", "right", task$y,
    keys = key_pairs(by), inequalities = inequalities_of(by), steps = walk$steps,
    calls = unname(walk$calls), names = I(names2(walk$calls))
  )
  add_steps(add_second_table(task$x, task$y, searching, task$call), walk$after, task$call)
}
