# Choosing, naming and moving columns.

# Evaluates a tidyselect call, and gives its errors keyplyr's classes.
selecting <- function(code, call) {
  try_fetch(code, error = function(cause) {
    abort_keyplyr("Can't select these columns.", "column", call = call, parent = cause)
  })
}

# The names of the columns that `selection` picks, named by what it calls them. Bare code,
# such as `c(...)`, is evaluated in `call`, the verb's frame.
select_names <- function(x, selection, call, exclude = character(), ...) {
  ptype <- table_ptype(x)
  ptype <- ptype[setdiff(names(ptype), exclude)]
  selection <- as_quosure(selection, call)
  at <- selecting(tidyselect::eval_select(selection, ptype, ..., error_call = NULL), call)
  set_names(names(ptype)[at], names(at))
}

# Keeps `columns`, which are named by their new names, and renames the groups and order to match.
reselect <- function(x, columns, call) {
  new <- names2(columns)
  check_column_names(new, call)
  x <- keep_columns(x, columns, new)
  x$groups <- new[match(x$groups, columns)]
  relabel_order(x, columns, new)
}

relabel_order <- function(x, old, new) {
  x$order <- lapply(x$order, function(by) {
    by$label <- if (by$label %in% old) new[[match(by$label, old)]] else by$label
    by
  })
  x
}

check_column_names <- function(names, call) {
  if (anyNA(names) || !all(nzchar(names)) || any(startsWith(names, hidden_name("")))) {
    abort_keyplyr(
      "A column's name can't be empty or missing, or start with {.code .keyplyr}.", "column",
      call = call
    )
  }
  twice <- unique(names[duplicated(names)])
  if (length(twice) > 0L) {
    abort_keyplyr("The name{?s} {.code {twice}} would be used twice.", "column", call = call)
  }
}

#' @importFrom dplyr select
#' @export
select.keyplyr_tbl <- function(.data, ...) {
  columns <- select_names(.data, expr(c(...)), current_env())
  lacking <- setdiff(.data$groups, columns)
  if (length(lacking) > 0L) {
    inform_keyplyr("Adding missing grouping variables: {.code {lacking}}", "groups")
  }
  reselect(.data, c(set_names(lacking), columns), current_env())
}

#' @importFrom dplyr rename
#' @export
rename.keyplyr_tbl <- function(.data, ...) {
  old <- column_names(.data)
  renaming <- quo(c(...))
  at <- selecting(tidyselect::eval_rename(renaming, table_ptype(.data)), current_env())
  reselect(.data, set_names(old, replace(old, at, names(at))), current_env())
}

#' @importFrom dplyr rename_with
#' @export
rename_with.keyplyr_tbl <- function(.data, .fn, .cols = tidyselect::everything(), ...) {
  old <- column_names(.data)
  chosen <- unname(select_names(.data, enquo(.cols), current_env(), allow_rename = FALSE))
  new <- as_function(.fn)(chosen, ...)
  if (!is.character(new) || length(new) != length(chosen)) {
    abort_keyplyr("{.arg .fn} must return {length(chosen)} string{?s}.", "argument")
  }
  reselect(.data, set_names(old, replace(old, match(chosen, old), new)), current_env())
}

#' @export
`names<-.keyplyr_tbl` <- function(x, value) {
  old <- column_names(x)
  if (!is_character(value, length(old))) {
    stop_argument(value, "one name for each column", "value", NULL)
  }
  reselect(x, set_names(old, value), NULL)
}

#' @importFrom dplyr relocate
#' @export
relocate.keyplyr_tbl <- function(.data, ..., .before = NULL, .after = NULL) {
  # dplyr moves the columns of an empty table, each of which remembers its name.
  ptype <- table_ptype(.data)
  for (name in names(ptype)) {
    attr(ptype[[name]], "keyplyr_name") <- name
  }
  moved <- selecting(
    relocate(ptype, ..., .before = {{ .before }}, .after = {{ .after }}), current_env()
  )
  reselect(.data, vapply(moved, attr, "", "keyplyr_name"), current_env())
}
