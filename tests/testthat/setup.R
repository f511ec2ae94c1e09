# A test of a translation must not pass because R ran the code. Those of code in R turn this on.
withr::local_options(keyplyr.run_in_r = FALSE, .local_envir = testthat::teardown_env())
