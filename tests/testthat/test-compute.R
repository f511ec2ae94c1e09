test_that("compute() keeps rows, types and groups, and its files go with it", {
  root <- withr::local_tempdir()
  withr::local_options(keyplyr.temp_dir = root)
  df <- dplyr::group_by(flat_columns(), text)
  computed <- dplyr::compute(as_keyplyr(df))
  derived <- dplyr::filter(computed, TRUE)
  rm(computed)
  gc()
  expect_same(dplyr::collect(derived), df)
  expect_length(everything_in(root), 1)
  rm(derived)
  gc()
  expect_length(everything_in(root), 0)
})

test_that("arguments that mean nothing here warn", {
  cars <- as_keyplyr(mtcars)
  expect_no_warning(compute(cars, temporary = TRUE))
  expect_warning(
    kept <- compute(cars, name = "cars", temporary = FALSE), "sink_parquet",
    class = "keyplyr_warning_ignored_argument"
  )
  expect_identical(dim(kept), dim(mtcars))
})

test_that("a query sweeps the folder of a killed R, and leaves that of a live one", {
  need("processx")
  root <- withr::local_tempdir()
  withr::local_options(keyplyr.temp_dir = root)
  ours <- compute(as_keyplyr(mtcars))
  command <- script_command(bquote({
    options(keyplyr.temp_dir = .(root))
    theirs <- compute(as_keyplyr(mtcars))
    cat("ready\n")
    Sys.sleep(300)
  }))
  other <- processx::process$new(command[1], command[-1], stdout = "|", env = child_env())
  withr::defer(other$kill())
  wait_until(function() other$poll_io(0)[["output"]] == "ready")
  expect_identical(nrow(collect(ours)), 32L)
  expect_length(everything_in(root), 2)
  other$kill()
  expect_identical(nrow(collect(ours)), 32L)
  expect_length(everything_in(root), 1)
})

test_that("a table whose stored rows have gone says so", {
  stored <- compute(as_keyplyr(mtcars))
  saved <- unserialize(serialize(filter(stored, cyl > 4), NULL))
  remove_folder(stored$keep[[1]])
  expect_error(collect(saved), "compute", class = "keyplyr_error_changed")
})

test_that("a forked child neither removes its parent's folder nor loses its own", {
  skip_on_os("windows")
  withr::local_options(keyplyr.temp_dir = withr::local_tempdir())
  ours <- compute(as_keyplyr(mtcars))
  job <- parallel::mcparallel({
    theirs <- compute(head(ours, 3))
    remove_folder(ours$keep[[1]])
    theirs
  })
  theirs <- parallel::mccollect(job)[[1]]
  expect_identical(nrow(collect(ours)), 32L)
  expect_identical(nrow(collect(theirs)), 3L)
})
