#' Code that runs in R
#'
#' @description
#' Any R code can be used in a verb, and it means what it means in dplyr. What keyplyr
#' [translates][keyplyr-translations] runs in the engine. The rest runs in R, on the columns that it
#' names, and a `keyplyr_message_in_r` says so. [explain()][explain.keyplyr_tbl] shows it too.
#'
#' | The code is | R evaluates it on | When |
#' |---|---|---|
#' | Known to be row-wise: `qchisq()`, a pattern with look-around | Batches | The query runs |
#' | Row-wise, and random or a list: `runif(n())`, `map2()` | Batches | The verb is called |
#' | Anything else, if grouped or row-wise | Each whole key, in order | The verb is called |
#' | Anything else | The whole table | The verb is called |
#'
#' Code that runs when its verb is called runs once. Its results are kept, in temporary files if
#' they are large, so their type is known and every reading of the table gives the same values.
#' Filter first: a later `filter()` or `head()` saves R no work. Its warnings come at the verb, each
#' once.
#'
#' A key, or the whole table, must fit `keyplyr.memory` in the columns that the code names. If the
#' code is row-wise after all, say so with [in_r()], and it has no such limit. R uses one thread,
#' and costs about what dplyr does in memory.
#'
#' With `options(keyplyr.run_in_r = FALSE)`, such code is refused at the verb with a
#' `keyplyr_error_unsupported`, unless it is in `in_r()`. Use that to be sure that a script stays in
#' the engine.
#'
#' @section Random numbers:
#' They follow `set.seed()` at the time of the verb, and are drawn for each row or key as in dplyr,
#' but need not be dplyr's numbers.
#'
#' @section Lists:
#' A list column may hold any R objects, such as a model for each key. [tidyr::nest()],
#' [tidyr::unnest()], [dplyr::nest_by()], [dplyr::group_nest()], and [unnest_longer()] and its kin
#' run in R in the same way. A list whose elements are plain vectors or tibbles of one type can be
#' written to parquet. Any other lasts for the session, and only `collect()` and `pull()` give it
#' out.
#'
#' @section Another table's column:
#' In an expression, `other$column` reads a lazy table's column when the verb is called. An
#' aggregate of it, as in `max(other$day)`, runs in the engine. `%in%` and `unique()` read its
#' distinct values. What is read must fit the budget: for more, use a join.
#'
#' @section Limits:
#' * An error from R is shown only if it can't quote the data, or with
#'   `options(keyplyr.show_values = TRUE)`.
#' * R doesn't know of a [window_frame()], so only row-wise code can run there while one is set.
#' * `cur_group_rows()` is refused, and so is `cur_group_id()` inside a function.
#' * Code that keeps a state of its own, as with `<<-`, sees the keys in their sorted order.
#' * A refresh of such a query is always a full run.
#' @name keyplyr-r-code
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' cars <- as_keyplyr(mtcars)
#' cars |> summarise(slope = coef(lm(mpg ~ wt))[[2]], .by = cyl) |> collect()
#' cars |> count(cyl) |> mutate(least = qchisq(0.025, 2 * n) / 2) |> collect()
NULL

# The result of `finish(exprs, quos)` for the named expressions that one of a verb's arguments
# stands for, where `NULL` removes a column. `quos` is their code, or `NULL` if R has a hand in
# them. `argument` is a list of one, and `finish` must check their types.
translate_argument <- function(argument, scope, finish, translator = column_expr) {
  set <- NULL
  visible <- intersect(scope$columns, column_names(scope$table))
  whole <- attempt(scope, {
    set <- expand_across(argument, scope$table, visible, scope$call)
    finish(lapply(set, function(quo) if (!quo_is_null(quo)) translator(quo, scope)), set)
  })
  if (is.null(whole$refusal)) {
    return(whole$value)
  }
  quo <- argument[[1]]
  undotted <- with_own_table(quo, scope)
  if (!is.null(undotted) && !identical(undotted, quo)) {
    argument[[1]] <- undotted
    return(translate_argument(argument, scope, finish, translator))
  }
  is_spliced <- !nzchar(names2(argument))
  name <- if (is_spliced) default_name(quo) else names(argument)
  check_may_run(whole$refusal, quo, scope)
  exprs <- if (is_apart(set, quo, scope)) {
    translate_apart(set, quo, is_spliced && identical(set[[1]], quo), scope, translator)
  } else {
    r_columns(quo, name, scope, whole$refusal, is_spliced)
  }
  finish(exprs, NULL)
}

