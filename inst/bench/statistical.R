# Times the conversion of SAS, Stata and SPSS files to parquet, beside haven with arrow, and beside
# polars-readstat if PYTHON names a Python that has it.
#
#   [PYTHON=python] [PEERS=no] Rscript statistical.R [ROWS | FILES...]
#
# With no files, haven writes a payroll of 2 million rows in each format. Every run is a new process
# with two threads, and keyplyr has a 256 MB budget. A figure is the least of three runs, or haven's
# one, which PEERS=no leaves out. It reads the memory from Linux's /proc.

write_files <- function(rows) {
  set.seed(1)
  person <- sort(sample.int(rows %/% 2, rows, TRUE))
  pay <- data.frame(
    person = sprintf("P%011d", person),
    employer = sprintf("E%010d", (person * 7919) %% 200003),
    paid = as.Date("2021-07-01") + sample.int(31, rows, TRUE),
    gross = round(stats::rlnorm(rows, 7, 0.6), 2),
    tax = round(stats::rlnorm(rows, 5, 0.8), 2),
    hours = sample(c(1:40, NA), rows, TRUE),
    state = haven::labelled(person %% 8L + 1L, stats::setNames(1:8, month.name[1:8]))
  )
  paths <- file.path(tempdir(), paste0("pay.", c("dta", "sav", "zsav", "xpt", "sas7bdat")))
  haven::write_dta(pay, paths[[1]])
  haven::write_sav(pay, paths[[2]])
  haven::write_sav(pay, paths[[3]], compress = "zsav")
  haven::write_xpt(pay, paths[[4]])
  suppressWarnings(haven::write_sas(pay, paths[[5]]))
  paths
}

on_keyplyr <- function(path) {
  options(keyplyr.memory = "256MB", keyplyr.threads = 2, keyplyr.progress = FALSE)
  scan <- switch(tolower(tools::file_ext(path)),
    dta = keyplyr::scan_stata,
    sav = ,
    zsav = keyplyr::scan_spss,
    keyplyr::scan_sas
  )
  # Loading packages is left out of every tool's time.
  keyplyr::sink_parquet(utils::head(scan(path), 1), tempfile())
  kib <- function(field) as.numeric(gsub("\\D", "", read.dcf("/proc/self/status", field)))
  idle <- kib("VmRSS")
  time <- system.time(result <- keyplyr::sink_parquet(scan(path), tempfile()))
  mib <- (kib("VmHWM") - idle) / 2^10
  c(seconds = time[[3]], cpu = sum(time[1:2]), rows = nrow(result), mib = mib)
}

on_haven <- function(path) {
  read <- switch(tolower(tools::file_ext(path)),
    dta = haven::read_dta,
    sas7bdat = haven::read_sas,
    xpt = haven::read_xpt,
    haven::read_sav
  )
  arrow::set_cpu_count(2)
  arrow::write_parquet(read(path, n_max = 1), tempfile())
  time <- system.time(arrow::write_parquet(rows <- read(path), tempfile()))
  c(seconds = time[[3]], cpu = sum(time[1:2]), rows = nrow(rows))
}

on_polars <- function(path, python) {
  code <- "
import sys, time, polars, polars_readstat
wall, cpu = time.perf_counter(), time.process_time()
rows = polars_readstat.scan_readstat(sys.argv[1], threads=2)
rows.sink_parquet(sys.argv[2], compression='snappy')
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(wall, cpu, polars.scan_parquet(sys.argv[2]).select(polars.len()).collect().item())"
  result <- tempfile()
  on.exit(unlink(result))
  run <- processx::run(
    python, c("-c", code, path, result),
    env = c("current", POLARS_MAX_THREADS = "2"), error_on_status = FALSE
  )
  figures <- if (run$status == 0) scan(text = run$stdout, quiet = TRUE) else c(Inf, Inf, 0)
  stats::setNames(figures, c("seconds", "cpu", "rows"))
}

best_of_three <- function(run) {
  runs <- replicate(3, run())
  runs[, which.min(runs["seconds", ])]
}

show <- function(tool, run, ours, note) {
  if (run[["rows"]] != ours[["rows"]]) note <- sprintf("gives %.0f rows", run[["rows"]])
  cat(sprintf("  %-16s %6.2f s  %6.2f s of CPU  %s\n", tool, run[["seconds"]], run[["cpu"]], note))
}

show_peer <- function(tool, run, ours) {
  show(tool, run, ours, sprintf("%.1f times as long", run[["seconds"]] / ours[["seconds"]]))
}

paths <- commandArgs(trailingOnly = TRUE)
if (length(paths) == 0L || !file.exists(paths[[1]])) {
  paths <- write_files(as.numeric(c(paths, 2e6)[[1]]))
}
for (path in paths) {
  ours <- best_of_three(function() callr::r(on_keyplyr, list(path)))
  cat(sprintf("%s: %.0f rows, %.0f MB\n", basename(path), ours[["rows"]], file.size(path) / 1e6))
  show("keyplyr", ours, ours, sprintf("%.0f MiB above idle", ours[["mib"]]))
  if (nzchar(Sys.getenv("PYTHON"))) {
    show_peer("polars-readstat", best_of_three(\() on_polars(path, Sys.getenv("PYTHON"))), ours)
  }
  if (Sys.getenv("PEERS") != "no") {
    show_peer("haven and arrow", callr::r(on_haven, list(path)), ours)
  }
}
