test_that("map_keys() gives each key once, whole and in order", {
  data <- random_panel(1, 200)
  expected <- data |> arrange(id, t) |> mutate(path = paste(i, collapse = " "), .by = id)
  for (batch_rows in c(1, 8192)) {
    seen <- list()
    result <- with_engine(batch_rows = batch_rows, {
      map_keys(window_order(group_by(as_keyplyr(data), id), t), sep = " ", function(rows, sep) {
        seen <<- c(seen, list(unique(rows$id)))
        mutate(rows, path = paste(i, collapse = sep), .by = id)
      })
    })
    expect_same_table(collect(result), expected)
    expect_identical(unlist(seen), unique(expected$id))
    expect_identical(length(seen) > 1, batch_rows == 1)
  }
})

test_that("the results of map_keys() are bound as by bind_rows()", {
  results <- list(tibble(a = NA, b = 1L), NULL, tibble(a = "x", b = 1.5, c = TRUE))
  calls <- 0
  result <- with_engine(batch_rows = 1, threads = 1, {
    map_keys(
      group_by(as_keyplyr(tibble(id = 1:96)), id), function(rows) results[[calls <<- calls + 1]]
    )
  })
  expect_same_table(collect(result), bind_rows(results))
})

test_that("map_keys() takes an empty table, and leaves nothing after an error", {
  folder <- withr::local_tempdir()
  empty <- group_by(as_keyplyr(tibble(id = integer())), id)
  expect_identical(
    collect(map_keys(empty, ~ mutate(.x, y = 1))), tibble(id = integer(), y = double())
  )
  withr::local_options(keyplyr.temp_dir = folder)
  expect_error(map_keys(empty, function(rows) stop("mine")), "mine")
  expect_error(map_keys(empty, nrow), class = "keyplyr_error_argument")
  expect_error(map_keys(ungroup(empty), identity), class = "keyplyr_error_argument")
  expect_length(list.files(folder, all.files = TRUE, no.. = TRUE), 0)
})
