# A scope: what a translation knows of where its code stands. It is passed down by value, so a
# change holds only for the code within. What must last is in its environments.

scope_field <- function(type, default = NULL) {
  list(type = type, default = default)
}

# Each field's type or class, and its value until it is set.
scope_fields <- list(
  # The verb: its frame for errors, its table, the names in sight, and the keys and window order.
  call = scope_field(c("environment", "language")),
  table = scope_field("keyplyr_tbl"),
  columns = scope_field("character", character()),
  over = scope_field("list"),
  # Those of `translations()`, which some verbs change.
  translations = scope_field("list"),
  # The steps that have been gathered: see `window_scope()`.
  windows = scope_field("environment"),

  # The call that is being translated, the user's function that it is in, how deep it lies in calls
  # and in chains of operators, and the work of inlining so far.
  translating = scope_field("any"),
  inside = scope_field("character"),
  nesting = scope_field("integer", 0L),
  chained = scope_field("integer", 0L),
  inlined = scope_field("environment"),
  # Whether warnings are suppressed, and whether known row-wise functions may go to R.
  is_quiet = scope_field("logical", FALSE),
  sends_rows = scope_field("logical", FALSE),

  # In a summary: the table that is summarised, the results so far, those of them that every row has
  # too or is found to lack, whether R made any, and whether a key may have no rows.
  is_summary = scope_field("logical", FALSE),
  rows = scope_field("keyplyr_tbl"),
  earlier = scope_field("character", character()),
  in_rows = scope_field("character", character()),
  lacking = scope_field("character", character()),
  has_run_r = scope_field("logical", FALSE),
  may_be_empty = scope_field("logical", FALSE),

  # Among a key's values: whether the code may give only some, whether their places matter, whether
  # a column that was made already may serve, and the one that is taken from each.
  takes_subset = scope_field("logical", FALSE),
  needs_place = scope_field("logical", FALSE),
  reuses = scope_field("logical", FALSE),
  element = scope_field("any"),
  # In a slide, its frame and order. In a row-wise table, the copies that are made of each row.
  slide = scope_field("list"),
  copies = scope_field("environment"),
  # In the function of `accumulate()` or its kin, the scope that is `outer` to it.
  step = scope_field("list")
)

empty_scope <- structure(lapply(scope_fields, `[[`, "default"), class = "keyplyr_scope")

new_scope <- function(...) {
  values <- list(..., translations = translations())
  Reduce(function(scope, name) with_field(scope, name, values[[name]]), names(values), empty_scope)
}

# `NULL` gives a field its default again.
with_field <- function(x, name, value) {
  field <- scope_fields[[name]]
  value <- value %||% field$default
  is_of_type <- any(field$type %in% c("any", typeof(value), oldClass(value)))
  if (is.null(field) || !(is.null(value) || is_of_type)) {
    abort_keyplyr("A scope can't have a {typeof(value)} as {.field {name}}.", "internal")
  }
  x[name] <- list(value)
  x
}

#' @export
`$<-.keyplyr_scope` <- with_field
