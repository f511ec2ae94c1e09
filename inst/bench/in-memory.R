# Times work that starts or ends in R's memory, each job beside the quickest peer at it.
#
#   Rscript in-memory.R [FOLDER [RUNS]]
#
# The table is the first three parquet files in FOLDER, with the columns AEUID (the person) and
# GROSS. By default it is a synthetic payroll of 15 million rows. Each run is a new process on two
# threads, and the two tools' answers must agree.

write_pay <- function(folder, people = 2.5e6) {
  set.seed(1)
  dir.create(folder)
  ids <- sort(sprintf("%06X%06X", sample(2^24 - 1, people), sample(2^24 - 1, people)))
  firms <- sample(sprintf("BN%012d", sample(1e9, people / 8)), people, replace = TRUE)
  areas <- sample(as.character(sample(1e9, 2400)), people, replace = TRUE)
  person <- rep(seq_len(people), each = 2)
  for (month in 1:3) {
    gross <- round(stats::rlnorm(length(person), 7, 0.6), 2)
    days <- sprintf("%02d%s21", 1:28, month.abb[[month]])
    pay <- data.frame(
      AEUID = ids[person], BN = firms[person], PMT_DT = sample(days, length(person), TRUE),
      GROSS = gross, SUPER = round(gross / 10, 2), STATE = person %% 8L, SA2 = areas[person]
    )
    arrow::write_parquet(pay, file.path(folder, sprintf("month-%d.parquet", month)))
  }
}

run <- function(job, tool, files) {
  options(keyplyr.threads = 2, keyplyr.progress = FALSE)
  lapply(c("dplyr", tool), loadNamespace)
  if (tool == "arrow") arrow::set_cpu_count(2)
  if (tool == "data.table") {
    library(data.table)
    setDTthreads(2)
  }
  if (tool == "duckdb") connection <- DBI::dbConnect(duckdb::duckdb(config = list(threads = "2")))
  query <- sprintf("FROM read_parquet([%s])", toString(sQuote(files, FALSE)))
  read <- function(tool) {
    switch(tool,
      arrow = dplyr::collect(arrow::open_dataset(files)),
      duckdb = DBI::dbGetQuery(connection, query),
      dplyr::collect(keyplyr::scan_parquet(files))
    )
  }
  text_bytes <- function(pay) vapply(Filter(is.character, pay), \(x) sum(nchar(x, "bytes")), 0)
  if (job == "lag") {
    # Both start from ordinary vectors.
    pay <- list2DF(lapply(read("keyplyr"), function(column) column[seq_along(column)]))
    if (tool == "data.table") data.table::setDT(pay)
  }
  lagged <- function() {
    if (tool == "data.table") {
      return(pay[, before := shift(GROSS), by = AEUID])
    }
    dplyr::collect(dplyr::mutate(keyplyr::as_keyplyr(pay), before = dplyr::lag(GROSS), .by = AEUID))
  }
  time <- system.time({
    result <- if (job == "lag") lagged() else read(tool)
    bytes <- if (job == "collect_and_use") text_bytes(result)
  })
  answer <- c(nrow(result), sum(result$GROSS), sum(result[["before"]], na.rm = TRUE), bytes)
  list(seconds = time[["elapsed"]], cpu = sum(time[1:2]), answer = answer)
}

arguments <- commandArgs(trailingOnly = TRUE)
folder <- c(arguments, tempfile())[[1]]
if (length(arguments) == 0L) write_pay(folder)
files <- utils::head(list.files(folder, "[.]parquet$", full.names = TRUE), 3)
runs <- as.integer(c(arguments[-1], 3)[[1]])

peers <- c(collect = "arrow", collect_and_use = "duckdb", lag = "data.table")
for (job in names(peers)) {
  found <- lapply(c("keyplyr", peers[[job]]), function(tool) {
    done <- replicate(runs, callr::r(run, list(job, tool, files)), simplify = FALSE)
    middle <- function(name) stats::median(vapply(done, `[[`, 0, name))
    cat(sprintf("%-16s %-10s %5.2f s (CPU %.2f)\n", job, tool, middle("seconds"), middle("cpu")))
    done[[1]]$answer
  })
  stopifnot(isTRUE(all.equal(found[[1]], found[[2]])))
}
