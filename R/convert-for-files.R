# Dates with a fraction, and infinite dates and date-times, on their way to other programs.
#
# keyplyr's own temporary files keep them exact, so only a user's output comes this way.

is_unbounded_type <- function(type) {
  is_string(type$class, c("days", "endless"))
}

# The table in the types that files have. A value that changes gives a warning as the query runs.
for_files <- function(x, call, prepare = function(value, name) value) {
  check_no_objects(x, call)
  unbounded <- schema_names(Filter(function(column) is_unbounded_type(column$type), x$schema))
  names <- intersect(column_names(x), unbounded)
  bounded <- function(name) call_with_options("for_file", prepare(expr_column(name), name), name)
  add_steps(x, derive_steps(names, lapply(names, bounded)), call)
}

# The same for an Arrow stream, which has no way to warn, and so fails.
for_stream <- function(x, call) {
  for_files(x, call, function(value, name) {
    is_kept <- expr_call("is.finite", value)
    if (identical(column_type(x, name)$class, "days")) {
      is_kept <- expr_call("&", is_kept, expr_call("==", value, expr_call("trunc", value)))
    }
    message <- paste0(
      "Column `", name, "` has a fraction of a day or an infinite value, which Arrow lacks.\n",
      "Use `trunc()` or `is.finite()` on it first, or `as.double()`."
    )
    call_with_options("insist", expr_call("|", expr_call("is.na", value), is_kept), value, message)
  })
}
