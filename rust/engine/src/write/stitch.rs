//! Joins staged files into one, by copying their column chunks without decoding them.
//!
//! Their footers alone say where each chunk will lie, so any thread can copy any piece. On Linux
//! the bytes never leave the kernel.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader};

use super::durable::start_sync;
use super::file::{ParquetFile, write_error};
use super::layout::Layout;
use crate::base::{Error, Result, Run};

/// On a network drive every read waits for a round trip.
const READ_BYTES: u64 = 1 << 20;
/// The most that a thread copies before it looks for an interrupt. Tests cut chunks too.
const PIECE_BYTES: u64 = if cfg!(test) { 20_000 } else { 16 << 20 };

/// Writes the row groups of `files` to `path`.
pub fn stitch(files: &[PathBuf], path: &Path, layout: &Layout, run: &Run) -> Result<()> {
    let mut whole = Joined::create(path, layout)?;
    whole.append(files, run)?;
    whole.finish(run).map(drop)
}

/// A file with gaps, and what is still to be copied into them.
pub(super) struct Joined {
    path: PathBuf,
    pub file: ParquetFile,
    pieces: VecDeque<Piece>,
}

impl Joined {
    pub fn create(path: &Path, layout: &Layout) -> Result<Self> {
        let file = ParquetFile::create(path.into(), layout)?;
        Ok(Self { path: path.into(), file, pieces: VecDeque::new() })
    }

    pub fn append(&mut self, files: &[PathBuf], run: &Run) -> Result<()> {
        for path in files {
            run.check()?;
            let (footer, source) = (read_footer(path)?, Arc::new(Staged(path.clone())));
            for (at, group) in footer.row_groups().iter().enumerate() {
                let mut to = self.file.gap(chunks(&footer, at))?;
                for chunk in group.columns() {
                    let (from, length) = chunk.byte_range();
                    self.plan(Piece { source: source.clone(), from, to, length });
                    to += length;
                }
            }
        }
        Ok(())
    }

    /// Lengthens the last piece if `rest` follows it, and cuts what is left into more.
    fn plan(&mut self, mut rest: Piece) {
        while rest.length > 0 {
            let goes_on = |last: &&mut Piece| {
                Arc::ptr_eq(&last.source, &rest.source)
                    && (last.from + last.length, last.to + last.length) == (rest.from, rest.to)
                    && last.length < PIECE_BYTES
            };
            let Some(last) = self.pieces.back_mut().filter(goes_on) else {
                self.pieces.push_back(Piece { source: rest.source.clone(), length: 0, ..rest });
                continue;
            };
            let some = rest.length.min(PIECE_BYTES - last.length);
            last.length += some;
            (rest.from, rest.to, rest.length) =
                (rest.from + some, rest.to + some, rest.length - some);
        }
    }

    /// Copies a piece, and says whether there was one.
    pub fn copy_some(&mut self, run: &Run) -> Result<bool> {
        self.pieces.pop_front().map_or(Ok(false), |it| it.copy_into(&self.path, run).map(|()| true))
    }

    pub fn finish(self, run: &Run) -> Result<PathBuf> {
        run.parallel(self.pieces.into(), |_, piece: Piece| piece.copy_into(&self.path, run))?;
        self.file.finish()
    }
}

/// A file that is removed once it has been copied, so that the disk never holds all rows twice.
struct Staged(PathBuf);

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Some bytes of a staged file, and their place in the joined one.
struct Piece {
    source: Arc<Staged>,
    from: u64,
    to: u64,
    length: u64,
}

impl Piece {
    fn copy_into(self, path: &Path, run: &Run) -> Result<()> {
        run.check()?;
        let at = |mut file: File, place: u64| file.seek(SeekFrom::Start(place)).map(|_| file);
        let unread = |cause: io::Error| Error::io("read", &self.source.0, cause);
        let source =
            File::open(&self.source.0).and_then(|file| at(file, self.from)).map_err(unread)?;
        let capacity = READ_BYTES.min(self.length) as usize;
        let mut source = BufReader::with_capacity(capacity, source.take(self.length));
        let copied = File::options().write(true).open(path).and_then(|file| {
            let mut file = at(file, self.to)?;
            io::copy(&mut source, &mut file).inspect(|_| start_sync(&file))
        });
        match copied.map_err(|cause| write_error(path, &cause))? == self.length {
            true => Ok(()),
            false => Err(unread(io::ErrorKind::UnexpectedEof.into())),
        }
    }
}

fn read_footer(path: &Path) -> Result<ParquetMetaData> {
    let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
    ParquetMetaDataReader::new()
        .with_page_index_policy(PageIndexPolicy::Optional)
        .with_metadata_options(Some(
            ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false),
        ))
        .parse_and_finish(&file)
        .map_err(|cause| Error::io("read", path, cause))
}

/// What a footer says of each chunk of a row group.
fn chunks(footer: &ParquetMetaData, group: usize) -> Vec<ColumnCloseResult> {
    let index = footer.page_index_for_row_group(group);
    let group = footer.row_group(group);
    let chunks = group.columns().iter().enumerate().map(|(leaf, chunk)| ColumnCloseResult {
        bytes_written: chunk.compressed_size() as u64,
        rows_written: group.num_rows() as u64,
        metadata: chunk.clone(),
        bloom_filter: None,
        column_index: index.column_index(leaf).cloned(),
        offset_index: index.offset_index(leaf).cloned(),
    });
    chunks.collect()
}
