# `other$column` in an expression, where `other` is a lazy table.

# The `table` and the `name` of its column that code stands for, or `NULL`.
other_column <- function(quo, scope) {
  quo <- resolve(quo)
  code <- quo_get_expr(quo)
  if (!is_call(code, c("$", "[["), n = 2L)) {
    return(NULL)
  }
  owner <- resolve(code[[2]], quo_get_env(quo))
  if (is_column(owner, scope) || quo_is_symbol(owner, c(".data", ".env"))) {
    return(NULL)
  }
  table <- if (quo_is_symbol(owner)) {
    variable(as_name(owner), quo_get_env(owner))
  } else if (is_made_of_lazy(owner, scope)) {
    eval_tidy(owner, list())
  } else if (quo_is_call(owner, c("$", "[[")) && !needs_engine(owner, scope)) {
    tryCatch(eval_tidy(owner, list()), error = function(cause) NULL)
  } else {
    quo_get_expr(owner)
  }
  if (is_lazy(table)) {
    index <- if (is_call(code, "$")) as_string(code[[3]]) else code[[3]]
    name <- eval_tidy(index, list(), quo_get_env(quo))
    list(table = table, name = pulled_name(table, quo(!!name), scope$call))
  }
}

# Whether code is dplyr's verbs on another lazy table, whose names are its own.
is_made_of_lazy <- function(quo, scope) {
  code <- quo_get_expr(quo)
  is_verb <- function(code) {
    gives_values <- c("$", "[[", "as.data.frame", "as_tibble", "collect", "pull")
    is_call_simple(code) && !is_call(code, gives_values) &&
      exists(paste0(call_name(code), ".keyplyr_tbl"), topenv(), inherits = FALSE)
  }
  while (is_call(code, c(masking_functions, "%>%")) || is_verb(code)) {
    code <- resolve(c(as.list(code), list(NULL))[[2]], quo_get_env(quo))
    code <- quo_get_expr(code)
  }
  quo_is_call(quo) && is_symbol(code) && !is_symbol(code, scope$columns) &&
    is_lazy(variable(as_string(code), quo_get_env(quo)))
}

# In a pipe of magrittr's, `.` is the verb's own table. The code with that as its columns, if it has
# no keys and hasn't changed since, or else `NULL`.
with_own_table <- function(quo, scope) {
  dot <- if ("." %in% all.names(quo)) variable(".", quo_get_env(quo))
  is_own <- is_lazy(dot) && identical(dot$node, scope$table$node) && !is_rowwise(dot)
  has_own_dots <- any(c("~", "%>%") %in% all.names(quo_get_expr(quo)))
  if (!is_own || length(scope$over$keys) > 0L || has_own_dots) {
    return(NULL)
  }
  columns <- quote(dplyr::pick(dplyr::everything()))
  quo_set_expr(quo, do.call(substitute, list(quo_get_expr(quo), list(. = columns))))
}

# For `rewritten()`: the value of a call that reads other tables, in a list of one. The engine works
# out an aggregate, or the distinct values.
other_values <- function(quo, scope) {
  column <- other_column(quo, scope)
  if (!is.null(column)) {
    return(list(pulled_values(column, FALSE, scope$call)))
  }
  is_reduced <- quo_is_call(quo, c("unique", "%in%", "length", "range")) ||
    has_role(quo_get_expr(quo), "aggregate")
  arguments <- if (is_reduced) call_arguments(quo)
  columns <- lapply(arguments, other_column, scope)
  at <- which(lengths(columns) > 0L)
  if (length(at) != 1L || !is_translated(quo, call_name(quo), scope)) {
    return(NULL)
  }
  column <- columns[[at]]
  if (quo_is_call(quo, "unique", n = 1L)) {
    return(list(pulled_values(column, TRUE, scope$call)))
  }
  if (quo_is_call(quo, "%in%")) {
    left <- with_other_values(arguments[[1]], scope)
    return(if (at == 2L) list(call2(`%in%`, left, pulled_values(column, TRUE, scope$call))))
  }
  x <- only_column(column)
  arguments[[at]] <- column_quosure(column_names(x))
  summary <- quo_set_expr(quo, as.call(c(quo_get_expr(quo)[[1]], arguments)))
  if (!quo_is_call(quo, "unique") && !any(vapply(arguments[-at], needs_engine, NA, scope))) {
    x <- tryCatch(without_r(reframe(x, value = !!summary)), keyplyr_error_unsupported = \(e) NULL)
    if (!is.null(x)) list(pull(x))
  }
}

with_other_values <- function(quo, scope) {
  if (!any(c("$", "[[") %in% all.names(quo))) {
    return(quo)
  }
  rewritten(quo, function(quo) other_values(quo, scope))
}

only_column <- function(column) {
  x <- ungroup(column$table)
  keep_columns(x, column$name, spare_names(x, "other"))
}

# A column's values in the order that dplyr would have them, if they fit the budget.
pulled_values <- function(column, is_distinct, call) {
  x <- only_column(column)
  x <- if (is_distinct) distinct(x) else x
  x <- mutate(x, place = dplyr::row_number())
  too_large <- function() {
    abort_keyplyr(
      c(
        "The column {.code {column$name}} of another table doesn't fit {.code keyplyr.memory}.",
        i = "Use a join, such as {.fn semi_join} in place of {.code %in%}."
      ),
      "memory",
      call = call
    )
  }
  values <- NULL
  read_pieces(x, "place", too_large, call, function(rows) values <<- rows[[1]])
  values
}

other_table_translations <- function() {
  is_of_other <- function(quo, scope) {
    length(quo_get_expr(quo)) == 3L && !is.null(other_column(call_arguments(quo)[[2]], scope))
  }
  list(`%in%` = translation(c("base", "bit64"), when = is_of_other, function(x, table, .scope) {
    values <- remembered(table, .scope, function() {
      pulled_values(other_column(table, .scope), TRUE, .scope$call)
    })
    translate(quo(!!x %in% !!values), .scope)
  }))
}
