# Data frames as the results of a verb's arguments, which stand for their columns.

# The columns of code that makes a data frame, as named expressions, or `NULL` for other code.
frame_columns <- function(quo, x, visible, call) {
  quo <- frame_making_call(quo, new_scope(columns = visible, call = call))
  if (is.null(quo)) {
    return(NULL)
  }
  arguments <- with_error_class(
    eval(as.call(c(list(quos), call_args(quo))), quo_get_env(quo)), "argument", call
  )
  options <- c(".rows", ".name_repair", "row.names", "check.rows", "check.names", "fix.empty.names")
  for (name in intersect(names(arguments), c(options, "stringsAsFactors"))) {
    abort_keyplyr("Can't use {.arg {name}} in {.fn {call_name(quo)}}.", "unsupported", call = call)
  }
  columns <- list()
  for (at in seq_along(arguments)) {
    # In a tibble, each column sees those before it.
    earlier <- if (quo_is_call(quo, "tibble")) columns else list()
    argument <- lapply(arguments[at], function(it) {
      quo_set_env(it, with_aliases(quo_get_env(it), earlier))
    })
    columns <- c(columns, expand_across(argument, x, visible, call))
  }
  columns
}

# The call of `tibble()` or `data.frame()` that code is, or that is all of a function's body.
frame_making_call <- function(quo, scope) {
  makes_frame <- function(code) {
    is_call(code, c("tibble", "data.frame"), ns = c("", "base", "tibble", "dplyr", "tidyr"))
  }
  unbraced <- function(code) if (is_call(code, "{", n = 1L)) code[[2]] else code
  quo <- resolve(quo)
  code <- quo_get_expr(quo)
  if (!is_call(code) || makes_frame(code)) {
    return(if (is_call(code)) quo)
  }
  head <- code[[1]]
  if (!is_symbol(head) && !any(c("tibble", "data.frame") %in% all.names(head))) {
    return(NULL)
  }
  fn <- if (is_symbol(head)) get0(as_string(head), quo_get_env(quo), mode = "function") else head
  if (!is_symbol(head) || (is_closure(fn) && makes_frame(unbraced(body(fn))))) {
    scope$translating <- code
    fn <- as_inline_function(fn, quo_get_env(quo), scope)
    inlined <- if (!is.null(fn)) inline_call(fn, quo, scope)
    if (!is.null(fn) && makes_frame(unbraced(quo_get_expr(inlined)))) {
      quo_set_expr(inlined, unbraced(quo_get_expr(inlined)))
    }
  }
}

unpack_frames <- function(calls, template, x, call) {
  template <- if (isTRUE(template)) "{outer}_{inner}" else template
  check_string(template, ".unpack", call)
  unpack <- function(quo, outer) {
    columns <- frame_columns(quo, x, column_names(x), call)
    if (is.null(columns)) {
      return(set_names(list(quo), outer))
    }
    labels <- list(outer = rep(outer, length(columns)), inner = names(columns))
    set_names(columns, interpolate(template, labels, quo_get_env(quo), call))
  }
  do.call(c, c(list(list()), unname(Map(unpack, calls, names(calls)))))
}
