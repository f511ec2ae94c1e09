tagged_answers <- function() {
  need("haven")
  gaps <- c(haven::tagged_na("a", "z"), NA)
  tibble(
    row = 1:12, id = rep(1:4, each = 3),
    x = c(1.5, gaps[1], 2, gaps, NaN, 4, 2, gaps[c(2, 2)], 1.5),
    y = c(gaps, 1:6, gaps)
  )
}

test_that("tags come back from the engine and from parquet, where other readers see nulls", {
  need("duckdb", "arrow", "nanoparquet")
  answers <- tagged_answers()
  answers$only <- haven::tagged_na(rep(c("a", "b"), 6))
  answers$late <- c(rep(NA, 6), answers$only[1:3], 1:3)
  answers$labelled <- haven::labelled(answers$y, c(No = 1, Refused = haven::tagged_na("a")))
  answers$time <- hms::new_hms(answers$y)
  for (variant in engine_variants) {
    rlang::inject(with_engine(!!!variant, code = {
      expect_same_columns(via_engine(answers), answers)
      expect_same_columns(via_file(answers), answers)
    }))
  }
  path <- written(answers)
  expect_same_columns(collect(filter(scan_parquet(path), row > 4)), answers[5:12, ])
  codes <- c(NA, 99)
  expect_identical(pull(filter(scan_parquet(path), x %in% codes), row), which(answers$x %in% codes))
  copy <- withr::local_tempfile(fileext = ".parquet")
  duckdb_copy(sprintf("SELECT x FROM '%s'", path), copy)
  plain <- list(x = replace(answers$x, haven::is_tagged_na(answers$x), NA))
  expect_same_columns(collect(scan_parquet(copy)), plain)
  expect_same_columns(arrow::read_parquet(path)["x"], plain)
  expect_identical(is.na(nanoparquet::read_parquet(path)$x), is.na(answers$x))
})

test_that("tags are kept where a page is read in part", {
  need("haven")
  withr::local_seed(1)
  many <- tibble(row = 1:50000, x = sample(c(1, NA, haven::tagged_na(letters)), 50000, TRUE))
  lazy <- scan_parquet(written(many))
  expect_same_columns(with_engine(collect(lazy), batch_rows = 777), many)
  expect_same_columns(collect(filter(lazy, row > 30123)), filter(many, row > 30123))
})

test_that("verbs that move values keep their tags", {
  answers <- tagged_answers()
  local_r()
  pipelines <- list(
    \(d) arrange(filter(d, row != 2), desc(x)),
    \(d) mutate(d, a = lag(x), b = first(x), c = nth(y, 2), .by = id),
    \(d) mutate(d, a = if_else(id > 2, x, y), b = case_when(id == 1 ~ NA, id < 4 ~ x), c = x + 1),
    \(d) mutate(d, a = if_else(id > 2, haven::tagged_na("k"), x), b = haven::na_tag(x)),
    \(d) filter(d, haven::is_tagged_na(x, "z")),
    \(d) arrange(left_join(d, select(filter(d, row %in% 2:5), row, z = x), "row"), row),
    \(d) tidyr::pivot_longer(d, c(x, y)),
    \(d) union_all(d, d),
    \(d) mutate(d, a = haven::zap_missing(haven::labelled(x)))
  )
  for (pipeline in pipelines) {
    for (variant in engine_variants[c(1, 3)]) {
      query <- quietly(pipeline(as_keyplyr(answers)))
      actual <- rlang::inject(with_engine(quietly(collect(query)), !!!variant))
      expect_same_columns(actual, pipeline(answers), deparse1(pipeline))
    }
  }
})

