test_that("bind_rows() takes lazy tables among whatever dplyr's takes", {
  stack <- keyplyr::bind_rows
  expect_verb(~ stack(select(.x, id, gross), filter(.x, month == 1)))
  expect_verb(~ stack(tibble(id = 9.5), NULL, .x, c(id = 3), list(id = 1:2, new = "a")))
  expect_verb(~ stack(list(a = .x, b = count(.x, firm)), .id = "from"))
  expect_verb(~ stack(group_by(.x, id), .x, .id = "from"))
  expect_identical(stack(a = 1:2, b = 3:4), dplyr::bind_rows(a = 1:2, b = 3:4))
  expect_identical(stack(list(mtcars, mtcars)), dplyr::bind_rows(mtcars, mtcars))
})

test_that("crossing() and expand_grid() give tidyr's rows, in its order", {
  need("tidyr")
  months <- c(3, 1, 3)
  expect_verb(~ keyplyr::crossing(select(.x, id, firm), year = c(2021, 2020, 2021)))
  expect_verb(~ keyplyr::crossing(months, select(.x, gross), NULL, select(.x, kind), b = months))
  expect_verb(~ keyplyr::expand_grid(select(group_by(.x, id), id), months, tibble(a = 2:1)))
  expect_verb(~ keyplyr::expand_grid(select(.x, id), months, .vary = "fastest"))
  expect_identical(
    keyplyr::crossing(months, f = factor("a", c("b", "a")), tibble(z = 2:1), y = z * 2),
    tidyr::crossing(months, f = factor("a", c("b", "a")), tibble(z = 2:1), y = z * 2)
  )
  lazy <- as_keyplyr(wages())
  expect_error(keyplyr::crossing(lazy, id = 1), class = "keyplyr_error_column")
  expect_error(keyplyr::crossing(rows = lazy), class = "keyplyr_error_unsupported")
})
