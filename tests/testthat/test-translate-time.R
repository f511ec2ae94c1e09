withr::local_timezone("America/St_Johns")

dates <- tibble(x = c(awkward$date, as.Date("2019-12-20") + 0:400))
times <- tibble(x = awkward_times())

test_that("arithmetic and comparison of dates agree with R", {
  expect_like_r(all_pairs(awkward$date), x - y, x == y, x < y, x >= y, y + (x - y))
  expect_like_r(
    dates,
    x + 1L, 30 + x, x - 7, x + NA, x - as.difftime(2, units = "weeks"), x > "2020-06-30",
    x + as.difftime(36, units = "hours"), x <= 18262, x > as.Date("2020-06-30") + 0.5,
    x < as.Date(Inf), as.integer(x - as.Date("2020-01-01"))
  )
  expect_error(computed(dates, x > "30 June"), class = "keyplyr_error_type")
})

test_that("a date or a time beyond its storage is an error", {
  data <- tibble(x = as.Date("2020-01-01"), t = .POSIXct(0, "UTC"), n = Inf)
  expect_error(computed(data, x + .Machine$integer.max), class = "keyplyr_error_value")
  expect_error(computed(data, t + n), class = "keyplyr_error_value")
  expect_error(computed(data, format(x + 1e12)), class = "keyplyr_error_value")
})

test_that("arithmetic on lengths of time agrees with R", {
  data <- all_pairs(
    as.difftime(c(0, 1.5, -7, NA), units = "days"), as.difftime(c(36, 0.5, NA), units = "hours")
  )
  expect_like_r(
    data,
    x + x, x - y, x + 1, 2 * x, x / 2, -x, x > y, x == y, x <= 1, abs(x), round(x), floor(y),
    as.difftime(as.numeric(x), units = "weeks"), x %in% c(0, NA)
  )
})

test_that("arithmetic and comparison of date-times agree with R", {
  start <- as.POSIXct("2020-04-05 01:00:00", tz = "Australia/Sydney")
  expect_like_r(
    times,
    x + 90, x - 0.25, x + as.difftime(1, units = "days"), x > start, x == start,
    x < "2020-04-04 13:30:00", difftime(x, start, units = "hours"),
    difftime(x, as.Date("2020-01-01"), units = "days")
  )
  expect_like_r(tibble(x = awkward_times(NULL)), x + 1)
  expect_identical(computed(times, x - start), times$x - start)
})

test_that("text becomes the dates that R reads", {
  iso <- c("2021-09-30", "2021-9-3", " 1999-12-31", "2020-02-29 10:00", "0001-01-01", "", NA)
  expect_like_r(tibble(x = iso), as.Date(x), as.Date(x, "%Y-%m-%d"), as.Date(x, format = "%F"))
  expect_like_r(tibble(x = factor(c("2021/09/30", NA))), as.Date(x))
  sas <- c("30Sep21", "01JAN69", "1jan68", "30September21", "31Sep21", "30 Sep21", "Sep21", "", NA)
  expect_like_r(tibble(x = sas), as.Date(x, "%d%b%y"), as.Date(x, "%d %B %y"))
  for (format in c("%d%b%Y", "%d/%m/%y", "%Y%m%d", "%A, %e %B %Y", "%Y %j", "100%% %F")) {
    expect_like_r(tibble(x = format(dates$x, format)), as.Date(x, !!format))
  }
  data <- tibble(x = c("2021-09-30", "30 September"))
  expect_warning(computed(data, as.Date(x)), class = "keyplyr_warning_parse")
  expect_error(computed(data, as.Date(x, "%Y-%m")), class = "keyplyr_error_unsupported")
})

test_that("casts between dates, times and numbers agree with R", {
  expect_like_r(tibble(x = c(0, 22553, -5, NA)), as.Date(x, origin = "1960-01-01"), as.POSIXct(x))
  expect_like_r(times, as.Date(x, tz = "Australia/Sydney"), as.Date(x, tz = ""), as.POSIXct(x))
  clocks <- c("2020-01-31 23:59:59", "2020-07-01 00:00:00.25", "1969-12-31 12:00:00", NA)
  expect_like_r(
    tibble(x = clocks),
    as.POSIXct(x), as.POSIXct(x, tz = "UTC"), as.POSIXct(x, "Australia/Sydney", "%Y-%m-%d %H")
  )
  expect_like_r(
    tibble(x = c("31/01/2020 12:05 am -0330", "01/07/2020 01:05 PM +1000", "no")),
    as.POSIXct(x, tz = "UTC", format = "%d/%m/%Y %I:%M %p %z")
  )
  skip_if(getRversion() < "4.3")
  expect_like_r(dates, as.Date(x), as.POSIXct(x), as.POSIXct(x, tz = "Asia/Tokyo"))
  expect_like_r(times, as.Date(x), as.character(x), as.POSIXct(x, tz = "UTC"))
})

