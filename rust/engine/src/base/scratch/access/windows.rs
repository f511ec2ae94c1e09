//! Windows's access lists. Files are opened by the standard library, which knows long paths.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo, SDDL_REVISION_1,
    SE_FILE_OBJECT, SetSecurityInfo,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetSecurityDescriptorControl, GetSecurityDescriptorDacl,
    PROTECTED_DACL_SECURITY_INFORMATION, PSECURITY_DESCRIPTOR, SE_DACL_PROTECTED,
    SetKernelObjectSecurity, UNPROTECTED_DACL_SECURITY_INFORMATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, READ_CONTROL, WRITE_DAC,
};

/// Nothing inherited, and all rights for the system, administrators and the owner.
const PRIVATE: &str = "D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;S-1-3-4)";

/// Opens `new` to those who may use `earlier`, and to nobody else.
pub fn copy_access(earlier: &Path, new: &Path) -> io::Result<()> {
    Descriptor::of(earlier)?.apply(new)
}

/// Closes a new file or folder, and all that is later made in it, to other users. The list is set
/// as it stands, since there is nothing to take from the parent or to pass on to children.
pub fn make_private(folder: &Path) -> io::Result<()> {
    let (private, folder) = (Descriptor::parse(PRIVATE)?, open(folder, WRITE_DAC)?);
    let part = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: the handle is open, and the descriptor is valid.
    let succeeded = unsafe { SetKernelObjectSecurity(folder.as_raw_handle(), part, private.0) };
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The one of `paths` whose list is its own and not its folder's, or else the first; and which.
pub fn narrowest(paths: &[PathBuf]) -> Option<(&Path, bool)> {
    let own = paths.iter().find(|path| Descriptor::of(path).is_ok_and(|it| it.is_protected()));
    Some((own.or(paths.first())?.as_path(), own.is_some()))
}

/// Closes `path` to other users if it lacks the list of `model`, and that was the model's own.
/// Any other list came from the folder, as that of `path` does.
pub fn confine(path: &Path, model: &Path, is_own: bool, is_lost: bool) -> io::Result<()> {
    let lacks_list = is_lost || path.is_dir() != model.is_dir();
    if is_own && lacks_list { make_private(path) } else { Ok(()) }
}

/// A list has no one group to spare, so it is the files within that are closed.
pub fn close_to_strangers(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// A new file is as open as its folder already.
pub fn share_lock(_lock: &Path, _folder: &Path) -> io::Result<()> {
    Ok(())
}

/// A valid security descriptor, which the system allocated and this value frees.
struct Descriptor(PSECURITY_DESCRIPTOR);

impl Descriptor {
    fn of(path: &Path) -> io::Result<Self> {
        let (file, mut found) = (open(path, READ_CONTROL)?, null_mut());
        let (handle, part) = (file.as_raw_handle(), DACL_SECURITY_INFORMATION);
        let (no_name, no_list) = (null_mut(), null_mut());
        // SAFETY: the handle is open, `found` is writable, and the other outputs may be null.
        let code = unsafe {
            GetSecurityInfo(
                handle,
                SE_FILE_OBJECT,
                part,
                no_name,
                no_name,
                no_list,
                no_list,
                &mut found,
            )
        };
        check(code).map(|()| Self(found))
    }

    fn parse(text: &str) -> io::Result<Self> {
        let (text, mut made) = (Vec::from_iter(text.encode_utf16().chain([0])), null_mut());
        // SAFETY: the text ends in a zero, `made` is writable, and the size may be null.
        let succeeded = unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut made,
                null_mut(),
            )
        };
        if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(Self(made)) }
    }

    /// Whether its list takes nothing from the folder above.
    fn is_protected(&self) -> bool {
        let (mut control, mut revision) = (0, 0);
        // SAFETY: the descriptor is valid, and both outputs are writable.
        let succeeded =
            unsafe { GetSecurityDescriptorControl(self.0, &mut control, &mut revision) };
        succeeded != 0 && control & SE_DACL_PROTECTED != 0
    }

    fn apply(&self, path: &Path) -> io::Result<()> {
        let (mut list, mut has_list, mut is_default) = (null_mut(), 0, 0);
        // SAFETY: the descriptor is valid, and every output is writable.
        let succeeded = unsafe {
            GetSecurityDescriptorDacl(self.0, &mut has_list, &mut list, &mut is_default) != 0
        };
        // To set no list at all would open the file to everyone.
        if !succeeded || list.is_null() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let inheritance = match self.is_protected() {
            false => UNPROTECTED_DACL_SECURITY_INFORMATION,
            true => PROTECTED_DACL_SECURITY_INFORMATION,
        };
        let file = open(path, READ_CONTROL | WRITE_DAC)?;
        let (handle, part) = (file.as_raw_handle(), DACL_SECURITY_INFORMATION | inheritance);
        // SAFETY: the handle is open, and `list` points into the descriptor, which outlives the call.
        check(unsafe {
            SetSecurityInfo(handle, SE_FILE_OBJECT, part, null_mut(), null_mut(), list, null())
        })
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: both makers of a descriptor allocate it with `LocalAlloc`, and this is its owner.
        unsafe { LocalFree(self.0) };
    }
}

