expect_fault <- function(content, message, class = "keyplyr_error_corrupt") {
  path <- local_csv(content)
  error <- expect_error(dplyr::collect(scan_csv(path)), class = class)
  expect_match(gsub("\\s+", " ", conditionMessage(error)), message)
  expect_match(conditionMessage(error), basename(path), fixed = TRUE)
}

test_that("a broken row is an error with its file and line", {
  good <- c("a,b,c", "1,\"two\nlines\",3", "4,5,6", "7,8,9")
  expect_fault(c(good, "1,2"), "Line 6 .* has 2 fields, but the table has 3")
  expect_fault(c(good, "1,2,3,4", "1,2,3"), "Line 6 .* has 4 fields")
  expect_fault(c(good, "1,\"2,3", "4,5,6"), "Line 6 .* never closed")
  expect_fault(c(good, "1,\"2\"x,3"), "Line 6 .* closing quote of field 2")
  expect_fault(c(csv_bytes(good), charToRaw("1,2,3"), as.raw(0)), "Line 6 .* NUL")
  expect_fault(c("\"a,b", "1"), "Line 1 .* never closed")
})

test_that("a gzip file that is cut short or altered is an error, not fewer rows", {
  bytes <- gzip_bytes(csv_bytes(c("x", seq_len(200000))))
  expect_fault(head(bytes, -1), "cut short or damaged")
  expect_fault(head(bytes, 500), "cut short or damaged")
  checksum <- length(bytes) - 5
  bytes[checksum] <- !bytes[checksum]
  expect_fault(bytes, "cut short or damaged")
})

test_that("other formats are named", {
  expect_fault(c(charToRaw("PK"), as.raw(3:4)), "zip archive")
  expect_fault(memCompress(csv_bytes("a,b"), "bzip2"), "bzip2")
  path <- withr::local_tempfile(fileext = ".parquet")
  sink_parquet(as_keyplyr(data.frame(x = 1)), path)
  expect_error(scan_csv(path), "scan_parquet", class = "keyplyr_error_corrupt")
})

test_that("large values are read, and the limits are refused", {
  large <- strrep("line\n", 1e6)
  expect_identical(
    read_text(c("a,b", paste0("\"", large, "\",1"))),
    tibble::tibble(a = large, b = 1L)
  )
  long <- c("a,b", "1,y", paste0("3,", strrep("x", 2^25)))
  expect_fault(long, "Line 3 .* 32 MiB", "keyplyr_error_limit")
  expect_fault(strrep("a,", 100000), "Line 1 .* 100000 fields", "keyplyr_error_limit")
})

test_that("cut and altered files never crash or hang R", {
  need("callr")
  withr::local_seed(6)
  lines <- c(
    "Pay \u20ac", "", "id;note;day;seen;pay;ok",
    sprintf("%03d;\"\u00e9 \"\"a\"\";\nx\";30Sep21;2021-09-30T10:00+10:00;1.234,5;TRUE", 1:30)
  )
  originals <- list(
    csv_bytes(lines), csv_bytes(lines, "\r\n", "UTF-16LE"), gzip_bytes(csv_bytes(lines)),
    csv_bytes(gsub("[\"\n]", "", lines), "\r", "windows-1252")
  )
  damage <- function(bytes) {
    if (runif(1) < 0.3) {
      return(head(bytes, sample(length(bytes), 1) - 1))
    }
    at <- ceiling(length(bytes) * runif(sample(4, 1))^3)
    bytes[at] <- sample(c(as.raw(0:255), rep(charToRaw("\";,\r\n"), 30)), length(at))
    bytes
  }
  files <- lapply(rep(originals, 100), damage)
  names(files) <- paste0(seq_along(files), ".csv")
  folder <- do.call(local_csv_folder, files)

  read_all <- function(paths) {
    options(keyplyr.memory = "64MB")
    mem.maxVSize(512)
    outcome <- function(path) {
      suppressMessages(suppressWarnings(dplyr::collect(keyplyr::scan_csv(path))))
      if (keyplyr::last_run()$peak_memory < 64 * 2^20) "table" else "over budget"
    }
    vapply(paths, \(path) tryCatch(outcome(path), error = \(error) class(error)[[1]]), "")
  }
  outcomes <- callr::r(read_all, list(file.path(folder, names(files))), timeout = 300)
  expect_in(outcomes, c("table", paste0("keyplyr_error_", c("corrupt", "value", "argument"))))
  expect_contains(outcomes, c("table", "keyplyr_error_corrupt"))
})
