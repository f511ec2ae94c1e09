# What names stand for, and R's syntax: pronouns, brackets and pipes.
#
# An inlined function's arguments and a block's variables are aliases: names that stand for code.
# They live on the environment of the quosures that can see them.

# With a `scope`, code that uses no column is evaluated at most once, however often it is named.
with_aliases <- function(env, aliases, scope = NULL) {
  child <- new_environment(parent = env)
  for (name in names(aliases)) {
    if (!is.null(scope) && needs_engine(aliases[[name]], scope)) {
      # R passes over this when it looks for a function of the same name.
      child[[name]] <- NULL
      next
    }
    delay_alias(child, name, aliases[[name]], scope)
    if (!is.null(scope) && quo_is_call(resolve(aliases[[name]]))) {
      holder <- new_environment(parent = emptyenv())
      delay_alias(holder, ".keyplyr_value", new_quosure(call2(get, name, child), base_env()))
      aliases[[name]] <- new_quosure(quote(.keyplyr_value), holder)
    }
  }
  # In a list, R would search them all for cycles, in a time that doubles with each assignment.
  attr(child, "keyplyr_aliases") <- new_environment(aliases, aliases_of(env))
  attr(child, "keyplyr_outside") <- attr(env, "keyplyr_outside")
  attr(child, "keyplyr_frame") <- call_frame(env)
  attr(child, "keyplyr_locals") <- attr(env, "keyplyr_locals")
  child
}

aliases_of <- function(env, none = emptyenv()) {
  attr(env, "keyplyr_aliases") %||% none
}

is_column <- function(quo, scope) {
  if (!quo_is_symbol(quo, scope$columns)) {
    return(FALSE)
  }
  env <- quo_get_env(quo)
  outside <- attr(env, "keyplyr_outside")
  is.null(outside) || (outside == "formula" && is.function(get0(as_name(quo), env, ifnotfound = c)))
}

delay_alias <- function(env, name, quo, scope = NULL) {
  force(quo)
  force(scope)
  value <- function() if (is.null(scope)) eval_tidy(quo, list()) else evaluate(resolve(quo), scope)
  delayedAssign(name, value(), assign.env = env)
}

# A quosure of the code itself, with no quosure, bracket or alias around it.
resolve <- function(expr, env = empty_env()) {
  repeat {
    if (is_missing(expr)) {
      return(quo())
    }
    alias <- if (is_symbol(expr)) get0(as_string(expr), aliases_of(env))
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
    if (is_column(quo, scope) || quo_is_symbol(quo, ".data") ||
          inherits(quo_get_expr(quo), "keyplyr_translated")) {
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
  if (is_symbol(head) && is_object_column(as_string(head), scope)) {
    return(TRUE)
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
    parts <- c(Filter(Negate(is_missing), unname(as.list(expr[[2]]))), list(expr[[3]]))
    return(lapply(parts, new_quosure, with_aliases(env, shadows)))
  }
  is_local <- is_symbol(expr[[1]]) && quo_is_call(resolve(expr[[1]], env), "function")
  head <- if (is_call(expr[[1]]) || is_local) list(expr[[1]])
  dots <- if (any(vapply(as.list(expr)[-1], is_symbol, NA, "..."))) call_frame(env)$dots
  unname(c(lapply(c(head, as.list(expr)[-1], glue_holes(expr)), new_quosure, env), dots))
}

translate_pronoun <- function(pronoun, name, scope) {
  if (!quo_is_symbol(resolve(pronoun), ".data") || !is_string(name)) {
    stop_untranslated(scope, NULL)
  }
  if (!name %in% scope$columns) {
    stop_no_column(name, scope)
  }
  translate_column(name, scope)
}

piped_call <- function(lhs, rhs, scope) {
  step <- quo_get_expr(rhs)
  if (!is_call(step) || is_call(step, c("(", "::"))) {
    step <- call2(step)
  }
  if (!is_call(step, "{") && !any(vapply(as.list(step)[-1], is_symbol, NA, "."))) {
    step <- as.call(append(as.list(step), quote(.), after = 1L))
  }
  new_quosure(step, with_aliases(quo_get_env(rhs), list(. = lhs), scope))
}

syntax_translations <- function() {
  itself <- translation("base", function(x, .scope) translate(x, .scope))
  list(
    identity = itself,
    return = itself,
    unname = translation("base", function(obj, .scope) translate(obj, .scope)),
    suppressWarnings = translation("base", function(expr, .scope) {
      .scope$is_quiet <- TRUE
      expr_call("suppressWarnings", translate(expr, .scope))
    }),
    `%>%` = translation("magrittr", function(lhs, rhs, .scope) {
      translate(piped_call(lhs, rhs, .scope), .scope)
    }),
    `$` = translation("base", function(x, name, .scope) {
      translate_pronoun(x, as_name(name), .scope)
    }),
    `[[` = translation("base", function(x, i, .scope) {
      # The index names a column, so it is never itself one.
      name <- if (quo_is_symbol(resolve(x), ".data")) evaluate(resolve(i), .scope)
      translate_pronoun(x, name, .scope)
    }),
    get = translation("base", function(x, .scope) {
      translate(new_quosure(sym(string_option(x, .scope)), quo_get_env(x)), .scope)
    }),
    in_r = translation("keyplyr", translate_in_r)
  )
}
