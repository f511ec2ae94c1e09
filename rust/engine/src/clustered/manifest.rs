//! A manifest: one version of a table. What is written here must be readable for ever.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Kind, Result};
use crate::key::Point;
use crate::types::{Schema, position};
use crate::write::{Codec, Layout, SortedBy, WriteOptions};

/// The newest format that is understood, and the one that is written.
pub const FORMAT: u64 = 1;
/// The end of a data file's name while it is not live, which no reader of parquet looks for.
pub const HELD: &str = "held";
/// What the last field starts with. Its value is the checksum of all the text before this.
const SEAL: &[u8] = br#","crc32":"#;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u64,
    /// Counts commits, from 1.
    #[serde(rename = "commit")]
    pub version: u64,
    /// What made this version, for people.
    pub operation: String,
    /// When, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
    /// Present if the table is the result of a refresh, which alone may change it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refresh: Option<RefreshNote>,
    pub by: Vec<String>,
    #[serde(with = "super::columns")]
    pub columns: Schema,
    pub compression: Codec,
    pub row_group_rows: usize,
    pub file_rows: usize,
    /// More keys for each footer.
    pub metadata: BTreeMap<String, String>,
    /// The live files, in the order that [`sequence`](super::sequence) keeps. A table with no
    /// rows has one file with none, so that other readers find its columns.
    pub files: Vec<Entry>,
    /// Files that are no longer live, and may not have been moved aside yet.
    pub retired: Vec<String>,
}

/// What a refresh leaves in its commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RefreshNote {
    /// The format of a refreshed folder, which is numbered apart from the manifest's.
    pub format_version: u64,
    /// What the refresh did, and why it was no cheaper.
    pub mode: String,
    pub reason: String,
    /// The digest of the record that the next refresh starts from, which also names its file.
    pub record: String,
}

/// A data file, which is sorted by the table's key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub bytes: u64,
    pub rows: u64,
    pub row_groups: usize,
    pub level: u32,
    /// The version of the latest append that it holds rows of.
    pub appended: u64,
    /// The keys of its first and last rows. Unlike statistics, they are exact and whole.
    pub first: ClusterKey,
    pub last: ClusterKey,
}

/// A value for each key column. How a [`Point`] stands for a value is part of the format.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Vec<Option<String>>", into = "Vec<Option<String>>")]
pub struct ClusterKey(pub Vec<Point>);

impl From<ClusterKey> for Vec<Option<String>> {
    fn from(key: ClusterKey) -> Self {
        let text = |point: Point| match point {
            Point::Number(number) => Some(format!("n{number}")),
            Point::Bytes(bytes) => Some(format!("b{}", BASE64_STANDARD.encode(bytes))),
            Point::Reversed(_) => unreachable!("a cluster key ascends"),
            Point::Missing => None,
        };
        key.0.into_iter().map(text).collect()
    }
}

impl TryFrom<Vec<Option<String>>> for ClusterKey {
    type Error = &'static str;

    fn try_from(values: Vec<Option<String>>) -> std::result::Result<Self, Self::Error> {
        let point = |value: Option<String>| match value.as_ref().map(|it| it.split_at_checked(1)) {
            None => Some(Point::Missing),
            Some(Some(("n", digits))) => digits.parse().ok().map(Point::Number),
            Some(Some(("b", text))) => BASE64_STANDARD.decode(text).ok().map(Point::Bytes),
            _ => None,
        };
        values.into_iter().map(point).collect::<Option<_>>().map(Self).ok_or("a malformed key")
    }
}

/// Ends the text of an object that lacks its closing brace.
pub(super) fn seal(mut body: Vec<u8>) -> Vec<u8> {
    let checksum = format!("{}}}", crc32fast::hash(&body));
    body.extend(SEAL.iter().chain(checksum.as_bytes()));
    body
}

impl Manifest {
    /// A first version, with no files yet.
    pub fn new(operation: &str, by: Vec<String>, columns: Schema, options: WriteOptions) -> Self {
        Self {
            format_version: FORMAT,
            version: 1,
            operation: operation.into(),
            time: None,
            refresh: None,
            by,
            columns,
            compression: options.compression,
            row_group_rows: options.row_group_rows,
            file_rows: options.file_rows,
            metadata: options.metadata,
            files: Vec::new(),
            retired: Vec::new(),
        }
    }

    /// Reads the text of the manifest at `path`.
    pub fn parse(text: &[u8], path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format_version: u64,
        }
        // The parser's own message could quote a key.
        let damaged = || {
            Error::new(Kind::Corrupt, format!("The manifest '{}' is damaged.", path.display()))
                .hint("Restore the table's folder from a copy.")
                .file(path)
        };
        let Header { format_version: format } =
            serde_json::from_slice(text).map_err(|_| damaged())?;
        if format > FORMAT {
            let message = format!(
                "'{}' has format version {format}, and this keyplyr knows only version {FORMAT}.",
                path.display()
            );
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Install a newer version of keyplyr to use this table.")
                .file(path));
        }
        let body = memchr::memmem::rfind(text, SEAL).map(|end| &text[..end]);
        if body.is_none_or(|body| seal(body.to_vec()) != text.trim_ascii_end()) {
            return Err(damaged());
        }
        serde_json::from_slice(text).ok().filter(Self::is_sound).ok_or_else(damaged)
    }

    /// The text that [`Self::parse`] reads.
    pub fn text(&self) -> Result<Vec<u8>> {
        // One that can't be read back would lock everybody out of the table.
        if !self.is_sound() {
            return Err(Error::internal("a commit made an unsound manifest"));
        }
        let mut body = serde_json::to_vec(self).map_err(Error::internal)?;
        body.pop();
        Ok(seal(body))
    }

    /// Names are checked because files are moved and removed by them.
    fn is_sound(&self) -> bool {
        let is_name = |name: &String| {
            let stem = name.strip_suffix(".parquet");
            stem.is_some_and(|stem| stem.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-'))
        };
        let has_keys = |file: &Entry| {
            file.first <= file.last
                && [&file.first, &file.last].map(|it| it.0.len()) == [self.by.len(); 2]
        };
        let (mut seen, names) = (HashSet::new(), self.files.iter().map(|file| &file.name));
        self.format_version == FORMAT
            && (!self.by.is_empty() || self.refresh.is_some())
            && !self.files.is_empty()
            && self.by.iter().all(|name| position(&self.columns, name).is_ok())
            && names.chain(&self.retired).all(|name| is_name(name) && seen.insert(name))
            && self.files.iter().all(|file| has_keys(file) || self.rows() == 0)
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().fold(0, |rows, file| rows.saturating_add(file.rows))
    }

    pub fn names(&self) -> HashSet<&str> {
        self.files.iter().map(|file| file.name.as_str()).collect()
    }

    /// How the table's files are written.
    pub fn layout(&self) -> Result<Layout> {
        let key = |name: &String| {
            Ok(SortedBy { column: position(&self.columns, name)?, descending: false })
        };
        let sorted = self.by.iter().map(key).collect::<Result<Vec<_>>>()?;
        let options = WriteOptions {
            compression: self.compression,
            row_group_rows: self.row_group_rows,
            file_rows: self.file_rows,
            metadata: self.metadata.clone(),
            extension: HELD.into(),
        };
        Layout::new(&self.columns, &sorted, &options)
    }
}
