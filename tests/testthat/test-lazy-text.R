mixed_text <- function(rows = lazy_text_rows() + 7) {
  withr::local_seed(1)
  odd <- c(NA, "", "NA", "caf\u00e9", "\u4e2d\u6587 and more than twelve bytes", strrep("a", 11:13))
  c(odd, rep(sample(c(rep(odd, 500), paste0("id", 1:40000)), rows, TRUE), each = 2))[seq_len(rows)]
}

text <- mixed_text()
path <- withr::local_tempfile(fileext = ".parquet")
sink_parquet(as_keyplyr(tibble::tibble(x = text, n = seq_along(text))), path, row_group_rows = 9999)

waiting_text <- function() collect(scan_parquet(path))$x

waiting_bytes <- function() {
  gc()
  .Call(wrap__waiting_bytes)
}

test_that("the text of a large result waits until more than a few of its rows are read", {
  before <- waiting_bytes()
  rows <- collect(scan_parquet(path))
  held <- waiting_bytes()
  expect_gt(held, before)
  expect_identical(format(rows[1:20, ]), format(tibble::tibble(x = text[1:20], n = 1:20)))
  expect_identical(rows$x[[5]], text[[5]])
  expect_identical(waiting_bytes(), held)
  expect_identical(rows$x, text)
  expect_identical(waiting_bytes(), before)
})

test_that("text that waits behaves as an ordinary vector, before and after it is made", {
  last <- length(text)
  uses <- list(
    identity, length, rev, unique, nchar, is.na, anyNA, Encoding, factor, as.list,
    \(x) x[c(1:9, NA, 0, last, last + 1, 9999:10001)], \(x) x[c(2.9, NA, Inf, last, 2^40)],
    \(x) x[-1], \(x) x[0], \(x) x[c(TRUE, NA, FALSE)], \(x) c(x, x), \(x) paste(x, "!"),
    \(x) x == "caf\u00e9", \(x) match(c("", NA, "id7"), x), \(x) order(x, method = "radix"),
    \(x) vapply(seq_along(x), \(at) x[[at]], ""), \(x) replace(x, 2, "new"),
    \(x) `length<-`(x, 5), \(x) set_names(x, x), \(x) structure(x, label = "a")[3:4],
    \(x) vctrs::vec_chop(x, sizes = c(3, last - 3)), vctrs::vec_group_id,
    \(x) serialize(x, NULL), \(x) serialize(x, NULL, version = 2), duplicate
  )
  made <- waiting_text()
  expect_identical(made, text)
  for (use in uses) {
    expect_identical(use(waiting_text()), use(text))
    expect_identical(use(made), use(text))
  }
  expect_identical(made, text)
})

test_that("a copy is changed alone, and outlives its original", {
  original <- waiting_text()
  changed <- original
  copy <- duplicate(original)
  changed[[3]] <- "new"
  expect_identical(original, text)
  rm(original)
  gc()
  expect_identical(copy, text)
  expect_identical(changed, replace(text, 3, "new"))
})

test_that("strings that are read alone survive the garbage collector", {
  x <- waiting_text()
  gctorture(TRUE)
  found <- list(x[[4]], x[c(5, 100)], paste0(x[[6]], x[[101]]))
  gctorture(FALSE)
  expect_identical(found, list(text[[4]], text[c(5, 100)], paste0(text[[6]], text[[101]])))
})

test_that("data.table can change text that waits in place", {
  need("data.table")
  edited <- function(rows) {
    data.table::setDT(rows)
    data.table::set(rows, 2L, "x", "new")
    as.list(data.table::setorderv(rows, "x"))
  }
  plain <- tibble::tibble(x = duplicate(text), n = seq_along(text) + 0L)
  expect_identical(edited(collect(scan_parquet(path))), edited(plain))

  rows <- collect(scan_parquet(path))
  copy <- data.table::copy(rows)
  data.table::set(rows, 2L, "x", "new")
  expect_identical(rows$x, replace(text, 2, "new"))
  expect_identical(copy$x, text)
})

test_that("text that waits goes back to the engine without being made", {
  rows <- collect(scan_parquet(path))
  rows$other <- withr::with_options(list(keyplyr.internal = list(batch_rows = 777)), waiting_text())
  rows$made <- rev(text)
  held <- waiting_bytes()
  table <- as_keyplyr(rows)
  expect_identical(pull(tally(filter(table, x == other))), sum(!is.na(text)))
  expect_identical(waiting_bytes(), held)
  expected <- tibble::tibble(x = text, n = seq_along(text), other = text, made = rev(text))
  expect_identical(collect(table), expected)
})

test_that("text may wait in a list, in a data frame and under attributes", {
  rows <- tibble::tibble(
    labelled = structure(text, label = "Name"), list = as.list(text), frame = tibble::tibble(text)
  )
  expect_identical(collect(as_keyplyr(rows)), rows)
})

test_that("text that is no longer used is freed, though R's own memory is not short", {
  need("tidyr")
  query <- tidyr::uncount(select(scan_parquet(path), x), 40)
  held <- vapply(1:12, FUN.VALUE = 0, function(again) {
    collect(query)
    .Call(wrap__waiting_bytes)
  })
  expect_gt(sum(pmax(diff(held), 0)), 2^28)
  expect_lt(max(held), 2^28 + 2 * max(diff(held)))
})

test_that("a forked child reads text that waits, and sends its own to its parent", {
  skip_on_os("windows")
  x <- waiting_text()
  found <- in_forks(1:2, function(child) if (child == 1) rev(x) else waiting_text())
  expect_identical(found, list(rev(text), text))
  expect_identical(x, text)
})

test_that("text outlives the package and its library", {
  printed <- run_limited(limits = "true", bquote({
    read <- function() dplyr::collect(keyplyr::scan_parquet(.(path)))$x
    columns <- list(waits = read(), made = read(), dropped = read())
    expected <- c(columns$made, NULL)
    home <- find.package("keyplyr")
    unloadNamespace("keyplyr")
    library.dynam.unload("keyplyr", home)
    columns$dropped <- NULL
    invisible(gc())
    cat(identical(columns$waits, expected), identical(columns$made, expected), "")
    cat(identical(read(), expected))
  }))
  expect_identical(printed, "TRUE TRUE TRUE")
})
