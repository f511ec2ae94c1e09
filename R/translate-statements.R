# The forms of code that are inlined. Putting a variable's code in place of its name is R's meaning
# only for these, and any other is left to R:
#
# * A statement is `name <- value`, `name[i] <- value`, `if`, `for`, `return()`, braces around
#   statements, or a value. The last may also be a `switch()` whose branches are statements.
# * A value assigns nothing, and neither loops nor returns. It may hold braces with variables of
#   their own, which no other code names.
# * A variable that a local function uses is not assigned again: see `run_statement()`.

control_words <- c("<-", "=", "<<-", "break", "for", "next", "repeat", "return", "while")

check_statements <- function(body, scope) {
  if (any(all.names(body) %in% control_words) && !is_statement(body, TRUE, body)) {
    stop_untranslated(scope, "It loops, assigns or returns in a way that only R can follow.")
  }
}

# `body` is all the code that shares the statement's variables, or `NULL` in a loop, where a
# statement also shares them with its own next turn.
is_statement <- function(code, is_last, body) {
  are_statements <- function(parts, is_last, own = body) {
    all(vapply(parts, is_statement, NA, is_last, own))
  }
  parts <- if (is.call(code) && !is_quosure(code)) as.list(code)[-1]
  if (is_call(code, "{") && length(parts) > 0L) {
    are_statements(parts[-length(parts)], FALSE) && are_statements(parts[length(parts)], is_last)
  } else if (is_call(code, "if") || (is_last && is_call(code, "switch") && length(parts) > 0L)) {
    is_value(parts[[1]], body) && are_statements(parts[-1], is_last)
  } else if (is_call(code, "for")) {
    is_value(parts[[2]], body) && are_statements(parts[3], FALSE, NULL)
  } else if (is_call(code, "return") || (is_last && is_call(code, "("))) {
    are_statements(parts, TRUE)
  } else if (is_call(code, c("<-", "="))) {
    all(vapply(parts, is_value, NA, body))
  } else {
    is_value(code, body)
  }
}

is_value <- function(code, body) {
  # A function's own body is checked if it is inlined, and R evaluates what is in `in_r()`.
  is_apart <- is_call(code, c("function", "in_r")) ||
    (is_call(code, "~", n = 1L) && !is_quosure(code))
  if (!is.call(code) || is_apart || !any(all.names(code) %in% control_words)) {
    return(TRUE)
  }
  if (is_quosure(code)) {
    return(is_value(quo_get_expr(code), body))
  }
  if (is_call(code, "{")) {
    return(keeps_to_itself(code, body) && is_statement(code, TRUE, body))
  }
  !is_call(code, control_words) && all(vapply(as.list(code), is_value, NA, body))
}

keeps_to_itself <- function(block, body) {
  own <- assigned_in(block)
  mentions <- function(code) {
    code <- quo_squash(code)
    strings <- unlist(Filter(is_string, code_parts(code)))
    sum(c(all.names(code), unlist(strsplit(as.character(strings), "[^[:alnum:]._]+"))) %in% own)
  }
  returns <- "return" %in% calls_in(code_parts(block, "function"))
  !returns && (length(own) == 0L || (!is.null(body) && mentions(block) == mentions(body)))
}

# The variables that code assigns to, outside the functions that it makes.
assigned_in <- function(code) {
  locals_in(code_parts(quo_squash(code), "function"), assignments)
}
