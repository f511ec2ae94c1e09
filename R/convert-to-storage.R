# A data frame as the engine's types and the bare vectors that hold its values.

# This is plain R data, so a plan that holds it can be saved or sent to a worker.
to_storage <- function(df, call = caller_env()) {
  check_storable_names(names(df), call)
  names <- enc2utf8(names(df) %||% character())
  stored <- lapply(seq_along(df), function(i) store(.subset2(df, i), names[[i]], call))
  types <- lapply(stored, `[[`, "type")
  list(
    schema = lapply(seq_along(types), function(i) list(name = names[[i]], type = types[[i]])),
    rows = nrow(df), columns = lapply(stored, `[[`, "values")
  )
}

check_storable_names <- function(names, call) {
  if (anyNA(names) || !all(nzchar(names))) {
    abort_keyplyr("Every column must have a name.", "column", call = call)
  }
  repeated <- unique(names[duplicated(names)])
  if (length(repeated) > 0) {
    abort_keyplyr("Column name{?s} {.var {repeated}} {?is/are} used twice.", "column", call = call)
  }
}

store <- function(x, name, call) {
  if (is.data.frame(x)) {
    return(store_frame(x, name, call))
  }
  if (inherits(x, "POSIXlt")) {
    x <- as.POSIXct(x)
  }
  if (length(dim(x)) > 1 || isS4(x)) {
    stop_unstorable(x, name, call)
  }
  if (is.factor(x)) {
    store_factor(x, name, call)
  } else if (inherits(x, "Date")) {
    store_date(x)
  } else if (inherits(x, "POSIXct")) {
    store_datetime(x, name, call)
  } else if (inherits(x, "difftime")) {
    store_difftime(x)
  } else if (inherits(x, "integer64")) {
    stored(bare(x), "Int64", extra_attributes(x, "class"))
  } else {
    store_by_typeof(x, name, call)
  }
}

store_by_typeof <- function(x, name, call) {
  switch(typeof(x),
    logical = stored(bare(x), "Boolean", extra_attributes(x)),
    integer = stored(bare(x), "Int32", extra_attributes(x)),
    double = stored(bare(x), "Float64", extra_attributes(x)),
    character = stored(as_utf8_text(bare(x), name, call), "Utf8View", extra_attributes(x)),
    list = store_list(x, name, call),
    stop_unstorable(x, name, call)
  )
}

stored <- function(values, data, attributes = list(), class = "plain") {
  type <- list(data = data, class = class)
  type$attributes <- encode_attributes(attributes)
  list(type = type, values = values)
}

bare <- function(x) {
  if (!is.null(attributes(x))) {
    attributes(x) <- NULL
  }
  x
}

stop_unstorable <- function(x, name, call) {
  kind <- if (length(dim(x)) > 1L) "a matrix or an array" else "of the class {.cls {class(x)}}"
  abort_keyplyr(
    c(
      paste0("Can't use column {.var {name}}, which is ", kind, "."),
      i = "{.topic [keyplyr-types](keyplyr::keyplyr-types)} lists the types that can be used."
    ),
    "unsupported",
    call = call
  )
}

as_utf8_text <- function(x, name, call) {
  odd <- .Call(wrap__unreadable_strings, x, l10n_info()[["UTF-8"]])
  if (length(odd) > 0L) {
    x[odd] <- converted_text(x[odd], odd, name, call)
  }
  x
}

# `enc2utf8()` spells out bytes that it can't convert, as "<e9>", so those are looked for first.
converted_text <- function(x, positions, name, call) {
  text <- enc2utf8(x)
  invalid <- !validUTF8(text)
  suspects <- which(!validUTF8(x))
  suspects <- suspects[Encoding(x[suspects]) == "unknown"]
  invalid[suspects] <- is.na(iconv(x[suspects], "", "UTF-8"))
  if (any(invalid)) {
    abort_keyplyr(
      c(
        "Value {as.integer(positions[invalid][[1]])} of column {.var {name}} is not valid text.",
        i = "Say which encoding it is in, such as with {.code iconv(x, \"latin1\", \"UTF-8\")}."
      ),
      "value",
      call = call
    )
  }
  text
}

store_factor <- function(x, name, call) {
  levels <- enc2utf8(as_utf8_text(bare(as.character(levels(x))), name, call))
  if (anyNA(levels) || anyDuplicated(levels)) {
    abort_keyplyr(
      c(
        "Factor {.var {name}} has a level that is missing or repeated.",
        i = "Make its levels again with {.fn factor}."
      ),
      "unsupported",
      call = call
    )
  }
  class <- list(factor = list(levels = I(levels), ordered = is.ordered(x)))
  stored(bare(x), "Utf8View", extra_attributes(x, c("class", "levels")), class)
}

store_date <- function(x) {
  days <- as.double(bare(x))
  type <- date_type(days)
  stored(days, type$data, extra_attributes(x, "class"), type$class)
}

# Whole days have a storage of their own, which is the one that files have.
date_type <- function(days) {
  is_odd <- any(days != trunc(days) | abs(days) > .Machine$integer.max, na.rm = TRUE) ||
    has_tags(days)
  if (is_odd) list(data = "Float64", class = "days") else list(data = "Date32", class = "plain")
}

store_datetime <- function(x, name, call) {
  seconds <- as.double(bare(x))
  far <- which(abs(seconds) > 9e12)
  for (at in far[is.finite(seconds[far])]) {
    abort_keyplyr(
      c(
        "Value {at} of column {.var {name}} is not a time within 285,000 years of 1970.",
        i = "Replace it with {.code NA} or {.code Inf}."
      ),
      "value",
      call = call
    )
  }
  if (has_tags(seconds)) {
    warn_keyplyr(
      "Tagged missing values in {.var {name}} are plain {.code NA}: date-times have no tags.",
      "tags"
    )
  }
  attributes <- extra_attributes(x, c("class", "tzone"))
  zone <- attr(x, "tzone")[1]
  named <- zone_or_local(zone)
  if (!identical(named, zone)) {
    attributes["tzone"] <- list(zone)
  }
  class <- if (length(far) > 0L) "endless" else "plain"
  stored(seconds, list(Timestamp = list("Microsecond", named)), attributes, class)
}

# An hms that is not a time of day in whole microseconds is the difftime that it inherits from.
store_difftime <- function(x) {
  count <- as.double(bare(x))
  is_hms <- inherits(x, "hms")
  attributes <- extra_attributes(x, c("class", "units"))
  is_clock <- is_hms && !has_tags(count) &&
    all(count >= 0 & count < 86400 & round(count * 1e6) / 1e6 == count, na.rm = TRUE)
  if (is_clock) {
    return(stored(count, list(Time64 = "Microsecond"), attributes))
  }
  if (is_hms) {
    attributes$class <- c("hms", "difftime")
  }
  stored(count, "Float64", attributes, list(difftime = list(units = attr(x, "units"))))
}
