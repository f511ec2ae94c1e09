visits <- tibble(
  id = rep(c("a", "b", "c", NA), c(5, 1, 4, 2)),
  day = as.Date("2021-03-01") + c(0, 9, 30, 31, 80, 4, 0, 2, 50, 51, 7, 8),
  dose = c(30, 30, 10, 60, 30, 20, 10, 10, 90, 30, 5, 5),
  code = c("E11.9", "I10", "E11", NA, "Z79.4", "I10", "J45", "J45.0", "E10", "", "I21", "I21.4"),
  row = 1:12
)
shuffled <- visits[c(7, 1, 11, 6, 2, 8, 3, 9, 12, 4, 10, 5), ]

carried <- function(dose, day) {
  stock <- 0
  gaps <- c(0, diff(as.numeric(day)))
  for (at in seq_along(dose)) stock[[at + 1]] <- max(stock[[at]] - gaps[[at]], 0) + dose[[at]]
  stock[-1]
}

longest_run <- function(x) max(rle(x)$lengths)

test_that("code with no translation sees each whole key, in the order that dplyr has it", {
  for (data in list(visits, shuffled, arrange(shuffled, desc(row)))) {
    expect_r_like_dplyr(data, function(d) {
      d |>
        mutate(stock = carried(dose, day), run = longest_run(dose), .by = id) |>
        mutate(whole = carried(dose, day), share = ecdf(stock)(stock)) |>
        arrange(row)
    })
  }
  expect_r_like_dplyr(
    shuffled,
    \(d) arrange(mutate(window_order(group_by(d, id), desc(day)), s = carried(dose, day)), row),
    \(d) arrange(mutate(arrange(group_by(d, id), desc(day)), s = carried(dose, day)), row)
  )
  expect_r_like_dplyr(visits[0, ], \(d) mutate(d, stock = carried(dose, day), .by = id))
})

test_that("every verb that takes code can run it", {
  pipelines <- list(
    \(d) arrange(filter(d, carried(dose, day) > 25, row > 1, .by = id), row),
    \(d) arrange(summarise(d, run = longest_run(dose), n = n(), .by = id), id),
    \(d) summarise(d, run = longest_run(dose), slope = coef(lm(dose ~ row))[[2]]),
    \(d) arrange(reframe(d, lengths = rle(dose)$lengths, .by = id), id),
    \(d) arrange(d, vapply(strsplit(code, ""), \(it) sum(it %in% 0:9), 1L), row),
    \(d) arrange(slice(d, cumsum(rle(dose)$lengths), .by = id), id),
    \(d) arrange(slice_max(d, carried(dose, day), by = id), id),
    \(d) count(d, chapter = chartr("EI", "45", substr(code, 1, 1))),
    \(d) distinct(d, width = lengths(strsplit(code, ".", fixed = TRUE))),
    \(d) arrange(transmute(group_by(d, id), row, first = longest_run(dose) == n()), row),
    \(d) mutate(rowwise(d), top = max(utf8ToInt(paste(code)), dose))
  )
  for (pipeline in pipelines) expect_r_like_dplyr(shuffled, pipeline)
})

test_that("across(), pick() and data frames work in R as in dplyr", {
  pipelines <- list(
    \(d) summarise(d, across(c(dose, row), list(run = longest_run, top = max)), .by = id),
    \(d) mutate(d, across(c(dose, row), ~ carried(.x, day), .names = "s_{.col}"), .by = id),
    \(d) mutate(d, across(c(dose, row), ~ paste(cur_column(), longest_run(.x))), .by = id),
    \(d) mutate(d, top = apply(pick(dose, row), 1, max)),
    \(d) summarise(d, as_tibble(as.list(setNames(fivenum(dose)[2:3], c("a", "b")))), .by = id),
    \(d) mutate(d, label = paste(cur_group()$id, cur_group_id(), longest_run(dose)), .by = id)
  )
  for (pipeline in pipelines) expect_r_like_dplyr(visits, pipeline)
})

