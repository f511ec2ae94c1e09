# The function that `accumulate()` and its kin apply. It sees single values, so `if`, `&&` and
# `max()` have their plain meanings. `expr/recurrence/` in the engine says what it makes of them.

# The function's body as an expression of the column `state` and of `inputs`.
translate_step <- function(walk, state, inputs, scope) {
  outer <- scope
  columns <- c(state, vapply(inputs, row_column, "", scope, in_order = TRUE))
  names <- c(".state", ".value", ".other")[seq_along(columns)]
  variables <- set_names(lapply(columns, step_variable), names)
  scope$step <- list(outer = outer)
  scope$translations <- step_translations()
  scope$sends_rows <- FALSE
  # As for each of many keys, code with no column must give the same value every time.
  scope$over$keys <- state
  translate(step_call(walk, variables, scope), scope)
}

# A column as R takes single values from it, with `[[` after `prepare()`. Some versions of R drop a
# difftime's class then.
as_taken <- function(expr, prepare, scope) {
  ptype <- ptype_of(expr, scope)
  is_dropped <- inherits(ptype, "difftime") && !is.object(prepare(vctrs::vec_init(ptype))[[1]])
  if (is_dropped) expr_call("as.double", expr) else expr
}

step_variable <- function(column) {
  quo <- translated(expr_column(column))
  quo_set_expr(quo, replace(quo_get_expr(quo), "is_step", TRUE))
}

# purrr's formulas may number their arguments.
formula_formals <- alist(.x = , .y = , ..3 = , . = .x, ..1 = .x, ..2 = .y)

# The call of the walk's function on these variables.
step_call <- function(walk, variables, scope) {
  f <- resolve(walk$f)
  if (any(code_reach(list(f), scope$columns)$names %in% signal_functions)) {
    stop_untranslated(scope, "Its function prints or signals something.")
  }
  head <- quo_get_expr(f)
  if (is_formula(head, lhs = FALSE, scoped = FALSE) && !walk$is_base) {
    head <- call("function", as.pairlist(formula_formals), head[[2]], NULL)
  } else if (!is_call(head, "function")) {
    value <- constant(f, scope$step$outer, "f")
    head <- if (is_lambda(value) || (is_formula(value, lhs = FALSE) && !walk$is_base)) {
      fn <- as_function(value)
      new_function(formula_formals, body(fn), new_environment(parent = fn_env(fn)))
    } else if (is_string(value) && nzchar(value) && walk$is_base) {
      sym(value)
    } else if (!is.function(value)) {
      stop_untranslated(scope, "`f` must be a function.")
    } else if (is_symbol(head) || is_call(head, "::")) {
      head
    } else {
      value
    }
  }
  # Only the call's own arguments see the variables, and not a function that is spelt out.
  seen <- with_aliases(base_env(), variables)
  args <- lapply(syms(names(variables)), new_quosure, seen)
  args <- c(if (walk$is_backward) rev(args) else args, walk$dots)
  new_quosure(as.call(c(head, args)), quo_get_env(f))
}

reads_step <- function(quo) {
  pending <- list(quo)
  while (length(pending) > 0L) {
    quo <- resolve(pending[[1]])
    if (is_step_variable(quo_get_expr(quo))) {
      return(TRUE)
    }
    pending <- c(if (quo_is_call(quo)) inner_code(quo), pending[-1])
  }
  FALSE
}

is_step_variable <- function(code) {
  inherits(code, "keyplyr_translated") && isTRUE(code$is_step)
}

# Code that stands for one value for each key.
key_value <- function(quo, scope) {
  values <- values_of(list(quo), scope)
  if (values$shape$size != "one") {
    scope$translating <- quo_get_expr(resolve(quo))
    stop_untranslated(scope, "It stands for all of a key's values, where one is needed.")
  }
  expr <- values$exprs[[1]]
  # The planner must see what asks R.
  if (length(attributes_in(expr, "r_call")) > 0L) expr_column(row_column(expr, scope)) else expr
}

single <- function(name, ...) {
  expr_call("single", call_with_options(name, ...))
}

# The value that a line of a block has just assigned. R evaluates it at once, and it may fail.
assigned_value <- function(code, env, scope) {
  if (is.null(scope$step) || !is_call(code, c("<-", "="))) {
    return(NULL)
  }
  value <- resolve(sym(assigned_name(code[[2]])), env)
  if (quo_is_call(value) && !quo_is_call(value, c("function", "~")) && reads_step(value)) {
    list(translate(value, scope))
  }
}