test_that("formatting agrees with R", {
  fields <- "%Y %y %m %d %e %j %b %B %a %A %u %w %U %W %V %G %F %%"
  expect_like_r(dates, format(x), format(x, fields))
  expect_like_r(times, format(x, fields), format(x, "%H %I %p %M %S %T %R %OS2 %z"))
  future <- tibble(x = as.POSIXct("2100-01-01", "Europe/Paris") + 3e6 * 0:99)
  expect_like_r(future, format(x, "%F %T"))
})

test_that("lubridate's fields agree with lubridate", {
  need("lubridate")
  withr::local_package("lubridate")
  for (data in list(dates, times)) {
    expect_like_r(
      data,
      year(x), quarter(x), month(x), week(x), day(x), mday(x), yday(x), wday(x), isoyear(x),
      isoweek(x), hour(x), minute(x), second(x), as_date(x), wday(x, week_start = 1),
      month(x, label = TRUE), wday(x, TRUE, abbr = FALSE, week_start = 3)
    )
  }
  parts <- tibble(year = c(2020, 2021, 1, NA), month = c(2, 2, 13, 1))
  expect_like_r(parts, make_date(year, month, 29), make_date(year))
})

test_that("rounding dates agrees with lubridate", {
  need("lubridate")
  withr::local_package("lubridate")
  for (data in list(dates[dates$x < "9000-01-01" | is.na(dates$x), ], times)) {
    for (unit in c("sec", "15 mins", "hour", "day", "week", "month", "quarter", "halfyear")) {
      expect_like_r(data, floor_date(x, !!unit))
    }
    for (unit in c("day", "week", "month", "quarter", "year")) {
      expect_like_r(data, ceiling_date(x, !!unit))
    }
    expect_like_r(
      data,
      floor_date(x, "week", week_start = 1), floor_date(x, "5 days"), floor_date(x, "5 months"),
      floor_date(x, "3 years"), floor_date(x, "2 hours")
    )
  }
  # When clocks go back, lubridate's ceiling of the instant of the change is an hour before it.
  change <- as.POSIXct("2020-04-04 16:00", tz = "UTC")
  others <- times[!times$x %in% change, ]
  expect_like_r(others, ceiling_date(x, "hour"), ceiling_date(x, "15 minutes"))
})

test_that("periods agree with lubridate", {
  need("lubridate")
  withr::local_package("lubridate")
  for (data in list(dates[dates$x < "9000-01-01" | is.na(dates$x), ], times)) {
    data <- mutate(data, n = rep_len(c(1L, -1L, 13L, NA, 0L), n()))
    expect_like_r(
      data,
      x + days(1), x - days(1), x + days(n), weeks(2) + x, x - weeks(n), x %m+% months(n),
      x %m-% years(1), x + hours(2), x - minutes(30), x + seconds(5)
    )
    # These warn of a day that the new month lacks, and lubridate doesn't.
    expect_like_r(
      data,
      x + months(1), x - months(n), x + years(1), x + (months(1) + days(2)),
      .warnings = FALSE
    )
  }
})

test_that("ymd() and its kin agree with lubridate", {
  need("lubridate")
  withr::local_package("lubridate")
  read <- function(...) tibble(x = c(unlist(lapply(c(...), format, x = dates$x[-(1:11)])), NA))
  expect_like_r(read("%F", "%Y%m%d", "%y/%m/%d", "%Y %B %d"), ymd(x))
  expect_like_r(read("%d%b%y", "%d/%m/%Y", "%d%m%Y", "%a %d %B %Y"), dmy(x))
  expect_like_r(read("%b %d, %Y", "%m-%d-%y"), mdy(x))
  expect_like_r(read("%F", "%Y%m%d", "%F 23:00:00"), as_date(x))
  expect_like_r(tibble(x = c(20210930, 20200229, 20210229, NA)), ymd(x), ymd(x, quiet = TRUE))
})
