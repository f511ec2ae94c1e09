#' Read delimited text lazily
#'
#' `scan_csv()` opens CSV and similar files as a lazy table. It reads only a sample, to find how
#' the files are written and what each column holds. When a result is asked for, the files are
#' streamed in parallel and every row is checked against those guesses.
#'
#' Text is parsed afresh by every query. To use a delivery more than once, convert it:
#' `scan_csv(path) |> arrange(key, time) |> sink_parquet(output)`.
#'
#' # What is recognised
#'
#' | | Without being told |
#' |---|---|
#' | Delimiters | comma, semicolon, tab and pipe; a first line of `sep=;`; one that ends each row |
#' | Line ends | LF, CRLF and CR, and line breaks inside quotes |
#' | Encodings | UTF-8, UTF-16 and, with a message, Windows-1252; a byte-order mark is dropped |
#' | Compression | gzip, zstd and zip |
#' | Header | blanks around names; a title or other lines above it, skipped with a message |
#' | Numbers | a decimal point or comma; thousands marks that have one reading, as `1,204,000` |
#' | Dates | `2021-09-30`, `30Sep21`, `30-Sep-2021`, `Sep 30, 2021`, `2021/09/30` and the like |
#' | Day and month | `30/09/2021` and `9/30/2021`, if some date in the sample settles the order |
#' | Times | `13:45`, `13:45:10.5` or `1:45 PM` after a date, with or without `Z` or `+10:00` |
#'
#' As in [strptime()], the two-digit years 69 to 99 are 1969 to 1999, and the rest are 2000 to
#' 2068. That is wrong for the birth dates of older people, so one that lands in the future is a
#' warning, unless `date_format` gave its format. Read such dates as text, and add the century.
#'
#' Where two delimiters fit equally well, a `.tsv` or `.tab` file has tabs and a `.psv` file pipes.
#' In any other file that is an error.
#'
#' # Types
#'
#' The sample is the head of each file and spots spread through it, so a small file is seen whole.
#' Of a compressed, zipped or UTF-16 file only the head is seen.
#'
#' * Identifiers stay text: digits with a leading zero, whole numbers of over 15 digits, whole
#'   numbers that all have the same length of 11 or more, and codes such as `12345E678901`. If
#'   their lengths differ, so that they don't sort as numbers would, a message says so.
#' * Numbers in quotes stay text, with a warning, if they are spelt as codes are: one number in two
#'   ways (`"1"`, `"1.0"`), or a last zero on only the longer decimals (`"1.2"`, `"1.10"`).
#' * A time of day stays text unless `types` says `"time"`. If the text wouldn't sort as the time
#'   does (`9:40`, `01:05 PM`), that is a warning.
#' * Date-times are kept to the microsecond, or the nanosecond if the sample needs it. Nanoseconds
#'   reach only the years 1677 to 2262. So a time outside those is cut to the microsecond, and if
#'   the sample has one, so is the rest of its column, with a warning.
#' * Other whole numbers are integer, or [bit64::integer64] if they need it.
#' * `TRUE` and `FALSE`, in any letter case, are logical. `T`, `Y`, `yes`, `1` and their opposites
#'   are logical only if `types` says so.
#' * A column that could be read in two ways (`01/02/2024`, `1,234`) stays text, with a warning
#'   that names the argument that settles it. So does, with a message, a column of numbers or dates
#'   with some other value among them, or of numbers with more digits than a double holds.
#' * A value outside the sample that doesn't fit is an error that gives its line and the `types`
#'   to write. It is never rounded or made `NA`.
#'
#' # Several files
#'
#' Files may differ in all of the above, and in the order and the case of their names. A column
#' takes the narrowest type that holds its values in every file, and is `NA`, with a message, in
#' files that lack it. Empty files are ignored. Folders called `name=value` add a column, and
#' the folders of logged tables and unfinished jobs are refused, both as in [scan_parquet()].
#'
#' # Zip archives
#'
#' A `.zip` is read as a folder is, without being unpacked to disk, whether `path` names it or a
#' folder holds it. A path or a glob can go on into it, as in `"2021.zip/pay/*.csv"`, and `id`
#' gives paths of that form. Hidden files, macOS's `__MACOSX` and notes such as `README.txt` are
#' passed over. An archive that you name and that holds one file gives it whatever it is called.
#' A file that also lies unzipped beside or below its archive is read once.
#'
#' Each file is checked against its checksum as it is read. These are refused, and must be unzipped
#' first: a file with a password, an archive within an archive, a method other than deflate or
#' deflate64, and files that expand over 500 times to more than 64 MiB in all.
#'
#' # Damage and limits
#'
#' A row with too few or too many fields, a quote that is never closed, text after a closing
#' quote, a NUL byte and bytes that can't be decoded are errors that name the file and the line.
#' A file in another script's legacy encoding, such as Windows-1251, needs `encoding`.
#' Notes below the table and short rows are not guessed at: see `skip_end` and `fill`.
#' A line that repeats the header is skipped, with a message. If every column is text it could be a
#' row, so it is kept, with a warning if the sample has it.
#' A plain file that is cut short at the end of a row, or within its last field, can't be told
#' from a whole one. A row may have up to 100,000 fields and take up to 32 MiB.
#'
#' A file that is compressed or in an archive, a file in UTF-16 or another multi-byte encoding that
#' isn't UTF-8, and a file whose lines end in CR alone are each read by one thread.
#'
#' @param path Files, folders, zip archives or globs. A folder or an archive gives, at any depth,
#'   the files that end in `.csv`, `.tsv`, `.psv`, `.tab` or `.txt`, with or without `.gz` or
#'   `.zst`.
#' @param types A named character vector with the types of some columns: `"character"`,
#'   `"integer"`, `"integer64"`, `"double"`, `"logical"`, `"date"`, `"datetime"` or `"time"` (an
#'   `hms`). The name `.default` stands for all other columns. Under a numeric type leading zeros
#'   are dropped, and under `"double"` decimals beyond its precision are rounded.
#' @param date_format Formats for dates, as in [strptime()], with months in English. One with no
#'   name is used for every column that it fits; one with a name is for that column. A time may
#'   follow a date whose format has none.
#' @inheritParams rlang::args_dots_empty
#' @param delim The character between fields.
#' @param col_names `TRUE` if the first row holds the names, `FALSE` to call the columns `X1`,
#'   `X2` and so on, or the names for files that have none. `NULL` is as `TRUE`, but warns if
#'   the first row looks like data.
#' @param skip The number of lines above the table in each file.
#' @param na Every spelling of a missing value. By default, a column of text takes an empty field
#'   and `NA` as missing, unless they are in quotes in a file that doesn't quote everything. Other
#'   columns also take `N/A`, `#N/A`, `<NA>`, `NULL`, `None`, `.` and `\N`, in any letter case, and
#'   take an empty field as missing whatever `na` is.
#' @param decimal_mark `"."` or `","`. The other, a space or an apostrophe may then mark thousands.
#' @param encoding The name of the files' encoding, such as `"windows-1252"` or `"UTF-16LE"`. A
#'   byte-order mark overrides it.
#' @param tz The time zone of date-time columns, and of times written without an offset. A time
#'   that its clocks showed twice is taken as the first, and one that they skipped is an error.
#' @param quote The character that encloses a field, or `""` if there is none.
#' @param escape_backslash Whether a quote inside quotes may be written `\"`, as Spark does, as
#'   well as doubled.
#' @param trim_ws Whether to drop the spaces and tabs around text that isn't in quotes.
#' @param skip_empty_rows Whether to skip, with a message, rows in which every field is empty.
#'   Blank lines are always skipped, unless the table has one column, when they are such rows.
#' @param skip_end The number of lines to leave out at the end of each file, blank ones included,
#'   up to a million. To count them, a compressed or UTF-16 file is read through by the scan.
#' @param fill Whether a row may have too few fields. Those that it lacks are `NA`.
#' @inheritParams scan_parquet
#' @returns A lazy table.
#' @seealso [scan_fwf()], [scan_parquet()], [sink_parquet()]
#' @export
#' @examples
#' path <- tempfile(fileext = ".csv")
#' writeLines(c("id;paid;amount", "007;30Sep21;1.234,50", "012;01Oct21;NULL"), path)
#' scan_csv(path) |> dplyr::collect()
#'
#' writeLines(c("id,paid", "1,01/02/2024", "2,03/02/2024"), path)
#' scan_csv(path, types = c(id = "character"), date_format = "%d/%m/%Y") |> dplyr::collect()
scan_csv <- function(path, types = NULL, date_format = NULL, ...,
                     delim = NULL, col_names = NULL, skip = NULL, na = NULL,
                     decimal_mark = NULL, encoding = NULL, tz = "UTC", quote = "\"",
                     escape_backslash = FALSE, trim_ws = TRUE, skip_empty_rows = TRUE,
                     skip_end = 0, fill = FALSE, id = NULL) {
  check_strings(path)
  check_no_dots(...)
  check_bool(escape_backslash)
  check_bool(fill)
  if (!is.null(delim)) check_mark(delim)
  if (!identical(quote, "")) check_mark(quote)
  options <- text_options(
    types, date_format, skip, na, decimal_mark, encoding, tz, trim_ws, skip_empty_rows, skip_end
  )
  own <- list(delim = delim, quote = quote, escape_backslash = escape_backslash, fill = fill)
  options <- c(options, own, csv_header(col_names))
  scan_text(path, options, id)
}

