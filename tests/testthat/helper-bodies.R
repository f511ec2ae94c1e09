# Seeded functions of `v`, `w` and the constants `unit` and `flag`, in all the ways that R has to
# assign, branch, loop, close over a variable and return. One seed always gives one function.

body_variables <- c("a", "b", "k", "v")

# One of these forms, with `.name` for a variable and each other `.part` drawn anew.
filled <- function(forms, depth, wild, in_loop = FALSE) {
  name <- as.name(one_of(body_variables))
  fill <- function(code) {
    if (is.call(code) || is.pairlist(code)) {
      is_part <- !vapply(as.list(code), function(part) is.null(part) || rlang::is_missing(part), NA)
      code[is_part] <- lapply(as.list(code)[is_part], fill)
      return(if (is.call(code)) code else as.pairlist(code))
    }
    switch(if (is.symbol(code)) paste0("_", code) else "",
      `_.name` = name,
      `_.value` = random_value(depth - 1L, wild),
      `_.test` = filled(c(tame_tests, if (toss(wild)) wild_tests), 0L, wild),
      `_.line` = random_line(depth - 1L, wild, in_loop),
      `_.turn` = random_line(depth - 1L, wild, TRUE),
      code
    )
  }
  fill(one_of(forms))
}

# The forms are text, since they are not code that a linter should see.
forms <- function(...) {
  lapply(c(...), str2lang)
}

plain_values <- forms(".name", ".name", "v", "w", "2", "0.5", "k", "7")

tame_values <- forms(
  ".value + .value", ".value * .value", ".value - .name", "pmax(.value, .name)", "(.value)",
  "ifelse(w > 1, .value + w, .name)", "if (.test) .value else .value", "cumsum(w + .value)",
  "switch(unit, g = .value, kg = , mg = .value, .name)", "f(.value)", "sum(w * .value)",
  "(function(k) k + .name)(.value)", "suppressWarnings(.value)"
)

wild_values <- forms(
  "(.name <- .value)", "{ .line; .value }", "suppressWarnings({ .line; .value })",
  "local({ .line; .value })", "identity(.name <- .value) + .name", "f(return(.value))",
  "(function(x) { .line; x + .name })(.value)", "(function(x) { .name <- 3; x })(.name)",
  "(function(x, y = .name) { .name <- x; y })(.value)", "ifelse(w > 9, { .line; 1 }, .value + w)",
  "tryCatch({ .line; .value }, finally = .name <- 4)", "get('k')", "eval(quote(.value))",
  "if (.test) return(.value) else .value", "(function() return(.value))() + 1",
  "Reduce(function(x, y) x + y * .name, list(.value, 2))", "do.call(f, list(.value))"
)

tame_tests <- forms("flag", "!flag", "unit == 'g'", "is.numeric(.name)", "flag && unit != 'kg'")

wild_tests <- forms(
  "sum(.name) > 6", "any(w > 2)", "flag || (.name <- 3) > 1", "length(.name) > 1", "missing(v)",
  "{ .name <- .name + 1; flag }", "exists('i', inherits = FALSE)"
)

plain_lines <- forms(".name <- .value", ".name <- .name + .value", ".name = .value", ".value")

tame_lines <- c(plain_lines, forms(
  "if (.test) .line", "if (.test) .line else .line", "{ .line; .line }", "for (i in 1:2) .line",
  "for (.name in c(2, 3)) .line", "if (.test) return(.value)", "v[w > 1] <- 5",
  "f <- function(x) x * .name", "f <- function(x, by = .name) x + by"
))

wild_lines <- forms(
  "switch(unit, g = .line, kg = , mg = .line)", "suppressWarnings(.line)", "(.line)",
  "for (i in 1:3) .turn", "for (i in integer()) .line", "a <- b <- .value", "assign('k', .value)",
  "{ n <- 0; while ((n <- n + 1) < 3) .name <- .name + n }", "repeat { .line; break }",
  "f <- function(x) { .name <<- .name + 1; x }", "f <- local({ k <- .value; function(x) x - k })",
  "f <- (function(by) function(x) x * by)(.name)", "flag <- !flag", "flag && { .line; TRUE }",
  "invisible(.line)", "local(.line)", "on.exit(.name <- 0)", "delayedAssign('a', b + 1)",
  "lapply(1:2, function(i) .name <<- .name * i)", "if (.test) if (.test) return(.value)",
  ".name[1] <- 9", "pmax <- function(x, y) x - y", "stopifnot(is.numeric(.name))",
  ".name <- if (any(w > 2)) stop() else 1", "{ .name <- stopifnot(w < 3); .name <- 1 }"
)

random_value <- function(depth, wild) {
  is_plain <- depth <= 0L || toss(0.35)
  filled(if (is_plain) plain_values else if (toss(wild)) wild_values else tame_values, depth, wild)
}

random_line <- function(depth, wild, in_loop = FALSE) {
  if (in_loop && toss(0.4)) {
    jumps <- forms("{ if (i == 2) next; .line }", "{ .line; if (i == 2) break }")
    return(filled(jumps, depth, wild))
  }
  choices <- if (depth <= 0L) plain_lines else if (toss(wild)) wild_lines else tame_lines
  filled(choices, max(depth, 1L), wild, in_loop)
}

random_function <- function() {
  wild <- one_of(c(0, 0.1, 0.2, 0.5))
  start <- forms("a <- 1", "b <- w + 1", "k <- 3", "f <- function(x) x + 1")
  lines <- lapply(seq_len(one_of(1:4)), function(at) random_line(2L, wild))
  end <- filled(forms(".value + a + b * k", "f(v) + .name", "return(.value - .name)"), 2L, wild)
  arguments <- alist(v = , w = , unit = , flag = )
  rlang::new_function(arguments, as.call(c(quote(`{`), start, lines, end)), globalenv())
}

# What became of the function of each seed: it ran in the "engine" or in "R", both "failed", or else
# text that says how keyplyr differs from dplyr.
run_bodies <- function(seeds) {
  local_r()
  withr::local_preserve_seed()
  rows <- tibble(id = c(1L, 1L, 1L, 2L, 2L), x = c(1, 4, 2, 0.5, 3), y = c(2, 0, 3, 1, 1))
  lazy <- as_keyplyr(rows)
  vapply(seeds, FUN.VALUE = "", function(seed) {
    set.seed(seed)
    fn <- random_function()
    code <- rlang::expr(mutate(
      ., z = fn(x, y, !!one_of(c("g", "kg", "t")), !!toss()), !!!by_argument(if (toss()) "id")
    ))
    way <- "engine"
    note <- function(message) {
      way <<- "R"
      invokeRestart("muffleMessage")
    }
    result <- function(table) {
      run <- function() collect(eval(code, list(. = table, fn = fn)))$z
      tryCatch(
        suppressWarnings(withCallingHandlers(run(), keyplyr_message_in_r = note)),
        error = function(cause) "failed"
      )
    }
    expected <- result(rows)
    actual <- result(lazy)
    if (!isTRUE(all.equal(actual, expected, tolerance = 1e-12))) {
      values <- paste(c("keyplyr:", "dplyr:"), c(toString(actual), toString(expected)))
      return(paste(c(paste("Seed", seed), deparse(code), deparse(fn), values), collapse = "\n"))
    }
    if (identical(expected, "failed")) "failed" else way
  })
}
