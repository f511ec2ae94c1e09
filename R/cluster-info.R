#' How well parquet files are clustered by a key
#'
#' @description
#' Reads the footers of any parquet table, and no rows, to see how the key ranges of its row groups
#' overlap. Each row group that has rows is a *partition*.
#'
#' * Its *width* is the number of other partitions whose range overlaps its own.
#' * Its *depth* is the greatest number of partitions, itself included, that cover one point of its
#'   range. That is about how many a look-up of one key reads, and how many a query merges at once.
#'
#' Ranges that only touch at an end don't overlap, so a sorted table has depth 1 and width 0.
#' `print()` says what the figures mean for a query, and `plot()` draws the ranges above the depth.
#' Neither shows a key's value unless you ask.
#'
#' @details
#' Statistics describe one column at a time, so the figures are for the first column of `by`. Text
#' and factors are compared by their bytes, and missing values come last. Writers shorten the
#' bounds of long text, which can make ranges seem to overlap. Footers can't show whether the rows
#' within a row group are in order.
#'
#' @param x A path as in [scan_parquet()], or a scan, which may be grouped but not filtered. For
#'   the methods, the result of `clustering_info()`.
#' @param by <[`tidy-select`][dplyr::dplyr_tidy_select]> The key. By default, the scan's groups or
#'   else the key of a [clustered table][cluster_parquet].
#' @param show_values Whether to label the plot's axis with keys. It otherwise shows only their
#'   order.
#' @param ... Not used: `plot()` warns of any that is given.
#' @returns A list:
#'
#' * `by`: the column that was measured.
#' * `partitions`: the number of row groups.
#' * `no_statistics`: how many of them have no statistics for the key. The other figures leave those
#'   out, and are `NA` if none is left.
#' * `average_depth`, `max_depth`, `average_width`.
#' * `runs`: the ascending runs that the row groups form in input order.
#' * `histogram`: a tibble of the number of `partitions` at each `depth`.
#' * `levels`: a tibble with each `level` of a clustered table, its `files`, `partitions`, `rows`
#'   and `bytes`, and its own `average_depth`. Other tables are all at level 0.
#' * `row_groups`: a tibble with each one's `file`, `level`, `rows`, `depth` and `width`, and its
#'   `lower` and `upper` ends as ranks among all the ends.
#' @seealso [recluster()] to reduce the depth.
#' @export
#' @examples
#' pay <- function(week) as_keyplyr(data.frame(person = (week * 20):200, week = week))
#' path <- tempfile()
#' cluster_parquet(pay(1), path, by = person, row_group_rows = 50)
#' append_parquet(pay(2), path)
#' info <- clustering_info(path)
#' info
#' plot(info)
#' unlink(path, recursive = TRUE)
clustering_info <- function(x, by) {
  call <- current_env()
  x <- plain_scan(x, call)
  source <- x$source$parquet
  by <- enquo(by)
  usual <- c(x$groups, source$snapshot$by)
  by <- if (quo_is_missing(by) && length(usual) > 0L) quo(tidyselect::all_of(usual[[1]])) else by
  by <- stored_name(x, key_columns(x, by, call)[[1]], call)
  # A bound is only a label, however R holds it.
  reply <- suppressWarnings(
    engine("cluster", info = list(source = source, column = by), call = call),
    classes = "keyplyr_warning_precision"
  )
  found <- reply$value$info
  field <- function(name) vapply(found[[name]], function(value) value %||% NA_real_, 0)
  files <- field("file") + 1
  groups <- tibble::tibble(
    file = vapply(source$files, `[[`, "", "path")[files], level = as.integer(field("level")),
    rows = field("rows"), depth = as.integer(field("depth")), width = as.integer(field("width")),
    lower = as.integer(field("lower") + 1), upper = as.integer(field("upper") + 1)
  )
  bytes <- vapply(source$files, `[[`, 0, "bytes")[files]
  depths <- vctrs::vec_count(groups$depth[!is.na(groups$depth)], sort = "key")
  info <- list(
    by = by, partitions = nrow(groups), no_statistics = sum(is.na(groups$depth)),
    average_depth = known_mean(groups$depth),
    max_depth = if (nrow(depths) > 0L) max(depths$key) else NA_integer_,
    average_width = known_mean(groups$width), runs = as.integer(found$runs),
    histogram = tibble::tibble(depth = depths$key, partitions = depths$count),
    levels = level_summary(groups, bytes, field("level_depth")), row_groups = groups
  )
  # In an environment, so that `str()` doesn't show them.
  keys <- new_environment(list(bounds = from_storage(reply$vectors, reply$value$bounds, call)))
  structure(
    info,
    class = "keyplyr_clustering", keys = keys, table_key = source$snapshot$by[[1]],
    is_factor = is.factor(table_ptype(new_lazy(x$source, source$schema))[[by]])
  )
}

