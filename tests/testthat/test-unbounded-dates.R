# R's dates may have a fraction or be infinite, and so may its date-times.

odd_dates <- .Date(c(18292.75, 18292, 18321.25, -0.25, 0.5, 1.5, 18627.999, Inf, -Inf, NA))
odd_times <- .POSIXct(c(1.6e9 + 0.5, 0, 1585999800, Inf, -Inf, NA), "Australia/Sydney")

visits <- function(n = 40) {
  day <- function() as.Date("2020-01-01") + sample(0:70, n, TRUE)
  tibble::tibble(
    id = sort(sample(6L, n, TRUE)), row = seq_len(n), x = sample(9L, n, TRUE), whole = day(),
    odd = day() + sample(c(0, 0, 0.25, 0.5, 0.75, Inf, -Inf, NA), n, TRUE),
    time = .POSIXct(1.6e9 + 3600 * sample(c(1:30, NA), n, TRUE), "Australia/Sydney")
  )
}

test_that("dates and date-times come back as they went in", {
  data <- tibble::tibble(d = odd_dates, t = rep_len(odd_times, 10), far = .Date(2^(31:40)))
  data$inside <- tibble::tibble(d = data$d)
  expect_identical(collect(as_keyplyr(data)), data)
  expect_no_warning(expect_identical(collect(compute(as_keyplyr(data))), data))
  data$inside$t <- data$t
  expect_error(collect(as_keyplyr(data)), class = "keyplyr_error_value")
})

test_that("arithmetic and comparisons keep every fraction", {
  pairs <- all_pairs(odd_dates)
  pairs$whole <- rep_len(as.Date("2020-01-31") + c(0L, 1L, 29L, NA), nrow(pairs))
  pairs$n <- rep_len(c(0.25, -365.25, 3, Inf, NA, 1e10, 7), nrow(pairs))
  half <- as.Date("2020-01-31") + 0.5
  expect_like_r(
    pairs,
    x + 1L, x - 0.125, whole + n, n + whole, whole - 5 * 365.25, x - y, x - whole, whole + (x - y),
    x < y, x == whole, whole >= x, whole < half, x > "2020-01-31", x > 18292.5,
    between(x, whole, y), between(whole, x, .Date(Inf)), x %in% .Date(c(18292, Inf)),
    whole %in% half, match(x, odd_dates), recode_values(x, .Date(18292) ~ 1, default = 0),
    pmin(x, whole), pmax(whole, x, na.rm = TRUE), pmin(whole, .Date(Inf)), coalesce(whole, x),
    if_else(n > 1, x, whole), case_when(n > 1 ~ whole, n < 1 ~ half), na_if(x, whole),
    tidyr::replace_na(whole, half), replace(whole, n > 1 & !is.na(n), half), ifelse(n > 1, x, y),
    is.finite(x), is.infinite(x), is.na(x), as.double(x), as.Date(n), round(x), trunc(x),
    as.Date(n, origin = "1960-01-01"), difftime(x, whole, units = "weeks"), as.POSIXct(x)
  )
  expect_like_r(pairs, as.integer(x))
})

test_that("the calendar's functions take fractions and infinities as R does", {
  need("lubridate")
  withr::local_package("lubridate")
  for (x in list(odd_dates, odd_times)) {
    expect_like_r(
      tibble::tibble(x = x, n = seq_along(x), from = as.Date("1960-01-01")),
      year(x), month(x), day(x), wday(x), isoweek(x), epiweek(x), quarter(x), hour(x), second(x),
      lubridate::date(x),
      as.character(x), format(x, "%d %b %Y %H"), paste(x), weekdays(x), as_date(x), as.Date(x),
      floor_date(x, "month"), ceiling_date(x, "day"), floor_date(x, "hour"),
      round_date(x, "month"), x + days(n), x - years(4), x %m+% months(n), x + hours(1),
      x + dyears(1), rollback(x), as_datetime(x), with_tz(x, "Asia/Tokyo"),
      force_tz(x, "Asia/Tokyo"), int_length(interval(from, x)), interval(from, x) / years(1),
      as.Date("2020-01-31") %within% interval(from, x),
      .warnings = FALSE, .tolerance = 1e-9
    )
  }
})

