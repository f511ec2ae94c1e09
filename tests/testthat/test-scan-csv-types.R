utc <- function(text) as.POSIXct(text, tz = "UTC")

expect_fields <- function(fields, expected, ...) {
  expect_identical(expect_silent(read_fields(fields, ...)), expected)
}

expect_text_after <- function(fields, message, class, ...) {
  expect_condition(result <- read_fields(fields, ...), message, class = class, fixed = TRUE)
  expect_identical(result, gsub("\"", "", fields))
}

test_that("numbers take the narrowest type that holds them", {
  expect_fields(c("1", "-2147483647", "+3"), c(1L, -2147483647L, 3L))
  expect_fields(c("1", "-2147483648"), bit64::as.integer64(c("1", "-2147483648")))
  expect_fields(c("1", "2.0"), c(1, 2))
  expect_fields(c("1e+05", "1.5E-3", ".5", "\u22122", "1e5"), c(1e5, 1.5e-3, 0.5, -2, 1e5))
  expect_fields(c("1", "Inf", "-inf", "NaN", "NA"), c(1, Inf, -Inf, NaN, NA))
  expect_fields(sprintf("%.17g", c(pi, 0.1 + 0.2)), c(pi, 0.1 + 0.2))
})

test_that("identifiers stay text", {
  one_length <- list(
    c("100", "007"), c("51824753556", "53004085616"), c("123 456 789", "987 654 321"),
    c("0x1F", "0x20"), c("Nan", "Inf")
  )
  for (fields in one_length) {
    expect_fields(fields, fields)
  }
  longer <- c(
    "007", "12345678901234567890", "9007199254740993", "12345E678901", "1234E5", "+61400000000"
  )
  for (code in longer) {
    expect_text_after(c("1", code), "sorts as text", "keyplyr_message_kept_as_text")
  }
  amounts <- c("-9500000000", "12000000000")
  expect_fields(amounts, bit64::as.integer64(amounts))
})

test_that("codes in quotes stay distinct, and amounts in quotes are numbers", {
  quoted <- function(...) paste0("\"", c(...), "\"")
  for (codes in list(c("1.1", "1.10"), c("250", "250.0"), c("1.2", "3.10"), c("1e3", "1000"))) {
    expect_text_after(quoted(codes), "types = c(x = \"double\")", "keyplyr_warning_ambiguous")
    expect_fields(quoted(codes), as.double(codes), types = c(x = "double"))
    expect_fields(codes, as.double(codes))
  }
  for (amounts in list(c("12.50", "3.25", "100", "0", "0.00"), c("1.0", "2.25", "1.0"))) {
    expect_fields(quoted(amounts), as.double(amounts))
  }
  folder <- local_csv_folder(a.csv = quoted("x", "1.1"), b.csv = quoted("x", "1.10"))
  expect_warning(table <- scan_csv(folder), class = "keyplyr_warning_ambiguous")
  expect_identical(dplyr::pull(table), c("1.1", "1.10"))
})

test_that("times of day that text would misorder warn, and are times on request", {
  need("hms")
  expected <- hms::hms(c(47100, 34800, NA))
  for (times in list(c("13:05:00", "9:40:00"), c("01:05 PM", "09:40 AM"), c("13:05", "9:40"))) {
    expect_text_after(times, "types = c(x = \"time\")", "keyplyr_warning_ambiguous")
    expect_fields(c(times, ""), expected, types = c(x = "time"))
  }
  expect_fields(c("13:05:00", "09:40:00"), c("13:05:00", "09:40:00"))
  expect_error(read_fields("25:00", types = c(x = "time")), class = "keyplyr_error_value")
})

