# A random sample of each key's rows, which follows R's seed.

#' @importFrom dplyr slice_sample
#' @export
slice_sample.keyplyr_tbl <- function(.data, ..., n = NULL, prop = NULL, by = NULL,
                                     weight_by = NULL, replace = FALSE) {
  check_no_dots(...)
  size <- function(scope) slice_size(n, prop, scope)
  sample_rows(.data, enquo(by), size, enquo(weight_by), replace, current_env())
}

#' @importFrom dplyr sample_n
#' @export
sample_n.keyplyr_tbl <- function(tbl, size, replace = FALSE, weight = NULL, .env = NULL, ...) {
  check_no_dots(...)
  check_number(size, min = 0, whole = TRUE)
  sample_rows(tbl, quo(NULL), \(scope) expr_literal(size), enquo(weight), replace, current_env())
}

#' @importFrom dplyr sample_frac
#' @export
sample_frac.keyplyr_tbl <- function(tbl, size = 1, replace = FALSE, weight = NULL, .env = NULL,
                                    ...) {
  check_no_dots(...)
  check_number(size, min = 0, max = 1)
  # It rounds to the nearest number of rows, where `slice_sample()` rounds down.
  rows <- function(scope) translate(quo(round(dplyr::n() * !!size)), scope)
  sample_rows(tbl, quo(NULL), rows, enquo(weight), replace, current_env())
}

# Keeps `size(scope)` rows of each key: those that drew the least numbers.
sample_rows <- function(x, by, size, weight_by, replace, call) {
  check_bool(replace, call = call)
  if (replace) {
    abort_keyplyr(
      c("Can't sample a lazy table with replacement.", i = "Use {.fn map_keys}, or {.fn collect}."),
      "unsupported",
      call = call
    )
  }
  grouped <- group_for_verb(x, by, call, "by")
  scope <- window_scope(grouped, grouped$groups, call)
  row <- hidden_name("_row")
  gather(scope, step("steady_number", name = row))
  # The seed is drawn now, so the table has the same rows each time that it runs.
  draw <- call_with_options("draw", sample.int(.Machine$integer.max, 1L), expr_column(row))
  conditions <- NULL
  if (!quo_is_null(weight_by)) {
    weight <- expr_column(as_column(translate_or_run(weight_by, scope), scope, TRUE, FALSE))
    is_usable <- is_true(call_with_options(">=", weight, 0))
    gather(scope, insist_step(is_usable, "value", "A weight is missing or negative."))
    # The least of exponential times with these rates are a weighted sample.
    draw <- expr_call("/", expr_call("-", expr_call("log2", draw)), weight)
    conditions <- list(call_with_options(">", weight, 0))
  }
  name <- hidden_name("_rank")
  x <- with_groups_of(add_steps(x, c(scope$windows$steps, list(derive_step(name, draw))), call), x)
  scope <- slice_scope(x, by, call, list(list(name = name)))
  top_rows(x, scope, size(scope), "first", conditions = conditions)
}
