# The errors of code that runs in R. Its own message may quote the data, so it is shown only where
# that is known not to be so.

# R's commonest complaints, none of which has a value in it.
plain_complaints <- c(
  "argument is of length zero", "missing value where TRUE/FALSE needed", "subscript out of bounds",
  "the condition has length > 1", "non-numeric argument to binary operator",
  "non-numeric argument to mathematical function", "$ operator is invalid for atomic vectors",
  "replacement has length zero", "0 (non-NA) cases", "non-conformable arguments",
  "contrasts can be applied only to factors with 2 or more levels", "'breaks' are not unique"
)

# The function `work(rows)`, whose errors are keyplyr's. `reach` is that of its code.
with_r_errors <- function(work, label, reach, scope) {
  failure <- function(rows) {
    tryCatch(suppressMessages(suppressWarnings(work(rows))), error = first_cause)
  }
  function(rows) {
    tryCatch(work(rows), error = function(cause) {
      cause <- first_cause(cause)
      if (inherits(cause, "keyplyr_error")) {
        cnd_signal(cause)
      }
      text <- error_text(cause)
      check_names_found(text, reach, scope)
      # What is said of no rows is not said of the data.
      is_shown <- option_flag("keyplyr.show_values", FALSE, scope$call) || nrow(rows) == 0L ||
        text %in% c(reach$strings, gettext(plain_complaints, domain = "R")) ||
        identical(error_text(failure(vctrs::vec_slice(rows, 0L))), text)
      hidden <- "R's message may quote the data. Set {.code options(keyplyr.show_values = TRUE)}
                 to see it."
      abort_keyplyr(
        c("Can't evaluate {.code {label}}.", if (is_shown) c(x = "{text}") else c(i = hidden)),
        "argument",
        call = scope$call
      )
    })
  }
}

# dplyr and purrr put errors inside their own, which name the key.
first_cause <- function(cause) {
  while (inherits(cause$parent, "error") && !inherits(cause, "keyplyr_error")) {
    cause <- cause$parent
  }
  cause
}

error_text <- function(cause) {
  if (inherits(cause, "error")) cli::ansi_strip(conditionMessage(cause))
}

check_names_found <- function(text, reach, scope) {
  names <- as.character(reach$names)
  is_said <- function(template) sprintf(gettext(template, domain = "R"), names) == text
  for (name in names[is_said("object '%s' not found")]) {
    stop_no_column(name, scope, is_absent = TRUE)
  }
  for (name in names[is_said("could not find function \"%s\"")]) {
    abort_keyplyr(
      c("Can't find the function {.fn {name}}.", i = "Is its package attached?"), "argument",
      call = scope$call, is_absent = TRUE
    )
  }
}
