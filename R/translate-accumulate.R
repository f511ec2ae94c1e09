#' Your own state along each key
#'
#' @description
#' `Reduce()`, and purrr's `accumulate()`, `accumulate2()`, `reduce()` and `reduce2()`, run in the
#' engine if their function can be translated. The engine holds one value for each key, so a key
#' may be of any length, and [refresh_parquet()] goes on from where it stopped. Any other call
#' [runs in R][keyplyr-r-code], with the same result.
#'
#' @section The function:
#' The state is one number, logical, date, date-time or difftime. Only a number may change its type
#' from row to row. The function sees single values, and may have variables, `return()` and calls of
#' your other functions.
#'
#' * On the state it may use arithmetic, comparisons, logic, rounding, powers and angles; `if`,
#'   `&&`, `||`, `isTRUE()`, `isFALSE()`, `ifelse()`, `if_else()`, `case_when()` and `coalesce()`;
#'   `min()`, `max()`, `sum()`, `pmin()` and `pmax()`; `%in%`, `between()`, and `is.na()` and its
#'   kin; `as.numeric()`, `as.integer()`, `as.logical()`, and `difftime()` with `units`. Add a
#'   number to a date, and not a period such as `days(30)`.
#' * On a row's values it may also use functions of text, `year()` and its kin, and `constants[x]`.
#' * It may use any code that gives one value for the key, such as `first(cap)`.
#'
#' As in R, an `if` on `NA` is an error, and integers overflow to `NA`. A bare column in the
#' function is all of the key's values. To read more than two columns, walk over `row_number()` or
#' `seq_along(x)`, and take `dose[i]`. With the first place dropped, `dose[i - 1]` works too.
#'
#' @section Lining up with the rows:
#' A start makes one state more than there are values. These forms have one for each row:
#'
#' | Code | A row has |
#' |---|---|
#' | `accumulate(x, f)`, `accumulate2(x, y[-1], f)` | The state after it, from the first `x` |
#' | `accumulate(x, f, .init = 0)[-1]` | The state after it |
#' | `head(accumulate(x, f, .init = 0), -1)` | The state before it |
#' | `accumulate(x[-1], f, .init = 0)` | The state after it, from 0 in the first row |
#'
#' `.dir = "backward"` and `right = TRUE` work, but make each refresh a full run. So does an
#' aggregate in the function or the start, other than `first(x)` or `x[1]` as the start.
#'
#' @section Types:
#' A result has the widest type that the state could take, even if these rows never get there.
#' purrr keeps the class of a date, and `Reduce(accumulate = TRUE)` drops it, as they do in R.
#' @name keyplyr-state
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#' flows <- as_keyplyr(tibble(id = c(1, 1, 1, 2, 2), flow = c(5, -9, 3, 4, 4)))
#' floored <- function(balance, flow) max(balance + flow, 0)
#' flows |> mutate(balance = Reduce(floored, flow, 0, accumulate = TRUE)[-1], .by = id) |> collect()
#' flows |> summarise(closing = Reduce(floored, flow, 0), .by = id) |> collect()
NULL

# This file lines a call's vectors up with the rows, and `translate-step.R` translates its function.
# Each call is first read as a walk: its `inputs`, `f`, `dots` and `init`, whether it `is_backward`,
# and whether it `keeps_all` its states. A walk that `is_base` follows `Reduce()`.

