//! Putting finished output in its place, so that a kill at any moment leaves one version whole.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::faults::{SystemCall, attempt};

/// The milliseconds between tries at a file that is in use.
const PAUSES: [u64; 8] = [5, 10, 25, 50, 100, 250, 500, 1000];
/// A claim is held for one rename, so one this old was left by a killed process.
const CLAIM_LIFE: Duration = Duration::from_secs(600);

/// As [`fs::rename`], but waits up to two seconds for a virus scanner or an indexer to let go.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(|| attempt(SystemCall::Rename, || fs::rename(from, to)))
}

/// Repeats `work` for up to two seconds, while it fails because a file is in use.
pub(super) fn patiently<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for pause in PAUSES {
        match work() {
            Err(cause) if is_in_use(&cause) => std::thread::sleep(Duration::from_millis(pause)),
            outcome => return outcome,
        }
    }
    work()
}

/// Windows says that access is denied, or that sharing or a lock is violated.
fn is_in_use(cause: &io::Error) -> bool {
    cause.kind() == ErrorKind::ResourceBusy
        || cfg!(windows) && matches!(cause.raw_os_error(), Some(5 | 32 | 33))
}

/// Moves `new` to `path`, or fails with [`ErrorKind::AlreadyExists`] if anything is there.
///
/// Of several processes that try at once just one succeeds, with or without locks. An ordinary
/// rename can't promise that, since it replaces its target.
pub fn place(new: &Path, path: &Path) -> io::Result<()> {
    // A claim doesn't keep out a writer that takes another way, so a file in use is no reason to
    // change ways: only what the drive lacks, which is the same for all.
    let is_refused = |outcome: &io::Result<()>| {
        outcome.as_ref().is_err_and(|it| it.kind() != ErrorKind::AlreadyExists && !is_in_use(it))
    };
    let mut outcome = patiently(|| rename_specially(new, path, Special::NoReplace));
    if is_refused(&outcome) && new.is_file() {
        outcome = place_by_link(new, path);
    }
    if is_refused(&outcome) {
        outcome = place_by_claim(new, path);
    }
    outcome
}

fn place_by_link(new: &Path, path: &Path) -> io::Result<()> {
    let linked = patiently(|| attempt(SystemCall::Link, || fs::hard_link(new, path)));
    // NFS may make the link, lose its reply, and then refuse the repeated request.
    #[cfg(unix)]
    let linked = linked.or_else(|cause| {
        let number =
            |path: &Path| path.metadata().map(|it| std::os::unix::fs::MetadataExt::ino(&it));
        let links = std::os::unix::fs::MetadataExt::nlink(&new.metadata()?);
        if links == 2 && number(new).ok() == number(path).ok() { Ok(()) } else { Err(cause) }
    });
    linked.map(|()| drop(patiently(|| fs::remove_file(new))))
}

/// For folders, and drives that have no links: only the process that creates the claim renames.
fn place_by_claim(new: &Path, path: &Path) -> io::Result<()> {
    let claim = beside(path, ".keyplyr-claim-");
    let age = claim.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
    if matches!(age, Ok(Ok(age)) if age > CLAIM_LIFE) {
        fs::remove_file(&claim)?;
    }
    patiently(|| match File::create_new(&claim) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            let reason = format!("another writer holds '{}'", claim.display());
            Err(io::Error::new(ErrorKind::ResourceBusy, reason))
        }
        outcome => outcome.map(drop),
    })?;
    let outcome = match path.symlink_metadata() {
        Ok(_) => Err(ErrorKind::AlreadyExists.into()),
        Err(_) => rename(new, path),
    };
    let _ = patiently(|| fs::remove_file(&claim));
    outcome
}

/// Moves `new` to `path`. What was there is gone, or left at `new`.
pub fn replace(new: &Path, path: &Path) -> io::Result<()> {
    if new.is_file() && path.is_file() {
        return rename(new, path);
    }
    rename_specially(new, path, Special::Exchange).or_else(|_| replace_in_two_steps(new, path))
}