test_that("infinite date-times compute as in R", {
  pairs <- all_pairs(odd_times)
  pairs$finite <- odd_times[[1]]
  expect_like_r(
    pairs,
    x + 1.5, finite + Inf, finite - Inf, x < y, x == y, x > finite, finite < odd_times[[4]],
    pmin(x, finite), coalesce(x, finite), is.finite(x), is.infinite(x), as.double(x),
    x %in% odd_times[3:4], finite %in% odd_times[4], difftime(x, y, units = "hours")
  )
})

test_that("aggregates of dates are exact, and the extreme of none is infinite", {
  data <- withr::with_seed(1, visits())
  aggregates <- quos(
    a = min(whole[x > 7]), b = max(whole[x > 7]), c = mean(whole), d = median(whole),
    e = min(odd, na.rm = TRUE), f = median(odd, na.rm = TRUE), g = min(time[x > 7], na.rm = TRUE),
    h = max(time[x > 8]), i = pmin(a, max(whole)), j = pmax(h, g), k = as.Date(g),
    l = quantile(odd, 0.3, na.rm = TRUE, names = FALSE, type = 1), m = n_distinct(odd)
  )
  expect_like_dplyr(data, \(x) summarise(x, !!!aggregates, .by = id))
  expect_like_dplyr(data, \(x) mutate(x, !!!aggregates, .by = id))
  expect_like_dplyr(data, \(x) summarise(filter(x, id > 9), a = min(whole), b = max(time)))
})

test_that("frames measure exact distances", {
  need("slider")
  need("lubridate")
  data <- withr::with_seed(2, visits()) |> filter(is.finite(odd)) |> arrange(id, odd)
  expect_like_dplyr(data, function(x) {
    mutate(x, .by = id,
      a = slider::slide_index_dbl(x, odd, sum, .before = 10.25),
      b = slider::slide_index_dbl(x, odd, sum, .before = lubridate::days(10))
    )
  })
})

test_that("panel verbs take a whole start with any end", {
  day <- as.Date("2020-01-01")
  data <- as_keyplyr(tibble::tibble(
    id = 1L, from = day + c(0L, 5L, 10L, 40L), to = day + c(3.5, 9, Inf, 41)
  ))
  ordered <- window_order(group_by(data, id), from)
  found <- collect(spells(ordered, end = to, max_gap = 1.25))
  expect_identical(list(found$start, found$end), list(day + c(0, 5), day + c(3.5, Inf)))
  expect_identical(
    pull(washout(window_order(group_by(data, id), to), 5.75), to), day + c(3.5, 41, Inf)
  )
  expect_identical(
    pull(split_intervals(data, from, to, at = day + 20), to), day + c(3.5, 9, 19, Inf, 41)
  )
  expect_error(collect(split_intervals(data, from, to, "month")), class = "keyplyr_error_value")
})

test_that("random chains of verbs give dplyr's dates", {
  need("tidyr")
  other <- withr::with_seed(3, distinct(transmute(visits(), id, when = whole, y = x), id, when))
  like <- function(x, rows) if (is.data.frame(x)) rows else as_keyplyr(rows)
  steps <- list(
    \(x) mutate(x, odd = whole - 0.25 * x),
    \(x) mutate(x, whole = pmin(whole, odd, na.rm = TRUE)),
    \(x) mutate(x, odd = median(whole), .by = id),
    \(x) mutate(x, odd = min(odd[x > 6], na.rm = TRUE), .by = id),
    \(x) mutate(x, time = max(time[x > 6], na.rm = TRUE), .by = id),
    \(x) mutate(x, odd = coalesce(odd, as.Date(time))),
    \(x) mutate(x, whole = lag(whole, default = .Date(-Inf)), .by = id),
    \(x) mutate(x, x = min_rank(odd), .by = id),
    \(x) mutate(x, x = n(), .by = odd),
    \(x) mutate(arrange(x, desc(odd), row), x = row_number()),
    \(x) filter(x, is.na(odd) | odd != whole + 1),
    \(x) slice_min(x, odd, n = 4, by = id),
    \(x) distinct(arrange(x, row), odd, .keep_all = TRUE),
    \(x) tidyr::fill(arrange(x, row), odd, time),
    \(x) anti_join(x, like(x, other), join_by(odd == when)),
    \(x) semi_join(x, like(x, other), join_by(id, odd >= when)),
    function(x) {
      joined <- left_join(x, like(x, other), join_by(id, closest(odd >= when)))
      select(mutate(joined, whole = coalesce(when, whole)), -when)
    },
    \(x) union_all(x, mutate(x, row = -row - 100L * max(abs(row)), odd = whole)),
    \(x) tidyr::pivot_wider(tidyr::pivot_longer(x, c(whole, odd))),
    \(x) compute(x)
  )
  for (seed in 1:40) {
    withr::with_seed(seed, {
      data <- visits()
      chosen <- sample(steps, 3)
    })
    pipeline <- function(x) Reduce(\(x, step) arrange(step(x), row), chosen, x)
    expect_like_dplyr(data, pipeline, variants = engine_variants[seed %% 4 + 1])
  }
})

