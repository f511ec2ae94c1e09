//! A table's folder: where things lie, and finding its latest version.
//!
//! ```text
//! part-….parquet                 the live files, and nothing else
//! _keyplyr/manifest-<n>.json     each version; whoever reads one holds it locked, shared
//! _keyplyr/lock                  held by the writer that is committing
//! _keyplyr/aside/part-….held     files that are about to be live, or were
//! _keyplyr/work-…/               files that are being written
//! ```

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::manifest::{HELD, Manifest};
use crate::base::{Error, Kind, Result, Run, Severity, TABLE_RECORDS};
use crate::scan::{is_parquet, manifests_in, pin};

/// A warning names this many foreign files.
const SHOWN: usize = 5;

pub struct Folder {
    /// Absolute.
    pub root: PathBuf,
    /// What keyplyr keeps beside the live files.
    pub records: PathBuf,
}

/// A manifest whose files are safe from a vacuum for as long as this lives.
pub struct Version {
    pub manifest: Manifest,
    pub pin: File,
}

impl Folder {
    /// The folder at `path`, which need not hold a table yet.
    pub fn at(path: &Path) -> Result<Self> {
        let root = std::path::absolute(path).map_err(|cause| Error::io("read", path, cause))?;
        Ok(Self { records: root.join(TABLE_RECORDS), root })
    }

    /// The table at `path`.
    pub fn of_table(path: &Path) -> Result<Self> {
        let folder = Self::at(path)?;
        match fs::metadata(path) {
            Ok(_) if folder.records.is_dir() => Ok(folder),
            Ok(_) => {
                let message = format!("'{}' is not a clustered table.", path.display());
                Err(Error::new(Kind::Argument, message)
                    .hint("Make one with `cluster_parquet()`.")
                    .file(path))
            }
            Err(cause) => Err(Error::io("read", path, cause)
                .hint("A clustered table is made with `cluster_parquet()`.")),
        }
    }

    /// The table at `path`, unless it is one that only a refresh may change.
    pub fn to_change(path: &Path, run: &Run) -> Result<Self> {
        let folder = Self::of_table(path)?;
        if folder.latest(run)?.manifest.refresh.is_none() {
            return Ok(folder);
        }
        let message =
            format!("Can't change '{}', which `refresh_parquet()` keeps.", path.display());
        Err(Error::new(Kind::Argument, message)
            .hint("Change its inputs and refresh it, or copy it with `cluster_parquet()`.")
            .file(path))
    }

    pub fn manifest(&self, version: u64) -> PathBuf {
        self.records.join(format!("manifest-{version:010}.json"))
    }

    pub fn aside_folder(&self) -> PathBuf {
        self.records.join("aside")
    }

    /// Where the data file of this name lies while it is not live.
    pub fn aside(&self, name: &str) -> PathBuf {
        self.aside_folder().join(name).with_extension(HELD)
    }

    /// The manifests, oldest first.
    pub fn manifests(&self) -> Result<Vec<PathBuf>> {
        manifests_in(&self.records).map_err(|cause| Error::io("read", &self.records, cause))
    }

    /// The number of the latest manifest, whatever it holds, or 0.
    pub fn last_number(&self) -> Result<u64> {
        let number =
            |path: PathBuf| path.file_stem()?.to_str()?.strip_prefix("manifest-")?.parse().ok();
        Ok(self.manifests()?.pop().and_then(number).unwrap_or(0))
    }

