//! Reading from a table's files through a few descriptors, however many streams are open.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;

use super::ahead::Drive;
use super::damage::damaged;
use crate::base::{Result, Run, locked};
use crate::scan::{FileRef, OpenFile};

/// Enough for a file a month, and few enough that three tables fit under a limit of 64.
const MAX_OPEN: usize = 13;

/// The files of one table.
pub struct Handles {
    pub files: Vec<FileRef>,
    pub run: Arc<Run>,
    pub drive: Drive,
    /// Positions in `files` with their descriptors, the last used at the end.
    open: Mutex<Vec<(usize, Arc<OpenFile>)>>,
}

impl Handles {
    pub fn new(files: Vec<FileRef>, run: &Arc<Run>) -> Arc<Self> {
        Arc::new(Self { files, run: run.clone(), drive: Drive::new(run), open: Mutex::default() })
    }

    pub fn input(self: &Arc<Self>, file: usize) -> TableFile {
        TableFile { handles: self.clone(), file }
    }

    fn descriptor(&self, file: usize) -> Result<Arc<OpenFile>> {
        let mut open = locked(&self.open);
        let descriptor = match open.iter().position(|(at, _)| *at == file) {
            Some(at) => open.remove(at).1,
            None => {
                if open.len() == MAX_OPEN {
                    open.remove(0);
                }
                Arc::new(self.files[file].open()?)
            }
        };
        open.push((file, descriptor.clone()));
        Ok(descriptor)
    }
}

/// One file of a table. It holds no descriptor.
#[derive(Clone)]
pub struct TableFile {
    handles: Arc<Handles>,
    file: usize,
}

impl TableFile {
    pub fn path(&self) -> &Path {
        &self.handles.files[self.file].path
    }

    pub fn run(&self) -> &Run {
        &self.handles.run
    }

    pub fn drive(&self) -> &Drive {
        &self.handles.drive
    }

    pub fn bytes(&self) -> u64 {
        self.handles.files[self.file].bytes
    }

    /// The bytes at `start`, as they were when the file was listed.
    pub fn read(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.bytes() {
            return Err(damaged(self.path(), "its footer points past its end"));
        }
        self.read_into(start, length, Vec::new())
    }

    /// The same, in a vector that is empty.
    pub fn read_into(&self, start: u64, length: usize, mut bytes: Vec<u8>) -> Result<Bytes> {
        self.run().check()?;
        let descriptor = self.handles.descriptor(self.file)?;
        let began = Instant::now();
        descriptor.append_at(start, length, &mut bytes)?;
        self.drive().record(bytes.len(), began.elapsed());
        Ok(bytes.into())
    }
}
