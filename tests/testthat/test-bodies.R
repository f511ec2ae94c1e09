# `make bodies COUNT=20000 FIRST=1` runs other seeds.
test_that("random functions mean what they mean in R, whether or not they are inlined", {
  count <- as.integer(Sys.getenv("KEYPLYR_BODIES", "300"))
  first <- as.integer(Sys.getenv("KEYPLYR_FIRST_SEED", "0"))
  outcomes <- run_bodies(first + seq_len(count) - 1L)
  faults <- setdiff(outcomes, c("engine", "R", "failed"))
  expect(length(faults) == 0L, paste(head(faults, 10), collapse = "\n\n"))
  # Each way must be taken often, or the test would say nothing of it.
  expect_gt(mean(outcomes == "engine"), 0.25)
  expect_gt(mean(outcomes == "R"), 0.25)
})
