# Translations of arithmetic, comparison, logic and mathematical functions.

binary_operators <- c("+", "-", "*", "/", "^", "%/%", "%%", "&", "|")
comparisons <- c("==", "!=", "<", "<=", ">", ">=")

# `a + b + c` nests to the left, and generated code makes such chains long. So they are walked in
# a loop, and count against a limit of their own.
max_chain_length <- 500L

translate_chain <- function(name, left, right, scope) {
  links <- list(list(name = name, right = right))
  while (is_link(left <- resolve(left), scope)) {
    expr <- quo_get_expr(left)
    right <- new_quosure(expr[[3]], quo_get_env(left))
    links[[length(links) + 1L]] <- list(name = as_string(expr[[1]]), right = right)
    left <- new_quosure(expr[[2]], quo_get_env(left))
    check_nesting(scope$chained + length(links), max_chain_length, scope)
  }
  scope$chained <- scope$chained + length(links)
  links <- rev(links)
  left <- settle(left, scope)
  if (links[[1]]$name == "+" && !is.null(as_period(left, scope))) {
    period <- left
    left <- links[[1]]$right
    links[[1]]$right <- period
  }
  if (links[[1]]$name %in% c("/", "%/%") && is_interval(left, scope)) {
    result <- divide_interval(left, links[[1]]$name, settle(links[[1]]$right, scope), scope)
    links <- links[-1]
  } else {
    result <- translate(left, scope)
  }
  for (link in links) {
    result <- translate_link(result, link$name, settle(link$right, scope), scope)
  }
  result
}

is_link <- function(quo, scope) {
  quo_is_call(quo, binary_operators, n = 2L, ns = "") &&
    !is.null(find_translation(quo_get_expr(quo)[[1]], quo_get_env(quo), scope)) &&
    needs_engine(quo, scope)
}

translate_link <- function(left, name, right, scope) {
  period <- if (name %in% c("+", "-")) as_period(right, scope)
  if (!is.null(period)) {
    return(add_period(left, name, period))
  }
  seconds <- duration_seconds(right, scope)
  if (!is.null(seconds)) {
    return(with_duration(left, name, seconds, scope))
  }
  expr_call(name, left, translate(right, scope))
}

operator <- function(name) {
  force(name)
  translation("base", function(e1, e2 = NULL, .scope) {
    if (is.null(e2)) {
      return(expr_call(name, translate(e1, .scope)))
    }
    translate_chain(name, e1, e2, .scope)
  })
}

translate_compared <- function(quo, scope) {
  value <- settle(quo, scope)
  seconds <- duration_seconds(value, scope) %||% period_seconds(value, scope)
  if (is.null(seconds)) translate(value, scope) else as_duration(seconds, scope)
}

comparison <- function(name) {
  force(name)
  translation("base", function(e1, e2, .scope) {
    sides <- lapply(list(e1, e2), translate_compared, .scope)
    expr_call(name, !!!with_scipen(sides, .scope))
  })
}

# Two sides of a comparison. The engine would write a double beside text as if `scipen` were 0.
with_scipen <- function(sides, scope) {
  ptypes <- if (scipen() != 0) lapply(sides, ptype_of, scope)
  if (any(vapply(ptypes, is_text, NA))) {
    is_double <- vapply(ptypes, is_bare_double, NA)
    sides[is_double] <- lapply(sides[is_double], as_text)
  }
  sides
}

is_text <- function(x) {
  is.character(x) || is.factor(x)
}

membership <- function(x, table, scope) {
  table <- constant(table, scope)
  if (is.list(table) && !is.object(table) && all(lengths(table) == 1L)) {
    table <- unlist(table)
  }
  expr_call("%in%", x, expr_literal(table %||% logical(), call = scope$call))
}

