# slider's and data.table's rolling functions, each an aggregate in a frame of its own.

stop_sliding <- function(scope) {
  stop_untranslated(scope, "A slide's function must be made of plain aggregates of its values.")
}

# `apply(values)`, which gives code, in a frame of rows or along the index `i`. A frame that runs
# past an end of the key gives NA if it must be `complete`.
slid <- function(x, i, before, after, complete, scope, apply) {
  check_not_summary(scope)
  scope <- row_scope(scope)
  check_same_sizes(compact(list(x, i)), scope)
  if (code_shape(x, scope)$size != "rows") {
    stop_untranslated(scope, "It needs a value for each row.")
  }
  value <- derived_column(translate(x, scope), scope, in_order = TRUE)
  axis <- if (!is.null(i)) derived_column(translate(i, scope), scope, in_order = FALSE)
  reach <- function(quo, arg) {
    size <- if (is_quosure(quo)) constant(quo, scope, arg) else quo
    if (is.null(axis)) {
      check_number(size, whole = TRUE, infinite = TRUE, arg = arg, call = scope$call)
      return(as.double(size))
    }
    as_distance(size, ptype_of(expr_column(axis), scope), -Inf, arg, scope$call, periods = TRUE)
  }
  frame <- list(from = reversed(reach(before, "before")), to = reach(after, "after"))
  check_frame(frame, scope$call)
  inner <- scope
  inner$reuses <- FALSE
  inner$columns <- c(scope$columns, value)
  inner$slide <- list(frame = frame)
  # In a slide's function, `n()` is still the size of the key.
  inner$translations$n <- list(per_key("dplyr", function(.scope) stop_sliding(.scope)))
  if (!is.null(axis)) {
    inner$slide$frame[c("descending", "axis")] <- list(FALSE, axis)
    inner$slide$order_by <- list(list(name = axis))
  }
  before <- length(scope$windows$steps)
  result <- translate(apply(column_quosure(value)), inner)
  steps <- scope$windows$steps[seq_along(scope$windows$steps) > before]
  reads_others <- any(columns_in(steps) %in% scope$columns)
  if (reads_others || aligned(list(result), inner)$shape$size != "one") {
    stop_sliding(scope)
  }
  if (flag_option(complete, scope)) {
    result <- call_with_options("if_else", is_whole_frame(frame, axis, scope), result, NA)
  }
  # To whatever uses it, the result has a value for each row.
  expr_column(derived_column(result, scope, in_order = FALSE))
}

is_whole_frame <- function(frame, axis, scope) {
  whole_key <- function(name, ...) window_call(scope, fn_spec(name, na_rm = TRUE), list(...))
  at <- if (is.null(axis)) window_call(scope, fn_spec("row_number")) else expr_column(axis)
  end <- function(distance) {
    if (!is.list(distance)) {
      return(call_with_options("+", expr_call("as.double", at), distance))
    }
    days <- distance$seconds %/% 86400
    amounts <- c(month = distance$months, day = days, second = distance$seconds - 86400 * days)
    expr_call("as.double", add_period(at, "+", lapply(amounts[amounts != 0], expr_literal), TRUE))
  }
  is_within <- function(distance, operator, name) {
    if (is.finite(usual_length(distance))) {
      expr_call(operator, end(distance), whole_key(name, expr_call("as.double", at)))
    }
  }
  ends <- list(is_within(frame$from, ">=", "min"), is_within(frame$to, "<=", "max"))
  expr_all(compact(ends))
}

# slider's functions that take any function, and cast its result to `ptype`.
slide_function_translations <- function() {
  typed <- function(ptype, result, scope) {
    if (is.null(ptype)) {
      return(result)
    }
    expr_column(as_column(result, scope, like = row_column(expr_literal(ptype), scope)))
  }
  calling <- function(fn, ...) {
    function(values) new_quosure(call2(quo_get_expr(fn), values, ...), quo_get_env(fn))
  }
  of_type <- function(ptype) {
    list(
      translation("slider", function(.x, .f, ..., .before = 0, .after = 0, .complete = FALSE,
                                     .scope) {
        if (".step" %in% names(list(...))) {
          stop_untranslated(.scope, "The argument `.step` isn't supported.")
        }
        typed(ptype, slid(.x, NULL, .before, .after, .complete, .scope, calling(.f, ...)), .scope)
      }),
      translation("slider", function(.x, .i, .f, ..., .before = 0, .after = 0, .complete = FALSE,
                                     .scope) {
        typed(ptype, slid(.x, .i, .before, .after, .complete, .scope, calling(.f, ...)), .scope)
      })
    )
  }
  ptypes <- list(dbl = 0, int = 0L, lgl = TRUE, chr = "", vec = NULL)
  names <- paste0(c("slide_", "slide_index_"), rep(names(ptypes), each = 2L))
  set_names(do.call(c, lapply(ptypes, of_type)), names)
}

# nolint start: object_name_linter. R's own arguments have dots in their names.
slide_translations <- function() {
  aggregating <- function(name, na_rm) {
    cast <- if (name %in% c("any", "all")) "as.logical" else "as.double"
    function(values) new_quosure(call2(name, call2(cast, values), na.rm = na_rm), base_env())
  }
  no_dots <- function(dots, scope) {
    if (length(dots) > 0L) {
      stop_untranslated(scope, "keyplyr takes `before`, `after`, `complete` and `na_rm`, by name.")
    }
  }
  of_aggregate <- function(name) {
    list(
      translation("slider", function(x, ..., before = 0, after = 0, complete = FALSE,
                                     na_rm = FALSE, .scope) {
        no_dots(list(...), .scope)
        slid(x, NULL, before, after, complete, .scope, aggregating(name, na_rm))
      }),
      translation("slider", function(x, i, ..., before = 0, after = 0, complete = FALSE,
                                     na_rm = FALSE, .scope) {
        no_dots(list(...), .scope)
        slid(x, i, before, after, complete, .scope, aggregating(name, na_rm))
      })
    )
  }
  rolling <- function(name) {
    translation("data.table", function(x, n, fill = NA, ..., align = "right", na.rm = FALSE,
                                       .scope) {
      if (...length() > 0L) {
        stop_untranslated(.scope, "keyplyr takes `x`, `n`, `align` and `na.rm` for it.")
      }
      option(fill, .scope, function(fill) is_scalar_atomic(fill) && is.na(fill), "`NA`")
      n <- setting(n, .scope, check_number, min = 1, max = 2^53, whole = TRUE)
      align <- choice_option(align, .scope, c("right", "left", "center"))
      after <- switch(align, right = 0, left = n - 1, center = n %/% 2)
      slid(x, NULL, n - 1 - after, after, TRUE, .scope, aggregating(name, na.rm))
    })
  }
  aggregates <- c("sum", "prod", "mean", "min", "max", "any", "all")
  names <- paste0(c("slide_", "slide_index_"), rep(aggregates, each = 2L))
  c(
    slide_function_translations(),
    set_names(do.call(c, lapply(aggregates, of_aggregate)), names),
    list(frollsum = rolling("sum"), frollmean = rolling("mean"))
  )
}
# nolint end
