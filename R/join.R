#' Join lazy tables
#'
#' @description
#' dplyr's joins, with its columns, names, types and groups. Either side may be any lazy table.
#' `by` takes equalities, inequalities, `between()`, `within()`, `overlaps()` and one `closest()`,
#' which gives all tied rows. For exactly one row and a tolerance, see [asof_join()], and to count
#' or sum each row's matches, [summarise_join()].
#'
#' A small `y` is hashed. Two large sides are merged by key, which needs no sort of a side that
#' is sorted already. Each key's rows are searched, so an event window such as
#' `join_by(id, between(y$day, x$from, x$to))` doesn't try every pair, even in a key that is too
#' long for memory. The search uses two columns of `y`: inequalities on a third are tested on each
#' pair that it finds.
#'
#' @section Row order:
#' Rows are in dplyr's order: that of `x`, a row's matches in the order of `y`, and last the rows
#' of `y` that have no match. But if *both* sides read sources of over 4 million rows, each counted
#' once and before any filter, the rows are by key, and in dplyr's order within each key. The order
#' never depends on memory or threads, and later steps see the rows in dplyr's order either way. If
#' a filter or a summary makes `y` small, store it first with [compute()][compute.keyplyr_tbl]: it
#' is then hashed, and `x` keeps its order and needs no sort.
#'
#' @section Differences in joins:
#' * Missing keys don't match unless `na_matches = "na"`, as in a database. If `na_matches` is not
#'   given and both sides have a missing key, the run warns, with the class
#'   `keyplyr_warning_missing_keys`.
#' * A date can't be joined to a date-time: convert one, and so choose the time zone.
#' * A double can be joined to a 64-bit integer. It is converted to one, and the run fails if that
#'   would change a value.
#' * There is no warning about a many-to-many relationship. Use `relationship` to forbid one.
#' * `relationship` and `unmatched` are checked as the query runs, for the rows that it reads.
#'   They raise `keyplyr_error_join`, which doesn't say which row is at fault.
#' * Put `closest()` last. If a row's match lies beyond a closer row that fails a later condition,
#'   dplyr may miss it, and the run fails.
#' * `multiple = "any"` takes the first match.
#' * A `suffix` that leaves two columns with one name is an error.
#'
#' @param x A lazy table.
#' @param y A lazy table, or anything that [as_keyplyr()] takes.
#' @param by,suffix,keep,multiple,unmatched,relationship As in [dplyr::left_join()].
#' @param copy,... Not used.
#' @param na_matches `"never"`, or `"na"` for a missing value to match a missing value.
#' @returns A lazy table, with the groups and window order of `x`.
#' @name keyplyr-joins
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' moves <- tibble(id = c(1, 2), day = as.Date("2024-06-01"))
#' claims <- tibble(id = 1, seen = as.Date("2024-01-01") + c(0, 100, 140), fee = c(40, 55, 90))
#'
#' # The claims in the 90 days before each move
#' as_keyplyr(moves) |>
#'   mutate(from = day - 90) |>
#'   left_join(claims, join_by(id, between(y$seen, x$from, x$day))) |>
#'   collect()
NULL

mutating_join <- function(kind) {
  function(x, y, by = NULL, copy = FALSE, suffix = c(".x", ".y"), ..., keep = NULL,
           na_matches = c("never", "na"), multiple = "all", unmatched = "drop",
           relationship = NULL) {
    call <- current_env()
    check_no_dots(...)
    y <- as_lazy(y, "y", call)
    rules <- c(join_rules(kind, na_matches, call), match_rules(multiple, relationship, call))
    rules <- c(rules, unmatched_rules(kind, unmatched, call))
    by <- join_conditions(by, x, y, call)
    add_join(x, y, by, rules, join_columns(x, y, by, suffix, keep, call), call = call)
  }
}

filtering_join <- function(kind) {
  function(x, y, by = NULL, copy = FALSE, ..., na_matches = c("never", "na")) {
    call <- current_env()
    check_no_dots(...)
    y <- as_lazy(y, "y", call)
    columns <- list(x = column_names(x), y = character(), merges_keys = FALSE)
    rules <- join_rules(kind, na_matches, call)
    with_groups_of(add_join(x, y, join_conditions(by, x, y, call), rules, columns, call = call), x)
  }
}

