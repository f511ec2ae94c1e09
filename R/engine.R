# The way into the engine. It works on a thread of its own while R waits in short steps, so
# an interrupt is seen at once; leaving this function by any route stops the work and cleans up.

# Makes a request, whose fields are `...`, and returns the reply. A reply with rows is a list of
# `value` and either `vectors` or `stream`. `tables` are the tables in memory that a query names.
# `.settings` replace the user's options, `.take(rows, piece)` is given the rows of a request for
# pieces, and `.answer` answers the engine's other questions.
engine <- function(.request, ..., tables = list(), .settings = list(), .take = NULL, .answer = NULL,
                   call = caller_env()) {
  request <- set_names(list(set_names(list(...), names2(list(...)))), .request)
  if (!is.null(.settings$workers)) {
    check_no_r_calls(request, "on a cluster", call)
  } else if (.request == "stream") {
    check_no_r_calls(request, "in a stream that another package reads", call)
  }
  job <- .Call(wrap__job_new)
  on.exit(.Call(wrap__job_end, job))
  start_job(job, request, tables, call, .settings)
  finish_job(job, request, call, .take, .answer)
}

start_job <- function(job, request, tables, call, changed_settings = list()) {
  settings <- engine_settings(call)
  settings[names(changed_settings)] <- changed_settings
  streams <- lapply(Filter(function(table) is.null(table$schema), tables), function(table) {
    nanoarrow::basic_array_stream(table$arrays, table$arrow_schema, validate = FALSE)
  })
  tables[names(streams)] <- lapply(streams, stream_address)
  or_raise(.Call(wrap__job_start, job, request, settings, tables), call)
}

finish_job <- function(job, request, call, take = NULL, answer = NULL) {
  in_r <- r_answerer(request, call)
  respond <- function(value = NULL, rows = list()) {
    or_raise(.Call(wrap__job_answer, job, value, rows), call)
  }
  state <- wait_for(job, call, function(question) {
    if (is.null(question[["columns"]])) {
      return(respond(answer(question)))
    }
    rows <- from_storage(.Call(wrap__job_vectors, job), question$columns, call)
    if (!is.null(question[["in_r"]])) {
      return(respond(rows = list(result = in_r(question$in_r, rows))))
    }
    # The engine reads the next piece while R works on this one.
    respond()
    take(rows, question$piece)
  })

  reply <- state$value
  if (state$has_vectors) {
    reply <- list(value = reply, vectors = .Call(wrap__job_vectors, job))
  } else if (state$has_stream) {
    reply <- list(value = reply, stream = exported_stream(job, call))
  }
  if (!is.null(state$outcome)) {
    record_run(state)
  }
  lapply(state$report$notices, signal_notice)
  reply
}

# Checks steps on a table with these columns, and gives the result's. It needs no job.
describe <- function(schema, steps, call, is_part = FALSE) {
  if (length(steps) == 0L) {
    return(schema)
  }
  query <- list(source = list(empty = schema), steps = steps)
  or_raise(.Call(wrap__describe, query, is_part, zone_folder()), call)$schema
}

# Whether the result of one of the engine's aggregates depends on the order of rows.
minds_order <- function(fn, call) {
  or_raise(.Call(wrap__minds_order, fn), call)$value
}

exported_stream <- function(job, call) {
  stream <- nanoarrow::nanoarrow_allocate_array_stream()
  or_raise(.Call(wrap__job_export, job, stream_address(stream)), call)
  stream
}

or_raise <- function(answer, call) {
  if (!is.null(answer[["error"]])) {
    raise_engine_error(answer[["error"]], call)
  }
  answer
}

stream_address <- function(stream) {
  nanoarrow::nanoarrow_pointer_addr_chr(stream)
}

wait_for <- function(job, call, answer) {
  show_progress <- progress_bar(call, current_env())
  repeat {
    state <- or_raise(.Call(wrap__job_wait, job, 0.05), call)
    if (isTRUE(state$done)) {
      return(state)
    }
    if (!is.null(state$question)) {
      answer(state$question)
    }
    # Sleeping is how R code looks for an interrupt.
    Sys.sleep(0)
    show_progress(state$report)
  }
}

# The function that shows a report. The bar ends with `frame`, and cli shows it only on long runs.
progress_bar <- function(call, frame) {
  bar <- NULL
  function(report) {
    if (is.null(bar) && option_progress(call)) {
      format <- "{cli::pb_spin} {cli::pb_bar} {cli::pb_status} [{cli::pb_elapsed}]"
      bar <<- cli::cli_progress_bar(total = 1000, format = format, .envir = frame)
    }
    if (!is.null(bar)) {
      done <- min(floor(1000 * report$rows_read / max(report$rows_expected, 1)), 999)
      status <- paste(big_number(report$rows_read), "rows in,", big_number(report$rows_out), "out")
      cli::cli_progress_update(set = done, status = status, id = bar, .envir = frame)
    }
    bar
  }
}

big_number <- function(x) {
  format(x, big.mark = ",", scientific = FALSE, trim = TRUE)
}
