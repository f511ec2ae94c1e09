# List and data-frame columns on their way to the engine.
#
# Arrow's nested types say nothing of R's classes, so the children's own types travel in the
# column's attributes, as `.children`.

store_frame <- function(x, name, call) {
  check_storable_names(names(x), call)
  children <- lapply(unname(as.list(x)), store_child, name, call)
  names <- enc2utf8(names(x) %||% character())
  fields <- lapply(seq_along(names), function(i) arrow_field(names[[i]], children[[i]]$type))
  attributes <- list(.children = lapply(children, `[[`, "type"))
  if (!inherits(x, "tbl_df")) {
    attributes$class <- "data.frame"
  }
  stored(lapply(children, `[[`, "values"), list(Struct = fields), attributes)
}

store_list <- function(x, name, call) {
  if (!vctrs::obj_is_list(x)) {
    stop_unstorable(x, name, call)
  }
  elements <- bare(x)
  missing <- vapply(elements, is.null, logical(1))
  ptype <- element_ptype(elements[!missing], attr(x, "ptype", exact = TRUE), name, call)
  attributes <- extra_attributes(x, c("class", "ptype"))
  is_list_of <- vctrs::is_list_of(x)
  if (is.raw(ptype)) {
    if (!inherits(x, "blob")) {
      attributes[c("class", "ptype")] <- list(if (is_list_of) class(x), if (is_list_of) raw())
    }
    return(stored(elements, "BinaryView", attributes))
  }
  items <- store_child(vctrs::list_unchop(elements, ptype = ptype), name, call)
  values <- list(sizes = replace(vctrs::list_sizes(elements), missing, NA), items = items$values)
  attributes$.children <- list(items$type)
  attributes$.list_of <- is_list_of
  stored(values, list(List = arrow_field("item", items$type)), attributes)
}

# Elements of different types would come back as their common type, and names would be lost.
element_ptype <- function(elements, declared, name, call) {
  is_plain <- function(x) vctrs::obj_is_vector(x) && (is.data.frame(x) || is.null(names(x)))
  if (all(vapply(elements, is_plain, logical(1)))) {
    ptypes <- unique(lapply(elements, vctrs::vec_slice, 0L))
    if (length(ptypes) <= 1) {
      return(if (length(ptypes) == 1) ptypes[[1]] else declared %||% logical())
    }
  }
  abort_keyplyr(
    c(
      "The elements of list column {.var {name}} must be unnamed vectors of one type.",
      i = "Drop the column, and join it back after {.fn collect}."
    ),
    "unsupported",
    call = call
  )
}

# Inside another column, a factor is its text.
store_child <- function(x, name, call) {
  child <- store(x, name, call)
  if (is.factor(x)) {
    child$values <- unclass(child$type$class$factor$levels)[child$values]
  }
  child
}

arrow_field <- function(name, type) {
  list(
    name = name, data_type = type$data, nullable = TRUE,
    dict_id = 0L, dict_is_ordered = FALSE, metadata = set_names(list())
  )
}
