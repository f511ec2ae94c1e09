# More of lubridate and base R: readers of text, and what the calendar says of a day.

is_time <- function(x) {
  inherits(x, c("Date", "POSIXct"))
}

quietly_if <- function(quiet, expr, scope) {
  if (flag_option(quiet, scope)) expr_call("suppressWarnings", expr) else expr
}

# `ymd()` and `ymd_hms()`, for a `name` of that kind.
read_in_order <- function(name, x, tz, scope) {
  parts <- strsplit(name, "_", fixed = TRUE)[[1]]
  if (length(parts) == 2L) {
    zone <- time_in(string_option(tz %||% "UTC", scope, "tz"))
    return(call_with_options("loose_time", x, parts[[1]], nchar(parts[[2]]), zone))
  }
  date <- expr_call(name, x)
  if (is.null(tz)) date else call_with_options("force_tz", date, time_in(string_option(tz, scope)))
}

date_orders <- c("ymd", "dmy", "mdy", "ydm", "ym", "my", "yq")
time_orders <- paste0(rep(c("ymd", "dmy", "mdy"), each = 2L), c("_hms", "_hm"))

order_reader <- function(name) {
  force(name)
  translation("lubridate", function(x, ..., quiet = FALSE, tz = NULL, .scope) {
    if (...length() > 0L) {
      stop_untranslated(.scope, "keyplyr takes one vector for it, `quiet` and `tz`.")
    }
    quietly_if(quiet, read_in_order(name, translate(x, .scope), settle(tz, .scope), .scope), .scope)
  })
}

translate_parse_date_time <- function(x, orders, tz = "UTC", ..., quiet = FALSE, .scope) {
  order <- gsub("[^a-zA-Z]", "", string_option(orders, .scope))
  name <- tolower(sub("(HMS?)$", "_\\1", chartr("bB", "mm", order)))
  if (...length() > 0L || !name %in% c(date_orders, time_orders) || grepl("^[^H]*M", order)) {
    stop_untranslated(.scope, "keyplyr takes one order for it, such as \"dmy\" or \"ymd HMS\".")
  }
  quietly_if(quiet, read_in_order(name, translate(x, .scope), tz, .scope), .scope)
}

# `weekdays()` and `months()`. `formats` are the long and the short one.
name_of_part <- function(formats) {
  translation("base", function(x, abbreviate = FALSE, .scope) {
    format <- formats[[1L + flag_option(abbreviate, .scope)]]
    call_with_options("format", translate(x, .scope), format_option(format, .scope))
  })
}

add_amount <- function(x, amount, unit) {
  call_with_options("add_period", x, amount, unit, TRUE)
}

# The first day of the month, at the same time of day.
first_of_month <- function(x) {
  add_amount(x, call_with_options("-", 1L, expr_call("day", x)), "day")
}

month_roller <- function(months) {
  translation("lubridate", function(dates, roll_to_first = FALSE, preserve_hms = TRUE, .scope) {
    x <- translate(dates, .scope)
    if (!flag_option(preserve_hms, .scope)) {
      x <- call_with_options("floor_date", x, "day", 1, 7)
    }
    first <- add_amount(first_of_month(x), months, "month")
    if (flag_option(roll_to_first, .scope)) first else add_amount(first, -1, "day")
  })
}

translate_quarter <- function(x, type = "quarter", fiscal_start = 1, with_year = FALSE, .scope) {
  x <- translate(x, .scope)
  start <- option(fiscal_start, .scope, is_scalar_integerish, "the number of a month")
  before <- as.integer((start - 1) %% 12)
  type <- constant(type, .scope)
  type <- if (is_bool(type)) c("quarter", "year.quarter")[[1L + type]] else type
  type <- if (flag_option(with_year, .scope)) "year.quarter" else type
  types <- c("quarter", "year.quarter", "year_start/end", "date_first", "date_last")
  # Counted in months from the start of a fiscal year, which is named for the year that it ends in.
  months <- call_with_options("+", call_with_options("period", x, "month"), (12L - before) %% 12L)
  quarter <- looked_up(expr_call("month", x), (0:11 - before) %% 12L %/% 3L + 1L, .scope)
  year <- call_with_options("%/%", months, 12)
  first <- add_amount(
    first_of_month(expr_call("as_date", x)),
    expr_call("-", call_with_options("%%", months, 3L)), "month"
  )
  switch(choice_option(type, .scope, types),
    quarter = quarter,
    year.quarter = expr_call("+", year, call_with_options("/", quarter, 10)),
    `year_start/end` = call_with_options(
      "paste", "", printf_call(call_with_options("-", year, 1), "d"), "/",
      printf_call(call_with_options("%%", year, 100), "d"), " Q", printf_call(quarter, "d")
    ),
    date_first = first,
    date_last = add_amount(add_amount(first, 3, "month"), -1, "day")
  )
}

