//! Making a new version, so that a kill at any moment leaves either it or the one before.
//!
//! ```text
//! 1. new files move from staging to aside/     a kill leaves them for a vacuum
//! 2. the manifest is renamed into place        this is the commit
//! 3. new files move in, and retired ones out   a kill leaves this to whoever comes next
//! ```
//!
//! Readers look for a file in both places, so they need neither the lock nor step 3.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::slice;
use std::time::{Duration, UNIX_EPOCH};

use super::folder::Folder;
use super::manifest::Manifest;
use super::sequence::arrange;
use super::stage::Staging;
use crate::base::{Error, Kind, Result, Run, Severity, copy_access, pass_on_access, share_lock};
use crate::write::{place, rename, sync_file, sync_folder};

const PATIENCE: Duration = Duration::from_millis(2);

/// The right to commit. The system takes it back from a process that dies.
pub struct Lock(File);

impl Lock {
    /// The lock, unless somebody has it.
    fn attempt(folder: &Folder) -> Result<Option<Self>> {
        let path = folder.records.join("lock");
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let (file, unwritable) = match file {
            Ok(file) => (file, None),
            // Most systems lock another user's file for a reader too, but NFS doesn't.
            Err(cause) => match File::open(&path) {
                Ok(file) => (file, Some(cause)),
                Err(_) => return Err(Error::io("write to", &folder.root, cause)),
            },
        };
        match (file.try_lock(), unwritable) {
            (Ok(()), _) => {
                let _ = share_lock(&path, &folder.records);
                Ok(Some(Self(file)))
            }
            (Err(TryLockError::WouldBlock), _) => Ok(None),
            (Err(TryLockError::Error(_)), Some(cause)) => Err(Error::io("write to", &path, cause)
                .hint("This drive locks a file only for those who may write to it.")
                .hint("Ask its owner to give you that permission.")),
            (Err(TryLockError::Error(cause)), None) => Err(Error::io("lock", &path, cause)
                .hint("A clustered table can be changed only on a file system that has locks.")),
        }
    }

    pub fn take(folder: &Folder, run: &Run) -> Result<Self> {
        loop {
            run.check()?;
            if let Some(lock) = Self::attempt(folder)? {
                return Ok(lock);
            }
            std::thread::sleep(PATIENCE);
        }
    }
}

impl Drop for Lock {
    /// Closing is not enough: a process forked meanwhile has the file open too.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Commits what `change` makes of the latest version, whose number it sees already raised.
/// Returns false, and changes nothing, if `change` does.
pub fn commit(
    folder: &Folder,
    operation: &str,
    staging: &Staging,
    run: &Run,
    change: impl FnOnce(&mut Manifest) -> Result<bool>,
) -> Result<bool> {
    let _lock = Lock::take(folder, run)?;
    let before = folder.latest(run)?.manifest;
    settle(folder, &before, run);
    let (version, operation) = (before.version + 1, operation.into());
    let mut next = Manifest { version, operation, ..before.clone() };
    if !change(&mut next)? {
        return Ok(false);
    }
    run.check()?;
    publish(folder, Some(&before), next, staging, run)?;
    Ok(true)
}

/// The three steps, for a caller that has the lock or the folder to itself.
pub fn publish(
    folder: &Folder,
    before: Option<&Manifest>,
    mut next: Manifest,
    staging: &Staging,
    run: &Run,
) -> Result<()> {
    if next.rows() > 0 {
        next.files.retain(|file| file.rows > 0);
        arrange(&mut next.files);
    } else if next.files.is_empty() {
        next.files.push(staging.write_empty(&next)?);
    }
    let old = before.map(Manifest::names).unwrap_or_default();
    let is_live = |name: &String| next.files.iter().any(|file| file.name == *name);
    next.retired.retain(|name| folder.root.join(name).exists() && !is_live(name));
    let gone: Vec<_> = old.difference(&next.names()).map(|name| name.to_string()).collect();
    // New files are as open as those that they replace, or else as those that they join.
    let places = |name: &str| {
        [folder.root.join(name), folder.aside(name)].into_iter().find(|it| it.exists())
    };
    let live = Vec::from_iter(old.iter().copied().filter_map(places));
    let replaced = Vec::from_iter(gone.iter().filter_map(|name| places(name)));
    next.retired.extend(gone);
    next.retired.sort();
    next.time = UNIX_EPOCH.elapsed().ok().map(|since| since.as_millis() as u64);

    let fail = |cause: io::Error| Error::io("write to", &folder.root, cause);
    fs::create_dir_all(folder.aside_folder()).map_err(fail)?;
    // A file that is restored from an earlier version is aside already.
    let is_new = |name: &&str| !old.contains(name) && staging.has_named(name);
    let new = Vec::from_iter(next.names().into_iter().filter(is_new));
    let staged = Vec::from_iter(new.iter().map(|name| staging.path(name)));
    let models = if replaced.is_empty() { &live } else { &replaced };
    pass_on_access(models, &staged, copy_access, &folder.root, run)?;
    for (from, name) in staged.iter().zip(new) {
        rename(from, &folder.aside(name)).map_err(fail)?;
    }
    sync_folder(&folder.aside_folder())?;

    let (draft, text) = (staging.path("manifest"), next.text()?);
    File::create(&draft).and_then(|mut file| file.write_all(&text)).map_err(fail)?;
    sync_file(&draft)?;
    // A manifest holds keys, so it is no more open than the rows.
    let earlier = before.map(|it| folder.manifest(it.version)).into_iter().chain(live);
    pass_on_access(
        &Vec::from_iter(earlier),
        slice::from_ref(&draft),
        copy_access,
        &folder.root,
        run,
    )?;
    // Where the lock doesn't keep writers apart, this does.
    place(&draft, &folder.manifest(next.version)).map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => beaten(folder),
        _ => fail(cause),
    })?;
    let synced = sync_folder(&folder.records);

    settle(folder, &next, run);
    synced.map_err(|error| {
        error.hint("The commit was made, but may not outlast a loss of power. Don't repeat it.")
    })
}

