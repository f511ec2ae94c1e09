test_that("keys of different types take dplyr's common type", {
  pairs <- list(
    list(c(2L, 1L, NA), c(1, 2.5, NA)),
    list(c(TRUE, FALSE, NA), c(1L, 2L, 0L)),
    list(factor(c("b", "a", NA), c("b", "a")), c("a", "c", "b")),
    list(factor(c("b", "a", "a"), c("b", "z", "a")), factor(c("a", "c", NA))),
    list(bit64::as.integer64(c("9007199254740993", "2", NA)), c(2L, 3L, 2L)),
    list(.POSIXct(c(60, 0, 1.5), "Australia/Perth"), .POSIXct(c(0, 1.5, 2), "UTC")),
    list(as.difftime(c(1, 2, 3), units = "mins"), as.difftime(c(120, 61, 60), units = "secs"))
  )
  for (pair in pairs) {
    sides <- list(x = tibble(id = pair[[1]], a = 1:3), y = tibble(id = pair[[2]], b = 4:6))
    expect_join(full_join, sides, by = "id")
    expected <- dplyr_join(left_join, sides$y, sides$x, "id")
    expect_query(left_join(as_keyplyr(sides$y), sides$x, "id"), expected, engine_variants[1])
  }
})

test_that("an ordered factor is compared by its levels", {
  grades <- function(...) tibble(grade = ordered(c(...), c("low", "middle", "high")))
  sides <- list(x = grades("high", "low", NA, "middle"), y = grades("middle", "high", "low"))
  expect_join(left_join, sides, by = join_by(grade > grade), keys = character())
})

test_that("integer widths and time units are matched without loss, and still stream", {
  need("arrow")
  file <- function(id, id_type, ticks, unit, env = parent.frame()) {
    t <- arrow::Array$create(bit64::as.integer64(ticks))$cast(arrow::timestamp(unit, "UTC"))
    id <- arrow::Array$create(id, id_type)
    write_files(list(arrow::arrow_table(id = id, t = t, at = seq_along(ticks))), env = env)
  }
  x <- file(c(1L, 2L), arrow::int8(), c("1700000000001", "1700000000001"), "ms")
  nanos <- c("1700000000000999999", "1700000000001000001", "1700000000001000000", "0")
  y <- file(c(1L, 1L, 2L, 257L), arrow::int64(), nanos, "ns")
  matches <- function(by, ...) pull(asof_join(x, y, by, ...), at.y)
  expect_identical(matches(join_by(id, closest(t > t))), c(1L, NA))
  expect_identical(last_run()$strategy, c("stream", "stream"))
  expect_identical(matches(join_by(id, closest(t <= t)), tolerance = 1e-9), c(2L, 3L))
  expect_identical(matches(join_by(id, closest(t <= t)), tolerance = 0), c(NA, 3L))
  expect_identical(pull(inner_join(x, y, "t"), at.y), c(3L, 3L))
})

test_that("a double meets a 64-bit integer exactly, or not at all", {
  x <- as_keyplyr(tibble(id = bit64::as.integer64(c("9007199254740993", "9007199254740992"))))
  expect_identical(pull(left_join(x, tibble(id = 2^53, at = 1L), "id")), c(NA, 1L))
  expect_error(collect(left_join(x, tibble(id = 0.5), "id")), class = "keyplyr_error_value")
})

test_that("types that can't be compared are refused, with the conversion to write", {
  x <- as_keyplyr(tibble(day = Sys.Date(), time = Sys.time(), text = "1", number = 1))
  refused <- function(by, hint, verb = left_join) {
    expect_error(verb(x, x, by), hint, fixed = TRUE, class = "keyplyr_error_type")
  }
  refused(c(day = "time"), "`mutate(time = as.Date(time))` on `y`")
  refused(join_by(closest(time > day)), "`mutate(time = as.Date(time))` on `x`", asof_join)
  refused(c(text = "number"), "`mutate(number = as.character(number))` on `y`", semi_join)
  refused(join_by(text < day), "`mutate(text = as.Date(text))` on `x`")
  refused(c(day = "number"), "one type")
})

test_that("columns of every type are carried, and are missing where nothing matches", {
  y <- tibble(
    id = c(3L, 1L, 1L), t = 1:3, f = factor(c("b", "a", NA), c("b", "a")),
    items = vctrs::list_of(1:2, NULL, 3L), big = bit64::as.integer64(1:3),
    time = .POSIXct(1:3, "Asia/Tokyo"), text = strrep("long", 1:3 * 3)
  )
  sides <- list(x = tibble(id = c(1:3, 1L), t = c(9L, 9L, 9L, 2L)), y = collect(as_keyplyr(y)))
  expect_join(full_join, sides, by = "id")
  expect_asof(sides, ">=")
})
