#' Join each row to the closest row in time
#'
#' @description
#' Gives each row of `x` the latest row of `y` before it, the first after it, or the nearest,
#' among those with the same key. The result has exactly one row for each row of `x`, with `NA`
#' where nothing matches, in order of key and then of the time in `x`.
#'
#' Both sides are read once in that order, so memory doesn't grow with the length of a key. A side
#' that isn't sorted is merged or sorted on the way.
#'
#' A missing key or time never matches, and [last_run()] counts the rows of `x` with a missing key.
#' Of rows of `y` that tie, the match is the last in input order when looking back, and the first
#' when looking forward. To get them all, use `closest()` in [left_join()][keyplyr-joins], whose
#' rules for the types of keys apply here too.
#'
#' @param x,y Lazy tables, or anything that [as_keyplyr()] takes.
#' @param by A [dplyr::join_by()] with any number of equalities and one `closest()` on dates,
#'   date-times or numbers: `>` or `>=` to look back, and `<` or `<=` to look forward.
#' @param tolerance The greatest distance of a match: days for dates, seconds for date-times, a
#'   difftime, or a [period][window_order] such as `months(3)`.
#' @param nearest Whether to look both ways. The earlier row wins a draw, and a row at the very
#'   same time counts as earlier. `>` and `<` still rule such a row out.
#' @param suffix Added to the names that `x` and `y` share, other than keys.
#' @returns A lazy table with the columns of `x` and then those of `y`, including its time but not
#'   its keys. It has the groups and window order of `x`.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' pay <- tibble(id = c(1, 1, 2), week = as.Date("2024-03-03") + c(0, 28, 0))
#' claims <- tibble(id = 1, seen = as.Date(c("2024-01-15", "2024-03-20")), fee = c(40, 55))
#'
#' asof_join(pay, claims, join_by(id, closest(week > seen))) |> collect()
#' asof_join(pay, claims, join_by(id, closest(week > seen)), tolerance = 30) |> collect()
asof_join <- function(x, y, by, tolerance = Inf, nearest = FALSE, suffix = c("", ".y")) {
  call <- current_env()
  if (missing(x) || missing(y) || missing(by)) {
    abort_keyplyr("{.arg x}, {.arg y} and {.arg by} must all be given.", "argument")
  }
  x <- as_lazy(x, "x", call)
  y <- as_lazy(y, "y", call)
  check_bool(nearest)
  by <- join_conditions(by %||% character(), x, y, call)
  if (!identical(by$closest[by$condition != "=="], TRUE)) {
    abort_keyplyr(
      c(
        "{.arg by} must have one {.fn closest}, and otherwise only equalities.",
        i = "For example, {.code join_by(id, closest(week > seen))}."
      ),
      "argument"
    )
  }
  columns <- join_columns(x, y, by, suffix, NULL, call)
  join_within <- function(tolerance) {
    as_of <- list(nearest = nearest, tolerance = tolerance)
    add_join(x, y, by, list(kind = "left"), columns, as_of, call)
  }
  # The engine is first to say whether the two times can be compared.
  join_within(Inf)
  time <- by[by$closest, ]
  join_within(asof_tolerance(tolerance, column_type(x, time$x), column_type(y, time$y), call))
}

# A tolerance is given in the units of `x`. Lengths of time in two units are compared in seconds.
asof_tolerance <- function(tolerance, x_type, y_type, call) {
  times <- list(type_ptype(x_type), type_ptype(y_type))
  tolerance <- as_distance(
    tolerance, times[[1]], min = 0, arg = "tolerance", call = call, periods = TRUE
  )
  if (inherits(times[[1]], "difftime") && units(times[[1]]) != units(times[[2]])) {
    tolerance <- as.double(as.difftime(tolerance, units = units(times[[1]])), units = "secs")
  }
  tolerance
}
