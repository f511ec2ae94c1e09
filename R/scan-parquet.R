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
#' Each file is read once, however many paths and links lead to it, unless they put it in
#' different partitions. Rows come in the natural order of the paths (`part-2` before `part-10`),
#' whatever their order in `path`. If a file changes after the scan, a query that reads it fails.
#'
#' The logs of Delta Lake, Iceberg and Hudi tables and of Spark streams are not read. Their files
#' may hold rows that were deleted, so a folder or a glob that leads to any is refused. So is a
#' folder that lacks rows, because a job left files in its `_temporary`. To read such files on
#' purpose, name each in `path`. That gives their own rows, with a `keyplyr_warning_delta_table` or
#' `keyplyr_warning_unfinished_job`. A `_temporary` with no file in it only warns.
#'
#' @section Hive partitions:
#' Folders called `name=value` become columns, after the others. Only those below the deepest
#' folder that holds all of `path` count: `"pay"` gives a column `year`, and `"pay/year=2021"`
#' doesn't. Escapes such as `%2F` are undone, and `__HIVE_DEFAULT_PARTITION__` is `NA`.
#'
#' The column is a number, a logical, a date or a date-time if every value is plainly one, or is
#' empty or a spelling of `NA` such as `NULL`. Otherwise it is text, so `007` and `1.10` stay as
#' they are, with a warning if they are numbers or times that text puts in another order. The
#' partitions that [sink_parquet()] makes come back in their own types. Where a file stores the
#' column too, the file's values are used. A stored column whose name differs in case is the same
#' one only if every row has its folder's value. Otherwise the table has both.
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
#' | 64-bit integer, decimal | float, double | double; a value that would change is an error |
#' | integer, decimal | decimal | a decimal that holds both |
#' | date-time, time, duration | the same in another unit | the finer unit, in the first zone |
#' | factor | factor | the levels of both, in order of appearance |
#' | factor | character | character |
#' | a file with no rows, or a column that is all `NA` | anything else | that type |
#'
#' Lists and structs widen field by field. Any other conflict is an error that names the column
#' and both files. That includes a date-time that has a time zone beside one that has none.
#'
#' haven's value labels are gathered from all the files, as `bind_rows()` gathers them. A value that
#' files label differently keeps its first label, and if they declare different values missing, none
#' is. Both give a `keyplyr_warning_labels`.
#'
#' @section Particular types:
#' * A column that an Arrow writer stored as a dictionary of text is a factor, and its levels are
#'   read during the scan. With over 100,000 levels it is character. It is ordered if it was so in
#'   every file, and they agree on the order.
#' * A date-time with no time zone is shown in UTC. That is right for the clock readings that
#'   databases and pandas write, and shifts the local times that R's arrow and duckdb packages
#'   write. The file doesn't say which it holds, so outside UTC it is a `keyplyr_warning_time_zone`
#'   until `tz` is given.
#' * INT96 times, which Spark and Impala write, are instants in UTC. They are read to the
#'   microsecond, so that the year 9999 fits, and any finer part is dropped.
#' * Where Spark marks a file as being in its legacy calendar, days before 15 October 1582 are
#'   those that Spark shows. Its adjustment of times before 1900 for local mean time is not made.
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
#' @param version For a [clustered table][cluster_parquet], the commit to read it as of: see
#'   [table_history()]. By default the latest.
#' @inheritParams rlang::args_dots_empty
#' @param id The name of a column to put first, which holds the full path of each row's file.
#' @param tz The time zone in which to show date-times that have none: `"UTC"` if they are clock
#'   readings, or the writer's zone if they are R's local times. `""` is the session's.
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
scan_parquet <- function(path, version = NULL, ..., id = NULL, tz = NULL) {
  check_strings(path)
  check_no_dots(...)
  if (!is.null(id)) check_string(id)
  if (!is.null(tz)) check_zone(tz)
  if (any(grepl("^[[:alpha:]][[:alnum:]+.-]+://", path, useBytes = TRUE))) {
    abort_keyplyr(
      c("{.arg path} must be on a local or network drive, not a URL.", i = "Copy the files first."),
      "argument"
    )
  }
  table <- if (is.null(version)) {
    open_parquet(path.expand(path), current_env())
  } else {
    open_version(path, version, current_env())
  }
  source <- with_file_column(table$source$parquet, id, current_env())
  if (is.null(tz)) {
    warn_of_no_zone(source$schema, paste(
      "If it holds clock readings, set {.code tz = \"UTC\"}.",
      "If R wrote its local times, set {.code tz = \"\"}."
    ))
  } else {
    source$schema <- lapply(source$schema, with_zone, zone_or_local(tz))
  }
  table$schema <- source$schema
  with_source(table, list(parquet = source))
}

open_parquet <- function(paths, call) {
  source <- engine("scan_parquet", paths = I(enc2utf8(as.character(paths))), call = call)
  source$schema <- with_r_metadata(
    source$schema, source$r_metadata$footers,
    source$r_metadata$columns
  )
  source$r_metadata <- NULL
  new_lazy(list(parquet = source), source$schema)
}
