# Writes lines, or raw bytes, to a file that lasts as long as the calling test.
local_csv <- function(content, eol = "\n", fileext = ".csv", env = parent.frame()) {
  path <- withr::local_tempfile(fileext = fileext, .local_envir = env)
  writeBin(if (is.raw(content)) content else csv_bytes(content, eol), path)
  path
}

csv_bytes <- function(lines, eol = "\n", encoding = "UTF-8") {
  iconv(enc2utf8(paste0(lines, eol, collapse = "")), "UTF-8", encoding, toRaw = TRUE)[[1]]
}

gzip_bytes <- function(bytes) {
  path <- withr::local_tempfile()
  connection <- gzfile(path, "wb")
  writeBin(bytes, connection)
  close(connection)
  readBin(path, "raw", file.size(path))
}

# A folder with a file for each argument, named as it is.
local_csv_folder <- function(..., env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  files <- list(...)
  for (name in names(files)) {
    path <- file.path(folder, name)
    dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
    writeBin(if (is.raw(files[[name]])) files[[name]] else csv_bytes(files[[name]]), path)
  }
  folder
}

read_text <- function(content, ..., eol = "\n") {
  dplyr::collect(scan_csv(local_csv(content, eol), ...))
}

# The column that these fields make, beside another so that no row is empty.
read_fields <- function(fields, ..., delim = ",") {
  read_text(paste0(c("x", fields), delim, c("other", rep("o", length(fields)))), ...)$x
}

# As read_fields(), but `late` lies beyond the sample, on line 1102.
read_late <- function(usual, late, ...) {
  fields <- c(rep(usual, 1100), late, usual)
  lines <- paste0(c("x", fields), ",", c("other", rep(strrep("o", 1000), length(fields))))
  read_text(gzip_bytes(csv_bytes(lines)), ...)$x[[1101]]
}
