# The jobs in data.table, with arrow to read and write. Only the columns that a job uses are read.

library(data.table)
load_imports("arrow")
invisible(loadNamespace("dplyr"))
setDTthreads(threads)
arrow::set_cpu_count(threads)
# data.table needs ordinary vectors, and lazy ones would keep Arrow's copy alive beside them.
options(arrow.use_altrep = FALSE)
version <- package_versions("data.table", "arrow")

read <- function(folder, ...) {
  scanner <- arrow::Scanner$create(arrow::open_dataset(folder), projection = c(...))
  setDT(as.data.frame(scanner$ToTable()))
}

write <- function(table) {
  arrow::write_parquet(setDF(table), output, chunk_size = 2^20)
}

by_person <- function(...) {
  setkey(read(input, "synthetic_aeuid", "week_ending", ...), synthetic_aeuid, week_ending)
}

switch_plain <- function() {
  payroll <- by_person("abn_hash_trunc")
  payroll[, prev_employer := shift(abn_hash_trunc), by = synthetic_aeuid]
  write(payroll[abn_hash_trunc != prev_employer])
}

ends_plain <- function() {
  payroll <- setnames(by_person("abn_hash_trunc"), "abn_hash_trunc", "abn")
  ends <- payroll[, list(first(abn), last(abn), .N), by = synthetic_aeuid]
  write(setnames(ends, 2:4, c("first_employer", "last_employer", "n")))
}

# One call with a width for each row is far quicker than a call for each person.
rolling_plain <- function() {
  payroll <- by_person("gross_pay")
  payroll[, width := pmin(rowid(synthetic_aeuid) - 1L, 3L)]
  payroll[, before := frollmean(shift(gross_pay, fill = 0), width, adaptive = TRUE, algo = "exact")]
  write(payroll[gross_pay >= twice * before, list(n = .N)])
}

# A rolling join matches equal dates too, so each claim counts from the next day.
asof_plain <- function() {
  fees <- read(claims, "synthetic_aeuid", "dos", "fee")
  fees[, dos := dos + 1L]
  setkey(fees, synthetic_aeuid, dos)
  fee <- fees[by_person(), fee, roll = TRUE]
  write(data.table(matched = sum(!is.na(fee)), fees = sum(fee, na.rm = TRUE)))
}

sort_plain <- function() {
  write(by_person("abn_hash_trunc", "gross_pay"))
}

skew_plain <- function() {
  events <- read(input, "synthetic_aeuid", "week_ending", "event_id")
  events[, day := as.integer(week_ending)]
  known <- events[, which(!startsWith(synthetic_aeuid, "UNKNOWN"))]
  known <- known[events[known, order(synthetic_aeuid, day, event_id)]]
  events[known, previous := shift(day), by = synthetic_aeuid]
  events[, gap := day - previous]
  write(events[, list(known = sum(!is.na(gap)), days = sum(gap, na.rm = TRUE), n = .N)])
}
