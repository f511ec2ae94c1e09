# Window functions and aggregates. Each is a kernel of the engine, or is built from them here.

window_translations <- function() {
  c(
    shift_translations(), running_translations(), rank_translations(), pick_translations(),
    aggregate_translations(),
    list(if_any = across_translation("|"), if_all = across_translation("&"))
  )
}

per_key <- function(package, fn) {
  translation(package, fn, per_key = TRUE)
}

# The value of an argument that must be a constant, or its default.
setting <- function(quo, scope, check, ..., arg = caller_arg(quo)) {
  force(arg)
  value <- if (is_quosure(quo)) constant(quo, scope, arg) else quo
  check(value, ..., arg = arg, call = scope$call)
  value
}

is_known <- function(expr) {
  expr_call("!", expr_call("is.na", expr))
}

# `make(x)` where there is a row to take it from, and otherwise `default`, in the type of `x`.
with_default <- function(x, default, scope, make) {
  x <- as_column(x, scope, in_order = !scope$is_summary)
  value <- make(expr_column(x))
  if (is.null(default) || quo_is_null(default)) {
    return(value)
  }
  if (scope$is_summary && x %in% scope$earlier) {
    stop_untranslated(scope, "A result of this summary can't have a `default`.")
  }
  # A summary of no rows still has its default.
  default <- if (scope$is_summary) {
    after_summary(translate(default, scope), scope, like = value$column)
  } else {
    expr_column(as_column(translate(default, scope), scope, like = x))
  }
  expr_call("if_else", is_known(make(expr_literal(TRUE))), value, default)
}

shift_translations <- function() {
  shift <- function(name) {
    per_key("dplyr", function(x, n = 1L, default = NULL, order_by = NULL, .scope) {
      fn <- fn_spec(name, n = setting(n, .scope, check_number, min = 0, max = 2^53, whole = TRUE))
      order_by <- order_by_spec(order_by, .scope)
      with_default(translate(x, row_scope(.scope)), default, .scope, function(x) {
        window_call(.scope, fn, list(x), order_by = order_by)
      })
    })
  }
  shift_in_time <- function(direction) {
    per_key("keyplyr", function(x, by, .scope) {
      time <- time_column(.scope$table, .scope$call)
      by <- distance(.scope$table, constant(by, .scope), min = 0, arg = "by", call = .scope$call)
      check_number(by, call = .scope$call)
      by <- direction * if (time$descending) -by else by
      frame <- list(from = by, to = by, descending = time$descending, axis = time$name)
      window_call(.scope, fn_spec("last"), list(translate(x, row_scope(.scope))), frame)
    })
  }
  list(
    lag = shift("lag"), lead = shift("lead"),
    lag_time = shift_in_time(-1), lead_time = shift_in_time(1)
  )
}

running_translations <- function() {
  running <- function(package, fn) {
    translation(package, function(x, .scope) {
      window_call(.scope, fn, list(translate(x, row_scope(.scope))), running_frame)
    })
  }
  list(
    cumsum = running("base", fn_spec("cumsum")),
    cummin = running("base", fn_spec("min", na_rm = FALSE)),
    cummax = running("base", fn_spec("max", na_rm = FALSE)),
    cummean = running("dplyr", fn_spec("mean", na_rm = FALSE)),
    cumany = running("dplyr", fn_spec("any", na_rm = FALSE)),
    cumall = running("dplyr", fn_spec("all", na_rm = FALSE)),
    consecutive_id = per_key("dplyr", function(..., .scope) {
      run_number(.scope, lapply(list(...), translate, row_scope(.scope)))
    })
  )
}

count_so_far <- function(scope, flags, order_by = NULL) {
  window_call(scope, fn_spec("sum", na_rm = TRUE), list(flags), running_frame, order_by, TRUE)
}

# The number of each run of equal values.
run_number <- function(scope, values) {
  count_so_far(scope, window_call(scope, fn_spec("is_new"), values))
}

# The row number at which each run of equal values starts.
run_start <- function(scope, values) {
  is_new <- window_call(scope, fn_spec("is_new"), values)
  number <- window_call(scope, fn_spec("row_number"), quiet = TRUE)
  window_call(scope, fn_spec("last"), list(number, is_new), running_frame, quiet = TRUE)
}

# Calls `make(scope)` with each key sorted by `order_by`, and then puts the rows back. If the
# window order `breaks_ties` in the result, rows that tie in that too are warned of.
reordered <- function(scope, order_by, make, breaks_ties) {
  place <- window_call(scope, fn_spec("row_number"), quiet = TRUE)
  inner <- scope
  fields <- c("order", "warn_ties", "is_internal")
  warns <- breaks_ties && scope$over$warn_ties && length(scope$over$order) > 0L
  inner$over[fields] <- list(c(order_by, if (warns) scope$over$order), warns, !warns)
  result <- make(inner)
  inner$over[fields] <- list(list(list(name = place$column)), FALSE, TRUE)
  gather(scope, step("order", over = inner$over))
  result
}

