#' Run a query now, and keep its rows on disk
#'
#' `compute()` writes the result to a private folder under `keyplyr.temp_dir`, so that later
#' queries don't repeat the work. Groups and the window order are kept. The folder is removed once
#' no table uses it, or when R ends.
#'
#' If R is killed, the next query on that machine removes the folder. That is not so for one made in
#' a forked process, as by [parallel::mclapply()], which goes with R's own temporary folder, or
#' stays if it is under `keyplyr.temp_dir`.
#'
#' In a chunk of a Quarto or R Markdown document that has `cache` on, the rows are written to that
#' chunk's cache instead, where a later render finds them. They stay until the chunk computes again
#' or you remove the cache.
#'
#' @param x A lazy table.
#' @param ... Ignored, with a warning unless it is dbplyr's `temporary = TRUE`.
#' @returns A lazy table.
#' @seealso [sink_parquet()] for a result that lasts.
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' totals <- tibble(id = c(1, 2, 1, 2), gross = c(5, 6, 8, 9)) |>
#'   as_keyplyr() |>
#'   summarise(total = sum(gross), .by = id) |>
#'   compute()
#'
#' # Later queries read the two totals, and don't run the summary again
#' totals |> mutate(half = total / 2) |> collect()
#' last_run()$rows_read
#' @importFrom dplyr compute
#' @export
compute.keyplyr_tbl <- function(x, ...) {
  warn_if_ignored(enquos(...))
  # Parquet can't count the rows of no columns.
  if (length(x$schema) == 0L) {
    return(x)
  }
  folder <- temporary_folder(current_env(), x)
  # The rows are stored as they come out, and with them what later steps need to see dplyr's order.
  everything <- with_steps(x, list(step("save_order", prefix = hidden_name("_seen"))))
  saved <- engine("saved_order", query = whole_query(everything))
  everything[c("schema", "order")] <- list(saved$schema, list())
  stored <- hidden_name("_stored", seq_along(saved$schema))
  everything <- keep_columns(everything, schema_names(saved$schema), stored)
  path <- file.path(folder$path, "table")
  # Hidden columns are stored too.
  files <- write_query(x, path, query = whole_query(everything), call = current_env())
  result <- open_parquet(files, current_env())
  # `explain()` calls a column by the first name that it is seen under.
  for (term in x$order) {
    column <- expr_column(stored[[match(term$name, schema_names(saved$schema))]])
    result <- with_steps(result, list(derive_step(term$label, column)))
  }
  result <- keep_columns(result, stored, schema_names(saved$schema))
  result <- with_steps(result, list(list(resume_order = saved$order)))
  result <- keep_columns(result, schema_names(x$schema))
  fields <- c("source", "steps", "node", "schema", "tables")
  from <- x
  x[fields] <- result[fields]
  x <- with_groups_of(x, if (has_emptied_groups(from)) from, TRUE)
  x$keep <- list(folder)
  x$remote <- NULL
  x
}

warn_if_ignored <- function(arguments) {
  arguments <- quos_auto_name(arguments)
  is_temporary <- isTRUE(eval_tidy(arguments[["temporary"]] %||% TRUE))
  ignored <- setdiff(names(arguments), if (is_temporary) "temporary")
  if (length(ignored) > 0L) {
    warn_keyplyr(
      c(
        "{.fn compute} ignores {.arg {ignored}}: its result has no name, and goes when R ends.",
        i = "To keep a result, use {.fn sink_parquet}."
      ),
      "ignored_argument"
    )
  }
}

# A folder that is removed when the environment that is returned is collected, or R ends, or else
# by a later run. If a cluster is to write in it, `x` is the table that says which.
temporary_folder <- function(call, x = NULL) {
  parent <- x[["remote"]]$shared_dir
  cache <- if (is.null(parent)) chunk_cache()
  if (!is.null(cache)) {
    return(folder_in_cache(cache, call))
  }
  folder <- new_environment(list(owner = Sys.getpid()))
  if (folder$owner == the$process) {
    settings <- list(temp_dir = parent %||% option_temp_dir(call))
    reply <- engine("keep_folder", .settings = settings, call = call)
    folder$path <- reply$value
    folder$keeper <- reply$stream
  } else {
    # A forked child hands its tables to its parent, so its end must not mark them as abandoned.
    folder$path <- tempfile("keyplyr-", parent %||% getOption("keyplyr.temp_dir") %||% tempdir())
    dir.create(folder$path, showWarnings = FALSE, mode = "0700")
  }
  reg.finalizer(folder, remove_folder, onexit = TRUE)
  folder
}

# If the code is in a document's chunk that knitr will cache, that chunk's options.
chunk_cache <- function() {
  chunk <- if (isTRUE(getOption("knitr.in.progress"))) knitr::opts_current$get()
  if (isTRUE(chunk$cache > 0) && is_string(chunk$hash)) chunk
}

# A folder that lasts as long as the tables which knitr saves. It takes the place of those from any
# earlier version of the chunk, whose `hash` is the path of its cache and ends in a digest.
folder_in_cache <- function(chunk, call) {
  chunks <- file.path(knitr::opts_knit$get("output.dir"), dirname(chunk$hash))
  chunks <- if (grepl("^([/\\\\~]|[A-Za-z]:)", chunk$hash)) dirname(chunk$hash) else chunks
  parent <- file.path(chunks, paste0(sub("_[0-9a-f]+$", "", basename(chunk$hash)), "_keyplyr"))
  if (!identical(the$cached_chunk, chunk$hash) && Sys.getpid() == the$process) {
    unlink(parent, recursive = TRUE, expand = FALSE)
    the$cached_chunk <- chunk$hash
  }
  path <- tempfile("table-", parent)
  if (!dir.create(path, showWarnings = FALSE, recursive = TRUE, mode = "0700")) {
    abort_keyplyr("Can't make a folder in the chunk's cache, {.file {parent}}.", "io", call = call)
  }
  new_environment(list(owner = Sys.getpid(), path = normalizePath(path)))
}

# Fails if a table reads a temporary folder that has gone.
check_folders_kept <- function(x, call) {
  paths <- unlist(lapply(x$keep, `[[`, "path"))
  if (!all(dir.exists(as.character(paths)))) {
    abort_keyplyr(
      c(
        "This table reads rows that were stored for a time, as by {.fn compute}, and have gone.",
        i = "They go when R ends, or when the cached chunk that made them runs again.",
        i = "Make the table again: in a document, clear the cache or set {.code dependson}.",
        i = "For rows that last, use {.fn sink_parquet}."
      ),
      "changed",
      call = call
    )
  }
}

remove_folder <- function(folder) {
  if (!is.null(folder$keeper)) {
    nanoarrow::nanoarrow_pointer_release(folder$keeper)
  } else if (folder$owner == Sys.getpid()) {
    unlink(folder$path, recursive = TRUE, expand = FALSE)
  }
}
