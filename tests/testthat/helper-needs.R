# What a test needs from outside the package. Where it is absent the test is skipped, except in
# CI, where a skip would hide a broken set-up.

skip_or_fail <- function(reason) {
  if (isTRUE(as.logical(Sys.getenv("CI")))) {
    stop(reason, call. = FALSE)
  }
  testthat::skip(reason)
}

need <- function(...) {
  for (package in c(...)) {
    if (!requireNamespace(package, quietly = TRUE)) {
      skip_or_fail(paste0("The package ", package, " is not installed."))
    }
  }
}

# R that was started as a background job ignores SIGINT, and so do its children.
need_interrupts <- function() {
  testthat::skip_on_os("windows")
  status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status")
  if (any(grepl("^SigIgn:.*[2367abef]$", status))) {
    skip_or_fail("This process ignores SIGINT.")
  }
}

# A path in the outside test data: the `data` folder of KEYPLYR_SHARED, which by default is the
# folder `shared` beside the checkout.
shared_data <- function(...) {
  shared <- Sys.getenv("KEYPLYR_SHARED", testthat::test_path("..", "..", "..", "shared"))
  path <- file.path(shared, "data", ...)
  if (!all(file.exists(path))) {
    skip_or_fail(paste0("The outside test data ", toString(file.path(...)), " is absent."))
  }
  normalizePath(path, winslash = "/")
}
