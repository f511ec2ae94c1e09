# Expressions as plain data, in the form that the engine reads.

expr_column <- function(name) {
  list(column = enc2utf8(name))
}

expr_call <- function(name, ...) {
  list(call = list(name = name, args = unname(list2(...))))
}

# A constant of any length.
expr_literal <- function(value, call = caller_env()) {
  if (inherits(value, "POSIXlt")) {
    value <- as.POSIXct(value)
  }
  if (inherits(value, "AsIs")) {
    class(value) <- setdiff(class(value), "AsIs")
  }
  if (has_unknown_class(oldClass(value))) {
    stop_not_literal(value, call)
  } else if (is.factor(value)) {
    levels <- list(levels = I(enc2utf8(levels(value))), ordered = is.ordered(value))
    levels$levels <- levels$levels[!is.na(levels$levels)]
    literal_node("Utf8View", enc2utf8(as.character(value)), list(factor = levels))
  } else if (inherits(value, "integer64")) {
    literal_node("Int64", bit64::as.character.integer64(value))
  } else if (inherits(value, "Date")) {
    date_literal(as.double(value))
  } else if (inherits(value, "POSIXct")) {
    ticks <- microseconds(value, call)
    list(literal = list(type = store_datetime(value, "", call)$type, values = I(ticks)))
  } else if (inherits(value, "hms") && all(is.na(value) | (value >= 0 & value < 86400))) {
    literal_node(list(Time64 = "Microsecond"), microseconds(value, call))
  } else if (inherits(value, "difftime")) {
    literal_node("Float64", as.double(value), list(difftime = list(units = units(value))))
  } else if (typeof(value) %in% names(literal_storage) && is_plain(value)) {
    labels <- if (inherits(value, "haven_labelled")) encode_attributes(extra_attributes(value))
    value <- as.vector(unclass(value))
    value <- if (is.character(value)) enc2utf8(value) else value
    node <- literal_node(literal_storage[[typeof(value)]], value)
    node$literal$type$attributes <- labels
    node
  } else {
    stop_not_literal(value, call)
  }
}

stop_not_literal <- function(value, call) {
  abort_keyplyr(
    c(
      "Can't use {.obj_type_friendly {value}} in an expression.",
      i = "A constant can be a logical, number, string, factor, date, date-time or difftime."
    ),
    "unsupported",
    call = call
  )
}

literal_storage <- c(
  logical = "Boolean", integer = "Int32", double = "Float64", character = "Utf8View"
)

# Whether a vector's class, if it has one, leaves the meaning of its values alone.
is_plain <- function(value) {
  !is.object(value) || inherits(value, c("glue", "table", "haven_labelled"))
}

literal_node <- function(data, values, class = "plain") {
  list(literal = list(type = list(data = data, class = class), values = I(spelt_tags(values))))
}

date_literal <- function(days) {
  type <- date_type(days)
  literal_node(type$data, if (type$class == "plain") as.integer(days) else days, type$class)
}

# As text, because JSON's numbers are doubles.
microseconds <- function(time, call) {
  seconds <- as.double(time)
  ends <- match(seconds, c(Inf, -Inf))
  seconds[!is.na(ends)] <- NA
  if (any(abs(seconds) > 9e12, na.rm = TRUE)) {
    abort_keyplyr("Can't use a date-time that is out of range.", "value", call = call)
  }
  whole <- floor(seconds)
  part <- round((seconds - whole) * 1e6)
  # The digits are joined by hand, since loading bit64 takes longer than a small query.
  is_short <- whole < 0 & part > 0
  part <- ifelse(is_short, 1e6 - part, part)
  size <- abs(whole) - is_short + part %/% 1e6
  ticks <- sprintf("%s%.0f%06.0f", ifelse(whole < 0, "-", ""), size, part %% 1e6)
  ticks[is.na(seconds)] <- NA
  dplyr::coalesce(paste0(c("", "-"), "9223372036854775807")[ends], ticks)
}
