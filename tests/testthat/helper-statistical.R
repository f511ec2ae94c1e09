# Files of SAS, Stata and SPSS, with haven as their writer and their oracle.

# For each kind of file, how haven writes and reads it, and how keyplyr does.
statistical_kinds <- function() {
  need("haven")
  kind <- function(extension, write, read, scan, ...) {
    write_to <- function(x, path) suppressWarnings(write(x, path, ...))
    list(extension = extension, write = write_to, read = read, scan = scan)
  }
  list(
    stata_8 = kind(".dta", haven::write_dta, haven::read_dta, scan_stata, version = 8),
    stata_13 = kind(".dta", haven::write_dta, haven::read_dta, scan_stata, version = 13),
    stata = kind(".dta", haven::write_dta, haven::read_dta, scan_stata, strl_threshold = 30),
    stata_15 = kind(".dta", haven::write_dta, haven::read_dta, scan_stata, version = 15),
    sas = kind(".sas7bdat", haven::write_sas, haven::read_sas, scan_sas),
    xpt_5 = kind(".xpt", haven::write_xpt, haven::read_xpt, scan_sas, version = 5, name = "PAY"),
    xpt = kind(".xpt", haven::write_xpt, haven::read_xpt, scan_sas, name = "PAY"),
    sav_plain = kind(".sav", haven::write_sav, haven::read_sav, scan_spss, compress = "none"),
    sav = kind(".sav", haven::write_sav, haven::read_sav, scan_spss),
    zsav = kind(".zsav", haven::write_sav, haven::read_sav, scan_spss, compress = "zsav")
  )
}

local_statistical <- function(x, kind, env = parent.frame()) {
  path <- withr::local_tempfile(fileext = kind$extension, .local_envir = env)
  kind$write(x, path)
  path
}

# Columns in a form that shows what testthat overlooks: the tags of missing values, and NaN.
with_tags_shown <- function(x) {
  shown <- function(values) {
    values <- as.vector(unclass(values))
    if (is.double(values)) list(values, haven::na_tag(values), is.nan(values)) else values
  }
  lapply(x, function(column) {
    attributes <- as.list(attributes(column))
    list(shown(column), attributes[sort(rlang::names2(attributes))], shown(attributes[["labels"]]))
  })
}

# Date-times are kept to the microsecond, and all else exactly.
expect_same_columns <- function(actual, expected, info = NULL) {
  for (name in names(Filter(function(column) inherits(column, "POSIXct"), expected))) {
    is_close <- which(abs(unclass(actual[[name]]) - unclass(expected[[name]])) < 4e-6)
    expected[[name]][is_close] <- actual[[name]][is_close]
  }
  testthat::expect_identical(with_tags_shown(actual), with_tags_shown(expected), info = info)
}

# A table with every type of column that a kind of file can hold.
random_delivery <- function(name, rows) {
  program <- sub("_.*|^z", "", name)
  is_old <- name %in% c("stata_8", "stata_13", "xpt_5")
  some <- function(values) values[sample.int(length(values), rows, TRUE)]
  gaps <- c(NA, if (program != "sav") haven::tagged_na(if (program == "stata") "a" else "A"))
  letters <- c(letters, " ", if (!is_old) c("\u00e6", "\u4e2d"))
  text <- function(longest) {
    word <- function(size) paste(sample(letters, size, TRUE), collapse = "")
    some(vapply(c(0, sample.int(longest, 20, TRUE)), word, ""))
  }
  columns <- list(
    whole = some(c(-200:200, NA)),
    real = some(c(rnorm(20) * 10^sample(-30:30, 20), 0, 1, gaps)),
    flag = some(c(TRUE, FALSE, NA)),
    day = .Date(some(c(sample(-50000:50000, 20), gaps))),
    instant = .POSIXct(some(c(round(runif(20, -3e9, 3e9), 3), NA)), "UTC"),
    time = hms::new_hms(some(c(round(runif(20, 0, 2e5)), gaps))),
    code = text(8),
    word = structure(text(40), label = "A word"),
    essay = text(if (is_old) 190 else 600)
  )
  if (program == "stata") {
    labels <- c(Yes = 1, No = -2, Refused = haven::tagged_na("a"))
    columns$answer <- haven::labelled(some(c(1, -2, 3, gaps)), labels, "An answer")
  }
  if (program == "sav") {
    columns$answer <- haven::labelled_spss(some(c(1:9, NA) + 0), c(Yes = 1), 9, c(5, 7))
    columns$ward <- haven::labelled_spss(some(c("a", "b", "x")), c(First = "a"), "x")
    columns$site <- haven::labelled_spss(some(c("north-western", "none")), c(No = "none"), "none")
  }
  tibble::as_tibble(c(list(row = seq_len(rows)), sample(columns, sample(3:length(columns), 1))))
}

# A copy of a file whose bytes `change` has changed.
local_changed <- function(path, change, env = parent.frame()) {
  copy <- withr::local_tempfile(fileext = sub(".*[.]", ".", path), .local_envir = env)
  writeBin(change(readBin(path, "raw", file.size(path))), copy)
  copy
}
