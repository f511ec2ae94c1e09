# One set of labels for a column that comes from several files, tables or columns, by vctrs' rule.

# Gives each column the labels that its files hold. `footers` are what the arrow package keeps
# under the key `r`, and `own` are pairs of a column's name and the attributes stored with it.
with_r_metadata <- function(schema, footers, own = list()) {
  footers <- lapply(footers, footer_columns)
  if (length(footers) + length(own) == 0) {
    return(schema)
  }
  names <- schema_names(schema)
  # As in the engine, a name in another case is the same column.
  place <- function(found) {
    exact <- match(found, names)
    ifelse(is.na(exact), match(tolower(found), tolower(names)), exact)
  }
  by_column <- function(items, found) split(items, factor(place(found), seq_along(names)))
  own <- by_column(lapply(own, `[[`, 2), vapply(own, `[[`, "", 1))
  footers <- do.call(c, c(list(list()), footers))
  footers <- by_column(unname(footers), names2(footers))
  columns <- unname(Map(with_labels, schema, own, footers))
  conflicts <- names[vapply(columns, `[[`, NA, "conflicts")]
  if (length(conflicts) > 0) {
    warn_of_labels("Files disagree on the value labels or missing values of {.var {conflicts}}.")
  }
  lapply(columns, `[[`, "column")
}

warn_of_labels <- function(message, .envir = parent.frame()) {
  rule <- "As in haven, a value keeps its first label, and is missing only if all declare the same."
  advice <- "If the codes changed, recode each part before you combine them."
  warn_keyplyr(c(message, i = rule, i = advice), "labels", .envir = .envir)
}

schema_attributes <- function(schema) {
  vapply(schema, function(column) column$type$attributes %||% "", "")
}

# Where the engine combines columns whose labels differ, it lists them, each after this mark.
unmerged_mark <- "\x1e"

with_merged_labels <- function(x, call) {
  columns <- x$schema[startsWith(schema_attributes(x$schema), unmerged_mark)]
  if (length(columns) == 0L) {
    return(x)
  }
  like <- hidden_name("_labels")
  types <- lapply(columns, `[[`, "type")
  distinct <- unique(types)
  merged <- lapply(distinct, merged_type)[vctrs::vec_match(types, distinct)]
  steps <- Map(schema_names(columns), merged, f = function(name, type) {
    labels <- list(literal = list(type = type, values = I(NA)))
    list(derive_step(like, labels), derive_step(name, expr_column(name), like))
  })
  steps <- c(unlist(unname(steps), recursive = FALSE), list(select_step(schema_names(x$schema))))
  add_steps(x, steps, call)
}

merged_type <- function(type) {
  sets <- strsplit(type$attributes, unmerged_mark, fixed = TRUE)[[1]][-1]
  merged <- merged_labels(lapply(sets, decode_attributes), type)
  if (merged$conflicts) {
    warn_of_labels("Columns that disagree on their value labels or missing values are combined.")
  }
  is_kept <- names(merged$attributes) %in% c("class", "label", "labels", "na_values", "na_range")
  type$attributes <- encode_attributes(merged$attributes[is_kept])
  type
}

# The `attributes` that a column of this type gets from these sets, and whether any `conflicts`.
merged_labels <- function(sets, type) {
  ptype <- type_ptype(type[c("data", "class")])
  sets <- lapply(sets, as_labels_of, if (is.factor(ptype)) "factor" else typeof(ptype))
  Reduce(merge_labels, sets, list(attributes = list(), conflicts = FALSE))
}

# The attributes of each column that has some. What else the arrow package keeps (groups, sort
# keys, classes of the table) may be stale, and is ignored.
footer_columns <- function(text) {
  metadata <- read_serialized(text)
  if (is.raw(metadata)) {
    metadata <- read_serialized(inflate_text(metadata))
  }
  if (!is_bare_list(metadata)) {
    warn_keyplyr("The file's R metadata can't be read, so any labels were left out.", "attributes")
    return(list())
  }
  columns <- metadata[["columns"]]
  if (is_bare_list(columns)) Filter(is_bare_list, lapply(columns, element, "attributes"))
}

element <- function(x, name) {
  if (is_bare_list(x)) x[[name]]
}

with_labels <- function(column, own, from_footers) {
  own <- unique(unlist(own))
  is_settled <- length(from_footers) == 0 && identical(own, column$type$attributes)
  if (is_settled) {
    return(list(column = column, conflicts = FALSE))
  }
  merged <- merged_labels(c(lapply(own, decode_attributes), from_footers), column$type)
  attributes <- decode_attributes(column$type$attributes)
  # A class of the user's own is not ours to replace.
  is_new <- function(name) {
    !identical(attributes[[name]], merged$attributes[[name]]) &&
      (name != "class" || is.null(attributes$class) || "haven_labelled" %in% attributes$class)
  }
  new <- Filter(is_new, union(names(merged$attributes), if (merged$conflicts) missing_attributes))
  if (length(new) > 0) {
    for (name in new) attributes[[name]] <- merged$attributes[[name]]
    column$type$attributes <- encode_attributes(attributes)
  }
  list(column = column, conflicts = merged$conflicts)
}

# The labels among one file's attributes, for a column that another file may have widened.
as_labels_of <- function(attributes, storage) {
  classes <- attributes[["class"]]
  if (storage == "double" && is.character(classes) && "integer" %in% classes) {
    attributes[["class"]] <- c(classes, storage)
    for (name in c("labels", "na_values", "na_range")) {
      if (is.integer(attributes[[name]])) storage.mode(attributes[[name]]) <- storage
    }
  }
  # A file in which the column is empty may have it in another type.
  is_other <- is.character(classes) && "haven_labelled" %in% classes &&
    !storage %in% attributes[["class"]]
  if (is_other) {
    attributes[c("labels", "na_values", "na_range")] <- NULL
  }
  labels_among(attributes, storage)
}

missing_attributes <- c("na_values", "na_range")

merge_labels <- function(merged, new) {
  old <- merged$attributes
  kept <- c(old, new[setdiff(names(new), names(old))])
  missing_of <- function(x) lapply(unname(x[missing_attributes]), sort_codes)
  are_labelled <- !is.null(old[["class"]]) && !is.null(new[["class"]])
  conflicts <- are_labelled && !identical(missing_of(old), missing_of(new))
  if (conflicts || (are_labelled && !"haven_labelled_spss" %in% new[["class"]])) {
    kept[missing_attributes] <- NULL
    kept[["class"]] <- setdiff(old[["class"]], "haven_labelled_spss")
  }
  ours <- old[["labels"]]
  theirs <- new[["labels"]]
  if (is_value_labels(ours) && is_value_labels(theirs)) {
    codes <- lapply(list(ours = ours, theirs = theirs), spelt_tags)
    is_known <- codes$theirs %in% codes$ours
    is_pair <- paste(codes$theirs, names(theirs)) %in% paste(codes$ours, names(ours))
    is_moved <- names(theirs) %in% setdiff(names(ours), names(theirs)[is_pair])
    conflicts <- conflicts || any(is_known & !is_pair, is_moved)
    kept[["labels"]] <- c(ours, theirs[!is_known])
  }
  list(attributes = kept, conflicts = merged$conflicts || conflicts)
}

is_value_labels <- function(x) {
  is.atomic(x) && !is.null(names(x))
}

sort_codes <- function(x) {
  if (is.atomic(x)) sort(as.character(x))
}
