need("readr")

layout <- readr::fwf_widths(c(2, 5, 5), c("id", "firm", "gross"))
read_fixed <- function(content, ..., positions = layout, eol = "\n") {
  collect(scan_fwf(local_csv(content, eol, ".txt"), positions, ...))
}

random_fields <- function(rows) {
  word <- function(...) paste(sample(c(letters, "\u00f8", "\"", ","), sample(6, 1)), collapse = "")
  makers <- list(
    i = function() sample(-999:99999, rows, TRUE),
    d = function() sprintf("%.2f", stats::rnorm(rows, 0, 500)),
    D = function() format(as.Date("2020-01-01") + sample(999, rows, TRUE)),
    l = function() sample(c("TRUE", "FALSE"), rows, TRUE),
    c = function() paste0("w", vapply(seq_len(rows), word, "")),
    c = function() sprintf("%06d", sample(9999, rows, TRUE))
  )
  chosen <- makers[sample(length(makers), sample(2:6, 1), TRUE)]
  fields <- lapply(chosen, function(make) as.character(make()))
  gaps <- function(x) replace(x, c(FALSE, stats::runif(rows - 1) < 0.2), "")
  c(fields[1], lapply(fields[-1], gaps))
}

test_that("random files give what readr gives", {
  for (seed in 1:24) {
    withr::local_seed(seed)
    fields <- random_fields(sample(c(2, 30, 200), 1))
    encoding <- sample(c("UTF-8", "latin1"), 1)
    size <- function(x) nchar(x, if (encoding == "UTF-8") "bytes" else "chars")
    widths <- vapply(fields, function(x) max(size(x)) + sample(0:2, 1), 0, USE.NAMES = FALSE)
    pad <- function(x, width) {
      blanks <- strrep(" ", width - size(x))
      if (stats::runif(1) < 0.5) paste0(x, blanks) else paste0(blanks, x)
    }
    lines <- do.call(paste0, unname(Map(pad, fields, widths)))
    is_trimmed <- seed %% 3 == 0
    lines <- if (is_trimmed) trimws(lines, "right") else lines
    path <- local_csv(csv_bytes(lines, sample(c("\n", "\r\n"), 1), encoding), fileext = ".txt")
    positions <- readr::fwf_widths(widths)
    expected <- readr::read_fwf(
      path, positions, paste(names(fields), collapse = ""),
      locale = readr::locale(encoding = encoding), progress = FALSE
    )
    expected <- as_tibble(lapply(expected, identity))
    table <- suppressMessages(
      scan_fwf(path, positions, unit = if (is_trimmed) "bytes", fill = if (is_trimmed) TRUE)
    )
    some <- sample(names(expected), 2)
    for (variant in engine_variants[c(1, 3)]) {
      rlang::inject(with_engine(!!!variant, code = {
        expect_same_table(collect(table), expected, info = seed)
        expect_same_table(collect(select(table, all_of(some))), expected[some], info = seed)
        expect_identical(pull(count(table)), nrow(expected))
      }))
    }
  }
})

test_that("columns may overlap, leave gaps, repeat a name or take the rest of the line", {
  positions <- readr::fwf_positions(c(4, 1, 1, 7), c(5, 2, 1, NA), c("b", "a", "a", "rest"))
  expect_message(
    table <- read_fixed(c("12-ab-long text", "34-  -x", "56"), positions = positions),
    class = "keyplyr_message_names"
  )
  expect_identical(table, tibble(
    b = c("ab", NA, NA), a...2 = c(12L, 34L, 56L), a...3 = c(1L, 3L, 5L),
    rest = c("long text", "x", NA)
  ))
  path <- local_csv(c("ab  12", "cd 345"), fileext = ".dat")
  expect_identical(pull(scan_fwf(path, readr::fwf_empty(path))), c(12L, 345L))
})

test_that("the arguments that it shares with scan_csv() apply", {
  table <- read_fixed(
    c("Title", "01 a  2107020010,5", "02 ?  210705    -9", "", "2 rows"),
    positions = readr::fwf_widths(c(2, 4, 6, 6), c("id", "firm", "paid", "gross")),
    types = c(gross = "double"), date_format = c(paid = "%y%m%d"), decimal_mark = ",",
    skip = 1, skip_end = 1, na = c("-9", " ?  "), trim_ws = FALSE, skip_empty_rows = FALSE
  )
  expect_identical(table, tibble(
    id = c("01", "02", NA), firm = c(" a  ", NA, NA),
    paid = as.Date(c("2021-07-02", "2021-07-05", NA)), gross = c(10.5, NA, NA)
  ))
})

test_that("every encoding, line end and compression gives the same rows", {
  lines <- c("01\u00c6r\u00f8   10.5", "02b        7")
  expected <- tibble(id = c("01", "02"), firm = c("\u00c6r\u00f8", "b"), gross = c(10.5, 7))
  files <- list(
    csv_bytes(lines), csv_bytes(lines, "\r"), head(csv_bytes(lines), -1),
    csv_bytes(c(paste0("\ufeff", lines[[1]]), lines[[2]], "")), csv_bytes(lines, "\n", "UTF-16LE"),
    c(csv_bytes(lines, "\r\n"), as.raw(26)), gzip_bytes(csv_bytes(lines)),
    csv_bytes(sub("  ", "", lines[[1]]) |> c(lines[[2]]))
  )
  for (bytes in files) expect_identical(read_fixed(bytes), expected)
  zip <- local_zip(a.dat = lines[[1]], b.txt = lines[[2]], README.txt = "Notes on the layout")
  expect_identical(collect(scan_fwf(zip, layout)), expected)
  japanese <- csv_bytes(c("01\u65e5\u672c  10.5", "02\uff76\uff85       7"), "\n", "SJIS")
  expected$firm <- c("\u65e5\u672c", "\uff76\uff85")
  expect_identical(read_fixed(japanese, encoding = "Shift_JIS"), expected)
})

