# Translations of the functions of dates and times, from base R and lubridate.

difftime_units <- c("secs", "mins", "hours", "days", "weeks")

# A date-time in the zone `tz`, whose type tells the engine the zone.
time_in <- function(tz) {
  .POSIXct(0, tz = tz)
}

# A format for reading or writing times. The engine's names of months and days are English.
format_option <- function(format, scope) {
  format <- string_option(format, scope, "format")
  if (grepl("%[EO]?[aAbBhpr]", gsub("%%", "", format, fixed = TRUE)) && !has_english_names()) {
    stop_untranslated(scope, "This locale's names of months and days aren't the English ones.")
  }
  format
}

has_english_names <- function() {
  times <- .POSIXct(86400 * (31 * 0:11 + 0.75), "UTC")
  days <- c("Thursday", "Sunday", "Wednesday", "Saturday", "Tuesday", "Friday", "Monday")
  days <- rep_len(days, 12L)
  english <- paste(month.name, month.abb, days, substr(days, 1L, 3L), "pm")
  identical(tolower(format(times, "%B %b %A %a %p")), tolower(english))
}

# R's second argument is `format` for text, `origin` for numbers and `tz` for date-times.
translate_as_date <- function(x, format = "", ..., origin = NULL, tz = "UTC", .scope) {
  if (...length() > 0L) {
    stop_untranslated(.scope, "keyplyr takes `x` and `format`, and `origin` or `tz` by name.")
  }
  is_day <- function(value) length(value) == 1L && !is.na(as.Date(value, optional = TRUE))
  format <- format_option(format, .scope)
  if (grepl("^[^%]+$", format) && !"format" %in% names(.scope$translating)) {
    if (is_day(format)) origin <- format else tz <- format
    format <- ""
  }
  origin <- if (is.null(origin)) 0 else as.double(as.Date(option(origin, .scope, is_day, "a date")))
  zone <- time_in(string_option(tz, .scope))
  if (quo_is_call(resolve(x), "strptime", ns = c("", "base"))) {
    return(call_with_options("as_date", read_clock(resolve(x), .scope)))
  }
  call_with_options("as.Date", translate(x, .scope), format, zone, origin)
}

# `strptime()`, whose POSIXlt the engine has no type for, and so only a cast may hold.
read_clock <- function(quo, scope) {
  arguments <- match_arguments(function(x, format, tz) NULL, quo, scope)
  format <- format_option(arguments$format, scope)
  zone <- time_in(string_option(arguments$tz %||% "", scope, "tz"))
  call_with_options("as.POSIXct", translate_text(arguments$x, scope), format, zone, TRUE)
}

format_time <- function(x, format = "", tz = NULL, .scope) {
  x <- translate(x, .scope)
  if (!is.null(tz) && inherits(ptype_of(x, .scope), "POSIXct")) {
    x <- call_with_options("as.POSIXct", x, "", time_in(string_option(tz, .scope)), TRUE)
  }
  call_with_options("format", x, format_option(format, .scope))
}

translate_as_posixct <- function(x, tz = NULL, format = "", origin = NULL, .scope) {
  if (!is.null(origin)) {
    is_epoch <- function(value) identical(as.character(value), "1970-01-01")
    option(origin, .scope, is_epoch, "\"1970-01-01\"; add the seconds from there to your origin")
  }
  if (is.null(tz) && quo_is_call(resolve(x), "strptime", ns = c("", "base"))) {
    return(read_clock(resolve(x), .scope))
  }
  zone <- time_in(if (is.null(tz)) "" else string_option(tz, .scope))
  format <- format_option(format, .scope)
  call_with_options("as.POSIXct", translate(x, .scope), format, zone, !is.null(tz))
}

time_translations <- function() {
  list(
    as.Date = translation("base", translate_as_date),
    as.POSIXct = translation("base", translate_as_posixct),
    format = translation("base", format_time),
    strftime = translation("base", function(x, format = "", tz = "", .scope) {
      format_time(x, format, tz, .scope)
    }),
    difftime = translation("base", function(time1, time2, ..., units = "auto", .scope) {
      if (...length() > 0L) {
        stop_untranslated(.scope, "keyplyr takes two times for it, and `units` by name.")
      }
      units <- choice_option(units, .scope, c("auto", difftime_units))
      call_with_options("difftime", translate(time1, .scope), translate(time2, .scope), units)
    }),
    as.difftime = translation(c("base", "lubridate"), function(tim, units, .scope) {
      units <- choice_option(units, .scope, difftime_units)
      call_with_options("as.difftime", translate(tim, .scope), units)
    })
  )
}

week_start_option <- function(week_start, scope) {
  is_day <- function(value) is_scalar_integerish(value) && value %in% 1:7
  week_start <- week_start %||% getOption("lubridate.week.start", 7)
  option(week_start, scope, is_day, "a number from 1 to 7")
}

# With `label`, an ordered factor of the names that `formats` (short, then long) give to `days`.
named_if <- function(number, label, abbr, days, formats, scope) {
  if (!flag_option(label, scope)) {
    return(number)
  }
  names <- format(days, formats[[2L - flag_option(abbr, scope)]])
  call_with_options("from_level", number, factor(NA, levels = names, ordered = TRUE))
}

