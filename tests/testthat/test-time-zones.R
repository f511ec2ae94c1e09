# A folder in which the zone "Test/Zone" has the rules of another.
local_zone_folder <- function(like, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  dir.create(file.path(folder, "Test"))
  file.copy(file.path(keyplyr:::zone_folder(), like), file.path(folder, "Test", "Zone"))
  folder
}

test_that("clocks show what R's do, in years whose rules have lately changed and far ahead", {
  seconds <- c(1.79e9 + 86400 * 9.3 * 0:60, -3e9, 5e9 + 86400 * 30 * 0:12, 4e11 + 86400 * 90 * 0:3)
  zones <- c("America/Vancouver", "Africa/Casablanca", "Europe/Dublin", "AEST-10")
  for (zone in zones) {
    expect_like_r(tibble::tibble(t = .POSIXct(seconds, zone)), format(t, "%F %T %z"))
  }
})

test_that("the rules are read from TZDIR, each time", {
  data <- as_keyplyr(tibble::tibble(t = .POSIXct(0, "Test/Zone")))
  for (zone in c("Asia/Tokyo", "America/Lima")) {
    folder <- local_zone_folder(zone)
    shown <- withr::with_envvar(c(TZDIR = folder), pull(mutate(data, format(t, "%d %H"))))
    expect_identical(shown, format(.POSIXct(0, zone), "%d %H"))
  }
  expect_error(mutate(data, format(t, "%H")), class = "keyplyr_error_unsupported")
})

test_that("a zone's name can't lead out of the folder", {
  folder <- local_zone_folder("Asia/Tokyo")
  withr::local_envvar(TZDIR = file.path(folder, "Test"))
  for (name in c("../Test/Zone", file.path(folder, "Test", "Zone"))) {
    data <- as_keyplyr(tibble::tibble(t = .POSIXct(0, name)))
    expect_error(mutate(data, format(t, "%H")), class = "keyplyr_error_unsupported")
  }
})

test_that("a refresh starts again when a zone's rules change", {
  input <- withr::local_tempfile(fileext = ".parquet")
  output <- withr::local_tempfile()
  sink_parquet(as_keyplyr(tibble::tibble(t = .POSIXct(0, "UTC"))), input)
  for (zone in c("Asia/Tokyo", "America/Lima")) {
    withr::with_envvar(c(TZDIR = local_zone_folder(zone)), {
      query <- transmute(scan_parquet(input), day = as.Date(t, tz = "Test/Zone"))
      found <- pull(refresh_parquet(query, output))
    })
    expect_identical(found, as.Date(.POSIXct(0), tz = zone))
  }
})

test_that("workers use the driver's rules", {
  profile <- local_daemons(1)
  data <- run_on(as_keyplyr(tibble::tibble(t = .POSIXct(0, "Test/Zone"))), profile)
  folder <- local_zone_folder("Asia/Tokyo")
  shown <- withr::with_envvar(c(TZDIR = folder), pull(mutate(data, format(t, "%H"))))
  expect_identical(shown, "09")
})
