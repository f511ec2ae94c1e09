# Random steps for a pipeline. Each maker takes the model so far, and may fail if its verb doesn't
# suit the columns at hand.

one_of <- function(choices, size = 1) {
  chosen <- choices[sample.int(length(choices), min(size, length(choices)))]
  if (missing(size)) chosen[[1]] else chosen
}

toss <- function(chance = 0.5) {
  stats::runif(1) < chance
}

# The model's own columns that pass `test`, as symbols.
columns_where <- function(model, test = NULL, except = NULL) {
  names <- setdiff(visible_names(model), except)
  if (!is.null(test)) names <- names[vapply(unclass(model$rows)[names], test, NA)]
  lapply(names, as.name)
}

is_measure <- function(x) is.numeric(x) && !any(abs(x) > 1e6, na.rm = TRUE)

is_time <- function(x) inherits(x, c("Date", "POSIXct")) || is.integer(x)

is_day <- function(x) inherits(x, "Date") && all(abs(unclass(x)) < 1e4, na.rm = TRUE)

is_whole_day <- function(x) is_day(x) && all(unclass(x) %% 1 == 0, na.rm = TRUE)

fresh_name <- function(model) {
  setdiff(paste0("v", 1:30), sub("[._].*", "", names(model$rows)))[[1]]
}

# Sometimes the column that last led a sort, since a plan then builds on that sort.
last_lead <- function(model) {
  if (isTRUE(model$lead %in% visible_names(model)) && toss(0.35)) model$lead
}

# Often the first column, by which most files are sorted.
some_keys <- function(model) {
  names <- setdiff(visible_names(model), "row")
  lead <- last_lead(model) %||% if (toss()) names[[1]] else one_of(names)
  unique(c(lead, one_of(names, one_of(c(0, 0, 1)))))
}

# Keys for `.by`, which a grouped table can't have.
some_by <- function(model) {
  if (length(model$groups) == 0L && toss(0.75)) some_keys(model)
}

by_argument <- function(by, name = ".by") {
  if (!is.null(by)) rlang::set_names(list(rlang::call2("c", !!!rlang::syms(by))), name)
}

some_terms <- function(model) {
  terms <- one_of(columns_where(model), one_of(c(1, 1, 2)))
  if (toss(0.3) && "t" %in% names(model$rows)) terms <- list(quote(t))
  lead <- last_lead(model)
  if (!is.null(lead)) terms <- unique(c(as.name(lead), terms[toss(0.7)]))
  lapply(terms, function(term) if (toss(0.25)) call("desc", term) else term)
}

# One of these calls, on random columns: `a` and `z` of any type, and `m` a number.
some_call <- function(model, calls, except = NULL) {
  any <- columns_where(model, except = except)
  measures <- columns_where(model, is_measure, except)
  columns <- list(a = one_of(any), z = one_of(any), m = one_of(measures))
  do.call(substitute, list(one_of(calls), columns))
}

# Every number stays a multiple of a power of two, so that sums are exact and a result can be a key.
# R's sum of NA and NaN depends on the processor.
row_calls <- rlang::exprs(a, is.na(a), -m, m %/% 2L, if_else(m > 0, a, NA), coalesce(a, z))

# Those of one column, which slider can take too.
frame_calls <- rlang::exprs(
  sum(as.integer(m)), sum(m, na.rm = TRUE), n_distinct(a), any(m > 0), all(m > 0, na.rm = TRUE),
  max(as.double(m), na.rm = TRUE), median(as.double(m), na.rm = TRUE), sum(is.na(a))
)

whole_group_calls <- c(frame_calls, rlang::exprs(
  n(), n(), n_distinct(a), n_distinct(a, z, na.rm = TRUE), median(as.double(m)),
  floor(8 * mean(m, na.rm = TRUE)), min(as.double(m), na.rm = TRUE),
  quantile(as.double(m), 0.25, na.rm = TRUE)
))

