#' Run a row-wise expression in R
#'
#' For a function that keyplyr can't translate. When the query runs, R evaluates `expr` on one batch
#' of rows after another, so memory stays bounded. It is slower than a translation, and uses one
#' thread.
#'
#' You vouch that `expr` is row-wise: each row's result must depend on that row alone, because
#' batches take no account of keys, come in any order, and may be evaluated more than once. Common
#' aggregates and window functions written in `expr` itself, such as `mean(x)`, `n()` or `lag(x)`,
#' are computed for each key first, as they are outside it. Those inside a function are not.
#'
#' The result's type must be known when the verb is called. Without `ptype`, `expr` is tried on
#' columns with no rows and, if that doesn't settle it, on the table's first rows if they can be had
#' at once. A later value that doesn't fit the type is an error.
#'
#' A query that uses `in_r()` can't be given to [run_on()], or streamed to another package, until
#' that part of it has been stored with [compute()][compute.keyplyr_tbl].
#'
#' @param expr Code that gives a vector with one value for each row. Variables that it names are
#'   read when the verb is called.
#' @param ptype A vector of the result's type, such as `double()`.
#' @returns The value of `expr`. On a data frame that is all it does, so a pipeline runs on both.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' tibble(firm = c("a", "a", "b"), pay = c(10, 30, 25)) |>
#'   as_keyplyr() |>
#'   mutate(score = in_r(qnorm(pay / 50)), share = in_r(pnorm(pay / sum(pay))), .by = firm) |>
#'   collect()
in_r <- function(expr, ptype = NULL) {
  vctrs::vec_cast(expr, ptype)
}

# The engine asks for the function by its id. The function itself is an attribute of that id, so it
# lives, and is saved, with the query.
translate_in_r <- function(expr, ptype = NULL, .scope) {
  code <- r_code(expr, .scope)
  if (length(code$inputs) == 0L) {
    return(translate(expr, .scope))
  }
  label <- call_label(.scope$translating)
  apply <- r_function(code$quo, names(code$inputs), isTRUE(.scope$is_quiet))
  ptype <- constant(ptype, .scope) %||% result_ptype(apply, code$inputs, label, .scope)
  like <- if (is.atomic(ptype) && is.null(dim(ptype))) vctrs::vec_init(unname(ptype))
  if (is.null(like)) {
    abort_keyplyr("{.code {label}} must give a vector, and not a list.", "type", call = .scope$call)
  }
  the$r_calls <- (the$r_calls %||% 0) + 1
  id <- hash(list(the$r_calls, Sys.getpid(), Sys.time()))
  id <- structure(
    expr_literal(id), r_call = list(id = id, apply = apply, like = like, label = label)
  )
  as_double <- option_int64_as_double(.scope$call)
  call_with_options("in_r", id, expr_literal(like, .scope$call), as_double, !!!code$inputs)
}

# The `inputs` that the engine must supply, by name, and the `quo` that is evaluated on them.
r_code <- function(quo, scope) {
  inputs <- list()
  supply <- function(quo, name = paste0(".input", length(inputs))) {
    force(name)
    inputs[[name]] <<- inputs[[name]] %||% translate(quo, scope)
    sym(name)
  }
  # `own` are the arguments of the functions that the code is within.
  rewrite <- function(code, env, own = NULL) {
    if (is_quosure(code)) {
      inner <- rewrite(quo_get_expr(code), quo_get_env(code), own)
      return(new_quosure(inner, variables_now(inner, quo_get_env(code))))
    }
    part <- new_quosure(code, env)
    if (is_symbol(code, c("", own)) || !needs_engine(part, scope)) {
      return(code)
    }
    if (is_symbol(code)) {
      return(supply(part, as_string(code)))
    }
    is_pronoun <- is_call(code, c("$", "[[")) && is_symbol(code[[2]], ".data")
    is_per_key <- is.null(own) && is_call(code, c(key_aggregates, key_windows))
    if (is_pronoun || is_per_key) {
      return(supply(part))
    }
    lapply(glue_holes(code), rewrite, env, own)
    if (is_call(code, c("function", "~"))) {
      own <- c(own, if (is_call(code, "~")) c(".", ".x", ".y") else c("", names(code[[2]])))
    }
    at <- if (is_call(code, c("$", "@"))) 2L else seq_along(code)[-1]
    at <- Filter(function(at) is_call(code[[at]]) || is_symbol(code[[at]]), at)
    code[at] <- lapply(code[at], rewrite, env, own)
    code
  }
  quo <- rewrite(quo, NULL)
  list(quo = quo, inputs = inputs)
}

