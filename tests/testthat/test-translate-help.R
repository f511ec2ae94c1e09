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

# The names in the sections whose titles match.
listed_under <- function(title) {
  is_wanted <- function(part) {
    attr(part, "Rd_tag") == "\\section" && grepl(title, paste(unlist(part[[1]]), collapse = ""))
  }
  sub("()", "", code_in(Filter(is_wanted, unclass(help_page()))), fixed = TRUE)
}

test_that("the help page's sections of functions list exactly those that are translated", {
  expect_setequal(listed_under("functions$"), names(translations()))
})

test_that("the help page lists exactly the generics that work on a lazy table", {
  need("tidyr")
  withr::local_package("tidyr")
  methods <- attr(utils::.S3methods(class = "keyplyr_tbl"), "info")$generic
  refused <- sub(".*::", "", unlist(refused_verbs))
  no_verbs <- c(
    "$", "$<-", "[", "[<-", "[[", "[[<-", "as_arrow_table", "as_nanoarrow_array_stream",
    "as_record_batch_reader", "dim", "dimnames", "format", "fortify", "group_by_drop_default",
    "group_vars", "groups", "length", "names", "names<-", "print", "str", "tbl_ptype", "tbl_vars",
    "vec_proxy", "as_factor", zappers
  )
  expect_setequal(listed_under("^Verbs of dplyr"), setdiff(methods, c(refused, no_verbs)))
})

test_that("the help page lists exactly keyplyr's own verbs", {
  verbs <- setdiff(getNamespaceExports("keyplyr"), names(translations()))
  expect_setequal(listed_under("^Verbs of keyplyr"), verbs)
})

test_that("no function has two translations", {
  expect_identical(anyDuplicated(names(translations())), 0L)
})
