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

test_that("a grid's values may be another table's column", {
  need("tidyr")
  expect_verb(~ keyplyr::crossing(id = .x$id, kind = .x$kind, year = 2021:2020))
  expect_verb(~ keyplyr::crossing(.x[["firm"]], month = min(.x$month):max(.x$month)), empty = FALSE)
  expect_verb(~ keyplyr::crossing(id = .x$id, first = id[2], n = length(id)), empty = FALSE)
  expect_verb(~ keyplyr::expand_grid(id = unique(.x$id), firm = slice_head(.x, n = 3)$firm))
  expect_verb(~ tidyr::expand(filter(.x, id == 1), id = .x$id, month))
  expect_verb(~ tidyr::expand(group_by(.x, id), keyplyr::crossing(m = .x$month, k = 2:1), kind))
  expect_verb(function(d) {
    jobs <- select(d, id, firm)
    tidyr::expand(filter(d, id == 1), jobs, month)
  })
})

test_that("tidyr's other functions of lists take a lazy table", {
  need("tidyr")
  rows <- tibble(id = c(3, 1, 3, 2), codes = c("a;b", "", NA, "c;d;e"), n = c(2L, 0L, 1L, 3L))
  like_tidyr <- function(pipeline) {
    expect_r_like_dplyr(rows, function(d) {
      rlang::as_function(pipeline)(mutate(
        d,
        codes = strsplit(codes, ";"), days = lapply(n, seq_len), both = tibble(a = n, b = -id),
        named = lapply(n, \(n) if (n > 1L) c(low = 0, high = n)),
        tables = lapply(n, \(n) tibble(k = n, j = "x"))
      ))
    })
  }
  like_tidyr(~ keyplyr::unnest_longer(select(.x, id, codes, n), codes))
  like_tidyr(~ keyplyr::unnest_longer(
    select(group_by(.x, id), days, id, n), days, "day", indices_to = "at", keep_empty = TRUE
  ))
  like_tidyr(~ keyplyr::unnest_longer(select(.x, named, id), named, transform = rev))
  like_tidyr(~ keyplyr::unnest_wider(select(.x, codes, id, days), !id, names_sep = "_"))
  like_tidyr(~ keyplyr::unnest_wider(select(rowwise(.x), named, tables, n), c(named, tables)))
  like_tidyr(~ keyplyr::unchop(select(.x, id, days), days, keep_empty = TRUE))
  like_tidyr(~ keyplyr::unpack(select(.x, both, a = id), both, names_repair = "unique_quiet"))
  like_tidyr(~ arrange(keyplyr::chop(select(.x, n, id), n), id))
  like_tidyr(~ keyplyr::chop(filter(select(.x, n, id), n > 9L), n))
  expect_identical(keyplyr::chop(rows, c(codes, n)), tidyr::chop(rows, c(codes, n)))

  local_r()
  lazy <- quietly(mutate(as_keyplyr(rows), both = tibble(id = n)))
  expect_error(quietly(keyplyr::unpack(lazy, both)), class = "keyplyr_error_column")
  expect_error(keyplyr::unnest_longer(lazy), class = "keyplyr_error_argument")
  expect_error(keyplyr::unchop(lazy, n, keep = TRUE), class = "keyplyr_error_argument")
})

test_that("what a list's last rows hold decides the columns of all", {
  need("tidyr")
  local_r()
  longer <- function(d) {
    d <- mutate(d, v = lapply(id, \(id) if (id == 5000L) c(last = 1) else 0))
    keyplyr::unnest_longer(d, v)
  }
  wider <- function(d) {
    d <- mutate(d, v = lapply(id, \(id) if (id == 5000L) 1:2))
    keyplyr::unnest_wider(d, v, names_sep = "_")
  }
  rows <- tibble(id = 1:5000)
  for (pipeline in list(longer, wider)) {
    expect_same_table(quietly(collect(pipeline(as_keyplyr(rows)))), pipeline(rows))
  }
})
