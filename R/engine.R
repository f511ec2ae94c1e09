# The way into the engine. It works on a thread of its own while R waits in short steps, so
# an interrupt is seen at once; leaving this function by any route stops the work and cleans up.

# Makes a request, whose fields are `...`, and returns the reply. A reply with rows is a list of
# `value` and `stream`. `tables` are the tables in memory that a query names. `.settings` replace
# the user's options, `.take(rows, piece)` is given the rows of a request for pieces, and `.answer`
# answers the engine's other questions.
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
  settings <- engine_settings(call)
  settings[names(.settings)] <- .settings
  send_tables(tables, call, function(inputs) .Call(wrap__job_start, job, request, settings, inputs))
  in_r <- r_answerer(request, call)
  state <- wait_for(job, call, function(question) {
    asked <- function() from_storage(exported_stream(job, call), question$columns, call)
    value <- rows <- NULL
    if (!is.null(question[["in_r"]])) {
      columns <- asked()
      rows <- list(in_r(question$in_r, columns))
    } else if (!is.null(question[["piece"]])) {
      .take(asked(), question$piece)
    } else {
      value <- .answer(question)
    }
    send_tables(rows, call, function(inputs) .Call(wrap__job_answer, job, value, inputs))
  })

  reply <- state$value
  if (state$has_stream) {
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

# Calls `send` on the tables as the engine takes them, and keeps their streams alive meanwhile.
send_tables <- function(tables, call, send) {
  release_sent_vectors()
  streams <- lapply(tables, table_stream)
  inputs <- Map(
    function(id, table, stream) list(id, stream_address(stream), table$schema),
    names2(tables), tables, streams
  )
  or_raise(send(unname(inputs)), call)
}

# The engine reads R's numbers in place, and lets go of them on its own threads. nanoarrow can only
# list those vectors, and frees them when this function of its own is called on R's thread.
release_sent_vectors <- function() {
  get0("preserved_empty", asNamespace("nanoarrow"), inherits = FALSE, ifnotfound = list)()
}

# The rows of a job's question, or of its reply.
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

# A table is a data frame from `to_storage()`, or else Arrow arrays with no `schema`.
table_stream <- function(table) {
  if (is.null(table$schema)) {
    return(nanoarrow::basic_array_stream(table$arrays, table$arrow_schema, validate = FALSE))
  }
  storage_stream(table$data)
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
