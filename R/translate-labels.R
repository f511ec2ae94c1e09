# Columns with haven's labels, for which some of R's functions have methods of their own.

# The prototype of an expression if it is labelled, and otherwise `NULL`.
labelled_ptype <- function(expr, scope) {
  ptype <- if (sees_labels(scope)) ptype_of(expr, scope)
  if (inherits(ptype, "haven_labelled")) ptype
}

# The same for code, which is left untranslated.
labelled_code <- function(quo, scope) {
  if (!sees_labels(scope) || !needs_engine(quo, scope)) {
    return(NULL)
  }
  undo <- checkpoint(scope)
  on.exit(undo())
  values <- values_of(elements(quo, scope)[1], scope, TRUE)
  labelled_ptype(values$exprs[[1]], if (isTRUE(values$is_result)) scope else row_scope(scope))
}

# One `across()` may ask this of every column, so the table is searched once for its scope.
sees_labels <- function(scope) {
  known <- scope$windows
  known$has_labels <- known$has_labels %||% {
    any(grepl("haven_labelled", schema_attributes(scope$table$schema), fixed = TRUE))
  }
  known$has_labels
}

declares_missing <- function(ptype) {
  inherits(ptype, "haven_labelled_spss") &&
    length(c(attr(ptype, "na_values"), attr(ptype, "na_range"))) > 0L
}

# Whether values are `NA` itself, whatever SPSS declares missing.
is_absent <- function(quo) {
  quo(!stats::complete.cases(!!quo))
}

# An expression in the type of `ptype`, labels and all. A value that would change fails the run.
typed_like <- function(expr, ptype, scope) {
  expr_call("convert", expr, expr_literal(vctrs::vec_init(ptype), scope$call))
}

without_labels <- function(expr, scope) {
  typed_like(expr, bare(ptype_of(expr, scope)), scope)
}

# Code less the values that `is.na()` is true of, where those are more than `NA`.
without_declared <- function(quo, scope) {
  if (declares_missing(labelled_code(quo, scope))) quo((!!quo)[!is.na(!!quo)]) else quo
}

# `min()` or `max()` of labelled values is labelled. Of no integers it is `NA`.
labelled_extreme <- function(result, parts, scope) {
  ptype <- labelled_code(parts[[1]], scope)
  if (is.null(ptype)) {
    return(result)
  }
  if (length(parts) > 1L) {
    stop_untranslated(scope, "Of labelled values, it takes one vector.")
  }
  if (is.integer(ptype)) {
    result <- call_with_options("if_else", expr_call("is.finite", result), result, NA)
  }
  typed_like(result, ptype, scope)
}

# `pmin()` and `pmax()` have the labels of their first argument alone.
labelled_parallel <- function(result, exprs, scope) {
  ptypes <- lapply(exprs, labelled_ptype, scope)
  if (any(vapply(ptypes, declares_missing, NA))) {
    stop_untranslated(scope, "It can't take a column that declares some of its values missing.")
  }
  if (length(compact(ptypes)) == 0L) {
    return(result)
  }
  first <- ptypes[[1]]
  if (is.null(first)) without_labels(result, scope) else typed_like(result, first, scope)
}

# Base R's functions that change text and leave its attributes.
label_keepers <- c("toupper", "tolower", "trimws", "substr", "substring", "sub", "gsub")

labelled_text <- function(result, arguments, scope) {
  ptype <- labelled_code(arguments[["x"]] %||% arguments[["text"]], scope)
  if (is.character(ptype)) typed_like(result, ptype, scope) else result
}