aggregate_calls <- c(whole_group_calls, rlang::exprs(
  first(a), first(a), last(a), last(a), nth(a, 2), last(a, na_rm = TRUE),
  first(a, order_by = z), last(a, order_by = z), sum(m > lag(m), na.rm = TRUE), a[1], a[n()],
  Reduce(function(s, x) (s + is.na(x)) %% 3 + 1, as.double(m), 0),
  first(a[which(m > 0)]), sum(m[!is.na(a)], na.rm = TRUE), length(unique(a))
))

window_calls <- rlang::exprs(
  lag(a), lag(a), lead(a), lag(a, 2), lead(a, 3), lag(a, default = first(a)), row_number(),
  row_number(), row_number(a), min_rank(a), dense_rank(desc(a)), consecutive_id(a),
  cumsum(coalesce(m > 0, FALSE)), cumany(m > 1), lag(a, order_by = z), lag(lead(a)),
  n() - row_number(), cumsum(!is.na(lag(a))), ntile(a, 3), ntile(n = 2), duplicated(a),
  purrr::accumulate(as.double(coalesce(m, 0L)), function(s, x) min(max(s + x - 1, 0), 6)),
  Reduce(function(s, x) if (x) 0L else s + 1L, is.na(a), 0L, accumulate = TRUE)[-1]
)

window_tests <- rlang::exprs(
  row_number() > 1, row_number() == 1, n() > 2, !is.na(lag(a)), m >= first(m), min_rank(a) < 4,
  m == max(m, na.rm = TRUE), any(m > 1), n_distinct(a) > 1
)

# `split_intervals()` on a tibble, by listing each row's days.
split_by_days <- function(rows, from, to, at) {
  ends <- c(rlang::as_name(rlang::ensym(from)), rlang::as_name(rlang::ensym(to)))
  pieces <- Map(rows[[ends[[1]]]], rows[[ends[[2]]]], f = function(from, to) {
    if (is.na(from)) {
      return(tibble::tibble(from, to))
    }
    days <- c(from, seq(trunc(from), to, by = "day")[-1])
    period <- if (is.character(at)) cut(trunc(days), at) else findInterval(days, at)
    starts <- days[!duplicated(period)]
    tibble::tibble(from = starts, to = c(starts[-1] - 1, to))
  })
  rows <- vctrs::vec_slice(rows, rep(seq_along(pieces), vctrs::list_sizes(pieces)))
  rows[ends] <- bind_rows(pieces)
  rows
}

# These say how the steps after them are keyed and ordered.
scope_makers <- list(
  group_by = function(model) {
    new_step("group_by", rlang::expr(group_by(., !!!rlang::syms(some_keys(model)))))
  },
  ungroup = function(model) new_step("ungroup", quote(ungroup(.))),
  window_order = function(model) {
    new_step("window_order", rlang::expr(window_order(., !!!some_terms(model))))
  }
)

