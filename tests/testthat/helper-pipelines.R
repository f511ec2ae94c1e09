# Random pipelines. Each step is code for a lazy table, `.`, beside a model of it in dplyr.
#
# The model is a list: the grouped `rows`, whose columns `.o1`, `.o2` hold the window order, and
# that `order` as code.

one_of <- function(choices, size = 1) {
  chosen <- choices[sample.int(length(choices), min(size, length(choices)))]
  if (missing(size)) chosen[[1]] else chosen
}

toss <- function(chance = 0.5) {
  stats::runif(1) < chance
}

mixed_table <- function(rows) {
  pick <- function(values, ...) with_missing(sample(values, rows, replace = TRUE, ...))
  ids <- c("", "a", "B", "twelve bytes", "twelve bytes+", "a much longer identifier", "\u00e9")
  tibble::tibble(
    id = pick(ids, prob = c(1, 12, 2, 3, 3, 5, 0.5)),
    k = pick(c(-1L, 2L, 3L, 70000L)),
    f = factor(pick(c("low", "mid", "high")), c("low", "mid", "high", "unused")),
    t = as.Date("1969-12-25") + pick(0:14),
    s = as.POSIXct("2021-04-03 20:00", "Australia/Sydney") + 7200 * pick(0:9),
    x = pick(c(-2.5, 0, -0, 0.25, 1, 7, 1024, NaN)),
    i = pick(-3:9),
    b = pick(c(TRUE, FALSE))
  )
}

# The `rows` in input order, and a `lazy` table of them in some layout.
random_source <- function(rows, env) {
  keys <- one_of(list("id", c("id", "t"), c("id", "k", "t"), "k", c("k", "id"), "t", "f", "x"))
  by_key <- function(rows) arrange(rows, pick(all_of(keys)))
  files <- switch(one_of(c("sorted", "sorted", "periodic", "late", "shuffled", "memory")),
    sorted = cut_into_files(by_key(rows)),
    periodic = c(lapply(split(rows, seq_len(nrow(rows)) %% 3), by_key), list(rows[0, ])),
    late = list(bind_rows(by_key(rows[-1, ]), head(rows, 1))),
    shuffled = cut_into_files(rows),
    memory = return(list(rows = rows, lazy = as_keyplyr(rows)))
  )
  size <- max(4, nrow(rows) %/% 12)
  lazy <- write_files(files, size, write_statistics = toss(0.8), env = env)
  list(rows = bind_rows(files), lazy = lazy)
}

# The model's own columns that pass `test`, as symbols.
columns_where <- function(model, test = function(x) TRUE, keys = TRUE) {
  names <- names(model$rows)[vapply(model$rows, test, NA)]
  rlang::syms(setdiff(names[!startsWith(names, ".o")], if (!keys) group_vars(model$rows)))
}

order_columns <- function(model) {
  grep("^[.]o", names(model$rows), value = TRUE)
}

in_window_order <- function(model, first = NULL) {
  rows <- model$rows
  rlang::inject(arrange(rows, !!group_indices(rows), !!!first, !!!model$order))
}

run_code <- function(code, rows, ...) {
  suppressMessages(suppressWarnings(eval(code, list(. = rows, ...))))
}

# A step whose `code` is, unless `oracle` is given, also run by dplyr on `rows`.
model_step <- function(model, code, rows = model$rows, oracle = code, ...) {
  model$rows <- run_code(oracle, rows, ...)
  if (length(order_columns(model)) == 0L) model$order <- NULL
  model$code <- code
  model
}

is_measure <- function(x) is.numeric(x) && !any(is.infinite(x) | abs(x) > 1e6, na.rm = TRUE)

fresh_name <- function(model) {
  setdiff(paste0("v", 1:99), sub("[.].*", "", names(model$rows)))[[1]]
}

some_terms <- function(model, most) {
  terms <- one_of(columns_where(model), one_of(seq_len(most)))
  lapply(terms, function(term) if (toss(0.25)) call("desc", term) else term)
}

