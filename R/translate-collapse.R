# Joining a key's texts into one.

collapse_text <- function(text, separator, scope) {
  check_unframed(scope)
  parts <- elements(text, scope)
  if (length(parts) > 1L) {
    parts <- lapply(parts, translate, scope)
    return(call_with_options("str_c", separator, !!!parts))
  }
  # Every value follows a separator, and the first of those is cut off.
  values <- values_of(list(text), scope, TRUE)
  values$exprs <- list(call_with_options("str_c", "", separator, values$exprs[[1]]))
  joined <- aggregate_of(values, fn_spec("concatenate"), scope)
  if (scope$is_summary && !is.null(values$shape$order)) {
    has_rows <- call_with_options(">", translate(quo(dplyr::n()), scope), 0L)
    joined <- call_with_options("if_else", has_rows, joined, "")
  }
  call_with_options("substr", joined, nchar(separator) + 1L, .Machine$integer.max)
}

collapse_translations <- function() {
  has_collapse <- function(quo, scope) {
    collapse <- call_arguments(quo)[["collapse"]]
    !is.null(collapse) && !quo_is_null(collapse)
  }
  collapsing <- function(package, name) {
    translation(package, when = has_collapse, function(..., collapse, .scope) {
      text <- new_quosure(call2(name, !!!list(...), .ns = package))
      collapse_joined(text, list(...), string_option(collapse, .scope), .scope)
    })
  }
  list(
    paste = collapsing("base", "paste"),
    paste0 = collapsing("base", "paste0"),
    str_c = collapsing("stringr", "str_c"),
    toString = translation("base", function(x, .scope) {
      collapse_text(quo(paste(!!x)), ", ", .scope)
    }),
    str_flatten = translation("stringr", flatten_text),
    str_flatten_comma = translation("stringr", function(string, ..., .scope) {
      translate(quo(stringr::str_flatten(!!string, ", ", !!!list(...))), .scope)
    })
  )
}

# `paste()` takes an empty subset for `""`, so its other arguments still appear once.
collapse_joined <- function(text, args, separator, scope) {
  joined <- collapse_text(text, separator, scope)
  is_value <- names2(args) != "sep"
  is_long <- is_value & vapply(args, function(arg) {
    needs_engine(arg, scope) && is.null(several_size(arg, scope)) &&
      code_shape(arg, scope)$size != "one"
  }, NA)
  if (quo_is_call(text, "str_c") || sum(is_value) == sum(is_long) || !any(is_long)) {
    return(joined)
  }
  size <- translate(quo(length(!!args[is_long][[1]])), scope)
  args[is_long] <- ""
  alone <- translate(new_quosure(call2(call_name(text), !!!args, .ns = "base")), scope)
  expr_call("if_else", call_with_options(">", size, 0L), joined, alone)
}

# nolint start: object_name_linter. R's own arguments have dots in their names.
flatten_text <- function(string, collapse = "", last = NULL, na.rm = FALSE, .scope) {
  if (!is.null(last) && !quo_is_null(last)) {
    stop_untranslated(.scope, "The argument `last` isn't supported.")
  }
  string <- if (flag_option(na.rm, .scope)) quo(stats::na.omit(!!string)) else string
  collapse_text(quo(as.character(!!string)), string_option(collapse, .scope), .scope)
}
# nolint end
