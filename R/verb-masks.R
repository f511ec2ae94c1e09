# dplyr's and tidyr's functions of several tables. They aren't generic, so keyplyr has functions of
# the same names.

#' Stack or cross tables, some of which are lazy
#'
#' @description
#' These stand in for [dplyr::bind_rows()], [tidyr::crossing()] and [tidyr::expand_grid()], which
#' can't be taught about lazy tables. Attach keyplyr after dplyr and tidyr, or write `keyplyr::`
#' before the name. Given no lazy table, each calls the function that it stands in for.
#'
#' `bind_rows()` is [bind_tables()]. `expand_grid()` gives every combination of the rows of its
#' arguments, and `crossing()` does so with each argument's distinct rows, in order.
#'
#' purrr's `map_dfr()` and `list_rbind()` can't stack lazy tables: use `map()` and `bind_rows()`.
#'
#' @param ... Lazy tables, and whatever else the original takes. A lazy table can't be named in
#'   `crossing()` or `expand_grid()`, but these can read [its column][keyplyr-r-code], as in
#'   `id = people$id`.
#' @param .id,.name_repair,.vary As in the original.
#' @returns A lazy table if any argument is one or reads one's column, and otherwise what the
#'   original gives.
#' @export
#' @examples
#' people <- as_keyplyr(data.frame(id = c(2, 1, 2)))
#' bind_rows(people, data.frame(id = 3, new = TRUE)) |> dplyr::collect()
#' if (requireNamespace("tidyr", quietly = TRUE)) {
#'   crossing(people, year = 2020:2021) |> dplyr::collect()
#' }
bind_rows <- function(..., .id = NULL) {
  tables <- list2(...)
  if (!any(vapply(flat_tables(tables), is_lazy, NA))) {
    return(dplyr::bind_rows(!!!tables, .id = .id))
  }
  # A named vector, or a named list of them, is a row or some columns.
  as_table <- function(it) {
    has_tables <- any(vapply(flat_tables(list(it)), \(it) is_lazy(it) || is.data.frame(it), NA))
    if (has_tables || is.null(it)) it else dplyr::bind_rows(it)
  }
  bind_tables(!!!lapply(tables, as_table), .id = .id)
}

#' @rdname bind_rows
#' @export
crossing <- function(..., .name_repair = "check_unique") {
  call <- current_env()
  given <- grid_arguments(enquos(..., .ignore_empty = "all"), TRUE, call)
  sets <- given$sets
  if (!given$is_lazy) {
    return(tidyr::crossing(!!!sets, .name_repair = .name_repair))
  }
  lazy_grid(sets, tidyr::crossing, .name_repair, call, function(x) {
    sorted_values(x, column_names(x), call)
  })
}

#' @rdname bind_rows
#' @export
expand_grid <- function(..., .name_repair = "check_unique", .vary = "slowest") {
  given <- grid_arguments(enquos(..., .ignore_empty = "all"), FALSE, current_env())
  sets <- given$sets
  if (!given$is_lazy) {
    return(tidyr::expand_grid(!!!sets, .name_repair = .name_repair, .vary = .vary))
  }
  is_reversed <- match_choice(.vary, c("slowest", "fastest")) == "fastest"
  lazy_grid(sets, tidyr::expand_grid, .name_repair, current_env(), identity, is_reversed)
}

# The arguments' values as `sets`, and whether any `is_lazy` or reads a lazy table's column. As in
# tidyr, each sees those before it, and a vector is named for its code.
grid_arguments <- function(quos, is_distinct, call) {
  sets <- list()
  reads_lazy <- FALSE
  for (at in seq_along(quos)) {
    earlier <- do.call(c, c(list(list()), lapply(seq_along(sets), function(at) {
      is_spliced <- is.data.frame(sets[[at]]) && !nzchar(names(sets)[[at]])
      if (is_spliced) as.list(sets[[at]]) else if (!is_lazy(sets[[at]])) sets[at]
    })))
    earlier <- earlier[!duplicated(names(earlier), fromLast = TRUE)]
    value <- try_fetch(eval_tidy(quos[[at]], earlier), keyplyr_error_unsupported = function(cause) {
      reads_lazy <<- TRUE
      scope <- new_scope(columns = names(earlier), call = call)
      # A later argument may line up with this one.
      is_used <- any(unlist(lapply(quos[-seq_len(at)], free_names)) == names(quos)[[at]])
      column <- if (is_distinct && !is_used) other_column(quos[[at]], scope)
      if (!is.null(column)) {
        return(pulled_values(column, TRUE, call))
      }
      eval_tidy(with_other_values(quos[[at]], scope), earlier)
    })
    name <- names(quos)[[at]]
    if (!nzchar(name) && !is.data.frame(value) && !is_lazy(value)) {
      name <- default_name(quos[[at]])
    }
    sets <- c(sets, compact(set_names(list(value), name)))
  }
  list(sets = sets, is_lazy = reads_lazy || any(vapply(sets, is_lazy, NA)))
}

# The rows that `of_lazy()` or `of_others()` makes of each of the `sets`, in every combination.
lazy_grid <- function(sets, of_others, repair, call, of_lazy, is_reversed = FALSE) {
  tables <- lapply(seq_along(sets), function(at) {
    if (!is_lazy(sets[[at]])) {
      values <- with_error_class(inject(of_others(!!!sets[at])), "argument", call)
      return(as_lazy(values, "...", call))
    }
    if (nzchar(names(sets)[[at]])) {
      abort_keyplyr("A lazy table in {.arg ...} can't be named.", "unsupported", call = call)
    }
    of_lazy(ungroup(sets[[at]]))
  })
  names <- lapply(tables, column_names)
  # Until they are repaired, two sets' names may be the same.
  spare <- Map(\(own, at) spare_names(tables[[at]], paste0("set", at, "_"), length(own)),
               names, seq_along(names))
  tables <- Map(keep_columns, tables, names, spare)
  grid <- Reduce(cross_join, if (is_reversed) rev(tables) else tables)
  reshaped(grid, unlist(spare), repaired_names(unlist(names), repair, call), call)
}