#' @rdname keyplyr-joins
#' @importFrom dplyr left_join
#' @export
left_join.keyplyr_tbl <- mutating_join("left")

#' @rdname keyplyr-joins
#' @importFrom dplyr inner_join
#' @export
inner_join.keyplyr_tbl <- mutating_join("inner")

#' @rdname keyplyr-joins
#' @importFrom dplyr right_join
#' @export
right_join.keyplyr_tbl <- mutating_join("right")

#' @rdname keyplyr-joins
#' @importFrom dplyr full_join
#' @export
full_join.keyplyr_tbl <- mutating_join("full")

#' @rdname keyplyr-joins
#' @importFrom dplyr semi_join
#' @export
semi_join.keyplyr_tbl <- filtering_join("semi")

#' @rdname keyplyr-joins
#' @importFrom dplyr anti_join
#' @export
anti_join.keyplyr_tbl <- filtering_join("anti")

#' @rdname keyplyr-joins
#' @importFrom dplyr cross_join
#' @export
cross_join.keyplyr_tbl <- function(x, y, ..., copy = FALSE, suffix = c(".x", ".y")) {
  call <- current_env()
  check_no_dots(...)
  y <- as_lazy(y, "y", call)
  by <- new_conditions(character(), character())
  add_join(x, y, by, list(kind = "inner"), join_columns(x, y, by, suffix, NULL, call), call = call)
}

add_join <- function(x, y, by, rules, columns, as_of = NULL, call) {
  if (is.null(as_of) && may_miss_closest(by)) {
    x <- with_closest_checked(x, y, by, rules, call)
  }
  names <- schema_names(x$schema)
  before <- column_names(x)
  names[match(before, names)] <- columns$x
  joining <- two_table_step(
    "join", "right", y,
    rules = rules, closest = any(by$closest), as_of = as_of,
    keys = key_pairs(by), inequalities = inequalities_of(by),
    merges_keys = columns$merges_keys, names = I(enc2utf8(c(names, names(columns$y)))),
    right_columns = I(enc2utf8(unname(columns$y)))
  )
  x <- add_second_table(x, y, joining, call)
  x$groups <- intersect(x$groups, column_names(x))
  relabel_order(x, before, columns$x)
}

# dplyr tests the conditions that follow `closest()` on only some rows, so it may miss a match that
# lies beyond a closer row. It finds them all if the only other inequality points the other way.
may_miss_closest <- function(by) {
  is_later <- cumsum(by$closest) > by$closest
  ways <- substr(by$condition[by$condition != "=="], 1L, 1L)
  is_window <- identical(sort(ways, method = "radix"), c("<", ">"))
  any(is_later & (by$condition == "==" | !is_window))
}

# `x`, with a check that none of its rows has such a match.
with_closest_checked <- function(x, y, by, rules, call) {
  names <- spare_names(x, "closest", 2L)
  rules <- list(kind = "left", na_matches = rules$na_matches, multiple = "first")
  with_match <- function(x, conditions, name) {
    columns <- list(x = column_names(x), y = set_names(by$y[by$closest], name), merges_keys = FALSE)
    add_join(x, y, conditions[order(conditions$closest), ], rules, columns, call = call)
  }
  is_before <- seq_len(nrow(by)) <= which(by$closest)
  found <- with_match(with_match(x, by[is_before, ], names[[1]]), by, names[[2]])
  check <- insist_step(expr_call("==", !!!lapply(names, expr_column)), "join", c(
    "A closest row of `y` fails a later condition, which a row that is less close meets.",
    "To take the closest of the rows that meet every condition, put `closest()` last."
  ))
  keep_columns(add_steps(found, list(check), call), column_names(x))
}

# Adds a step that reads `y`.
add_second_table <- function(x, y, step, call) {
  x <- add_steps(x, list(step), call)
  x$is_arranged <- isTRUE(x$is_arranged) || isTRUE(y$is_arranged)
  x$remote <- x[["remote"]] %||% y[["remote"]]
  x
}
