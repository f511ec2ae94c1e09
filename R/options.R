#' Options
#'
#' Set these with [options()]. None of them changes a value or the order of rows.
#'
#' | Option | Meaning | Default |
#' |---|---|---|
#' | `keyplyr.threads` | The most threads. Each needs 32 MB of the budget. | The cores open to R |
#' | `keyplyr.memory` | The budget: bytes, or text like `"512MB"` | A quarter of what R may use |
#' | `keyplyr.temp_dir` | Where rows go that don't fit the budget | Beside [tempdir()], or on disk |
#' | `keyplyr.progress` | Whether long runs show a progress bar | Only in a console |
#' | `keyplyr.int64` | `"integer64"`, or `"double"` if no value would change | `"integer64"` |
#' | `keyplyr.run_in_r` | Whether code with no translation [runs in R][keyplyr-r-code] | `TRUE` |
#' | `keyplyr.show_values` | Whether errors may quote the data | `FALSE` |
#'
#' A megabyte is 2^20 bytes, and the least budget is 32 MB. The budget is for the engine's work:
#' it leaves out R itself, data frames given to [as_keyplyr()] and the result of [collect()].
#' The defaults respect the limits of a Linux control group, `memory.high` among them, and the cores
#' and memory that Slurm gave the job, whether or not it enforces them. Under `R CMD check` the
#' default is at most two threads.
#'
#' Where Linux keeps R's temporary folder in memory (tmpfs), the default place is `/var/tmp`, or
#' failing that `tools::R_user_dir("keyplyr", "cache")`.
#'
#' What doesn't fit the budget is written to a folder that only you can read, and is removed when
#' the run ends, however it ends. It takes up to 16 bytes for each short text and 4 or 8 for each
#' number, in the columns that the query uses.
#'
#' @name keyplyr-options
#' @examples
#' ids <- as_keyplyr(data.frame(id = bit64::as.integer64(1:2)))
#' dplyr::collect(ids)
#'
#' old <- options(keyplyr.int64 = "double", keyplyr.memory = "256MB", keyplyr.threads = 1)
#' dplyr::collect(ids)
#' options(old)
NULL

machine <- function() {
  the$machine <- the$machine %||% .Call(wrap__machine)
  the$machine
}

engine_settings <- function(call) {
  threads <- option_threads(call)
  memory <- option_memory(call)
  settings <- list(
    threads = threads_within(memory, threads),
    memory = memory,
    temp_dir = option_temp_dir(call),
    show_values = option_flag("keyplyr.show_values", FALSE, call),
    timezone = zone_or_local(NULL),
    zone_dir = zone_folder()
  )
  utils::modifyList(settings, test_settings())
}

# Tests set these, to make a few rows behave as billions do.
test_settings <- function() {
  Filter(Negate(is.null), getOption("keyplyr.internal", list()))
}

# A thread needs about this much for its pages, its batches and a row group in the making.
thread_bytes <- 32 * 2^20

threads_within <- function(memory, threads) {
  max(1, min(threads, memory %/% thread_bytes))
}

option_threads <- function(call) {
  is_checking <- nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_")) ||
    !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  threads <- getOption("keyplyr.threads") %||% min(machine()$cores, if (is_checking) 2)
  check_number(threads, min = 1, max = 1024, whole = TRUE, arg = "keyplyr.threads", call = call)
  threads
}

option_memory <- function(call) {
  memory <- getOption("keyplyr.memory") %||% max(machine()$memory / 4, thread_bytes)
  bytes <- if (is_string(memory)) parse_bytes(memory) else memory
  if (!is.numeric(bytes) || length(bytes) != 1L || is.na(bytes) || bytes < thread_bytes) {
    abort_keyplyr(
      "{.code keyplyr.memory} must be at least 32 MB, in bytes or as text like {.val 512MB}.",
      "argument",
      call = call
    )
  }
  floor(min(as.double(bytes), 2^50))
}

parse_bytes <- function(text) {
  text <- toupper(text)
  parts <- regmatches(text, regexec("^ *([0-9.]+) *([KMGT]?)(I?B)? *$", text))[[1]]
  power <- match(parts[3], c("", "K", "M", "G", "T")) - 1L
  suppressWarnings(as.double(parts[2])) * 1024^power
}

option_temp_dir <- function(call) {
  folder <- getOption("keyplyr.temp_dir") %||% default_temp_dir()
  check_string(folder, arg = "keyplyr.temp_dir", call = call)
  enc2utf8(path.expand(folder))
}

# R's own temporary folder is new in each session, so a killed run's leftovers are sought beside it.
default_temp_dir <- function() {
  if (is.null(the$temp_dir)) {
    mounts <- if (file.exists("/proc/self/mounts")) readLines("/proc/self/mounts", warn = FALSE)
    the$temp_dir <- first_on_disk(dirname(tempdir()), "/var/tmp", mounts)
  }
  the$temp_dir
}

# Rows that are spilled to a folder in memory would still count against the machine's.
first_on_disk <- function(usual, other, mounts) {
  is_fit <- function(folder) file.access(folder, 2L) == 0L && !is_in_memory(folder, mounts)
  if (!is_in_memory(usual, mounts)) {
    return(usual)
  }
  if (is_fit(other)) {
    return(other)
  }
  cache <- tools::R_user_dir("keyplyr", "cache")
  dir.create(cache, showWarnings = FALSE, recursive = TRUE)
  if (is_fit(cache)) cache else usual
}

# Each line of `mounts` has a device, a folder and a type. A later one covers one in its place.
is_in_memory <- function(folder, mounts) {
  fields <- strsplit(as.character(mounts), " ", fixed = TRUE, useBytes = TRUE)
  folder <- gsub(" ", "\\040", normalizePath(folder, mustWork = FALSE), fixed = TRUE)
  points <- sub("/?$", "/", vapply(fields, `[`, "", 2L), useBytes = TRUE)
  lengths <- nchar(points, "bytes") * startsWith(paste0(folder, "/"), points)
  innermost <- utils::tail(fields[lengths == max(lengths, 1L)], 1L)
  any(vapply(innermost, `[`, "", 3L) %in% c("tmpfs", "ramfs", "devtmpfs"))
}

option_flag <- function(name, default, call) {
  value <- getOption(name, default)
  check_bool(value, arg = name, call = call)
  value
}

option_int64_as_double <- function(call) {
  choices <- c("integer64", "double")
  match_choice(getOption("keyplyr.int64", choices), choices, "keyplyr.int64", call) == "double"
}

option_progress <- function(call) {
  is_knitting <- isTRUE(getOption("knitr.in.progress"))
  option_flag("keyplyr.progress", is_interactive() || cli::is_dynamic_tty(), call) && !is_knitting
}