# nolint start: object_name_linter.
walk_readers <- list(
  accumulate = function(.x, .f, ..., .init = NULL, .dir = "forward", .simplify = NA, .ptype = NULL,
                        .scope) {
    check_simplified(.simplify, .ptype, .scope)
    new_walk(list(.x), .f, list(...), .init, is_backward(.dir, .scope), TRUE)
  },
  accumulate2 = function(.x, .y, .f, ..., .init = NULL, .simplify = NA, .ptype = NULL, .scope) {
    check_simplified(.simplify, .ptype, .scope)
    new_walk(list(.x, .y), .f, list(...), .init, FALSE, TRUE)
  },
  reduce = function(.x, .f, ..., .init = NULL, .dir = "forward", .scope) {
    new_walk(list(.x), .f, list(...), .init, is_backward(.dir, .scope), FALSE)
  },
  reduce2 = function(.x, .y, .f, ..., .init = NULL, .scope) {
    new_walk(list(.x, .y), .f, list(...), .init, FALSE, FALSE)
  },
  Reduce = function(f, x, init = NULL, right = FALSE, accumulate = FALSE, simplify = TRUE, .scope) {
    option(simplify, .scope, isTRUE, "`TRUE`")
    keeps_all <- flag_option(accumulate, .scope)
    new_walk(list(x), f, list(), init, flag_option(right, .scope), keeps_all, is_base = TRUE)
  }
)
# nolint end

read_walk <- function(name, quo, scope) {
  apply_translation(list(fn = walk_readers[[name]]), quo, scope)
}

new_walk <- function(inputs, f, dots, init, is_backward, keeps_all, is_base = FALSE) {
  list(
    inputs = inputs, f = f, dots = dots, init = init, is_backward = is_backward,
    keeps_all = keeps_all, is_base = is_base
  )
}

is_backward <- function(.dir, scope) {
  is_choice <- function(value) is_string(value, c("forward", "backward"))
  option(.dir, scope, is_choice, "\"forward\" or \"backward\"") == "backward"
}

check_simplified <- function(.simplify, .ptype, scope) {
  option(.simplify, scope, function(it) identical(it, NA) || isTRUE(it), "`NA` or `TRUE`")
  option(.ptype, scope, is.null, "`NULL`")
}

# With `init` there is one state more than there are values, so the `end` that is dropped, "first"
# or "last", must be known.
translate_walk <- function(walk, scope, end = NULL) {
  check_unframed(scope)
  rows <- values_scope(scope)
  inputs <- lapply(walk$inputs, function(quo) values_of(list(quo), rows))
  plan <- walk_plan(walk, lapply(inputs, `[[`, "shape"), end, rows)
  prepare <- if (walk$is_base) as.list else identity
  inputs <- lapply(inputs, function(values) as_taken(values$exprs[[1]], prepare, rows))
  start <- if (is.null(walk$init)) inputs[[1]] else start_of(walk$init, plan, rows)
  states <- walk_states(walk, plan, start, inputs, rows)
  if (!walk$keeps_all) {
    return(last_state(states, walk, plan, scope))
  }
  if (plan$is_shifted) {
    lagged <- function(x) window_call(rows, fn_spec("lag", n = 1), list(x), order_by = plan$order)
    states <- with_default(states, translated(start), rows, lagged)
  }
  if (walk$is_base && is.object(ptype_of(states, rows))) {
    states <- expr_call("as.double", states)
  }
  as_result(list(exprs = list(states), shape = plan$shape), scope)
}

# How the states stand to the rows: the `order` in which they are made, the rows that are `kept`,
# whether the first row `skips` the function, whether each row `is_shifted` to hold the state before
# it, and the `shape` of the result.
walk_plan <- function(walk, shapes, end, scope) {
  shape <- shapes[[length(shapes)]]
  is_rows <- shapes[[1]]$size == "rows"
  is_rest <- identical(shape$skipped, 1)
  has_init <- !is.null(walk$init)
  is_aligned <- if (has_init || length(shapes) == 1L) {
    identical(shapes[[1]], shape)
  } else {
    is_rest
  }
  if (!is_aligned || shape$size == "one" || is_rowwise(scope$table) ||
        (!is_rows && (!has_init || walk$is_backward))) {
    stop_untranslated(scope, "It needs a value for each row, or a subset of them and a start.")
  }
  skips <- !has_init || (is_rest && is.null(end))
  is_shifted <- identical(end, if (walk$is_backward) "first" else "last")
  if (walk$keeps_all && !skips && (is.null(end) || (is_shifted && !is_rows))) {
    stop_untranslated(scope, "Its start is one value too many for the rows. Drop it with `[-1]`.")
  }
  order <- if (walk$is_backward) {
    list(list(name = window_call(scope, fn_spec("row_number"))$column, descending = TRUE))
  }
  list(
    order = order %||% shape$order, kept = if (!skips) shape$kept, skips = skips,
    is_shifted = is_shifted, shape = if (skips) each_row else shape
  )
}

