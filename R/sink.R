#' Run a query into parquet
#'
#' @description
#' Runs the query on all threads and writes its rows in order, without bringing them to R. Files
#' are compressed, and carry statistics, a page index, page checksums and the order of their rows.
#' See [keyplyr-types] for how each type is stored.
#'
#' Output appears whole or not at all. It is built in a hidden folder beside `path` and moved into
#' place at the end, so a run that fails, is interrupted or is killed leaves earlier output as it
#' was. The next sink from the same machine to the same folder removes what a killed run left.
#'
#' @section Partitions:
#' With `partition_by`, `path` is a folder with a Hive folder for each value, such as
#' `year=2021/state=NSW`. The files leave those columns out, and readers put them last. Rows keep
#' their order within each folder. Any number of values is written within `keyplyr.memory`, up to a
#' limit of 100,000 folders.
#'
#' A missing value is `__HIVE_DEFAULT_PARTITION__`, and empty text is an error, because Spark can't
#' read its folder. Spaces and punctuation in a value are escaped as in a URL (`a/b` is `a%2Fb`),
#' and a name may take 255 bytes. On a drive that ignores case, two values that differ only in case
#' are an error. Other packages guess the columns' types from the names.
#'
#' A column's own name is written as it is. One that some reader would miss or change is refused: a
#' name that starts with `.` or `_`, has a slash, `=`, `?`, `:` or an escape, or differs from
#' another column's only in case.
#'
#' @section Wide tables:
#' When there are over 100 columns and too many for each to have 256 KB of a thread's memory, the
#' page index is left out. One file's footer is held until the end, and takes about half a kilobyte
#' for each column of each row group. A folder has no such cost, so prefer it for huge tables.
#'
#' @section What is replaced:
#' With `overwrite = TRUE`, a file whose name ends in `.parquet`, or a folder that holds nothing but
#' `part-*.parquet` files and side files such as `_SUCCESS`. With `partition_by` it may hold Hive
#' folders of those too. Any other folder is refused, and so is a file or folder that the query
#' reads. The new file or folder keeps the old one's permissions and group, and on Linux and Windows
#' its access list. So do the files and folders within it. If that can't be done, the output is
#' closed to other users, with a warning.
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
#' @param partition_by <[`tidy-select`][dplyr::dplyr_tidy_select]> Columns whose values name
#'   folders, the outermost first.
#' @returns A scan of the result, invisibly.
#' @seealso [compute()][compute.keyplyr_tbl] to keep a result only for this session, and
#'   [sink_csv()].
#' @export
#' @examples
#' pay <- as_keyplyr(data.frame(id = c(2, 1, 1), year = c(2023, 2023, 2024), gross = c(5, 6, 7)))
#'
#' path <- tempfile(fileext = ".parquet")
#' pay |> dplyr::arrange(id, year) |> sink_parquet(path, compression = "zstd")
#' scan_parquet(path)
#'
#' folder <- tempfile()
#' sink_parquet(pay, folder, partition_by = year)
#' dir(folder)
#' unlink(c(path, folder), recursive = TRUE)
sink_parquet <- function(x, path, overwrite = FALSE, ...,
                         compression = c("snappy", "zstd", "gzip", "uncompressed"),
                         row_group_rows = 2^20, file_rows = 2^26, partition_by = NULL) {
  check_lazy(x)
  check_string(path)
  check_bool(overwrite)
  check_no_dots(...)
  call <- current_env()
  options <- write_options(x, compression, row_group_rows, file_rows, call)
  by <- enquo(partition_by)
  # The first selection of a session loads a package, which a short job would notice.
  by <- if (!quo_is_null(by)) chosen_names(x, by, call)
  warn_if_misnamed(path)
  format <- list(parquet = options)
  if (length(by) > 0L) {
    format <- list(partitioned = list(by = I(enc2utf8(by)), options = options))
  }
  invisible(open_parquet(run_sink(for_files(x, call), path, overwrite, format, call), call))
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
write_query <- function(x, path, overwrite = FALSE, options = list(), ..., call) {
  run_sink(x, path, overwrite, list(parquet = set_names(options, names2(options))), call, ...)
}

run_sink <- function(x, path, overwrite, format, call, ...) {
  path <- enc2utf8(path.expand(path))
  run_query(x, "sink", path = path, overwrite = overwrite, format = format, ..., call = call)
}

warn_if_misnamed <- function(path) {
  others <- "csv|tsv|psv|txt|gz|zst|zip|json|xlsx?|rds|rda|rdata|dta|sav|sas7bdat|feather|arrow|fst"
  if (grepl(sprintf("[.](%s|duckdb|sqlite|parq|pq|pqt)$", others), path, ignore.case = TRUE)) {
    warn_keyplyr(
      c(
        "{.path {path}} will be a folder of parquet files, whatever its name suggests.",
        i = "For one parquet file, end the name in {.code .parquet}. For text, use {.fn sink_csv}."
      ),
      "extension"
    )
  }
}
