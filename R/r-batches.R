# Code that R evaluates on batches while a query runs, as the engine asks for it.

# The engine asks for the function by its id. The function itself is an attribute of that id, so it
# lives, and is saved, with the query. If it `is_claimed` to be row-wise, that is checked.
r_call <- function(apply, inputs, ptype, label, scope, reach = list(), is_claimed = FALSE) {
  like <- vctrs::vec_init(unname(ptype))
  the$r_calls <- (the$r_calls %||% 0) + 1
  id <- hash(list(the$r_calls, Sys.getpid(), Sys.time()))
  asked <- list(
    id = id, apply = apply, like = like, label = label, reach = reach["strings"],
    is_claimed = is_claimed, is_quiet = scope$is_quiet
  )
  as_double <- option_int64_as_double(scope$call)
  id <- structure(expr_literal(id), r_call = asked)
  call_with_options("in_r", id, expr_literal(like, scope$call), as_double, !!!inputs)
}

# The attributes of one name, wherever they are in a request.
attributes_in <- function(request, name) {
  found <- list()
  level <- list(request)
  while (length(level) > 0L) {
    found <- c(found, lapply(level, attr, name))
    level <- Filter(is.list, unlist(level, recursive = FALSE, use.names = FALSE))
  }
  compact(found)
}

check_no_r_calls <- function(request, where, call) {
  for (asked in attributes_in(request, "r_call")) {
    abort_keyplyr(
      c(
        "{.code {asked$label}} runs in R, and so can't be used {where}.",
        i = "Store its result with {.fn compute} first."
      ),
      "unsupported",
      call = call
    )
  }
}

# The function that answers a job's questions about its R calls. It gives each warning once.
r_answerer <- function(request, call) {
  answerers <- NULL
  warned <- character()
  warn_once <- function(warning) {
    if (conditionMessage(warning) %in% warned) {
      invokeRestart("muffleWarning")
    }
    warned <<- c(utils::tail(warned, 100L), conditionMessage(warning))
  }
  function(id, columns) {
    if (is.null(answerers)) {
      calls <- attributes_in(request, "r_call")
      answerers <<- set_names(lapply(calls, batch_answerer, call), vapply(calls, `[[`, "", "id"))
    }
    withCallingHandlers(answerers[[id]](columns), warning = warn_once)
  }
}

# The function that gives a batch's results, as a table for the engine.
batch_answerer <- function(asked, call) {
  label <- asked$label
  apply <- with_r_errors(asked$apply, label, asked$reach, new_scope(call = call))
  is_row_wise <- row_checker(asked$apply)
  function(columns) {
    state <- random_state()
    values <- if (asked$is_quiet) suppressWarnings(apply(columns)) else apply(columns)
    if (length(values) != nrow(columns)) {
      abort_keyplyr("{.code {label}} must give one value for each row.", "value", call = call)
    }
    if (asked$is_claimed && !(identical(random_state(), state) && is_row_wise(columns, values))) {
      stop_not_row_wise(label, call)
    }
    # vctrs' own message might quote the values.
    values <- tryCatch(vctrs::vec_cast(values, asked$like), error = function(cause) {
      abort_keyplyr(
        c(
          "{.code {label}} gave values that don't fit {.cls {class(asked$like)[[1]]}}.",
          i = "Give its type in the {.arg ptype} of {.fn in_r}."
        ),
        "type",
        call = call
      )
    })
    to_storage(vctrs::new_data_frame(list(`in_r()` = unname(values))), call)
  }
}
