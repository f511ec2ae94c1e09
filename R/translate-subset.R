# Some of a key's values, chosen by a condition or by their places.

# The same values in the order of these expressions, with ties as they were.
sorted_by <- function(values, exprs, descending, scope) {
  values <- once_each(values, scope)
  term <- function(expr, down) list(name = row_column(expr, scope), descending = down)
  values$shape$order <- c(unname(Map(term, exprs, descending)), values$shape$order)
  values$shape$size <- "some"
  values$shape$skipped <- NULL
  values
}

# Whether the values are those of consecutive rows up to the key's last.
is_unbroken <- function(values) {
  values$shape$size == "rows" || !is.null(values$shape$skipped)
}

without_first <- function(values, count, scope) {
  if (!is_unbroken(values)) {
    return(narrowed(values, call_with_options(">", place_of(values, scope), count), scope, TRUE))
  }
  skipped <- as.double(count + (values$shape$skipped %||% 0))
  values$shape <- each_row
  values <- narrowed(values, call_with_options(">", place_of(values, scope), skipped), scope, TRUE)
  values$shape$skipped <- skipped
  values
}

# Where it can, this moves the values down to the last rows, so that `x[-n()]` and `x[-1]` line up.
without_last <- function(values, count, scope) {
  rows <- row_scope(scope)
  if (is_unbroken(values)) {
    values$exprs <- list(window_call(rows, fn_spec("lag", n = count), values$exprs))
  } else if (count == 1) {
    values <- once_each(values, scope)
    args <- c(values$exprs, compact(list(.filter = is_kept(values))))
    before <- list(from = -Inf, to = -1)
    values$exprs <- list(window_call(rows, fn_spec("last"), args, before, values$shape$order))
  } else {
    is_early <- call_with_options(">=", places_left(values, scope), count)
    return(narrowed(values, is_early, scope, TRUE))
  }
  without_first(values, count, scope)
}

# How many values come after each.
places_left <- function(values, scope) {
  check_unframed(scope)
  expr_call("-", count_of(values, row_scope(scope)), place_of(values, scope))
}

# `head()`, or `tail()` if `is_last`.
end_values <- function(x, n, is_last, scope) {
  n <- setting(n, scope, check_number, min = -2^53, max = 2^53, whole = TRUE)
  values <- values_of(list(x), scope)
  if (n == 1 && values$shape$size == "rows") {
    return(aggregate_of(values, fn_spec(if (is_last) "last" else "first"), scope))
  }
  values <- if (n < 0) {
    (if (is_last) without_first else without_last)(values, -n, scope)
  } else if (is_last) {
    narrowed(values, call_with_options("<", places_left(values, scope), n), scope, TRUE)
  } else {
    narrowed(values, call_with_options("<=", place_of(values, scope), n), scope, TRUE)
  }
  as_result(values, scope)
}

# Whether `index` is the number of values of `x`, by its spelling alone.
is_length_of <- function(index, x, scope) {
  if (is_translated(index, "n", scope)) {
    return(is.null(scope$slide) && code_shape(x, scope)$size == "rows")
  }
  is_translated(index, "length", scope) &&
    identical(lapply(unname(call_arguments(resolve(index))), resolve), list(resolve(x)))
}

translate_index <- function(x, i = NULL, j = NULL, .scope) {
  if (is.null(i) && is_translated(x, "scale", .scope) && isTRUE(constant(j, .scope) == 1)) {
    return(translate(x, .scope))
  }
  if (is.null(i) || !is.null(j)) {
    stop_untranslated(.scope, "It takes a column and one index.")
  }
  if (!needs_engine(x, .scope)) {
    stop_untranslated(.scope, "A constant vector can't be indexed in this way.")
  }
  i <- resolve(i)
  if (needs_engine(i, .scope)) by_code(x, i, .scope) else by_places(x, constant(i, .scope), .scope)
}

