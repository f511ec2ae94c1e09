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
#' | `keyplyr_error_unsupported` | A call that keyplyr can't translate. |
#' | `keyplyr_error_io` | A missing file, an unwritable folder, a full disk. |
#' | `keyplyr_error_corrupt` | A file that is damaged, encrypted or of another format. |
#' | `keyplyr_error_schema` | Files of one table that disagree. |
#' | `keyplyr_error_changed` | A file that changed after the table was opened. |
#' | `keyplyr_error_exists` | Output that is already there. |
#' | `keyplyr_error_value` | A value that would be changed or lost. |
#' | `keyplyr_error_join` | Rows that break a join's `relationship` or `unmatched`. |
#' | `keyplyr_error_limit` | Input past a stated limit. |
#' | `keyplyr_error_memory` | Work that doesn't fit `keyplyr.memory`. |
#' | `keyplyr_error_worker` | A worker that is lost, or lacks the package or a path. |
#' | `keyplyr_error_internal` | A fault in keyplyr. |
#'
#' Warnings have the class `keyplyr_warning` and messages `keyplyr_message`, each with a subclass.
#' Among them:
#'
#' | Class | Meaning |
#' |---|---|
#' | `keyplyr_warning_ties` | The result depends on the order of tied rows: see [window_order()]. |
#' | `keyplyr_warning_precision` | R can't hold a value as it is stored: see [keyplyr-types]. |
#' | `keyplyr_warning_attributes` | A column's attributes couldn't be kept. |
#' | `keyplyr_warning_delta_table` | A folder has a Delta Lake log, which is not read. |
#' | `keyplyr_warning_ambiguous` | Text in a CSV file can be read in two ways. |
#' | `keyplyr_message_fallback` | The input was not sorted after all, so the run sorted it. |
#' | `keyplyr_message_missing_columns` | Some files lack a column, which is `NA` in their rows. |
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
