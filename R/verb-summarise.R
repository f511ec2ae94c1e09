# One row for each key.

#' @importFrom dplyr summarise
#' @export
summarise.keyplyr_tbl <- function(.data, ..., .by = NULL, .groups = NULL) {
  call <- current_env()
  x <- group_for_verb(.data, enquo(.by), call)
  groups <- groups_after_summary(.data$groups, .groups, call)
  quos <- capture_dots(...)
  warn_of_misspelt(quos, c(".by", ".groups"), x)
  x <- with_empty_groups(x, function(x) summarise_by(x, quos, call), call)
  x$groups <- groups
  if (identical(.groups, "rowwise")) rowwise(ungroup(x), tidyselect::all_of(groups)) else x
}

# A verb takes a misspelt argument for a new column, as dplyr's does. A name is suspect if it has
# a leading dot or an option's value, and is nearly that of one of the verb's `arguments`.
warn_of_misspelt <- function(quos, arguments, x) {
  bare <- function(name) sub("(s|ed)$", "", gsub("[._]", "", tolower(name)))
  for (name in setdiff(names2(quos), "")) {
    distance <- utils::adist(bare(name), bare(arguments))[1, ]
    is_option <- startsWith(name, ".") || is_option_value(quo_get_expr(quos[[name]]))
    is_same_word <- distance == 0 & (is_option | name == "by")
    meant <- arguments[is_same_word | (startsWith(name, ".") & distance == 1)]
    if (length(meant) > 0L && !name %in% column_names(x)) {
      warn_keyplyr(
        c("{.arg {name}} is taken for a column.", i = "Did you mean {.arg {meant[[1]]}}?"),
        "argument"
      )
    }
  }
}

is_option_value <- function(code) {
  is_bool(code) || is_string(code, c("drop", "drop_last", "keep", "input", "warn"))
}

groups_after_summary <- function(groups, choice, call) {
  choices <- c("drop_last", "drop", "keep", "rowwise")
  choice <- match_choice(choice %||% "drop_last", choices, ".groups", call)
  switch(choice, drop_last = groups[-length(groups)], drop = character(), groups)
}

summarise_by <- function(x, quos, call) {
  summarised(x, summary_scope(x, quos, call))
}

# A later aggregate may mix an earlier result with the rows, as in `sum(x - m)`. Such results,
# `by_row`, are also made for every row, and finding another one starts the translation again. R's
# work is not done twice: after any, the rows look such results up in the summary so far.
#
# In a summary of matches a group may be empty, and the columns `singles` are one value for each.
summary_scope <- function(x, quos, call, by_row = character(), singles = NULL) {
  x["frame"] <- list(NULL)
  scope <- window_scope(x, x$groups, call)
  scope$is_summary <- TRUE
  scope$rows <- x
  scope$may_be_empty <- length(x$groups) == 0L || !is.null(singles)
  scope$earlier <- scope$in_rows <- singles
  windows <- scope$windows
  windows$calls <- lapply(set_names(scope$earlier), call_spec, fn = fn_spec("first"))
  windows$result_columns <- set_names(x$schema, schema_names(x$schema))[singles]
  for (at in seq_along(quos)) {
    before <- scope
    before$windows <- env_clone(scope$windows)
    scope <- translate_argument(quos[at], scope, translator = summary_expr, function(exprs, quos) {
      with_results(compact(exprs), quos[names2(quos) %in% by_row], scope, before)
    })
    if (length(scope$lacking) > 0L) {
      return(summary_scope(x, quos, call, c(by_row, scope$lacking), singles))
    }
  }
  scope
}

# The scope with one argument's results, none of which sees the others. Those whose code is in
# `by_row` are made for every row too, and are then `in_rows`. With no such code, R had a hand.
# If the rows turn out to need earlier results, it is unfinished, and says which are `lacking`.
with_results <- function(exprs, by_row, scope, before) {
  check_column_names(c(intersect(scope$rows$groups, scope$columns), names2(exprs)), scope$call)
  scope$has_run_r <- scope$has_run_r || is.null(by_row)
  if (any(names(exprs) %in% scope$earlier)) {
    exprs <- lapply(exprs, after_summary, scope)
  }
  copies <- lapply(by_row, function(quo) {
    as_column(translate(quo, row_scope(scope)), scope, copy = TRUE, in_order = FALSE)
  })
  lapply(derive_steps(names2(copies), lapply(copies, expr_column)), gather, scope = scope)
  lapply(derive_steps(names2(exprs), exprs), gather, scope = scope, into = "after")

  windows <- scope$windows
  count <- length(before$windows$steps)
  read <- columns_in(windows$steps[seq_along(windows$steps) > count])
  lacking <- setdiff(intersect(read, scope$earlier), scope$in_rows)
  if (length(lacking) > 0L && !scope$has_run_r) {
    scope$lacking <- lacking
    return(scope)
  }
  if (length(lacking) > 0L) {
    keys <- set_names(as.character(scope$over$keys))
    look_up <- look_up_step(summarised(scope$rows, before), keys, lacking, lacking)
    windows$steps <- append(windows$steps, list(step("order", over = scope$over), look_up), count)
  }
  scope$in_rows <- c(setdiff(c(scope$in_rows, lacking), names(exprs)), names(copies))
  scope$earlier <- union(scope$earlier, names(exprs))
  scope$columns <- union(scope$columns, names(exprs))
  # A later `across()` chooses from the table's columns and the results so far.
  results <- checked_results(scope, before$windows)
  schema <- c(results[c(scope$rows$groups, scope$earlier)], scope$rows$schema)
  scope$table$schema <- unname(schema[!duplicated(schema_names(schema))])
  scope
}

