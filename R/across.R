# `across()`, `pick()`, `if_any()` and `if_all()`, which stand for one expression for each column.

# The named expressions that one argument of a verb stands for. `argument` is a list of one.
expand_across <- function(argument, x, visible, call) {
  quo <- argument[[1]]
  name <- names2(argument)
  if (!quo_is_call(resolve(quo), c("across", "pick"), ns = c("", "dplyr"))) {
    columns <- if (!nzchar(name)) frame_columns(quo, x, visible, call)
    return(columns %||% set_names(list(quo), if (nzchar(name)) name else default_name(quo)))
  }
  if (nzchar(name)) {
    abort_keyplyr(
      "Can't name the result of {.code {as_label(quo)}}: use {.arg .names}.", "unsupported",
      call = call
    )
  }
  quo <- resolve(quo)
  x <- keep_columns(x, visible)
  env <- quo_get_env(quo)
  if (quo_is_call(quo, "pick")) {
    selection <- new_quosure(call2("c", !!!call_args(quo)), env)
    return(lapply(select_names(x, selection, call, exclude = x$groups), column_quosure))
  }
  arguments <- call_args(with_error_class(
    call_match(quo_get_expr(quo), dplyr::across, dots_env = env), "argument", call
  ))
  as_quo <- function(name, default = NULL) {
    as_quosure(if (name %in% names(arguments)) arguments[[name]] else default, env)
  }
  value_of <- function(...) with_error_class(eval_tidy(as_quo(...)), "argument", call)
  extra <- arguments[!names2(arguments) %in% c(".cols", ".fns", ".names", ".unpack")]
  if (length(extra) > 0L && quo_is_null(as_quo(".fns"))) {
    name <- names2(extra)[[1]]
    abort_keyplyr(
      c("{.fn across} has no function to pass {.arg {name}} to.", i = "Did you mean {.arg .fns}?"),
      "argument",
      call = call, is_final = TRUE
    )
  }
  cols <- as_quo(".cols", quote(tidyselect::everything()))
  calls <- across_calls(x, cols, as_quo(".fns"), value_of(".names"), extra, call)
  unpack <- value_of(".unpack", FALSE)
  if (isFALSE(unpack)) calls else unpack_frames(calls, unpack, x, call)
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
  check_string(template, ".names", call)
  column <- rep(seq_along(columns), each = length(functions))
  fn <- rep(seq_along(functions), length(columns))
  labels <- list(.col = names(columns)[column], .fn = (names(functions) %||% "1")[fn])
  env <- quo_get_env(if (identical(quo_get_env(fns), empty_env())) cols else fns)
  calls <- Map(apply_to, functions[fn], columns[column], MoreArgs = list(extra = extra))
  set_names(calls, interpolate(template, labels, env, call))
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

# Fills a glue template, such as `.names`, from `values` of one length.
interpolate <- function(template, values, env, call) {
  env <- if (identical(env, empty_env())) global_env() else env
  names <- with_error_class(glue::glue_data(values, template, .envir = env), "argument", call)
  rep_len(as.character(names), length(values[[1]]))
}

# `if_any()` and `if_all()`: the conditions, joined by `operator`.
across_translation <- function(operator) {
  translation("dplyr", per_key = TRUE, function(.cols, .fns = quo(NULL), ..., .scope) {
    x <- keep_columns(.scope$table, intersect(.scope$columns, column_names(.scope$table)))
    extra <- list(...)
    extra$.names <- NULL
    conditions <- across_calls(x, .cols, .fns, "{.col}", extra, .scope$call)
    join <- if (operator == "&") expr_all else expr_any
    join(lapply(conditions, translate, .scope))
  })
}
