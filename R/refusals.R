# What a data frame can do and a lazy table can't. Without these methods, some would give a wrong
# answer from the list that holds the query: `sum(x$pay)` would be 0.

#' @export
`$.keyplyr_tbl` <- function(x, name) {
  if (!identical(topenv(parent.frame()), topenv())) refuse_column(x, name)
  .subset2(x, name)
}

#' @export
`[[.keyplyr_tbl` <- function(x, i, ...) {
  if (!identical(topenv(parent.frame()), topenv())) refuse_column(x, i)
  .subset2(x, i)
}

refuse_column <- function(x, name) {
  if (is_string(name) && name %in% column_names(x)) {
    abort_keyplyr(
      c(
        "Can't take the column {.code {name}} from a lazy table with {.code $} or {.code [[}.",
        i = "Use {.fn pull}, which runs the query."
      ),
      "unsupported",
      call = NULL
    )
  }
}

# For each way out, the dplyr verbs that it replaces.
refused_verbs <- list(
  "Use {.fn slice_head}, {.fn slice_tail}, or {.fn filter} with {.fn row_number}." = "slice",
  "Use {.fn filter} with the opposite condition, minding missing values." = "filter_out",
  "Use {.fn explain}." = "show_query",
  "Use {.fn union_all} and then {.fn distinct}." = "union",
  "Use {.fn semi_join} or {.fn anti_join}." = c("intersect", "setdiff", "symdiff", "setequal"),
  "Use {.fn count}." = c("n_groups", "group_size", "group_keys"),
  "Run R code on each key's rows with {.fn map_keys}, or {.fn collect} the table first." = c(
    "group_map", "group_modify", "group_split", "nest_by", "reframe", "rowwise", "slice_sample"
  )
)

register_refusals <- function() {
  dplyr <- asNamespace("dplyr")
  for (advice in names(refused_verbs)) {
    for (verb in refused_verbs[[advice]]) {
      if (exists(verb, dplyr)) registerS3method(verb, "keyplyr_tbl", refusal(verb, advice), dplyr)
    }
  }
}

refusal <- function(verb, advice) {
  force(verb)
  force(advice)
  function(...) {
    abort_keyplyr(c("A lazy table has no {.fn {verb}}.", i = advice), "unsupported", call = NULL)
  }
}
