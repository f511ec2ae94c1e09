//! A version of a table as a source for queries.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::commit::settle_if_free;
use super::folder::{Folder, Version};
use super::manifest::{Entry, Manifest};
use crate::base::{Error, Kind, Result, Run, Severity, TABLE_RECORDS};
use crate::scan::{FileRef, ParquetSource, Snapshot, Source, find_parquet_files, searches_among};
use crate::types::Schema;

/// The table that `paths` name: the latest version if that is one clustered table, and else
/// whatever parquet files are found.
pub fn scan(paths: &[String], run: &Arc<Run>) -> Result<ParquetSource> {
    let is_table = |path: &Path| path.join(TABLE_RECORDS).is_dir();
    if let [path] = paths
        && is_table(Path::new(path))
    {
        let folder = Folder::at(Path::new(path))?;
        return for_query(&folder, folder.latest(run)?, run);
    }
    let files = find_parquet_files(paths, run)?;
    let folders: BTreeSet<_> = files.iter().filter_map(|file| file.path.parent()).collect();
    if let Some(table) = folders.into_iter().find(|folder| is_table(folder)) {
        let lines = vec![
            format!("Files of the clustered table '{}' are read as plain files.", table.display()),
            "The order of their rows may change with any commit, and a commit may stop a query."
                .into(),
            "To read one version of the table, give `scan_parquet()` its folder alone.".into(),
        ];
        run.report.notify(Severity::Message, "clustered_files", lines);
    }
    Ok(ParquetSource { searches: searches_among(paths), ..ParquetSource::discover(files, run)? })
}

/// The clustered table at `path` as of a commit.
pub fn scan_version(path: &Path, number: u64, run: &Run) -> Result<ParquetSource> {
    let folder = Folder::of_table(path)?;
    for_query(&folder, folder.version(number, run)?, run)
}

/// All of a version, which stays pinned for its first query.
fn for_query(folder: &Folder, version: Version, run: &Run) -> Result<ParquetSource> {
    let table = whole(folder, &version.manifest, run)?;
    if let Some(snapshot) = &table.snapshot {
        snapshot.await_query(version.pin);
    }
    Ok(table)
}

/// The latest version of the clustered table at `path`, which may never be queried.
pub fn open(path: &Path, run: &Run) -> Result<ParquetSource> {
    let folder = Folder::of_table(path)?;
    whole(&folder, &folder.latest(run)?.manifest, run)
}

/// All of a version that the caller keeps pinned.
fn whole(folder: &Folder, manifest: &Manifest, run: &Run) -> Result<ParquetSource> {
    settle_if_free(folder, manifest, run);
    folder.report_foreign(run)?;
    let snapshot = Snapshot {
        manifest: folder.manifest(manifest.version),
        by: manifest.by.clone(),
        is_sorted: manifest.files.is_sorted_by(|a, b| a.last <= b.first),
        levels: manifest.files.iter().map(|file| file.level).collect(),
    };
    Ok(ParquetSource {
        snapshot: Some(snapshot),
        searches: vec![folder.root.clone()],
        ..source(folder, manifest, &manifest.files, run)?
    })
}

/// These files of a version that the caller keeps pinned, one after the other.
pub fn source(
    folder: &Folder,
    manifest: &Manifest,
    files: &[Entry],
    run: &Run,
) -> Result<ParquetSource> {
    let locate = |entry: &Entry| {
        run.check()?;
        let (path, aside) = (folder.root.join(&entry.name), folder.aside(&entry.name));
        let flaw = match FileRef::of_either(&path, &aside) {
            Ok(file) if file.bytes == entry.bytes => return Ok(file),
            Ok(_) => "has changed",
            Err(error) if error.kind == Kind::Changed => "is missing",
            Err(error) => return Err(error),
        };
        let message = format!("'{}' is part of a clustered table, and {flaw}.", path.display());
        Err(Error::new(Kind::Corrupt, message).hint("Restore it from a copy.").file(&path))
    };
    Ok(ParquetSource {
        files: files.iter().map(locate).collect::<Result<_>>()?,
        schema: manifest.columns.clone(),
        rows: files.iter().map(|file| file.rows).sum(),
        row_groups: files.iter().map(|file| file.row_groups).collect(),
        ..ParquetSource::default()
    })
}

/// Files that were written here with these columns, and that no manifest lists.
pub fn held_table(files: Vec<FileRef>, schema: &Schema, run: &Arc<Run>) -> Result<Source> {
    let found = ParquetSource::discover(files, run)?;
    Ok(ParquetSource { schema: schema.clone(), r_metadata: None, ..found }.into())
}
