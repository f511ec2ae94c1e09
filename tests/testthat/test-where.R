blanks <- function() mutate(wages(), blank = NA_real_, same = "x")

test_that("a predicate that looks at values gets dplyr's answer, in every kind of selection", {
  need("tidyr")
  least <- 3
  has_gaps <- function(column) any(is.na(column))
  gappy <- function() where(has_gaps)
  check <- function(pipeline) {
    expect_no_warning(pipeline(as_keyplyr(blanks())))
    expect_verb(pipeline, blanks(), empty = FALSE)
  }
  check(\(rows) select(rows, where(\(x) !all(is.na(x)))))
  check(\(rows) select(rows, !gappy() | where(is.factor), when = day))
  check(\(rows) select(rows, where(~ is.integer(.x) && max(.x, na.rm = TRUE) > least)))
  check(\(rows) select(rows, tidyselect::where(~ is.character(.) || n_distinct(.) == 1)))
  check(\(rows) select(rows, where(\(x) if (is.integer(x)) any(x %in% 7L) else FALSE)))
  check(\(rows) mutate(group_by(rows, id), across(gappy() & where(is.double), ~ coalesce(.x, 0))))
  check(\(rows) select(rows, where(\(x, gaps = sum(is.na(x))) gaps > 1)))
  check(\(rows) select(rows, where(anyNA) & where(~ length(unique(.x)) > 3)))
  check(\(rows) filter(rows, if_any(where(has_gaps) & !blank, is.na)))
  check(\(rows) relocate(rows, gappy() & !id, .after = where(~ n_distinct(.x) == 1) & !blank))
  check(\(rows) rename(rows, gap = gappy()))
  check(\(rows) rename_with(rows, toupper, gappy()))
  check(\(rows) tidyr::drop_na(rows, !where(~ all(is.na(.x)))))
})

test_that("a predicate of types runs no query and doesn't warn", {
  folder <- withr::local_tempdir()
  lazy <- sink_parquet(as_keyplyr(blanks()), file.path(folder, "table"))
  unlink(file.path(folder, "table"), recursive = TRUE)
  is_day <- function(column) inherits(column, "Date")
  predicates <- list(
    is.numeric, is.factor, is.ordered, rlang::is_character, is_day, Negate(is.numeric),
    ~ is.numeric(.x) && !is.integer(.), \(x) is_day(x) || nlevels(x) > 2, ~ class(.x)[1] == "Date"
  )
  for (predicate in predicates) {
    expected <- names(select(blanks(), where(predicate)))
    expect_named(expect_silent(select(lazy, where(predicate))), expected)
    expect_named(expect_silent(select_if(lazy, predicate)), expected)
  }
})

test_that("a predicate with no translation runs in R", {
  local_r()
  expect_verb(~ select(.x, where(~ length(rle(as.character(.x))$values) > 3)))
  lazy <- as_keyplyr(blanks())
  changing <- function(column) length(rle(as.character(column))$values) > 3
  expect_named(quietly(select(lazy, where(changing))), names(select(blanks(), where(changing))))
  expect_warning(kept <- select_if(lazy, anyNA), class = "keyplyr_warning_predicate")
  expect_named(kept, names(select_if(blanks(), anyNA)))
  expect_error(select(lazy, where(~ is.integer(.x) && max(.x) > 3)), class = "keyplyr_error_value")
})

test_that("group_cols() knows a lazy table's groups", {
  expect_verb(~ select(group_by(.x, firm, id), group_cols(), day))
})
