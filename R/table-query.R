# A lazy table's query, as a graph. Each node is an environment, so it has an identity: a table that
# is used twice is sent to the engine once.
#
# A node has a `source`, or else an `input` node. Its `steps` follow that, and those that take a
# second table name its node, which is among its `others`. It `is_line` if none before it does.

# The fields in which a step may name a second table.
second_table_fields <- c("right", "other")

new_node <- function(input = NULL, steps = list(), source = NULL) {
  fields <- lapply(steps, function(step) step[[1]][names2(step[[1]]) %in% second_table_fields])
  others <- Filter(is.environment, unlist(fields, recursive = FALSE, use.names = FALSE))
  is_line <- length(others) == 0L && (is.null(input) || input$is_line)
  list2env(
    list(input = input, steps = steps, source = source, others = others, is_line = is_line),
    parent = emptyenv()
  )
}

# The table of all of a source. Its other fields stay as they are.
with_source <- function(x, source) {
  x[c("source", "steps", "node")] <- list(source, list(), new_node(source = source))
  x
}

# The table with more steps, which aren't checked and don't change its `schema`.
with_steps <- function(x, steps) {
  x[c("steps", "node")] <- list(c(x$steps, steps), new_node(x$node, steps))
  x
}

# The query that gives the table's visible columns.
table_query <- function(x) {
  whole_query(with_steps(x, list(select_step(column_names(x)))))
}

whole_query <- function(x) {
  if (x$node$is_line) x[c("source", "steps")] else graph_query(x$node)
}

# The `nodes` below a node, each after those that it reads, and for each address its `uses`.
graph_nodes <- function(root) {
  uses <- new_environment()
  nodes <- list()
  pending <- list(root)
  top <- 1L
  while (top > 0L) {
    node <- pending[[top]]
    top <- top - 1L
    if (is.list(node)) {
      nodes[[length(nodes) + 1L]] <- node[[1]]
      next
    }
    address <- obj_address(node)
    uses[[address]] <- (uses[[address]] %||% 0L) + 1L
    if (uses[[address]] == 1L) {
      later <- c(list(list(node)), rev(node$others), node$input)
      pending[top + seq_along(later)] <- later
      top <- top + length(later)
    }
  }
  list(nodes = nodes, uses = uses)
}

# The query of a node. It starts by defining the tables that it uses more than once.
graph_query <- function(root) {
  graph <- graph_nodes(root)
  tables <- list()
  # By address, a node's `source` and the lists of steps that lead to it, the last outermost.
  lines <- new_environment()
  query_of <- function(node) {
    line <- lines[[obj_address(node)]]
    steps <- list()
    while (!is.null(line$before)) {
      steps[[length(steps) + 1L]] <- line$steps
      line <- line$before
    }
    list(source = line$source, steps = c(list(), line$steps, unlist(rev(steps), recursive = FALSE)))
  }
  with_queries <- function(step) {
    is_node <- vapply(step[[1]], is.environment, NA)
    step[[1]][is_node] <- lapply(step[[1]][is_node], query_of)
    step
  }
  for (node in graph$nodes) {
    address <- obj_address(node)
    steps <- if (length(node$others) > 0L) lapply(node$steps, with_queries) else node$steps
    before <- if (!is.null(node$input)) lines[[obj_address(node$input)]]
    lines[[address]] <- env(emptyenv(), source = node$source, steps = steps, before = before)
    if (graph$uses[[address]] > 1L) {
      tables[[length(tables) + 1L]] <- query_of(node)
      read <- step("read", table = length(tables) - 1L)
      lines[[address]] <- list(source = list(empty = list()), steps = list(read))
    }
  }
  query <- query_of(root)
  query$steps <- c(if (length(tables) > 0L) list(step("define", tables = tables)), query$steps)
  query
}
