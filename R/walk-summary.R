# Summaries that the engine makes in a walk along intervals, where no table holds a group's rows.

# As `attempt()`, for the scope of a summary of a table that is like `rows`. Code is refused if it
# must read the rows to be translated, or runs in R.
stand_in_summary <- function(rows, quos, call, singles = NULL) {
  rows <- with_source(rows, list(empty = rows$schema))
  rows$is_stand_in <- TRUE
  scope <- window_scope(rows, character(), call)
  attempt(scope, without_r(summary_scope(rows, quos, call, singles = singles)))
}

stop_stand_in <- function(call) {
  abort_keyplyr(
    c(
      "Can't translate a summary whose type depends on the data.",
      i = "Give {.fn factor} its {.arg levels}, and {.fn difftime} its {.arg units}."
    ),
    "unsupported",
    call = call
  )
}

# Whether a walk can fold a call, whose rows it meets in any order.
is_walkable <- function(spec, call) {
  fn <- spec[["function"]]
  fn$name %in% c("first", "last") ||
    !(fn$name %in% c("quantile", "distinct") || minds_order(fn, call))
}

# A summary's scope as a walk takes it, or else `NULL`: row-wise `steps`, `calls`, and row-wise
# steps `after` those. The walk has no column `key`, and its rows have none of those `absent`.
as_walk <- function(scope, key, absent = character()) {
  windows <- scope$windows
  # An aggregate of results is an aggregate of each row alone.
  after <- lapply(windows$after, function(it) {
    window <- it[["window"]]
    is_own <- key %in% window$over$keys && is.null(window$call$frame)
    if (is_own && is_walkable(window$call, scope$call)) {
      it <- step("finish", name = window$name, call = window$call)
    }
    it
  })
  is_walk <- all(vapply(windows$steps, names, "") == "derive") &&
    all(vapply(after, names, "") %in% c("derive", "finish")) &&
    all(vapply(windows$calls, is_walkable, NA, scope$call)) &&
    !any(c(key, absent) %in% columns_in(windows$steps)) && !key %in% columns_in(after)
  if (is_walk) list(steps = windows$steps, calls = windows$calls, after = after)
}
