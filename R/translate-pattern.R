# Translations of the functions that look for a pattern, from base R and stringr.
#
# The engine takes a pattern as three options: its text, its dialect, and whether to ignore case.

base_pattern <- function(pattern, ignore_case, perl, fixed, scope) {
  fixed <- flag_option(fixed, scope)
  ignore_case <- flag_option(ignore_case, scope, "ignore.case") && !fixed
  dialect <- if (fixed) "fixed" else if (flag_option(perl, scope)) "perl" else "posix"
  text <- as.vector(string_option(pattern, scope))
  list(text = text, dialect = dialect, ignore_case = ignore_case)
}

stringr_pattern <- function(pattern, scope) {
  is_usable <- function(value) is_string(value) && nzchar(value)
  pattern <- option(pattern, scope, is_usable, "a single string that isn't empty")
  options <- attr(pattern, "options")
  others <- setdiff(names(Filter(isTRUE, options)), "case_insensitive")
  if (inherits(pattern, c("stringr_coll", "stringr_boundary")) || length(others) > 0L) {
    reason <- "`pattern` can be a string, `fixed()` or `regex()`, with no option but `ignore_case`."
    stop_untranslated(scope, reason)
  }
  list(
    text = as.vector(unclass(pattern)),
    dialect = if (inherits(pattern, "stringr_fixed")) "fixed" else "icu",
    ignore_case = isTRUE(options$case_insensitive)
  )
}

replace_pattern <- function(name, x, pattern, replacement, scope) {
  is_usable <- function(value) is_string(value) || is_na(value)
  replacement <- option(replacement, scope, is_usable, "a single string")
  call_with_options(name, translate_text(x, scope), !!!pattern, as.character(replacement))
}

detect_pattern <- function(string, pattern, negate, scope) {
  found <- call_with_options("str_detect", translate_text(string, scope), !!!pattern)
  if (flag_option(negate, scope)) expr_call("!", found) else found
}

# `template` anchors a regular expression.
stringr_affix <- function(template) {
  force(template)
  translation("stringr", function(string, pattern, negate = FALSE, .scope) {
    pattern <- stringr_pattern(pattern, .scope)
    if (pattern$dialect == "fixed") {
      pattern$text <- gsub("([^A-Za-z0-9])", "\\\\\\1", pattern$text)
      template <- sub("$", "\\z", template, fixed = TRUE)
    }
    if (startsWith(pattern$text, "(?i)")) {
      pattern$text <- substring(pattern$text, 5L)
      pattern$ignore_case <- TRUE
    }
    pattern$text <- sprintf(template, pattern$text)
    pattern$dialect <- "icu"
    detect_pattern(string, pattern, negate, .scope)
  })
}

# nolint start: object_name_linter.
base_replace <- function(name) {
  force(name)
  translation("base", function(pattern, replacement, x, ignore.case = FALSE, perl = FALSE,
                               fixed = FALSE, .scope) {
    pattern <- base_pattern(pattern, ignore.case, perl, fixed, .scope)
    if (name == "gsub" && pattern$dialect == "posix" && may_see_false_boundary(pattern$text)) {
      stop_untranslated(.scope, "R sees a word start after each match, unless `perl = TRUE`.")
    }
    replace_pattern(name, x, pattern, replacement, .scope)
  })
}

# No boundary is false if every match ends at a true one, or at the end of the text.
may_see_false_boundary <- function(pattern) {
  # Other escapes, and then groups, become letters.
  shape <- gsub("\\\\[b<>](*SKIP)(*FAIL)|\\\\.", "x", pattern, perl = TRUE)
  if (!grepl("\\\\[b<>]", shape)) {
    return(FALSE)
  }
  shape <- gsub("[(](?:[^()]|(?R))*[)]", "x", shape, perl = TRUE)
  !grepl("^[^|]*[^|*?](\\\\[b>]|[$])$", shape)
}

translate_grepl <- function(pattern, x, ignore.case = FALSE, perl = FALSE, fixed = FALSE, .scope) {
  pattern <- base_pattern(pattern, ignore.case, perl, fixed, .scope)
  call_with_options("grepl", translate_text(x, .scope), !!!pattern)
}
# nolint end

