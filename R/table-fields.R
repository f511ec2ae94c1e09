# `$`, `[[` and `[` reach a lazy table's fields in the package's own code. To any other caller they
# would mean its columns, which must be asked for by running the query.

own_namespace <- topenv()

# With no second argument, `topenv()` reads an option, which takes longer than all the rest.
is_own_code <- function(frame) {
  identical(topenv(frame, NULL), own_namespace)
}

#' @export
`$.keyplyr_tbl` <- function(x, name) {
  if (!is_own_code(parent.frame())) refuse_column(x, name)
  attr(x, "fields")[[name]]
}

#' @export
`[[.keyplyr_tbl` <- function(x, i, ...) {
  if (!is_own_code(parent.frame())) refuse_column(x, i)
  attr(x, "fields")[[i]]
}

#' @export
`[.keyplyr_tbl` <- function(x, i, ...) {
  if (!is_own_code(parent.frame())) {
    stop_no_method("[", "Use {.fn filter} and {.fn select}.")
  }
  attr(x, "fields")[i]
}

#' @export
`[[<-.keyplyr_tbl` <- function(x, i, ..., value) {
  if (!is_own_code(parent.frame())) stop_assigning()
  attr(x, "fields")[[i]] <- value
  x
}

#' @export
`$<-.keyplyr_tbl` <- function(x, name, value) {
  if (!is_own_code(parent.frame())) stop_assigning()
  attr(x, "fields")[[name]] <- value
  x
}

#' @export
`[<-.keyplyr_tbl` <- function(x, i, ..., value) {
  if (!is_own_code(parent.frame())) stop_assigning()
  attr(x, "fields")[i] <- value
  x
}

stop_assigning <- function() {
  abort_keyplyr(
    c("Can't assign to a part of a lazy table.", i = "Use {.fn mutate}."), "unsupported",
    call = NULL
  )
}

refuse_column <- function(x, name) {
  if (!is_string(name)) {
    stop_no_method("[[", "Use {.fn pull}, which runs the query.")
  }
  if (name %in% column_names(x)) {
    abort_keyplyr(
      c(
        "Can't take the column {.code {name}} from a lazy table with {.code $} or {.code [[}.",
        i = "Use {.fn pull}, which runs the query."
      ),
      "unsupported",
      call = NULL
    )
  }
}
