#' How a clustered table is stored
#'
#' This is version 1 of the format that [cluster_parquet()] writes. Every later keyplyr opens it. A
#' table with a newer version than the package knows is neither read nor changed: the error has the
#' class `keyplyr_error_unsupported`. To copy or move a table, take its whole folder while nothing
#' is writing to it.
#'
#' @section The folder:
#' | Path | Holds |
#' |---|---|
#' | `part-*.parquet` | The live files, each sorted by the key, and never changed |
#' | `_keyplyr/manifest-N.json` | The table as of commit `N`, written in ten digits |
#' | `_keyplyr/aside/part-*.held` | Parquet files that are about to be live, or were |
#' | `_keyplyr/work-*/` | A writer's files in the making |
#' | `_keyplyr/lock` | An empty file to lock |
#'
#' The manifest with the greatest `N` is the table. Its rows are those of its `files`, end to end,
#' stably sorted by `by`. A table with no rows has one file with none.
#'
#' @section The manifest:
#' One JSON object, in UTF-8. A reader passes over fields that it doesn't know.
#'
#' | Field | Meaning |
#' |---|---|
#' | `format_version` | `1`. Every version of the format will have this field in this file |
#' | `commit` | `N`, from 1 |
#' | `operation` | What made the commit, as in [table_history()] |
#' | `time` | When, in milliseconds since 1970. It may be absent |
#' | `by` | The names of the key's columns |
#' | `columns` | An object for each column |
#' | `compression` | `snappy`, `zstd`, `gzip` or `uncompressed`, for new files |
#' | `row_group_rows`, `file_rows` | The most rows in each, for new files |
#' | `metadata` | More keys and values for the footers of new files |
#' | `files` | An object for each live file |
#' | `retired` | The names of files that are no longer live, and may not have moved aside yet |
#' | `crc32` | The last field: the CRC-32 of all the bytes before the comma that precedes it |
#'
#' A column has a `name`, and a `type` that is a format string of the Arrow C data interface. The
#' rest is present only where it applies:
#'
#' | Field | Meaning |
#' |---|---|
#' | `fields` | The parts of a nested type, each like a column, `required` if never missing |
#' | `levels`, `ordered` | A factor's. They include the levels in every file |
#' | `units` | A difftime's |
#' | `whole` | True for numbers that R sees as integer if they all fit |
#' | `attributes` | Labels and the like, in R's text serialisation |
#'
#' A file has a `name`, its `bytes`, `rows`, `row_groups` and `level`, the commit of the latest
#' append that it has rows of (`appended`), and the keys of its `first` and `last` rows. So a
#' manifest is as confidential as the data. Each value of a key is `null` if it is missing, or text:
#'
#' | Type | Text |
#' |---|---|
#' | Logical, integer, date, time | `n` and the stored integer, less 2^63 if unsigned of 64 bits |
#' | Float, double | `n` and the double's bits as a signed integer, the low 63 flipped if negative |
#' | Text, binary | `b` and the bytes in base 64 |
#' | Decimal | The same for its big-endian integer of 16 or 32 bytes, with the first bit flipped |
#'
#' Among doubles, -0 is stored as 0, and `NaN` as 2^63 - 1.
#'
#' @section Commits:
#' A writer makes its files in a `work-*` folder and flushes them to the disk. Then it takes an
#' exclusive lock on `lock`, checks that the files it replaces are still live, and:
#'
#' 1. moves its files to `aside`;
#' 2. flushes the next manifest and renames it into place, which is the commit;
#' 3. moves the new files into the table's folder, and the retired ones to `aside`.
#'
#' keyplyr looks for each file in both places, so it reads one version whatever is going on. Other
#' programs see only the folder, and during step 3 may miss rows or see them twice. If a writer is
#' killed there, the next [scan_parquet()], commit or [vacuum()] finishes the step.
#'
#' A reader holds a shared lock on its manifest. [vacuum()] removes the manifests before the oldest
#' that is locked or is to be kept, and then the files in `aside` that no remaining manifest lists.
#' The locks are the operating system's, which releases them when a process dies. A manifest is read
#' through the handle that locks it, as SMB requires. NFS gives an exclusive lock only on a file
#' that is open for writing, so `lock` may be written by all who may write in its folder. To vacuum
#' there, a user must be able to write to the manifests.
#'
#' @section The result of a refresh:
#' The folder that [refresh_parquet()] keeps is a clustered table with one more field in each
#' manifest, `refresh`. Its `by` may be empty, and its rows are then those of its files, end to end.
#' A file's `appended` counts instalments of input and not commits.
#'
#' | Field of `refresh` | Meaning |
#' |---|---|
#' | `format_version` | `1`. A folder with a newer one can be read, but is not refreshed |
#' | `mode`, `reason` | What the refresh did, as in [last_run()] |
#' | `record` | The digest that names `_keyplyr/states/record-*.json` |
#'
#' That record lists the inputs and the checkpoints, whose states are the parquet files
#' `_keyplyr/states/*.held`. They are a cache and no part of the format, so the folder `states` may
#' be left out of a copy. Only their owner may read its files. A refresh holds `lock` from start to
#' end, and then vacuums.
#'
#' @name keyplyr-cluster-format
#' @examples
#' path <- tempfile()
#' cluster_parquet(as_keyplyr(data.frame(id = 2:1)), path, by = id)
#' list.files(path, recursive = TRUE)
#' manifest <- readLines(file.path(path, "_keyplyr", "manifest-0000000001.json"), warn = FALSE)
#' writeLines(strwrap(gsub(",", ", ", manifest), 80))
#' unlink(path, recursive = TRUE)
NULL
