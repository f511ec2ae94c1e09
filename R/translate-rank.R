# Numbering rows and keys.

# The ranks of some code: a column, perhaps in `desc()`, or several in `pick()`.
ranks_of <- function(x, kind, scope) {
  terms <- lapply(column_dots(list(x), scope), order_term)
  descending <- vapply(terms, `[[`, NA, "descending")
  of_whole_columns(lapply(terms, `[[`, "quo"), scope, function(exprs, scope) {
    ranked(exprs, descending, kind, scope)
  })
}

ranked <- function(exprs, descending, kind, scope) {
  breaks_ties <- identical(kind, "first") || is.list(kind)
  # The kernel ranks one column, and can't tell which ties in the window order matter. A sort can.
  if (length(exprs) != 1L || (breaks_ties && watches_ties(scope))) {
    columns <- lapply(exprs, row_column, scope)
    by <- Map(function(name, down) list(name = name, descending = down), columns, descending)
    exprs <- lapply(columns, expr_column)
    number <- reordered(scope, by, breaks_ties = breaks_ties, function(scope) {
      if (breaks_ties) window_call(scope, fn_spec("row_number")) else run_number(scope, exprs)
    })
    is_complete <- expr_all(lapply(exprs, is_known))
    exprs <- list(call_with_options("if_else", is_complete, number, NA))
    descending <- FALSE
  }
  window_call(scope, fn_spec("rank", kind = kind, descending = descending), exprs, quiet = TRUE)
}

# nolint start: object_name_linter. R's own arguments have dots in their names.
translate_rank <- function(x, na.last = TRUE, ties.method = "average", .scope) {
  kind <- choice_option(ties.method, .scope, c("average", "first", "min", "max"))
  is_choice <- function(value) isTRUE(value) || identical(value, "keep")
  na.last <- option(na.last, .scope, is_choice, "`TRUE` or \"keep\"")
  term <- order_term(x)
  of_whole_columns(list(term$quo), .scope, function(exprs, scope) {
    if (!term$descending && declares_missing(labelled_ptype(exprs[[1]], scope))) {
      is_missing <- is_missing_value(exprs[[1]], scope)
      exprs <- list(call_with_options("if_else", is_missing, NA, exprs[[1]]))
    }
    ranks <- ranked(exprs, term$descending, kind, scope)
    if (!isTRUE(na.last)) {
      return(ranks)
    }
    known <- window_call(scope, fn_spec("sum", na_rm = TRUE), list(is_known(ranks)))
    missing <- count_so_far(scope, expr_call("is.na", ranks))
    expr_call("coalesce", ranks, expr_call("+", known, missing))
  })
}
# nolint end

# dplyr numbers the groups of `group_by()` in their order, and those of `.by` as they first appear.
translate_group_id <- function(.scope) {
  keys <- .scope$over$keys
  if (length(keys) == 0L) {
    return(expr_literal(1L))
  }
  if (may_have_empty_groups(.scope$table)) {
    abort_keyplyr(
      c(
        "{.fn cur_group_id} can't count the groups that have no rows.",
        i = "Group again with {.code .drop = TRUE}."
      ),
      "unsupported",
      call = .scope$call, is_final = TRUE
    )
  }
  rows <- table <- row_scope(.scope)
  is_first <- window_call(rows, fn_spec("is_new"), quiet = TRUE)
  by_key <- if (!is_by_first_row(.scope$table$groups)) lapply(keys, \(key) list(name = key))
  table$over <- list(order = c(by_key, rows$over$order), is_internal = TRUE)
  id <- window_call(rows, fn_spec("first"), list(count_so_far(table, is_first)), quiet = TRUE)
  as_result(list(exprs = list(id), shape = one_value), .scope)
}

rank_translations <- function() {
  ranking <- function(kind) per_key("dplyr", function(x, .scope) ranks_of(x, kind, .scope))
  list(
    row_number = per_key("dplyr", function(x = NULL, .scope) {
      if (is.null(x)) window_call(.scope, fn_spec("row_number")) else ranks_of(x, "first", .scope)
    }),
    min_rank = ranking("min"),
    dense_rank = ranking("dense"),
    percent_rank = ranking("percent"),
    cume_dist = ranking("cumulative"),
    ntile = per_key("dplyr", function(x = quo(dplyr::row_number()), n, .scope) {
      n <- setting(n, .scope, check_number, min = 1, max = .Machine$integer.max, whole = TRUE)
      ranks_of(x, list(tile = n), .scope)
    }),
    rank = translation("base", translate_rank),
    cur_group_id = per_key("dplyr", translate_group_id)
  )
}
