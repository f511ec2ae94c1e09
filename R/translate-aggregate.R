# Aggregates, which give one value for each key or frame.

# nolint start: object_name_linter. R's own arguments have dots in their names.

pick_value <- function(fn, x, order_by, default, na_rm, scope) {
  na_rm <- setting(na_rm, scope, check_bool)
  is_given <- function(quo) !is.null(quo) && !quo_is_null(quo)
  term <- if (is_given(order_by)) order_term(order_by)
  check_same_sizes(c(list(x), term$quo), scope)
  values <- values_of(c(list(x), term$quo), scope, is.null(term) && !is_given(default))
  if (!is.null(term)) {
    values <- sorted_by(values, values$exprs[2], term$descending, scope)
  }
  condition <- if (na_rm) is_known(values$exprs[[1]])
  with_default(values$exprs[[1]], default, scope, function(x) {
    values$exprs <- list(x)
    aggregate_of(values, fn, scope, condition)
  })
}

pick_translations <- function() {
  end <- function(name) {
    translation("dplyr", function(x, order_by = NULL, default = NULL, na_rm = FALSE, .scope) {
      pick_value(fn_spec(name), x, order_by, default, na_rm, .scope)
    })
  }
  list(
    first = end("first"),
    last = end("last"),
    nth = translation(
      "dplyr",
      function(x, n, order_by = NULL, default = NULL, na_rm = FALSE, .scope) {
        n <- setting(n, .scope, check_number, min = -2^53, max = 2^53, whole = TRUE)
        pick_value(fn_spec("nth", n = n), x, order_by, default, na_rm, .scope)
      }
    )
  )
}

# The vectors that R would join into one: those in `...`, in `c()` and in `range()` and its kin.
joined_parts <- function(quos, scope) {
  parts <- lapply(unname(quos), function(quo) {
    quo <- resolve(quo)
    if (!needs_engine(quo, scope)) {
      list(quo)
    } else if (is_translated(quo, "c", scope) && !is_rowwise(scope$table)) {
      joined_parts(call_arguments(quo), scope)
    } else {
      elements(quo, scope)
    }
  })
  do.call(c, parts)
}

# Whether code is a call to the real function of one of these names.
is_translated <- function(quo, names, scope) {
  quo <- resolve(quo)
  quo_is_call(quo, names) &&
    !is.null(find_translation(quo_get_expr(quo)[[1]], quo_get_env(quo), scope, quo))
}

# An aggregate of any number of vectors, from `join(a, b)` of the aggregates of each.
aggregate_parts <- function(name, parts, na_rm, scope, join) {
  fn <- fn_spec(if (name == "prod") "product" else name, na_rm = na_rm)
  of_part <- function(part) {
    if (needs_engine(part, scope) || length(parts) == 1L) {
      values <- values_of(list(part), scope, TRUE)
      # A condition gives an extreme's type room for the `Inf` of no rows.
      may_be_none <- name %in% c("min", "max") && scope$is_summary && scope$may_be_empty
      return(aggregate_of(values, fn, scope, if (may_be_none && !na_rm) expr_literal(TRUE)))
    }
    value <- suppressWarnings(exec(name, evaluate(part, scope), na.rm = na_rm))
    expr_literal(value, scope$call)
  }
  Reduce(join, lapply(parts, of_part))
}

# These take any number of vectors, so a misspelt option must not pass for one.
of_vectors <- function(aggregate) {
  translation("base", function(..., na.rm = FALSE, .scope) {
    for (name in setdiff(names2(list(...)), "")) {
      if (name != "x") stop_untranslated(.scope, paste0("It has no argument `", name, "`."))
    }
    if (...length() == 0L) {
      stop_untranslated(.scope, "It needs at least one value.")
    }
    if (any(vapply(list(...)[-1], function(quo) is_bool(quo_get_expr(quo)), NA))) {
      stop_untranslated(.scope, "Give `na.rm` by name: R takes a bare `TRUE` for one more value.")
    }
    aggregate(joined_parts(list(...), .scope), setting(na.rm, .scope, check_bool), .scope)
  })
}

joined_by <- function(name, operator) {
  of_vectors(function(parts, na_rm, scope) {
    aggregate_parts(name, parts, na_rm, scope, function(a, b) expr_call(operator, a, b))
  })
}

extreme_of <- function(name) {
  of_vectors(function(parts, na_rm, scope) {
    best <- function(a, b) call_with_options(paste0("p", name), TRUE, a, b)
    result <- labelled_extreme(aggregate_parts(name, parts, na_rm, scope, best), parts, scope)
    if (na_rm || length(parts) == 1L) {
      return(result)
    }
    # The extreme of no text is NA too, so only the values can say whether one is missing.
    missing <- lapply(parts, is_absent)
    call_with_options("if_else", translate(quo(any(!!!missing)), scope), NA, result)
  })
}