test_that("a summary in R sees the earlier results, and later ones see it", {
  expect_r_like_dplyr(visits, function(d) {
    summarise(
      d,
      total = sum(dose), low = poisson.test(total)$conf.int[[1]], above = longest_run(dose > low),
      dose = above + 1L, last = qchisq(0.5, dose),
      .by = id
    )
  })
})

test_that("columns that code reaches by a computed name get to R", {
  name <- "dose"
  expect_r_like_dplyr(visits, function(d) {
    mutate(
      d,
      a = longest_run(get(name)), b = longest_run(.data[[name]]),
      c = eval(parse(text = "rev(row)")),
      .by = id
    )
  })
})

test_that("types and levels are those of all the keys together, over many pieces", {
  data <- tibble(id = rep(1:150, each = 3), x = 450:1)
  late <- function(x) if (x[[1]] > 30) NA else if (x[[1]] > 9) length(x) else x[[1]] / 4
  expect_r_like_dplyr(data, \(d) mutate(d, y = late(x), .by = id))
  expect_r_like_dplyr(data, \(d) summarise(d, y = late(x), .by = id))
  for (rows in list(data, data[450:1, ])) {
    expect_r_like_dplyr(rows, function(d) {
      arrange(mutate(d, f = factor(rle(x %/% 100L)$values[[1]]), .by = id), x)
    })
  }
  local_r()
  mixed <- function(x) if (x[[1]] > 30) "a" else 1
  expect_error(mutate(as_keyplyr(data), y = mixed(x), .by = id), class = "keyplyr_error_type")
  expect_error(mutate(as_keyplyr(data), y = rle(x)$values[1:2], .by = id), "one value for each")
})

test_that("known row-wise functions wait for the run, and keep the order of the rows", {
  need("stringr")
  pipeline <- function(d) {
    mutate(
      group_by(d, id),
      a = qchisq(0.025, 2 * dose) / 2, b = grepl("E(?=11)", code, perl = TRUE),
      c = stringr::str_to_title(tolower(code)), d = tanh(dose / 50)
    )
  }
  expect_r_like_dplyr(shuffled, pipeline)
  local_r()
  lazy <- as_keyplyr(shuffled)
  collect(head(lazy, 1))
  before <- last_run()
  quietly(pipeline(lazy))
  expect_identical(last_run(), before)
})

test_that("the user is told once, and explain() shows it", {
  local_r()
  lazy <- as_keyplyr(visits)
  said <- capture_messages(query <- mutate(lazy, run = longest_run(dose) + 1, .by = id))
  expect_length(said, 1L)
  expect_match(said, "runs in R, on each key")
  expect_message(mutate(lazy, a = rle(dose)$lengths[[1]]), "consecutive_id")
  expect_message(mutate(lazy, a = qnorm(dose / 99)), class = "keyplyr_message_in_r")
  expect_no_message(collect(query))
  expect_output(explain(query), "In R, on each key")
})

test_that("the code's warnings come once, and its errors quote no data", {
  local_r()
  lazy <- as_keyplyr(visits)
  wary <- function(x) {
    warning("take care")
    rle(x)$lengths[[1]]
  }
  warned <- capture_warnings(quietly(with_engine(mutate(lazy, a = wary(dose), .by = id), 1)))
  expect_identical(warned, "take care")

  quoting <- function(x) if (length(x) > 0L) stop("Unknown code ", x[[1]]) else x
  failure <- expect_error(mutate(lazy, a = quoting(code), .by = id), class = "keyplyr_error")
  expect_no_match(paste(format(failure), collapse = ""), "E11|id = ")
  withr::local_options(keyplyr.show_values = TRUE)
  expect_error(mutate(lazy, a = quoting(code), .by = id), "Unknown code E11.9")
})

