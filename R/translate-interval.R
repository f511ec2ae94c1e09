# lubridate's intervals and durations.
#
# The engine has no type for an interval, so one is read from the code wherever a function takes
# it. A duration is a difftime in seconds, and so can't be a column, whose later uses would differ.

# The seconds in lubridate's units. Its year is 365.25 days.
unit_lengths <- c(
  seconds = 1, minutes = 60, hours = 3600, days = 86400, weeks = 604800, months = 2629800,
  years = 31557600
)

# Whether code is a call of one of lubridate's functions.
is_lubridate_call <- function(quo, names, scope) {
  quo <- resolve(quo)
  quo_is_call(quo, names) &&
    !is.null(find_translation(quo_get_expr(quo)[[1]], quo_get_env(quo), scope))
}

is_interval <- function(x, scope) {
  inherits(x, "Interval") || is_lubridate_call(x, c("interval", "%--%"), scope)
}

is_span <- function(x, scope) {
  is_interval(x, scope) || is_lubridate_call(x, "as.duration", scope)
}

# The expressions for an interval's `start` and `end`.
interval_ends <- function(x, scope) {
  x <- settle(x, scope)
  if (inherits(x, "Interval")) {
    return(list(start = expr_literal(x@start), end = expr_literal(x@start + x@.Data)))
  }
  if (!is_interval(x, scope)) {
    stop_untranslated(scope, "It needs an interval, written in the call as `interval(start, end)`.")
  }
  ends <- match_arguments(function(start, end) NULL, resolve(x), scope)
  lapply(list(start = ends$start, end = ends$end), translate, scope)
}

# See the engine's `elapsed` for the measures.
elapsed <- function(ends, measure = "seconds", n = 1) {
  call_with_options("elapsed", ends$start, ends$end, measure, n)
}

as_duration <- function(seconds, scope) {
  assign("has_duration", TRUE, scope$windows %||% new_environment())
  call_with_options("as.difftime", seconds, "secs")
}

# Whether an expression that has just been translated may be a duration to lubridate.
may_be_duration <- function(expr, scope) {
  force(expr)
  has_duration <- isTRUE(scope$windows$has_duration)
  assign("has_duration", FALSE, scope$windows)
  has_duration && inherits(ptype_of(expr, scope), "difftime")
}

# The seconds in a duration, as an expression, or `NULL` if `x` is something else.
duration_seconds <- function(x, scope) {
  if (inherits(x, "Duration")) {
    return(expr_literal(x@.Data))
  }
  if (is_lubridate_call(x, paste0("d", names(unit_lengths)), scope)) {
    x <- resolve(x)
    amount <- translate(match_arguments(function(x) NULL, x, scope)$x %||% 1, scope)
    call_with_options("*", amount, unit_lengths[[substring(call_name(x), 2L)]])
  }
}

# The same for a period, as lubridate reckons it when it must.
period_seconds <- function(x, scope) {
  is_dated <- is_quosure(x) && quo_is_call(resolve(x), "months", n = 1L) &&
    is_time(ptype_of(translate(call_arguments(resolve(x))[[1]], scope), scope))
  period <- if (!is_dated) as_period(x, scope)
  if (!is.null(period)) {
    sizes <- unit_lengths[paste0(names(period), "s")]
    with_operator("+", Map(\(amount, size) call_with_options("*", amount, size), period, sizes))
  }
}

# `x` and a duration, with an operator between them. A date stays one if the days are whole.
with_duration <- function(x, operator, seconds, scope) {
  if (operator %in% c("/", "%/%")) {
    return(expr_call(operator, call_with_options("as.double", x, "secs"), seconds))
  }
  if (inherits(ptype_of(x, scope), "Date")) {
    size <- (seconds$literal %||% seconds$call$args[[2]]$literal)$values
    if (isTRUE(size %% 86400 == 0)) {
      amount <- if (is.null(seconds$literal)) seconds$call$args[[1]] else expr_literal(1L)
      days <- size[[1]] / 86400
      days <- if (abs(days) <= .Machine$integer.max) as.integer(days) else days
      return(expr_call(operator, x, whole_days(call_with_options("*", amount, days), scope)))
    }
    x <- call_with_options("force_tz", x, time_in("UTC"))
  }
  expr_call(operator, x, as_duration(seconds, scope))
}

# lubridate makes date-times of a whole column if any of its durations has part of a day.
whole_days <- function(days, scope) {
  if (is.integer(ptype_of(days, scope))) {
    return(days)
  }
  call_with_options("insist", expr_call("==", days, expr_call("trunc", days)), days, paste(
    "A date plus a duration with part of a day is a date-time, and with none a date.",
    "Use `as_datetime()` on the date first, or round the duration.",
    sep = "\n"
  ))
}

divide_interval <- function(x, operator, by, scope) {
  ends <- interval_ends(x, scope)
  seconds <- duration_seconds(by, scope)
  ratio <- if (is.null(seconds)) {
    do.call(elapsed, c(list(ends), period_step(by, scope)))
  } else {
    expr_call("/", elapsed(ends), seconds)
  }
  if (operator == "/") ratio else expr_call("trunc", ratio)
}

