# Translations of the functions that replace some of a column's values.

# The one condition and value that `from` and `to` stand for, or those of the formulas.
value_cases <- function(x, formulas, from, to, scope, convert = identity) {
  if (is.null(from) && is.null(to)) {
    value <- function(quo) convert(translate(quo, scope))
    return(translate_formulas(formulas, function(set) membership(x, set, scope), scope, value))
  }
  if (is.null(from) || is.null(to) || length(formulas) > 0L) {
    stop_untranslated(scope, "Give either formulas, or both `from` and `to`.")
  }
  from <- option(from, scope, function(value) is.atomic(value) || is_bare_list(value), "a vector")
  fits <- function(value) is.atomic(value) && length(value) %in% c(1L, length(from))
  to <- rep(option(to, scope, fits, "a vector as long as `from`"), length.out = length(from))
  if (is_bare_list(from)) {
    to <- rep(to, lengths(from))
    from <- do.call(c, unname(from))
  }
  list(membership(x, from, scope), convert(mapped(x, from, to, scope)))
}

# `x`, changed by these conditions and values.
replaced_in <- function(x, cases) {
  if (length(cases) == 0L) x else expr_call("case_when", !!!cases, x)
}

translate_recode <- function(.x, ..., .default = NULL, .missing = NULL, .scope) {
  x <- translate(.x, .scope)
  ptype <- ptype_of(x, .scope)
  if (is.factor(ptype)) {
    arguments <- c(list(...), .default = .default, .missing = .missing)
    return(by_values("dplyr", "recode", x, arguments, .scope, levels_suffice = TRUE))
  }
  to <- lapply(spliced(list(...), .scope), constant, .scope, "...")
  from <- names(to) %||% seq_along(to)
  from <- if (is.character(ptype)) as.character(from) else suppressWarnings(as.double(from))
  results <- apply_in_r("dplyr", "recode", from, to, .scope)
  default <- settle(.default, .scope)
  if (!is.null(default)) {
    default <- translate(default, .scope)
  } else if (typeof(results) == typeof(ptype)) {
    default <- x
  } else {
    is_matched <- call_with_options("%in%", x, c(from, NA))
    message <- "Values that `recode()` doesn't replace became NA.\nSupply `.default`."
    warned <- call_with_options("insist", is_matched, "warning", "coercion", message)
    default <- call_with_options("if_else", warned, results[NA_integer_], NA)
  }
  expr_call(
    "case_when", expr_call("is.na", x), translate(settle(.missing, .scope) %||% NA, .scope),
    membership(x, from, .scope), mapped(x, from, results, .scope), default
  )
}

# Arguments with each `!!!values` that an inlined function still holds put in its place.
spliced <- function(quos, scope) {
  one <- function(at) {
    is_splice <- identical(all.names(quo_get_expr(quos[[at]]))[1:3], rep("!", 3L))
    code <- new_quosure(call2(list2, quo_get_expr(quos[[at]])), quo_get_env(quos[[at]]))
    if (is_splice) constant(code, scope, "...") else quos[at]
  }
  do.call(c, lapply(seq_along(quos), one))
}

