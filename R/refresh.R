#' Bring a result up to date from the new files alone
#'
#' @description
#' `refresh_parquet()` makes the folder `path` hold the result of `x`, with the rows and order that
#' [sink_parquet()] would give, and does only the work that changed inputs call for. Run the same
#' script again after each delivery: see `vignette("refresh")`.
#'
#' @section What a refresh does:
#' Beside the result it saves a little state for each key, such as its last row or its totals so
#' far, and new rows go on from that. `last_run()$refresh` says what was done, and
#' `last_run()$refresh_reason` why it was no cheaper. So does [explain()][explain.keyplyr_tbl], on
#' the result or the pipeline.
#'
#' | `refresh` | When | Work |
#' |---|---|---|
#' | `"current"` | No input has changed | None |
#' | `"increment"` | New files come last, and follow each key's state | Only those files |
#' | `"keys"` | A recent file changed or went | The files since the checkpoint before it |
#' | `"keys"` | Up to 10,000 keys have late rows | The new files, and all rows of those keys |
#' | `"keys"` | A table changed that is read only by steps run on a whole summary | Those steps |
#' | `"full"` | Anything else | Everything |
#'
#' A row is late if its window order puts it before a row that its key already had. If many are,
#' the refresh goes back to an earlier checkpoint. There are up to four: the present one, the one
#' before, and two older. Running keys again rewrites each file of the result that holds one. It
#' needs every step to be by that key, the result to be in its order, and no step to see in what
#' order different keys' groups first appeared in a `.by` summary; otherwise the run is full.
#'
#' @section What goes on from saved state:
#' Any chain of these, over files that a `scan_*()` function reads, or a
#' [clustered table][cluster_parquet]:
#'
#' * Row-wise verbs, `arrange()` and `distinct()`.
#' * Left, inner, semi and anti joins to a table that hasn't changed.
#' * `lag()`, [lag_time()], `row_number()`, `consecutive_id()`, `first()`, `cumsum()` and its kin,
#'   `tidyr::fill()` downwards, and frames that look back a limited way or hold a running value of
#'   an aggregate below other than `n_distinct()`.
#' * `accumulate()`, `reduce()` and `Reduce()` [in the engine][keyplyr-state], going forward.
#' * [switches()], [spells()] and [washout()].
#' * An [asof_join()] that looks back, whose second table may grow too.
#' * Summaries with `n()`, `sum()`, `prod()`, `mean()`, `var()`, `sd()`, `cov()`, `cor()`, `min()`,
#'   `max()`, `any()`, `all()`, `first()`, `last()`, `paste(collapse = )` and `n_distinct()`.
#'   Others, such as `median()`, if a key is a date or is computed, and new rows make only new
#'   groups.
#' * Any steps at all after such a summary, which are run on the whole of it if need be. The
#'   `values_fn` of `tidyr::pivot_wider()` counts as a summary.
#'
#' A step that looks forward, or at all of a key's rows, makes every change a full run. With
#' [code that runs in R][keyplyr-r-code], which can't be compared with the last run's, every refresh
#' is.
#'
#' New rows are added to the result as new files. It is written anew, from the states, if a
#' summary's groups change, or if it is sorted in descending order or by a column that it lacks.
#' Sums and means are saved with their rounding error, so they end as a rebuild's do. Products,
#' variances and correlations agree to within rounding. Warnings, such as of ties, are for the rows
#' that were run.
#'
#' @section What counts as a change:
#' Another pipeline, time zone or argument here; other columns or types in an input; or other bytes
#' in a file. A file is read through if its size, times, footer or first and last 16 KiB differ from
#' last time. So one that was only touched, copied, or renamed within its place is unchanged, and
#' a parquet file with no rows is passed over.
#'
#' A CSV file also counts as changed if other files alter how it is read, as when one is the first
#' to show a decimal mark.
#'
#' A clustered table may be reclustered between refreshes, provided that the version last read is
#' not vacuumed until after the next.
#'
#' @section The folder:
#' It changes in one commit, so a refresh that fails or is killed leaves the earlier result, and
#' refreshes of one folder take turns. Read it with [scan_parquet()]; arrow and DuckDB see the same
#' rows in another order. A lazy table that was opened before a refresh may need opening again.
#'
#' A file of the result whose size, times or ends have changed is read through. If it is damaged or
#' missing, the run is full.
#'
#' The states stay inside the folder. They hold keys and values that the result may not show, so
#' only the user who saved them can read them. Users outside the folder's group can't list them
#' either, and should give other packages the files `path/*.parquet`. The states are only a cache:
#' if they are missing, damaged, another user's or from another version of keyplyr, the run is full.
#' [keyplyr-cluster-format] describes what is stored.
#'
#' @inheritParams sink_parquet
#' @param path A folder that is new, empty, or was made by `refresh_parquet()`. Any other is
#'   refused. So is one whose files `x` would read when it is next scanned.
#' @returns A scan of the result, invisibly.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' pay <- tempfile()
#' dir.create(pay)
#' result <- tempfile()
#' for (month in 1:3) {
#'   rows <- as_keyplyr(data.frame(person = 1:2, month = month, gross = 100 * month + 1:2))
#'   sink_parquet(rows, file.path(pay, paste0(month, ".parquet")))
#'   scan_parquet(pay) |>
#'     group_by(person) |>
#'     window_order(month) |>
#'     mutate(so_far = cumsum(gross)) |>
#'     refresh_parquet(result)
#'   print(unlist(last_run()[c("refresh", "refresh_reason")]))
#' }
#' scan_parquet(result)
#' unlink(c(pay, result), recursive = TRUE)
refresh_parquet <- function(x, path, ...,
                            compression = c("snappy", "zstd", "gzip", "uncompressed"),
                            row_group_rows = 2^20, file_rows = 2^24) {
  call <- current_env()
  check_lazy(x)
  path <- table_path(path, call)
  check_no_dots(...)
  options <- write_options(x, compression, row_group_rows, file_rows, call)
  request <- list(query = table_query(for_files(x, call)), path = path, options = options)
  done <- engine_for(x, "cluster", refresh = request, .output = path, call = call)
  the$last_run[c("refresh", "refresh_reason")] <- done[c("mode", "reason")]
  result <- open_clustered(path, call)
  the$last_refresh <- c(done, list(queries = c(query_digest(x), query_digest(result))))
  invisible(result)
}

query_digest <- function(x) {
  hash(whole_query(x))
}

# What `explain()` says of the last refresh, if `x` is its pipeline or a refreshed result.
refresh_lines <- function(x, call) {
  done <- the$last_refresh
  if (is.null(done) || !query_digest(x) %in% done$queries) {
    manifest <- x$source[["parquet"]]$snapshot$manifest
    done <- if (!is.null(manifest)) engine("cluster", note = list(manifest = manifest), call = call)
  }
  if (!is.null(done)) paste0("Last refresh: ", done$mode, ". ", done$reason)
}
