# `across()`, `pick()`, `if_any()` and `if_all()`, which stand for one expression for each column.

# The named expressions that one argument of a verb stands for. `argument` is a list of one.
expand_across <- function(argument, x, visible, call) {
  quo <- argument[[1]]
  if (!quo_is_call(quo, c("across", "pick"), ns = c("", "dplyr"))) {
    name <- names2(argument)
    return(set_names(list(quo), if (nzchar(name)) name else default_name(quo)))
  }
  if (nzchar(names2(argument))) {
    abort_keyplyr(
      "Can't name the result of {.code {as_label(quo)}}: use {.arg .names}.", "unsupported",
      call = call
    )
  }
  x <- keep_columns(x, visible)
  env <- quo_get_env(quo)
  if (quo_is_call(quo, "pick")) {
    selection <- new_quosure(call2("c", !!!call_args(quo)), env)
    return(lapply(select_names(x, selection, call, exclude = x$groups), column_quosure))
  }
  arguments <- call_args(call_match(quo_get_expr(quo), dplyr::across))
  as_quo <- function(name, default = NULL) as_quosure(arguments[[name]] %||% default, env)
  extra <- arguments[!names2(arguments) %in% c(".cols", ".fns", ".names")]
  if (".unpack" %in% names(extra)) {
    abort_keyplyr("Can't use {.arg .unpack} in {.fn across}.", "unsupported", call = call)
  }
  cols <- as_quo(".cols", quote(tidyselect::everything()))
  across_calls(x, cols, as_quo(".fns"), eval_tidy(as_quo(".names")), extra, call)
}

# dplyr names a column for the code that made it, and `.data$x` for `x`.
default_name <- function(quo) {
  names(quos_auto_name(new_quosures(list(quo))))
}

column_quosure <- function(name) {
  new_quosure(sym(name), empty_env())
}

across_calls <- function(x, cols, fns, template, extra, call) {
  columns <- select_names(x, cols, call, exclude = x$groups)
  functions <- across_functions(fns)
  template <- template %||% if (is.null(names(functions))) "{.col}" else "{.col}_{.fn}"
  calls <- list()
  for (at in seq_along(columns)) {
    for (which in seq_along(functions)) {
      labels <- list(.col = names(columns)[[at]], .fn = names(functions)[which] %||% "1")
      name <- interpolate(template, labels, quo_get_env(fns), caller_env = quo_get_env(cols))
      calls <- c(calls, set_names(list(apply_to(functions[[which]], columns[[at]], extra)), name))
    }
  }
  calls
}

# The functions as quosures, named if they came as a list.
across_functions <- function(fns) {
  env <- quo_get_env(fns)
  value <- if (quo_is_symbol(fns)) get0(as_name(fns), env)
  functions <- if (quo_is_call(fns, c("list", "c"))) call_args(fns) else if (is.list(value)) value
  if (is.null(functions)) {
    return(list(fns))
  }
  labels <- ifelse(nzchar(names2(functions)), names2(functions), seq_along(functions))
  set_names(
    lapply(functions, function(fn) if (is_quosure(fn)) fn else new_quosure(fn, env)), labels
  )
}

apply_to <- function(fn, column, extra) {
  if (quo_is_null(fn)) {
    return(column_quosure(column))
  }
  code <- with_current_column(quo_get_expr(fn), column)
  new_quosure(as.call(c(list(code, sym(column)), extra)), quo_get_env(fn))
}

with_current_column <- function(code, column) {
  if (is_call(code, "cur_column", ns = c("", "dplyr"))) {
    return(column)
  }
  if (is_call(code) && "cur_column" %in% all.names(code)) {
    code[] <- lapply(as.list(code), with_current_column, column)
  }
  code
}

# Fills each `{code}` of a template, as `.names` expects.
interpolate <- function(template, values, env, caller_env) {
  env <- new_environment(values, if (identical(env, empty_env())) caller_env else env)
  holes <- gregexpr("[{][^{}]+[}]", template)
  fill <- function(hole) as.character(eval(str2lang(substr(hole, 2L, nchar(hole) - 1L)), env))
  regmatches(template, holes) <- list(vapply(regmatches(template, holes)[[1]], fill, ""))
  template
}

# `if_any()` and `if_all()`: the conditions, joined by `operator`.
across_translation <- function(operator) {
  translation("dplyr", per_key = TRUE, function(.cols, .fns = quo(NULL), .scope) {
    x <- keep_columns(.scope$table, intersect(.scope$columns, column_names(.scope$table)))
    conditions <- across_calls(x, .cols, .fns, "{.col}", list(), .scope$call)
    join <- function(a, b) expr_call(operator, a, b)
    Reduce(join, lapply(conditions, translate, .scope), expr_literal(operator == "&"))
  })
}
