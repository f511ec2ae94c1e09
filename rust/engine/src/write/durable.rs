//! Waiting until what was written is on the disk. A full network disk may say so only then.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::faults::{SystemCall, attempt};
use super::file::write_error;
use super::swap::patiently;
use crate::base::{Result, Run};

/// The system's own codes for "not supported", where the standard library doesn't name them.
#[cfg(unix)]
const NOT_SUPPORTED: [i32; 2] = [libc::ENOTSUP, libc::ENOTTY];
/// `ERROR_INVALID_FUNCTION` and `ERROR_NOT_SUPPORTED`.
#[cfg(windows)]
const NOT_SUPPORTED: [i32; 2] = [1, 50];

/// Waits for a file's contents.
pub fn sync_file(path: &Path) -> Result<()> {
    // It has just been closed, which is when a virus scanner opens it.
    let file = patiently(|| File::options().write(true).open(path));
    file.and_then(|file| sync(&file, SystemCall::SyncFile))
        .map_err(|cause| write_error(path, &cause))
}

/// Waits for the contents of several files, on the run's threads.
pub fn sync_files(files: &[PathBuf], run: &Run) -> Result<()> {
    run.parallel(files.iter().collect(), |_, file| sync_file(file)).map(drop)
}

/// Waits for a folder's names, if it can be asked: it must be opened as a file, which Windows
/// never allows, nor Unix for a folder that may be written but not listed.
pub fn sync_folder(path: &Path) -> Result<()> {
    let synced = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Ok(()),
        folder => folder.and_then(|folder| sync(&folder, SystemCall::SyncFolder)),
    };
    synced.map_err(|cause| write_error(path, &cause))
}

/// Has the disk start on what was written, so that a later sync has less to wait for.
pub fn start_sync(_file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call takes no pointer. A failure is left to the sync.
    unsafe {
        use std::os::fd::AsRawFd;
        libc::sync_file_range(_file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

fn sync(file: &File, call: SystemCall) -> io::Result<()> {
    let synced = attempt(call, || file.sync_all());
    // The standard library asks macOS for a stronger promise, which SMB doesn't give.
    #[cfg(target_os = "macos")]
    let synced = synced.or_else(|cause| match is_unsupported(&cause) {
        true => Ok(rustix::fs::fsync(file)?),
        false => Err(cause),
    });
    synced.or_else(|cause| if is_unsupported(&cause) { Ok(()) } else { Err(cause) })
}

fn is_unsupported(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput)
        || cause.raw_os_error().is_some_and(|code| NOT_SUPPORTED.contains(&code))
}

#[cfg(test)]
mod tests {
    use super::super::faults::inject;
    use super::*;

    #[test]
    fn only_a_sync_that_is_not_supported_may_fail() {
        let file = tempfile::NamedTempFile::new().unwrap();
        inject(SystemCall::SyncFile, 0..1, || io::Error::from_raw_os_error(NOT_SUPPORTED[0]));
        sync_file(file.path()).unwrap();
        inject(SystemCall::SyncFile, 0..1, || ErrorKind::StorageFull.into());
        assert!(sync_file(file.path()).is_err());
        sync_folder(file.path().parent().unwrap()).unwrap();
    }

    #[cfg(windows)]
    #[test]
    fn a_sync_waits_for_a_program_that_holds_the_file() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        super::super::faults::hold_briefly(&path, || sync_file(&path)).unwrap();
    }
}
