# The arguments of a join, checked and put in the form that the engine reads.

new_conditions <- function(x, y, condition = "==", closest = FALSE) {
  tibble::tibble(x = enc2utf8(x), y = enc2utf8(y), condition = condition, closest = closest)
}

# A row for each condition in `by`.
join_conditions <- function(by, x, y, call) {
  if (is.null(by)) {
    by <- intersect(column_names(x), column_names(y))
    if (length(by) > 0L) {
      inform_keyplyr("Joining with {.code by = join_by({toString(by)})}", "join")
    }
  }
  by <- as_conditions(by, call)
  if (nrow(by) == 0L) {
    abort_keyplyr(
      c("{.arg by} must name columns to join by.", i = "For every pair, use {.fn cross_join}."),
      "argument",
      call = call
    )
  }
  check_join_columns(by$x, by$condition, x, "x", call)
  check_join_columns(by$y, by$condition, y, "y", call)
  if (sum(by$closest) > 1L) {
    abort_keyplyr("Can't use {.fn closest} more than once in a join.", "unsupported", call = call)
  }
  by
}

as_conditions <- function(by, call) {
  if (inherits(by, "dplyr_join_by")) {
    new_conditions(by$x, by$y, by$condition, by$filter != "none")
  } else if (is.character(by)) {
    new_conditions(as.character(ifelse(nzchar(names2(by)), names2(by), by)), unname(by))
  } else if (is.list(by) && is.character(by[["x"]]) && is_character(by[["y"]], length(by[["x"]]))) {
    new_conditions(unname(by[["x"]]), unname(by[["y"]]))
  } else {
    stop_argument(by, "`join_by()` or the names of columns", "by", call)
  }
}

key_pairs <- function(by) {
  keys <- by[by$condition == "==", ]
  unname(Map(list, keys$x, keys$y))
}

# Any with `closest()` is first.
inequalities_of <- function(by) {
  others <- by[by$condition != "==", ]
  others <- others[order(!others$closest), ]
  unname(Map(list, left = others$x, comparison = others$condition, right = others$y))
}

check_join_columns <- function(names, conditions, table, arg, call) {
  lacking <- setdiff(names, column_names(table))
  if (length(lacking) > 0L) {
    abort_keyplyr(
      "{.arg {arg}} has no column {.or {.code {lacking}}} to join by.", "column",
      call = call
    )
  }
  keys <- names[conditions == "=="]
  twice <- intersect(keys, c(keys[duplicated(keys)], names[conditions != "=="]))
  if (length(twice) > 0L) {
    abort_keyplyr(
      "Can't use {.code {twice}} of {.arg {arg}} in an equality and another condition.", "column",
      call = call
    )
  }
}

# dplyr's names for the columns of `x`, and the columns of `y` that stay, named by theirs.
join_columns <- function(x, y, by, suffix, keep, call) {
  if (!is_character(suffix, 2L) || anyNA(suffix)) {
    stop_argument(suffix, "two strings", "suffix", call)
  }
  is_key <- by$condition == "=="
  if (!is.null(keep)) {
    check_bool(keep, call = call)
  }
  if (isFALSE(keep) && !all(is_key)) {
    abort_keyplyr("Can't use {.code keep = FALSE} with an inequality.", "argument", call = call)
  }
  is_merged <- is_key & !isTRUE(keep)
  x_names <- column_names(x)
  y_names <- column_names(y)
  is_free <- !x_names %in% by$x[is_merged]
  stays <- !y_names %in% by$y[is_merged]
  taken <- union(by$x[is_merged], y_names[stays])
  columns <- list(
    x = replace(x_names, is_free, with_suffix(x_names[is_free], taken, suffix[[1]])),
    y = set_names(y_names, with_suffix(y_names, x_names, suffix[[2]]))[stays],
    merges_keys = !isTRUE(keep)
  )
  check_column_names(c(columns$x, names(columns$y)), call)
  columns
}

with_suffix <- function(names, taken, suffix) {
  clash <- duplicated(c(taken, names))[length(taken) + seq_along(names)]
  if (!nzchar(suffix) || !any(clash)) {
    return(names)
  }
  with_suffix(replace(names, clash, paste0(names[clash], suffix)), taken, suffix)
}

join_rules <- function(kind, na_matches, call) {
  list(
    kind = kind, na_matches = match_choice(na_matches, c("never", "na"), call = call) == "na",
    warns_of_missing = length(na_matches) > 1L
  )
}

match_rules <- function(multiple, relationship, call) {
  multiple <- match_choice(multiple, c("all", "any", "first", "last"), call = call)
  choices <- c("many-to-many", "one-to-one", "one-to-many", "many-to-one")
  relationship <- match_choice(relationship %||% choices, choices, "relationship", call)
  list(
    multiple = if (multiple == "any") "first" else multiple,
    left_matches_once = endsWith(relationship, "one"),
    right_matches_once = startsWith(relationship, "one")
  )
}

# `unmatched` is about the rows that the join would drop.
unmatched_rules <- function(kind, unmatched, call) {
  lengths <- if (kind == "inner") 1:2 else 1L
  if (!is.character(unmatched) || !length(unmatched) %in% lengths) {
    stop_argument(unmatched, "one string, or two for an inner join", "unmatched", call)
  }
  is_error <- vapply(rep_len(unname(unmatched), 2L), function(choice) {
    match_choice(choice, c("drop", "error"), "unmatched", call) == "error"
  }, NA)
  list(
    left_must_match = is_error[[1]] && kind %in% c("inner", "right"),
    right_must_match = is_error[[2]] && kind %in% c("inner", "left")
  )
}