# The arguments that delimited and fixed-width text share, as the engine takes them.
text_options <- function(types, date_format, skip, na, decimal_mark, encoding, tz, trim_ws,
                         skip_empty_rows, skip_end, call = caller_env()) {
  check_string(tz, call = call)
  check_bool(trim_ws, call = call)
  check_bool(skip_empty_rows, call = call)
  check_number(skip_end, min = 0, max = 1e6, whole = TRUE, call = call)
  if (!is.null(skip)) {
    check_number(skip, min = 0, max = .Machine$integer.max, whole = TRUE, call = call)
  }
  if (!is.null(encoding)) check_string(encoding, call = call)
  if (!is.null(decimal_mark)) check_mark(decimal_mark, call = call)
  if (!is.null(na) && (!is.character(na) || anyNA(na))) {
    stop_argument(na, "a character vector with no missing value", "na", call)
  }
  list(
    types = csv_types(types, call), date_format = for_columns(date_format, call = call),
    skip = skip, na = if (!is.null(na)) I(enc2utf8(unname(na))), decimal_mark = decimal_mark,
    encoding = encoding, tz = tz, keep_blanks = !trim_ws, keep_empty_rows = !skip_empty_rows,
    skip_end = skip_end
  )
}

scan_text <- function(path, options, id, call = caller_env()) {
  if (!is.null(id)) check_string(id, call = call)
  source <- engine(
    "scan_csv",
    paths = I(enc2utf8(path.expand(path))), options = options, call = call
  )
  if (!is.null(id)) {
    source <- with_file_column(source, id, call)
    source$readings <- lapply(source$readings, function(columns) c(list(NULL), columns))
  }
  new_lazy(list(csv = source), source$schema)
}

