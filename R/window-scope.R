# How window functions get out of expressions. The engine's expressions are row-wise, so each
# window call becomes a step of its own that makes a hidden column, and the expression reads that.

# A scope for `translate()` that gathers such steps in `windows$steps`. In a summary, the
# outermost aggregates are gathered in `windows$calls` instead, the steps that work on those in
# `windows$after`, and the names of the results so far are `earlier`.
window_scope <- function(x, keys, call, columns = column_names(x)) {
  windows <- new_environment(list(
    steps = list(), calls = list(), after = list(), count = 0L, shapes = new_environment(),
    made = list(), constants = new_environment()
  ))
  new_scope(columns = columns, call = call, table = x, over = grouping(x, keys), windows = windows)
}

# The scope of an aggregate's arguments, which have a value for each row.
row_scope <- function(scope) {
  scope$is_summary <- FALSE
  scope$takes_subset <- FALSE
  scope$element <- NULL
  scope
}

# A function that forgets whatever is gathered from now on.
checkpoint <- function(scope) {
  windows <- scope$windows
  sizes <- lengths(env_get_list(windows, c("steps", "calls", "after")))
  made <- windows$made
  copies <- as.list(scope$copies)
  function() {
    if (!is.null(scope$copies)) {
      env_bind(scope$copies, !!!copies)
    }
    for (name in names(sizes)) {
      windows[[name]] <- windows[[name]][seq_len(sizes[[name]])]
    }
    windows$made <- made
  }
}

# The name of the column that `make()` gathers, or has gathered for the same `definition`.
reused <- function(scope, definition, make) {
  if (!scope$reuses) {
    return(make())
  }
  key <- hash(list(definition, scope$over))
  windows <- scope$windows
  name <- windows$made[[key]] %||% make()
  windows$made[[key]] <- name
  name
}

new_hidden <- function(scope, label = "value") {
  windows <- scope$windows
  windows$count <- windows$count + 1L
  hidden_name("_", label, windows$count)
}

gather <- function(scope, step, into = "steps") {
  # Making the step may gather others, which must come first.
  force(step)
  windows <- scope$windows
  # With its one reference here, the list grows in place.
  steps <- windows[[into]]
  windows[[into]] <- NULL
  steps[[length(steps) + 1L]] <- step
  windows[[into]] <- steps
}

# A column of a summary's result that holds `expr`.
after_summary <- function(expr, scope, like = NULL) {
  name <- new_hidden(scope)
  gather(scope, derive_step(name, expr, like), "after")
  expr_column(name)
}

# The name of a column that holds `expr`. A window's arguments are computed once the rows are in
# order, so that they needn't travel through a sort.
as_column <- function(expr, scope, copy = FALSE, in_order = TRUE, like = NULL) {
  force(expr)
  if (!is.null(expr[["column"]]) && !copy && is.null(like)) {
    return(expr[["column"]])
  }
  values <- aligned(list(expr), scope)
  name <- derived_column(values$exprs[[1]], scope, in_order, like)
  shaped(expr_column(name), values$shape, scope)$column
}

# The same for an expression that is to be read in every row, whatever its shape.
row_column <- function(expr, scope, in_order = FALSE) {
  expr[["column"]] %||% reused(scope, expr, function() derived_column(expr, scope, in_order))
}

derived_column <- function(expr, scope, in_order, like = NULL) {
  force(expr)
  if (in_order) {
    gather(scope, step("order", over = scope$over))
  }
  name <- new_hidden(scope)
  gather(scope, derive_step(name, expr, like))
  name
}

running_frame <- list(from = -Inf, to = 0)

fn_spec <- function(.name, ...) {
  list(name = .name, ...)
}

# A call of the columns `args`. An aggregate sees only the rows where one named `.filter` is true.
call_spec <- function(fn, args, ...) {
  is_filter <- names2(args) == ".filter"
  filter <- if (any(is_filter)) args[[".filter"]]
  list(`function` = fn, args = I(unname(args[!is_filter])), filter = filter, ...)
}

check_not_summary <- function(scope) {
  if (scope$is_summary) {
    stop_untranslated(scope, "It gives a value for each row, and a summary needs one for each key.")
  }
}

check_can_pass <- function(scope, frame = NULL) {
  check_not_summary(scope)
  if (!is.null(scope$slide) && !identical(frame, scope$slide$frame)) {
    stop_sliding(scope)
  }
}