fn beaten(folder: &Folder) -> Error {
    let message =
        format!("Another writer committed to '{}' at the same moment.", folder.root.display());
    Error::new(Kind::Changed, message)
        .hint("Nothing was changed here, so it is safe to try again.")
        .hint("The drive's locks don't keep writers apart: let them take turns.")
        .file(&folder.root)
}

/// The renames after which the folder holds just the manifest's live files.
fn moves(folder: &Folder, manifest: &Manifest) -> Vec<(PathBuf, PathBuf)> {
    let inward =
        manifest.files.iter().map(|it| (folder.aside(&it.name), folder.root.join(&it.name)));
    let outward = manifest.retired.iter().map(|name| (folder.root.join(name), folder.aside(name)));
    let inward = inward.filter(|(_, to)| !to.exists());
    inward.chain(outward).filter(|(from, _)| from.exists()).collect()
}

/// Step 3, for the latest manifest and under the lock. The commit stands even if it fails.
pub fn settle(folder: &Folder, manifest: &Manifest, run: &Run) {
    let moves = moves(folder, manifest);
    if moves.is_empty() {
        return;
    }
    let _ = fs::create_dir_all(folder.aside_folder());
    let mut failure = None;
    for (from, to) in &moves {
        // Only until one fails is it worth waiting for whatever has a file open.
        let moved = if failure.is_none() { rename(from, to) } else { fs::rename(from, to) };
        failure = failure.or(moved.err().map(|cause| format!("{cause}.")));
    }
    let synced = sync_folder(&folder.root).and(sync_folder(&folder.aside_folder()));
    if let Some(cause) = failure.or(synced.err().map(|error| error.message)) {
        let lines = vec![
            format!("Can't move files into place in '{}': {cause}", folder.root.display()),
            "keyplyr reads the table rightly, but other readers may miss rows or see them twice.".into(),
            "Close programs that have its files open, and run `vacuum()` as a user who may write there.".into(),
        ];
        run.report.notify(Severity::Warning, "unsettled", lines);
    }
}

/// Finishes a commit that was killed in step 3, unless a writer is at work.
pub fn settle_if_free(folder: &Folder, seen: &Manifest, run: &Run) {
    if !moves(folder, seen).is_empty()
        && let Ok(Some(_lock)) = Lock::attempt(folder)
        && let Ok(latest) = folder.latest(run)
    {
        settle(folder, &latest.manifest, run);
    }
}
