# Summaries of matches that a walk can't make, from the pairs of a join. `task` is as
# `matches_task()` gives it, and each result is its `numbered` table with the summaries.

# The singles of `x` beside the columns of `y`, grouped by the row of `x`.
matched_pairs <- function(task, y, kind) {
  own <- column_names(task$x)
  names <- c(ifelse(own %in% task$singles, own, task$spare), task$id)
  columns <- list(x = names, y = set_names(column_names(y)), merges_keys = FALSE)
  x <- task$numbered
  x[c("groups", "order")] <- list(character(), list())
  x <- without_windows(x)
  pairs <- add_join(x, y, task$by, list(kind = kind), columns, call = task$call)
  pairs <- keep_columns(pairs, c(task$id, column_names(y), task$singles))
  pairs[c("groups", "keeps_empty", "emptied")] <- list(task$id, FALSE, NULL)
  pairs
}

# The aggregates of a row with no match are those of a table with no rows. That won't do for an
# aggregate of one value, which counts it in the first row, so this is then `NULL`.
summarised_pairs <- function(task, pairs, scope) {
  windows <- scope$windows
  is_first_row <- function(step) {
    call <- step[["window"]]$call
    identical(call[["function"]]$name, "is_new") && length(call$args) == 0L
  }
  if (any(vapply(windows$steps, is_first_row, NA))) {
    return(NULL)
  }
  names <- names2(windows$calls)
  some <- hidden_name("_some", seq_along(names))
  none <- hidden_name("_none", seq_along(names))
  found <- hidden_name("_found")
  summary <- function(rows, scope) {
    counting <- set_names(list(call_spec(fn_spec("count"), character())), found)
    reducing <- summary_step(c(windows$calls, counting), scope)
    add_steps(rows, c(windows$steps, list(reducing)), task$call)
  }
  matched <- summary(pairs, scope)
  scope$over <- grouping(pairs, character())
  unmatched <- summary(with_source(pairs, list(empty = pairs$schema)), scope)
  either <- function(some, none) {
    expr_call("if_else", is_known(expr_column(found)), expr_column(some), expr_column(none))
  }
  x <- add_second_table(
    task$numbered, task$y,
    look_up_step(matched, set_names(task$id), c(names, found), c(some, found)), task$call
  )
  filling <- c(
    list(look_up_step(unmatched, character(), names, none)),
    derive_steps(names, Map(either, some, none))
  )
  add_steps(x, c(filling, windows$after), task$call)
}

matches_in_r <- function(task, refusal) {
  call <- task$call
  is_mistake <- inherits(refusal, c("keyplyr_error_column", "keyplyr_error_argument"))
  may_run <- option_flag("keyplyr.run_in_r", TRUE, call) || isTRUE(refusal$is_asked)
  if (is_mistake || !may_run) {
    stop(refusal %||% catch_cnd(abort_keyplyr(c(
      "Can't translate an aggregate of a single value that also uses the matches.",
      i = "R would run it, but {.code keyplyr.run_in_r} is {.code FALSE}."
    ), "unsupported", call = call)))
  }
  y <- add_steps(task$y, list(derive_step(task$matched, expr_literal(TRUE))), call)
  pairs <- matched_pairs(task, y, "left")
  scope <- window_scope(pairs, task$id, call)
  scope$is_summary <- TRUE
  scope$translating <- refusal$code %||% quo_get_expr(task$quos[[1]])
  label <- call_label(scope$translating)
  work <- function(piece, quos) summarise_piece(piece, quos[-1], task)
  results <- run_on_keys(c(list(quo(!!sym(task$matched))), task$quos), scope, label, work)
  results <- told_in_r(results, label, refusal, "on the matches of each row")
  names <- setdiff(column_names(results), task$id)
  finding <- look_up_step(results, set_names(task$id), names, names)
  add_second_table(task$numbered, task$y, finding, call)
}

# dplyr's summary of a piece of a left join, in which a row with no match is an empty group.
summarise_piece <- function(piece, quos, task) {
  rows <- dplyr::ungroup(piece$data)
  is_first <- piece$place$place == 1L
  is_match <- !is.na(rows[[task$matched]])
  firsts <- vctrs::vec_slice(rows, is_first)
  groups <- firsts[task$id]
  sizes <- tabulate(cumsum(is_first)[is_match], nrow(groups))
  places <- vctrs::vec_chop(seq_len(sum(is_match)), sizes = sizes)
  groups$.rows <- vctrs::new_list_of(places, integer())
  matches <- vctrs::vec_slice(rows[names(rows) != task$matched], is_match)
  singles <- lapply(firsts[intersect(names(rows), task$singles)], function(values) {
    # With no groups, dplyr still runs the code once to learn its type.
    values <- if (nrow(groups) > 0L) values else vctrs::vec_init(values)
    quo(vctrs::vec_slice(!!values, dplyr::cur_group_id()))
  })
  is_unnamed <- !nzchar(names2(quos))
  quos[is_unnamed] <- Map(function(wrapped, written) {
    as_columns <- function(value) {
      if (is.data.frame(value)) value else tibble::tibble(!!default_name(written) := value)
    }
    quo((!!as_columns)(!!wrapped))
  }, quos[is_unnamed], task$quos[is_unnamed])
  result <- summarise(dplyr::new_grouped_df(matches, groups), !!!singles, !!!quos, .groups = "drop")
  # Only code with no name may have replaced a single unseen.
  result[setdiff(names(result), if (!any(is_unnamed)) setdiff(names(singles), names(quos)))]
}