# An environment in which the code's variables keep the values that they have now.
variables_now <- function(code, env) {
  now <- new_environment(parent = env)
  for (name in all.vars(code)) {
    value <- tryCatch(get0(name, env), error = function(cause) NULL)
    if (!is.null(value)) {
      now[[name]] <- value
    }
  }
  now
}

r_function <- function(quo, names, is_quiet) {
  force(quo)
  force(names)
  quietly <- if (is_quiet) suppressWarnings else identity
  function(columns) quietly(eval_tidy(quo, set_names(as.list(columns), names)))
}

# With no rows, `ifelse()` gives a logical and `sapply()` a list, whatever they give with some.
result_ptype <- function(apply, inputs, label, scope) {
  table <- probe_table(inputs, scope)
  attempt <- function(rows) tryCatch(suppressWarnings(apply(rows)), error = identity)
  result <- attempt(table_ptype(table))
  if (is.factor(result) && nlevels(result) == 0L) {
    stop_untranslated(scope, "A factor needs fixed levels. Give them in `ptype`.")
  }
  if (!is.atomic(result) || is.null(result) || is.logical(result)) {
    rows <- preview(table, 1000, scope$call)
    result <- if (NROW(rows) > 0L) attempt(rows) else result
  }
  if (inherits(result, "error")) {
    abort_keyplyr(
      c("Can't find the type of {.code {label}}.", i = "Mend the code, or give its {.arg ptype}."),
      "argument",
      call = scope$call, parent = result
    )
  }
  if (is_bare_list(result) && length(result) == 0L) {
    stop_untranslated(scope, "Its type isn't known. Give it in `ptype`.")
  }
  result
}

# The calls of `in_r()` in a request, by id.
r_calls_in <- function(request) {
  found <- list()
  level <- list(request)
  while (length(level) > 0L) {
    found <- c(found, lapply(level, attr, "r_call"))
    level <- Filter(is.list, unlist(level, recursive = FALSE, use.names = FALSE))
  }
  found <- Filter(Negate(is.null), found)
  set_names(found, vapply(found, `[[`, "", "id"))
}

check_no_r_calls <- function(request, where, call) {
  if (length(r_calls_in(request)) > 0L) {
    abort_keyplyr(
      c("{.fn in_r} can't be used {where}.", i = "Store its result with {.fn compute} first."),
      "unsupported",
      call = call
    )
  }
}

# The function that answers a job's questions for `in_r()`. It gives each warning once.
r_answerer <- function(job, request, call) {
  calls <- NULL
  warned <- character()
  warn_once <- function(warning) {
    if (conditionMessage(warning) %in% warned) {
      invokeRestart("muffleWarning")
    }
    warned <<- c(utils::tail(warned, 100L), conditionMessage(warning))
  }
  function(question) {
    calls <<- calls %||% r_calls_in(request)
    columns <- from_storage(exported_stream(job, call), question$columns, call)
    withCallingHandlers(r_values(calls[[question$in_r]], columns, call), warning = warn_once)
  }
}

# One batch's results, as a table for the engine.
r_values <- function(r_call, columns, call) {
  values <- try_fetch(r_call$apply(columns), error = function(cause) {
    abort_keyplyr("Can't evaluate {.code {r_call$label}}.", "argument", call = call, parent = cause)
  })
  if (length(values) != nrow(columns)) {
    abort_keyplyr("{.code {r_call$label}} must give one value for each row.", "value", call = call)
  }
  # vctrs' own message might quote the values.
  values <- tryCatch(vctrs::vec_cast(values, r_call$like), error = function(cause) {
    abort_keyplyr(
      c(
        "{.code {r_call$label}} gave values that don't fit {.cls {class(r_call$like)[[1]]}}.",
        i = "Give its type in {.arg ptype}."
      ),
      "type",
      call = call
    )
  })
  to_storage(vctrs::new_data_frame(list(`in_r()` = unname(values))), call)
}
