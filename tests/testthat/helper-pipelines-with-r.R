# Steps for the random pipelines whose code has no translation. Only these may run in R.

# Each depends on the whole key and its order.
r_key_calls <- rlang::exprs(
  a[c(seq_along(a)[-1], 1L)][seq_along(a)],
  Reduce(identical, is.na(a), accumulate = TRUE) %in% TRUE,
  sequence(rle(is.na(a))$lengths), lag(sequence(rle(is.na(a))$lengths)) + row_number()
)

r_summary_calls <- rlang::exprs(
  length(rle(is.na(a))$lengths), a[Position(Negate(is.na), a, right = TRUE)[1]],
  n() - length(rle(is.na(z))$values)
)

r_step <- function(step) {
  step$code <- call("in_r_allowed", step$code)
  step
}

in_r_allowed <- function(code) {
  local_r()
  code
}

r_row_makers <- list(
  r_row = function(model) {
    value <- some_call(model, rlang::exprs(
      qbinom(0.5, 8L, if_else(m > 0, 0.25, 0.75, 0)), in_r(bitwAnd(is.na(a) + 2L, 3L))
    ))
    r_step(new_step("by_row", rlang::expr(mutate(., !!fresh_name(model) := !!value))))
  }
)

r_keyed_makers <- list(
  r_window = function(model) r_step(mutate_step(model, c(r_key_calls, r_summary_calls))),
  r_filter = function(model) {
    by <- some_by(model)
    test <- some_call(model, rlang::exprs(sequence(rle(is.na(a))$lengths) != 2L))
    r_step(new_step("window", rlang::expr(filter(., !!test, !!!by_argument(by))), by = by))
  },
  r_summary = function(model) {
    by <- some_by(model)
    values <- lapply(list(r_summary_calls, aggregate_calls), some_call, model = model,
      except = c(model$groups, by)
    )
    values <- rlang::set_names(one_of(values, 2), paste0(fresh_name(model), c("", "_b")))
    r_step(new_step("summary", rlang::expr(summarise(., !!!values, !!!by_argument(by))), by = by))
  },
  r_reframe = function(model) {
    by <- some_by(model)
    value <- some_call(model, rlang::exprs(rle(is.na(a))$lengths), c(model$groups, by))
    code <- rlang::expr(reframe(., !!fresh_name(model) := !!value, !!!by_argument(by)))
    r_step(new_step("summary", code, by = by))
  },
  r_slice = function(model) {
    by <- some_by(model)
    at <- some_call(model, rlang::exprs(cumsum(rle(is.na(a))$lengths)))
    r_step(new_step("slice", rlang::expr(slice(., !!at, !!!by_argument(by))), by = by))
  }
)

row_makers <- c(row_makers, r_row_makers)
keyed_makers <- c(keyed_makers, r_keyed_makers)
step_makers <- c(step_makers, r_row_makers, r_keyed_makers)
