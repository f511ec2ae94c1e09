# Rows on their way to R and back, in pieces that fit the budget. `map_keys()`, `unnest()` and all
# code that runs in R when its verb is called go this way.

# Enough rows that a piece costs little beside its work.
batches_per_piece <- 32

# R's copy of a piece, the copies that code makes of it and its results share this much.
piece_bytes <- function(call) {
  min(option_memory(call) / 16, 2^25)
}

# The data frames that `work(rows)` gives for the rows of `x`, bound as one lazy table, or `NULL` if
# there were none. With `place`, the name of a column that numbers each key's rows, a piece is whole
# keys, and `too_large()` is called for one that passes the budget. `envs` are as for
# `as_objects()`.
map_pieces <- function(x, work, call, place = NULL, too_large = NULL, envs = list()) {
  store <- piece_store(x, envs, call)
  on.exit(store$discard())
  # Nothing says how large results are, so the first pieces are small.
  room <- 4096
  read_pieces(x, place, too_large, call, function(rows) {
    ends <- if (!is.null(place)) c(which(rows[[place]] == 1L)[-1] - 1L, nrow(rows))
    done <- 0L
    repeat {
      end <- min(done + room, nrow(rows))
      end <- if (is.null(place)) end else ends[[findInterval(end - 1L, ends) + 1L]]
      is_all <- end - done == nrow(rows)
      bytes <- store$add(work(if (is_all) rows else vctrs::vec_slice(rows, (done + 1L):end)))
      room <<- max(min(8 * room, 2^20, floor((end - done) * piece_bytes(call) / bytes)), 1)
      done <- end
      if (done == nrow(rows)) break
    }
  })
  store$finish()
}

# Calls `take(rows)` on each piece, and once on no rows if the table has none.
read_pieces <- function(x, place, too_large, call, take) {
  open_key <- list()
  open_bytes <- 0
  whole_keys <- function(rows, piece) {
    size <- nrow(rows)
    starts <- c(which(rows[[place]] == 1L), if (piece$is_last) size + 1L)
    open_bytes <<- open_bytes + piece$bytes * (c(starts, size + 1L)[[1]] - 1L) / max(size, 1L)
    if (!is.null(too_large) && open_bytes > option_memory(call)) {
      too_large()
    }
    if (length(starts) == 0L) {
      open_key <<- c(open_key, list(rows))
      return()
    }
    whole <- starts[[length(starts)]] - 1L
    ready <- vctrs::list_unchop(c(open_key, list(vctrs::vec_slice(rows, seq_len(whole)))))
    open_key <<- list(vctrs::vec_slice(rows, seq_len(size - whole) + whole))
    open_bytes <<- piece$bytes * (size - whole) / max(size, 1L)
    if (nrow(ready) > 0L || piece$is_last) take(ready)
  }
  run_query(
    x, "pieces",
    int64_as_double = option_int64_as_double(call), most_bytes = floor(piece_bytes(call)),
    most_rows = batches_per_piece * (engine_settings(call)$batch_rows %||% 8192),
    .take = if (is.null(place)) function(rows, piece) take(rows) else whole_keys, call = call
  )
}

