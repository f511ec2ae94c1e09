# Clusters on the loopback interface, and faults to plant in their tasks.

# Starts daemons that connect over TCP, and gives the name of their profile.
local_daemons <- function(n, env = parent.frame()) {
  need("mirai")
  testthat::skip_on_cran()
  profile <- basename(tempfile("daemons"))
  mirai::daemons(url = "tcp://127.0.0.1:0", .compute = profile)
  withr::defer(mirai::daemons(0, .compute = profile), env)
  add_daemons(profile, n)
  profile
}

# Brings a profile up to `n` daemons.
add_daemons <- function(profile, n) {
  connections <- function() mirai::status(.compute = profile)$connections
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  mirai::launch_local(n - connections(), .compute = profile)
  deadline <- Sys.time() + 120
  while (connections() < n && Sys.time() < deadline) Sys.sleep(0.05)
  stopifnot(connections() == n)
}

# `make test` installs the Spark and the JDK that these variables name.
local_spark <- function(master, env = parent.frame()) {
  need("sparklyr")
  testthat::skip_on_cran()
  home <- Sys.getenv("KEYPLYR_SPARK_HOME")
  if (!dir.exists(home)) {
    skip_or_fail("KEYPLYR_SPARK_HOME names no copy of Spark.")
  }
  java <- Sys.getenv("KEYPLYR_JAVA_HOME", Sys.getenv("JAVA_HOME", NA))
  scratch <- withr::local_tempdir(.local_envir = env)
  withr::local_dir(scratch)
  withr::local_envvar(
    JAVA_HOME = java, SPARK_LOCAL_IP = "127.0.0.1", SPARK_LOCAL_HOSTNAME = "localhost",
    R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = ""
  )
  config <- list(
    spark.driver.host = "127.0.0.1", spark.driver.bindAddress = "127.0.0.1",
    spark.ui.enabled = "false", spark.local.dir = scratch,
    spark.r.command = file.path(R.home("bin"), "Rscript"),
    sparklyr.gateway.address = "127.0.0.1", sparklyr.gateway.port = free_port(),
    sparklyr.gateway.routing = FALSE, sparklyr.connect.timeout = 300,
    sparklyr.connect.enablehivesupport = FALSE, `sparklyr.shell.driver-memory` = "1g",
    `sparklyr.shell.driver-java-options` = "-XX:TieredStopAtLevel=1"
  )
  # Given a home and no version, sparklyr installs nothing. It warns that the UI is off.
  connection <- suppressWarnings(
    sparklyr::spark_connect(master, spark_home = home, config = config)
  )
  withr::defer(sparklyr::spark_disconnect(connection), env)
  connection
}

# It is below the ports that the system hands out, one of which another test might get meanwhile.
free_port <- function() {
  can_listen <- function(port) {
    !inherits(try(close(serverSocket(port)), silent = TRUE), "try-error")
  }
  Find(can_listen, 20000L + Sys.getpid() %% 10000L + 0:99)
}

# Workers run `code` in place of each task. It has `index`, `job`, the real `task()`, and `once()`,
# which is true for just one caller among them all. The result says whether that has called.
local_task <- function(code, env = parent.frame()) {
  marker <- withr::local_tempfile(.local_envir = env)
  body <- rlang::expr({
    task <- function() (!!detached(remote_task))(index, job)
    once <- function() dir.create(!!marker, showWarnings = FALSE)
    !!rlang::enexpr(code)
  })
  replacement <- rlang::new_function(rlang::exprs(index = , job = ), body)
  testthat::local_mocked_bindings(remote_task = replacement, .env = env)
  function() dir.exists(marker)
}

# A payroll in the layouts `sorted`, `monthly` and `shuffled`, and the same people's `claims`.
payroll_tables <- function(people = 300, env = parent.frame()) {
  withr::local_seed(1)
  ids <- c(sprintf("%012X", sample(1e6, people)), NA)
  weeks <- as.Date("2021-07-04") + 7 * 0:15
  pay <- vctrs::vec_expand_grid(id = ids, week = weeks) |> as_tibble()
  pay$employer <- with_missing(sample(c("acme", "zenith"), nrow(pay), TRUE, c(9, 1)), 0.02)
  pay <- arrange(slice_sample(pay, prop = 0.8), id, week)
  claims <- tibble(id = sample(ids, 2000, TRUE), day = weeks[[1]] + sample(120, 2000, TRUE))
  claims <- arrange(mutate(claims, fee = row_number()), id, day)
  files <- list(
    sorted = cut_into_files(pay), monthly = split(pay, format(pay$week, "%Y-%m")),
    shuffled = cut_into_files(slice_sample(pay, prop = 1)), claims = cut_into_files(claims)
  )
  c(lapply(files, write_files, row_group_rows = 400, env = env), list(data = pay))
}

payroll_strategies <- c(sorted = "stream", monthly = "merge", shuffled = "bucket")

job_switches <- function(pay) {
  pay |>
    group_by(id) |>
    window_order(week) |>
    mutate(before = lag(employer)) |>
    ungroup() |>
    filter(employer != before)
}

switches_by_dplyr <- function(pay) {
  filter(mutate(arrange(pay, id, week), before = lag(employer), .by = id), employer != before)
}

job_asof <- function(pay, claims) asof_join(pay, claims, join_by(id, closest(week > day)))

# `...` is for `run_on()`.
expect_as_local <- function(query, cluster, ...) {
  counts <- c("rows_out", "ties", "missing_keys")
  expected <- quietly(collect(query))
  counted <- last_run()[counts]
  actual <- quietly(collect(run_on(query, cluster, ...)))
  expect_same_table(actual, expected)
  testthat::expect_identical(last_run()[counts], counted)
}

everything_in <- function(folder) list.files(folder, all.files = TRUE, no.. = TRUE)

# Runs a sink over earlier output, with `finish()` around it, and checks that nothing has changed.
expect_no_trace <- function(query, cluster, finish) {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "out")
  sink_parquet(as_keyplyr(mtcars), path)
  finish(sink_parquet(run_on(query, cluster), path, overwrite = TRUE))
  testthat::expect_identical(everything_in(folder), "out")
  testthat::expect_identical(dim(scan_parquet(path)), dim(mtcars))
}

# One task interrupts this process, and goes on writing until its files have nowhere to go.
expect_clean_interrupt <- function(query, cluster) {
  need_interrupts()
  local_task({
    answer <- task()
    if (once()) {
      tools::pskill(!!Sys.getpid(), tools::SIGINT)
      while (file.exists(job$round)) task()
    }
    answer
  })
  expect_no_trace(query, cluster, function(sink) {
    testthat::expect_identical(tryCatch(sink, interrupt = function(cause) "stopped"), "stopped")
  })
}
