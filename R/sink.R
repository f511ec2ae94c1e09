#' Run a query into parquet
#'
#' @param x A lazy table.
#' @param path One file if it ends in `.parquet`, and otherwise a folder of parts.
#' @param overwrite Whether to replace earlier output.
#' @param ... Must be empty.
#' @returns A scan of the result, invisibly.
#' @export
#' @examples
#' sink_parquet(as_keyplyr(mtcars), tempfile(fileext = ".parquet"))
sink_parquet <- function(x, path, overwrite = FALSE, ...) {
  check_lazy(x)
  check_string(path)
  check_bool(overwrite)
  check_no_dots(...)
  invisible(open_parquet(write_query(x, path, overwrite, call = current_env()), current_env()))
}

# Returns the files written.
write_query <- function(x, path, overwrite = FALSE, options = list(), call) {
  path <- enc2utf8(path.expand(path))
  options <- set_names(options, names2(options))
  run_query(x, "sink", path = path, overwrite = overwrite, options = options, call = call)
}

# A folder that is removed when the environment that is returned is collected, or R ends.
temporary_folder <- function(call) {
  parent <- if (is.null(getOption("keyplyr.temp_dir"))) tempdir() else option_temp_dir(call)
  folder <- new_environment(list(path = tempfile("keyplyr-", parent), owner = Sys.getpid()))
  dir.create(folder$path, showWarnings = FALSE, mode = "0700")
  reg.finalizer(folder, remove_folder, onexit = TRUE)
  folder
}

remove_folder <- function(folder) {
  if (folder$owner == Sys.getpid()) {
    unlink(folder$path, recursive = TRUE, expand = FALSE)
  }
}

#' @importFrom dplyr compute
#' @export
compute.keyplyr_tbl <- function(x, ...) {
  folder <- temporary_folder(current_env())
  everything <- x
  stored <- sprintf("column%d", seq_along(x$schema))
  everything$order <- list()
  everything <- keep_columns(everything, schema_names(x$schema), stored)
  files <- write_query(everything, file.path(folder$path, "table"), call = current_env())
  result <- open_parquet(files, current_env())
  result <- keep_columns(result, stored, schema_names(x$schema))
  x[c("source", "steps", "schema", "tables")] <- unclass(result)[c("source", "steps", "schema", "tables")]
  x$keep <- list(folder)
  x
}
