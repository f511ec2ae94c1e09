# Zip archives, written byte by byte so that a test can make any of their fields wrong.

little_endian <- function(x, bytes) as.raw(x %/% 256^(seq_len(bytes) - 1) %% 256)

# A member with these lines or bytes. `...` replaces its fields.
zip_member <- function(content, ...) {
  bytes <- if (is.raw(content)) content else csv_bytes(content)
  # A gzip file is a header of ten bytes, a deflate stream, its checksum and its size.
  gzip <- gzip_bytes(bytes)
  member <- list(
    packed = head(gzip[-(1:10)], -8), crc = head(tail(gzip, 8), 4), size = length(bytes),
    method = 8, flags = 0
  )
  structure(utils::modifyList(member, list(...)), class = "zip_member")
}

zip_bytes <- function(members) {
  body <- directory <- raw()
  for (at in seq_along(members)) {
    member <- members[[at]]
    member <- if (inherits(member, "zip_member")) member else zip_member(member)
    name <- charToRaw(enc2utf8(names(members)[[at]]))
    fields <- c(
      little_endian(20, 2), little_endian(member$flags, 2), little_endian(member$method, 2),
      raw(2), little_endian(33, 2), member$crc, little_endian(length(member$packed), 4),
      little_endian(member$size, 4), little_endian(length(name), 2), raw(2)
    )
    start <- little_endian(member$start %||% length(body), 4)
    entry <- c(charToRaw("PK\1\2"), little_endian(20, 2), fields, raw(10), start, name)
    directory <- c(directory, entry)
    body <- c(body, charToRaw("PK\3\4"), fields, name, member$packed)
  }
  c(
    body, directory, charToRaw("PK\5\6"), raw(4), rep(little_endian(length(members), 2), 2),
    little_endian(length(directory), 4), little_endian(length(body), 4), raw(2)
  )
}

# An archive with a member for each argument, named as it is.
local_zip <- function(..., env = parent.frame()) {
  local_csv(zip_bytes(list(...)), fileext = ".zip", env = env)
}
