# What a pipeline must give: dplyr runs each step, and the rules here say in which order.
#
# A model is a list:
# * `rows`: a tibble, with hidden ranks. `.seen` is the order in which dplyr would have the rows,
#   `.whole` that in which an ungrouped step sees them, `.out` that in which they come out, and
#   `.at` the window order, while there is one.
# * `groups`: the names of the keys.
# * `is_promised`: whether `.out` is promised, or only the set of rows.
# * `sees_out`: whether `.out` stands in for `.whole`, as it does after a grouped `window_order()`.
# * `is_arranged`: whether an `arrange()` has come since the last `window_order()`.
# * `was_arranged`: whether one has come at all, so that `head()` takes dplyr's rows.
# * `has_first_rows`: whether `.seen` rests on where the groups of a `.by` summary first appeared.
# * `is_large`: whether joins treat their sides as large.
# * `lead`: the first column of the last sort or key, which the next steps favour.

order_ranks <- c(".seen", ".whole", ".out")

new_model <- function(rows, is_large = FALSE) {
  rows[order_ranks] <- list(seq_len(nrow(rows)))
  list(rows = rows, groups = character(), is_promised = TRUE, sees_out = FALSE, is_large = is_large)
}

visible_names <- function(model) {
  names <- names(model$rows)
  names[!startsWith(names, ".")]
}

has_window_order <- function(model) {
  !is.null(model$rows[[".at"]])
}

model_result <- function(model) {
  rows <- vctrs::vec_slice(model$rows[visible_names(model)], order(model$rows$.out))
  grouped_df(rows, model$groups)
}

# Ranks that are 1, 2, ... in the order of these vectors, and then of the rows.
places <- function(...) {
  order(order(...))
}

key_places <- function(rows, keys, ...) {
  places(vctrs::vec_rank(rows[keys], ties = "dense", nan_distinct = TRUE), ...)
}

whole_order <- function(model) {
  stopifnot(model$is_promised || !model$sees_out)
  if (model$sees_out) model$rows$.out else model$rows$.whole
}

# The model with its rows as a step on `keys` sees them.
as_seen <- function(model, keys) {
  place <- if (length(keys) == 0L) whole_order(model) else model$rows$.seen
  at <- model$rows[[".at"]]
  model$rows <- vctrs::vec_slice(model$rows, if (is.null(at)) order(place) else order(at, place))
  model
}

in_dplyr_order <- function(model) {
  model$rows <- vctrs::vec_slice(model$rows, order(model$rows$.seen))
  model
}

run_code <- function(code, rows, y = NULL) {
  suppressMessages(suppressWarnings(eval(code, list(. = rows, y = y))))
}

by_dplyr <- function(model, code, y = NULL) {
  rows <- run_code(code, grouped_df(model$rows, model$groups), y)
  model$groups <- group_vars(rows)
  model$rows <- tibble::new_tibble(vctrs::vec_data(rows), nrow = nrow(rows))
  model
}

# Each row's dense rank in dplyr's `arrange()` by these terms, where NaN and NA tie.
sort_ranks <- function(rows, terms) {
  rows <- rows[all.vars(rlang::call2("c", !!!terms))]
  values <- vctrs::new_data_frame(lapply(rows, function(x) replace(x, is.na(unclass(x)), NA)))
  vctrs::vec_match(values, arrange(vctrs::vec_unique(values), !!!terms))
}

# A stable sort of what later steps see.
sorted_by <- function(model, ranks) {
  model$rows$.whole <- places(ranks, whole_order(model))
  model$rows$.seen <- places(ranks, model$rows$.seen)
  model$sees_out <- FALSE
  model
}

# After a step that may repeat or add rows, whose ranks are then tied or missing.
renumbered <- function(model) {
  model$rows[order_ranks] <- lapply(model$rows[order_ranks], places)
  model
}

# The rows come out by key, and then as they lie. With no key and no window order, that is
# promised only if it is no change. With keys alone, a summary's groups may lie in either order.
out_by_key <- function(model, keys) {
  is_ordered <- has_window_order(model)
  is_sorted <- length(keys) > 0L || is_ordered
  model$is_promised <- is_sorted || (model$is_promised && !is.unsorted(model$rows$.out))
  model$is_promised <- model$is_promised && (is_ordered || !isTRUE(model$has_first_rows))
  model$sees_out <- model$sees_out || (is_ordered && length(keys) > 0L)
  model$rows$.out <- key_places(model$rows, keys)
  model
}

