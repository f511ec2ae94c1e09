# Makes a sample payroll, and finds each week in which a person is paid by a new employer.

library(dplyr, warn.conflicts = FALSE)
library(keyplyr)

# A row for each person and week, sorted by both. About one pay in seventy starts a new job.
sample_payroll <- function(people, weeks) {
  rows <- people * weeks
  week <- rep(seq_len(weeks), people)
  job <- cumsum(week == 1 | runif(rows) < 1 / 70)
  tibble(
    person = rep(sprintf("P%07d", seq_len(people)), each = weeks),
    week_ending = as.Date("2023-07-02") + 7 * week,
    employer = sprintf("E%05d", sample(50000, max(job), replace = TRUE))[job],
    pay = round(rlnorm(max(job), 7, 0.5), 2)[job]
  )
}

set.seed(1)
payroll <- tempfile("payroll", fileext = ".parquet")
sample_payroll(people = 100000, weeks = 52) |>
  as_keyplyr() |>
  sink_parquet(payroll)

result <- scan_parquet(payroll) |>
  group_by(person) |>
  window_order(week_ending) |>
  mutate(prev_employer = lag(employer)) |>
  ungroup() |>
  filter(!is.na(prev_employer), employer != prev_employer) |>
  collect()

print(result)
run <- last_run()
cat(sprintf(
  "\nFound %s switches in %s rows in %.2f seconds.\n",
  format(nrow(result), big.mark = ","),
  format(run$rows_read, big.mark = ",", scientific = FALSE),
  run$seconds
))
