# Translations of the functions of text, from base R and stringr.

scipen <- function() {
  as.double(getOption("scipen", 0L))
}

# An argument that R would pass through `as.character()`.
translate_text <- function(quo, scope) {
  value <- settle(quo, scope)
  if (is_quosure(value) || is.null(value)) {
    return(as_text(translate(value, scope)))
  }
  expr_literal(as.character(value))
}

join_text <- function(name, quos, sep, scope) {
  if (name == "paste") {
    quos <- lapply(quos, function(quo) settle(quo, scope) %||% "")
    scope$needs_place <- scope$needs_place || !scope$takes_subset
  }
  call_with_options(name, sep, !!!translate_dots(quos, scope, translate_text))
}

cut_text <- function(name, x, first, last, scope) {
  expr_call(name, translate_text(x, scope), translate(first, scope), translate(last, scope))
}

affix_test <- function(name, x, affix, scope) {
  expr_call(name, translate(x, scope), translate(affix, scope))
}

stringr_transform <- function(name) {
  force(name)
  translation("stringr", function(string, .scope) expr_call(name, translate_text(string, .scope)))
}

text_translations <- function() {
  sides <- c("both", "left", "right")
  c(
    unary_translations("base", c("toupper", "tolower"), translate_text),
    lapply(set_names(paste0("str_", c("to_upper", "to_lower", "squish"))), stringr_transform),
    list(
      paste = translation("base", function(..., sep = " ", .scope) {
        join_text("paste", list(...), string_option(sep, .scope), .scope)
      }),
      paste0 = translation("base", function(..., .scope) join_text("paste", list(...), "", .scope)),
      str_c = translation("stringr", function(..., sep = "", .scope) {
        join_text("str_c", list(...), string_option(sep, .scope), .scope)
      }),
      substr = translation("base", function(x, start, stop, .scope) {
        if (!needs_engine(x, .scope)) {
          stop_untranslated(.scope, "R cuts a constant only once. `substring()` cuts each row.")
        }
        cut_text("substr", x, start, stop, .scope)
      }),
      substring = translation("base", function(text, first, last = 1000000L, .scope) {
        cut_text("substr", text, first, last, .scope)
      }),
      str_sub = translation("stringr", function(string, start = 1L, end = -1L, .scope) {
        cut_text("str_sub", string, start, end, .scope)
      }),
      nchar = translation("base", function(x, type = "chars", .scope) {
        type <- choice_option(type, .scope, c("chars", "bytes"))
        call_with_options("nchar", translate(x, .scope), type, scipen())
      }),
      str_length = translation("stringr", function(string, .scope) {
        call_with_options("nchar", translate_text(string, .scope), "chars", 0)
      }),
      nzchar = translation("base", function(x, .scope) {
        expr_call("!", call_with_options("%in%", translate_text(x, .scope), ""))
      }),
      trimws = translation("base", function(x, which = "both", .scope) {
        call_with_options("trimws", translate_text(x, .scope), choice_option(which, .scope, sides))
      }),
      str_trim = translation("stringr", function(string, side = "both", .scope) {
        side <- choice_option(side, .scope, sides)
        call_with_options("str_trim", translate_text(string, .scope), side)
      }),
      str_replace_na = translation("stringr", function(string, replacement = "NA", .scope) {
        replacement <- string_option(replacement, .scope)
        call_with_options("coalesce", translate_text(string, .scope), replacement)
      }),
      startsWith = translation("base", function(x, prefix, .scope) {
        affix_test("startsWith", x, prefix, .scope)
      }),
      endsWith = translation("base", function(x, suffix, .scope) {
        affix_test("endsWith", x, suffix, .scope)
      })
    )
  )
}