# One of these calls, on random columns: `a` and `z` of any type, and `m` a number.
some_call <- function(model, calls, keys = TRUE) {
  any <- columns_where(model, keys = keys)
  columns <- list(a = one_of(any), z = one_of(any), m = one_of(columns_where(model, is_measure)))
  do.call(substitute, list(one_of(calls), columns))
}

# Those of one column, which slider can take too. R's sum of NA and NaN depends on the processor.
frame_calls <- rlang::exprs(
  sum(as.integer(m)), sum(m, na.rm = TRUE), n_distinct(a), any(m > 0), all(m > 0, na.rm = TRUE),
  max(as.double(m), na.rm = TRUE), median(as.double(m), na.rm = TRUE), sum(is.na(a))
)

aggregate_calls <- c(frame_calls, rlang::exprs(
  n(), first(a), last(a), nth(a, 2), last(a, na_rm = TRUE), n_distinct(a, z, na.rm = TRUE),
  first(a, order_by = z), last(a, order_by = z), sum(m > lag(m), na.rm = TRUE)
))

window_calls <- rlang::exprs(
  lag(a), lead(a), lag(a, 2), lead(a, 3), lag(a, default = first(a)), row_number(), row_number(a),
  min_rank(a), dense_rank(desc(a)), consecutive_id(a), cumsum(coalesce(m > 0, FALSE)),
  cumany(m > 1), lag(a, order_by = z), lag(lead(a)), n() - row_number(), cumsum(!is.na(lag(a)))
)

verb_steps <- list(
  filter = function(model) {
    column <- one_of(c(columns_where(model), groups(model$rows), groups(model$rows)))
    value <- one_of(model$rows[[column]])
    value <- if (is.factor(value)) as.character(value) else value
    tests <- rlang::exprs(!is.na(!!column), !!column != !!value, !(!!column %in% !!value))
    if (!is.character(value)) tests <- c(tests, rlang::exprs(!!column >= !!value))
    model_step(model, rlang::expr(filter(., !!one_of(tests))))
  },
  mutate = function(model) {
    name <- one_of(c(fresh_name(model), as.character(one_of(columns_where(model, keys = FALSE)))))
    value <- some_call(model, rlang::exprs(a, is.na(a), -m, m %/% 2L, if_else(m > 0, a, NA)))
    model_step(model, rlang::expr(mutate(., !!name := !!value)))
  },
  rename = function(model) {
    model_step(model, rlang::expr(rename(., !!fresh_name(model) := !!one_of(columns_where(model)))))
  },
  select = function(model) {
    model_step(model, rlang::expr(select(., !c(!!!one_of(columns_where(model, keys = FALSE), 2)))))
  },
  arrange = function(model) model_step(model, rlang::expr(arrange(., !!!some_terms(model, 2)))),
  head = function(model) model_step(model, rlang::expr(head(., !!ceiling(nrow(model$rows) * 0.7)))),
  group_by = function(model) {
    columns <- columns_where(model)
    keys <- unique(c(one_of(c(columns[1], columns)), one_of(columns, one_of(c(0, 0, 1)))))
    model_step(model, rlang::expr(group_by(., !!!keys)))
  },
  ungroup = function(model) {
    model_step(model, quote(ungroup(.)), select(model$rows, !all_of(order_columns(model))))
  },
  window_order = function(model) {
    terms <- some_terms(model, 2)
    rows <- select(model$rows, !all_of(order_columns(model)))
    model$order <- terms
    for (at in seq_along(terms)) {
      name <- rlang::sym(paste0(".o", at))
      rows[[name]] <- rows[[all.vars(terms[[at]])]]
      model$order[[at]] <- if (is.call(terms[[at]])) call("desc", name) else name
    }
    model_step(model, rlang::expr(window_order(., !!!terms)), rows, quote(.))
  },
  distinct = function(model) {
    keys <- one_of(columns_where(model), one_of(1:3))
    keep <- length(model$order) > 0L || toss()
    model_step(model, rlang::expr(distinct(., !!!keys, .keep_all = !!keep)))
  }
)