row_makers <- list(
  filter = function(model) {
    column <- one_of(c(columns_where(model), rlang::syms(rep(model$groups, 2))))
    value <- one_of(model$rows[[column]])
    value <- if (is.factor(value)) as.character(value) else value
    tests <- rlang::exprs(!is.na(!!column), !!column != !!value, !(!!column %in% !!value))
    if (!is.character(value)) tests <- c(tests, rlang::exprs(!!column >= !!value))
    new_step("by_row", rlang::expr(filter(., !!one_of(tests))))
  },
  mutate = function(model) {
    name <- if (toss()) fresh_name(model) else one_of(columns_where(model, except = model$groups))
    step <- new_step("by_row", rlang::expr(mutate(., !!name := !!some_call(model, row_calls))))
    # Only R can tell that a logical column is all `NA`, and so may take any type.
    untyped <- as.character(columns_where(model, function(x) is.logical(x) && all(is.na(x))))
    if (any(untyped %in% all.vars(step$code))) r_step(step) else step
  },
  rename = function(model) {
    column <- one_of(columns_where(model))
    new_step("by_row", rlang::expr(rename(., !!fresh_name(model) := !!column)))
  },
  select = function(model) {
    dropped <- one_of(columns_where(model, except = model$groups), one_of(1:4))
    new_step("by_row", rlang::expr(select(., !c(!!!dropped))))
  },
  arrange = function(model) new_step("arrange", rlang::expr(arrange(., !!!some_terms(model)))),
  head = function(model) {
    new_step("head", rlang::expr(head(., !!ceiling(nrow(model$rows) * one_of(c(0.2, 0.7))))))
  },
  compute = function(model) new_step("by_row", quote(compute(.))),
  drop_na = function(model) {
    new_step("by_row", rlang::expr(tidyr::drop_na(., !!!one_of(columns_where(model), 2))))
  },
  uncount = function(model) {
    times <- some_call(model, rlang::exprs(2L, coalesce(as.integer(m %% 3), 1L)))
    code <- rlang::expr(tidyr::uncount(., !!times, .remove = FALSE, .id = !!fresh_name(model)))
    new_step("by_row", code)
  },
  pivot_longer = function(model) {
    columns <- one_of(columns_where(model, one_of(c(is.numeric, is.character)), model$groups), 2)
    name <- fresh_name(model)
    new_step("by_row", rlang::expr(tidyr::pivot_longer(
      ., c(!!!columns),
      names_to = !!name, values_to = !!paste0(name, "_b"), values_drop_na = !!toss()
    )))
  },
  split_intervals = function(model) {
    from <- one_of(columns_where(model, is_day, model$groups))
    to <- as.name(fresh_name(model))
    at <- one_of(list("week", "month", "year", as.Date("1970-01-01") + c(-3, 0, 1)))
    ended <- rlang::expr(mutate(., !!to := !!from + !!one_of(c(0L, 9L))))
    cut <- function(verb) rlang::call2(verb, ended, from, to, at)
    new_step("by_row", cut("split_intervals"), cut("split_by_days"))
  },
  distinct = function(model) {
    keys <- one_of(columns_where(model, except = "row"), one_of(1:3))
    new_step("distinct", rlang::expr(distinct(., !!!keys, .keep_all = !!toss(0.7))))
  }
)

mutate_step <- function(model, calls) {
  by <- some_by(model)
  value <- some_call(model, calls)
  code <- rlang::expr(mutate(., !!fresh_name(model) := !!value, !!!by_argument(by)))
  new_step("window", code, by = by)
}

