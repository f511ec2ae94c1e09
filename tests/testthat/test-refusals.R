as_user <- function(code, table) {
  eval(substitute(code), list(x = table), globalenv())
}

test_that("a column can't be taken as from a data frame, even one named like a field", {
  x <- as_keyplyr(tibble(pay = 1:3, source = "a", order = 3:1))
  expect_error(as_user(sum(x$pay), x), "pull", class = "keyplyr_error_unsupported")
  expect_error(as_user(x[["pay"]], x), "pull", class = "keyplyr_error_unsupported")
  expect_error(as_user(x$source, x), class = "keyplyr_error_unsupported")
  expect_equal(as_user(dplyr::pull(dplyr::arrange(x, order), pay), x), 3:1)
})

test_that("what would change a data frame doesn't quietly leave a lazy table as it was", {
  x <- as_keyplyr(tibble(pay = c(1, NA, 1)))
  for (code in rlang::exprs(
    x$pay <- 0, x[["pay"]] <- 0, x["pay"] <- 0, x["pay"], x[1, ], stats::na.omit(x), unique(x),
    is.na(x), rbind(x, x), subset(x, pay > 0), summary(x), colnames(x) <- "PAY"
  )) {
    expect_error(rlang::inject(as_user(!!code, x)), class = "keyplyr_error_unsupported")
  }
  need("tidyr")
  expect_error(tidyr::drop_na(x), "is.na", class = "keyplyr_error_unsupported")
})

test_that("dplyr's other verbs are refused with a way out", {
  x <- as_keyplyr(tibble(pay = 1:3))
  expect_error(slice(x, 1), "slice_head", class = "keyplyr_error_unsupported")
  expect_error(dplyr::union(x, x), "union_all", class = "keyplyr_error_unsupported")
  expect_error(dplyr::setdiff(x, x), "anti_join", class = "keyplyr_error_unsupported")
  expect_error(reframe(x, range(pay)), "map_keys", class = "keyplyr_error_unsupported")
})

test_that("a column named in the wrong case is pointed out", {
  x <- as_keyplyr(tibble(PERSON = "a", GROSS = 1))
  expect_error(mutate(x, gross + 1), "Did you mean `GROSS`", class = "keyplyr_error_column")
  expect_error(group_by(x, person), "Did you mean `PERSON`", class = "keyplyr_error_column")
  # `person` is also a function.
  expect_error(filter(x, person == "a"), "Did you mean `PERSON`", class = "keyplyr_error_column")
})

test_that("a folder of the other format points to the other scan", {
  folder <- system.file("extdata", "payroll", package = "keyplyr")
  expect_error(scan_parquet(folder), "scan_csv()", fixed = TRUE, class = "keyplyr_error_io")
})
