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
    check_nesting((scope$chained %||% 0L) + length(links), max_chain_length, scope)
  }
  scope$chained <- (scope$chained %||% 0L) + length(links)
  links <- rev(links)
  left <- settle(left, scope)
  if (links[[1]]$name == "+" && !is.null(as_period(left, scope))) {
    period <- left
    left <- links[[1]]$right
    links[[1]]$right <- period
  }
  result <- translate(left, scope)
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

# A constant date that the engine's dates can't hold compares as its number of days.
translate_compared <- function(quo, scope) {
  value <- settle(quo, scope)
  node <- translate(value, scope)
  if (inherits(value, "Date") && is.null(node$literal)) expr_literal(as.double(value)) else node
}

comparison <- function(name) {
  force(name)
  translation("base", function(e1, e2, .scope) {
    expr_call(name, translate_compared(e1, .scope), translate_compared(e2, .scope))
  })
}

membership <- function(x, table, scope) {
  table <- constant(table, scope)
  if (is.list(table) && !is.object(table) && all(lengths(table) == 1L)) {
    table <- unlist(table)
  }
  if (inherits(table, "Date")) {
    table <- table[is.na(table) | (is.finite(table) & table == trunc(table))]
  }
  expr_call("%in%", x, expr_literal(table %||% logical(), call = scope$call))
}

operator_translations <- function() {
  c(
    lapply(set_names(binary_operators), operator),
    lapply(set_names(comparisons), comparison),
    unary_translations("base", c("!", "is.na", "is.nan", "is.finite", "is.infinite")),
    list(
      xor = translation("base", function(x, y, .scope) {
        expr_call("xor", translate(x, .scope), translate(y, .scope))
      }),
      `%in%` = translation(c("base", "bit64"), function(x, table, .scope) {
        membership(translate(x, .scope), table, .scope)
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
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"
    )),
    list(
      log = translation("base", function(x, base = NULL, .scope) {
        expr_call("log", !!!lapply(c(list(x), base), translate, .scope))
      }),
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
