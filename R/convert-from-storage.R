# The engine's bare vectors as the columns of a tibble.

# `description` says which columns the `vectors` make. Text that `may_wait` is made when it is used.
from_storage <- function(vectors, description, call = caller_env(), may_wait = FALSE) {
  on.exit(.Call(wrap__vectors_end, vectors))
  next_vector <- function() .Call(wrap__vectors_next, vectors, may_wait)
  columns <- withCallingHandlers(
    lapply(description$columns, read_column, next_vector),
    simpleError = function(cnd) stop_out_of_memory(cnd, call)
  )
  names(columns) <- vapply(description$columns, `[[`, character(1), "name")
  load_class_methods(columns)
  tibble::new_tibble(columns, nrow = as.integer(description$rows))
}

# R's failure to allocate has no class of its own.
stop_out_of_memory <- function(cnd, call) {
  if (grepl("cannot allocate|memory", conditionMessage(cnd))) {
    abort_keyplyr(
      c("The result doesn't fit in R's memory.", i = "Write it to disk with {.fn sink_parquet}."),
      "memory",
      call = call
    )
  }
}

read_column <- function(column, next_vector, type = column$type) {
  attributes <- decode_attributes(type$attributes)
  read_child <- function(i) {
    child <- column$children[[i]]
    read_column(child, next_vector, child_type(child$type, attributes, i))
  }
  values <- switch(column$form,
    logical = as.logical(next_vector()),
    integer = , double = , text = , bytes = next_vector(),
    integer64 = `oldClass<-`(next_vector(), "integer64"),
    list = {
      sizes <- next_vector()
      new_list_column(read_child(1), sizes, attributes)
    },
    frame = {
      children <- lapply(seq_along(column$children), read_child)
      names(children) <- vapply(column$children, `[[`, character(1), "name")
      tibble::new_tibble(children, nrow = as.integer(column$rows))
    }
  )
  restore(values, type, attributes)
}

# A child that came from R gets back its class and attributes.
child_type <- function(type, attributes, i) {
  original <- attributes[[".children"]][i][[1]]
  if (is.list(original)) {
    type$class <- original$class
    type$attributes <- original$attributes
  }
  type
}

new_list_column <- function(items, sizes, attributes) {
  missing <- is.na(sizes)
  sizes[missing] <- 0L
  values <- vctrs::vec_chop(items, sizes = sizes)
  values[missing] <- list(NULL)
  if (isTRUE(attributes[[".list_of"]])) {
    values <- vctrs::new_list_of(values, ptype = vctrs::vec_slice(items, 0L))
  }
  values
}

new_blob <- function(values) {
  vctrs::new_list_of(values, ptype = raw(), class = "blob")
}

# Gives bare values the class that their type means, and the attributes that travelled with them.
restore <- function(values, type, attributes) {
  if (!is.null(attributes[[".objects"]])) {
    return(from_objects(values, attributes[[".objects"]]))
  }
  meaning <- if (is.list(type$class)) type$class else list()
  levels <- as.character(unlist(meaning$factor$levels))
  if (!is.null(meaning$factor) && is.character(values)) {
    values <- match(values, levels)
  }
  kind <- if (identical(type$class, "days")) "Date32" else storage_name(type$data)
  own <- switch(names(meaning) %||% kind,
    factor = list(levels = levels, class = c(if (meaning$factor$ordered) "ordered", "factor")),
    difftime = list(class = "difftime", units = meaning$difftime$units),
    Date32 = list(class = "Date"),
    Timestamp = list(class = c("POSIXct", "POSIXt"), tzone = r_zone(type$data$Timestamp)),
    Time32 = ,
    Time64 = list(units = "secs", class = c("hms", "difftime")),
    Duration = list(class = "difftime", units = "secs"),
    BinaryView = ,
    FixedSizeBinary = attributes(new_blob(list())),
    list()
  )
  attributes[c(".children", ".list_of", structural_attributes)] <- NULL
  # One class can't be laid over another: an integer64 with value labels stays an integer64.
  if (inherits(values, "integer64")) {
    attributes$class <- NULL
  }
  own[names(attributes)] <- attributes
  for (name in names(own)) {
    attr(values, name) <- own[[name]]
  }
  values
}

storage_name <- function(data) {
  if (is.list(data)) names(data) else data
}

# Arrow may name a zone by its offset, which R reads only in POSIX form, with the sign reversed.
r_zone <- function(timestamp) {
  zone <- as.character(unlist(timestamp))[2]
  if (is.na(zone) || zone %in% c("", "Z", "+00:00")) {
    return("UTC")
  }
  offset <- regmatches(zone, regexec("^([+-])([0-9]{2}):?([0-9]{2})?$", zone))[[1]]
  if (length(offset) == 0) {
    return(zone)
  }
  minutes <- if (nzchar(offset[[4]])) offset[[4]] else "00"
  reversed <- if (offset[[2]] == "+") "-" else "+"
  paste0("<", offset[[2]], offset[[3]], minutes, ">", reversed, offset[[3]], ":", minutes)
}

# Without its package's methods, a column would print and subset as bare numbers.
load_class_methods <- function(columns) {
  packages <- c(integer64 = "bit64", hms = "hms", blob = "blob", haven_labelled = "haven")
  for (package in packages[names(packages) %in% unlist(lapply(columns, oldClass))]) {
    requireNamespace(package, quietly = TRUE)
  }
}

# A vector of no values, of the class that `collect()` gives ordinary values of this type.
type_ptype <- function(type) {
  attributes <- decode_attributes(type$attributes)
  field_ptype <- function(field, i = 1) {
    type_ptype(child_type(list(data = field$data_type, class = "plain"), attributes, i))
  }
  kind <- storage_name(type$data)
  values <- switch(if (identical(type$class, "whole")) "Int32" else kind,
    Boolean = , Null = logical(),
    Int8 = , Int16 = , Int32 = , UInt8 = , UInt16 = integer(),
    Int64 = , UInt64 = {
      if (identical(getOption("keyplyr.int64"), "double")) double() else bit64::integer64()
    },
    Utf8View = , Utf8 = , LargeUtf8 = character(),
    Dictionary = type_ptype(list(data = type$data$Dictionary[[2]], class = "plain")),
    BinaryView = , Binary = , LargeBinary = , FixedSizeBinary = list(),
    List = , LargeList = new_list_column(field_ptype(type$data[[1]]), integer(), attributes),
    FixedSizeList = , ListView = , LargeListView = , Map = , Union = list(),
    Struct = {
      fields <- type$data$Struct
      children <- Map(field_ptype, fields, seq_along(fields))
      tibble::new_tibble(set_names(children, vapply(fields, `[[`, "", "name")), nrow = 0L)
    },
    Interval = tibble::tibble(months = integer(), days = integer(), time = vctrs::new_duration()),
    double()
  )
  restore(values, type, attributes)
}
