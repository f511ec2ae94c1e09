# Deliveries of pay, pipelines over them, and histories of changes, for `refresh_parquet()`.

# A month's pay: a few rows for most people, with ties in `day` and some missing values.
pay_month <- function(month, people = 6L, part = month) {
  id <- sort(sample(c(seq_len(people), NA), 2L * people, TRUE), na.last = TRUE)
  some <- function(values) sample(values, length(id), TRUE)
  tibble::new_tibble(list(
    id = c(sprintf("p%03d", seq_len(people)))[id], job = some(1:2),
    day = as.Date(sprintf("%d-%02d-01", 2021 + (month - 1) %/% 12, (month - 1) %% 12 + 1)) +
      some(c(0, 6, 13, 27)),
    pay = some(c(NA, 1:12 / 4, -2.5)), part = rep(as.integer(part), length(id))
  ))
}

month_file <- function(folder, part, type = "parquet") {
  file.path(folder, paste0("pay-", part, ".", type))
}

write_month <- function(rows, folder, part = rows$part[[1]], type = "parquet") {
  path <- month_file(folder, part, type)
  if (type == "csv") {
    utils::write.csv(rows, path, row.names = FALSE)
  } else {
    sink_parquet(as_keyplyr(rows), path, overwrite = TRUE)
  }
}

# A folder of months, and the path for a result beside it. Later months are seeded too.
local_months <- function(months, ..., env = parent.frame()) {
  withr::local_seed(1, .local_envir = env)
  root <- withr::local_tempdir(.local_envir = env)
  dir.create(file.path(root, "pay"))
  lapply(months, function(month) write_month(pay_month(month, ...), file.path(root, "pay")))
  list(pay = file.path(root, "pay"), result = file.path(root, "result"))
}

in_time <- function(x, ...) window_order(group_by(x, ...), .data$day, .ties = "input")

running_pay <- function(x) {
  mutate(in_time(x, .data$id), before = lag(.data$pay), total = cumsum(coalesce(.data$pay, 0)))
}

# Refreshes, and expects the mode and the rows of a rebuild. Gives what `last_run()` said.
expect_refresh <- function(x, path, mode, reason = NULL, ...) {
  result <- refresh_parquet(x, path, ...)
  run <- last_run()
  testthat::expect_identical(run$refresh, mode, info = run$refresh_reason)
  if (!is.null(reason)) testthat::expect_match(run$refresh_reason, reason)
  testthat::expect_equal(collect(result), collect(ungroup(x)), tolerance = 1e-12)
  invisible(run)
}

