#' Errors, warnings and messages
#'
#' Every error has the class `keyplyr_error` and one subclass, and says what is wrong, where, and
#' what to try. An error about a file has its path in the field `file`. No message quotes a value
#' from the data unless `options(keyplyr.show_values = TRUE)`.
#'
#' | Class | Cause |
#' |---|---|
#' | `keyplyr_error_argument` | An argument or option that makes no sense. |
#' | `keyplyr_error_column` | A column that doesn't exist, or would exist twice. |
#' | `keyplyr_error_type` | Types that can't be combined, or that a function can't take. |
#' | `keyplyr_error_unsupported` | A call that keyplyr can neither translate nor run in R. |
#' | `keyplyr_error_io` | A missing file, an unwritable folder, a full disk. |
#' | `keyplyr_error_corrupt` | A file that is damaged, encrypted or of another format. |
#' | `keyplyr_error_schema` | Files of one table that disagree. |
#' | `keyplyr_error_changed` | A file that changed after the table was opened. |
#' | `keyplyr_error_exists` | Output that is already there. |
#' | `keyplyr_error_value` | A value that would be changed or lost. |
#' | `keyplyr_error_join` | Rows that break a join's `relationship` or `unmatched`. |
#' | `keyplyr_error_limit` | Input past a stated limit. |
#' | `keyplyr_error_memory` | Work that doesn't fit `keyplyr.memory`. |
#' | `keyplyr_error_worker` | A worker that is lost, never comes, or lacks the package or a path. |
#' | `keyplyr_error_internal` | A fault in keyplyr. |
#'
#' Warnings have the class `keyplyr_warning` and messages `keyplyr_message`, each with a subclass
#' such as `keyplyr_warning_ties`.
#'
#' | `keyplyr_warning_` | Meaning |
#' |---|---|
#' | `ties` | The result depends on the order of tied rows: see [window_order()]. |
#' | `precision` | R can't hold a value as it is stored: see [keyplyr-types]. |
#' | `coercion`, `parse`, `nan`, `overflow`, `month_end` | A computation gave `NA` or `NaN`. |
#' | `overflow` | Also, a file got `NA` for an infinite date or date-time. |
#' | `fraction` | A file got a date without its fraction, or arithmetic on an integer64 lost one. |
#' | `tags` | A date or a date-time lost the tags of its missing values: see [keyplyr-types]. |
#' | `constant` | An aggregate was given a constant, as in `sum(1)`. |
#' | `first_value` | `ifelse()` has one test for each key, so every row gets one result. |
#' | `comparison` | Text was compared with a number, a logical or a time. |
#' | `clock` | A frame in periods stood still where the clock went back. |
#' | `missing_keys` | Rows with a missing key on both sides of a join were not matched. |
#' | `pieces` | `separate()` found too few or too many pieces. |
#' | `predicate` | `mutate_if()` or its kin read each column into R, for a predicate. |
#' | `ignored_argument` | An argument has no effect on a lazy table. |
#' | `argument` | What may be a misspelt argument was taken for a column. |
#' | `attributes`, `labels` | A column's attributes can't be read, or its parts' labels disagree. |
#' | `time_zone` | A date-time has no time zone: see `tz` in [scan_parquet()]. |
#' | `ambiguous` | Text in a CSV file or a folder's name can be read in two ways. |
#' | `missing_end` | A row of [spells()] has no `end`, and may be still open. |
#' | `header`, `repeated_header`, `totals` | A CSV file's row may not be what it was taken for. |
#' | `delta_table` | Files that were named belong to a table whose log is not read. |
#' | `unfinished_job` | A job left an empty `_temporary`, or one beside files that were named. |
#' | `extension` | A folder of parquet is named like another format. |
#' | `uneven_lines` | The lengths of fixed-width lines suggest a title, a trailer or a new layout. |
#' | `access` | New files couldn't keep the old ones' permissions, and are open to fewer users. |
#' | `foreign_files`, `unsettled` | Other readers would find other rows in a clustered table. |
#' | `maintenance`, `contention` | The rows are right, but tidying their files stopped early. |
#'
#' Messages include:
#'
#' | `keyplyr_message_` | Meaning |
#' |---|---|
#' | `fallback` | The input was not sorted after all, so the run sorted it. |
#' | `in_r` | Some code has no translation, and [runs in R][keyplyr-r-code]. |
#' | `missing_columns` | Some files lack a column, which is `NA` in their rows. |
#' | `repeated_file` | A file is reached by several paths, and is read once. |
#' | `archive` | A folder has both plain files and zipped ones, and all are read. |
#' | `kept_as_text` | A CSV column of numbers or dates has some other value, and stays text. |
#' | `repeated_header` | Lines of a CSV file that repeat its header were skipped. |
#' | `formulas` | [sink_csv()] kept text from running as a spreadsheet's formula. |
#' | `waiting` | [run_on()] is waiting for a daemon to connect. |
#'
#' @name keyplyr-conditions
#' @examples
#' tryCatch(scan_parquet("no-such-folder"), keyplyr_error = function(error) class(error)[1:2])
NULL

condition_classes <- function(family, kind) {
  c(paste0("keyplyr_", family, "_", kind), paste0("keyplyr_", family))
}

abort_keyplyr <- function(message, kind, ..., call = caller_env(), .envir = parent.frame()) {
  cli::cli_abort(
    message,
    class = condition_classes("error", kind), ..., call = call, .envir = .envir,
    .frame = parent.frame()
  )
}

warn_keyplyr <- function(message, kind, ..., .envir = parent.frame()) {
  cli::cli_warn(message, class = condition_classes("warning", kind), ..., .envir = .envir)
}

inform_keyplyr <- function(message, kind, ..., .envir = parent.frame()) {
  cli::cli_inform(message, class = condition_classes("message", kind), ..., .envir = .envir)
}

# The engine's text is signalled as it is: a path may hold braces or `%s`.
as_bullets <- function(lines) {
  lines <- as.character(unlist(lines))
  set_names(lines, c("", rep("i", length(lines) - 1L)))
}

raise_engine_error <- function(error, call) {
  abort(
    as_bullets(c(error$message, error$hints)),
    class = condition_classes("error", error$kind), file = error$file, call = call
  )
}

signal_notice <- function(notice) {
  signal <- if (notice$severity == "warning") warn else inform
  signal(as_bullets(notice$lines), class = condition_classes(notice$severity, notice$class))
}
