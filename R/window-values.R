# How many values an expression has within a key.
#
# The engine has a value in every row, but in R `max(x)` is one value and `x[x > 0]` a few. So a
# hidden column may have a shape, and an expression has that of the columns that it reads:
#
# * size "rows": a value for each row.
# * size "one": one value, which every row repeats.
# * size "some": the values in the rows where the column `kept` is true, taken in `order` if there
#   is one. They are `by_place` if a row's neighbours decide whether it is kept, and `skipped` is
#   set if they are all but that many of the first rows.
#
# Only a function that has asked for them with `values_of()` is given "some". Anywhere else they
# must turn out to be one value, as in `x / x[year == 2020]`.

each_row <- list(size = "rows")
one_value <- list(size = "one")

column_shape <- function(name, scope) {
  scope$windows$shapes[[name]] %||% if (name %in% scope$earlier) one_value else each_row
}

shaped <- function(column, shape, scope) {
  if (shape$size != "rows") {
    assign(column$column, shape, scope$windows$shapes)
  }
  column
}

# The `exprs` and their common `shape`. Subsets that can't be lined up must each be one value.
aligned <- function(exprs, scope) {
  columns <- unique(columns_in(exprs))
  shapes <- lapply(set_names(columns), column_shape, scope)
  sizes <- vapply(shapes, `[[`, "", "size")
  if (!is.null(scope$slide) && any(sizes == "one") && any(sizes != "one")) {
    stop_sliding(scope)
  }
  longer <- unique(unname(shapes[sizes != "one"]))
  if (length(longer) <= 1L) {
    return(list(exprs = exprs, shape = c(longer, list(one_value))[[1]]))
  }
  singles <- Map(function(name, shape) {
    only_value(list(exprs = list(expr_column(name)), shape = shape), row_scope(scope))
  }, columns[sizes == "some"], shapes[sizes == "some"])
  aligned(lapply(exprs, with_columns, singles), scope)
}

with_columns <- function(expr, replacements) {
  if (!is.null(expr[["call"]])) {
    expr$call$args <- lapply(expr$call$args, with_columns, replacements)
  }
  if (is.null(expr[["column"]])) expr else replacements[[expr$column]] %||% expr
}

# Translates the arguments of a function that works on all of a key's values. In a summary, one
# that is itself one value comes from the summary's results if it `may_be_result`.
values_of <- function(quos, scope, may_be_result = FALSE) {
  undo <- checkpoint(scope)
  inner <- values_scope(scope)
  values <- aligned(lapply(unname(quos), translate, inner), inner)
  if (!may_be_result || !scope$is_summary || values$shape$size != "one") {
    return(values)
  }
  undo()
  scope$element <- NULL
  list(exprs = lapply(unname(quos), translate, scope), shape = one_value, is_result = TRUE)
}

# Refuses vectors that R would not recycle to one length, as for `weighted.mean()` or `cor()`.
check_same_sizes <- function(quos, scope) {
  is_plain <- function(quo) quo_is_symbol(resolve(quo), setdiff(scope$columns, scope$earlier))
  if (length(quos) < 2L || all(vapply(quos, is_plain, NA))) {
    return()
  }
  undo <- checkpoint(scope)
  on.exit(undo())
  inner <- values_scope(scope)
  if (length(unique(lapply(quos, function(quo) values_of(list(quo), inner)$shape))) > 1L) {
    stop_untranslated(scope, "Its vectors must have as many values as each other.")
  }
}

# Within the outermost such function, equal code makes the same columns. That is how `x[keep]` and
# `w[keep]` are known to line up.
values_scope <- function(scope) {
  if (!scope$reuses) {
    assign("made", list(), scope$windows)
  }
  scope <- row_scope(scope)
  scope$takes_subset <- TRUE
  scope$reuses <- TRUE
  scope
}

# The shape of some code, which is left untranslated.
code_shape <- function(quo, scope) {
  undo <- checkpoint(scope)
  on.exit(undo())
  values_of(list(quo), scope)$shape
}

# Whether code uses the table, and gives one value for each key.
is_key_value <- function(quo, scope) {
  if (is.null(scope$windows) || !is_quosure(quo) || !needs_engine(quo, scope)) {
    return(FALSE)
  }
  undo <- checkpoint(scope)
  on.exit(undo())
  inner <- values_scope(scope)
  inner$element <- scope$element
  expr <- translate(quo, inner)
  sizes <- c("one", if (!scope$takes_subset) "some")
  length(columns_in(expr)) > 0L && aligned(list(expr), inner)$shape$size %in% sizes
}

# The same values, where one that every row repeats counts only in the first.
once_each <- function(values, scope) {
  if (values$shape$size != "one") {
    return(values)
  }
  is_first <- window_call(row_scope(scope), fn_spec("is_new"), quiet = TRUE)
  list(exprs = values$exprs, shape = list(size = "some", kept = is_first$column))
}

# Whether a row is among the values and meets these conditions, or `NULL` if every row does.
is_kept <- function(values, ...) {
  kept <- if (!is.null(values$shape$kept)) expr_column(values$shape$kept)
  Reduce(function(a, b) expr_call("&", a, b), compact(list2(kept, ...)))
}

compact <- function(x) {
  Filter(Negate(is.null), x)
}

