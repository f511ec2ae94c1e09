# The tables in the vignette "Coming from dbplyr". A case is named by its row's first cell. It is
# code for the table `.`, or for a new column of it, and then the answers of dbplyr and of keyplyr.

porting_table <- tibble(
  row = 1:4, id = c(1L, 1L, 2L, NA), x = c(2.5, NA, 3.5, 2.5), nan = c(NaN, 1, 1, 1),
  text = c("a.", NA, "\u00e9", "b\t"), yes = c(TRUE, NA, TRUE, FALSE),
  day = as.Date(c("2023-01-31", "2021-01-03", "2024-12-30", "2023-01-01")),
  time = as.POSIXct("2023-01-01 03:30:15.5", "Australia/Sydney"),
  size = factor(c("low", "mid", "high", "low"), c("low", "mid", "high"))
)

column_cases <- rlang::exprs(
  "`sum()`, `mean()`, `max()`, `any()` and other aggregates" = c(sum(x), 8.5, NA),
  "`sum(x, na.rm = TRUE)` or `count(wt = x)` of no values" = c(sum(x * NA, na.rm = TRUE), NA, 0),
  "`max(x, na.rm = TRUE)` of no values; `mean()`" = c(max(x * NA, na.rm = TRUE), NA, -Inf),
  "`cumsum()`, `cummax()`, `cummean()` at and after an `NA`" =
    c(cumsum(x), c(2.5, 2.5, 6, 8.5), c(2.5, NA, NA, NA)),
  "`pmin(x, 3)`, `pmax()`" = c(pmin(x, 3), c(2.5, 3, 3, 2.5), c(2.5, NA, 3, 2.5)),
  "`!x %in% 2.5`" = c(!x %in% 2.5, c(FALSE, NA, TRUE, FALSE), c(FALSE, TRUE, TRUE, FALSE)),
  "`x %in% c(2.5, NA)`" =
    c(x %in% c(2.5, NA), c(TRUE, NA, NA, TRUE), c(TRUE, TRUE, FALSE, TRUE)),
  "`!grepl(\"a\", text)`" =
    c(!grepl("a", text), c(FALSE, NA, TRUE, TRUE), c(FALSE, TRUE, TRUE, TRUE)),
  "`paste0(NA, \"x\")`; `str_c()`" = c(paste0(if_else(row > 0, NA, text), "x"), "x", "NAx"),
  "`ntile()` of `NA`" = c(is.na(ntile(x, 2)), FALSE, c(FALSE, TRUE, FALSE, FALSE)),
  "`NaN`" = c(is.na(nan), FALSE, c(TRUE, FALSE, FALSE, FALSE)),
  "`as.integer(3.5)`, `as.integer(\"1.7\")`" = c(as.integer(row * 0 + 3.5), 4, 3),
  "`round(2.675, 2)`" = c(round(row * 0 + 2.675, 2), 2.68, 2.67),
  "`3L * 0.1 == 0.3`, and decimal columns" = c((row * 0L + 3L) * 0.1 == 0.3, TRUE, FALSE),
  "`2.5 %/% 0.1`, `%%`" = c((row * 0 + 2.5) %/% 0.1, 25, 24),
  "`sum(1)`, `cumsum(1)`" = c(sum(1), 4, 1),
  "`xor(TRUE, TRUE)`" = c(xor(row > 0, TRUE), TRUE, FALSE),
  "`rank()` of ties" = c(rank(row %/% 3L), c(1, 1, 3, 3), c(1.5, 1.5, 3.5, 3.5)),
  "`as.character(2)`, `as.character(TRUE)`, `paste()`" =
    c(paste(as.character(row * 0 + 2), row > 0), "2.0 true", "2 TRUE"),
  "`trimws()`, `str_trim()`" =
    c(nchar(trimws(text)), c(2, NA, 1, 2), c(2, NA, 1, 1)),
  "`\\w`, `[[:alpha:]]`" =
    c(stringr::str_detect(text, "\\w"), c(TRUE, NA, FALSE, TRUE), c(TRUE, NA, TRUE, TRUE)),
  "`str_detect(text, fixed(\".\"))`" = c(
    stringr::str_detect(text, stringr::fixed(".")), c(TRUE, NA, TRUE, TRUE),
    c(TRUE, NA, FALSE, FALSE)
  ),
  "`ifelse()` of dates or factors" = c(
    as.character(ifelse(row > 0, size, size)), c("low", "mid", "high", "low"), c("1", "2", "3", "1")
  ),
  "31 January `+ months(1)`, 29 February `+ years(1)`" =
    c(is.na(day + months(1)), FALSE, c(TRUE, FALSE, FALSE, FALSE)),
  "`week()`" = c(week(day), c(5, 53, 1, 52), c(5, 1, 53, 1)),
  "`hour()`, `day()`, `as_date()`, `floor_date()` of a date-time" = c(hour(time), 16, 3),
  "`second()`" = c(second(time), 15, 15.5)
)