keyed_steps <- list(
  window = function(model) {
    value <- some_call(model, c(window_calls, aggregate_calls))
    code <- rlang::expr(mutate(., !!fresh_name(model) := !!value))
    model_step(model, code, in_window_order(model))
  },
  window_filter = function(model) {
    tests <- rlang::exprs(row_number() > 1, n() > 2, !is.na(lag(a)), m >= first(m), min_rank(a) < 4)
    model_step(model, rlang::expr(filter(., !!some_call(model, tests))), in_window_order(model))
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
    model_step(model, code, in_window_order(model), rlang::expr(mutate(., !!name := !!slid)))
  },
  summarise = function(model) {
    values <- lapply(1:2, function(at) some_call(model, aggregate_calls, keys = FALSE))
    names(values) <- paste0(fresh_name(model), c("", ".b"))
    model_step(model, rlang::expr(summarise(., !!!values)), in_window_order(model))
  },
  count = function(model) {
    model_step(model, rlang::expr(count(., !!one_of(columns_where(model)), sort = !!toss())))
  },
  slice = function(model) {
    size <- one_of(list(list(n = 2), list(n = -1), list(prop = 0.5)))
    verb <- one_of(c("slice_head", "slice_tail", "slice_min", "slice_max"))
    by <- if (startsWith(verb, "slice_m")) {
      list(one_of(columns_where(model)), with_ties = toss(), na_rm = toss())
    }
    model_step(model, rlang::call2(verb, quote(.), !!!by, !!!size), in_window_order(model))
  },
  fill = function(model) {
    column <- one_of(columns_where(model, function(x) !any(is.nan(unclass(x))), keys = FALSE))
    way <- one_of(c("down", "up", "downup"))
    code <- rlang::expr(tidyr::fill(., !!column, .direction = !!way))
    model_step(model, code, in_window_order(model))
  },
  switches = function(model) {
    column <- one_of(columns_where(model))
    stopifnot(length(model$order) > 0L)
    code <- rlang::expr(select(switches(., !!column), !starts_with("prev_")))
    oracle <- rlang::expr(filter(., !!column != lag(!!column)))
    model_step(model, code, in_window_order(model), oracle)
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
    gap <- rlang::expr(as.integer(!!time - lag(!!time, order_by = !!time)))
    oracle <- rlang::expr(
      ungroup(.) |>
        mutate(!!name := if_else(is.na(!!entity), NA, !!gap), .by = !!entity) |>
        group_by(!!!groups(model$rows))
    )
    model_step(model, code, oracle = oracle)
  }
)

# Pairs of columns of one class, one of each table, and none twice.
some_pairs <- function(model, other, size, test = function(x) TRUE, taken = NULL) {
  pairs <- expand.grid(
    x = as.character(columns_where(model, test)), y = as.character(columns_where(other)),
    stringsAsFactors = FALSE
  )
  kind <- function(rows, names) vapply(rows[names], function(x) class(x)[[1]], "")
  pairs <- pairs[kind(model$rows, pairs$x) == kind(other$rows, pairs$y), ]
  pairs <- pairs[!pairs$x %in% taken$x & !pairs$y %in% taken$y, ]
  pairs <- pairs[order(stats::runif(nrow(pairs)) - 0.4 * (pairs$x == "id")), ]
  head(pairs[!duplicated(pairs$x) & !duplicated(pairs$y), ], size)
}

as_tests <- function(pairs, operator) {
  unname(Map(function(x, y) call(operator, as.name(x), as.name(y)), pairs$x, pairs$y))
}

is_time <- function(x) inherits(x, c("Date", "POSIXct")) || is.integer(x)

