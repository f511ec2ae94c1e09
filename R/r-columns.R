# Columns that R works out. Its results are stored by key and place, and the query looks them up, so
# the table's other columns never leave the engine.

# The named expressions for what code gives in R: one called `name`, or the columns of a data frame
# if it `is_spliced`. `NULL` stands for no column. A result that `is_part` of a larger expression
# must be a plain vector.
r_columns <- function(quo, name, scope, refusal, is_spliced = FALSE, is_part = FALSE,
                      label = call_label(quo)) {
  scope$translating <- quo_get_expr(quo)
  is_row_wise <- !scope$is_summary && !is_rowwise(scope$table) &&
    is_row_wise_code(quo, scope, refusal)
  evaluate <- function(piece, quo) sized_values(key_results(piece, quo), piece, label, scope)
  if (is_row_wise && isTRUE(refusal$is_vouched)) {
    evaluate <- checking_pieces(evaluate, label, scope$call)
  }
  kinds <- character()
  level_sets <- list()
  work <- function(piece, quos) {
    values <- evaluate(piece, quos[[1]])
    kind <- if (is.null(values)) "none" else if (is.data.frame(values)) "frame" else "vector"
    kinds <<- union(kinds, kind)
    if (length(kinds) > 1L || (is_part && !is_fit_part(values, scope))) {
      stop_misshapen("{.code {label}} must give one kind of result for all keys.", label, scope)
    }
    if (isS4(values) || (is.array(values) && is.array(as_plain_column(values)))) {
      stop_misshapen(c(
        "{.code {label}} gives an S4 vector or a matrix, which can't be a column.",
        i = "Make plain vectors of it, as with {.fn as.numeric}."
      ), label, scope)
    }
    columns <- if (is_spliced && kind == "frame") {
      set_names(as.list(values), paste0("column:", names(values), recycle0 = TRUE))
    } else {
      compact(list(value = values))
    }
    sets <- attr(values, "keyplyr_levels")
    if (!is.null(sets)) {
      level_sets <<- unique(c(level_sets, sets$levels))
      attr(columns$value, "keyplyr_levels") <- NULL
      columns$levels <- vctrs::vec_match(sets$levels, level_sets)[sets$of_value]
    }
    on <- if (scope$is_summary) key_rows(piece) else vctrs::vec_cbind(piece$keys, piece$place)
    tibble::new_tibble(c(on, lapply(columns, as_plain_column)), nrow = nrow(on))
  }
  results <- run_on_keys(list(quo), scope, label, work, is_row_wise)
  results <- told_in_r(results, label, refusal, where_in_r(scope, is_row_wise))
  stored <- setdiff(column_names(results), c(result_keys(scope), "place"))
  exprs <- set_names(recalled(results, stored, scope), stored)
  if (length(level_sets) > 1L) {
    exprs$value <- with_levels_as_seen(exprs$value, exprs$levels, level_sets, scope)
  }
  if (identical(kinds, "frame") && is_spliced) {
    set_names(exprs, substring(stored, nchar("column:") + 1L))
  } else {
    set_names(list(exprs[["value"]]), name)
  }
}

# Whether the engine would compute with these as R does. Each key's difftime has units of its own.
is_fit_part <- function(values, scope) {
  is_plain <- !is.null(values) && is.atomic(values) && length(dim(values)) < 2L && !isS4(values)
  has_own_units <- inherits(values, "difftime") && length(scope$over$keys) > 0L
  is_plain && !has_own_units && !has_unknown_class(oldClass(values))
}

# A row for each key of a piece. A summary of a table with no keys has one even if that is empty.
key_rows <- function(piece) {
  if (length(piece$keys) == 0L) {
    return(tibble::tibble(place = 1L))
  }
  vctrs::vec_slice(piece$keys, which(piece$place$place == 1L))
}

# One vector from each key's results, with a value for each row, or in a summary for each key.
sized_values <- function(results, piece, label, scope) {
  if (all(vctrs::vec_detect_missing(results))) {
    return(NULL)
  }
  wanted <- if (scope$is_summary) 1L else piece$sizes
  sizes <- tryCatch(vctrs::list_sizes(results), error = function(cause) {
    stop_misshapen(
      c("{.code {label}} must give a vector.", i = "Put any other object in {.fn list}."),
      label, scope
    )
  })
  is_empty <- identical(piece$sizes, 0L) && !(scope$is_summary && length(piece$keys) == 0L)
  if (!is_empty && !all(sizes == wanted | sizes == 1L)) {
    stop_misshapen(
      c(
        if (scope$is_summary) "{.code {label}} must give one value for each key.",
        if (!scope$is_summary) "{.code {label}} must give one value for each row, or for each key.",
        i = "For any other number of rows, use {.fn reframe}."
      ),
      label, scope
    )
  }
  # vctrs takes no `name_spec` for a class that it doesn't know.
  values <- with_bound_types(vctrs::list_unchop(unname(results)), scope$call)
  values <- vctrs::vec_set_names(values, NULL)
  if (is_empty) {
    values <- vctrs::vec_slice(values, 0L)
  } else if (any(sizes != wanted)) {
    values <- vctrs::vec_rep_each(values, rep(ifelse(sizes == wanted, 1L, wanted), sizes))
  }
  if (is.factor(values) && is_by_first_row(scope$table$groups) && !is_empty) {
    levels <- lapply(results, function(result) as.character(levels(result)))
    key <- rep(seq_along(results), rep_len(wanted, length(results)))
    attr(values, "keyplyr_levels") <- list(levels = levels, of_value = key)
  }
  values
}

