# The verbs on intervals for tibbles, by pairs and by listing days.

nth_day <- function(n) as.Date("2020-01-01") + n

# Intervals of up to `longest` days. One key has most of them, and some have none.
random_intervals <- function(seed, rows = 40, days = 40, longest = 15) {
  data <- random_panel(seed, rows)
  withr::local_seed(seed)
  from <- nth_day(sample(days, rows, replace = TRUE))
  to <- from + sample(0:longest, rows, replace = TRUE)
  tibble::tibble(data[c("id", "x", "i")], row = seq_len(rows), from, to)
}

# dplyr's summary of each row's matches.
summarise_by_rows <- function(x, y, by, ...) {
  rows <- ungroup(x)
  found <- suppressWarnings(inner_join(
    mutate(rows, .x_row = factor(row_number())), mutate(ungroup(y), .y_row = row_number()), by,
    na_matches = "never"
  ))
  matches <- vctrs::vec_slice(ungroup(y), found$.y_row)
  matches$.x_row <- found$.x_row
  quos <- rlang::enquos(..., .named = TRUE)
  named <- intersect(setdiff(names(x), names(y)), unlist(lapply(quos, all.vars)))
  singles <- lapply(rows[named], function(values) rlang::quo((!!values)[cur_group_id()]))
  result <- summarise(group_by(matches, .x_row, .drop = FALSE), !!!singles, !!!quos)
  x[names(quos)] <- result[names(quos)]
  x
}

# Each day of each row, in the column `.day`, and the row's number in `.row`.
each_day <- function(rows, from, to) {
  sizes <- as.integer(rows[[to]] - rows[[from]]) + 1L
  sizes[is.na(sizes)] <- 1L
  days <- vctrs::vec_rep_each(mutate(ungroup(rows), .row = row_number()), sizes)
  days$.day <- days[[from]] + (sequence(sizes) - 1)
  days
}

# `split_join()`, from the row of `y` that holds on each day. The columns are given by name.
split_join_by_days <- function(x, y, by, from, to, at) {
  keys <- if (is.null(names(by))) by else names(by)
  y <- mutate(ungroup(y), .change = row_number(), .on = .data[[at]])
  days <- each_day(x, from, to)
  equal <- unname(Map(function(a, b) call("==", as.name(a), as.name(b)), keys, by))
  holding <- left_join(
    days[c(keys, ".day")], y[c(unname(by), ".on", ".change")],
    join_by(!!!equal, closest(.day >= .on)),
    multiple = "last", na_matches = "never"
  )$.change
  piece <- consecutive_id(days$.row, holding)
  is_first <- !duplicated(piece)
  pieces <- vctrs::vec_slice(x, days$.row[is_first])
  pieces[[from]] <- days$.day[is_first]
  is_cut <- duplicated(days$.row[is_first], fromLast = TRUE)
  pieces[[to]][is_cut] <- days$.day[!duplicated(piece, fromLast = TRUE)][is_cut]
  y <- y[setdiff(names(y), c(".change", ".on"))]
  added <- vctrs::vec_slice(y[setdiff(names(y), by)], holding[is_first])
  both <- left_join(x[0, ], y[0, ], by, suffix = c("", ".y"))
  pieces[setdiff(names(both), names(x))] <- added
  pieces
}

# `overlay_intervals()`, from the rows that cover each day.
overlay_by_days <- function(rows, from, to, ...) {
  ends <- c(rlang::as_name(rlang::ensym(from)), rlang::as_name(rlang::ensym(to)))
  keys <- group_vars(rows)
  days <- group_by(each_day(rows, ends[[1]], ends[[2]]), pick(all_of(keys)), .day)
  covers <- summarise(days, .cover = toString(.row), ..., .groups = "drop")
  piece <- consecutive_id(covers$.cover)
  pieces <- covers[!duplicated(piece), ]
  pieces[ends] <- list(pieces$.day, covers$.day[!duplicated(piece, fromLast = TRUE)])
  grouped_df(pieces[union(c(keys, ends), setdiff(names(pieces), c(".day", ".cover")))], keys)
}

# Keys of some hundreds of rows, in memory and in blocks of many rows or of few.
long_key_variants <- list(
  list(batch_rows = 8192, threads = 1),
  list(batch_rows = 50, threads = 1, memory = 1e6),
  list(batch_rows = 16, threads = 2, memory = 3e4)
)
