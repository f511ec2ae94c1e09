text <- tibble(x = awkward$text)

test_that("pasting agrees with R", {
  pairs <- all_pairs(awkward$text)
  expect_like_r(pairs, paste0(x, y), paste(x, 1, y, sep = "_"), paste(x, NULL, NA))
  for (x in c(awkward, list(factor(awkward$text), awkward_times()))) {
    expect_like_r(tibble(x), paste0("<", x, ">"))
  }
})

test_that("cutting and measuring agree with R", {
  data <- cross_join(text, rename(all_pairs(c(-2L, 0L, 1L, 3L, 14L, NA)), from = x, to = y))
  expect_like_r(data, substr(x, from, to), substring(x, from))
  expect_like_r(text, substr(x, 2.9, 4), nchar(x), nzchar(x))
  expect_like_r(text[!is.na(text$x), ], nchar(x, "bytes"))
  expect_like_r(tibble(x = c(20210930, 1e5, 0.5)), substr(x, 1, 4), nchar(x))
  expect_like_r(tibble(x = awkward$date), substr(x, 1, 7))
})

test_that("case, trimming and affixes agree with R", {
  skip_if_not(l10n_info()[["UTF-8"]])
  expect_like_r(text, toupper(x), tolower(x), trimws(x), trimws(x, "l"), trimws(x, which = "right"))
  expect_like_r(tibble(x = factor(awkward$text)), toupper(x))
  pairs <- all_pairs(awkward$text)
  expect_like_r(pairs, startsWith(x, y), endsWith(x, y), startsWith(x, "th"), endsWith("ab", y))
})

test_that("stringr's twins agree with stringr", {
  need("stringr")
  withr::local_package("stringr")
  data <- cross_join(text, rename(all_pairs(c(-20L, -2L, 0L, 1L, 3L, NA)), from = x, to = y))
  expect_like_r(data, str_sub(x, from, to), str_sub(x, end = to), str_c(x, from, sep = "-"))
  expect_like_r(
    tibble(x = c(awkward$text, "stra\u00dfe", "\u00a0 two  words\n")),
    str_length(x), str_to_upper(x), str_to_lower(x), str_trim(x), str_trim(x, "left"), str_squish(x)
  )
})

test_that("work is right when a batch has too many distinct values to remember", {
  data <- tibble(x = c(sprintf("identifier-%d", c(1:6000, 1:100, 7, 7)), NA))
  expect_like_r(data, toupper(x), grepl("7$", x), x %in% data$x[1:10])
})
