# Processes that share one table, and are killed at random. KEYPLYR_KILLS sets how many times.

delivery_rows <- function(delivery) {
  tibble::tibble(id = rep(1:6, each = 2), copy = rep(1:2, 6), delivery = as.integer(delivery))
}

# Each process has a log of its own. A line that a kill cut short has no full stop.
note <- function(log, ...) {
  cat(paste(..., ".\n"), file = file.path(log, Sys.getpid()), append = TRUE)
}

noted <- function(log, what) {
  lines <- unlist(lapply(list.files(log, full.names = TRUE), readLines, warn = FALSE))
  pattern <- paste0("^", what, " (.*) [.]$")
  sub(pattern, "\\1", grep(pattern, lines, value = TRUE))
}

# Reads the table, and gives its deliveries in order. Fails unless each commit that had returned is
# there once, and every other is there whole or not at all. A delete takes a delivery's even keys.
audit <- function(path, log) {
  appended <- noted(log, "appended")
  deleted <- noted(log, "deleted")
  rows <- collect(scan_parquet(path))
  deliveries <- unique(rows$delivery[rows$id == 1])
  halved <- setdiff(deliveries, rows$delivery[rows$id == 2])
  expected <- vctrs::vec_rbind(!!!lapply(deliveries, delivery_rows))
  expected <- expected[expected$id %% 2 == 1 | !expected$delivery %in% halved, ]
  stopifnot(
    identical(rows, expected[order(expected$id), ]),
    appended %in% deliveries, deliveries %in% c(0, noted(log, "appending")),
    deleted %in% halved, halved %in% noted(log, "deleting")
  )
  deliveries
}

# Each role takes one turn. `turn` is never the same twice.
roles <- list(
  append = function(path, log, turn) {
    note(log, "appending", turn)
    append_parquet(delivery_rows(turn), path, recluster = turn %% 3 == 0)
    note(log, "appended", turn)
  },
  delete = function(path, log, turn) {
    whole <- setdiff(c(0, noted(log, "appended")), noted(log, "deleted"))
    for (chosen in as.integer(whole[sample.int(length(whole), min(length(whole), 1))])) {
      note(log, "deleting", chosen)
      delete_rows(path, .data$delivery == chosen, .data$id %% 2 == 0)
      note(log, "deleted", chosen)
    }
  },
  recluster = function(path, log, turn) {
    suppressWarnings(recluster(path, max_batches = 2), classes = "keyplyr_warning_contention")
    vacuum(path)
    note(log, "reclustered", turn)
  },
  read = function(path, log, turn) note(log, "read", toString(audit(path, log)))
)

start_role <- function(role, path, log, number) {
  work <- function() {
    set.seed(number)
    failed <- function(cause) note(log, "failed", role, gsub("\n", " ", conditionMessage(cause)))
    for (turn in number * 10000L + 1:9999) {
      tryCatch(roles[[role]](path, log, turn), error = failed, warning = failed)
    }
  }
  parallel::mcparallel(work(), silent = TRUE)
}

kill <- function(process) {
  tools::pskill(process$pid, tools::SIGKILL)
  suppressWarnings(parallel::mccollect(process))
}

test_that("commits are whole and there exactly once, whoever is killed and when", {
  skip_on_os("windows")
  withr::local_seed(7)
  kills <- as.integer(Sys.getenv("KEYPLYR_KILLS", "15"))
  path <- local_table(list(delivery_rows(0)), "id", row_group_rows = 50, file_rows = 200)
  log <- withr::local_tempdir()
  # A turn each here first, so that a new process has nothing left to load.
  lapply(roles, function(role) role(path, log, 1L))

  cast <- c("append", names(roles))
  running <- Map(start_role, cast, path, log, seq_along(cast))
  withr::defer(lapply(running, kill))
  for (number in length(cast) + seq_len(kills)) {
    Sys.sleep(stats::runif(1, 0, 0.2))
    at <- sample(length(cast), 1)
    kill(running[[at]])
    running[[at]] <- start_role(cast[[at]], path, log, number)
  }
  # No role is left stuck by what the dead left behind.
  endings <- c("appended", "deleted", "reclustered", "read")
  turns <- function() lengths(lapply(endings, noted, log = log))
  before <- turns()
  deadline <- Sys.time() + 120
  while (any(turns() == before) && Sys.time() < deadline) Sys.sleep(0.1)
  expect_true(all(turns() > before))
  lapply(running, kill)
  running <- list()

  expect_identical(noted(log, "failed"), character())
  # Every reader saw the deliveries so far in the order that they still have.
  expect_true(all(startsWith(toString(audit(path, log)), noted(log, "read"))))
  expect_others_see(path, table_rows(path))
  expect_identical(recluster(path)$depth_after, 1)
  expect_identical(vacuum(path)$files_spared, 0)
  expect_identical(committed_bytes(path), sum(file.size(file.path(path, live_files(path)))))
})
