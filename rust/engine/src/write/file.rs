//! One parquet file being written, with errors that name it.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};

use super::durable::start_sync;
use super::layout::Layout;
use crate::base::{Error, Result};

const BUFFER_BYTES: usize = 256 << 10;

pub type RowGroupWriter<'a> = SerializedRowGroupWriter<'a, WatchedFile>;

/// A file that remembers why a write failed: the parquet crate may turn the cause into text.
pub struct WatchedFile {
    file: BufWriter<File>,
    failure: Option<io::ErrorKind>,
    /// Whether bytes are dropped, because they only stand for those that will be copied in.
    is_skipping: bool,
}

impl Write for WatchedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_skipping {
            return Ok(bytes.len());
        }
        self.file.write(bytes).inspect_err(|cause| self.failure = Some(cause.kind()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().inspect_err(|cause| self.failure = Some(cause.kind()))
    }
}

pub struct ParquetFile {
    path: PathBuf,
    writer: SerializedFileWriter<WatchedFile>,
    is_draft: bool,
}

impl ParquetFile {
    pub fn create(path: PathBuf, layout: &Layout) -> Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&path);
        let file = file.map_err(|cause| write_error(&path, &cause))?;
        let output = WatchedFile {
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            failure: None,
            is_skipping: false,
        };
        let schema = layout.parquet.root_schema_ptr();
        let writer = SerializedFileWriter::new(output, schema, layout.properties.clone());
        Ok(Self { path, writer: writer.map_err(Error::internal)?, is_draft: layout.is_draft })
    }

    /// Adds the row group whose column chunks `fill` appends.
    pub fn row_group(
        &mut self,
        fill: impl FnOnce(&mut RowGroupWriter) -> ParquetResult<()>,
    ) -> Result<()> {
        self.add_group(fill)?;
        if !self.is_draft {
            start_sync(self.writer.inner().file.get_ref());
        }
        Ok(())
    }

    /// Adds a row group to the footer, and leaves a gap for its chunks, one after another. Gives
    /// where that starts.
    pub fn gap(&mut self, chunks: Vec<ColumnCloseResult>) -> Result<u64> {
        let start = self.writer.bytes_written() as u64;
        self.skip(true)?;
        self.add_group(|group| {
            chunks.into_iter().try_for_each(|it| group.append_column(&Blank, it))
        })?;
        self.skip(false)?;
        let end = SeekFrom::Start(self.writer.bytes_written() as u64);
        let moved = self.writer.inner_mut().file.seek(end);
        moved.map(|_| start).map_err(|cause| write_error(&self.path, &cause))
    }

    fn skip(&mut self, is_skipping: bool) -> Result<()> {
        self.writer.flush().map_err(|cause| write_error(&self.path, &cause))?;
        self.writer.inner_mut().is_skipping = is_skipping;
        Ok(())
    }

    fn add_group(
        &mut self,
        fill: impl FnOnce(&mut RowGroupWriter) -> ParquetResult<()>,
    ) -> Result<()> {
        let written = self.writer.next_row_group().and_then(|mut group| {
            fill(&mut group)?;
            group.close()
        });
        written.map(drop).map_err(|cause| self.error(&cause))
    }

    /// Writes the footer. The file is not yet durable.
    pub fn finish(mut self) -> Result<PathBuf> {
        self.writer.finish().map_err(|cause| self.error(&cause))?;
        let leaves = self.writer.schema_descr().num_columns();
        let output = &mut self.writer.inner_mut().file;
        let finished = output.flush().and_then(|()| declare_type_orders(output.get_mut(), leaves));
        finished.map_err(|cause| write_error(&self.path, &cause))?;
        Ok(self.path)
    }

    fn error(&self, cause: &ParquetError) -> Error {
        match self.writer.inner().failure {
            Some(kind) => write_error(&self.path, &kind.into()),
            None => Error::io("write to", &self.path, cause),
        }
    }
}

/// Any number of bytes that will be dropped. The crate learns where a chunk ends only by copying it.
struct Blank;

impl Read for Blank {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(buffer.len())
    }
}

impl Length for Blank {
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for Blank {
    type T = Self;

    fn get_read(&self, _: u64) -> ParquetResult<Self> {
        Ok(Self)
    }

    fn get_bytes(&self, _: u64, length: usize) -> ParquetResult<Bytes> {
        Ok(vec![0; length].into())
    }
}

/// The parquet crate declares floats to be in IEEE 754 total order, which most readers are too old
/// to know: they ignore the statistics or refuse the file. Ours hold in the original order too.
///
/// The orders are the footer's last field, three bytes for each leaf.
fn declare_type_orders(file: &mut File, leaves: usize) -> io::Result<()> {
    const TYPE_ORDER: [u8; 3] = [0x1C, 0, 0];
    const TOTAL_ORDER: [u8; 3] = [0x2C, 0, 0];
    /// The footer's stop byte, its length and the magic number.
    const TAIL_BYTES: usize = 9;
    let mut orders = vec![0; leaves * TYPE_ORDER.len()];
    let start = file.seek(SeekFrom::End(-((orders.len() + TAIL_BYTES) as i64)))?;
    file.read_exact(&mut orders)?;
    if orders.chunks(3).all(|order| order == TYPE_ORDER || order == TOTAL_ORDER) {
        file.seek(SeekFrom::Start(start))?;
        file.write_all(&TYPE_ORDER.repeat(leaves))?;
    }
    Ok(())
}

/// A failure to write, with the way out.
pub fn write_error(path: &Path, cause: &io::Error) -> Error {
    use io::ErrorKind as K;
    let error = Error::io("write to", path, cause);
    match cause.kind() {
        K::StorageFull | K::QuotaExceeded => {
            error.hint("The disk is full. Free some space, or write to another disk.")
        }
        K::FileTooLarge => error.hint("Write a folder of parts with a smaller `file_rows`."),
        K::PermissionDenied | K::ReadOnlyFilesystem => {
            error.hint("Check that you may write there, and that no other program has it open.")
        }
        _ => error,
    }
}
