# tidyr's newer ways to cut text. They aren't generic, so keyplyr has functions of the same names.

#' Cut a column of text into several columns or rows
#'
#' @description
#' tidyr's functions of these names take only data frames. These take a lazy table too, and pass
#' anything else to tidyr. If tidyr is attached after keyplyr it masks them, so write
#' `keyplyr::separate_wider_delim()`.
#'
#' tidyr's own `separate()`, `separate_rows()`, `extract()` and `unite()` work on a lazy table.
#'
#' @section Differences from tidyr:
#' * Text that doesn't fit is found as the query runs. The error is a `keyplyr_error_value` and
#'   `separate()`'s warning a `keyplyr_warning_pieces`, and neither says which rows.
#' * There is no `"debug"`, and `separate_wider_regex()` has no `"align_start"`.
#' * One query runs at once where the data decide the columns: with `names = NULL`, and with
#'   `convert = TRUE` in the older verbs.
#'
#' @param data A lazy table or a data frame.
#' @param cols,delim,widths,patterns,names,names_sep,names_repair As in
#'   [tidyr::separate_wider_delim()].
#' @param too_few,too_many,cols_remove As in [tidyr::separate_wider_delim()].
#' @param ... Must be empty.
#' @returns A table of the same kind as `data`.
#' @export
#' @examplesIf rlang::is_installed(c("tidyr", "stringr"))
#' claims <- as_keyplyr(data.frame(period = c("2023-01", "2023-02"), codes = c("E11;I10", "J45")))
#' claims |>
#'   separate_wider_delim(period, "-", names = c("year", "month")) |>
#'   separate_longer_delim(codes, ";") |>
#'   dplyr::collect()
separate_wider_delim <- function(data, cols, delim, ..., names = NULL, names_sep = NULL,
                                 names_repair = "check_unique",
                                 too_few = c("error", "debug", "align_start", "align_end"),
                                 too_many = c("error", "debug", "drop", "merge"),
                                 cols_remove = TRUE) {
  call <- current_env()
  by_tidyr <- function(data, cols, names, names_repair) {
    tidyr::separate_wider_delim(
      data, !!cols, delim, ...,
      names = names, names_sep = names_sep, names_repair = names_repair, too_few = too_few,
      too_many = too_many, cols_remove = cols_remove
    )
  }
  if (!inherits(data, "keyplyr_tbl")) {
    return(by_tidyr(data, enquo(cols), names, names_repair))
  }
  too_few <- fit_rule(too_few, c("align_start", "align_end"), call)
  too_many <- fit_rule(too_many, c("drop", "merge"), call)
  pattern <- delimiter(delim, call)
  separate_wider(data, enquo(cols), names_repair, call, function(col) {
    if (is.null(names) && !is.null(names_sep)) {
      names <- as.character(seq_len(most_pieces(data, col, pattern, call)))
    }
    shape <- shape_of(by_tidyr, only_text(col), call, col, names[!is.na(names)], "minimal")
    cut <- cut_by(col, pattern, length(names), too_few, too_many)
    list(names = base::names(shape), steps = cut$steps, pieces = cut$pieces[!is.na(names)])
  })
}

#' @rdname separate_wider_delim
#' @export
separate_wider_position <- function(data, cols, widths, ..., names_sep = NULL,
                                    names_repair = "check_unique",
                                    too_few = c("error", "debug", "align_start"),
                                    too_many = c("error", "debug", "drop"), cols_remove = TRUE) {
  call <- current_env()
  by_tidyr <- function(data, cols, names_repair) {
    tidyr::separate_wider_position(
      data, !!cols, widths, ...,
      names_sep = names_sep, names_repair = names_repair, too_few = too_few, too_many = too_many,
      cols_remove = cols_remove
    )
  }
  if (!inherits(data, "keyplyr_tbl")) {
    return(by_tidyr(data, enquo(cols), names_repair))
  }
  too_few <- fit_rule(too_few, "align_start", call)
  too_many <- fit_rule(too_many, "drop", call)
  separate_wider(data, enquo(cols), names_repair, call, function(col) {
    shape <- shape_of(by_tidyr, only_text(col), call, col, "minimal")
    text <- column_text(col)
    pieces <- cut_at(text, cumsum(widths))$pieces[which(have_name(widths))]
    size <- call_with_options("nchar", text, "chars", 0)
    list(
      names = names(shape),
      steps = size_checks(col, size, as.integer(sum(widths)), "characters", too_few, too_many),
      pieces = lapply(pieces, function(piece) call_with_options("na_if", piece, ""))
    )
  })
}

