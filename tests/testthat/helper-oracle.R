# Running one pipeline on keyplyr and on dplyr, and comparing values, types and order.

suppressPackageStartupMessages(library(dplyr))

# Runs `code` with small batches, or in a budget of so few bytes that a few rows spill.
with_engine <- function(code, batch_rows = 8192, threads = 2, memory = NULL, ...) {
  internal <- list(batch_rows = batch_rows, memory = memory, ...)
  withr::with_options(list(keyplyr.threads = threads, keyplyr.internal = internal), code)
}

engine_variants <- list(
  list(batch_rows = 8192, threads = 1),
  list(batch_rows = 1, threads = 4),
  list(batch_rows = 2, threads = 3, memory = 2000),
  list(batch_rows = 7, threads = 2)
)

# `reference` is the pipeline for dplyr, where that must be spelt otherwise: keyplyr gives a
# window's rows by key, for one. `lazy` is the same data as a lazy table.
expect_like_dplyr <- function(data, pipeline, reference = pipeline, lazy = as_keyplyr(data),
                              variants = engine_variants, tolerance = 1e-12) {
  expected <- suppressMessages(suppressWarnings(reference(tibble::as_tibble(data))))
  query <- suppressMessages(pipeline(lazy), classes = "keyplyr_message_in_r")
  for (variant in variants) {
    actual <- rlang::inject(with_engine(quietly(collect(query)), !!!variant))
    expect_same_table(actual, expected, tolerance, toString(paste(names(variant), variant)))
  }
  invisible(actual)
}

# Lets code with no translation run in R, as it does for users.
local_r <- function(env = parent.frame()) {
  withr::local_options(keyplyr.run_in_r = TRUE, .local_envir = env)
}

quietly <- function(code) {
  suppressMessages(suppressWarnings(code, classes = "keyplyr_warning"), classes = "keyplyr_message")
}

# The same for code that runs in R when its verb is called, so the pipeline is built at each
# setting.
expect_r_like_dplyr <- function(data, pipeline, reference = pipeline, lazy = as_keyplyr(data)) {
  local_r()
  expected <- suppressMessages(suppressWarnings(reference(tibble::as_tibble(data))))
  for (variant in engine_variants[c(1, 2, 4)]) {
    actual <- rlang::inject(with_engine(quietly(collect(pipeline(lazy))), !!!variant))
    expect_same_table(actual, expected, info = toString(paste(names(variant), variant)))
  }
}

expect_same_table <- function(actual, expected, tolerance = 1e-12, info = NULL) {
  shape <- function(x) {
    nan <- lapply(x, function(column) if (is.double(column)) which(is.nan(as.vector(column))))
    list(
      types = lapply(x, function(it) c(class(it), typeof(it))), groups = group_vars(x), nan = nan
    )
  }
  plain <- function(x) lapply(ungroup(x), unname)
  testthat::expect_equal(
    list(plain(actual), nrow(actual), shape(actual)),
    list(plain(expected), nrow(expected), shape(expected)),
    tolerance = tolerance, info = info
  )
}
