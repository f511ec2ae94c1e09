random_selection <- function(names, depth = 2L) {
  some <- function() {
    terms <- replicate(sample(0:3, 1, prob = c(1, 6, 6, 4)), part(), simplify = FALSE)
    set_names(terms, sample(c("", "new", names[[1]]), length(terms), TRUE, c(12, 2, 1)))
  }
  part <- function() random_selection(names, depth - 1L)
  forms <- c(symbol = 8, string = 2, everything = 1, c = 8, "-" = 4, "!" = 2, ":" = 2, quosure = 2)
  if (depth == 0L) {
    forms <- forms[1:3]
  }
  name <- sample(c(rep(names, 5), "absent"), 1)
  form <- sample(names(forms), 1, prob = forms)
  switch(form,
    symbol = sym(name),
    string = name,
    everything = quote(tidyselect::everything()),
    c = call2("c", !!!some()),
    ":" = call2(":", part(), part()),
    quosure = as_quosure(part(), base_env()),
    call2(form, part())
  )
}

test_that("a selection that tidyselect isn't asked about is what it would give", {
  withr::local_seed(1)
  data <- tibble::tibble(a = 1, c = 2, `b b` = 3, everything = 4)
  codes <- unique(replicate(2500, random_selection(names(data), sample(3, 1)), simplify = FALSE))
  may_rename <- sample(c(TRUE, FALSE), length(codes), TRUE)
  found <- Map(plain_selection, codes, list(names(data)), may_rename)
  is_plain <- lengths(found) > 0L
  expect_gt(sum(is_plain), 200)
  expected <- Map(
    function(code, may) tidyselect::eval_select(code, data, allow_rename = may),
    codes[is_plain], may_rename[is_plain]
  )
  expect_identical(found[is_plain], expected)
})

test_that("columns are renamed as dplyr renames them", {
  data <- tibble::tibble(a = 1, b = 2, c = 3)
  expect_like_dplyr(data, \(d) rename(d, z = c, y = "a"))
  expect_like_dplyr(data, \(d) rename(d, a = b, b = a))
  expect_like_dplyr(data, \(d) rename(d, z = a:b))
  expect_error(rename(as_keyplyr(data), a = b), class = "keyplyr_error_column")
  expect_error(rename(as_keyplyr(data), a), class = "keyplyr_error_column")
})
