# Translations of the functions that choose among values.

translate_all <- function(quos, scope) {
  lapply(unname(quos), translate, scope)
}

choice_translations <- function() {
  list(
    if_else = translation("dplyr", function(condition, true, false, missing = NULL, .scope) {
      quos <- c(list(condition, true, false), missing)
      expr_call("if_else", !!!translate_all(quos, .scope))
    }),
    coalesce = translation("dplyr", function(..., .scope) {
      expr_call("coalesce", !!!translate_all(list(...), .scope))
    })
  )
}