test_that("the last instant of the year 9999 is read, and stays in it", {
  last <- "9999-12-31 23:59:59.9999999"
  usual <- "2023-05-01 10:00:00.0000000"
  seconds <- function(times) {
    format(suppressWarnings(times, "keyplyr_warning_precision"), "%Y-%m-%d %H:%M:%S")
  }
  expect_identical(seconds(read_fields(c(usual, last))), substr(c(usual, last), 1, 19))
  expect_identical(seconds(read_late(usual, last)), substr(last, 1, 19))
  fine <- local_csv(c("x", "2023-05-01 10:00:00.2500007", last))
  expect_warning(table <- scan_csv(fine), "microsecond", class = "keyplyr_warning_precision")
  expect_identical(dplyr::pull(head(table, 1)), utc("2023-05-01 10:00:00.25"))
  expect_error(read_late(usual, "2023-05-01 10:00:00.0000001"), class = "keyplyr_error_value")
})

test_that("only true and false are guessed to be logical", {
  expect_fields(c("TRUE", "false", "True", ""), c(TRUE, FALSE, TRUE, NA))
  expect_fields(c("F", "F"), c("F", "F"))
  expect_fields(c("F", "y", "0", "Yes"), c(FALSE, TRUE, FALSE, TRUE), types = c(x = "logical"))
})

test_that("types overrides a guess, but changes no number", {
  expect_fields(c("007", "12.0", "1e+05"), c(7L, 12L, 100000L), types = c(X = "integer"))
  expect_fields("1", "1", types = c(.default = "character"))
  big <- "9007199254740993"
  expect_fields(big, bit64::as.integer64(big), types = c(x = "integer64"))
  expect_error(read_fields(big, types = c(x = "double")), class = "keyplyr_error_value")
  expect_error(read_fields("1.5", types = c(x = "integer")), class = "keyplyr_error_value")

  third <- "0.33333333333333333333333"
  expect_text_after(third, "types = c(x = \"double\")", "keyplyr_message_kept_as_text")
  expect_fields(third, 1 / 3, types = c(x = "double"))
})

test_that("decimal commas and thousands marks are read where they are clear", {
  expect_fields(c("12,5", "-0,25", "3"), c(12.5, -0.25, 3), delim = ";")
  expect_fields(c("1.234,5", "1.234", "1\u00a0234,5"), c(1234.5, 1234, 1234.5), delim = ";")
  expect_fields(c("\"1,234.5\"", "\"1,234,567\""), c(1234.5, 1234567))
  expect_identical(read_text(c("a;b", "1,5;1.200"))$b, 1200L)
})

test_that("two thousands marks in a number settle its column", {
  expect_fields(c("\"-3,000\"", "\"1,204,000\"", "7"), c(-3000L, 1204000L, 7L))
  expect_fields(c("3.000", "1.204.000"), c(3000L, 1204000L), delim = ";")
  expect_identical(read_text(c("a\tb", "1,204,000\t1,500"))$b, 1500L)
  for (pay in list(c("3,000", "1,204,000"), c("3.000", "1.204.000"))) {
    files <- lapply(pay, function(value) c("id;pay", paste0("1;", value)))
    folder <- local_csv_folder(a.csv = files[[1]], b.csv = files[[2]])
    expect_identical(pull(expect_silent(scan_csv(folder))), c(3000L, 1204000L))
  }
  hosts <- c("192.168.100.101", "192.168.100.102")
  expect_identical(quietly(read_fields(hosts, delim = ";")), hosts)
})

test_that("a guessed two-digit year in the future warns, wherever it is", {
  future <- as.Date("2068-02-29")
  doubts <- function(code) expect_warning(code, "century", class = "keyplyr_warning_ambiguous")
  doubts(expect_identical(read_fields("29Feb68"), future))
  doubts(scan_csv(local_csv(c("born", "29-Feb-68 10:30"))))
  doubts(expect_identical(read_late("30Sep21", "29Feb68"), future))
  expect_fields("29Feb68", future, date_format = "%d%b%y")
  expect_fields("29Feb2068", future)
})

test_that("an unclear mark names decimal_mark", {
  expect_text_after("\"1,234\"", "decimal_mark", "keyplyr_warning_ambiguous")
  expect_fields("\"1,234\"", 1234L, decimal_mark = ".")
  expect_fields("\"1,234\"", 1.234, decimal_mark = ",")
  expect_text_after("\"1,5\"", "decimal_mark", "keyplyr_message_kept_as_text")
  expect_warning(read_fields("1.234", delim = ";"), class = "keyplyr_warning_ambiguous")
})

