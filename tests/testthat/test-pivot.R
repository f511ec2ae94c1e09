need("tidyr")
pivot_wider <- tidyr::pivot_wider
pivot_longer <- tidyr::pivot_longer

test_that("pivot_wider() gives tidyr's columns, names and rows", {
  wider <- function(..., empty = TRUE) expect_verb(\(rows) pivot_wider(rows, ...), empty = empty)
  wider(names_from = month, values_from = gross)
  wider(id_cols = id, names_from = month, values_from = gross, values_fill = 0, names_prefix = "m")
  wider(id_cols = id, names_from = c(firm, day), values_from = c(gross, kind), names_sort = TRUE)
  wider(
    id_cols = c(id, month), names_from = kind, values_from = c(hours, firm), names_expand = TRUE,
    names_vary = "slowest", names_glue = "{kind}.{.value}", values_fill = list(firm = "none")
  )
  wider(id_cols = c(id, month), id_expand = TRUE, names_from = firm, values_from = hours,
        values_fill = 0)
  wider(id_cols = c(), names_from = gross, values_from = day, empty = FALSE)
  wider(id_cols = id, names_from = month, values_from = month)
  expect_verb(~ pivot_wider(group_by(.x, id, month), names_from = month, values_from = gross))
})

test_that("pivot_wider() of a summary has tidyr's order, and sorts only if it must", {
  counts <- function(rows) rename(count(rows, firm, id, kind), who = id)
  wider <- function(rows, ...) pivot_wider(rows, ..., values_from = n)
  expect_verb(~ wider(filter(counts(.x), n > 0), id_cols = c(who, firm), names_from = kind))
  expect_verb(~ wider(counts(.x), id_cols = firm, names_from = kind, values_fn = sum))
  expect_verb(~ wider(counts(.x), names_from = firm))
  expect_verb(~ wider(mutate(counts(.x), who = -who), names_from = kind))
  expect_verb(~ wider(arrange(counts(.x), desc(who)), names_from = kind))
  layouts <- panel_layouts(mutate(wages(), t = day))
  collect(wider(count(layouts$periodic$lazy, id, month), names_from = month))
  expect_identical(last_run()$strategy, "merge")
})

test_that("pivot_wider() combines a cell's rows as asked, and otherwise fails", {
  wider <- function(...) {
    expect_verb(\(rows) pivot_wider(rows, id_cols = firm, names_from = kind, ...), empty = FALSE)
  }
  wider(values_from = c(gross, hours), values_fn = sum, values_fill = 0)
  wider(values_from = gross, values_fn = ~ mean(.x, na.rm = TRUE), unused_fn = list(day = max))
  wider(values_from = id, values_fn = max, id_expand = TRUE, unused_fn = list(day = dplyr::last))
  wider(values_from = c(id, day), values_fn = list(id = ~ paste(.x, collapse = ";"), day = length))
  lazy <- as_keyplyr(wages())
  twice <- function(...) collect(pivot_wider(lazy, id_cols = firm, names_from = kind, ...))
  expect_error(twice(values_from = gross), "values_fn", class = "keyplyr_error_value")
  expect_error(
    twice(values_from = c(gross, hours), values_fn = list(gross = sum)),
    class = "keyplyr_error_value"
  )
  expect_error(twice(values_from = gross, values_fn = list), class = "keyplyr_error_unsupported")
  expect_error(twice(values_from = gross, values_fil = 0, x = 1), class = "keyplyr_error_argument")
})

test_that("a pivot of many columns has tidyr's cells and order", {
  withr::local_seed(1)
  long <- tidyr::expand_grid(id = c(NA, 1:11), name = c(NA, NaN, 1:18), part = c("a", NA)) |>
    slice_sample(prop = 0.6) |>
    mutate(value = with_missing(row_number()), text = paste("a value too long for a view", value))
  wider <- function(rows, ...) {
    pivot_wider(rows, names_from = c(name, part), values_from = c(value, text), ...)
  }
  expect_verb(~ wider(.x, values_fill = list(text = "none")), long)
  expect_verb(~ select(filter(wider(.x), id > 3), text_7_a, value_NaN_NA), long, empty = FALSE)
  expect_verb(~ mutate(wider(arrange(.x, desc(value))), i = row_number()), long, empty = FALSE)
  expect_verb(~ pivot_longer(wider(.x), !id, names_to = c(".value", "cell"),
                             names_pattern = "(.*?)_(.*)"), long, empty = FALSE)
  twice <- wider(as_keyplyr(long[c(seq_len(nrow(long)), 5), ]))
  expect_error(collect(twice), "values_fn", class = "keyplyr_error_value")
})

