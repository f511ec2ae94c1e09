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
    x$pay <- 0, x[["pay"]] <- 0, x["pay"] <- 0, x["pay"], x[1, ], is.na(x), cbind(x, x),
    summary(x), colnames(x) <- "PAY", with(x, sum(pay)), split(x, 1:2), duplicated(x),
    sapply(x, class), unlist(x), x[[1]], t(x)
  )) {
    expect_error(rlang::inject(as_user(!!code, x)), class = "keyplyr_error_unsupported")
  }
})

test_that("no function takes a lazy table's own fields for its columns", {
  need("purrr")
  x <- as_keyplyr(tibble(pay = c(1, NA, 1)))
  for (code in rlang::exprs(
    anyDuplicated(x), range(x), max(x), x * 2, round(x), mean(x), anyNA(x), c(x), rev(x),
    lengths(x), paste(x), as.matrix(x), purrr::map(x, class), purrr::keep(x, is.numeric),
    purrr::map2(x, x, c), Map(c, x), stats::median(x)
  )) {
    expect_error(rlang::inject(as_user(!!code, x)), class = "keyplyr_error_unsupported")
  }
  expect_error(as_user(range(x), x), "no `range()`", fixed = TRUE)
  expect_error(for (column in x) NULL)
  expect_error(do.call(pmax, x))
  expect_length(purrr::map(list(x, x), \(table) tibble(tables = list(table))), 2L)
})

test_that("every generic of dplyr and tidyr has a method", {
  need("tidyr")
  of_databases <- "^(db|sql)_"
  not_of_tables <- c("common_by", "type_sum")
  for (package in c("dplyr", "tidyr")) {
    home <- asNamespace(package)
    for (name in setdiff(getNamespaceExports(package), not_of_tables)) {
      fn <- get(name, home)
      if (is.function(fn) && "UseMethod" %in% all.names(body(fn)) && !grepl(of_databases, name)) {
        generic <- sub("summarize", "summarise", name)
        method <- utils::getS3method(generic, "keyplyr_tbl", optional = TRUE, envir = home)
        expect_true(is.function(method), label = name)
      }
    }
  }
})

test_that("other verbs are refused with a way out, generic or not", {
  need("tidyr")
  x <- as_keyplyr(tibble(pay = 1:3))
  refused <- function(code, advice) expect_error(code, advice, class = "keyplyr_error_unsupported")
  refused(group_split(x, pay), "map_keys")
  refused(dplyr::bind_rows(x, x), "keyplyr::")
  refused(dplyr::bind_rows(list(a = tibble(pay = 1), b = x)), "keyplyr::")
  refused(purrr::map_dfr(1:2, ~ filter(x, pay > .x)), "no `map_dfr.*list of the tables")
  refused(bind_cols(x, x), "join")
  refused(tidyr::crossing(x, year = 1:2), "keyplyr::")
  refused(tidyr::expand_grid(x, year = 1:2), "keyplyr::")
  expect_false(vctrs::obj_is_vector(x))
  expect_output(print(tibble(tables = list(x))), "tables")
})

test_that("dplyr's older verbs work", {
  expect_verb(~ top_n(group_by(.x, id), 1, month), data = arrange(wages(), id))
  expect_verb(~ top_n(.x, -2, hours))
  expect_verb(~ top_frac(.x, 0.5, hours))
  expect_verb(~ add_tally(.x, wt = hours))
  expect_verb(~ mutate_at(.x, vars(gross, hours), ~ .x * 2))
  expect_verb(~ mutate_all(select(.x, id, hours), list(neg = `-`)))
  expect_verb(~ filter_at(.x, vars(id, month), any_vars(. == 1)))
  expect_verb(~ filter_if(.x, is.integer, all_vars(. > 1)))
  expect_verb(~ tally(group_by_at(.x, "firm")))
  expect_verb(~ arrange_at(.x, vars(month), desc))
  expect_verb(~ distinct_at(.x, vars(firm)))
  expect_verb(~ rename_all(select_if(.x, is.numeric), toupper))
  expect_verb(~ summarise_if(.x, is.integer, sum, na.rm = TRUE))
})

test_that("packages that need a data frame collect one", {
  need("ggplot2")
  x <- as_keyplyr(mtcars)
  expect_equal(ggplot2::ggplot(x)$data, collect(x))
  expect_equal(stats::coef(stats::lm(mpg ~ wt, x)), stats::coef(stats::lm(mpg ~ wt, mtcars)))
})

test_that("other packages' errors inside a verb have keyplyr's class", {
  x <- as_keyplyr(tibble(pay = 1:3))
  for (code in alist(
    mutate(x, !!absent), mutate(x, across(pay, .names = "{absent}")), rename_with(x, 1),
    mutate(x, across(pay, .names = 1)), relocate(x, pay, .before = 1, .after = 1), pull(x, 5),
    transmute(x, pay, .keep = "all"), collect(x, n = 1), ungroup(x, new = pay)
  )) {
    expect_error(eval(code), class = "keyplyr_error")
  }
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
