//! Folders whose files are not their rows: tables that keep a log, and jobs that didn't finish.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::{FileRef, real_path};
use crate::base::{Error, Kind, Result, Run, Severity};

/// The entry that marks a table's root, and what the table is.
const LOGS: [(&str, &str); 4] = [
    ("_delta_log", "a Delta Lake table"),
    (".hoodie", "a Hudi table"),
    ("_spark_metadata", "the output of a Spark stream"),
    ("metadata", "an Iceberg table"),
];
/// Where Hadoop and Spark keep a job's files until it commits them.
const UNFINISHED: &str = "_temporary";
const BY_NAME: &str = "To read chosen files on purpose, give the path of each in `path`.";

/// What a search has seen of such folders.
#[derive(Default)]
pub struct ManagedFolders {
    /// Those that were listed and hold no mark, and so need no second look.
    ordinary: HashSet<PathBuf>,
    unfinished: BTreeSet<PathBuf>,
    /// The files that the user named one by one.
    pub chosen: HashSet<PathBuf>,
}

impl ManagedFolders {
    /// Takes note of a folder's entries.
    pub fn listed(&mut self, folder: &Path, entries: &[PathBuf]) {
        let has = |name: &str| entries.iter().any(|entry| entry.ends_with(name));
        if !LOGS.iter().any(|(name, _)| has(name)) {
            self.ordinary.insert(folder.into());
        }
        if has(UNFINISHED) {
            self.unfinished.insert(folder.into());
        }
    }

    /// Refuses `files`, which were found under the folders `roots`, if they are in such a folder.
    /// Those that were chosen are only warned of: their own rows may be what the user wants.
    pub fn check(mut self, files: &[FileRef], roots: &BTreeSet<PathBuf>, run: &Run) -> Result<()> {
        let is_searched = |file: &&FileRef| !self.chosen.contains(file.stored_at());
        let searched = Vec::from_iter(files.iter().filter(is_searched).map(FileRef::stored_at));
        let holds_searched = |folder: &Path| searched.iter().any(|file| file.starts_with(folder));
        // A link may lead into a table from outside it.
        let parents: BTreeSet<_> =
            files.iter().filter_map(|file| file.stored_at().parent()).collect();
        let real = Vec::from_iter(parents.iter().filter_map(|&it| Some((real_path(it)?, it))));
        let linked: BTreeSet<_> = real.iter().flat_map(|(real, _)| real.ancestors()).collect();
        let named: BTreeSet<_> = parents.iter().flat_map(|parent| parent.ancestors()).collect();
        let mut told = HashSet::new();
        // The user's spelling comes first: on Windows a real path starts with `\\?\`.
        for folder in named.iter().chain(linked.difference(&named)).copied() {
            if self.ordinary.contains(folder) {
                continue;
            }
            let Some(kind) = logged_table(folder) else { continue };
            let what = format!("'{}' is {kind}, whose log is not read.", folder.display());
            let risk = "Its files may hold rows that were deleted, replaced or never committed.";
            let mut within = real.iter().filter(|(real, _)| real.starts_with(folder));
            if holds_searched(folder) || within.any(|(_, parent)| holds_searched(parent)) {
                return Err(Error::new(Kind::Unsupported, what)
                    .hint(risk)
                    .hint("Export the table as plain files with a program that reads its log.")
                    .hint(BY_NAME)
                    .file(folder));
            }
            if told.insert(real_path(folder).unwrap_or_else(|| folder.into())) {
                run.report.notify(Severity::Warning, "delta_table", vec![what, risk.into()]);
            }
        }
        // A job that writes partitions keeps its unfinished files above them all.
        for root in roots {
            let is_partition = |folder: &&Path| {
                folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='))
            };
            let above = root.ancestors().take_while(is_partition).filter_map(Path::parent);
            let above = above.filter(|folder| folder.join(UNFINISHED).is_dir());
            self.unfinished.extend(above.map(PathBuf::from));
        }
        let what = |folder: &Path| {
            format!("'{}' holds the `{UNFINISHED}` of an unfinished job.", folder.display())
        };
        let remedy =
            "Rows may be missing. Run the job again, or remove that folder if it did finish.";
        // A job that did finish may leave empty folders, but no file.
        let lacks_rows = |it: &&PathBuf| holds_searched(it) && has_files(&it.join(UNFINISHED));
        if let Some(folder) = self.unfinished.iter().find(lacks_rows) {
            return Err(Error::new(Kind::Corrupt, what(folder))
                .hint(remedy)
                .hint(BY_NAME)
                .file(folder));
        }
        if let Some(folder) = self.unfinished.first() {
            let lines = vec![what(folder), remedy.into()];
            run.report.notify(Severity::Warning, "unfinished_job", lines);
        }
        Ok(())
    }
}

fn has_files(folder: &Path) -> bool {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()) || has_files(&entry.path()))
}

fn logged_table(folder: &Path) -> Option<&'static str> {
    let is_log = |name: &str| match name {
        "metadata" => has_iceberg_versions(&folder.join(name)),
        _ => folder.join(name).is_dir(),
    };
    LOGS.iter().find(|(name, _)| is_log(name)).map(|(_, kind)| *kind)
}

/// Many folders are called `metadata`. Iceberg's has `v2.metadata.json` or `00002-….metadata.json`.
fn has_iceberg_versions(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.contains(".metadata.json")
            && name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
    })
}
