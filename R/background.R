# Requests that go on while R does other things.

# Starts a request, and returns its handle. `finish` makes the result from the reply.
background_job <- function(request, finish, call) {
  job <- new_environment(list(pointer = .Call(wrap__job_new), owner = Sys.getpid(), end = NULL))
  start_job(job$pointer, request, list(), call)
  # The work outlives its handle, and cleans up when R ends.
  reg.finalizer(job, end_job, onexit = TRUE)
  is_running <- function(other) other$owner == job$owner && !job_has_ended(other)
  the$jobs <- c(Filter(is_running, the$jobs), list(job))

  wait <- function() {
    while (!job_has_ended(job, 0.05, current_env())) {
      Sys.sleep(0)
    }
    state <- or_raise(job$end, current_env())
    lapply(state$report$notices, signal_notice)
    if (!is.null(state$value)) finish(state$value)
  }
  cancel <- function() {
    if (!job_has_ended(job, 0, current_env())) {
      end_job(job)
    }
    invisible()
  }
  done <- function() job_has_ended(job, 0, current_env())
  structure(list(done = done, wait = wait, cancel = cancel), class = "keyplyr_job")
}

job_has_ended <- function(job, seconds = 0, call = caller_env()) {
  if (is.null(job$end)) {
    if (job$owner != Sys.getpid()) {
      abort_keyplyr("Only the process that started a job can use it.", "argument", call = call)
    }
    # The engine says only once that a job has ended.
    suspendInterrupts({
      state <- .Call(wrap__job_wait, job$pointer, seconds)
      if (isTRUE(state$done) || !is.null(state[["error"]])) {
        end_job(job, state)
      }
    })
  }
  !is.null(job$end)
}

end_job <- function(job, state = list()) {
  .Call(wrap__job_end, job$pointer)
  job$end <- job$end %||% state
}

#' @export
print.keyplyr_job <- function(x, ...) {
  state <- if (x$done()) "ended: see `$wait()`" else "running: see `$wait()` and `$cancel()`"
  writeLines(paste0("A keyplyr job, ", state, "."))
  invisible(x)
}
