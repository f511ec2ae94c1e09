test_that("a table holds its rows by key, and equal keys in the order they came", {
  deliveries <- lapply(1:3, random_panel, rows = 25)
  for (by in list("id", c("id", "t"), "x", c("b", "i"))) {
    path <- local_table(deliveries, by, row_group_rows = 4, file_rows = 12)
    # Groups have NaN before NA, as keys do.
    expected <- bind_rows(group_split(group_by(bind_rows(deliveries), pick(all_of(by)))))
    expect_same(quietly(table_rows(path)), expected)
    quietly(recluster(path))
    expect_same(quietly(table_rows(path)), expected)
  }
})

test_that("every flat type is a key, and comes back as it went in", {
  rows <- flat_columns()
  for (by in names(rows)) {
    path <- local_table(list(rows, rev(rows)), by)
    key <- rep(rows[[by]], 2)
    key <- if (is.factor(key)) as.character(key) else key
    places <- unlist(vctrs::vec_locate_sorted_groups(key, nan_distinct = TRUE)$loc)
    expect_identical(clustering_info(path)$partitions, 2L)
    quietly(recluster(path))
    expect_same(table_rows(path), vctrs::vec_slice(vctrs::vec_rbind(rows, rows), places))
  }
})

test_that("nested columns, labels and types that parquet lacks survive every change", {
  need("arrow", "haven")
  rows <- tibble::tibble(
    id = 1:2, visits = list(1:3, NULL), place = tibble::tibble(town = c("a", NA), code = 1:2),
    sex = haven::labelled(c(1, 2), c(male = 1, female = 2), label = "Sex")
  )
  path <- local_table(list(rows, rows), "id")
  append_parquet(via_file(rows), path)
  delete_rows(path, id == 2)
  recluster(path)
  expect_identical(table_rows(path), via_file(rows[c(1, 1, 1), ]))
  expect_identical(arrow::read_parquet(file.path(path, live_files(path)[[1]]))$sex, rows$sex[1])

  times <- .POSIXct(c(5, 0), tz = "UTC")
  seconds <- arrow::arrow_table(at = arrow::Array$create(times, arrow::timestamp("s", "UTC")))
  path <- local_table(list(seconds, seconds), "at")
  expect_identical(table_rows(path)$at, times[c(2, 2, 1, 1)])
})

test_that("appended rows take the table's types, and a factor gains levels", {
  first <- tibble::tibble(id = 1L, pay = 0.5, kind = factor("b"), note = "x")
  second <- tibble::tibble(note = NA, kind = factor("a"), pay = 2L, id = 0)
  path <- local_table(list(first, second, mutate(first, kind = "a")), "id")
  expected <- tibble::tibble(
    id = c(0L, 1L, 1L), pay = c(2, 0.5, 0.5), kind = factor(c("a", "b", "a"), c("b", "a")),
    note = c(NA, "x", "x")
  )
  expect_identical(table_rows(path), expected)
  recluster(path)
  expect_identical(table_rows(path), expected)
})

test_that("appended columns may be in another case", {
  first <- tibble::tibble(id = 2L, Kind = factor("b"))
  path <- local_table(list(first, tibble::tibble(KIND = factor("a"), ID = 1L)), "id")
  expected <- tibble::tibble(id = 1:2, Kind = factor(c("a", "b"), c("b", "a")))
  expect_identical(table_rows(path), expected)
})

test_that("a CSV file may be appended though a column of it has no values", {
  first <- tibble::tibble(id = 1L, end = as.Date("2021-07-04"), pay = 0.5)
  path <- local_table(list(first), "id")
  append_parquet(scan_csv(local_csv(c("id,end,pay", "2,,"))), path)
  expected <- bind_rows(first, tibble::tibble(id = 2L))
  expect_identical(table_rows(path), expected)
  for (row in c("3,soon,", "3,,007")) {
    text <- scan_csv(local_csv(c("id,end,pay", row)))
    expect_error(append_parquet(text, path), "Can't append to column", class = "keyplyr_error")
  }
  expect_identical(table_rows(path), expected)
})

