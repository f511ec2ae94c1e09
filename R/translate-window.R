# Window functions, which give a value for each row. Each is a kernel of the engine, or is built
# from them here.

# Each has the role of its table, unless it names its own. An "aggregate" gives one value for a key,
# and a "window" one for each row. A "vector" function is one that R code uses on any vector, so
# that a call of it may not be about the key at all.
window_translations <- function() {
  as_role <- function(role, ...) {
    lapply(c(...), function(found) replace(found, "role", found$role %||% role))
  }
  c(
    as_role("aggregate", pick_translations(), aggregate_translations(), statistic_translations()),
    as_role(
      "window",
      shift_translations(), running_translations(), rank_translations(), slide_translations()
    ),
    as_role(
      "vector",
      collapse_translations(), subset_translations(), vector_translations(),
      sequence_translations(), key_logic_translations(), accumulate_translations()
    ),
    list(if_any = across_translation("|"), if_all = across_translation("&"))
  )
}

# Whether code is a call by the name of a function that has one of these roles.
has_role <- function(code, roles) {
  named <- if (is_call_simple(code)) translations()[[call_name(code)]]
  any(vapply(named, function(found) isTRUE(found$role %in% roles), NA))
}

# The same scope, in which each function that reads other rows is refused for this reason.
without_other_rows <- function(scope, reason) {
  refuse <- function(..., .scope) stop_untranslated(.scope, reason)
  refusing <- function(found) if (is.null(found$role)) found else replace(found, "fn", list(refuse))
  scope$translations <- lapply(scope$translations, lapply, refusing)
  scope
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

# The columns in `...`, with those that `pick()` or `tibble()` stands for. R's function takes a
# named constant for one more column, but it was surely meant as an option.
column_dots <- function(quos, scope) {
  for (name in setdiff(names2(quos), "")) {
    if (!needs_engine(quos[[name]], scope)) {
      warn_keyplyr(
        c(
          "{.code {call_label(scope$translating)}} has no argument called {.arg {name}}.",
          i = "As in dplyr, it is taken for a column. Is it misspelt?"
        ),
        "argument"
      )
    }
  }
  columns <- lapply(unname(quos), function(quo) {
    quo <- resolve(quo)
    if (quo_is_call(quo, c("tibble", "data.frame"))) {
      return(call_arguments(quo))
    }
    if (!quo_is_call(quo, c("pick", "across"))) {
      return(list(quo))
    }
    visible <- intersect(scope$columns, column_names(scope$table))
    expand_across(list(quo), scope$table, visible, scope$call)
  })
  unname(do.call(c, columns))
}

# `make(x)` where there is a row to take it from, and otherwise `default`, in the type of `x`.
with_default <- function(x, default, scope, make) {
  if (is.null(default) || quo_is_null(default)) {
    return(make(x))
  }
  x <- row_column(x, scope, in_order = !scope$is_summary)
  value <- make(expr_column(x))
  scope$takes_subset <- FALSE
  # A summary of no rows still has its default.
  default <- if (scope$is_summary) {
    after_summary(translate(default, scope), scope, like = value$column)
  } else {
    expr_column(as_column(translate(default, scope), scope, like = x))
  }
  expr_call("if_else", is_known(make(expr_literal(TRUE))), value, default)
}

# The result of `make(exprs, scope)`, a function of whole columns. Given one value for each key, it
# sees that in the first row and NA in the rest, and only its first result counts.
of_whole_columns <- function(quos, scope, make) {
  values <- values_of(quos, scope)
  rows <- row_scope(scope)
  if (values$shape$size == "rows") {
    check_not_summary(scope)
    return(make(values$exprs, rows))
  }
  if (values$shape$size == "some") {
    stop_untranslated(scope, "It needs a value for each row, and not a subset of them.")
  }
  is_first <- is_kept(once_each(values, scope))
  result <- make(lapply(values$exprs, \(x) call_with_options("if_else", is_first, x, NA)), rows)
  first <- window_call(rows, fn_spec("first"), list(result), quiet = TRUE)
  as_result(list(exprs = list(first), shape = one_value), scope)
}

shifted <- function(name, x, n, default, order_by, scope) {
  if (n > 0 && !quo_is_symbol(resolve(x), setdiff(scope$columns, scope$earlier)) &&
        code_shape(x, scope)$size == "one") {
    # One value has no neighbour.
    return(translate(quo(dplyr::nth(!!x, 2L, default = !!default)), scope))
  }
  of_whole_columns(list(x), scope, function(exprs, scope) {
    order_by <- order_by_spec(order_by, scope)
    with_default(exprs[[1]], default, scope, function(x) {
      window_call(scope, fn_spec(name, n = n), list(x), order_by = order_by)
    })
  })
}

shift_translations <- function() {
  shift <- function(name) {
    per_key("dplyr", function(x, n = 1L, default = NULL, order_by = NULL, .scope) {
      n <- setting(n, .scope, check_number, min = 0, max = 2^53, whole = TRUE)
      shifted(name, x, n, default, order_by, .scope)
    })
  }
  shift_in_time <- function(is_back) {
    per_key("keyplyr", function(x, by, .scope) {
      time <- time_column(.scope$table, .scope$call)
      by <- distance(.scope$table, constant(by, .scope), min = 0, arg = "by", call = .scope$call)
      check_number(usual_length(by), arg = "by", call = .scope$call)
      by <- if (xor(is_back, time$descending)) reversed(by) else by
      frame <- list(from = by, to = by, descending = time$descending, axis = time$name)
      window_call(.scope, fn_spec("last"), list(translate(x, row_scope(.scope))), frame)
    })
  }
  list(
    lag = shift("lag"), lead = shift("lead"),
    lag_time = shift_in_time(TRUE), lead_time = shift_in_time(FALSE),
    shift = translation("data.table", function(x, n = 1L, fill = NULL, type = "lag", .scope) {
      n <- setting(n, .scope, check_number, min = -2^53, max = 2^53, whole = TRUE)
      is_lead <- choice_option(type, .scope, c("lag", "lead", "shift")) == "lead"
      shifted(if (xor(is_lead, n < 0)) "lead" else "lag", x, abs(n), fill, NULL, .scope)
    }),
    order_by = per_key("dplyr", function(order_by, call, .scope) {
      check_not_summary(.scope)
      reordered(.scope, order_by_spec(order_by, .scope), \(scope) translate(call, scope), TRUE)
    })
  )
}

running_translations <- function() {
  running <- function(package, fn) {
    translation(package, function(x, .scope) {
      values <- values_of(list(x), .scope)
      args <- c(values$exprs, compact(list(.filter = is_kept(once_each(values, .scope)))))
      order_by <- values$shape$order
      values$exprs <- list(window_call(row_scope(.scope), fn, args, running_frame, order_by))
      as_result(values, .scope)
    })
  }
  runs <- function(..., .scope) {
    quos <- column_dots(list(...), .scope)
    of_whole_columns(quos, .scope, function(exprs, scope) run_number(scope, exprs))
  }
  list(
    cumsum = running("base", fn_spec("cumsum")),
    cumprod = running("base", fn_spec("product", na_rm = FALSE)),
    cummin = running("base", fn_spec("min", na_rm = FALSE)),
    cummax = running("base", fn_spec("max", na_rm = FALSE)),
    cummean = running("dplyr", fn_spec("mean", na_rm = FALSE)),
    cumany = running("dplyr", fn_spec("any", na_rm = FALSE)),
    cumall = running("dplyr", fn_spec("all", na_rm = FALSE)),
    consecutive_id = per_key("dplyr", runs),
    rleid = translation("data.table", function(..., .scope) {
      if ("prefix" %in% names(list(...))) {
        stop_untranslated(.scope, "The argument `prefix` isn't supported.")
      }
      runs(..., .scope = .scope)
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

#' The value a fixed time before or after each row
#'
#' In `mutate()` or `filter()` on a table with a [window_order()], these give the value of `x` in
#' the key's row that is exactly `by` earlier or later, or `NA` if there is none. Of several such
#' rows they take the last. Unlike `lag()`, they are right when a key skips a period.
#'
#' @param x A column or an expression.
#' @param by A distance in the units of the order column (days for a date, seconds for a
#'   date-time), a difftime, or a [period][window_order] such as `months(1)`.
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
