# Columns with haven's labels, for which some of R's functions have methods of their own.

# The prototype of an expression if it is labelled, and otherwise `NULL`.
labelled_ptype <- function(expr, scope) {
  ptype <- if (sees_labels(scope)) ptype_of(expr, scope)
  if (inherits(ptype, "haven_labelled")) ptype
}

# The same for code, which is left untranslated.
labelled_code <- function(quo, scope) {
  if (!sees_labels(scope) || !needs_engine(quo, scope)) {
    return(NULL)
  }
  undo <- checkpoint(scope)
  on.exit(undo())
  values <- values_of(elements(quo, scope)[1], scope, TRUE)
  labelled_ptype(values$exprs[[1]], if (isTRUE(values$is_result)) scope else row_scope(scope))
}

# One `across()` may ask this of every column, so the table is searched once for its scope.
sees_labels <- function(scope) {
  known <- scope$windows
  known$has_labels <- known$has_labels %||% {
    any(grepl("haven_labelled", schema_attributes(scope$table$schema), fixed = TRUE))
  }
  known$has_labels
}

declares_missing <- function(ptype) {
  inherits(ptype, "haven_labelled_spss") &&
    length(c(attr(ptype, "na_values"), attr(ptype, "na_range"))) > 0L
}

# Whether values are `NA` itself, whatever SPSS declares missing.
is_absent <- function(quo) {
  quo(!stats::complete.cases(!!quo))
}

# An expression in the type of `ptype`, labels and all. A value that would change fails the run.
typed_like <- function(expr, ptype, scope) {
  expr_call("convert", expr, expr_literal(vctrs::vec_init(ptype), scope$call))
}

without_labels <- function(expr, scope) {
  typed_like(expr, bare(ptype_of(expr, scope)), scope)
}

# Code less the values that `is.na()` is true of, where those are more than `NA`.
without_declared <- function(quo, scope) {
  if (declares_missing(labelled_code(quo, scope))) quo((!!quo)[!is.na(!!quo)]) else quo
}

# `min()` or `max()` of labelled values is labelled. Of no integers it is `NA`.
labelled_extreme <- function(result, parts, scope) {
  ptype <- labelled_code(parts[[1]], scope)
  if (is.null(ptype)) {
    return(result)
  }
  if (length(parts) > 1L) {
    stop_untranslated(scope, "Of labelled values, it takes one vector.")
  }
  if (is.integer(ptype)) {
    result <- call_with_options("if_else", expr_call("is.finite", result), result, NA)
  }
  typed_like(result, ptype, scope)
}

# `pmin()` and `pmax()` have the labels of their first argument alone.
labelled_parallel <- function(result, exprs, scope) {
  ptypes <- lapply(exprs, labelled_ptype, scope)
  if (any(vapply(ptypes, declares_missing, NA))) {
    stop_untranslated(scope, "It can't take a column that declares some of its values missing.")
  }
  if (length(compact(ptypes)) == 0L) {
    return(result)
  }
  first <- ptypes[[1]]
  if (is.null(first)) without_labels(result, scope) else typed_like(result, first, scope)
}

# Base R's functions that change text and leave its attributes.
label_keepers <- c("toupper", "tolower", "trimws", "substr", "substring", "sub", "gsub")

labelled_text <- function(result, arguments, scope) {
  ptype <- labelled_code(arguments[["x"]] %||% arguments[["text"]], scope)
  if (is.character(ptype)) typed_like(result, ptype, scope) else result
}

# Distinct values have one `NA` for all tags, but each tag may have a label of its own.
with_label_tags <- function(values) {
  labels <- attr(values, "labels", exact = TRUE)
  if (!has_tags(labels)) {
    return(values)
  }
  vctrs::vec_restore(c(bare(values), NA, unname(labels[is.na(labels)])), values)
}

# As `match(x, values)`, but a tagged `NA` finds its own tag, or else the plain `NA`.
tagged_position <- function(x, values, scope) {
  position <- function(x, values) expr_call("match", x, expr_literal(values, scope$call))
  if (!has_tags(attr(values, "labels", exact = TRUE))) {
    return(position(x, values))
  }
  tags <- intToUtf8(na_tags(bare(values)), multiple = TRUE)
  plain <- which(na_tags(bare(values)) == 0L)
  tagged <- which(na_tags(bare(values)) != 0L)
  expr_call(
    "coalesce",
    looked_up(position(expr_call("na_tag", x), tags[tagged]), tagged, scope),
    looked_up(position(x, bare(values)[plain]), plain, scope)
  )
}

tag_translations <- function() {
  tag_of <- function(x, scope) {
    x <- translate(x, scope)
    if (!is.double(ptype_of(x, scope))) {
      stop_untranslated(scope, "Only doubles have tags.")
    }
    expr_call("na_tag", x)
  }
  list(
    na_tag = translation("haven", function(x, .scope) tag_of(x, .scope)),
    is_tagged_na = translation("haven", function(x, tag = NULL, .scope) {
      is_tag <- function(tag) is.null(tag) || is_string(tag) && nchar(tag, "bytes") == 1L
      tag <- if (!is.null(tag)) option(tag, .scope, is_tag, "one character", "tag")
      found <- tag_of(x, .scope)
      if (is.null(tag)) is_known(found) else call_with_options("%in%", found, tag)
    })
  )
}

zappers <- paste0("zap_", c("formats", "label", "labels", "missing", "widths"))

# haven says what each does to a column's attributes, and to a code that is declared missing.
zap_translations <- function() {
  lapply(set_names(zappers), function(name) {
    translation("haven", function(x, ..., .scope) {
      x <- translate(x, .scope)
      type <- type_of(x, .scope)
      ptype <- type_ptype(type)
      zap <- function(values) apply_in_r("haven", name, values, list(...), .scope)
      if (declares_missing(ptype)) {
        code <- c(attr(ptype, "na_values"), attr(ptype, "na_range"))[[1]]
        if (is.na(bare(zap(vctrs::vec_restore(code, ptype))))) {
          x <- call_with_options("if_else", is_missing_value(x, .scope), NA, x)
        }
      }
      if (is.double(ptype) && inherits(ptype, "haven_labelled") && !keeps_tags(zap, ptype)) {
        x <- call_with_options("if_else", expr_call("is.na", x), NA, x)
      }
      zapped <- to_storage(tibble::tibble(x = zap(ptype)), .scope$call)
      type["attributes"] <- list(zapped$schema[[1]]$type$attributes)
      expr_call("convert", x, list(literal = list(type = type, values = I(NA))))
    })
  })
}

keeps_tags <- function(fn, ptype) {
  has_tags(fn(vctrs::vec_restore(with_tags(NA_real_, utf8ToInt("a")), ptype)))
}

# haven's methods for a data frame. Its default for most is to do nothing.
register_haven_methods <- function() {
  lapply(c(zappers, "as_factor"), function(name) {
    register_method(paste0("haven::", name), function(x, ..., only_labelled = TRUE) {
      ptypes <- table_ptype(x)
      is_wanted <- if (name != "as_factor") {
        !vapply(ptypes, function(it) is.list(it) || is.null(attributes(it)), NA)
      } else {
        vapply(ptypes, inherits, NA, "haven_labelled") | !only_labelled
      }
      calls <- lapply(set_names(names(ptypes)[is_wanted]), function(column) {
        new_quosure(call2(name, sym(column), !!!list(...), .ns = "haven"), base_env())
      })
      with_windows(computed_columns(without_windows(x), calls, current_env())$table, x)
    })
  })
}
