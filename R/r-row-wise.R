# Functions that are known to work on each row alone, so that R may have any rows together.

distributions <- c(
  "beta", "binom", "cauchy", "chisq", "exp", "f", "gamma", "geom", "hyper", "lnorm", "logis",
  "nbinom", "norm", "pois", "t", "unif", "weibull"
)

# Arguments of these names take a value for each row, wherever the function has one.
row_arguments <- c(
  "x", "q", "p", "a", "b", "n", "k", "m", "y", "nu", "df", "df1", "df2", "ncp", "mean", "sd", "mu",
  "meanlog", "sdlog", "shape", "shape1", "shape2", "rate", "scale", "location", "size", "prob",
  "lambda", "min", "max", "string", "str", "text", "path", "times", "width", "digits", "fmt", "..."
)

# By package. Each gives the same type whatever the values, and draws no random numbers.
row_functions <- list(
  stats = c(paste0(rep(c("d", "p", "q"), each = length(distributions)), distributions)),
  base = c(
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "basename", "besselI", "besselJ",
    "besselK", "besselY", "beta", "bitwAnd", "bitwNot", "bitwOr", "bitwShiftL", "bitwShiftR",
    "bitwXor", "casefold", "chartr", "choose", "cosh", "cospi", "digamma", "dirname", "enc2utf8",
    "factorial", "gamma", "grepl", "gsub", "iconv", "lbeta", "lchoose", "lengths", "lfactorial",
    "lgamma", "nchar", "round", "signif", "sinh", "sinpi", "sprintf", "strrep", "strtoi", "sub",
    "tanh", "tanpi", "trigamma", "trimws", "validUTF8"
  ),
  tools = c("file_ext", "file_path_sans_ext", "toTitleCase"),
  stringr = paste0("str_", c(
    "count", "detect", "dup", "ends", "equal", "escape", "extract", "ilike", "like", "pad",
    "remove", "remove_all", "replace", "replace_all", "split_i", "starts", "to_sentence",
    "to_title", "trunc", "width", "wrap"
  )),
  stringi = paste0("stri_", c("reverse", "trans_general", "trans_nfc", "trans_nfkc"))
)

# The same, but what they give is a list, or for `str_match()` a matrix.
list_functions <- list(
  base = c("as.list", "strsplit"),
  stringr = c("str_extract_all", "str_locate_all", "str_match_all", "str_split")
)

# For each way of calling a function on each element, the arguments that hold the elements.
mappers <- list(
  base = list(lapply = "X", vapply = "X", Map = "..."),
  purrr = c(
    rep_named(paste0("map", c("", "_chr", "_dbl", "_int", "_lgl")), list(".x")),
    rep_named(paste0("map2", c("", "_chr", "_dbl", "_int", "_lgl")), list(c(".x", ".y")))
  )
)

# Translated functions that recycle an argument of one value, and otherwise work row by row.
element_wise_functions <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "!", "&", "|", "xor",
  "abs", "as.character", "as.double", "as.integer", "as.logical", "as.numeric", "ceiling",
  "coalesce", "day", "exp", "floor", "if_else", "is.na", "log", "log10", "log1p", "month", "paste",
  "paste0", "pmax", "pmin", "round", "sign", "sqrt", "tolower", "toupper", "year"
)

# The function that a call's head stands for, if it is one of those `listed` by package.
listed_function <- function(quo, listed) {
  code <- quo_get_expr(quo)
  if (!is_call_simple(code)) {
    return(NULL)
  }
  name <- call_name(code)
  package <- names(Filter(function(names) name %in% names, listed))
  if (length(package) == 0L) {
    return(NULL)
  }
  fn <- if (is_symbol(code[[1]])) {
    get0(name, quo_get_env(quo), mode = "function")
  } else {
    tryCatch(eval(code[[1]], base_env()), error = function(cause) NULL)
  }
  if (is_original(fn, name, package)) fn
}

# A call's `arguments`, and for each whether it `takes_rows`. `NULL` if they don't fit the function.
row_wise_arguments <- function(fn, quo, takers = row_arguments) {
  fn <- args(fn)
  matched <- tryCatch(match.call(fn, as.call(c(quote(fn), call_arguments(quo)))), error = \(e) NULL)
  if (!is.null(matched)) {
    arguments <- as.list(matched)[-1]
    formal <- ifelse(names2(arguments) %in% names(formals(fn)), names2(arguments), "...")
    # Only `sprintf()` and `Map()` line up their dots, and stringr its patterns.
    lines_up_dots <- quo_is_call(quo, c("sprintf", "Map"))
    takers <- c(
      setdiff(takers, if (!lines_up_dots) "..."),
      if (startsWith(call_name(quo), "str_")) c("pattern", "replacement")
    )
    list(arguments = arguments, takes_rows = formal %in% takers)
  }
}

is_element_wise <- function(quo, scope) {
  is_translated(quo, element_wise_functions, scope) &&
    !"collapse" %in% names(quo_get_expr(resolve(quo)))
}

