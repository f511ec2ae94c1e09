//! What a refresh leaves for the next, in the folder `_keyplyr/states`.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::fingerprint::digest_of;
use super::inputs::SeenSource;
use super::intact::{ByName, STAMPS};
use super::late::LateKeys;
use crate::base::{Error, Result, make_private};
use crate::clustered::Folder;
use crate::key::{KeyColumn, Point, SortKey};

const MOST_CHECKPOINTS: usize = 4;

pub fn states_folder(folder: &Folder) -> PathBuf {
    folder.records.join("states")
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RefreshRecord {
    /// The version of keyplyr, and digests of the sources' columns and of the rest of the query.
    pub engine: String,
    pub columns: String,
    pub pipeline: Option<String>,
    pub sources: Vec<SeenSource>,
    /// Oldest first. The last is the result's own.
    pub checkpoints: Vec<Checkpoint>,
    /// The digests of the result's files.
    #[serde(default)]
    pub result: ByName,
}

/// Where things stood after an instalment.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// How many files of each growing input had been read.
    pub files: Vec<usize>,
    /// Counts instalments. A file of the result has that of its own as `appended`.
    pub serial: u64,
    /// Each stage's state. It may end early, with a stage that can hand on all its rows again.
    pub states: Vec<Vec<Segment>>,
    /// Whether the result's files up to `serial` are still the result as of then.
    pub has_result: bool,
    /// Keys whose rows have since left those files, and so have to be run again.
    pub stale: LateKeys,
}

/// The state of some keys, which no other segment of its stage has.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// The stage's own table, and then any of distinct values.
    pub tables: Vec<Vec<StateFile>>,
    /// The values in each of the stage's `periods`.
    pub ranges: Vec<ValueRange>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StateFile {
    pub name: String,
    pub bytes: u64,
    /// The digest of its ends. Its pages have checksums of their own.
    pub ends: String,
}

/// The least and greatest of a column's values, and whether any is missing.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ValueRange {
    ends: Option<(Point, Point)>,
    has_missing: bool,
}

impl ValueRange {
    pub fn of(array: &ArrayRef) -> Result<Self> {
        let column = KeyColumn::new(array, SortKey::group(0))?;
        let known = || (0..column.rows()).filter(|&row| !column.is_missing(row));
        let order = |a: &usize, b: &usize| column.compare(*a, &column, *b);
        let ends = known().min_by(order).zip(known().max_by(order));
        let ends = ends.map(|(least, most)| (column.point(least), column.point(most)));
        Ok(Self { ends, has_missing: array.null_count() > 0 })
    }

    pub fn widen(&mut self, other: Self) {
        let ends = self.ends.take().into_iter().chain(other.ends);
        self.ends = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.has_missing |= other.has_missing;
    }

    /// Whether the two may share a value.
    pub fn meets(&self, other: &Self) -> bool {
        let both = self.ends.as_ref().zip(other.ends.as_ref());
        (self.has_missing && other.has_missing)
            || both.is_some_and(|(a, b)| a.0 <= b.1 && b.0 <= a.1)
    }
}

impl Checkpoint {
    fn state_files(&self) -> impl Iterator<Item = &StateFile> {
        self.states.iter().flatten().flat_map(|segment| segment.tables.iter().flatten())
    }

    /// Whether its files are all there. Damage within one shows when it is read.
    pub fn is_whole(&self, states: &Path) -> bool {
        let is_there = |file: &StateFile| {
            fs::metadata(states.join(&file.name)).is_ok_and(|it| it.len() == file.bytes)
        };
        self.state_files().all(is_there)
    }
}

/// Drops checkpoints until few are left: the last two, and older ones that are spaced more widely
/// the older they are.
pub fn thin(checkpoints: &mut Vec<Checkpoint>) {
    while checkpoints.len() > MOST_CHECKPOINTS {
        let files = |at: usize| checkpoints[at].files.iter().sum::<usize>() as f64;
        let worth = |&at: &usize| {
            let gap = files(at + 1) - at.checked_sub(1).map_or(0.0, files);
            gap / (files(checkpoints.len() - 1) - files(at)).max(1.0)
        };
        let least = (0..checkpoints.len() - 2).min_by(|a, b| worth(a).total_cmp(&worth(b)));
        checkpoints.remove(least.unwrap_or(0));
    }
}

/// Writes a file among the states, which only this user may read. It may replace another's.
pub fn write_private(path: &Path, text: &[u8]) -> Result<()> {
    let _ = fs::remove_file(path);
    let write = |mut file: fs::File| {
        // Only a drive that has no permissions refuses a file's owner.
        let _ = make_private(path);
        file.write_all(text)
    };
    fs::File::create(path).and_then(write).map_err(|cause| Error::io("write to", path, cause))
}

fn record_name(digest: &str) -> String {
    format!("record-{digest}.json")
}

impl RefreshRecord {
    /// The record with this digest, unless it is missing or damaged.
    pub fn read(states: &Path, digest: &str) -> Option<Self> {
        let text = fs::read(states.join(record_name(digest))).ok()?;
        serde_json::from_slice(&text).ok().filter(|_| digest_of(&text) == digest)
    }

    /// Gives its digest. Like the states it isn't flushed: losing it costs only a full run.
    pub fn write(&self, states: &Path) -> Result<String> {
        let text = serde_json::to_vec(self).map_err(Error::internal)?;
        let digest = digest_of(&text);
        write_private(&states.join(record_name(&digest)), &text)?;
        Ok(digest)
    }
}

/// Removes every record and state but the one with this digest and its own.
pub fn sweep(states: &Path, digest: &str) {
    let (record, name) = (RefreshRecord::read(states, digest), record_name(digest));
    let checkpoints = record.iter().flat_map(|record| &record.checkpoints);
    let files = checkpoints.flat_map(Checkpoint::state_files).map(|file| file.name.as_str());
    let kept: HashSet<_> = files.chain([name.as_str(), STAMPS]).collect();
    for entry in fs::read_dir(states).into_iter().flatten().flatten() {
        if !entry.file_name().to_str().is_some_and(|name| kept.contains(name)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
