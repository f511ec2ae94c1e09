# Translations of arithmetic, comparison and logic.

# A function of one argument that the engine knows as `name`.
unary <- function(package, name) {
  force(name)
  translation(package, function(x, .scope) expr_call(name, translate(x, .scope)))
}

operator <- function(name) {
  force(name)
  translation("base", function(e1, e2 = NULL, .scope) {
    left <- translate(e1, .scope)
    right <- if (!is.null(e2)) list(translate(e2, .scope))
    expr_call(name, left, !!!right)
  })
}

operator_translations <- function() {
  operators <- c("+", "-", "*", "/", "^", "%/%", "%%", "==", "!=", "<", "<=", ">", ">=", "&", "|")
  tests <- c("!", "is.na", "is.nan", "is.finite", "is.infinite")
  c(lapply(set_names(operators), operator), lapply(set_names(tests), unary, package = "base"))
}