# The values that a function of any number of vectors is given. A whole column stands for its own
# result.
single_values <- function(name, quos, na_rm, scope) {
  if (length(quos) == 0L || any(nzchar(names2(quos)))) {
    stop_untranslated(scope, "It takes values with no names, and `na.rm`.")
  }
  one <- function(quo) {
    if (is_translated(quo, "c", scope$step$outer) && reads_step(quo)) {
      single_values(name, call_arguments(resolve(quo)), na_rm, scope)
    } else if (reads_step(quo) || !needs_engine(quo, scope)) {
      list(translate(quo, scope))
    } else {
      list(translate(call2(name, quo, na.rm = na_rm, .ns = "base"), scope))
    }
  }
  do.call(c, lapply(unname(quos), one))
}

# `x[i]`, where `i` is the place of the row. Past the first row, it may also be `i - 1`.
translate_element <- function(x, i, .scope) {
  outer <- .scope$step$outer
  terms <- if (is_translated(i, "-", .scope)) call_arguments(resolve(i))
  is_before <- length(terms) == 2L && is_constant_at(terms[[2]], 1, .scope)
  index <- translate(if (is_before) terms[[1]] else i, .scope)
  places <- c(if (!is_before) list(quo(dplyr::row_number())), list(quo(dplyr::row_number()[-1])))
  is_place <- function(quo) identical(index, translate(quo, outer))
  values <- if (!reads_step(x) && any(vapply(places, is_place, NA))) values_of(list(x), outer)
  if (!identical(values$shape, each_row)) {
    stop_untranslated(.scope, "Here a column can be indexed only by the place of the row.")
  }
  column <- if (is_before) {
    window_call(outer, fn_spec("lag", n = 1), values$exprs)
  } else {
    expr_column(row_column(values$exprs[[1]], outer, in_order = TRUE))
  }
  if (is_call(.scope$translating, "[[")) as_taken(column, identity, outer) else column
}

# nolint start: object_name_linter. R's own arguments have dots in their names.
single_translations <- function() {
  of_both <- function(name) {
    translation("base", \(x, y, .scope) single(name, translate(x, .scope), translate(y, .scope)))
  }
  extreme <- function(name) {
    translation("base", function(..., na.rm = FALSE, .scope) {
      na.rm <- flag_option(na.rm, .scope)
      single(paste0("p", name), na.rm, !!!single_values(name, list(...), na.rm, .scope))
    })
  }
  truth <- function(wanted) {
    translation("base", function(x, .scope) single("%in%", translate(x, .scope), wanted))
  }
  list(
    `if` = translation("base", function(cond, yes, no = NULL, .scope) {
      # As a block, a branch may end in an assignment.
      branch <- function(quo) {
        is_line <- is_quosure(quo) && quo_is_call(quo, c("<-", "="))
        translate(if (is_line) quo_set_expr(quo, call("{", quo_get_expr(quo))) else quo, .scope)
      }
      if (!needs_engine(cond, .scope)) {
        return(branch(if (condition_holds(cond, .scope)) yes else no))
      }
      single("if_else", expr_call("as.logical", translate(cond, .scope)), branch(yes), branch(no))
    }),
    ifelse = translation("base", function(test, yes, no, .scope) {
      single("ifelse", !!!lapply(list(test, yes, no), translate, .scope), 0)
    }),
    `&&` = of_both("&"), `||` = of_both("|"), isTRUE = truth(TRUE), isFALSE = truth(FALSE),
    min = extreme("min"), max = extreme("max"),
    sum = translation("base", function(..., na.rm = FALSE, .scope) {
      na.rm <- flag_option(na.rm, .scope)
      add <- function(total, x) {
        single("+", total, if (na.rm) call_with_options("coalesce", x, 0L) else x)
      }
      Reduce(add, single_values("sum", list(...), na.rm, .scope), expr_literal(0L))
    }),
    `[` = translation("base", translate_element),
    `[[` = translation("base", translate_element)
  )
}
# nolint end

# Besides those, the functions that give a value what they would give it among others.
step_translations <- function() {
  if (is.null(the$step_translations)) {
    own <- single_translations()
    shared <- c(
      syntax_translations()[c("identity", "return", "unname", "suppressWarnings", "%>%")],
      inline_translations()[c("{", "switch")], operator_translations(), maths_translations(),
      choice_translations(), cast_translations(), text_translations(), pattern_translations()
    )
    times <- c("difftime", "year", "quarter", "month", "day", "mday", "yday", "wday", "hour")
    all <- c(lookup_translations(), own, shared[!names(shared) %in% names(own)])
    by_name <- split(unname(all), factor(names(all), unique(names(all))))
    the$step_translations <- c(by_name, translations()[times])
  }
  the$step_translations
}
