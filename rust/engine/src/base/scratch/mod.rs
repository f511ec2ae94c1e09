//! Private folders for spill and staged output, which don't outlive their run.

mod access;
mod positioned;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub use access::{close_to_strangers, copy_access, make_private, pass_on_access, share_lock};
pub use positioned::{append_at, read_exact_at, write_all_at};

use super::machine::host_name;
use super::{Error, Result};

/// The folder within a clustered table that holds all but its live files.
pub const TABLE_RECORDS: &str = "_keyplyr";

/// Its owner holds this file locked, and the system lets go when the owner dies. It holds the name
/// of the owner's host, because on a shared drive a lock may be invisible to other hosts.
const LOCK: &str = ".lock";

/// A folder that is removed on drop or, if its process was killed, by the next
/// [`PrivateDir::create`] on the same host with the same parent and prefix.
#[derive(Debug)]
pub struct PrivateDir {
    path: PathBuf,
    lock: Option<File>,
    process: u32,
}

impl PrivateDir {
    /// Makes a new folder in `parent`, and removes those that killed runs left there.
    ///
    /// On Unix only this user can enter it. On Windows it is as open as `parent`, since a file
    /// that is moved out of it would keep any narrower access.
    pub fn create(parent: &Path, prefix: &str) -> Result<Self> {
        Self::sweep(parent, prefix);
        let make = || -> io::Result<Self> {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let path = builder.prefix(prefix).rand_bytes(12).tempdir_in(parent)?.keep();
            let mut folder = Self { path, lock: None, process: std::process::id() };
            // The host is named only once the lock is held, so a sweep never finds it free.
            // On a file system with no locks it stays unnamed, and the folder is never swept.
            let mut lock = File::create_new(folder.path.join(LOCK))?;
            if lock.try_lock().is_ok() {
                lock.write_all(&host_name())?;
            }
            folder.lock = Some(lock);
            Ok(folder)
        };
        make().map_err(|cause| Error::io("write to", parent, io::Error::from(cause.kind())))
    }

    /// As [`Self::create`], for files that never leave the folder. It is private on Windows too,
    /// if the drive lets its user say so.
    pub fn scratch(parent: &Path, prefix: &str) -> Result<Self> {
        let folder = Self::create(parent, prefix)?;
        #[cfg(windows)]
        let _ = access::make_private(&folder.path);
        Ok(folder)
    }

    /// Removes the folders with this prefix whose owners ran on this host and are dead.
    pub fn sweep(parent: &Path, prefix: &str) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let ours = entry.file_name().to_string_lossy().starts_with(prefix)
                && entry.file_type().is_ok_and(|kind| kind.is_dir());
            if ours && is_abandoned(&entry.path()).unwrap_or(false) {
                let _ = remove(&entry.path());
            }
        }
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for PrivateDir {
    fn drop(&mut self) {
        // Windows can't remove a folder that holds an open file.
        self.lock = None;
        // A forked process has a copy of this value, but the folder is its parent's.
        if self.process == std::process::id() {
            let _ = remove(&self.path);
        }
    }
}

fn is_abandoned(folder: &Path) -> io::Result<bool> {
    let mut lock = File::options().read(true).write(true).open(folder.join(LOCK))?;
    let (host, mut owner) = (host_name(), Vec::new());
    // The owner of an empty file may be about to lock it, and must not find it taken.
    if host.is_empty() || lock.metadata()?.len() != host.len() as u64 || lock.try_lock().is_err() {
        return Ok(false);
    }
    lock.read_to_end(&mut owner)?;
    Ok(owner == host)
}

/// The lock goes last, so that a later sweep finishes a removal that is killed or refused.
fn remove(folder: &Path) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_name() != LOCK);
    let remove_entry = |entry: fs::DirEntry| match entry.file_type()?.is_dir() {
        true => fs::remove_dir_all(entry.path()),
        false => fs::remove_file(entry.path()),
    };
    let is_left = |cause: &io::Error| cause.kind() != io::ErrorKind::NotFound;
    match entries.filter_map(|entry| remove_entry(entry).err()).filter(is_left).last() {
        Some(cause) => Err(cause),
        None => fs::remove_dir_all(folder),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_what_dead_processes_of_this_host_left() {
        let root = tempfile::tempdir().unwrap();
        let live = PrivateDir::scratch(root.path(), "work-").unwrap();
        let host = host_name();
        let twin: Vec<_> = host.iter().map(|byte| byte ^ 1).collect();
        // A lock that another host holds may look free from here.
        let cases: [(&str, &[u8], bool); 5] = [
            ("work-dead", &host, false),
            ("work-elsewhere", b"another host", true),
            ("work-name-as-long", &twin, true),
            ("work-starting", b"", true),
            ("other-dead", &host, true),
        ];
        for (name, owner, _) in cases {
            fs::create_dir_all(root.path().join(name).join("rows")).unwrap();
            fs::write(root.path().join(name).join(LOCK), owner).unwrap();
        }
        PrivateDir::sweep(root.path(), "work-");
        for (name, _, stays) in cases {
            assert_eq!(root.path().join(name).exists(), stays, "{name}");
        }
        let path = live.path().to_owned();
        assert!(path.exists());
        drop(live);
        assert!(!path.exists());
    }

    #[test]
    fn a_forked_process_leaves_its_parents_folder() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = PrivateDir::create(root.path(), "work-").unwrap();
        let path = folder.path().to_owned();
        folder.process += 1;
        drop(folder);
        assert!(path.exists());
    }
}
