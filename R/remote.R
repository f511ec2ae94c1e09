#' Run a query on several machines
#'
#' @description
#' Marks a lazy table, so that [collect()][collect.keyplyr_tbl], [sink_parquet()] and
#' [compute()][compute.keyplyr_tbl] run it on mirai daemons or on Spark. The result is that of a
#' local run, in the same order. Verbs may follow `run_on()`, and
#' [explain()][explain.keyplyr_tbl] shows what runs where. Printing never uses the cluster.
#'
#' The R session that calls it is the driver. It cuts the table into key ranges, and each range is a
#' task that a worker reads from shared storage. Unsorted input takes two rounds: workers sort their
#' shares into `shared_dir`, and then merge ranges from there. The driver does what can't be cut,
#' such as an ungrouped window, and finishes a final summary of keys that are not in order
#' (unless the workers' partial results pass 16 million rows). For [sink_csv()], `partition_by`,
#' [cluster_parquet()] and [append_parquet()] the workers make the rows, and the driver writes them.
#' So too for [map_keys()] and [code that runs in R][keyplyr-r-code], which run on the driver.
#'
#' Output appears only when every task has finished, and a task that is lost is sent again.
#'
#' @section What workers need:
#' * The same version of keyplyr, on the same kind of processor.
#' * The input, the output's folder and `shared_dir`, at the driver's paths and as its user.
#' * Memory for each task that runs at once: `keyplyr.memory` if the driver sets it, or else if the
#'   worker does. Otherwise a task takes its threads' share of the worker's default. Workers spill
#'   to their own `keyplyr.temp_dir`.
#' * Room for any data frame in the query, which every task loads whole.
#'
#' Where the package or a path is lacking, the error has the class `keyplyr_error_worker`.
#'
#' [last_run()] adds up the tasks. A row group that several read counts for each, `bytes_spilled`
#' includes what passed through `shared_dir`, and `peak_memory` is the driver's alone.
#'
#' @param x A lazy table.
#' @param cluster The name of a mirai compute profile (`"default"` unless [mirai::daemons()] was
#'   given another), a sparklyr connection, or `NULL` for this machine. It takes mirai 2.3.0 or
#'   sparklyr 1.9.1, or later.
#' @param ... Must be empty.
#' @param shared_dir A folder for the rows that pass between rounds, or back to the driver. They are
#'   removed when the run ends. The default is the option `keyplyr.temp_dir` if that is set, and
#'   else the folder that a sink writes in, or this machine's temporary folder. `compute()`
#'   keeps its result there too.
#' @param workers How many tasks the cluster runs at once. The default is to ask it when the query
#'   runs, so give a number if workers are still to arrive.
#' @param threads The threads that each task may use.
#' @param wait The seconds to wait for the first mirai daemon to connect, after which the query
#'   fails. The default is 30, or an hour if `workers` is given.
#' @returns A lazy table.
#' @seealso `vignette("clusters")` for Slurm and Spark set-ups, and what happens when something
#'   fails.
#' @export
#' @examplesIf rlang::is_installed("mirai", version = "2.3.0")
#' library(dplyr, warn.conflicts = FALSE)
#' mirai::daemons(1, dispatcher = FALSE, .compute = "example")
#'
#' changes <- tibble(id = c(1, 2, 1, 2), gross = c(5, 6, 8, 7)) |>
#'   as_keyplyr() |>
#'   mutate(change = gross - lag(gross), .by = id) |>
#'   run_on("example")
#' explain(changes)
#' collect(changes)
#'
#' mirai::daemons(0, .compute = "example")
run_on <- function(x, cluster, ..., shared_dir = NULL, workers = NULL, threads = 1,
                   wait = NULL) {
  check_lazy(x)
  check_no_dots(...)
  if (!is.null(shared_dir)) {
    check_string(shared_dir)
    if (!dir.exists(shared_dir)) {
      abort_keyplyr("{.arg shared_dir} must be a folder: {.path {shared_dir}} is not.", "argument")
    }
    shared_dir <- absolute_path(shared_dir)
  }
  if (!is.null(workers)) {
    check_number(workers, min = 1, max = 1e4, whole = TRUE)
  }
  check_number(threads, min = 1, max = 1024, whole = TRUE)
  wait <- wait %||% if (is.null(workers)) 30 else 3600
  check_number(wait, min = 0, infinite = TRUE)
  x$remote <- if (!is.null(cluster)) {
    backend <- as_backend(cluster, wait, current_env())
    list(backend = backend, shared_dir = shared_dir, workers = workers, threads = threads)
  }
  x
}