test_that("calls that dplyr refuses are errors", {
  local_r()
  lazy <- group_by(as_keyplyr(visits), id)
  calls <- rlang::exprs(
    mutate(., a = lag(dose, order_by = "day")),
    summarise(., row = sum(row), a = weighted.mean(dose, row)),
    mutate(., across(dose, abs, .name = "a_{.col}")),
    mutate(., a = longest_run(does)),
    mutate(., a = no_such_function(dose))
  )
  for (call in calls) {
    expect_error(suppressWarnings(eval(call, list(. = group_by(visits, id)))))
    expect_error(quietly(collect(eval(call, list(. = lazy)))), class = "keyplyr_error")
  }
})

test_that("draws are for each key or row, follow the seed, and are the same in every reading", {
  local_r()
  lazy <- as_keyplyr(tibble(id = rep(1:40, 2)))
  draw <- function() {
    withr::local_seed(1)
    quietly(mutate(mutate(lazy, key = runif(1), year = sample(1:99, 1), .by = id), u = runif(n())))
  }
  query <- draw()
  rows <- collect(query)
  expect_identical(nrow(distinct(rows, id, key, year)), 40L)
  expect_identical(c(n_distinct(rows$key), n_distinct(rows$u)), c(40L, 80L))
  expect_gt(n_distinct(rows$year), 10L)
  expect_identical(collect(draw()), rows)
  expect_identical(with_engine(collect(query), batch_rows = 3, threads = 4), rows)
  expect_identical(nrow(filter(query, u < 0.5)) + nrow(filter(query, u >= 0.5)), 80L)
  expect_identical(n_distinct(pull(quietly(mutate(rowwise(lazy), u = runif(1))))), 80L)
})

test_that("keys go to R within the budget, and one that doesn't fit is an error", {
  local_r()
  withr::local_options(keyplyr.memory = "32MB")
  rows <- 3e6
  lazy <- as_keyplyr(tibble(id = seq_len(rows) %/% 50000L, x = as.double(seq_len(rows))))
  back <- function(x) Reduce(identity, list(rev(x)))
  total <- quietly(summarise(mutate(lazy, y = back(x), .by = id), total = sum(x - y)))
  expect_identical(pull(total), 0)
  expect_error(mutate(lazy, y = back(x)), "\\.by.*in_r", class = "keyplyr_error_memory")
  expect_error(
    mutate(group_by(lazy, all = x > 5), y = back(x)), "one key",
    class = "keyplyr_error_memory"
  )
})

test_that("an interrupt stops it and leaves no files", {
  local_r()
  folder <- withr::local_tempdir()
  withr::local_options(keyplyr.temp_dir = folder)
  stopping <- function(x) if (x[[1]] > 900) rlang::interrupt() else rev(x)
  lazy <- as_keyplyr(tibble(id = rep(1:500, each = 2), x = 1:1000))
  stopped <- tryCatch(
    with_engine(mutate(lazy, y = stopping(x), .by = id), batch_rows = 1),
    interrupt = function(cnd) TRUE
  )
  expect_true(stopped)
  expect_length(list.files(folder, "parquet$", recursive = TRUE), 0L)
})

test_that("under a frame only row-wise code may run in R", {
  local_r()
  framed <- window_frame(window_order(group_by(as_keyplyr(visits), id), day), -1, 0)
  expect_error(mutate(framed, a = longest_run(dose)), "frame", class = "keyplyr_error_unsupported")
  expect_equal(
    pull(quietly(mutate(framed, a = qnorm(1 / sum(dose))))),
    pull(mutate(visits, a = qnorm(1 / (dose + lag(dose, default = 0))), .by = id))
  )
})

test_that("another table's column is read, by the engine if it can", {
  cohort <- tibble(id = c("c", "a", "c"), start = as.Date("2021-03-05") + 0:2)
  pipeline <- function(d, other) {
    d |>
      filter(id %in% other$id, day >= min(other$start)) |>
      mutate(n = n_distinct(other[["id"]]), at = match(id, other$id))
  }
  expect_like_dplyr(visits, \(d) pipeline(d, as_keyplyr(cohort)), \(d) pipeline(d, cohort))
})