translate_mean <- function(x, trim = 0, na.rm = FALSE, .scope) {
  na.rm <- setting(na.rm, .scope, check_bool)
  is_share <- function(value) is.numeric(value) && length(value) == 1L && value >= 0 && value < 0.5
  trim <- option(trim, .scope, is_share, "at least 0 and under 0.5; give `na.rm` by name")
  # The method for labelled values takes no notice of `trim`.
  if (trim > 0 && is.null(labelled_code(x, .scope))) {
    return(trimmed_mean(x, trim, na.rm, .scope))
  }
  parts <- joined_parts(list(x), .scope)
  if (length(parts) == 1L) {
    return(aggregate_of(values_of(parts, .scope, TRUE), fn_spec("mean", na_rm = na.rm), .scope))
  }
  counted <- lapply(parts, function(part) quo(!(!!is_absent(part)) | !!(!na.rm)))
  translate(quo(sum(!!!parts, na.rm = !!na.rm) / sum(!!!counted)), .scope)
}

trimmed_mean <- function(x, trim, na.rm, scope) {
  size <- quo(sum(!is.na(!!x)))
  cut <- quo(floor(!!size * !!trim))
  place <- quo(dplyr::row_number(!!x))
  inside <- quo(dplyr::coalesce(!!place > !!cut & !!place <= !!size - !!cut, !!(!na.rm)))
  check_unframed(scope)
  translate(quo(mean((!!x)[!!inside])), scope)
}

check_unframed <- function(scope) {
  if (has_frame(scope)) {
    stop_untranslated(scope, "It can't be used in a frame.")
  }
}

count_distinct <- function(quos, na_rm, scope) {
  if (length(quos) == 0L) {
    stop_untranslated(scope, "It needs at least one column.")
  }
  values <- values_of(quos, scope, TRUE)
  values <- if (isTRUE(values$is_result)) values else once_each(values, scope)
  counted <- expr_all(if (na_rm) lapply(values$exprs, is_known))
  # The engine expects equal values to be all counted or all left out.
  values$exprs <- c(values$exprs, compact(list(is_kept(values))))
  aggregate_of(values, fn_spec("distinct"), scope, counted)
}

translate_length <- function(x, .scope) {
  if (is_translated(x, "unique", .scope) && length(call_arguments(resolve(x))) == 1L) {
    return(count_distinct(call_arguments(resolve(x)), FALSE, .scope))
  }
  count <- function(part) {
    if (!needs_engine(part, .scope)) {
      return(expr_literal(length(evaluate(part, .scope))))
    }
    if (code_shape(part, .scope)$size == "one") {
      return(expr_literal(1L))
    }
    count_of(values_of(list(part), .scope), .scope)
  }
  Reduce(function(a, b) expr_call("+", a, b), lapply(joined_parts(list(x), .scope), count))
}

aggregate_translations <- function() {
  list(
    n = per_key("dplyr", function(.scope) aggregate_call(.scope, fn_spec("count"))),
    length = translation("base", translate_length, role = "vector"),
    NROW = translation("base", translate_length, role = "vector"),
    sum = joined_by("sum", "+"), prod = joined_by("prod", "*"),
    any = joined_by("any", "|"), all = joined_by("all", "&"),
    min = extreme_of("min"), max = extreme_of("max"),
    mean = translation("base", translate_mean),
    range = translation("base", role = "vector", function(..., na.rm = FALSE, .scope) {
      args <- c(list(...), na.rm = na.rm)
      one_element(list(quo(min(!!!args)), quo(max(!!!args))), .scope)
    }),
    anyNA = translation("base", function(x, .scope) translate(quo(any(is.na(!!x))), .scope)),
    n_distinct = translation("dplyr", function(..., na.rm = FALSE, .scope) {
      count_distinct(column_dots(list(...), .scope), setting(na.rm, .scope, check_bool), .scope)
    }),
    uniqueN = translation("data.table", function(x, ..., na.rm = FALSE, .scope) {
      if (...length() > 0L) {
        stop_untranslated(.scope, "keyplyr takes `x` for it, and `na.rm` by name.")
      }
      count_distinct(column_dots(list(x), .scope), setting(na.rm, .scope, check_bool), .scope)
    })
  )
}
# nolint end

# R adds up a constant once, where SQL adds it for each row. `quo` is code that uses no column.
warn_of_constant_sum <- function(quo) {
  code <- quo_get_expr(quo)
  if (!is_call(code) || !any(c("sum", "cumsum") %in% all.names(code))) {
    return(invisible())
  }
  parts <- lapply(as.list(code)[-1], resolve, quo_get_env(quo))
  values <- parts[names2(parts) != "na.rm"]
  if (!is_call(code, c("sum", "cumsum"), ns = c("", "base")) || length(values) != 1L) {
    return(invisible(lapply(parts, warn_of_constant_sum)))
  }
  value <- quo_get_expr(values[[1]])
  value <- if (is_symbol(value)) get0(as_string(value), quo_get_env(values[[1]])) else value
  if (is_scalar_atomic(value) && !is.na(value) && value != 0) {
    warn_keyplyr(
      c(
        "{.code {as_label(code)}} counts its constant once, as dplyr does, and not once a row.",
        i = "To count rows as dbplyr would, use {.fn n} or {.fn row_number}."
      ),
      "constant"
    )
  }
}
