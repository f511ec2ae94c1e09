# Base R's functions of a whole vector, here a key's values: sorting, repeats, differences and
# sequences.

# nolint start: object_name_linter. R's own arguments have dots in their names.

# Whether each of the values has come before, or with `from_last` comes again.
is_repeat <- function(values, from_last, scope, quiet = FALSE) {
  scope <- row_scope(scope)
  values <- once_each(values, scope)
  columns <- c(vapply(values$exprs, row_column, "", scope), values$shape$kept)
  expr_column(reused(scope, list(columns, values$shape$order, from_last), function() {
    regrouped(scope, columns, order_by = values$shape$order, quiet = quiet, function(scope) {
      other <- fn_spec(if (from_last) "lead" else "lag", n = 1)
      row_column(is_known(window_call(scope, other, list(expr_literal(TRUE)))), scope)
    })
  }))
}

translate_unique <- function(x, .scope) {
  if (.scope$is_summary || !.scope$takes_subset) {
    message <- paste0("`", call_label(.scope$translating), "` must have one value for each key.")
    is_one <- translate(quo(dplyr::n_distinct(!!x) == 1L), .scope)
    first <- aggregate_of(values_of(list(x), .scope, TRUE), fn_spec("first"), .scope, quiet = TRUE)
    return(call_with_options("insist", is_one, first, message))
  }
  values <- values_of(list(x), .scope)
  is_new <- expr_call("!", is_repeat(values, FALSE, .scope, quiet = TRUE))
  as_result(narrowed(values, is_new, .scope, TRUE), .scope)
}

translate_duplicated <- function(x, ..., fromLast = FALSE, .scope) {
  if (...length() > 0L) {
    stop_untranslated(.scope, "keyplyr takes `x` for it, and `fromLast` by name.")
  }
  values <- values_of(column_dots(list(x), .scope), .scope)
  if (values$shape$size == "one") {
    return(expr_literal(FALSE))
  }
  values$exprs <- list(is_repeat(values, flag_option(fromLast, .scope), .scope))
  as_result(values, .scope)
}

translate_sort <- function(x, decreasing = FALSE, na.last = NA, .scope) {
  is_choice <- function(value) isTRUE(value) || identical(value, NA)
  values <- values_of(list(x), .scope)
  if (is.na(option(na.last, .scope, is_choice, "`NA` or `TRUE`"))) {
    values <- narrowed(values, is_known(values$exprs[[1]]), .scope)
  }
  as_result(sorted_by(values, values$exprs, flag_option(decreasing, .scope), .scope), .scope)
}

translate_rev <- function(x, .scope) {
  parts <- elements(x, .scope)
  if (length(parts) > 1L) {
    return(one_element(rev(parts), .scope))
  }
  values <- values_of(list(x), .scope)
  if (values$shape$size == "rows") {
    return(window_call(.scope, fn_spec("reverse"), values$exprs))
  }
  if (values$shape$size == "some") {
    values <- sorted_by(values, list(place_of(values, .scope)), TRUE, .scope)
  }
  as_result(values, .scope)
}

translate_diff <- function(x, lag = 1L, differences = 1L, .scope) {
  lag <- setting(lag, .scope, check_number, min = 1, max = 2^53, whole = TRUE)
  differences <- setting(differences, .scope, check_number, min = 1, max = 5, whole = TRUE)
  if (differences > 1) {
    return(translate(quo(diff(diff(!!x, !!lag), !!lag, !!(differences - 1))), .scope))
  }
  parts <- elements(x, .scope)
  if (length(parts) > lag) {
    steps <- lapply(seq_len(length(parts) - lag), \(at) quo(!!parts[[at + lag]] - !!parts[[at]]))
    return(one_element(steps, .scope))
  }
  values <- values_of(list(x), .scope)
  if (lag > 1 && !is_unbroken(values)) {
    stop_untranslated(.scope, "On a subset, `lag` must be 1.")
  }
  earlier <- without_last(values, lag, .scope)
  earlier$exprs <- list(expr_call("-", values$exprs[[1]], earlier$exprs[[1]]))
  as_result(earlier, .scope)
}
# nolint end

# `c()` of single values, or of those that bring `diff(x)` or `x[-1]` back to a key's length.
translate_joined <- function(..., .scope) {
  parts <- do.call(c, lapply(unname(list(...)), elements, .scope))
  shapes <- lapply(parts, code_shape, .scope)
  long <- which(vapply(shapes, `[[`, "", "size") != "one")
  if (length(parts) == 1L || length(long) == 0L) {
    return(one_element(parts, .scope))
  }
  if (length(long) > 1L || !identical(shapes[[long]]$skipped, length(parts) - 1)) {
    stop_untranslated(.scope, paste(
      "It can pad `diff(x)` or `x[-1]` to a key's length, or join columns for `sum()`, `mean()`,",
      "`min()`, `max()`, `any()` and `all()`."
    ))
  }
  check_not_summary(.scope)
  rows <- row_scope(.scope)
  result <- values_of(parts[long], .scope)$exprs[[1]]
  after <- length(parts) - long
  place <- window_call(rows, fn_spec("row_number"))
  if (after > 0L) {
    result <- window_call(rows, fn_spec("lead", n = after), list(result))
    left <- expr_call("-", window_call(rows, fn_spec("count")), place)
  }
  # R's `c()` keeps a class only if its first argument has one.
  is_bare <- !needs_engine(parts[[1]], .scope) && !is.object(evaluate(parts[[1]], .scope))
  for (at in seq_along(parts)[-long]) {
    is_here <- if (at < long) {
      call_with_options("==", place, at)
    } else {
      call_with_options("==", left, length(parts) - at)
    }
    pad <- translate(parts[[at]], rows)
    result <- if (is_bare) {
      call_with_options("ifelse", is_here, pad, result, scipen())
    } else {
      expr_call("if_else", is_here, pad, result)
    }
  }
  expr_column(derived_column(result, rows, in_order = FALSE))
}

