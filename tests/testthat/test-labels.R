survey <- function() {
  need("haven", "tidyr")
  tibble(
    id = 1:7, g = c(1, 1, 1, 1, 2, 2, 3), w = c(1, 2, 3, 1, 2, 1, 1), plain = c(5, NA, 7:9, 1, NA),
    job = haven::labelled(c(1, 2, 9, NA, 9, 2, NA), c(yes = 1, no = 2, refused = 9), "Has a job"),
    car = haven::labelled(c(3L, 3L, 1L, 1L, NA, NA, 4L), c(yes = 1L, shared = 3L), "Has a car"),
    pay = haven::labelled_spss(c(1, 2, 9, NA, 9, 2, NA), c(refused = 9), 9, label = "Pay"),
    age = haven::labelled_spss(c(1, 12, 3, 4, 9, 2, 3), c(refused = 9), na_range = c(9, 20))
  )
}

expect_labels_like_dplyr <- function(pipeline) {
  expect_like_dplyr(survey(), \(x) quietly(pipeline(x)), variants = engine_variants[1])
}

expect_columns_like_dplyr <- function(calls) {
  for (column in rlang::syms(c("job", "car", "pay", "age"))) {
    expect_labels_like_dplyr(\(d) mutate(mutate(d, x = !!column), !!!calls, .by = g))
  }
}

test_that("functions that choose among values keep and combine their labels", {
  expect_columns_like_dplyr(rlang::exprs(
    if_else(w > 1, x, car), if_else(w > 1, plain, x), if_else(w > 1, x, NA), coalesce(x, 0L),
    case_when(w > 2 ~ x, w > 1 ~ pay, .default = 0), na_if(x, 9L), replace(x, x == 9, NA),
    replace(x, w > 1, 0L), replace(plain, w > 1, x[w > 1]), tidyr::replace_na(x, 0L),
    lag(x, default = 0L), last(x, na_rm = TRUE), ifelse(w > 1, x, 0.5), as.vector(x),
    is.na(if_else(w > 1, x, 9L)), pmin(job, 3), pmax(3, job)
  ))
})

test_that("base R's edits of text keep its labels, and as_factor() a variable label", {
  need("haven")
  codes <- tibble(x = haven::labelled(c("a ", "A", NA), c(first = "a", other = "A"), "Code"))
  expect_like_dplyr(codes, \(d) {
    mutate(
      d, toupper(x), tolower(x), substr(x, 1, 1), substring(x, 2), sub("a", "b", x), paste(x),
      gsub("a", "b", x), haven::as_factor(trimws(x))
    )
  })
})

test_that("aggregates take missing values and missing codes as R does", {
  expect_columns_like_dplyr(rlang::exprs(
    min(x), max(x, na.rm = TRUE), max(x[w > 2]), mean(x, na.rm = TRUE), median(x) / 1,
    mean(x, trim = 0.3, na.rm = TRUE), quantile(x, 0.5, na.rm = TRUE, type = 2),
    mad(x, na.rm = TRUE), weighted.mean(x, w, na.rm = TRUE), weighted.mean(x, na.rm = TRUE),
    anyNA(x), rank(x, na.last = "keep"), min_rank(x), NA %in% x, n_distinct(x, na.rm = TRUE),
    cor(x, w, use = "pairwise.complete.obs", method = "spearman")
  ))
  expect_labels_like_dplyr(\(d) {
    summarise(d, m = weighted.mean(pay, w, na.rm = TRUE), max(job), median(job), .by = g)
  })
  expect_labels_like_dplyr(\(d) tidyr::drop_na(d, pay, age))
  complete <- \(d) pull(na.omit(select(d, id, age)), id)
  expect_identical(complete(as_keyplyr(survey())), complete(survey()))
  expect_error(mutate(as_keyplyr(survey()), pmin(pay, 3)), class = "keyplyr_error_unsupported")
})

