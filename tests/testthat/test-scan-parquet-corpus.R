# The files of apache/parquet-testing.

corpus_file <- function(name) {
  shared_data("parquet-testing", paste0(name, ".parquet"))
}

# Values without the classes that the two packages choose differently.
bare_values <- function(x) {
  if (is.data.frame(x)) {
    return(unname(lapply(x, bare_values)))
  }
  if (is.list(x)) {
    return(lapply(unclass(x), bare_values))
  }
  if (inherits(x, "integer64")) {
    return(if (any(abs(x) > 2^53, na.rm = TRUE)) as.character(x) else as.double(x))
  }
  if (is.null(x) || is.raw(x) || is.character(x)) x else as.double(unclass(x))
}

# In R, the arrow package gives a half float's bits, and NA for the least 64-bit integer.
arrow_values <- function(column) {
  type <- column$type$ToString()
  digits <- if (type == "int64") as.vector(column$cast(arrow::utf8()))
  if ("-9223372036854775808" %in% digits) {
    return(digits)
  }
  as.vector(if (type == "halffloat") column$cast(arrow::float32()) else column)
}

special <- c(
  "repeated_no_annotation", "int96_from_spark", "datapage_v1-corrupt-checksum",
  "rle-dict-uncompressed-corrupt-checksum", "incorrect_map_schema", "dict-page-offset-zero",
  "nation.dict-malformed"
)

test_that("each file reads as the arrow package reads it", {
  need("arrow")
  withr::local_options(arrow.int64_downcast = FALSE)
  names <- sub("[.]parquet$", "", list.files(shared_data("parquet-testing"), "[.]parquet$"))
  expect_gt(length(names), 60)
  for (name in setdiff(names, special)) {
    ours <- quietly(read_whole(corpus_file(name)))
    theirs <- arrow::read_parquet(corpus_file(name), as_data_frame = FALSE)
    expect_named(ours, names(theirs))
    theirs <- lapply(theirs$columns, arrow_values)
    expect_equal(bare_values(ours), bare_values(theirs), tolerance = 1e-14, info = name)
  }
})

test_that("rows are counted from the row groups when the footer says none", {
  expect_identical(read_whole(corpus_file("repeated_no_annotation"))$id, 1:6)
})

test_that("Spark's INT96 times keep their microseconds", {
  need("arrow")
  stream <- nanoarrow::as_nanoarrow_array_stream(scan_parquet(corpus_file("int96_from_spark")))
  column <- arrow::as_arrow_table(stream)[[1]]
  expect_identical(column$type$unit(), arrow::TimeUnit$MICRO)
  expect_identical(
    as.vector(column$cast(arrow::int64())$cast(arrow::utf8())),
    c(
      "1704141296123456", "1704070800000000", "253402225200000000", "1735599600000000", NA,
      "9089380393200000000"
    )
  )
})

test_that("a wrong checksum, or a file off the specification, is an error that names it", {
  for (name in c(grep("checksum", special, value = TRUE), special[6:7])) {
    expect_error(read_whole(corpus_file(name)), name, class = "keyplyr_error_corrupt")
  }
})

test_that("a map whose keys are optional reads right", {
  map <- read_whole(corpus_file("incorrect_map_schema"))$my_map[[1]]
  expect_identical(
    arrange(map, key), tibble(key = c("name", "parent"), value = c("report", "another"))
  )
})

test_that("inexact and NaN statistics lose no row", {
  for (name in c("binary_truncated_min_max", "nan_in_stats", "floating_orders_nan_count")) {
    table <- scan_parquet(corpus_file(name))
    table <- select(table, all_of(names(Filter(Negate(is.list), collect(table)))))
    data <- collect(table)
    for (column in rlang::syms(names(data))) {
      values <- sort(unique(data[[column]]), method = "radix")
      ends <- unique(c(head(values, 2), tail(values, 2), if (is.double(values)) 0))
      conditions <- c(
        rlang::expr(is.na(!!column)), rlang::expr(!is.na(!!column)),
        lapply(ends, function(value) rlang::expr(!!column == !!value)),
        lapply(ends, function(value) rlang::expr(!!column != !!value)),
        if (is.double(values)) lapply(ends, function(value) rlang::expr(!!column >= !!value))
      )
      for (condition in conditions) {
        expect_identical(collect(filter(table, !!condition)), filter(data, !!condition))
      }
    }
  }
})

test_that("an order that the footer declares falsely gives no wrong row", {
  table <- scan_parquet(corpus_file("sort_columns"))
  number <- function(x) ungroup(mutate(group_by(x, a), row = row_number()))
  expect_same_table(quietly(collect(number(table))), arrange(number(collect(table)), a))
})
