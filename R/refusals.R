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

#' @export
`[.keyplyr_tbl` <- function(x, ...) {
  if (!identical(topenv(parent.frame()), topenv())) {
    stop_no_method("[", "Use {.fn filter} and {.fn select}.")
  }
  NextMethod()
}

# `x$pay <- 0` would otherwise seem to work, and change nothing.
assign_field <- function(x, ..., value) {
  if (!identical(topenv(parent.frame()), topenv())) {
    abort_keyplyr(
      c("Can't assign to a part of a lazy table.", i = "Use {.fn mutate}."), "unsupported",
      call = NULL
    )
  }
  NextMethod()
}

#' @export
`$<-.keyplyr_tbl` <- assign_field

#' @export
`[[<-.keyplyr_tbl` <- assign_field

#' @export
`[<-.keyplyr_tbl` <- assign_field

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

# For each way out, the generics that it replaces. They are dplyr's unless another package is named.
refused_verbs <- list(
  "Use {.fn slice_head}, {.fn slice_tail}, or {.fn filter} with {.fn row_number}." = "slice",
  "Use {.fn filter} with the opposite condition, minding missing values." = "filter_out",
  "Use {.fn filter}." = "base::subset",
  "Use {.fn filter} with {.fn is.na}." = c("stats::na.omit", "tidyr::drop_na"),
  "Use it on a column, inside {.fn mutate}." = c("base::is.na", "tidyr::replace_na"),
  "Use {.fn distinct} or {.fn count}." = c("base::unique", "base::duplicated"),
  "Use {.fn summarise}." = "base::summary",
  "Use {.fn rename}, or {.code names(x) <-}." = "base::dimnames<-",
  "Use {.fn explain}." = "show_query",
  "Use {.fn union_all}." = "base::rbind",
  "Use {.fn union_all} and then {.fn distinct}." = "union",
  "Use {.fn semi_join} or {.fn anti_join}." = c("intersect", "setdiff", "symdiff", "setequal"),
  "Use {.fn count}." = c("n_groups", "group_size", "group_keys"),
  "Run R code on each key's rows with {.fn map_keys}, or {.fn collect} the table first." = c(
    "group_map", "group_modify", "group_split", "nest_by", "nest_join", "reframe", "rowwise",
    "slice_sample", paste0("rows_", c("append", "delete", "insert", "patch", "update", "upsert")),
    paste0("tidyr::", c("complete", "expand", "nest", "pivot_longer", "pivot_wider"))
  )
)

register_refusals <- function() {
  Map(register_refusal, unlist(refused_verbs), rep(names(refused_verbs), lengths(refused_verbs)))
}

register_refusal <- function(generic, advice) {
  force(advice)
  verb <- sub(".*::", "", generic)
  package <- if (verb == generic) "dplyr" else sub("::.*", "", generic)
  refuse <- function(...) stop_no_method(verb, advice)
  if (package == "tidyr") {
    vctrs::s3_register(generic, "keyplyr_tbl", refuse)
  } else if (exists(verb, asNamespace(package))) {
    registerS3method(verb, "keyplyr_tbl", refuse, asNamespace(package))
  }
}

stop_no_method <- function(verb, advice) {
  abort_keyplyr(c("A lazy table has no {.fn {verb}}.", i = advice), "unsupported", call = NULL)
}
