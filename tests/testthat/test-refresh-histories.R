# Random changes to the inputs of random pipelines. KEYPLYR_HISTORIES sets how many histories.

test_that("after every change a refresh equals a rebuild, by the mode that it should take", {
  need("lubridate", "purrr", "tidyr")
  count <- as.integer(Sys.getenv("KEYPLYR_HISTORIES", "30"))
  seeds <- as.integer(Sys.getenv("KEYPLYR_FIRST_SEED", "0")) + seq_len(count)
  tried <- lapply(seeds, function(seed) suppressMessages(suppressWarnings(try_history(seed))))
  faults <- unlist(lapply(tried, `[[`, "fault"))
  expect(length(faults) == 0L, paste(faults, collapse = "\n\n"))
  modes <- unlist(lapply(tried, `[[`, "modes"))
  expect_setequal(modes, c("current", "increment", "keys", "full"))
})
