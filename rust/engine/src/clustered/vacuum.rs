//! Removing old versions, and the files that only they used.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;

use super::commit::{Lock, settle};
use super::folder::Folder;
use super::manifest::HELD;
use super::stage::WORK_PREFIX;
use crate::base::{Error, PrivateDir, Result, Run};
use crate::scan::release_waiting;

/// What a vacuum did.
#[derive(Debug, Default, Serialize)]
pub struct Vacuumed {
    /// Data files that were removed.
    pub files_removed: u64,
    /// Their size.
    pub bytes_removed: u64,
    /// Retired files that were kept, for `keep` or for a running query or writer.
    pub files_spared: u64,
}

/// Removes what killed writers left, and the versions before both the last `keep` and the oldest
/// that is in use.
pub fn vacuum(path: &Path, keep: usize, run: &Run) -> Result<Vacuumed> {
    let folder = Folder::of_table(path)?;
    release_waiting();
    let lock = Lock::take(&folder, run)?;
    let latest = folder.latest(run)?;
    settle(&folder, &latest.manifest, run);
    let (manifests, mut needed) = (folder.manifests()?, HashSet::new());
    let mut is_in_use = false;
    for (at, path) in manifests.iter().enumerate() {
        run.check()?;
        is_in_use = is_in_use || manifests.len() - at <= keep.max(1) || !remove_if_free(path)?;
        if is_in_use && let Some(kept) = folder.pinned(path)? {
            needed.extend(kept.manifest.files.iter().map(|file| folder.aside(&file.name)));
        }
    }
    // Listed under the lock, when no commit has files here that a manifest has yet to name.
    let aside = fs::read_dir(folder.aside_folder()).into_iter().flatten().flatten();
    let held = aside.map(|entry| entry.path()).filter(|it| it.extension() == Some(HELD.as_ref()));
    let (spared, unused): (Vec<_>, Vec<_>) = held.partition(|path| needed.contains(path));
    drop(lock);

    let mut report = Vacuumed { files_spared: spared.len() as u64, ..Vacuumed::default() };
    for path in unused {
        run.check()?;
        match fs::metadata(&path).and_then(|found| fs::remove_file(&path).map(|()| found.len())) {
            Ok(bytes) => {
                report.files_removed += 1;
                report.bytes_removed += bytes;
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::io("remove", &path, cause)),
        }
    }
    PrivateDir::sweep(&folder.records, WORK_PREFIX);
    folder.report_foreign(run)?;
    Ok(report)
}

/// Removes a manifest unless somebody has it pinned. It goes while it is locked, so a reader
/// that was about to pin it finds it gone.
fn remove_if_free(path: &Path) -> Result<bool> {
    let fail = |cause| Error::io("remove", path, cause);
    let file =
        File::options().write(true).open(path).or_else(|_| File::open(path)).map_err(fail)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(false),
        Err(TryLockError::Error(cause)) => {
            return Err(Error::io("lock", path, cause)
                .hint("On NFS, only a user who may write to that file can vacuum its version."));
        }
    }
    let removed = fs::remove_file(path);
    let _ = file.unlock();
    removed.map(|()| true).map_err(fail)
}
