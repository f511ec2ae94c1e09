# Factors, and looking values up in constant vectors.
#
# R's own function is applied once to every value that matters: a factor's levels, a point between
# each pair of breaks, or a column's distinct values. Each row then looks its result up.

# `results[match(x, values)]`.
mapped <- function(x, values, results, scope) {
  looked_up(expr_call("match", x, expr_literal(values, scope$call)), results, scope)
}

looked_up <- function(position, results, scope) {
  if (is.factor(results) && anyNA(levels(results))) {
    stop_untranslated(scope, "A factor can't have `NA` as a level.")
  }
  # The engine needs a value to stand behind missing ones.
  results <- vctrs::vec_slice(results, c(seq_along(results), NA))
  table <- expr_literal(results, scope$call)
  if (is.factor(results)) {
    table$literal$type$attributes <- encode_attributes(extra_attributes(results))
  }
  expr_call("lookup", position, table)
}

# A function of one vector and constants, whose levels depend on which values occur. If `levels`
# suffice, it is given those of a factor instead.
by_values <- function(package, name, x, arguments, scope, levels_suffice = FALSE) {
  values <- ptype_of(x, scope)
  apply <- function(values) apply_in_r(package, name, values, arguments, scope)
  if (levels_suffice && is.factor(values)) {
    values <- factor(c(levels(values), NA), levels(values), ordered = is.ordered(values))
    return(mapped(x, values, apply(values), scope))
  }
  values <- with_label_tags(distinct_values(x, scope))
  results <- apply(values)
  # Levels that come from labels are the same in every group.
  of_none <- function() suppressWarnings(try_fetch(apply(values[0]), error = function(cause) NULL))
  if (length(scope$over$keys) > 0L && !identical(levels(of_none()), levels(results))) {
    numbers_them <- name == "cut" || is.ordered(results) || "labels" %in% names(arguments)
    if (scope$nesting > 1L || numbers_them) {
      stop_untranslated(scope, "Each group would have levels of its own. Give the `levels`.")
    }
    levels <- lapply(new_values_by_group(x, scope), \(new) levels(suppressWarnings(apply(new))))
    results <- structure(
      factor(as.character(results), unique(unlist(levels))),
      label = attr(results, "label", exact = TRUE)
    )
  }
  looked_up(tagged_position(x, values, scope), results, scope)
}

# For each group in dplyr's order, the values of an expression that no earlier one has, if any.
# dplyr joins the groups' levels in that order. It runs a query.
new_values_by_group <- function(expr, scope) {
  rows <- probe_table(c(list(expr), lapply(scope$over$keys, expr_column)), scope)
  rows[c("keeps_empty", "emptied")] <- list(FALSE, NULL)
  names <- column_names(rows)
  summary <- function(x, keys, quos = list()) {
    x$groups <- by_first_row(keys, is_by_first_row(scope$table$groups))
    summarise_by(x, quos, scope$call)
  }
  pairs <- summary(rows, c(names[-1], names[[1]]))
  pairs$groups <- by_first_row(names[-1], is_by_first_row(scope$table$groups))
  pairs <- computed_columns(pairs, list(group = quo(dplyr::cur_group_id())), scope$call)$table
  firsts <- summary(pairs, names[[1]], list(group = quo(base::min(!!sym("group")))))
  firsts <- suppressMessages(suppressWarnings(collect_rows(firsts, scope$call)))
  lapply(split(seq_len(nrow(firsts)), firsts$group), vctrs::vec_slice, x = firsts[[1]])
}

# The vector is the first argument, under whatever name the function gives it.
value_translations <- function(package, names, levels_suffice) {
  lapply(set_names(names), function(name) {
    translation(package, function(..., .scope) {
      arguments <- list(...)
      if (length(arguments) == 0L || !names2(arguments)[[1]] %in% c("", "x", "f", ".f")) {
        stop_untranslated(.scope, "The column must be its first argument.")
      }
      x <- translate(arguments[[1]], .scope)
      if (name == "as_factor" && is_bare_character(ptype_of(x, .scope))) {
        stop_untranslated(.scope, "Its levels would be in the order of the rows. Use `factor()`.")
      }
      by_values(package[[1]], name, x, arguments[-1], .scope, levels_suffice)
    })
  })
}

factor_maker <- function(name) {
  force(name)
  translation("base", function(x, levels = NULL, ..., .scope) {
    if (is.null(levels)) {
      return(by_values("base", name, translate(x, .scope), list(...), .scope))
    }
    levels <- constant(fold_questions(levels, .scope), .scope, "levels")
    results <- apply_in_r("base", name, levels, list(quo(!!levels), ...), .scope)
    mapped(translate_text(x, .scope), as.character(levels), results, .scope)
  })
}

# A function that gives one result for each break, and for each stretch between two.
by_breaks <- function(name, x, breaks, arguments, scope) {
  at <- sort(unique(as.double(breaks)))
  ends <- c(-Inf, at, Inf)
  below <- ends[-length(ends)]
  above <- ends[-1]
  is_open <- is.infinite(below) | is.infinite(above)
  inside <- ifelse(is.finite(below), below + abs(below) + 1, pmin(above - abs(above) - 1, 0))
  inside <- ifelse(is_open, ifelse(is.nan(inside), 0, inside), below / 2 + above / 2)
  like_breaks <- function(x) if (is.object(breaks)) vctrs::vec_restore(x, breaks + 0) else x
  points <- like_breaks(c(rbind(inside, c(at, NA)))[seq_len(2L * length(at) + 1L)])
  results <- apply_in_r("base", name, points, c(list(quo(!!breaks)), arguments), scope)
  looked_up(expr_call("place_among", x, breaks_literal(like_breaks(at), scope)), results, scope)
}

