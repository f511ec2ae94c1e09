# `reframe()` and `slice()` in R. Each gives any number of rows for a key, so if a part of one can't
# be translated, R does all of it.

# The table that `in_engine` gives or, if that is refused, the function `in_r`.
translated_or_run <- function(verb, x, quos, scope, in_engine, in_r) {
  native <- attempt(scope, without_r(in_engine))
  if (is.null(native$refusal)) {
    return(native$value)
  }
  check_may_run(native$refusal, quo(list(!!!quos)), scope)
  label <- call_label(call2(verb, !!!quos))
  tell <- function(results) told_in_r(results, label, native$refusal, where_in_r(scope, FALSE))
  in_r(x, quos, scope, label, tell)
}

reframe_in_r <- function(x, quos, scope, label, tell) {
  groups <- as.character(x$groups)
  labels <- vapply(quos, default_name, "")
  is_unnamed <- !nzchar(names(quos))
  work <- function(piece, quos) {
    quos[is_unnamed] <- Map(quos[is_unnamed], labels[is_unnamed], f = function(quo, name) {
      quo_set_expr(quo, call2(as_named_columns, quo_get_expr(quo), name))
    })
    rows <- reframe(piece$data, !!!quos)
    if (nrow(piece$data) == 0L && (length(groups) > 0L || is_rowwise(x))) {
      rows <- vctrs::vec_cbind(piece$data[groups], rows[0, setdiff(names(rows), groups)])
    }
    rows
  }
  results <- tell(run_on_keys(quos, scope, label, work))
  check_column_names(column_names(results), scope$call)
  if (!is_by_first_row(x$groups)) {
    results$remote <- x$remote
    return(results)
  }
  # The keys' own table knows where each first appeared.
  keys <- ungroup(summarise_by(x, list(), scope$call))
  join_results(keys, results, set_names(groups), setdiff(column_names(results), groups))
}

as_named_columns <- function(value, name) {
  if (is.data.frame(value) || is.null(value)) value else vctrs::data_frame("{name}" := value)
}

slice_in_r <- function(x, quos, scope, label, tell) {
  call <- scope$call
  work <- function(piece, quos) {
    places <- key_results(piece, quos[[1]])
    at <- rep(cumsum(piece$sizes) - piece$sizes, lengths(places)) + as.integer(unlist(places))
    rows <- vctrs::vec_slice(vctrs::vec_cbind(piece$keys, piece$place), at)
    rows$index <- sequence(lengths(places))
    rows
  }
  code <- quo((!!sliced_places)((!!dplyr::n)(), !!!quos))
  results <- tell(run_on_keys(list(code), scope, label, work))
  made <- spare_names(x, "slice", 2L)
  numbered <- derive_step(made[[1]], expr_column(place_column(scope, quiet = TRUE)))
  x <- add_steps(x, c(scope$windows$steps, list(numbered)), call)
  x <- join_results(x, results, c(result_keys(scope), set_names("place", made[[1]])), made[[2]])
  order <- list(list(name = made[[2]]))
  by_key <- step("order", over = c(scope$over[c("keys", "has_window_order")], list(order = order)))
  steps <- list(by_key, regroup_step(scope$table$groups, order))
  keep_columns(add_steps(x, steps, call), scope$columns)
}

sliced_places <- function(size, ...) {
  places <- lapply(list(...), function(at) vctrs::vec_cast(as_plain_column(at), integer()))
  places <- as.integer(unlist(places))
  vctrs::num_as_location(places, size, zero = "remove", oob = "remove", missing = "remove")
}
