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
  bind_tables(x, edited(y, x, by, if (conflict == "ignore") "delete" else "refuse", FALSE, call))
}

update_method <- function(action) {
  function(x, y, by = NULL, ..., unmatched = c("error", "ignore"), copy = FALSE,
           in_place = FALSE) {
    call <- current_env()
    check_no_dots(...)
    y <- changes_for(x, y, in_place, call)
    by <- row_keys(x, y, by, call)
    edited(x, y, by, action, forbids_unmatched(unmatched, call), call)
  }
}

#' @importFrom dplyr rows_update
#' @export
rows_update.keyplyr_tbl <- update_method("update")

#' @importFrom dplyr rows_patch
#' @export
rows_patch.keyplyr_tbl <- update_method("patch")

#' @importFrom dplyr rows_upsert
#' @export
rows_upsert.keyplyr_tbl <- function(x, y, by = NULL, ..., copy = FALSE, in_place = FALSE) {
  call <- current_env()
  check_no_dots(...)
  y <- changes_for(x, y, in_place, call)
  by <- row_keys(x, y, by, call)
  bind_tables(edited(x, y, by, "update", FALSE, call), edited(y, x, by, "delete", FALSE, call))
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
  must_match <- forbids_unmatched(unmatched, call)
  if (must_match) {
    y <- changes_for(x, keep_columns(ungroup(y), by), FALSE, call)
  }
  with_groups_of(edited(x, y, by, "delete", must_match, call), x)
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
  types <- function(it) lapply(it$schema[match(names, schema_names(it$schema))], `[[`, "type")
  differs <- !as.logical(Map(identical, types(x), types(y)))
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

forbids_unmatched <- function(unmatched, call) {
  match_choice(unmatched, c("error", "ignore"), call = call) == "error"
}

# `x`, with one of the engine's `Action`s done to each row that matches one of `y`.
edited <- function(x, y, by, action, must_match, call) {
  columns <- if (action %in% c("update", "patch")) setdiff(column_names(y), by) else character()
  if (action == "patch") {
    # Where both values are missing, dplyr gives `NA` and never `NaN`.
    doubles <- Filter(function(name) identical(column_type(y, name)$data, "Float64"), columns)
    y <- add_steps(y, call = call, lapply(doubles, function(name) {
      value <- expr_column(name)
      derive_step(name, call_with_options("if_else", expr_call("is.na", value), NA, value), name)
    }))
  }
  editing <- two_table_step(
    "edit", "other", y,
    keys = I(enc2utf8(by)), columns = I(enc2utf8(columns)), action = action, must_match = must_match
  )
  keep_columns(add_second_table(x, y, editing, call), column_names(x))
}
