//! Putting finished output in its place, so that a kill at any moment leaves one version whole.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::file::write_error;
use crate::base::Result;

/// Waits until the file is on the disk. A full network disk may say so only now.
pub fn sync_file(path: &Path) -> Result<()> {
    match File::options().write(true).open(path).and_then(|file| file.sync_all()) {
        Err(cause) if !matches!(cause.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => {
            Err(write_error(path, &cause))
        }
        _ => Ok(()),
    }
}

/// Waits until the folder's names are on the disk, on systems that can be asked.
pub fn sync_folder(path: &Path) {
    let _ = File::open(path).and_then(|folder| folder.sync_all());
}

/// Moves `new` to `path`, where nothing may be.
pub fn place(new: &Path, path: &Path) -> io::Result<()> {
    rename_specially(new, path, Special::NoReplace).or_else(|_| {
        if path.symlink_metadata().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        fs::rename(new, path)
    })
}

/// Moves `new` to `path`. What was there is gone, or left at `new`.
pub fn replace(new: &Path, path: &Path) -> io::Result<()> {
    if new.is_file() && path.is_file() {
        return fs::rename(new, path);
    }
    rename_specially(new, path, Special::Exchange).or_else(|_| replace_in_two_steps(new, path))
}

/// Between the steps, the earlier output is whole under the name that [`recover`] looks for.
fn replace_in_two_steps(new: &Path, path: &Path) -> io::Result<()> {
    let aside = set_aside(path);
    fs::rename(path, &aside)?;
    if let Err(cause) = fs::rename(new, path) {
        let _ = fs::rename(&aside, path);
        return Err(cause);
    }
    let _ = fs::rename(&aside, new);
    Ok(())
}

/// Finishes or undoes a replacement of `path` that was killed between its steps.
pub fn recover(path: &Path) {
    let aside = set_aside(path);
    if aside.symlink_metadata().is_err() {
        return;
    }
    let _ = if path.symlink_metadata().is_err() {
        fs::rename(&aside, path)
    } else {
        fs::remove_dir_all(&aside).or_else(|_| fs::remove_file(&aside))
    };
}

/// Readers of the parent folder skip a name that starts with `_`, but people can see it.
fn set_aside(path: &Path) -> PathBuf {
    let mut name = OsString::from("_keyplyr-previous-");
    name.push(path.file_name().unwrap_or_default());
    path.with_file_name(name)
}

enum Special {
    NoReplace,
    Exchange,
}

/// Many file systems refuse these, network ones above all, so every caller has a second way.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn rename_specially(from: &Path, to: &Path, special: Special) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    let flags = match special {
        Special::NoReplace => RenameFlags::NOREPLACE,
        Special::Exchange => RenameFlags::EXCHANGE,
    };
    Ok(renameat_with(CWD, from, CWD, to, flags)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn rename_specially(_: &Path, _: &Path, _: Special) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(path: &Path, text: &str) {
        fs::create_dir(path).unwrap();
        fs::write(path.join("part"), text).unwrap();
    }

    fn text_in(path: &Path) -> String {
        fs::read_to_string(path.join("part")).unwrap()
    }

    #[test]
    fn two_steps_replace_a_folder_or_put_it_back() {
        let root = tempfile::tempdir().unwrap();
        let (new, path) = (root.path().join("new"), root.path().join("out"));
        folder_with(&path, "old");
        assert!(replace_in_two_steps(&new, &path).is_err());
        assert_eq!(text_in(&path), "old");
        folder_with(&new, "new");
        replace_in_two_steps(&new, &path).unwrap();
        assert_eq!(text_in(&path), "new");
        assert!(!set_aside(&path).exists());
    }

    #[test]
    fn a_kill_after_either_step_is_recovered() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("out");
        folder_with(&set_aside(&path), "old");
        recover(&path);
        assert_eq!(text_in(&path), "old");
        folder_with(&set_aside(&path), "older");
        recover(&path);
        assert_eq!(text_in(&path), "old");
        assert!(!set_aside(&path).exists());
    }
}
