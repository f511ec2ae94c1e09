# What a data frame can do and a lazy table can't, each refused with a way out.

# For each way out, the generics that it replaces. They are dplyr's unless another package is named.
refused_verbs <- list(
  "Use it on a column, inside {.fn mutate}." = c(
    "recode", "tidyr::full_seq", paste0("base::", c("is.na", "Math", "Ops", "cut"))
  ),
  "Use {.fn count}." = c("base::duplicated", "base::anyDuplicated", "group_data", "group_indices"),
  "Use {.fn summarise}." = c(
    paste0("base::", c("summary", "Summary", "mean", "anyNA", "rowsum")),
    paste0("stats::", c("median", "quantile", "weighted.mean"))
  ),
  "Use {.fn across}, or {.fn collect} the table first." = paste0("base::", c(
    "as.list", "unlist", "c", "lengths", "nchar", "rep", "as.character", "as.double", "as.integer",
    "as.logical", "as.vector", "as.matrix", "toString"
  )),
  "Use {.fn arrange} or {.fn select}." = c("base::sort", "base::xtfrm", "base::rev"),
  "Use {.fn tidyr::pivot_longer} and {.fn tidyr::pivot_wider}." = "base::t",
  "Use {.fn mutate} or {.fn pull}." = c("base::with", "base::within", "dplyr_col_modify"),
  "Use {.fn rename}, or {.code names(x) <-}." = "base::dimnames<-",
  "Use {.fn explain}." = "show_query",
  "Use a join." = "base::cbind",
  "Use {.fn slice}." = "dplyr_row_slice",
  "Use {.fn group_by} and {.fn ungroup}." = c("dplyr_reconstruct", "group_trim"),
  "Use {.fn as_keyplyr} to make a lazy table, and {.fn compute} to store one." = c(
    "auto_copy", "collapse", "copy_to", "same_src", "src_tbls", "tbl"
  ),
  "Use the verb of that name with no underscore." = paste0("tidyr::", c(
    "complete_", "drop_na_", "expand_", "extract_", "fill_", "gather_", "separate_",
    "separate_rows_", "spread_", "unite_"
  )),
  "Run R code on each key's rows with {.fn map_keys}, or {.fn collect} the table first." = c(
    "do", "group_map", "group_split", "nest_join", "base::split", "tidyr::nest_legacy",
    "tidyr::unnest_legacy"
  )
)

# The generics that would take a row-wise table's groups for its keys.
refused_rowwise <- c("tally", "group_keys", "group_size", "n_groups", "group_modify")

register_refusals <- function() {
  advice <- rep(names(refused_verbs), lengths(refused_verbs))
  Map(register_refusal, unlist(refused_verbs), advice)
  lapply(refused_rowwise, function(verb) {
    register_method(verb, function(...) check_not_rowwise(..1, verb, NULL), "keyplyr_rowwise")
  })
  register_method("filter_out", filter_out_keyplyr)
}

register_refusal <- function(generic, advice) {
  force(advice)
  verb <- sub(".*::", "", generic)
  if (!exists(paste0(verb, ".keyplyr_tbl"), topenv(), inherits = FALSE)) {
    # A group generic, such as `Summary`, stands for many functions.
    register_method(generic, function(...) stop_no_method(get0(".Generic") %||% verb, advice))
  }
}

# Older versions of dplyr lack some generics.
register_method <- function(generic, method, class = "keyplyr_tbl") {
  verb <- sub(".*::", "", generic)
  package <- if (verb == generic) "dplyr" else sub("::.*", "", generic)
  if (package %in% c("tidyr", "haven")) {
    vctrs::s3_register(generic, class, method)
  } else if (exists(verb, asNamespace(package))) {
    registerS3method(verb, class, method, asNamespace(package))
  }
}

stop_no_method <- function(verb, advice) {
  abort_keyplyr(c("A lazy table has no {.fn {verb}}.", i = advice), "unsupported", call = NULL)
}

# Functions that aren't generic, but ask vctrs whether their arguments are vectors.
refused_functions <- list(
  "Make a list of the tables, as with {.fn map}, and give it to {.fn keyplyr::bind_rows}." = c(
    "map_df", "map_dfr", "imap_dfr", "map2_df", "map2_dfr", "pmap_df", "pmap_dfr"
  ),
  "Use keyplyr's function of that name: attach keyplyr last, or write {.code keyplyr::}." = c(
    "bind_rows", "crossing", "expand_grid"
  ),
  "Use a join." = "bind_cols",
  "Use {.fn tidyr::expand}." = "nesting"
)

# To any other caller, a lazy table is no vector.
#' @exportS3Method vctrs::vec_proxy
vec_proxy.keyplyr_tbl <- function(x, ...) { # nolint: object_name.
  callers <- lapply(seq_len(sys.nframe()), sys.function)
  for (advice in names(refused_functions)) {
    for (name in refused_functions[[advice]]) {
      if (any(vapply(callers, is_original, NA, name, c("dplyr", "purrr", "tidyr")))) {
        stop_no_method(name, advice)
      }
    }
  }
  homes <- vapply(callers[-length(callers)], function(fn) environmentName(environment(fn)), "")
  if (identical(utils::tail(homes[!homes %in% c("vctrs", "rlang", "base", "")], 1L), "purrr")) {
    stop_no_method("map", "Use {.fn across}, or {.fn collect} the table first.")
  }
  empty_env()
}
