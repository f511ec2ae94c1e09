# Work on codes, runs and shares is compared with dplyr, and exactly with the plainest path.

# Text that repeats in runs or at random, with missing values, ties and both kinds of view.
coded_rows <- function(seed, rows = 900) {
  withr::local_seed(seed)
  in_runs <- function(values) rep(sample(values, rows, TRUE), sample(1:12, rows, TRUE))[1:rows]
  firms <- c("a1", "a2", "b1", "fourteen bytes", "a name that is longer than that", NA)
  tibble(
    id = sort(sample(c(sprintf("p%03d", 1:40), NA), rows, TRUE), na.last = TRUE),
    firm = in_runs(firms), day = sample(c(format(as.Date("2021-01-25") + 0:9), NA), rows, TRUE),
    area = sample(c(1:4, 900L, NA), rows, TRUE), pay = sample(c(1:9 / 2, NA), rows, TRUE),
    row = seq_len(rows)
  )
}

# Files of which one has plain pages, so that each column stops being coded midway.
coded_files <- function(files, env = parent.frame()) {
  need("arrow")
  folder <- withr::local_tempdir(.local_envir = env)
  for (at in seq_along(files)) {
    path <- file.path(folder, sprintf("part-%d.parquet", at))
    arrow::write_parquet(files[[at]], path, chunk_size = 170, use_dictionary = at != 2L)
  }
  list(rows = bind_rows(files), lazy = scan_parquet(folder))
}

coded_layouts <- function(seed, env = parent.frame()) {
  rows <- coded_rows(seed)
  list(
    sorted = coded_files(cut_into_files(rows), env),
    monthly = coded_files(split(rows, rows$row %% 3L), env),
    shuffled = withr::with_seed(seed, slice_sample(rows, prop = 1)) |>
      cut_into_files() |>
      coded_files(env)
  )
}

# Through `collect()`, and through a file, whose writer is given codes. `...` are further settings.
expect_as_plain <- function(layout, pipeline, ...) {
  ran <- function(finish, ...) with_engine(quietly(collect(finish(pipeline(layout$lazy)))), ...)
  plain <- ran(identity, strategy = "bucket", ...)
  expect_null(table_difference(plain, suppressWarnings(pipeline(layout$rows)), in_order = FALSE))
  missing_keys <- last_run()$missing_keys
  expect_identical(ran(identity, batch_rows = 100, threads = 3, ...), plain)
  expect_identical(last_run()$missing_keys, missing_keys)
  expect_identical(ran(identity, batch_rows = 7, memory = 3e4, ...), plain)
  expect_identical(ran(compute, ...), plain)
}

test_that("filters, expressions, lags and groups give on codes what they give on values", {
  pipelines <- list(
    \(x) filter(x, firm != "a1", is.na(day) | day > "2021-01-27"),
    \(x) mutate(x, kind = substr(firm, 1, 1), month = as.Date(day), known = coalesce(firm, "none")),
    \(x) count(mutate(x, kind = substr(firm, 1, 1)), kind, day, area),
    \(x) summarise(x, pay = sum(pay, na.rm = TRUE), top = last(firm), .by = c(firm, id)),
    \(x) summarise(filter(x, pay > 1), n = n(), .by = c(id, day, firm)),
    \(x) filter(mutate(x, was = lag(firm), long_ago = lag(firm, 3), .by = id), firm != was),
    \(x) filter(mutate(x, was = lag(firm), .by = id), firm == was),
    \(x) count(mutate(x, is_same = lag(firm, 2) == firm, .by = id), is_same),
    \(x) mutate(x, was = lag(day), both = paste(firm, lag(firm)), .by = c(id, firm)),
    \(x) filter(mutate(x, day = as.Date(day)), lead(pay, order_by = row) > pay, .by = id),
    \(x) summarise(x, firms = n_distinct(firm), pairs = n_distinct(day, area), .by = id),
    \(x) summarise(x, firms = n_distinct(firm, na.rm = TRUE), n = n(), .by = c(area, day))
  )
  for (layout in coded_layouts(1)) {
    lapply(pipelines, expect_as_plain, layout = layout)
  }
})

