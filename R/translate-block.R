# Statements in braces, and choices that are made before any row is read.

# The most turns of a `for` loop, each of which is written out.
max_turns <- 1000L

signal_functions <- c("abort", "cat", "cli_abort", "message", "print", "stop", "warn", "warning")

# Functions whose value depends on a column's type alone, by package.
type_tests <- list(
  base = c(
    "class", "inherits", "is.character", "is.double", "is.factor", "is.integer", "is.logical",
    "is.null", "is.numeric", "is.ordered", "levels", "nlevels"
  ),
  lubridate = c("is.Date", "is.POSIXct")
)

# The code, with each question about a column's type or about the inlined call answered.
fold_questions <- function(quo, scope) {
  quo <- resolve(quo)
  code <- quo_get_expr(quo)
  env <- quo_get_env(quo)
  if (!is_call(code) || is_call(code, c("function", "~", "{", "$", "@", "::"))) {
    return(quo)
  }
  frame <- call_frame(env)
  if (!is.null(frame) && is_call(code, c("missing", "match.arg"), n = 1L) && is_symbol(code[[2]])) {
    name <- as_string(code[[2]])
    code <- if (is_call(code, "missing")) {
      !name %in% c(frame$supplied, attr(env, "keyplyr_locals")$assigned)
    } else {
      call2(match.arg, code[[2]], frame$formals[[name]])
    }
    return(new_quosure(code, env))
  }
  if (!any(all.names(code) %in% c(unlist(type_tests), "missing", "match.arg"))) {
    return(quo)
  }
  if (is_type_test(quo, scope) && needs_engine(quo, scope)) {
    return(new_quosure(type_answer(quo, scope), env))
  }
  fold <- function(part) {
    if (is_call(part)) quo_get_expr(fold_questions(new_quosure(part, env), scope)) else part
  }
  is_plain_call <- vapply(code, function(part) is_call(part) && !is_quosure(part), NA)
  at <- setdiff(which(is_plain_call), 1L)
  code[at] <- lapply(code[at], fold)
  new_quosure(code, env)
}

with_folded_condition <- function(quo, scope) {
  code <- quo_get_expr(quo)
  if (!is_call(code, "if") || !is_call(code[[2]])) {
    return(quo)
  }
  code[[2]] <- fold_questions(new_quosure(code[[2]], quo_get_env(quo)), scope)
  if (identical(quo_get_env(code[[2]]), quo_get_env(quo))) {
    code[2] <- list(quo_get_expr(code[[2]]))
  }
  quo_set_expr(quo, code)
}

is_type_test <- function(quo, scope) {
  quo_is_call(quo, unlist(type_tests)) && length(quo_get_expr(quo)) > 1L &&
    !is.null(find_translation(quo_get_expr(quo)[[1]], quo_get_env(quo), scope))
}

type_answer <- function(quo, scope) {
  arguments <- call_arguments(quo)
  name <- call_name(quo)
  package <- if (name %in% type_tests$base) "base" else "lubridate"
  ptype <- ptype_of(translate(arguments[[1]], scope), scope)
  apply_in_r(package, name, ptype, arguments[-1], scope)
}

# Whether the condition of `if` holds.
condition_holds <- function(cond, scope) {
  cond <- fold_questions(cond, scope)
  if (needs_engine(cond, scope)) {
    stop_untranslated(scope, "`if` needs a constant condition. Use `if_else()` for columns.")
  }
  holds <- as.logical(single_value(cond, scope))
  if (is.na(holds)) {
    stop_untranslated(scope, "The condition of `if` must be `TRUE` or `FALSE`.")
  }
  holds
}

translate_block <- function(..., .scope) {
  scope <- counting_inlined(.scope)
  env <- quo_get_env(..1)
  pending <- lapply(list(...), quo_get_expr)
  outer <- names(scope$inlined$unused)
  assigned <- list()
  repeat {
    code <- pending[[1]]
    pending <- pending[-1]
    count_inlined(scope)
    if (length(pending) > 0L && is_choice_by_key(code, env, scope)) {
      rest <- function(...) call2("{", ..., !!!pending)
      code <- call2("if", code[[2]], rest(code[[3]]), rest(!!!as.list(code)[-(1:3)]))
      pending <- list()
    }
    inner <- inner_statements(code, env, length(pending) == 0L, scope)
    if (!is.null(inner)) {
      pending <- c(inner, pending)
    } else if (length(pending) == 0L || is_call(code, "return")) {
      expr <- translate(new_quosure(code, env), scope)
      check_unused_values(outer, scope)
      return(if (length(assigned) > 0L) expr_call("after", !!!assigned, expr) else expr)
    } else {
      env <- run_statement(code, env, call2("{", !!!pending), scope)
      assigned <- c(assigned, assigned_value(code, env, scope))
    }
  }
}

# R evaluates a line even if nothing uses its value, and it may fail or change something. One that
# can be translated does neither. The last is tried first, since it may use the others.
check_unused_values <- function(outer, scope) {
  for (address in rev(setdiff(names(scope$inlined$unused), outer))) {
    value <- scope$inlined$unused[[address]]
    if (!is.null(value)) {
      suppressWarnings(code_shape(value, scope))
      note_use(value, scope, NULL)
    }
  }
}

# Notes that code is `unused` as yet, or with `NULL` that it is used.
note_use <- function(quo, scope, unused) {
  inlined <- scope$inlined
  if (quo_is_call(quo) && length(c(inlined$unused, unused)) > 0L) {
    inlined$unused[[code_address(quo)]] <- unused
  }
}

