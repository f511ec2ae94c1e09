# Installs the R packages that keyplyr lacks into the first library, and fails if this R can't
# serve. The argument is `use`, `build` or `develop`, as for with-tools.sh.

# The oldest version allowed of each package that these fields of DESCRIPTION name.
requirements <- function(fields) {
  entries <- stats::na.omit(read.dcf("DESCRIPTION", fields)[1, ])
  entries <- trimws(unlist(strsplit(entries, ",")))
  oldest <- ifelse(grepl(">=", entries), gsub(".*>=|[ )]", "", entries), "0.0")
  stats::setNames(oldest, sub("[ (].*", "", entries))
}

lacking <- function(wanted) {
  has <- function(name, oldest) {
    nzchar(system.file(package = name)) && utils::packageVersion(name) >= oldest
  }
  names(wanted)[!mapply(has, names(wanted), wanted)]
}

give_up <- function(...) {
  message("The R at ", R.home(), " can't serve: ", ...)
  quit(status = 1)
}

if (getRversion() < requirements("Depends")[["R"]]) {
  give_up("it is too old.")
}

wanted <- requirements("Imports")
if (commandArgs(trailingOnly = TRUE) != "use") {
  wanted <- c(wanted, requirements("Suggests"), lintr = "3.2.0", roxygen2 = "7.3.0")
}

missing <- lacking(wanted)
if (length(missing) > 0) {
  if ("@CRAN@" %in% getOption("repos")) {
    utils::chooseCRANmirror(ind = 1, local.only = TRUE)
  }
  repos <- getOption("repos")
  options(timeout = 15)
  available <- suppressWarnings(utils::available.packages(repos = repos))
  if (!all(missing %in% rownames(available))) {
    give_up("it lacks ", toString(missing), ", and its repository doesn't offer them all.")
  }
  options(timeout = 600)
  cores <- max(1, parallel::detectCores(), na.rm = TRUE)
  utils::install.packages(missing, .libPaths()[[1]], repos = repos, Ncpus = cores)
  if (length(lacking(wanted)) > 0) {
    give_up(toString(lacking(wanted)), " failed to install.")
  }
}
