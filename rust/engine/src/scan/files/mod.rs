//! Storage: the files of a table, as they were when it was opened, and their bytes.

mod archive;
mod find;
mod managed;
mod member;
mod natural;
mod open;
mod repeated;
mod snapshot;
#[cfg(test)]
mod tests;

use std::fs::{self, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

pub use find::{find_files, find_files_and_members, find_files_where};
pub use find::{has_extension, is_notice, searches_among, would_find};
pub use natural::natural_order;
pub use open::{ByteStream, OpenFile, starts_with};
pub use snapshot::{Snapshot, manifests_in, pin, release_waiting};

use crate::base::{Error, Kind, Result};
use member::Member;

/// A file, with enough about it to tell whether it has changed since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileRef {
    /// Absolute, so that it outlasts a change of working folder. That of an archive's member is only
    /// a label, which goes on from the archive's: see [`Self::stored_at`].
    pub path: PathBuf,
    /// Its size, once it is out of any archive.
    pub bytes: u64,
    /// When it was last written, in nanoseconds: as text, because R's numbers would round it.
    pub modified: String,
    /// The Hive partitions that it lies in, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hive: Vec<Partition>,
    /// Where a clustered table keeps it before and after it is live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aside: Option<PathBuf>,
    /// Its place in a zip archive, if it is in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    member: Option<Box<Member>>,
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
            member: None,
        })
    }

    /// A file of a clustered table, which is at the absolute `path` or else `aside`.
    pub fn of_either(path: &Path, aside: &Path) -> Result<Self> {
        let (path, aside) = (path.into(), Some(aside.into()));
        let (modified_at, hive) = <_>::default();
        let file = Self { path, bytes: 0, modified: modified_at, hive, aside, member: None };
        let metadata = file.find(|path| fs::metadata(path))?;
        Ok(Self { bytes: metadata.len(), modified: modified(&metadata), ..file })
    }

    /// The file on disk that holds it.
    pub fn stored_at(&self) -> &Path {
        self.member.as_ref().map_or(&self.path, |member| &member.archive)
    }

    /// That file, and the bytes of it that are this one's, packed if it is a member.
    pub fn stored(&self) -> (Self, Range<u64>) {
        let Some(member) = &self.member else { return (self.clone(), 0..self.bytes) };
        let (path, bytes) = (member.archive.clone(), member.archive_bytes);
        (Self { path, bytes, member: None, ..self.clone() }, member.packed.clone())
    }

    /// Whether it can be read from anywhere but its start.
    pub fn can_seek(&self) -> bool {
        self.member.is_none()
    }

    /// A file moves in from aside once, and back once, so four looks can't all miss it.
    fn find<T>(&self, look: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
        let others = self.aside.iter().flat_map(|aside| [aside, &self.path, aside]);
        for path in std::iter::once(self.stored_at()).chain(others.map(PathBuf::as_path)) {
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
