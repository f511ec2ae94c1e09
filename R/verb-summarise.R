# One row for each key.

#' @importFrom dplyr summarise
#' @export
summarise.keyplyr_tbl <- function(.data, ..., .by = NULL, .groups = NULL) {
  x <- group_for_verb(.data, enquo(.by), current_env())
  groups <- groups_after_summary(.data$groups, .groups, current_env())
  x <- summarise_by(x, enquos(..., .ignore_empty = "all"), current_env())
  x$groups <- groups
  x
}

groups_after_summary <- function(groups, choice, call) {
  choice <- match_choice(choice %||% "drop_last", c("drop_last", "drop", "keep"), ".groups", call)
  switch(choice, drop_last = groups[-length(groups)], drop = character(), keep = groups)
}

summarise_by <- function(x, quos, call) {
  x["frame"] <- list(NULL)
  scope <- window_scope(x, x$groups, call)
  scope$is_summary <- TRUE
  results <- list()
  for (at in seq_along(quos)) {
    set <- expand_across(quos[at], x, setdiff(column_names(x), names(results)), call)
    check_column_names(c(x$groups, names2(set)), call)
    exprs <- lapply(set, summary_expr, scope, names(results))
    # A later aggregate may mix this result with the rows, as in `sum(x - m)`.
    by_row <- set[intersect(names(set), needed_by_row(quos[-seq_len(at)]))]
    by_row <- lapply(by_row, function(quo) {
      as_column(translate(quo, row_scope(scope)), scope, copy = TRUE, in_order = FALSE)
    })
    for (name in names(by_row)) {
      gather(scope, derive_step(name, expr_column(by_row[[name]])))
    }
    results <- c(results, exprs)
    scope$columns <- union(scope$columns, names(set))
  }
  calls <- scope$windows$calls
  summary <- step("summarise", names = I(names2(calls)), calls = unname(calls), over = scope$over)
  derived <- unname(Map(derive_step, names2(results), results))
  x <- add_steps(x, c(scope$windows$steps, list(summary), derived), call)
  x[c("order", "warn_ties")] <- list(list(), TRUE)
  keep_columns(x, c(x$groups, unique(names(results))))
}

# The names that these summaries read on each row: in an aggregate, or through a result that is.
needed_by_row <- function(quos) {
  needed <- character()
  for (at in rev(seq_along(quos))) {
    is_read <- length(needed) > 0L && names2(quos)[[at]] %in% c(needed, "")
    code <- quo_squash(quos[[at]])
    needed <- c(needed, if (is_read) mentioned_names(code) else aggregated_names(code))
  }
  needed
}

mentioned_names <- function(code) {
  if (is_symbol(code) || is.character(code)) {
    return(as.character(code))
  }
  if (is_call(code)) unlist(lapply(Filter(Negate(is_missing), as.list(code)), mentioned_names))
}

# The names that stand inside a call to an aggregate.
aggregated_names <- function(code) {
  code <- if (is_quosure(code)) quo_squash(code) else code
  if (!is_call(code)) {
    return(character())
  }
  if (is_call(code, names(c(aggregate_translations(), pick_translations())))) {
    return(mentioned_names(code))
  }
  unlist(lapply(Filter(Negate(is_missing), as.list(code)), aggregated_names))
}

# An expression of aggregates, keys and the `earlier` results.
summary_expr <- function(quo, scope, earlier) {
  before <- length(scope$windows$steps)
  expr <- translate(quo, scope)
  loose <- setdiff(columns_in(expr), c(names(scope$windows$calls), scope$table$groups, earlier))
  if (length(loose) > 0L) {
    abort_keyplyr(
      c(
        "{.code {as_label(quo)}} must give one value for each key.",
        i = "Put {.code {loose[[1]]}} inside an aggregate, such as {.fn first} or {.fn sum}."
      ),
      "unsupported",
      call = scope$call
    )
  }
  for (new in scope$windows$steps[seq_along(scope$windows$steps) > before]) {
    read <- columns_in(new)
    if (length(read) > 0L && all(read %in% earlier)) {
      abort_keyplyr(
        c(
          "Can't aggregate {.code {read[[1]]}}, which this summary has already made one value.",
          i = "Give the earlier result another name."
        ),
        "unsupported",
        call = scope$call
      )
    }
  }
  expr
}

#' @importFrom dplyr tally
#' @export
tally.keyplyr_tbl <- function(x, wt = NULL, sort = FALSE, name = NULL) {
  count_rows(x, enquo(wt), sort, name, x$groups[-length(x$groups)], current_env())
}

#' @importFrom dplyr count
#' @export
count.keyplyr_tbl <- function(x, ..., wt = NULL, sort = FALSE, name = NULL, .drop = TRUE) {
  check_drop(.drop)
  count_rows(group_by(x, ..., .add = TRUE), enquo(wt), sort, name, x$groups, current_env())
}

#' @importFrom dplyr add_count
#' @export
add_count.keyplyr_tbl <- function(x, ..., wt = NULL, sort = FALSE, name = NULL, .drop = TRUE) {
  check_bool(sort)
  counted <- group_by(x, ..., .add = TRUE)
  counted["frame"] <- list(NULL)
  size <- count_expression(enquo(wt), name, column_names(counted), current_env())
  counted <- with_windows(mutate(counted, !!!size), x)
  if (sort) arrange(counted, dplyr::desc(!!sym(names(size)))) else counted
}

count_rows <- function(x, wt, sort, name, groups, call) {
  check_bool(sort, call = call)
  size <- count_expression(wt, name, x$groups, call)
  x <- summarise_by(x, size, call)
  x$groups <- groups
  if (sort) arrange(x, dplyr::desc(!!sym(names(size)))) else x
}

count_expression <- function(wt, name, taken, call) {
  if (is.null(name)) {
    name <- "n"
    while (name %in% taken) name <- paste0(name, "n")
  }
  check_string(name, call = call)
  set_names(
    list(if (quo_is_null(wt)) quo(dplyr::n()) else quo(base::sum(!!wt, na.rm = TRUE))), name
  )
}

#' @importFrom dplyr distinct
#' @export
distinct.keyplyr_tbl <- function(.data, ..., .keep_all = FALSE) {
  check_bool(.keep_all)
  quos <- enquos(..., .ignore_empty = "all")
  computed <- computed_columns(without_windows(.data), quos, current_env())
  x <- with_windows(computed$table, .data)
  columns <- column_names(x)
  keys <- union(setdiff(x$groups, computed$names), computed$names)
  keys <- if (length(quos) == 0L) columns else keys
  shown <- if (.keep_all) columns else keys
  # Each key's first row, put back in the order in which they came.
  place <- hidden_name("_place")
  carried <- c(setdiff(shown, keys), vapply(x$order, `[[`, "", "name"), place)
  calls <- lapply(carried, function(name) list(`function` = fn_spec("first"), args = I(name)))
  steps <- list(
    step("number", name = place),
    step("summarise", names = I(carried), calls = calls, over = list(keys = I(keys))),
    step("filter", expr = is_known(expr_column(place))),
    step("sort", by = list(list(name = place)))
  )
  keep_columns(add_steps(x, steps, current_env()), shown)
}