# Binds data frames as `bind_rows()` does. They stay in memory if they are one piece in all, and
# otherwise go to temporary files. `add()` gives the bytes that it took.
piece_store <- function(x, envs, call) {
  held <- list()
  held_bytes <- held_rows <- 0
  folder <- ptype <- NULL
  files <- list()
  writer <- background_writer(call)
  most_rows <- 4 * batches_per_piece * (engine_settings(call)$batch_rows %||% 8192)
  take_held <- function() {
    rows <- with_bound_types(vctrs::list_unchop(held), call)
    ptype <<- with_bound_types(vctrs::vec_ptype2(ptype, vctrs::vec_ptype(rows)), call)
    held <<- list()
    held_bytes <<- held_rows <<- 0
    rows
  }
  write <- function(rows, at, objects = character()) {
    folder <<- folder %||% temporary_folder(call, x)
    table <- as_lazy(with_objects(rows, envs, objects), "...", call)
    path <- file.path(folder$path, sprintf("part-%d.parquet", at))
    writer$write(table, path)
    files[[at]] <<- list(path = path, ptype = vctrs::vec_ptype(rows), schema = table$schema)
  }
  add <- function(rows) {
    if (is.null(rows)) {
      return(1)
    }
    bytes <- as.double(utils::object.size(rows))
    held <<- c(held, list(rows))
    held_bytes <<- held_bytes + bytes
    held_rows <<- held_rows + nrow(rows)
    if (held_bytes >= piece_bytes(call) || held_rows >= most_rows) {
      write(take_held(), length(files) + 1L)
    }
    bytes
  }
  finish <- function() {
    if (length(files) == 0L && is.null(x$remote)) {
      return(if (length(held) > 0L) as_lazy(with_objects(take_held(), envs), "...", call))
    }
    if (length(held) > 0L) {
      write(take_held(), length(files) + 1L)
    }
    if (length(files) == 0L) {
      return(NULL)
    }
    writer$wait()
    mixed <- mixed_lists(files, ptype)
    for (at in seq_along(files)) {
      if (length(mixed) > 0L || !identical(files[[at]]$ptype, ptype)) {
        rows <- collect_rows(open_parquet(files[[at]]$path, call), call)
        write(vctrs::vec_cast(rows, vctrs::vec_ptype_finalise(ptype)), at, mixed)
      }
    }
    writer$wait()
    result <- open_parquet(vapply(files, `[[`, "", "path"), call)
    result$keep <- list(folder)
    folder <<- NULL
    result
  }
  discard <- function() {
    writer$cancel()
    if (!is.null(folder)) remove_folder(folder)
  }
  list(add = add, finish = finish, discard = discard)
}

# Writes one table in memory at a time as a parquet file, while R goes on.
background_writer <- function(call) {
  job <- .Call(wrap__job_new)
  request <- NULL
  cancel <- function() {
    request <<- NULL
    .Call(wrap__job_end, job)
  }
  wait <- function() {
    on.exit(cancel())
    if (!is.null(request)) finish_job(job, request, call)
  }
  write <- function(table, path) {
    wait()
    format <- list(parquet = set_names(list()))
    request <<- list(sink = list(
      query = table_query(table), path = enc2utf8(path), overwrite = TRUE, format = format
    ))
    start_job(job, request, table$tables, call)
  }
  list(write = write, wait = wait, cancel = cancel)
}

# The list columns that the files don't all store in one way.
mixed_lists <- function(files, ptype) {
  Filter(x = names(Filter(is_object_list, ptype)), function(name) {
    types <- lapply(files, function(file) file$schema[schema_names(file$schema) == name])
    length(unique(types)) > 1L
  })
}

with_bound_types <- function(code, call) {
  try_fetch(code, vctrs_error = function(cause) {
    types <- if (inherits(cause, "vctrs_error_incompatible_type")) {
      vapply(cause[c("x", "y")], vctrs::vec_ptype_full, "")
    }
    abort_keyplyr(
      c(
        "R gave results that can't be put in one column.",
        i = if (length(types) > 0L) "Some are {.cls {types[[1]]}}, and some {.cls {types[[2]]}}."
      ),
      "type",
      call = call, is_misshapen = TRUE
    )
  })
}

# A step that gives each row the columns `from` of its one match in `table`, under `names`. The
# rows must be in the order of `on`, whose names are their columns for those of `table`.
look_up_step <- function(table, on, from, names) {
  keys <- hidden_name("_on", seq_along(on))
  pairs <- unname(Map(list, enc2utf8(names2(on)), keys))
  two_table_step(
    "look_up", "other", table, c(on, from), c(keys, names),
    keys = pairs, names = I(enc2utf8(names))
  )
}

# Each row of `x` with each of its matches in `table`, which R made from those rows. `on` is as
# above, and the other columns of `table` get `names`.
join_results <- function(x, table, on, names) {
  made <- setdiff(column_names(table), on)
  table <- keep_columns(table, c(on, made), c(names2(on), names))
  join_alike(inner_join, x, table, names2(on), unmatched = c("drop", "error"))
}
