has_quarto <- function() {
  nzchar(Sys.which("quarto")) &&
    processx::run("quarto", "--version", error_on_status = FALSE)$status == 0
}

need_quarto <- function() {
  skip_on_cran()
  need("ggplot2", "knitr", "processx", "rmarkdown")
  if (!has_quarto()) {
    skip_or_fail("Quarto is not installed.")
  }
}

# The environment in which another R finds the packages that this one does.
child_environment <- function() {
  libraries <- paste(.libPaths(), collapse = .Platform$path.sep)
  c("current", R_LIBS = libraries, QUARTO_R = R.home("bin"), R_TESTS = "")
}

read_page <- function(path) {
  paste(readLines(path, encoding = "UTF-8", warn = FALSE), collapse = "\n")
}

test_that("a Quarto document shows tables and plots, and no progress", {
  need_quarto()
  folder <- withr::local_tempdir()
  # Progress is asked for and cli shows it at once. Tiny batches make the query outlast the wait
  # after which a bar is started.
  setup <- "
    library(dplyr)
    library(keyplyr)
    options(keyplyr.progress = TRUE, cli.progress_show_after = 0, cli.progress_clear = FALSE)
    options(keyplyr.internal = list(batch_rows = 1))
    payroll <- tibble(person = rep(1:25000, each = 4), week = rep(1:4, 25000))
    payroll$employer <- c('Acme', 'Acme', 'Birch', 'Birch')[payroll$week]"
  query <- "
    moves <- as_keyplyr(payroll) |>
      group_by(person) |>
      window_order(week) |>
      switches(employer) |>
      collect()"
  chunk <- function(code, options = "") c(paste0("```{r", options, "}"), code, "```", "")
  writeLines(
    c(
      "---", "format:", "  html:", "    minimal: true", "execute:", "  echo: false", "---", "",
      chunk(setup, ", include = FALSE"),
      chunk(query),
      chunk("knitr::kable(count(ungroup(moves), prev_employer, employer))"),
      chunk("ggplot2::ggplot(moves, ggplot2::aes(week)) + ggplot2::geom_bar()")
    ),
    file.path(folder, "moves.qmd")
  )
  log <- processx::run("quarto", c("render", "moves.qmd"),
    wd = folder, env = child_environment(), stderr_to_stdout = TRUE
  )$stdout

  page <- read_page(file.path(folder, "moves.html"))
  expect_match(page, "<td[^>]*>Acme</td>\\s*<td[^>]*>Birch</td>\\s*<td[^>]*>25000</td>")
  image <- regmatches(page, regexec('<img src="([^"]+)"', page))[[1]][2]
  expect_gt(file.size(file.path(folder, image)), 1000)
  expect_no_match(page, "cell-output-std")
  expect_no_match(c(page, log), "rows in,")
})

test_that("the cohort vignette renders again from Quarto's chunk cache", {
  need_quarto()
  need("broom", "survival")
  places <- c(test_path("..", "..", "vignettes"), system.file("doc", package = "keyplyr"))
  lines <- readLines(Find(file.exists, file.path(places, "cohort.Rmd")))
  folder <- withr::local_tempdir()
  header <- c("---", "format: gfm", "execute:", "  cache: true", "---")
  render <- function(code) {
    body <- lines[-seq_len(which(lines == "---")[[2]])]
    writeLines(c(header, body, "", "```{r}", code, "```"), file.path(folder, "cohort.qmd"))
    processx::run("quarto", c("render", "cohort.qmd"), wd = folder, env = child_environment())
    read_page(file.path(folder, "cohort.md"))
  }
  # Only the last chunk runs again, on the tables that the first render stored.
  counts <- lapply(c("First", "Second"), function(turn) {
    page <- render(sprintf("cat('%s', nrow(collect(follow_up)), 'pieces')", turn))
    regmatches(page, regexec(paste(turn, "([0-9]+) pieces"), page))[[1]][2]
  })
  expect_gt(as.integer(counts[[1]]), 1000)
  expect_identical(counts[[2]], counts[[1]])
})
