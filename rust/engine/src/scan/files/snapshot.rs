//! What a reader knows of a clustered table, and how it keeps a vacuum from the files it reads.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use crate::base::{Run, locked};

/// The most tables whose pins wait for a query.
const MOST_WAITING: usize = 8;

/// The pins of tables that have been opened and not yet queried, by manifest. Without them,
/// another process could vacuum between the start of a pipeline and its `collect()`.
fn waiting() -> MutexGuard<'static, Vec<(PathBuf, File)>> {
    static WAITING: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());
    locked(&WAITING)
}

/// Lets go of every version that no query of this process is reading.
pub fn release_waiting() {
    waiting().clear();
}

/// One version of a clustered table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// The manifest that lists its files.
    pub manifest: PathBuf,
    /// The table's rows are those of the files, stably sorted by these columns.
    pub by: Vec<String>,
    /// Whether the files, end to end, are already in that order.
    pub is_sorted: bool,
    /// The level of each file.
    pub levels: Vec<u32>,
}

impl Snapshot {
    /// Keeps this version's `pin` for its first query, or until the table is opened again.
    pub fn await_query(&self, pin: File) {
        let mut pins = waiting();
        pins.retain(|(manifest, _)| manifest.parent() != self.manifest.parent());
        if pins.len() == MOST_WAITING {
            pins.remove(0);
        }
        pins.push((self.manifest.clone(), pin));
    }

    /// Keeps the files until the run ends. A vacuum spares every version from the oldest that is
    /// pinned, so if this one has gone, the oldest that is left keeps what remains of it. A file
    /// that is missing is an error when it is opened.
    pub fn pin(&self, run: &Run) {
        run.hold(&self.manifest, || {
            let mut path = self.manifest.clone();
            loop {
                match pin(&path) {
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                    other => return other.ok(),
                }
                let oldest = manifests_in(self.manifest.parent()?).ok()?.into_iter().next();
                path = oldest.filter(|oldest| *oldest != path)?;
            }
        });
        waiting().retain(|(manifest, _)| *manifest != self.manifest);
    }
}

/// The manifests in a folder, oldest first.
pub fn manifests_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        let digits =
            name.to_str().and_then(|it| it.strip_prefix("manifest-")?.strip_suffix(".json"));
        found.extend(digits.and_then(|it| it.parse::<u64>().ok()).map(|it| (it, entry.path())));
    }
    found.sort();
    Ok(found.into_iter().map(|(_, path)| path).collect())
}

/// Holds a manifest with a shared lock, which needs no permission to write.
pub fn pin(manifest: &Path) -> io::Result<File> {
    let file = File::open(manifest)?;
    // Where there are no locks there are no writers. A vacuum holds one only to remove the file.
    let _ = file.lock_shared();
    fs::metadata(manifest).map(|_| file)
}
