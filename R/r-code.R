# What a piece of the user's code names: columns, variables, and the functions behind it.

# Functions that see more of the table than the columns that they are given.
group_functions <- c(
  "cur_column", "cur_group", "cur_group_id", "cur_group_rows", "n", "row_number", "ntile"
)
selecting_functions <- c("across", "c_across", "if_all", "if_any", "pick")
table_functions <- c(selecting_functions, "cur_data", "cur_data_all")

# Functions that give their arguments other data, and so other meanings for those above.
masking_functions <- c(
  "arrange", "count", "distinct", "filter", "group_by", "local", "mutate", "quote", "reframe",
  "slice", "subset", "summarise", "summarize", "transform", "transmute", "with", "within"
)

assignments <- c("<-", "=", "for")

# Every node of some code, a level at a time, so that no depth can overflow R's stack. A quosure is
# one node, and so is a call to one of the `opaque` functions, but for its first argument.
code_parts <- function(code, opaque = character()) {
  inner <- function(code) {
    if (is_quosure(code) || is_call(code, c("::", ":::"))) {
      NULL
    } else if (is_call(code, c("$", "@", opaque))) {
      as.list(code)[seq_len(min(length(code), 2L))]
    } else if (is.call(code) || is.pairlist(code)) {
      as.list(code)
    }
  }
  parts <- list()
  level <- list(code)
  while (length(level) > 0L) {
    parts <- c(parts, level)
    level <- unlist(lapply(level, inner), recursive = FALSE, use.names = FALSE)
  }
  parts
}

# The same for quosures and all those within them. Each part is a quosure.
quosure_parts <- function(quos, opaque = character()) {
  parts <- lapply(unname(quos), function(quo) {
    parts <- code_parts(quo_get_expr(quo), opaque)
    is_inner <- vapply(parts, is_quosure, NA)
    own <- lapply(parts[!is_inner], new_quosure, quo_get_env(quo))
    c(own, quosure_parts(parts[is_inner], opaque))
  })
  do.call(c, c(list(list()), parts))
}

symbols_in <- function(parts) {
  setdiff(vapply(Filter(is.symbol, parts), as.character, ""), "")
}

# The names of the functions that are called by name.
calls_in <- function(parts) {
  unique(unlist(lapply(Filter(is_call_simple, Filter(is.call, parts)), call_name)))
}

# The variables that the parts assign to, or that are arguments of their functions.
locals_in <- function(parts, operators = c(assignments, "function")) {
  unlist(lapply(Filter(function(part) is_call(part, operators), parts), function(call) {
    if (is_call(call, "function")) names(call[[2]]) else assigned_name(call[[2]])
  }))
}

# The names that code reads and no function within it has as an argument. A quosure sees none of
# them.
free_names <- function(code, bound = character()) {
  if (is_quosure(code)) {
    return(free_names(quo_get_expr(code)))
  }
  if (!is.call(code) || is_call(code, c("::", ":::"))) {
    return(if (is.symbol(code)) setdiff(as.character(code), c("", bound)))
  }
  parts <- c(Filter(is.call, list(code[[1]])), as.list(code)[-1], glue_holes(code))
  if (is_call(code, "function")) {
    bound <- c(bound, names(code[[2]]))
    parts <- c(as.list(code[[2]]), list(code[[3]]))
  }
  unlist(lapply(if (is_call(code, c("$", "@"))) parts[1] else parts, free_names, bound))
}

assigned_name <- function(target) {
  while (is_call(target) && length(target) > 1L) {
    target <- target[[2]]
  }
  if (is_symbol(target) || is_string(target)) as_string(target)
}

variable <- function(name, env) {
  tryCatch(get0(name, env), error = function(cause) NULL)
}

is_users_function <- function(value) {
  is_closure(value) && !is_namespace(fn_env(value))
}

function_code <- function(fn) {
  new_quosure(call("function", formals(fn), body(fn)), fn_env(fn))
}

