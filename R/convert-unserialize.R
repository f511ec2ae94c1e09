# Reads plain data from R's serialisation as text, without `unserialize()`.
#
# `unserialize()` builds promises and environments, loads the packages that its input names and
# trusts the lengths that it states. This builds only vectors and lists, none longer than the text.

most_compressed_bytes <- 2^20
most_serialized_depth <- 64

# The object, or `NULL` if the text is damaged or holds anything that is code.
read_serialized <- function(text) {
  tryCatch(
    {
      reader <- new.env(parent = emptyenv())
      reader$lines <- strsplit(text, "\n", fixed = TRUE)[[1]]
      reader$at <- 0
      reader$seen <- list()
      header <- take_lines(reader, 4)
      stopifnot(header[[1]] == "A", header[[2]] %in% c("2", "3"))
      if (header[[2]] == "3") {
        take_lines(reader, 2)
      }
      read_item(reader, 0)
    },
    error = function(cnd) NULL,
    warning = function(cnd) NULL
  )
}

# The arrow package compresses long metadata. Deflate shrinks at most 1,032 times, so the size of
# the input bounds the output.
inflate_text <- function(bytes) {
  if (length(bytes) > most_compressed_bytes) {
    return("")
  }
  tryCatch(rawToChar(memDecompress(bytes, "gzip")), error = function(cnd) "")
}

take_lines <- function(reader, n) {
  stopifnot(n >= 0, reader$at + n <= length(reader$lines))
  lines <- reader$lines[reader$at + seq_len(n)]
  reader$at <- reader$at + n
  lines
}

take_numbers <- function(reader, n = 1) {
  lines <- take_lines(reader, n)
  lines[lines == "NA"] <- NA
  as.double(lines)
}

# The numbers are those of "Serialization Formats" in the manual "R Internals".
read_item <- function(reader, depth, flags = take_numbers(reader)) {
  stopifnot(depth < most_serialized_depth, flags >= 0)
  child <- function(...) read_item(reader, depth + 1)
  type <- flags %% 256
  if (type %in% c(241, 242, 253, 254)) {
    return(NULL)
  }
  if (type == 255) {
    return(reader$seen[[if (flags > 255) flags %/% 256 else take_numbers(reader)]])
  }
  if (type == 1) {
    name <- read_strings(reader, 1)
    reader$seen <- c(reader$seen, name)
    return(name)
  }
  if (type == 2) {
    return(read_pairs(reader, depth, flags))
  }
  if (type == 238) {
    parts <- lapply(1:3, child)
    return(with_attributes(expand_altrep(parts[[1]][[1]], parts[[2]]), parts[[3]]))
  }
  value <- read_vector(reader, type, child)
  if (has_flag(flags, 512)) with_attributes(value, child()) else value
}

has_flag <- function(flags, flag) {
  flags %/% flag %% 2 == 1
}

read_vector <- function(reader, type, child) {
  if (type == 22) {
    # An external pointer, which every data.table has. It is skipped.
    reader$seen <- c(reader$seen, list(NULL))
    child()
    child()
    return(NULL)
  }
  n <- take_numbers(reader)
  stopifnot(n >= 0, n <= length(reader$lines) - reader$at)
  switch(as.character(type),
    "10" = as.logical(take_numbers(reader, n)),
    "13" = as.integer(take_numbers(reader, n)),
    "14" = take_numbers(reader, n),
    "16" = read_strings(reader, n),
    "19" = lapply(seq_len(n), child),
    "24" = as.raw(strtoi(take_lines(reader, n), 16L)),
    stop("Not plain data.")
  )
}

with_attributes <- function(value, attributes) {
  force(attributes)
  if (!is.null(attributes[[tags_attribute]])) {
    value <- with_tags(value, attributes[[tags_attribute]])
    attributes[[tags_attribute]] <- NULL
  }
  if (!is.null(value)) {
    attributes(value) <- attributes
  }
  value
}

# A pairlist, as a list.
read_pairs <- function(reader, depth, flags) {
  values <- list()
  names <- character()
  while (flags %% 256 == 2) {
    stopifnot(!has_flag(flags, 512))
    at <- length(values) + 1
    names[[at]] <- if (has_flag(flags, 1024)) read_item(reader, depth + 1) else ""
    values[at] <- list(read_item(reader, depth + 1))
    flags <- take_numbers(reader)
  }
  # What ends it is nearly always NULL.
  c(set_names(values, names), read_item(reader, depth + 1, flags))
}

# Base R's compact forms of vectors.
expand_altrep <- function(class, state) {
  if (startsWith(class, "wrap_")) {
    return(state[[1]])
  }
  if (class == "deferred_string") {
    return(as.character(bare(state[[1]])))
  }
  stopifnot(class %in% c("compact_intseq", "compact_realseq"), is.double(state), state[[1]] <= 1e5)
  values <- state[[2]] + (seq_len(state[[1]]) - 1) * state[[3]]
  if (class == "compact_intseq") as.integer(values) else values
}

# Each string is its flags, its length and, unless it is NA, a line with C's escapes.
read_strings <- function(reader, n) {
  lines <- reader$lines
  starts <- double(n)
  at <- reader$at
  for (i in seq_len(n)) {
    starts[[i]] <- at
    at <- at + if (lines[[at + 2]] == "-1") 2 else 3
  }
  reader$at <- at
  strings <- lines[starts + 3]
  strings[lines[starts + 2] == "-1"] <- NA
  escaped <- grep("\\", strings, fixed = TRUE)
  strings[escaped] <- unescape(strings[escaped])
  is_latin1 <- has_flag(as.double(lines[starts + 1]), 2^14) | !validUTF8(strings)
  if (n > 0) {
    Encoding(strings) <- ifelse(is_latin1, "latin1", "UTF-8")
  }
  enc2utf8(strings)
}

unescape <- function(strings) {
  controls <- c(a = 7L, b = 8L, t = 9L, n = 10L, v = 11L, f = 12L, r = 13L)
  tokens <- regmatches(strings, gregexpr("\\\\[0-7]{3}|\\\\?.", strings))
  vapply(tokens, FUN.VALUE = character(1), function(tokens) {
    size <- nchar(tokens)
    last <- substring(tokens, size)
    bytes <- utf8ToInt(paste(last, collapse = ""))
    is_control <- size == 2 & last %in% names(controls)
    bytes[is_control] <- controls[last[is_control]]
    bytes[size == 4] <- strtoi(substring(tokens[size == 4], 2), 8L)
    rawToChar(as.raw(bytes))
  })
}
