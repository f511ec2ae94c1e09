//! Joins staged files into one, by copying their column chunks without decoding them.

use std::fs::{self, File};
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::file::{ParquetFile, RowGroupWriter};
use super::layout::Layout;
use crate::base::{Error, Result, Run};

const READ_BYTES: usize = 64 << 10;

/// Writes the row groups of `files` to `path`. Each file is removed once it has been copied, so
/// the disk never holds the rows twice.
pub fn stitch(files: &[PathBuf], path: &Path, layout: &Layout, run: &Run) -> Result<()> {
    let mut whole = ParquetFile::create(path.into(), layout)?;
    for part in files {
        let source = Source(File::open(part).map_err(|cause| Error::io("read", part, cause))?);
        let footer = ParquetMetaDataReader::new()
            .with_page_index_policy(PageIndexPolicy::Optional)
            .with_metadata_options(Some(
                ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false),
            ))
            .parse_and_finish(&source.0)
            .map_err(|cause| Error::io("read", part, cause))?;
        for group in 0..footer.num_row_groups() {
            run.check()?;
            whole.row_group(|writer| copy_group(&source, &footer, group, writer))?;
        }
        drop(source);
        let _ = fs::remove_file(part);
    }
    whole.finish().map(drop)
}

fn copy_group(
    source: &Source,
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
        writer.append_column(source, close)?;
    }
    Ok(())
}

/// A file read in larger pieces than the parquet crate would ask for.
struct Source(File);

impl Length for Source {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Source {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let open = || -> io::Result<File> {
            let mut file = self.0.try_clone()?;
            file.seek(SeekFrom::Start(start))?;
            Ok(file)
        };
        Ok(BufReader::with_capacity(READ_BYTES, open()?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.0.get_bytes(start, length)
    }
}
