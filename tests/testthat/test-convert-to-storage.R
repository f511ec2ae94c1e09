test_that("every flat type comes back as it was", {
  df <- flat_columns()
  expect_round_trip(df)
  expect_round_trip(df[0, ])
  expect_round_trip(df[c(NA_integer_, NA), ])
  expect_identical(via_engine(df[0]), df[0])
  expect_identical(1 / via_file(data.frame(x = c(0, -0)))$x, c(Inf, -Inf))
})

test_that("a large table comes back, whatever its text repeats", {
  withr::local_seed(1)
  df <- flat_columns()[sample(4, 70000, replace = TRUE), ]
  df$text <- paste0(df$text, sample(40000, nrow(df), replace = TRUE))
  df$runs <- sort(df$text)
  expect_true(identical(via_engine(df), df))
  expect_true(identical(via_file(df), df))
})

test_that("a type's prototype is what collect() gives", {
  df <- flat_columns()
  df$frame <- tibble::tibble(a = df$factor, b = as.list(df$date))
  ptypes <- lapply(to_storage(df)$schema, function(column) type_ptype(column$type))
  expect_identical(ptypes, unname(as.list(df[0, ])))
})

test_that("a date-time with no zone takes the session's, and comes back with none", {
  withr::local_timezone("America/Lima")
  df <- tibble::tibble(none = .POSIXct(1), empty = .POSIXct(1, tz = ""))
  expect_round_trip(df)
  expect_identical(to_storage(df)$schema[[1]]$type$data$Timestamp[[2]], "America/Lima")
  df <- tibble::tibble(x = as.POSIXlt("2020-01-01 10:00", tz = "Asia/Tokyo"))
  expect_identical(via_engine(df)$x, as.POSIXct(df$x))
})

test_that("times of day, blobs and labels come back", {
  need("hms")
  need("blob")
  need("haven")
  labels <- c("Not \"stated\"\n" = 9, "Caf\u00e9" = 0.1)
  expect_round_trip(tibble::tibble(
    time = hms::hms(c(0, NA, 86399.5)),
    span = hms::hms(c(-1, NA, 1e6)),
    blob = blob::blob(as.raw(0:255), NULL, raw()),
    raws = list(as.raw(1), NULL, raw()),
    labelled = haven::labelled(c(9, NA, 0.1), labels, label = "A question"),
    spss = haven::labelled_spss(c("a", "x", NA), c(A = "a"), na_values = "x"),
    described = structure(1:3, label = "A count", format.stata = "%8.0g")
  ))
})

test_that("lists and data frames come back", {
  flat <- flat_columns()
  expect_round_trip(tibble::tibble(
    list = list(1:3, NULL, integer(), NA_integer_),
    nulls = list(NULL, NULL, NULL, NULL),
    list_of = vctrs::list_of(flat$factor, NULL, flat$factor[0], flat$factor[1]),
    deep = list(list(c(NaN, NA), NULL), list(), NULL, list(1)),
    frames = list(flat, NULL, flat[0, ], flat[2, ]),
    tibble = flat,
    frame = data.frame(a = 1:4, b = letters[1:4])
  ))
})

test_that("text is converted to UTF-8, and invalid text is refused", {
  latin1 <- iconv("caf\u00e9", "UTF-8", "latin1")
  df <- rlang::set_names(data.frame(latin1, factor(latin1)), c(latin1, "f"))
  expected <- rlang::set_names(tibble::tibble(a = latin1, f = factor(latin1)), c(latin1, "f"))
  expect_identical(via_file(df), expected)
  expect_identical(Encoding(via_engine(df)[[1]]), "UTF-8")

  invalid <- "secret\xe9"
  for (encoding in c("UTF-8", "bytes", if (l10n_info()[["UTF-8"]]) "unknown")) {
    Encoding(invalid) <- encoding
    df <- data.frame(x = c("a", invalid))
    error <- expect_error(as_keyplyr(df), class = "keyplyr_error_value")
    expect_match(conditionMessage(error), "Value 2 of column `x`")
    expect_no_match(conditionMessage(error), "secret")
  }
})

test_that("what would change is refused", {
  refuses <- function(x, kind) {
    expect_error(as_keyplyr(tibble::tibble(x = x)), "`x`", class = paste0("keyplyr_error_", kind))
  }
  refuses(.POSIXct(-1e13), "value")
  refuses(addNA(factor(NA)), "unsupported")
  refuses(1i, "unsupported")
  refuses(matrix(1:4, 2), "unsupported")
  refuses(list(1L, 2.5), "unsupported")
  refuses(list(c(a = 1)), "unsupported")
  refuses(list(mean), "unsupported")
  twice <- data.frame(a = 1, a = 2, check.names = FALSE)
  expect_error(as_keyplyr(twice), class = "keyplyr_error_column")
})

test_that("text that repeats, in several encodings, is read as R reads it", {
  withr::local_seed(1)
  accented <- paste0(strrep("\u00e9", 0:19), "x")
  native <- if (l10n_info()[["UTF-8"]]) `Encoding<-`(accented, "unknown")
  # These bytes are valid in UTF-8 too, where they are another letter.
  two_letters <- `Encoding<-`("\xc3\xa9", "latin1")
  values <- c(
    NA, "NA", "", accented, native, iconv(accented, "UTF-8", "latin1"), two_letters,
    paste0(strrep("a", 1:30000 %% 16), 1:30000)
  )
  text <- sample(c(values, rep(values[1:70], 50)))
  expect_identical(via_engine(tibble::tibble(text))$text, enc2utf8(text))

  text[c(20001, 30000)] <- `Encoding<-`("\xe9", "UTF-8")
  expect_error(as_keyplyr(tibble::tibble(text)), "Value 20001 ", class = "keyplyr_error_value")
})

test_that("a stream keeps the numbers that it reads in place", {
  stream <- nanoarrow::as_nanoarrow_array_stream(as_keyplyr(tibble::tibble(x = 1:1e6 / 2)))
  collect(as_keyplyr(tibble::tibble(x = 1)))
  gc()
  expect_length(rep(0, 1e6), 1e6)
  expect_identical(as.data.frame(stream)$x, 1:1e6 / 2)
})

test_that("a column that is refused is described", {
  expect_error(as_keyplyr(tibble::tibble(x = diag(2))), "`x`, which is a matrix")
  expect_error(as_keyplyr(tibble::tibble(x = 1i)), "`x`, which is of the class <complex>")
})

test_that("a stream that fails or was read before is a classed error", {
  stream <- nanoarrow::as_nanoarrow_array_stream(data.frame(x = 1))
  as_keyplyr(stream)
  expect_error(as_keyplyr(stream), class = "keyplyr_error_io")
  misfit <- scan_csv(local_csv(c("x,y", "a,b")), types = c(x = "integer"))
  stream <- nanoarrow::as_nanoarrow_array_stream(misfit)
  expect_error(as_keyplyr(stream), "Line 2", class = "keyplyr_error_io")
})
