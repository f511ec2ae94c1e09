# What a translation may ask about a part of its call: its type, or the values that it takes.

# The most distinct values that are read to find a factor's levels.
max_levels <- 100000L

# An ungrouped lazy table whose columns are these expressions.
probe_table <- function(exprs, scope) {
  force(exprs)
  names <- paste0("value", seq_along(exprs))
  row_columns <- setdiff(scope$columns, c(scope$table$groups, scope$earlier))
  scope$windows <- env_clone(scope$windows)
  if (scope$is_summary && !any(columns_in(exprs) %in% row_columns)) {
    scope$earlier <- made <- vapply(exprs, function(expr) after_summary(expr, scope)$column, "")
    x <- summarised(scope$table, scope)
  } else {
    made <- hidden_name("_probe", seq_along(exprs))
    steps <- c(scope$windows$steps, unname(Map(derive_step, made, exprs)))
    x <- add_steps(scope$table, steps, scope$call)
  }
  x$groups <- character()
  x[c("order", "frame")] <- list(list(), NULL)
  keep_columns(x, made, names)
}

type_of <- function(expr, scope) {
  if (isTRUE(expr[["column"]] %in% column_names(scope$table))) {
    return(column_type(scope$table, expr$column))
  }
  probe_table(list(expr), scope)$schema[[1]]$type
}

# A vector with no values, of the type that an expression has.
ptype_of <- function(expr, scope) {
  type_ptype(type_of(expr, scope))
}

# The distinct values of an expression. It runs a query.
distinct_values <- function(expr, scope) {
  distinct <- head(dplyr::distinct(probe_table(list(expr), scope)), max_levels + 1L)
  # The real run gives any warnings.
  values <- suppressMessages(suppressWarnings(collect_rows(distinct, scope$call)))[[1]]
  if (length(values) > max_levels) {
    abort_keyplyr(
      c(
        "{.code {call_label(scope$translating)}} would have more than {max_levels} levels.",
        i = "Keep the column as it is, or give the {.arg levels}."
      ),
      "limit",
      call = scope$call
    )
  }
  values
}

# What a package's own function gives for `x` and for `arguments`, which must be constants.
apply_in_r <- function(package, name, x, arguments, scope) {
  values <- Map(constant, arguments, list(scope), sub("^$", "...", names2(arguments)))
  fail <- function(cause) {
    message <- "Can't evaluate {.code {call_label(scope$translating)}}."
    abort_keyplyr(message, "argument", call = scope$call, parent = cause)
  }
  # The call that an error shows then has none of the data in it.
  apply <- function(...) getExportedValue(package, name)(x, ...)
  try_fetch(exec(apply, !!!values), error = fail)
}
