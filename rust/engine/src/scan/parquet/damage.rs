//! Errors about damaged files, and the fence around the parquet crate that yields them.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::base::{Error, Kind, Result};

/// Why some bytes are not what the format requires, as a clause that quotes none of them.
pub type Flaw = &'static str;

/// The error for a damaged file.
pub fn damaged(path: &Path, cause: impl Display) -> Error {
    let message = format!("Can't read '{}': the file is damaged.", path.display());
    let cause = cause.to_string();
    Error::new(Kind::Corrupt, message)
        .hint(format!("Cause: {}.", cause.trim_end_matches('.')))
        .hint("Copy or write the file again, or leave it out of `path`.")
        .file(path)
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