# The same for code that is one column.
translate_or_run <- function(quo, scope) {
  only <- function(exprs, quos) checked(exprs[[1]] %||% translate(quo(NULL), scope), scope)
  translate_argument(list(value = quo), scope, only, translate)
}

column_expr <- function(quo, scope) {
  with_chosen_units(translate(quo, scope), scope)
}

checked <- function(expr, scope) {
  if (is.null(expr[["column"]]) || length(scope$windows$steps) > 0L) {
    probe_table(list(expr), scope)
  }
  expr
}

# A value that is only sorted by, or tested, needs no units.
checked_column <- function(quo, scope, translator) {
  expr <- translator(quo, scope)
  checked(if (identical(translator, translate)) expr else expr_call("known_units", expr), scope)
  expr
}

# The `value` of code that translates, or the `refusal` that stopped it, after which nothing is left
# of what it gathered or said.
attempt <- function(scope, code) {
  undo <- checkpoint(scope)
  said <- list()
  hold <- function(condition) {
    said[[paste("said", conditionMessage(condition))]] <<- condition
    cnd_muffle(condition)
  }
  result <- tryCatch(
    list(value = withCallingHandlers(code, warning = hold, keyplyr_message = hold)),
    error = function(cause) list(refusal = cause)
  )
  of_data <- paste0("keyplyr_error_", c("io", "corrupt", "changed", "schema", "memory", "worker"))
  if (inherits(result$refusal, of_data) || isTRUE(result$refusal$is_final)) {
    stop(result$refusal)
  }
  if (!is.null(result$refusal)) {
    undo()
    return(result)
  }
  lapply(said, function(it) if (inherits(it, "warning")) warning(it) else message(it))
  result
}

# Evaluates code in which nothing may run in R but what is in `in_r()`.
without_r <- function(code) {
  with_options(code, keyplyr.run_in_r = FALSE)
}

# Raises the refusal again unless R may do better. One that isn't for want of a translation is
# usually the user's mistake, and is so if R objects to the code even when there are no rows.
check_may_run <- function(refusal, quo, scope) {
  if (!option_flag("keyplyr.run_in_r", TRUE, scope$call) && !isTRUE(refusal$is_asked)) {
    stop(refusal)
  }
  has_lists <- is_rowwise(scope$table) && any(vapply(table_ptype(scope$table), is.list, NA))
  if (has_lists || inherits(refusal, c("keyplyr_error_unsupported", "keyplyr_error_limit"))) {
    return()
  }
  x <- scope$table
  rows <- table_ptype(keep_columns(x, intersect(scope$columns, column_names(x))))
  code <- evaluable(list(quo), scope, character(), NULL)$quos[[1]]
  objection <- catch_cnd(key_results(list(data = rows), code), c("error", "warning"))
  is_nonsense <- inherits(refusal, "keyplyr_error_type") && !is_of_no_rows(objection)
  if (inherits(objection, "error") || (!is.null(objection) && is_nonsense)) {
    stop(refusal)
  }
}

is_of_no_rows <- function(warning) {
  !is.null(warning) && grepl("no non-missing arguments", conditionMessage(warning), fixed = TRUE)
}

# Whether R could evaluate each column of an argument alone.
is_apart <- function(set, quo, scope) {
  has_aliases <- function(quo) !is.null(attr(quo_get_env(quo), "keyplyr_aliases"))
  length(set) > 0L && !any(vapply(set, has_aliases, NA)) &&
    !".unpack" %in% names(quo_get_expr(resolve(quo))) &&
    (identical(set[[1]], quo) || !"cur_column" %in% code_reach(set, scope$columns)$context)
}

