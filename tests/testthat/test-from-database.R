need("DBI", "dbplyr", "duckdb")

con <- DBI::dbConnect(duckdb::duckdb(), bigint = "integer64")
withr::defer(DBI::dbDisconnect(con))

numbers <- function(rows) {
  columns <- c(
    "range::int AS n", "range * 10000000000 AS big", "range / 3 AS third", "range % 2 = 0 AS even",
    "CASE WHEN range > 3000 THEN 'p' || range END AS late", "DATE '2021-01-01' + n % 999 AS day",
    "TIMESTAMP '2021-01-01 10:00:00.5' + to_seconds(range) AS seen", "[n, 1] AS pair",
    "(['b', 'a'])[n % 2 + 1]::ENUM ('b', 'a', 'c') AS level", "{'x': n} AS nested"
  )
  tbl(con, sql(sprintf("SELECT %s FROM range(%d)", toString(columns), rows)))
}

local_result <- function(query, env = parent.frame()) {
  result <- DBI::dbSendQuery(con, query)
  withr::defer(DBI::dbClearResult(result), env)
  result
}

test_that("a dbplyr table gives what collect() gives", {
  withr::local_options(keyplyr.memory = "32MB")
  for (rows in c(0, 3, 256, 30000)) {
    table <- arrange(numbers(rows), even, desc(n))
    expected <- collect(table)
    expected$nested <- as_tibble(expected$nested)
    found <- collect(as_keyplyr(table))
    found$nested <- as_tibble(found$nested)
    expect_equal(found, expected, info = rows)
  }
  expect_identical(group_vars(as_keyplyr(group_by(numbers(3), even))), "even")
  expect_length(DBI::dbListTables(con), 0)
})

test_that("no piece passes the budget, from a table or a result", {
  withr::local_options(keyplyr.memory = "32MB")
  query <- "SELECT range::int AS n, repeat('x', 200) || range AS text FROM range(40000)"
  store <- store_fetched
  local_mocked_bindings(store_fetched = function(call, fetch) {
    store(call, function(n) {
      piece <- fetch(n)
      expect_lt(as.double(object.size(piece$rows)), 3e6)
      piece
    })
  })
  for (x in list(tbl(con, sql(query)), local_result(query))) {
    expect_identical(pull(as_keyplyr(x), n), 0:39999)
  }
})

test_that("any other database is sent one query, which is then cleared", {
  sent <- NULL
  local_mocked_bindings(db_sql_render = function(...) "SELECT 1 AS n", .package = "dbplyr")
  local_mocked_bindings(remote_con = function(x) "another", .package = "dbplyr")
  send <- DBI::dbSendQuery
  table <- numbers(1)
  record <- function(to, query) sent <<- send(con, query)
  local_mocked_bindings(dbSendQuery = record, .package = "DBI")
  expect_identical(collect(as_keyplyr(table)), tibble(n = 1L))
  expect_false(DBI::dbIsValid(sent))
})

test_that("the rows are the same at every reading, whatever the database does", {
  other <- DBI::dbConnect(duckdb::duckdb())
  table <- as_keyplyr(tbl(other, sql("SELECT random() AS x FROM range(5000)")))
  first <- collect(table)
  DBI::dbDisconnect(other)
  expect_identical(collect(table), first)
  expect_identical(nrow(first), 5000L)
})

test_that("a result gives the rows that are left, and one with none left is refused", {
  result <- local_result("SELECT range::int AS n FROM range(1000)")
  DBI::dbFetch(result, 10)
  expect_identical(pull(as_keyplyr(result)), 10:999)
  expect_error(as_keyplyr(result), "fetched already", class = "keyplyr_error_argument")
  expect_identical(pull(as_keyplyr(local_result("SELECT 1 AS n WHERE false"))), integer())
})

test_that("a database's failure is an error that leaves nothing behind", {
  failing <- tbl(con, sql("SELECT if(range = 5000, error('no'), 1) AS x FROM range(9000)"))
  expect_error(as_keyplyr(failing), "database", class = "keyplyr_error_io")
  expect_length(DBI::dbListTables(con), 0)
  expect_error(as_keyplyr(local_result("SELECT 1 AS a, 2 AS a")), class = "keyplyr_error_column")
})
