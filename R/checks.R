# Checks of arguments. Each returns nothing, or says what the argument must be.

stop_argument <- function(x, expected, arg, call) {
  abort_keyplyr(
    "{.arg {arg}} must be {expected}, not {.obj_type_friendly {x}}.", "argument",
    call = call
  )
}

check_bool <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is_bool(x)) {
    stop_argument(x, "`TRUE` or `FALSE`", arg, call)
  }
}

check_string <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is_string(x) || !nzchar(x)) {
    stop_argument(x, "one string that isn't empty", arg, call)
  }
}

check_strings <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is.character(x) || length(x) == 0L || anyNA(x) || !all(nzchar(x))) {
    stop_argument(x, "one or more strings, none empty or missing", arg, call)
  }
}

check_number <- function(x, min = -Inf, max = Inf, whole = FALSE, infinite = FALSE,
                         arg = caller_arg(x), call = caller_env()) {
  expected <- if (whole) "a whole number" else "a number"
  if (!is.numeric(x) || length(x) != 1L || is.na(x)) {
    stop_argument(x, expected, arg, call)
  }
  if (any(x < min, x > max, whole && x != trunc(x), !infinite && is.infinite(x))) {
    bounds <- c(if (min > -Inf) paste("at least", min), if (max < Inf) paste("at most", max))
    expected <- paste(c(expected, bounds), collapse = ", ")
    abort_keyplyr("{.arg {arg}} must be {expected}, not {x}.", "argument", call = call)
  }
}

check_lazy <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!inherits(x, "keyplyr_tbl")) {
    stop_argument(
      x, "a lazy table from `scan_parquet()`, `scan_csv()` or `as_keyplyr()`", arg, call
    )
  }
}

check_no_dots <- function(..., call = caller_env()) {
  if (...length() > 0L) {
    given <- names(exprs_auto_name(enexprs(...)))
    abort_keyplyr(
      "Can't use the argument{?s} {.arg {given}} here.", "argument",
      call = call, .envir = env(given = given)
    )
  }
}

# One of `choices`. All of them, which is how a default lists them, mean the first.
match_choice <- function(x, choices, arg = caller_arg(x), call = caller_env()) {
  if (identical(x, choices)) {
    return(choices[[1]])
  }
  if (!is_string(x, choices)) {
    abort_keyplyr("{.arg {arg}} must be {.or {.val {choices}}}.", "argument", call = call)
  }
  x
}
