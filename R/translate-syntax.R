# What names stand for, and R's syntax: pronouns, brackets, `if`, pipes and anonymous functions.
#
# An inlined function's arguments and a block's variables are aliases: names that stand for code.
# They live on the environment of the quosures that can see them.

with_aliases <- function(env, aliases) {
  child <- new_environment(parent = env)
  for (name in names(aliases)) {
    delay_alias(child, name, aliases[[name]])
  }
  attr(child, "keyplyr_aliases") <- c(aliases, attr(env, "keyplyr_aliases"))
  attr(child, "keyplyr_outside") <- attr(env, "keyplyr_outside")
  child
}

# A function that was made outside the verb sees its own variables before any column.
made_outside <- function(formals, body, env) {
  new_function(formals, body, structure(new_environment(parent = env), keyplyr_outside = TRUE))
}

is_column <- function(quo, scope) {
  if (!quo_is_symbol(quo, scope$columns)) {
    return(FALSE)
  }
  env <- quo_get_env(quo)
  is.null(attr(env, "keyplyr_outside")) || is.function(get0(as_name(quo), env, ifnotfound = c))
}

delay_alias <- function(env, name, quo) {
  force(quo)
  delayedAssign(name, eval_tidy(quo, list()), assign.env = env)
}

# A quosure of the code itself, with no quosure, bracket or alias around it.
resolve <- function(expr, env = empty_env()) {
  repeat {
    if (is_missing(expr)) {
      return(quo())
    }
    alias <- if (is_symbol(expr)) attr(env, "keyplyr_aliases")[[as_string(expr)]]
    if (!is.null(alias)) {
      expr <- alias
    } else if (is_quosure(expr)) {
      env <- quo_get_env(expr)
      expr <- quo_get_expr(expr)
    } else if (is_call(expr, "(", n = 1L)) {
      expr <- expr[[2]]
    } else {
      return(new_quosure(expr, env))
    }
  }
}

# Functions that see the data without naming a column, so that R alone would get them wrong.
context_functions <- c(
  "across", "c_across", "cur_column", "cur_data", "cur_data_all", "cur_group", "cur_group_id",
  "cur_group_rows", "eval", "eval_tidy", "evalq", "exists", "get", "get0", "if_all", "if_any",
  "mget", "n", "pick"
)

# Whether code depends on the table's rows. It loops, so that no depth of code can overflow it.
needs_engine <- function(quo, scope) {
  pending <- list(quo)
  top <- 1L
  while (top > 0L) {
    quo <- resolve(pending[[top]])
    top <- top - 1L
    if (is_column(quo, scope) || quo_is_symbol(quo, ".data")) {
      return(TRUE)
    }
    if (quo_is_call(quo)) {
      if (is_engine_call(quo, scope)) {
        return(TRUE)
      }
      inner <- inner_code(quo)
      pending[top + seq_along(inner)] <- inner
      top <- top + length(inner)
    }
  }
  FALSE
}

# A per-key function, or one that R can't find because its package isn't attached.
is_engine_call <- function(quo, scope) {
  head <- quo_get_expr(quo)[[1]]
  env <- quo_get_env(quo)
  name <- if (is_call(head, c("::", ":::"))) head[[3]] else head
  if (is_symbol(name, context_functions)) {
    fn <- if (is_symbol(head)) get0(as_string(head), env, mode = "function")
    if (is.null(fn) || is_original(fn, as_string(name), c("base", "dplyr", "rlang"))) {
      return(TRUE)
    }
  }
  found <- find_translation(head, env, scope)
  !is.null(found) && (found$per_key || (is_symbol(head) && !exists(head, env, mode = "function")))
}

# The parts of a call that R would look names up in.
inner_code <- function(quo) {
  expr <- quo_get_expr(quo)
  env <- quo_get_env(quo)
  if (is_call(expr, c("::", ":::", "quote"))) {
    return(list())
  }
  if (is_call(expr, c("$", "@"))) {
    return(list(new_quosure(expr[[2]], env)))
  }
  if (is_call(expr, "function")) {
    shadows <- lapply(as.list(expr[[2]]), function(default) quo(NULL))
    return(list(new_quosure(expr[[3]], with_aliases(env, shadows))))
  }
  head <- if (is_call(expr[[1]])) list(expr[[1]])
  unname(lapply(c(head, as.list(expr)[-1]), new_quosure, env))
}

