# The bare vectors of `to_storage()` as the Arrow stream that the engine imports.

# An array of text or bytes has 32-bit offsets, so a larger table is sent in several batches.
stream_batch_bytes <- 2^30

storage_stream <- function(data, batch_bytes = stream_batch_bytes) {
  names <- sprintf("column%d", seq_along(data$columns))
  table <- vctrs::new_data_frame(set_names(data$columns, names), n = data$rows)
  bytes <- Reduce(`+`, lapply(data$columns, value_bytes), 0)
  pieces <- list(table)
  if (sum(bytes) > batch_bytes) {
    pieces <- vctrs::vec_chop(table, sizes = rle(cumsum(bytes) %/% batch_bytes)$lengths)
  }
  types <- lapply(data$types, `[[`, "data")
  nanoarrow::basic_array_stream(lapply(pieces, struct_array, types), validate = FALSE)
}

value_bytes <- function(values) {
  if (is.character(values)) {
    nchar(values, type = "bytes", keepNA = FALSE)
  } else if (is_bare_list(values)) {
    lengths(values)
  } else {
    0
  }
}

storage_array <- function(values, data) {
  if (is.double(values)) {
    # Sent bit for bit: nanoarrow's own conversion makes NaN missing.
    build_array(nanoarrow::na_double(), length(values), list(NULL, values))
  } else if (is.atomic(values)) {
    nanoarrow::as_nanoarrow_array(values)
  } else if (identical(data, "BinaryView")) {
    nanoarrow::as_nanoarrow_array(values, schema = nanoarrow::na_binary())
  } else if (is.data.frame(values)) {
    struct_array(values, lapply(data$Struct, `[[`, "data_type"))
  } else {
    list_array(values, data$List$data_type)
  }
}

struct_array <- function(values, types) {
  children <- Map(storage_array, values, types)
  schema <- nanoarrow::na_struct(lapply(children, nanoarrow::infer_nanoarrow_schema))
  build_array(schema, nrow(values), list(NULL), children)
}

list_array <- function(values, item_type) {
  present <- !vapply(values, is.null, logical(1))
  items <- vctrs::list_unchop(values)
  items <- if (is.null(items)) empty_array() else storage_array(items, item_type)
  validity <- packBits(c(present, logical(-length(present) %% 8)))
  offsets <- c(0L, cumsum(vctrs::list_sizes(values)))
  schema <- nanoarrow::na_list(nanoarrow::infer_nanoarrow_schema(items))
  build_array(schema, length(values), list(validity, offsets), list(item = items), sum(!present))
}

# The engine casts an array of Arrow's null type to any other.
empty_array <- function() {
  nanoarrow::nanoarrow_array_init(nanoarrow::na_na())
}

build_array <- function(schema, length, buffers, children = list(), nulls = 0) {
  parts <- list(length = length, null_count = nulls, buffers = buffers)
  if (length(children) > 0) {
    parts$children <- children
  }
  array <- nanoarrow::nanoarrow_array_init(schema)
  array <- nanoarrow::nanoarrow_array_modify(array, parts, validate = FALSE)
  nanoarrow::nanoarrow_array_set_schema(array, schema, validate = FALSE)
  array
}
