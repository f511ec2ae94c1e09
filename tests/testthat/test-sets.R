test_that("set operations agree with dplyr, and missing values match", {
  x <- tibble(a = c(2, NA, 1, 2, NaN, 5), b = factor(c("u", NA, "v", "u", "v", "u")))
  for (y in list(x[c(3, 2, 2), ], tibble(b = c("v", NA, "w", "w"), a = c(1L, NA, 7L, 7L)))) {
    for (verb in list(dplyr::union, dplyr::intersect, dplyr::setdiff, symdiff)) {
      expect_verb(\(rows) verb(rows, y), x)
    }
  }
  lazy <- as_keyplyr(x)
  expect_true(dplyr::setequal(lazy, x[6:2, 2:1]))
  expect_false(dplyr::setequal(lazy, x[-2, ]))
  expect_error(dplyr::setdiff(lazy, x["a"]), class = "keyplyr_error_column")
})

test_that("bind_tables() is bind_rows() for lazy tables", {
  others <- list(tibble(extra = as.Date("2024-01-01"), id = 0.5), NULL, z = tibble(kind = "new"))
  expect_like_dplyr(
    wages(),
    \(rows) bind_tables(first = group_by(rows, id), others, .id = "from"),
    \(rows) bind_rows(c(list(first = group_by(rows, id)), others[-2]), .id = "from")
  )
  expect_like_dplyr(wages(), \(rows) bind_tables(rows[0], rows), \(rows) bind_rows(rows[0], rows),
                    lazy = wages())
  expect_error(bind_tables(), class = "keyplyr_error_argument")
  expect_error(bind_tables(wages(), .id = "id"), class = "keyplyr_error_column")
  expect_error(bind_tables(wages(), tibble(id = "a")), class = "keyplyr_error_type")
})

test_that("rows_*() agree with dplyr", {
  known <- tibble(id = c(1, NA), hours = c(9, NA), kind = "unused")
  both <- add_row(known, id = 8, hours = 8)
  expect_verb(~ rows_append(.x, both))
  expect_verb(~ rows_insert(.x, both, by = "id", conflict = "ignore"))
  expect_verb(~ rows_insert(.x, both[3, ], by = "id"))
  expect_verb(~ rows_update(group_by(.x, firm), known, by = "id"), empty = FALSE)
  expect_verb(~ rows_patch(.x, both, by = "id", unmatched = "ignore"))
  expect_verb(~ rows_upsert(.x, both, by = "id"))
  expect_verb(~ rows_delete(.x, known["id"], by = "id"), empty = FALSE)
  expect_verb(~ rows_delete(.x, both["id"], by = "id", unmatched = "ignore"))
  lazy <- as_keyplyr(wages())
  broken <- function(query) expect_error(collect(query), class = "keyplyr_error_join")
  broken(rows_insert(lazy, both, by = "id"))
  broken(rows_update(lazy, both, by = "id"))
  broken(rows_upsert(lazy, both[c(3, 3), ], by = "id"))
  broken(rows_delete(lazy, both, by = "id"))
  expect_error(collect(rows_append(lazy, tibble(id = 0.5))), class = "keyplyr_error_value")
  expect_error(rows_append(lazy, tibble(no = 1)), class = "keyplyr_error_column")
  expect_error(rows_append(lazy, both, in_place = TRUE), class = "keyplyr_error_unsupported")
})

test_that("base R's names for verbs work", {
  expect_length(as_keyplyr(wages()), 7L)
  expect_verb(~ unique(select(.x, id, kind)))
  expect_verb(~ subset(.x, hours > 1, c(id, firm:gross)))
  expect_verb(~ rbind(.x, wages(), .x))
  expect_equal(collect(stats::na.omit(as_keyplyr(wages()))), wages()[c(1, 7), ])
})

test_that("a missing value that is patched with another is NA, as in dplyr", {
  patches <- tibble(k = c(1L, 3L, 4L), v = c(NA, NaN, NaN))
  expect_like_dplyr(tibble(k = 1:4, v = c(NaN, NaN, NA, NaN)), \(d) rows_patch(d, patches, "k"))
})
