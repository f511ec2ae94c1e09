# What runs on a worker.

# The one function that back ends send. It must work where keyplyr is absent or of another version,
# so it is sent without its namespace and uses base R alone. It never fails: a back end would take
# that for a lost task, and try again.
remote_task <- function(index, job) {
  problem <- function(kind, detail = "") {
    list(problem = kind, detail = detail, host = Sys.info()[["nodename"]])
  }
  package <- tryCatch(loadNamespace("keyplyr"), error = identity)
  if (inherits(package, "error")) {
    return(problem("package", conditionMessage(package)))
  }
  version <- getNamespaceVersion(package)[[1]]
  if (version != job$version) {
    return(problem("version", version))
  }
  # Only opening a file tells whether a network drive will let it be read.
  opened <- tryCatch(suppressWarnings(file(job$request, "rb")), error = function(error) NULL)
  if (is.null(opened)) {
    return(problem("path"))
  }
  close(opened)
  tryCatch(
    list(report = package$run_task(index, job)),
    error = function(error) problem("other", conditionMessage(error))
  )
}

# A copy of a function that carries nothing with it when it is serialised.
detached <- function(fn) {
  fn <- utils::removeSource(fn)
  environment(fn) <- baseenv()
  fn
}

# Gives the engine's report. Its warnings are in the report, for the driver to signal once.
run_task <- function(index, job) {
  request <- readRDS(job$request)
  settings <- request$settings
  settings$memory <- settings$memory %||% task_memory(settings$threads)
  settings$threads <- threads_within(settings$memory, settings$threads)
  local_options(keyplyr.progress = FALSE)
  suppressMessages(suppressWarnings(engine(
    "task",
    query = request$query, task = list(round = job$round, index = index - 1),
    .settings = settings, call = NULL
  )))
}

# A machine may run a task on each of its cores, and they share the default budget.
task_memory <- function(threads) {
  budget <- option_memory(NULL)
  if (!is.null(getOption("keyplyr.memory"))) {
    return(budget)
  }
  floor(min(budget, threads * max(budget / machine()$cores, thread_bytes)))
}
