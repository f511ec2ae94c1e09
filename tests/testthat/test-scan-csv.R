clean <- c(
  "id,name,paid,hours,pay",
  "007,Zo\u00eb M\u00fcller,2021-09-30,38,1234.5",
  "012,Ann Lee,2021-10-14,,-20.25",
  "103,O'Neil \u20ac,2021-01-02,40,0.5"
)
table <- tibble::tibble(
  id = c("007", "012", "103"),
  name = c("Zo\u00eb M\u00fcller", "Ann Lee", "O'Neil \u20ac"),
  paid = as.Date(c("2021-09-30", "2021-10-14", "2021-01-02")),
  hours = c(38L, NA, 40L),
  pay = c(1234.5, -20.25, 0.5)
)

expect_clean <- function(content, ...) {
  expect_identical(expect_silent(read_text(content, ...)), table)
}

expect_clean_after <- function(content, message, class) {
  expect_message(result <- read_text(content), message, class = class, fixed = TRUE)
  expect_identical(result, table)
}

test_that("each delimiter gives the same table", {
  for (delim in c(",", ";", "\t", "|")) {
    expect_clean(gsub(",", delim, clean))
  }
  expect_clean(gsub(",", "~", clean), delim = "~")
  expect_clean(c("sep=;", gsub(",", ";", clean)))
})

test_that("a delimiter may trail the header, the rows or both", {
  expect_clean(paste0(clean, ","))
  expect_clean(paste0(clean, c(",", "", "", "")))
  expect_clean(paste0(clean, c("", ",", ",", ",")))
  expect_error(read_text(paste0(clean, c("", "", ",", ""))), "Line 3 .* has 6 fields")
})

test_that("two delimiters that fit as well as each other are an error", {
  lines <- c("last, first;age", "Lee, Ann;30", "Roy, Jo;41")
  expect_error(read_text(lines), "delim = ", class = "keyplyr_error_argument")
  expect_identical(read_text(lines, delim = ";")$age, c(30L, 41L))
})

test_that("lines may end in any way", {
  expect_clean(clean, eol = "\r\n")
  expect_clean(clean, eol = "\r")
  expect_clean(clean, eol = c("\r\n", "\n", "\r\n", ""))
})

test_that("each encoding gives the same table", {
  for (encoding in c("UTF-8", "UTF-16LE", "UTF-16BE")) {
    expect_clean(csv_bytes(clean, encoding = encoding))
    expect_clean(csv_bytes(paste0(c("\ufeff", "", "", ""), clean), "\r\n", encoding))
  }
  legacy <- csv_bytes(clean, encoding = "windows-1252")
  expect_clean_after(legacy, "encoding = \"windows-1252\"", "keyplyr_message_encoding")
  expect_clean(legacy, encoding = "windows-1252")
  expect_error(read_text(legacy, encoding = "UTF-8"), "Line 2 ", class = "keyplyr_error_corrupt")

  japanese <- csv_bytes(c("a|b", "\u30dd|1"), encoding = "SHIFT_JIS")
  expect_identical(read_text(japanese, encoding = "Shift_JIS")$a, "\u30dd")
})

test_that("a file in two encodings is an error, not garbled", {
  mixed <- c(csv_bytes(clean), csv_bytes(clean[2], encoding = "windows-1252"))
  expect_error(read_text(mixed), "Line 5 ", class = "keyplyr_error_corrupt")

  for (line in 1:2) {
    broken <- c(rep(csv_bytes("a"), line - 1), as.raw(c(0x61, 0x81)), csv_bytes(c("", "b")))
    expect_error(read_text(broken, encoding = "Shift_JIS"), paste("Line", line))
  }
  cut <- c(csv_bytes(c("name", "Lee"), encoding = "UTF-16LE"), as.raw(c(0x41, 0, 0x42)))
  expect_error(read_text(cut), "Line 3 .*encoding", class = "keyplyr_error_corrupt")
  for (encoding in c("UTF-16LE", "GB18030")) {
    whole <- csv_bytes(c("name", "A\ufffd"), encoding = encoding)
    expect_identical(read_text(whole, encoding = encoding)$name, "A\ufffd")
    broken <- c(whole, as.raw(c(0x81, 0xd8, 0xff, 0)), csv_bytes("", encoding = encoding))
    expect_error(read_text(broken, encoding = encoding), "Line 3 ", class = "keyplyr_error_corrupt")
  }
})

