test_that("split_intervals() agrees with listing every day", {
  withr::local_seed(1)
  from <- as.Date("1969-10-01") + c(0, 91, 92, sample(400, 12))
  data <- tibble(id = seq_along(from), from, to = from + c(0, 1, 364, sample(0:200, 12)))
  cuts <- as.Date(c("1970-07-01", "1970-01-01", "1970-01-02", "1970-07-01"))
  for (at in list("year", "quarter", "month", "week", cuts)) {
    period <- function(day) if (is.character(at)) cut(day, at) else findInterval(day, sort(at))
    expect_like_dplyr(
      data, function(rows) split_intervals(rows, from, to, at),
      function(rows) {
        rows |>
          reframe(day = seq(from, to, by = "day"), .by = id) |>
          mutate(period = period(day), day = day + 0) |>
          summarise(from = min(day), to = max(day), .by = c(id, period)) |>
          select(!period)
      },
      variants = engine_variants[3:4]
    )
  }
})

test_that("split_intervals() keeps open intervals, and refuses bad ones", {
  day <- as.Date("2020-03-15")
  data <- tibble(a = day + c(0, NA, NA), b = day + c(NA, 0, NA), n = 1:3)
  lazy <- as_keyplyr(data)
  expect_equal(collect(split_intervals(lazy, a, b, "month")), data)
  expect_equal(collect(split_intervals(filter(lazy, n > 3), a, b, day)), data[0, ])
  reversed <- split_intervals(mutate(lazy, b = a - 1), a, b, "year")
  expect_error(collect(reversed), class = "keyplyr_error_value")
  expect_error(split_intervals(lazy, a, n, "year"), class = "keyplyr_error_type")
  expect_error(split_intervals(lazy, a, b), class = "keyplyr_error_argument")
  expect_error(split_intervals(lazy, a, b, c(day, NA)), class = "keyplyr_error_argument")
})

test_that("periods start at the anniversaries of an origin", {
  need("lubridate")
  data <- select(random_intervals(1, 12, days = 800, longest = 500), row, from, to, died = i)
  data$born <- as.Date(c("2000-02-29", "1969-01-31", "2020-08-30", "1970-01-01", NA, "2030-05-15"))[
    rep(1:6, 2)
  ]
  steps <- list(year = 12, quarter = 3, month = 1, week = NA)
  for (at in names(steps)) {
    period <- function(days, born) {
      if (is.na(born) || at == "week") {
        return(as.double(days - born) %/% 7)
      }
      findInterval(days, lubridate::add_with_rollback(born, months(steps[[at]] * -150:700)))
    }
    expected <- each_day(data, "from", "to") |>
      mutate(period = period(.day, born[[1]]), .by = row) |>
      summarise(from = min(.day), to = max(.day), across(died:born, first), .by = c(row, period)) |>
      mutate(died = if_else(row_number() == n(), died, 0L), period = NULL, .by = row)
    query <- split_intervals(as_keyplyr(data), from, to, at, origin = born, events = died)
    expect_query(query, expected, engine_variants[3:4])
  }
})

test_that("days since an origin give the rows of survival::survSplit()", {
  need("survival")
  data <- transmute(random_intervals(2, longest = 60), row, from, to, died = row %% 2)
  times <- mutate(data, start = 0, stop = as.double(to - from) + 1)
  cuts <- c(1, 7, 30)
  split <- survival::survSplit(times, cut = cuts, start = "start", end = "stop", event = "died")
  expected <- transmute(as_tibble(split), row, to = from + stop - 1, from = from + start, died)
  query <- split_intervals(as_keyplyr(data), from, to, rev(cuts), origin = from, events = died)
  expect_query(query, expected[names(data)])
})

test_that("events keep their types, and `at` must suit the origin", {
  need("haven")
  data <- tibble(
    from = nth_day(0), to = nth_day(40), a = NA, b = 2.5,
    c = haven::labelled(2L, c(died = 2L)), d = "x"
  )
  lazy <- as_keyplyr(data)
  pieces <- collect(split_intervals(lazy, from, to, "month", events = a:c))
  expected <- list(a = c(FALSE, NA), b = c(0, 2.5), c = haven::labelled(c(0L, 2L), c(died = 2L)))
  expect_identical(as.list(pieces[3:5]), expected)
  expect_error(split_intervals(lazy, from, to, "month", events = d), class = "keyplyr_error_type")
  expect_error(split_intervals(lazy, from, to, "year", origin = b), class = "keyplyr_error_type")
  expect_error(split_intervals(lazy, from, to, 7), class = "keyplyr_error_argument")
  for (at in list(nth_day(3), 1.5, NA_real_, double())) {
    expect_error(split_intervals(lazy, from, to, at, from), class = "keyplyr_error_argument")
  }
})
