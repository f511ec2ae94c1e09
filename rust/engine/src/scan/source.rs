//! The kinds of table that a query can start from.
//!
//! This is where a format is registered: a variant, whose name is its tag in a request, and an arm
//! of [`Source::format`].

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::csv::CsvSource;
use super::files::{FileRef, Snapshot};
use super::format::Format;
use super::parquet::ParquetSource;
use super::statistical::StatisticalSource;
use crate::types::Schema;

/// A table that is read as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Parquet files.
    Parquet(Arc<ParquetSource>),
    /// Delimited text.
    Csv(Arc<CsvSource>),
    /// Files of SAS, Stata or SPSS.
    Statistical(Arc<StatisticalSource>),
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
    /// How to read it, if it is in files.
    pub fn format(&self) -> Option<&dyn Format> {
        match self {
            Self::Parquet(source) => Some(&**source),
            Self::Csv(source) => Some(&**source),
            Self::Statistical(source) => Some(&**source),
            Self::Table { .. } | Self::Empty(_) => None,
        }
    }

    /// The columns.
    pub fn schema(&self) -> &Schema {
        match self {
            Self::Table { schema, .. } | Self::Empty(schema) => schema,
            files => files.format().expect("any other source has a format").schema(),
        }
    }

    /// The number of rows, or an estimate that depends on the data alone.
    pub fn rows(&self) -> u64 {
        match self {
            Self::Table { rows, .. } => *rows,
            other => other.format().map_or(0, Format::rows),
        }
    }

    /// The version of a clustered table that is read, if it is one.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.format()?.snapshot()
    }

    /// The files that are read.
    pub fn files(&self) -> &[FileRef] {
        self.format().map_or(&[], Format::files)
    }

    /// Whether statistics can rule rows out, and find a range of keys.
    pub fn is_indexed(&self) -> bool {
        self.format().is_some_and(Format::is_indexed)
    }
}

/// The sources, less any that is an earlier one again. Every process must agree on which those are.
pub fn distinct_sources<'a>(all: impl IntoIterator<Item = &'a Source>) -> Vec<&'a Source> {
    let mut seen = HashSet::new();
    let is_new = |source: &&'a Source| {
        let id = if let Source::Table { id, .. } = source { Some(id) } else { None };
        let ends = [source.files().first(), source.files().last()];
        seen.insert((id, ends.map(|file| file.map(|it| &it.path)), source.rows()))
    };
    all.into_iter().filter(is_new).collect()
}
