# Spark is slow to start and each task starts R, so there is one connection and few jobs.
spark <- local_spark("local[2]")
payroll <- payroll_tables(people = 50)
switched <- switches_by_dplyr(payroll$data)

test_that("each layout gives dplyr's switches", {
  for (layout in names(payroll_strategies)) {
    query <- run_on(job_switches(payroll[[layout]]), spark)
    written <- sink_parquet(query, withr::local_tempfile())
    expect_identical(last_run()$strategy, payroll_strategies[[layout]])
    expect_same_table(collect(written), switched)
  }
})

test_that("an as-of join gives the rows of a local run", {
  expect_as_local(job_asof(payroll$sorted, payroll$claims), spark)
})

test_that("a task that fails once runs again", {
  has_failed <- local_task({
    answer <- task()
    if (index == 2 && once()) quit(status = 1)
    answer
  })
  expect_same_table(collect(run_on(job_switches(payroll$sorted), spark)), switched)
  expect_true(has_failed())
})

test_that("an error in a task keeps its class, and leaves no output", {
  cars <- written(mtcars)
  local_task({
    unlink(!!cars)
    task()
  })
  expect_no_trace(scan_parquet(cars), spark, function(sink) {
    expect_error(sink, class = "keyplyr_error_changed")
  })
})

test_that("an interrupt leaves no output, and a connection that still works", {
  expect_clean_interrupt(job_switches(payroll$sorted), spark)
  expect_identical(pull(run_on(count(as_keyplyr(mtcars)), spark)), 32L)
  expect_length(dplyr::src_tbls(spark), 0)
})
