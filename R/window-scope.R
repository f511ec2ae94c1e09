# How window functions get out of expressions. The engine's expressions are row-wise, so each
# window call becomes a step of its own that makes a hidden column, and the expression reads that.

# A scope for `translate()` that gathers such steps in `windows$steps`. In a summary, the
# outermost aggregates are gathered in `windows$calls` instead, the steps that work on those in
# `windows$after`, and the names of the results so far are `earlier`.
window_scope <- function(x, keys, call, columns = column_names(x)) {
  windows <- new_environment(list(steps = list(), calls = list(), after = list(), count = 0L))
  with_translations(list(
    columns = columns, call = call, table = x, over = grouping(x, keys), windows = windows,
    is_summary = FALSE, earlier = character()
  ))
}

# The scope of an aggregate's arguments, which have a value for each row.
row_scope <- function(scope) {
  scope$is_summary <- FALSE
  scope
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
  windows[[into]] <- c(windows[[into]], list(step))
}

# A column of a summary's result that holds `expr`.
after_summary <- function(expr, scope, like = NULL) {
  name <- new_hidden(scope)
  gather(scope, derive_step(name, expr, like), "after")
  expr_column(name)
}

# Whether an expression or a step reads some of these columns, and no others.
reads_only <- function(node, columns) {
  read <- columns_in(node)
  length(read) > 0L && all(read %in% columns)
}

# The name of a column that holds `expr`. A window's arguments are computed once the rows are in
# order, so that they needn't travel through a sort.
as_column <- function(expr, scope, copy = FALSE, in_order = TRUE, like = NULL) {
  force(expr)
  if (!is.null(expr[["column"]]) && !copy && is.null(like)) {
    return(expr[["column"]])
  }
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

# The column that a window function makes from these expressions. A `quiet` call never warns of
# ties: it is a helper whose result doesn't show their order.
window_call <- function(scope, fn, args = list(), frame = NULL, order_by = NULL, quiet = FALSE) {
  if (scope$is_summary) {
    stop_untranslated(scope, "It gives a value for each row, and a summary needs one for each key.")
  }
  args <- c(vapply(args, as_column, "", scope), frame$axis)
  frame$axis <- NULL
  name <- new_hidden(scope, fn$name)
  call <- list(`function` = fn, args = I(args), frame = frame, quiet = quiet)
  gather(scope, step("window", name = name, call = call, over = scope$over, order_by = order_by))
  expr_column(name)
}

# The same for an aggregate, which obeys the table's frame, or in a summary gives one value.
aggregate_call <- function(scope, fn, args = list(), order_by = NULL) {
  force(args)
  if (!scope$is_summary) {
    frame <- frame_spec(scope$table, scope$call)
    if (!is.null(order_by) && !is.null(frame$axis)) {
      stop_untranslated(scope, "`order_by` can't be used in a `window_range()`.")
    }
    return(window_call(scope, fn, args, frame, order_by))
  }
  if (is.null(order_by) && reads_only(args, scope$earlier)) {
    return(aggregate_result(scope, fn, args))
  }
  if (!is.null(order_by)) {
    args <- list(window_call(row_scope(scope), fn, args, order_by = order_by))
    fn <- fn_spec("first")
  }
  args <- vapply(args, as_column, "", scope, copy = TRUE, in_order = FALSE)
  name <- new_hidden(scope, fn$name)
  windows <- scope$windows
  windows$calls[[name]] <- list(`function` = fn, args = I(args))
  expr_column(name)
}

# An aggregate of a summary's earlier result, which is one value for each key.
aggregate_result <- function(scope, fn, args) {
  args <- vapply(args, function(arg) after_summary(arg, scope)$column, "")
  name <- new_hidden(scope, fn$name)
  call <- list(`function` = fn, args = I(args))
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
  name <- as_column(translate(term$quo, row_scope(scope)), scope, in_order = FALSE)
  list(list(name = name, descending = term$descending))
}
