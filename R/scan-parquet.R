#' Open parquet files as a lazy table
#'
#' `scan_parquet()` reads the files' footers and no rows. A query then reads only the columns that
#' it uses, and passes over the partitions, row groups and pages that its filters rule out. For
#' what each type becomes in R, see [keyplyr-types].
#'
#' @section Which files:
#' * A file that you name is read, whatever it is called.
#' * A folder gives, at any depth, its files that end in `.parquet`, `.parq`, `.pq` or `.pqt`, and
#'   those with no extension that start as parquet does. Files and folders whose names start with
#'   `.` or `_`, such as `_SUCCESS`, are skipped.
#' * A glob may use `*`, `?`, `[...]`, and `**` for any depth of folders. A name that exists is
#'   never taken for a glob.
#'
#' Each file is read once. Rows come in the natural order of the paths (`part-2` before `part-10`),
#' whatever their order in `path`. If a file changes after the scan, a query that reads it fails.
#' The logs of Delta Lake and Iceberg tables are not read, so rows that they deleted are included.
#'
#' @section Hive partitions:
#' Folders called `name=value` become columns, after the others. Only those below the deepest
#' folder that holds all of `path` count: `"pay"` gives a column `year`, and `"pay/year=2021"`
#' doesn't. Escapes such as `%2F` are undone, and `__HIVE_DEFAULT_PARTITION__` is `NA`.
#'
#' The column is an integer or a date if every value is written plainly as one, and otherwise
#' text, so `007` stays `"007"`. Where a file stores the column too, the file's values are used.
#'
#' @section Files that differ:
#' Columns are matched by name, in any order. Names that differ only in case are one column,
#' spelt as in the first file, unless one file has both. A column that a file lacks is `NA` in its
#' rows, with a message. Types are widened where no value can change:
#'
#' | In some files | In others | In the table |
#' |---|---|---|
#' | integer | wider integer | the narrowest that holds both |
#' | logical | number | the number |
#' | integer of up to 32 bits, float | float, double | double |
#' | integer, decimal | decimal | a decimal that holds both |
#' | date-time, time, duration | the same in another unit | the finer unit, in the first zone |
#' | factor | factor | the levels of both, in order of appearance |
#' | factor | character | character |
#' | logical that is all `NA`, or a file with no rows | anything | that type |
#'
#' Lists and structs widen field by field. Any other conflict is an error that names the column
#' and both files. That includes a 64-bit integer beside a double, and a date-time that has a time
#' zone beside one that has none.
#'
#' @section Particular types:
#' * A column that an Arrow writer stored as a dictionary of text is a factor, and its levels are
#'   read during the scan. With over 100,000 levels it is character. It is ordered if it was so in
#'   every file, and they agree on the order.
#' * INT96 times, which Spark and Impala write, are read to the microsecond, so that the year 9999
#'   fits. Any finer part is dropped.
#' * A column of UUIDs is text in lower case, and is written as text.
#' * An interval, which DuckDB writes, is a `difftime`. One that counts months is an error.
#'
#' @section Damage and limits:
#' Page checksums are verified, and counts of rows are checked against the pages. A file that is
#' cut short, damaged, encrypted or not parquet is an error that names it. Most writers leave
#' checksums out, and then a changed value that still decodes can't be noticed.
#'
#' | What | Limit |
#' |---|---|
#' | A file's footer | 256 MiB |
#' | Columns in a file, nested ones included | 100,000 |
#' | Nesting, where a struct is one level and a list two | 32 levels |
#' | A value of fixed width | 64 MiB |
#' | Compression | snappy, zstd, gzip, LZ4, brotli or none |
#'
#' A row group of any size is read page by page. Very large plain pages of text and numbers, and
#' dictionaries of text, are read in pieces unless they are in LZ4 or brotli. Any other page must
#' fit in `keyplyr.memory`.
#'
#' @param path Files, folders or globs, on a local or network drive.
#' @returns A lazy table.
#' @seealso [sink_parquet()] to write, [scan_csv()] for delimited text, and [cluster_parquet()] for
#'   tables that stay sorted as they grow.
#' @export
#' @examples
#' folder <- tempfile()
#' for (year in 2021:2022) {
#'   partition <- file.path(folder, paste0("year=", year))
#'   dir.create(partition, recursive = TRUE)
#'   data.frame(id = 1:2, pay = year - c(900, 400)) |>
#'     as_keyplyr() |>
#'     sink_parquet(file.path(partition, "pay.parquet"))
#' }
#'
#' scan_parquet(folder) |>
#'   dplyr::filter(year == 2022) |>
#'   dplyr::collect()
#' last_run()$row_groups_skipped
#'
#' unlink(folder, recursive = TRUE)
scan_parquet <- function(path) {
  check_strings(path)
  if (any(grepl("^[[:alpha:]][[:alnum:]+.-]+://", path, useBytes = TRUE))) {
    abort_keyplyr(
      c("{.arg path} must be on a local or network drive, not a URL.", i = "Copy the files first."),
      "argument"
    )
  }
  open_parquet(path.expand(path), current_env())
}

open_parquet <- function(paths, call) {
  source <- engine("scan_parquet", paths = I(enc2utf8(as.character(paths))), call = call)
  source$schema <- with_r_metadata(source$schema, source$r_metadata)
  source$r_metadata <- NULL
  new_lazy(list(parquet = source), source$schema)
}