by_places <- function(x, places, scope) {
  if (!is_integerish(places, finite = TRUE) || length(places) == 0L ||
        !(all(places > 0) || all(places < 0))) {
    stop_untranslated(scope, "Constant places must be whole, and all positive or all negative.")
  }
  size <- several_size(x, scope)
  if (!is.null(size) && all(places < 0)) {
    places <- seq_len(size)[places]
  }
  if (all(places < 0)) {
    values <- values_of(list(x), scope)
    if (setequal(-places, seq_along(places))) {
      return(as_result(without_first(values, length(places), scope), scope))
    }
    is_left_out <- expr_call("%in%", place_of(values, scope), expr_literal(-places))
    return(as_result(narrowed(values, expr_call("!", is_left_out), scope, TRUE), scope))
  }
  if (length(places) != 1L) {
    check_elements(length(places), scope)
    return(one_element(lapply(places, function(at) quo((!!x)[!!at])), scope))
  }
  if (!is.null(size)) {
    return(element_of(x, list(at = places, size = size), scope))
  }
  if (places == 1 && code_shape(x, scope)$size == "one") {
    return(translate(x, scope))
  }
  fn <- if (places == 1) fn_spec("first") else fn_spec("nth", n = places)
  aggregate_of(values_of(list(x), scope, TRUE), fn, scope)
}

element_of <- function(x, element, scope) {
  if (element$at > element$size) {
    stop_untranslated(scope, paste("There are only", element$size, "values to choose from."))
  }
  scope$element <- element
  scope$takes_subset <- FALSE
  if (!scope$is_summary && !has_frame(scope)) {
    undo <- checkpoint(scope)
    size <- aligned(list(translate(x, scope)), scope)$shape$size
    undo()
    if (size != "one") stop_untranslated(scope, "Only single values can be joined here.")
  }
  translate(x, scope)
}

by_code <- function(x, i, scope) {
  if (is_length_of(i, x, scope)) {
    return(aggregate_of(values_of(list(x), scope, TRUE), fn_spec("last"), scope))
  }
  args <- if (quo_is_call(i)) call_arguments(i)
  if (is_translated(i, "-", scope) && length(args) == 1L && is_length_of(args[[1]], x, scope)) {
    return(as_result(without_last(values_of(list(x), scope), 1, scope), scope))
  }
  if (is_translated(i, "order", scope)) {
    return(as_result(in_order_of(x, args, scope), scope))
  }
  if (is_translated(i, c("which", "which.max", "which.min"), scope) && length(args) == 1L) {
    return(where_true(x, call_name(i), args[[1]], scope))
  }
  size <- several_size(i, scope)
  if (!is.null(size)) {
    return(one_element(lapply(elements(i, scope), function(at) quo((!!x)[!!at])), scope))
  }
  scope$needs_place <- TRUE
  is_one <- code_shape(i, scope)$size == "one"
  values <- values_of(list(x, i), scope)
  index <- values$exprs[[2]]
  values$exprs <- values$exprs[1]
  type <- if (!is_condition(index)) ptype_of(index, row_scope(scope))
  if (is.null(type) || is.logical(type)) {
    check_same_length(x, i, is_one, scope)
    return(as_result(narrowed(values, index, scope), scope))
  }
  if (!is_one || !is.numeric(type)) {
    stop_untranslated(scope, "An index must be a condition, one place for each key, or `order()`.")
  }
  values <- narrowed(values, is_at(place_of(values, scope), index), scope, TRUE)
  is_place <- call_with_options(">=", translate(i, scope), 1)
  message <- "A place in `[` must be at least 1.\nTest for short keys with `if`."
  call_with_options("insist", is_place, aggregate_of(values, fn_spec("first"), scope), message)
}

is_at <- function(place, index) {
  is_true(expr_call("==", place, expr_call("trunc", index)))
}

is_condition <- function(expr) {
  isTRUE(expr[["call"]]$name %in% c(comparisons, "!", "&", "|", "%in%", "is.na", "between"))
}

