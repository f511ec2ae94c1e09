# `.drop = FALSE`: a summary has a row for each level of a factor key, whether it has rows or not.

#' @importFrom dplyr group_by_drop_default
#' @export
group_by_drop_default.keyplyr_tbl <- function(.tbl) {
  length(.tbl$groups) == 0L || !isTRUE(.tbl$keeps_empty)
}

# `.preserve = TRUE` keeps the groups that a verb empties, which a summary would show.
with_preserved <- function(x, preserve, call) {
  check_bool(preserve, ".preserve", call)
  x$is_preserved <- preserve && length(x$groups) > 0L
  x
}

may_have_empty_groups <- function(x) {
  isTRUE(x$is_preserved) ||
    (!group_by_drop_default(x) && any(vapply(table_ptype(x)[x$groups], is.factor, NA)))
}

# `summary(x)`, and for each empty group the summary of no rows.
with_empty_groups <- function(x, summary, call) {
  keys <- x$groups
  if (isTRUE(x$is_preserved)) {
    abort_keyplyr(
      c(
        "Can't give rows for the groups that {.code .preserve = TRUE} kept.",
        i = "Put the condition inside each aggregate, as in {.code sum(x[keep])}.",
        i = "Or leave it out, and group by a factor with {.code .drop = FALSE}."
      ),
      "unsupported",
      call = call
    )
  }
  result <- summary(x)
  if (!may_have_empty_groups(x)) {
    return(result)
  }
  nothing <- head(keep_columns(ungroup(x), setdiff(column_names(x), keys)), 0L)
  empty <- join_alike(anti_join, all_groups(x, call), key_values(x, keys, call), keys)
  if (length(column_names(result)) > length(keys)) {
    empty <- cross_join(empty, summary(nothing))
  }
  add_steps(union_all(result, empty), list(sort_step(keys)), call)
}

# Under each group of the keys before it, a factor has all its levels, and another key has the
# values that it takes there, or `NA` if there are none.
all_groups <- function(x, call) {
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
