# The steps that make a wide table's cells and rows.

# The `table` whose rows are the cells, the `keys` to summarise it by, and the column that gives
# each cell's `place` in the input, unless the keys give that order anyway.
cell_table <- function(x, ids, names_from, values, fns, call) {
  keys <- leading_summary_keys(x, ids)
  place <- if (is.null(keys)) spare_names(x, "place")
  keys <- keys %||% ids
  x <- add_steps(x, lapply(place, function(name) step("number", name = name)), call)
  if (length(fns) > 0L) {
    plain <- setdiff(values, names(fns))
    size <- spare_names(x, "size", min(length(plain), 1L))
    fns <- c(fns, rep_named(plain, list(dplyr::first)), rep_named(place, list(min)))
    cell <- by_first_row(c(keys, names_from), is_by_first_row(keys))
    x <- summary_by(x, cell, fns, call, rep_named(size, list(quo(dplyr::n()))))
    x <- add_steps(x, lapply(size, one_row_a_cell), call)
  }
  list(table = x, keys = keys, place = place)
}

# If the rows are still in the order of a summary whose first keys are the `columns`: those, in
# the order of its keys.
leading_summary_keys <- function(x, columns) {
  sources <- earlier_names(x, columns, x$summary$steps, c("select", "filter", "derive"))
  at <- match(sources, x$summary$keys)
  if (!is.null(sources) && identical(sort(at, na.last = TRUE), seq_along(columns))) {
    by_first_row(columns[order(at)], is_by_first_row(x$summary$keys))
  }
}

one_row_a_cell <- function(rows) {
  insist_step(call_with_options("==", expr_column(rows), 1L), "value", c(
    "Some rows have the same id columns and the same `names_from`, so would share a cell.",
    "Say how to combine them with `values_fn`, or find them with `count()`."
  ))
}

# One row for each value of the id columns, with a column, named in `made`, for each row of `spec`.
widen <- function(cells, ids, spec, made, values, fills, call) {
  labels <- vctrs::vec_unique(spec[-(1:2)])
  by_label <- order(vctrs::vec_match(spec[-(1:2)], labels))
  names <- split(made[by_label], factor(match(spec$.value[by_label], values), seq_along(values)))
  values <- unname(Map(enc2utf8(values), names, f = function(column, names) {
    fill <- if (column %in% names(fills)) fill_value(fills[[column]], "values_fill", call)
    list(column = column, names = I(names), fill = fill)
  }))
  label <- hidden_name("_label")
  x <- add_steps(cells$table, call = call, list(
    derive_step(label, label_number(labels, call)),
    step(
      "wider",
      keys = I(enc2utf8(cells$keys)), label = label, values = values, place = cells$place,
      by_first_row = is_by_first_row(cells$keys)
    )
  ))
  x[c("order", "warn_ties")] <- list(list(), TRUE)
  keep_columns(x, c(ids, made))
}

# An expression for which row of `labels`, a tibble of distinct rows, has a row's values.
label_number <- function(labels, call) {
  among <- function(expr, values) expr_call("match", expr, expr_literal(values, call))
  number <- NULL
  for (at in seq_along(labels)) {
    values <- vctrs::vec_unique(labels[[at]])
    own <- among(expr_column(names(labels)[[at]]), values)
    codes <- vctrs::vec_match(labels[[at]], values)
    # Each pair of the number so far and this column's is numbered afresh, so that none grows.
    if (at > 1L) {
      pairs <- numbers * length(values) + codes
      pair <- expr_call("+", call_with_options("*", number, length(values)), own)
      own <- among(pair, unique(pairs))
      codes <- match(pairs, unique(pairs))
    }
    number <- own
    numbers <- codes
  }
  number
}