summary_step <- function(calls, scope, groups = NULL) {
  step(
    "summarise",
    names = I(names2(calls)), calls = unname(calls), over = scope$over,
    by_first_row = is_by_first_row(groups)
  )
}

summarised <- function(x, scope) {
  x["frame"] <- list(NULL)
  windows <- scope$windows
  summary <- summary_step(windows$calls, scope, x$groups)
  made <- seq_len(length(x$steps) + length(windows$steps) + 1L)
  x <- add_steps(x, c(windows$steps, list(summary), windows$after), scope$call)
  keys <- by_first_row(as.character(scope$over$keys), is_by_first_row(x$groups))
  x$summary <- list(steps = x$steps[made], keys = keys)
  x[c("order", "warn_ties")] <- list(list(), TRUE)
  keep_columns(x, c(x$groups, scope$earlier))
}

# Checks what has been gathered since the windows were as `before`, and no more, and gives the
# summary's columns by name. The windows keep those, and the columns of the rows, for the next time.
checked_results <- function(scope, before) {
  windows <- scope$windows
  since <- function(part) windows[[part]][seq_along(windows[[part]]) > length(before[[part]])]
  extended <- function(columns, steps) {
    steps <- stand_ins(steps)
    is_named <- names(columns) %in% rapply(steps, identity, c("character", "AsIs"), how = "unlist")
    made <- describe(unname(columns[is_named]), steps, scope$call, is_part = TRUE)
    replace(columns, schema_names(made), made)
  }
  rows <- windows$row_columns %||% set_names(scope$rows$schema, schema_names(scope$rows$schema))
  rows <- windows$row_columns <- extended(rows, since("steps"))
  calls <- since("calls")
  made <- extended(rows, list(summary_step(calls, scope)))[c(scope$rows$groups, names(calls))]
  results <- replace(windows$result_columns %||% list(), names(made), made)
  windows$result_columns <- extended(results, since("after"))
}

# An expression of aggregates, keys and the earlier results.
summary_expr <- function(quo, scope) {
  expr <- translate(quo, scope)
  loose <- setdiff(intersect(columns_in(expr), scope$columns), c(scope$table$groups, scope$earlier))
  if (length(loose) > 0L) {
    scope$translating <- quo_get_expr(quo)
    stop_untranslated(scope, paste0(
      "A summary needs one value for each key. Put `", loose[[1]], "` inside an aggregate."
    ))
  }
  with_chosen_units(expr, scope)
}

#' @importFrom dplyr tally
#' @export
tally.keyplyr_tbl <- function(x, wt = NULL, sort = FALSE, name = NULL) {
  count_rows(x, enquo(wt), sort, name, x$groups[-length(x$groups)], current_env())
}

#' @importFrom dplyr count
#' @export
count.keyplyr_tbl <- function(x, ..., wt = NULL, sort = FALSE, name = NULL,
                              .drop = group_by_drop_default(x)) {
  warn_of_misspelt(capture_dots(...), c("wt", "sort", "name", ".drop"), x)
  counted <- group_by(x, ..., .add = TRUE, .drop = .drop)
  if (...length() == 0L && has_emptied_groups(x)) {
    counted <- with_groups_of(counted, x, TRUE)
  }
  counted <- count_rows(counted, enquo(wt), sort, name, x$groups, current_env())
  counted$keeps_empty <- x$keeps_empty
  counted
}

#' @importFrom dplyr add_count
#' @export
add_count.keyplyr_tbl <- function(x, ..., wt = NULL, sort = FALSE, name = NULL, .drop = TRUE) {
  check_bool(sort)
  check_bool(.drop)
  warn_of_misspelt(capture_dots(...), c("wt", "sort", "name"), x)
  counted <- group_by(x, ..., .add = TRUE)
  counted["frame"] <- list(NULL)
  size <- count_expression(enquo(wt), name, column_names(counted), current_env())
  counted <- with_windows(mutate(counted, !!!size), x)
  if (sort) arrange(counted, dplyr::desc(!!sym(names(size)))) else counted
}

count_rows <- function(x, wt, sort, name, groups, call) {
  check_bool(sort, call = call)
  size <- count_expression(wt, name, x$groups, call)
  x <- with_empty_groups(x, function(x) summarise_by(x, size, call), call)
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
  warn_of_misspelt(quos, ".keep_all", .data)
  computed <- computed_columns(without_windows(.data), quos, current_env())
  x <- with_windows(computed$table, .data)
  columns <- column_names(x)
  keys <- union(setdiff(x$groups, computed$names), computed$names)
  keys <- if (length(quos) == 0L) columns else keys
  shown <- if (.keep_all) columns else keys
  first_rows <- step("distinct", keys = I(enc2utf8(keys)), is_grouped = length(x$groups) > 0L)
  # A window order that is in force goes before the order in which rows come out.
  in_order <- if (length(x$groups) == 0L && length(x$order) > 0L) {
    list(step("order", over = grouping(x)))
  }
  with_groups_of(keep_columns(add_steps(x, c(in_order, list(first_rows)), current_env()), shown), x)
}
