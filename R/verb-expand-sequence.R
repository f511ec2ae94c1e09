# Sequences between the ends that each key has, for `expand()` and `complete()`.

# `full_seq()`: from a key's least value to its greatest, all of which must be on the way.
full_sequence <- function(x, quo, name, scope) {
  call <- scope$call
  scope$translating <- quo_get_expr(quo)
  given <- match_arguments(function(x, period, tol) NULL, quo, scope)
  if (is.null(given$x) || is.null(given$period)) {
    stop_untranslated(scope, "It needs `x` and `period`.")
  }
  period <- setting(given$period, scope, check_number, min = .Machine$double.xmin, arg = "period")
  tol <- setting(given$tol %||% 1e-6, scope, check_number, min = 0, arg = "tol")
  values <- computed_columns(x, set_names(list(given$x), name), call)$table
  values <- key_values(values, c(x$groups, name), call)
  values$groups <- x$groups
  value <- sym(name)
  ends <- list(
    from = quo(base::min(!!value, na.rm = TRUE)), to = quo(base::max(!!value, na.rm = TRUE))
  )
  inner <- window_scope(values, x$groups, call)
  periods <- quo((as.double(!!value) - as.double(!!ends$from)) / !!period)
  is_on_way <- translate(quo(abs(!!periods - round(!!periods)) * !!period <= !!tol), inner)
  check <- insist_step(is_on_way, "value", "The values in `full_seq()` aren't a regular sequence.")
  gather(inner, check)
  values <- keep_rows(values, list(), inner)
  key_sequence(values, c(ends, list(by = period, scope = scope)), name, tol / period)
}

# The keys, and a column `name` that runs through a range from `sequence_arguments()`. Its last
# value may pass the end by `slack` of a step.
key_sequence <- function(x, range, name, slack = 1e-10) {
  call <- range$scope$call
  if (is.null(range$to) == is.null(range$length.out)) {
    stop_untranslated(range$scope, "It needs one of `to` and `length.out`.")
  }
  names <- spare_names(x, "end", 2L)
  ends <- set_names(list(range$from, range$to %||% range$from), names)
  ends <- ungroup(summarise_by(x, ends, call))
  from <- expr_column(names[[1]])
  to <- expr_column(names[[2]])
  ptype <- table_ptype(ends)[[names[[1]]]]
  steps <- list()
  if (is.null(range$by) && is.null(range$length.out) && is.numeric(ptype)) {
    # `a:b` gives integers, and may count down.
    steps <- cast_steps(hidden_name("_from"), from, integer(), call)
    from <- expr_column(hidden_name("_from"))
    last <- expr_call("as.integer", expr_call("ceiling", to))
    lower <- call_with_options("pmin", FALSE, from, last)
    to <- call_with_options("pmax", FALSE, from, to)
    from <- lower
  }
  by <- sequence_step(range$by %||% 1L, ptype, range$scope)
  walk <- if (by$is_months) month_walk(from, to, by$size) else even_walk(from, to, by$size, slack)
  if (!is.null(range$length.out)) {
    check_number(range$length.out, min = 0, whole = TRUE, arg = "length.out", call = call)
    walk[c("count", "is_within")] <- list(expr_literal(range$length.out), NULL)
  }
  made <- hidden_name("_sequence")
  steps <- c(
    steps, repeat_steps(walk$count, sequence_index()), list(derive_step(made, walk$value)),
    if (!is.null(walk$is_within)) list(step("filter", expr = walk$is_within))
  )
  keep_columns(add_steps(ends, steps, call), c(x$groups, made), c(x$groups, name))
}

sequence_index <- function() {
  hidden_name("_index")
}

steps_taken <- function(size) {
  call_with_options("*", call_with_options("-", expr_column(sequence_index()), 1L), size)
}

even_walk <- function(from, to, size, slack) {
  span <- expr_call("-", expr_call("as.double", to), expr_call("as.double", from))
  steps <- call_with_options("+", call_with_options("/", span, size), slack + 1)
  list(count = expr_call("floor", steps), value = expr_call("+", from, steps_taken(size)))
}

# As in `seq()`, a day that a month lacks runs over into the next.
month_walk <- function(from, to, size) {
  number <- function(day) {
    before <- call_with_options("-", expr_call("month", day), 1L)
    expr_call("+", call_with_options("*", expr_call("year", day), 12L), before)
  }
  month <- expr_call("+", number(from), steps_taken(size))
  start <- call_with_options(
    "make_date",
    call_with_options("%/%", month, 12L),
    call_with_options("+", call_with_options("%%", month, 12L), 1L),
    1L
  )
  value <- expr_call("+", start, call_with_options("-", expr_call("day", from), 1L))
  steps <- call_with_options("%/%", expr_call("-", number(to), number(from)), size)
  count <- call_with_options("+", steps, 1L)
  list(count = count, value = value, is_within = expr_call("<=", value, to))
}

# The `size` of a step in the units of a column like `ptype`, or in months.
sequence_step <- function(by, ptype, scope) {
  is_months <- FALSE
  if (is_string(by) && inherits(ptype, c("Date", "POSIXct"))) {
    months <- c(months = 1, quarters = 3, years = 12)
    units <- if (inherits(ptype, "Date")) {
      c(days = 1, weeks = 7, months)
    } else {
      c(secs = 1, mins = 60, hours = 3600, days = 86400, weeks = 604800)
    }
    unit <- names(units)[pmatch(sub("^[0-9]+ ", "", by), names(units))]
    if (is.na(unit)) {
      stop_untranslated(scope, paste0("`by` must count one of: ", toString(names(units)), "."))
    }
    is_months <- unit %in% names(months)
    by <- units[[unit]] * if (grepl("^[0-9]+ ", by)) as.double(sub(" .*", "", by)) else 1
  }
  size <- as_distance(by, ptype, min = .Machine$double.xmin, arg = "by", call = scope$call)
  # Whole steps keep whole dates in their quicker type.
  is_whole <- is.integer(by) || (inherits(ptype, "Date") && size %% 1 == 0 && size < 1e6)
  list(size = if (is_whole) as.integer(size) else size, is_months = is_months)
}