#' @rdname separate_wider_delim
#' @export
separate_wider_regex <- function(data, cols, patterns, ..., names_sep = NULL,
                                 names_repair = "check_unique",
                                 too_few = c("error", "debug", "align_start"), cols_remove = TRUE) {
  call <- current_env()
  by_tidyr <- function(data, cols, names_repair) {
    tidyr::separate_wider_regex(
      data, !!cols, patterns, ...,
      names_sep = names_sep, names_repair = names_repair, too_few = too_few,
      cols_remove = cols_remove
    )
  }
  if (!inherits(data, "keyplyr_tbl")) {
    return(by_tidyr(data, enquo(cols), names_repair))
  }
  too_few <- fit_rule(too_few, character(), call)
  separate_wider(data, enquo(cols), names_repair, call, function(col) {
    shape <- shape_of(by_tidyr, only_text(col), call, col, "minimal")
    groups <- paste0(ifelse(have_name(patterns), "(", "(?:"), patterns, ")", collapse = "")
    pattern <- text_pattern(paste0("^", groups, "$"), "icu")
    text <- column_text(col)
    is_match <- call_with_options("str_detect", text, !!!pattern)
    message <- sprintf("Some values of `%s` don't match `patterns`.", col)
    list(
      names = names(shape),
      steps = list(insist_step(is_match, "value", message)),
      pieces = captured(text, pattern, sum(have_name(patterns)))
    )
  })
}

#' @rdname separate_wider_delim
#' @export
separate_longer_delim <- function(data, cols, delim, ...) {
  if (!inherits(data, "keyplyr_tbl")) {
    return(tidyr::separate_longer_delim(data, {{ cols }}, delim, ...))
  }
  call <- current_env()
  check_no_dots(...)
  cols <- chosen_names(data, enquo(cols), call, allow_empty = FALSE)
  piece_rows(data, cols, delimiter(delim, call), call)
}

# `"error"`, which is the default, or one of `others`.
fit_rule <- function(rule, others, call, arg = caller_arg(rule)) {
  match_choice(if (identical(rule[1], "error")) "error" else rule, c("error", others), arg, call)
}

delimiter <- function(delim, call) {
  check_string(delim, call = call)
  if (!is.object(delim)) {
    return(text_pattern(delim, "fixed"))
  }
  stringr_pattern(quo(!!delim), new_scope(call = call, translating = quote(delim)))
}

only_text <- function(col) {
  as_keyplyr(tibble::new_tibble(set_names(list(character()), col)))
}

most_pieces <- function(x, col, pattern, call) {
  name <- spare_names(x, "pieces")
  count <- call_with_options("count_pieces", column_text(col), !!!pattern)
  x <- add_steps(x, list(derive_step(name, count)), call)
  most <- max(collect_rows(key_values(x, name, call), call)[[1]], 1L, na.rm = TRUE)
  check_width(most, "Give {.arg names}, and use {.arg too_many}.", call)
  most
}

# Puts in each column's place the `pieces` from `cut(col)`, under its `names`. If those are one more
# than the pieces, the last is for the column itself.
separate_wider <- function(x, cols, repair, call, cut) {
  from <- names <- as.list(set_names(column_names(x)))
  for (col in chosen_names(x, cols, call, allow_empty = FALSE)) {
    parts <- cut(col)
    made <- hidden_name("_piece", match(col, base::names(from)), "_", seq_along(parts$pieces))
    x <- add_steps(x, c(parts$steps, derive_steps(made, parts$pieces)), call)
    from[[col]] <- c(made, col)[seq_along(parts$names)]
    names[[col]] <- parts$names
  }
  names <- repaired_names(unlist(names, use.names = FALSE), repair, call)
  reshaped(x, unlist(from, use.names = FALSE), names, call)
}