test_that("another script is not taken for Windows-1252", {
  names <- c(`windows-1251` = "\u0418\u0432\u0430\u043d", GBK = "\u5f20\u4f1f")
  for (encoding in names(names)) {
    bytes <- csv_bytes(c("id,name", paste0("1,", names[[encoding]])), encoding = encoding)
    expect_error(read_text(bytes), "encoding", class = "keyplyr_error_corrupt")
    expect_identical(read_text(bytes, encoding = encoding)$name, names[[encoding]])
  }
})

test_that("a file's name settles which of two delimiters it has", {
  lines <- c("unit,geo\tpay", "PC,AA\t71.2", "PC,BB\t65.5")
  expected <- tibble(`unit,geo` = c("PC,AA", "PC,BB"), pay = c(71.2, 65.5))
  read <- function(content, end) collect(scan_csv(local_csv(content, fileext = end)))
  expect_identical(read(lines, ".tsv"), expected)
  expect_identical(read(gzip_bytes(csv_bytes(lines)), ".TAB.gz"), expected)
  expect_identical(read(chartr("\t", "|", lines), ".psv"), expected)
  expect_named(read(lines[[1]], ".tsv"), names(expected))
  expect_named(read(c("a,b", "1,2"), ".tsv"), c("a", "b"))
  expect_error(read(lines, ".csv"), "delim", class = "keyplyr_error_argument")
})

test_that("compressed files are read, whatever they are called", {
  expect_clean(gzip_bytes(csv_bytes(clean)))
  expect_clean(c(gzip_bytes(csv_bytes(clean[1:2])), gzip_bytes(csv_bytes(clean[3:4]))))
  expect_clean(gzip_bytes(csv_bytes(clean, encoding = "UTF-16LE")))

  need("arrow")
  skip_if_not(arrow::codec_is_available("zstd"))
  path <- withr::local_tempfile(fileext = ".csv.zst")
  stream <- arrow::CompressedOutputStream$create(path, arrow::Codec$create("zstd"))
  stream$write(csv_bytes(clean))
  stream$close()
  expect_identical(dplyr::collect(scan_csv(path)), table)
})

test_that("blank lines are skipped, and empty rows with a message", {
  expect_clean(c("", clean[1:2], "", "  ", clean[3:4], "", ""))
  expect_clean_after(c(clean, ",,,,"), "skip_empty_rows", "keyplyr_message_empty_rows")
  expect_identical(read_text(c(clean, ",,,,"), skip_empty_rows = FALSE), table[c(1:3, NA), ])
  one <- c("x", "1", "", "3")
  expect_identical(read_text(one, skip_empty_rows = FALSE, eol = "\r\n")$x, c(1L, NA, 3L))
})

test_that("a title above the header is skipped with a message", {
  titles <- list(
    c("Payroll 2021", ""),
    c("Payroll 2021,,,,", ",,,,"),
    c("Exported:,2021-10-20", "Rows:,3"),
    c("\"Final\" extract", "# by week, person"),
    c("Payroll", "Person,,Job,,"),
    c("Pay, by person, week, and job", ""),
    c("Source,Tax office,Payroll,Weekly,Final,Restricted", "Notes,none")
  )
  for (title in titles) {
    expect_clean_after(c(title, clean), "skip = 2", "keyplyr_message_title")
    expect_clean(c(title, clean), skip = 2)
  }
})

test_that("lines with delimiters are skipped above a header of years", {
  table <- c("Country,Code,2020,2021,", "Aruba,ABW,1.5,2.5,", "Chad,TCD,3.5,,")
  for (above in list(c("Source,Indicators,", "", "Updated,2024-06-28,", ""), "Source,Bank")) {
    path <- local_csv(c(above, table))
    expect_message(result <- scan_csv(path, col_names = TRUE), class = "keyplyr_message_title")
    expect_equal(
      as.data.frame(dplyr::collect(result)),
      utils::read.csv(path, skip = length(above), check.names = FALSE)[1:4]
    )
  }
  expect_error(read_text(c("a,b", "p,1,2,3", "q,4,5,6")), "Line 2 .* has 4 fields")
})

test_that("skip_end leaves out notes, however the file is stored and split", {
  notes <- c("", "\"Source: a register", "1,2,3,4,5,6")
  expect_error(read_text(c(clean, "Source")), "skip_end", class = "keyplyr_error_corrupt")
  for (eol in list("\n", "\r\n", "\r", c(rep("\n", 6), ""))) {
    expect_clean(c(clean, notes), eol = eol, skip_end = 3)
  }
  expect_clean(gzip_bytes(csv_bytes(c(clean, notes))), skip_end = 3)
  expect_clean(csv_bytes(c(clean, notes), encoding = "UTF-16LE"), skip_end = 3)
  expect_clean(csv_bytes(c(clean, notes), encoding = "CP1252"), skip_end = 3, encoding = "CP1252")
  expect_identical(nrow(read_text(clean, skip_end = 3)), 0L)
  expect_message(read_text(clean, skip_end = 9), class = "keyplyr_message_empty_table")

  long <- c("n,text", paste0(1:5000, ",", strrep("x", 1000)), rep(strrep("\"note ", 50), 400))
  for (bytes in list(csv_bytes(long), gzip_bytes(csv_bytes(long)))) {
    expect_identical(dplyr::pull(scan_csv(local_csv(bytes), skip_end = 400), n), 1:5000)
  }
})

