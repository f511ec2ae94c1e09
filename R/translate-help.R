#' Translated functions, and differences from dplyr
#'
#' A keyplyr pipeline gives what dplyr gives on the same data in memory: the same values, types,
#' missing values and warnings. This page lists the functions that an expression may use, and
#' every known difference. Any other function of a column fails when the verb is called, with a
#' `keyplyr_error_unsupported`; use [map_keys()] or [dplyr::collect()] to run it in R.
#'
#' Code that mentions no column runs in R, once, when the verb is called, so it may use any
#' function. It must give one value, except on the right of `%in%`. `.data`, `.env`, `!!`,
#' `{{ }}` and anonymous functions work as in dplyr. A function is translated only if its name
#' stands for the real one (`stats::lag()` is not `dplyr::lag()`), but its package need not be
#' attached. An argument that keyplyr lacks is refused, never ignored. Options such as a pattern, a
#' format or `na.rm` can't be columns.
#'
#' An expression may nest 100 calls, and chain 500 operators such as `a + b + c`.
#'
#' @section Row-wise functions:
#' * Syntax: `{`, `$` and `[[` (of the data pronoun), `if` (with a constant condition), `%>%`,
#'   `identity()`, `return()`, `suppressWarnings()`.
#' * Arithmetic: `+`, `-`, `*`, `/`, `^`, `%/%`, `%%`.
#' * Comparison: `==`, `!=`, `<`, `<=`, `>`, `>=`, `%in%`, `between()`, `near()`.
#' * Logic: `!`, `&`, `|`, `xor()`, `is.na()`, `is.nan()`, `is.finite()`, `is.infinite()`,
#'   `if_any()`, `if_all()`.
#' * Rounding: `abs()`, `sign()`, `floor()`, `ceiling()`, `trunc()`, `round()`, `signif()`.
#' * Powers: `sqrt()`, `exp()`, `expm1()`, `log()`, `log2()`, `log10()`, `log1p()`.
#' * Angles: `sin()`, `cos()`, `tan()`, `asin()`, `acos()`, `atan()`, `atan2()`, `sinh()`,
#'   `cosh()`, `tanh()`.
#' * Choices: `if_else()`, `ifelse()`, `case_when()`, `case_match()`, `coalesce()`, `na_if()`,
#'   `pmin()`, `pmax()`, and tidyr's `replace_na()`.
#' * Casts: `as.logical()`, `as.integer()`, `as.double()`, `as.numeric()`, `as.character()`, and
#'   bit64's `as.integer64()`.
#' * Text: `paste()`, `paste0()`, `substr()`, `substring()`, `nchar()`, `nzchar()`, `toupper()`,
#'   `tolower()`, `trimws()`, `startsWith()`, `endsWith()`, `grepl()`, `sub()`, `gsub()`.
#' * stringr: `str_c()`, `str_sub()`, `str_length()`, `str_to_upper()`, `str_to_lower()`,
#'   `str_trim()`, `str_squish()`, `str_detect()`, `str_starts()`, `str_ends()`, `str_extract()`,
#'   `str_replace()`, `str_replace_all()`, `str_remove()`, `str_remove_all()`.
#' * Dates and times: `as.Date()`, `as.POSIXct()`, `format()`, `difftime()`, `as.difftime()`.
#' * lubridate's fields: `year()`, `quarter()`, `month()`, `week()`, `day()`, `mday()`, `yday()`,
#'   `wday()`, `isoyear()`, `isoweek()`, `hour()`, `minute()`, `second()`.
#' * lubridate's dates: `as_date()`, `ymd()`, `dmy()`, `mdy()`, `make_date()`, `floor_date()`,
#'   `ceiling_date()`.
#' * lubridate's periods, added to or subtracted from a date or a date-time: `years()`, `months()`,
#'   `weeks()`, `days()`, `hours()`, `minutes()`, `seconds()`, `%m+%`, `%m-%`.
#'
#' @section Per-key functions:
#' * Other rows: `lag()`, `lead()`, `lag_time()`, `lead_time()`, `first()`, `last()`, `nth()`.
#' * Running values: `cumsum()`, `cummin()`, `cummax()`, `cummean()`, `cumany()`, `cumall()`.
#' * Numbering: `row_number()`, `min_rank()`, `dense_rank()`, `consecutive_id()`.
#' * Aggregates: `n()`, `n_distinct()`, `sum()`, `mean()`, `min()`, `max()`, `any()`, `all()`,
#'   `var()`, `sd()`, `median()`, `quantile()`.
#'
#' @section Differences in verbs and windows:
#' * A grouped window and a summary return rows by key and then window order, with `.by` too.
#' * An aggregate takes one column, and `quantile()` one probability, whose result has no name.
#' * `median()` of integers is always double. The mean or median of dates is a whole day.
#' * Counts, and sums of integers, are integer in R if they all fit and otherwise double, so
#'   arithmetic on them doesn't overflow. In parquet they are 64-bit integers.
#' * `min()` and `max()` of no values give no warning. For numbers they are `Inf` and `-Inf`, and
#'   for other types `NA`.
#' * Sums of doubles are compensated, and may differ from R's in the last digit. They overflow at
#'   the largest double.
#' * A summary gives no message about its groups. It refuses a window function of an earlier result,
#'   as in `x = mean(x), s = sum(lag(x))`.
#' * Groups with no rows are never kept, and `across()` can't be unpacked or given a name.
#' * A column's name can't start with `.keyplyr`.
#'
#' @section Differences in any expression:
#' * Code that mentions no column runs once, not once for each group: `runif(1)` is one number.
#' * A type never depends on the values. `ifelse()` has the common type of both branches even if
#'   one is never taken, and a logical column that is all `NA` is still logical.
#' * Labels and other attributes stay with a column that is copied or chosen among its like, and
#'   are otherwise dropped.
#' * Warnings come once, when the pipeline runs. Where R warns and gives nonsense, as for `<` on an
#'   unordered factor or between a date and a date-time, keyplyr refuses.
#' * `substr()` of a constant string uses each row's positions. R uses the first row's.
#' * Some calls that R refuses have their plain meaning: `between()` of a date and two strings, a
#'   whole double beside an integer64 in `if_else()`, one difftime divided by another.
#'
#' @section Differences in numbers:
#' * `NA` combined with `NaN` is `NA`, and so is `NA_real_ %% 0`. In R it depends on the processor.
#' * Where R uses extended precision, the last digits may differ: `%%` with a fractional divisor,
#'   `as.double()` of text, and rounding to more than 22 decimal places.
#' * Counts and sums of integers don't overflow in later arithmetic. They come to R as doubles if
#'   they outgrow an integer.
#' * An integer64 compares exactly with a double, where bit64 truncates the double. Arithmetic
#'   between them follows bit64, whatever `keyplyr.int64` is, and warns if it drops a fraction;
#'   a product is rounded whichever side the double is on. `^`, `/` and `exp()` and its kin are
#'   computed as doubles, and `ifelse()` keeps an integer64.
#' * Decimals are computed as doubles. Those with no fraction keep every digit in
#'   `as.character()`, `as.integer64()` and `%in%`, and when compared with an integer64 or a
#'   decimal.
#' * A number that is compared with text is written as if `scipen` were 0.
#'
#' @section Differences in text:
#' * `<`, `pmin()` and their kin order text by its UTF-8 bytes, as `arrange()` does, and not by
#'   the locale: `"B" < "a"`.
#' * Case and character classes follow Unicode, in every locale. With `perl = TRUE`, classes such
#'   as `\w` are ASCII.
#' * A regular expression is refused if it has a back-reference, look-around, a possessive
#'   quantifier, a flag other than a leading `(?i)`, or anything else whose meaning would change.
#' * Without `perl = TRUE`, R's `gsub()` sees a word boundary after every match. keyplyr doesn't.
#'
#' @section Differences in dates and times:
#' * A date is a whole, finite day. A fraction is rounded down and an infinite date is `NA`, each
#'   with a warning. Date-times are kept to the microsecond, or the nanosecond if a file has it.
#' * R picks the units of `time2 - time1`, and of `difftime()` without `units`, from the values.
#'   keyplyr gives days for two dates, and otherwise seconds.
#' * Without a format, `as.Date()` and `as.POSIXct()` try R's standard formats on each value, and
#'   give `NA` with a warning if none fits. R picks one format for the column, or fails.
#' * A format for reading must have a year, a month and a day. Names of months and days are
#'   English in every locale, for reading and for `format()`.
#' * `ymd()`, `dmy()` and `mdy()` read three fields, or six or eight digits, and `as_date()` also
#'   a time in UTC. Other text is `NA` with a warning, where lubridate might guess.
#' * A date plus `hours()`, `minutes()` or `seconds()` is a date-time, even for none of them.
#' * A clock time that occurs twice is read as the earlier, and one that is skipped as if the
#'   clock had not yet changed. `ceiling_date()` never gives a time before its argument.
#' * A time of day (hms) computes as a difftime in seconds.
#' * The rules of time zones are those built into keyplyr, not the system's.
#'
#' @inheritSection keyplyr-joins Differences in joins
#' @name keyplyr-translations
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#'
#' pay <- as_keyplyr(tibble(paid = c("30Sep21", "01Oct21"), gross = c(980.5, NA)))
#' limit <- 500
#' pay |>
#'   mutate(
#'     paid = as.Date(paid, "%d%b%y"),
#'     band = case_when(gross > limit ~ "high", gross >= 0 ~ "low", .default = "unknown")
#'   ) |>
#'   collect()
#'
#' try(mutate(pay, rank = qnorm(gross)))
NULL
