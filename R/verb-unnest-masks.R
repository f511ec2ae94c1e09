# tidyr's other functions for list columns. They aren't generic, so keyplyr has functions of the
# same names.

#' Take list and data-frame columns apart, or make lists
#'
#' @description
#' tidyr's functions of these names take only data frames. These take a lazy table too, and pass
#' anything else to tidyr. If tidyr is attached after keyplyr it masks them, so write
#' `keyplyr::unnest_longer()`.
#'
#' They [run in R][keyplyr-r-code] when they are called, on the chosen columns alone. `chop()` takes
#' whole keys, and the others some rows at a time. But `unnest_longer()` and `unnest_wider()` need a
#' whole column to fit `keyplyr.memory` if they have a `transform`, or if the list's elements have
#' names or differ in type.
#'
#' @param data A lazy table or a data frame.
#' @param ... The other arguments of [tidyr::unnest_longer()], [tidyr::unnest_wider()],
#'   [tidyr::unchop()], [tidyr::unpack()] or [tidyr::chop()].
#' @returns A table of the same kind as `data`.
#' @export
#' @examplesIf rlang::is_installed("tidyr")
#' claims <- as_keyplyr(data.frame(id = 1:2, codes = c("E11;I10", "J45")))
#' lists <- dplyr::mutate(claims, codes = strsplit(codes, ";"))
#' lists |> unnest_longer(codes, indices_to = "place") |> dplyr::collect()
#' lists |> unnest_wider(codes, names_sep = "_") |> dplyr::collect()
unnest_longer <- function(data, ...) {
  if (!is_lazy(data)) {
    return(tidyr::unnest_longer(data, ...))
  }
  unnested_by_tidyr(data, "unnest_longer", enquos(...), caller_env(), current_env())
}

#' @rdname unnest_longer
#' @export
unnest_wider <- function(data, ...) {
  if (!is_lazy(data)) {
    return(tidyr::unnest_wider(data, ...))
  }
  unnested_by_tidyr(data, "unnest_wider", enquos(...), caller_env(), current_env())
}

#' @rdname unnest_longer
#' @export
unchop <- function(data, ...) {
  if (!is_lazy(data)) {
    return(tidyr::unchop(data, ...))
  }
  unnested_by_tidyr(data, "unchop", enquos(...), caller_env(), current_env())
}

#' @rdname unnest_longer
#' @export
unpack <- function(data, ...) {
  if (!is_lazy(data)) {
    return(tidyr::unpack(data, ...))
  }
  unnested_by_tidyr(data, "unpack", enquos(...), caller_env(), current_env())
}

#' @rdname unnest_longer
#' @export
chop <- function(data, ...) {
  if (!is_lazy(data)) {
    return(tidyr::chop(data, ...))
  }
  call <- current_env()
  given <- tidyr_arguments(data, "chop", enquos(...), call)
  keys <- setdiff(column_names(data), given$cols)
  inner <- lapply(set_names(given$cols), set_names)
  as_list <- function(tables, ptype) vctrs::new_list_of(lapply(tables, `[[`, 1L), ptype[[1]])
  x <- nested(without_rowwise(data), by_first_row(keys), inner, as_list, call, "chop")
  x$groups <- if (is_rowwise(data)) character() else intersect(data$groups, keys)
  x
}

# The `cols` that the arguments of a verb of tidyr's choose, and the values of its other `options`.
tidyr_arguments <- function(x, verb, quos, call) {
  fn <- getExportedValue("tidyr", verb)
  given <- with_error_class(match.call(fn, call2(verb, data = NULL, !!!quos)), "argument", call)
  given <- as.list(given)[-1]
  selection <- names(formals(fn))[[2]]
  if (!all(names2(given) %in% names(formals(fn)))) {
    abort_keyplyr("{.fn {verb}} has no use for some of these arguments.", "argument", call = call)
  }
  if (is.null(given[[selection]])) {
    abort_keyplyr("{.arg {selection}} must be given.", "argument", call = call)
  }
  options <- lapply(given[setdiff(names(given), c("data", selection))], eval_tidy)
  list(cols = chosen_names(x, given[[selection]], call), options = options)
}

unnested_by_tidyr <- function(x, verb, quos, env, call) {
  x <- if (is_rowwise(x)) ungroup(x) else x
  given <- tidyr_arguments(x, verb, quos, call)
  cols <- given$cols
  options <- given$options
  repair <- options$names_repair %||% "check_unique"
  if (verb != "unchop") {
    options$names_repair <- "minimal"
  }
  # A mark before each of `cols` shows where the columns that are made of it start.
  marks <- hidden_name("_mark", seq_along(cols))
  expand <- function(rows) {
    marked <- set_names(c(rep(list(logical(nrow(rows))), length(cols)), rows[cols]), c(marks, cols))
    others <- rows[setdiff(names(rows), cols)]
    marked <- tibble::new_tibble(c(others, marked[c(rbind(marks, cols))]), nrow = nrow(rows))
    made <- inject(getExportedValue("tidyr", verb)(marked, tidyselect::all_of(cols), !!!options))
    is_mark <- names(made) %in% marks
    packed <- lapply(seq_along(cols), function(at) made[cumsum(is_mark) == at & !is_mark])
    tibble::new_tibble(c(made[names(others)], set_names(packed, cols)), nrow = nrow(made))
  }
  # Whether there are indices, and whether a list is simplified, depend on all of its elements.
  is_irregular <- any(vapply(cols, function(col) holds_objects(column_type(x, col)), NA))
  needs_all <- startsWith(verb, "unnest") && (is_irregular || !is.null(options$transform))
  unnested(x, cols, expand, verb, NULL, repair, env, call, needs_all)
}