# Only a key's first row is read for its start, so `x` can stand for `first(x)`, which would keep a
# refresh from going on.
start_of <- function(init, plan, scope) {
  code <- resolve(init)
  args <- if (is_translated(code, c("first", "[", "[["), scope)) call_arguments(code)
  is_first <- if (quo_is_call(code, "first")) {
    length(args) == 1L
  } else {
    length(args) == 2L && is_constant_at(args[[2]], 1, scope)
  }
  is_plain <- is_first && is.null(plan$order) && needs_engine(args[[1]], scope) &&
    !quo_is_symbol(resolve(args[[1]]), ".data") && is.null(several_size(args[[1]], scope))
  values <- if (is_plain) values_of(args[1], scope)
  start <- if (identical(values$shape, each_row)) values$exprs[[1]] else key_value(init, scope)
  if (quo_is_call(code, "[[")) as_taken(start, identity, scope) else start
}

is_constant_at <- function(quo, value, scope) {
  found <- if (!quo_is_missing(quo) && !needs_engine(quo, scope)) constant(quo, scope)
  is_bare_numeric(found, 1L) && isTRUE(found == value)
}

# The column of each row's state.
walk_states <- function(walk, plan, start, inputs, scope) {
  state <- derived_column(start, scope, in_order = TRUE)
  body <- translate_step(walk, state, inputs, scope)
  if (!is.null(plan$kept)) {
    body <- single("if_else", is_true(expr_column(plan$kept)), body, expr_column(state))
  }
  columns <- union(state, columns_in(body))
  check_step_classes(columns, scope)
  names <- hidden_name("_argument", seq_along(columns))
  recurrence <- list(
    names = I(names), body = with_columns(body, set_names(lapply(names, expr_column), columns)),
    skips_first = plan$skips, holds_start = walk$keeps_all, is_quiet = scope$is_quiet
  )
  args <- c(list(start), lapply(columns[-1], expr_column))
  fn <- fn_spec("accumulate")
  states <- window_call(scope, fn, args, order_by = plan$order, recurrence = recurrence)
  type_of(states, scope)
  states
}

check_step_classes <- function(columns, scope) {
  known <- c("Date", "POSIXct", "POSIXt", "difftime", "factor", "ordered", "integer64")
  for (ptype in table_ptype(probe_table(lapply(columns, expr_column), scope))) {
    if (!is.atomic(ptype) || !all(oldClass(ptype) %in% known)) {
      stop_untranslated(scope, "Its values must be plain numbers, text, factors or times.")
    }
  }
}

last_state <- function(states, walk, plan, scope) {
  shape <- if (is.null(plan$shape$order)) each_row else plan$shape[c("size", "order")]
  values <- list(exprs = list(states), shape = shape)
  last <- aggregate_of(values, fn_spec(if (walk$is_backward) "first" else "last"), scope)
  if (!scope$is_summary || !scope$may_be_empty) {
    return(last)
  }
  has_rows <- call_with_options(">", aggregate_call(scope, fn_spec("count")), 0L)
  if (!is.null(walk$init)) {
    init <- expr_call("convert", translate(walk$init, scope), last)
    return(expr_call("if_else", has_rows, last, init))
  }
  message <- paste0("`", call_label(scope$translating), "` has no values.\nGive it a start.")
  call_with_options("insist", has_rows, last, message)
}

