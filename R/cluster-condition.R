# The conditions by which rows leave a clustered table.

# One expression that is true where all the conditions are.
row_condition <- function(x, quos, call) {
  if (length(quos) == 0L) {
    message <- c("There must be a condition.", i = "To delete every row, use `TRUE`.")
    abort_keyplyr(message, "argument", call = call)
  }
  if (any(nzchar(names(quos)))) {
    message <- c("A condition can't be named.", i = "Did you mean `==`?")
    abort_keyplyr(message, "argument", call = call)
  }
  lapply(quos, function(quo) check_sides(quo, empty_env(), column_names(x), call))
  scope <- window_scope(x, character(), call)
  conditions <- lapply(unname(quos), translate, scope)
  if (length(scope$windows$steps) > 0L) {
    message <- c(
      "Can't delete by a condition that looks at other rows.",
      i = "Find the rows with a query first, and delete them by their keys."
    )
    abort_keyplyr(message, "unsupported", call = call)
  }
  # Each must be logical by itself: `&` would take a number.
  keep_rows(x, conditions, scope)
  Reduce(function(a, b) expr_call("&", a, b), conditions)
}

# In `week == week` a column hides the variable that was meant, and every row would go.
check_sides <- function(code, env, columns, call) {
  if (is_quosure(code)) {
    return(check_sides(quo_get_expr(code), quo_get_env(code), columns, call))
  }
  if (!is_call(code)) {
    return(invisible())
  }
  sides <- as.list(code)[-1]
  comparisons <- c("==", "!=", "<", "<=", ">", ">=", "%in%", "between", "near", "is.element")
  if (is_call(code, comparisons) && length(sides) > 1L) {
    read <- lapply(sides, names_read, env)
    shared <- intersect(intersect(names(read[[1]]), names(unlist(unname(read[-1])))), columns)
    is_same <- identical(quo_squash(sides[[1]]), quo_squash(sides[[2]]))
    hidden <- if (is_same) shared else intersect(shared, names(which(unlist(unname(read)))))
    if (length(hidden) > 0L) {
      stop_same_column(hidden[[1]], call)
    }
  }
  lapply(Filter(is_call, sides), check_sides, env, columns, call)
  invisible()
}

# For each name that `code` may read as a column, whether it could be meant for a variable.
names_read <- function(code, env) {
  if (is_quosure(code)) {
    return(names_read(quo_get_expr(code), quo_get_env(code)))
  }
  if (is_symbol(code) && !is_missing(code)) {
    value <- try_fetch(get0(as_string(code), env), error = function(cause) NULL)
    return(set_names(!is.null(value) && is.atomic(value), as_string(code)))
  }
  if (is_call(code, c("$", "[["))) {
    is_column <- is_symbol(code[[2]], ".data") && !is_call(code[[3]])
    return(if (is_column) set_names(FALSE, as.character(code[[3]])) else logical())
  }
  c(logical(), if (is_call(code)) unlist(lapply(unname(as.list(code)[-1]), names_read, env)))
}

stop_same_column <- function(name, call) {
  abort_keyplyr(
    c(
      "A condition compares the column {.var {name}} with itself.",
      i = "For a variable of that name, write {.code .env${name}}.",
      i = "To compare it with something made from it, write {.code .data${name}} on both sides."
    ),
    "argument",
    call = call
  )
}
