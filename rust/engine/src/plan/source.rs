//! The kinds of table that a query can start from.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::scan::csv::CsvSource;
use crate::scan::{FileRef, ParquetSource, Snapshot};
use crate::types::Schema;

/// A table that is read as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Parquet files.
    Parquet(Arc<ParquetSource>),
    /// Delimited text.
    Csv(Arc<CsvSource>),
    /// Rows in memory, which come beside the request.
    Table {
        /// Their name among the request's tables.
        id: String,
        /// Their columns.
        schema: Schema,
        /// How many there are.
        rows: u64,
    },
    /// Columns and no rows: enough to check a step and find its result's types.
    Empty(Schema),
}

impl Source {
    /// The columns.
    pub fn schema(&self) -> &Schema {
        match self {
            Self::Parquet(source) => &source.schema,
            Self::Csv(source) => &source.schema,
            Self::Table { schema, .. } | Self::Empty(schema) => schema,
        }
    }

    /// The number of rows, or an estimate that depends on the data alone.
    pub fn rows(&self) -> u64 {
        match self {
            Self::Parquet(source) => source.rows,
            Self::Csv(source) => source.estimated_rows(),
            Self::Table { rows, .. } => *rows,
            Self::Empty(_) => 0,
        }
    }

    /// The version of a clustered table that is read, if it is one.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        if let Self::Parquet(source) = self { source.snapshot.as_ref() } else { None }
    }

    /// The files that are read.
    pub fn files(&self) -> &[FileRef] {
        match self {
            Self::Parquet(source) => &source.files,
            Self::Csv(source) => &source.files,
            Self::Table { .. } | Self::Empty(_) => &[],
        }
    }
}

/// The sources, less any that is an earlier one again. Every process must agree on which those are.
pub(super) fn distinct_sources<'a>(all: impl IntoIterator<Item = &'a Source>) -> Vec<&'a Source> {
    let mut seen = HashSet::new();
    let is_new = |source: &&'a Source| {
        let id = if let Source::Table { id, .. } = source { Some(id) } else { None };
        let ends = [source.files().first(), source.files().last()];
        seen.insert((id, ends.map(|file| file.map(|it| &it.path)), source.rows()))
    };
    all.into_iter().filter(is_new).collect()
}
