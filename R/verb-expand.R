# Every combination of some values, and the rows that a table lacks.

# nolint start: object_name_linter.

#' Make a lazy table's missing rows explicit
#'
#' @description
#' `expand()` gives every combination of some values, within each group. `complete()` joins those
#' to the table. Both are lazy, and read the table once for each argument that uses its columns, so
#' [compute()][compute.keyplyr_tbl] a table that is costly to make.
#'
#' Each argument can be:
#' * a column or an expression, for its distinct values, or for all the levels of a factor;
#' * a vector or a table that uses no column, such as `month = 1:12` or `id = people$id`;
#' * `nesting()` of columns, for the combinations that occur, or `crossing()` of any of these;
#' * `full_seq(x, period)`;
#' * `a:b` or `seq()` between aggregates, such as `seq(min(day), max(day), by = "month")`.
#'
#' Text is sorted by its bytes. On large tables, a row that is in no combination stays beside its
#' key, as in [a join][keyplyr-joins], where tidyr puts it last.
#'
#' @param data A lazy table.
#' @param ... The values to combine.
#' @param fill,explicit As in [tidyr::complete()].
#' @param .name_repair As in [tidyr::expand()].
#' @returns A lazy table with the groups of `data`. `complete()` keeps a window order of columns,
#'   and `expand()` ends it.
#' @name keyplyr-complete
#' @examplesIf rlang::is_installed("tidyr")
#' pay <- as_keyplyr(data.frame(id = c(1, 1, 2), month = c(1, 3, 2), gross = c(5, 6, 7)))
#' pay |> tidyr::complete(id, month = 1:3, fill = list(gross = 0)) |> dplyr::collect()
#' pay |>
#'   dplyr::group_by(id) |>
#'   tidyr::complete(month = tidyr::full_seq(month, 1)) |>
#'   dplyr::collect()
#' @exportS3Method tidyr::complete
complete.keyplyr_tbl <- function(data, ..., fill = list(), explicit = TRUE) {
  call <- current_env()
  check_bool(explicit)
  # To tidyr, a group with no other column is one row.
  if (length(data$groups) > 0L && all(column_names(data) %in% data$groups)) {
    data <- distinct(data)
  }
  data <- without_arranged(data)
  labels <- order_labels(data, call)
  grid <- combinations(data, capture_dots(...), "check_unique", call)
  keys <- column_names(grid)
  for (name in setdiff(keys, column_names(data))) {
    abort_keyplyr("Can't complete {.code {name}}: the table has no such column.", "column")
  }
  is_old <- spare_names(data, "old")
  x <- add_steps(ungroup(data), list(derive_step(is_old, expr_literal(TRUE))), call)
  if (length(keys) > 0L) {
    # tidyr joins each group without its keys, so they have no part in the names of the result.
    own <- setdiff(column_names(x), data$groups)
    names <- with_suffix(own, setdiff(keys, data$groups), ".y")[!own %in% keys]
    x <- join_alike(full_join, grid, x, keys)
    x <- keep_columns(x, column_names(x), c(keys, names))
  }
  if (length(data$groups) > 0L) {
    # A row that is in no combination comes last in its group.
    by_key <- step("order", over = list(keys = I(enc2utf8(data$groups))))
    x <- add_steps(x, list(regroup_step(data$groups, list()), by_key), call)
  }
  is_new <- if (!explicit) expr_call("is.na", expr_column(is_old))
  x <- replace_missing(x, fill[!names2(fill) %in% data$groups], is_new, "fill", call)
  hidden <- vapply(data$order, `[[`, "", "name")
  x <- add_steps(x, derive_steps(hidden, lapply(labels, expr_column)), call)
  x[c("order", "warn_ties")] <- list(data$order, data$warn_ties)
  keep_columns(with_windows(x, data), setdiff(column_names(x), is_old))
}

#' @rdname keyplyr-complete
#' @exportS3Method tidyr::expand
expand.keyplyr_tbl <- function(data, ..., .name_repair = "check_unique") {
  x <- combinations(data, capture_dots(...), .name_repair, current_env())
  x[c("groups", "keeps_empty")] <- list(data$groups, data$keeps_empty)
  x
}

# nolint end

