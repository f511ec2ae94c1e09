# Expressions as plain data, in the form that the engine reads.

expr_column <- function(name) {
  list(column = enc2utf8(name))
}

expr_call <- function(name, ...) {
  list(call = list(name = name, args = unname(list2(...))))
}

# A constant of any length. The engine's dates are whole days, so any other date goes as a call.
expr_literal <- function(value, call = caller_env()) {
  if (inherits(value, "POSIXlt")) {
    value <- as.POSIXct(value)
  }
  if (inherits(value, "AsIs")) {
    class(value) <- setdiff(class(value), "AsIs")
  }
  if (is.factor(value)) {
    levels <- list(levels = I(enc2utf8(levels(value))), ordered = is.ordered(value))
    levels$levels <- levels$levels[!is.na(levels$levels)]
    literal_node("Utf8View", enc2utf8(as.character(value)), list(factor = levels))
  } else if (inherits(value, "integer64")) {
    literal_node("Int64", bit64::as.character.integer64(value))
  } else if (inherits(value, "Date")) {
    date_literal(as.double(value))
  } else if (inherits(value, "POSIXct")) {
    type <- store_datetime(value[0], "", call)$type
    list(literal = list(type = type, values = I(microseconds(value, call))))
  } else if (inherits(value, "hms") && all(is.na(value) | (value >= 0 & value < 86400))) {
    literal_node(list(Time64 = "Microsecond"), microseconds(value, call))
  } else if (inherits(value, "difftime")) {
    literal_node("Float64", as.double(value), list(difftime = list(units = units(value))))
  } else if (typeof(value) %in% names(literal_storage) && is_plain(value)) {
    value <- as.vector(unclass(value))
    value <- if (is.character(value)) enc2utf8(value) else value
    literal_node(literal_storage[[typeof(value)]], value)
  } else {
    abort_keyplyr(
      c(
        "Can't use {.obj_type_friendly {value}} in an expression.",
        i = "A constant can be a logical, number, string, factor, date, date-time or difftime."
      ),
      "unsupported",
      call = call
    )
  }
}

literal_storage <- c(
  logical = "Boolean", integer = "Int32", double = "Float64", character = "Utf8View"
)

# Whether a vector's class, if it has one, leaves the meaning of its values alone.
is_plain <- function(value) {
  !is.object(value) || inherits(value, c("glue", "table", "haven_labelled"))
}

literal_node <- function(data, values, class = "plain") {
  list(literal = list(type = list(data = data, class = class), values = I(unname(values))))
}

date_literal <- function(days) {
  if (all(is.na(days) | (abs(days) <= .Machine$integer.max & days == floor(days)))) {
    return(literal_node("Date32", as.integer(days)))
  }
  expr_call("as.Date", literal_node("Float64", days))
}

# As text, because JSON's numbers are doubles.
microseconds <- function(time, call) {
  seconds <- as.double(time)
  if (any(abs(seconds) > 9e12, na.rm = TRUE)) {
    abort_keyplyr("Can't use a date-time that is infinite or out of range.", "value", call = call)
  }
  whole <- floor(seconds)
  as.character(bit64::as.integer64(whole) * 1000000L + as.integer(round((seconds - whole) * 1e6)))
}

# R takes a time zone of `NULL` or `""` for the session's own.
zone_or_local <- function(zone) {
  if (length(zone) == 1L && !is.na(zone) && nzchar(zone)) {
    return(zone)
  }
  zone <- Sys.getenv("TZ")
  if (!nzchar(zone)) {
    zone <- suppressWarnings(Sys.timezone())
  }
  if (is.na(zone) || !nzchar(zone)) "UTC" else zone
}