test_that("a table widens as a scan of both deliveries does", {
  need("bit64", "haven")
  big <- bit64::as.integer64(5e9)
  pairs <- list(
    list(c(10L, 3L), c(10.5, NA)), list(c(10L, 3L), c(big, big)), list(c(big, big), c(0.5, 1)),
    list(c(NA, NA), 0:1), list(c(TRUE, FALSE), 1:2), list(c(NA, NA), factor(c("b", "a"))),
    list(c(NA_character_, NA), as.Date("2023-02-01") + 1:0), list(c(NA_real_, NA), c("b", "a")),
    list(haven::labelled(1:2, c(yes = 1L)), haven::labelled(c(1.5, 3), c(yes = 1, never = 3))),
    list(haven::labelled(c(1, 2), c(yes = 1)), haven::labelled(c(1, 3), c(never = 3)))
  )
  for (pair in pairs) {
    deliveries <- lapply(pair, function(x) tibble::tibble(id = 1:2, x = x))
    folder <- withr::local_tempdir()
    files <- file.path(folder, c("1.parquet", "2.parquet"))
    Map(sink_parquet, lapply(deliveries, as_keyplyr), files)
    for (by in c("id", "x")) {
      path <- local_table(deliveries, by, file_rows = 1)
      in_order <- function(table) quietly(collect(arrange(table, id, x)))
      expect_identical(in_order(scan_parquet(path)), in_order(scan_parquet(folder)))
      expect_identical(table_history(path)$operation, c("create", "append"))
      expect_identical(nrow(scan_parquet(path, version = 1)), 2L)
      quietly(recluster(path))
      expect_identical(in_order(scan_parquet(path)), in_order(scan_parquet(folder)))
    }
  }
})

test_that("a wider table is the same to other readers, and can be restored", {
  first <- scan_csv(local_csv(c("id,pay,left,week", "1,10,,1", "2,20,,2")))
  second <- scan_csv(local_csv(c("id,pay,left,week", "2,20.5,2023-02-01,2")))
  path <- local_table(list(first), "id")
  append_parquet(second, path, replace = week == 2)
  expected <- tibble::tibble(
    id = 1:2, pay = c(10, 20.5), left = as.Date(c(NA, "2023-02-01")), week = 1:2
  )
  expect_identical(table_rows(path), expected)
  expect_others_see(path, expected)
  restore_version(path, 1)
  expect_identical(table_rows(path), collect(first))
})

test_that("rivals may widen a table at once", {
  skip_on_os("windows")
  path <- local_table(list(tibble::tibble(id = 0L, a = 1L, b = 1L)), "id")
  rows <- tibble::tibble(id = 1:4, a = c(0.5, 1, 1, 2), b = c(1, 0.5, 1, 2))
  in_forks(1:4, function(at) nrow(append_parquet(rows[at, ], path)))
  expect_identical(table_rows(path)[-1, ], rows)
})

test_that("a condition that compares a column with itself changes nothing", {
  path <- local_table(lapply(1:2, pay_week), "id")
  before <- folder_state(path)
  week <- 2
  conditions <- rlang::quos(
    week == week, .data$week == week, id > 0 & week >= week - 1, week %in% week, id == id,
    dplyr::between(week, week, 9), as.character(week) == week, week == !!rlang::quo(week)
  )
  refused <- function(code) expect_error(code, "with itself", class = "keyplyr_error_argument")
  for (condition in conditions) {
    refused(append_parquet(pay_week(2), path, replace = !!condition))
    refused(delete_rows(path, !!condition))
  }
  expect_identical(folder_state(path), before)
  expect_identical(delete_rows(path, .data$week != round(.data$week)), 0L)
  expect_identical(delete_rows(path, id > id %/% 2 + 10), 0L)
  expect_identical(delete_rows(path, week == .env$week), 20L)
})

test_that("every change keeps the permissions of the table's files", {
  skip_on_os("windows")
  path <- local_table(lapply(1:2, pay_week), "id")
  for (mode in c("640", "600")) {
    Sys.chmod(file.path(path, live_files(path)), mode, use_umask = FALSE)
    changes <- alist(
      delete_rows(path, id == 1), append_parquet(pay_week(3), path), recluster(path),
      append_parquet(pay_week(3), path, replace = week == 3)
    )
    for (change in changes) {
      eval(change)
      manifest <- max(list.files(path, "^manifest", recursive = TRUE))
      expect_setequal(format(file.mode(file.path(path, c(live_files(path), manifest)))), mode)
    }
  }
})

