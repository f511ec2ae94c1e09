# Choosing, naming and moving columns.

# Evaluates a tidyselect call, and gives its errors keyplyr's classes.
selecting <- function(code, call) {
  try_fetch(code, error = function(cause) {
    if (inherits(cause, "keyplyr_error")) {
      return(zap())
    }
    abort_keyplyr("Can't select these columns.", "column", call = call, parent = cause)
  })
}

# The table with no rows, as dplyr would hold it.
grouped_ptype <- function(x) {
  dplyr::grouped_df(table_ptype(x), x$groups, drop = group_by_drop_default(x))
}

# The names of the columns that `selection` picks, named by what it calls them. Bare code,
# such as `c(...)`, is evaluated in `call`, the verb's frame.
select_names <- function(x, selection, call, exclude = character(), allow_rename = TRUE, ...) {
  names <- setdiff(column_names(x), exclude)
  delayedAssign("ptype", grouped_ptype(x)[names])
  selection <- selecting(settle_predicates(as_quosure(selection, call), x, ptype), call)
  at <- plain_selection(selection, names, allow_rename) %||% selecting(
    tidyselect::eval_select(selection, ptype, allow_rename = allow_rename, ..., error_call = NULL),
    call
  )
  set_names(names[at], names(at))
}

# The same, for a verb that can't rename.
chosen_names <- function(x, selection, call, ...) {
  unname(select_names(x, selection, call, allow_rename = FALSE, ...))
}

# The one column that an argument names or numbers, as in `pull()`.
pulled_name <- function(x, quo, call) {
  selecting(tidyselect::vars_pull(column_names(x), !!quo), call)
}

# `n` names that no column has, for those that a verb passes through other verbs. The
# engine knows them by their mark, and keeps them out of `explain()`.
spare_names <- function(x, stem, n = 1L) {
  stem <- paste0("_keyplyr_", stem)
  while (any(startsWith(column_names(x), stem))) {
    stem <- paste0(".", stem)
  }
  paste0(stem, seq_len(n), recycle0 = TRUE)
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
  delayedAssign("ptype", grouped_ptype(.data))
  renaming <- selecting(settle_predicates(quo(c(...)), .data, ptype), current_env())
  at <- if (is_named(selection_terms(renaming))) plain_selection(renaming, old, TRUE)
  if (is.null(at) || any(names(at) %in% old)) {
    at <- selecting(tidyselect::eval_rename(renaming, ptype), current_env())
  }
  reselect(.data, set_names(old, replace(old, at, names(at))), current_env())
}

#' @importFrom dplyr rename_with
#' @export
rename_with.keyplyr_tbl <- function(.data, .fn, .cols = tidyselect::everything(), ...) {
  old <- column_names(.data)
  chosen <- chosen_names(.data, enquo(.cols), current_env())
  new <- with_error_class(as_function(.fn)(chosen, ...), "argument", current_env())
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
  call <- current_env()
  place <- function(selection) {
    if (!quo_is_null(selection)) match(chosen_names(.data, selection, call), column_names(.data))
  }
  moving <- select_names(.data, expr(c(...)), call)
  before <- place(enquo(.before))
  after <- place(enquo(.after))
  # dplyr moves the columns of a row that holds their names.
  names <- tibble::new_tibble(as.list(set_names(column_names(.data))), nrow = 1L)
  moved <- selecting(relocate(names, !!moving, .before = !!before, .after = !!after), call)
  reselect(.data, vapply(moved, identity, ""), call)
}