test_that("where bytes and characters give other values, the user must say which", {
  lines <- c("01\u00e9abc12", "02b")
  expect_error(read_fixed(lines), "Line 1 .*`unit", class = "keyplyr_error_argument")
  expect_identical(read_fixed(lines, unit = "bytes")$gross, c(12L, NA))
  expect_identical(read_fixed(lines, unit = "characters")$gross, c(2L, NA))
  expect_identical(read_fixed(c("01\u00e9      12", "02b"))$gross, c(12L, NA))
  expect_error(read_fixed("01abcd\u00e9", unit = "bytes"), "within a character")
})

test_that("a line's length shows damage", {
  lines <- sprintf("%02d%-5s%5d", 1:300 %% 100, "firm", 1001:1300)
  expect_damage <- function(content, line, ...) {
    read <- function() suppressWarnings(read_fixed(content, ...))
    expect_error(read(), paste("Line", line), class = "keyplyr_error_corrupt")
  }
  for (rows in c(1, 2, 5, 300)) expect_damage(head(csv_bytes(lines[1:rows]), -2), rows)
  expect_damage(replace(lines, 150, "50firm  115"), 150)
  expect_damage(replace(lines, 150, strrep(lines[[150]], 2)), 150)
  expect_damage(c(lines, "TRL300"), 301)
  expect_damage(c(lines[1:2], "03firm", lines[4]), 3, fill = FALSE)
  expect_identical(read_fixed(head(csv_bytes(lines), -2), fill = TRUE)$gross[[300]], 130L)
  harmless <- replace(lines, 150:151, c("50firms", paste0(lines[[151]], "  ")))
  expect_identical(read_fixed(harmless)$gross, replace(1001:1300, 150, NA))

  expect_uneven <- function(code) {
    expect_warning(suppressMessages(code), class = "keyplyr_warning_uneven_lines")
  }
  expect_uneven(read_fixed(c("Pay", lines[1:5])))
  expect_uneven(read_fixed(c("id firm gross", lines[1])))
  expect_uneven(read_fixed(c(lines[1:5], "TRL5")))
  expect_uneven(read_fixed(paste(lines[1:5], collapse = "")))
  expect_uneven(scan_fwf(local_csv_folder(a.txt = lines, b.txt = paste0(0, lines)), layout))
  expect_message(read_fixed(c(lines[1:2], "   ")), class = "keyplyr_message_empty_rows")
})

test_that("each path may have its own layout", {
  folder <- local_csv_folder(
    "year=2020/a.txt" = "01firm    10", "year=2020/README.txt" = "Notes",
    "year=2021/a.txt" = "  2.5002M", "year=2021/empty.txt" = raw()
  )
  later <- readr::fwf_widths(c(5, 3, 1), c("GROSS", "id", "sex"))
  paths <- file.path(folder, c("year=2021", "year=2020"))
  expect_identical(
    collect(suppressMessages(scan_fwf(paths, list(later, layout)))),
    tibble(
      id = c("01", "002"), firm = c("firm", NA), gross = c(10, 2.5), sex = c(NA, "M"),
      year = 2020:2021
    )
  )
  expect_error(scan_fwf(c(folder, paths[[1]]), list(layout, later)), "two layouts")
  expect_named(suppressMessages(read_fixed(raw())), c("id", "firm", "gross"))
})

test_that("a sorted file streams, in ranges for any number of threads", {
  data <- tibble(id = rep(1:500, each = 8), firm = "a", gross = 1:4000)
  path <- local_csv(sprintf("%3d%-5s%5d", data$id, data$firm, data$gross), fileext = ".txt")
  table <- scan_fwf(path, readr::fwf_widths(c(3, 5, 5), names(data)))
  change <- function(x) mutate(x, change = gross - lag(gross), .by = id)
  for (threads in c(2, 16)) {
    result <- with_engine(collect(change(table)), 16, threads, memory = 4000)
    expect_same_table(result, change(data))
    expect_identical(last_run()$strategy, "stream")
    # Each split reads one part again.
    expect_gt(last_run()$rows_read, 4000 + 250 * min(threads - 1, 8))
  }
})

test_that("new files are refreshed, and a new layout is a full run", {
  folder <- local_csv_folder(a.txt = c("01a       10", "02b       20"))
  result <- withr::local_tempfile()
  total <- function(positions) summarise(scan_fwf(folder, positions), x = sum(gross), .by = id)
  expect_refresh(total(layout), result, "full")
  writeLines(c("01a        5", "03b        1"), file.path(folder, "b.txt"))
  expect_refresh(total(layout), result, "increment")
  refresh_parquet(total(mutate(layout, begin = c(0, 2, 11))), result)
  expect_equal(pull(scan_parquet(result), x), c(5, 0, 1))
})

test_that("a layout is checked", {
  path <- local_csv("01a")
  bad <- list(
    c(2, 5), list(layout, layout), layout[0, ], mutate(layout, begin = begin - 1),
    mutate(layout, end = begin), mutate(layout, end = end + 0.5), mutate(layout, begin = NA),
    mutate(layout, end = Inf), mutate(layout, begin = "1")
  )
  for (positions in bad) expect_error(scan_fwf(path, positions), class = "keyplyr_error_argument")
  expect_error(scan_fwf(path), class = "keyplyr_error_argument")
  expect_error(scan_fwf(path, layout, unit = "words"), class = "keyplyr_error_argument")
  expect_error(scan_fwf(path, layout, delim = ","), class = "keyplyr_error_argument")
})