test_that("whoever may change a table may write to its lock", {
  skip_on_os("windows")
  path <- local_table(list(pay_week(1)), "id")
  Sys.chmod(file.path(path, "_keyplyr"), "775", use_umask = FALSE)
  append_parquet(pay_week(2), path)
  expect_identical(format(file.mode(file.path(path, "_keyplyr", "lock")) & "020"), "20")
})

test_that("a clock reading is appended to instants only if they are in UTC", {
  need("arrow")
  at <- function(zone) tibble::tibble(at = .POSIXct(0, zone))
  clock <- arrow::arrow_table(at = arrow::as_arrow_array(at("UTC")$at)$cast(arrow::timestamp("us")))
  path <- local_table(list(at("Australia/Perth")), "at")
  expect_error(append_parquet(clock, path), "time zone", class = "keyplyr_error_schema")
  expect_identical(table_rows(local_table(list(clock, at("UTC")), "at"))$at, rep(at("UTC")$at, 2))
})

test_that("a table's folder needs a parent", {
  path <- file.path(withr::local_tempdir(), "absent", "table")
  expect_error(cluster_parquet(pay_week(1), path, id), "dir.create", class = "keyplyr_error_io")
})

test_that("an append that doesn't fit changes nothing", {
  rows <- tibble::tibble(id = 1L, kind = factor("a"), day = as.Date("2021-01-01"))
  path <- local_table(list(rows), "id")
  append_parquet(rows[0, ], path)
  before <- folder_state(path)
  refuses <- function(new, class, text) {
    expect_error(append_parquet(new, path), text, class = paste0("keyplyr_error_", class))
  }
  refuses(rows[-2], "schema", "`kind` is in the table")
  refuses(mutate(rows, more = 1), "schema", "`more` is in the new rows")
  refuses(mutate(rows, id = "1"), "schema", "`id` is <integer> in the table")
  refuses(mutate(rows, day = as.POSIXct(day)), "schema", "`day`")
  refuses(mutate(rows, id = 1.5, kind = "z"), "value", "`kind`")
  refuses(mutate(rows, kind = "z"), "value", "`kind`.*not one of its levels")
  refuses(mutate(rows, ID = 2L), "schema", "`ID` is in the new rows")
  expect_identical(folder_state(path), before)
})

test_that("a delete is filter's opposite, and rewrites only the files that it touches", {
  deliveries <- lapply(1:3, pay_week)
  deliveries[[2]]$employer[1:5] <- NA
  path <- local_table(deliveries, c("id", "week"), file_rows = 10)
  rows <- arrange(bind_rows(deliveries), id, week)
  before <- live_files(path)
  last <- 10
  doomed <- with(rows, week == 2 & id <= last & employer != "a") %in% TRUE
  expect_identical(delete_rows(path, week == 2, id <= last, employer != "a"), sum(doomed))
  expect_identical(table_rows(path), rows[!doomed, ])
  expect_length(setdiff(before, live_files(path)), 1)
  expect_others_see(path, rows[!doomed, ])

  before <- folder_state(path)
  expect_identical(delete_rows(path, employer == "ab"), 0L)
  expect_identical(delete_rows(path, NA), 0L)
  expect_identical(folder_state(path), before)
})

test_that("a table may be empty, from the start or later", {
  rows <- arrange(pay_week(1), id)
  path <- local_table(list(rows[0, ]), "id")
  for (round in 1:2) {
    expect_identical(table_rows(path), rows[0, ])
    expect_others_see(path, rows[0, ])
    expect_identical(recluster(path)$batches, 0)
    expect_identical(delete_rows(path, TRUE), 0L)
    expect_output(print(clustering_info(path)), "0 row groups")
    expect_identical(collect(append_parquet(rows, path, recluster = TRUE)), rows)
    expect_length(live_files(path), 1)
    expect_identical(delete_rows(path, TRUE), 20L)
  }
})