breaks_literal <- function(breaks, scope) {
  literal <- expr_literal(breaks, scope$call)
  if (is.null(literal$literal)) expr_literal(as.double(breaks)) else literal
}

breaks_option <- function(breaks, scope, name) {
  is_usable <- function(value) is.numeric(value) || inherits(value, c("Date", "POSIXct"))
  option(breaks, scope, \(value) is_usable(value) || is_string(value), "numbers or dates", name)
}

# For breaks such as a key's quantiles: whether each value has passed each one.
passed_breaks <- function(x, breaks, operator) {
  passed <- lapply(breaks, function(at) expr_call(operator, x, at))
  with_operator("+", c(passed, list(expr_literal(0L))))
}

# `breaks` as one expression each, which fail unless each is `operator` the next.
key_breaks <- function(breaks, operator, scope) {
  if (length(elements(breaks, scope)) < 2L) {
    stop_untranslated(scope, "Its breaks must be constants or a key's quantiles. See `ntile()`.")
  }
  breaks <- lapply(elements(breaks, scope), translate, scope)
  rises <- Map(function(a, b) expr_call(operator, a, b), breaks[-length(breaks)], breaks[-1])
  message <- paste0("The breaks of `", call_label(scope$translating), "` don't rise.")
  breaks[[1]] <- call_with_options("insist", with_operator("&", rises), breaks[[1]], message)
  breaks
}

cut_by_key <- function(x, breaks, labels = NULL, ..., scope) {
  if (is.null(settle(labels, scope))) {
    stop_untranslated(scope, "With breaks from a column, it needs `labels`, which may be `FALSE`.")
  }
  breaks <- key_breaks(breaks, "<", scope)
  arguments <- list(quo(!!seq_along(breaks)), labels, ...)
  results <- apply_in_r("base", "cut", seq_len(2L * length(breaks) + 1L) / 2, arguments, scope)
  place <- with_operator("+", list(
    passed_breaks(x, breaks, ">"), passed_breaks(x, breaks, ">="), expr_literal(1L)
  ))
  looked_up(place, results, scope)
}

translate_find_interval <- function(x, vec, ..., .scope) {
  x <- translate(x, .scope)
  if (needs_engine(vec, .scope) && ...length() == 0L) {
    return(passed_breaks(x, key_breaks(vec, "<=", .scope), ">="))
  }
  by_breaks("findInterval", x, breaks_option(vec, .scope, "vec"), list(...), .scope)
}

translate_cut <- function(x, breaks, ..., .scope) {
  if (needs_engine(breaks, .scope)) {
    return(cut_by_key(translate(x, .scope), breaks, ..., scope = .scope))
  }
  breaks <- breaks_option(breaks, .scope, "breaks")
  if (is_string(breaks) && !grepl("[0-9]", breaks)) {
    return(by_values("base", "cut", translate(x, .scope), list(quo(!!breaks), ...), .scope))
  }
  if (length(breaks) < 2L) {
    stop_untranslated(.scope, "Give the breaks themselves, not their number or their spacing.")
  }
  by_breaks("cut", translate(x, .scope), breaks, list(...), .scope)
}

factor_translations <- function() {
  c(
    lapply(set_names(c("factor", "ordered")), factor_maker),
    value_translations("base", "as.factor", TRUE),
    value_translations("base", c("as.ordered", "droplevels"), FALSE),
    value_translations("stats", "relevel", TRUE),
    value_translations("forcats", c("fct_drop", "fct_explicit_na"), FALSE),
    value_translations(c("haven", "forcats"), "as_factor", TRUE),
    value_translations("forcats", levels_suffice = TRUE, c(
      "fct_collapse", "fct_expand", "fct_na_value_to_level", "fct_other", "fct_recode",
      "fct_relabel", "fct_relevel", "fct_rev"
    )),
    list(
      cut = translation("base", translate_cut),
      findInterval = translation("base", translate_find_interval)
    )
  )
}

# `rates[code]`: a constant vector, indexed by name or by position.
translate_lookup <- function(x, i, .scope) {
  values <- option(x, .scope, \(x) is.atomic(x) && length(dim(x)) < 2L, "a vector")
  labels <- names2(values)
  values <- if (is.null(dim(values))) unname(values) else as.vector(values)
  index <- translate(i, .scope)
  ptype <- ptype_of(index, .scope)
  if (is.character(ptype)) {
    return(mapped(index, labels[nzchar(labels)], values[nzchar(labels)], .scope))
  }
  if (!is.numeric(ptype) && !is.factor(ptype)) {
    stop_untranslated(.scope, "A constant vector can be indexed by names or by positions.")
  }
  index <- expr_call("as.integer", index)
  message <- "A vector was indexed by zero or a negative number, which gives no one value."
  index <- call_with_options("insist", call_with_options(">", index, 0L), index, message)
  looked_up(index, values, .scope)
}

is_lookup <- function(quo, scope) {
  arguments <- call_arguments(quo)
  length(arguments) == 2L && !needs_engine(arguments[[1]], scope)
}

lookup_translations <- function() {
  list(
    `[` = translation("base", translate_lookup, when = is_lookup),
    match = translation(c("base", "bit64"), function(x, table, nomatch = NA, .scope) {
      sides <- matched_by_r(translate(x, .scope), constant(table, .scope) %||% logical(), .scope)
      position <- expr_call("match", sides$x, expr_literal(sides$table, .scope$call))
      expr_call("coalesce", position, expr_call("as.integer", translate(nomatch, .scope)))
    })
  )
}
