# Tasks on mirai daemons.

# The seconds to wait for a daemon once the last has been lost.
mirai_patience <- function() 15

mirai_backend <- function(profile, call) {
  check_backend_package("mirai", "2.3.0", call)
  mirai_connections(profile, call)
  list(
    size = function(call) mirai_connections(profile, call),
    map = function(job, tasks, call) mirai_tasks(profile, job, tasks, call)
  )
}

mirai_connections <- function(profile, call) {
  if (!mirai::daemons_set(.compute = profile)) {
    abort_keyplyr(
      c(
        "The mirai compute profile {.val {profile}} has no daemons.",
        i = "Start them with {.code mirai::daemons(..., .compute = \"{profile}\")}."
      ),
      "worker",
      call = call
    )
  }
  mirai::status(.compute = profile)$connections
}

mirai_tasks <- function(profile, job, tasks, call) {
  task <- detached(remote_task)
  send <- function(index) {
    arguments <- list(task = task, index = index, job = job)
    mirai::mirai(task(index, job), .args = arguments, .compute = profile)
  }
  sent <- list()
  on.exit(lapply(Filter(mirai::unresolved, sent), mirai::stop_mirai))
  sent <- lapply(seq_len(tasks), send)
  answers <- vector("list", tasks)
  attempts <- rep(1L, tasks)
  watch <- daemon_watch(profile, call)
  bar <- if (option_progress(call)) cli::cli_progress_bar("Tasks", total = tasks)

  while (length(waiting <- which(lengths(answers) == 0L)) > 0L) {
    for (index in waiting[!vapply(sent[waiting], mirai::unresolved, NA)]) {
      answer <- sent[[index]]$data
      if (mirai::is_error_value(answer)) {
        check_attempts(attempts[[index]], "Its daemon ended or was disconnected.", call)
        attempts[[index]] <- attempts[[index]] + 1L
        sent[[index]] <- send(index)
      } else if (is.null(answer$problem)) {
        answers[[index]] <- answer
      } else {
        return(list(answer))
      }
    }
    if (!is.null(bar)) {
      cli::cli_progress_update(set = tasks - length(waiting), id = bar)
    }
    watch(has_lost = any(attempts > 1L))
    Sys.sleep(0.01)
  }
  answers
}

check_attempts <- function(attempts, cause, call) {
  if (attempts >= task_attempts) {
    abort_keyplyr(
      c(
        "A task was lost {attempts} times.",
        x = "{cause}",
        i = "If workers are killed for their memory, lower {.code keyplyr.memory}."
      ),
      "worker",
      call = call
    )
  }
}

# mirai queues tasks for ever when there is no daemon. That is right while daemons wait for a
# scheduler, and a hang once they have all died.
daemon_watch <- function(profile, call) {
  now <- function() proc.time()[["elapsed"]]
  looked <- now()
  seen <- now()
  has_told <- FALSE
  function(has_lost) {
    if (now() - looked < 1) {
      return()
    }
    looked <<- now()
    if (mirai_connections(profile, call) > 0L) {
      seen <<- now()
    } else if (has_lost && now() - seen > mirai_patience()) {
      abort_keyplyr("Every daemon of {.val {profile}} has been lost.", "worker", call = call)
    } else if (!has_told && now() - seen > 5) {
      has_told <<- TRUE
      inform_keyplyr("Waiting for a daemon of {.val {profile}} to connect.", "waiting")
    }
  }
}
