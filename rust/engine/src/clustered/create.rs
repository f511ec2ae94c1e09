//! Making a table: it is built beside its place, and moved there in one step.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::slice;
use std::sync::Arc;

use super::append::write_sorted;
use super::commit::publish;
use super::fit::Misfits;
use super::folder::Folder;
use super::manifest::{Entry, Manifest};
use super::stage::Staging;
use crate::base::{Error, Kind, PrivateDir, Result, Run, copy_access, pass_on_access};
use crate::plan::{Plan, Query};
use crate::run::{Outcome, Tables};
use crate::write::{WriteOptions, place, resolve, sync_folder};

/// Makes a table of a query's rows at `path`, where at most an empty folder may be.
pub fn create(
    query: Query,
    path: &Path,
    by: Vec<String>,
    options: WriteOptions,
    tables: &Tables,
    run: &Arc<Run>,
) -> Result<Outcome> {
    let exists = Error::new(Kind::Exists, format!("'{}' already exists.", path.display()))
        .hint("To add rows to a clustered table, use `append_parquet()`.")
        .hint("Otherwise write to another path, or remove it yourself.");
    build_beside(path, exists, run, |folder| {
        let staging = Staging::new(folder, 1, run)?;
        let manifest = Manifest::new("create", by, Plan::new(&query)?.schema, options);
        let mut manifest = staging.with_stored_types(manifest, run)?;
        let (files, outcome) =
            write_sorted(query, &manifest, None, &Misfits::default(), &staging, tables, run)?;
        manifest.files = files.into_iter().map(|file| Entry { appended: 1, ..file }).collect();
        publish(folder, None, manifest, &staging, run)?;
        Ok(outcome)
    })
}

/// Has `build` make a first commit in a folder, which then moves to `path`. Fails with `exists`
/// if more than an empty folder is there.
pub fn build_beside<T>(
    path: &Path,
    exists: Error,
    run: &Run,
    build: impl FnOnce(&Folder) -> Result<T>,
) -> Result<T> {
    let fail = |cause: std::io::Error| Error::io("write to", path, cause);
    let (parent, root) = resolve(path)?;
    let is_empty_folder = fs::read_dir(&root).is_ok_and(|mut entries| entries.next().is_none());
    if root.symlink_metadata().is_ok() && !is_empty_folder {
        return Err(exists.file(path));
    }
    let beside = PrivateDir::create(&parent, ".keyplyr-staging-")?;
    let folder = Folder::at(&beside.path().join("table"))?;
    fs::create_dir_all(&folder.records).map_err(fail)?;
    let built = build(&folder)?;
    run.check()?;
    if is_empty_folder {
        // A folder that was kept from other users stays so.
        let (earlier, new) = (slice::from_ref(&root), slice::from_ref(&folder.root));
        pass_on_access(earlier, new, copy_access, path, run)?;
        let _ = fs::remove_dir(&root);
    }
    place(&folder.root, &root).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => exists.file(path),
        _ => fail(cause),
    })?;
    sync_folder(&parent)?;
    Ok(built)
}
