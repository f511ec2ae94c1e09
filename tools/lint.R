# Lints the files given, or else all the R code. lintr finds the package's own functions in its
# namespace, so this version of keyplyr must be installed.

files <- commandArgs(trailingOnly = TRUE)
if (length(files) == 0) {
  folders <- c("R", "tests", "inst", "tools", "vignettes")
  files <- list.files(folders, "[.](R|Rmd|qmd)$", recursive = TRUE, full.names = TRUE)
}

lint_file <- function(file) {
  # Tests and scripts name columns bare, which looks like the use of undefined variables.
  exempt <- list(list(object_usage_linter = Inf))
  names(exempt) <- normalizePath(file)
  lintr::lint(file, exclusions = if (startsWith(file, "R/")) list() else exempt)
}

lints <- Filter(length, lapply(files, lint_file))
invisible(lapply(lints, print))
cat(sum(lengths(lints)), "lints in", length(files), "files\n")
quit(status = as.integer(length(lints) > 0))