test_that("doubles that are whole, such as years, group as other doubles do", {
  rows <- mutate(coded_rows(6), year = 2020 + row %% 3, code = as.double(area) - 2)
  odd <- c(NaN, -0, 0.5, 2^31, -2^31, 2^32, 2^51, Inf)
  rows$code[seq(420, by = 60, length.out = 8)] <- odd
  layout <- list(rows = rows, lazy = as_keyplyr(rows))
  others <- tibble(code = c(0, 1, 0.5, 2^31), found = 1:4)
  expect_as_plain(layout, \(x) summarise(x, n = n(), at = sum(row), .by = c(year, code)))
  expect_as_plain(layout, \(x) left_join(x, others, "code"))
})

test_that("decimals of any precision are keys", {
  need("arrow")
  rows <- mutate(coded_rows(7), pay = pay - 2)
  lazy_of <- function(data, digits) {
    table <- arrow::as_arrow_table(data)
    table$pay <- table$pay$cast(arrow::decimal128(digits, 2))
    as_keyplyr(table)
  }
  rates <- tibble(pay = c(-1.5, 0, 2.5), rate = 1:3)
  for (digits in c(9, 18, 30)) {
    other <- \(x) if (is.data.frame(x)) rates else lazy_of(rates, 20)
    pipelines <- list(
      \(x) count(x, pay, area), \(x) head(arrange(x, desc(pay), row), 30),
      \(x) slice_min(x, pay, n = 2, by = firm), \(x) left_join(x, other(x), "pay"),
      \(x) inner_join(x, other(x), join_by(pay > pay)), \(x) filter(x, pay %in% c(-1, 2.5))
    )
    lapply(pipelines, expect_as_plain, layout = list(rows = rows, lazy = lazy_of(rows, digits)))
  }
})

test_that("the ends of a long stretch are R's, with NaN, NA and either zero", {
  x <- sin(1:300)
  rows <- tibble(
    id = rep(1:6, each = 300), whole = as.integer(rep(x * 1e6, 6)) + id,
    x = c(x, replace(x, 299, NaN), replace(x, 9, NaN), pmax(x, 0) * -1, -pmax(-x, 0), x + 2)
  )
  ends <- function(x) {
    summarise(
      x, across(c(x, whole), list(min = min, max = max)),
      known = max(x, na.rm = TRUE), sign = 1 / max(x), .by = id
    )
  }
  expect_like_dplyr(rows, ends)
  expect_like_dplyr(mutate(rows, whole = replace(whole, 70, NA)), ends)
})

test_that("a dictionary's entry that no row has raises no warning", {
  days <- write_files(list(tibble(day = c("2021-01-01", "never"), n = 1:2)))
  dated <- mutate(filter(days, n == 1L), day = lubridate::ymd(day))
  expect_no_warning(found <- pull(dated, day))
  expect_identical(found, as.Date("2021-01-01"))
  expect_warning(collect(mutate(days, day = lubridate::ymd(day))), class = "keyplyr_warning")
})

