//! The group, the mode and, on Linux, the access lists.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

const GROUP_BITS: u32 = 0o070;
const OTHER_BITS: u32 = 0o007;
const SHARED_BITS: u32 = GROUP_BITS | OTHER_BITS;
const GROUP_MAY_READ: u32 = 0o040;

/// Some drives give every file one mode, and refuse to be told it.
fn change_mode(path: &Path, change: impl FnOnce(u32) -> u32) -> io::Result<()> {
    let was = fs::metadata(path)?.mode() & 0o7777;
    let mode = change(was) & 0o7777;
    if mode == was { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(mode)) }
}

/// Opens `new` to those who may use `earlier`, and to nobody else.
pub fn copy_access(earlier: &Path, new: &Path) -> io::Result<()> {
    let found = fs::metadata(earlier)?;
    let made = fs::metadata(new)?;
    if made.uid() != found.uid() {
        // Only an administrator may, who would otherwise shut the owner out.
        let _ = chown(new, Some(found.uid()), None);
    }
    if made.gid() != found.gid()
        && let Err(cause) = chown(new, None, Some(found.gid()))
    {
        // What one group was allowed must not pass to another, which gets what everyone had.
        let mode = found.mode();
        let everyone = mode & mode >> 3 & OTHER_BITS;
        change_mode(new, |_| mode & !SHARED_BITS | everyone << 3 | everyone)?;
        return if mode & !(everyone << 3) & GROUP_MAY_READ == 0 { Ok(()) } else { Err(cause) };
    }
    change_mode(new, |_| found.mode())?;
    #[cfg(target_os = "linux")]
    copy_lists(earlier, new)?;
    Ok(())
}

/// The one of `paths` that is open to the fewest, and the bits that they all have.
pub fn narrowest(paths: &[PathBuf]) -> Option<(&Path, u32)> {
    let modes = paths.iter().filter_map(|path| Some((&**path, fs::metadata(path).ok()?.mode())));
    let modes = Vec::from_iter(modes);
    let (path, _) = modes.iter().min_by_key(|(_, mode)| (mode & SHARED_BITS).count_ones())?;
    Some((path, modes.iter().fold(SHARED_BITS, |all, (_, mode)| all & mode)))
}

/// Takes from other users what `limit` lacks, or all if the access of `model` `is_lost`.
pub fn confine(path: &Path, model: &Path, limit: u32, is_lost: bool) -> io::Result<()> {
    // Whoever may read a file may enter the folder that follows it.
    let entry = if path.is_dir() && !model.is_dir() { (limit & 0o044) >> 2 } else { 0 };
    change_mode(path, |mode| mode & (!SHARED_BITS | if is_lost { 0 } else { limit | entry }))
}

/// Closes a file or folder to all but its owner.
pub fn make_private(path: &Path) -> io::Result<()> {
    change_mode(path, |mode| mode & !SHARED_BITS)
}

/// Closes a folder to all but its owner and its group.
pub fn close_to_strangers(folder: &Path) -> io::Result<()> {
    change_mode(folder, |mode| mode & !OTHER_BITS)
}

/// Lets whoever may write in `folder` open `lock` for writing, which NFS asks of one who locks it.
pub fn share_lock(lock: &Path, folder: &Path) -> io::Result<()> {
    let folder = fs::metadata(folder)?;
    let is_same_group = fs::metadata(lock)?.gid() == folder.gid();
    if !is_same_group && folder.mode() & 0o020 != 0 {
        chown(lock, None, Some(folder.gid()))?;
    }
    change_mode(lock, |mode| mode | folder.mode() & 0o022)
}

#[cfg(target_os = "linux")]
fn copy_lists(earlier: &Path, new: &Path) -> io::Result<()> {
    use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
    const LARGEST_ATTRIBUTE: usize = 64 << 10;
    let (mut list, mut own) = (vec![0; LARGEST_ATTRIBUTE], vec![0; LARGEST_ATTRIBUTE]);
    for name in ["system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"] {
        match getxattr(earlier, name, &mut list[..]) {
            Ok(size)
                if getxattr(new, name, &mut own[..]).is_ok_and(|it| own[..it] == list[..size]) => {}
            Ok(size) => setxattr(new, name, &list[..size], XattrFlags::empty())?,
            // The new one may have inherited a list that the earlier one lacks.
            Err(_) => drop(removexattr(new, name)),
        }
    }
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::fs::{XattrFlags, getxattr, setxattr};

    use super::*;

    const NAME: &str = "system.posix_acl_access";

    fn list_of(path: &Path) -> Option<Vec<u8>> {
        let mut list = [0; 256];
        getxattr(path, NAME, &mut list[..]).ok().map(|size| list[..size].to_vec())
    }

    #[test]
    fn an_access_list_is_copied_or_removed() {
        let root = tempfile::tempdir().unwrap();
        let [listed, plain, new] = ["listed", "plain", "new"].map(|name| root.path().join(name));
        [&listed, &plain, &new].iter().for_each(|path| fs::write(path, "").unwrap());
        // A version, then the owner, this user by name, the group, the mask and everyone else.
        let (user, any) = (listed.metadata().unwrap().uid(), u32::MAX);
        let entries = [[6 << 16 | 1, any], [4 << 16 | 2, user], [4, any], [4 << 16 | 16, any]];
        let words = [&[2], entries.as_flattened(), &[32, any]].concat();
        let list: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        // On a file system with no lists, neither file has one.
        let _ = setxattr(&listed, NAME, &list, XattrFlags::empty());
        for earlier in [&listed, &plain] {
            copy_access(earlier, &new).unwrap();
            assert_eq!(list_of(&new), list_of(earlier));
            assert_eq!(new.metadata().unwrap().mode(), earlier.metadata().unwrap().mode());
        }
    }
}