    /// The files in the folder that have names such as a commit gives.
    pub fn own_files(&self) -> Vec<String> {
        let is_own = |name: &String| {
            let stem = name.strip_prefix("part-").and_then(|it| it.strip_suffix(".parquet"));
            let parts: Vec<_> = stem.into_iter().flat_map(|stem| stem.split('-')).collect();
            matches!(parts[..], [_, id, _] if id.len() == 12)
                && parts.concat().bytes().all(|it| it.is_ascii_hexdigit())
        };
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_own).collect()
    }

    /// SMB lets a file that is locked be read only through the handle that holds the lock.
    fn read(&self, path: &Path, mut pin: &File) -> Result<Manifest> {
        let mut text = Vec::new();
        pin.read_to_end(&mut text).map_err(|cause| Error::io("read", path, cause))?;
        let manifest = Manifest::parse(&text, path)?;
        if self.manifest(manifest.version) != path {
            let message = format!("The manifest '{}' has another's name.", path.display());
            return Err(Error::new(Kind::Corrupt, message)
                .hint("Restore the table's folder from a copy.")
                .file(path));
        }
        Ok(manifest)
    }

    /// The latest version. It takes no lock that a writer waits for.
    pub fn latest(&self, run: &Run) -> Result<Version> {
        loop {
            run.check()?;
            // A listing can miss a name that was added while it was being made.
            let newest = self.manifests()?.pop();
            if newest != self.manifests()?.pop() {
                continue;
            }
            let Some(path) = newest else {
                let message = format!("The table '{}' has no manifest.", self.root.display());
                return Err(Error::new(Kind::Corrupt, message)
                    .hint("Restore the table's folder from a copy.")
                    .file(&self.records));
            };
            if let Some(version) = self.pinned(&path)? {
                return Ok(version);
            }
        }
    }

    /// The version whose manifest is at `path`, unless a vacuum has removed it.
    pub fn pinned(&self, path: &Path) -> Result<Option<Version>> {
        match pin(path) {
            Ok(pin) => Ok(Some(Version { manifest: self.read(path, &pin)?, pin })),
            Err(cause) if cause.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
            Err(cause) => Err(Error::io("read", path, cause)),
        }
    }

    /// The version with this number.
    pub fn version(&self, number: u64, run: &Run) -> Result<Version> {
        let latest = self.latest(run)?.manifest.version;
        self.pinned(&self.manifest(number))?.ok_or_else(|| {
            let message = format!("'{}' has no version {number}.", self.root.display());
            let cause = match number > latest {
                true => format!("Its latest is {latest}."),
                false => "`vacuum()` has removed it. Its `keep` spares more versions.".into(),
            };
            Error::new(Kind::Argument, message)
                .hint(cause)
                .hint("`table_history()` lists the versions that there are.")
                .file(&self.root)
        })
    }

    /// The parquet files that other readers of the folder would find.
    fn listing(&self) -> Result<Vec<PathBuf>> {
        let (mut found, mut folders) = (Vec::new(), vec![self.root.clone()]);
        while let Some(folder) = folders.pop() {
            let entries = match fs::read_dir(&folder) {
                Err(cause) if folder == self.root => return Err(Error::io("read", &folder, cause)),
                entries => entries.into_iter().flatten().flatten(),
            };
            for entry in entries {
                let start = entry.file_name().as_encoded_bytes().first().copied();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    found.extend(
                        Some(entry.path()).filter(|it| start != Some(b'.') && is_parquet(it)),
                    );
                } else if !matches!(start, Some(b'.' | b'_')) {
                    folders.push(entry.path());
                }
            }
        }
        found.sort();
        Ok(found)
    }

    /// Warns of parquet files that no commit put in the folder.
    pub fn report_foreign(&self, run: &Run) -> Result<()> {
        // Listed first: a file of ours that the manifest lacks has then been moved aside.
        let mut files = self.listing()?;
        let manifest = self.latest(run)?.manifest;
        let mut ours = manifest.names();
        ours.extend(manifest.retired.iter().map(String::as_str));
        let name =
            |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).display().to_string();
        files.retain(|path| !ours.contains(name(path).as_str()) && path.exists());
        if files.is_empty() {
            return Ok(());
        }
        let mut names: Vec<_> =
            files.iter().take(SHOWN).map(|it| format!("'{}'", name(it))).collect();
        names.extend((files.len() > SHOWN).then(|| format!("and {} more", files.len() - SHOWN)));
        let (root, names) = (self.root.display(), names.join(", "));
        let lines = vec![
            format!("'{root}' holds parquet files that are not part of the table: {names}."),
            "keyplyr neither reads nor removes them, but other readers of the folder see their rows.".into(),
            "Move them out, and add any that you want with `append_parquet()`.".into(),
        ];
        run.report.notify(Severity::Warning, "foreign_files", lines);
        Ok(())
    }
}