test_that("the result can be refreshed", {
  local_r()
  query <- quietly(mutate(as_keyplyr(visits), stock = carried(dose, day), .by = id))
  expected <- mutate(visits, stock = carried(dose, day), .by = id)
  path <- withr::local_tempfile()
  for (again in 1:2) {
    quietly(refresh_parquet(query, path))
    expect_same_table(arrange(collect(scan_parquet(path)), row), expected)
  }
})

test_that("lists are made, mapped over and unnested by key", {
  need("purrr", "tidyr")
  pipelines <- list(
    \(d) tidyr::unnest(mutate(d, days = purrr::map2(day, row %% 3L, \(a, b) a + 0:b)), days),
    \(d) tidyr::unnest(mutate(d, part = strsplit(code, ".", fixed = TRUE)), part),
    \(d) tidyr::unnest(mutate(d, p = strsplit(code, ".", fixed = TRUE)), p, keep_empty = TRUE),
    \(d) mutate(summarise(d, doses = list(dose), .by = id), n = lengths(doses), doses = NULL),
    function(d) {
      tidyr::nest(d, .by = id) |>
        mutate(
          fit = purrr::map(data, \(rows) lm(dose ~ 1, rows)),
          terms = purrr::map(fit, \(fit) tibble(mean = coef(fit)[[1]], left = resid(fit)[1:2]))
        ) |>
        select(id, terms) |>
        tidyr::unnest(terms)
    },
    \(d) tidyr::unnest(tidyr::nest(group_by(d, id)), data),
    \(d) tidyr::unnest(tidyr::nest(group_by(d, id), doses = c(dose, row)), doses),
    \(d) mutate(tidyr::nest(d, all = !id), n = purrr::map_int(all, nrow), all = NULL),
    \(d) ungroup(summarise(nest_by(d, id), top = max(data$dose), .groups = "drop"))
  )
  for (pipeline in pipelines) expect_r_like_dplyr(visits, pipeline)
})

test_that("a list of any objects is collected, but not written", {
  local_r()
  fits <- quietly(summarise(as_keyplyr(visits), fit = list(lm(dose ~ row)), .by = id))
  expected <- summarise(visits, fit = list(lm(dose ~ row)), .by = id)
  expect_equal(lapply(pull(fits), coef), lapply(expected$fit, coef))
  expect_error(sink_parquet(fits, withr::local_tempfile()), class = "keyplyr_error_unsupported")
})

test_that("a single value is lengthened by replacing in it, as in R", {
  flagged <- function(start, dose) {
    start[dose != 10] <- 5
    start
  }
  expect_r_like_dplyr(visits, function(d) {
    mutate(
      d,
      a = flagged(1, dose), b = flagged(sum(dose), dose), c = replace(0, dose > 1, 2),
      e = flagged(if (FALSE) dose else 7, dose)
    )
  })
})

test_that("a mapped function that sees a column is not taken for row-wise", {
  need("purrr")
  above <- function(d, v) mutate(d, z = purrr::map_dbl({{ v }}, \(dose) sum({{ v }} > dose)))
  pipelines <- list(
    \(d) mutate(d, z = purrr::map_dbl(dose, \(dose) sum(.data$dose > dose))),
    \(d) mutate(d, z = in_r(purrr::map_dbl(dose, \(dose) sum(.data$dose > dose)))),
    \(d) mutate(d, z = purrr::map_dbl(dose, \(v, all = dose) sum(all > v))),
    \(d) mutate(d, z = in_r(purrr::map_dbl(row, \(v, all = dose) sum(all > v)))),
    \(d) mutate(d, z = sum(vapply(1:2, \(v, all = dose) sum(all > v), 1))),
    \(d) mutate(d, z = purrr::map_dbl(row, \(v) sum(purrr::map_dbl(dose, \(dose) dose * v)))),
    \(d) above(d, dose)
  )
  dose <- 0
  for (pipeline in pipelines) expect_r_like_dplyr(visits, \(d) pipeline(group_by(d, id)))
})