stop_misshapen <- function(message, label, scope) {
  abort_keyplyr(message, "value", call = scope$call, is_misshapen = TRUE)
}

# `scale()` and `%*%` give a matrix of one column.
as_plain_column <- function(values) {
  if (is.matrix(values) && ncol(values) == 1L) drop(unname(values)) else values
}

# Expressions for these columns of R's results, in the scope's rows or in its summary.
recalled <- function(results, columns, scope) {
  if (length(columns) == 0L) {
    return(list())
  }
  on <- result_keys(scope)
  if (!scope$is_summary) {
    on[[place_column(scope, quiet = TRUE)]] <- "place"
  }
  results <- add_steps(results, list(derive_step("found", expr_literal(TRUE))), scope$call)
  names <- vapply(c("found", columns), function(column) new_hidden(scope), "")
  into <- if (scope$is_summary) "after" else "steps"
  gather(scope, look_up_step(results, on, c("found", columns), names), into)
  lapply(unname(names[-1]), function(name) {
    call_with_options("insist", is_known(expr_column(names[[1]])), expr_column(name), paste(
      "R's result for a key can't be found again: the key has other values in R, or in each run.",
      "Round a key that is computed, or make it text with `as.character()`.",
      sep = "\n"
    ))
  })
}

# dplyr joins the keys' levels in the order of its groups, which for `.by` is that of their first
# rows. `set` says which of the `level_sets` each value had.
with_levels_as_seen <- function(value, set, level_sets, scope) {
  levels <- unique(unlist(level_sets[distinct_values(set, scope)]))
  like <- expr_literal(factor(NA, levels, ordered = is.ordered(ptype_of(value, scope))))
  if (scope$is_summary) {
    return(after_summary(value, scope, after_summary(like, scope)$column))
  }
  expr_column(derived_column(value, scope, FALSE, row_column(like, scope)))
}

where_in_r <- function(scope, is_row_wise) {
  if (is_row_wise) {
    "on some rows at a time"
  } else if (is_rowwise(scope$table)) {
    "on each row"
  } else if (length(scope$over$keys) > 0L) {
    "on each key"
  } else {
    "on the whole table"
  }
}

# What does the same in the engine, for functions that people often reach for.
native_ways <- c(
  na.locf = "tidyr::fill()", na.locf0 = "tidyr::fill()", nafill = "tidyr::fill()",
  rle = "consecutive_id()", ave = "mutate(.by = )", tapply = "summarise(.by = )",
  ecdf = "cume_dist()", rollmean = "slider::slide_mean()", rollmeanr = "slider::slide_mean()",
  rollsum = "slider::slide_sum()", rollsumr = "slider::slide_sum()",
  rollmax = "slider::slide_max()", rollapply = "slider::slide_dbl()",
  rollapplyr = "slider::slide_dbl()", strsplit = "stringr::str_split_i()",
  str_split = "stringr::str_split_i()", strptime = "as.POSIXct()", table = "count()"
)

# Tells the user that code runs in R, and gives `x` with a note of it for `explain()`.
told_in_r <- function(x, label, refusal, where) {
  code <- refusal$code
  part <- if (is.null(code)) label else call_label(code)
  native <- unname(native_ways[intersect(all.names(code), names(native_ways))])
  inform_keyplyr(
    c(
      "{.code {label}} runs in R, {where}.",
      i = if (part != label) "{.code {part}} has no translation.",
      i = if (!is.null(refusal$reason)) "{refusal$reason}",
      i = if (length(native) > 0L) "{.code {native[[1]]}} runs in the engine, and is faster."
    ),
    "in_r"
  )
  # The code itself may hold constants, which `explain()` doesn't show.
  note <- paste0("In R, ", where, ": ", function_label(code))
  if (!is_lazy(x)) {
    return(structure(x, ran_in_r = note))
  }
  with_steps(x, list(structure(select_step(column_names(x)), ran_in_r = note)))
}

# The function that code calls, or takes a part of the result of.
function_label <- function(code) {
  while (is_call(code, c("$", "@", "[", "[[", "("))) {
    code <- quo_squash(code[[2]])
  }
  name <- if (is_call_simple(code)) call_name(code) else ""
  if (make.names(name) == name) paste0(name, "()") else "an expression"
}
