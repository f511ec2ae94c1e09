test_that("whole research scripts give dplyr's tables when only their first line changes", {
  need("lubridate", "stringr", "tidyr")
  withr::local_collate("C")
  for (package in c("lubridate", "stringr", "tidyr")) withr::local_package(package)
  registers <- study_registers()
  in_memory <- lapply(registers, bind_rows)
  lazy <- lapply(registers, write_files, row_group_rows = 64, env = environment())
  scripts <- c(payroll_scripts, tax_scripts, health_scripts)
  for (name in names(scripts)) {
    expected <- suppressMessages(eval(scripts[[name]], in_memory, globalenv()))
    expect_gt(nrow(expected), 2)
    query <- quietly(eval(scripts[[name]], lazy, globalenv()))
    expect_same_table(quietly(collect(query)), expected, 1e-9, name)
    spilling <- with_engine(quietly(collect(query)), 50, threads = 3, memory = 3e4)
    expect_same_table(spilling, expected, 1e-9, name)
  }
})