# The column in `names(which.max(table(x)))` or `names(sort(table(x), decreasing = TRUE))`, which
# are how R code asks for the commonest value. Otherwise `NULL`.
tabulated <- function(quo, scope) {
  inner <- function(quo, name, ...) {
    args <- if (!is.null(quo) && quo_is_call(resolve(quo), name)) call_arguments(resolve(quo))
    options <- lapply(args[-1], quo_get_expr)
    if (length(args) > 0L && identical(unname(options), list(...))) args[[1]]
  }
  counts <- inner(quo, "names")
  inner(inner(counts, "which.max") %||% inner(counts, "sort", TRUE), "table")
}

# The distinct values as text, the commonest first.
translate_commonest <- function(x, .scope) {
  values <- values_of(list(tabulated(quo(names(!!x)), .scope)), .scope)
  values <- narrowed(values, is_known(values$exprs[[1]]), .scope, TRUE)
  value <- expr_column(row_column(values$exprs[[1]], .scope))
  found <- regrouped(row_scope(.scope), c(value$column, values$shape$kept), function(scope) {
    lapply(c(size = "count", is_new = "is_new"), function(name) window_call(scope, fn_spec(name)))
  })
  values$exprs <- list(call_with_options("as.character", value, scipen()))
  values <- narrowed(values, found$is_new, .scope)
  values <- sorted_by(values, list(found$size, value), c(TRUE, FALSE), .scope)
  if (quo_is_call(resolve(x), "sort")) {
    return(as_result(values, .scope))
  }
  aggregate_of(values, fn_spec("first"), .scope)
}

vector_translations <- function() {
  list(
    c = translation("base", translate_joined),
    unique = translation("base", translate_unique),
    sort = translation("base", translate_sort, role = "window"),
    rev = translation("base", translate_rev, role = "window"),
    diff = translation("base", translate_diff),
    duplicated = translation("base", translate_duplicated, role = "window"),
    anyDuplicated = translation("base", function(x, .scope) {
      translate(quo(dplyr::coalesce(which(duplicated(!!x))[1], 0L)), .scope)
    }),
    names = translation("base", translate_commonest, when = function(quo, scope) {
      !is.null(tabulated(quo, scope))
    })
  )
}

# Code that adds constants and a key's number of rows, as the constant and how often that number
# counts. Otherwise `NULL`.
in_terms_of_rows <- function(quo, scope) {
  quo <- resolve(quo)
  if (!needs_engine(quo, scope)) {
    value <- evaluate(quo, scope)
    return(if (is_scalar_integerish(value, finite = TRUE)) c(value, 0))
  }
  args <- if (quo_is_call(quo)) call_arguments(quo)
  is_length <- is_translated(quo, c("length", "NROW"), scope) && length(args) == 1L &&
    code_shape(args[[1]], scope)$size == "rows"
  if (is_length || is_translated(quo, "n", scope)) {
    return(c(0, 1))
  }
  terms <- if (is_translated(quo, c("+", "-"), scope)) lapply(args, in_terms_of_rows, scope)
  if (length(compact(terms)) == 2L) exec(call_name(quo), !!!unname(terms))
}

# `from:to`, which must be as long as the key.
row_sequence <- function(from, to, scope) {
  first <- in_terms_of_rows(from, scope)
  span <- in_terms_of_rows(to, scope) - first
  is_down <- identical(span, c(1, -1))
  if (!is_down && !identical(span, c(-1, 1)) || !first[[2]] %in% 0:1) {
    stop_untranslated(scope, "A sequence must have a value for each row, as `1:n()` has.")
  }
  place <- window_call(scope, fn_spec("row_number"))
  offset <- expr_literal(as.integer(first[[1]] + if (is_down) 1 else -1))
  if (first[[2]] == 1) {
    offset <- expr_call("+", window_call(scope, fn_spec("count")), offset)
  }
  if (identical(first, c(1, 0)) && !is_down) {
    return(place)
  }
  expr_call(if (is_down) "-" else "+", offset, place)
}

sequence_translations <- function() {
  sequence <- translation("base", function(from = NULL, to = NULL, by = 1, .scope) {
    option(by, .scope, function(by) identical(as.double(by), 1), "1 here")
    if (is.null(from) && is.null(to)) {
      stop_untranslated(.scope, "It needs `from` or `to`.")
    }
    if (is.null(to) && code_shape(from, .scope)$size != "one") {
      return(translate(quo(seq_along(!!from)), .scope))
    }
    row_sequence(if (is.null(from) || is.null(to)) quo(1) else from, to %||% from, .scope)
  })
  list(
    `:` = translation("base", function(from, to, .scope) row_sequence(from, to, .scope)),
    seq = sequence,
    seq.int = sequence,
    seq_len = translation("base", function(length.out, .scope) { # nolint: object_name_linter.
      row_sequence(quo(1), length.out, .scope)
    }),
    seq_along = translation("base", function(along.with, .scope) { # nolint: object_name_linter.
      values <- values_of(list(along.with), .scope)
      values$exprs <- list(place_of(values, .scope))
      as_result(values, .scope)
    }, role = "window")
  )
}
