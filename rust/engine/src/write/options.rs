//! What a caller may choose about the files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How pages are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Codec {
    /// Fast, and read everywhere.
    #[default]
    Snappy,
    /// Smaller, and slower to write.
    Zstd,
    /// For old readers.
    Gzip,
    /// Pages as they are.
    Uncompressed,
}

/// The shape of the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    /// The codec.
    pub compression: Codec,
    /// The most rows in a row group. One that outgrows its share of memory ends sooner.
    pub row_group_rows: usize,
    /// The most rows in a file of a folder.
    pub file_rows: usize,
    /// More keys for each footer.
    pub metadata: BTreeMap<String, String>,
    /// The end of the files' names.
    pub extension: String,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            compression: Codec::default(),
            row_group_rows: 1 << 20,
            file_rows: 1 << 26,
            metadata: BTreeMap::new(),
            extension: "parquet".into(),
        }
    }
}

/// One column of the order that the rows are in. Missing values are last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortedBy {
    /// Its position in the schema.
    pub column: usize,
    /// Whether the greatest value is first.
    pub descending: bool,
}
