#' Keep a parquet folder sorted as it grows
#'
#' @description
#' A clustered table is a folder of parquet files, each sorted by the same key, that takes new rows
#' without being sorted all over again. Read it with [scan_parquet()].
#'
#' * `cluster_parquet()` sorts `x` and makes a new table of it.
#' * `append_parquet()` sorts `x` alone, and adds it as new files. With `replace`, it deletes the
#'   rows that meet a condition in the same commit, so a correction is never seen half done and a
#'   second run changes no row.
#' * `delete_rows()` removes the rows that meet all its conditions. It rewrites only the files that
#'   hold such a row. As in [dplyr::filter()], a condition that is `NA` is not met.
#'
#' Queries by the key merge the files as they read, and [recluster()] merges them for good.
#'
#' @section Order:
#' The table's rows are in the order of `by`, and rows with equal keys in the order in which they
#' were added. Reclustering never changes that, so it never changes a result.
#'
#' Text ascends by its bytes, and missing values are last. A factor goes by its text and not its
#' levels, so queries by a factor key still sort unless its levels are in that order too.
#'
#' @section Changes are atomic:
#' Each call is one commit, which is on the disk when the call returns. One that fails or is killed
#' is there whole or not at all. Any number of processes may read and change a table at once: they
#' work without a lock, and take turns only to commit. This needs a file system with locks.
#'
#' A lazy table reads the version that was the latest when [scan_parquet()] opened it. A delete
#' likewise leaves rows that are appended while it runs. Deleted rows stay on the disk until
#' [vacuum()], and until then [restore_version()] can undo any commit.
#'
#' @section Columns:
#' Appended rows must have the table's columns, in any order and in upper or lower case. They take
#' the table's names, and its types if no value changes. Otherwise the column widens as it would in
#' a [scan][scan_parquet] of both: integers become doubles when cents arrive, and a column that has
#' been empty takes any type. That append rewrites the table's files, in the same commit, so that
#' all store it alike. Types that can't be widened are an error.
#'
#' A factor gains the new levels of a factor that is appended to it, unless it is ordered, and a
#' labelled column gains new value labels.
#'
#' @section Permissions:
#' New files are open to the same users as the files that they replace, or else as those that they
#' join. Where those differ, the narrowest is followed.
#'
#' @section Other programs:
#' Between commits, `arrow::open_dataset(path)` and DuckDB's `'path/*.parquet'` see exactly the
#' table's rows, in no particular order. Parquet files that something else puts in the folder are
#' never read or removed by keyplyr, which warns of them with `keyplyr_warning_foreign_files`.
#' [sink_parquet()] refuses to replace a clustered table or any of its files.
#'
#' @param x A lazy table, or anything that [as_keyplyr()] takes.
#' @param path The table's folder. For `cluster_parquet()` it must be new or empty.
#' @param by <[`tidy-select`][dplyr::dplyr_tidy_select]> The key: usually the column that you group
#'   by, then the one that you order by.
#' @param ... For `delete_rows()`, one or more conditions on each row, without window functions.
#'   For `cluster_parquet()`, must be empty.
#' @param compression,row_group_rows,file_rows As in [sink_parquet()], for every file that the table
#'   will have. Smaller files make a delete cheaper and each batch of [recluster()] shorter.
#' @param recluster Whether to do routine maintenance after the commit. It merges new files once
#'   they lie three deep, and does the same at each level above, in a bounded number of batches. If
#'   it is interrupted, or fails with `keyplyr_warning_maintenance`, the rows are still appended.
#' @param replace <[`data-masking`][rlang::args_data_masking]> A condition on each row, such as
#'   `month == 7`. Every row of `x` must meet it too, or else a second run would add that row again.
#'   A column hides a variable of its name, so `month == month` is refused, here and in
#'   `delete_rows()`: write `month == .env$month`.
#' @returns `cluster_parquet()` and `append_parquet()` give a scan of the table, and
#'   `delete_rows()` the number of rows deleted, all invisibly.
#' @seealso [table_history()], [clustering_info()], [keyplyr-cluster-format] and
#'   `vignette("layouts")`.
#' @export
#' @examples
#' pay <- function(week) data.frame(person = 3:1, week = week, amount = 100 * week + 1:3)
#' path <- tempfile()
#' cluster_parquet(pay(1), path, by = c(person, week))
#' append_parquet(pay(2), path, recluster = TRUE)
#'
#' # Week 2 comes again without person 1, and then person 2 is withdrawn
#' append_parquet(pay(2)[1:2, ], path, replace = week == 2)
#' delete_rows(path, person == 2)
#' scan_parquet(path)
#' unlink(path, recursive = TRUE)
cluster_parquet <- function(x, path, by, ...,
                            compression = c("snappy", "zstd", "gzip", "uncompressed"),
                            row_group_rows = 2^20, file_rows = 2^24) {
  call <- current_env()
  path <- table_path(path, call)
  check_no_dots(...)
  x <- for_files(as_lazy(x, "x", call), call)
  by <- key_columns(x, enquo(by), call)
  options <- write_options(x, compression, row_group_rows, file_rows, call)
  request <- list(query = table_query(x), path = path, by = I(enc2utf8(by)), options = options)
  engine_for(x, "cluster", create = request, .output = path, call = call)
  invisible(open_clustered(path, call))
}