# Each takes a model, a step, the step's keys and the model of its second table.
order_rules <- list(
  by_row = function(model, step, keys, y) {
    renumbered(by_dplyr(in_dplyr_order(model), step$reference))
  },
  group_by = function(model, step, keys, y) {
    model$groups <- all.vars(step$code)[-1]
    model
  },
  ungroup = function(model, step, keys, y) {
    model$groups <- character()
    model$rows$.at <- NULL
    model
  },
  window_order = function(model, step, keys, y) {
    model$rows$.at <- sort_ranks(model$rows, as.list(step$code)[-(1:2)])
    model <- sorted_by(model, model$rows$.at)
    model[c("sees_out", "is_arranged")] <- list(length(keys) > 0L, FALSE)
    model
  },
  arrange = function(model, step, keys, y) {
    ranks <- sort_ranks(model$rows, as.list(step$code)[-(1:2)])
    model <- sorted_by(model, ranks)
    model$rows$.out <- model$rows$.whole
    if (has_window_order(model)) {
      model$rows$.at <- dense_rank(vctrs::data_frame(ranks = ranks, at = model$rows$.at))
    }
    model[c("is_promised", "is_arranged", "was_arranged")] <- list(TRUE)
    model
  },
  head = function(model, step, keys, y) {
    if (isTRUE(model$was_arranged)) {
      model$rows$.out <- model$rows$.whole
      model$is_promised <- TRUE
    }
    stopifnot(model$is_promised)
    model$rows <- vctrs::vec_slice(model$rows, order(model$rows$.out))
    by_dplyr(model, step$reference)
  },
  window = function(model, step, keys, y) {
    out_by_key(by_dplyr(as_seen(model, keys), step$reference), keys)
  },
  slice = function(model, step, keys, y) {
    model <- by_dplyr(as_seen(model, keys), step$reference)
    as_they_lie <- seq_len(nrow(model$rows))
    if (length(keys) > 0L) {
      model$rows$.seen <- as_they_lie
    } else if (!is.null(step$rank)) {
      model$rows$.seen <- places(sort_ranks(model$rows, list(step$rank)), model$rows$.seen)
      model$sees_out <- FALSE
    }
    model$rows$.whole <- as_they_lie
    out_by_key(renumbered(model), keys)
  },
  summary = function(model, step, keys, y) {
    before <- in_dplyr_order(model)$rows[step$by]
    model <- by_dplyr(as_seen(model, keys), step$reference)
    model$rows[order_ranks] <- list(key_places(model$rows, step$by))
    if (!is.null(step$by)) {
      first <- vctrs::vec_match(model$rows[step$by], before)
      model$rows[c(".seen", ".whole")] <- list(places(first))
    }
    model[c("is_promised", "sees_out", "has_first_rows")] <- list(TRUE, FALSE, !is.null(step$by))
    model
  },
  overlay = function(model, step, keys, y) {
    model <- by_dplyr(as_seen(model, keys), step$reference)
    model$rows[order_ranks] <- list(seq_len(nrow(model$rows)))
    model[c("is_promised", "sees_out", "has_first_rows")] <- list(TRUE, FALSE, FALSE)
    model
  },
  distinct = function(model, step, keys, y) {
    # Within groups it keeps the row that dplyr does, even if a slice has undone the window order.
    model <- if (length(keys) > 0L) in_dplyr_order(model) else as_seen(model, keys)
    was_in_order <- !is.unsorted(model$rows$.out)
    kept <- by_dplyr(model, rlang::call_modify(step$reference, .keep_all = TRUE))$rows
    model <- by_dplyr(model, step$reference)
    hidden <- names(kept)[startsWith(names(kept), ".")]
    model$rows[hidden] <- kept[hidden]
    model$is_promised <- model$is_promised && was_in_order
    model
  },
  join = function(model, step, keys, y) {
    y <- in_dplyr_order(y)
    model <- by_dplyr(in_dplyr_order(model), step$reference, y$rows[visible_names(y)])
    model <- renumbered(model)
    model$is_promised <- model$is_promised && !model$is_large && y$is_promised &&
      !is.unsorted(y$rows$.out)
    model
  },
  asof_join = function(model, step, keys, y) {
    model <- order_rules$join(model, step, keys, y)
    model$rows$.out <- key_places(model$rows, step$keys, model$rows[[step$time]])
    model$is_promised <- TRUE
    model
  },
  # For verbs that build their rows anew, and so can't carry the ranks.
  rebuild = function(model, step, keys, y) {
    in_one_order <- function(model) {
      model <- in_dplyr_order(model)
      stopifnot(!has_window_order(model), !model$sees_out, !is.unsorted(model$rows$.whole))
      model$rows <- model$rows[visible_names(model)]
      model
    }
    model <- by_dplyr(in_one_order(model), step$reference, if (!is.null(y)) in_one_order(y)$rows)
    model$rows[order_ranks] <- list(seq_len(nrow(model$rows)))
    model$is_promised <- FALSE
    model
  },
  union = function(model, step, keys, y) {
    stopifnot(!has_window_order(model))
    model$rows$.whole <- whole_order(model)
    y$rows$.whole <- whole_order(y)
    after_x <- function(name) max(model$rows[[name]], 0L) + y$rows[[name]]
    y$rows[order_ranks] <- lapply(order_ranks, after_x)
    model$is_promised <- model$is_promised && y$is_promised
    by_dplyr(model, step$reference, y$rows)
  }
)

# A step is `code` for a lazy table, `.`, and the name of its `rule`. `reference` is the code for
# dplyr, `by` the keys that the step names itself, and `y` the pipeline that its code calls so.
new_step <- function(rule, code, reference = code, by = NULL, y = NULL, ...) {
  list(rule = rule, code = code, reference = reference, by = by, y = y, ...)
}

follow_step <- function(model, step, y = NULL) {
  keys <- c(model$groups, step[["by"]])
  model <- order_rules[[step$rule]](model, step, keys, y)
  for (flag in c("was_arranged", "has_first_rows")) {
    model[[flag]] <- isTRUE(model[[flag]]) || isTRUE(y[[flag]])
  }
  # `count(sort = TRUE)` ends in an `arrange()`.
  model$was_arranged <- model$was_arranged || isTRUE(as.list(step$code)[["sort"]])
  terms <- if (step$rule == "arrange") all.vars(step$code)[-1]
  model$lead <- c(terms, keys, model$lead)[1]
  model
}

model_of <- function(pipeline, sources, is_large) {
  source <- sources[[pipeline$source]]
  model <- source[["model"]] %||% new_model(source$rows, is_large)
  for (step in pipeline$steps) {
    sources[["."]] <- list(model = model)
    model <- follow_step(model, step, if (!is.null(step$y)) model_of(step$y, sources, is_large))
  }
  model
}
