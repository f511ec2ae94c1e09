# The lazy table: plain data that describes a query. Its fields are these:
#
# * `source`, `steps`, `node`: the query. See table-query.R, whose functions alone change them.
# * `schema`: the columns after the last step. Those whose names start with `.keyplyr` are hidden.
# * `groups`, `order`, `frame`, `warn_ties`: what the next window will use.
# * `is_arranged`: whether there has been an `arrange()`, after which `head()` takes dplyr's rows.
# * `summary`, `emptied`: the keys of the last summary, and the table whose groups a verb may have
#   emptied. Each has the `steps` up to then, from which `earlier_names()` tells if it still holds.
# * `tables`: the data frames that the query reads, by name.
# * `keep`: environments whose finalizers remove the temporary files that it reads.
# * `is_stand_in`: whether it only shows the columns of rows that no table holds.
# * `remote`: where it runs, if `run_on()` has said.

# R takes this for no kind of vector. Were a lazy table a list, any function that loops over a data
# frame's columns would loop over its fields, and give an answer.
#' @importFrom methods getClass
no_vector <- asS4(getClass("S4")@prototype, FALSE, complete = FALSE)

new_lazy <- function(source, schema, tables = list(), keep = list()) {
  fields <- list(
    schema = schema, groups = character(), order = list(), frame = NULL, warn_ties = TRUE,
    tables = tables, keep = keep
  )
  with_source(structure(no_vector, fields = fields, class = "keyplyr_tbl"), source)
}

is_lazy <- function(x) {
  inherits(x, "keyplyr_tbl")
}

hidden_name <- function(...) {
  paste0(".keyplyr", ..., recycle0 = TRUE)
}

schema_names <- function(schema) {
  vapply(schema, `[[`, "", "name")
}

column_names <- function(x) {
  names <- schema_names(x$schema)
  names[!startsWith(names, hidden_name(""))]
}

column_type <- function(x, name) {
  x$schema[[match(name, schema_names(x$schema))]]$type
}

# A tibble with the table's columns and no rows.
table_ptype <- function(x) {
  names <- column_names(x)
  columns <- x$schema[match(names, schema_names(x$schema))]
  types <- lapply(columns, `[[`, "type")
  distinct <- unique(types)
  ptypes <- lapply(distinct, type_ptype)[vctrs::vec_match(types, distinct)]
  tibble::new_tibble(set_names(ptypes, names), nrow = 0L)
}

step <- function(.kind, ...) {
  set_names(list(list(...)), .kind)
}

# A step whose `.field` is a second table: the columns `.from` of `.y`, under `.names`.
two_table_step <- function(.kind, .field, .y, .from = column_names(.y), .names = .from, ...) {
  chosen <- list(select_step(.from, .names))
  made <- step(.kind, ...)
  stand_in <- made
  made[[1]][[.field]] <- new_node(.y$node, chosen)
  stand_in[[1]][[.field]] <- list(source = list(empty = .y$schema), steps = chosen)
  structure(made, stand_in = stand_in, reads = .y[c("tables", "keep")])
}

stand_ins <- function(steps) {
  lapply(steps, function(step) attr(step, "stand_in") %||% step)
}

# Adds steps, once the engine has checked them against the columns of their tables.
add_steps <- function(x, steps, call) {
  if (length(steps) == 0L) {
    return(x)
  }
  x$schema <- describe(x$schema, stand_ins(steps), call)
  x <- with_steps(x, lapply(steps, function(step) step[1]))
  for (other in compact(lapply(steps, attr, "reads"))) {
    x$tables[names(other$tables)] <- other$tables
    x$keep <- unique(c(x$keep, other$keep))
  }
  with_merged_labels(x, call)
}

select_step <- function(from, names = from) {
  step("select", names = I(enc2utf8(unname(names))), from = I(enc2utf8(unname(from))))
}

derive_step <- function(name, expr, like = NULL) {
  step("derive", name = enc2utf8(name), expr = expr, like = like)
}

# Keeps the columns `from`, under `names`, and the hidden columns that hold the window order.
keep_columns <- function(x, from, names = from) {
  hidden <- vapply(x$order, `[[`, "", "name")
  names <- c(unname(names), hidden)
  from <- c(unname(from), hidden)
  before <- schema_names(x$schema)
  if (!identical(from, before) || !identical(names, before)) {
    x$schema <- unname(Map(
      function(column, name) list(name = enc2utf8(name), type = column$type),
      x$schema[match(from, before)], names
    ))
    x <- with_steps(x, list(select_step(from, names)))
  }
  x
}

run_query <- function(x, .request, ..., query = table_query(x), call) {
  if (isTRUE(x$is_stand_in)) {
    stop_stand_in(call)
  }
  check_folders_kept(x, call)
  if (!.request %in% c("collect", "pieces", "sink", "stream", "explain")) {
    x$remote <- NULL
  }
  engine_for(x, .request, query = query, ..., .output = list(...)[["path"]], call = call)
}

#' @export
names.keyplyr_tbl <- function(x) {
  column_names(x)
}

#' @export
dimnames.keyplyr_tbl <- function(x) {
  list(NULL, column_names(x))
}

row_keeping_steps <- c(
  "select", "derive", "sort", "order", "window", "window_order", "regroup", "seen_by",
  "resume_order", "look_up", "summarise_join", "identify", "finish", "place", "put_back"
)

# The names that `columns` had after the table's first `steps`. `NULL` if it doesn't start with
# those, or if a later step has changed one of the columns or isn't of these `kinds`.
earlier_names <- function(x, columns, steps, kinds) {
  is_later <- seq_along(x$steps) > length(steps)
  if (is.null(steps) || !identical(x$steps[!is_later], steps)) {
    return(NULL)
  }
  for (step in rev(x$steps[is_later])) {
    if (!names(step) %in% kinds || any(step[["derive"]]$name %in% columns)) {
      return(NULL)
    }
    if (names(step) == "select") {
      columns <- step$select$from[match(columns, step$select$names)]
    }
  }
  as.character(columns)
}

# `nrow()` counts the rows if it must. `dim()`, which whatever shows a table calls, gives `NA`.
#' @export
dim.keyplyr_tbl <- function(x) {
  kinds <- vapply(x$steps, names, "")
  rows <- (x$source[["parquet"]] %||% x$source[["statistical"]] %||% x$source[["table"]])[["rows"]]
  is_known <- !is.null(rows) && all(kinds %in% row_keeping_steps)
  if (!is_known) {
    caller <- sys.function(sys.parent())
    is_asked <- identical(caller, nrow) || identical(caller, NROW)
    rows <- if (is_asked) pull(tally(ungroup(x))) else NA
  }
  rows <- if (isTRUE(rows > .Machine$integer.max)) rows else as.integer(rows)
  c(rows, length(column_names(x)))
}

#' @importFrom dplyr tbl_vars
#' @export
tbl_vars.keyplyr_tbl <- function(x) {
  column_names(x)
}
