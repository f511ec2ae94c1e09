#' @section Where to start:
#' * `vignette("keyplyr", "keyplyr")` opens a folder and asks about each key.
#' * `vignette("study", "keyplyr")` takes a study from a delivery to a table and a plot.
#' * `vignette("cohort", "keyplyr")` takes a new-user cohort from claims to a Cox model.
#' * `vignette("dbplyr", "keyplyr")` says what changes when a script is ported.
#' * [keyplyr-translations] lists every verb and function, and the differences from dplyr.
#'
#' @section Terms:
#' * A *lazy table* is a query that hasn't run. [scan_parquet()], [scan_csv()] and [as_keyplyr()]
#'   make one, verbs add steps to it, and [collect()][collect.keyplyr_tbl] or [sink_parquet()] runs
#'   it.
#' * The *key* is the columns of `group_by()` or `.by`. "A key" is also one group, such as a person.
#' * The *window order* is the order of each key's rows, which [window_order()] sets. The *panel
#'   verbs* [switches()], [spells()] and [washout()] need one.
#' * The *strategy* is how a query gets its rows in key order: `"stream"` if they are so already,
#'   `"merge"` if they form several sorted runs, and otherwise `"bucket"`, a sort.
#' * The *budget* is the memory that a query may use: see [keyplyr-options]. What doesn't fit
#'   *spills* to temporary files.
#' * A *clustered table* is a parquet folder that stays sorted as it grows: see [cluster_parquet()].
#'   It has nothing to do with the cluster of machines in [run_on()].
#' @keywords internal
#' @import rlang
#' @useDynLib keyplyr, .registration = TRUE
"_PACKAGE"

# What the package remembers within a session.
the <- new.env(parent = emptyenv())

# Methods for packages that keyplyr doesn't need are registered when those are loaded.
.onLoad <- function(libname, pkgname) {
  the$process <- Sys.getpid()
  the$text_bytes <- 0
  vctrs::s3_register("tidyr::fill", "keyplyr_tbl", fill_keyplyr)
  register_refusals()
  register_haven_methods()
}
