# Clustered tables, and what is on the disk for them.

# A table of the first data frame, with each of the others appended.
local_table <- function(deliveries, by, ..., env = parent.frame()) {
  path <- file.path(withr::local_tempdir(.local_envir = env), "table")
  cluster_parquet(as_keyplyr(deliveries[[1]]), path, by = all_of(by), ...)
  for (rows in deliveries[-1]) {
    append_parquet(as_keyplyr(rows), path)
  }
  path
}

# A week's pay for each person, in no order.
pay_week <- function(week, people = 20) {
  withr::local_seed(week)
  id <- sample(people)
  tibble::tibble(id = id, week = as.integer(week), employer = sample(letters[1:3], people, TRUE))
}

table_rows <- function(path) {
  collect(scan_parquet(path))
}

live_files <- function(path) {
  list.files(path, "[.]parquet$")
}

# The size of every file that was committed and not yet vacuumed.
committed_bytes <- function(path) {
  sum(file.size(list.files(path, "[.](parquet|held)$", recursive = TRUE, full.names = TRUE)))
}

folder_state <- function(path) {
  tools::md5sum(list.files(path, recursive = TRUE, all.files = TRUE, full.names = TRUE))
}

expect_others_see <- function(path, expected) {
  need("arrow", "duckdb", "DBI")
  in_order <- function(rows) arrange(tibble::as_tibble(as.data.frame(rows)), pick(everything()))
  testthat::expect_equal(in_order(collect(arrow::open_dataset(path))), in_order(expected))
  connection <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(connection, shutdown = TRUE))
  for (glob in file.path(path, c("*.parquet", "**/*.parquet"))) {
    found <- DBI::dbGetQuery(connection, paste0("SELECT * FROM '", glob, "'"))
    testthat::expect_equal(in_order(found), in_order(expected))
  }
}
