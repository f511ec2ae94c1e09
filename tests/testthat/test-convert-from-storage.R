# Collects text that Arrow has cast to another type.
collect_as <- function(x, type) {
  need("arrow")
  dplyr::collect(as_keyplyr(arrow::arrow_table(x = arrow::Array$create(x)$cast(type))))$x
}

expect_digits <- function(x, type) {
  expect_warning(found <- collect_as(x, type), class = "keyplyr_warning_precision")
  expect_identical(found, x)
}

collect_ticks <- function(ticks, type) {
  collect_as(bit64::as.integer64(ticks), type)
}

test_that("integers take the first type that holds them all", {
  expect_identical(collect_as(c("-128", NA), arrow::int8()), c(-128L, NA))
  expect_identical(collect_as("65535", arrow::uint16()), 65535L)
  expect_identical(collect_as(c("-2147483648", NA), arrow::int32()), c(-2^31, NA))
  expect_identical(collect_as("4294967295", arrow::uint32()), 2^32 - 1)
  greatest <- c("9223372036854775807", NA)
  expect_identical(collect_as(greatest, arrow::uint64()), bit64::as.integer64(greatest))
  expect_digits(c("9223372036854775808", NA, "1"), arrow::uint64())
  expect_digits(c("-9223372036854775808", NA, "1"), arrow::int64())
})

test_that("64-bit integers become doubles only if none changes", {
  withr::local_options(keyplyr.int64 = "double")
  expect_identical(collect_as(c("9007199254740992", NA), arrow::int64()), c(2^53, NA))
  for (changed in c("9007199254740993", "9223372036854775807")) {
    error <- expect_error(collect_as(changed, arrow::int64()), class = "keyplyr_error_value")
    expect_no_match(conditionMessage(error), changed)
  }
})

test_that("decimals are never rounded", {
  expect_identical(collect_as(c("0.10", "-12.34", NA), arrow::decimal128(9, 2)), c(0.1, -12.34, NA))
  expect_identical(collect_as(c("0.1", "1200"), arrow::decimal256(60, 30)), c(0.1, 1200))
  id <- "9007199254740993"
  expect_identical(collect_as(id, arrow::decimal128(20, 0)), bit64::as.integer64(id))
  expect_digits(c("100000000000000000000000", NA), arrow::decimal128(30, 0))
  expect_digits("-12345678901234.567", arrow::decimal128(30, 3))
})

test_that("a decimal of any width is computed with as its nearest double", {
  need("arrow")
  long <- c("22517998136852.47", "-22517998136852.48", "22517998136852.49", "184467440737095516.17")
  values <- c(lapply(long, c, NA), list(c("-0.07", "0.00", "9.99"), c("-1234567.89", "0.29")))
  for (text in values) {
    for (digits in c(max(nchar(gsub("\\D", "", text)), na.rm = TRUE), 38)) {
      x <- arrow::Array$create(text)$cast(arrow::decimal128(digits, 2))
      path <- withr::local_tempfile(fileext = ".parquet")
      arrow::write_parquet(arrow::arrow_table(x = x), path)
      found <- pull(transmute(scan_parquet(path), x = x * 1))
      expect_identical(found, as.vector(arrow::Array$create(text)$cast(arrow::float64())))
    }
  }
})

test_that("times in every unit are seconds, with a warning if they are rounded", {
  for (unit in c("s", "ms", "us", "ns")) {
    ticks <- c(paste0("7", strrep("000", match(unit, c("s", "ms", "us", "ns")) - 1)), NA)
    expect_identical(collect_ticks(ticks, arrow::timestamp(unit)), .POSIXct(c(7, NA), "UTC"))
    expect_identical(collect_ticks(ticks, arrow::duration(unit)), .difftime(c(7, NA), "secs"))
  }
  expect_identical(as.double(collect_as(1500L, arrow::time32("ms"))), 1.5)
  nanoseconds <- arrow::timestamp("ns", "UTC")
  expect_no_warning(collect_ticks("1700000000123456000", nanoseconds))
  expect_warning(
    collect_ticks("1700000000123456789", nanoseconds),
    class = "keyplyr_warning_precision"
  )
})

