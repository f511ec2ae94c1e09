# The jobs in keyplyr. It is told nothing about the order of its input.

library(dplyr, warn.conflicts = FALSE)
library(keyplyr)
load_imports("keyplyr")
options(keyplyr.threads = threads, keyplyr.memory = budget, keyplyr.progress = FALSE)
# A job that fell back to R would be timed as if it were the engine's.
options(keyplyr.run_in_r = FALSE)
version <- package_versions("keyplyr", "dplyr")

by_person <- function() {
  scan_parquet(input) |>
    group_by(synthetic_aeuid) |>
    window_order(week_ending)
}

switch_plain <- function() {
  by_person() |>
    mutate(prev_employer = lag(abn_hash_trunc)) |>
    ungroup() |>
    filter(!is.na(prev_employer), abn_hash_trunc != prev_employer) |>
    select(synthetic_aeuid, week_ending, abn_hash_trunc, prev_employer) |>
    sink_parquet(output)
}

switch_switches <- function() {
  by_person() |>
    switches(abn_hash_trunc) |>
    ungroup() |>
    select(synthetic_aeuid, week_ending, abn_hash_trunc, prev_employer = prev_abn_hash_trunc) |>
    sink_parquet(output)
}

ends_plain <- function() {
  by_person() |>
    summarise(
      first_employer = first(abn_hash_trunc), last_employer = last(abn_hash_trunc), n = n()
    ) |>
    sink_parquet(output)
}

rolling_plain <- function() {
  by_person() |>
    window_frame(-3, -1) |>
    mutate(before = mean(gross_pay)) |>
    ungroup() |>
    filter(gross_pay >= twice * before) |>
    summarise(n = n()) |>
    sink_parquet(output)
}

count_above <- function(level) {
  by_person() |>
    mutate(level = {{ level }}) |>
    ungroup() |>
    filter(gross_pay >= twice * level) |>
    summarise(n = n()) |>
    sink_parquet(output)
}

running_plain <- function() {
  count_above(cumsum(gross_pay) / 4)
}

decay_plain <- function() {
  count_above(Reduce(\(level, pay) 0.9 * level + 0.1 * pay, gross_pay, accumulate = TRUE))
}

asof_plain <- function() {
  scan_parquet(input) |>
    asof_join(scan_parquet(claims), join_by(synthetic_aeuid, closest(week_ending > dos))) |>
    summarise(matched = sum(!is.na(fee)), fees = sum(fee, na.rm = TRUE)) |>
    sink_parquet(output)
}

# Each payroll row as an interval of so many days.
pay_periods <- function(days) {
  mutate(scan_parquet(input), from = week_ending - (days - 1L), to = week_ending)
}

lookback_plain <- function() {
  scan_parquet(input) |>
    mutate(back = week_ending - 90L) |>
    summarise_join(
      scan_parquet(claims), join_by(synthetic_aeuid, back <= dos, week_ending > dos),
      n = n()
    ) |>
    summarise(claims = sum(n), most = max(n)) |>
    sink_parquet(output)
}

split_plain <- function() {
  pay_periods(7L) |>
    split_join(scan_parquet(claims), "synthetic_aeuid", from, to, at = dos) |>
    summarise(pieces = n(), fee_days = sum(fee * (as.integer(to - from) + 1L), na.rm = TRUE)) |>
    sink_parquet(output)
}

overlay_plain <- function() {
  pay_periods(10L) |>
    overlay_intervals(from, to, n = n(), .by = synthetic_aeuid) |>
    mutate(size = as.integer(to - from) + 1L) |>
    summarise(pieces = n(), days = sum(size), row_days = sum(size * n)) |>
    sink_parquet(output)
}

sort_plain <- function() {
  scan_parquet(input) |>
    arrange(synthetic_aeuid, week_ending) |>
    sink_parquet(output)
}

# The order of a key's events within a week changes neither the count nor the sum.
skew_plain <- function() {
  scan_parquet(input) |>
    recency(week_ending, synthetic_aeuid, units = "day", unknown = "UNKNOWN") |>
    rename(gap = synthetic_aeuid_days_since_previous_event) |>
    summarise(known = sum(!is.na(gap)), days = sum(gap, na.rm = TRUE), n = n()) |>
    sink_parquet(output)
}

study_step <- function(step) {
  sink_parquet(study_query(step, input, scan_parquet, quote(as.Date(text, "%d%b%y"))), output)
}
