# Predicates in a selection. tidyselect gives them columns with no rows, which is right only for
# those that look at types. The others are answered by a summary.

# The selection, with each predicate that looks at values replaced by the columns that meet it.
settle_predicates <- function(code, x, ptype, env = empty_env()) {
  settle <- function(value) if (is.function(value)) meeting(value, x, ptype) else value
  if (is_quosure(code)) {
    return(quo_set_expr(code, settle_predicates(quo_get_expr(code), x, ptype, quo_get_env(code))))
  }
  if (is_call(code, c("c", "(", "!", "-", "&", "|", "/"))) {
    arguments <- lapply(as.list(code)[-1], list)
    for (at in which(vapply(as.list(code)[-1], identical, NA, quote(...)))) {
      arguments[[at]] <- as.list(eval(call2(quos, quote(...)), env))
    }
    arguments <- unlist(arguments, recursive = FALSE)
    return(as.call(c(list(code[[1]]), lapply(arguments, settle_predicates, x, ptype, env))))
  }
  may_be_predicate <- is.function(code) || (
    is_call(code) && !is_call(code, c(":", "$", "[[", "~", "&&", "||", "*", "^", "everything")) &&
      !is_call(code, setdiff(names(tidyselect::vars_select_helpers), "where"))
  )
  if (may_be_predicate) call2(settle, code) else code
}

# The places of the columns that meet a predicate, or the predicate if tidyselect can answer it.
meeting <- function(fn, x, ptype) {
  predicate <- fn
  if (is_closure(fn) && identical(topenv(fn_env(fn)), asNamespace("tidyselect"))) {
    predicate <- env_get(fn_env(fn), "predicate", fn)
  }
  if (!looks_at_values(predicate)) {
    return(fn)
  }
  which(ask_columns(predicate, x, ptype))
}

ask_columns <- function(predicate, x, ptype) {
  answers <- Map(question_for, list(predicate), names(ptype), ptype)
  is_open <- vapply(answers, is_quosure, NA)
  if (any(is_open)) {
    questions <- set_names(answers[is_open], spare_names(x, "answer", sum(is_open)))
    answers[is_open] <- collect_rows(summarise_by(without_windows(x), questions, NULL), NULL)
  }
  if (!all(vapply(answers, is_bool, NA))) {
    abort_keyplyr("A predicate must give `TRUE` or `FALSE` for each column.", "value", call = NULL)
  }
  unlist(answers) %||% logical()
}

# The answer for one column if its type decides it, and otherwise the aggregate that gives it.
question_for <- function(predicate, name, column) {
  is_simple <- is_closure(predicate) && (is_lambda(predicate) || length(formals(predicate)) == 1L)
  if (!is_simple || is_namespace(fn_env(predicate))) {
    return(new_quosure(call2(predicate, sym(name)), empty_env()))
  }
  of_code <- function(code) `body<-`(predicate, value = code)
  reduce <- function(code) {
    if (!reads_values(code, column_arguments(predicate), fn_env(predicate))) {
      return(of_code(code)(column))
    }
    if (is_call(code, c("(", "{"), n = 1L)) {
      return(reduce(code[[2]]))
    }
    if (is_call(code, "if", n = 3L) && is_bool(test <- reduce(code[[2]]))) {
      return(reduce(code[[if (test) 3L else 4L]]))
    }
    if (!is_call(code, c("&&", "||"))) {
      return(code)
    }
    left <- reduce(code[[2]])
    if (identical(left, is_call(code, "||"))) {
      return(left)
    }
    right <- reduce(code[[3]])
    if (is_bool(left)) right else call2(if (is_call(code, "||")) "|" else "&", left, right)
  }
  code <- reduce(body(predicate))
  if (!is_symbolic(code)) {
    return(code)
  }
  lambda <- if (is_lambda(predicate)) new_formula(NULL, code, fn_env(predicate))
  new_quosure(call2(as_function(lambda %||% of_code(code)), sym(name)), empty_env())
}

# The names by which a function's body knows its first argument.
column_arguments <- function(fn) {
  first <- names(formals(fn))[1]
  c(first, if (identical(first, "...")) "..1", if (is_lambda(fn)) c(".x", "."))
}

type_functions <- list(
  base = c(
    "attr", "attributes", "class", "inherits", "is.array", "is.atomic", "is.character",
    "is.complex", "is.double", "is.function", "is.integer", "is.list", "is.logical", "is.matrix",
    "is.null", "is.numeric", "is.object", "is.raw", "is.recursive", "is.vector", "isS4", "levels",
    "mode", "nlevels", "oldClass", "storage.mode", "typeof", "units"
  ),
  methods = "is",
  rlang = paste0(
    c("is_", "is_bare_"),
    rep(c("atomic", "character", "double", "integer", "list", "logical", "numeric"), each = 2L)
  ),
  vctrs = c("obj_is_list", "vec_ptype", "vec_ptype_abbr", "vec_ptype_full"),
  pillar = "type_sum"
)

# Functions that reach an argument without naming it.
frame_functions <- c(
  "UseMethod", "standardGeneric", "environment", "eval", "get", "match.call", "sys.call"
)

# Whether a function may use more of its first argument than its type. In doubt, it does.
looks_at_values <- function(fn, depth = 0L) {
  is_in <- function(names, package) any(vapply(names, is_original, NA, fn = fn, packages = package))
  if (any(unlist(Map(is_in, type_functions, names(type_functions))))) {
    return(FALSE)
  }
  if (!is_closure(fn) || depth > 4L) {
    return(TRUE)
  }
  defaults <- if (!is_lambda(fn)) Filter(Negate(is_missing), as.list(formals(fn)))
  code <- call2("{", !!!unname(defaults), body(fn))
  any(all.names(code) %in% frame_functions) ||
    reads_values(code, column_arguments(fn), fn_env(fn), depth + 1L)
}

reads_values <- function(code, arguments, env, depth = 0L) {
  if (!is_call(code)) {
    return(is_symbol(code, arguments))
  }
  parts <- as.list(code)
  if (length(parts) > 1L && is_symbol(parts[[2]], arguments)) {
    head <- code[[1]]
    fn <- if (is_symbol(head)) {
      get0(as_string(head), env, mode = "function")
    } else if (is_call(head, c("::", ":::"))) {
      eval(head)
    }
    if (looks_at_values(fn, depth)) {
      return(TRUE)
    }
    parts <- parts[-2]
  }
  any(vapply(parts, reads_values, NA, arguments, env, depth))
}

# `mutate_if()` and its kin pull each column of this, and give it to their predicate, `.p`.
#' @importFrom dplyr tbl_ptype
#' @export
tbl_ptype.keyplyr_tbl <- function(.data) {
  predicate <- env_get(caller_env(), ".p", NULL)
  predicate <- if (is_bare_list(predicate, 1L)) predicate[[1]] else predicate
  predicate <- attr(predicate, "formula") %||% predicate
  is_usable <- is.function(predicate) || is_formula(predicate, lhs = FALSE)
  if (is.null(predicate) || (is_usable && !looks_at_values(as_function(predicate)))) {
    return(grouped_ptype(.data))
  }
  warn_keyplyr(
    c(
      "The predicate looks at values, so each column in turn is read into R's memory.",
      i = "Use {.fn where}, which is answered by one query."
    ),
    "predicate"
  )
  .data
}
