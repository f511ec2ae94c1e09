csv_of <- function(data, ..., fileext = ".csv", env = parent.frame()) {
  path <- withr::local_tempfile(fileext = fileext, .local_envir = env)
  sink_csv(as_keyplyr(data), path, ...)
  path
}

# The last row is all missing.
mixed_rows <- function() {
  tibble(
    text = c("a,b", "say \"hi\"", "two\nlines", "caf\u00e9 \\", NA),
    whole = c(-2L, 0L, NA, .Machine$integer.max, NA),
    amount = c(0.1, -2, 1e300, 1 / 3, NA),
    flag = c(TRUE, FALSE, NA, TRUE, NA),
    day = as.Date(c("2021-09-30", "1899-12-31", NA, "9999-12-31", NA)),
    time = .POSIXct(c(1633009510.5, 0, NA, -86400, NA), "UTC")
  )
}

csv_readers <- list(
  keyplyr = function(path) collect(scan_csv(path)),
  readr = function(path) readr::read_csv(path, show_col_types = FALSE, progress = FALSE),
  arrow = function(path) arrow::read_csv_arrow(path),
  duckdb = function(path) {
    connection <- DBI::dbConnect(duckdb::duckdb())
    on.exit(DBI::dbDisconnect(connection, shutdown = TRUE))
    DBI::dbGetQuery(connection, "FROM read_csv(?, header = true)", params = list(path))
  }
)

expect_read_back <- function(path, data, readers = names(csv_readers)) {
  need("readr", "arrow", "duckdb")
  plain <- function(table) lapply(table, function(column) as.vector(unclass(column)))
  for (reader in readers) {
    expect_equal(plain(csv_readers[[reader]](path)), plain(data), tolerance = 1e-15, info = reader)
  }
}

test_that("four readers find the same values", {
  expect_read_back(csv_of(mixed_rows()), mixed_rows())
  expect_read_back(csv_of(mixed_rows(), bom = TRUE, fileext = ".csv.gz"), mixed_rows())
  one <- tibble(x = c(NA, 1.5, NA))
  expect_read_back(csv_of(one), one)
  one <- tibble(x = c("a", NA, "b"))
  expect_read_back(csv_of(one), one, c("keyplyr", "readr", "arrow"))
})

test_that("scan_csv() gives back the types and the very same doubles", {
  withr::local_seed(1)
  data <- tibble(
    code = c("007", "", "NA", " padded ", NA, sprintf("%d.10", 1:195)),
    long = bit64::as.integer64("9007199254740993") - 10^(1:200 %% 15),
    round = as.double(1:200),
    exact = c(NaN, Inf, -Inf, 5e-324, .Machine$double.xmax, rnorm(195) * 10^(-97:97)),
    local = as.POSIXct("2021-04-04", "Australia/Sydney") + 900 * 1:200
  )
  found <- scan_csv(csv_of(data), types = c(long = "integer64"), tz = "Australia/Sydney")
  expect_identical(collect(found), data)
})

test_that("the file is the same at any batch size and thread count", {
  data <- tibble(key = rep(3:1, 20), text = strrep("x", 1:60))
  query <- arrange(scan_parquet(written(data, row_group_rows = 7)), key)
  expected <- with(arrange(data, key), c("key,text", sprintf("%d,\"%s\"", key, text)))
  for (variant in engine_variants) {
    path <- withr::local_tempfile()
    rlang::inject(with_engine(sink_csv(query, path), !!!variant))
    expect_identical(readLines(path), expected)
    expect_identical(last_run()$rows_out, 60L)
  }
  expect_identical(readLines(csv_of(data[0, ])), "key,text")
})

test_that("compressed blocks read as one file", {
  data <- tibble(x = 1:30000, text = strrep("y", 20))
  expect_read_back(csv_of(data, fileext = ".csv.gz"), data)
  expect_read_back(csv_of(data, fileext = ".csv.zst"), data, c("keyplyr", "duckdb"))
})