# What quosures can reach, through the user's functions too:
#
# * `names`: every name in that code, and `strings`, every string.
# * `context`: the functions that ask dplyr about the table, and `hidden`, those of them that are
#   called from within a function.
# * `packages`: those whose functions it uses.
# * `envs`: the environments in which it finds its variables.
code_reach <- function(quos, columns = character()) {
  reach <- list()
  note <- function(field, values) reach[[field]] <<- unique(c(reach[[field]], values))
  asking <- c(group_functions, table_functions)
  seen <- list()
  visit <- function(quo, is_hidden) {
    code <- quo_get_expr(quo)
    parts <- code_parts(code)
    symbols <- symbols_in(parts)
    named <- Filter(function(part) is_call(part, c("::", ":::")), parts)
    note("names", c(symbols, calls_in(parts)))
    note("strings", unlist(Filter(is_string, parts)))
    note("envs", list(quo_get_env(quo)))
    context <- intersect(calls_in(code_parts(code, masking_functions)), asking)
    note("context", context)
    note("hidden", if (is_hidden) context)
    unread <- setdiff(c(locals_in(parts), if (!is_hidden) columns), calls_in(parts))
    values <- c(
      lapply(setdiff(symbols, unread), variable, quo_get_env(quo)), Filter(is.function, parts),
      lapply(named, function(name) tryCatch(eval(name, base_env()), error = function(cause) NULL))
    )
    lapply(Filter(is_quosure, parts), visit, is_hidden)
    lapply(c(values, unlist(Filter(is_bare_list, values), recursive = FALSE)), visit_function)
  }
  visit_function <- function(fn) {
    if (!is_closure(fn) || any(vapply(seen, is_reference, NA, fn))) {
      return()
    }
    seen <<- c(seen, fn)
    if (is_users_function(fn)) {
      return(visit(function_code(fn), TRUE))
    }
    package <- environmentName(fn_env(fn))
    note("packages", package)
    if (!package %in% c("base", "stats", "dplyr", "keyplyr")) {
      context <- intersect(calls_in(code_parts(body(fn), masking_functions)), asking)
      note("context", context)
      note("hidden", context)
    }
  }
  lapply(quos, visit, FALSE)
  reach
}

# The columns that R needs for the code, as far as its text shows.
named_columns <- function(quos, reach, scope) {
  parts <- lapply(quosure_parts(quos), quo_get_expr)
  is_pronoun <- function(part) is_call(part, c("$", "[[")) && is_symbol(part[[2]], ".data")
  indices <- lapply(Filter(is_pronoun, parts), function(part) {
    if (is_call(part, "$") || is_string(part[[3]])) as_string(part[[3]])
  })
  called <- Filter(function(name) is_object_column(name, scope), calls_in(parts))
  named <- intersect(scope$columns, c(unlist(lapply(quos, free_names)), called, unlist(indices)))
  sees_all <- sum(vapply(parts, is_symbol, NA, ".data")) > length(unlist(indices)) ||
    any(c(reach$hidden, setdiff(reach$context, selecting_functions)) %in% table_functions)
  if (sees_all) scope$columns else selected_columns(quos, named, scope) %||% scope$columns
}

# The `named` columns and those that `pick()` and its kin select. `NULL` if they would select others
# from a table that had only these.
selected_columns <- function(quos, named, scope) {
  is_selecting <- function(quo) quo_is_call(quo, selecting_functions)
  selections <- lapply(Filter(is_selecting, quosure_parts(quos, masking_functions)), function(quo) {
    arguments <- call_arguments(quo)
    if (!quo_is_call(quo, "pick")) {
      arguments <- c(arguments[names2(arguments) %in% c(".cols", "cols")], arguments, TRUE)[1]
    }
    quo(c(!!!unname(arguments)))
  })
  select <- function(columns) {
    x <- keep_columns(scope$table, intersect(scope$columns, c(scope$table$groups, columns)))
    lapply(selections, function(selection) select_names(x, selection, scope$call, x$groups))
  }
  if (length(selections) == 0L) {
    return(named)
  }
  tryCatch(error = function(cause) NULL, {
    chosen <- select(scope$columns)
    named <- intersect(scope$columns, c(named, unlist(chosen)))
    if (identical(select(named), chosen)) named
  })
}

# The quosure with each call for which `replace(quo)` gives a list of one replaced by that, and the
# environment of each quosure in it by `home(quo)`.
rewritten <- function(quo, replace, home = quo_get_env) {
  rewrite <- function(code, env) {
    if (is_quosure(code)) {
      return(rewritten(code, replace, home))
    }
    made <- if (is.call(code)) replace(new_quosure(code, env))
    if (!is.null(made) || !is.call(code)) {
      return((made %||% list(code))[[1]])
    }
    for (at in which(vapply(as.list(code), is.call, NA))) {
      code[at] <- list(rewrite(code[[at]], env))
    }
    code
  }
  quo <- quo_set_expr(quo, rewrite(quo_get_expr(quo), quo_get_env(quo)))
  quo_set_env(quo, home(quo))
}

random_state <- function() {
  globalenv()$.Random.seed
}
