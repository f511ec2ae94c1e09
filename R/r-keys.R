# Running code in R, now, on what dplyr would give it: each whole key, or the whole table. dplyr
# itself evaluates it, on a piece of many keys.

# The lazy table of what `work(piece, quos)` gives for each piece. A piece has the grouped `data`,
# the `sizes` of its keys, the `keys` and `place` of each row, and `singles`, the code that makes
# one value of each earlier result of a summary. Code that `is_row_wise` gets any rows as one key.
run_on_keys <- function(quos, scope, label, work, is_row_wise = FALSE) {
  reach <- code_reach(quos, scope$columns)
  check_runs_on_keys(quos, reach, is_row_wise, scope)
  columns <- named_columns(quos, reach, scope)
  job <- list(quos = quos, reach = reach, label = label, work = work, is_row_wise = is_row_wise)
  repeat {
    result <- run_on_columns(job, columns, scope)
    if (is_lazy(result)) {
      assign("sent", c(scope$windows$sent, lapply(columns, expr_column)), scope$windows)
      return(result)
    }
    columns <- intersect(scope$columns, c(columns, result))
  }
}

check_runs_on_keys <- function(quos, reach, is_row_wise, scope) {
  for (quo in quos) {
    is_alias <- vapply(all.vars(quo), exists, NA, aliases_of(quo_get_env(quo)))
    if (any(is_alias)) {
      stop_untranslated(scope, "It uses a column that the same call makes.", is_final = TRUE)
    }
  }
  for (quo in Filter(function(quo) quo_is_call(quo, "names", n = 1L), quosure_parts(quos))) {
    named <- resolve(call_arguments(quo)[[1]])
    is_own <- is_column(named, scope) && as_name(named) %in% unlist(lapply(quos, free_names))
    if (is_own && is.atomic(ptype_of(expr_column(as_name(named)), scope))) {
      stop_untranslated(scope, paste(
        "A column of a lazy table has no names.",
        "Keep them where they are made, as with `tibble::enframe()`."
      ), is_final = TRUE)
    }
  }
  if (!is_row_wise && !scope$is_summary && has_frame(scope)) {
    stop_untranslated(scope, paste(
      "R knows nothing of the table's frame. End the frame with `window_frame()`, and use slider",
      "for a rolling value."
    ), is_final = TRUE)
  }
  if ("cur_group_rows" %in% reach$context || "cur_group_id" %in% reach$hidden) {
    stop_untranslated(scope, paste(
      "R sees some keys at a time, so it can't number them or their rows. Pass `cur_group_id()`",
      "as an argument, or make a column with `row_number()`."
    ), is_final = TRUE)
  }
}

# As `run_on_keys()`, or else the name of a column that the code turned out to need too.
run_on_columns <- function(job, columns, scope) {
  frame <- current_env()
  scope$windows <- env_clone(scope$windows)
  unsent <- setdiff(scope$columns, c(columns, scope$table$groups))
  code <- evaluable(job$quos, scope, unsent, function(name) return_from(frame, name))
  input <- r_input(columns, code$inputs, job$reach, scope)
  warnings <- list()
  hold <- function(warning) {
    if (length(warnings) < 50L && !conditionMessage(warning) %in% names(warnings)) {
      warning$call <- NULL
      warnings[[conditionMessage(warning)]] <<- warning
    }
    invokeRestart("muffleWarning")
  }
  # dplyr would take the warnings first, and tell them with the key's values.
  quos <- lapply(code$quos, function(quo) {
    quo_set_expr(quo, call2(withCallingHandlers, quo_get_expr(quo), warning = hold))
  })
  work <- function(rows) job$work(as_piece(rows, input, scope, job$is_row_wise), quos)
  guarded <- with_r_errors(work, job$label, job$reach, scope)
  # With no rows, a row-wise table has no nested table to find names in.
  if (!is_rowwise(scope$table) && misses_a_name(job$quos, scope)) {
    tryCatch(guarded(table_ptype(input$table)), keyplyr_error = function(cause) {
      if (isTRUE(cause$is_absent)) cnd_signal(cause)
    })
    warnings <- list()
  }
  result <- map_pieces(
    input$table, guarded, scope$call,
    place = if (!job$is_row_wise && !is_rowwise(scope$table)) "place",
    too_large = function() stop_too_large(job$label, scope), envs = job$reach$envs
  )
  lapply(warnings, warning)
  result
}

# Whether the code may have a misspelt name, which is worth a trial before any row is read.
misses_a_name <- function(quos, scope) {
  parts <- quosure_parts(quos)
  locals <- locals_in(lapply(parts, quo_get_expr))
  known <- c("", ".", ".x", ".y", ".data", ".env", scope$columns, locals)
  any(vapply(parts, FUN.VALUE = NA, function(quo) {
    quo_is_symbol(quo) && !quo_is_missing(quo) && !quo_is_symbol(quo, known) &&
      !exists(as_name(quo), quo_get_env(quo))
  }))
}

