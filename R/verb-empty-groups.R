# `.drop = FALSE`: a summary has a row for each level of a factor key, whether it has rows or not,
# and for each group that a verb has emptied.

#' @importFrom dplyr group_by_drop_default
#' @export
group_by_drop_default.keyplyr_tbl <- function(.tbl) {
  length(.tbl$groups) == 0L || !isTRUE(.tbl$keeps_empty)
}

# `x`, which is some rows of `from`. With `.drop = FALSE` or `.preserve`, it has all of its groups.
with_groups_of <- function(x, from, preserve = FALSE) {
  keeps <- length(from$groups) > 0L && (preserve || !group_by_drop_default(from))
  x$emptied <- if (keeps) list(from = from, steps = x$steps)
  x
}

# Whether `x` may have groups that a verb emptied. They last until a step after which dplyr would
# group the rows afresh: one that changes the keys, or which rows there are.
has_emptied_groups <- function(x) {
  harmless <- setdiff(row_keeping_steps, if (!isTRUE(x$keeps_empty)) "sort")
  keys <- earlier_names(x, x$groups, x$emptied$steps, harmless)
  !is.null(keys) && identical(keys, as.character(x$emptied$from$groups))
}

may_have_empty_groups <- function(x) {
  has_emptied_groups(x) ||
    (!group_by_drop_default(x) && any(vapply(table_ptype(x)[x$groups], is.factor, NA)))
}

# `summary(x)`, and for each empty group the summary of no rows.
with_empty_groups <- function(x, summary, call) {
  result <- summary(x)
  keys <- x$groups
  if (!may_have_empty_groups(x)) {
    return(result)
  }
  nothing <- head(keep_columns(ungroup(x), setdiff(column_names(x), keys)), 0L)
  empty <- anti_join(all_groups(x, call), key_values(x, keys, call), keys, na_matches = "na")
  if (length(column_names(result)) > length(keys)) {
    empty <- cross_join(empty, summary(nothing))
  }
  keep_columns(add_steps(union_all(result, empty), key_order_steps(x), call), column_names(result))
}

# Under each group of the keys before it, a factor has all its levels, and another key has the
# values that it takes there, or `NA` if there are none.
all_groups <- function(x, call) {
  if (has_emptied_groups(x)) {
    from <- x$emptied$from
    return(keep_columns(all_groups(from, call), from$groups, x$groups))
  }
  if (!may_have_empty_groups(x)) {
    return(key_values(x, x$groups, call))
  }
  ptype <- table_ptype(x)
  groups <- NULL
  for (at in seq_along(x$groups)) {
    keys <- x$groups[seq_len(at)]
    found <- key_values(x, keys, call)
    groups <- if (is.factor(ptype[[keys[[at]]]])) {
      with_levels(found, groups, call)
    } else if (is.null(groups)) {
      found
    } else {
      join_alike(left_join, groups, found, keys[-at])
    }
  }
  groups
}

# The rows `found`, whose last column is a factor, and each level of it under each of `groups`.
with_levels <- function(found, groups, call) {
  last <- table_ptype(found)[length(column_names(found))]
  all <- vctrs::vec_cast(levels(last[[1]]), last[[1]])
  all <- as_lazy(tibble::new_tibble(set_names(list(all), names(last))), "levels", call)
  all <- if (is.null(groups)) all else cross_join(groups, all)
  key_values(union_all(found, all), column_names(found), call)
}
