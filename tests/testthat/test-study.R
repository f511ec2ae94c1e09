# A whole study, on files as an agency delivers them: do people change jobs near a health shock?

# Each step takes lazy tables or tibbles. `in_order(rows, time)` groups by person, in time order,
# and `mean_before(rows)` adds `usual`, the mean `fee` of the three rows before.
study_steps <- function(read, in_order, mean_before) {
  as_date <- function(rows, column) mutate(rows, date = as.Date({{ column }}, "%d%b%y"))
  link <- function(rows, spine) {
    spine <- select(read(spine), id = SYNTHETIC_AEUID, spine_id)
    select(inner_join(rows, spine, by = "id", na_matches = "never"), !id)
  }
  switches <- read("stp") |>
    as_date(PMT_DT) |>
    select(id = SYNTHETIC_AEUID, date, employer = BN) |>
    in_order(date) |>
    mutate(previous = lag(employer)) |>
    ungroup() |>
    filter(!is.na(previous), employer != previous)
  months <- read("mbs") |>
    as_date(DOS) |>
    group_by(id = SYNTHETIC_AEUID, month = lubridate::floor_date(date, "month")) |>
    summarise(fee = round(sum(FEECHARGED), 2), services = sum(NUMSERV), .groups = "drop")
  shocks <- months |>
    in_order(month) |>
    mean_before() |>
    ungroup() |>
    filter(round(fee - 2 * usual, 6) >= 0)
  windows <- link(transmute(shocks, id, from = month - 90, to = month + 90), "dhda-spine.parquet")
  by_month <- link(switches, "ato-spine.parquet") |>
    semi_join(windows, join_by(spine_id, between(date, from, to)), na_matches = "never") |>
    group_by(month = lubridate::floor_date(date, "month")) |>
    summarise(switches = n(), people = n_distinct(spine_id))
  list(switches = switches, months = months, shocks = shocks, by_month = by_month)
}

test_that("a study of payroll and health claims agrees with dplyr in memory", {
  need("arrow", "lubridate", "slider")
  withr::local_locale(c(LC_TIME = "C"))
  folder <- shared_data("plida")
  expected <- study_steps(
    function(name) {
      path <- file.path(folder, name)
      files <- if (dir.exists(path)) list.files(path, recursive = TRUE, full.names = TRUE) else path
      tables <- lapply(files, arrow::read_parquet)
      as_tibble(bind_rows(Filter(nrow, tables)))
    },
    function(rows, time) arrange(group_by(rows, id), {{ time }}, .by_group = TRUE),
    function(rows) mutate(rows, usual = slider::slide_mean(fee, before = 3, after = -1))
  )
  lazy <- study_steps(
    function(name) quietly(scan_parquet(file.path(folder, name))),
    function(rows, time) window_order(group_by(rows, id), {{ time }}),
    function(rows) mutate(window_frame(rows, -3, -1), usual = mean(fee))
  )
  for (name in names(expected)) {
    expect_gt(nrow(expected[[name]]), 12)
    expect_same_table(quietly(collect(lazy[[name]])), expected[[name]], info = name)
  }
  spilling <- with_engine(quietly(collect(lazy$by_month)), 500, threads = 3, memory = 5e5)
  expect_same_table(spilling, expected$by_month)
  expect_warning(collect(lazy$switches), class = "keyplyr_warning_ties")
  expect_identical(last_run()$strategy, "merge")
})