# These also get the model of a second pipeline, which their code calls `y`.
two_table_steps <- list(
  join = function(model, other) {
    verb <- one_of(c("left", "inner", "semi", "anti", if (is.null(model$order)) c("right", "full")))
    keys <- some_pairs(model, other, one_of(c(1, 1, 2)))
    test <- as_tests(some_pairs(model, other, one_of(c(0, 0, 1)), is_time, keys), ">=")
    if (toss()) test <- lapply(test, function(it) call("closest", it))
    args <- list(rlang::call2("join_by", !!!as_tests(keys, "=="), !!!test))
    args$na_matches <- one_of(c("never", "na"))
    if (!verb %in% c("semi", "anti")) args$multiple <- one_of(c("all", "all", "first", "last"))
    code <- rlang::call2(paste0(verb, "_join"), quote(.), quote(y), !!!args)
    model_step(model, code, y = other$rows)
  },
  asof_join = function(model, other) {
    time <- some_pairs(model, other, 1, is_time)
    keys <- some_pairs(model, other, one_of(0:2), taken = time)
    operator <- one_of(c(">", ">=", "<", "<="))
    by <- c(as_tests(keys, "=="), call("closest", as_tests(time, operator)[[1]]))
    code <- rlang::expr(asof_join(., y, join_by(!!!by), suffix = c("", ".z")))
    oracle <- rlang::expr(left_join(
      ., y, join_by(!!!by),
      suffix = c("", ".z"), na_matches = "never",
      multiple = !!if (startsWith(operator, ">")) "last" else "first"
    ))
    places <- group_indices(group_by(model$rows, pick(all_of(keys$x))))
    rows <- model$rows[order(places, model$rows[[time$x]]), ]
    model_step(model, code, rows, oracle, y = other$rows)
  },
  union_all = function(model, other) {
    stopifnot(is.null(model$order))
    names <- intersect(names(model$rows), names(other$rows))
    is_alike <- function(name) identical(class(model$rows[[name]]), class(other$rows[[name]]))
    names <- rlang::syms(Filter(is_alike, names))
    stopifnot(length(names) > 1L)
    code <- rlang::expr(union_all(select(., !!!names), select(y, !!!names)))
    model_step(model, code, y = other$rows)
  }
)

# A pipeline of up to `length` steps on one of `sources`: its model, with its `lazy` table and its
# code as `text`. A step that doesn't suit the columns at hand is left out.
random_pipeline <- function(sources, length) {
  at <- one_of(seq_along(sources))
  model <- c(sources[[at]], text = sprintf("sources[[%d]]$lazy", at))
  steps <- c(
    verb_steps, verb_steps[c("group_by", "group_by", "window_order", "filter")], keyed_steps,
    keyed_steps[c("window", "window")], if (length > 2L) two_table_steps[c(1, 1, 1, 2, 3)]
  )
  for (step in steps[sample.int(length(steps), length, replace = TRUE)]) {
    args <- list(model)
    if ("other" %in% names(formals(step))) {
      other <- random_pipeline(sources, one_of(0:3))
      args[[2]] <- other <- take_step(other, verb_steps$ungroup(other))
    }
    made <- tryCatch(do.call(step, args), error = function(error) NULL)
    limit <- 4 * max(vapply(sources, function(source) nrow(source$rows), 1))
    if (!is.null(made) && nrow(made$rows) <= limit && length(columns_where(made)) > 0L) {
      model <- take_step(model, made, if (length(args) > 1L) other)
    }
  }
  model
}

take_step <- function(model, made, other = NULL) {
  said <- deparse1(made$code)
  made$text <- c(model$text, said, if (!is.null(other)) paste0("    y: ", other$text))
  made$lazy <- withCallingHandlers(
    run_code(made$code, model$lazy, y = other$lazy),
    error = function(error) message(paste(made$text, collapse = "\n"))
  )
  made
}

random_sources <- function(rows, env = parent.frame()) {
  lapply(c(rows, rows, rows %/% 2, rows %/% 4), function(n) random_source(mixed_table(n), env))
}

model_result <- function(model) {
  select(model$rows, !all_of(order_columns(model)))
}