test_that("a formula made from text sees the columns, and not variables of their names", {
  dose <- row <- 1:2
  text <- "dose ~ row"
  expect_r_like_dplyr(visits, function(d) {
    summarise(d, a = coef(lm(as.formula(text)))[[1]], b = nobs(lm(reformulate("row", "dose"))),
      .by = id
    )
  })
})

test_that("a row-wise table's lists hold tables to look in, and functions to call", {
  pipelines <- list(
    \(d) mutate(mutate(nest_by(d, id), m = list(lm(dose ~ row, data))), a = coef(m)[[1]], m = NULL),
    \(d) mutate(nest_by(d, id), a = with(data, mean(dose))),
    \(d) mutate(rowwise(summarise(d, m = list(ecdf(dose)), .by = id)), a = m(20))
  )
  for (pipeline in pipelines) expect_r_like_dplyr(visits, \(d) select(ungroup(pipeline(d)), id, a))
})

test_that("a list's missing values are R's, and what can't be a column is an error", {
  need("haven", "lubridate")
  expect_r_like_dplyr(visits, function(d) {
    d |>
      mutate(parts = strsplit(code, "1"), some = lapply(dose, \(it) if (it > 10) it)) |>
      transmute(a = is.na(parts), b = is.na(some))
  })
  local_r()
  lazy <- as_keyplyr(visits)
  refused <- function(code, why) expect_error(quietly(code), why, class = "keyplyr_error")
  refused(mutate(lazy, a = 2 * lubridate::dhours(dose)), "can't be a column")
  refused(mutate(lazy, a = poly(dose, 2)), "poly.*can't be a column")
  refused(mutate(lazy, a = names(dose)), "no names")
})

test_that("a pipe's dot is the table, and verbs may make another table", {
  # nolint start: pipe_consistency_linter.
  expect_r_like_dplyr(visits, \(d) d %>% filter(complete.cases(.)))
  expect_r_like_dplyr(visits, \(d) d %>% mutate(a = rowMeans(select(., dose, row)), b = nrow(.)))
  # nolint end
  expect_r_like_dplyr(visits, \(d) filter(d, id %in% filter(d, dose > 50)$id))
})

test_that("summaries of no sorted text, and of differences of times, are dplyr's", {
  expect_r_like_dplyr(visits[0, ], \(d) summarise(d, a = toString(sort(unique(code)))))
  stays <- transmute(visits, id, from = as.POSIXct(day), to = from + 3600 * dose)
  expect_r_like_dplyr(stays, \(d) summarise(d, a = mean(to - from), b = sum(diff(sort(to)))))
})

test_that("vectors that the engine has finished with are freed", {
  live <- function() gc()[["Vcells", "used"]]
  total <- function() pull(summarise(as_keyplyr(tibble(x = 1:1e6 / 2)), total = sum(x)))
  total()
  before <- live()
  for (again in 1:8) total()
  live()
  expect_lt(live() - before, 4e6)
})

test_that("explain() names the function whose result is taken apart", {
  local_r()
  query <- quietly(summarise(as_keyplyr(visits), run = rle(dose)$lengths[1], .by = id))
  expect_output(explain(query), "In R, on each key: rle()", fixed = TRUE)
})

test_that("a function's own error is given, though nothing uses the line that raises it", {
  local_r()
  failing <- function(x) {
    unused <- stop("Not ready.")
    x
  }
  expect_error(mutate(as_keyplyr(visits), z = failing(dose)), "Not ready", class = "keyplyr_error")
})

test_that("a result may have the name that a join would give a key", {
  for (pipeline in list(
    \(d) reframe(d, k = 1:max(row), id.y = first(dose), .by = id),
    \(d) reframe(d, id.y = rle(dose)$values, .by = id)
  )) {
    expect_r_like_dplyr(visits, pipeline)
  }
})
