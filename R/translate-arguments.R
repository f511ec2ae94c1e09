# What translations share: common shapes of function, and the checking of their options.

# Functions of one argument, `x`, that the engine knows by the same names.
unary_translations <- function(package, names, translator = translate) {
  lapply(set_names(names), function(name) {
    translation(package, function(x, .scope) expr_call(name, translator(x, .scope)))
  })
}

# The arguments in `...`. A named one may be an option that keyplyr lacks, so none is let through.
translate_dots <- function(quos, scope, translator = translate) {
  for (name in setdiff(names2(quos), "")) {
    stop_untranslated(scope, paste0("The argument `", name, "` isn't supported."))
  }
  quos <- Filter(Negate(is_null), lapply(quos, settle, scope))
  if (length(quos) == 0L) {
    stop_untranslated(scope, "It needs at least one value.")
  }
  lapply(unname(quos), translator, scope)
}

# An argument that uses no column as its value, so that looking at it doesn't evaluate it twice.
settle <- function(quo, scope) {
  if (needs_engine(quo, scope)) {
    return(quo)
  }
  value <- evaluate(resolve(quo), scope)
  if (is.null(value) || (length(value) == 1L && is.atomic(value))) value else quo
}

# An option's value, which must pass `test`. `expected` finishes the sentence "It must be".
option <- function(quo, scope, test, expected, name = deparse(substitute(quo))) {
  value <- constant(quo, scope, name)
  if (!isTRUE(test(value))) {
    stop_untranslated(scope, paste0("`", name, "` must be ", expected, "."))
  }
  value
}

flag_option <- function(quo, scope, name = deparse(substitute(quo))) {
  option(quo, scope, is_bool, "`TRUE` or `FALSE`", name)
}

string_option <- function(quo, scope, name = deparse(substitute(quo))) {
  option(quo, scope, is_string, "a single string", name)
}

# The one of `choices` that the option starts, as with `match.arg()`.
choice_option <- function(quo, scope, choices, name = deparse(substitute(quo))) {
  is_choice <- function(value) is_string(value) && !is.na(pmatch(value, choices))
  expected <- paste0("one of ", paste0("\"", choices, "\"", collapse = ", "))
  choices[[pmatch(option(quo, scope, is_choice, expected, name), choices)]]
}

# A call whose arguments are expressions or, for its options, plain values.
call_with_options <- function(name, ...) {
  as_node <- function(arg) if (is.list(arg)) arg else expr_literal(arg)
  expr_call(name, !!!lapply(list2(...), as_node))
}

# Expressions joined by an associative operator, in a tree that stays shallow however many they are.
with_operator <- function(operator, exprs) {
  if (length(exprs) == 1L) {
    return(exprs[[1]])
  }
  left <- seq_len(ceiling(length(exprs) / 2))
  expr_call(operator, with_operator(operator, exprs[left]), with_operator(operator, exprs[-left]))
}

as_text <- function(expr) {
  call_with_options("as.character", expr, scipen())
}
