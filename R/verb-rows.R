# dplyr's `rows_*()`, which change the rows of `x` by those of `y`. As in dplyr, missing keys match
# and the columns keep the types that they have in `x`.

#' @importFrom dplyr rows_append
#' @export
rows_append.keyplyr_tbl <- function(x, y, ..., copy = FALSE, in_place = FALSE) {
  check_no_dots(...)
  bind_tables(x, changes_for(x, y, in_place, current_env()))
}

#' @importFrom dplyr rows_insert
#' @export
rows_insert.keyplyr_tbl <- function(x, y, by = NULL, ..., conflict = c("error", "ignore"),
                                    copy = FALSE, in_place = FALSE) {
  call <- current_env()
  check_no_dots(...)
  conflict <- match_choice(conflict, c("error", "ignore"))
  y <- changes_for(x, y, in_place, call)
  by <- row_keys(x, y, by, call)
  if (conflict == "ignore") {
    return(bind_tables(x, join_alike(anti_join, y, x, by)))
  }
  is_found <- spare_names(x, "found")
  found <- join_alike(left_join, y, marked(key_values(x, by, call), is_found, call), by)
  check <- insist_step(expr_call("is.na", expr_column(is_found)), "join", c(
    "A row of `y` has a key that `x` has already.",
    "Use `conflict = \"ignore\"` to leave such rows out, or `rows_upsert()` to update them."
  ))
  bind_tables(x, keep_columns(add_steps(found, list(check), call), column_names(y)))
}

update_method <- function(is_patch) {
  function(x, y, by = NULL, ..., unmatched = c("error", "ignore"), copy = FALSE,
           in_place = FALSE) {
    call <- current_env()
    check_no_dots(...)
    y <- changes_for(x, y, in_place, call)
    updated(x, y, row_keys(x, y, by, call), unmatched_rule(unmatched, call), is_patch, call)
  }
}

#' @importFrom dplyr rows_update
#' @export
rows_update.keyplyr_tbl <- update_method(FALSE)

#' @importFrom dplyr rows_patch
#' @export
rows_patch.keyplyr_tbl <- update_method(TRUE)

#' @importFrom dplyr rows_upsert
#' @export
rows_upsert.keyplyr_tbl <- function(x, y, by = NULL, ..., copy = FALSE, in_place = FALSE) {
  call <- current_env()
  check_no_dots(...)
  y <- changes_for(x, y, in_place, call)
  by <- row_keys(x, y, by, call)
  bind_tables(updated(x, y, by, "drop", FALSE, call), join_alike(anti_join, y, x, by))
}

#' @importFrom dplyr rows_delete
#' @export
rows_delete.keyplyr_tbl <- function(x, y, by = NULL, ..., unmatched = c("error", "ignore"),
                                    copy = FALSE, in_place = FALSE) {
  call <- current_env()
  check_no_dots(...)
  check_not_in_place(in_place, call)
  y <- as_lazy(y, "y", call)
  by <- row_keys(x, y, by, call)
  if (unmatched_rule(unmatched, call) == "drop") {
    return(with_groups_of(join_alike(anti_join, x, y, by), x))
  }
  is_found <- spare_names(x, "found")
  y <- changes_for(x, keep_columns(ungroup(y), by), FALSE, call)
  y <- marked(key_values(y, by, call), is_found, call)
  found <- join_alike(left_join, x, y, by, unmatched = "error")
  kept <- step("filter", expr = expr_call("is.na", expr_column(is_found)))
  with_groups_of(keep_columns(add_steps(found, list(kept), call), column_names(x)), x)
}

check_not_in_place <- function(in_place, call) {
  check_bool(in_place, call = call)
  if (in_place) {
    abort_keyplyr(
      c(
        "A lazy table can't be changed in place.",
        i = "To change a clustered table, use {.fn append_parquet} or {.fn delete_rows}."
      ),
      "unsupported",
      call = call
    )
  }
}

# `y` as a lazy table with no groups, in the types of `x`.
changes_for <- function(x, y, in_place, call) {
  check_not_in_place(in_place, call)
  y <- ungroup(as_lazy(y, "y", call))
  names <- column_names(y)
  extra <- setdiff(names, column_names(x))
  if (length(extra) > 0L) {
    abort_keyplyr("Only {.arg y} has the column{?s} {.code {extra}}.", "column", call = call)
  }
  ptype <- table_ptype(x)
  differs <- !vapply(names, function(it) identical(column_type(x, it), column_type(y, it)), NA)
  casts <- lapply(names[differs], function(it) cast_steps(it, expr_column(it), ptype[[it]], call))
  keep_columns(add_steps(y, unlist(casts, recursive = FALSE), call), names)
}

row_keys <- function(x, y, by, call) {
  if (is.null(by)) {
    by <- utils::head(column_names(y), 1L)
    inform_keyplyr("Matching, by = {.val {by}}", "join")
  }
  check_strings(by, call = call)
  if (!is.null(names(by))) {
    stop_argument(by, "a vector with no names", "by", call)
  }
  check_join_columns(by, "==", x, "x", call)
  check_join_columns(by, "==", y, "y", call)
  by
}

unmatched_rule <- function(unmatched, call) {
  if (match_choice(unmatched, c("error", "ignore"), call = call) == "error") "error" else "drop"
}

marked <- function(x, name, call) {
  add_steps(x, list(derive_step(name, expr_literal(TRUE))), call)
}

updated <- function(x, y, by, unmatched, is_patch, call) {
  scope <- window_scope(y, by, call)
  is_alone <- call_with_options("==", window_call(scope, fn_spec("count")), 1L)
  check <- insist_step(is_alone, "join", "Two rows of `y` have the same key.")
  y <- add_steps(y, c(scope$windows$steps, list(check)), call)
  changed <- setdiff(scope$columns, by)
  new <- spare_names(x, "new", length(changed))
  is_found <- spare_names(x, "found")
  y <- marked(keep_columns(y, c(by, changed), c(by, new)), is_found, call)
  values <- Map(lapply(changed, expr_column), lapply(new, expr_column), f = function(old, new) {
    takes_new <- is_true(expr_column(is_found))
    takes_new <- if (is_patch) expr_call("&", takes_new, expr_call("is.na", old)) else takes_new
    expr_call("if_else", takes_new, new, old)
  })
  found <- join_alike(left_join, x, y, by, unmatched = unmatched)
  keep_columns(add_steps(found, derive_steps(changed, values), call), column_names(x))
}
