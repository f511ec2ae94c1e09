# List columns of tables, made and taken apart in R.

# nolint start: object_name_linter.

#' @exportS3Method tidyr::nest
nest.keyplyr_tbl <- function(.data, ..., .by = NULL, .key = NULL, .names_sep = NULL) {
  call <- current_env()
  by <- enquo(.by)
  chosen <- lapply(capture_dots(...), function(quo) chosen_names(.data, quo, call))
  chosen <- lapply(chosen, function(names) quo(tidyselect::all_of(!!names)))
  by <- if (!quo_is_null(by)) quo(tidyselect::all_of(!!chosen_names(.data, by, call)))
  # tidyr nests a row that holds the columns' names.
  names <- tibble::new_tibble(as.list(set_names(column_names(.data))), nrow = 1L)
  names <- dplyr::grouped_df(names, .data$groups)
  nesting <- expr(tidyr::nest(names, !!!chosen, .by = !!by, .key = .key, .names_sep = .names_sep))
  shape <- selecting(eval(nesting), call)
  inner <- lapply(Filter(is.list, ungroup(shape)), function(tables) unlist(tables[[1]]))
  keys <- by_first_row(setdiff(names(shape), names(inner)))
  x <- nested(without_rowwise(.data), keys, inner, plain_list, call)
  x$groups <- intersect(.data$groups, keys)
  x
}

#' @importFrom dplyr group_nest
#' @export
group_nest.keyplyr_tbl <- function(.tbl, ..., .key = "data", keep = FALSE) {
  check_string(.key)
  check_bool(keep)
  x <- if (...length() > 0L && length(.tbl$groups) == 0L) group_by(.tbl, ...) else .tbl
  if (!group_by_drop_default(x) || is_rowwise(x)) {
    stop_no_method("group_nest", "It needs groups that have rows: use {.code .drop = TRUE}.")
  }
  inner <- set_names(list(set_names(setdiff(column_names(x), if (!keep) x$groups))), .key)
  as_list <- if (length(x$groups) > 0L) vctrs::new_list_of else plain_list
  ungroup(nested(x, x$groups, inner, as_list, current_env()))
}

#' @importFrom dplyr nest_by
#' @export
nest_by.keyplyr_tbl <- function(.data, ..., .key = "data", .keep = FALSE) {
  if (...length() > 0L && length(.data$groups) > 0L) {
    abort_keyplyr("Can't give columns to {.fn nest_by} on a table that is grouped.", "argument")
  }
  x <- if (...length() > 0L) group_by(.data, ...) else .data
  rowwise(group_nest(x, .key = .key, keep = .keep), tidyselect::all_of(x$groups))
}

#' @exportS3Method tidyr::unnest
unnest.keyplyr_tbl <- function(data, cols, ..., keep_empty = FALSE, ptype = NULL, names_sep = NULL,
                               names_repair = "check_unique") {
  call <- current_env()
  check_no_dots(...)
  check_bool(keep_empty)
  x <- without_rowwise(data)
  cols <- chosen_names(x, enquo(cols), call)
  unchopped <- function(rows) {
    tidyr::unchop(rows, tidyselect::all_of(cols), keep_empty = keep_empty, ptype = ptype)
  }
  unnested(x, cols, unchopped, "unnest", names_sep, names_repair, caller_env(), call)
}

# nolint end

