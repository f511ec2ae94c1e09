# Translations of the functions that lay values out as text.

# R's own limit on the width of a field.
max_width <- 8191L

printf_call <- function(x, letter, width = 0, precision = -1, flags = "", big_mark = "") {
  x <- if (letter == "s") as_text(x) else x
  call_with_options("printf", x, letter, width, precision, flags, big_mark)
}

# `text` with each match of `pattern` replaced by the expression that `fill` gives for it.
filled_in <- function(text, pattern, fill) {
  found <- gregexpr(pattern, text, perl = TRUE)
  between <- lapply(regmatches(text, found, invert = TRUE)[[1]], expr_literal)
  fills <- lapply(regmatches(text, found)[[1]], fill)
  parts <- c(rbind(between, c(fills, list(expr_literal("")))))
  parts <- Filter(function(part) !identical(part, expr_literal("")), parts)
  call_with_options("paste", "", !!!(if (length(parts) == 0L) "" else parts))
}

translate_sprintf <- function(fmt, ..., .scope) {
  values <- if (...length() > 0L) translate_dots(list(...), .scope)
  form <- "^%(?:([0-9]+)[$])?([-+ 0]*)([0-9]*)(?:[.]([0-9]*))?([disfeEgGxXo])$"
  used <- 0L
  filled_in(string_option(fmt, .scope), "%[^a-zA-Z%]*[a-zA-Z%]?", function(spec) {
    if (spec == "%%") {
      return(expr_literal("%"))
    }
    parts <- regmatches(spec, regexec(form, spec, perl = TRUE))[[1]]
    if (length(parts) == 0L) {
      stop_untranslated(.scope, paste0("The format `", spec, "` isn't supported."))
    }
    at <- if (nzchar(parts[[2]])) as.double(parts[[2]]) else (used <<- used + 1L)
    if (!at %in% seq_along(values)) {
      stop_untranslated(.scope, "Its format needs more values than it has.")
    }
    number <- function(digits) as.double(paste0("0", digits))
    precision <- if (grepl(".", spec, fixed = TRUE)) number(parts[[5]]) else -1
    printf_call(values[[at]], parts[[6]], number(parts[[4]]), precision, parts[[3]])
  })
}

width_option <- function(quo, scope, least = 0, name = deparse(substitute(quo))) {
  fits <- function(value) is_scalar_integerish(value) && value >= least && value <= max_width
  option(quo, scope, fits, paste("a whole number from", least, "to", max_width), name)
}

# nolint start: object_name_linter.
translate_formatC <- function(x, width = 0L, digits = NULL, format = NULL, flag = "", ...,
                              big.mark = "", .scope) {
  if (...length() > 0L) {
    stop_untranslated(.scope, "keyplyr takes `width`, `digits`, `format`, `flag` and `big.mark`.")
  }
  x <- translate(x, .scope)
  ptype <- ptype_of(x, .scope)
  width <- width_option(width, .scope, -max_width)
  if (!is.numeric(ptype)) {
    stop_untranslated(.scope, "R pads text to its longest value. Use `sprintf()` or `str_pad()`.")
  }
  usual <- if (is.integer(ptype)) "d" else "g"
  letter <- choice_option(format %||% usual, .scope, c("d", "f", "e", "E", "g", "G"))
  digits <- if (!is.null(settle(digits, .scope))) width_option(digits, .scope)
  width <- if (width == 0 && !is.null(digits)) digits + 1 else width
  is_flags <- function(value) (is_string(value) || identical(value, 0)) && !grepl("[^-+ 0]", value)
  flags <- paste0(option(flag, .scope, is_flags, "made of -, +, 0 and space"), if (width < 0) "-")
  if (letter == "d") {
    x <- expr_call("as.integer", x)
  }
  precision <- if (letter == "d") -1 else digits %||% 4
  text <- printf_call(x, letter, abs(width), precision, flags, string_option(big.mark, .scope))
  if (letter == "d" || is.integer(ptype) || abs(width) >= 4) text else unpadded(text, x, abs(width))
}
# nolint end

# `formatC()` pads `NA`, `NaN`, `Inf` and `-Inf` to the width of the longest that the column has.
unpadded <- function(text, x, width) {
  widths <- as.integer(pmax(c(4, 3, 2), width))
  is_wide <- expr_call("|", expr_call("is.nan", x), expr_call("is.infinite", x))
  kind <- call_with_options(
    "case_when", expr_call("is.finite", x), NA, call_with_options("==", x, -Inf), widths[[1]],
    is_wide, widths[[2]], widths[[3]]
  )
  call_with_options("insist_alike", kind, text, paste(
    "`formatC()` would pad `NA`, `NaN` or `Inf` to the width of another row's.",
    "Give it a `width` of 4 or more, or use `sprintf()`.",
    sep = "\n"
  ))
}

glue_pattern <- "[{][{]|[}][}]|[{][^{}]+[}]"

# The code in the strings of a call to `glue()`, which may name columns.
glue_holes <- function(code) {
  if (!is_call(code, c("glue", "str_glue"))) {
    return(NULL)
  }
  text <- paste(Filter(is_string, as.list(code)[-1]), collapse = "")
  holes <- setdiff(regmatches(text, gregexpr(glue_pattern, text))[[1]], c("{{", "}}"))
  lapply(holes, function(hole) tryCatch(str2lang(hole), error = function(cause) NULL))
}

translate_glue <- function(..., .sep = "", .scope) {
  arguments <- list(...)
  is_named <- nzchar(names2(arguments))
  if (any(startsWith(names2(arguments), "."))) {
    stop_untranslated(.scope, "keyplyr takes strings and named values for it, and `.sep`.")
  }
  is_line <- function(value) is_string(value) && !grepl("\n", value, fixed = TRUE)
  pieces <- lapply(arguments[!is_named], option, .scope, is_line, "strings of one line", "...")
  text <- paste(pieces, collapse = string_option(.sep, .scope))
  if (grepl("[{}]", gsub(glue_pattern, "", text))) {
    stop_untranslated(.scope, "Its code can't have braces in it.")
  }
  env <- with_aliases(quo_get_env(arguments[[1]]), arguments[is_named], .scope)
  filled_in(text, glue_pattern, function(hole) {
    if (hole %in% c("{{", "}}")) {
      return(expr_literal(substr(hole, 1L, 1L)))
    }
    code <- evaluate(quo(str2lang(!!hole)), .scope)
    translate_text(new_quosure(code, env), .scope)
  })
}

format_translations <- function() {
  list(
    sprintf = translation("base", translate_sprintf),
    formatC = translation("base", translate_formatC),
    glue = translation("glue", translate_glue),
    str_glue = translation("stringr", translate_glue),
    str_pad = translation("stringr", function(string, width, side = "left", pad = " ", .scope) {
      side <- choice_option(side, .scope, c("left", "right", "both"))
      is_one <- function(value) length(value) == 1L && nchar(value) == 1L
      pad <- as.character(option(pad, .scope, is_one, "one character"))
      text <- translate_text(string, .scope)
      call_with_options("str_pad", text, width_option(width, .scope), side, pad)
    })
  )
}
