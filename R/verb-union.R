#' Combine the rows of two lazy tables
#'
#' @description
#' `union_all()` gives the rows of `x` and then those of `y`, in the common type of each column.
#' Tables that are each sorted by a key are merged, not sorted, for a later window or join on that
#' key. For many tables, or tables whose columns differ, see [bind_tables()].
#'
#' `union()`, `intersect()`, `setdiff()` and `symdiff()` give distinct rows, and take a missing
#' value to equal itself. `setequal()` runs a query, and gives `TRUE` or `FALSE`.
#'
#' @param x A lazy table.
#' @param y A lazy table, or anything that [as_keyplyr()] takes, with the same names in any order.
#' @param ... Must be empty.
#' @returns A lazy table with the groups of `x`. Its window order stays if that is by columns
#'   that it still has, and otherwise must be ended first, by `window_order()` with no columns.
#' @importFrom dplyr union_all
#' @export
#' @examples
#' june <- as_keyplyr(data.frame(id = c(1, 2), employer = c("a", "b")))
#' july <- as_keyplyr(data.frame(id = c(1, 2), employer = c("a", "c")))
#'
#' dplyr::union_all(june, july) |> dplyr::collect()
#' dplyr::setdiff(july, june) |> dplyr::collect()
union_all.keyplyr_tbl <- function(x, y, ...) {
  call <- current_env()
  check_no_dots(...)
  y <- as_lazy(y, "y", call)
  names <- column_names(x)
  odd <- c(setdiff(names, column_names(y)), setdiff(column_names(y), names))
  if (length(odd) > 0L) {
    abort_keyplyr("Only one of {.arg x} and {.arg y} has the column{?s} {.code {odd}}.", "column")
  }
  x <- without_arranged(x)
  labels <- order_labels(x, call)
  hidden <- vapply(x$order, `[[`, "", "name")
  all <- c(names, hidden)
  stacking <- two_table_step("union", "other", y, c(names, labels), all, names = I(enc2utf8(all)))
  add_second_table(x, y, stacking, call)
}

#' Stack many tables, filling the columns that some lack
#'
#' [dplyr::bind_rows()] for lazy tables, which it can't take because it isn't generic. Each column
#' gets the common type of the tables that have it, and is `NA` in the others' rows.
#'
#' @param ... Lazy tables, data frames, or lists of them. `NULL` is left out.
#' @param .id The name of a first column that says which table each row is from: its name, or its
#'   number as text if it has none.
#' @returns A lazy table, with the groups and window order of the first table.
#' @seealso [scan_parquet()] and [scan_csv()], which read many files as one table.
#' @export
#' @examples
#' years <- list(
#'   `2023` = as_keyplyr(data.frame(id = 1:2, pay = c(5, 6))),
#'   `2024` = as_keyplyr(data.frame(id = 1L, pay = 7, bonus = 1))
#' )
#' bind_tables(years, .id = "year") |> dplyr::collect()
bind_tables <- function(..., .id = NULL) {
  call <- current_env()
  tables <- flat_tables(list2(...))
  if (length(tables) == 0L) {
    abort_keyplyr("{.arg ...} must hold at least one table.", "argument")
  }
  labels <- ifelse(nzchar(names2(tables)), names2(tables), seq_along(tables))
  tables <- lapply(tables, as_lazy, "...", call)
  names <- unique(unlist(lapply(tables, column_names)))
  if (!is.null(.id)) {
    check_string(.id)
    check_column_names(c(.id, names), call)
  }
  tables <- Map(tables, as.character(labels), f = function(x, label) {
    lacking <- setdiff(names, column_names(x))
    values <- c(rep(list(NA), length(lacking)), if (!is.null(.id)) label)
    x <- add_steps(x, derive_steps(c(lacking, .id), lapply(values, expr_literal)), call)
    keep_columns(x, c(.id, names))
  })
  Reduce(union_all, tables)
}

flat_tables <- function(tables) {
  flat <- lapply(seq_along(tables), function(at) {
    if (is_bare_list(tables[[at]])) flat_tables(tables[[at]]) else tables[at]
  })
  Filter(Negate(is.null), do.call(c, flat))
}
