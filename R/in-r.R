#' Say that code which runs in R is row-wise
#'
#' Code with no translation [runs in R][keyplyr-r-code] without this, on whole keys or the whole
#' table. With it, R evaluates `expr` on one batch of rows after another when the query runs. So no
#' key need fit in memory, nothing is sorted or stored, and the rows keep their order.
#'
#' You vouch that each row's result depends on that row alone. Common aggregates and window
#' functions written in `expr` itself, such as `mean(x)`, `n()` or `lag(x)`, don't count against
#' that: the engine works them out for each key first.
#'
#' The claim is checked: some rows of every batch are evaluated again among other rows. If the
#' table's first rows disprove it, the code runs as it would without `in_r()`. If later ones do, the
#' run fails.
#'
#' Code that draws random numbers, gives a list, or reads an environment or a variable by a computed
#' name runs when the verb is called. Otherwise the type is that of `ptype`, or else what `expr`
#' gives for no rows or the first rows, and a later value that doesn't fit it is an error.
#'
#' A query that leaves R work to do as it runs can't be given to [run_on()], or streamed to another
#' package, until that part of it has been stored with [compute()][compute.keyplyr_tbl].
#'
#' @param expr Code that gives a vector with one value for each row. The variables and functions
#'   that it uses, and those that they use, are read when the verb is called.
#' @param ptype A vector of the result's type, such as `double()`.
#' @returns The value of `expr`. On a data frame that is all it does, so a pipeline runs on both.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' digit_sum <- function(text) vapply(strsplit(text, ""), \(digits) sum(as.integer(digits)), 1L)
#' tibble(code = c("120", "345", "999")) |>
#'   as_keyplyr() |>
#'   mutate(check = in_r(digit_sum(code)) %% 10L) |>
#'   collect()
in_r <- function(expr, ptype = NULL) {
  vctrs::vec_cast(expr, ptype)
}

# What these read can't be told from the code.
dynamic_functions <- c(
  "dynGet", "eval", "eval_tidy", "evalq", "exists", "get", "get0", "getOption", "mget",
  "parent.frame", "Sys.getenv", "as.formula", "reformulate"
)

translate_in_r <- function(expr, ptype = NULL, .scope) {
  if (!needs_engine(expr, .scope)) {
    return(translate(expr, .scope))
  }
  code <- batch_code(expr, .scope)
  # The code then runs at once: on any rows together if the user's word can be checked there.
  run_now <- function(reason, is_vouched = FALSE) {
    stop_untranslated(.scope, reason, is_asked = TRUE, is_vouched = is_vouched && !code$has_keys)
  }
  reach <- code_reach(list(code$quo), names(code$inputs))
  if (any(reach$names %in% c("sample", "sample.int", paste0("r", distributions)))) {
    run_now("It draws random numbers.")
  }
  if (length(reach$context) > 0L) {
    run_now("It asks about the table.")
  }
  quo <- if (!any(reach$names %in% dynamic_functions)) frozen(code$quo, names(code$inputs))
  if (is.null(quo)) {
    run_now("It reads something that may change before the query runs.", TRUE)
  }
  apply <- batch_function(quo, names(code$inputs))
  found <- tried_on_first_rows(apply, code$inputs, .scope, run_now)
  ptype <- constant(ptype, .scope) %||% found
  if (is.factor(ptype) && nlevels(ptype) == 0L) {
    run_now("Its levels depend on the values.")
  }
  if (!is.atomic(ptype) || is.null(ptype) || !is.null(dim(ptype))) {
    run_now("Its result isn't a vector of a known type.", TRUE)
  }
  r_call(apply, code$inputs, ptype, call_label(.scope$translating), .scope, reach, TRUE)
}

