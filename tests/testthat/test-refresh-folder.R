flip_byte <- function(file, share) {
  bytes <- readBin(file, "raw", file.size(file))
  at <- ceiling(share * length(bytes))
  bytes[[at]] <- xor(bytes[[at]], as.raw(1))
  writeBin(bytes, file)
}

test_that("whatever is missing or damaged in the folder, the next refresh is full and right", {
  place <- local_months(1:2)
  pipeline <- function() ungroup(running_pay(scan_parquet(place$pay)))
  refresh_parquet(pipeline(), place$result)
  inside <- function(pattern) list.files(place$result, pattern, recursive = TRUE, full.names = TRUE)
  damages <- alist(
    unlink(file.path(place$result, "_keyplyr", "states"), recursive = TRUE),
    unlink(inside("held$")),
    lapply(inside("held$"), flip_byte, 0.02),
    lapply(inside("held$"), flip_byte, 0.9),
    flip_byte(inside("^record"), 0.5),
    flip_byte(inside("^manifest"), 0.5),
    unlink(inside("^manifest")),
    unlink(inside("parquet$")[[1]])
  )
  for (at in seq_along(damages)) {
    eval(damages[[at]])
    write_month(pay_month(at + 2), place$pay)
    expect_no_warning(expect_refresh(pipeline(), place$result, "full", "missing or damaged"))
  }
  expect_others_see(place$result, collect(pipeline()))
  expect_identical(nrow(table_history(place$result)), 1L)
})

test_that("a folder that a refresh didn't make is refused, and left as it is", {
  place <- local_months(1)
  x <- scan_parquet(place$pay)
  other <- function(name) file.path(dirname(place$pay), name)
  sink_parquet(x, other("sunk"))
  sink_parquet(x, other("one.parquet"))
  cluster_parquet(x, other("clustered"), by = id)
  before <- folder_state(dirname(place$pay))
  for (name in c("sunk", "one.parquet", "clustered", "pay")) {
    expect_error(refresh_parquet(x, other(name)), class = "keyplyr_error_exists")
  }
  expect_error(refresh_parquet(x, other("no/such")), class = "keyplyr_error_io")
  expect_error(refresh_parquet(x, place$result, overwrite = TRUE), class = "keyplyr_error_argument")
  expect_error(refresh_parquet(mtcars, place$result), class = "keyplyr_error_argument")
  expect_error(refresh_parquet(x, NA), class = "keyplyr_error_argument")
  expect_identical(folder_state(dirname(place$pay)), before)
})

test_that("only a refresh changes a result, and never from its own files", {
  place <- local_months(1)
  result <- refresh_parquet(scan_parquet(place$pay), place$result)
  before <- folder_state(place$result)
  refused <- alist(
    append_parquet(pay_month(2), place$result), delete_rows(place$result, TRUE),
    recluster(place$result), restore_version(place$result, 1), refresh_parquet(result, place$result)
  )
  for (call in refused) expect_error(eval(call), class = "keyplyr_error_argument")
  x <- scan_parquet(place$pay)
  expect_error(sink_parquet(x, place$result, overwrite = TRUE), class = "keyplyr_error")
  expect_identical(folder_state(place$result), before)
})

test_that("a private folder stays private, with the states inside it", {
  skip_on_os("windows")
  place <- local_months(1:2)
  dir.create(place$result, mode = "0700")
  refresh_parquet(running_pay(scan_parquet(place$pay)), place$result)
  expect_identical(format(file.mode(place$result)), "700")
  beside <- list.files(dirname(place$pay), all.files = TRUE, no.. = TRUE)
  expect_identical(beside, c("pay", "result"))
})

test_that("a damaged result is mended though no input has changed", {
  place <- local_months(1:2)
  write_month(tibble::tibble(id = "p", pay = stats::runif(60000)), place$pay, 3)
  x <- quietly(scan_parquet(place$pay))
  refresh_parquet(x, place$result)
  for (share in c(0.01, 0.5, 0.999)) {
    files <- file.path(place$result, live_files(place$result))
    file <- files[[which.max(file.size(files))]]
    Sys.setFileTime(file, Sys.time() - 100)
    expect_refresh(x, place$result, "current")
    flip_byte(file, share)
    expect_refresh(x, place$result, "full", "A file of the result")
  }
})