test_that("a gzip file is one member, whatever wrote its pieces", {
  data <- tibble(x = 1:30000, text = strrep("y", 20))
  for (rows in list(data, data[0, ])) {
    path <- withr::local_tempfile(fileext = ".csv.gz")
    with_engine(sink_csv(scan_parquet(written(rows, row_group_rows = 7000)), path), threads = 2)
    lines <- c("x,text", sprintf("%d,\"%s\"", rows$x, rows$text))
    expect_identical(readLines(withr::local_connection(gzcon(file(path, "rb")))), lines)
    expect_identical(nrow(scan_csv(path)), nrow(rows))
  }
})

test_that("text that has nothing to run is written as it is", {
  plain <- c("-12.50", "-", "--", "+/-", "=", "+61 400 000", "-1,234.5", "-1e-05", "-5%", "\tword")
  risky <- c("-1+1", "-E5", "-1e", "=5", "-2+3+cmd|' /C calc'!A0", "--A1", "-(1)", "\r-1*2")
  read <- function(text) pull(scan_csv(csv_of(tibble(text)), c(text = "character")))
  expect_identical(expect_silent(read(plain)), plain)
  expect_identical(quietly(read(risky)), paste0("'", risky))
})

test_that("each type and option has its form", {
  need("hms")
  data <- tibble(
    `a b` = factor(c("u", NA)), stay = as.difftime(c(1.5, NA), units = "days"),
    at = hms::hms(c(49510, NA))
  )
  expect_identical(
    readLines(csv_of(data, na = "NA", fileext = ".tsv")),
    c("\"a b\"\tstay\tat", "\"u\"\t1.5\t13:45:10", "NA\tNA\tNA")
  )
  path <- withr::local_tempfile()
  totals <- summarise(as_keyplyr(tibble(x = 1:3)), n = n(), total = sum(x))
  expect_identical(expect_invisible(sink_csv(totals, path, delim = ";")), totals)
  expect_identical(readLines(path), c("n;total", "3;6"))
})

test_that("text that a spreadsheet would run stays text", {
  risky <- c("=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "  =1", "\uff1d1")
  data <- tibble(`=name` = c(risky, "a=1"), kind = factor("=x"), number = -1)
  read <- function(path) utils::read.csv(path, check.names = FALSE, encoding = "UTF-8")
  told <- capture_messages(found <- read(csv_of(data)))
  expect_length(told, 3)
  expect_named(found, c("'=name", "kind", "number"))
  expected <- list(c(paste0("'", risky), "a=1"), rep("'=x", 8), rep(-1, 8))
  expect_identical(unname(as.list(found)), expected)
  expect_identical(read(expect_silent(csv_of(data, escape_formulas = FALSE)))$`=name`, data[[1]])
})

test_that("a file is replaced only when asked, and only by a run that succeeds", {
  root <- withr::local_tempdir()
  path <- file.path(root, "out.csv")
  rows <- as_keyplyr(tibble(x = 1:2))
  sink_csv(rows, path)
  expect_error(sink_csv(head(rows, 1), path), class = "keyplyr_error_exists")
  expect_error(sink_csv(scan_csv(path), path, overwrite = TRUE), "overlaps the input")
  expect_error(sink_csv(rows, root, overwrite = TRUE), class = "keyplyr_error_exists")
  beyond <- as_keyplyr(tibble(day = .Date(c(1, 2e9))))
  expect_error(sink_csv(beyond, path, overwrite = TRUE), "day", class = "keyplyr_error_value")
  expect_identical(readLines(path), c("x", "1", "2"))
  sink_csv(head(rows, 1), path, overwrite = TRUE)
  expect_identical(readLines(path), c("x", "1"))
  expect_identical(everything_in(root), "out.csv")
})

test_that("arguments and columns are checked", {
  refused <- function(call) expect_error(call, class = "keyplyr_error_argument")
  refused(sink_csv(mtcars, tempfile()))
  refused(csv_of(mtcars, delim = "."))
  refused(csv_of(mtcars, na = "a,b"))
  refused(csv_of(mtcars, na = NA))
  refused(csv_of(mtcars, quote = TRUE))
  refused(csv_of(mtcars, fileext = ".parquet"))
  refused(csv_of(mtcars[0]))
  expect_error(csv_of(tibble(x = list(1))), "`x`", class = "keyplyr_error_unsupported")
})
