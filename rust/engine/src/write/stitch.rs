//! Joins staged files into one, by copying their column chunks without decoding them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::file::{ParquetFile, RowGroupWriter};
use super::layout::Layout;
use super::part::{PartWriter, each_part, write_parts};
use crate::base::{Error, Part, Result, Run, locked};

/// On a network drive every read waits for a round trip.
const READ_BYTES: usize = 1 << 20;

/// As [`write_parts`], but gives the files of several parts as one. Parts are joined as soon as
/// their turn comes, so that copying, and the disk's own work, go on while later parts are made.
pub fn write_joined(
    parts: Vec<Part>,
    layout: &Layout,
    parent: &Path,
    run: &Arc<Run>,
) -> Result<Vec<PathBuf>> {
    if parts.len() <= 1 {
        return Ok(write_parts(parts, layout, parent, run)?.concat());
    }
    // Another attempt makes the file afresh.
    let whole = ParquetFile::create(parent.join(".joined"), layout)?;
    let layout = Layout { is_draft: true, ..layout.clone() };
    let (joined, finished) = (Mutex::new((whole, 0)), Mutex::new(HashMap::new()));
    let finished = || locked(&finished);
    let catch_up = |(whole, next): &mut (ParquetFile, usize)| -> Result<()> {
        // The closure lets go of the lock before the copying starts.
        let take = |part: usize| finished().remove(&part);
        while let Some::<Vec<PathBuf>>(files) = take(*next) {
            append(&files, whole, run)?;
            *next += 1;
        }
        Ok(())
    };
    each_part(parts, parent, run, |at, rows, folder| {
        let files = PartWriter::new(&layout, folder, at.to_string(), run).write_all(rows)?;
        finished().insert(at, files);
        joined.try_lock().map_or(Ok(()), |mut joined| catch_up(&mut joined))
    })?;
    let mut joined = joined.into_inner().unwrap_or_else(PoisonError::into_inner);
    catch_up(&mut joined)?;
    Ok(vec![joined.0.finish()?])
}

/// Writes the row groups of `files` to `path`.
pub fn stitch(files: &[PathBuf], path: &Path, layout: &Layout, run: &Run) -> Result<()> {
    let mut whole = ParquetFile::create(path.into(), layout)?;
    append(files, &mut whole, run)?;
    whole.finish().map(drop)
}

/// Each file is removed once it has been copied, so the disk never holds the rows twice.
fn append(files: &[PathBuf], whole: &mut ParquetFile, run: &Run) -> Result<()> {
    for part in files {
        let source = File::open(part).map_err(|cause| Error::io("read", part, cause))?;
        let footer = ParquetMetaDataReader::new()
            .with_page_index_policy(PageIndexPolicy::Optional)
            .with_metadata_options(Some(
                ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false),
            ))
            .parse_and_finish(&source)
            .map_err(|cause| Error::io("read", part, cause))?;
        for group in 0..footer.num_row_groups() {
            run.check()?;
            whole.row_group(|writer| copy_group(&source, &footer, group, writer))?;
        }
        drop(source);
        let _ = fs::remove_file(part);
    }
    Ok(())
}

fn copy_group(
    file: &File,
    footer: &ParquetMetaData,
    group: usize,
    writer: &mut RowGroupWriter,
) -> ParquetResult<()> {
    let index = footer.page_index_for_row_group(group);
    let group = footer.row_group(group);
    for (leaf, chunk) in group.columns().iter().enumerate() {
        let close = ColumnCloseResult {
            bytes_written: chunk.compressed_size() as u64,
            rows_written: group.num_rows() as u64,
            metadata: chunk.clone(),
            bloom_filter: None,
            column_index: index.column_index(leaf).cloned(),
            offset_index: index.offset_index(leaf).cloned(),
        };
        let capacity = READ_BYTES.min(chunk.compressed_size() as usize);
        writer.append_column(&BufferedFile { file, capacity }, close)?;
    }
    Ok(())
}

/// A file read in larger pieces than the parquet crate would ask for.
struct BufferedFile<'a> {
    file: &'a File,
    capacity: usize,
}

impl Length for BufferedFile<'_> {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for BufferedFile<'_> {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let open = || -> io::Result<File> {
            let mut file = self.file.try_clone()?;
            file.seek(SeekFrom::Start(start))?;
            Ok(file)
        };
        Ok(BufReader::with_capacity(self.capacity, open()?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.file.get_bytes(start, length)
    }
}
