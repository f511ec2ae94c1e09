# From R code to an expression as plain data.

# Each level of nesting takes several frames of R's own stack.
max_expression_depth <- 100L

# A table of translations is a named list of these. `fn` has those of the R function's formals
# that are supported, and `.scope`; it gets each argument as a quosure, and one with no default is
# required. `package` names the packages whose function it stands for. A `per_key` function is
# never evaluated in R.
#
# A name may have a translation for each of several packages. If none is attached, the first
# listed is meant. One with a test, `when(quo, scope)`, takes only the calls that pass it, ahead
# of any without. One that reads other rows has a `role`: see `window_translations()`.
translation <- function(package, fn, per_key = FALSE, when = NULL, role = NULL) {
  list(package = package, fn = fn, per_key = per_key, when = when, role = role)
}

# For each name, a list of its translations.
translations <- function() {
  if (is.null(the$translations)) {
    all <- c(
      syntax_translations(), inline_translations(), operator_translations(), maths_translations(),
      choice_translations(), recode_translations(), cast_translations(), factor_translations(),
      lookup_translations(), row_translations(), text_translations(), pattern_translations(),
      format_translations(), time_translations(), lubridate_translations(),
      calendar_translations(), interval_translations(), window_translations(),
      data_table_translations(), other_table_translations(), zap_translations(), tag_translations()
    )
    all <- all[order(vapply(all, function(found) is.null(found$when), NA))]
    keeps <- names(all) %in% label_keepers
    all[keeps] <- lapply(all[keeps], c, keeps_labels = TRUE)
    the$translations <- split(unname(all), factor(names(all), unique(names(all))))
  }
  the$translations
}

translate <- function(quo, scope) {
  quo <- resolve(quo)
  note_use(quo, scope, NULL)
  quo <- with_folded_condition(quo, scope)
  if (!needs_engine(quo, scope)) {
    return(expr_literal(single_value(quo, scope), call = scope$call))
  }
  expr <- quo_get_expr(quo)
  if (!is.null(scope$step) && !reads_step(quo)) {
    return(key_value(quo, scope$step$outer))
  }
  if (is_symbol(expr)) {
    return(translate_column(as_string(expr), scope))
  }
  if (inherits(expr, "keyplyr_translated")) {
    if (is.null(scope$step) && is_step_variable(expr)) {
      stop_untranslated(scope, "It reads the state in a way that only R can follow.")
    }
    return(expr$expr)
  }
  scope$translating <- expr
  if (scope$nesting == 0L) {
    check_statements(expr, scope)
  }
  scope$nesting <- scope$nesting + 1L
  check_nesting(scope$nesting, max_expression_depth, scope)
  scope$inside <- call_frame(quo_get_env(quo))$name
  count_inlined(scope)
  (if (scope$sends_rows) translate_row_function(quo, scope)) %||% translate_call(quo, scope)
}

# Code that stands for an expression which has been translated already.
translated <- function(expr) {
  new_quosure(structure(list(expr = expr), class = "keyplyr_translated"), base_env())
}

# The engine can move a list's elements, but not look into them.
translate_column <- function(name, scope) {
  schema <- scope$table$schema
  is_used <- scope$nesting > 0L || is_rowwise(scope$table)
  type <- if (is_used) Find(function(column) column$name == name, schema)$type
  openers <- c("[[", "first", "last", "nth", "is.na", "anyNA", "complete.cases")
  opens_it <- is_rowwise(scope$table) || is_call(scope$translating, openers)
  is_list <- !is.null(type) && storage_name(type$data) %in% c("List", "LargeList", "FixedSizeList")
  if (holds_objects(type) || (is_list && opens_it)) {
    scope$translating <- scope$translating %||% sym(name)
    stop_untranslated(scope, "It uses a list column.")
  }
  if (has_unknown_class(decode_attributes(type$attributes)[["class"]]) && !only_moves(scope)) {
    stop_untranslated(scope, paste0("`", name, "` has a class that may give it another meaning."))
  }
  expr_column(name)
}

# Whether the whole expression is a column, or picks values of one without looking at them.
only_moves <- function(scope) {
  scope$nesting == 0L ||
    (scope$nesting == 1L && is_call(scope$translating, c("lag", "lead", "first", "last"), n = 1L))
}

translate_call <- function(quo, scope) {
  expr <- quo_get_expr(quo)
  inline <- as_inline_function(expr[[1]], quo_get_env(quo), scope)
  if (!is.null(inline)) {
    return(translate_inlined(inline, quo, scope))
  }
  found <- find_translation(expr[[1]], quo_get_env(quo), scope, quo)
  if (is.null(found)) {
    return(translate_unlisted(quo, scope))
  }
  apply_translation(found, quo, scope)
}

apply_translation <- function(found, quo, scope) {
  arguments <- match_arguments(found$fn, quo, scope)
  required <- names(Filter(is_missing, as.list(formals(found$fn))))
  for (name in setdiff(required, c(names(arguments), "...", ".scope"))) {
    stop_untranslated(scope, paste0("The argument `", name, "` is missing."))
  }
  result <- do.call(found$fn, c(arguments, list(.scope = scope)))
  if (isTRUE(found$keeps_labels)) labelled_text(result, arguments, scope) else result
}