test_that("pivot_wider() takes its names from a column of any type", {
  rows <- mutate(
    wages(), time = as.POSIXct(day) + 0.25, span = day - min(day), clock = hms::hms(month),
    long = bit64::as.integer64(month) + 2L^bit64::as.integer64(60), flag = hours > 4L
  )
  for (from in c("day", "time", "span", "clock", "long", "flag")) {
    expect_verb(
      ~ pivot_wider(.x, id_cols = hours, names_from = all_of(from), values_from = id), rows,
      empty = FALSE
    )
  }
})

test_that("pivot_wider() refuses too many columns, and names that clash", {
  many <- as_keyplyr(tibble(name = 1:2001, value = 1, a = 1:2001 %% 50L, b = 1:2001 %/% 50L))
  expect_error(pivot_wider(many), "2,000", class = "keyplyr_error_limit")
  expect_error(
    pivot_wider(head(many, 1990), names_from = c(a, b), values_from = c(name, value)),
    class = "keyplyr_error_limit"
  )
  clash <- as_keyplyr(tibble(id = 1, name = "id", value = 2))
  expect_error(pivot_wider(clash), class = "keyplyr_error_column")
  expect_named(collect(pivot_wider(clash, names_repair = "unique_quiet")), c("id...1", "id...2"))
})

test_that("pivot_longer() gives tidyr's columns, types and rows", {
  longer <- function(...) expect_verb(\(rows) pivot_longer(rows, ...))
  longer(c(gross, hours))
  longer(c(gross, hours), cols_vary = "slowest", values_drop_na = TRUE, names_to = NULL)
  longer(c(firm, kind), names_to = "what", names_ptypes = list(what = factor(c("kind", "firm"))))
  longer(c(id, firm, day), values_transform = as.character, names_prefix = "[if]")
  longer(c(id, month), values_ptypes = list(value = double()))
  expect_verb(~ pivot_longer(group_by(.x, id, month), c(month, hours)))
  wide <- tibble(id = 1:3, pay_1 = c(1, NA, 3), pay_2 = 4:6, job_1 = c("a", NA, "c"), job_3 = NA)
  longer <- function(...) expect_verb(\(rows) pivot_longer(rows, !id, ...), wide, empty = FALSE)
  longer(names_to = c(".value", "wave"), names_sep = "_", names_transform = list(wave = as.integer))
  longer(names_to = c(".value", NA), names_pattern = "(.*)_(.)", values_drop_na = TRUE)
  expect_error(pivot_longer(as_keyplyr(wide), !id), class = "keyplyr_error_type")
  expect_error(pivot_longer(as_keyplyr(wide), c()), class = "keyplyr_error_column")
})

test_that("the pivots chain with windows on every layout", {
  for (layout in panel_layouts(random_panel(21, 40))[c("sorted", "periodic", "shuffled")]) {
    expect_like_dplyr(layout$data, lazy = layout$lazy, variants = engine_variants[3], \(rows) {
      rows |>
        mutate(row = row_number(), .by = id) |>
        pivot_longer(c(x, i)) |>
        mutate(before = lag(value), .by = c(id, e)) |>
        pivot_wider(names_from = name, values_from = c(value, before))
    })
  }
})

test_that("gather(), spread() and uncount() agree with tidyr", {
  expect_verb(~ tidyr::gather(.x, "what", amount, gross, hours, na.rm = TRUE, factor_key = TRUE))
  expect_verb(~ tidyr::gather(select(.x, id, firm)))
  spread <- function(...) expect_verb(\(rows) tidyr::spread(rows, ...), wages()[-5], empty = FALSE)
  spread(month, hours, fill = 0L, sep = "_")
  spread(firm, hours, fill = 0.5)
  spread(kind, firm, convert = TRUE)
  expect_verb(~ tidyr::uncount(.x, month))
  expect_verb(~ tidyr::uncount(group_by(.x, id), month - 1, .id = "copy"))
  expect_verb(~ tidyr::uncount(.x, 2, .remove = FALSE))
  for (weights in rlang::exprs(hours, month - 2L, month / 2)) {
    expect_error(
      collect(tidyr::uncount(as_keyplyr(wages()), !!weights)), class = "keyplyr_error_value"
    )
  }
})