# Whether it is an `if` that each key may take differently, so that both ways must be translated.
is_choice_by_key <- function(code, env, scope) {
  is_call(code, "if") && !any(all.names(code) %in% signal_functions) &&
    needs_engine(fold_questions(new_quosure(code[[2]], env), scope), scope)
}

# The statements that one stands for, or `NULL` if it is simple.
inner_statements <- function(code, env, is_last, scope) {
  if (is_call(code, c("<-", "=")) && is_last) {
    list(code, if (is_symbol(code[[2]])) code[[2]] else code[[3]])
  } else if (is_last || is_quosure(code)) {
    NULL
  } else if (is_call(code, "{")) {
    as.list(code)[-1]
  } else if (is_call(code, "if")) {
    holds <- condition_holds(new_quosure(code[[2]], env), scope)
    if (holds) list(code[[3]]) else as.list(code)[-(1:3)]
  } else if (is_call(code, "for")) {
    values <- constant(new_quosure(code[[3]], env), scope, "seq")
    check_nesting(length(values), max_turns, scope)
    if (is.factor(values) || !(is.null(values) || is_vector(values))) {
      stop_untranslated(scope, "A loop must be over a plain vector.")
    }
    if (length(values) == 0L) {
      return(list(call("<-", code[[2]], NULL)))
    }
    turn <- function(value) list(call2("<-", code[[2]], call2(quote, value)), code[[4]])
    do.call(c, c(list(list()), lapply(unname(unclass(values)), turn)), quote = TRUE)
  }
}

# The environment that the `later` statements see.
run_statement <- function(code, env, later, scope) {
  bind <- function(name, value) with_variable(env, name, value, later, scope)
  if (is_call(code, c("<-", "=")) && is_symbol(code[[2]])) {
    return(bind(as_string(code[[2]]), fold_questions(new_quosure(code[[3]], env), scope)))
  }
  statement <- fold_questions(new_quosure(code, env), scope)
  target <- if (is_call(code, c("<-", "="))) code[[2]]
  if (!needs_engine(statement, scope)) {
    if (is.null(target)) {
      evaluate(statement, scope)
      return(env)
    }
    name <- assigned_name(target)
    return(bind(name, new_quosure(call2("{", quo_get_expr(statement), sym(name)), env)))
  }
  if (is_call(target, "[", n = 2L) && is_symbol(target[[2]])) {
    replaced <- call2("replace", target[[2]], target[[3]], code[[3]], .ns = "base")
    return(bind(as_string(target[[2]]), new_quosure(replaced, env)))
  }
  if (!is_call(code, "force", n = 1L)) {
    stop_untranslated(scope, "In braces, a line that uses a column must assign to a name.")
  }
  forced <- resolve(code[[2]], env)
  note_use(forced, scope, if (!quo_is_call(forced, c("function", "~"))) forced)
  env
}

# An alias stands for code as it was when it was bound, but a function reads its variables when it
# is called. So those are `captured`, and may not change.
with_variable <- function(env, name, value, later, scope) {
  check_not_functions(set_names(list(value), name), later, scope)
  locals <- attr(env, "keyplyr_locals")
  env <- with_aliases(env, set_names(list(value), name), scope)
  holds_code <- function(it) {
    is.function(it) || is.language(it) || is.environment(it) ||
      (is.list(it) && any(vapply(unclass(it), holds_code, NA)))
  }
  is_function <- if (needs_engine(value, scope)) {
    quo_is_call(resolve(value), c("function", "~"))
  } else {
    holds_code(evaluate(new_quosure(sym(name), env), scope))
  }
  if (is_function) {
    code <- quo_get_expr(value)
    parts <- code_parts(code)
    holes <- unlist(lapply(parts, function(part) lapply(glue_holes(part), all.names)))
    own <- if (is_call(code, "function")) names(code[[2]])
    locals$captured <- c(locals$captured, setdiff(c(symbols_in(parts), holes), own))
  } else if (quo_is_call(value) && needs_engine(value, scope)) {
    note_use(resolve(value), scope, resolve(value))
  }
  if (name %in% locals$captured) {
    stop_untranslated(scope, paste0("`", name, "` changes after a function that uses it is made."))
  }
  locals$assigned <- c(locals$assigned, name)
  structure(env, keyplyr_locals = locals)
}

translate_switch <- function(EXPR, ..., .scope) { # nolint: object_name_linter.
  choice <- constant(fold_questions(EXPR, .scope), .scope, "EXPR")
  branches <- as.list(.scope$translating)[-(1:2)]
  places <- Map(
    function(code, at) if (is_missing(code)) code else at, branches, seq_along(branches)
  )
  at <- evaluate(new_quosure(as.call(c(switch, list(choice), places)), base_env()), .scope)
  if (is.null(at)) {
    stop_untranslated(.scope, "None of its alternatives is chosen.")
  }
  translate(new_quosure(branches[[at]], quo_get_env(EXPR)), .scope)
}

inline_translations <- function() {
  of_type <- function(package) {
    translation(package, function(x, ..., .scope) {
      answer <- type_answer(new_quosure(.scope$translating, quo_get_env(x)), .scope)
      translate(new_quosure(answer, base_env()), .scope)
    })
  }
  c(
    list(
      `{` = translation("base", translate_block),
      `if` = translation("base", function(cond, yes, no = NULL, .scope) {
        translate(if (condition_holds(cond, .scope)) yes else no, .scope)
      }),
      switch = translation("base", translate_switch)
    ),
    set_names(lapply(rep(names(type_tests), lengths(type_tests)), of_type), unlist(type_tests))
  )
}