# The function that a call's head spells out, or `NULL` if the head only names one.
as_inline_function <- function(head, env, scope) {
  if (is_symbol(head)) {
    return(NULL)
  }
  quo <- resolve(head, env)
  head <- quo_get_expr(quo)
  env <- quo_get_env(quo)
  # This is how `mutate_at()` and its kin pass on a formula.
  if (inherits(head, "inline_colwise_function")) {
    head <- attr(head, "formula")
  }
  if (is_call(head, "function")) {
    new_function(as.list(head[[2]]), head[[3]], env)
  } else if (is_formula(head, lhs = FALSE, scoped = FALSE)) {
    new_function(lambda_formals, head[[2]], env)
  } else if (is_formula(head, lhs = FALSE)) {
    made_outside(lambda_formals, head[[2]], f_env(head))
  } else if (is_lambda(head)) {
    made_outside(lambda_formals, body(head), fn_env(head))
  } else if (is_closure(head) && !is_namespace(environment(head))) {
    made_outside(as.list(formals(head)), body(head), fn_env(head))
  }
}

lambda_formals <- alist(.x = , .y = , . = .x, ..1 = .x)

# The function's body, with its formals standing for the call's arguments.
inline_call <- function(fn, quo, scope) {
  aliases <- match_arguments(fn, quo, scope)
  if (!all(names2(aliases) %in% names(formals(fn)))) {
    stop_untranslated(scope, "An anonymous function can't take `...`.")
  }
  env <- with_aliases(fn_env(fn), aliases)
  defaults <- formals(fn)[setdiff(names(formals(fn)), c(names(aliases), "..."))]
  new_quosure(body(fn), with_aliases(env, lapply(defaults, new_quosure, env)))
}

translate_block <- function(..., .scope) {
  statements <- list(...)
  env <- quo_get_env(statements[[1]])
  for (statement in statements[-length(statements)]) {
    code <- quo_get_expr(statement)
    if (!is_call(code, c("<-", "=")) || !is_symbol(code[[2]])) {
      stop_untranslated(.scope, "In braces, every line but the last must assign to a name.")
    }
    env <- with_aliases(env, set_names(list(new_quosure(code[[3]], env)), as_string(code[[2]])))
  }
  translate(quo_set_env(statements[[length(statements)]], env), .scope)
}

translate_pronoun <- function(pronoun, name, scope) {
  if (!quo_is_symbol(resolve(pronoun), ".data") || !is_string(name)) {
    stop_untranslated(scope, "Only `.data` can be indexed, by the name of a column.")
  }
  if (!name %in% scope$columns) {
    stop_no_column(name, scope)
  }
  expr_column(name)
}

translate_pipe <- function(lhs, rhs, .scope) {
  step <- quo_get_expr(rhs)
  if (!is_call(step) || is_call(step, c("(", "::"))) {
    step <- call2(step)
  }
  if (!is_call(step, "{") && !any(vapply(as.list(step)[-1], is_symbol, NA, "."))) {
    step <- as.call(append(as.list(step), quote(.), after = 1L))
  }
  translate(new_quosure(step, with_aliases(quo_get_env(rhs), list(. = lhs))), .scope)
}

syntax_translations <- function() {
  itself <- translation("base", function(x, .scope) translate(x, .scope))
  list(
    `{` = translation("base", translate_block),
    identity = itself,
    return = itself,
    suppressWarnings = translation("base", function(expr, .scope) {
      expr_call("suppressWarnings", translate(expr, .scope))
    }),
    `%>%` = translation("magrittr", translate_pipe),
    `$` = translation("base", function(x, name, .scope) {
      translate_pronoun(x, as_name(name), .scope)
    }),
    `[[` = translation("base", function(x, i, .scope) {
      # The index names a column, so it is never itself one.
      name <- if (quo_is_symbol(resolve(x), ".data")) evaluate(resolve(i), .scope)
      translate_pronoun(x, name, .scope)
    }),
    `if` = translation("base", function(cond, yes, no = NULL, .scope) {
      if (needs_engine(cond, .scope)) {
        stop_untranslated(.scope, "`if` needs a constant condition. Use `if_else()` for columns.")
      }
      holds <- as.logical(single_value(resolve(cond), .scope))
      if (is.na(holds)) {
        stop_untranslated(.scope, "The condition of `if` must be `TRUE` or `FALSE`.")
      }
      translate(if (holds) yes else no, .scope)
    })
  )
}
