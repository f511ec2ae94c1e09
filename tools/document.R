# Writes NAMESPACE and man/ from the roxygen comments. With `--check` it changes nothing, and
# fails if they are out of date.

generated <- function(path) {
  files <- c("NAMESPACE", file.path("man", list.files(file.path(path, "man"), "[.]Rd$")))
  stats::setNames(tools::md5sum(file.path(path, files)), files)
}

# Loading the R code alone spares a build of the engine, whose absence is the only warning.
load_code <- function(path) {
  load <- \() pkgload::load_all(path, compile = FALSE, helpers = FALSE, attach_testthat = FALSE)
  withCallingHandlers(load()$env, warning = function(warning) {
    if (grepl("DLL", conditionMessage(warning))) invokeRestart("muffleWarning")
  })
}

# roxygen resolves links against the pages already in man/, so a change takes a second pass.
document <- function(path) {
  before <- generated(path)
  roxygen2::roxygenise(path, load_code = load_code)
  if (!identical(generated(path), before)) {
    pkgload::dev_topic_index_reset("keyplyr")
    roxygen2::roxygenise(path, load_code = load_code)
  }
}

check <- function() {
  written_by <- read.dcf("DESCRIPTION", "RoxygenNote")[[1]]
  if (utils::packageVersion("roxygen2") != written_by) {
    return(message("Not compared: only roxygen2 ", written_by, " writes the same text."))
  }
  copy <- tempfile()
  dir.create(copy)
  sources <- intersect(c("DESCRIPTION", "NAMESPACE", "R", "man", "inst"), list.files())
  file.copy(sources, copy, recursive = TRUE)
  suppressMessages(document(copy))
  old <- generated(".")
  new <- generated(copy)
  stale <- Filter(\(file) !identical(old[file], new[file]), union(names(old), names(new)))
  if (length(stale) > 0) {
    stop("Out of date: ", toString(stale), ". Run `make docs`.", call. = FALSE)
  }
}

if ("--check" %in% commandArgs(trailingOnly = TRUE)) check() else document(".")