# Base R's `replace()`, and so `x[cond] <- value`. The value is one constant, or is made from
# columns under the same `[cond]`.
translate_replace <- function(x, list, values, .scope) {
  where <- resolve(list)
  rows <- if (quo_is_call(where, "which", n = 1L)) call_arguments(where)[[1]] else where
  rows <- translate(rows, .scope)
  if (!is.logical(ptype_of(rows, .scope))) {
    stop_untranslated(.scope, "Only the rows that meet a condition can be replaced.")
  }
  is_one <- function(quo) {
    undo <- checkpoint(.scope)
    on.exit(undo())
    length(columns_in(translate(quo, .scope))) == 0L || is_key_value(quo, .scope)
  }
  if (!is_rowwise(.scope$table) && is_one(x) && !is_one(where)) {
    stop_untranslated(.scope, "R would lengthen a single value with `NA`, and not repeat it.")
  }
  x <- translate(x, .scope)
  ptype <- ptype_of(x, .scope)
  if (needs_engine(values, .scope)) {
    value <- of_subset(values, quo_get_expr(list), .scope)
    is_text <- is.character(ptype_of(value, .scope))
  } else {
    value <- single_value(resolve(values), .scope)
    value <- apply_in_r("base", "replace", vctrs::vec_init(ptype), base::list(TRUE, value), .scope)
    is_text <- is.character(value)
    value <- expr_literal(value, .scope$call)
  }
  if (inherits(ptype, "haven_labelled")) {
    return(expr_call("case_when", rows, expr_call("convert", value, x), x))
  }
  value <- if (is.null(labelled_ptype(value, .scope))) value else without_labels(value, .scope)
  if (is_text || is.character(ptype)) {
    return(expr_call("case_when", rows, as_text(value), as_text(x)))
  }
  result <- expr_call("case_when", rows, value, x)
  # A variable label stays too.
  is_alike <- !is.object(ptype) && !is.null(attributes(ptype)) &&
    identical(bare(ptype_of(result, .scope)), bare(ptype))
  if (is_alike) expr_call("convert", result, x) else result
}

# The value of code with `[index]` taken off each column. One without it would be recycled over
# other rows. A function that reads other rows would see too many, unless it keeps the subscript.
of_subset <- function(quo, index, scope) {
  env <- quo_get_env(quo)
  as_it_is <- function(code) {
    part <- resolve(new_quosure(code, env))
    if (is_column(part, scope) || !needs_engine(part, scope)) {
      return(code)
    }
    translated(translate(part, scope))
  }
  strip <- function(code) {
    if (is_call(code, "[", n = 2L) && identical(code[[3]], index)) {
      return(as_it_is(code[[2]]))
    }
    if (!needs_engine(new_quosure(code, env), scope)) {
      return(code)
    }
    if (has_role(code, "aggregate")) {
      return(as_it_is(code))
    }
    if (!is_call(code) || is_quosure(code)) {
      stop_untranslated(scope, "The new values must be a constant, or have the same subscript.")
    }
    code[-1] <- lapply(code[-1], strip)
    code
  }
  reason <- "The new values must be made row by row, or from the whole key."
  translate(new_quosure(strip(quo_get_expr(quo)), env), without_other_rows(scope, reason))
}

# `when_any()` and `when_all()`.
combined_conditions <- function(operator) {
  force(operator)
  translation("dplyr", function(..., na_rm = FALSE, .scope) {
    conditions <- translate_dots(list(...), .scope)
    if (flag_option(na_rm, .scope)) {
      conditions <- lapply(conditions, \(it) call_with_options("coalesce", it, operator == "&"))
    }
    with_operator(operator, c(conditions, list(expr_literal(operator == "&"))))
  })
}

recode_translations <- function() {
  list(
    recode = translation("dplyr", translate_recode),
    recode_values = translation("dplyr", function(x, ..., from = NULL, to = NULL, default = NULL,
                                                  unmatched = "default", .scope) {
      cases <- value_cases(translate(x, .scope), list(...), from, to, .scope)
      with_unmatched(cases, default, unmatched, .scope)
    }),
    replace_values = translation("dplyr", function(x, ..., from = NULL, to = NULL, .scope) {
      x <- translate(x, .scope)
      like_x <- function(value) expr_call("convert", value, x)
      replaced_in(x, value_cases(x, list(...), from, to, .scope, like_x))
    }),
    replace_when = translation("dplyr", function(x, ..., .scope) {
      x <- translate(x, .scope)
      value <- function(quo) expr_call("convert", translate(quo, .scope), x)
      replaced_in(x, translate_formulas(list(...), \(it) translate(it, .scope), .scope, value))
    }),
    replace = translation("base", translate_replace),
    when_any = combined_conditions("|"),
    when_all = combined_conditions("&")
  )
}