# Those of the values where `condition` isn't false. As in R, they are NA where it is NA.
narrowed <- function(values, condition, scope, by_place = FALSE) {
  values <- once_each(values, scope)
  kept <- is_kept(values, call_with_options("coalesce", condition, TRUE))
  shape <- compact(list(
    size = "some", kept = row_column(kept, scope), order = values$shape$order,
    by_place = if (by_place) TRUE else values$shape$by_place
  ))
  hidden <- function(expr) call_with_options("if_else", condition, expr, NA)
  list(exprs = lapply(values$exprs, hidden), shape = shape)
}

# The place of each value among the values.
place_of <- function(values, scope) {
  scope <- row_scope(scope)
  shape <- once_each(values, scope)$shape
  if (is.null(shape$kept)) {
    return(window_call(scope, fn_spec("row_number"), order_by = shape$order))
  }
  fn <- fn_spec("sum", na_rm = TRUE)
  window_call(scope, fn, list(expr_column(shape$kept)), running_frame, shape$order)
}

count_of <- function(values, scope) {
  if (values$shape$size == "one") {
    return(expr_literal(1L))
  }
  if (is.null(values$shape$kept)) {
    return(aggregate_call(scope, fn_spec("count")))
  }
  check_frameable(values, scope)
  aggregate_call(scope, fn_spec("sum", na_rm = TRUE), list(is_kept(values)))
}

check_frameable <- function(values, scope) {
  if (has_frame(scope) && (isTRUE(values$shape$by_place) || !is.null(values$shape$order))) {
    stop_untranslated(scope, "In a frame, values can be chosen only by a condition on their row.")
  }
}

# The aggregate of the values that meet `condition`.
aggregate_of <- function(values, fn, scope, condition = NULL, quiet = FALSE) {
  if (isTRUE(values$is_result)) {
    return(aggregate_result(scope, fn, c(values$exprs, compact(list(.filter = condition)))))
  }
  values <- once_each(values, scope)
  if (isTRUE(values$shape$by_place)) {
    check_frameable(values, scope)
  }
  args <- c(values$exprs, compact(list(.filter = is_kept(values, condition))))
  order <- values$shape$order
  aggregate_call(scope, fn, args, if (!is.null(order) && minds_order(fn, scope$call)) order, quiet)
}

# The value of a subset that must have exactly one.
only_value <- function(values, scope) {
  if (!is.null(values$shape$order) || !is.null(values$shape$skipped)) {
    stop_untranslated(scope, "It can be used only inside an aggregate, such as `sum()`.")
  }
  message <- paste0(
    "A subset in `", call_label(scope$translating), "` must have one value for each key.\n",
    "Take its first with `[1]`, which is `NA` if there is none, or put it in an aggregate."
  )
  is_one <- call_with_options("==", count_of(values, scope), 1L)
  value <- aggregate_of(values, fn_spec("first"), scope, quiet = TRUE)
  call_with_options("insist", is_one, value, message)
}

# The result of a translation that has made these values.
as_result <- function(values, scope) {
  expr <- values$exprs[[1]]
  if (values$shape$size == "some" && (scope$is_summary || !scope$takes_subset)) {
    return(only_value(values, scope))
  }
  if (values$shape$size == "rows") {
    check_not_summary(scope)
    return(expr)
  }
  if (scope$is_summary) {
    return(aggregate_call(scope, fn_spec("first"), list(expr), quiet = TRUE))
  }
  name <- reused(scope, list(expr, values$shape), function() {
    derived_column(expr, scope, in_order = FALSE)
  })
  shaped(expr_column(name), values$shape, scope)
}

# Code such as `range(x)` stands for a fixed number of values, of which only one is translated at
# a time: the one that `scope$element` names. Without that it says how many there are, in an error.
one_element <- function(quos, scope) {
  element <- if (length(quos) == 1L) list(at = 1L, size = 1L) else scope$element
  if (!identical(element$size, length(quos))) {
    reason <- "It gives several values for each key. Take one with `[`, or use `reframe()`."
    cause <- catch_cnd(stop_untranslated(scope, reason), "error")
    cause$size <- length(quos)
    cnd_signal(cause)
  }
  scope$element <- NULL
  translate(quos[[element$at]], scope)
}

# The most values that such code may stand for.
max_elements <- 200L

# The code for each of the values of such code or of a constant, and otherwise the code itself.
elements <- function(quo, scope) {
  if (!needs_engine(quo, scope)) {
    value <- evaluate(resolve(quo), scope)
    check_elements(length(value), scope)
    return(lapply(seq_along(value), function(at) new_quosure(unname(value[at]))))
  }
  size <- several_size(quo, scope)
  if (is.null(size)) list(quo) else lapply(seq_len(size), function(at) quo((!!quo)[!!at]))
}

check_elements <- function(size, scope) {
  if (size > max_elements) {
    stop_untranslated(scope, paste("It may stand for at most", max_elements, "values."))
  }
}

several_size <- function(quo, scope) {
  if (quo_is_symbol(resolve(quo))) {
    return(NULL)
  }
  tryCatch(
    {
      code_shape(quo, scope)
      NULL
    },
    keyplyr_error_unsupported = function(cause) cause[["size"]] %||% cnd_signal(cause)
  )
}