# A constant period as the unit that the engine adds, and the number of them.
period_step <- function(x, scope) {
  if (inherits(x, "Period")) {
    amounts <- period_amounts(x)
  } else if (is_lubridate_call(x, names(period_units), scope)) {
    x <- resolve(x)
    count <- constant(match_arguments(function(x) NULL, x, scope)$x %||% 1, scope, "x")
    amounts <- period_units[[call_name(x)]] * count
  } else {
    amounts <- NULL
  }
  amounts <- amounts[!amounts %in% 0]
  if (!is_scalar_integerish(amounts, finite = TRUE) || amounts < 1 || amounts > 1e9) {
    stop_untranslated(scope, "An interval can be divided by one unit, such as `years(1)`.")
  }
  list(names(amounts), unname(amounts))
}

unit_option <- function(unit, scope) {
  unit <- sub("(.)s$", "\\1", string_option(unit, scope, "unit"))
  choice_option(unit, scope, names(unit_lengths), "unit")
}

# The seconds in an interval, a duration, a difftime or a number.
span_seconds <- function(x, scope) {
  if (is_interval(x, scope)) {
    return(elapsed(interval_ends(x, scope)))
  }
  call_with_options("as.double", translate(x, scope), "secs")
}

span_in_units <- function(x, unit, scope) {
  call_with_options("/", span_seconds(x, scope), unit_lengths[[unit_option(unit, scope)]])
}

translate_time_length <- function(x, unit = "second", .scope) {
  months <- c(months = 1, years = 12)[unit_option(unit, .scope)]
  if (is.na(months) || !is_interval(x, .scope)) {
    return(span_in_units(x, unit, .scope))
  }
  elapsed(interval_ends(x, .scope), "anniversary", months[[1]])
}

# `year()`, `month()`, `$` and `@` of `as.period(interval(...))`.
is_part_of_period <- function(quo, scope) {
  length(quo_get_expr(quo)) > 1L && is_lubridate_call(call_arguments(quo)[[1]], "as.period", scope)
}

period_part <- function(x, part, scope) {
  period <- match_arguments(function(x, unit) NULL, resolve(x), scope)
  unit <- unit_option(period$unit %||% "year", scope)
  if (!part %in% c("year", "month") || !unit %in% c("years", paste0(part, "s"))) {
    stop_untranslated(scope, "Only the `year` and the `month` of a period are translated.")
  }
  months <- elapsed(interval_ends(period$x, scope), "whole_months")
  years <- call_with_options("+", expr_call("trunc", call_with_options("/", months, 12)), 0)
  if (part == "year") {
    return(years)
  }
  if (unit == "months") months else expr_call("-", months, call_with_options("*", years, 12))
}

since_1970 <- function(time) {
  elapsed(list(start = expr_literal(.Date(0)), end = time))
}

# The earlier and the later end, in seconds since 1970.
interval_bounds <- function(x, scope) {
  ends <- interval_ends(x, scope)
  start <- since_1970(ends$start)
  span <- elapsed(ends)
  from <- expr_call("+", start, call_with_options("pmin", TRUE, span, 0))
  length <- expr_call("abs", span)
  list(from = from, to = expr_call("+", from, length), length = length)
}

translate_within <- function(a, b, .scope) {
  if (is_interval(a <- settle(a, .scope), .scope)) {
    a <- interval_bounds(a, .scope)
  } else {
    seconds <- since_1970(translate(a, .scope))
    a <- list(from = seconds, to = seconds)
  }
  b <- interval_bounds(b, .scope)
  is_before_end <- expr_call("<=", expr_call("-", a$to, b$from), b$length)
  expr_call("&", expr_call(">=", a$from, b$from), is_before_end)
}

interval_translations <- function() {
  only_within <- function(what) {
    translation("lubridate", function(..., .scope) {
      stop_untranslated(.scope, paste("A column can't hold", what, "Use it within the call."))
    })
  }
  by_name <- translation("base", when = is_part_of_period, function(x, name, .scope) {
    period_part(x, as_name(name), .scope)
  })
  by_function <- function(part) {
    translation("lubridate", \(x, .scope) period_part(x, part, .scope), when = is_part_of_period)
  }
  duration <- translation("lubridate", function(x = 1, .scope) {
    env <- if (is_quosure(x)) quo_get_env(x) else empty_env()
    as_duration(duration_seconds(new_quosure(.scope$translating, env), .scope), .scope)
  })
  c(
    lapply(set_names(paste0("d", names(unit_lengths))), function(name) duration),
    lapply(c(year = "year", month = "month"), by_function),
    list(
      interval = only_within("an interval."),
      `%--%` = only_within("an interval."),
      as.period = only_within("a period."),
      `$` = by_name,
      `@` = by_name,
      as.duration = translation("lubridate", function(x, .scope) {
        as_duration(span_seconds(x, .scope), .scope)
      }),
      time_length = translation("lubridate", translate_time_length),
      int_length = translation("lubridate", \(int, .scope) elapsed(interval_ends(int, .scope))),
      `%within%` = translation("lubridate", translate_within),
      int_overlaps = translation("lubridate", function(int1, int2, .scope) {
        a <- interval_bounds(int1, .scope)
        b <- interval_bounds(int2, .scope)
        expr_call("&", expr_call("<=", a$from, b$to), expr_call("<=", b$from, a$to))
      })
    )
  )
}