# Steps on `x` that keep `id`, `job`, `day` and `pay`. `by_key()` groups and orders it.
refresh_steps <- alist(
  mutate(x, pay = pay * 2, half = job / 2),
  filter(x, !pay %in% 1),
  left_join(x, data.frame(job = c(1L, 1L, 3L), rate = 1:3), "job", suffix = c("_", "")) |>
    mutate(pay = pay + coalesce(rate, 0L), rate = NULL),
  inner_join(x, data.frame(job = c(2, 1)), "job"),
  anti_join(x, data.frame(id = "p002"), "id"),
  mutate(by_key(x), before = lag(pay), earlier = lag(day, 2)),
  mutate(by_key(x), pay = cumsum(coalesce(pay, 0)), jobs = cumsum(job), place = row_number()),
  mutate(by_key(x), pay = lag(cumsum(coalesce(lag(pay), 1)), 2, default = 0)),
  mutate(
    by_key(x),
    pay = purrr::accumulate(coalesce(pay, 0), \(s, x) if (x > s) x else s / 2), back = lag(pay, 3),
    due = head(purrr::accumulate2(day, job, \(s, d, n) max(s, d) + 9L * n, .init = day[1]), -1)
  ),
  mutate(by_key(x), most = cummax(pay), usual = cummean(job), ever = cumany(pay > 2)),
  mutate(by_key(x), grown = cumprod(coalesce(pay, 1) / 2), times = cumprod(job)),
  mutate(window_frame(by_key(x), -Inf, 0), spread = var(pay, na.rm = TRUE)),
  mutate(by_key(x), gain = pay - first(pay), run = consecutive_id(job)),
  mutate(window_frame(by_key(x), -2, 0), near = mean(pay, na.rm = TRUE), kinds = n_distinct(job)),
  mutate(
    window_frame(by_key(x), -Inf, 0),
    all = sum(pay, na.rm = TRUE), least = min(job, na.rm = TRUE), known = first(pay, na_rm = TRUE)
  ),
  mutate(window_range(by_key(x), -45, 0), lately = sum(pay, na.rm = TRUE), count = n()),
  mutate(window_range(by_key(x), -Inf, 0), count = n(), back = lag_time(pay, 31)),
  mutate(x, before = lag(pay), place = row_number(), .by = id),
  tidyr::fill(by_key(x), pay),
  select(switches(by_key(x), pay, max_gap = 40), !starts_with("prev_")),
  washout(by_key(x), 20),
  washout(by_key(x), 10, since = "any"),
  mutate(window_range(by_key(x), lubridate::period(-1, "month"), 0), count = n()),
  distinct(x, id, job, pay, .keep_all = TRUE),
  slice_head(by_key(x), n = 3),
  summarise(
    mutate(x, day = lubridate::floor_date(day, "month")),
    pay = sum(pay, na.rm = TRUE), .by = c(id, job, day)
  ),
  asof_join(
    x, select(filter(pay, job == 2), id, day, other = pay), join_by(id, closest(day > day))
  ) |>
    transmute(id, job, day, pay = pay + coalesce(other, 0)),
  asof_join(x, select(pay, id, day, other = job), join_by(id, closest(day >= day))) |>
    transmute(id, job, day, pay = pay + other),
  asof_join(
    x, data.frame(job = 1L, since = as.Date("2021-02-10") + 0:3 * 40, index = 1:4),
    join_by(job, closest(day >= since))
  ) |>
    transmute(id, job, day, pay = pay + coalesce(index, 0L))
)

# After these a new month may be late, or late rows may be everyone's concern.
loose_steps <- alist(
  arrange(x, desc(pay)),
  arrange(x, job),
  mutate(in_time(x, job), before = lag(pay)),
  mutate(in_time(x), place = row_number()),
  slice_max(x, pay, n = 2, by = id),
  filter(by_key(x), !is.na(lead(day))),
  mutate(x, day = if_else(pay %in% 3, NA, day))
)

refresh_endings <- alist(
  x, x, x, x,
  select(x, !id),
  arrange(x, day, id),
  arrange(x, desc(pay), id),
  summarise(x, n = n(), total = sum(pay, na.rm = TRUE), usual = mean(pay), .by = id),
  summarise(x, spread = sd(pay, na.rm = TRUE), since = min(day), jobs = n_distinct(job), .by = id),
  summarise(
    x,
    grown = prod(pay / 2, na.rm = TRUE), link = cor(pay, job, use = "na.or.complete"), .by = id
  ),
  summarise(by_key(x), start = first(pay), end = last(pay, na_rm = TRUE), .groups = "drop"),
  summarise(by_key(x), level = Reduce(\(s, x) s / 2 + x, job, 0), .groups = "drop"),
  count(count(x, id), n, sort = TRUE, name = "people"),
  summarise(x, main = sum(pay[job == 1]), since = min(day[job == 2]), .by = id),
  spells(by_key(x), job, max_gap = 20, summarise = list(pay = sum(pay))),
  spells(by_key(mutate(x, until = day + 30 * job)), max_gap = 5, end = until)
)

# These mix people together, so one person's rows can't be run again alone.
pooled_endings <- alist(
  summarise(x, people = n_distinct(id, na.rm = TRUE), .by = day),
  summarise(x, total = sum(pay), spread = var(pay), people = n_distinct(id), any = any(pay > 2)),
  summarise(x, times = prod(job), link = cor(job, as.numeric(day)), both = cov(pay, job)),
  mutate(count(x, day), later = lead(n), share = n / sum(n)),
  arrange(x, day),
  arrange(x, desc(pay), job)
)

# Whether these steps leave the monthly summary's rows of different people in the order in which
# they first appeared. That is lost for a person who is late for an earlier step, and is run again.
mixes_first_rows <- function(steps) {
  last <- function(pattern) max(0L, grep(pattern, steps))
  last("floor_date") > 1L &&
    last("distinct\\(x, id|join_by\\(job") > last("by_key|by = |join_by\\(id|arrange|count\\(")
}

