#' Read fixed-width text lazily
#'
#' `scan_fwf()` opens files whose columns lie at fixed positions in each line. All else is as in
#' [scan_csv()]: encodings, compression and zip archives, the finding of types, folders, and
#' reading in parallel. Only the columns that a query uses are cut out and parsed.
#'
#' Digits with a leading zero are taken for identifiers, and stay text. For amounts that are padded
#' with zeros, set `types`.
#'
#' # The length of a line
#'
#' Trailing blanks are often dropped, so a line may be short: the fields that it lacks are `NA`.
#' What lies beyond the last column is ignored. But a line's length is also the only sign of
#' damage, so unless `fill = TRUE`:
#'
#' * A last line that is short and has no line break is an error.
#' * If the sample has 100 lines or more, and 99% of them have one length, a line of another length
#'   is an error. It may still have more blanks, or stop at the end of a column. This doesn't
#'   apply if a column has no `end`.
#' * A first or last line that is unlike the rest, as a title or a trailer is, is a warning. So is a
#'   file whose lines are not as long as those of another with the same layout.
#'
#' A file that is cut short at the end of a line can't be told from a whole one. Records must end
#' in line breaks.
#'
#' # Bytes and characters
#'
#' In UTF-8 a letter with an accent is one character but two bytes, and some programs pad fields
#' by bytes and others by characters. `scan_fwf()` counts whichever gives the lines one length.
#' Where that doesn't settle it, and the values would differ, it is an error that asks for `unit`.
#'
#' @param path Files, folders, zip archives or globs. A folder or an archive gives, at any depth,
#'   the files that end in `.txt`, `.dat`, `.fwf`, `.asc` or `.prn`, with or without `.gz` or
#'   `.zst`, except for notes such as `README.txt`.
#' @param col_positions The layout, from [readr::fwf_widths()], [readr::fwf_positions()],
#'   [readr::fwf_cols()] or [readr::fwf_empty()]. That is a data frame of `begin` (the number of
#'   positions before the column), `end` (`NA` for the rest of the line) and `col_names`. Columns
#'   may overlap or leave gaps. If the layout changed over the years, give a list with one for each
#'   element of `path`: columns are then matched by name.
#' @param na Every spelling of a missing value. By default, that is blanks and `NA`. Columns that
#'   aren't text also take `N/A`, `#N/A`, `<NA>`, `NULL`, `None`, `.` and `\N`, in any letter case,
#'   and take blanks as missing whatever `na` is.
#' @param unit What positions count: `"bytes"`, as readr does, or `"characters"`.
#' @param trim_ws Whether to drop the spaces and tabs around text.
#' @param skip_empty_rows Whether to skip blank lines. If not, they are rows of `NA`.
#' @param fill `TRUE` to take lines of any length, or `FALSE` to refuse any line that stops before
#'   the last column does. For `NULL`, see below.
#' @inheritParams scan_csv
#' @returns A lazy table.
#' @seealso [scan_csv()], [sink_parquet()]
#' @export
#' @examplesIf rlang::is_installed("readr")
#' path <- tempfile(fileext = ".txt")
#' writeLines(c("00720210702 10.5", "01220210705    7"), path)
#' layout <- readr::fwf_widths(c(3, 8, 5), c("id", "paid", "gross"))
#' scan_fwf(path, layout, date_format = c(paid = "%Y%m%d")) |> dplyr::collect()
scan_fwf <- function(path, col_positions, types = NULL, date_format = NULL, ...,
                     skip = NULL, na = NULL, decimal_mark = NULL, encoding = NULL, unit = NULL,
                     tz = "UTC", trim_ws = TRUE, skip_empty_rows = TRUE, skip_end = 0,
                     fill = NULL, id = NULL) {
  call <- current_env()
  check_strings(path)
  check_no_dots(...)
  if (!is.null(fill)) check_bool(fill)
  if (!is.null(unit)) unit <- match_choice(unit, c("bytes", "characters"))
  layouts <- fixed_layouts(if (!missing(col_positions)) col_positions, length(path), call)
  options <- text_options(
    types, date_format, skip, na, decimal_mark, encoding, tz, trim_ws, skip_empty_rows, skip_end
  )
  options$fixed <- list(layouts = layouts, unit = unit, fill = fill)
  scan_text(path, options, id)
}

fixed_layouts <- function(col_positions, paths, call) {
  is_layout <- function(x) is.list(x) && all(c("begin", "end", "col_names") %in% names(x))
  layouts <- if (is_layout(col_positions)) list(col_positions) else col_positions
  is_list <- is_bare_list(layouts) && length(layouts) %in% c(1L, paths)
  if (!is_list || !all(vapply(layouts, is_layout, NA))) {
    expected <- "a layout such as `readr::fwf_widths()` gives, or a list of one for each `path`"
    stop_argument(col_positions, expected, "col_positions", call)
  }
  unname(lapply(layouts, fixed_columns, call))
}

fixed_columns <- function(layout, call) {
  begin <- layout[["begin"]]
  end <- layout[["end"]]
  names <- enc2utf8(as.character(layout[["col_names"]]))
  are_numbers <- function(x) is_integerish(x) || is.logical(x) && all(is.na(x))
  are_alike <- all(lengths(list(begin, end)) == length(names)) && length(names) %in% seq_len(1e5)
  if (!are_alike || !are_numbers(begin) || !are_numbers(end)) {
    abort_keyplyr(
      "{.arg col_positions} must give whole numbers and a name for 1 to 100,000 columns.",
      "argument",
      call = call
    )
  }
  is_placed <- !is.na(begin) & begin >= 0 & begin < 2^25 & (is.na(end) | end > begin & end <= 2^25)
  if (!all(is_placed)) {
    abort_keyplyr(
      c(
        "{.arg col_positions} gives column {which(!is_placed)[[1]]} no place in a line.",
        i = "A column takes at least one position, and only its end may be {.code NA}."
      ),
      "argument",
      call = call
    )
  }
  column <- function(name, begin, end) list(name = name, begin = begin, end = if (!is.na(end)) end)
  unname(Map(column, replace(names, is.na(names), ""), as.integer(begin), as.integer(end)))
}