rank_translations <- function() {
  ranking <- function(rank, breaks_ties = FALSE) {
    function(x, .scope) {
      by <- order_by_spec(x, .scope)
      value <- expr_column(by[[1]]$name)
      ranks <- reordered(.scope, by, function(scope) rank(scope, list(value)), breaks_ties)
      expr_call("if_else", is_known(value), ranks, expr_literal(NA))
    }
  }
  by_place <- ranking(function(scope, values) window_call(scope, fn_spec("row_number")), TRUE)
  list(
    row_number = per_key("dplyr", function(x = NULL, .scope) {
      if (is.null(x)) window_call(.scope, fn_spec("row_number")) else by_place(x, .scope)
    }),
    min_rank = per_key("dplyr", ranking(run_start)),
    dense_rank = per_key("dplyr", ranking(run_number))
  )
}

pick_translations <- function() {
  pick <- function(fn, x, order_by, default, na_rm, scope) {
    x <- translate(x, row_scope(scope))
    condition <- if (setting(na_rm, scope, check_bool)) list(is_known(x))
    order_by <- order_by_spec(order_by, scope)
    with_default(x, default, scope, function(x) {
      aggregate_call(scope, fn, c(list(x), condition), order_by)
    })
  }
  end <- function(name) {
    translation("dplyr", function(x, order_by = NULL, default = NULL, na_rm = FALSE, .scope) {
      pick(fn_spec(name), x, order_by, default, na_rm, .scope)
    })
  }
  list(
    first = end("first"),
    last = end("last"),
    nth = translation(
      "dplyr",
      function(x, n, order_by = NULL, default = NULL, na_rm = FALSE, .scope) {
        n <- setting(n, .scope, check_number, min = -2^53, max = 2^53, whole = TRUE)
        pick(fn_spec("nth", n = n), x, order_by, default, na_rm, .scope)
      }
    )
  )
}

# nolint start: object_name_linter. R's own arguments have dots in their names.
aggregate_translations <- function() {
  of_one <- function(name, x, na.rm, scope, ...) {
    fn <- fn_spec(name, na_rm = setting(na.rm, scope, check_bool), ...)
    aggregate_call(scope, fn, list(translate(x, row_scope(scope))))
  }
  # These take any number of vectors in R, so a second one must not pass for `na.rm`.
  simple <- function(name, package = "base") {
    translation(package, function(x, ..., na.rm = FALSE, .scope) {
      if (...length() > 0L) {
        stop_untranslated(.scope, "keyplyr takes one column for it, and `na.rm` by name.")
      }
      of_one(name, x, na.rm, .scope)
    })
  }
  list(
    n = per_key("dplyr", function(.scope) aggregate_call(.scope, fn_spec("count"))),
    sum = simple("sum"), mean = simple("mean"), min = simple("min"), max = simple("max"),
    any = simple("any"), all = simple("all"), var = simple("var", "stats"),
    sd = translation("stats", function(x, na.rm = FALSE, .scope) {
      expr_call("sqrt", of_one("var", x, na.rm, .scope))
    }),
    median = translation("stats", function(x, na.rm = FALSE, .scope) {
      of_one("quantile", x, na.rm, .scope, prob = 0.5, na_fails = FALSE)
    }),
    quantile = translation("stats", function(x, probs, na.rm = FALSE, names = TRUE, .scope) {
      prob <- setting(probs, .scope, check_number, min = 0, max = 1)
      of_one("quantile", x, na.rm, .scope, prob = prob, na_fails = TRUE)
    }),
    n_distinct = translation("dplyr", function(x, ..., na.rm = FALSE, .scope) {
      values <- lapply(unname(list(x, ...)), translate, row_scope(.scope))
      counted <- if (setting(na.rm, .scope, check_bool)) lapply(values, is_known)
      counted <- Reduce(function(a, b) expr_call("&", a, b), counted, expr_literal(TRUE))
      aggregate_call(.scope, fn_spec("distinct"), c(values, list(counted)))
    })
  )
}
# nolint end

#' The value a fixed time before or after each row
#'
#' In `mutate()` or `filter()` on a table with a [window_order()], these give the value of `x` in
#' the key's row that is exactly `by` earlier or later, or `NA` if there is none. Of several such
#' rows they take the last. Unlike `lag()`, they are right when a key skips a period.
#'
#' @param x A column or an expression.
#' @param by A distance in the units of the order column (days for a date, seconds for a
#'   date-time), or a difftime.
#' @returns A column like `x`. Outside a verb on a lazy table they are an error.
#' @export
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' tibble(id = 1, week = as.Date("2024-01-01") + c(0, 7, 21), pay = c(5, 6, 7)) |>
#'   as_keyplyr() |>
#'   group_by(id) |>
#'   window_order(week) |>
#'   mutate(week_before = lag_time(pay, 7), row_before = lag(pay)) |>
#'   collect()
lag_time <- function(x, by) {
  abort_keyplyr("{.fn lag_time} works only inside a verb on a lazy table.", "unsupported")
}

#' @rdname lag_time
#' @export
lead_time <- function(x, by) {
  abort_keyplyr("{.fn lead_time} works only inside a verb on a lazy table.", "unsupported")
}
