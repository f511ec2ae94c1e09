//! A table's earlier versions: listing them, and making one the latest again.

use std::path::Path;

use serde::Serialize;

use super::commit::commit;
use super::folder::Folder;
use super::manifest::{Manifest, RefreshNote};
use super::open::source;
use super::stage::Staging;
use crate::base::{Error, Kind, Result, Run};

/// What is told of a commit.
#[derive(Debug, Serialize)]
pub struct Commit {
    version: u64,
    time: Option<u64>,
    operation: String,
    rows: u64,
    files: usize,
    bytes: u64,
    refresh: Option<RefreshNote>,
}

/// The commits that no vacuum has removed, oldest first.
pub fn history(path: &Path, run: &Run) -> Result<Vec<Commit>> {
    let folder = Folder::of_table(path)?;
    let latest = folder.latest(run)?;
    let mut commits = Vec::new();
    for path in folder.manifests()? {
        run.check()?;
        let Some(version) = folder.pinned(&path)? else { continue };
        let manifest = version.manifest;
        let (rows, files) = (manifest.rows(), manifest.files.len());
        let bytes = manifest.files.iter().fold(0, |sum, it| it.bytes.saturating_add(sum));
        let Manifest { version, time, operation, refresh, .. } = manifest;
        commits.push(Commit { version, time, operation, rows, files, bytes, refresh });
    }
    drop(latest);
    Ok(commits)
}

/// Makes a commit that has the rows and columns of an earlier one. No data is written.
pub fn restore(path: &Path, version: u64, run: &Run) -> Result<()> {
    let folder = Folder::to_change(path, run)?;
    let earlier = folder.version(version, run)?;
    let Manifest { by, columns, files, .. } = &earlier.manifest;
    source(&folder, &earlier.manifest, files, run)?;
    let change = |next: &mut Manifest| {
        if next.by != *by || next.version <= version {
            let message = format!("'{}' was replaced during the restore.", path.display());
            return Err(Error::new(Kind::Changed, message).file(path));
        }
        (next.columns, next.files) = (columns.clone(), files.clone());
        Ok(true)
    };
    commit(&folder, "restore", &Staging::new(&folder, version, run)?, run, change).map(drop)
}
