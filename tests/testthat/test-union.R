test_that("union_all() agrees with dplyr, and takes each column's common type", {
  x <- tibble(id = c("b", "a"), n = 1:2, f = factor(c("u", "v")), none = NA)
  y <- tibble(n = 2.5, none = as.Date("2024-01-01"), f = factor("a"), id = factor("c"))
  expect_like_dplyr(x, \(rows) union_all(group_by(rows, id), y))
  expect_like_dplyr(x, \(rows) rows |> union_all(x[0, ]) |> union_all(y) |> union_all(rows))
  expect_like_dplyr(x, \(rows) union_all(rows, y) |> filter(n > 1, f != "v") |> select(id))
})

test_that("sorted tables are merged for a later window, and others are sorted", {
  layouts <- lapply(join_sides(11), panel_layouts, env = environment())
  pairs <- list(
    c("sorted", "together", "stream", "stream"), c("periodic", "shuffled", "merge", "bucket"),
    c("in_memory", "sorted", "bucket")
  )
  for (pair in pairs) {
    x <- layouts$x[[pair[[1]]]]
    y <- layouts$y[[pair[[2]]]]
    for (keys in list(c("id", "b"), "id")) {
      both <- list(data = union_all(x$data, y$data), lazy = union_all(x$lazy, y$lazy))
      layout <- c(both, strategy = pair[[3]])
      expect_per_key(list(layout), \(rows) mutate(rows, before = lag(row)), keys = keys)
    }
    expect_identical(last_run()$strategy, pair[-(1:2)])
  }
})

test_that("a union may be a side of a join, and keeps a window order of columns", {
  sides <- join_sides(12)
  halves <- lapply(split(sides$y, sides$y$row %% 2), arrange, id)
  lazy <- list(x = as_keyplyr(sides$x), y = union_all(as_keyplyr(halves[[1]]), halves[[2]]))
  sides$y <- bind_rows(halves)
  expect_asof(sides, ">=", lazy = lazy)
  expect_join(full_join, sides, by = "id", lazy = lazy)
  ordered <- as_keyplyr(tibble(t = c(3, 1))) |> window_order(desc(t)) |> union_all(tibble(t = 2))
  expect_identical(pull(mutate(ordered, later = lag(t))), c(NA, 3, 2))
})

test_that("tables that don't fit together are refused", {
  x <- as_keyplyr(tibble(a = 1, b = "x"))
  expect_error(union_all(x, tibble(a = 1, c = "x")), "`b` and `c`", class = "keyplyr_error_column")
  expect_error(union_all(x, tibble(a = 1, b = 1)), "x\\$b", class = "keyplyr_error_type")
  expect_error(union_all(x, 1), class = "keyplyr_error_argument")
  expect_error(union_all(window_order(x, a + 1), x), class = "keyplyr_error_unsupported")
  expect_error(collect(union_all(x, tibble(a = 1, b = TRUE))), class = "keyplyr_error_type")
})