test_that("a zone that is an offset shows the right clock time", {
  clock <- function(zone) format(collect_ticks("0", arrow::timestamp("s", zone)), "%H:%M")
  expect_identical(clock("+05:30"), "05:30")
  expect_identical(clock("-03:00"), "21:00")
})

test_that("a NUL is found at any place in text of any length", {
  need("arrow")
  for (size in c(1, 4, 11:13, 40)) {
    for (at in unique(c(1, ceiling(size / 2), size))) {
      values <- list(as.raw(rep(1, size)), NULL, raw(), replace(as.raw(rep(97, size)), at, raw(1)))
      text <- arrow::Array$create(values, arrow::binary())$cast(arrow::utf8())
      expect_error(collect(as_keyplyr(arrow::arrow_table(x = text))), "Value 4 .* NUL")
    }
  }
})

test_that("text with a NUL is an error that a sink avoids", {
  need("arrow")
  text <- arrow::Array$create(list(as.raw(c(97, 0, 98))), arrow::binary())$cast(arrow::utf8())
  table <- as_keyplyr(arrow::arrow_table(x = text))
  expect_error(dplyr::collect(table), "NUL", class = "keyplyr_error_value")
  path <- withr::local_tempfile(fileext = ".parquet")
  sink_parquet(table, path)
  expect_true(arrow::read_parquet(path, as_data_frame = FALSE)$x$chunk(0)$Equals(text))
})

test_that("an Arrow table's factors and nested columns come to R", {
  need("arrow")
  df <- flat_columns()[c("factor", "ordered", "text", "date", "datetime", "integer64")]
  expect_same(dplyr::collect(as_keyplyr(arrow::as_arrow_table(df))), df)

  entries <- list(data.frame(key = c("a", "b"), value = 1:2), NULL)
  nested <- arrow::arrow_table(
    map = arrow::Array$create(entries, arrow::map_of(arrow::utf8(), arrow::int32())),
    pairs = arrow::Array$create(list(NULL, 1:2), arrow::fixed_size_list_of(arrow::int64(), 2)),
    struct = arrow::Array$create(data.frame(a = 1:2))$Take(c(NA, 1L))
  )
  expected <- tibble::tibble(
    map = list(tibble::tibble(key = c("a", "b"), value = 1:2), NULL),
    pairs = list(NULL, bit64::as.integer64(1:2)),
    struct = tibble::tibble(a = c(NA, 2L))
  )
  expect_identical(dplyr::collect(as_keyplyr(nested)), expected)
  path <- withr::local_tempfile(fileext = ".parquet")
  expect_identical(dplyr::collect(sink_parquet(as_keyplyr(nested), path)), expected)
})

test_that("the hand-off has ordinary Arrow types", {
  need("arrow")
  df <- flat_columns()
  df$difftime <- .difftime(c(1.5, NA, 0, -2), "mins")
  hand_off <- function(df) {
    arrow::as_arrow_table(nanoarrow::as_nanoarrow_array_stream(as_keyplyr(df)))
  }
  table <- hand_off(df)
  expect_identical(table$text$type$ToString(), "string")
  units(df$difftime) <- "secs"
  expect_equal(tibble::as_tibble(as.data.frame(table)), df)
  expect_error(hand_off(flat_columns()), "too long for a duration")
})

test_that("arrow takes a lazy table directly, with its labels", {
  need("arrow", "haven")
  df <- tibble::tibble(
    sex = haven::labelled(c(2, 1), c(male = 1, female = 2), label = "Sex"),
    stay = .difftime(c(1.5, NA), "days")
  )
  lazy <- as_keyplyr(df)
  units(df$stay) <- "secs"
  expect_identical(tibble::as_tibble(as.data.frame(arrow::as_arrow_table(lazy))), df)
  expect_identical(collect(as_keyplyr(arrow::as_record_batch_reader(lazy))), df)
})
