#' Run R code on whole keys, many at a time
#'
#' For work on several columns that gives a table of its own. `.f` is called on ungrouped tibbles of
#' up to a few hundred thousand rows, each holding many whole keys, by key and then in window order.
#' A key that is longer comes whole too, and must fit in R's memory.
#'
#' It runs at once, and `.f` sees each key exactly once. Large results go to temporary files that
#' are removed with the lazy table. To make a column, just write the code in the verb: see
#' [keyplyr-r-code].
#'
#' @param .data A grouped lazy table.
#' @param .f A function or formula that takes a tibble and returns a data frame, or `NULL`.
#'   With no rows at all, it is called once on an empty tibble.
#' @param ... Passed to `.f`.
#' @returns An ungrouped lazy table of the results, bound as by [dplyr::bind_rows()].
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' as_keyplyr(mtcars) |>
#'   group_by(cyl) |>
#'   map_keys(\(rows) summarise(rows, slope = coef(lm(mpg ~ wt))[[2]], .by = cyl)) |>
#'   collect()
map_keys <- function(.data, .f, ...) {
  call <- current_env()
  check_lazy(.data)
  if (length(.data$groups) == 0L) {
    abort_keyplyr("{.arg .data} must be grouped: call {.fn group_by} first.", "argument")
  }
  if (!is.function(.f) && !is_formula(.f, lhs = FALSE)) {
    stop_argument(.f, "a function or a formula", ".f", call)
  }
  .f <- as_function(.f)
  place <- spare_names(.data, "place")
  scope <- window_scope(.data, .data$groups, call)
  numbered <- derive_step(place, expr_column(place_column(scope, quiet = TRUE)))
  x <- add_steps(.data, c(scope$windows$steps, list(numbered)), call)
  x <- keep_columns(x, c(column_names(.data), place))
  work <- function(rows) {
    rows <- .f(rows[column_names(.data)], ...)
    if (!is.null(rows) && !is.data.frame(rows)) {
      stop_argument(rows, "a function that returns a data frame", ".f", call)
    }
    if (!is.null(rows)) ungroup(as_tibble(rows))
  }
  map_pieces(x, work, call, place, envs = list(caller_env())) %||%
    abort_keyplyr("{.arg .f} returned `NULL` for every key.", "argument", call = call)
}
