# Times code that has no translation, a `Reduce()` by person, beside dplyr in memory.
#
#   Rscript r-code.R [ROWS]
#
# keyplyr goes from parquet to parquet in a 512 MB budget. dplyr is timed on the first file alone,
# once it is in memory. Each runs in a new process, and their results for that file must agree.
# It reads the memory from Linux's /proc.

with_stock <- function(pay) {
  # With `max()` or `pmax()` it would run in the engine.
  carry <- function(stock, gross) pmax.int(stock - 1000, 0) + gross
  dplyr::mutate(pay, stock = Reduce(carry, gross, accumulate = TRUE), .by = person)
}

write_pay <- function(folder, rows, file_rows = 3e6, weeks = 20L) {
  set.seed(1)
  dir.create(folder)
  starts <- seq(0, rows - 1, by = file_rows)
  for (at in seq_along(starts)) {
    row <- starts[[at]] + seq_len(min(file_rows, rows - starts[[at]])) - 1
    people <- unique(row %/% weeks)
    pay <- data.frame(
      person = sprintf("P%011.0f", people)[row %/% weeks - people[[1]] + 1],
      week = as.Date("2021-07-04") + 7L * (row %% weeks),
      gross = round(stats::rlnorm(length(row), 7, 0.6), 2)
    )
    arrow::write_parquet(pay, file.path(folder, sprintf("part-%03d.parquet", at)))
  }
}

on_keyplyr <- function(folder, with_stock, checked_rows) {
  options(keyplyr.memory = "512MB", keyplyr.progress = FALSE)
  loadNamespace("keyplyr")
  kib <- function(field) as.numeric(gsub("\\D", "", read.dcf("/proc/self/status", field)))
  idle <- kib("VmRSS")
  time <- system.time({
    pay <- suppressMessages(with_stock(keyplyr::scan_parquet(folder)))
    result <- keyplyr::sink_parquet(pay, tempfile())
  })
  peak <- kib("VmHWM")
  first <- dplyr::summarise(utils::head(result, checked_rows), total = sum(stock))
  list(time = time, rows = nrow(result), mib = (peak - idle) / 2^10, total = dplyr::pull(first))
}

on_dplyr <- function(folder, with_stock) {
  pay <- dplyr::collect(keyplyr::scan_parquet(list.files(folder, full.names = TRUE)[[1]]))
  # Its text is made now, so that dplyr isn't timed making it.
  pay[] <- lapply(pay, function(column) column[seq_along(column)])
  time <- system.time(result <- with_stock(pay))
  list(time = time, rows = nrow(result), total = sum(result$stock))
}

rows <- as.numeric(c(commandArgs(trailingOnly = TRUE), 6e7)[[1]])
folder <- tempfile()
write_pay(folder, rows)
peer <- callr::r(on_dplyr, list(folder, with_stock))
ours <- callr::r(on_keyplyr, list(folder, with_stock, peer$rows))
stopifnot(isTRUE(all.equal(ours$total, peer$total)), ours$rows == rows)

cost <- function(run) 1e6 * run$time[["elapsed"]] / run$rows
cat(sprintf("dplyr    %.2f s for each million of %.0f rows\n", cost(peer), peer$rows))
cat(sprintf("keyplyr  %.2f s for each million of %.0f rows", cost(ours), rows))
cat(sprintf(", %.0f MiB above idle\nratio    %.2f\n", ours$mib, cost(ours) / cost(peer)))
