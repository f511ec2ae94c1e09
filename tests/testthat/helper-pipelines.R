# Seeded chains of verbs over changing keys, run on keyplyr and compared with their model in dplyr.
#
# A pipeline is the name of its `source` and a list of `steps`. That of a second table may start
# from ".", the first table itself. One seed always gives one pipeline.

mixed_table <- function(rows) {
  pick <- function(values, ...) with_missing(sample(values, rows, replace = TRUE, ...))
  ids <- c("", "a", "B", "twelve bytes", "twelve bytes+", "a much longer identifier", "\u00e9")
  tibble::tibble(
    id = pick(ids, prob = c(1, 12, 2, 3, 3, 5, 0.5)),
    k = pick(c(-1L, 2L, 3L, 70000L)),
    f = factor(pick(c("low", "mid", "high")), c("low", "mid", "high", "unused")),
    e = pick(c("acme", "zenith", "an employer with a long name")),
    t = as.Date("1969-12-25") + pick(0:14),
    s = as.POSIXct("2021-04-03 20:00", "Australia/Sydney") + 7200 * pick(0:9),
    x = pick(c(-2.5, 0, -0, 0.25, 1, 7, 1024, NaN)),
    b = pick(c(TRUE, FALSE)),
    q = haven::labelled(pick(c(1, 2, 9)), c(yes = 1, no = 2), "Works"),
    u = haven::labelled_spss(pick(c(1L, 3L, 9L)), c(yes = 1L, refused = 9L), na_values = 9L),
    row = seq_len(rows)
  )
}

# A table in each layout: its `rows` in input order, and a `lazy` table of them.
random_sources <- function(seed, env = parent.frame()) {
  withr::local_seed(seed)
  some_rows <- function() mixed_table(one_of(c(12, 30, 45)))
  sorted <- function(rows, keys) arrange(rows, pick(all_of(keys)))
  by_id <- function(rows) sorted(rows, one_of(list("id", c("id", "t"), c("id", "k", "t"))))
  periods <- function(rows) c(unname(split(rows, rows$row %% 3)), list(rows[0, ]))
  late <- some_rows()
  layouts <- list(
    sorted = cut_into_files(by_id(some_rows())),
    periodic = lapply(periods(some_rows()), by_id),
    log = cut_into_files(sorted(some_rows(), "t")),
    other_key = cut_into_files(sorted(some_rows(), one_of(list("k", c("k", "id"), "f", "x")))),
    one_late = list(bind_rows(by_id(late[-1, ]), late[1, ])),
    shuffled = cut_into_files(some_rows())
  )
  sources <- lapply(layouts, function(files) {
    lazy <- write_files(files, one_of(c(4, 9, 50)), write_statistics = toss(0.8), env = env)
    list(rows = bind_rows(files), lazy = lazy)
  })
  rows <- some_rows()
  c(sources, list(in_memory = list(rows = rows, lazy = as_keyplyr(rows))))
}

# The verbs to try next: one, after any that change the keys or the window order.
some_verbs <- function(model, verbs) {
  weights <- verb_weights[verbs]
  verb <- sample(verbs, 1, prob = replace(weights, is.na(weights), 1))
  if (verb == "arrange" && toss(0.4)) {
    return(c("arrange", if (toss()) one_of(names(keyed_makers)), "head"))
  }
  is_scoped <- length(model$groups) > 0L || has_window_order(model)
  is_keyed <- verb %in% names(keyed_makers)
  scope <- c(ungroup = 0.5 * is_scoped, group_by = 0.35 * is_keyed, window_order = 0.3 * is_keyed)
  after <- if (verb == "summarise" && toss()) one_of(c("window", "slice_at", "distinct", "compute"))
  c(names(scope)[stats::runif(3) < scope], verb, after)
}

# A pipeline of `size` verbs, not counting those that only say how the next is keyed. It has its
# `model`, and the `verbs` that were drawn.
random_pipeline <- function(sources, size, is_large, first = NULL) {
  source <- one_of(c("sorted", "sorted", "periodic", "periodic", "log", names(sources)))
  pipeline <- list(source = source, model = new_model(sources[[source]]$rows, is_large))
  if (!is.null(first) && toss(0.4)) {
    pipeline <- list(source = ".", model = first)
  } else if (source == "log" && size > 0L && toss()) {
    for (verb in c("group_by", if (toss()) "window_order", "running_filter")) {
      pipeline <- with_verb(pipeline, verb)
    }
  }
  if (size > 0L && toss(0.2)) {
    pipeline <- with_verb(pipeline, "odd_date")
    size <- size + 1L
  }
  verbs <- names(c(row_makers, keyed_makers, if (is.null(first)) two_table_makers))
  for (attempt in seq_len(4 * size)) {
    for (verb in some_verbs(pipeline$model, verbs)) {
      y <- if (verb %in% names(two_table_makers)) {
        second <- random_pipeline(sources, one_of(c(0, 0, 1, 2)), is_large, pipeline$model)
        with_verb(second, "ungroup")
      }
      pipeline <- with_verb(pipeline, verb, y)
      if (sum(pipeline$verbs %in% verbs) >= size) {
        return(pipeline)
      }
    }
  }
  pipeline
}