test_that("fill makes up short rows as read.csv() does, and no long ones", {
  lines <- c("id,a,b,c", "1,2", "4,5,x,2021-09-30", "6", "7,8", "9,\"10\"")
  expect_error(read_text(lines), "fill = TRUE", class = "keyplyr_error_corrupt")
  expected <- utils::read.csv(text = lines, na.strings = "", colClasses = c(c = "Date"))
  for (rows in c(1, 1000)) {
    withr::local_options(keyplyr.batch_rows = rows)
    expect_identical(as.data.frame(read_text(lines, fill = TRUE)), expected)
  }
  expect_identical(read_text(lines, fill = TRUE, na = "-")$b, expected$b)
  bare <- read_text(lines[-1], fill = TRUE, col_names = names(expected))
  expect_identical(as.data.frame(bare), expected)
  expect_identical(read_text(c("a;b;c", "1;2"), fill = TRUE)$c, NA_character_)
  expect_error(read_text(c(lines, "1,2,3,4,5"), fill = TRUE), "Line 7 .* has 5 fields")
})

test_that("a header with gaps is not taken for a title", {
  expect_message(result <- read_text(c(",a", "p,x", "q,y")), class = "keyplyr_message_names")
  expect_identical(as.list(result), list(...1 = c("p", "q"), a = c("x", "y")))
  expect_error(read_text(c("a,b", "p,x,u", "q,y,v")), "Line 2 .* has 3 fields")
})

test_that("names and values may be padded or quoted", {
  expect_clean(paste0(" ", gsub(",", " , ", clean), " "))
  expect_clean(paste0("\"", gsub(",", "\",\"", clean), "\""))
  expect_clean(paste0("\"", gsub(",", "\" , \"", clean), "\""))
  expect_identical(read_fields(c(" a ", "\" b \"")), c("a", " b "))
  expect_identical(read_fields(" a ", trim_ws = FALSE), " a ")
})

test_that("quotes hold delimiters, line breaks and quotes", {
  expect_identical(
    read_fields(c("\"a,b\"", "\"one\n\n2,o\r\nthree\"", "\"say \"\"hi\"\"\"", "5'11\"", "c\\")),
    c("a,b", "one\n\n2,o\r\nthree", "say \"hi\"", "5'11\"", "c\\")
  )
  expect_identical(read_fields(c("\"a", "\"b\" c"), quote = ""), c("\"a", "\"b\" c"))
  expect_identical(read_fields("'a,b'", quote = "'"), "a,b")
  escaped <- "\"say \\\"hi\\\"\""
  expect_error(read_fields(escaped), "escape_backslash", class = "keyplyr_error_corrupt")
  expect_identical(read_fields(escaped, escape_backslash = TRUE), "say \"hi\"")
})

test_that("a file may have no header, or repeat a name", {
  expect_clean(clean[-1], col_names = names(table))
  expect_clean(c("A,B", clean[-1]), col_names = names(table), skip = 1)
  expect_named(read_text(clean[-1], col_names = FALSE), paste0("X", 1:5))
  expect_warning(read_text(c("1,2", "3,4")), "col_names", class = "keyplyr_warning_header")
  expect_named(expect_silent(read_text(c("2020,2021", "3,4"), col_names = TRUE)), c("2020", "2021"))
  expect_message(result <- read_text(c("a,a,A", "1,2,3")), class = "keyplyr_message_names")
  expect_named(result, c("a...1", "a...2", "A"))
})

test_that("a row of totals is pointed out", {
  expect_warning(read_text(c(clean, "Total,,,78,1214.75")), class = "keyplyr_warning_totals")
})

test_that("a header that is repeated among the rows is pointed out", {
  for (again in c("id,state", "\ufeff\"ID\",\"STATE\"")) {
    lines <- c("id,state", "a1,WA", again, "b2,SA")
    expect_warning(read_text(lines), "Line 3", class = "keyplyr_warning_repeated_header")
  }
  expect_silent(read_text(c("id,state", "id,WA", "a1,state")))
})

