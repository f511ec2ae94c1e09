# Selections that only name columns. Most do, and the first call of tidyselect in a session takes
# longer than a small query.

# The positions among `names` that tidyselect would give, or `NULL` if it must be asked. A selection
# with no columns, or with anything that might be an error, is left to it.
plain_selection <- function(code, names, may_rename) {
  terms <- selection_terms(code)
  is_dropped <- vapply(terms, is_call, NA, "-", n = 1L)
  if (all(is_dropped) && !any(have_name(terms))) {
    dropped <- plain_positions(as.call(c(quote(c), lapply(terms, `[[`, 2L))), names)
    at <- if (!is.null(dropped)) setdiff(seq_along(names), dropped)
    return(if (length(at) > 0L) set_names(at, names[at]))
  }
  found <- lapply(unname(terms), plain_positions, names)
  at <- unique(unlist(found))
  if (any(lengths(found) == 0L)) {
    return(NULL)
  }
  new <- names[at]
  is_renamed <- have_name(terms)
  if (any(is_renamed)) {
    if (!may_rename || any(lengths(found) > 1L) || length(at) < length(terms)) {
      return(NULL)
    }
    new[is_renamed] <- names(terms)[is_renamed]
  }
  if (!anyDuplicated(new)) set_names(at, new)
}

# The arguments of a `c()`, or else the code itself, with no quosures.
selection_terms <- function(code) {
  code <- quo_squash(code)
  if (is_call(code, "c", ns = "")) as.list(code)[-1] else list(code)
}

plain_positions <- function(code, names) {
  if (is_symbol(code) || is_string(code)) {
    at <- match(as_string(code), names)
    return(if (!is.na(at)) at)
  }
  if (is_call(code, "everything", n = 0L, ns = c("", "tidyselect", "dplyr"))) {
    return(seq_along(names))
  }
  if (!is_call(code, c("c", ":", "!"), ns = "") || any(have_name(as.list(code)))) {
    return(NULL)
  }
  parts <- lapply(as.list(code)[-1], plain_positions, names)
  if (length(parts) == 0L || any(lengths(parts) == 0L)) {
    return(NULL)
  }
  switch(as_string(code[[1]]),
    c = unique(unlist(parts)),
    ":" = if (identical(unname(lengths(parts)), c(1L, 1L))) parts[[1]]:parts[[2]],
    "!" = setdiff(seq_along(names), parts[[1]])
  )
}
