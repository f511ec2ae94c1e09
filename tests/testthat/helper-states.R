# Seeded functions of a state `s` and of single values `x` and `y`, and calls that walk a key with
# them. One seed always gives one call.

state_values <- forms(
  ".v + .v", ".v - .v", ".v * .v", ".v / .v", ".v %/% 3L", ".v %% 4L", ".i %/% .i", ".i %% .i",
  ".v^2", "-.v", "abs(.v)", "sqrt(.v)", "log(.v)", "floor(.v)", "round(.v, 1)", "sign(.v)",
  "as.integer(.v)", "as.numeric(.v)", "max(.v, .v)", "min(.v, .v, .v)", "max(c(.v, .v))",
  "max(.v, .v, 0L, na.rm = TRUE)", "sum(.v, .v)", "sum(.v, .v, na.rm = TRUE)", "pmin(.v, .v)",
  "pmax(.v, .v, na.rm = TRUE)", "coalesce(.v, .v)", "if (.c) .v else .v", "if (.c) .v else .v",
  "ifelse(.t, .v, .v)", "if_else(.t, .v, .v)", "if_else(.t, .v, .v, .v)", ".t",
  "case_when(.t ~ .v, .t ~ .v, .default = .v)", "(function(a, b = 1L) a * b - s)(.v)"
)

state_tests <- forms(
  ".v > .v", ".v <= .v", ".v == .v", ".v != 1", "is.na(.v)", "is.finite(.v)", "!.t", ".t & .t",
  ".t | .t", ".t && .t", ".t || .t", "xor(.t, .t)", ".v %in% c(0, 2)", "between(.v, -1, 3)"
)

state_blocks <- forms(
  ".v", ".v", "s + .v", "{ a <- .v; max(a, s) - a / 2 }", "{ if (.c) s <- .v; s + .v }",
  "{ if (.c) return(.v); .v }", "{ for (k in 1:2) s <- .v + k; s }",
  "{ a <- if (.c) .v else 0L; if (.c) a else s }"
)

state_body <- function(names, form = one_of(state_blocks), depth = one_of(1:3)) {
  leaves <- c(rep(rlang::syms(names), 3), 0, 0.5, -2, 1L, 3L, 50000L, NA, quote(first(whole)))
  leaves <- leaves[c(seq_along(leaves)[-length(leaves)], if (toss(0.2)) length(leaves))]
  within <- function(choices) call("(", state_body(names, one_of(choices), depth - 1L))
  fill <- function(code) {
    if (is.call(code) && !rlang::is_call(code, "function")) {
      return(as.call(lapply(code, fill)))
    }
    switch(if (is.symbol(code)) paste0("_", code) else "",
      `_.v` = if (depth <= 0L || toss(0.25)) one_of(leaves) else within(state_values),
      `_.i` = call("as.integer", fill(quote(.v))),
      `_.t` = within(if (depth <= 0L) state_tests[1:6] else state_tests),
      # Most conditions can't be missing, or few functions would get to the end.
      `_.c` = if (toss(0.8)) call("isTRUE", fill(quote(.t))) else fill(quote(.t)),
      code
    )
  }
  fill(form)
}

state_walks <- forms(
  "purrr::accumulate(X, FUN)", "Reduce(FUN, X, accumulate = TRUE)",
  "purrr::accumulate(X, FUN, .init = INIT)[-1]",
  "head(Reduce(FUN, X, INIT, accumulate = TRUE), -1)",
  "purrr::accumulate(X[-1], FUN, .init = INIT)", "purrr::accumulate(X, FUN, .dir = 'backward')",
  "Reduce(FUN, X, INIT, right = TRUE, accumulate = TRUE)[-1]", "purrr::reduce(X, FUN)",
  "Reduce(FUN, X[!is.na(real)], INIT)", "Reduce(FUN, X, INIT, right = TRUE)",
  "purrr::accumulate2(X, Y, FUN, .init = INIT)[-1]", "purrr::accumulate2(X, Y[-1], FUN)",
  "purrr::reduce2(X, Y, FUN, .init = INIT)"
)

random_walk <- function(seed) {
  withr::local_seed(seed)
  walk <- one_of(state_walks)
  names <- c("s", "x", if ("Y" %in% all.vars(walk)) "y")
  formals <- rlang::rep_named(names, list(rlang::missing_arg()))
  columns <- rlang::exprs(real, whole, whole, large, flag, real / 2)
  do.call(substitute, list(walk, list(
    FUN = call("function", as.pairlist(formals), state_body(names), NULL),
    X = one_of(columns), Y = one_of(columns),
    INIT = one_of(rlang::exprs(0, 1L, TRUE, NA, -Inf, first(whole), real[1], last(real)))
  )))
}

state_rows <- function(seed) {
  withr::local_seed(seed)
  id <- sort(sample(5L, 24L, TRUE, c(8, 4, 2, 1, 1)))
  some <- function(...) sample(c(..., if (toss(0.4)) NA), length(id), TRUE)
  tibble::tibble(
    id, real = some(-4:12 / 4), whole = some(-2:5), flag = some(TRUE, FALSE, TRUE),
    large = some(0L, 7L, 40000L, -2000000000L, 2000000000L)
  )
}

# The values of `code`, or `NULL` if an `if` met NA, and which kinds of warning it gave.
walk_outcome <- function(code) {
  said <- character()
  hear <- function(warning) {
    said <<- c(said, conditionMessage(warning))
    rlang::cnd_muffle(warning)
  }
  failed <- function(error) {
    about <- "TRUE/FALSE|interpretable as logical|condition of `if`|constant `test`"
    if (!grepl(about, conditionMessage(error))) stop(error)
  }
  values <- tryCatch(withCallingHandlers(code, warning = hear), error = failed)
  kinds <- Filter(function(kind) any(grepl(kind, said)), c("overflow", "NaNs", "integer range"))
  list(values = values, warnings = if (!is.null(values)) kinds)
}

# What is wrong with the engine's answer for this seed, if anything.
walk_fault <- function(seed) {
  code <- random_walk(seed)
  rows <- state_rows(seed)
  # dplyr would show only the first key's warnings.
  in_key <- function(key) rep_len(eval(code, key), nrow(key))
  expected <- walk_outcome(unlist(lapply(unname(split(rows, rows$id)), in_key)))
  built <- walk_outcome(mutate(as_keyplyr(rows), state = !!code, .by = "id"))
  # A function with an `if` on a constant NA, or an `ifelse()` on a constant, is left to R.
  if (is.null(built$values)) {
    return(NULL)
  }
  for (variant in engine_variants[c(1L, 2L + seed %% 3L)]) {
    actual <- walk_outcome(rlang::inject(with_engine(pull(built$values, "state"), !!!variant)))
    # Code with no column is evaluated at the verb, whether or not a row will reach it.
    actual$warnings <- setdiff(actual$warnings, built$warnings)
    # A type never depends on the values, so it may be wider than R's for these rows.
    wanted <- expected
    wanted["values"] <- list(c(expected$values, actual$values[0]))
    wanted$warnings <- setdiff(wanted$warnings, built$warnings)
    agrees <- all.equal(actual, wanted, tolerance = 1e-13)
    if (!isTRUE(agrees) || typeof(actual$values) != typeof(wanted$values)) {
      return(paste(c(paste("Seed", seed), deparse(code), agrees), collapse = "\n"))
    }
  }
}
