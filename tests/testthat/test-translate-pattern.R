text <- tibble(x = c(
  "", "abc", "ABC", "ab", "a.b", "a b  c", "007-12", "x_1$", "a\nb", "abc\n", "[a]", "a\\b", "a-z",
  "abcabc", " pad ", "caf\u00e9", "2021-09-30T10", NA
))

patterns <- c(
  "a", "^a", "c$", "a.b", "a|ab", "(a|ab)(c|bc)?", "[a-c]+", "[^a-c]", "[]a]", "[a-]", "\\.",
  "\\d+", "\\D", "\\s+", "\\S+$", "\\W", "^0*", "b{1,2}", "a.*?c", "(?:ab)+", "(?i)b", "\\bb\\b",
  "[[:upper:]]", "[[:digit:][:space:]]", "[^[:alnum:]]", "[[:punct:]]", "\\$", "\\\\", "\u00e9",
  "^\\s+|\\s+$", "^$", "[.$]"
)

test_that("base R's patterns agree with R", {
  skip_if_not(l10n_info()[["UTF-8"]])
  ascii <- text[!grepl("\u00e9", text$x), ]
  for (p in patterns) {
    expect_like_r(text, grepl(!!p, x), sub(!!p, "<>", x), gsub(!!p, "_", x))
    expect_like_r(ascii, grepl(!!p, x, perl = TRUE), gsub(!!p, "_", x, perl = TRUE))
  }
  expect_like_r(
    text,
    grepl("a.", x, fixed = TRUE), grepl("b", x, ignore.case = TRUE), grepl("", x),
    grepl("\\W\\b", x), grepl("\\bb", x), sub("\\bb", "<>", x), gsub("\\bb", "_", x, perl = TRUE),
    gsub(".", "!", x, fixed = TRUE), gsub("[^0-9]*", "", x), sub("a", NA, x),
    sub("(\\d+)-(\\d+)", "\\2\\\\\\1$", x), sub("(a|ab)", "[\\1]", x), grepl("[\\.]", x),
    sub("(c$)", "[\\1]", x, perl = TRUE), gsub("[\\d\\s]", "", x, perl = TRUE)
  )
  expect_like_r(tibble(x = c(1.5, 100, NA)), grepl("^1", x), sub("1", "one", x))
})

test_that("stringr's patterns agree with stringr", {
  need("stringr")
  withr::local_package("stringr")
  for (p in setdiff(patterns, c("[]a]", "[a-]", "[.$]"))) {
    expect_like_r(text, str_detect(x, !!p), str_extract(x, !!p), str_replace_all(x, !!p, "_"))
  }
  expect_like_r(
    text,
    str_detect(x, "b", negate = TRUE), str_detect(x, fixed("a.")), str_detect(x, "[:alpha:]"),
    str_detect(x, regex("B", ignore_case = TRUE)), str_starts(x, "b|a"), str_starts(x, fixed("[")),
    str_ends(x, "c"), str_ends(x, fixed("c")), str_replace(x, "(a)(b)", "\\2\\0$1"),
    str_remove(x, "b"), str_remove_all(x, "\\s*"), str_replace_all(x, fixed("."), "-")
  )
})

test_that("a pattern that would mean something else fails at the verb", {
  data <- as_keyplyr(text)
  for (code in rlang::exprs(
    grepl("(a)\\1", x), grepl("a(?=b)", x, perl = TRUE), grepl("a++", x, perl = TRUE),
    grepl("(", x), grepl("[\\d]", x), grepl("\\Qa\\E", x, perl = TRUE), grepl(x, "a"),
    grepl(c("a", "b"), x), gsub("b*", "X", x), sub("(a)", "\\U\\1", x, perl = TRUE),
    sub(".*?b+", "", x), sub("a|", "", x), grepl("a$b", x, perl = TRUE),
    sub("a", "\\1", x), grepl("(a{1000}){1000}", x)
  )) {
    expect_error(mutate(data, y = !!code), class = "keyplyr_error_unsupported")
  }
})
