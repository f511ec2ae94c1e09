//! The bytes of a source's file. Every format reads through here, and so notices a change.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::archive::refusal;
use super::{FileRef, modified};
use crate::base::{Error, Result, append_at, read_exact_at};

/// Bytes in order.
pub type ByteStream<'a> = Box<dyn Read + Send + 'a>;

impl FileRef {
    /// Opens the file, unless it has changed or gone.
    pub fn open(&self) -> Result<OpenFile> {
        let open = OpenFile { handle: self.find(|path| File::open(path))?, file: self.clone() };
        open.check_unchanged().map(|()| open)
    }

    /// Its bytes from `start`. Whoever gives rows from them checks an [`OpenFile`] at the end.
    pub fn stream(&self, start: u64) -> Result<ByteStream<'static>> {
        // A handle of its own, because on Windows even a read at an offset moves the position.
        let mut open = self.open()?;
        open.seek(start)?;
        Ok(self.unpacked(open.handle))
    }

    fn unpacked<'a>(&self, handle: impl Read + Send + 'a) -> ByteStream<'a> {
        match &self.member {
            Some(member) => member.unpack(handle, self.bytes),
            None => Box::new(handle),
        }
    }

    fn check_can_seek(&self) -> Result<()> {
        let why = "is in a zip archive, where it can only be read in order";
        if self.can_seek() { Ok(()) } else { Err(refusal(&self.path, why)) }
    }
}

/// A file that threads can read at any offset, unless it is in an archive.
#[derive(Debug)]
pub struct OpenFile {
    file: FileRef,
    handle: File,
}

impl OpenFile {
    /// Its size when it was listed.
    pub fn bytes(&self) -> u64 {
        self.file.bytes
    }

    /// Fills `buffer` with the bytes at `start`, as they were when the file was listed.
    pub fn read_at(&self, start: u64, buffer: &mut [u8]) -> Result<()> {
        self.after_read(read_exact_at(&self.handle, buffer, start))
    }

    /// The same, for `length` bytes that are added to `buffer`.
    pub fn append_at(&self, start: u64, length: usize, buffer: &mut Vec<u8>) -> Result<()> {
        self.after_read(append_at(&self.handle, buffer, length, start))
    }

    /// The file is checked after a read, so that no write can slip in between.
    fn after_read(&self, outcome: io::Result<()>) -> Result<()> {
        self.file.check_can_seek()?;
        self.check_unchanged()?;
        outcome.map_err(|cause| self.error(cause))
    }

    /// As [`FileRef::stream`] from the start, without opening it again.
    pub fn stream(&mut self) -> Result<ByteStream<'_>> {
        self.seek(0)?;
        Ok(self.file.unpacked(&self.handle))
    }

    pub(super) fn into_handle(self) -> File {
        self.handle
    }

    fn seek(&mut self, start: u64) -> Result<u64> {
        if start > 0 {
            self.file.check_can_seek()?;
        }
        let start = self.file.member.as_ref().map_or(start, |member| member.packed.start);
        self.handle.seek(SeekFrom::Start(start)).map_err(|cause| self.error(cause))
    }

    /// Fails if it has been written to since it was listed.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = self.handle.metadata().map_err(|cause| self.error(cause))?;
        let bytes = self.file.member.as_ref().map_or(self.file.bytes, |it| it.archive_bytes);
        if now.len() == bytes && modified(&now) == self.file.modified {
            return Ok(());
        }
        Err(self.file.changed("changed"))
    }

    /// When anything about it last changed. Unlike the time of writing, that can't be set back.
    #[cfg(unix)]
    pub fn last_change(&self) -> Option<(i64, i64)> {
        use std::os::unix::fs::MetadataExt;
        self.handle.metadata().map(|it| (it.ctime(), it.ctime_nsec())).ok()
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::io("read", &self.file.path, cause)
    }
}

/// Whether `path` is an ordinary file with these first bytes, for a search to tell its format. One
/// that won't open may hold rows, so it counts, and is left to fail when it is read.
pub fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let mut start = vec![0; magic.len()];
    let is_match = |mut file: File| file.read_exact(&mut start).is_ok() && start == magic;
    path.is_file() && File::open(path).map_or(true, is_match)
}
