# Columns that steer the encoder each way: runs, few values, many, and a change midway.
varied_table <- function(rows = 60000) {
  withr::local_seed(1)
  gaps <- function(x) replace(x, sample(rows, rows / 10), NA)
  at <- seq_len(rows)
  tibble::tibble(
    runs = sprintf("%012d", at %/% 23L),
    distinct = gaps(sprintf("%x", sample(1e9, rows))),
    outgrown = ifelse(at < 5000, "a", sprintf("%080d", at)),
    late = ifelse(at < 20000, NA, runif(rows)),
    absent = NA_character_,
    constant = 1L,
    few = gaps(sample(300L, rows, replace = TRUE)),
    flag = gaps(runif(rows) < 0.3),
    day = gaps(.Date(18000 + at %% 52))
  )
}

read_with_duckdb <- function(path, where = "TRUE") {
  need("duckdb")
  connection <- DBI::dbConnect(duckdb::duckdb(), bigint = "integer64")
  on.exit(DBI::dbDisconnect(connection, shutdown = TRUE))
  query <- paste("SELECT * FROM read_parquet(?) WHERE", where)
  tibble::as_tibble(DBI::dbGetQuery(connection, query, params = list(path)))
}

read_with_arrow <- function(path) {
  need("arrow")
  tibble::as_tibble(arrow::read_parquet(path, mmap = FALSE))
}

read_with_nanoparquet <- function(path) {
  need("nanoparquet")
  tibble::as_tibble(nanoparquet::read_parquet(path))
}

test_that("every encoding and codec reads back equal in arrow, DuckDB and nanoparquet", {
  df <- varied_table()
  for (compression in c("snappy", "zstd", "gzip", "uncompressed")) {
    rows <- if (compression == "snappy") nrow(df) else 7000
    path <- written(df, compression = compression, row_group_rows = rows)
    for (read in list(read_with_arrow, read_with_duckdb, read_with_nanoparquet)) {
      found <- read(path)
      found$day <- .Date(as.double(found$day))
      expect_true(identical(as.list(found), as.list(df)))
    }
  }
})

test_that("arrow reads every type, with levels, units and labels", {
  need("haven")
  need("hms")
  df <- flat_columns()
  df$time <- hms::hms(c(0, 1.5, NA, 86399))
  df$labelled <- haven::labelled(c(1, 2, NA, 1), c("Caf\u00e9" = 1), label = "A question")
  df$described <- structure(1:4, label = "A count")
  expect_same(read_with_arrow(written(df, row_group_rows = 1)), df)
  expect_named(read_with_arrow(written(df[0, ])), names(df))
})

test_that("DuckDB reads every type's values", {
  df <- flat_columns()
  found <- read_with_duckdb(written(df))
  df[c("factor", "ordered")] <- lapply(df[c("factor", "ordered")], as.character)
  df$difftime <- as.double(df$difftime)
  attr(df$datetime, "tzone") <- "UTC"
  expect_same(found, df)
})

test_that("nanoparquet reads every type's values", {
  df <- flat_columns()
  found <- read_with_nanoparquet(written(df))
  expect_same(found[c("logical", "integer", "double", "text")], df[c(1:3, 5)])
  expect_identical(found$factor, df$factor)
  for (name in c("date", "datetime", "difftime")) {
    expect_equal(as.double(found[[name]]), as.double(df[[name]]), tolerance = 1e-15)
  }
})

test_that("a reader that skips by statistics loses no row", {
  df <- tibble::tibble(
    x = c(-0, 0, NaN, 1, 5, NA),
    text = c("a", "b", paste0(strrep("\u00e9", 2000), c("a", "b")), "z", NA)
  )
  path <- written(df, row_group_rows = 2)
  expect_identical(nrow(read_with_duckdb(path, "x = 0")), 2L)
  expect_identical(nrow(read_with_duckdb(path, "x > 4")), 2L)
  expect_identical(nrow(read_with_duckdb(path, "x IS NULL")), 1L)
  expect_identical(nrow(read_with_duckdb(path, sprintf("text = '%s'", df$text[[4]]))), 1L)
})

test_that("readers of a folder find its parts in order", {
  need("arrow")
  df <- tibble::tibble(x = 1:12)
  path <- withr::local_tempfile()
  sink_parquet(as_keyplyr(df), path, file_rows = 1)
  expect_identical(read_with_duckdb(file.path(path, "*.parquet")), df)
  table <- arrow::Scanner$create(arrow::open_dataset(path))$ToTable()
  expect_identical(as.vector(table$x), df$x)
})
