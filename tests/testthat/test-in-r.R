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

test_that("every aggregate and window function is for each key, and a batch keeps its length", {
  need("data.table")
  need("slider")
  expect_like_dplyr(data, function(d) {
    mutate(
      d,
      a = in_r(pnorm(data.table::shift(x)) + data.table::uniqueN(s) + anyNA(x)),
      b = in_r(pnorm(slider::slide_sum(x, before = 1))), c = in_r(pnorm(x) + numeric(length(x))),
      .by = id
    )
  })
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

test_that("R holds one batch at a time", {
  seen <- integer()
  note <- function(x) {
    seen <<- c(seen, length(x))
    x
  }
  lazy <- mutate(as_keyplyr(tibble(id = 1:5000)), z = in_r(note(id) + 1))
  seen <- integer()
  expect_identical(with_engine(pull(lazy), batch_rows = 500), 1:5000 + 1)
  expect_lt(max(seen), 600L)
  saved <- unserialize(serialize(mutate(as_keyplyr(data), z = in_r(qnorm(x))), NULL))
  expect_identical(pull(saved), qnorm(data$x))
})

test_that("variables and functions are read when the verb is called, through helpers too", {
  expect_r_like_dplyr(data, function(d) {
    settings <- new.env()
    scaled <- function(v) v * k
    outer <- function(v) scaled(v) + 1
    for (k in 1:3) {
      settings$k <- k
      f <- list(qnorm, pnorm, dnorm)[[k]]
      d <- mutate(
        d,
        "a{k}" := in_r(f(x) * k), "b{k}" := in_r(outer(x)), "c{k}" := in_r(x * settings$k),
        "d{k}" := in_r(x * get("k"))
      )
    }
    d
  })
})

test_that("code that isn't row-wise gives dplyr's answer or an error", {
  stock <- function(v) Reduce(function(left, more) max(left - 1, 0) + more, v, accumulate = TRUE)
  centred <- function(v) v - mean(v)
  shifted <- function(v) c(0, v[-length(v)])
  for (f in list(stock, centred, shifted, rev, seq_along, function(v) match(v, unique(v)))) {
    expect_r_like_dplyr(data, function(d) mutate(d, z = in_r(f(as.double(day))), .by = id))
  }
  # The first rows are no evidence against it.
  late <- tibble(id = rep(1:300, each = 10), v = c(rep(0, 2000), rep(c(5, 0), 500)))
  for (f in list(stock, centred, shifted, cumsum)) {
    query <- mutate(as_keyplyr(late), z = in_r(f(v)), .by = id)
    expect_error(collect(query), "not row-wise", class = "keyplyr_error_value")
  }
})

test_that("a list, a factor of the values and a random draw are made at the verb", {
  expect_r_like_dplyr(data, \(d) mutate(d, a = in_r(strsplit(s, " ")), b = in_r(factor(s))))
  drawn <- quietly(mutate(as_keyplyr(data), u = in_r(runif(length(x)))))
  expect_identical(pull(drawn), pull(drawn))
  expect_length(unique(pull(drawn)), nrow(data))
})

test_that("errors, interrupts and warnings come back, and nothing is written", {
  lazy <- as_keyplyr(tibble(id = 1:1500))
  run <- function(code) with_engine(pull(quietly(mutate(lazy, z = {{ code }}))), batch_rows = 200)
  failing <- function(x) if (any(x > 1200)) stop("the cause") else x
  expect_error(run(in_r(failing(id))), "the cause", class = "keyplyr_error_argument")
  quoting <- function(x) if (any(x > 1200)) stop("bad id ", max(x)) else x
  expect_no_match(conditionMessage(expect_error(run(in_r(quoting(id))))), "bad id")
  withr::with_options(list(keyplyr.show_values = TRUE), {
    expect_error(run(in_r(quoting(id))), "bad id")
  })
  expect_error(run(in_r(unique(id %/% 2))), "each row", class = "keyplyr_error_value")
  expect_error(run(in_r(id / 2, integer())), "ptype", class = "keyplyr_error_type")
  expect_length(capture_warnings(run(in_r(qnorm(id + 1)))), 1L)
  expect_no_warning(run(suppressWarnings(in_r(qnorm(id + 1)))))

  path <- withr::local_tempfile()
  stopping <- function(x) if (any(x > 1200)) rlang::interrupt() else x
  query <- mutate(lazy, z = in_r(stopping(id)))
  expect_true(tryCatch(sink_parquet(query, path), interrupt = function(cnd) TRUE))
  expect_false(file.exists(path))
  expect_identical(run(in_r(pnorm(id))), pnorm(1:1500))
})

test_that("it is refused where R isn't waiting, until its result is stored", {
  query <- mutate(as_keyplyr(data), z = in_r(qnorm(x)))
  expect_error(nanoarrow::as_nanoarrow_array_stream(query), class = "keyplyr_error_unsupported")
  stream <- nanoarrow::as_nanoarrow_array_stream(select(compute(query), z))
  expect_identical(as.data.frame(stream)$z, qnorm(data$x))
})
