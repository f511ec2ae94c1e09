# Checks of arguments: rlang's standard ones, with keyplyr's classes.

argument_classes <- function() {
  condition_classes("error", "argument")
}

# Evaluates `code`, and makes another package's error one of keyplyr's, raised by `call`.
with_error_class <- function(code, kind, call) {
  try_fetch(code, error = function(cause) {
    if (inherits(cause, "keyplyr_error")) {
      return(zap())
    }
    class(cause) <- c(condition_classes("error", kind), class(cause))
    cause$call <- error_call(call)
    cnd_signal(cause)
  })
}

# `x` may hold data, so its value isn't shown.
stop_argument <- function(x, expected, arg, call) {
  stop_input_type(
    x, expected,
    show_value = FALSE, class = argument_classes(), arg = arg, call = call
  )
}

check_bool <- function(x, arg = caller_arg(x), call = caller_env()) {
  rlang::check_bool(x, class = argument_classes(), arg = arg, call = call)
}

check_string <- function(x, arg = caller_arg(x), call = caller_env()) {
  rlang::check_string(x, allow_empty = FALSE, class = argument_classes(), arg = arg, call = call)
}

check_strings <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is.character(x) || length(x) == 0L || anyNA(x) || !all(nzchar(x))) {
    stop_argument(x, "one or more strings, none empty or missing", arg, call)
  }
}

check_number <- function(x, min = -Inf, max = Inf, whole = FALSE, infinite = FALSE,
                         arg = caller_arg(x), call = caller_env()) {
  number <- if (inherits(x, "integer64")) as.double(x) else x
  # Every double past 2^52 is whole, but rlang takes none of them for a whole number.
  is_huge <- is_bare_double(number, 1L) && isTRUE(abs(number) >= 2^52)
  check <- if (whole && !is_huge) check_number_whole else check_number_decimal
  check(
    number,
    min = as.double(min), max = as.double(max), allow_infinite = infinite,
    class = argument_classes(), arg = arg, call = call
  )
}

check_lazy <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is_lazy(x)) {
    stop_argument(
      x, "a lazy table from `scan_parquet()`, `scan_csv()` or `as_keyplyr()`", arg, call
    )
  }
}

check_no_dots <- function(..., call = caller_env()) {
  with_error_class(check_dots_empty0(..., call = call), "argument", call)
}

# One of `choices`. All of them, which is how a default lists them, mean the first.
match_choice <- function(x, choices, arg = caller_arg(x), call = caller_env()) {
  with_error_class(arg_match0(x, choices, arg, call), "argument", call)
}

# A verb's `...` as quosures. Injection runs the user's code, which may fail.
capture_dots <- function(...) {
  with_error_class(enquos(..., .ignore_empty = "all"), "argument", caller_env())
}