keyed_makers <- list(
  window = function(model) mutate_step(model, window_calls),
  aggregate = function(model) mutate_step(model, aggregate_calls),
  # Files hold only whole dates, so those with a fraction and infinite ones are made here.
  odd_date = function(model) {
    day <- one_of(columns_where(model, function(x) inherits(x, "Date"), model$groups))
    if (toss()) {
      return(mutate_step(model, rlang::exprs(
        median(!!day, na.rm = TRUE), min((!!day)[which(m > 0)]), max((!!day)[which(m > 1)])
      )))
    }
    # Whether NA plus NaN is NA or NaN depends on the processor.
    value <- some_call(model, rlang::exprs(
      !!day + if_else(is.na(!!day), 0, m / 4), !!day - if_else(m > 1, Inf, 0.5)
    ))
    name <- if (toss()) day else fresh_name(model)
    new_step("by_row", rlang::expr(mutate(., !!name := !!value)))
  },
  window_filter = function(model) {
    by <- some_by(model)
    test <- some_call(model, window_tests)
    verb <- one_of(c("filter", "filter", "filter_out"))
    new_step("window", rlang::call2(verb, quote(.), test, !!!by_argument(by)), by = by)
  },
  # On a log in time order, this runs from each key's state and needs no sort.
  running_filter = function(model) {
    by <- if (length(model$groups) == 0L) some_keys(model)
    test <- some_call(model, rlang::exprs(
      a != lag(a), is.na(lag(a, 2)), row_number() <= 2, cumsum(coalesce(m > 0, FALSE)) < 3
    ))
    new_step("window", rlang::expr(filter(., !!test, !!!by_argument(by))), by = by)
  },
  add_count = function(model) {
    by <- some_keys(model)
    code <- rlang::expr(add_count(., !!!rlang::syms(by), name = !!fresh_name(model)))
    new_step("window", code, by = setdiff(by, model$groups))
  },
  frame = function(model) {
    ends <- sort(one_of(c(-Inf, -40, -2, -1, 0, 1, 3, Inf), 2))
    value <- some_call(model, frame_calls)
    name <- fresh_name(model)
    code <- rlang::expr(
      window_frame(mutate(window_frame(., !!!ends), !!name := !!value), -Inf, Inf)
    )
    column <- rlang::sym(all.vars(value)[[1]])
    each <- rlang::new_function(rlang::set_names(alist(x = ), as.character(column)), value)
    slid <- rlang::expr(slider::slide_vec(
      !!column, !!each,
      .before = !!-ends[[1]], .after = !!ends[[2]], .ptype = (!!each)((!!column)[0])
    ))
    new_step("window", code, rlang::expr(mutate(., !!name := !!slid)))
  },
  summarise = function(model) {
    by <- some_by(model)
    calls <- if (toss()) whole_group_calls else aggregate_calls
    values <- lapply(1:2, function(at) some_call(model, calls, c(model$groups, by)))
    names(values) <- paste0(fresh_name(model), c("", "_b"))
    new_step("summary", rlang::expr(summarise(., !!!values, !!!by_argument(by))), by = by)
  },
  overlay_intervals = function(model) {
    from <- one_of(columns_where(model, is_whole_day, model$groups))
    to <- as.name(fresh_name(model))
    values <- lapply(1:2, function(at) some_call(model, aggregate_calls, model$groups))
    names(values) <- paste0(to, c("_b", "_c"))
    ended <- rlang::expr(mutate(filter(., !is.na(!!from)), !!to := !!from + !!one_of(c(0L, 4L))))
    cut <- function(verb) rlang::call2(verb, ended, from, to, !!!values)
    new_step("overlay", cut("overlay_intervals"), cut("overlay_by_days"))
  },
  reframe = function(model) {
    by <- some_by(model)
    calls <- rlang::exprs(head(a, 2), unique(a), a[which(m > 0)], c(first(a), last(a)), rev(a))
    value <- some_call(model, calls, c(model$groups, by))
    code <- rlang::expr(reframe(., !!fresh_name(model) := !!value, !!!by_argument(by)))
    new_step("summary", code, by = by)
  },
  count = function(model) {
    new_step("summary", rlang::expr(count(., !!!rlang::syms(some_keys(model)), sort = !!toss())))
  },
  slice = function(model) {
    by <- some_by(model)
    size <- one_of(list(list(n = 1), list(n = 2), list(n = -1), list(prop = 0.5)))
    verb <- one_of(c("slice_head", "slice_tail", "slice_min", "slice_max"))
    column <- one_of(columns_where(model))
    rank <- switch(verb, slice_min = column, slice_max = call("desc", column))
    ranking <- if (!is.null(rank)) list(column, with_ties = toss(), na_rm = toss())
    code <- rlang::call2(verb, quote(.), !!!ranking, !!!size, !!!by_argument(by, "by"))
    new_step("slice", code, by = by, rank = rank)
  },
  slice_at = function(model) {
    by <- some_by(model)
    at <- some_call(model, rlang::exprs(1, 2:4, -1, n(), c(1, n()), which(m > 0)))
    new_step("slice", rlang::expr(slice(., !!at, !!!by_argument(by))), by = by)
  },
  complete = function(model) {
    columns <- one_of(columns_where(model, except = c("row", model$groups)), 2)
    new_step("rebuild", rlang::expr(tidyr::complete(., !!!columns)))
  },
  pivot_wider = function(model) {
    ids <- union(model$groups, some_keys(model))
    most <- one_of(c(5L, 50L))
    is_few <- function(x) !is.double(x) && vctrs::vec_unique_count(x) < most
    from <- one_of(columns_where(model, is_few, ids))
    value <- one_of(columns_where(model, except = c(ids, as.character(from))))
    new_step("rebuild", rlang::expr(tidyr::pivot_wider(
      .,
      id_cols = c(!!!rlang::syms(ids)), names_from = !!from, values_from = !!value,
      names_prefix = !!paste0(fresh_name(model), "_"), values_fn = last
    )))
  },
  fill = function(model) {
    by <- some_by(model)
    has_no_nan <- function(x) !any(is.nan(unclass(x)))
    column <- one_of(columns_where(model, has_no_nan, c(model$groups, by)))
    way <- one_of(c("down", "up", "downup", "updown"))
    code <- rlang::expr(tidyr::fill(., !!column, .direction = !!way, !!!by_argument(by)))
    new_step("window", code, by = by)
  },
  switches = function(model) {
    stopifnot(has_window_order(model), !model$is_arranged)
    column <- one_of(columns_where(model))
    code <- rlang::expr(select(switches(., !!column), !starts_with("prev_")))
    new_step("window", code, rlang::expr(filter(., !!column != lag(!!column))))
  },
  recency = function(model) {
    time <- one_of(columns_where(model, function(x) inherits(x, "Date")))
    entity <- one_of(columns_where(model))
    name <- fresh_name(model)
    code <- rlang::expr(
      recency(., !!time, c(e = !!entity), units = "day") |>
        rename(!!name := e_days_since_previous_event) |>
        select(!starts_with("e_days"))
    )
    # It counts the midnights between two events.
    day <- rlang::expr(as.integer(floor(as.double(!!time))))
    gap <- rlang::expr(!!day - lag(!!day, order_by = !!time))
    reference <- rlang::expr(
      ungroup(.) |>
        mutate(!!name := if_else(is.na(unclass(!!entity)), NA, !!gap), .by = !!entity) |>
        grouped_df(group_vars(.))
    )
    new_step("by_row", code, reference)
  }
)

