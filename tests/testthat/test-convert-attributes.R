serialized <- function(x, ...) {
  rawToChar(serialize(x, NULL, ascii = TRUE, ...))
}

test_that("plain data is read as unserialize() reads it", {
  latin1 <- iconv("\u00e9", "UTF-8", "latin1")
  x <- list(
    text = c("", NA, "NA", "-1", "a b\t\"c\"\\\\n\n?'", "\u5b57\u00e9", latin1, ""),
    numbers = c(a = 1.5, b = NA, c = NaN, d = -Inf),
    compact = list(1:10, as.character(1:3), sort(c(2, 1)), as.double(1:3)),
    others = list(NULL, c(TRUE, NA), as.raw(c(0, 255)), character(), factor("a"), ""),
    last = ""
  )
  for (version in 2:3) {
    expect_identical(read_serialized(serialized(x, version = version)), x)
  }
  exact <- list(a = c(0.1 + 0.2, 1 / 3, 1e300, -1e-300))
  expect_identical(decode_attributes(encode_attributes(exact)), exact)
})

test_that("code is never read", {
  holder <- new.env()
  delayedAssign("promise", stop("ran"), assign.env = holder)
  for (code in list(holder, mean, quote(stop("ran")), asNamespace("utils"))) {
    expect_null(read_serialized(serialized(list(label = code))))
  }
})

test_that("value labels are gathered from every file, as bind_rows() gathers them", {
  need("haven")
  waves <- list(
    a = tibble(q = haven::labelled(1L, c(yes = 1L), label = "Works"), s = "x"),
    b = tibble(q = haven::labelled(2.5, c(yes = 1, no = 2.5)), s = haven::labelled("y")),
    c = tibble(q = haven::labelled(9L, c(refused = 9L)), s = haven::labelled("z", c(Z = "z")))
  )
  expected <- bind_rows(waves)
  folder <- local_parquet_folder(!!!waves)
  expect_equal(expect_silent(read_whole(folder)), expected)
  sink_parquet(as_keyplyr(waves$c), file.path(folder, "c.parquet"), overwrite = TRUE)
  expect_equal(expect_silent(read_whole(folder)), expected)

  plain <- function(...) tibble(q = structure(1, labels = c(...)))
  folder <- local_parquet_folder(a = plain(yes = 1), b = plain(no = 2))
  expect_identical(attr(read_whole(folder)$q, "labels"), c(yes = 1, no = 2))
})

test_that("labels that conflict warn, and are combined as vctrs would", {
  need("haven")
  first <- haven::labelled_spss(1, c(yes = 1), na_values = 99)
  others <- list(
    haven::labelled_spss(1, c(no = 1), na_values = 99),
    haven::labelled_spss(1, c(yes = 2), na_values = 99),
    haven::labelled_spss(1, c(yes = 1), na_values = 98),
    haven::labelled(1, c(yes = 1))
  )
  for (other in others) {
    folder <- local_parquet_folder(a = tibble(q = first), b = tibble(q = other))
    expect_warning(q <- read_whole(folder)$q, "`q`", class = "keyplyr_warning_labels")
    expect_identical(as.character(haven::as_factor(q)), c("yes", "yes"))
    expect_identical(q, suppressWarnings(vctrs::vec_c(first, other)))
  }
})

test_that("labels that arrow wrote are restored, and its groups are not", {
  need("arrow")
  need("haven")
  many <- rlang::set_names(1:9000, paste("Occupation", 1:9000))
  for (labels in list(many[1:2], many)) {
    df <- tibble::tibble(
      id = structure(c("b", "a"), label = "Person", labels = labels),
      job = haven::labelled(1:2, labels, label = "Job")
    )
    path <- withr::local_tempfile(fileext = ".parquet")
    arrow::write_parquet(dplyr::group_by(df, id), path)
    expect_identical(dplyr::collect(scan_parquet(path)), df)
    expect_identical(via_engine(arrow::as_arrow_table(df)), df)
  }
})
