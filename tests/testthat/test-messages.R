test_that("mistakes in arguments and columns say what is wrong", {
  x <- as_keyplyr(wages())
  expect_snapshot(error = TRUE, {
    head(x, 1.5)
    distinct(x, .keep_all = "yes")
    mutate(x, .keep = "use")
    collect(x, n = 10)
    window_order(mtcars, mpg)
    select(x, pay)
    filter(x, Gross > 1)
    filter(x, firm = "a")
    rename(x, id = month)
    mutate(group_by(x, id), n = n(), .by = firm)
    mutate(x, y = month + firm)
    union_all(x, tibble(id = 1))
  })
})

test_that("refusals give a way out", {
  x <- as_keyplyr(wages())
  expect_snapshot(error = TRUE, {
    mutate(x, y = stats::fft(gross))
    mutate(x, y = 1:7)
    summarise(x, y = gross)
    evalq(x$gross, list(x = x), globalenv())
    dplyr::bind_rows(x, x)
    group_split(x)
  })
})

test_that("what goes wrong in a run names the cause and no value", {
  need("tidyr")
  x <- as_keyplyr(wages())
  expect_snapshot(error = TRUE, {
    collect(tidyr::pivot_wider(x, id_cols = firm, names_from = kind, values_from = gross))
    collect(separate_wider_delim(x, firm, " ", names = c("a", "b"), too_many = "drop"))
    collect(rows_insert(x, tibble(id = 1L), by = "id"))
  })
  expect_snapshot(rows <- collect(slice_min(x, firm, with_ties = FALSE)))
})
