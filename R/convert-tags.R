# haven's tagged missing values: an `NA` whose fifth byte is a character. They reach the engine bit
# for bit in a column. A constant or an attribute goes as text, which has to spell them out.

# The attribute that holds a vector's tags while it is serialised.
tags_attribute <- ".keyplyr_tags"

double_bytes <- function(x) {
  matrix(writeBin(bare(x), raw(), endian = "little"), nrow = 8L)
}

# The code of each value's tag, or 0.
na_tags <- function(x) {
  tags <- integer(length(x))
  at <- which(is.na(x) & !is.nan(x))
  tags[at] <- as.integer(double_bytes(x[at])[5L, ])
  tags
}

has_tags <- function(x) {
  is.double(x) && anyNA(x) && any(na_tags(bare(x)) != 0L)
}

with_tags <- function(x, tags) {
  stopifnot(is.double(x), length(tags) == length(x))
  bytes <- double_bytes(x)
  bytes[5L, tags != 0L & is.na(x)] <- as.raw(tags[tags != 0L & is.na(x)])
  readBin(c(bytes), "double", length(x), endian = "little")
}

# The values with no names, or a list of them in which a tagged one is text such as ".a".
spelt_tags <- function(x) {
  x <- unname(x)
  if (!has_tags(x)) {
    return(x)
  }
  tags <- na_tags(bare(x))
  replace(as.list(bare(x)), tags != 0L, paste0(".", intToUtf8(tags[tags != 0L], multiple = TRUE)))
}
