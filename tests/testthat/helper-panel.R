# Seeded panels, and the layouts in which files hold them.

with_missing <- function(x, share = 0.1) {
  x[stats::runif(length(x)) < share] <- NA
  x
}

# Keys of very different sizes, with missing keys, times and values, and ties.
random_panel <- function(seed, rows = 60) {
  withr::local_seed(seed)
  pick <- function(values, ...) with_missing(sample(values, rows, replace = TRUE, ...))
  ids <- c("", "a", "B", "twelve bytes", "twelve bytes+", "a much longer identifier", "\u00e9")
  tibble::tibble(
    id = pick(ids, prob = c(1, 12, 2, 3, 3, 5, 0.5)),
    t = as.Date("1969-12-20") + pick(0:24),
    x = pick(c(-2.5, 0, 0.1, 1, 7, 1e3, NaN, Inf), prob = c(rep(5, 6), 1, 1)),
    i = pick(-3:9),
    e = pick(c("acme", "zenith", "an employer with a long name")),
    b = pick(c(TRUE, FALSE))
  )
}

# Writes each data frame as a file, with arrow, and scans the folder.
write_files <- function(files, row_group_rows = 4, ..., env = parent.frame()) {
  need("arrow")
  folder <- withr::local_tempdir(.local_envir = env)
  for (at in seq_along(files)) {
    path <- file.path(folder, sprintf("part-%d.parquet", at))
    arrow::write_parquet(files[[at]], path, chunk_size = row_group_rows, ...)
  }
  scan_parquet(folder)
}

# Three files that cut through keys, and an empty one.
cut_into_files <- function(data) {
  files <- unname(split(data, sort(rep_len(1:3, nrow(data)))))
  append(files, list(data[0, ]), after = 1)
}

# The same rows in each layout: the `data` in input order, its `lazy` table and its `strategy`.
panel_layouts <- function(data, keys = "id", env = parent.frame()) {
  by_key <- function(rows, ...) arrange(rows, pick(all_of(keys)), ...)
  layout <- function(files, strategy, ...) {
    list(data = bind_rows(files), lazy = write_files(files, ..., env = env), strategy = strategy)
  }
  list(
    sorted = layout(cut_into_files(by_key(data, t)), "stream"),
    together = layout(cut_into_files(by_key(data)), "stream", write_statistics = FALSE),
    periodic = layout(lapply(split(data, seq_len(nrow(data)) %% 3), by_key), "merge"),
    shuffled = layout(cut_into_files(data), "bucket", row_group_rows = 15),
    in_memory = list(data = data, lazy = as_keyplyr(data), strategy = "bucket")
  )
}

# Checks `verb`, which gets a table grouped by `keys` and in the order of `t`, on every layout.
expect_per_key <- function(layouts, verb, reference = verb, keys = "id", variants = NULL) {
  grouped <- function(rows) group_by(rows, pick(all_of(keys)))
  for (at in seq_along(layouts)) {
    layout <- layouts[[at]]
    expect_like_dplyr(
      layout$data,
      function(rows) verb(window_order(grouped(rows), t)),
      function(rows) reference(arrange(grouped(rows), t, .by_group = TRUE)),
      lazy = layout$lazy, variants = variants %||% engine_variants
    )
    testthat::expect_identical(last_run()$strategy[[1]], layout$strategy)
  }
}
