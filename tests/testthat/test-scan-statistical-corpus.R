# Files that SAS, Stata and SPSS wrote, from the tests of haven, pandas, Parso and pyreadstat.

corpus_file <- function(...) shared_data("statistical", ...)

test_that("files are read as haven reads them", {
  kinds <- statistical_kinds()
  paths <- dir(corpus_file(), "[.](dta|sas7bdat|xpt|z?sav)$", recursive = TRUE, full.names = TRUE)
  paths <- paths[!grepl("deleted|date_formats|stata1_encoding_118", basename(paths))]
  expect_gt(length(paths), 90)
  for (path in paths) {
    kind <- Find(function(kind) endsWith(path, kind$extension), kinds)
    # haven gives wrong long strings in format 119, so it reads the same table in format 118.
    twin <- sub("(_be)?_119[.]dta$", "_118.dta", path)
    expect_same_columns(collect(kind$scan(path)), kind$read(twin), path)
    if (endsWith(path, "sav")) {
      expect_same_columns(collect(scan_spss(path, TRUE)), kind$read(path, user_na = TRUE), path)
    }
  }
})

test_that("a catalogue gives the value labels", {
  need("haven")
  pairs <- list(
    c("haven", "hadley", "formats"), c("haven", "tagged-na", "tagged-na"),
    c("pyreadstat", "missing_test", "missing_formats"),
    c("pyreadstat", "test_data_linux", "test_formats_linux"),
    c("pyreadstat", "test_data_linux", "test_formats_win")
  )
  for (pair in pairs) {
    paths <- corpus_file(pair[[1]], paste0(pair[2:3], c(".sas7bdat", ".sas7bcat")))
    expected <- haven::read_sas(paths[[1]], paths[[2]])
    expect_true(any(vapply(expected, haven::is.labelled, NA)))
    expect_same_columns(collect(scan_sas(paths[[1]], paths[[2]])), expected, pair[[3]])
  }
  expect_error(scan_sas(paths[[2]]), "`catalog`", class = "keyplyr_error_corrupt")
  expect_error(scan_sas(paths[[1]], paths[[1]]), "`path`", class = "keyplyr_error_corrupt")
})

test_that("rows that SAS has deleted are left out", {
  need("haven")
  counts <- c(
    all_rand_normal_with_deleted = 36L, all_rand_normal_with_deleted2 = 32L,
    data_page_with_deleted = 997L
  )
  for (name in names(counts)) {
    path <- corpus_file("parso", paste0(name, ".sas7bdat"))
    rows <- collect(scan_sas(path))
    expect_identical(c(nrow(rows), nrow(scan_sas(path))), rep(counts[[name]], 2))
    expect_true(all(vctrs::vec_in(rows, haven::read_sas(path))))
  }
  # haven can't read this one. The values are pyreadstat's.
  rows <- collect(scan_sas(corpus_file("parso", "comp_deleted.sas7bdat")))
  expect_identical(unlist(rows, use.names = FALSE), c(1, 5, 55, 2, 6, 66, 3, 7, 77, 4, 8, 88))
})

test_that("DATEAMPM is a date-time, and the other formats are haven's", {
  need("haven")
  path <- corpus_file("parso", "date_formats.sas7bdat")
  expected <- haven::read_sas(path)
  seconds <- as.vector(unclass(expected$dateampm)) + 3653 - 3653 * 86400
  expected$dateampm <- structure(.POSIXct(seconds, "UTC"), format.sas = "DATEAMPM")
  expect_same_columns(collect(scan_sas(path)), expected)
})

test_that("an encoding is never guessed", {
  need("haven")
  path <- corpus_file("pandas", "stata1_encoding_118.dta")
  expect_error(collect(scan_stata(path)), "`encoding", class = "keyplyr_error_value")
  expect_same_columns(collect(scan_stata(path, "latin1")), haven::read_dta(path, "latin1"))
  expect_error(scan_stata(path, "klingon"), "not known", class = "keyplyr_error_argument")

  path <- corpus_file("parso", "charset_p852.sas7bdat")
  unknown <- local_changed(path, function(bytes) replace(bytes, 71, as.raw(99)))
  expect_error(scan_sas(unknown), "`encoding`", class = "keyplyr_error_unsupported")
  expect_same_columns(collect(scan_sas(unknown, encoding = "CP852")), haven::read_sas(path))
})

test_that("a SAS file that has lost a page is an error, here and on workers", {
  path <- corpus_file("pandas", "productsales.sas7bdat")
  blanked <- scan_sas(local_changed(path, function(bytes) {
    replace(bytes, 1024 + 5 * 8192 + 1:8192, as.raw(0))
  }))
  for (memory in list(NULL, 20000)) {
    with_engine(memory = memory, {
      expect_error(collect(blanked), "claims 1440", class = "keyplyr_error_corrupt")
    })
  }
  expect_error(collect(run_on(blanked, local_daemons(1))), "claims 1440")
})
