# The attributes that travel with a column, such as haven's labels.
#
# In a type they are one string: R's own serialisation as text. They may come from any file, so
# they are read by `read_serialized()` and never by `unserialize()`.

# These describe a vector's length or place in memory, not its values.
structural_attributes <- c("names", "dim", "dimnames", "row.names", "tsp", ".internal.selfref")

# What statistical packages attach to a variable.
label_attributes <- c(
  "label", "labels", "na_values", "na_range",
  "format.sas", "format.spss", "format.stata", "display_width"
)

# Classes that the engine computes with as R does. Any other may have methods of its own.
known_classes <- c(
  "logical", "integer", "double", "numeric", "character", "list", "factor", "ordered", "Date",
  "IDate", "POSIXct", "POSIXt", "difftime", "hms", "integer64", "AsIs", "glue", "table", "labelled",
  "haven_labelled", "haven_labelled_spss", "vctrs_vctr", "vctrs_list_of", "blob", "data.frame",
  "tbl", "tbl_df"
)

has_unknown_class <- function(class) {
  !all(class %in% known_classes)
}

extra_attributes <- function(x, known = character()) {
  if (is.atomic(x) && has_unknown_class(oldClass(x))) {
    known <- setdiff(known, "class")
  }
  attributes <- attributes(x)
  attributes <- attributes[setdiff(names(attributes), c(known, structural_attributes))]
  Filter(is_plain_data, as.list(attributes))
}

is_plain_data <- function(x) {
  plain <- c("NULL", "logical", "integer", "double", "character", "raw", "list")
  if (!typeof(x) %in% plain || isS4(x)) {
    return(FALSE)
  }
  parts <- c(if (is.list(x)) bare(x), unname(as.list(attributes(x))))
  all(vapply(parts, is_plain_data, logical(1)))
}

encode_attributes <- function(attributes) {
  if (length(attributes) == 0) {
    return(NULL)
  }
  # The header names the version of R, and equal attributes must give equal strings.
  text <- rawToChar(serialize(utf8_throughout(attributes), NULL, ascii = NA, version = 2))
  sub("^A\n2\n[0-9]+\n", "A\n2\n131840\n", text)
}

utf8_throughout <- function(x) {
  kept <- lapply(attributes(x), utf8_throughout)
  x <- bare(x)
  kept[[tags_attribute]] <- if (has_tags(x)) na_tags(x)
  x <- if (is.list(x)) lapply(x, utf8_throughout) else if (is.character(x)) enc2utf8(x) else x
  if (length(kept) > 0) {
    attributes(x) <- kept
  }
  x
}

# Every verb asks for its columns' prototypes, and a labelled column's take long to read.
decoded_attributes <- new.env(parent = emptyenv())
most_decoded_attributes <- 10000

decode_attributes <- function(text) {
  if (is.null(text)) {
    return(list())
  }
  key <- hash(text)
  if (is.null(decoded_attributes[[key]])) {
    if (length(decoded_attributes) >= most_decoded_attributes) {
      env_unbind(decoded_attributes, names(decoded_attributes))
    }
    attributes <- read_serialized(text)
    if (is.null(attributes)) {
      warn_keyplyr("A column's R attributes can't be read, and were left out.", "attributes")
    }
    # The arrow package's own are an empty vector that has them.
    if (!is_bare_list(attributes) || !is_named(attributes)) {
      attributes <- labels_among(as.list(attributes(attributes)), typeof(attributes))
    }
    decoded_attributes[[key]] <- attributes
  }
  decoded_attributes[[key]]
}

labels_among <- function(attributes, storage) {
  kept <- attributes[intersect(names(attributes), label_attributes)]
  classes <- attributes[["class"]]
  # The class names the type of its vector, which a wider type in another file may have changed.
  if (is.character(classes) && "haven_labelled" %in% classes && storage %in% classes) {
    spss <- intersect("haven_labelled_spss", classes)
    kept$class <- c(spss, "haven_labelled", "vctrs_vctr", storage)
  }
  kept
}

is_difftime_type <- function(type) {
  is.list(type$class) && !is.null(type$class$difftime)
}

# The same key for the files that we write, so that the arrow package restores the attributes.
r_metadata <- function(schema) {
  columns <- lapply(schema, function(column) {
    type <- column$type
    is_difftime <- is_difftime_type(type)
    attributes <- if (is_difftime || !is.null(type$attributes)) attributes(type_ptype(type))
    if (!is_difftime && !"haven_labelled" %in% attributes[["class"]]) {
      attributes <- attributes[intersect(names(attributes), label_attributes)]
    }
    if (length(attributes) > 0) list(attributes = attributes, columns = NULL)
  })
  if (any(lengths(columns) > 0)) {
    encode_attributes(list(columns = set_names(columns, vapply(schema, `[[`, "", "name"))))
  }
}