test_that("the usual spellings of NA are missing among numbers and dates", {
  spellings <- c("", "NA", "\"NA\"", "N/A", "n/a", "#N/A", "NULL", "null", "None", ".", "\\N")
  expect_fields(c("1", spellings), c(1L, rep(NA, 11)))
  expect_fields(c("2021-09-30", spellings), as.Date(c("2021-09-30", rep(NA, 11))))
  expect_fields(c("1", "-99", ""), c(1L, NA, NA), na = "-99")
})

test_that("text that could be a value is kept", {
  expect_fields(c("a", "", "NA", "\"\"", "\"NA\""), c("a", NA, NA, "", "NA"))
  expect_fields(c("AU", "NA", ""), c("AU", "NA", NA), na = "")
  expect_text_after(c("Lee", "NULL"), "`na`", "keyplyr_message_maybe_missing")
  expect_fields(c("Lee", "NULL"), c("Lee", NA), na = "NULL")
  expect_identical(read_text(c("a", "\"NA\"", "\"\""))$a, c("NA", ""))
  expect_identical(read_text(c("a,b", "\"x\",\"1\"", "\"\",\"2\""))$a, c("x", NA))
  expect_identical(read_text(c("\"a\",\"b\"", "\"x\",\"1\"", "\"\",\"2\""))$a, c("x", NA))
})

test_that("a stray value keeps a column as text, and its line is given", {
  for (stray in c("#DIV/0!", "about 3", "(3.5)", "3-", "$3")) {
    expect_text_after(c("1", stray, "2"), "line 3 ", "keyplyr_message_kept_as_text")
  }
  expect_text_after(c("2021-02-28", "2021-02-30"), "line 3 ", "keyplyr_message_kept_as_text")
})

test_that("dates are read in each usual form", {
  withr::local_locale(LC_TIME = "C")
  dates <- as.Date(c("2021-09-30", "1969-01-02", "2024-02-29"))
  formats <- c(
    "%Y-%m-%d", "%d%b%y", "%d%b%Y", "%d-%b-%y", "%d %B %Y", "\"%b %d, %Y\"", "%Y/%m/%d",
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y"
  )
  for (format in formats) {
    expect_fields(toupper(format(dates, format)), dates)
  }
  expect_fields(c("9/30/2021", "1/2/1969"), dates[1:2])
  expect_fields(c("0001-01-01", "9999-12-31"), as.Date(c("0001-01-01", "9999-12-31")))
  expect_fields("20210930", 20210930L)
  expect_fields("20210930", dates[1], types = c(x = "date"))
  expect_fields("20210930", dates[1], date_format = "%Y%m%d")
})

test_that("an unclear order of day and month names date_format", {
  expect_text_after("01/02/2024", "date_format = \"%d/%m/%Y\"", "keyplyr_warning_ambiguous")
  expect_text_after("21/09/30", "date_format", "keyplyr_warning_ambiguous")
  expect_error(read_fields("01/02/2024", types = c(x = "date")), class = "keyplyr_error_argument")
  expect_fields("01/02/2024", as.Date("2024-02-01"), date_format = "%d/%m/%Y")
  expect_fields("01/02/2024", as.Date("2024-01-02"), date_format = c(x = "%m/%d/%Y"))
  expect_text_after(c("13/01/2024", "01/13/2024"), "line 3 ", "keyplyr_message_kept_as_text")
})

test_that("a date that contradicts date_format is not read another way", {
  day_first <- "%d/%m/%Y"
  expect_text_after("01/13/2024", "line 2", "keyplyr_message_kept_as_text", date_format = day_first)
  expect_error(read_fields("01/13/2024", date_format = c(x = day_first)), "Line 2 ")
  expect_error(read_fields("13/01/24", date_format = c(x = day_first)), "Line 2 ")
})

