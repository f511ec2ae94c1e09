#' Run a query into a CSV file
#'
#' @description
#' Runs the query on all threads and writes its rows in order to one UTF-8 file, without bringing
#' them to R. As with [sink_parquet()], the file appears whole or not at all.
#'
#' CSV has no types, so a reader guesses them, and levels, labels, units and time zones are lost.
#' Use parquet for a table that keyplyr will read again.
#'
#' @section How values are written:
#' | Column | Form |
#' |---|---|
#' | character, factor | Always in double quotes, so `""` is not a missing value |
#' | logical | `TRUE`, `FALSE` |
#' | integer, integer64, decimal | Every digit |
#' | double | The fewest digits that give the same number: `0.1`, `2.0`, `1e+300`, `NaN`, `Inf` |
#' | date, time | `2021-09-30`, `13:45:10` |
#' | date-time | In UTC: `2021-09-30T13:45:10.500Z` |
#' | difftime | A number, in the column's units |
#'
#' Lists, data frames and binary columns are refused. Readers skip a line that has nothing in its
#' fields, so a row that is all missing has `""` in its first column that isn't text, or else `NA`
#' in its first.
#'
#' @section Spreadsheets:
#' A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@`, even after blanks, as a formula.
#' Such text, and such a column name, is written after an apostrophe, with a message. Other readers
#' see the apostrophe, so use `escape_formulas = FALSE` for a file that only programs will read.
#' Text with nothing to run is left alone: one number with its sign (`-12.50`), or only marks (`-`).
#'
#' @param x A lazy table.
#' @param path The file. It is compressed if it ends in `.gz` or `.zst`. The folder that is to hold
#'   it must exist.
#' @param overwrite Whether to replace a file that is there. One that the query reads is refused.
#' @param ... Must be empty.
#' @param delim What separates fields: a comma, semicolon, tab, `|` or space. The default is a tab
#'   for a `.tsv` file, and else a comma.
#' @param na The text for a missing value.
#' @param escape_formulas Whether to keep spreadsheets from running text as a formula.
#' @param bom Whether to start with a byte-order mark, which tells Excel that the text is UTF-8.
#' @returns `x`, invisibly.
#' @seealso [scan_csv()]
#' @export
#' @examples
#' path <- tempfile(fileext = ".csv")
#' data.frame(id = c("007", "012"), pay = c(1200.5, NA), note = c("=1+1", "a, b")) |>
#'   as_keyplyr() |>
#'   sink_csv(path)
#' writeLines(readLines(path))
#' unlink(path)
sink_csv <- function(x, path, overwrite = FALSE, ...,
                     delim = NULL, na = "", escape_formulas = TRUE, bom = FALSE) {
  call <- current_env()
  check_lazy(x)
  check_string(path)
  check_bool(overwrite)
  check_no_dots(...)
  check_bool(escape_formulas)
  check_bool(bom)
  ends_in <- function(pattern) grepl(sprintf("[.](%s)$", pattern), path, ignore.case = TRUE)
  if (ends_in("parquet|zip|bz2|xz|xlsx?")) {
    abort_keyplyr(
      c(
        "{.path {path}} names a format that {.fn sink_csv} doesn't write.",
        i = "End the name in {.code .csv}, {.code .csv.gz} or {.code .csv.zst}."
      ),
      "argument"
    )
  }
  delim <- delim %||% if (ends_in("tsv|tsv[.]gz|tsv[.]zst")) "\t" else ","
  delim <- match_choice(delim, c(",", ";", "\t", "|", " "))
  if (!is_string(na) || !validEnc(na) || grepl(sprintf("[%s\"\r\n]", delim), na)) {
    stop_argument(na, "one string with no delimiter, quote or line break", "na", call)
  }
  style <- list(
    delim = delim, na = enc2utf8(na), escape_formulas = escape_formulas, bom = bom,
    compression = if (ends_in("gz")) "gzip" else if (ends_in("zst")) "zstd" else "uncompressed"
  )
  run_sink(for_files(x, call), path, overwrite, list(csv = style), call)
  invisible(x)
}
