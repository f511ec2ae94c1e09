test_that("random pipelines of verbs, windows and joins agree with dplyr", {
  withr::local_collate("C")
  need("slider")
  need("tidyr")
  for (seed in 1:6) {
    withr::local_seed(seed)
    sources <- random_sources(60)
    for (variant in engine_variants) {
      model <- random_pipeline(sources, 8)
      actual <- rlang::inject(with_engine(quietly(collect(model$lazy)), !!!variant))
      expect_same_table(actual, model_result(model), info = paste(model$text, collapse = "\n"))
    }
  }
})
