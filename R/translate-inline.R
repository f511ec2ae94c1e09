# The user's own functions, which are translated by putting their bodies in place of their calls.

# Each use of a variable repeats its code, so a few lines can stand for a vast expression.
max_inlined_calls <- 10000L

# A function that calls one of these needs a real frame of its own.
frame_readers <- c(
  "<<-", ".Call", ".External", ".Internal", "assign", "current_env", "delayedAssign", "enexpr",
  "enquo", "enquos", "ensym", "environment", "hasArg", "ls", "match.call", "nargs", "NextMethod",
  "on.exit", "parent.frame", "Recall", "remove", "rm", "standardGeneric", "substitute", "sys.call",
  "sys.frame", "sys.function", "UseMethod"
)

lambda_formals <- alist(.x = , .y = , . = .x, ..1 = .x)

# What is known of the inlined call that code is in: its `name`, `formals`, the arguments that were
# `supplied`, its `dots`, and the bodies of its `callers`, its own among them.
call_frame <- function(env) {
  attr(env, "keyplyr_frame")
}

# A function that was made outside the verb sees no column. A formula sees those that aren't its own
# variables, as in `mutate_at()`.
made_outside <- function(formals, body, env) {
  kind <- if (identical(formals, lambda_formals)) "formula" else "function"
  new_function(formals, body, structure(new_environment(parent = env), keyplyr_outside = kind))
}

# The function that a call's head spells out, or `NULL` if the head only names one.
as_inline_function <- function(head, env, scope) {
  quo <- resolve(head, env)
  if (is_symbol(head) && !quo_is_call(quo, "function")) {
    return(NULL)
  }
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

# A call whose head has no translation by that name. It may be another name for a function that
# has one, or a function whose body can be translated.
translate_unlisted <- function(quo, scope) {
  head <- quo_get_expr(quo)[[1]]
  env <- quo_get_env(quo)
  refuse <- function(...) stop_untranslated(scope, why_untranslated(head, env, scope))
  fn <- if (is_symbol(head)) {
    get0(as_string(head), env, mode = "function")
  } else if (!needs_engine(new_quosure(head, env), scope)) {
    tryCatch(eval_tidy(head, env = env), error = function(cause) NULL)
  }
  found <- if (is.function(fn)) find_translation(fn, env, scope, quo)
  if (!is.null(found)) {
    return(apply_translation(found, quo, scope))
  }
  if (!is_closure(fn) || isS4(fn)) {
    refuse()
  }
  inline <- if (is_lambda(fn)) {
    as_inline_function(fn, env, scope)
  } else {
    made_outside(as.list(formals(fn)), body(fn), fn_env(fn))
  }
  if (!is_namespace(fn_env(fn))) {
    return(translate_inlined(inline, quo, scope))
  }
  # A refusal that quoted a package's insides would mean nothing to the user.
  if (getNamespaceName(fn_env(fn)) %in% unread_packages()) {
    refuse()
  }
  tryCatch(translate_inlined(inline, quo, scope), keyplyr_error = refuse)
}

# The packages whose functions are translated one by one, or not at all.
unread_packages <- function() {
  listed <- unlist(translations(), recursive = FALSE, use.names = FALSE)
  c(unlist(lapply(listed, `[[`, "package")), "methods", "tools", "utils")
}

translate_inlined <- function(fn, quo, scope) {
  translate(inline_call(fn, quo, scope), counting_inlined(scope))
}

counting_inlined <- function(scope) {
  scope$inlined <- scope$inlined %||% new_environment(list(calls = 0L, unused = list()))
  scope
}

count_inlined <- function(scope) {
  inlined <- scope$inlined
  if (!is.null(inlined) && (inlined$calls <- inlined$calls + 1L) > max_inlined_calls) {
    abort_keyplyr(
      c(
        "A function or block stands for more than {max_inlined_calls} calls.",
        i = "Build it in steps, with a column for each."
      ),
      "limit",
      call = scope$call
    )
  }
}

# The function's body, with its formals standing for the call's arguments.
inline_call <- function(fn, quo, scope) {
  callers <- call_frame(quo_get_env(quo))$callers
  check_inlinable(fn, callers, scope)
  arguments <- match_arguments(fn, quo, scope)
  formals <- as.list(formals(fn))
  is_dot <- !names2(arguments) %in% names(formals)
  head <- quo_get_expr(quo)[[1]]
  frame <- list(
    name = if (is_symbol(head)) as_string(head), formals = formals, supplied = names(arguments),
    dots = call_frame(fn_env(fn))$dots, callers = c(callers, list(body(fn)))
  )
  env <- fn_env(fn)
  if ("..." %in% names(formals)) {
    frame$dots <- arguments[is_dot]
    env <- with_dots(env, frame$dots)
  }
  check_not_functions(arguments[!is_dot], body(fn), scope)
  env <- with_aliases(env, arguments[!is_dot], scope)
  attr(env, "keyplyr_locals") <- NULL
  attr(env, "keyplyr_frame") <- new_environment(frame)
  defaults <- formals[setdiff(names(formals), c(names(arguments), "..."))]
  new_quosure(body(fn), with_defaults(env, defaults, body(fn), scope))
}

check_inlinable <- function(fn, callers, scope) {
  if (any(vapply(callers, identical, NA, body(fn)))) {
    stop_untranslated(scope, "A function that calls itself can't be translated.")
  }
  code <- quo_get_expr(function_code(fn))
  for (name in intersect(frame_readers, calls_in(code_parts(code)))) {
    stop_untranslated(scope, paste0("A function that uses `", name, "` can't be translated."))
  }
  check_statements(body(fn), scope)
  # A default's assignment or `return()` would be the body's.
  check_statements(as.call(c(quote(list), formals(fn))), scope)
}

# In a call's head, R passes over a variable unless it is a function. So one that stands for code
# with a column, and whose name `later` code calls, must be seen to be a vector.
check_not_functions <- function(values, later, scope) {
  for (name in intersect(names(values), all.names(later))) {
    value <- resolve(values[[name]])
    is_unknown <- quo_is_call(value) && !quo_is_call(value, c("function", "~")) &&
      name %in% calls_in(code_parts(later)) && needs_engine(value, scope)
    if (is_unknown) code_shape(value, scope)
  }
}

# An environment in which R itself finds these quosures as `...`.
with_dots <- function(env, dots) {
  open <- new_function(alist(... = ), call2(environment), env)
  child <- eval(as.call(c(open, lapply(dots, function(quo) call2(eval_tidy, call2(quote, quo))))))
  structure(
    child,
    keyplyr_aliases = attr(env, "keyplyr_aliases"), keyplyr_outside = attr(env, "keyplyr_outside")
  )
}

# A default may use the others. R evaluates it when it is first needed, so one that uses a variable
# which the body changes has no value that can be known here.
with_defaults <- function(env, defaults, body, scope) {
  used <- lapply(defaults, all.vars)
  if (any(unlist(used) %in% assigned_in(body)) && !identical(defaults$., quote(.x))) {
    stop_untranslated(scope, "A default can't use a variable that the function assigns to.")
  }
  while (length(defaults) > 0L) {
    waits <- vapply(used[names(defaults)], function(vars) any(vars %in% names(defaults)), NA)
    if (all(waits)) {
      stop_untranslated(scope, "Its defaults depend on each other.")
    }
    env <- with_aliases(env, lapply(defaults[!waits], new_quosure, env), scope)
    defaults <- defaults[waits]
  }
  env
}
