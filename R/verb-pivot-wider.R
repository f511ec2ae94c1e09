# From rows to columns.

max_wide_columns <- 2000L

# nolint start: object_name_linter, object_length_linter, object_usage_linter.

#' Pivot a lazy table
#'
#' @description
#' tidyr's pivots, with its columns, names, types and order of rows. `spread()` and `gather()` work
#' too.
#'
#' `pivot_wider()` runs one query when it is called, to learn the new names, and refuses to make
#' more than 2,000 columns. If the table is costly to make, [compute()][compute.keyplyr_tbl] it
#' first. Like a summary, it ends the window order. `pivot_longer()` streams.
#'
#' @section Differences from tidyr:
#' * Two rows for one cell fail the run with `keyplyr_error_value`, where tidyr makes list columns.
#'   Say how to combine them with `values_fn`.
#' * `values_fn`, `unused_fn` and `values_transform` must be functions that keyplyr can translate.
#'
#' @param data A lazy table.
#' @param ... Must be empty.
#' @param id_cols,id_expand,names_from,names_glue,names_sort,names_vary,names_expand As in
#'   [tidyr::pivot_wider()].
#' @param values_from,values_fill,values_fn,unused_fn As in [tidyr::pivot_wider()].
#' @param cols,cols_vary,names_to,names_pattern,names_ptypes,names_transform As in
#'   [tidyr::pivot_longer()].
#' @param values_to,values_drop_na,values_ptypes,values_transform As in [tidyr::pivot_longer()].
#' @param names_prefix,names_sep,names_repair As in tidyr.
#' @returns A lazy table.
#' @name keyplyr-pivots
#' @examplesIf rlang::is_installed("tidyr")
#' pay <- data.frame(id = c(1, 1, 1, 2), month = c(1, 1, 2, 2), gross = c(5, 6, 7, 8))
#' wide <- as_keyplyr(pay) |>
#'   tidyr::pivot_wider(
#'     names_from = month, names_prefix = "m", values_from = gross, values_fn = sum, values_fill = 0
#'   )
#' dplyr::collect(wide)
#' wide |> tidyr::pivot_longer(!id, names_to = "month") |> dplyr::collect()
#' @exportS3Method tidyr::pivot_wider
pivot_wider.keyplyr_tbl <- function(data, ..., id_cols = NULL, id_expand = FALSE,
                                    names_from = "name", names_prefix = "", names_sep = "_",
                                    names_glue = NULL, names_sort = FALSE, names_vary = "fastest",
                                    names_expand = FALSE, names_repair = "check_unique",
                                    values_from = "value", values_fill = NULL, values_fn = NULL,
                                    unused_fn = NULL) {
  call <- current_env()
  id_cols <- enquo(id_cols)
  # Older scripts give `id_cols` by position.
  if (quo_is_null(id_cols) && identical(names(capture_dots(...)), "")) {
    id_cols <- capture_dots(...)[[1]]
  } else {
    check_no_dots(...)
  }
  check_bool(id_expand)
  check_bool(names_sort)
  check_bool(names_expand)
  keys <- chosen_names(data, enquo(names_from), call, allow_empty = FALSE)
  values <- chosen_names(data, enquo(values_from), call, allow_empty = FALSE)
  others <- setdiff(column_names(data), c(keys, values))
  ids <- if (quo_is_null(id_cols)) others else chosen_names(data, id_cols, call, c(keys, values))
  fills <- for_each_column(values_fill, values, "values_fill", call)
  fns <- for_each_column(values_fn, values, "values_fn", call)
  unused_fns <- for_each_column(unused_fn, setdiff(others, ids), "unused_fn", call)

  x <- without_windows(data)
  cells <- cell_table(x, ids, keys, values, fns, call)
  found <- wide_names(x, keys, names_sort, names_expand, length(values), call)
  found[setdiff(values, keys)] <- list(rep(NA, nrow(found)))
  spec <- with_error_class(kind = "argument", call = call, tidyr::build_wider_spec(
    found,
    names_from = tidyselect::all_of(keys), values_from = tidyselect::all_of(values),
    names_prefix = names_prefix, names_sep = names_sep, names_glue = names_glue,
    names_sort = names_sort, names_vary = names_vary, names_expand = names_expand
  ))
  made <- spare_names(x, "wide", nrow(spec))
  wide <- widen(cells, ids, spec, made, values, fills, call)
  if (id_expand && length(ids) > 0L) {
    fills <- Filter(Negate(is.null), set_names(fills[spec$.value], made))
    wide <- complete.keyplyr_tbl(wide, !!!syms(ids), fill = fills, explicit = FALSE)
    x <- if (length(unused_fns) > 0L) complete.keyplyr_tbl(x, !!!syms(ids))
  }
  if (length(unused_fns) > 0L) {
    wide <- join_alike(left_join, wide, summary_by(x, ids, unused_fns, call), ids)
  }
  wide$groups <- data$groups
  names <- repaired_names(c(ids, spec$.name, names(unused_fns)), names_repair, call)
  reshaped(wide, c(ids, made, names(unused_fns)), names, call)
}