test_that("a first refresh is refused where its query would next find it", {
  place <- local_months(1)
  dir.create(file.path(place$pay, "2021"))
  file.rename(month_file(place$pay, 1), month_file(file.path(place$pay, "2021"), 1))
  refresh <- function(input, out) {
    withr::defer(unlink(file.path(place$pay, out), recursive = TRUE))
    nrow(refresh_parquet(scan_parquet(file.path(place$pay, input)), file.path(place$pay, out)))
  }
  for (input in c("", "*", "*/*.parquet", "**/*.parquet", "2021/..")) {
    expect_error(refresh(input, "out"), "its own result", class = "keyplyr_error_argument")
    expect_identical(refresh(input, "_out"), 12L)
  }
  for (input in c("2021", "20*", "*/pay-*.parquet", "2021/pay-1.parquet")) {
    expect_identical(refresh(input, "out"), 12L)
  }
})

test_that("only their owner can read the states", {
  skip_on_os("windows")
  place <- local_months(1:2)
  refresh_parquet(summarise(scan_parquet(place$pay), n = n_distinct(id)), place$result)
  states <- file.path(place$result, "_keyplyr", "states")
  expect_identical(as.integer(file.mode(states) & "007"), 0L)
  expect_setequal(as.integer(file.mode(dir(states, full.names = TRUE)) & "077"), 0L)
})

test_that("rival refreshes take turns", {
  skip_on_os("windows")
  place <- local_months(1:2)
  pipeline <- function() ungroup(running_pay(scan_parquet(place$pay)))
  rival <- function(number) {
    refresh_parquet(pipeline(), place$result)
    last_run()$refresh
  }
  for (mode in c("full", "increment")) {
    modes <- unlist(in_forks(1:3, rival))
    expect_identical(sort(modes), c("current", "current", mode))
    expect_identical(collect(scan_parquet(place$result)), collect(pipeline()))
    write_month(pay_month(3), place$pay)
  }
})

# fixtures/refresh-v1 stands for the results that users have, so it is never written again. It is
# `refresh_1_steps()` of these months, after a full run on the first and an increment. Its record
# named the input's paths, and was left out.
refresh_1_month <- function(month) tibble::tibble(id = c("b", "a", NA), month, pay = month * 1:3)
refresh_1_steps <- function(x) mutate(x, total = cumsum(.data$pay), .by = "id")

test_that("a result of format version 1 opens whole, and is refreshed", {
  place <- local_months(integer())
  fixture <- test_path("fixtures", "refresh-v1")
  file.copy(fixture, dirname(place$pay), recursive = TRUE, copy.mode = FALSE)
  path <- file.path(dirname(place$pay), "refresh-v1")
  expected <- function(months) {
    arrange(refresh_1_steps(bind_rows(lapply(months, refresh_1_month))), id)
  }
  expect_identical(collect(scan_parquet(path)), expected(c(1, 2)))
  expect_output(explain(scan_parquet(path)), "Last refresh: increment")
  for (month in c(1, 2, 3)) write_month(refresh_1_month(month), place$pay, month)
  result <- refresh_parquet(refresh_1_steps(scan_parquet(place$pay)), path)
  expect_identical(collect(result), expected(c(1, 2, 3)))
})

test_that("a result of a newer format is read, and not changed", {
  place <- local_months(1)
  x <- scan_parquet(place$pay)
  refresh_parquet(x, place$result)
  file <- list.files(place$result, "^manifest", recursive = TRUE, full.names = TRUE)
  text <- sub(',"crc32":.*', "", readLines(file, warn = FALSE))
  text <- sub('"refresh":{"format_version":1', '"refresh":{"format_version":2', text, fixed = TRUE)
  # A gzip file ends with the CRC-32 of its contents.
  packed <- withr::local_tempfile()
  withr::with_connection(list(out = gzfile(packed, "wb")), writeBin(charToRaw(text), out))
  crc <- utils::tail(readBin(packed, "raw", file.size(packed)), 8)[1:4]
  cat(text, sprintf(',"crc32":%.0f}', sum(as.integer(crc) * 256^(0:3))), file = file, sep = "")
  before <- folder_state(place$result)
  expect_identical(collect(scan_parquet(place$result)), collect(x))
  expect_error(refresh_parquet(x, place$result), "version 2", class = "keyplyr_error_unsupported")
  expect_identical(folder_state(place$result), before)
})
