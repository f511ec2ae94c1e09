//! Knowing that a result's files are as they were written, without reading them every time.
//!
//! The record has each file's digest. A file is read through only if its stamp is not the one that
//! it had when that digest last held. Stamps are kept apart, since a commit's renames change them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::fingerprint::{digest_of_file, stamp};
use super::record::write_private;
use crate::base::{Result, Run};
use crate::clustered::{self, Entry, Folder, Manifest, Staging};
use crate::scan::FileRef;

/// The file among the states that holds the stamps.
pub const STAMPS: &str = "stamps.json";

/// A digest or a stamp for each of a result's files, by its name.
pub type ByName = BTreeMap<String, String>;

/// The digests of the next version's `files`: those that are `known`, and the staged ones.
pub fn digests(files: &[Entry], known: &ByName, staging: &Staging, run: &Run) -> Result<ByName> {
    let found = run.parallel(files.iter().collect(), |_, Entry { name, .. }| {
        let digest = match known.get(name) {
            Some(digest) => digest.clone(),
            None => digest_of_file(&FileRef::of(&staging.path(name))?, run)?,
        };
        Ok((name.clone(), digest))
    })?;
    Ok(found.into_iter().collect())
}

fn read_stamps(states: &Path) -> ByName {
    serde_json::from_slice(&fs::read(states.join(STAMPS)).unwrap_or_default()).unwrap_or_default()
}

fn live_files<'a>(
    folder: &Folder,
    manifest: &'a Manifest,
    run: &Run,
) -> Result<Vec<(&'a String, FileRef)>> {
    let files = clustered::source(folder, manifest, &manifest.files, run)?.files;
    Ok(manifest.files.iter().map(|entry| &entry.name).zip(files).collect())
}

/// Whether every file of a version is there, and has its digest.
pub fn is_intact(
    folder: &Folder,
    manifest: &Manifest,
    digests: &ByName,
    states: &Path,
    run: &Run,
) -> Result<bool> {
    let stamps = read_stamps(states);
    let holds = |name: &String, file: &FileRef| -> Result<bool> {
        let Some(digest) = digests.get(name) else { return Ok(false) };
        Ok(stamps.get(name) == Some(&stamp(file, run)?) || *digest == digest_of_file(file, run)?)
    };
    let Ok(files) = live_files(folder, manifest, run) else { return run.check().map(|()| false) };
    let found = run.parallel(files, |_, (name, file)| Ok(holds(name, &file).unwrap_or(false)))?;
    run.check().map(|()| found.iter().all(|&holds| holds))
}

/// Notes the stamps of a version whose files were just written, or found intact.
pub fn note_stamps(folder: &Folder, manifest: &Manifest, states: &Path, run: &Run) -> Result<()> {
    let files = live_files(folder, manifest, run)?;
    let stamps = run.parallel(files, |_, (name, file)| Ok((name.clone(), stamp(&file, run)?)))?;
    let stamps = ByName::from_iter(stamps);
    if stamps == read_stamps(states) {
        return Ok(());
    }
    write_private(&states.join(STAMPS), &serde_json::to_vec(&stamps).unwrap_or_default())
}