stringr_replace <- function(name) {
  force(name)
  translation("stringr", function(string, pattern, replacement = NULL, .scope) {
    if (!is.null(replacement)) {
      return(replace_pattern(name, string, stringr_pattern(pattern, .scope), replacement, .scope))
    }
    is_usable <- function(value) name == "gsub" && is_bare_character(value) && is_named(value)
    pairs <- option(pattern, .scope, is_usable, "named, if there is no `replacement`")
    replace_one <- function(text, at) {
      call_with_options(name, text, !!!stringr_pattern(names(pairs)[[at]], .scope), pairs[[at]])
    }
    check_nesting(length(pairs), max_chain_length, .scope)
    Reduce(replace_one, seq_along(pairs), translate_text(string, .scope))
  })
}

extract_group <- function(string, pattern, group, scope) {
  group <- option(group, scope, \(n) is_scalar_integerish(n) && n >= 0, "the number of a group")
  pattern <- stringr_pattern(pattern, scope)
  call_with_options("str_extract", translate_text(string, scope), !!!pattern, group)
}

# `str_match(x, pattern)[, 2]`.
is_match_column <- function(quo, scope) {
  arguments <- call_arguments(quo)
  length(arguments) == 3L && quo_is_missing(arguments[[2]]) &&
    quo_is_call(resolve(arguments[[1]]), "str_match", n = 2L, ns = c("", "stringr"))
}

text_piece <- function(string, pattern, i, scope) {
  pattern <- stringr_pattern(pattern, scope)
  call_with_options("piece", translate_text(string, scope), !!!pattern, translate(i, scope), 0)
}

sql_like <- function(ignore_case) {
  translation("stringr", function(string, pattern, .scope) {
    is_usable <- function(value) is_string(value) && !grepl("[][\\^$*+?(){}|]", value)
    pattern <- option(pattern, .scope, is_usable, "a string with no sign of a regular expression")
    pattern <- gsub(".", "\\.", pattern, fixed = TRUE)
    pattern <- paste0("^", gsub("%", ".*", chartr("_", ".", pattern), fixed = TRUE), "$")
    call_with_options("str_detect", translate_text(string, .scope), pattern, "icu", ignore_case)
  })
}

stringr_remove <- function(name) {
  force(name)
  translation("stringr", function(string, pattern, .scope) {
    replace_pattern(name, string, stringr_pattern(pattern, .scope), "", .scope)
  })
}

pattern_translations <- function() {
  list(
    grepl = translation("base", translate_grepl),
    sub = base_replace("sub"),
    gsub = base_replace("gsub"),
    str_detect = translation("stringr", function(string, pattern, negate = FALSE, .scope) {
      detect_pattern(string, stringr_pattern(pattern, .scope), negate, .scope)
    }),
    str_starts = stringr_affix("^(%s)"),
    str_ends = stringr_affix("(%s)$"),
    str_extract = translation("stringr", function(string, pattern, group = NULL, .scope) {
      extract_group(string, pattern, group %||% 0, .scope)
    }),
    `[` = translation("base", when = is_match_column, function(x, i = NULL, j, .scope) {
      arguments <- match_arguments(function(string, pattern) NULL, resolve(x), .scope)
      extract_group(arguments$string, arguments$pattern, quo((!!j) - 1), .scope)
    }),
    str_count = translation("stringr", function(string, pattern, .scope) {
      pattern <- stringr_pattern(pattern, .scope)
      pieces <- call_with_options("count_pieces", translate_text(string, .scope), !!!pattern)
      call_with_options("-", pieces, 1L)
    }),
    str_split_i = translation("stringr", function(string, pattern, i, .scope) {
      text_piece(string, pattern, i, .scope)
    }),
    word = translation("stringr", function(string, start = 1L, ..., sep = NULL, .scope) {
      if (...length() > 0L) {
        stop_untranslated(.scope, "keyplyr takes one word of it: `start`, and `sep` by name.")
      }
      text_piece(string, sep %||% " ", start, .scope)
    }),
    str_like = sql_like(ignore_case = FALSE),
    str_ilike = sql_like(ignore_case = TRUE),
    str_replace = stringr_replace("sub"),
    str_replace_all = stringr_replace("gsub"),
    str_remove = stringr_remove("sub"),
    str_remove_all = stringr_remove("gsub")
  )
}