# The `inputs` that the engine must supply, by name, the `quo` that is evaluated on them, and
# whether it `has_keys`: aggregates or window functions among the inputs.
batch_code <- function(quo, scope) {
  inputs <- list()
  has_keys <- FALSE
  supply <- function(quo, name = paste0(".input", length(inputs))) {
    force(name)
    inputs[[name]] <<- inputs[[name]] %||% translate(quo, scope)
    sym(name)
  }
  # `own` are the arguments of the functions that the code is within. Where names may mean something
  # else than the columns, it is not `NULL`, and no aggregate is taken out.
  rewrite <- function(code, env, own) {
    if (is_quosure(code)) {
      return(quo_set_expr(code, rewrite(quo_get_expr(code), quo_get_env(code), own)))
    }
    part <- new_quosure(code, env)
    if (is_symbol(code, c("", own)) || !needs_engine(part, scope)) {
      return(if (is_call(code)) quo_get_expr(with_other_values(part, scope)) else code)
    }
    if (is_symbol(code)) {
      return(supply(part, as_string(code)))
    }
    is_per_key <- is.null(own) && has_role(code, c("aggregate", "window"))
    if (is_per_key || (is_call(code, c("$", "[[")) && is_symbol(code[[2]], ".data"))) {
      has_keys <<- has_keys || is_per_key
      return(supply(part))
    }
    lapply(glue_holes(code), rewrite, env, own)
    if (is_call(code, c("function", "~", masking_functions))) {
      implied <- if (is_call(code, "~")) c(".", ".x", ".y")
      own <- c("", own, implied, locals_in(list(code), "function"))
    }
    if (is_call(code, "function")) {
      code[2] <- list(as.pairlist(lapply(code[[2]], rewrite, env, own)))
    }
    at <- if (is_call(code, c("$", "@"))) 2L else seq_along(code)
    at <- Filter(function(at) is_call(code[[at]]) || (at > 1L && is_symbol(code[[at]])), at)
    code[at] <- lapply(as.list(code)[at], rewrite, env, own)
    code
  }
  quo <- rewrite(quo, NULL, if (any(all.names(quo) %in% assignments)) "")
  list(quo = quo, inputs = inputs, has_keys = has_keys)
}

# The quosure with every variable that it can reach, through the user's functions too, as it is now.
# `NULL` if one is an environment, which no copy could stand for.
frozen <- function(quo, columns) {
  frame <- current_env()
  done <- list()
  # What the code changes with `<<-` is meant to be seen outside it.
  home <- function(quo, unread = columns, env = new_environment(parent = quo_get_env(quo))) {
    parts <- code_parts(quo_get_expr(quo))
    holes <- unlist(lapply(parts, function(part) lapply(glue_holes(part), all.names)))
    fields <- lapply(Filter(\(it) is_call(it, "$") && is_symbol(it[[2]], ".env"), parts), `[[`, 3L)
    unread <- c(setdiff(unread, c(calls_in(parts), symbols_in(fields))), locals_in(parts, "<<-"))
    strings <- Filter(function(it) is_string(it) && nzchar(it) && nchar(it) < 100L, parts)
    for (name in setdiff(c(symbols_in(c(parts, fields)), holes, unlist(strings)), unread)) {
      value <- if (name == "...") NULL else variable(name, quo_get_env(quo))
      if (!is.null(value) && !name %in% c(".data", ".env")) env[[name]] <- freeze(value)
    }
    env
  }
  freeze <- function(value) {
    if (is.environment(value)) {
      return_from(frame, NULL)
    }
    if (is_users_function(value)) {
      address <- obj_address(value)
      if (is.null(done[[address]])) {
        copy <- value
        environment(copy) <- new_environment(parent = fn_env(value))
        done[[address]] <<- copy
        home(function_code(value), names(formals(value)), fn_env(copy))
      }
      return(done[[address]])
    }
    if (is_formula(value, scoped = TRUE)) {
      environment(value) <- home(new_quosure(f_rhs(value), environment(value)))
    } else if (is_bare_list(value) && !all(vapply(value, is.atomic, NA))) {
      value[] <- lapply(value, freeze)
    }
    value
  }
  rewritten(quo, function(quo) NULL, home)
}

batch_function <- function(quo, names) {
  force(quo)
  force(names)
  function(columns) eval_tidy(quo, set_names(as.list(columns), names))
}

# A vector of the type that `apply` gives, or `NULL`. With no rows, `ifelse()` gives a logical and
# `sapply()` a list, whatever they give with some.
tried_on_first_rows <- function(apply, inputs, scope, run_now) {
  table <- probe_table(inputs, scope)
  quietly <- function(code) tryCatch(suppressMessages(suppressWarnings(code)), error = \(e) NULL)
  empty <- quietly(apply(table_ptype(table)))
  rows <- preview(table, 1000, scope$call)
  state <- random_state()
  values <- if (NROW(rows) > 0L) quietly(apply(rows))
  if (!identical(random_state(), state)) {
    run_now("It draws random numbers.")
  }
  if (!is.null(values) && !isTRUE(quietly(row_checker(apply)(rows, values)))) {
    run_now("It is not row-wise.")
  }
  is_settled <- is.atomic(empty) && !is.null(empty) && !is.logical(empty)
  if (is_settled && is.atomic(values) && !is.factor(empty)) {
    return(quietly(vctrs::vec_ptype2(empty, values)) %||% values)
  }
  if (is_settled || is.null(values)) empty else values
}