check_mark <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is_string(x) || nchar(x, "bytes") != 1L) {
    stop_argument(x, "one ASCII character", arg, call)
  }
}

# A setting for each element: for the column that it names, or else for any.
for_columns <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (length(x) == 0L) {
    return(list())
  }
  check_strings(x, arg, call)
  columns <- enc2utf8(names2(x))
  repeated <- columns[duplicated(columns) & nzchar(columns)]
  if (length(repeated) > 0L) {
    abort_keyplyr("{.arg {arg}} names {.code {repeated[[1]]}} twice.", "argument", call = call)
  }
  setting <- function(column, value) {
    list(column = if (!column %in% c("", ".default")) column, value = value)
  }
  unname(Map(setting, columns, enc2utf8(x)))
}

csv_types <- function(types, call = caller_env()) {
  settings <- for_columns(types, call = call)
  known <- c("character", "integer", "integer64", "double", "logical", "date", "datetime", "time")
  if (!all(types %in% known) || !all(nzchar(names2(types)))) {
    abort_keyplyr(
      c(
        "{.arg types} must name columns and give each one of {.or {.val {known}}}.",
        i = "For example, {.code types = c(id = \"character\", paid = \"date\")}."
      ),
      "argument",
      call = call
    )
  }
  settings
}

csv_header <- function(col_names, call = caller_env()) {
  if (is.null(col_names) || is_bool(col_names)) {
    return(list(header = col_names))
  }
  if (!is.character(col_names) || anyDuplicated(col_names)) {
    stop_argument(col_names, "`TRUE`, `FALSE` or distinct names", "col_names", call)
  }
  check_strings(col_names, call = call)
  list(header = FALSE, col_names = I(enc2utf8(unname(col_names))))
}