# A pipeline, as a function of a scan, and whether every new month is to be an increment.
random_refresh_pipeline <- function() {
  is_loose <- stats::runif(1) < 0.25
  chosen <- c(sample(refresh_steps, sample(0:3, 1)), if (is_loose) sample(loose_steps, 1))
  is_pooled <- stats::runif(1) < 0.25
  chosen <- c(sample(chosen), sample(if (is_pooled) pooled_endings else refresh_endings, 1))
  keys <- sample(list("id", c("id", "job")), length(chosen), TRUE)
  build <- function(pay) {
    x <- pay
    for (at in seq_along(chosen)) {
      by_key <- function(x) in_time(x, !!!rlang::syms(keys[[at]]))
      x <- window_order(window_frame(ungroup(eval(chosen[[at]]))))
    }
    x
  }
  label <- paste0(vapply(chosen, deparse1, ""), "  # ", vapply(keys, toString, ""), collapse = "\n")
  # With no window order, a person's rows are then seen by job, and a new month is not last.
  is_loose <- is_loose || grepl("(summarise|slice_head)\\(.*row_number\\(\\), .by = id", label)
  # `distinct()` puts the rows back in the input's order, where one person's can't be replaced.
  is_pooled <- is_pooled || grepl("asof_join.*\\bdistinct\\(", label)
  is_pooled <- is_pooled || mixes_first_rows(vapply(chosen, deparse1, ""))
  list(build = build, is_loose = is_loose, is_pooled = is_pooled, label = label)
}

# Ways to deliver, correct and withdraw a numbered part, in a folder or a clustered table.
delivery_place <- function(type, path) {
  if (type != "clustered") {
    dir.create(path)
    types <- c(id = "character", job = "integer", day = "date", pay = "double")
    return(list(
      scan = function() if (type == "csv") scan_csv(path, types) else scan_parquet(path),
      put = function(rows, part) write_month(rows, path, part, type),
      remove = function(part) unlink(month_file(path, part, type)),
      rename = function(from, to) {
        file.rename(month_file(path, from, type), month_file(path, to, type))
      }
    ))
  }
  by <- sample(list("id", c("id", "day")), 1)[[1]]
  put <- function(rows, part) {
    if (!dir.exists(path)) {
      cluster_parquet(rows, path, by = all_of(by))
    } else if (part %in% pull(scan_parquet(path), "part")) {
      append_parquet(rows, path, replace = .data$part == !!part)
    } else {
      append_parquet(rows, path)
    }
  }
  list(scan = function() scan_parquet(path), put = put, remove = function(part) {
    delete_rows(path, .data$part == !!part)
  })
}

put_month <- function(history, at) {
  part <- history$parts[[at]]
  history$place$put(pay_month(history$months[[at]], part = part), part)
}

# Makes a change, and gives the modes that a refresh may then report. `history` has the `place`,
# its `parts` and their `months`, and whether the refresh `has_previous` checkpoint.
apply_change <- function(change, history) {
  place <- history$place
  last <- length(history$parts)
  at <- if (stats::runif(1) < 0.6) last else sample(last, 1)
  add <- function(rows, month) {
    part <- max(history$parts, history$highest) + 10L
    place$put(mutate(rows, part = !!part), part)
    history$highest <- part
    if (nrow(rows) > 0L) history$parts <- c(history$parts, part)
    if (nrow(rows) > 0L) history$months <- c(history$months, month)
  }
  month <- max(history$months)
  again <- c("keys", if (at < last || !history$has_previous) "full")
  history$has_previous <- change %in% c("new", "empty", "none") &&
    (change == "new" || history$has_previous) && !history$is_merged
  switch(change,
    new = add(pay_month(month + 1L), month + 1L),
    late = add(pay_month(sample(month, 1))[1, ], month),
    empty = add(pay_month(1)[0, ]),
    corrected = put_month(history, at),
    removed = {
      place$remove(history$parts[[at]])
      history$parts <- history$parts[-at]
      history$months <- history$months[-at]
    },
    renamed = place$rename(history$parts[[at]], history$parts[[at]] <- history$parts[[at]] + 1L),
    moved = {
      place$rename(history$parts[[1]], history$highest <- history$highest + 10L)
      history$parts <- c(history$parts[-1], history$highest)
      history$months <- c(history$months[-1], history$months[[1]])
    },
    widened = add(mutate(pay_month(month + 1L), "extra{history$highest}" := 1), month + 1L),
    reclustered = recluster(history$path)
  )
  history$is_merged <- history$is_merged || change == "reclustered"
  switch(change,
    new = "increment", late = c("increment", "keys"), corrected = , removed = again,
    moved = c("keys", "full"), widened = "full", "current"
  )
}

