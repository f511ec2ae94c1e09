partitioned <- function(data, ..., env = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = env)
  sink_parquet(if (is.data.frame(data)) as_keyplyr(data) else data, path, ...)
  path
}

test_that("each folder has its rows in order, however few can be open at once", {
  withr::local_seed(1)
  data <- tibble(row = 1:300, a = sample(c(1:4, NA), 300, TRUE), b = sample(c("x", "y"), 300, TRUE))
  lazy <- scan_parquet(written(data, row_group_rows = 40))
  for (variant in engine_variants) {
    path <- rlang::inject(with_engine(partitioned(lazy, partition_by = c(b, a)), !!!variant))
    expect_identical(last_run()$rows_out, 300L)
    expect_identical(collect(scan_parquet(path)), arrange(data, b, a)[c("row", "b", "a")])
  }
  expect_setequal(dir(file.path(path, "b=x")), paste0("a=", c(1:4, "__HIVE_DEFAULT_PARTITION__")))
})

test_that("any text comes back in keyplyr, arrow and DuckDB, and stays inside the folder", {
  need("arrow", "duckdb")
  values <- c(
    "a/b", "..", "../up", "a b", "50%", "%2F", "a=b", "a+b", "c:\\d*?\"<>|", "two\nlines", "end.",
    "caf\u00e9", "null", " ", NA
  )
  data <- tibble(row = seq_along(values), key = values)
  path <- partitioned(data, partition_by = key)
  expect_length(dir(path), length(values))
  expect_in(c("key=a%2Fb", "key=a%20b", "key=50%25", "key=end%2E"), dir(path))
  expect_identical(arrange(collect(scan_parquet(path)), row), data)
  found <- as_tibble(arrow::Scanner$create(arrow::open_dataset(path))$ToTable())
  expect_identical(arrange(found, row)$key, values)
  connection <- withr::local_db_connection(DBI::dbConnect(duckdb::duckdb()))
  query <- "SELECT key FROM read_parquet(?) ORDER BY row"
  found <- DBI::dbGetQuery(connection, query, params = list(file.path(path, "*", "*.parquet")))
  expect_identical(found$key, values)

  data <- tibble(row = 1:2, key = c("__HIVE_DEFAULT_PARTITION__", NA))
  expect_identical(arrange(collect(scan_parquet(partitioned(data, partition_by = 2))), row), data)
})

test_that("a column's name comes back in keyplyr, arrow and DuckDB", {
  need("arrow", "duckdb")
  connection <- withr::local_db_connection(DBI::dbConnect(duckdb::duckdb()))
  for (name in c("pay year", "rate (%)", "a+b&c", "ann\u00e9e", "no.")) {
    data <- set_names(tibble(1:2, c("a b", "c")), c("row", name))
    path <- partitioned(data, partition_by = 2)
    expect_identical(collect(scan_parquet(path)), data)
    expect_named(arrow::open_dataset(path), names(data))
    glob <- list(file.path(path, "*", "*.parquet"))
    found <- DBI::dbGetQuery(connection, "FROM read_parquet(?) ORDER BY row", params = glob)
    expect_identical(as_tibble(found), data)
  }
})

test_that("files and folders within the output keep their permissions", {
  skip_on_os("windows")
  rows <- as_keyplyr(tibble(key = 1:2, x = 1))
  path <- partitioned(rows, partition_by = key)
  parts <- function() dir(path, recursive = TRUE, full.names = TRUE)
  Sys.chmod(parts(), "0600", use_umask = FALSE)
  Sys.chmod(dirname(parts()), "0750", use_umask = FALSE)
  sink_parquet(rows, path, overwrite = TRUE, partition_by = key)
  expect_identical(format(file.mode(parts(), dirname(parts()))), c("600", "600", "750", "750"))
})

test_that("folders are named as arrow names them", {
  need("arrow")
  data <- tibble(
    row = 1:2, day = as.Date("2021-09-30"), flag = c(TRUE, NA), year = c(2021, -1.5),
    kind = factor(c("a&b", "c"))
  )
  theirs <- withr::local_tempfile()
  arrow::write_dataset(data, theirs, partitioning = names(data)[-1])
  ours <- partitioned(data, partition_by = !row)
  expect_identical(dir(ours, recursive = TRUE), dir(theirs, recursive = TRUE))
})

test_that("the folders' columns come back with their types", {
  data <- mutate(flat_columns(), row = 1:4, code = c("01", "1", NA, "2"), .before = 1)
  data$text[data$text %in% ""] <- " "
  for (name in names(data)[-1]) {
    found <- collect(scan_parquet(partitioned(data[c("row", name)], partition_by = !row)))
    expect_same(arrange(found, row), data[c("row", name)])
  }
})

test_that("one value and no rows keep the column, and no columns make plain output", {
  data <- tibble(key = 7L, x = 1:2)
  for (rows in list(data, data[0, ])) {
    path <- withr::local_tempfile(fileext = ".parquet")
    expect_identical(collect(sink_parquet(as_keyplyr(rows), path, partition_by = key)), rows[2:1])
    expect_true(dir.exists(path))
  }
  expect_identical(dir(partitioned(data, partition_by = any_of("absent"))), "part-0.parquet")
})

test_that("partitions are replaced whole, and only if they hold nothing else", {
  rows <- as_keyplyr(tibble(key = 1:3, x = 1))
  path <- partitioned(rows, partition_by = key)
  refused <- function(...) {
    expect_error(sink_parquet(rows, path, ...), class = "keyplyr_error_exists")
  }
  refused(partition_by = key)
  refused(overwrite = TRUE)
  sink_parquet(head(rows, 2), path, overwrite = TRUE, partition_by = key)
  expect_identical(dir(path), c("key=1", "key=2"))
  file.create(file.path(path, "key=2", "notes.txt"))
  refused(overwrite = TRUE, partition_by = key)
})

test_that("columns and values that can't name folders are refused, and nothing is left", {
  root <- withr::local_tempdir()
  refused <- function(data, by, kind) {
    error <- expect_error(
      sink_parquet(as_keyplyr(data), file.path(root, "out"), partition_by = all_of(by)),
      class = paste0("keyplyr_error_", kind)
    )
    expect_no_match(conditionMessage(error), "secret")
  }
  refused(tibble(x = 1), "absent", "column")
  refused(tibble(x = 1), "x", "argument")
  for (name in c("X", "_a", ".a", "a/b", "a=b", "a%20b", "a?", "a\nb")) {
    refused(set_names(tibble(1, 2), c("x", name)), name, "argument")
  }
  refused(tibble(x = 1, key = c("secret", "")), "key", "value")
  refused(tibble(x = 1, key = list(1)), "key", "type")
  refused(tibble(x = 1, key = strrep("secret", 50)), "key", "limit")
  refused(tibble(x = 1, key = 0:100000), "key", "limit")
  expect_length(everything_in(root), 0)
})
