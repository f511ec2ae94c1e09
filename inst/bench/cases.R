# What is measured: each job, on which layouts, by which tools, and written in which forms.

# The code of these steps is in study.R.
study_descriptions <- c(
  wage_bill = "Count and sum of pays, by state and month",
  headcount = "People paid, by area and month",
  typical_pay = "Median pay, by state and month",
  annual_income = "Each person's total pay and count of employers",
  job_spans = "First and last pay day of each person at each employer",
  firm_months = "The months in which each employer paid anyone",
  latest_pay = "Each person's last pay",
  pay_rises = "Pays that are over 500 more than the one before in that job",
  next_jobs = "Moves from one job to the next, by the industries of both",
  best_paid = "Each employer's largest pays",
  sex_gap = "Mean pay by industry and sex, through the spine",
  young_workers = "The pays of the youngest people",
  not_in_work = "People with no pay",
  care_after_job = "Claims in the 60 days after a person's last pay, by item",
  largest_claims = "The thousand largest claims",
  typed_copy = "The whole payroll, with its dates read"
)

job_descriptions <- c(
  switch = "Key, week, employer and previous employer, wherever the employer changes",
  ends = "First employer, last employer and row count of each person",
  rolling = "Count of rows paid at least twice the mean of the three rows before",
  running = "Count of rows paid at least half of the person's pay so far, by `cumsum()`",
  decay = "Count of rows paid at least twice a decaying average, by `Reduce()`",
  asof = "Each row's latest claim strictly before it; count and sum of the matched fees",
  lookback = "Each row's count of claims in the 90 days before it; their sum and greatest",
  split = "Each row's week, cut at the person's claims; count of pieces, and sum of fee-days",
  overlay = "Each row's ten days, cut at each other's ends; count of pieces, and sums of days",
  sort = "All four columns, in key and week order",
  skew = "Days since the key's previous event, with 95% of keys unknown; their count and sum",
  study_descriptions
)

layout_descriptions <- c(
  sorted = "By person, then week, in files of 5 million rows that cut through a person",
  monthly = "A file for each four weeks, each sorted by person, then week",
  by_time = "By week, with people in no order",
  shuffled = "In no order",
  skewed = "In no order; the person is missing in 60% of rows and \"UNKNOWN\" in 35%",
  delivery = "Linked tables; a payroll file for each month, by person, with dates as text"
)

# A contender is a tool and a form. Each tool's `plain` form is the one its users write first.
contender_labels <- c(
  "keyplyr:plain" = "keyplyr",
  "keyplyr:switches" = "keyplyr, switches()",
  "dbplyr:plain" = "dbplyr",
  "dbplyr:buckets" = "dbplyr, ten buckets",
  "dbplyr:rewritten" = "dbplyr, rewritten",
  "data.table:plain" = "data.table",
  "polars:plain" = "Polars",
  "polars:trusting" = "Polars, order trusted"
)

all_cases <- function() {
  plain <- grep(":plain$", names(contender_labels), value = TRUE)
  cross <- function(job, layouts, more = NULL) {
    contender <- intersect(names(contender_labels), c(plain, more))
    expand.grid(contender = contender, layout = layouts, job = job, stringsAsFactors = FALSE)
  }
  switch_forms <- c("keyplyr:switches", "dbplyr:buckets")
  cases <- rbind(
    cross("switch", "sorted", c(switch_forms, "polars:trusting")),
    cross("switch", c("monthly", "by_time", "shuffled"), switch_forms),
    cross("ends", "sorted"),
    cross("rolling", "sorted"),
    subset(cross(c("running", "decay"), "sorted"), contender == "keyplyr:plain"),
    cross("asof", c("sorted", "shuffled")),
    subset(cross(c("lookback", "split", "overlay"), "sorted"), grepl("^(key|db)plyr", contender)),
    cross("sort", "shuffled"),
    cross("skew", "skewed", "dbplyr:rewritten"),
    subset(cross(names(study_descriptions), "delivery"), grepl("^(key|db)plyr", contender))
  )
  cases$tool <- sub(":.*", "", cases$contender)
  cases$form <- sub(".*:", "", cases$contender)
  cases
}

# An empty choice means all. A tool's name selects all its forms, and `tool:form` selects one.
select_cases <- function(jobs, layouts, tools) {
  cases <- all_cases()
  chosen <- function(choice, what, ...) {
    unknown <- setdiff(choice, c(...))
    if (length(unknown) > 0) {
      stop("No such ", what, ": ", toString(unknown), ". Choose from ", toString(unique(c(...))),
        call. = FALSE
      )
    }
    length(choice) == 0 | Reduce(`|`, lapply(list(...), `%in%`, choice))
  }
  cases[
    chosen(jobs, "job", cases$job) &
      chosen(layouts, "layout", cases$layout) &
      chosen(tools, "tool", cases$tool, cases$contender),
  ]
}