# Pairs of columns of one class, one of each table, and none twice.
some_pairs <- function(model, other, size, test = NULL, taken = NULL) {
  kinds <- function(model, names) vapply(model$rows[names], function(x) class(x)[[1]], "")
  left <- kinds(model, as.character(columns_where(model, test, taken$x)))
  right <- kinds(other, as.character(columns_where(other, except = taken$y)))
  alike <- which(outer(left, right, "=="), arr.ind = TRUE)
  pairs <- vctrs::data_frame(x = names(left)[alike[, 1]], y = names(right)[alike[, 2]])
  is_favoured <- pairs$x %in% c("id", last_lead(model))
  pairs <- vctrs::vec_slice(pairs, order(stats::runif(nrow(pairs)) - 0.2 * is_favoured))
  head(vctrs::vec_slice(pairs, !duplicated(pairs$x) & !duplicated(pairs$y)), size)
}

as_tests <- function(pairs, operator) {
  unname(Map(function(x, y) call(operator, as.name(x), as.name(y)), pairs$x, pairs$y))
}

shared_names <- function(model, other) {
  is_alike <- function(name) identical(class(model$rows[[name]]), class(other$rows[[name]]))
  names <- Filter(is_alike, intersect(visible_names(model), visible_names(other)))
  stopifnot(length(names) > 1L, model$groups %in% names)
  names
}

of_both <- function(verb, names) {
  names <- rlang::syms(names)
  rlang::call2(verb, rlang::expr(select(., !!!names)), rlang::expr(select(y, !!!names)))
}