# The column that a window function makes from these expressions. A `quiet` call never warns of
# ties: it is a helper whose result doesn't show their order.
window_call <- function(scope, fn, args = list(), frame = NULL, order_by = NULL, quiet = FALSE,
                        ...) {
  check_can_pass(scope, frame)
  args <- vapply(args, row_column, "", scope, in_order = TRUE)
  ends <- frame[names(frame) != "axis"]
  call <- call_spec(fn, args, frame = ends, along = frame$axis, quiet = quiet, ...)
  expr_column(reused(scope, list(call, order_by), function() {
    name <- new_hidden(scope, fn$name)
    gather(scope, step("window", name = name, call = call, over = scope$over, order_by = order_by))
    name
  }))
}

# Whether an aggregate sees only some of a key's rows.
has_frame <- function(scope) {
  frame <- scope$table$frame
  is_whole <- is.null(frame) || (identical(frame$from, -Inf) && identical(frame$to, Inf))
  !is.null(scope$slide) || !is_whole
}

# The same for an aggregate, which obeys the table's frame, or in a summary gives one value.
aggregate_call <- function(scope, fn, args = list(), order_by = NULL, quiet = FALSE) {
  force(args)
  if (!scope$is_summary) {
    frame <- scope$slide$frame %||% frame_spec(scope$table, scope$call)
    if (!is.null(order_by) && (!is.null(frame$axis) || !is.null(scope$slide))) {
      stop_untranslated(scope, "`order_by` can't be used in a `window_range()` or a slide.")
    }
    result <- window_call(scope, fn, args, frame, order_by %||% scope$slide$order_by, quiet)
    is_one <- !is.null(scope$slide) || !has_frame(scope)
    return(shaped(result, if (is_one) one_value else each_row, scope))
  }
  if (!is.null(order_by)) {
    args <- list(window_call(row_scope(scope), fn, args, order_by = order_by, quiet = quiet))
    fn <- fn_spec("first")
  }
  # A copy keeps its values if a later result takes the column's name.
  args <- vapply(args, derived_column, "", scope, in_order = FALSE)
  name <- new_hidden(scope, fn$name)
  windows <- scope$windows
  windows$calls[[name]] <- call_spec(fn, args, quiet = quiet)
  expr_column(name)
}

# An aggregate of a summary's results, which are one value for each key.
aggregate_result <- function(scope, fn, args) {
  args <- vapply(args, function(arg) after_summary(arg, scope)$column, "")
  name <- new_hidden(scope, fn$name)
  call <- call_spec(fn, args)
  over <- list(keys = scope$over$keys, is_internal = TRUE)
  gather(scope, step("window", name = name, call = call, over = over), "after")
  expr_column(name)
}

# An `order_by` argument as the engine reads it.
order_by_spec <- function(quo, scope) {
  if (is.null(quo) || quo_is_null(quo)) {
    return(NULL)
  }
  term <- order_term(quo)
  expr <- translate(term$quo, row_scope(scope))
  if (aligned(list(expr), scope)$shape$size != "rows") {
    stop_untranslated(scope, "`order_by` must have a value for each row: name a column, unquoted.")
  }
  name <- row_column(expr, scope)
  list(list(name = name, descending = term$descending))
}

# Calls `make(scope)` with each key sorted by `order_by`, and then puts the rows back. If the
# window order `breaks_ties` in the result, rows that tie in that too are warned of.
reordered <- function(scope, order_by, make, breaks_ties) {
  warns <- breaks_ties && watches_ties(scope)
  on_detour(scope, function(scope, place) {
    scope$over[c("order", "warn_ties", "is_internal")] <-
      list(c(order_by, if (warns) scope$over$order else place), warns, !warns)
    make(scope)
  })
}

# The same with each key cut into the groups that have equal values in these columns.
regrouped <- function(scope, columns, make, order_by = NULL, quiet = TRUE) {
  on_detour(scope, quiet = quiet, function(scope, place) {
    keys <- I(unique(c(scope$over$keys, columns)))
    scope$over <- list(keys = keys, order = c(order_by, place), is_internal = TRUE)
    make(scope)
  })
}

# Calls `make(scope, place)`, whose steps may reorder the rows. The engine then puts them back in
# the order `place`.
on_detour <- function(scope, make, quiet = TRUE) {
  check_can_pass(scope)
  scope$reuses <- FALSE
  name <- new_hidden(scope, "place")
  gather(scope, step("place", name = name, over = scope$over, quiet = quiet))
  result <- make(scope, list(list(name = name)))
  gather(scope, step("put_back", place = name))
  result
}

watches_ties <- function(scope) {
  isTRUE(scope$over$warn_ties) && length(scope$over$order) > 0L
}
