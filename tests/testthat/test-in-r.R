data <- tibble(
  id = rep(1:3, each = 4), x = c(1:11 / 13, NA), s = rep(c("a b", "c", NA), 4), f = factor(s),
  day = as.Date("2020-01-30") + 0:11
)

test_that("in_r() gives what R gives, for any types and at any batch size", {
  k <- 2
  inner <- function(v) in_r(stats::qlogis(v / k))
  expect_like_dplyr(data, function(d) {
    d |>
      mutate(
        a = in_r(qnorm(x)) + 1, b = in_r(lengths(strsplit(s, " "))),
        c = in_r(ifelse(x > 0.5, "hi", s)),
        d = in_r(replace(f, 0, NA)), e = in_r(sapply(day, function(x) julian(x)[[1]] * k)),
        g = inner(x * x),
        h = in_r(.data$x + .env$k, ptype = double()), i = in_r(day + 1), j = in_r(k)
      ) |>
      filter(in_r(is.na(x) | bitwAnd(id, 1L) == 1L))
  })
  expect_like_dplyr(data[0, ], \(d) mutate(d, a = in_r(qnorm(x))))
})

test_that("aggregates and windows written in it are for each key", {
  expect_like_dplyr(data, \(d) mutate(d, a = in_r(pnorm(x - mean(x), lag(x)) / n()), .by = id))
  expect_like_dplyr(data, function(d) {
    summarise(d, a = sum(in_r(qnorm(x))), b = in_r(pnorm(a) + qt(0.9, n())), .by = id)
  })
  expect_like_dplyr(data, function(d) {
    mutate(
      d,
      a = in_r(pnorm(x / mad(x, na.rm = TRUE))), b = in_r(x + prod(x)),
      c = in_r(x * cor(x, x^2) + cov(x, x^2)), d = in_r(qnorm(proportions(x)) + prop.table(x)),
      .by = id
    )
  })
})

test_that("R holds one batch at a time, and its variables are read when the verb is called", {
  seen <- integer()
  note <- function(x) {
    seen <<- c(seen, length(x))
    x
  }
  k <- 1
  lazy <- mutate(as_keyplyr(data), z = in_r(note(id) + k))
  k <- 100
  expect_identical(with_engine(pull(lazy), batch_rows = 5), data$id + 1)
  expect_identical(c(max(seen), sum(seen)), c(5L, 12L))
  saved <- unserialize(serialize(mutate(as_keyplyr(data), z = in_r(qnorm(x))), NULL))
  expect_identical(pull(saved), qnorm(data$x))
})

test_that("errors, interrupts and warnings come back, and nothing is written", {
  lazy <- as_keyplyr(data)
  run <- function(code) with_engine(pull(mutate(lazy, z = {{ code }})), batch_rows = 2)
  failing <- function(x) if (any(x > 2)) stop("the cause") else x
  expect_error(run(in_r(failing(id))), "the cause", class = "keyplyr_error_argument")
  expect_error(run(in_r(unique(id))), "each row", class = "keyplyr_error_value")
  expect_error(run(in_r(id / 2, integer())), "ptype", class = "keyplyr_error_type")
  expect_error(run(in_r(strsplit(s, " "))), class = "keyplyr_error_type")
  expect_error(run(in_r(factor(s))), class = "keyplyr_error_unsupported")
  expect_length(capture_warnings(run(in_r(qnorm(id + 1)))), 1L)
  expect_no_warning(run(suppressWarnings(in_r(qnorm(id + 1)))))

  path <- withr::local_tempfile()
  stopping <- function(x) rlang::interrupt()
  query <- mutate(lazy, z = in_r(stopping(x), double()))
  expect_true(tryCatch(sink_parquet(query, path), interrupt = function(cnd) TRUE))
  expect_false(file.exists(path))
  expect_identical(run(in_r(qnorm(x))), qnorm(data$x))
})

test_that("it is refused where R isn't waiting, until its result is stored", {
  query <- mutate(as_keyplyr(data), z = in_r(qnorm(x)))
  expect_error(nanoarrow::as_nanoarrow_array_stream(query), class = "keyplyr_error_unsupported")
  stream <- nanoarrow::as_nanoarrow_array_stream(select(compute(query), z))
  expect_identical(as.data.frame(stream)$z, qnorm(data$x))
})