/// The flag lets a folder be opened too.
fn open(path: &Path, rights: u32) -> io::Result<File> {
    File::options().access_mode(rights).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

fn check(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code as i32)) }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use windows_sys::Win32::Security::Authorization::ConvertSecurityDescriptorToStringSecurityDescriptorW as to_text;

    use super::*;
    use crate::base::{Run, Settings};
    use crate::types::{Column, Type};
    use crate::write::{Destination, WriteOptions};

    fn open_to_everyone(path: &Path) {
        Descriptor::parse("D:P(A;OICI;FA;;;WD)").unwrap().apply(path).unwrap();
    }

    fn is_open_to_everyone(path: &Path) -> bool {
        let (descriptor, mut text, mut length) = (Descriptor::of(path).unwrap(), null_mut(), 0);
        let part = DACL_SECURITY_INFORMATION;
        // SAFETY: the descriptor is valid, and on success `text` has `length` units.
        let text = unsafe {
            assert!(to_text(descriptor.0, SDDL_REVISION_1, part, &mut text, &mut length) != 0);
            String::from_utf16_lossy(std::slice::from_raw_parts(text, length as usize))
        };
        text.contains(";WD)")
    }

    /// Wine adds a parent's entries to every list that is copied, so the parent must be closed.
    fn private_root() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        make_private(root.path()).unwrap();
        root
    }

    #[test]
    fn access_is_narrowed_and_copied() {
        let root = private_root();
        let [earlier, new] = ["earlier", "new"].map(|name| root.path().join(name));
        for folder in [&earlier, &new] {
            fs::create_dir(folder).unwrap();
            open_to_everyone(folder);
            assert!(is_open_to_everyone(folder));
        }
        make_private(&earlier).unwrap();
        assert!(!is_open_to_everyone(&earlier));
        copy_access(&earlier, &new).unwrap();
        assert!(!is_open_to_everyone(&new));
        fs::write(new.join("rows"), "").unwrap();
        assert!(copy_access(&root.path().join("absent"), &new).is_err());
    }

    #[test]
    fn spill_is_private_in_a_folder_that_is_not() {
        let root = tempfile::tempdir().unwrap();
        open_to_everyone(root.path());
        let plain = tempfile::tempdir_in(&root).unwrap();
        assert!(is_open_to_everyone(plain.path()));
        let run = Run::new(Settings { temp_dir: root.path().into(), ..Settings::default() });
        let scratch = run.scratch().unwrap();
        assert!(!is_open_to_everyone(scratch.path()));
        fs::write(scratch.path().join("rows"), "").unwrap();
    }

    #[test]
    fn output_keeps_the_list_of_what_it_replaces() {
        let (root, run) = (private_root(), Run::new(Settings::default()));
        let schema = vec![Column::new("id", Type::INTEGER)];
        let layout = crate::write::Layout::new(&schema, &[], &WriteOptions::default()).unwrap();
        for path in ["out", "out.parquet"].map(|name| root.path().join(name)) {
            let is_open_once_written = || {
                let output = Destination::prepare(&path, true, &[]).unwrap();
                // On Windows the staging folder inherits this from the root. Under wine it doesn't.
                let entries = fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path());
                entries.filter(|it| *it != path).for_each(|it| make_private(&it).unwrap());
                output.commit(Vec::new(), &layout, &run).unwrap();
                is_open_to_everyone(&path)
            };
            is_open_once_written();
            open_to_everyone(&path);
            assert!(is_open_once_written());
            make_private(&path).unwrap();
            assert!(!is_open_once_written());
        }
        assert!(run.report.notices().is_empty());
    }
}
