#' Open parquet files as a lazy table
#'
#' @param path Files, folders or globs.
#' @returns A lazy table.
#' @export
#' @examples
#' path <- tempfile(fileext = ".parquet")
#' sink_parquet(as_keyplyr(mtcars), path)
#' scan_parquet(path)
scan_parquet <- function(path) {
  check_strings(path)
  open_parquet(path.expand(path), current_env())
}

open_parquet <- function(paths, call) {
  source <- engine("scan_parquet", paths = I(enc2utf8(as.character(paths))), call = call)
  source$schema <- with_r_metadata(source$schema, source$r_metadata)
  source$r_metadata <- NULL
  new_lazy(list(parquet = source), source$schema)
}