# These also get the model of a second pipeline, which their code calls `y`.
two_table_makers <- list(
  join = function(model, other) {
    adds_rows <- if (!has_window_order(model)) c("right", "full")
    verb <- one_of(c("left", "left", "inner", "semi", "anti", adds_rows))
    keys <- some_pairs(model, other, one_of(c(1, 1, 2)))
    test <- if (toss(0.3)) as_tests(some_pairs(model, other, 1, is_time, keys), ">=")
    if (toss()) test <- lapply(test, function(it) call("closest", it))
    args <- list(rlang::call2("join_by", !!!as_tests(keys, "=="), !!!test))
    args$na_matches <- one_of(c("never", "na"))
    if (!verb %in% c("semi", "anti")) args$multiple <- one_of(c("all", "all", "first", "last"))
    new_step("join", rlang::call2(paste0(verb, "_join"), quote(.), quote(y), !!!args))
  },
  asof_join = function(model, other) {
    time <- some_pairs(model, other, 1, is_time)
    keys <- some_pairs(model, other, one_of(0:2), taken = time)
    operator <- one_of(c(">", ">=", "<", "<="))
    by <- c(as_tests(keys, "=="), call("closest", as_tests(time, operator)[[1]]))
    code <- rlang::expr(asof_join(., y, join_by(!!!by), suffix = c("", ".z")))
    reference <- rlang::expr(left_join(
      ., y, join_by(!!!by),
      suffix = c("", ".z"), na_matches = "never",
      multiple = !!if (startsWith(operator, ">")) "last" else "first"
    ))
    new_step("asof_join", code, reference, keys = keys$x, time = time$x)
  },
  summarise_join = function(model, other) {
    keys <- some_pairs(model, other, one_of(c(0, 1, 1, 1, 2)))
    tests <- some_pairs(model, other, one_of(if (nrow(keys) == 0L) 1:2 else 0:2), is_time, keys)
    by <- c(as_tests(keys, "=="), as_tests(tests, one_of(c(">", ">=", "<", "<="))))
    # A row with no match has no first or last place.
    calls <- setdiff(aggregate_calls, rlang::exprs(a[n()]))
    add <- function(verb) {
      Reduce(init = quote(.), x = seq_along(values), function(x, at) {
        rlang::call2(verb, x, quote(y), rlang::call2("join_by", !!!by), !!!values[at])
      })
    }
    values <- lapply(seq_len(one_of(1:2)), function(at) some_call(other, calls))
    names(values) <- paste0(fresh_name(model), c("_m", "_n"))[seq_along(values)]
    new_step("join", add("summarise_join"), add("summarise_by_rows"))
  },
  split_join = function(model, other) {
    days <- some_pairs(model, other, 1, is_whole_day, list(x = model$groups))
    keys <- some_pairs(model, other, one_of(1:2), taken = days)
    stopifnot(is_whole_day(other$rows[[days$y]]), nrow(keys) > 0L)
    to <- paste0(fresh_name(model), "_to")
    ended <- rlang::expr(mutate(., !!to := !!as.name(days$x) + !!one_of(c(0L, 6L))))
    by <- rlang::set_names(keys$y, keys$x)
    cut <- function(verb) rlang::call2(verb, ended, quote(y), by, days$x, to, days$y)
    new_step("join", cut("split_join"), cut("split_join_by_days"))
  },
  edit = function(model, other) {
    names <- one_of(setdiff(shared_names(model, other), model$groups), 3)
    key <- names[[1]]
    changes <- rlang::expr(select(y, !!!rlang::syms(names)))
    changes <- rlang::expr(filter(!!changes, n() == 1L, .by = !!as.name(key)))
    verb <- one_of(c("rows_update", "rows_patch", "rows_delete", "rows_upsert", "rows_insert"))
    rule <- switch(
      verb,
      rows_upsert = NULL, rows_insert = list(conflict = "ignore"),
      list(unmatched = one_of(c("ignore", "error")))
    )
    code <- rlang::call2(verb, quote(.), changes, by = key, !!!rule)
    new_step(if (verb %in% c("rows_upsert", "rows_insert")) "rebuild" else "join", code)
  },
  union_all = function(model, other) {
    names <- shared_names(model, other)
    new_step("union", of_both("union_all", names), of_both("union_all", c(names, order_ranks)))
  },
  sets = function(model, other) {
    names <- union(model$groups, one_of(shared_names(model, other), 2))
    new_step("rebuild", of_both(one_of(c("union", "intersect", "setdiff", "symdiff")), names))
  }
)

step_makers <- c(scope_makers, row_makers, keyed_makers, two_table_makers)

# How often each verb is drawn, where that isn't 1.
verb_weights <- c(
  window = 5, aggregate = 3, window_filter = 2, summarise = 3, slice = 2, arrange = 2, filter = 2,
  odd_date = 3, distinct = 1.5, join = 4, rename = 0.5, recency = 0.7, drop_na = 0.5,
  uncount = 0.5, pivot_longer = 0.5, split_intervals = 0.5, compute = 0.5,
  summarise_join = 2
)
