# `make pipelines COUNT=20000 FIRST=1` runs other seeds.
test_that("random chains of verbs agree with dplyr on each strategy", {
  need("haven", "purrr", "slider", "tidyr")
  count <- as.integer(Sys.getenv("KEYPLYR_PIPELINES", "300"))
  first <- as.integer(Sys.getenv("KEYPLYR_FIRST_SEED", "0"))
  run <- run_pipelines(first + seq_len(count) - 1L)
  expect(length(run$faults) == 0L, paste(run$faults, collapse = "\n"))
  # A step that fails in the model is left out, so a broken maker would otherwise go unseen.
  if (count >= 300L) expect_setequal(run$verbs, names(step_makers))
})

test_that("a pipeline that departs from its model is reported, less the steps that don't matter", {
  need("haven", "purrr")
  sources <- random_sources(0)
  steps <- list(
    new_step("by_row", quote(filter(., row > 1))),
    new_step("by_row", quote(mutate(., v = row)), quote(mutate(., v = -row))),
    new_step("by_row", quote(select(., !k)))
  )
  settings <- withr::with_seed(1, random_settings(FALSE))
  text <- shrunk_fault(list(source = "sorted", steps = steps), sources, settings, FALSE)
  expect_identical(text[1:3], c("sorted", "mutate(., v = row)", "The rows differ."))
  expect_match(table_difference(tibble(a = 1:2), tibble(a = 2:1)), "another order")
  expect_match(table_difference(tibble(a = NA_real_), tibble(a = NaN)), "differ")
})
