#' Open SAS, Stata or SPSS files as a lazy table
#'
#' These read the files' dictionaries and no rows. A query then streams the rows, on several threads
#' for a large file, and decodes only the columns that it uses. The values and attributes are those
#' that haven gives, and they survive [sink_parquet()]. haven itself is not needed to read them.
#'
#' | Function | Files | As in |
#' |---|---|---|
#' | `scan_sas()` | `.sas7bdat`, compressed or not | `haven::read_sas()` |
#' | `scan_sas()` | `.xpt`, versions 5 and 8 | `haven::read_xpt()` |
#' | `scan_stata()` | `.dta`, formats 108 to 121 (Stata 6 and later) | `haven::read_dta()` |
#' | `scan_spss()` | `.sav` and `.zsav` | `haven::read_sav()` |
#'
#' @section Several files:
#' A folder or a glob gives the files with those extensions. The rules for finding them, for Hive
#' partitions, and for columns and value labels that differ between files are those of
#' [scan_parquet()]. A column that is a number in one file and text or a date in another is an
#' error.
#'
#' @section Values:
#' * Every number is a double. One with a format for dates, date-times or times is a `Date`, a
#'   `POSIXct` in UTC to the nearest microsecond, or an `hms`.
#' * Text loses its trailing blanks, and empty text is `""`.
#' * A variable's label, format and value labels are attributes, as in haven, so
#'   `haven::as_factor()` and `haven::zap_labels()` work on the table. The file's own label and
#'   notes are not kept.
#' * `.a` to `.z` are haven's tagged missing values: see [keyplyr-types].
#'
#' These differ from haven:
#'
#' * Rows that SAS has marked as deleted are left out.
#' * SAS's `DATEAMPM` is a date-time, and a catalogue's format labels a column whatever its width.
#' * A date whose values SPSS declares missing is still a date with `user_na = TRUE`.
#' * Rows of a transport file that are all blank are kept, unless they could be its padding.
#' * Long strings in Stata's format 119 are right, where haven 2.5.5 loses or swaps them.
#' * Stata's alias variables, whose values are in another file, are left out.
#'
#' @section Encodings:
#' Each file is read in the encoding that it declares. Stata's formats before 118 are taken to be in
#' Windows-1252, and transport files in UTF-8. Text that is not valid in that encoding is an error,
#' and so is an encoding that isn't known: `encoding` is the way out of both. A character that SAS
#' or SPSS cut in two at the end of a value is dropped.
#'
#' @section Damage and limits:
#' A file that is cut short, or whose rows are not as many as it says, is an error that names it.
#' These formats have no checksums but those of `.zsav`, so a changed value can't be noticed. Nor
#' can the loss of whole rows from the end of a file that doesn't count them, as most transport
#' files don't.
#'
#' These are refused: a row of over 64 MiB, a binary long string in Stata, a transport file with
#' several data sets or from `PROC CPORT`, an encrypted file, SPSS's portable `.por`, and a
#' compressed SAS file whose rows were moved by an edit in place.
#'
#' @inheritParams scan_parquet
#' @param catalog A `.sas7bcat` file, whose formats give the value labels.
#' @param encoding The encoding of the files, in the place of the one that they declare, such as
#'   `"UTF-8"`, `"latin1"`, `"windows-1250"`, `"CP850"` or `"Shift_JIS"`.
#' @param user_na Whether to keep the values that the file declares missing, in a
#'   `haven::labelled_spss()` column. By default they become `NA`.
#' @returns A lazy table.
#' @seealso `vignette("deliveries")`, which takes such files to a sorted parquet table.
#' @export
#' @examplesIf rlang::is_installed("haven")
#' examples <- system.file("examples", package = "haven")
#' scan_sas(file.path(examples, "iris.sas7bdat")) |>
#'   dplyr::count(Species) |>
#'   dplyr::collect()
#'
#' path <- tempfile(fileext = ".parquet")
#' scan_spss(file.path(examples, "iris.sav")) |> sink_parquet(path)
#' scan_parquet(path) |> haven::as_factor()
#' unlink(path)
scan_sas <- function(path, catalog = NULL, encoding = NULL, ..., id = NULL) {
  check_no_dots(...)
  if (!is.null(catalog)) {
    check_string(catalog)
    catalog <- enc2utf8(path.expand(catalog))
  }
  scan_statistical("sas", path, encoding, id, catalog = catalog)
}

#' @rdname scan_sas
#' @export
scan_stata <- function(path, encoding = NULL, ..., id = NULL) {
  check_no_dots(...)
  scan_statistical("stata", path, encoding, id)
}

#' @rdname scan_sas
#' @export
scan_spss <- function(path, user_na = FALSE, encoding = NULL, ..., id = NULL) {
  check_no_dots(...)
  check_bool(user_na)
  scan_statistical("spss", path, encoding, id, user_na = user_na)
}

scan_statistical <- function(program, path, encoding, id, catalog = NULL, user_na = FALSE,
                             call = caller_env()) {
  check_strings(path, call = call)
  if (!is.null(encoding)) check_string(encoding, call = call)
  if (!is.null(id)) check_string(id, call = call)
  found <- engine(
    "scan_statistical",
    paths = I(enc2utf8(path.expand(path))), catalog = catalog,
    options = list(program = program, encoding = encoding, user_na = user_na), call = call
  )
  source <- found[[1]]
  source$schema <- with_haven_attributes(source$schema, found[[2]], program)
  source <- with_file_column(source, id, call)
  new_lazy(list(statistical = source), source$schema)
}

# `labels` has the sets of value labels, and for each column what the files say of it.
with_haven_attributes <- function(schema, labels, program) {
  sets <- lapply(labels$sets, function(set) set_names(as_codes(set$values), unclass(set$names)))
  accounts <- Map(schema, labels$columns, f = function(column, descriptions) {
    attributes <- lapply(descriptions, haven_attributes, column$type, sets, program)
    list(column$name, unlist(lapply(attributes, encode_attributes)))
  })
  schema <- Map(schema, accounts, f = function(column, account) {
    column$type$attributes <- account[[2]][1]
    column
  })
  with_r_metadata(schema, list(), accounts)
}

haven_attributes <- function(description, type, sets, program) {
  attributes <- compact(list(
    label = if (nzchar(description$label)) description$label,
    format = if (nzchar(description$format)) description$format,
    display_width = if (!is.null(description$display_width)) as.integer(description$display_width),
    labels = if (!is.null(description$labels)) sets[[description$labels + 1]],
    na_values = as_codes(description$na_values),
    na_range = as_codes(description$na_range)
  ))
  names(attributes)[names(attributes) == "format"] <- paste0("format.", program)
  is_spss <- any(missing_attributes %in% names(attributes))
  is_plain <- is_string(type$data) && identical(type$class, "plain")
  attributes$class <- if (is_difftime_type(type)) {
    c("hms", "difftime")
  } else if (is_plain && (is_spss || !is.null(description$labels))) {
    storage <- if (type$data == "Float64") "double" else "character"
    c(if (is_spss) "haven_labelled_spss", "haven_labelled", "vctrs_vctr", storage)
  }
  attributes
}

# Doubles come as their bytes in hexadecimal, which keeps the tags of missing values.
as_codes <- function(values) {
  digits <- values[["numbers"]]
  if (is.null(digits)) {
    return(unclass(values[["texts"]]))
  }
  starts <- seq(1L, nchar(digits), by = 2L)
  bytes <- as.raw(strtoi(substring(digits, starts, starts + 1L), 16L))
  readBin(bytes, "double", length(bytes) / 8, endian = "big")
}
