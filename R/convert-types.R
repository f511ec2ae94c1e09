#' Column types
#'
#' @description
#' What each R type becomes inside keyplyr and in a parquet file, and what each parquet or Arrow
#' type becomes in R. A value that R can't hold exactly is never changed silently, and an
#' identifier is never rounded. [sink_parquet()] doesn't pass through R, so it rounds no number.
#'
#' @section From R:
#' These come back from `collect()` as they went in, also by way of [sink_parquet()].
#'
#' | R | Parquet | Note |
#' |---|---|---|
#' | logical, integer, double | boolean, int32, double | `NA` and `NaN` stay apart. |
#' | `bit64::integer64` | int64 | |
#' | character | string | Converted to UTF-8. Invalid text is an error. |
#' | factor, ordered | dictionary of strings | Unused levels are kept. No level may be `NA`. |
#' | `Date` | date | Only whole, finite days are stored: see below. |
#' | `POSIXct`, `POSIXlt` | timestamp | Kept to the nearest microsecond, as a `POSIXct`. |
#' | `difftime` | double | Its units are in the footer. |
#' | `hms` | time | Like a `difftime` if any value is not a time of day. |
#' | `blob`, list of raw vectors | binary | |
#' | list | list | `NULL` or unnamed vectors of one type, unless [R made it][keyplyr-r-code]. |
#' | data frame | struct | |
#'
#' Other attributes that are plain data, such as haven's labels and classes, travel with a column.
#' As in haven, the values that SPSS declares missing are so to `is.na()`, `anyNA()`, `rank()`,
#' `mad()`, `weighted.mean()` and a table's `na.omit()`. Other functions take them as they are.
#' Names and row names don't travel.
#' Matrices and complex, raw and S4 vectors are refused. A date-time with no time zone is taken to
#' be in the session's.
#'
#' @section Tagged missing values:
#' haven's tagged `NA`s, which are `.a` to `.z` in Stata and SAS, are `NA` to every function but
#' haven's own, such as `as_factor()` and `na_tag()`. A value that is moved, as by a join, `lag()`
#' or `if_else()`, keeps its tag. As in R, the result of a calculation may or may not.
#'
#' In parquet they are nulls, and keyplyr keeps their tags where other readers don't look. CSV files
#' and Arrow streams have plain missing values. So do date-times, and dates in parquet, with a
#' `keyplyr_warning_tags`: to keep a date's tags, first copy them to a column with
#' `haven::na_tag()`.
#'
#' @section Dates and date-times:
#' As in R, a date may have a fraction of a day, as `median(day)` and `day - 365.25` do, and a date
#' or a date-time may be infinite, as `min()` of no values is. Every verb keeps such a value exact,
#' and so do `compute()` and `collect()`. Files have no place for it: a sink, a clustered table and
#' a refresh round a date down and store `NA` for an infinite value, each with a warning. An Arrow
#' stream fails instead. To choose for yourself, use `round()` or `is.finite()` first.
#'
#' The rules of time zones are R's: the files in `TZDIR` if that is set, else R's own, else the
#' system's. A cluster's workers are sent the driver's, and a refresh starts again if they change.
#'
#' @section To R:
#' Where the table gives several types, a column takes the first that holds all of its values.
#'
#' | Parquet or Arrow | R |
#' |---|---|
#' | int8, int16, uint8, uint16 | integer |
#' | int32 | integer; double if it holds -2147483648, which is R's `NA` |
#' | uint32, float16, float, double | double |
#' | int64, uint64 | `integer64`; character if it holds -2^63, or 2^63 or more |
#' | decimal with a fraction | double up to 15 significant digits; character |
#' | decimal with none | double up to 2^53; `integer64`; character |
#' | counts, and sums of integers | integer; double |
#' | string | character. A NUL, which R's strings can't hold, is an error. |
#' | binary | `blob` |
#' | timestamp | `POSIXct`, in UTC if it has no time zone: see `tz` in [scan_parquet()] |
#' | time | `hms` |
#' | duration | `difftime` in seconds |
#' | interval | tibble of `months`, `days` and `time` |
#' | list, map | list. A map's elements are tibbles. |
#' | struct | tibble. A missing struct is missing in every field. |
#'
#' A `keyplyr_warning_precision` tells when numbers come as character, and when times are finer than
#' R's doubles, which tell microseconds apart until the year 2242. Such a time is never rounded up
#' into the next second.
#'
#' With `options(keyplyr.int64 = "double")`, 64-bit integers come as doubles, and one that would
#' change is an error.
#'
#' The labels that the arrow package stores in a file are restored. They are read as data: nothing
#' in a file is ever run.
#'
#' @section In other packages:
#' The arrow package reads factors, time zones, `difftime` units and labels from keyplyr's files.
#' nanoparquet reads factors. Otherwise a reader sees the plain parquet type. Spark refuses a file
#' that has a time-of-day (`hms`) column: convert it with `as.character()` or `as.double()` first.
#'
#' In `nanoarrow::as_nanoarrow_array_stream()`, a factor is a dictionary and a `difftime` is a
#' duration in microseconds. Labels go with the stream, for the arrow package and [as_keyplyr()].
#'
#' @examples
#' visits <- data.frame(
#'   id = bit64::as.integer64("9007199254740993"),
#'   ward = factor("b", levels = c("b", "a")),
#'   stay = as.difftime(1.5, units = "days")
#' )
#' path <- tempfile(fileext = ".parquet")
#' visits |>
#'   as_keyplyr() |>
#'   sink_parquet(path) |>
#'   as.data.frame()
#' unlink(path)
#' @name keyplyr-types
NULL
