# Tests that have one value for each key, and looking a value up among a key's values.

translate_key_if <- function(cond, yes, no, .scope) {
  if (.scope$takes_subset && !(is_single(yes, .scope) && is_single(no, .scope))) {
    sizes <- vapply(list(yes, no), function(quo) code_shape(quo, .scope)$size, "")
    if (!all(sizes == "rows")) {
      stop_untranslated(.scope, "Inside an aggregate, both branches must have as many values.")
    }
  }
  .scope$takes_subset <- FALSE
  test <- expr_call("as.logical", translate(cond, .scope))
  test <- call_with_options("insist", is_known(test), test, "The condition of `if` is missing.")
  expr_call("if_else", test, translate(yes, .scope), translate(no, .scope))
}

is_single <- function(quo, scope) {
  !needs_engine(quo, scope) || is_key_value(quo, scope)
}

# As long as its test, so only the first value of a branch counts.
translate_key_ifelse <- function(test, yes, no, .scope) {
  first <- function(branch) {
    if (code_shape(branch, .scope)$size == "one") {
      return(branch)
    }
    if (code_shape(branch, .scope)$size == "rows" && !.scope$is_summary &&
          !is_rowwise(.scope$table)) {
      warn_keyplyr(
        c(
          "{.code {call_label(.scope$translating)}} gives every row its key's first result.",
          i = "Its test is one value for each key. For each row's own result, use {.code if}."
        ),
        "first_value"
      )
    }
    quo((!!branch)[1L])
  }
  row_wise <- find_translation(quote(base::ifelse), empty_env(), .scope)
  row_wise$fn(test, first(yes), first(no), .scope = .scope)
}

# The right side is needed, and so may fail, only where the left doesn't settle the result.
short_circuit <- function(operator) {
  of_key_values <- function(quo, scope) all(vapply(call_arguments(quo), is_single, NA, scope))
  translation("base", when = of_key_values, function(x, y, .scope) {
    .scope$takes_subset <- FALSE
    x <- translate(x, .scope)
    settled <- operator == "|"
    is_settled <- call_with_options("%in%", expr_call("as.logical", x), settled)
    call_with_options("if_else", is_settled, settled, expr_call(operator, x, translate(y, .scope)))
  })
}

# Whether two values match, as a missing one does another.
is_same <- function(x, y) {
  quo(dplyr::coalesce(!!x == !!y, (!!is_absent(x)) & (!!is_absent(y))))
}

# For each row, the aggregate `fn` of `found(values)` over those of the values of `table` that
# equal its `x`. Each row is doubled to stand for both, so that grouping by value brings them
# together.
among_values <- function(x, table, fn, found, scope) {
  check_unframed(scope)
  of_whole_columns(list(x), scope, function(exprs, scope) {
    values <- once_each(values_of(list(table), scope), scope)
    found <- found(values, scope)
    on_detour(scope, function(scope, place) {
      side <- new_hidden(scope)
      gather(scope, repeat_step(side, times = row_column(expr_literal(2L), scope)))
      is_sought <- call_with_options("==", expr_column(side), 1L)
      value <- row_column(expr_call("if_else", is_sought, exprs[[1]], values$exprs[[1]]), scope)
      scope$over <- list(keys = I(c(scope$over$keys, value)), is_internal = TRUE)
      is_among <- is_kept(values, expr_call("!", is_sought))
      result <- window_call(scope, fn, list(found, .filter = is_among))
      gather(scope, step("filter", expr = is_sought))
      result
    })
  })
}

translate_key_in <- function(x, table, .scope) {
  parts <- joined_parts(list(table), .scope)
  is_one <- is_single(x, .scope)
  in_part <- function(part) {
    if (!needs_engine(part, .scope)) {
      translate(quo(!!x %in% !!part), .scope)
    } else if (is_one) {
      translate(quo(any(!!is_same(x, part))), .scope)
    } else if (code_shape(part, .scope)$size == "one") {
      translate(is_same(x, part), .scope)
    } else {
      # Repeats make no difference, and finding them takes a sort.
      if (is_translated(part, "unique", .scope) && length(call_arguments(resolve(part))) == 1L) {
        part <- call_arguments(resolve(part))[[1]]
      }
      among_values(x, part, fn_spec("any", na_rm = TRUE), \(...) expr_literal(TRUE), .scope)
    }
  }
  with_operator("|", lapply(parts, in_part))
}

translate_key_match <- function(x, table, .scope) {
  if (is_single(x, .scope)) {
    return(translate(quo(which(!!is_same(x, table))[1L]), .scope))
  }
  place <- among_values(x, table, fn_spec("min", na_rm = TRUE), place_of, .scope)
  expr_call("as.integer", call_with_options("if_else", expr_call("is.finite", place), place, NA))
}

key_logic_translations <- function() {
  # The test for a call whose argument, given by name or at a place, passes `test`.
  argument_is <- function(test, name, at) {
    function(quo, scope) {
      args <- call_arguments(quo)
      arg <- args[[name]] %||% if (length(args) >= at && !nzchar(names2(args)[[at]])) args[[at]]
      !is.null(arg) && !is.null(scope$windows) && test(arg, scope)
    }
  }
  of_key_test <- argument_is(is_key_value, "test", 1L)
  of_columns <- argument_is(needs_engine, "table", 2L)
  list(
    `if` = translation("base", translate_key_if, when = argument_is(is_key_value, "cond", 1L)),
    ifelse = translation("base", translate_key_ifelse, when = of_key_test),
    `&&` = short_circuit("&"),
    `||` = short_circuit("|"),
    `%in%` = translation(c("base", "bit64"), translate_key_in, when = of_columns),
    match = translation(c("base", "bit64"), translate_key_match, when = of_columns)
  )
}