/// Between the steps, the earlier output is whole under the name that [`recover`] looks for.
fn replace_in_two_steps(new: &Path, path: &Path) -> io::Result<()> {
    let aside = set_aside(path);
    rename(path, &aside)?;
    if let Err(cause) = rename(new, path) {
        let _ = rename(&aside, path);
        return Err(cause);
    }
    let _ = rename(&aside, new);
    Ok(())
}

/// Finishes or undoes a replacement of `path` that was killed between its steps.
pub fn recover(path: &Path) {
    let aside = set_aside(path);
    if aside.symlink_metadata().is_err() {
        return;
    }
    let _ = if path.symlink_metadata().is_err() {
        rename(&aside, path)
    } else {
        fs::remove_dir_all(&aside).or_else(|_| fs::remove_file(&aside))
    };
}

/// Readers of the parent folder skip a name that starts with `_`, but people can see it.
fn set_aside(path: &Path) -> PathBuf {
    beside(path, "_keyplyr-previous-")
}

fn beside(path: &Path, prefix: &str) -> PathBuf {
    let mut name = OsString::from(prefix);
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
    attempt(SystemCall::RenameSpecially, || Ok(renameat_with(CWD, from, CWD, to, flags)?))
}

#[cfg(windows)]
fn rename_specially(from: &Path, to: &Path, special: Special) -> io::Result<()> {
    use windows_sys::Win32::Storage::FileSystem::{MOVEFILE_WRITE_THROUGH, MoveFileExW};
    attempt(SystemCall::RenameSpecially, || {
        let Special::NoReplace = special else { return Err(ErrorKind::Unsupported.into()) };
        let (from, to) = (verbatim(from)?, verbatim(to)?);
        // SAFETY: both paths end in a zero.
        let succeeded = unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), MOVEFILE_WRITE_THROUGH) };
        if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    })
}

