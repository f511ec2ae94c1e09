bench <- function(folder, ...) {
  processx::run(
    file.path(R.home("bin"), "Rscript"),
    c(system.file("bench", "run.R", package = "keyplyr"), ..., paste0("folder=", folder)),
    env = c("current", R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = ""),
    error_on_status = FALSE
  )
}

test_that("a step of the study has one answer on both tools, and the table sums the study up", {
  skip_on_cran()
  need("arrow", "dbplyr", "duckdb", "knitr", "lubridate", "processx", "ps")
  folder <- withr::local_tempdir()
  expect_equal(bench(folder, "measure", "rows=5000", "runs=1", "jobs=care_after_job")$status, 0)
  runs <- read.csv(file.path(folder, "results.csv"))
  expect_equal(runs$tool, c("keyplyr", "dbplyr"))
  expect_match(bench(folder, "table")$stdout, "Geometric mean.*care_after_job \\(")
})

test_that("every job and step of the benchmark stays in the engine", {
  need("arrow", "lubridate")
  withr::local_package("lubridate")
  bench <- new.env()
  run <- function(file) sys.source(system.file("bench", file, package = "keyplyr"), bench)
  lapply(c("cases.R", "data.R", "delivery.R", "measure.R", "study.R"), run)
  folder <- quietly(bench$generated_data(2000, withr::local_tempdir()))
  rlang::env_bind(bench,
    threads = 2, budget = "1GB", twice = 2, load_imports = identity, package_versions = c
  )
  withr::local_options(keyplyr.threads = NULL, keyplyr.memory = NULL, keyplyr.progress = NULL)
  run("contenders/with-keyplyr.R")
  expect_false(getOption("keyplyr.run_in_r"))
  cases <- subset(bench$all_cases(), tool == "keyplyr" & !duplicated(paste(job, contender)))
  for (case in split(cases, seq_len(nrow(cases)))) {
    folders <- bench$input_folders(case, folder)
    rlang::env_bind(bench, input = folders[[1]], claims = folders[2], output = tempfile())
    job <- bench[[paste(case$job, case$form, sep = "_")]] %||% \() bench$study_step(case$job)
    expect_no_message(suppressWarnings(job()), class = "keyplyr_message_in_r")
    expect_gt(file.size(bench$output), 0)
  }
})

test_that("the benchmark records each run once, and fails if answers differ", {
  skip_on_cran()
  need("arrow", "dbplyr", "duckdb", "knitr", "processx", "ps")
  folder <- withr::local_tempdir()
  path <- file.path(folder, "results.csv")
  measure <- function(tools) {
    bench(folder, "measure", "rows=5000", "runs=1", "jobs=ends", paste0("tools=", tools))
  }

  expect_equal(measure("keyplyr")$status, 0)
  expect_equal(measure("keyplyr,dbplyr")$status, 0)
  runs <- read.csv(path, colClasses = "character")
  expect_equal(runs$tool, c("keyplyr", "dbplyr"))
  people <- arrow::read_parquet(file.path(folder, "data", "5000", "sorted", "part-0.parquet"))[[1]]
  expect_equal(as.integer(runs$answer), rep(length(unique(people)), 2))
  expect_match(bench(folder, "table")$stdout, "\\|ends *\\|sorted *\\| *0.005M\\|dbplyr")

  for (column in c("answer", "digest")) {
    wrong <- runs
    wrong[[column]][[2]] <- "1"
    write.csv(wrong, path, row.names = FALSE, quote = match(c("version", "machine"), names(runs)))
    outcome <- measure("keyplyr")
    expect_equal(outcome$status, 1)
    expect_match(outcome$stderr, "The answers to `ends` differ")
  }
})