# The Wednesday of a week that starts on Sunday, which gives an epidemiological week its year.
epi_wednesday <- function(x) {
  date <- expr_call("as_date", x)
  weekday <- expr_call("as.integer", call_with_options("wday", date, 7))
  expr_call("+", date, call_with_options("-", 4L, weekday))
}

is_leap_year <- function(year) {
  divides <- function(n) call_with_options("==", call_with_options("%%", year, n), 0)
  expr_call("|", divides(400), expr_call("&", divides(4), expr_call("!", divides(100))))
}

# A function of one date or date-time, which `make` builds from its expression.
of_time <- function(package, make) {
  translation(package, function(x, .scope) make(translate(x, .scope)))
}

# A function of a date-time and a time zone.
zone_changer <- function(make) {
  translation("lubridate", function(time, tzone = "", .scope) {
    make(translate(time, .scope), time_in(string_option(tzone, .scope)))
  })
}

calendar_translations <- function() {
  c(
    lapply(set_names(c(date_orders, time_orders)), order_reader),
    list(
      parse_date_time = translation("lubridate", translate_parse_date_time),
      as_datetime = translation("lubridate", function(x, ..., tz = NULL, .scope) {
        if (...length() > 0L) {
          stop_untranslated(.scope, "keyplyr takes one vector for it, and `tz` by name.")
        }
        x <- translate(x, .scope)
        ptype <- ptype_of(x, .scope)
        zone <- time_in(string_option(tz %||% attr(ptype, "tzone")[1] %||% "UTC", .scope, "tz"))
        if (inherits(ptype, "Date")) {
          return(call_with_options("force_tz", x, zone))
        }
        call_with_options("loose_time", x, "ymd", 0, zone)
      }),
      with_tz = zone_changer(\(x, zone) call_with_options("as.POSIXct", x, "", zone, TRUE)),
      force_tz = zone_changer(function(x, zone) {
        call_with_options("force_tz", expr_call("finite", x), zone)
      }),
      ISOdate = translation("base", function(year, month, day, .scope) {
        date <- expr_call("make_date", !!!lapply(list(year, month, day), translate, .scope))
        call_with_options("+", call_with_options("force_tz", date, time_in("GMT")), 43200)
      }),
      weekdays = name_of_part(c("%A", "%a")),
      quarters = of_time("base", function(x) {
        call_with_options("paste", "", "Q", as_text(expr_call("quarter", x)))
      }),
      quarter = translation("lubridate", translate_quarter),
      semester = translation("lubridate", function(x, with_year = FALSE, .scope) {
        x <- translate(x, .scope)
        half <- looked_up(expr_call("month", x), rep(1:2, each = 6L), .scope)
        if (!flag_option(with_year, .scope)) {
          return(half)
        }
        expr_call("+", expr_call("year", x), call_with_options("/", half, 10))
      }),
      epiweek = of_time("lubridate", function(x) expr_call("week", epi_wednesday(x))),
      epiyear = of_time("lubridate", function(x) expr_call("year", epi_wednesday(x))),
      days_in_month = of_time("lubridate", function(x) {
        first <- call_with_options("ceiling_date", expr_call("as_date", x), "month", 1, 7)
        expr_call("day", call_with_options("-", first, 1L))
      }),
      leap_year = translation("lubridate", function(date, .scope) {
        x <- translate(date, .scope)
        is_year <- is.numeric(ptype_of(x, .scope))
        is_leap_year(expr_call(if (is_year) "as.integer" else "year", x))
      }),
      decimal_date = translation("lubridate", function(date, .scope) {
        x <- translate(date, .scope)
        start <- call_with_options("floor_date", x, "year", 1, 7)
        expr_call("+", expr_call("year", x), call_with_options("elapsed", start, x, "month", 12))
      }),
      rollback = month_roller(0),
      rollbackward = month_roller(0),
      rollforward = month_roller(1),
      add_with_rollback = rolling_months("+")
    )
  )
}