/// The path in the form that Windows takes at any length, with a zero at its end.
#[cfg(windows)]
fn verbatim(path: &Path) -> io::Result<Vec<u16>> {
    use std::os::windows::ffi::OsStrExt;
    use std::path::{Component, Prefix};
    let path = std::path::absolute(path)?;
    let prefix = match path.components().next() {
        Some(Component::Prefix(prefix)) => Some(prefix.kind()),
        _ => None,
    };
    let (start, replaced) = match prefix {
        Some(Prefix::Disk(_)) => (r"\\?\", ""),
        Some(Prefix::UNC(..)) => (r"\\?\UNC\", r"\\"),
        Some(Prefix::DeviceNS(_)) => (r"\\?\", r"\\.\"),
        _ => ("", ""),
    };
    let rest = path.as_os_str().encode_wide().skip(replaced.len());
    Ok(start.encode_utf16().chain(rest).chain([0]).collect())
}

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
fn rename_specially(_: &Path, _: &Path, _: Special) -> io::Result<()> {
    attempt(SystemCall::RenameSpecially, || Err(ErrorKind::Unsupported.into()))
}

#[cfg(test)]
mod tests {
    use super::super::faults::inject;
    use super::*;

    fn refuse(calls: &[SystemCall]) {
        calls
            .iter()
            .for_each(|&call| inject(call, 0..usize::MAX, || ErrorKind::Unsupported.into()));
    }

    #[test]
    fn one_of_several_writers_gets_the_place_on_any_kind_of_drive() {
        let root = tempfile::tempdir().unwrap();
        for round in 0..30 {
            let lacking = &[SystemCall::RenameSpecially, SystemCall::Link][..round % 3];
            let (path, gate) = (root.path().join(round.to_string()), std::sync::Barrier::new(4));
            let write = |writer: usize| {
                refuse(lacking);
                let new = root.path().join(format!("new-{writer}"));
                fs::write(&new, writer.to_string()).unwrap();
                gate.wait();
                let outcome = place(&new, &path).map_err(|cause| cause.kind());
                assert_eq!(new.exists(), outcome == Err(ErrorKind::AlreadyExists));
                outcome.ok().map(|()| writer.to_string())
            };
            let winners: Vec<_> = std::thread::scope(|scope| {
                let writers = [0, 1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
                writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
            });
            assert_eq!(winners, [fs::read_to_string(&path).unwrap()]);
        }
    }

    #[test]
    fn a_folder_takes_no_place_that_even_an_empty_one_has() {
        let root = tempfile::tempdir().unwrap();
        let (new, path) = (root.path().join("new"), root.path().join("out"));
        folder_with(&new, "new");
        fs::create_dir(&path).unwrap();
        for lacking in [&[][..], &[SystemCall::RenameSpecially]] {
            refuse(lacking);
            assert_eq!(place(&new, &path).unwrap_err().kind(), ErrorKind::AlreadyExists);
            assert_eq!(text_in(&new), "new");
        }
    }

    #[test]
    fn a_writer_whose_file_is_in_use_keeps_to_the_way_of_its_rivals() {
        let root = tempfile::tempdir().unwrap();
        let (new, path) = (root.path().join("new"), root.path().join("out"));
        inject(SystemCall::Rename, 0..1, || panic!("a plain rename could replace a rival's file"));
        for (lacking, busy) in [
            (&[SystemCall::Link], SystemCall::RenameSpecially),
            (&[SystemCall::RenameSpecially], SystemCall::Link),
        ] {
            refuse(lacking);
            fs::write(&new, "").unwrap();
            inject(busy, 0..usize::MAX, || ErrorKind::ResourceBusy.into());
            assert_eq!(place(&new, &path).unwrap_err().kind(), ErrorKind::ResourceBusy);
        }
        inject(SystemCall::Link, 0..2, || ErrorKind::ResourceBusy.into());
        place(&new, &path).unwrap();
    }

    #[test]
    fn the_claim_of_a_killed_writer_lapses() {
        let root = tempfile::tempdir().unwrap();
        let (new, path) = (root.path().join("new"), root.path().join("out"));
        folder_with(&new, "new");
        let claim = File::create(beside(&path, ".keyplyr-claim-")).unwrap();
        claim.set_modified(std::time::SystemTime::now() - 2 * CLAIM_LIFE).unwrap();
        drop(claim);
        place_by_claim(&new, &path).unwrap();
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_rename_is_tried_again_only_while_the_file_is_in_use() {
        let root = tempfile::tempdir().unwrap();
        let (new, path) = (root.path().join("new"), root.path().join("out"));
        folder_with(&new, "new");
        inject(SystemCall::Rename, 0..1, || ErrorKind::StorageFull.into());
        assert!(rename(&new, &path).is_err());
        inject(SystemCall::Rename, 0..3, || ErrorKind::ResourceBusy.into());
        rename(&new, &path).unwrap();
        assert_eq!(text_in(&path), "new");
    }

    #[cfg(windows)]
    #[test]
    fn a_rename_waits_for_a_program_that_holds_either_file() {
        use super::super::faults::hold_briefly;
        let root = tempfile::tempdir().unwrap();
        let (new, path) = (root.path().join("new"), root.path().join("out"));
        fs::write(&new, "first").unwrap();
        hold_briefly(&new, || place(&new, &path)).unwrap();
        for (held, text) in [(&new, "second"), (&path, "third")] {
            fs::write(&new, text).unwrap();
            hold_briefly(held, || rename(&new, &path)).unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }

    /// These paths are only parsed.
    #[cfg(windows)]
    #[test]
    fn drives_shares_and_devices_have_a_verbatim_form() {
        for (path, expected) in [
            ("C:/pay/old/../out", r"\\?\C:\pay\out"),
            (r"\\host\share\pay", r"\\?\UNC\host\share\pay"),
            ("//host/share/Zo\u{eb}", "\\\\?\\UNC\\host\\share\\Zo\u{eb}"),
            (r"\\.\C:\pay", r"\\?\C:\pay"),
            (r"\\?\C:\pay", r"\\?\C:\pay"),
            (r"\\?\UNC\host\share\pay", r"\\?\UNC\host\share\pay"),
        ] {
            let found = String::from_utf16(&verbatim(Path::new(path)).unwrap()).unwrap();
            assert_eq!(found, format!("{expected}\0"));
        }
    }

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