# Translates a call of one of `row_functions`: in the engine if it can, and otherwise as a question
# for R when the query runs. `NULL` for any other call.
translate_row_function <- function(quo, scope) {
  fn <- listed_function(quo, row_functions)
  given <- if (!is.null(fn)) row_wise_arguments(fn, quo)
  is_rows <- vapply(given$arguments, needs_engine, NA, scope)
  if (is.null(given) || any(is_rows & !given$takes_rows)) {
    return(NULL)
  }
  arguments <- given$arguments
  inputs <- lapply(arguments[is_rows], translate, scope)
  arguments[is_rows] <- lapply(inputs, translated)
  ready <- quo_set_expr(quo, as.call(c(quo_get_expr(quo)[[1]], arguments)))
  native <- attempt(scope, checked(translate_call(ready, scope), scope))
  if (is.null(native$refusal)) {
    return(native$value)
  }
  arguments[!is_rows] <- lapply(arguments[!is_rows], constant, scope, "...")
  # Named patterns are applied one after another.
  is_single <- function(value) {
    length(value) == 1L || (quo_is_call(quo, "str_replace_all") && is_named(value))
  }
  is_function <- vapply(arguments, is.function, NA)
  if (any(is_function) || !all(vapply(arguments[given$takes_rows & !is_rows], is_single, NA))) {
    stop(native$refusal)
  }
  apply <- on_distinct_rows(fn, arguments[!is_rows], names2(arguments), is_rows)
  ptype <- tryCatch(apply(table_ptype(probe_table(inputs, scope))), condition = \(cause) NULL)
  if (!is.atomic(ptype) || is.null(ptype) || !is.null(dim(ptype))) {
    stop(native$refusal)
  }
  label <- call_label(scope$translating)
  native$refusal$code <- scope$translating
  expr <- r_call(apply, inputs, ptype, label, scope)
  told_in_r(expr, label, native$refusal, where_in_r(scope, TRUE))
}

# It is made here so that it holds nothing of the verb's frames.
on_distinct_rows <- function(fn, constants, names, is_rows) {
  force(fn)
  arguments <- set_names(vector("list", length(names)), names)
  arguments[!is_rows] <- constants
  function(columns) {
    row <- vctrs::vec_group_id(columns)
    arguments[is_rows] <- vctrs::vec_slice(columns, !duplicated(row))
    vctrs::vec_slice(exec(fn, !!!arguments), row)
  }
}

# Whether each row's result depends on that row alone, as far as the code's text shows. `refusal`
# may be that of a call of `in_r()`, for which the user vouches.
is_row_wise_code <- function(quo, scope, refusal = NULL) {
  quo <- resolve(quo)
  code <- quo_get_expr(quo)
  is_row_wise <- function(quo) is_row_wise_code(quo, scope, refusal)
  all_row_wise <- function(given) {
    is_fit <- function(quo, takes_rows) {
      if (takes_rows) is_row_wise(quo) else is_same_for_all(quo, scope)
    }
    !is.null(given) && all(unlist(Map(is_fit, given$arguments, given$takes_rows)))
  }
  if (!is_call(code) || !needs_engine(quo, scope)) {
    return(is_column(quo, scope) || is_one_constant(quo, scope))
  }
  if (is_translated(quo, "in_r", scope)) {
    is_vouched <- isTRUE(refusal$is_vouched) && identical(refusal$code, code)
    return(is_vouched || is_row_wise(call_arguments(quo)[[1]]))
  }
  if (may_subtract_times(quo, scope)) {
    return(FALSE)
  }
  if (is_element_wise(quo, scope) || identical(code[[1]], vctrs::data_frame)) {
    return(all(vapply(call_arguments(quo), is_row_wise, NA)))
  }
  if (!is.null(fn <- listed_function(quo, c(row_functions, list_functions)))) {
    return(all_row_wise(row_wise_arguments(fn, quo)))
  }
  if (!is.null(fn <- listed_function(quo, lapply(mappers, names)))) {
    takers <- do.call(c, unname(mappers))[[call_name(quo)]]
    return(all_row_wise(row_wise_arguments(fn, quo, takers)))
  }
  if (!is.null(fn <- listed_function(quo, list(stats = paste0("r", distributions))))) {
    given <- row_wise_arguments(fn, quo)
    count <- given$arguments[["n"]]
    given$arguments[["n"]] <- quo(1L)
    return(!is.null(count) && is_row_count(count, scope) && all_row_wise(given))
  }
  is_call(code, c("$", "[[")) && is_symbol(code[[2]], ".data")
}

is_row_count <- function(quo, scope) {
  if (is_translated(quo, "length", scope)) {
    return(is_column(resolve(call_arguments(resolve(quo))[[1]]), scope))
  }
  is_translated(quo, "n", scope)
}

is_one_constant <- function(quo, scope) {
  is_same_for_all(quo, scope) && length(steady_value(quo, scope)) == 1L
}

# The value of code that uses no column, or `NULL` if it is random.
steady_value <- function(quo, scope) {
  state <- random_state()
  value <- quietly_attempt(scope, evaluate_now(with_other_values(quo, scope), scope))$value
  if (identical(random_state(), state)) value
}

# Whether code, such as the function that is mapped, knows nothing of the rows and keeps no state.
is_same_for_all <- function(quo, scope) {
  reach <- code_reach(list(quo), scope$columns)
  free <- named_columns(list(quo), reach, scope)
  length(c(free, reach$context)) == 0L && !any(reach$names %in% c("<<-", dynamic_functions)) &&
    (!quo_is_call(quo) || !is.null(steady_value(quo, scope)))
}