test_that("date-times are read with their offsets", {
  written <- c(
    "2021-09-30 13:45:00", "2021-09-30T13:45Z", "2021-09-30 23:45:00+10", "2021-09-30 1:45 PM",
    "2021-09-30T09:15:00.000-04:30", "2021-09-30 13:45:00 UTC"
  )
  expect_fields(written, rep(utc("2021-09-30 13:45:00"), 6))
  expect_fields("30SEP2021:13:45:10.25", utc("2021-09-30 13:45:10.25"))
  expect_fields(c("30/09/2021", "1/10/2021 0:30"), utc(c("2021-09-30 00:00", "2021-10-01 00:30")))
  expect_fields("20210930134510", utc("2021-09-30 13:45:10"), date_format = "%Y%m%d%H%M%S")
  expect_fields("2021-09-30 00:00:00", as.Date("2021-09-30"), types = c(x = "date"))
})

test_that("tz places times that have no offset", {
  zone <- "America/New_York"
  local <- c("2021-01-15 12:00:00", "2021-07-15 12:00:00")
  expect_fields(local, as.POSIXct(local, tz = zone), tz = zone)
  expect_error(read_fields("2021-03-14 02:30", tz = zone), "tz", class = "keyplyr_error_value")
})

test_that("a late value that doesn't fit is an error with its line and the remedy", {
  cases <- list(
    list("1", "2.5", "double", 2.5),
    list("1", "3000000000", "integer64", bit64::as.integer64(3e9)),
    list("1", "007", "character", "007"),
    list("1.5", "12345E678901", "character", "12345E678901"),
    list("1.5", "9007199254740993", "character", "9007199254740993"),
    list("TRUE", "maybe", "character", "maybe"),
    list("2021-09-30", "2021-09-31", "character", "2021-09-31"),
    list("2021-09-30", "2021-09-30 10:00", "datetime", utc("2021-09-30 10:00"))
  )
  for (case in cases) {
    error <- expect_error(read_late(case[[1]], case[[2]]), class = "keyplyr_error_value")
    message <- gsub("\\s+", " ", conditionMessage(error))
    expect_match(message, "Line 1102 .*`x`")
    expect_match(message, sprintf("types = c(x = \"%s\")", case[[3]]), fixed = TRUE)
    expect_no_match(message, case[[2]], fixed = TRUE)
    expect_identical(read_late(case[[1]], case[[2]], types = c(x = case[[3]])), case[[4]])
  }
  withr::local_options(keyplyr.show_values = TRUE)
  expect_error(read_late("1", "a%sb"), "a%sb", fixed = TRUE)
})

test_that("the sample reaches the end of a large file, and a split file is read as written", {
  withr::local_seed(1)
  rows <- 30000
  written <- tibble::tibble(
    id = sprintf("%06d", sample(rows)),
    n = c(seq_len(rows - 1), 0.5),
    day = as.Date("2020-01-01") + sample(c(0:999, NA), rows, TRUE),
    flag = sample(c(TRUE, FALSE, NA), rows, TRUE),
    note = sample(c("", NA, "NA", "a \"b\",\n\"1\",2", " \n", strrep("long ", 200)), rows, TRUE)
  )
  path <- withr::local_tempfile(fileext = ".csv")
  utils::write.csv(written, path, row.names = FALSE)
  for (threads in 1:2) {
    withr::local_options(keyplyr.threads = threads)
    expect_identical(dplyr::collect(scan_csv(path)), written)
  }
})

test_that("a column that isn't used isn't parsed", {
  scanned <- scan_csv(local_csv(c("a,b", "1,x")), types = c(b = "integer"))
  expect_identical(dplyr::pull(scanned, a), 1L)
})

test_that("whole numbers with spaces stay text, with a message unless they are all as long", {
  pay <- c("52 000", "1\u00a0250\u00a0000", "900")
  expect_message(text <- read_fields(pay), "thousands", class = "keyplyr_message_kept_as_text")
  expect_identical(text, pay)
  numbers <- read_fields(pay, types = c(x = "double"), decimal_mark = ",")
  expect_identical(numbers, c(52000, 1250000, 900))
  expect_error(read_fields(pay, types = c(x = "double")), '`decimal_mark = "."` or `","`')
  ids <- c("51 824 753 556", "33 102 417 032")
  expect_identical(expect_silent(read_fields(ids)), ids)
})