test_that("a tagged value is NA, and not NaN", {
  answers <- tagged_answers()
  expect_like_dplyr(answers, \(d) {
    mutate(d,
      a = is.na(x), b = is.nan(x), c = x %in% c(NA, 4), d = x %in% c(NaN, 2),
      e = match(x, c(NaN, NA)),
      f = as.character(x), g = paste(x), h = sprintf("%.1f", x), i = coalesce(x, y, 0), j = x > 1,
      k = na_if(x, NaN), l = as.integer(y), m = x %in% haven::tagged_na("b"),
      n = as.character(as.Date(y)), o = as.logical(x), p = case_match(x, NA ~ 1, .default = 2)
    )
  })
  expect_like_dplyr(answers, \(d) {
    mutate(d,
      a = round(y), b = round(y, 1), c = signif(y, 2), d = sign(y), e = abs(-y), f = sqrt(y),
      g = log(y), h = exp(y), i = y %% 2, j = y %/% 2, k = y^2, l = floor(y), m = pmin(y, 3),
      n = pmax(3, y), o = 2^y, p = log(y, 2), q = trunc(y), r = cos(y), s = round(1.25, y),
      t = 7 %% y, u = log1p(y), v = y * y / 2
    )
  })
  expect_like_dplyr(answers, \(d) {
    summarise(d,
      a = sum(y), b = mean(y), c = max(y), d = median(y), e = sd(y), f = n_distinct(x), g = prod(y),
      h = mean(x, na.rm = TRUE), i = min(x), j = weighted.mean(y, row), .by = id
    )
  })
  expect_like_dplyr(answers, \(d) {
    mutate(d, a = cumsum(y), b = cummax(y), c = min_rank(y), .by = id)
  })
  expect_like_dplyr(answers, \(d) count(group_by(d, x)))
  expect_like_dplyr(answers, \(d) arrange(distinct(d, y), y))
  expect_like_dplyr(answers, \(d) {
    arrange(inner_join(d, tibble(y = c(NA, 2), z = 1:2), "y", na_matches = "na"), row)
  })
  path <- withr::local_tempfile(fileext = ".csv")
  sink_csv(as_keyplyr(answers[4:7, "x"]), path, na = "none")
  expect_identical(readLines(path), c("x", "none", "none", "none", "NaN"))
  stream <- nanoarrow::as_nanoarrow_array_stream(as_keyplyr(answers["y"]))
  expect_identical(stream$get_next()$children$y$null_count, 6L)
})

test_that("haven's functions tell one tag from another", {
  need("haven")
  tag <- haven::tagged_na
  labels <- c(Yes = 1, Refused = tag("a"), Unasked = tag("z"))
  columns <- list(
    c(1, tag("a", "z", "k"), NA, 2), c(NA, tag("z", "a"), 1, NaN, 1), c(tag("z", "k"), NA, 1:3),
    c(1, 1, 1, 1, 1, 1)
  )
  for (values in columns) {
    answers <- tibble(id = rep(1:2, each = 3), x = haven::labelled(values, labels), y = values)
    pipelines <- list(
      haven::as_factor, haven::zap_missing, haven::zap_labels,
      \(d) mutate(d, a = haven::as_factor(x, "labels"), b = haven::as_factor(x, "both")),
      \(d) mutate(d, a = haven::as_factor(x, "values")),
      \(d) mutate(d, a = as.character(haven::as_factor(x, "labels")), .by = id),
      \(d) mutate(d, a = haven::as_factor(x), .by = id),
      \(d) mutate(d, a = haven::na_tag(x), b = haven::is_tagged_na(y), c = haven::na_tag(lag(y))),
      \(d) filter(d, !haven::is_tagged_na(x, "z"))
    )
    for (lazy in list(as_keyplyr(answers), scan_parquet(written(answers)))) {
      for (pipeline in pipelines) {
        expect_same_columns(collect(pipeline(lazy)), pipeline(answers), deparse1(pipeline))
      }
    }
  }
})

test_that("labels of different tags are merged apart", {
  need("haven")
  part <- function(tag) {
    value <- haven::tagged_na(tag)
    as_keyplyr(tibble(x = haven::labelled(value, stats::setNames(value, toupper(tag)))))
  }
  expect_no_warning(both <- pull(union_all(part("a"), part("b"))))
  expect_identical(haven::na_tag(attr(both, "labels")), c("a", "b"))
  expect_identical(as.character(haven::as_factor(both)), c("A", "B"))
})

test_that("a date-time, and a date in a file, lose their tags with a warning", {
  answers <- tagged_answers()
  days <- tibble(day = .Date(answers$y))
  expect_same_columns(via_engine(days), days)
  expect_warning(stored <- via_file(days), class = "keyplyr_warning_tags")
  expect_identical(is.na(stored$day), is.na(days$day))
  instants <- tibble(at = .POSIXct(answers$y, "UTC"))
  expect_warning(as_keyplyr(instants), class = "keyplyr_warning_tags")
  path <- local_statistical(instants, statistical_kinds()$stata)
  expect_warning(read <- pull(scan_stata(path)), class = "keyplyr_warning_tags")
  expect_identical(is.na(read), is.na(instants$at))
})

# The fixture stands for the files that users have, so it is never written again.
test_that("tags of version 1 are read", {
  need("haven")
  x <- pull(scan_parquet(test_path("fixtures", "tags-v1.parquet")), x)
  expect_identical(haven::na_tag(x), c(NA, "a", NA, NA, "z"))
  expect_identical(is.nan(x), c(FALSE, FALSE, FALSE, TRUE, FALSE))
  expect_identical(x[[1]], 1.5)
})