# What the engine won't take is no mistake of the user's, since R may.
or_untranslated <- function(code, scope) {
  refuse <- function(cause) {
    if (!is.null(cause$code) || isTRUE(cause$is_final)) {
      return(zap())
    }
    stop_untranslated(scope, cli::ansi_strip(cnd_header(cause))[[1]], parent = cause$parent)
  }
  try_fetch(
    code,
    keyplyr_error_type = refuse, keyplyr_error_unsupported = refuse, keyplyr_error_argument = refuse
  )
}

# The call that code stands for, less any pipe and any `unlist()`. That does nothing to states which
# are translated, since they are never a list.
unwrapped <- function(quo, scope) {
  quo <- resolve(quo)
  args <- if (is_translated_name(quo, c("%>%", "unlist"), scope)) call_arguments(quo)
  if (length(args) == 2L && quo_is_call(quo, "%>%")) {
    unwrapped(piped_call(args[[1]], args[[2]], scope), scope)
  } else if (length(args) == 1L) {
    unwrapped(args[[1]], scope)
  } else {
    quo
  }
}

is_translated_name <- function(quo, names, scope) {
  quo_is_call(quo, names) &&
    length(translations_of(quo_get_expr(quo)[[1]], quo_get_env(quo), scope$translations)) > 0L
}

# The walk that a call's first argument spells out, if it does.
walk_within <- function(quo, scope) {
  args <- call_arguments(quo)
  is_first <- length(args) > 0L && names2(args)[[1]] %in% c("", "x") && !is.null(scope$windows)
  inner <- if (is_first) unwrapped(args[[1]], scope)
  if (is_first && is_translated_name(inner, names(walk_readers), scope)) {
    scope$translating <- quo_get_expr(inner)
    read_walk(call_name(inner), inner, scope)
  }
}

# Which end of the states `x[i]` drops.
end_dropped_by <- function(x, i, scope) {
  negated <- if (is_translated(i, "-", scope)) call_arguments(resolve(i))
  if (is_constant_at(i, -1, scope)) {
    "first"
  } else if (length(negated) == 1L && is_translated(negated[[1]], "length", scope)) {
    if (is_length_of(negated[[1]], x, scope)) "last"
  } else if (needs_engine(i, scope)) {
    scope <- values_scope(scope)
    if (identical(translate(i, scope), window_call(scope, fn_spec("row_number")))) "last"
  }
}

# The translation of a function that drops one end of all the states of a walk with a start.
# `end_of(x, index, scope)` says which, if it does.
dropping_end <- function(package, end_of) {
  end <- function(quo, scope) {
    walk <- walk_within(quo, scope)
    args <- call_arguments(quo)
    if (length(args) == 2L && !is.null(walk$init) && walk$keeps_all) {
      end_of(args[[1]], args[[2]], scope)
    }
  }
  drop <- function(x, ..., .scope) {
    note_use(resolve(x), .scope, NULL)
    walk <- walk_within(quo(identity(!!x)), .scope)
    or_untranslated(translate_walk(walk, .scope, end_of(x, ..1, .scope)), .scope)
  }
  translation(package, drop, when = function(quo, scope) !is.null(end(quo, scope)))
}

accumulate_translations <- function() {
  walking <- function(name) {
    translation(if (name == "Reduce") "base" else "purrr", function(..., .scope) {
      walk <- read_walk(name, new_quosure(call2(name, !!!list(...)), base_env()), .scope)
      or_untranslated(translate_walk(walk, .scope), .scope)
    })
  }
  by_count <- function(end) function(x, n, scope) if (is_constant_at(n, -1, scope)) end
  is_of_states <- function(quo, scope) {
    inner <- unwrapped(quo, scope)
    is_part <- quo_is_call(inner, c("[", "head", "tail")) && !is.null(walk_within(inner, scope))
    is_part || is_translated_name(inner, names(walk_readers), scope)
  }
  c(
    lapply(set_names(names(walk_readers)), walking),
    list(
      `[` = dropping_end("base", end_dropped_by),
      head = dropping_end("utils", by_count("last")),
      tail = dropping_end("utils", by_count("first")),
      unlist = translation("base", \(x, .scope) translate(x, .scope), when = is_of_states)
    )
  )
}
