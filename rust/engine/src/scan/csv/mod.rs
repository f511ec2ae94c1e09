//! Delimited text as a table.
//!
//! ```text
//! guess:  sample -> encoding, delimiter, header -> types              (once, when it is opened)
//! read:   edges -> input -> rows -> fields -> value -> batches        (for each part)
//! ```

mod dialect;
mod edges;
mod fields;
mod guess;
mod input;
mod options;
mod part;
mod rows;
mod syntax;
mod tail;
#[cfg(test)]
mod tests;
pub(super) mod value;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use options::{Asked, CsvOptions, ForColumn};

use super::{FileRef, Format, OpenTable, ScanRequest, Source, TablePart};
use crate::base::{Result, Run};
use crate::types::{Schema, position};
use dialect::FileDialect;
use edges::Edges;
use part::PartReader;
use value::{Missing, Spelling};

/// The longest row, and so the longest field. It also stops a quote left open from filling memory.
pub const MAX_ROW_BYTES: usize = 32 << 20;
/// The most columns in a table.
pub const MAX_COLUMNS: usize = 100_000;

/// The files that a folder or a glob gives.
pub const EXTENSIONS: [&str; 15] = [
    "csv", "tsv", "psv", "tab", "txt", "csv.gz", "tsv.gz", "psv.gz", "tab.gz", "txt.gz", "csv.zst",
    "tsv.zst", "psv.zst", "tab.zst", "txt.zst",
];

/// A table in delimited files, as plain data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CsvSource {
    /// The files that are not empty, in input order.
    pub files: Vec<FileRef>,
    /// The columns of them all.
    pub schema: Schema,
    /// One for each file.
    layouts: Vec<FileLayout>,
    /// For each column of the schema, how to read it, if the file stores it. Most files share these.
    readings: Vec<Vec<Option<ColumnReading>>>,
    keep_empty_rows: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct FileLayout {
    dialect: FileDialect,
    missing: Missing,
    estimated_rows: u64,
    /// Its place in [`CsvSource::readings`].
    readings: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ColumnReading {
    /// The column's place in each row.
    field: usize,
    spelling: Spelling,
}

impl CsvSource {
    /// Samples the files to find how they are written. It uses [`Run::parallel`].
    pub fn discover(files: Vec<FileRef>, options: CsvOptions, run: &Arc<Run>) -> Result<Self> {
        guess::source(files, &options, run)
    }
}

impl Format for CsvSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn files(&self) -> &[FileRef] {
        &self.files
    }

    /// From the length of those sampled.
    fn rows(&self) -> u64 {
        self.layouts.iter().map(|layout| layout.estimated_rows).sum()
    }

    fn only(&self, files: &[usize]) -> Result<Source> {
        Ok(Source::Csv(Arc::new(Self {
            files: files.iter().map(|&at| self.files[at].clone()).collect(),
            schema: self.schema.clone(),
            layouts: files.iter().map(|&at| self.layouts[at].clone()).collect(),
            readings: self.readings.clone(),
            keep_empty_rows: self.keep_empty_rows,
        })))
    }

    fn reading(&self, file: usize) -> serde_json::Value {
        let FileLayout { dialect, missing, readings, .. } = &self.layouts[file];
        serde_json::json!({
            "hive": self.files[file].hive,
            "dialect": dialect,
            "missing": missing,
            "columns": self.readings[*readings],
            "keep_empty_rows": self.keep_empty_rows,
        })
    }

    fn scan(&self, request: &ScanRequest, run: &Arc<Run>) -> Result<OpenTable> {
        let columns = request.columns.iter().map(|name| position(&self.schema, name));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let total: u64 = self.files.iter().map(|file| file.bytes).sum();
        // Every budget that users can set holds a part, so all of a cluster cut files alike.
        let most = (run.settings.memory as u64).max(total / 1000).max(1);
        let part_bytes = (total / 16).clamp(4 << 20, 32 << 20).min(most);
        let mut parts = Vec::new();
        for (file, layout) in self.files.iter().zip(&self.layouts) {
            let readings = &self.readings[layout.readings];
            let edges = Arc::new(Edges::new(file.clone(), layout.dialect.clone(), part_bytes));
            let (count, rows) = (edges.parts() as u64, layout.estimated_rows);
            let column = |&at: &usize| (self.schema[at].clone(), readings[at].clone());
            let reader = Arc::new(PartReader {
                columns: columns.iter().map(column).collect(),
                edges,
                missing: layout.missing.clone(),
                keep_empty_rows: self.keep_empty_rows,
                run: run.clone(),
            });
            for part in 0..count {
                let reader = reader.clone();
                let open = Box::new(move || reader.clone().stream(part as usize));
                parts.push(TablePart { rows: ((rows + part) / count) as usize, open });
            }
        }
        Ok(OpenTable::Sequential(parts.into()))
    }
}