test_that("R code's dates stay exact, though only some of its pieces have fractions", {
  data <- tibble::tibble(id = 1:70, day = as.Date("2020-01-01") + id)
  shift <- function(day) day + 0.5 * (day > "2020-03-01")
  expected <- shift(data$day)
  with_engine(batch_rows = 1, {
    shifted <- map_keys(group_by(as_keyplyr(data), id), \(rows) mutate(rows, day = shift(day)))
    expect_identical(pull(shifted, day), expected)
    expect_identical(pull(filter(shifted, day > expected[[65]]), id), 66:70)
    expect_identical(pull(mutate(as_keyplyr(data), day = in_r(shift(day))), day), expected)
  })
})

test_that("a user's files get whole, finite values, with a warning if one changed", {
  need("arrow")
  data <- as_keyplyr(tibble::tibble(id = 1:3, day = .Date(c(1.75, -0.25, 3))))
  writers <- list(
    sink_parquet, refresh_parquet, \(x, path) cluster_parquet(x, path, by = id),
    function(x, path) {
      cluster_parquet(tibble::tibble(id = integer(), day = .Date(integer())), path, by = id)
      append_parquet(x, path)
    },
    function(x, path) {
      sink_csv(x, path)
      scan_csv(path)
    }
  )
  for (write in writers) {
    expect_warning(
      stored <- write(data, withr::local_tempfile()), class = "keyplyr_warning_fraction"
    )
    expect_identical(pull(stored, day), .Date(c(1, -1, 3)))
  }
  path <- withr::local_tempfile(fileext = ".parquet")
  firsts <- withr::with_seed(1, visits()) |>
    as_keyplyr() |>
    summarise(day = min(whole[id > 1]), time = min(time[id > 1], na.rm = TRUE), .by = id)
  warnings <- capture_warnings(stored <- collect(sink_parquet(firsts, path)))
  expect_match(warnings, "Infinite values")
  expect_identical(is.na(stored$day) & is.na(stored$time), stored$id == 1L)
  expect_no_warning(sink_parquet(filter(firsts, id > 1), path, overwrite = TRUE))
  expect_identical(arrow::read_parquet(path, as_data_frame = FALSE)$day$type$name, "date32")

  streamed <- \(x) as.data.frame(nanoarrow::as_nanoarrow_array_stream(x))
  expect_identical(streamed(filter(data, id == 3))$day, .Date(3))
  expect_error(streamed(data), "fraction of a day")
})

test_that("a refresh goes on from an infinite extreme", {
  input <- withr::local_tempdir()
  output <- withr::local_tempfile()
  query <- function() {
    scan_parquet(input) |>
      summarise(first = min(day[x > 1]), exit = max(day), .by = id) |>
      transmute(id, end = pmin(first, exit))
  }
  for (month in 1:3) {
    rows <- tibble::tibble(id = 1:2, x = c(month, 0L), day = .Date(30 * month))
    sink_parquet(as_keyplyr(rows), file.path(input, paste0(month, ".parquet")))
    result <- refresh_parquet(query(), output)
    expect_identical(last_run()$refresh, if (month == 1) "full" else "increment")
    expect_identical(pull(result), .Date(30 * c(min(month, 2), month)))
  }
})
