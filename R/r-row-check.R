# Checking the user's word that code is row-wise, by evaluating some rows again in other company.

# The function that says whether `values`, which `apply` gave for a batch's `rows`, stay the same.
# It keeps a few rows of each batch to go with the next.
row_checker <- function(apply) {
  batches <- 0L
  earlier <- NULL
  again <- function(rows) {
    tryCatch(suppressMessages(suppressWarnings(apply(rows))), error = function(cause) NULL)
  }
  function(rows, values) {
    size <- nrow(rows)
    if (!vctrs::obj_is_vector(values) || vctrs::vec_size(values) != size || size == 0L) {
      return(size == 0L)
    }
    batches <<- batches + 1L
    telling <- telling_rows(values)
    odd <- unique(c(telling, unlist(lapply(rows, telling_rows), use.names = FALSE)))
    # Backwards, so that no row follows the one that it did, and some twice.
    step <- if (batches <= 2L) ceiling(size / 2048) else 97L
    at <- c(rev(seq.int(1L + batches %% min(step, size), size, by = step)), rep(odd, each = 2L))
    company <- list(rows = vctrs::vec_slice(rows, at), values = vctrs::vec_slice(values, at))
    is_same <- function(some, found) {
      last <- seq_along(some) + NROW(found) - length(some)
      is_same_values(vctrs::vec_slice(found, last), values, some)
    }
    found <- again(vctrs::vec_c(earlier$rows, company$rows))
    before <- seq_len(NROW(earlier$rows))
    is_kept <- NROW(found) == length(before) + length(at) && is_same(at, found) &&
      (is.null(earlier) || is_same_values(vctrs::vec_slice(found, before), earlier$values, before))
    earlier <<- list(rows = vctrs::vec_slice(rows, odd), values = vctrs::vec_slice(values, odd))
    # Code that fails on one row, as where a matrix drops to a vector, may still be row-wise.
    alone <- if (batches <= 2L) odd else if (batches %% 8L == 0L) telling
    is_kept && all(vapply(alone, FUN.VALUE = NA, function(row) {
      found <- again(vctrs::vec_slice(rows, row))
      NROW(found) != 1L || is_same(row, found)
    }))
  }
}

# The rows of a column that are likeliest to be treated apart: its ends, extremes and first gap.
telling_rows <- function(values) {
  size <- vctrs::vec_size(values)
  if (!is.atomic(values) || !is.null(dim(values))) {
    return(c(1L, size))
  }
  values <- unclass(values)
  extremes <- if (is.character(values)) {
    which.max(values != values[[1]])
  } else {
    c(which.min(values), which.max(values))
  }
  unique(c(size, unname(extremes), if (anyNA(values)) which.max(is.na(values))))
}

# Linear algebra may round a row's result otherwise in a matrix of another size.
is_same_values <- function(found, values, at) {
  values <- vctrs::vec_slice(values, at)
  is_same <- tryCatch(vctrs::vec_equal(found, values, na_equal = TRUE), error = \(cause) FALSE)
  all(is_same) || isTRUE(all.equal(
    vctrs::vec_slice(found, !is_same), vctrs::vec_slice(values, !is_same),
    tolerance = if (is.object(values)) 0 else 1e-12, check.names = FALSE, check.environment = FALSE
  ))
}

# As `evaluate(piece, quo)`, which is checked in the same way.
checking_pieces <- function(evaluate, label, call) {
  force(evaluate)
  is_row_wise <- NULL
  function(piece, quo) {
    is_row_wise <<- is_row_wise %||% row_checker(function(rows) {
      evaluate(list(data = rows, sizes = nrow(rows)), quo)
    })
    values <- evaluate(piece, quo)
    if (!is_row_wise(piece$data, values)) {
      stop_not_row_wise(label, call)
    }
    values
  }
}

stop_not_row_wise <- function(label, call) {
  abort_keyplyr(
    c(
      "{.code {label}} is not row-wise: a row's result changed with the rows around it.",
      i = "Remove {.fn in_r}, and the code will run on each whole key, as in dplyr."
    ),
    "value",
    call = call
  )
}
