# The summaries that make a wide table's cells and rows.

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
    x <- add_steps(x, lapply(lapply(size, expr_column), one_row_a_cell, expr_literal(1L)), call)
  }
  list(table = x, keys = keys, place = place)
}

# If the rows are still in the order of a summary whose first keys are the `columns`: those, in
# the order of its keys.
leading_summary_keys <- function(x, columns) {
  sources <- columns
  for (step in rev(x$steps)) {
    if (!is.null(step[["summarise"]])) {
      at <- match(sources, step$summarise$over$keys)
      leads <- identical(sort(at, na.last = TRUE), seq_along(columns))
      return(if (leads) by_first_row(columns[order(at)], step$summarise$by_first_row))
    }
    if (!is.null(step[["select"]])) {
      sources <- step$select$from[match(sources, step$select$names)]
    } else if (!names(step) %in% c("filter", "derive") || any(step[["derive"]]$name %in% sources)) {
      return(NULL)
    }
  }
}

one_row_a_cell <- function(rows, cells) {
  insist_step(expr_call("==", rows, cells), "value", c(
    "Some rows have the same id columns and the same `names_from`, so would share a cell.",
    "Say how to combine them with `values_fn`, or find them with `count()`."
  ))
}

# One summary by the id columns, which takes each cell's value from the row that has its name.
widen <- function(cells, ids, spec, made, fills, call) {
  labels <- vctrs::vec_unique(spec[-(1:2)])
  label <- vctrs::vec_match(spec[-(1:2)], labels)
  is_named <- hidden_name("_named", seq_len(nrow(labels)))
  is_there <- hidden_name("_there", seq_len(nrow(labels)))
  rows <- hidden_name("_rows")
  aggregate <- function(fn, ...) list(`function` = fn, args = I(enc2utf8(as.character(c(...)))))
  calls <- c(
    unname(Map(aggregate, list(fn_spec("first"))[nrow(spec) > 0L], spec$.value, is_named[label])),
    lapply(is_named, aggregate, fn = fn_spec("any", na_rm = TRUE)),
    list(aggregate(fn_spec("count"))),
    lapply(cells$place, aggregate, fn = fn_spec("min", na_rm = FALSE))
  )
  filled <- lapply(which(spec$.value %in% names(fills)), function(at) {
    cell <- expr_column(made[[at]])
    fill <- fill_value(fills[[spec$.value[[at]]]], "values_fill", call)
    there <- expr_column(is_there[[label[[at]]]])
    derive_step(made[[at]], expr_call("if_else", there, cell, expr_call("replace_na", cell, fill)))
  })
  cells_there <- with_operator("+", c(list(expr_literal(0L)), lapply(is_there, expr_column)))
  x <- add_steps(cells$table, call = call, c(
    derive_steps(is_named, lapply(vctrs::vec_chop(labels), has_label, call)),
    list(
      step(
        "summarise",
        names = I(c(made, is_there, rows, cells$place)), calls = calls,
        over = list(keys = I(enc2utf8(cells$keys))), by_first_row = is_by_first_row(cells$keys)
      ),
      # With no id columns, a summary of no rows would have one.
      step("filter", expr = call_with_options(">", expr_column(rows), 0L)),
      one_row_a_cell(expr_column(rows), cells_there)
    ),
    filled,
    lapply(cells$place, sort_step)
  ))
  x[c("order", "warn_ties")] <- list(list(), TRUE)
  keep_columns(x, c(ids, made))
}

# Whether a row has the values of `label`, a tibble of one row.
has_label <- function(label, call) {
  equal <- function(name, value) {
    value <- if (is.factor(value)) as.character(value) else value
    expr_call(if (is.na(value)) "%in%" else "==", expr_column(name), expr_literal(value, call))
  }
  with_operator("&", unname(Map(equal, names(label), label)))
}