# A step is left out if dplyr refuses it or its result is large, and most often if that is tiny.
with_verb <- function(pipeline, verb, y = NULL) {
  model <- NULL
  try(silent = TRUE, {
    step <- do.call(step_makers[[verb]], c(list(pipeline$model), if (!is.null(y)) list(y$model)))
    step["y"] <- list(y)
    model <- follow_step(pipeline$model, step, y$model)
  })
  if (is.null(model) || length(visible_names(model)) == 0L) {
    return(pipeline)
  }
  rows <- nrow(model$rows)
  if (rows > 150L || (rows < min(3L, nrow(pipeline$model$rows)) && toss(0.8))) {
    return(pipeline)
  }
  list(
    source = pipeline$source, steps = c(pipeline$steps, list(step)), model = model,
    verbs = c(pipeline$verbs, verb)
  )
}

lazy_of <- function(pipeline, sources) {
  add_step <- function(lazy, step) {
    sources[["."]] <- list(lazy = lazy)
    run_code(step$code, lazy, if (!is.null(step$y)) lazy_of(step$y, sources))
  }
  Reduce(add_step, pipeline$steps, sources[[pipeline$source]]$lazy)
}

pipeline_text <- function(pipeline) {
  said <- function(step) {
    c(deparse1(step$code), if (!is.null(step$y)) paste("  y:", pipeline_text(step$y)))
  }
  c(pipeline$source, unlist(lapply(pipeline$steps, said)))
}

# Settings for three runs: two on the strategy that the layout allows, and one that must sort.
random_settings <- function(is_large) {
  spills <- sample(c(TRUE, FALSE, toss()))
  lapply(1:3, function(at) {
    list(
      strategy = if (at == 3L) "bucket", threads = one_of(1:4),
      batch_rows = one_of(c(1, 2, 3, 7, 7, 16, 8192, 8192)),
      memory = if (spills[[at]]) one_of(c(2000, 8000, 3e4)),
      large_rows = if (is_large) 0 else 4e6
    )
  })
}

# How two tables differ, or `NULL`.
table_difference <- function(actual, expected, in_order = TRUE) {
  plain <- function(table) {
    columns <- vctrs::new_data_frame(lapply(table, unname), n = nrow(table))
    if (!in_order) columns <- vctrs::vec_slice(columns, order(key_places(columns, names(columns))))
    list(groups = group_vars(table), columns = as.list(columns))
  }
  if (identical(plain(actual), plain(expected))) {
    return(NULL)
  }
  if (in_order && is.null(table_difference(actual, expected, FALSE))) {
    return("The rows are in another order.")
  }
  details <- suppressWarnings(all.equal(plain(actual), plain(expected)))
  c("The rows differ.", head(setdiff(details, TRUE), 2))
}

# How keyplyr departs from the model under any of the settings, or `NULL`.
pipeline_fault <- function(pipeline, model, sources, settings) {
  setting <- NULL
  compare <- function() {
    lazy <- lazy_of(pipeline, sources)
    expected <- model_result(model)
    in_order <- model$is_promised
    for (at in seq_along(settings)) {
      setting <<- settings[[at]]
      actual <- rlang::inject(with_engine(quietly(collect(lazy)), !!!Filter(length, setting)))
      fault <- table_difference(actual, expected, in_order)
      if (!is.null(fault)) {
        return(c(fault, if (at > 1L) "The first settings gave the right answer."))
      }
      # An order that isn't promised must still be the same on every run.
      expected <- actual
      in_order <- TRUE
    }
  }
  fault <- tryCatch(compare(), error = conditionMessage)
  if (!is.null(fault)) c(fault, deparse1(unlist(setting)))
}

# The pipeline without each step that the fault doesn't need, and that fault, as text.
shrunk_fault <- function(pipeline, sources, settings, is_large) {
  fault_of <- function(pipeline) {
    model <- tryCatch(model_of(pipeline, sources, is_large), error = function(error) NULL)
    if (!is.null(model)) pipeline_fault(pipeline, model, sources, settings)
  }
  # A step that is left out may be one that keyplyr needs, and then the fault is another.
  is_mismatch <- function(fault) isTRUE(startsWith(as.character(fault[1]), "The rows"))
  fault <- fault_of(pipeline)
  for (at in rev(seq_along(pipeline$steps))) {
    shorter <- pipeline
    shorter$steps[[at]] <- NULL
    found <- fault_of(shorter)
    if (identical(found[1], fault[1]) || (is_mismatch(found) && is_mismatch(fault))) {
      pipeline <- shorter
      fault <- found
    }
  }
  c(pipeline_text(pipeline), fault %||% "The fault did not come again.")
}

# Runs the pipelines of these seeds. Gives the `faults` as text, and the `verbs` that were used.
# A hundred seeds share their files. It stops at `most_faults`.
run_pipelines <- function(seeds, most_faults = 20) {
  withr::local_collate("C")
  withr::local_preserve_seed()
  faults <- verbs <- character()
  run_block <- function(seeds) {
    sources <- random_sources(seeds[[1]] %/% 100)
    for (seed in seeds) {
      if (length(faults) == most_faults) break
      set.seed(seed)
      is_large <- toss(0.4)
      pipeline <- random_pipeline(sources, one_of(2:6), is_large)
      settings <- random_settings(is_large)
      verbs <<- union(verbs, pipeline$verbs)
      if (!is.null(pipeline_fault(pipeline, pipeline$model, sources, settings))) {
        text <- c(paste("Seed", seed), shrunk_fault(pipeline, sources, settings, is_large))
        faults <<- c(faults, paste(text, collapse = "\n  "))
      }
    }
  }
  lapply(split(seeds, seeds %/% 100), run_block)
  list(faults = faults, verbs = verbs)
}
