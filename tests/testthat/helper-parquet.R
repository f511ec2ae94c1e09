# Making parquet files with other packages, for the tests of `scan_parquet()`.

# Writes each data frame under its name, with the arrow package, in a folder that lasts the test.
local_parquet_folder <- function(..., .env = parent.frame()) {
  need("arrow")
  folder <- withr::local_tempdir(.local_envir = .env)
  tables <- rlang::list2(...)
  for (name in names(tables)) {
    path <- file.path(folder, paste0(name, ".parquet"))
    dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
    # By way of a plain name, since the arrow package reads some paths as addresses.
    arrow::write_parquet(tables[[name]], file.path(folder, "staged"))
    file.rename(file.path(folder, "staged"), path)
  }
  folder
}

duckdb_copy <- function(query, path, options = "FORMAT parquet") {
  need("DBI", "duckdb")
  con <- DBI::dbConnect(duckdb::duckdb())
  on.exit(DBI::dbDisconnect(con, shutdown = TRUE))
  DBI::dbExecute(con, sprintf("COPY (%s) TO '%s' (%s)", query, path, options))
  invisible(path)
}

read_whole <- function(path) {
  dplyr::collect(scan_parquet(path))
}
