#' Verbs, functions, and differences from dplyr
#'
#' A keyplyr pipeline gives what dplyr gives on the same data in memory: the same values, types,
#' missing values and warnings. This page lists every verb, every function that the engine runs, and
#' every known difference. Any other code [runs in R][keyplyr-r-code].
#'
#' Your own functions are translated too, if their bodies are: assignments and then a value, with
#' `if`, `switch()` and `for` on constants. Code that mentions no column is evaluated when the verb
#' is called, so it may use any function. `.data`, `.env`, `!!`, `{{ }}`, `across()`, `pick()` and
#' anonymous functions work as in dplyr.
#'
#' A function is translated only if its name stands for the real one (`stats::lag()` is not
#' `dplyr::lag()`), but its package need not be attached. A call is left to R if it has an argument
#' that the engine lacks, or a column for an option such as a pattern, a format or `na.rm`. So is an
#' expression that nests over 100 calls, or chains over 500 operators such as `a + b + c`.
#'
#' @section Verbs of dplyr, tidyr and base R:
#' * Columns: `mutate()`, `transmute()`, `select()`, `rename()`, `rename_with()`, `relocate()`,
#'   `replace_na()`, `unite()`, `separate()`, `extract()`.
#' * Rows: `filter()`, `filter_out()`, `arrange()`, `distinct()`, `slice()`, `slice_head()`,
#'   `slice_tail()`, `slice_min()`, `slice_max()`, `slice_sample()`, `sample_n()`, `sample_frac()`,
#'   `drop_na()`, `uncount()`, `separate_rows()`.
#' * Keys: `group_by()`, `ungroup()`, `rowwise()`, `summarise()`, `reframe()`, `count()`,
#'   `tally()`, `add_count()`, `fill()`, `group_modify()`.
#' * [Lists][keyplyr-r-code]: `nest()`, `unnest()`, `nest_by()`, `group_nest()`.
#' * [Shapes][keyplyr-pivots]: `pivot_longer()`, `pivot_wider()`, `gather()`, `spread()`.
#' * [Missing rows][keyplyr-complete]: `complete()`, `expand()`.
#' * [Joins][keyplyr-joins]: `left_join()`, `inner_join()`, `right_join()`, `full_join()`,
#'   `semi_join()`, `anti_join()`, `cross_join()`.
#' * [Sets][union_all.keyplyr_tbl]: `union_all()`, `union()`, `intersect()`, `setdiff()`,
#'   `symdiff()`, `setequal()`.
#' * Edits: `rows_append()`, `rows_insert()`, `rows_update()`, `rows_patch()`, `rows_upsert()`,
#'   `rows_delete()`.
#' * Base R: `head()`, `tail()`, `subset()`, `unique()`, `na.omit()`, `rbind()`.
#' * Results: `collect()`, `compute()`, `pull()`, `as_tibble()`, `as.data.frame()`, `glimpse()`,
#'   `explain()`, `group_keys()`, `group_size()`, `n_groups()`.
#'
#' @section Verbs of keyplyr:
#' * In: [scan_parquet()], [scan_csv()], [scan_fwf()], [scan_sas()], [scan_stata()], [scan_spss()],
#'   [as_keyplyr()], [bind_tables()], [sample_keys()].
#' * Within each key: [window_order()], [window_frame()], [window_range()], [switches()],
#'   [spells()], [washout()], [split_intervals()], [overlay_intervals()], [recency()],
#'   [asof_join()], [summarise_join()], [split_join()], [map_keys()].
#' * In place of dplyr's and tidyr's, if keyplyr is attached last: [bind_rows()], [crossing()],
#'   [expand_grid()], [separate_wider_delim()], [separate_wider_position()],
#'   [separate_wider_regex()], [separate_longer_delim()], [unnest_longer()], [unnest_wider()],
#'   [unchop()], [unpack()], [chop()].
#' * Out: [sink_parquet()], [sink_csv()], [refresh_parquet()], [last_run()].
#' * Tables that stay sorted: [cluster_parquet()], [append_parquet()], [delete_rows()],
#'   [recluster()], [clustering_info()], [table_history()], [restore_version()], [vacuum()].
#' * Several machines: [run_on()], [plan_partitions()].
#'
#' @section Other verbs:
#' Those that dplyr builds on the verbs above work, such as `add_tally()`, `top_n()` and
#' `mutate_at()`. So do haven's `as_factor()`, `zap_labels()` and their kin. `ggplot()` and `lm()`
#' collect the table. Verbs that give a list of tables, such as `group_split()`, are refused.
#'
#' @section Row-wise functions:
#' * Syntax: `{`, `$`, `[[`, `@`, `if`, `&&`, `||`, `switch()`, `%>%`, `identity()`, `return()`,
#'   `unname()`, `get()`, `do.call()`, `suppressWarnings()`, `in_r()`.
#' * Arithmetic: `+`, `-`, `*`, `/`, `^`, `%/%`, `%%`, `rowSums()`, `rowMeans()`.
#' * Comparison: `==`, `!=`, `<`, `<=`, `>`, `>=`, `%in%`, `%notin%`, `is.element()`, `match()`,
#'   `between()`, `near()`.
#' * Logic: `!`, `&`, `|`, `xor()`, `isTRUE()`, `isFALSE()`, `is.na()`, `is.nan()`, `is.finite()`,
#'   `is.infinite()`, `complete.cases()`, `if_any()`, `if_all()`, `when_any()`, `when_all()`.
#' * Rounding: `abs()`, `sign()`, `floor()`, `ceiling()`, `trunc()`, `round()`, `signif()`.
#' * Powers: `sqrt()`, `exp()`, `expm1()`, `log()`, `log2()`, `log10()`, `log1p()`.
#' * Log odds, with one argument: `plogis()`, `qlogis()`.
#' * Angles: `sin()`, `cos()`, `tan()`, `asin()`, `acos()`, `atan()`, `atan2()`, `asinh()`.
#' * Choices: `if_else()`, `ifelse()`, `case_when()`, `case_match()`, `recode()`,
#'   `recode_values()`, `replace()`, `replace_values()`, `replace_when()`, `coalesce()`, `na_if()`,
#'   `replace_na()`, `pmin()`, `pmax()`.
#' * Casts: `as.logical()`, `as.integer()`, `as.integer64()`, `as.double()`, `as.numeric()`,
#'   `as.character()`, `as.vector()`, `parse_number()`.
#' * Types: `class()`, `inherits()`, `is.character()`, `is.double()`, `is.factor()`,
#'   `is.integer()`, `is.logical()`, `is.null()`, `is.numeric()`, `is.ordered()`, `is.Date()`,
#'   `is.POSIXct()`.
#' * Factors: `factor()`, `ordered()`, `as.factor()`, `as.ordered()`, `levels()`, `nlevels()`,
#'   `droplevels()`, `relevel()`, `cut()`, `findInterval()`.
#' * forcats: `as_factor()`, `fct_collapse()`, `fct_drop()`, `fct_expand()`, `fct_explicit_na()`,
#'   `fct_na_value_to_level()`, `fct_other()`, `fct_recode()`, `fct_relabel()`, `fct_relevel()`,
#'   `fct_rev()`.
#' * haven: `zap_formats()`, `zap_label()`, `zap_labels()`, `zap_missing()`, `zap_widths()`,
#'   `na_tag()`, `is_tagged_na()`.
#' * Text: `paste()`, `paste0()`, `sprintf()`, `formatC()`, `glue()`, `substr()`, `substring()`,
#'   `nchar()`, `nzchar()`, `toupper()`, `tolower()`, `trimws()`, `startsWith()`,
#'   `endsWith()`, `grepl()`, `sub()`, `gsub()`.
#' * stringr: `str_c()`, `str_glue()`, `str_sub()`, `str_length()`, `str_pad()`, `str_to_upper()`,
#'   `str_to_lower()`, `str_trim()`, `str_squish()`, `str_detect()`,
#'   `str_starts()`, `str_ends()`, `str_like()`, `str_ilike()`, `str_count()`, `str_extract()`,
#'   `str_split_i()`, `word()`, `str_replace()`, `str_replace_all()`, `str_replace_na()`,
#'   `str_remove()`, `str_remove_all()`.
#' * Dates and times: `as.Date()`, `as.POSIXct()`, `ISOdate()`, `format()`, `strftime()`,
#'   `weekdays()`, `quarters()`, `difftime()`, `as.difftime()`.
#' * lubridate's fields: `year()`, `semester()`, `quarter()`, `month()`, `week()`, `day()`,
#'   `mday()`, `yday()`, `wday()`, `isoyear()`, `isoweek()`, `epiyear()`, `epiweek()`, `hour()`,
#'   `minute()`, `second()`, `days_in_month()`, `leap_year()`, `decimal_date()`.
#' * lubridate's readers: `date()`, `as_date()`, `as_datetime()`, `make_date()`, `ymd()`, `ydm()`,
#'   `dmy()`, `mdy()`, `ym()`, `my()`, `yq()`, `ymd_hms()`, `ymd_hm()`, `dmy_hms()`, `dmy_hm()`,
#'   `mdy_hms()`, `mdy_hm()`, `parse_date_time()`.
#' * lubridate's rounding and zones: `floor_date()`, `ceiling_date()`, `round_date()`,
#'   `rollback()`, `rollbackward()`, `rollforward()`, `with_tz()`, `force_tz()`.
#' * lubridate's lengths: `years()`, `months()`, `weeks()`, `days()`, `hours()`, `minutes()`,
#'   `seconds()`, `%m+%`, `%m-%`, `add_with_rollback()`, `dyears()`, `dmonths()`, `dweeks()`,
#'   `ddays()`, `dhours()`, `dminutes()`, `dseconds()`, `as.period()`, `as.duration()`.
#' * lubridate's intervals: `interval()`, `%--%`, `%within%`, `time_length()`, `int_length()`,
#'   `int_overlaps()`.
#' * data.table, whose meanings also apply to the names that it masks: `fifelse()`, `fcase()`,
#'   `fcoalesce()`, `like()`, `%like%`, `%ilike%`, `%flike%`, `%plike%`, `%chin%`, `%between%`,
#'   `yearmon()`, `yearqtr()`.
#'
#' @section Per-key functions:
#' * Other rows: `lag()`, `lead()`, `lag_time()`, `lead_time()`, `first()`, `last()`, `nth()`,
#'   `diff()`, `order_by()`.
#' * Running values: `cumsum()`, `cumprod()`, `cummin()`, `cummax()`, `cummean()`, `cumany()`,
#'   `cumall()`.
#' * [Your own state][keyplyr-state]: `Reduce()`, purrr's `accumulate()`, `accumulate2()`,
#'   `reduce()` and `reduce2()`, and `unlist()` of their states.
#' * Numbering: `row_number()`, `consecutive_id()`, `cur_group_id()`, `:`, `seq()`, `seq.int()`,
#'   `seq_len()`, `seq_along()`.
#' * Ranks and shares: `min_rank()`, `dense_rank()`, `percent_rank()`, `cume_dist()`, `ntile()`,
#'   `rank()`, `scale()`, `prop.table()`, `proportions()`.
#' * Counts: `n()`, `n_distinct()`, `length()`, `NROW()`, `anyNA()`, `duplicated()`,
#'   `anyDuplicated()`.
#' * Aggregates: `sum()`, `prod()`, `mean()`, `min()`, `max()`, `range()`, `any()`, `all()`,
#'   `var()`, `sd()`, `median()`, `quantile()`, `IQR()`, `mad()`, `weighted.mean()`, `cor()`,
#'   `cov()`.
#' * Parts of a key's values: `[`, `c()`, `head()`, `tail()`, `unique()`, `sort()`, `order()`,
#'   `rev()`, `na.omit()`, `which()`, `which.max()`, `which.min()`, `names()` (of a table of
#'   counts).
#' * Joined text: `toString()`, `str_flatten()`, `str_flatten_comma()`, and pasting with a
#'   collapse.
#' * slider: `slide_dbl()`, `slide_int()`, `slide_lgl()`, `slide_chr()`, `slide_vec()`,
#'   `slide_sum()`, `slide_prod()`, `slide_mean()`, `slide_min()`, `slide_max()`, `slide_any()`,
#'   `slide_all()`.
#' * slider, by an index: `slide_index_dbl()`, `slide_index_int()`, `slide_index_lgl()`,
#'   `slide_index_chr()`, `slide_index_vec()`, `slide_index_sum()`, `slide_index_prod()`,
#'   `slide_index_mean()`, `slide_index_min()`, `slide_index_max()`, `slide_index_any()`,
#'   `slide_index_all()`.
#' * data.table: `shift()`, `rleid()`, `uniqueN()`, `frollsum()`, `frollmean()`.
#'
#' @section The order of rows:
#' There are two orders, and threads, memory and strategy change neither.
#'
#' **What a step sees.** Within each group, a step sees rows as dplyr would have them there: in
#' input order, changed only by `arrange()` and by verbs that reorder in dplyr too. So the groups of
#' a summary with `.by` are seen in order of first appearance. For later steps, `window_order(t)`
#' counts as a stable `arrange(t)`. Of two such calls the later wins, and the earlier breaks its
#' ties. Two kinds of step see the rows as they come out:
#'
#' * one with no groups, after a grouped `window_order()`;
#' * `head()`, unless an `arrange()` came before. `slice_head()` always takes dplyr's rows.
#'
#' **What comes out.** Row-wise verbs keep the order. A grouped window, a summary and a
#' [panel verb][keyplyr-package] give rows by key and then window order, with text by its UTF-8
#' bytes and missing values last. An as-of join gives them by key and time. For any other order, end
#' with `arrange()`.
#'
#' @section Differences in verbs and windows:
#' * Where the rows must be read to count them, `nrow()` runs a query and `dim()` gives `NA`.
#' * These run a query when called: `pivot_wider()`, `spread()`, `factor()` with no `levels`, and
#'   `where()` with a predicate that looks at values. So does a column such as `time2 - time1`.
#' * `slice_sample()` follows `set.seed()`, but draws other rows than dplyr, and never replaces.
#' * `slice_min()` and `slice_max()` with `with_ties = FALSE` warn of a tie for the last place,
#'   unless an order came first.
#' * `rows_update()` and its kin find conflicts as the query runs, and have no `in_place`.
#' * Outside an aggregate, `x[cond]` and `unique(x)` must have one value for each key. Where dplyr
#'   fails because all `y` are missing, `x[which.max(y)]` is `NA`.
#' * `scale()` gives a vector.
#' * `slide_index_dbl()` and its kin sort by the index, where slider fails.
#' * Joined text may take 16 MiB for each key.
#' * `median()` of integers is always double.
#' * Counts, and sums of integers, are integer in R if they all fit and otherwise double, so
#'   arithmetic on them doesn't overflow. In parquet they are 64-bit integers.
#' * `min()` and `max()` of no values give no warning. They are `Inf` and `-Inf`, or `NA` for text.
#' * Sums of doubles are compensated, and may differ from R's in the last digit. They overflow at
#'   the largest double.
#' * A summary gives no message about its groups.
#' * A pipeline may have 20,000 steps, of which most verbs add a few. A table that is used twice
#'   counts once.
#' * A column's name can't start with `.keyplyr`.
#'
#' @section Differences in any expression:
#' * A type never depends on the values. `ifelse()` has the common type of both branches even if
#'   one is never taken, and a logical column that is all `NA` is still logical.
#' * haven's value labels and missing codes are kept and combined as in dplyr. A variable label
#'   stays wherever values are copied, stacked or chosen among their like, and not in arithmetic.
#' * Code that uses a column of a class that keyplyr doesn't know, such as zoo's `yearqtr`, runs in
#'   R. Keys, joins and orders go by the stored values.
#' * No result has names, and `glue()` gives plain text.
#' * An interval, a period, a duration or a matrix can't be a column.
#' * `factor()` with no `levels` may find 100,000.
#' * Warnings come once, when the pipeline runs. Where R warns and gives nonsense, as for `<` on an
#'   unordered factor or between a date and a date-time, keyplyr refuses.
#' * Some calls that R refuses have their plain meaning: `between()` of a date and two strings, a
#'   whole double beside an integer64 in `if_else()`, one difftime divided by another.
#'
#' @section Differences in numbers:
#' * `NA` combined with `NaN` is `NA`, and so is `NA_real_ %% 0`. In R it depends on the processor.
#' * Where R uses extended precision, the last digits may differ: `%%` with a fractional divisor,
#'   `as.double()` of text, and rounding to more than 22 decimal places. So may those of `var()`,
#'   `sd()`, `cor()` and `prod()`, which also depend on how the rows were shared among threads.
#' * Counts and sums of integers don't overflow in later arithmetic. They come to R as doubles if
#'   they outgrow an integer.
#' * An integer64 compares exactly with a double, where bit64 truncates the double. Arithmetic
#'   between them follows bit64, whatever `keyplyr.int64` is, and warns if it drops a fraction;
#'   a product is rounded whichever side the double is on. `^`, `/` and `exp()` and its kin are
#'   computed as doubles, and `ifelse()` keeps an integer64.
#' * Decimals are computed as doubles. Those with no fraction keep every digit in
#'   `as.character()`, `as.integer64()` and `%in%`, and when compared with an integer64 or a
#'   decimal.
#' * It is an error if `formatC()` would pad one row's `NA` or `Inf` to the width of another's.
#'
#' @section Differences in text:
#' * `<`, `pmin()`, `sort()` and `rank()` order text by its UTF-8 bytes, as `arrange()` does, and
#'   not by the locale: `"B" < "a"`.
#' * Case and character classes follow Unicode, in every locale. With `perl = TRUE`, classes such
#'   as `\w` are ASCII.
#' * A regular expression runs in R if it has a back-reference, look-around, a possessive
#'   quantifier, a flag other than a leading `(?i)`, or anything else whose meaning would change.
#'
#' @section Differences in dates and times:
#' * Date-times are kept to the microsecond, or the nanosecond if a file has it. A fraction of a day
#'   and an infinite date or time are exact until you [store them][keyplyr-types].
#' * It is an error to add a column's `Inf` to a date-time, or to go millions of years from 1970.
#' * R picks the units of `time2 - time1`, and of `difftime()` without `units`, from the values. To
#'   make such a column, the verb reads its input once to find them. Code that uses them at once, as
#'   `as.numeric(time2 - time1)` does, runs in R. Neither is needed if you name the `units`, in
#'   `difftime()` or `as.numeric()`, or compare with a length of time such as `hours(1)`.
#' * Without a format, R reads a whole column in one of its standard forms. Text in several is an
#'   error. `as.Date()` gives `NA` for text in none, with a warning, even in the first row.
#' * A format for reading runs in R unless it has a year, a month and a day. So does any format with
#'   names of months or days, in a locale where they aren't English.
#' * `ymd()`, `dmy()` and `mdy()` read three fields, or six or eight digits, with English months,
#'   and `as_date()` also a time in UTC. `ymd_hms()` and its kin read such a date and then a clock
#'   time. Text in which lubridate would guess at a date is an error, and other text is `NA`.
#' * A date plus a column's `hours()`, `minutes()` or `seconds()` is a date-time, even if all are 0.
#'   Plus its `ddays()` or `dweeks()` it is a date, and part of a day is an error.
#' * A clock time that occurs twice is read as the earlier, and one that is skipped as if the
#'   clock had not yet changed. `ceiling_date()` never gives a time before its argument.
#'
#' @inheritSection keyplyr-joins Differences in joins
#' @name keyplyr-translations
#' @examples
#' library(dplyr, warn.conflicts = FALSE)
#'
#' pay <- as_keyplyr(tibble(paid = c("30Sep21", "01Oct21"), gross = c(980.5, NA)))
#' limit <- 500
#' pay |>
#'   mutate(
#'     paid = as.Date(paid, "%d%b%y"),
#'     band = case_when(gross > limit ~ "high", gross >= 0 ~ "low", .default = "unknown")
#'   ) |>
#'   collect()
NULL
