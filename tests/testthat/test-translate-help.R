help_page <- function() {
  source <- test_path("..", "..", "man", "keyplyr-translations.Rd")
  if (file.exists(source)) {
    return(tools::parse_Rd(source))
  }
  tools::Rd_db("keyplyr")[["keyplyr-translations.Rd"]]
}

code_in <- function(rd) {
  if (isTRUE(attr(rd, "Rd_tag") %in% c("\\code", "\\verb"))) {
    return(paste(unlist(rd), collapse = ""))
  }
  if (is.list(rd)) unlist(lapply(rd, code_in))
}

test_that("the help page's sections of functions list exactly those that are translated", {
  is_list_of_functions <- function(part) {
    attr(part, "Rd_tag") == "\\section" && any(endsWith(unlist(part[[1]]), "functions"))
  }
  listed <- code_in(Filter(is_list_of_functions, unclass(help_page())))
  expect_setequal(sub("()", "", listed, fixed = TRUE), names(translations()))
})

test_that("no function has two translations", {
  expect_identical(anyDuplicated(names(translations())), 0L)
})