date_rounding <- function(name) {
  force(name)
  translation("lubridate", function(x, unit = "seconds", ..., week_start = NULL, .scope) {
    if (...length() > 0L) {
      stop_untranslated(.scope, "keyplyr takes `x` and `unit` for it, and `week_start` by name.")
    }
    unit <- parse_unit(string_option(unit, .scope))
    if (is.null(unit) || (name != "floor_date" && !unit$is_even)) {
      stop_untranslated(.scope, "That `unit` isn't supported.")
    }
    x <- translate(x, .scope)
    week_start <- week_start_option(week_start, .scope)
    rounded <- function(name) call_with_options(name, x, unit$name, unit$n, week_start)
    if (name != "round_date") {
      return(rounded(name))
    }
    gap <- function(later, earlier) call_with_options("difftime", later, earlier, "secs")
    is_nearer <- expr_call("<", gap(x, rounded("floor_date")), gap(rounded("ceiling_date"), x))
    # An infinite time is at no known distance from itself.
    expr_call("case_when", is_nearer, rounded("floor_date"), rounded("ceiling_date"))
  })
}

# "3 months" as a name and a number. A multiple is even if it divides the next larger unit.
parse_unit <- function(text) {
  form <- "^ *([1-9][0-9]{0,3})? *([a-z]+?)s? *$"
  parts <- regmatches(text, regexec(form, text, perl = TRUE))[[1]]
  months <- c(bimonth = 2, quarter = 3, halfyear = 6)
  within <- c(second = 60, minute = 60, hour = 24, day = 1, week = 1, month = 12, year = 1)
  names <- c(names(within), names(months))
  name <- names[pmatch(parts[3], names)]
  if (is.na(name)) {
    return(NULL)
  }
  n <- if (nzchar(parts[[2]])) as.double(parts[[2]]) else 1
  if (name %in% names(months)) {
    n <- n * months[[name]]
    name <- "month"
  }
  list(name = name, n = n, is_even = within[[name]] %% n == 0)
}

# lubridate's periods, in the three units that the engine adds.
period_units <- list(
  years = c(month = 12), months = c(month = 1), weeks = c(day = 7), days = c(day = 1),
  hours = c(second = 3600), minutes = c(second = 60), seconds = c(second = 1)
)

period_amounts <- function(x) {
  c(month = 12 * x@year + x@month, day = x@day, second = 3600 * x@hour + 60 * x@minute + x@.Data)
}

# A period as a list of amounts named for their units, or `NULL` if `x` is something else.
as_period <- function(x, scope) {
  if (inherits(x, "Period")) {
    amounts <- period_amounts(x)
    is_none <- all(amounts %in% 0) & names(amounts) == "day"
    return(lapply(amounts[!amounts %in% 0 | is_none], expr_literal))
  }
  x <- resolve(x)
  if (!quo_is_call(x, names(period_units))) {
    return(NULL)
  }
  found <- find_translation(quo_get_expr(x)[[1]], quo_get_env(x), scope)
  if (!is.null(found)) {
    amount <- translate(match_arguments(function(x) NULL, x, scope)$x %||% 1, scope)
    lapply(period_units[[call_name(x)]], function(size) call_with_options("*", amount, size))
  }
}

add_period <- function(time, sign, period, roll_back = FALSE) {
  for (unit in names(period)) {
    time <- call_with_options("add_period", time, expr_call(sign, period[[unit]]), unit, roll_back)
  }
  time
}

period_only <- function(name) {
  translation(c("lubridate", if (name == "months") "base"), function(x = 1, ..., .scope) {
    if (name == "months" && is_time(ptype_of(translate(x, .scope), .scope))) {
      return(name_of_part(c("%B", "%b"))$fn(x, ..., .scope = .scope))
    }
    stop_untranslated(.scope, "A period can only be added to or subtracted from a date or a time.")
  })
}

rolling_months <- function(sign) {
  force(sign)
  translation("lubridate", function(e1, e2, .scope) {
    period <- as_period(settle(e2, .scope), .scope)
    if (is.null(period)) {
      stop_untranslated(.scope, "Its right side must be a period, such as `months(1)`.")
    }
    add_period(expr_call("finite", translate(e1, .scope)), sign, period, roll_back = TRUE)
  })
}

lubridate_translations <- function() {
  fields <- unary_translations("lubridate", c(
    "year", "week", "day", "yday", "isoyear", "isoweek", "hour", "minute", "second", "as_date"
  ))
  c(
    fields,
    lapply(set_names(c("floor_date", "ceiling_date", "round_date")), date_rounding),
    lapply(set_names(names(period_units)), period_only),
    list(
      mday = fields$day,
      date = translation("lubridate", function(x, .scope) {
        expr_call("trunc", expr_call("as_date", expr_call("finite", translate(x, .scope))))
      }),
      `%m+%` = rolling_months("+"),
      `%m-%` = rolling_months("-"),
      month = translation("lubridate", function(x, label = FALSE, abbr = TRUE, .scope) {
        days <- as.Date(sprintf("2000-%d-1", 1:12))
        named_if(expr_call("month", translate(x, .scope)), label, abbr, days, c("%b", "%B"), .scope)
      }),
      wday = translation("lubridate", function(x, label = FALSE, abbr = TRUE, week_start = NULL,
                                               .scope) {
        start <- week_start_option(week_start, .scope)
        number <- call_with_options("wday", translate(x, .scope), start)
        named_if(number, label, abbr, as.Date("2000-01-02") + start + 0:6, c("%a", "%A"), .scope)
      }),
      make_date = translation("lubridate", function(year = 1970L, month = 1L, day = 1L, .scope) {
        expr_call("make_date", !!!lapply(list(year, month, day), translate, .scope))
      })
    )
  )
}
