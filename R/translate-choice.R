# Translations of the functions that choose among values, and of casts.

# The conditions and values of formulas, by turns. `condition` translates a left side.
translate_formulas <- function(cases, condition, scope, value = \(quo) translate(quo, scope)) {
  for (name in grep("^[.]", names2(cases), value = TRUE)) {
    stop_untranslated(scope, paste0("The argument `", name, "` isn't supported."))
  }
  one <- function(case) {
    case <- resolve(case)
    formula <- quo_get_expr(case)
    if (!is_formula(formula) && !needs_engine(case, scope)) {
      formula <- evaluate(case, scope)
    }
    if (is.null(formula)) {
      return(NULL)
    }
    if (!is_formula(formula, lhs = TRUE)) {
      stop_untranslated(scope, "Each case must be a formula with two sides.")
    }
    env <- attr(formula, ".Environment") %||% quo_get_env(case)
    sides <- lapply(list(formula[[2]], formula[[3]]), new_quosure, env)
    list(condition(sides[[1]]), value(sides[[2]]))
  }
  do.call(c, lapply(unname(cases), one))
}

translate_cases <- function(cases, default, condition, scope, unmatched = "default") {
  cases <- translate_formulas(cases, condition, scope)
  if (length(cases) == 0L) {
    stop_untranslated(scope, "It needs at least one case.")
  }
  with_unmatched(cases, default, unmatched, scope)
}

# `case_when()` of these conditions and values. With `unmatched = "error"`, one must hold.
with_unmatched <- function(cases, default, unmatched, scope) {
  result <- expr_call("case_when", !!!cases, translate(settle(default, scope) %||% NA, scope))
  if (choice_option(unmatched, scope, c("default", "error")) == "default") {
    return(result)
  }
  cases[c(FALSE, TRUE)] <- list(expr_literal(TRUE))
  message <- paste0("A row matches no case of `", call_label(scope$translating), "`.")
  call_with_options("insist", call_with_options("case_when", !!!cases, FALSE), result, message)
}

extreme <- function(name) {
  force(name)
  translation("base", function(..., na.rm = FALSE, .scope) { # nolint: object_name_linter.
    exprs <- translate_dots(list(...), .scope)
    labelled_parallel(call_with_options(name, flag_option(na.rm, .scope), !!!exprs), exprs, .scope)
  })
}

choice_translations <- function() {
  list(
    if_else = translation("dplyr", function(condition, true, false, missing = NULL, .scope) {
      quos <- list(condition, true, false)
      quos$missing <- settle(missing, .scope)
      expr_call("if_else", !!!lapply(quos, translate, .scope))
    }),
    ifelse = translation("base", function(test, yes, no, .scope) {
      if (!needs_engine(test, .scope)) {
        stop_untranslated(.scope, "With a constant `test`, R gives only one value. Use `if`.")
      }
      call_with_options("ifelse", !!!lapply(list(test, yes, no), translate, .scope), scipen())
    }),
    case_when = translation("dplyr", function(..., .default = NULL, .unmatched = "default",
                                              .scope) {
      translate_cases(list(...), .default, \(test) translate(test, .scope), .scope, .unmatched)
    }),
    case_match = translation("dplyr", function(.x, ..., .default = NULL, .scope) {
      x <- translate(.x, .scope)
      translate_cases(list(...), .default, function(set) membership(x, set, .scope), .scope)
    }),
    coalesce = translation("dplyr", function(..., .scope) {
      expr_call("coalesce", !!!translate_dots(list(...), .scope))
    }),
    na_if = translation("dplyr", function(x, y, .scope) {
      expr_call("na_if", translate(x, .scope), translate(y, .scope))
    }),
    replace_na = translation("tidyr", function(data, replace = NA, .scope) {
      expr_call("replace_na", translate(data, .scope), translate(replace, .scope))
    }),
    pmin = extreme("pmin"),
    pmax = extreme("pmax")
  )
}

cast_translations <- function() {
  as_double <- translation("base", function(x, units = NULL, .scope) {
    if (is_span(x, .scope)) {
      return(span_in_units(x, units %||% "seconds", .scope))
    }
    units <- if (!is.null(units)) choice_option(units, .scope, difftime_units)
    call_with_options("as.double", translate(x, .scope), !!!units)
  })
  c(
    unary_translations("base", c("as.logical", "as.integer")),
    unary_translations("bit64", "as.integer64"),
    list(
      as.double = as_double,
      as.numeric = as_double,
      as.vector = translation("base", function(x, .scope) {
        value <- translate(x, .scope)
        ptype <- ptype_of(value, .scope)
        if (is.null(attributes(ptype))) {
          return(value)
        }
        if (!is.object(ptype) || inherits(ptype, "haven_labelled")) {
          return(without_labels(value, .scope))
        }
        if (is.character(as.vector(ptype))) as_text(value) else expr_call("as.double", value)
      }),
      parse_number = translation("readr", function(x, .scope) {
        expr_call("parse_number", translate(x, .scope))
      }),
      as.character = translation("base", function(x, .scope) translate_text(x, .scope))
    )
  )
}