# The translation for the function that a call's head stands for, or `NULL`. Without the whole
# call, `quo`, those that take only some calls are passed over.
find_translation <- function(head, env, scope, quo = NULL) {
  takes_call <- function(found) is.null(found$when) || (!is.null(quo) && found$when(quo, scope))
  Find(takes_call, translations_of(head, env, scope$translations))
}

translations_of <- function(head, env, table) {
  of_function <- function(name, fn) {
    Filter(function(found) is_original(fn, name, found$package), table[[name]])
  }
  if (is_call(head, c("::", ":::"))) {
    name <- as_string(head[[3]])
    own <- Filter(function(found) as_string(head[[2]]) %in% found$package, table[[name]])
    if (length(own) > 0L) own else of_function(name, tryCatch(eval(head), error = \(cause) NA))
  } else if (is_symbol(head)) {
    fn <- get0(as_string(head), env, mode = "function")
    if (is.null(fn)) table[[as_string(head)]] else of_function(as_string(head), fn)
  } else if (is.function(head) && (isS4(head) || is_namespace(topenv(fn_env(head))))) {
    Find(length, lapply(names(table), of_function, head))
  }
}

# An S4 generic made from a function stands for it.
is_original <- function(fn, name, packages) {
  from <- function(package) {
    isNamespaceLoaded(package) && identical(fn, get0(name, asNamespace(package), mode = "function"))
  }
  any(vapply(packages, from, NA)) || (isS4(fn) && any(attr(fn, "package") %in% packages))
}

why_untranslated <- function(head, env, scope) {
  name <- if (is_call(head, c("::", ":::"))) head[[3]] else head
  package <- if (is_symbol(name)) scope$translations[[as_string(name)]][[1]]$package[1]
  if (is_symbol(name, c("&&", "||"))) {
    return("`&&` and `||` take single values. Use `&` and `|` for columns.")
  }
  if (is.null(package)) {
    return(NULL)
  }
  if (length(translations_of(head, env, scope$translations)) > 0L) {
    return("`?\"keyplyr-translations\"` lists the forms in which it is translated.")
  }
  sprintf("keyplyr translates `%s::%s()`, and this is another function.", package, as_string(name))
}

# The call's arguments as quosures, named for the formals of `fn`.
match_arguments <- function(fn, quo, scope) {
  arguments <- call_arguments(quo)
  formals(fn)$.scope <- NULL
  matched <- tryCatch(match.call(fn, as.call(c(quote(fn), arguments))), error = function(cause) {
    known <- paste0("`", names(formals(fn)), "`", collapse = ", ")
    stop_untranslated(scope, if (length(formals(fn)) == 0L) {
      "keyplyr takes no arguments for it."
    } else {
      paste0("keyplyr takes only these arguments for it: ", known, ".")
    })
  })
  Filter(Negate(quo_is_missing), as.list(matched)[-1])
}

call_arguments <- function(quo) {
  env <- quo_get_env(quo)
  arguments <- as.list(quo_get_expr(quo))[-1]
  one <- function(at) {
    if (identical(arguments[[at]], quote(...))) {
      return(call_frame(env)$dots %||% as.list(eval(as.call(list(quos, quote(...))), env)))
    }
    lapply(arguments[at], new_quosure, env)
  }
  do.call(c, c(list(list()), lapply(seq_along(arguments), one)))
}

check_nesting <- function(depth, limit, scope) {
  if (depth > limit) {
    abort_keyplyr(
      c(
        "An expression is nested more than {limit} deep.",
        i = "Build it in steps, with a column for each."
      ),
      "limit",
      call = scope$call
    )
  }
}

# Refuses the call that is being translated, so that R runs it where the verb allows. `reason` is
# plain text, and `...` are fields of the error.
stop_untranslated <- function(scope, reason, ...) {
  way_out <- if (isTRUE(list(...)$is_final)) {
    NULL
  } else if (isFALSE(getOption("keyplyr.run_in_r"))) {
    "R would run it, but `keyplyr.run_in_r` is `FALSE`."
  } else {
    "R can run it in `mutate()`: make a column of it first."
  }
  # Most refusals are never shown, and cli would take longer to write them than R to run the code.
  lines <- c(
    paste0("Can't translate `", call_label(scope$translating), "`."),
    if (!is.null(scope$inside)) paste0("It is in `", scope$inside, "()`."), reason, way_out
  )
  abort(
    as_bullets(lines),
    class = condition_classes("error", "unsupported"), code = scope$translating, reason = reason,
    ..., call = scope$call, use_cli_format = FALSE
  )
}

call_label <- function(expr) {
  text <- deparse(quo_squash(expr), width.cutoff = 60L, nlines = 2L)
  if (length(text) > 1L) paste(trimws(text[[1]]), "...") else text
}

stop_no_column <- function(name, scope, ...) {
  meant <- in_other_case(name, scope)
  message <- if (name %in% scope$columns) {
    c(
      "A function that was made outside the verb can't see the column {.code {name}}.",
      i = "Pass the column to it as an argument."
    )
  } else {
    c(
      "Column {.code {name}} doesn't exist.",
      i = if (length(meant) > 0L) "Did you mean {.code {meant[[1]]}}?"
    )
  }
  abort_keyplyr(message, "column", ..., call = scope$call)
}

in_other_case <- function(name, scope) {
  setdiff(scope$columns[tolower(scope$columns) == tolower(name)], name)
}
