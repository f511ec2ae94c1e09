numbers <- tibble(
  x = c(0, -0, 1, -2.5, 0.125, 1234567.891, 1e-5, 1e5, 999999.5, Inf, -Inf, NaN, NA),
  i = c(0L, 1L, -1L, 7L, 42L, 255L, 1000L, -1234L, 100000L, 1234567L, 2147483647L, 9L, NA),
  s = iconv(awkward$text, "UTF-8", "ASCII", "?")
)

test_that("sprintf() writes as R does", {
  formats <- c("%f", "%8.2f", "%-9.0f|", "%+.1f", "% 08.3f", "%e", "%.2E", "%g", "%10.3g", "%.10G")
  expect_like_r(numbers, !!!lapply(formats, function(format) rlang::quo(sprintf(!!format, x))))
  expect_like_r(
    numbers,
    sprintf("%d", i), sprintf("%05d|%-5i|%+d", i, i, i), sprintf("%.3d", i),
    sprintf("%x %04X", i, i),
    sprintf("%03d", i / 1), sprintf("%d%%", i > 1), sprintf("%.1f", i), sprintf("%s-%s", x, i > 1),
    sprintf("%6s|%-6s|%.2s", s, s, s), sprintf("%2$s %1$d", i, s), sprintf("%s", as.Date(i %% 9))
  )
  expect_error(computed(numbers, sprintf("%d", x)), class = "keyplyr_error_value")
  expect_error(computed(numbers, sprintf("%d", s)), class = "keyplyr_error_type")
  expect_error(computed(numbers, sprintf("%99999d", i)), class = "keyplyr_error_limit")
  for (format in c("%*d", "%a", "%d %d", "%")) {
    expect_error(computed(numbers, sprintf(format, i)), class = "keyplyr_error_unsupported")
  }
})

test_that("formatC() writes as R does", {
  expect_like_r(
    numbers[-c(2, 10:12), ],
    formatC(i), formatC(i, width = 6, flag = "0"), formatC(i, big.mark = ","), formatC(x),
    formatC(x, format = "f", digits = 2, big.mark = ","), formatC(x, width = -9, format = "e"),
    formatC(i + 0.25, width = 4, format = "d", flag = "0"), formatC(x, digits = 8)
  )
  expect_like_r(numbers, formatC(x, width = 8, flag = "0"))
})

test_that("stringr pads, counts, splits and fills as it does in R", {
  need("stringr", "readr")
  withr::local_package("stringr")
  data <- tibble(
    s = c(
      awkward$text, "o'neil MC-X a_b 3rd", "a,b,,c", "$1,234.50 each", "-.5e2x", "No. 5", "1.2.3",
      "5-6", "1e"
    ),
    i = seq_along(s)
  )
  unit <- "kg"
  expect_like_r(
    data,
    str_pad(s, 5, pad = "0"), str_pad(s, 8, "both"), str_pad(i, 3, "right", "-"),
    str_count(s, "[aeiou]"),
    str_count(s, fixed(",")), str_split_i(s, ",", 2), str_split_i(s, " +", -1), word(s), word(s, 2),
    word(s, -1, sep = ","), str_like(s, "a%"), str_ilike(s, "_B"),
    str_like(s, "_1%.50%"),
    str_extract(s, "(t)(\\w+)", group = 2), str_match(s, "(a)(b)?")[, 3], str_replace_na(s),
    str_replace_all(s, c(a = "b", "b+" = "c")),
    as.character(str_glue("{s}: {i * 2}{unit} {{", "{n}}}", n = i)),
    as.vector(readr::parse_number(s))
  )
})