test_that("a lazy table keeps its version until a vacuum, and then says so", {
  path <- local_table(lapply(1:2, pay_week), "id")
  old <- scan_parquet(path)
  rows <- collect(old)
  append_parquet(old, path)
  delete_rows(path, id > 3)
  recluster(path)
  expect_identical(collect(old), rows)
  expect_others_see(path, table_rows(path))
  expect_identical(vacuum(path)$files_removed, 6)
  expect_error(collect(old), "vacuum", class = "keyplyr_error_changed")
  expect_identical(committed_bytes(path), file.size(file.path(path, live_files(path))))
})

test_that("files that others drop in are reported, and neither read nor removed", {
  path <- local_table(lapply(1:2, pay_week), "id")
  rows <- table_rows(path)
  dir.create(file.path(path, "more"))
  foreign <- file.path(path, c("part-9.parquet", "more/000000_0"))
  file.copy(written(pay_week(9)), foreign)
  reports <- function(code) {
    expect_warning(code, "000000_0.*part-9", class = "keyplyr_warning_foreign_files")
  }
  reports(expect_identical(table_rows(path), rows))
  reports(append_parquet(pay_week(3), path, recluster = TRUE))
  reports(delete_rows(path, week == 9))
  reports(recluster(path))
  reports(clustering_info(path))
  reports(vacuum(path))
  expect_true(all(file.exists(foreign)))
})

test_that("a table's files are plain files to a glob, with a message", {
  path <- local_table(lapply(1:2, pay_week), "id")
  expect_message(
    expect_identical(nrow(scan_parquet(file.path(path, "*.parquet"))), 40L),
    class = "keyplyr_message_clustered_files"
  )
})

test_that("nothing replaces a table by accident", {
  path <- local_table(lapply(1:2, pay_week), "id")
  before <- folder_state(path)
  new <- as_keyplyr(pay_week(3))
  inner <- file.path(path, c(live_files(path)[[1]], "_keyplyr", "."))
  for (target in c(path, paste0(path, "/"), dirname(path), inner)) {
    expect_error(sink_parquet(new, target, overwrite = TRUE), class = "keyplyr_error_exists")
    expect_error(cluster_parquet(new, target, by = id), class = "keyplyr_error_exists")
  }
  expect_identical(folder_state(path), before)
})

test_that("a table that has lost a file is an error, never fewer rows", {
  path <- local_table(lapply(1:2, pay_week), "id")
  unlink(file.path(path, live_files(path)[[1]]))
  expect_error(scan_parquet(path), "is missing", class = "keyplyr_error_corrupt")
  expect_error(append_parquet(pay_week(3), path), class = "keyplyr_error_corrupt")
  expect_length(live_files(path), 1)
})

test_that("bad arguments are refused, and leave nothing behind", {
  parent <- withr::local_tempdir()
  path <- file.path(parent, "table")
  rows <- as_keyplyr(tibble::tibble(id = 1, all = list(1:2)))
  refused <- function(code, class = "argument") {
    expect_error(code, class = paste0("keyplyr_error_", class))
  }
  refused(cluster_parquet(rows, path))
  refused(cluster_parquet(rows, path, by = NULL))
  refused(cluster_parquet(rows, path, by = other), "column")
  refused(cluster_parquet(rows, path, by = all), "type")
  refused(cluster_parquet(rows, path, by = id, overwrite = TRUE))
  refused(cluster_parquet(1, path, by = id))
  refused(cluster_parquet(rows, file.path(path, "deeper"), by = id), "io")
  refused(append_parquet(rows, path), "io")
  refused(append_parquet(rows, parent))
  refused(vacuum(parent))
  refused(recluster(parent, background = TRUE))
  expect_length(list.files(parent, all.files = TRUE, no.. = TRUE), 0)

  cluster_parquet(rows, parent, by = id)
  refused(append_parquet(rows, parent, recluster = NA))
  refused(delete_rows(parent))
  refused(delete_rows(parent, id = 1))
  refused(delete_rows(parent, TRUE, id), "type")
  refused(delete_rows(parent, id == max(id)), "unsupported")
  refused(recluster(parent, target_depth = 0.5))
  refused(recluster(parent, max_batches = 1.5))
  expect_identical(nrow(scan_parquet(parent)), 1L)
})
