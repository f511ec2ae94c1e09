# Adds the Rust crates to an unpacked source package, with their credits, so that it builds with
# no network. dist.sh runs it from the top of that package.

# Whatever is built for, or on, one of these is kept whole.
platforms <- c(
  "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-unknown-linux-musl",
  "x86_64-apple-darwin", "aarch64-apple-darwin", "x86_64-unknown-freebsd",
  "x86_64-pc-windows-gnu", "aarch64-pc-windows-gnullvm",
  "x86_64-pc-windows-msvc", "aarch64-pc-windows-msvc"
)

cargo <- function(...) {
  processx::run("cargo", c(..., "--locked"), encoding = "UTF-8")$stdout
}

# The metadata of the crates that a build may compile, named as their vendored folders are.
# `cargo metadata` knows the platforms, and `cargo tree` the features and what only tests use.
built_crates <- function() {
  metadata <- cargo("metadata", "--format-version=1", paste0("--filter-platform=", platforms))
  crates <- Filter(\(crate) !is.null(crate$source), jsonlite::parse_json(metadata)$packages)
  names(crates) <- vapply(crates, \(crate) paste0(crate$name, "-", crate$version), "")
  tree <- cargo("tree", "--package=keyplyr", "--edges=no-dev", "--target=all", "--prefix=none")
  crates[names(crates) %in% sub("^(\\S+) v(\\S+).*", "\\1-\\2", strsplit(tree, "\r?\n")[[1]])]
}

# Cargo wants a manifest for every crate in the lock file, even one that it won't build.
hollow_out <- function(folder) {
  kept <- c("Cargo.toml", ".cargo-checksum.json")
  contents <- list.files(folder, all.files = TRUE, no.. = TRUE)
  unlink(file.path(folder, setdiff(contents, kept)), recursive = TRUE)
  dir.create(file.path(folder, "src"))
  file.create(file.path(folder, "src", "lib.rs"))
}

# A folder stays if the crate's source may include a file from it, as some do for their docs.
drop_extras <- function(folder) {
  extras <- c("tests", "benches", "examples", ".github")
  files <- list.files(folder, "[.]rs$", recursive = TRUE)
  files <- file.path(folder, files[!sub("/.*", "", files) %in% extras])
  code <- unlist(lapply(files, readLines, warn = FALSE))
  includes <- grep("include(_str|_bytes)?!|#\\[path", code, value = TRUE, useBytes = TRUE)
  is_used <- \(extra) any(grepl(paste0(extra, "/"), includes, fixed = TRUE, useBytes = TRUE))
  unlink(file.path(folder, c(Filter(Negate(is_used), extras), "Cargo.lock")), recursive = TRUE)
}

# Cargo checks each file that this lists, so it must list none that has gone.
update_checksums <- function(folder) {
  path <- file.path(folder, ".cargo-checksum.json")
  sums <- jsonlite::read_json(path)
  is_kept <- file.size(file.path(folder, names(sums$files))) > 0
  sums$files <- sums$files[which(is_kept)]
  jsonlite::write_json(sums, path, auto_unbox = TRUE)
}

credit <- function(crate) {
  if (is.null(crate$license)) {
    stop("The crate ", crate$name, " declares no licence.", call. = FALSE)
  }
  authors <- sub(" *<.*", "", unlist(crate$authors))
  c(
    paste(crate$name, crate$version),
    paste("  Authors:", if (length(authors) > 0) toString(authors) else "its contributors"),
    paste("  Licence:", crate$license),
    if (!is.null(crate$repository)) paste("  Source:", crate$repository),
    ""
  )
}

# The licences ask that their text goes with a binary too. Each different text appears once.
notices <- function(vendor, crates) {
  files <- list.files(vendor, "^(licen[cs]e|copying|copyright|notice)",
    recursive = TRUE, ignore.case = TRUE
  )
  files <- files[sub("/.*", "", files) %in% names(crates) & !endsWith(files, ".rs")]
  texts <- lapply(file.path(vendor, files), readLines, warn = FALSE)
  words <- vapply(texts, \(text) gsub("\\s", "", paste(text, collapse = ""), useBytes = TRUE), "")
  unlist(lapply(split(seq_along(files), match(words, words)), function(same) {
    c(strrep("=", 80), files[same], strrep("-", 80), texts[[same[[1]]]], "")
  }))
}

work <- tempfile()
vendor <- file.path(work, "vendor")
crates <- built_crates()
invisible(cargo("vendor", "--versioned-dirs", "--respect-source-config", vendor))
for (folder in list.files(vendor, full.names = TRUE)) {
  if (basename(folder) %in% names(crates)) drop_extras(folder) else hollow_out(folder)
  update_checksums(folder)
}

writeLines(
  c(
    "keyplyr's engine is compiled with the Rust crates below. Their source is in the file",
    "rust/vendor.tar.xz of the source package, and their copyright rests with their authors.",
    "The notices and licences that they ship follow the list.",
    "",
    unlist(lapply(crates, credit)),
    notices(vendor, crates)
  ),
  file.path("inst", "COPYRIGHTS"),
  useBytes = TRUE
)
cat(
  "Copyright: The keyplyr authors, and the authors of the bundled Rust\n",
  "       crates, who are listed with their licences in inst/COPYRIGHTS.\n",
  file = "DESCRIPTION", append = TRUE
)

archive <- file.path(getwd(), "rust", "vendor.tar.xz")
setwd(work)
# In order of name, two versions of a crate lie close enough to be compressed as one.
writeLines(list.files("vendor", all.files = TRUE, full.names = TRUE, recursive = TRUE), "files")
invisible(processx::run("tar", c("-cJf", "vendor.tar.xz", "-T", "files"),
  env = c("current", XZ_OPT = "-8", COPYFILE_DISABLE = "1")
))
stopifnot(file.copy("vendor.tar.xz", archive))
message(sprintf("Bundled %d crates in %.1f MB.", length(crates), file.size(archive) / 1e6))
