# Code that uses no column. R evaluates it once, when the verb is called, if that is what
# evaluating it for each key would come to.

# The value of an argument that must be known before any row is read.
constant <- function(quo, scope, name = deparse(substitute(quo))) {
  if (needs_engine(quo, scope)) {
    stop_untranslated(scope, paste0("`", name[[1]], "` must be a constant: it can't use a column."))
  }
  evaluate(resolve(quo), scope)
}

evaluate <- function(quo, scope) {
  expr <- quo_get_expr(quo)
  if (quo_is_missing(quo)) {
    stop_untranslated(scope, "An argument is missing.")
  }
  if (!is_symbol(expr) && !is_call(expr)) {
    return(expr)
  }
  if (is_symbol(expr) && !grepl("^[.][.][0-9]+$", expr) && !exists(expr, quo_get_env(quo))) {
    stop_no_column(as_string(expr), scope)
  }
  if (is_symbol(expr)) {
    return(evaluate_now(quo, scope))
  }
  remembered(quo, scope, function() {
    warn_of_constant_sum(quo)
    scope$translating <- expr
    evaluate_once(with_other_values(quo, scope), scope)
  })
}

# A translation may look at its argument many times, and must see one value.
remembered <- function(quo, scope, make) {
  values <- scope$windows$constants
  if (is.null(values)) {
    return(make())
  }
  key <- code_address(quo)
  values[[key]] <- values[[key]] %||% list(quo = quo, value = make())
  values[[key]]$value
}

# It stands for this very code for as long as the quosure is held.
code_address <- function(quo) {
  paste(obj_address(quo_get_expr(quo)), obj_address(quo_get_env(quo)))
}

# Packages whose functions give the same value each time, unless they draw random numbers.
steady_packages <- c("base", "stats", "utils", "dplyr", "rlang", "lubridate", "stringr", "keyplyr")

evaluate_once <- function(quo, scope) {
  is_keyed <- length(scope$over$keys) > 0L
  reach <- if (is_keyed) code_reach(list(quo))
  if (any(c("<<-", "assign") %in% reach$names)) {
    stop_untranslated(scope, "It changes a variable each time that it is called.")
  }
  state <- random_state()
  value <- evaluate_now(quo, scope)
  # An inlined function's body is a new piece of code each time that it is looked at.
  is_repeated <- is_keyed || !is.null(aliases_of(quo_get_env(quo), NULL))
  if (is_repeated && !identical(random_state(), state)) {
    stop_untranslated(scope, "It draws random numbers.")
  }
  may_vary <- is.atomic(value) && length(value) == 1L &&
    (!all(reach$packages %in% steady_packages) || "<-" %in% reach$names)
  if (may_vary && !identical(suppressWarnings(evaluate_now(quo, scope)), value)) {
    stop_untranslated(scope, "It gives another value each time that it is called.")
  }
  value
}

evaluate_now <- function(quo, scope) {
  expr <- quo_get_expr(quo)
  # Only `eval()` gives a `return()` somewhere to return to.
  returns <- "return" %in% all.names(expr)
  code <- if (returns) quo_set_expr(quo, call2(eval, call2(quote, expr))) else quo
  traps <- column_traps(quo, scope)
  mask <- new_data_mask(traps)
  before <- names(mask)
  value <- try_fetch(trapping(eval_tidy(code, mask), traps, scope), error = function(cause) {
    if (inherits(cause, c("keyplyr_error_unsupported", "keyplyr_error_memory"))) {
      return(zap())
    }
    is_cause <- function(name) grepl(paste0("'", name, "'"), cause$message[1], fixed = TRUE)
    is_absent <- function(name) !exists(name, quo_get_env(quo)) && is_cause(name)
    is_miscased <- function(name) {
      length(in_other_case(name, scope)) > 0L && is.function(variable(name, quo_get_env(quo)))
    }
    absent <- Filter(\(name) is_absent(name) || is_miscased(name), all.vars(expr))
    if (length(absent) > 0L) {
      stop_no_column(absent[[1]], scope)
    }
    abort_keyplyr(
      "Can't evaluate {.code {as_label(quo)}}.", "argument",
      call = scope$call, parent = cause
    )
  })
  # `check_statements()` has seen the assignments that are spelt out, but not those of `%<>%`.
  made <- setdiff(names(mask), before)
  if (length(made) > 0L && scope$nesting > 0L && !all(made %in% assigned_in(expr))) {
    stop_untranslated(scope, "It assigns to a variable in passing.")
  }
  value
}

# An environment with the columns that code could reach by a name that it makes, as `as.formula()`
# does. Reading one ends `trapping()`.
column_traps <- function(quo, scope) {
  traps <- new_environment()
  if (quo_is_call(quo) && is.null(attr(quo_get_env(quo), "keyplyr_outside"))) {
    local <- ls(aliases_of(quo_get_env(quo)), all.names = TRUE)
    sprung <- function(value) invokeRestart("keyplyr_column")
    lapply(setdiff(scope$columns, c(all.names(quo), local)), makeActiveBinding, sprung, traps)
  }
  traps
}

trapping <- function(code, traps, scope) {
  on.exit(rm(list = names(traps), envir = traps))
  withRestarts(code, keyplyr_column = function() {
    stop_untranslated(scope, "It reads a column by a name that it makes.")
  })
}

single_value <- function(quo, scope) {
  value <- evaluate(quo, scope)
  if (is.function(value) && quo_is_symbol(quo)) {
    stop_no_column(as_name(quo), scope)
  }
  if (length(value) != 1L) {
    scope$translating <- quo_get_expr(quo)
    stop_untranslated(scope, paste("It has", length(value), "values, and a constant must have 1."))
  }
  value
}