# The table whose `cols` are replaced by what `expand(rows)` makes of them in R: each a vector, or a
# data frame to unpack. It must repeat the one other column to match. It gets some rows at a time,
# unless it `needs_all`.
unnested <- function(x, cols, expand, verb, names_sep, names_repair, env, call, needs_all = FALSE) {
  check_runs_in_r(verb, call)
  label <- paste0(verb, "()")
  before <- column_names(x)
  place <- spare_names(x, "place")
  scope <- window_scope(x, character(), call)
  scope$over <- list(keys = I(character()))
  numbered <- derive_step(place, expr_column(place_column(scope, quiet = TRUE)))
  x <- add_steps(x, c(scope$windows$steps, list(numbered)), call)

  # A column that comes from the table in `cols[at]` is stored as "at:name".
  work <- with_r_errors(label = label, reach = list(), scope = scope, function(rows) {
    rows <- with_bound_types(expand(rows), call)
    flat <- lapply(seq_along(cols), function(at) {
      values <- rows[[cols[[at]]]]
      if (!is.data.frame(values)) {
        return(set_names(list(values), at))
      }
      set_names(as.list(values), paste0(at, ":", names(values), recycle0 = TRUE))
    })
    tibble::new_tibble(c(rows[place], do.call(c, flat)), nrow = nrow(rows))
  })
  too_large <- function() {
    abort_keyplyr(
      c(
        "{.code {label}} needs all of {.code {cols}}, which doesn't fit {.code keyplyr.memory}.",
        i = "{.fn tidyr::unnest} takes some rows at a time."
      ),
      "memory",
      call = call
    )
  }
  lists <- keep_columns(x, c(cols, place))
  results <- map_pieces(lists, work, call, if (needs_all) place, too_large, list(env))
  results <- told_in_r(results, label, list(code = call2(verb)), where_in_r(scope, !needs_all))
  stored <- setdiff(column_names(results), place)
  made <- set_names(spare_names(x, "inner", length(stored)), stored)
  x <- keep_columns(x, setdiff(column_names(x), setdiff(cols, x$groups)))
  x <- join_results(x, results, set_names(place), made)

  # tidyr unpacks a row that holds the columns' names.
  shape <- as.list(set_names(before))
  shape[cols] <- lapply(seq_along(cols), function(at) {
    inner <- made[startsWith(stored, paste0(at, ":"))]
    inner <- set_names(as.list(inner), sub("^[0-9]+:", "", names(inner)))
    is_vector <- length(inner) == 0L && at %in% stored
    if (is_vector) made[[as.character(at)]] else tibble::new_tibble(inner, nrow = 1L)
  })
  shape <- with_error_class(kind = "column", call = call, tidyr::unpack(
    tibble::new_tibble(shape, nrow = 1L), tidyselect::all_of(cols),
    names_sep = names_sep, names_repair = names_repair
  ))
  reshaped(x, vapply(shape, identity, ""), names(shape), call)
}

check_runs_in_r <- function(verb, call) {
  if (!option_flag("keyplyr.run_in_r", TRUE, call)) {
    stop_untranslated(new_scope(translating = call2(verb), call = call), "It works on lists.")
  }
}

# A row for each of the `keys`, and for each of `inner` a list of tables. Those name their columns,
# by what they call them. `as_list(tables, ptype)` makes the list.
nested <- function(x, keys, inner, as_list, call, verb = "nest") {
  check_runs_in_r(verb, call)
  label <- paste0(verb, "()")
  check_column_names(c(keys, names(inner)), call)
  x$groups <- keys
  scope <- summary_scope(x, list(), call)
  work <- function(piece, quos) {
    rows <- ungroup(piece$data)
    sizes <- if (nrow(rows) > 0L || length(keys) == 0L) piece$sizes else integer()
    lists <- lapply(inner, function(columns) {
      table <- set_names(rows[columns], names2(columns))
      as_list(vctrs::vec_chop(table, sizes = sizes), vctrs::vec_ptype(table))
    })
    names(lists) <- paste0("list", seq_along(inner))
    tibble::new_tibble(c(key_rows(piece), lists), nrow = length(sizes))
  }
  code <- new_quosure(call2(list, !!!syms(unname(unlist(inner)))), base_env())
  results <- run_on_keys(list(code), scope, label, work)
  results <- told_in_r(results, label, list(code = call2(verb)), where_in_r(scope, FALSE))
  lists <- recalled(results, paste0("list", seq_along(inner)), scope)
  lapply(derive_steps(names(inner), lists), gather, scope = scope, into = "after")
  scope$earlier <- names(inner)
  summarised(x, scope)
}

plain_list <- function(tables, ptype) {
  tables
}