# Some versions of R match dates by the day that they fall on, where dplyr's functions never do.
matched_by_r <- function(x, table, scope) {
  if (inherits(table, "Date") && .Date(0.5) %in% .Date(0)) {
    table <- .Date(floor(unclass(table)))
    x <- if (identical(type_of(x, scope)$class, "days")) expr_call("trunc", x) else x
  }
  if (scipen() != 0 && is_text(table)) {
    x <- with_scipen(list(x, expr_literal("")), scope)[[1]]
  } else if (scipen() != 0 && is_bare_double(table) && is_text(ptype_of(x, scope))) {
    table <- as.character(table)
  }
  list(x = x, table = table)
}

r_membership <- function(x, table, scope) {
  sides <- matched_by_r(translate(x, scope), constant(table, scope), scope)
  membership(sides$x, quo(!!sides$table), scope)
}

# `is.na()`, which haven makes true for the values that SPSS declares missing.
is_missing_value <- function(x, scope) {
  ptype <- labelled_ptype(x, scope)
  tests <- list(expr_call("is.na", x))
  if (declares_missing(ptype)) {
    values <- attr(ptype, "na_values")
    range <- attr(ptype, "na_range")
    tests$values <- if (length(values) > 0L) call_with_options("%in%", x, values)
    tests$range <- if (length(range) == 2L) call_with_options("between", x, !!!range)
  }
  with_operator("|", tests)
}

# `isTRUE()` is false for any vector with several values.
single_truth <- function(wanted) {
  translation("base", function(x, .scope) {
    if (!.scope$is_summary && !is_key_value(x, .scope)) {
      stop_untranslated(.scope, "It takes one value. For a column, use `x %in% TRUE`.")
    }
    x <- translate(x, .scope)
    is_logical <- is.logical(ptype_of(x, .scope))
    if (is_logical) call_with_options("%in%", x, wanted) else expr_literal(FALSE)
  })
}

operator_translations <- function() {
  c(
    lapply(set_names(binary_operators), operator),
    lapply(set_names(comparisons), comparison),
    unary_translations("base", c("!", "is.nan", "is.finite", "is.infinite")),
    list(
      is.na = translation("base", \(x, .scope) is_missing_value(translate(x, .scope), .scope)),
      isTRUE = single_truth(TRUE),
      isFALSE = single_truth(FALSE),
      `%notin%` = translation(c("base", "data.table"), function(x, table, .scope) {
        expr_call("!", r_membership(x, table, .scope))
      }),
      is.element = translation("base", function(el, table, .scope) {
        r_membership(el, table, .scope)
      }),
      xor = translation("base", function(x, y, .scope) {
        expr_call("xor", translate(x, .scope), translate(y, .scope))
      }),
      `%in%` = translation(c("base", "bit64"), function(x, table, .scope) {
        r_membership(x, table, .scope)
      }),
      between = translation("dplyr", function(x, left, right, .scope) {
        expr_call("between", !!!lapply(list(x, left, right), translate_compared, .scope))
      }),
      near = translation("dplyr", function(x, y, tol = .Machine$double.eps^0.5, .scope) {
        gap <- expr_call("abs", expr_call("-", translate(x, .scope), translate(y, .scope)))
        expr_call("<", gap, translate(tol, .scope))
      })
    )
  )
}

maths_translations <- function() {
  c(
    unary_translations("base", c(
      "abs", "sign", "sqrt", "exp", "expm1", "log2", "log10", "log1p", "floor", "ceiling", "trunc",
      "sin", "cos", "tan", "asin", "acos", "atan", "asinh"
    )),
    list(
      log = translation("base", function(x, base = NULL, .scope) {
        expr_call("log", !!!lapply(c(list(x), base), translate, .scope))
      }),
      plogis = translation("stats", \(q, .scope) expr_call("plogis", translate(q, .scope))),
      qlogis = translation("stats", \(p, .scope) expr_call("qlogis", translate(p, .scope))),
      atan2 = translation("base", function(y, x, .scope) {
        expr_call("atan2", translate(y, .scope), translate(x, .scope))
      }),
      round = translation("base", function(x, digits = 0, .scope) {
        expr_call("round", translate(x, .scope), translate(digits, .scope))
      }),
      signif = translation("base", function(x, digits = 6, .scope) {
        expr_call("signif", translate(x, .scope), translate(digits, .scope))
      })
    )
  )
}
