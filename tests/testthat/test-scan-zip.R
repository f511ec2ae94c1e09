amounts <- function(...) c("id,x", paste0("a,", c(...)))
x_of <- function(path, ...) pull(scan_csv(path, ...), x)

test_that("the members of an archive are files of the table, in natural order", {
  zip <- local_zip(
    "pay/10.csv" = c("X;extra", "3;e"), "pay/" = raw(), "pay/2.CSV" = amounts(1, 2),
    "pay/11.csv.gz" = gzip_bytes(csv_bytes(amounts(4))), "pay/12.csv" = raw(),
    "pay/\u00e5r.csv" = zip_member(amounts(5), method = 0, packed = csv_bytes(amounts(5)))
  )
  expect_message(table <- scan_csv(zip, id = "file"), class = "keyplyr_message_missing_columns")
  table <- collect(table)
  expect_identical(table$x, 1:5)
  expect_identical(table$extra, c(NA, NA, "e", NA, NA))
  expect_match(table$file[[3]], paste0(basename(zip), "/pay/10.csv"), fixed = TRUE)
  expect_identical(x_of(table$file[[5]]), 5L)
})

test_that("clutter is passed over", {
  zip <- local_zip(
    "__MACOSX/pay/._a.csv" = raw(9), "pay/._a.csv" = raw(9), "pay/.DS_Store" = raw(9),
    "pay/~$a.csv" = raw(9), "pay/README.txt" = "Notes", "pay/guide.pdf" = raw(9),
    "pay/a.csv" = amounts(1), "pay/readmeasures.csv" = amounts(2),
    "pay/secret.docx" = zip_member(raw(9), flags = 1)
  )
  expect_no_message(expect_identical(x_of(zip), 1:2))
  expect_identical(x_of(local_zip(PAY21 = amounts(1), Thumbs.db = raw(9), README = "Notes")), 1L)
  expect_error(scan_csv(local_zip(a.pdf = raw(9), b.pdf = raw(9))), "Found no .csv files")
})

test_that("paths, globs and partitions go on into an archive", {
  members <- function(x) {
    zip_bytes(list("pay/m=1/a.csv" = amounts(x), "pay/m=2/b.dat" = amounts(-x), "job.csv" = "job"))
  }
  folder <- local_csv_folder("y=1.zip" = members(1), "y=2.ZIP" = members(2))
  expect_identical(x_of(file.path(folder, "y=1.zip/pay")), 1L)
  expect_identical(x_of(file.path(folder, "y=1.zip/**/*.dat")), -1L)
  table <- collect(scan_csv(file.path(folder, c("*.zip/pay", "*.ZIP/pay/*/*.dat"))))
  expect_identical(table, tibble(id = "a", x = c(1L, -2L), m = 1:2))
  expect_error(scan_csv(file.path(folder, "y=1.zip/other.csv")), class = "keyplyr_error_io")
  expect_error(scan_csv(file.path(folder, "*/job.csv")), class = "keyplyr_error_io")
})

test_that("a folder gives its archives, and no file twice", {
  zip <- zip_bytes(list(a.csv = amounts(1), b.csv = amounts(2)))
  folder <- local_csv_folder("2020.zip" = zip, "2021.zip" = zip)
  expect_identical(x_of(folder), c(1:2, 1:2))
  twice <- file.path(folder, c("2020.zip", "2020.zip/a.csv"))
  expect_message(expect_identical(x_of(twice), 1:2), class = "keyplyr_message_repeated_file")

  folder <- local_csv_folder("2020.zip" = zip, "2020/a.csv" = amounts(1), "2021.csv" = amounts(3))
  expect_identical(sort(suppressMessages(x_of(folder))), 1:3)
  writeLines(amounts(7), file.path(folder, "2020/a.csv"))
  expect_warning(suppressMessages(scan_csv(folder)), class = "keyplyr_warning_ambiguous")
  unlink(file.path(folder, "2020"), recursive = TRUE)
  expect_message(scan_csv(folder), class = "keyplyr_message_archive")
})

test_that("a member's name leads to no other file", {
  folder <- local_csv_folder(a.csv = amounts(9))
  names <- c("../a.csv", "..\\..\\b.csv", file.path(folder, "a.csv"))
  zip <- file.path(folder, "pay.zip")
  writeBin(zip_bytes(rlang::set_names(lapply(1:3, amounts), names)), zip)
  table <- collect(scan_csv(zip, id = "file"))
  expect_setequal(table$x, 1:3)
  expect_match(table$file, "pay.zip/", fixed = TRUE)
  expect_no_match(table$file, "/../", fixed = TRUE)
  expect_setequal(list.files(folder, recursive = TRUE), c("a.csv", "pay.zip"))
})