plain_scan <- function(x, call) {
  if (is.character(x)) {
    check_strings(x, call = call)
    return(open_parquet(path.expand(x), call))
  }
  if (!inherits(x, "keyplyr_tbl") || is.null(x$source[["parquet"]])) {
    stop_argument(x, "a path or a table from `scan_parquet()`", "x", call)
  }
  x
}

# The files' own name for a column, through steps that leave the rows and that column as they are.
stored_name <- function(x, name, call) {
  for (step in rev(x$steps)) {
    if (!is.null(step[["select"]])) {
      name <- step$select$from[[match(name, step$select$names)]]
    } else if (is.null(step[["derive"]]) || step$derive$name == name) {
      name <- step[["derive"]]$expr[["column"]]
    }
    if (is.null(name)) {
      message <- c(
        "{.arg x} must have the rows and the key of its files.",
        i = "To measure the result of a query, write it with {.fn sink_parquet} first."
      )
      abort_keyplyr(message, "argument", call = call)
    }
  }
  name
}

known_mean <- function(x) {
  if (all(is.na(x))) NA_real_ else mean(x, na.rm = TRUE)
}

# `bytes` is the size of each row group's file, and `depths` its depth within its level.
level_summary <- function(groups, bytes, depths) {
  levels <- vctrs::vec_locate_sorted_groups(groups$level)
  each <- function(values, summary) vapply(levels$loc, function(at) summary(values[at]), 0)
  is_first <- !duplicated(groups$file)
  tibble::tibble(
    level = levels$key, files = as.integer(each(is_first, sum)), partitions = lengths(levels$loc),
    rows = each(groups$rows, sum), bytes = each(bytes * is_first, sum),
    average_depth = each(depths, known_mean)
  )
}

#' @rdname clustering_info
#' @export
print.keyplyr_clustering <- function(x, ...) {
  lines <- c(
    cli::pluralize(
      "Clustering by `{x$by}`: {x$partitions} row group{?s} in {sum(x$levels$files)} file{?s}"
    ),
    if (!is.na(x$max_depth)) {
      sprintf(
        "Average depth %s (greatest %d), average width %s",
        round(x$average_depth, 2), x$max_depth, round(x$average_width, 2)
      )
    },
    strwrap(paste("*", clustering_advice(x), recycle0 = TRUE), exdent = 2)
  )
  writeLines(lines)
  if (!is.null(attr(x, "table_key")) && x$partitions > 0L) {
    writeLines(format(x$levels, n = Inf)[-c(1, 3)])
  }
  invisible(x)
}

clustering_advice <- function(x) {
  unknown <- if (x$no_statistics > 0L) {
    cli::pluralize(
      "{x$no_statistics} row group{?s} {?has/have} no statistics for the key, and {?is/are} left ",
      "out of the figures. Every look-up reads {?it/them}."
    )
  }
  if (is.na(x$max_depth)) {
    return(unknown)
  }
  is_table <- identical(attr(x, "table_key"), x$by)
  remedy <- "would make it one sorted run."
  strategy <- if (x$runs == 1L) "stream" else paste("merge", x$runs, "runs")
  c(
    cli::pluralize("A look-up of one key reads about {round(x$average_depth)} row group{?s}."),
    paste0(
      "Queries by this key ", strategy,
      if (!is_table) " if each row group is sorted by it, and otherwise sort", "."
    ),
    if (attr(x, "is_factor")) "They sort if its levels aren't in the order of their text.",
    if (x$runs > 1L) paste(if (is_table) "`recluster()`" else "`cluster_parquet()`", remedy),
    unknown
  )
}