# The `quos` as R can evaluate them, and the `inputs`: calls in them that only the engine can
# answer, by the names that stand for them. Code that reads one of the `unsent` columns, as by
# `get()`, calls `need(name)`.
evaluable <- function(quos, scope, unsent, need) {
  inputs <- list()
  replace <- function(quo) {
    code <- quo_get_expr(quo)
    if (is_translated(quo, c("lag_time", "lead_time", "cur_group_id"), scope)) {
      name <- hidden_name("_input", length(inputs))
      inputs[[name]] <<- quo
      return(list(sym(name)))
    }
    # `across()` makes such calls.
    head <- code[[1]]
    head <- if (inherits(head, "inline_colwise_function")) attr(head, "formula") else head
    if (is_formula(head, lhs = FALSE) && !is_quosure(head)) {
      code[[1]] <- call2(as_function, head)
      return(list(quo_get_expr(rewritten(quo_set_expr(quo, code), replace, trapped))))
    }
    other_values(quo, scope)
  }
  # R reads a variable to see if it is the function of that name.
  unsent <- setdiff(unsent, calls_in(lapply(quosure_parts(quos), quo_get_expr)))
  trapped <- function(quo) {
    trap <- new_environment(list(.keyplyr_trap = TRUE), quo_get_env(quo))
    lapply(unsent, function(name) makeActiveBinding(name, function(value) need(name), trap))
    trap
  }
  quos <- lapply(quos, rewritten, replace, trapped)
  list(quos = quos, inputs = inputs)
}

# The keys that R's results are stored by. In a row-wise table a row's place is enough.
result_keys <- function(scope) {
  keys <- if (!is_rowwise(scope$table)) as.character(scope$over$keys)
  set_names(paste0("key", seq_along(keys), recycle0 = TRUE), keys)
}

# The name of a column that numbers each key's rows, in the order that the step sees.
place_column <- function(scope, quiet) {
  scope <- row_scope(scope)
  if (is_rowwise(scope$table)) {
    scope$over <- grouping(scope$table, character())
  }
  window_call(scope, fn_spec("row_number"), quiet = quiet)$column
}

# The `table` that R reads, the `names` that the code knows its values by, and those of them that
# are `singles`. It gathers steps in the scope.
r_input <- function(columns, inputs, reach, scope) {
  keys <- result_keys(scope)
  singles <- intersect(columns, scope$earlier)
  if (is_rowwise(scope$table)) {
    columns <- union(columns, scope$table$groups)
  }
  needs_rows <- length(singles) == 0L ||
    length(c(setdiff(columns, singles), inputs, reach$context)) > 0L
  rows <- row_scope(scope)
  rows$table <- scope$rows %||% scope$table
  values <- lapply(set_names(columns), expr_column)
  if (needs_rows) {
    results <- if (length(singles) > 0L) summarised(rows$table, scope)
    place <- expr_column(place_column(rows, quiet = FALSE))
    values <- c(values, lapply(inputs, translate, rows))
    if (length(singles) > 0L) {
      copies <- hidden_name("_single", seq_along(singles))
      gather(rows, look_up_step(results, set_names(names(keys)), singles, copies))
      values[singles] <- lapply(copies, expr_column)
    }
  } else {
    results <- rows$table <- summarised(rows$table, scope)
    rows$windows$steps <- list()
    place <- expr_literal(1L)
  }
  table <- probe_table(unname(c(lapply(names(keys), expr_column), list(place), values)), rows)
  stored <- c(keys, "place", paste0("value", seq_along(values), recycle0 = TRUE))
  is_id <- vapply(inputs, quo_is_call, NA, "cur_group_id")
  list(
    table = keep_columns(without_rowwise(table), column_names(table), stored),
    names = names(values), singles = c(singles, names(inputs)[is_id]),
    # The results of a summary of no rows are in no row.
    results = if (length(singles) > 0L && length(keys) == 0L) keep_columns(results, singles)
  )
}

as_piece <- function(rows, input, scope, is_row_wise) {
  keys <- rows[result_keys(scope)]
  groups <- as.character(scope$table$groups)
  data <- rows[paste0("value", seq_along(input$names), recycle0 = TRUE)]
  names(data) <- as.character(input$names)
  starts <- if (is_rowwise(scope$table)) seq_len(nrow(rows)) else which(rows$place == 1L)
  sizes <- diff(c(starts, nrow(rows) + 1L))
  singles <- lapply(set_names(input$singles), function(name) call2(vctrs::vec_slice, sym(name), 1L))
  if (length(keys) > 0L) {
    data[setdiff(groups, names(data))] <- keys[!groups %in% names(data)]
  }
  if (nrow(rows) == 0L) {
    sizes <- 0L
    singles <- if (!is.null(input$results)) as.list(collect_rows(input$results, scope$call))
  } else if (is_rowwise(scope$table)) {
    data <- dplyr::rowwise(data, tidyselect::all_of(groups))
  } else if (is_row_wise || length(keys) == 0L) {
    sizes <- nrow(rows)
  } else {
    found <- set_names(vctrs::vec_slice(keys, starts), groups)
    places <- vctrs::vec_chop(seq_len(nrow(rows)), sizes = sizes)
    found$.rows <- vctrs::new_list_of(places, integer())
    data <- dplyr::new_grouped_df(data, found)
  }
  list(data = data, sizes = sizes, keys = keys, place = rows["place"], singles = singles)
}

# What the code gives for each key of a piece, as a list.
key_results <- function(piece, quo) {
  listed <- quo_set_expr(quo, call2(list, quo_get_expr(quo)))
  results <- summarise(piece$data, !!!piece$singles, .keyplyr_result = !!listed, .groups = "drop")
  results$.keyplyr_result
}

stop_too_large <- function(label, scope) {
  message <- if (length(result_keys(scope)) > 0L) {
    c(
      "{.code {label}} runs in R on whole keys, and one key doesn't fit {.code keyplyr.memory}.",
      i = "Filter that key out, group by more columns, or raise the budget."
    )
  } else {
    c(
      "{.code {label}} runs in R on the whole table, which doesn't fit {.code keyplyr.memory}.",
      i = "If it works on each key alone, give the verb {.arg .by}, or raise the budget."
    )
  }
  hint <- "If each row's result depends on that row alone, put the call in {.fn in_r}."
  abort_keyplyr(c(message, i = hint), "memory", call = scope$call)
}