test_that("joins give the same rows on codes, by a merge, or after their summary", {
  people <- tibble(id = sprintf("p%03d", c(2:30, 30L, 35:45)), sex = rep_len(c("F", "M", NA), 41))
  people$born <- rep_len(1980:1984, 41)
  firms <- tibble(
    firm = c("a1", "b1", "fourteen bytes"), trade = c("x", NA, "x"), size = c(0, 2, 9)
  )
  others <- list(people = coded_files(list(people)), firms = coded_files(list(firms)))
  other <- function(x, name) others[[name]][[if (is.data.frame(x)) "rows" else "lazy"]]
  with_people <- function(x, join = inner_join) {
    join(x, other(x, "people"), "id", relationship = "many-to-many")
  }
  with_both <- \(x) inner_join(with_people(x), other(x, "firms"), "firm")
  by_sex <- \(x) summarise(x, pay = mean(pay, na.rm = TRUE), n = n(), .by = sex)
  either <- function(x) {
    filter(with_both(x), (sex == "F" & pay > 2) | (born > 1982 & area == 1L & size > 1))
  }
  unmatched <- \(x) anti_join(x, semi_join(other(x, "firms"), x, "firm"), "firm")
  pipelines <- list(
    \(x) left_join(x, other(x, "firms"), "firm"), \(x) count(with_both(x), trade, sex),
    \(x) by_sex(with_people(x)), \(x) by_sex(with_people(x, left_join)), either,
    \(x) filter(with_people(x, left_join), is.na(sex)), \(x) anti_join(other(x, "people"), x, "id"),
    \(x) mutate(with_people(x), was = lag(born), .by = id), unmatched
  )
  layouts <- coded_layouts(2)
  for (layout in layouts) {
    lapply(pipelines, expect_as_plain, layout = layout)
    lapply(pipelines, expect_as_plain, layout = layout, large_rows = 100)
  }
  plan_of <- \(x, ...) with_engine(capture_output(explain(x)), ...)
  expect_match(plan_of(by_sex(with_people(layouts$monthly$lazy))), "join.*Summarise by id")
  expect_match(plan_of(with_people(layouts$sorted$lazy), large_rows = 100), "merge in key order")
  plan <- plan_of(unmatched(layouts$sorted$lazy), large_rows = 100)
  expect_match(plan, "bucket[^\n]*\n *Anti join by firm: hash")
  plan <- plan_of(either(layouts$sorted$lazy))
  expect_match(plan, "Filter[^\n]*born[^\n]*\n *Scan 1 file: id, sex")
})

test_that("a small left is hashed in the place of a large right, where no order is seen", {
  cohort <- tibble(
    id = c(sprintf("p%03d", c(2:30, 30L, 35:45)), NA), from = c(NA, 0:40 * 20L),
    to = from + c(300L, 0L), sex = rep_len(c("F", "M", NA), 42)
  )
  stored <- coded_files(list(cohort))
  totals <- function(join, by, na_matches) {
    function(x) {
      stored[[if (is.data.frame(x)) "rows" else "lazy"]] |>
        join(x, by, na_matches = na_matches, relationship = "many-to-many") |>
        summarise(n = n(), pay = sum(pay, na.rm = TRUE), rows = sum(row), .by = c(sex, from))
    }
  }
  conditions <- list(
    join_by(id), join_by(id, from <= row, to > row), join_by(id, from < row, to >= row)
  )
  layouts <- coded_layouts(10)
  for (join in c(inner_join, left_join)) {
    pipelines <- c(
      lapply(conditions, totals, join = join, na_matches = "never"),
      lapply(conditions, totals, join = join, na_matches = "na")
    )
    for (layout in layouts) {
      lapply(pipelines, expect_as_plain, layout = layout, large_rows = 100)
    }
    query <- pipelines[[2]](layouts$shuffled$lazy)
    expect_output(with_engine(explain(query), large_rows = 100), "hash `x`")
    tight <- list(list(large_rows = 100, memory = 2000, batch_rows = 7))
    expect_query(query, with_engine(collect(query), strategy = "bucket"), tight)
  }
})

test_that("a summary whose keys don't repeat stops hashing them", {
  shuffled <- coded_layouts(3)$shuffled
  by_row <- \(x) summarise(x, pay = sum(pay), .by = c(area, row))
  in_all <- \(x) summarise(by_row(x), n = n(), pay = sum(pay, na.rm = TRUE))
  for (pipeline in list(by_row, in_all)) {
    expect_as_plain(shuffled, pipeline)
    analysed <- \() capture_output(explain(pipeline(shuffled$lazy), analyze = TRUE))
    expect_match(with_engine(analysed(), batch_rows = 7, memory = 3e4), "Attempts: 2")
  }
})

