# Two sides for a join, and dplyr as its oracle.

# Ties and missing values on both sides, and keys that only one side has. `x` has 40 rows and `y`
# 50, so that `large_rows` can make either or both count as large.
join_sides <- function(seed, rows = c(40, 50)) {
  side <- function(at, lacks) {
    data <- random_panel(2 * seed + at, rows[[at]])
    data$id[data$id %in% lacks] <- "twelve bytes+"
    tibble(data, row = seq_len(nrow(data)), until = data$t + abs(data$i))
  }
  list(x = side(1, c("B", "\u00e9")), y = side(2, c("", "twelve bytes")))
}

join_verbs <- list(
  left = left_join, inner = inner_join, right = right_join, full = full_join, semi = semi_join,
  anti = anti_join
)

# The ways to reach dplyr's order: hashed, merged for lack of room, and with only `y` large.
dplyr_order_variants <- list(
  list(batch_rows = 7, threads = 2),
  list(batch_rows = 4, threads = 3, memory = 2000),
  list(batch_rows = 3, threads = 2, large_rows = 45),
  list(batch_rows = 5, threads = 1, large_rows = 45, memory = 8000)
)

# Two large sides: with whole keys in memory, and with keys that are too long for it.
key_order_variants <- list(
  list(batch_rows = 8192, threads = 1, large_rows = 0),
  list(batch_rows = 1, threads = 2, large_rows = 0),
  list(batch_rows = 2, threads = 3, large_rows = 0, memory = 2000)
)

dplyr_join <- function(verb, x, y, ..., na_matches = "never") {
  suppressWarnings(verb(x, y, ..., na_matches = na_matches))
}

# Checks a join in both of its orders. `keys` are the result's columns that hold the keys.
expect_join <- function(verb, sides, ..., keys = "id", lazy = lapply(sides, as_keyplyr)) {
  expected <- dplyr_join(verb, sides$x, sides$y, ...)
  query <- verb(lazy$x, lazy$y, ...)
  expect_query(query, expected, dplyr_order_variants)
  by_key <- order(key_ranks(expected[keys]))
  expect_query(query, expected[by_key, ], key_order_variants)
}

# Numbers that order rows as keyplyr orders groups.
key_ranks <- function(keys) {
  group_indices(group_by(keys, pick(everything())))
}

expect_query <- function(query, expected, variants = engine_variants) {
  expect_like_dplyr(expected, identity, function(rows) expected, lazy = query, variants = variants)
}

# What `asof_join()` on `t` must give, from dplyr's `closest()`.
asof_oracle <- function(x, y, keys, comparison, tolerance = Inf, nearest = FALSE) {
  match_by <- function(comparison) {
    by <- join_by(!!!rlang::syms(keys), closest(!!call(comparison, quote(t), quote(t))))
    found <- left_join(
      x[c(keys, "t")], mutate(y[c(keys, "t")], at = row_number()), by,
      multiple = if (startsWith(comparison, ">")) "last" else "first", na_matches = "never"
    )
    gap <- abs(as.double(found$t.x) - as.double(found$t.y))
    list(at = replace(found$at, which(gap > tolerance), NA), gap = gap)
  }
  at <- match_by(comparison)$at
  if (nearest) {
    before <- match_by(chartr("<", ">", comparison))
    after <- match_by(chartr(">", "<", comparison))
    at <- ifelse(is.na(before$at) | (after$gap < before$gap) %in% TRUE, after$at, before$at)
  }
  matches <- vctrs::vec_slice(y[setdiff(names(y), keys)], as.integer(at))
  names(matches) <- paste0(names(matches), ifelse(names(matches) %in% names(x), ".y", ""))
  arrange(bind_cols(x, matches), pick(all_of(keys)), t)
}

expect_asof <- function(sides, comparison, ..., keys = "id", lazy = lapply(sides, as_keyplyr),
                        variants = engine_variants) {
  by <- join_by(!!!rlang::syms(keys), closest(!!call(comparison, quote(t), quote(t))))
  expected <- asof_oracle(sides$x, sides$y, keys, comparison, ...)
  expect_query(asof_join(lazy$x, lazy$y, by, ...), expected, variants)
}
