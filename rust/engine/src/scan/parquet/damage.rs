//! Errors about damaged files, and the fence around the parquet crate that yields them.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::base::{Error, Kind, Result};

/// Why some bytes are not what the format requires, as a clause that quotes none of them.
pub type Flaw = &'static str;

pub const SHORT_PAGE: Flaw = "a page ends before its values do";

/// The error for a file that can't be read.
pub fn refusal(kind: Kind, path: &Path, reason: &str) -> Error {
    Error::new(kind, format!("Can't read '{}': {reason}.", path.display())).file(path)
}

/// The error for a damaged file.
pub fn damaged(path: &Path, cause: impl Display) -> Error {
    let cause = cause.to_string();
    refusal(Kind::Corrupt, path, "the file is damaged")
        .hint(format!("Cause: {}.", cause.trim_end_matches('.')))
        .hint("Copy or write the file again, or leave it out of `path`.")
}

/// Calls the parquet or Arrow crate on a file's bytes. Both may panic on bad ones.
pub fn fenced<T, E: Display>(
    path: &Path,
    work: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|cause| damaged(path, cause)),
        Err(_) => Err(damaged(path, "its contents contradict each other")),
    }
}