test_that("steps on whole keys share the pieces that one sort has dealt", {
  by_job <- \(x) summarise(x, pay = sum(pay, na.rm = TRUE), .by = c(firm, id))
  shares <- \(x) filter(mutate(by_job(x), share = pay / sum(pay), .by = firm), share > 0.03)
  firsts <- function(x) {
    x |>
      mutate(was = lag(day), .by = c(area, firm, pay)) |>
      summarise(day = last(was), row = min(row), .by = c(area, firm, pay)) |>
      filter(row == max(row), .by = c(area, firm)) |>
      filter(row > min(row), .by = area)
  }
  by_firm <- \(x) summarise(by_job(x), top = max(pay), one = first(pay, order_by = id), .by = firm)
  dealt <- list(
    shares, firsts, \(x) count(firsts(x), day), \(x) count(by_firm(x), top, one),
    \(x) filter(arrange(x, desc(row)), pay > lag(pay), .by = c(firm, area))
  )
  layouts <- coded_layouts(8)
  for (layout in layouts) {
    lapply(dealt, expect_as_plain, layout = layout)
  }
  plan_of <- \(pipeline, layout) capture_output(explain(pipeline(layouts[[layout]]$lazy)))
  expect_match(plan_of(shares, "monthly"), "Window by firm.*into shares.*Summarise by id, firm")
  expect_match(
    plan_of(firsts, "shuffled"),
    "Window by area:.*Window by area, firm:.*Summarise.*by area, so they are dealt[^\n]*\n *Scan"
  )
})

test_that("a count of all distinct values needs no condition", {
  for (layout in coded_layouts(9)) {
    expect_as_plain(layout, \(x) summarise(x, people = n_distinct(id), n = n(), .by = area))
    expect_as_plain(layout, \(x) summarise(x, n = n_distinct(id), late = n_distinct(id[row > 99])))
    expect_as_plain(layout, \(x) summarise(filter(x, row < 0L), people = n_distinct(id)))
  }
  people <- summarise(layout$lazy, people = n_distinct(id))
  expect_no_match(capture_output(explain(people)), "Compute")
})

test_that("a mean of integers is exact, past the sums that a double holds", {
  need("bit64")
  large <- bit64::as.integer64(2)^52
  rows <- tibble(id = rep(1:2, 6), x = rep(c(large, large, large + 1, 1, -large * 3, 4), each = 2))
  expect_identical(pull(summarise(as_keyplyr(rows), x = mean(x), .by = id), x), c(1, 1))
})

test_that("the other columns are read only for the few rows that pass a filter", {
  rows <- mutate(coded_rows(4, 6000), tag = if_else(row %% 700L < 3L | row > 5000L, "b", "a"))
  rows$tag[c(1, 2500)] <- c("c", NA)
  layout <- list(rows = rows, lazy = write_files(list(rows), 2900))
  expect_as_plain(layout, \(x) filter(x, tag == "b"))
  expect_identical(nrow(collect(filter(layout$lazy, tag == "b"))), sum(rows$tag %in% "b"))
  expect_identical(last_run()$rows_read, 6000L)
  expect_as_plain(layout, \(x) filter(x, row %in% c(5L, 6L, 2899L, 2901L, 5999L) | is.na(tag)))
  expect_as_plain(layout, \(x) distinct(filter(x, tag == "b", pay > 1), firm, .keep_all = TRUE))
})

test_that("tagged missing values keep their tags where others keep their codes", {
  need("haven")
  rows <- tibble(id = 1:60, x = rep(c(1, haven::tagged_na("a"), NA, haven::tagged_na("b")), 15))
  stored <- compute(as_keyplyr(rows))
  for (copy in list(stored, left_join(select(stored, id), stored, "id"), filter(stored, id > 0L))) {
    expect_identical(haven::na_tag(pull(compute(mutate(copy, y = 1)), x)), haven::na_tag(rows$x))
  }
})

test_that("a data frame that was bound from sorted pieces is merged", {
  rows <- coded_rows(5, 5000)
  rows <- bind_rows(split(rows, rows$row %% 3L))
  layout <- list(rows = rows, lazy = as_keyplyr(rows))
  expect_match(capture_output(explain(count(layout$lazy, id))), "3 runs")
  expect_as_plain(layout, \(x) mutate(x, was = lag(firm, order_by = day), .by = id))
  expect_as_plain(layout, \(x) summarise(x, n = n(), top = first(day), .by = c(id, firm)))
})
