//! Delimited or fixed-width text as a table. The two differ only in how a line is cut.
//!
//! ```text
//! guess:  sample -> encoding, delimiter, header -> types              (once, when it is opened)
//! read:   edges -> input -> rows -> fields -> value -> batches        (for each part)
//! ```

mod dialect;
mod edges;
mod fields;
mod fixed;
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

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use options::{Asked, CsvOptions, ForColumn};

use super::files::{find_files_and_members, is_notice};
use super::{FileRef, Format, OpenTable, ScanRequest, Source, TablePart, has_extension};
use crate::base::{Error, Kind, Result, Run};
use crate::types::{Schema, position};
use dialect::FileDialect;
use edges::Edges;
use part::PartReader;
use value::{Missing, Spelling};

/// The longest row, and so the longest field. It also stops a quote left open from filling memory.
pub const MAX_ROW_BYTES: usize = 32 << 20;
/// The most columns in a table.
pub const MAX_COLUMNS: usize = 100_000;

/// The files that a folder or a glob gives, with or without `.gz` or `.zst`.
const DELIMITED: [&str; 5] = ["csv", "tsv", "psv", "tab", "txt"];
const FIXED_WIDTH: [&str; 5] = ["txt", "dat", "fwf", "asc", "prn"];

/// A table in text files, as plain data.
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
    /// Finds the files that `paths` name, and samples them.
    pub fn open(paths: &[String], mut options: CsvOptions, run: &Arc<Run>) -> Result<Self> {
        let is_fixed = options.fixed.is_some();
        let extensions = if is_fixed { FIXED_WIDTH } else { DELIMITED };
        let is_data = |path: &Path| {
            let is_packed = has_extension(path, &["gz", "zst"]);
            let name = path.file_stem().filter(|_| is_packed).map_or(path, Path::new);
            // Any text can be cut by position, so nothing later would tell notes from rows.
            has_extension(name, &extensions) && !(is_fixed && is_notice(name))
        };
        let kind = format!(".{}", extensions[0]);
        let find = |paths| find_files_and_members(paths, &kind, &is_data, run);
        if let Some(fixed) = options.fixed.as_mut().filter(|fixed| fixed.layouts.len() > 1) {
            for (layout, path) in paths.chunks(1).enumerate() {
                for FileRef { path, .. } in find(path)? {
                    if *fixed.layout_of.entry(path.clone()).or_insert(layout) != layout {
                        let message = format!("'{}' is given two layouts.", path.display());
                        return Err(Error::new(Kind::Argument, message).file(&path));
                    }
                }
            }
        }
        Self::discover(find(paths)?, options, run)
    }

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
