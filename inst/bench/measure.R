# Runs one case in a process of its own, and reads back its time, memory and answer.

describe_machine <- function() {
  cpu <- if (file.exists("/proc/cpuinfo")) {
    sub(".*: ", "", grep("^model name", readLines("/proc/cpuinfo"), value = TRUE))
  } else if (Sys.info()[["sysname"]] == "Darwin") {
    system2("sysctl", c("-n", "machdep.cpu.brand_string"), stdout = TRUE)
  }
  sprintf(
    "%s, %d cores, %.0f GiB, %s",
    c(cpu, Sys.info()[["machine"]])[[1]], ps::ps_cpu_count(),
    ps::ps_system_memory()$total / 2^30, utils::osVersion
  )
}

has_polars <- function(python) {
  nzchar(Sys.which(python)) &&
    processx::run(python, c("-c", "import polars"), error_on_status = FALSE)$status == 0
}

# A folder that has `pay` is itself a delivery.
input_folders <- function(case, folder) {
  if (case$layout == "delivery" && dir.exists(file.path(folder, "pay"))) {
    return(folder)
  }
  file.path(folder, c(case$layout, if (case$job %in% c("asof", "lookback", "split")) "claims"))
}

# Before every run, because one that took most of the memory has emptied the page cache.
warm_cache <- function(folders) {
  files <- list.files(folders, "[.]parquet$", full.names = TRUE, recursive = TRUE)
  processx::run("cat", files, stdout = NULL)
}

# A peer that runs out of time or memory is a result. Anything else that goes wrong is an error.
run_status <- function(process, case) {
  if (!process$timeout && process$status == 0) {
    return("ok")
  }
  exhausted <- "Out of Memory|cannot allocate|memory allocation"
  status <- if (process$timeout) {
    "timed out"
  } else if (process$status == -9 || grepl(exhausted, process$stderr)) {
    "out of memory"
  }
  if (is.null(status) || case$tool == "keyplyr") {
    stop(case$contender, " failed at `", case$job, "`: ", status, "\n", process$stderr,
      call. = FALSE
    )
  }
  status
}

measure <- function(case, folder, settings) {
  scratch <- tempfile("run")
  dir.create(scratch)
  on.exit(unlink(scratch, recursive = TRUE))
  output <- file.path(scratch, "output.parquet")
  contenders <- file.path(settings$home, "contenders")
  command <- if (case$tool == "polars") {
    c(settings$python, file.path(contenders, "with_polars.py"))
  } else {
    script <- file.path(contenders, paste0("with-", case$tool, ".R"))
    c(file.path(R.home("bin"), "Rscript"), file.path(settings$home, "worker.R"), script)
  }
  inputs <- input_folders(case, folder)
  warm_cache(inputs)
  process <- processx::run(
    command[[1]],
    c(command[-1], case$job, case$form, settings$threads, settings$budget, output, inputs),
    env = c("current", TMPDIR = scratch),
    timeout = settings$timeout, error_on_status = FALSE
  )
  status <- run_status(process, case)
  if (status != "ok") {
    return(list(
      status = status, seconds = NA, peak_mib = NA, idle_mib = NA, version = "",
      answer = "", digest = ""
    ))
  }
  report <- utils::read.delim(file.path(scratch, "report.tsv"))
  c(list(status = status), report, read_answer(case$job, output))
}
