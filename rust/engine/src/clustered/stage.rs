//! Writing a table's new files where nothing reads them yet.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;
use std::{fs, io};

use tempfile::TempDir;

use super::folder::Folder;
use super::manifest::{ClusterKey, Entry, HELD, Manifest};
use crate::base::{
    Batch, Error, Part, PrivateDir, Result, Run, Stream, copy_access, pass_on_access,
};
use crate::key::Keys;
use crate::run::{Execution, coalesce};
use crate::scan::{FileRef, IndexedTable, ParquetSource};
use crate::write::{rename, sync_file, sync_files, write_empty, write_parts};

pub const WORK_PREFIX: &str = "work-";

/// Files in the making. Those that no commit has taken go when this is dropped.
pub struct Staging {
    folder: PrivateDir,
    /// What the names of its files start with, which no other writer's do.
    stem: String,
    made: AtomicUsize,
}

impl Staging {
    pub fn new(table: &Folder, version: u64, run: &Run) -> Result<Self> {
        let folder = PrivateDir::create(&table.records, WORK_PREFIX)?;
        // Other users' readers list every folder of a table, even those that they then ignore.
        let _ = fs::metadata(&table.records)
            .and_then(|records| fs::set_permissions(folder.path(), records.permissions()));
        // Its files are not yet as closed as those of the table.
        let live = Vec::from_iter(table.own_files().iter().map(|name| table.root.join(name)));
        pass_on_access(&live, &[folder.path().into()], copy_access, &table.root, run)?;
        // A forked process has its parent's random state.
        let seed = (folder.path(), SystemTime::now(), std::process::id());
        let stem = format!("part-{version:06}-{:012x}", RandomState::new().hash_one(seed) >> 16);
        Ok(Self { folder, stem, made: AtomicUsize::new(0) })
    }

    /// Where the file of this name lies until it is committed.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name).with_extension(HELD)
    }

    /// Whether the file of this name was written here.
    pub fn has_named(&self, name: &str) -> bool {
        name.starts_with(&self.stem)
    }

    pub fn new_name(&self) -> String {
        format!("{}-{:04}.parquet", self.stem, self.made.fetch_add(1, Relaxed))
    }

    /// Parquet lacks a few of Arrow's types, so a table's are those that its files give back.
    pub fn with_stored_types(&self, mut manifest: Manifest, run: &Arc<Run>) -> Result<Manifest> {
        let path = self.path(&self.new_name());
        write_empty(&manifest.layout()?, &path)?;
        let stored = ParquetSource::discover(vec![FileRef::of(&path)?], run)?.schema;
        for (column, stored) in manifest.columns.iter_mut().zip(stored) {
            column.ty.data = stored.ty.data;
        }
        Ok(manifest)
    }

    /// Writes the result of a query that ends in key order. `fit` gives batches the table's types.
    pub fn write_query(
        &self,
        execution: &mut Execution,
        manifest: &Manifest,
        fit: impl Fn(Batch) -> Result<Batch> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<Entry>> {
        let (run, rows) = (execution.run, execution.plan.root.source_rows() as usize);
        // Each task ends a file, so there are no more tasks than can fill a row group.
        let tasks = (rows / manifest.row_group_rows.max(1)).clamp(1, run.settings.threads);
        let files = execution.consume(|parts, _| {
            let fitted = |part: Part| -> Part {
                let fit = fit.clone();
                Box::new(|| Ok(Box::new(part()?.map(move |batch| fit(batch?))) as Stream))
            };
            let parts = coalesce(parts, tasks).into_iter().map(fitted).collect();
            self.write(parts, manifest, run)
        })?;
        Ok(files.concat())
    }

    /// Writes parts that are each in key order, and gives the durable files of each.
    pub fn write(
        &self,
        parts: Vec<Part>,
        manifest: &Manifest,
        run: &Arc<Run>,
    ) -> Result<Vec<Vec<Entry>>> {
        let written = write_parts(parts, &manifest.layout()?, self.folder.path(), run)?;
        let mut entries = self.adopt(&written.concat(), manifest, run)?.into_iter();
        Ok(written.iter().map(|files| entries.by_ref().take(files.len()).collect()).collect())
    }

    /// A folder for files on the way to a result. They may hold what the result doesn't show.
    pub fn scratch(&self) -> Result<TempDir> {
        let within = self.folder.path();
        let mut builder = tempfile::Builder::new();
        builder.prefix("rows-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder
            .tempdir_in(within)
            .map_err(|it| Error::io("write to", within, io::Error::from(it.kind())))
    }

    /// Flushes and names files that were written within this folder, each in key order.
    pub fn adopt(
        &self,
        files: &[PathBuf],
        manifest: &Manifest,
        run: &Arc<Run>,
    ) -> Result<Vec<Entry>> {
        sync_files(files, run)?;
        let adopt = |file: &PathBuf| {
            let name = self.new_name();
            let path = self.path(&name);
            rename(file, &path).map_err(|cause| Error::io("write to", &path, cause))?;
            describe(name, &path, manifest, run)
        };
        files.iter().map(adopt).collect()
    }

    /// Writes the file that a table with no rows has.
    pub fn write_empty(&self, manifest: &Manifest) -> Result<Entry> {
        let name = self.new_name();
        let path = self.path(&name);
        write_empty(&manifest.layout()?, &path)?;
        sync_file(&path)?;
        Ok(Entry { name, bytes: FileRef::of(&path)?.bytes, ..Entry::default() })
    }
}

/// The entry for a file that has rows, from the file itself.
fn describe(name: String, path: &Path, manifest: &Manifest, run: &Arc<Run>) -> Result<Entry> {
    let file = FileRef::of(path)?;
    let bytes = file.bytes;
    let schema = manifest.columns.clone();
    let source = ParquetSource { files: vec![file], schema, ..ParquetSource::default() };
    let table = source.open(&manifest.by, &[], run)?;
    let (groups, columns) = (table.groups(), Vec::from_iter(0..manifest.by.len()));
    let key_at = |group: usize, row: usize| -> Result<ClusterKey> {
        if columns.is_empty() {
            return Ok(ClusterKey::default());
        }
        let rows = row..row + 1;
        let batches = table.read(group, &columns, &[rows], 1)?.collect::<Result<Vec<_>>>()?;
        let keys = Keys::of_groups(&Batch::concat(&batches)?.columns, 1)?;
        Ok(ClusterKey(keys.columns.iter().map(|column| column.point(0)).collect()))
    };
    let last = groups.len() - 1;
    Ok(Entry {
        name,
        bytes,
        rows: groups.iter().map(|group| group.rows as u64).sum(),
        row_groups: groups.len(),
        first: key_at(0, 0)?,
        last: key_at(last, groups[last].rows - 1)?,
        ..Entry::default()
    })
}