# Translates what can be of the columns in `set`. R works out the others in one pass.
translate_apart <- function(set, quo, is_spliced, scope, translator) {
  scope$sends_rows <- is.null(scope$table$remote) &&
    option_flag("keyplyr.run_in_r", TRUE, scope$call)
  tried <- lapply(set, function(quo) {
    if (!quo_is_null(quo)) attempt(scope, checked_column(quo, scope, translator))
  })
  exprs <- lapply(tried, `[[`, "value")
  refusals <- lapply(tried, `[[`, "refusal")
  at <- which(!vapply(refusals, is.null, NA))
  if (length(at) == 1L) {
    made <- in_parts(set[[at]], names(set)[[at]], is_spliced, refusals[[at]], scope, translator)
    return(append(exprs[-at], made, at - 1L))
  }
  if (length(at) > 1L) {
    together <- new_quosure(call2(vctrs::data_frame, !!!set[at]), base_env())
    made <- r_columns(together, "", scope, refusals[[at[[1]]]], TRUE, label = call_label(quo))
    exprs[at] <- unname(made[names(set)[at]])
  }
  exprs
}

# As `r_columns()`, but of a call such as `a + f(b)` only `f(b)` goes to R if that spares it a
# column, or the need for whole keys.
in_parts <- function(quo, name, is_spliced, refusal, scope, translator) {
  if (is_worth_parting(quo, scope, refusal)) {
    parted <- attempt(scope, checked_column(with_parts_run(quo, scope), scope, translator))
    if (is.null(parted$refusal)) {
      return(set_names(list(parted$value), name))
    }
    if (inherits(parted$refusal, c("keyplyr_error_argument", "keyplyr_error_column"))) {
      stop(parted$refusal)
    }
  }
  r_columns(quo, name, scope, refusal, is_spliced)
}

# The arguments of an element-wise call that can't be translated, each with its refusal.
refused_arguments <- function(quo, scope) {
  quo <- resolve(quo)
  if (!is_element_wise(quo, scope)) {
    return(list())
  }
  lapply(call_arguments(quo), function(argument) {
    if (needs_engine(argument, scope)) {
      undo <- checkpoint(scope)
      on.exit(undo())
      quietly_attempt(scope, checked(translate(argument, scope), scope))$refusal
    }
  })
}

quietly_attempt <- function(scope, code) {
  suppressMessages(suppressWarnings(attempt(scope, code)))
}

is_worth_parting <- function(quo, scope, refusal) {
  # Each level of the call is translated again to find them.
  is_short <- length(all.names(quo)) <= 200L && !any(all.names(quo) %in% control_words)
  parts <- if (is_short) refused_parts(quo, scope) else list(quo)
  if (identical(parts, list(quo))) {
    return(FALSE)
  }
  named <- function(quos) named_columns(quos, code_reach(quos, scope$columns), scope)
  is_row_wise <- function(quo) is_row_wise_code(quo, scope, refusal)
  has_frame(scope) || length(named(parts)) < length(named(list(quo))) ||
    (!is_row_wise(quo) && all(vapply(parts, is_row_wise, NA)))
}

refused_parts <- function(quo, scope) {
  at <- which(lengths(refused_arguments(quo, scope)) > 0L)
  if (length(at) == 0L) {
    return(list(quo))
  }
  do.call(c, lapply(unname(call_arguments(resolve(quo))[at]), refused_parts, scope))
}

with_parts_run <- function(quo, scope, refusal = NULL) {
  refusals <- refused_arguments(quo, scope)
  at <- which(lengths(refusals) > 0L)
  if (length(at) == 0L) {
    return(translated(r_columns(quo, "part", scope, refusal, is_part = TRUE)[[1]]))
  }
  quo <- resolve(quo)
  arguments <- call_arguments(quo)
  arguments[at] <- Map(with_parts_run, arguments[at], list(scope), refusals[at])
  quo_set_expr(quo, as.call(c(quo_get_expr(quo)[[1]], arguments)))
}