verb_cases <- rlang::exprs(
  "`filter(x == max(x))` where a group has an `NA`" =
    c(nrow(collect(filter(., x == max(x), .by = id))), 3, 2),
  "A date less a date" = c(inherits(pull(mutate(., v = day - day)), "difftime"), FALSE, TRUE),
  "`mean()` or `median()` of dates" = c(
    with(
      collect(summarise(filter(., row < 3), v = mean(day + row))),
      paste(class(v)[[1]], as.double(as.POSIXct(v)) %% 86400)
    ),
    "POSIXct 43200", "Date 43200"
  ),
  "`cut()`" = c(is.factor(pull(mutate(., v = cut(x, c(0, 3, 10))))), FALSE, TRUE),
  "`summarise()` with `first()` or `last()`, after `arrange()` or `window_order()`" =
    c(pull(summarise(arrange(., desc(row)), v = first(row))), 1, 4),
  "`arrange(b)` after `arrange(a)`, and ties in any order" =
    c(pull(arrange(arrange(., desc(row)), id), row), 1:4, c(2, 1, 3, 4)),
  "`mutate(t = -t)` after `window_order(t)`" = c(
    by_row(mutate(mutate(window_order(mutate(., t = row), t), t = -t), v = row_number())), 4:1, 1:4
  ),
  "`ungroup()` after `window_frame()`" =
    c(by_row(mutate(ungroup(last_two(.)), v = sum(row))), c(1, 3, 5, 7), rep(10, 4)),
  "`nth()` under a `window_order()`" =
    c(by_row(mutate(window_order(., row), v = nth(row, 2))), c(NA, 2, 2, 2), rep(2, 4)),
  "`n_distinct()` in a frame" =
    c(by_row(mutate(last_two(.), v = n_distinct(row))), rep(4, 4), c(1, 2, 2, 2)),
  "`slice_min(x, prop = 0.25)`" = c(nrow(collect(slice_min(., x, prop = 0.25))), 0, 2),
  "`summarise(x = sum(x), y = mean(x))`" =
    c(pull(summarise(., row = sum(row), v = mean(row))), 2.5, 10),
  "`complete()` with an `NA` key" =
    c(nrow(collect(tidyr::complete(select(., id, size), id, size))), 10, 9)
)

porting_rows <- function() {
  source <- test_path("..", "..", "vignettes", "dbplyr.Rmd")
  lines <- readLines(
    if (file.exists(source)) source else system.file("doc", "dbplyr.Rmd", package = "keyplyr")
  )
  section <- cumsum(startsWith(lines, "## "))
  lines <- lines[section == section[lines == "## Where numbers can change"]]
  setdiff(sub("^[|] (.*?) [|] .*", "\\1", lines[startsWith(lines, "| ")], perl = TRUE), "Code")
}

test_that("the porting vignette has a row for each case, and a case for each row", {
  expect_setequal(porting_rows(), c(names(column_cases), names(verb_cases), "A factor in a file"))
})

test_that("dbplyr on DuckDB and keyplyr give the answers that the porting vignette says", {
  need("DBI", "dbplyr", "duckdb", "lubridate", "stringr", "tidyr")
  con <- withr::local_db_connection(DBI::dbConnect(duckdb::duckdb(), config = list(threads = "1")))
  tables <- list(dbplyr = copy_to(con, porting_table), keyplyr = as_keyplyr(porting_table))
  by_row <- function(table) arrange(collect(table), row)$v
  last_two <- function(table) window_frame(window_order(table, row), -1, 0)
  for (name in c(names(column_cases), names(verb_cases))) {
    case <- c(column_cases, verb_cases)[[name]]
    is_column <- name %in% names(column_cases)
    code <- case[[2]]
    if (is_column) code <- rlang::expr(by_row(mutate(window_order(., row), v = !!code)))
    for (at in 1:2) {
      actual <- suppressMessages(suppressWarnings(eval(code, list(. = tables[[at]]))))
      expected <- eval(case[[at + 2]])
      if (is_column) expected <- rep_len(expected, 4)
      label <- paste(names(tables)[[at]], name)
      expect_identical(as.character(actual), as.character(expected), label = label)
    }
  }

  path <- withr::local_tempfile(fileext = ".parquet")
  file <- sink_parquet(tables$keyplyr, path)
  in_duckdb <- tbl(con, sql(sprintf("FROM read_parquet(%s)", DBI::dbQuoteString(con, path))))
  expect_identical(pull(arrange(in_duckdb, size, row), row), c(3L, 1L, 4L, 2L))
  expect_identical(pull(arrange(file, size, row), row), c(1L, 4L, 2L, 3L))
})
