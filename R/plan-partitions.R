#' Cut a table into key ranges of about equal size
#'
#' @description
#' Finds the keys that divide a grouped table into `n` shares, reading as little as it can. The
#' engine plans its threads and the tasks of [run_on()] in the same way.
#'
#' For a key that is stored in parquet, it starts from the bounds of each file. It goes down to row
#' groups, then to the page index and last to the key column, but only in the pieces that straddle
#' a split whose place is still too uncertain. A larger `theta` never reads more.
#'
#' @details
#' Ranges are of the first key column, in the order of [dplyr::group_by()]: text by its bytes, and
#' a factor by its levels. Missing keys are in the last range. A key is never cut, so a key with
#' more than a share of the rows leaves fewer than `n` ranges.
#'
#' Row groups and pages that a filter rules out are not counted. Those that it leaves count in
#' full, unless the whole key column has to be read. Statistics leave out `NaN`, so such keys count
#' as if they were within the bounds of their piece.
#'
#' The whole key column is read and sorted once, and the answer is exact, for a data frame, a CSV
#' file, a computed key, a summary, a join, a factor, and row groups that aren't sorted within and
#' whose statistics are too coarse.
#'
#' @param x A grouped lazy table.
#' @param n The number of ranges wanted.
#' @param theta How far a split may be from its ideal place, as a fraction of one share. `1` is
#'   quick and rough. `0` puts each split at the nearest edge of a key.
#' @returns A tibble of up to `n` rows, with the columns `lower` (included), `upper` (excluded),
#'   each `NA` at an open end, and `rows`, an estimate. A bound need not be a key of the table.
#'
#'   The attribute `"read"` is a list that says what was consulted: `row_groups` whose statistics
#'   were used, `index_bytes` of page index, and `key_rows`, the values of the key column.
#' @export
#' @examples
#' events <- data.frame(person = rep(1:1000, times = rep(c(1, 9), each = 500)))
#' ranges <- as_keyplyr(events) |>
#'   dplyr::group_by(person) |>
#'   plan_partitions(4)
#' ranges
#' str(attr(ranges, "read"))
plan_partitions <- function(x, n, theta = 0.1) {
  call <- current_env()
  check_lazy(x)
  check_number(n, min = 1, max = 1e5, whole = TRUE)
  check_number(theta, min = 0)
  if (length(x$groups) == 0L) {
    abort_keyplyr(
      c("{.arg x} must be grouped.", i = "Name its key with {.fn group_by}."), "argument"
    )
  }
  name <- x$groups[[1]]
  key <- keep_columns(dplyr::ungroup(x), name, "key")
  ptype <- table_ptype(key)$key
  if (is.factor(ptype)) {
    key <- dplyr::mutate(key, key = as.integer(.data$key))
  }
  reply <- run_query(
    key, "plan_partitions",
    n = n, theta = theta, int64_as_double = option_int64_as_double(call), call = call
  )
  found <- reply$value
  splits <- from_storage(reply$vectors, found$keys, call)$key
  if (is.factor(ptype)) {
    splits <- vctrs::vec_restore(splits, ptype)
  }
  # NA stands for an open end, so the missing keys can't have a range of their own.
  is_known <- !vctrs::vec_detect_missing(splits)
  splits <- vctrs::vec_slice(splits, is_known)
  below <- cummax(round(as.double(unlist(found$below))[is_known]))
  at <- vctrs::vec_seq_along(splits)
  ranges <- tibble::tibble(
    lower = vctrs::vec_slice(splits, c(NA_integer_, at)),
    upper = vctrs::vec_slice(splits, c(at, NA_integer_)),
    rows = diff(c(0, below, found$rows))
  )
  attr(ranges, "read") <- found$read[c("row_groups", "index_bytes", "key_rows")]
  ranges
}