# Links are not followed: a worker may reach the same path by other ones.
absolute_path <- function(path) {
  path <- enc2utf8(path.expand(path))
  if (grepl("^([A-Za-z]:)?[/\\\\]", path)) path else file.path(getwd(), path)
}

# A back end is two functions. `size(call)` gives the tasks that it can run at once, and
# `map(job, tasks, call)` gives the value of `remote_task(index, job)` for each task, in order.
as_backend <- function(cluster, wait, call) {
  if (inherits(cluster, "spark_connection")) {
    return(spark_backend(cluster, call))
  }
  if (!is_string(cluster) || !nzchar(cluster)) {
    expected <- "the name of a mirai compute profile, a sparklyr connection or `NULL`"
    stop_argument(cluster, expected, "cluster", call)
  }
  mirai_backend(cluster, wait, call)
}

check_backend_package <- function(package, version, call) {
  if (!is_installed(package, version = version)) {
    abort_keyplyr("This cluster needs {.pkg {package}} {version} or later.", "worker", call = call)
  }
}

# How often a task is sent before its loss is an error.
task_attempts <- 3L

# Makes a request that runs the query of `x`, and may write to `.output`. If `x` has a cluster, the
# engine asks for each round of tasks when it is ready for them, and sends the query with the first.
engine_for <- function(x, .request, ..., .output = NULL, call) {
  remote <- x[["remote"]]
  if (is.null(remote)) {
    return(engine(.request, ..., tables = x$tables, call = call))
  }
  folder <- shared_folder(remote, .output, call)
  count <- remote$workers %||% max(remote$backend$size(call), 1)
  workers <- list(count = count, threads = remote$threads, folder = folder)

  run_round <- function(round) {
    request <- file.path(round$folder, "request.rds")
    if (!is.null(round$query)) {
      save_request(list(query = round$query, settings = task_settings(remote, call)), request, call)
    }
    job <- list(version = keyplyr_version(), request = request, round = round$round)
    answers <- remote$backend$map(job, round$tasks, call)
    I(vapply(answers, task_report, "", job = job, folder = folder, call = call))
  }
  engine(
    .request,
    ...,
    tables = x$tables, .settings = list(workers = workers), .answer = run_round, call = call
  )
}

shared_folder <- function(remote, output, call) {
  is_beside_output <- !is.null(output) && is.null(getOption("keyplyr.temp_dir"))
  remote$shared_dir %||% if (is_beside_output) dirname(output) else option_temp_dir(call)
}

# The driver's settings, less those that a worker knows better.
task_settings <- function(remote, call) {
  settings <- engine_settings(call)
  settings$threads <- remote$threads
  has_budget <- !is.null(getOption("keyplyr.memory") %||% test_settings()$memory)
  settings[c("temp_dir", if (!has_budget) "memory")] <- NULL
  settings
}

save_request <- function(request, path, call) {
  fail <- function(cause) {
    abort_keyplyr("Can't write to {.path {path}}.", "io", parent = cause, call = call)
  }
  tryCatch(saveRDS(request, path, compress = FALSE), error = fail)
}

keyplyr_version <- function() {
  getNamespaceVersion("keyplyr")[[1]]
}

# The report in a task's answer, or else the error that says why the worker couldn't start.
task_report <- function(answer, job, folder, call) {
  if (is.null(answer$problem)) {
    return(answer$report)
  }
  install <- "Install keyplyr {job$version} on every worker."
  message <- switch(answer$problem,
    package = c("The worker {answer$host} can't load keyplyr.", x = "{answer$detail}", i = install),
    version = c(
      "The worker {answer$host} has another version of keyplyr, {answer$detail}.",
      i = install
    ),
    path = c(
      "The worker {answer$host} can't see the shared folder in {.path {folder}}.",
      i = "Set {.arg shared_dir} to a folder that every worker sees at the same path.",
      i = "Workers must run as the same user as the driver."
    ),
    c("A task failed on the worker {answer$host}.", x = "{answer$detail}")
  )
  abort_keyplyr(message, "worker", call = call)
}