test_that("deflate64 is read, with a match that deflate can't have", {
  code <- function(value, bits) rev(intToBits(value)[seq_len(bits)])
  literals <- lapply(utf8ToInt("x\n7\n"), function(byte) code(48 + byte, 8))
  # A last block of fixed codes: four literals, then 60,000 bytes from two back.
  bits <- c(
    as.raw(c(1, 1, 0)), unlist(literals), code(197, 8), intToBits(60000 - 3)[1:16], code(1, 5),
    code(0, 7)
  )
  packed <- packBits(c(bits, raw(-length(bits) %% 8)))
  member <- zip_member(c("x", rep("7", 30001)), method = 9, packed = packed)
  expect_identical(x_of(local_zip(a.csv = member)), rep(7L, 30001))
})

test_that("damage is an error, never fewer rows", {
  lines <- amounts(seq_len(150000))
  good <- zip_member(lines)
  changed <- function(...) utils::modifyList(good, list(...))
  whole <- zip_bytes(list(a.csv = good, b.csv = amounts(1)))
  end <- length(whole)
  accented <- zip_bytes(list(a.csv = amounts(1), "\u00e5.csv" = amounts(2)))
  damaged <- list(
    raw(), head(whole, -1), head(whole, 5000), csv_bytes(amounts(1)),
    replace(whole, end - c(13, 11), as.raw(1)),
    replace(whole, end - 22, charToRaw("x")),
    replace(accented, length(accented) - 22, charToRaw("x")),
    zip_bytes(list(a.csv = changed(crc = !good$crc))),
    zip_bytes(list(a.csv = changed(size = good$size - 9))),
    zip_bytes(list(a.csv = changed(size = good$size + 1))),
    zip_bytes(list(a.csv = changed(size = 0))),
    zip_bytes(list(a.csv = changed(packed = head(good$packed, -100)))),
    zip_bytes(list(a.csv = amounts(1), a.csv = amounts(2))),
    zip_bytes(list(a.csv = good, b.csv = changed(start = 0)))
  )
  for (at in seq_along(damaged)) {
    zip <- local_csv(damaged[[at]], fileext = ".zip")
    expect_error(collect(count(scan_csv(zip))), class = "keyplyr_error_corrupt", info = at)
  }
  zip <- local_csv(whole, fileext = ".zip")
  table <- scan_csv(zip, skip_end = 1)
  expect_identical(pull(table, x), seq_len(149999))
  writeBin(zip_bytes(list(a.csv = amounts(1))), zip)
  expect_error(collect(table), class = "keyplyr_error_changed")
})

test_that("what expands without bound is refused before it is read", {
  huge <- zip_member(amounts(1), size = 4e9)
  expect_error(scan_csv(local_zip(a.csv = huge)), class = "keyplyr_error_limit")
  large <- zip_member(amounts(1), size = 4e7)
  expect_error(scan_csv(local_zip(a.csv = large, b.csv = large)), class = "keyplyr_error_limit")
  twice <- rep(gzip_bytes(csv_bytes(amounts(rep(1, 1e5)))), 2000)
  expect_error(scan_csv(local_zip(a.csv.gz = twice)), class = "keyplyr_error_limit")
})

test_that("what must be unzipped says so", {
  expect_unzip <- function(code) expect_error(code, "Unzip", class = "keyplyr_error_unsupported")
  expect_unzip(scan_csv(local_zip(a.csv = zip_member(amounts(1), flags = 1))))
  expect_unzip(scan_csv(local_zip(a.csv = zip_member(amounts(1), method = 14))))
  inner <- zip_bytes(list(b.csv = amounts(2)))
  expect_unzip(scan_csv(local_zip(a.csv = amounts(1), inner.zip = inner)))
  expect_unzip(scan_parquet(local_zip(a.parquet = raw(9))))
  expect_unzip(scan_parquet(local_csv_folder(a.zip = inner)))
})

test_that("an archive that gains a member is refreshed from there, and is never overwritten", {
  folder <- local_csv_folder("2020.zip" = zip_bytes(list(a.csv = amounts(1, 2))))
  zip <- file.path(folder, "2020.zip")
  result <- withr::local_tempfile()
  total <- function() summarise(scan_csv(zip), x = sum(x), .by = id)
  expect_refresh(total(), result, "full")
  expect_refresh(total(), result, "current")
  writeBin(zip_bytes(list(b.csv = amounts(4), a.csv = amounts(1, 2))), zip)
  expect_refresh(total(), result, "increment")
  writeBin(zip_bytes(list(b.csv = amounts(4), a.csv = amounts(1, 3))), zip)
  refresh_parquet(total(), result)
  expect_equal(pull(scan_parquet(result), x), 8)
  expect_error(sink_parquet(total(), folder, overwrite = TRUE), class = "keyplyr_error")
  expect_true(file.exists(zip))
})
