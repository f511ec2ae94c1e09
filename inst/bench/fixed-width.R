# Times fixed-width text beside readr::read_fwf(), on the same threads.
#
#   Rscript fixed-width.R [ROWS] [THREADS]
#
# Each job is the median of three runs, each in a new process, and the two must agree. keyplyr
# finds the types itself, and writes parquet in a 256 MB budget. readr is told the types.

widths <- c(
  person = 12, paid = 10, firm = 9, town = 16, job = 4, hours = 5, gross = 10, tax = 10, state = 3
)

write_pay <- function(path, rows, piece_rows = 5e5) {
  set.seed(1)
  file <- file(path, "wb")
  on.exit(close(file))
  days <- format(as.Date("2021-07-04") + 7L * 0:19)
  for (start in seq(0, rows - 1, by = piece_rows)) {
    row <- start + seq_len(min(piece_rows, rows - start)) - 1
    draw <- function(x) sample(x, length(row), replace = TRUE)
    gross <- stats::rlnorm(length(row), 7, 0.6)
    lines <- sprintf(
      "P%011.0f%sF%08d%-16s%4d%5.1f%10.2f%10.2f%-3s",
      row %/% 20, days[row %% 20 + 1], draw(1e5), draw(datasets::state.name), draw(9999),
      draw(600) / 10, gross, gross * 0.3, draw(datasets::state.abb)
    )
    writeLines(lines, file)
  }
}

measure <- function(tool, job, path, widths, threads) {
  options(keyplyr.threads = threads, keyplyr.progress = FALSE)
  options(keyplyr.memory = if (job == "parquet") "256MB")
  lapply(c("keyplyr", "readr", "vroom", "arrow"), loadNamespace)
  arrow::set_cpu_count(threads)
  layout <- readr::fwf_widths(widths, names(widths))
  columns <- if (job == "two_columns") c("person", "gross") else names(widths)
  output <- tempfile(fileext = ".parquet")
  time <- system.time(if (tool == "keyplyr") {
    pay <- dplyr::select(keyplyr::scan_fwf(path, layout), dplyr::all_of(columns))
    pay <- if (job == "parquet") keyplyr::sink_parquet(pay, output) else dplyr::collect(pay)
  } else {
    pay <- readr::read_fwf(
      path, layout, "cDccidddc", dplyr::all_of(columns),
      num_threads = threads, progress = FALSE, lazy = FALSE
    )
    if (job == "parquet") arrow::write_parquet(pay, output)
  })
  totals <- dplyr::summarise(pay, dplyr::n(), sum(gross), dplyr::n_distinct(person))
  list(seconds = time[["elapsed"]], totals = as.double(unlist(dplyr::collect(totals))))
}

given <- as.numeric(commandArgs(trailingOnly = TRUE))
settings <- replace(c(rows = 5e6, threads = 2), seq_along(given), given)
path <- tempfile(fileext = ".txt")
write_pay(path, settings[["rows"]])
cat(sprintf("%.0f rows, %.0f MB\n", settings[["rows"]], file.size(path) / 1e6))
for (job in c("parquet", "collect", "two_columns")) {
  runs <- lapply(c(keyplyr = "keyplyr", readr = "readr"), function(tool) {
    arguments <- list(tool, job, path, widths, settings[["threads"]])
    lapply(1:3, function(run) callr::r(measure, arguments))
  })
  stopifnot(isTRUE(all.equal(runs$keyplyr[[1]]$totals, runs$readr[[1]]$totals)))
  seconds <- vapply(runs, function(tool) stats::median(vapply(tool, `[[`, 0, "seconds")), 0)
  cat(sprintf(
    "%-12s keyplyr %6.2f s, readr %6.2f s: %.1f times as fast\n",
    job, seconds[["keyplyr"]], seconds[["readr"]], seconds[["readr"]] / seconds[["keyplyr"]]
  ))
}