#' @exportS3Method tidyr::spread
spread.keyplyr_tbl <- function(data, key, value, fill = NA, convert = FALSE, drop = TRUE,
                               sep = NULL) {
  call <- current_env()
  check_bool(convert)
  check_bool(drop)
  key <- pulled_name(data, enquo(key), call)
  value <- pulled_name(data, enquo(value), call)
  ids <- setdiff(column_names(data), c(key, value))
  wide <- pivot_wider.keyplyr_tbl(
    data,
    names_from = !!key, values_from = !!value, names_sort = TRUE, names_expand = !drop,
    id_expand = !drop, names_prefix = if (is.null(sep)) "" else paste0(key, sep)
  )
  if (is.null(sep)) {
    names(wide) <- replace(column_names(wide), column_names(wide) == "NA", "<NA>")
  }
  made <- setdiff(column_names(wide), ids)
  is_factor <- vapply(table_ptype(wide), is.factor, NA)
  cells <- lapply(made, function(name) {
    cell <- if (convert) column_text(name) else expr_column(name)
    if (is_na(fill)) {
      return(cell)
    }
    # The fill widens a column's type, as an assignment would, unless it is a factor.
    keeps_type <- !convert && is_factor[[name]]
    value <- fill_value(if (convert) as.character(fill) else fill, "fill", call)
    expr_call(if (keeps_type) "replace_na" else "coalesce", cell, value)
  })
  wide <- add_steps(wide, c(derive_steps(made, cells), list(sort_step(ids))), call)
  if (convert) converted(wide, made, call) else wide
}

# nolint end

# The distinct rows of `keys`, as a tibble in the order in which they first appear.
wide_names <- function(x, keys, is_sorted, expands, values, call) {
  found <- if (is_sorted || expands) key_values(x, keys, call) else distinct(x, !!!syms(keys))
  found <- collect_rows(head(keep_columns(found, keys), max_wide_columns + 1L), call)
  choices <- function(key) vctrs::vec_unique_count(c(levels(key), as.vector(key)))
  size <- if (expands) prod(vapply(found, choices, 0L)) else nrow(found)
  advice <- "Use {.fn filter} to keep fewer values of {.arg names_from}, or leave the table long."
  check_width(size * values, advice, call)
  found
}

check_width <- function(columns, advice, call) {
  if (columns > max_wide_columns) {
    abort_keyplyr(
      c("Can't make more than {big_number(max_wide_columns)} columns.", i = advice), "limit",
      call = call
    )
  }
}

# A summary of each column that `fns` names, by its function.
summary_by <- function(x, keys, fns, call, more = list()) {
  x$groups <- keys
  quos <- Map(function(fn, name) function_of_column(fn, name, call), fns, names(fns))
  ungroup(summarise_by(x, c(more, quos), call))
}
