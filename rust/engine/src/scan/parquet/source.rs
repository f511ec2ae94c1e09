//! A table of parquet files as plain data: what R keeps, and what is sent to workers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::footer::{Footer, MAGIC};
use super::handles::Handles;
use super::schema::{FileColumns, Unifier};
use crate::base::{Result, Run};
use crate::scan::files::starts_with;
use crate::scan::hive::{Declared, fits_partition, type_partition};
use crate::scan::{FileRef, Snapshot, find_files_where, has_extension};
use crate::scan::{Format, IndexedTable, OpenTable, ScanRequest, Source};
use crate::types::{PARTITIONS_KEY, Schema};

/// Footers are read this many at a time, so that what is found in them never piles up.
pub const FILES_AT_ONCE: usize = 64;

/// The parquet files that `paths` name: see [`find_files`](crate::scan::find_files).
pub fn find_parquet_files(paths: &[String], run: &Run) -> Result<Vec<FileRef>> {
    find_files_where(paths, "parquet", &is_parquet, run)
}

/// Whether a file in a folder is taken for parquet. Hive and Trino give theirs no extension, so
/// a file with none is known by its first bytes.
pub fn is_parquet(path: &Path) -> bool {
    has_extension(path, &["parquet", "parq", "pq", "pqt"])
        || path.extension().is_none() && starts_with(path, MAGIC)
}

/// Parquet files that are read as one table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ParquetSource {
    /// In input order.
    pub files: Vec<FileRef>,
    /// The columns of all the files, and then those of their Hive partitions.
    pub schema: Schema,
    /// The rows in all the files.
    pub rows: u64,
    /// The labels in the files, which R merges into the schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r_metadata: Option<RMetadata>,
    /// How many columns, at the end of the schema, no file stores.
    #[serde(default)]
    pub partitions: usize,
    /// How many row groups with rows each file has, so that a partition that is ruled out is
    /// counted without being opened.
    #[serde(default)]
    pub row_groups: Vec<usize>,
    /// The version of a clustered table that the files make up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
    /// The folders and globs that the files were found by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<PathBuf>,
}

/// The R attributes that a table's files hold. Each list is in input order, with no repeats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RMetadata {
    /// What the arrow R package stores under the key `r`.
    footers: Vec<String>,
    /// Each column's name and its own attributes.
    columns: Vec<(String, Vec<Arc<str>>)>,
}

impl ParquetSource {
    /// Reads the footers, and the dictionaries of factors.
    pub fn discover(mut files: Vec<FileRef>, run: &Arc<Run>) -> Result<Self> {
        let handles = Handles::new(files.clone(), run);
        let (mut unifier, mut rows) = (Unifier::default(), 0u64);
        let (mut row_groups, mut footers, mut known) = (Vec::new(), Vec::new(), HashSet::new());
        let mut stated = HashSet::new();
        for some in Vec::from_iter(0..files.len()).chunks(FILES_AT_ONCE) {
            let found = run.parallel(some.to_vec(), |_, file| {
                let footer = Footer::read(&files[file])?;
                let keys = ["r", PARTITIONS_KEY].map(|key| footer.value(key).map(String::from));
                let layout = FileColumns::new(&footer, &handles.input(file))?;
                Ok((layout, footer.rows, footer.groups().count(), keys))
            })?;
            for (&file, (layout, file_rows, groups, [r, partitions])) in some.iter().zip(found) {
                unifier.add(file, layout);
                rows = rows.saturating_add(file_rows);
                row_groups.push(groups);
                stated.insert(partitions);
                footers.extend(r.filter(|r| known.insert(r.clone())));
            }
        }
        let r_metadata = Some(RMetadata { footers, columns: unifier.attributes() });
        let (mut schema, partitions) = unifier.finish(&mut files, !stated.contains(&None), run)?;
        let agreed = stated.iter().flatten().next().filter(|_| stated.len() == 1);
        let stated: Schema =
            agreed.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        for column in schema.iter_mut().rev().take(partitions) {
            match stated.iter().find(|it| it.name == column.name) {
                Some(stated) if fits_partition(&files, stated) => column.ty = stated.ty.clone(),
                Some(stated) if stated.ty.data == column.ty.data => {}
                _ => {
                    column.ty = type_partition(&mut files, &column.name, &Declared::default(), run)
                }
            }
        }
        Ok(Self { files, schema, rows, r_metadata, partitions, row_groups, ..Self::default() })
    }

    /// Whether each batch of a column passes `test`. It reads no further than one that fails.
    pub fn all(
        &self,
        name: &String,
        run: &Arc<Run>,
        test: impl Fn(&ArrayRef) -> Result<bool>,
    ) -> Result<bool> {
        let table = self.open(std::slice::from_ref(name), &[], run)?;
        for (at, group) in table.groups().iter().enumerate() {
            let rows = 0..group.rows;
            for batch in table.read(at, &[0], &[rows], run.settings.batch_rows)? {
                run.check()?;
                if !test(&batch?.columns[0])? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub(super) fn groups_in(&self, file: usize) -> usize {
        self.row_groups.get(file).copied().unwrap_or(0)
    }
}

impl From<ParquetSource> for Source {
    fn from(source: ParquetSource) -> Self {
        Self::Parquet(Arc::new(source))
    }
}

impl Format for ParquetSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn files(&self) -> &[FileRef] {
        &self.files
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn scan(&self, request: &ScanRequest, run: &Arc<Run>) -> Result<OpenTable> {
        Ok(OpenTable::Indexed(self.open(&request.columns, &request.conditions, run)?))
    }

    /// Their footers are read for their counts.
    fn only(&self, files: &[usize]) -> Result<Source> {
        let rows = files.iter().map(|&at| Ok(Footer::read(&self.files[at])?.rows));
        Ok(Source::from(Self {
            files: files.iter().map(|&at| self.files[at].clone()).collect(),
            schema: self.schema.clone(),
            rows: rows.sum::<Result<_>>()?,
            partitions: self.partitions,
            row_groups: files.iter().map(|&at| self.groups_in(at)).collect(),
            ..Self::default()
        }))
    }

    fn is_indexed(&self) -> bool {
        true
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn is_empty_file(&self, file: usize) -> bool {
        self.row_groups.get(file) == Some(&0)
    }

    fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    fn searches(&self) -> &[PathBuf] {
        &self.searches
    }

    fn reading(&self, file: usize) -> serde_json::Value {
        serde_json::json!({ "hive": self.files[file].hive })
    }
}