# R would recycle a condition, or give NA past the end of the values.
check_same_length <- function(x, condition, is_one, scope) {
  undo <- checkpoint(scope)
  on.exit(undo())
  inner <- values_scope(scope)
  shapes <- lapply(list(x, condition), function(quo) values_of(list(quo), inner)$shape)
  if (!is_one && !identical(shapes[[1]], shapes[[2]])) {
    stop_untranslated(scope, "The condition must have one value for each of those it chooses from.")
  }
}

# `x[which(test)]`, or the value where `test` is first greatest or least.
where_true <- function(x, name, test, scope) {
  check_same_length(x, test, FALSE, scope)
  if (name != "which") {
    check_unframed(scope)
    # `which.max()` sees numbers, whatever their class.
    test <- quo(as.double(!!test))
    test <- quo(!!test == (!!sym(substring(name, 7L)))(!!test, na.rm = TRUE))
  }
  values <- values_of(list(x, test), scope)
  holds <- is_true(values$exprs[[2]])
  values$exprs <- values$exprs[1]
  if (name == "which") {
    return(as_result(narrowed(values, holds, scope), scope))
  }
  first_where(values, holds, scope)
}

# The first of the values where `holds`. If there is none, R has no value. That is `NA` here only
# where dplyr would fail for want of one.
first_where <- function(values, holds, scope) {
  if (scope$takes_subset && !scope$needs_place) {
    values <- narrowed(values, holds, scope)
    is_first <- call_with_options("==", place_of(values, scope), 1L)
    return(as_result(narrowed(values, is_first, scope, TRUE), scope))
  }
  result <- aggregate_of(values, fn_spec("first"), scope, holds)
  if (!scope$needs_place) {
    return(result)
  }
  values$exprs <- list(holds)
  message <- paste0("A key has only missing values in `", call_label(scope$translating), "`.")
  is_found <- aggregate_of(values, fn_spec("any", na_rm = TRUE), scope)
  call_with_options("insist", is_found, result, message)
}

in_order_of <- function(x, args, scope) {
  if (!all(names2(args) %in% c("", "decreasing"))) {
    stop_untranslated(scope, "keyplyr takes columns for `order()`, and `decreasing`.")
  }
  is_down <- flag_option(args[["decreasing"]] %||% FALSE, scope, "decreasing")
  terms <- lapply(args[names2(args) == ""], order_term)
  quos <- lapply(terms, `[[`, "quo")
  lapply(quos, check_same_length, x = x, is_one = FALSE, scope = scope)
  values <- values_of(c(list(x), quos), scope)
  descending <- xor(is_down, vapply(terms, `[[`, NA, "descending"))
  by <- values$exprs[-1]
  values$exprs <- values$exprs[1]
  sorted_by(values, by, descending, scope)
}

subset_translations <- function() {
  end <- function(package, is_last, size) {
    translation(package, function(x, n = size, .scope) end_values(x, n, is_last, .scope))
  }
  place <- function(name) {
    translation("base", function(x, .scope) {
      check_unframed(.scope)
      where_true(quo(seq_along(!!x)), name, x, .scope)
    })
  }
  is_of_values <- function(quo, scope) {
    x <- resolve(call_arguments(quo)[[1]])
    !quo_is_symbol(x, ".data") && !is.null(scope$windows) && needs_engine(x, scope)
  }
  list(
    `[` = translation("base", translate_index),
    `[[` = translation("base", when = is_of_values, function(x, i, .scope) {
      translate_index(x, i, .scope = .scope)
    }),
    head = end("utils", FALSE, 6L), tail = end("utils", TRUE, 6L),
    first = end("data.table", FALSE, 1L), last = end("data.table", TRUE, 1L),
    which = place("which"), which.max = place("which.max"), which.min = place("which.min"),
    order = translation("base", function(..., .scope) {
      stop_untranslated(.scope, "It can be used only as an index, as in `x[order(y)][1]`.")
    }),
    na.omit = translation("stats", function(object, .scope) {
      values <- values_of(list(object), .scope)
      as_result(narrowed(values, is_known(values$exprs[[1]]), .scope), .scope)
    })
  )
}
