//! Private folders for spill and staged output, which don't outlive their run.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Error, Result};

/// The folder within a clustered table that holds all but its live files.
pub const TABLE_RECORDS: &str = "_keyplyr";

/// Its owner holds this file locked, and the system lets go when the owner dies.
const LOCK: &str = ".lock";

/// A folder that only this user can read. It is removed on drop or, if its process was killed,
/// by the next [`PrivateDir::create`] with the same parent and prefix.
#[derive(Debug)]
pub struct PrivateDir {
    path: PathBuf,
    lock: Option<File>,
}

impl PrivateDir {
    /// Makes a new folder in `parent`, and removes those that killed runs left there.
    pub fn create(parent: &Path, prefix: &str) -> Result<Self> {
        Self::sweep(parent, prefix);
        let make = || -> io::Result<Self> {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let path = builder.prefix(prefix).rand_bytes(12).tempdir_in(parent)?.keep();
            let mut folder = Self { path, lock: None };
            // The lock gets its name only once it is held, so a sweep never finds it free.
            // A file system with no locks leaves it unnamed, and the folder is never swept.
            let unnamed = folder.path.join(".locking");
            let lock = File::create(&unnamed)?;
            if lock.try_lock().is_ok() {
                fs::rename(&unnamed, folder.path.join(LOCK))?;
            }
            folder.lock = Some(lock);
            Ok(folder)
        };
        make().map_err(|cause| Error::io("write to", parent, io::Error::from(cause.kind())))
    }

    /// Removes the folders with this prefix whose owners are dead.
    pub fn sweep(parent: &Path, prefix: &str) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let ours = entry.file_name().to_string_lossy().starts_with(prefix)
                && entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_free = || {
                let lock = File::options().write(true).open(entry.path().join(LOCK));
                lock.is_ok_and(|lock| lock.try_lock().is_ok())
            };
            if ours && is_free() {
                let _ = fs::remove_dir_all(entry.path());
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
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Fills `buffer` from `offset`. Threads that share a file share its position, so reads say
/// where they start.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset);
    #[cfg(windows)]
    {
        let mut done = 0;
        while done < buffer.len() {
            let at = offset + done as u64;
            match std::os::windows::fs::FileExt::seek_read(file, &mut buffer[done..], at)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => done += read,
            }
        }
        Ok(())
    }
}