#' @rdname cluster_parquet
#' @export
append_parquet <- function(x, path, recluster = FALSE, replace = NULL) {
  call <- current_env()
  path <- table_path(path, call)
  check_bool(recluster)
  x <- for_files(as_lazy(x, "x", call), call)
  # What there is to say of the folder is said once, of the result.
  table <- suppressWarnings(open_clustered(path, call), classes = "keyplyr_warning")
  request <- list(query = table_query(x), path = path, labels = joint_labels(table, x))
  replace <- enquo(replace)
  if (!quo_is_null(replace)) {
    request$replace <- row_condition(table, list(replace), call)
  }
  engine_for(x, "cluster", append = request, .output = path, call = call)
  if (recluster) {
    # An error here would invite the caller to append the same rows again.
    tryCatch(
      engine("cluster", maintain = list(path = path), call = call),
      keyplyr_error = function(cause) {
        message <- "The rows were appended, but reclustering failed."
        warn_keyplyr(message, "maintenance", parent = cause)
      }
    )
  }
  invisible(open_clustered(path, call))
}

#' @rdname cluster_parquet
#' @export
delete_rows <- function(path, ...) {
  call <- current_env()
  path <- table_path(path, call)
  condition <- row_condition(open_clustered(path, call), enquos(..., .ignore_empty = "all"), call)
  deleted <- engine("cluster", delete = list(path = path, condition = condition), call = call)
  invisible(if (deleted <= .Machine$integer.max) as.integer(deleted) else deleted)
}

# The labels that a scan would gather from the table and the new rows `x`, for each column of the
# table that has some. Only the rows show whether it has to become a double.
joint_labels <- function(table, x) {
  columns <- Filter(function(column) !is.null(column$type$attributes), table$schema)
  is_shown <- function(column) column$name %in% column_names(x)
  own <- lapply(c(columns, Filter(is_shown, x$schema)), function(column) {
    list(column$name, column$type$attributes)
  })
  kept <- with_r_metadata(columns, list(), own)
  doubles <- lapply(columns, utils::modifyList, list(type = list(data = "Float64")))
  doubles <- suppressWarnings(with_r_metadata(doubles, list(), own), classes = "keyplyr_warning")
  labels <- function(kept, double) {
    list(name = kept$name, kept = kept$type$attributes, as_double = double$type$attributes)
  }
  unname(Map(labels, kept, doubles))
}

table_path <- function(path, call) {
  check_string(path, call = call)
  enc2utf8(path.expand(path))
}

key_columns <- function(x, by, call) {
  columns <- if (!quo_is_missing(by)) select_names(x, by, call, allow_rename = FALSE)
  if (length(columns) == 0L) {
    abort_keyplyr("{.arg by} must name at least one column.", "argument", call = call)
  }
  unname(columns)
}

# Unlike `open_parquet()`, it refuses a plain folder, and holds nothing back from a vacuum.
open_clustered <- function(path, call) {
  source <- engine("cluster", open = list(path = path), call = call)
  new_lazy(list(parquet = source), source$schema)
}