# The keys and every combination of the values, in order, as a table with no groups.
combinations <- function(x, quos, repair, call) {
  check_not_rowwise(x, "expand", call)
  x["frame"] <- list(NULL)
  keys <- x$groups
  sets <- value_sets(x, quos, call)
  has_keys <- vapply(sets, inherits, NA, "keyplyr_tbl")
  grid <- if (!isTRUE(has_keys[1]) && (length(keys) > 0L || length(sets) == 0L)) key_table(x, call)
  names <- keys
  for (set in sets) {
    by <- if (is.data.frame(set)) character() else keys
    set <- as_lazy(set, "...", call)
    own <- column_names(set)[seq_along(column_names(set)) > length(by)]
    # Until they are repaired, two sets' names may be the same.
    spare <- paste0(spare_names(x, "set"), "_", length(names) + seq_along(own), recycle0 = TRUE)
    set <- keep_columns(set, c(by, own), c(by, spare))
    grid <- if (is.null(grid)) set else join_alike(inner_join, grid, set, by)
    names <- c(names, own)
  }
  reshaped(grid, column_names(grid), repaired_names(names, repair, call), call)
}

# For each argument, a data frame of its values, or a lazy table of each key's. Both are in order.
value_sets <- function(x, quos, call) {
  scope <- window_scope(x, x$groups, call)
  sets <- list()
  for (at in seq_along(quos)) {
    quo <- resolve(quos[[at]])
    for (name in intersect(all.vars(quo), names2(quos)[seq_len(at - 1L)])) {
      abort_keyplyr(
        "Can't use {.code {name}}, which an earlier argument made.", "unsupported", call = call
      )
    }
    sets <- c(sets, if (!needs_engine(quo, scope)) {
      given_set(x, quos[at], call)
    } else if (quo_is_call(quo, "crossing", ns = c("", "tidyr"))) {
      value_sets(x, call_arguments(quo), call)
    } else {
      list(column_set(x, quo, names2(quos)[[at]], scope))
    })
  }
  sets
}

# The same for an argument that uses none of the table's columns, in a list of at most one.
given_set <- function(x, argument, call) {
  values <- with_error_class(
    crossing(!!!grid_arguments(argument, TRUE, call)$sets), "argument", call
  )
  if (is_lazy(values) && length(x$groups) > 0L) {
    check_column_names(c(x$groups, column_names(values)), call)
    values <- cross_join(key_table(x, call), values)
  }
  list(values)[length(values) > 0L]
}

column_set <- function(x, quo, name, scope) {
  call <- scope$call
  is_named <- nzchar(name)
  name <- if (is_named) name else default_name(quo)
  check_column_names(c(x$groups, name), call)
  if (quo_is_call(quo, "full_seq", ns = c("", "tidyr"))) {
    return(full_sequence(x, quo, name, scope))
  }
  if (quo_is_call(quo, c(":", "seq", "seq.Date", "seq.int", "seq_len"), ns = c("", "base"))) {
    return(key_sequence(x, sequence_arguments(quo, scope), name))
  }
  is_nesting <- !is_named && quo_is_call(quo, c("nesting", "tibble", "data.frame"))
  if (quo_is_call(quo, "unique", n = 1L, ns = c("", "base"))) {
    quo <- call_arguments(quo)[[1]]
  }
  quos <- if (is_nesting) call_arguments(quo) else set_names(list(quo), name)
  computed <- computed_columns(x, quos, call)
  check_column_names(c(x$groups, computed$names), call)
  found <- sorted_values(computed$table, computed$names, call)
  if (is_nesting || !is.factor(table_ptype(found)[[name]])) {
    return(found)
  }
  with_levels(found, if (length(x$groups) > 0L) key_table(x, call), call)
}

# Each key's distinct rows of some columns, in order. To tidyr, `NA` and `NaN` are distinct but tie,
# so they stay as they first appeared.
sorted_values <- function(x, names, call) {
  keys <- x$groups
  columns <- c(keys, names)
  if (!any(vapply(table_ptype(x)[names], is_bare_double, NA))) {
    return(key_values(x, columns, call))
  }
  order <- lapply(enc2utf8(names), function(name) list(name = name))
  steps <- list(
    step("distinct", keys = I(enc2utf8(columns)), is_grouped = length(keys) > 0L),
    step("order", over = list(keys = I(enc2utf8(keys)), order = order)),
    regroup_step(keys, order)
  )
  add_steps(keep_columns(ungroup(x), columns), steps, call)
}
