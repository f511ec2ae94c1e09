//! Storage: the files of a table, as they were when it was opened, and their bytes.

mod find;
mod managed;
mod natural;
mod open;
mod repeated;
mod snapshot;
#[cfg(test)]
mod tests;

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

pub use find::{find_files, find_files_where, has_extension, searches_among, would_find};
pub use natural::natural_order;
pub use open::{ByteStream, OpenFile, starts_with};
pub use snapshot::{Snapshot, manifests_in, pin, release_waiting};

use crate::base::{Error, Kind, Result};

/// A file, with enough about it to tell whether it has changed since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileRef {
    /// Absolute, so that it outlasts a change of working folder.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// When it was last written, in nanoseconds: as text, because R's numbers would round it.
    pub modified: String,
    /// The Hive partitions that it lies in, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hive: Vec<Partition>,
    /// Where a clustered table keeps it before and after it is live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aside: Option<PathBuf>,
}

/// A folder called `name=value`, with its escapes undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// The column.
    pub name: String,
    /// Its value in every row under the folder; `None` for the default partition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

impl FileRef {
    /// The file at `path` as it is now, in no partition.
    pub fn of(path: &Path) -> Result<Self> {
        let fail = |cause: io::Error| Error::io("read", path, cause);
        let metadata = fs::metadata(path).map_err(fail)?;
        // Opening a pipe would wait for ever.
        if !metadata.is_file() {
            return Err(Error::io("read", path, "it is not an ordinary file"));
        }
        let path = std::path::absolute(path).map_err(fail)?;
        if path.to_str().is_none() {
            return Err(Error::io("read", &path, "its name is not valid Unicode")
                .hint("Rename the file or its folder."));
        }
        Ok(Self {
            path,
            bytes: metadata.len(),
            modified: modified(&metadata),
            hive: Vec::new(),
            aside: None,
        })
    }

    /// A file of a clustered table, which is at the absolute `path` or else `aside`.
    pub fn of_either(path: &Path, aside: &Path) -> Result<Self> {
        let (path, aside) = (path.into(), Some(aside.into()));
        let file = Self { path, bytes: 0, modified: String::new(), hive: Vec::new(), aside };
        let metadata = file.find(|path| fs::metadata(path))?;
        Ok(Self { bytes: metadata.len(), modified: modified(&metadata), ..file })
    }

    /// A file moves in from aside once, and back once, so four looks can't all miss it.
    fn find<T>(&self, look: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
        let others = self.aside.iter().flat_map(|aside| [aside, &self.path, aside]);
        for path in std::iter::once(&self.path).chain(others) {
            match look(path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                other => return other.map_err(|cause| Error::io("read", path, cause)),
            }
        }
        let mut error = self.changed("was removed");
        if self.aside.is_some() {
            error.hints = vec![
                "The clustered table has changed since, and `vacuum()` removes old files.".into(),
                "Open its latest version with `scan_parquet()`.".into(),
            ];
        }
        Err(error)
    }

    fn changed(&self, how: &str) -> Error {
        let message = format!("'{}' {how} after the table was opened.", self.path.display());
        Error::new(Kind::Changed, message)
            .hint("Scan the files again once nothing is writing to them.")
            .file(&self.path)
    }
}

/// The path with links followed, which some network drives can't give.
fn real_path(path: &Path) -> Option<PathBuf> {
    #[cfg(test)]
    if tests::LACKS_REAL_PATHS.get() {
        return None;
    }
    fs::canonicalize(path).ok()
}

fn modified(metadata: &Metadata) -> String {
    match metadata.modified().map(|time| time.duration_since(UNIX_EPOCH)) {
        Ok(Ok(after)) => format!("{}ns", after.as_nanos()),
        Ok(Err(before)) => format!("-{}ns", before.duration().as_nanos()),
        Err(_) => "unknown".into(),
    }
}
