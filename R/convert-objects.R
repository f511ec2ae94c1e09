# List columns of any R objects, such as fitted models. The engine carries each as bytes.
#
# Unserialising can run code, so only bytes that this session made are read. Their column says so
# with a secret that no file from elsewhere could hold.

objects_secret <- function() {
  the$secret <- the$secret %||% hash(list(Sys.time(), tempfile(), Sys.getpid(), obj_address(the)))
  the$secret
}

is_object_list <- function(x) {
  vctrs::obj_is_list(x) && !inherits(x, "blob")
}

holds_objects <- function(type) {
  identical(type$data, "BinaryView") && !is.null(decode_attributes(type$attributes)$.objects)
}

# In a row-wise table, such a column may be called as a function.
is_object_column <- function(name, scope) {
  name %in% scope$columns && is_rowwise(scope$table) &&
    holds_objects(column_type(scope$table, name))
}

# The rows with each list that Arrow's own lists can't hold exactly, and each of `names`, as bytes.
with_objects <- function(rows, envs, names = character()) {
  for (name in base::names(Filter(is_object_list, rows))) {
    if (name %in% names || !is_arrow_list(rows[[name]])) {
      rows[[name]] <- as_objects(rows[[name]], envs)
    }
  }
  rows
}

is_arrow_list <- function(x) {
  is_flat <- function(x) {
    typeof(x) %in% c("logical", "integer", "double", "character") && !isS4(x) &&
      is.null(names(x)) && is.null(dim(x)) && (!is.object(x) || inherits(x, c("factor", "Date")))
  }
  ptypes <- tryCatch(
    unique(lapply(x[!vctrs::vec_detect_missing(x)], vctrs::vec_slice, 0L)),
    error = function(cause) list(NULL)
  )
  is_table <- function(x) {
    identical(class(x), class(tibble::tibble())) && length(x) > 0L && all(vapply(x, is_flat, NA))
  }
  length(ptypes) <= 1L && all(vapply(ptypes, function(it) is_flat(it) || is_table(it), NA))
}

# A model's formula leads to the environments that it was made in, and through dplyr's mask to every
# row of the piece. So `envs` and their parents are kept here and only named in the bytes, and the
# first of them stands in for the mask.
as_objects <- function(x, envs) {
  home <- c(envs, list(global_env()))[[1]]
  outer <- unlist(lapply(c(envs, home), function(env) c(env, env_parents(env))))
  addresses <- vapply(outer, obj_address, "")
  name_of <- function(env) {
    marks <- c(".__tidyeval_data_mask__.", ".keyplyr_trap")
    is_mask <- is.environment(env) && any(env_has(env, marks))
    address <- obj_address(if (is_mask) home else env)
    if (address %in% addresses) {
      the$environments[[address]] <- outer[[match(address, addresses)]]
      address
    }
  }
  the$environments <- the$environments %||% new_environment()
  as_bytes <- function(it) if (!is.null(it)) serialize(it, NULL, xdr = FALSE, refhook = name_of)
  structure(new_blob(lapply(bare(x), as_bytes)), .objects = objects_secret())
}

from_objects <- function(bytes, secret) {
  if (!identical(secret, objects_secret())) {
    abort_keyplyr(
      c(
        "A list column holds R objects from another session.",
        i = "Run the verb that made it again."
      ),
      "unsupported",
      call = NULL
    )
  }
  named <- function(address) the$environments[[address]]
  lapply(bytes, function(it) if (!is.null(it)) unserialize(it, refhook = named))
}

check_no_objects <- function(x, call) {
  for (name in Filter(function(name) holds_objects(column_type(x, name)), column_names(x))) {
    abort_keyplyr(
      c(
        "The list column {.code {name}} holds R objects, which only {.fn collect} can take out.",
        i = "Drop it, or make plain columns from it with {.fn mutate} or {.fn tidyr::unnest}."
      ),
      "unsupported",
      call = call
    )
  }
}