test_that("verbs that stack, spread and edit columns keep and combine their labels", {
  as_job <- \(d, column) select(d, id, job = {{ column }})
  edits <- tibble(id = c(4L, 9L), job = c(2, 1), pay = 9)
  pipelines <- list(
    \(d) tidyr::pivot_longer(d, c(job, car, plain)),
    \(d) tidyr::pivot_longer(d, c(pay, plain)),
    \(d) tidyr::pivot_longer(d, c(pay, age)),
    \(d) tidyr::gather(d, "name", "value", job, pay, plain),
    \(d) mutate(tidyr::pivot_longer(d, c(car, job)), value = haven::as_factor(value)),
    \(d) tidyr::pivot_wider(d, id_cols = id, names_from = g, values_from = job),
    \(d) tidyr::pivot_wider(d, id_cols = id, names_from = g, values_from = age, values_fill = 0),
    \(d) union_all(as_job(d, car), union_all(as_job(d, plain), as_job(d, job))),
    \(d) dplyr::union(as_job(d, job), as_job(d, car)),
    \(d) compute(keyplyr::bind_rows(select(d, id), select(d, pay), as_job(d, car))),
    \(d) full_join(as_job(d, car), as_job(d, job), "job", na_matches = "na", multiple = "first"),
    \(d) left_join(as_job(d, plain), as_job(d, age), "job", na_matches = "na", multiple = "last"),
    \(d) rows_update(d, edits, "id", unmatched = "ignore"),
    \(d) rows_patch(d, edits, "id", unmatched = "ignore"),
    \(d) rows_upsert(d, edits, "id"),
    \(d) rows_append(d, edits),
    \(d) tidyr::fill(d, job, pay, .direction = "downup"),
    \(d) tidyr::replace_na(d, list(job = 0, pay = 0)),
    \(d) tidyr::complete(select(d, g, car, job), g, car, fill = list(job = 9))
  )
  lapply(pipelines, expect_labels_like_dplyr)
})

test_that("a variable label stays with a replaced column and with a join's key", {
  pay <- tibble(id = structure(c(1, 2), label = "Person"), x = structure(3:4, label = "Pay"))
  expect_like_dplyr(pay, \(d) mutate(d, x = replace(x, id > 1, NA), y = as.vector(x)))
  expect_like_dplyr(pay, \(d) left_join(d, tibble(id = structure(2, label = "Other")), "id"))
})

test_that("labels that disagree warn at the verb, and combined labels are written to a file", {
  data <- mutate(survey(), other = haven::labelled(w, c(no = 1)))
  stacked <- \(d) select(tidyr::pivot_longer(d, c(job, other)), value)
  expect_warning(lazy <- stacked(as_keyplyr(data)), class = "keyplyr_warning_labels")
  path <- withr::local_tempfile(fileext = ".parquet")
  expect_identical(collect(sink_parquet(lazy, path)), suppressWarnings(stacked(data)))
})

test_that("fill() refuses a data frame column, whose missing rows it can't tell", {
  need("tidyr")
  lazy <- as_keyplyr(tibble(both = tibble(a = c(1, NA))))
  expect_error(tidyr::fill(lazy, both), class = "keyplyr_error_unsupported")
})

test_that("haven's ways to drop labels and codes work on a table, and on a column", {
  need("haven")
  data <- tibble(
    id = c(1, 1, 2, 2), plain = structure(1:4, label = "Plain", format.stata = "%9.0g"),
    code = haven::labelled_spss(c(1, 2, 9, NA), c(yes = 1, unsure = 9), 9, label = "Code")
  )
  calls <- list(
    haven::zap_missing, haven::zap_labels, haven::zap_label, haven::zap_formats, haven::as_factor,
    \(d) haven::zap_labels(d, user_na = TRUE), \(d) mutate(ungroup(d), haven::zap_labels(code))
  )
  for (call in calls) expect_like_dplyr(data, \(d) call(group_by(d, id)))
})
