# Row-wise expressions against R itself.

# The columns that expressions give on a lazy table.
engine_columns <- function(data, quos) {
  names(quos) <- paste0(".result", seq_along(quos))
  unname(as.list(dplyr::collect(dplyr::transmute(as_keyplyr(data), !!!quos))))
}

computed <- function(data, expr) {
  engine_columns(data, list(rlang::enquo(expr)))[[1]]
}

# The value of `code`, and whether it warned.
with_warned <- function(code) {
  warned <- FALSE
  value <- withCallingHandlers(code, warning = function(cnd) {
    warned <<- TRUE
    invokeRestart("muffleWarning")
  })
  list(value = value, warned = warned)
}

# Each expression gives R's values and type, warns if and only if R does, and keeps that type when
# there are no rows. `.warnings = FALSE` is for R functions whose warnings are of their own kind.
expect_like_r <- function(.data, ..., .tolerance = NULL, .warnings = TRUE) {
  quos <- unname(rlang::enquos(..., .ignore_empty = "trailing"))
  labels <- vapply(quos, function(quo) paste(deparse(rlang::quo_squash(quo)), collapse = " "), "")
  oracle <- lapply(quos, function(quo) with_warned(dplyr::transmute(.data, .result = !!quo)))
  warns <- .warnings & vapply(oracle, `[[`, NA, "warned")
  describe <- function(x) list(class(x), nan = if (is.double(x) && !is.object(x)) which(is.nan(x)))
  # Those that shouldn't warn share a run, and each of the others has its own.
  for (run in split(seq_along(quos), ifelse(warns, seq_along(quos), 0L))) {
    actual <- with_warned(engine_columns(.data, quos[run]))
    expect_identical(.warnings && actual$warned, warns[[run[[1]]]], label = toString(labels[run]))
    for (at in seq_along(run)) {
      value <- actual$value[[at]]
      expected <- oracle[[run[[at]]]]$value$.result
      if (!identical(value, expected)) {
        expect_equal(value, expected, tolerance = .tolerance, label = labels[[run[[at]]]])
        expect_identical(describe(value), describe(expected), label = labels[[run[[at]]]])
      }
    }
  }
  classes <- lapply(oracle, function(result) class(result$value$.result))
  expect_identical(lapply(engine_columns(.data[0, ], quos), class), classes, label = labels[[1]])
}

# Every pair of values, except `NA` with `NaN`: which of the two R gives depends on the processor.
all_pairs <- function(x, y = x) {
  pairs <- tibble::tibble(x = !!rep(x, each = length(y)), y = !!rep(y, times = length(x)))
  is_nan <- function(x) if (is.double(x) && !is.object(x)) is.nan(x) else logical(length(x))
  pairs[!(is.na(pairs$x) & is.na(pairs$y) & is_nan(pairs$x) != is_nan(pairs$y)), ]
}

awkward <- list(
  logical = c(TRUE, FALSE, NA),
  integer = c(0L, 1L, -1L, 2L, 7L, -7L, 46341L, 100000L, 2147483647L, -2147483647L, NA),
  double = c(0, 1, -1, 0.1, 0.5, -2.5, 2, 3, 7.25, 1e5, 2^31, -1e-8, Inf, -Inf, NaN, NA),
  text = c(
    "", "a", "B", "ab", "NA", " pad\t", "twelve bytes", "thirteen byte", "thirteen bytf",
    "a long string with several words", "na\u00efve caf\u00e9", "\u65e5\u672c\u8a9e", NA
  ),
  date = as.Date(c(
    "1970-01-01", "1969-12-31", "1900-02-28", "2000-02-29", "2020-01-31", "2020-12-31",
    "2021-01-03", "2021-01-04", "2024-12-30", "9999-12-31", NA
  ))
)

# Instants every 23 minutes around both of a year's clock changes in Sydney, and some far off.
awkward_times <- function(zone = "Australia/Sydney") {
  changes <- as.double(as.POSIXct(c("2020-04-04 16:00", "2020-10-03 16:00"), tz = "UTC"))
  seconds <- c(outer(changes, 1380 * (-70:70), "+"), 0, -0.5, -1e9, 1609419600, 1.6e9 + 0.25, NA)
  .POSIXct(seconds, tz = zone)
}
