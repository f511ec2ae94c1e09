daemons <- local_daemons(2)
payroll <- payroll_tables()

test_that("an as-of join gives the rows of a local run on each layout", {
  for (layout in names(payroll_strategies)) {
    expect_as_local(job_asof(payroll[[layout]], payroll$claims), daemons)
    expect_identical(last_run()$strategy, c(payroll_strategies[[layout]], "stream"))
  }
})

test_that("joins keep their local order, whichever side is large and whatever fits", {
  sides <- lapply(lapply(join_sides(1), cut_into_files), write_files, 10, env = environment())
  variants <- c(dplyr_order_variants, key_order_variants[1])
  for (at in seq_along(join_verbs)) {
    query <- join_verbs[[at]](sides$x, sides$y, "id")
    # A left and a full join meet every variant, and each of the others meets one.
    for (variant in if (at %in% c(1, 4)) variants else variants[at - 1]) {
      rlang::inject(with_engine(expect_as_local(query, daemons), !!!variant))
    }
  }
})

test_that("joins and unions run among other steps", {
  by_key <- \(x) mutate(x, n = n(), first = first(employer), .by = id)
  fees <- summarise(payroll$claims, fees = sum(fee), .by = id)
  queries <- list(
    by_key(left_join(payroll$sorted, fees, "id")),
    by_key(union_all(payroll$monthly, payroll$shuffled)),
    union_all(head(by_key(payroll$sorted), 5), by_key(payroll$monthly)),
    cross_join(payroll$sorted, summarise(payroll$claims, total = sum(fee))),
    count(inner_join(payroll$sorted, payroll$claims, join_by(id, week < day)), employer)
  )
  for (query in queries) {
    expect_as_local(query, daemons)
  }
  with_engine(expect_as_local(queries[[1]], daemons), memory = 2e4)
})

test_that("workers share the reading of a large side, and the driver joins what is left", {
  cohort <- as_keyplyr(distinct(payroll$data, id)[c(7, 200), ])
  query <- inner_join(cohort, run_on(payroll$shuffled, daemons), "id")
  expected <- inner_join(collect(cohort), collect(payroll$shuffled), "id")
  with_engine(large_rows = 100, {
    expect_output(explain(query), "^On the driver:.*On the workers.*Keep the keys")
    expect_same_table(collect(query), expected)
  })
  expect_identical(last_run()$rows_read, nrow(payroll$data) + 2L)
})

test_that("a worker with less room than the driver has the join merged", {
  query <- left_join(payroll$sorted, summarise(payroll$claims, n = n(), .by = id), "id")
  local_task({
    request <- readRDS(job$request)
    request$settings$memory <- 2e4
    saveRDS(request, job$request <- tempfile())
    task()
  })
  expect_as_local(query, daemons)
  expect_identical(last_run()$strategy, rep("stream", 2))
})

test_that("a join's checks hold across tasks", {
  # The two rows of the first key are in the first file and the last.
  x <- write_files(list(tibble(id = 1:2), tibble(id = 3:4), tibble(id = c(5L, 1L))))
  checked <- function(y, ...) quietly(collect(run_on(left_join(x, y, "id", ...), daemons)))
  expect_error(
    checked(tibble(id = 1:5), relationship = "one-to-one"), class = "keyplyr_error_join"
  )
  expect_error(checked(tibble(id = 1:6), unmatched = "error"), class = "keyplyr_error_join")
  expect_identical(checked(tibble(id = 1:5), unmatched = "error"), tibble(id = c(1:5, 1L)))
})

test_that("a check doesn't fail because a row is out of order, here or on workers", {
  rows <- tibble(id = rep(1:20000, each = 2), is_start = rep(c(TRUE, FALSE), 20000), x = 1:40000)
  # The statistics and the first rows look sorted, but one key's start is far on.
  rows <- rows[append(seq_len(40000)[-14001], 14001, 33000), ]
  starts <- rows[rows$is_start, c("id", "x")]
  people <- tibble(id = 1:20000)
  files <- list(list(rows), list(starts), list(people))
  lazy <- lapply(files, write_files, 40000, env = environment())
  queries <- list(
    summarise(lazy[[1]], x = x[is_start], .by = id),
    inner_join(lazy[[3]], lazy[[2]], "id", unmatched = "error")
  )
  for (query in c(queries, lapply(queries, run_on, daemons))) {
    found <- with_engine(quietly(collect(query)), batch_rows = 500, threads = 1, large_rows = 0)
    expect_same_table(found, arrange(starts, id))
    expect_true("bucket" %in% last_run()$strategy)
  }
})