test_that("a header that is repeated among numbers is no row", {
  for (again in c("id,pay", "\ufeff\"ID\", Pay ")) {
    lines <- c("id,pay", "a1,5", again, "b2,7")
    expect_message(found <- read_text(lines), class = "keyplyr_message_repeated_header")
    expect_identical(found, tibble(id = c("a1", "b2"), pay = c(5L, 7L)))
  }
  late <- gzip_bytes(csv_bytes(c("n,text", rep(paste0("1,", strrep("o", 1000)), 1100), "n,text")))
  expect_identical(quietly(read_text(late))$n, rep(1L, 1100))
  swapped <- c("id,pay", "a1,5", "a2,6", "pay,id", "7,b2", "a3,8")
  expect_error(read_text(swapped), "Line 4 .*another order", class = "keyplyr_error_corrupt")
  expect_error(read_late("1", "x"), "Line 1102.*repeat the header", class = "keyplyr_error_value")
})

test_that("files may differ in dialect, order, case, columns and type", {
  folder <- local_csv_folder(
    "part-2.csv" = c("id,n,day,note", "1,2,2021-09-30,a"),
    "part-3.csv" = raw(),
    "part-4.csv" = "id,n",
    "part-10.tsv.gz" = gzip_bytes(csv_bytes(c("DAY\tN\tID", "01Oct21\t2.5\t02"))),
    "_SUCCESS" = "x"
  )
  expect_message(scanned <- scan_csv(folder), "note", class = "keyplyr_message_missing_columns") |>
    expect_message("`id`", class = "keyplyr_message_kept_as_text")
  expect_identical(dplyr::collect(scanned), tibble::tibble(
    id = c("1", "02"), n = c(2, 2.5), day = as.Date("2021-09-30") + 0:1, note = c("a", NA)
  ))
})

test_that("one file settles what is ambiguous in another", {
  folder <- local_csv_folder(
    "a.csv" = c("day;pay", "01/02/2024;1.234"),
    "b.csv" = c("day;pay", "13/02/2024;0,5")
  )
  expect_identical(
    dplyr::collect(expect_silent(scan_csv(folder))),
    tibble::tibble(day = as.Date(c("2024-02-01", "2024-02-13")), pay = c(1234, 0.5))
  )
})

test_that("Hive partitions are columns", {
  folder <- local_csv_folder(
    "year=2020/state=A%2FB/a.csv" = c("x", "1", "2"),
    "year=2021/state=__HIVE_DEFAULT_PARTITION__/a.csv" = c("x", "3")
  )
  expect_identical(
    dplyr::collect(scan_csv(folder)),
    tibble::tibble(x = 1:3, year = c(2020L, 2020L, 2021L), state = c("A/B", "A/B", NA))
  )
})

test_that("a file of something else in the folder is an error", {
  folder <- local_csv_folder("a.csv" = clean, "readme.txt" = c("About", "these files"))
  expect_error(scan_csv(folder), "readme.txt", class = "keyplyr_error_schema")
})

test_that("empty files give empty tables", {
  expect_message(result <- read_text(raw()), class = "keyplyr_message_empty_table")
  expect_identical(dim(result), c(0L, 0L))
  expect_identical(
    read_text("a,b", types = c(b = "date")),
    tibble::tibble(a = character(), b = as.Date(character()))
  )
})

test_that("a file that changes after the scan is an error", {
  path <- local_csv(clean)
  scanned <- scan_csv(path)
  writeLines(clean[1:2], path, useBytes = TRUE)
  expect_error(dplyr::collect(scanned), class = "keyplyr_error_changed")
})

test_that("arguments are checked", {
  path <- local_csv(clean)
  bad <- list(
    list(types = "integer"), list(types = c(id = "int")), list(types = c(id = NA)),
    list(types = c(id = "date", id = "double")), list(date_format = "%Q"), list(date_format = 1),
    list(delim = ",,"), list(delim = "\n"), list(delim = "\u00a7"), list(delim = "\""),
    list(quote = "\"'"), list(skip = -1), list(skip = 1.5), list(na = NA), list(tz = "Mars"),
    list(decimal_mark = ";"), list(encoding = "Klingon"), list(col_names = c("a", "b")),
    list(col_names = NA), list(trim_ws = NA), list(sep = ";"), list(skip_end = -1),
    list(skip_end = NULL), list(fill = NA), list(id = TRUE)
  )
  for (arguments in bad) {
    expect_error(do.call(scan_csv, c(path, arguments)), class = "keyplyr_error_argument")
  }
  expect_error(scan_csv(path, types = c(wage = "double")), "wage", class = "keyplyr_error_column")
})