possible_change <- function(change, history) {
  if (change %in% c("removed", "moved") && length(history$parts) < 2L) "new" else change
}

# Makes a few changes with no refresh between them. Sometimes an argument of the refresh changes
# too, so that a full run meets what earlier runs left.
apply_several <- function(kinds, history) {
  for (change in sample(names(kinds), 3L, TRUE, sqrt(kinds))) {
    apply_change(possible_change(change, history), history)
  }
  if (stats::runif(1) < 0.25) {
    history$compression <- "uncompressed"
    return("full")
  }
  c("current", "increment", "keys", "full")
}

# Whether the CSV files have begun or ceased to show a decimal mark, which changes how all are read.
has_new_mark <- function(history) {
  lines <- unlist(lapply(list.files(history$path, full.names = TRUE), readLines))
  had_mark <- history$has_mark
  history$has_mark <- any(grepl(".", lines, fixed = TRUE))
  !identical(history$has_mark, had_mark)
}

# Applies a random history to a random pipeline. Gives each mode, or else says what went wrong.
try_history <- function(seed, changes = 4L) {
  withr::local_seed(seed)
  internal <- sample(list(list(), list(batch_rows = 1), list(batch_rows = 3, memory = 2000)), 1)
  withr::local_options(keyplyr.internal = internal[[1]], keyplyr.threads = sample(2, 1))
  root <- withr::local_tempdir()
  type <- sample(c("parquet", "csv", "clustered"), 1, prob = c(3, 1, 1))
  pipeline <- random_refresh_pipeline()
  history <- rlang::env(path = file.path(root, "pay"), months = seq_len(sample(5, 1)))
  history$place <- delivery_place(type, history$path)
  history$parts <- 10L * history$months
  history$highest <- max(history$parts)
  history$has_previous <- length(history$months) > 1L
  history$is_merged <- FALSE
  history$compression <- "snappy"
  lapply(seq_along(history$parts), put_month, history = history)
  kinds <- c(
    new = 8, late = 3, corrected = 3, removed = 2, none = 1, if (type != "csv") c(empty = 1),
    if (type == "clustered") c(reclustered = 2) else c(renamed = 1, moved = 1, widened = 0.5)
  )
  modes <- character()
  for (change in c("first", sample(names(kinds), changes, TRUE, kinds), "several")) {
    change <- possible_change(change, history)
    allowed <- switch(change,
      first = "full",
      several = apply_several(kinds, history),
      apply_change(change, history)
    )
    x <- pipeline$build(history$place$scan())
    may_rebuild <- change == "late" && (history$is_merged || pipeline$is_pooled)
    if (may_rebuild || pipeline$is_loose && !identical(allowed, "current")) {
      allowed <- c(allowed, "keys", "full")
    }
    if (type == "csv" && has_new_mark(history)) {
      allowed <- c(allowed, "full")
    }
    result <- refresh_parquet(x, file.path(root, "result"), compression = history$compression)
    run <- last_run()
    modes <- c(modes, stats::setNames(run$refresh, change))
    # A file has no infinite date, which is the earliest of none.
    rebuilt <- collect(x)
    for (name in names(Filter(lubridate::is.Date, rebuilt))) {
      rebuilt[[name]][is.infinite(rebuilt[[name]])] <- NA
    }
    agrees <- all.equal(collect(result), rebuilt, tolerance = 1e-10)
    gave_up <- grepl("failed|resumed", run$refresh_reason)
    if (!isTRUE(agrees) || !run$refresh %in% allowed || gave_up) {
      story <- toString(paste(names(modes), modes))
      return(list(fault = paste(
        c(paste("Seed", seed, "on", type), pipeline$label, story, run$refresh_reason, agrees),
        collapse = "\n"
      )))
    }
  }
  list(modes = modes)
}
