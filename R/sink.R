#' Run a query into parquet
#'
#' @description
#' Runs the query on all threads and writes its rows in order, without bringing them to R. Files
#' are compressed, and carry statistics, a page index, page checksums and the order of their rows.
#' See [keyplyr-types] for how each type is stored.
#'
#' Output appears whole or not at all. It is built in a hidden folder beside `path` and moved into
#' place at the end, so a run that fails, is interrupted or is killed leaves earlier output as it
#' was. The next sink in the same folder removes what a killed run left.
#'
#' @section What is replaced:
#' With `overwrite = TRUE`, a file whose name ends in `.parquet`, or a folder that holds nothing but
#' `part-*.parquet` files and side files such as `_SUCCESS`. Any other folder is refused, and so is
#' a file or folder that the query reads.
#'
#' On Windows and most network drives, replacing a folder takes two renames. A run killed between
#' them leaves the earlier output beside `path` as `_keyplyr-previous-<name>`, and the next sink to
#' `path` puts it back.
#'
#' @param x A lazy table.
#' @param path One file if it ends in `.parquet`, and otherwise a folder of parts. The folder that
#'   is to hold it must exist.
#' @param overwrite Whether to replace earlier output.
#' @param ... Must be empty.
#' @param compression `"snappy"` is the fastest codec, and `"zstd"` makes smaller files.
#' @param row_group_rows The most rows in a row group. A row group ends sooner if it outgrows its
#'   share of `keyplyr.memory`.
#' @param file_rows The most rows in each file of a folder.
#' @returns A scan of the result, invisibly.
#' @seealso [compute.keyplyr_tbl()] to keep a result only for this session.
#' @export
#' @examples
#' path <- tempfile(fileext = ".parquet")
#' cars <- as_keyplyr(mtcars) |>
#'   dplyr::arrange(cyl) |>
#'   sink_parquet(path, compression = "zstd")
#' cars
#' unlink(path)
sink_parquet <- function(x, path, overwrite = FALSE, ...,
                         compression = c("snappy", "zstd", "gzip", "uncompressed"),
                         row_group_rows = 2^20, file_rows = 2^26) {
  check_lazy(x)
  check_string(path)
  check_bool(overwrite)
  check_no_dots(...)
  call <- current_env()
  options <- write_options(x, compression, row_group_rows, file_rows, call)
  invisible(open_parquet(write_query(x, path, overwrite, options, call), call))
}

# The engine's `WriteOptions` for files that other packages may read.
write_options <- function(x, compression = "snappy", row_group_rows = 2^20, file_rows = 2^26,
                          call = caller_env()) {
  codecs <- c("snappy", "zstd", "gzip", "uncompressed")
  check_number(row_group_rows, min = 1, whole = TRUE, infinite = TRUE, call = call)
  check_number(file_rows, min = 1, whole = TRUE, infinite = TRUE, call = call)
  options <- list(
    compression = match_choice(compression, codecs, call = call),
    row_group_rows = min(row_group_rows, .Machine$integer.max),
    file_rows = min(file_rows, 2^50)
  )
  attributes <- r_metadata(x$schema[schema_names(x$schema) %in% column_names(x)])
  options$metadata <- if (!is.null(attributes)) list(r = attributes)
  options
}

# Returns the files written.
write_query <- function(x, path, overwrite = FALSE, options = list(), call) {
  path <- enc2utf8(path.expand(path))
  options <- set_names(options, names2(options))
  run_query(x, "sink", path = path, overwrite = overwrite, options = options, call = call)
}

# A folder that is removed when the environment that is returned is collected, or R ends.
# If a cluster is to write in it, `x` is the table that says which.
temporary_folder <- function(call, x = NULL) {
  parent <- x[["remote"]]$shared_dir %||%
    if (is.null(getOption("keyplyr.temp_dir"))) tempdir() else option_temp_dir(call)
  folder <- new_environment(list(path = tempfile("keyplyr-", parent), owner = Sys.getpid()))
  dir.create(folder$path, showWarnings = FALSE, mode = "0700")
  reg.finalizer(folder, remove_folder, onexit = TRUE)
  folder
}

remove_folder <- function(folder) {
  if (folder$owner == Sys.getpid()) {
    unlink(folder$path, recursive = TRUE, expand = FALSE)
  }
}

#' Run a query now, and keep its rows on disk
#'
#' `compute()` writes the result to a private folder under `keyplyr.temp_dir`, or else R's own
#' temporary folder, so that later queries don't repeat the work. The folder is removed once no
#' table uses it, or when R ends. Groups and the window order are kept.
#'
#' @param x A lazy table.
#' @param ... Ignored.
#' @returns A lazy table.
#' @seealso [sink_parquet()] for a result that lasts.
#' @examples
#' sorted <- as_keyplyr(mtcars) |>
#'   dplyr::arrange(cyl) |>
#'   dplyr::compute()
#' dplyr::collect(head(sorted))
#' @importFrom dplyr compute
#' @export
compute.keyplyr_tbl <- function(x, ...) {
  # Parquet can't count the rows of no columns.
  if (length(x$schema) == 0L) {
    return(x)
  }
  folder <- temporary_folder(current_env(), x)
  everything <- x
  stored <- sprintf("column%d", seq_along(x$schema))
  everything$order <- list()
  everything <- keep_columns(everything, schema_names(x$schema), stored)
  files <- write_query(everything, file.path(folder$path, "table"), call = current_env())
  result <- open_parquet(files, current_env())
  result <- keep_columns(result, stored, schema_names(x$schema))
  fields <- c("source", "steps", "schema", "tables")
  x[fields] <- unclass(result)[fields]
  x$keep <- list(folder)
  x$remote <- NULL
  x
}
