# Where R finds its time zones, for the engine to read the same.

# R takes a time zone of `NULL` or `""` for the session's own.
zone_or_local <- function(zone) {
  if (length(zone) == 1L && !is.na(zone) && nzchar(zone)) {
    return(zone)
  }
  zone <- Sys.getenv("TZ")
  if (!nzchar(zone)) {
    zone <- suppressWarnings(Sys.timezone())
  }
  if (is.na(zone) || !nzchar(zone)) "UTC" else zone
}

# R has a folder of its own only if it was built to use that, as on Windows and macOS. Otherwise it
# asks the C library, even where `OlsonNames()` lists another folder's zones. On macOS, R sets
# `TZDIR` itself if the system's rules are the newer.
zone_folder <- function() {
  own <- file.path(R.home("share"), "zoneinfo")
  asked <- Sys.getenv("TZDIR")
  if (nzchar(asked)) {
    return(enc2utf8(switch(asked, internal = own, macOS = "/var/db/timezone/zoneinfo", asked)))
  }
  folders <- c(
    own, "/usr/share/zoneinfo", "/share/zoneinfo", "/usr/share/lib/zoneinfo", "/usr/lib/zoneinfo",
    "/usr/local/etc/zoneinfo", "/etc/zoneinfo", "/usr/etc/zoneinfo",
    file.path(R.home(), "..", "..", "share", "zoneinfo")
  )
  enc2utf8(Find(dir.exists, folders) %||% own)
}
