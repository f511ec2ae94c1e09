#' What the last query did
#'
#' Reports on the last query that finished in this session: how it put its rows in order, how much
#' it read, and the time and memory that it took.
#'
#' @returns `NULL` if there is none. Otherwise a list:
#'
#' * `strategy`: `"stream"`, `"merge"` or `"bucket"` for each input that was put in key order:
#'   see the [terms][keyplyr-package].
#' * `rows_read`, `rows_out`: the rows taken from the sources, and those in the result. In a
#'   refresh, the saved states that it reads are sources too.
#' * `row_groups_read`, `row_groups_skipped`: the parquet row groups that were read, and those
#'   that statistics ruled out.
#' * `bytes_spilled`: the bytes written under `keyplyr.temp_dir`.
#' * `peak_memory`: the most bytes that the engine held at once, a collected result included.
#' * `ties`: the rows equal to the row before in both key and window order. For a slice, only
#'   those that tie with a row that it looks at.
#' * `missing_keys`: the rows with a missing value in the key of a window, a summary or an as-of
#'   join's `x`.
#' * `seconds`: the time in the engine.
#' * `refresh`, `refresh_reason`: only after [refresh_parquet()], what it did and why it was no
#'   cheaper. `rows_out` are then the rows that it added to the result.
#'
#' With several keyed steps, `ties` and `missing_keys` are those of the step that met most.
#' Printing a table is not a run. Rows that another package takes from an Arrow stream are not
#' counted.
#' @seealso [explain()][explain.keyplyr_tbl] for the strategy before a run.
#' @export
#' @examples
#' as_keyplyr(mtcars) |> dplyr::count(cyl) |> dplyr::collect()
#' str(last_run())
last_run <- function() {
  the$last_run
}

record_run <- function(state) {
  as_count <- function(x) if (x <= .Machine$integer.max) as.integer(x) else x
  counts <- function(...) lapply(state$report[c(...)], as_count)
  the$last_run <- c(
    list(strategy = as.character(unlist(state$outcome$strategy))),
    counts("rows_read", "rows_out", "row_groups_read", "row_groups_skipped"),
    list(bytes_spilled = state$report$bytes_spilled, peak_memory = state$peak_memory),
    counts("ties", "missing_keys"),
    list(seconds = state$seconds)
  )
}
