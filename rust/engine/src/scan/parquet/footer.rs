//! Reading a footer, and refusing one that is damaged or beyond the limits.

use std::path::Path;
use std::time::{Duration, Instant};

use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};

use super::damage::{Flaw, damaged, fenced, refusal};
use super::thrift::ThriftCursor;
use crate::base::{Error, Kind, Result};
use crate::scan::signature::Signature;
use crate::scan::{FileRef, OpenFile};

/// One read of this much from the end gets most footers whole.
pub const TAIL_BYTES: usize = 32 << 10;
const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// Fields at every level count.
const MAX_FIELDS: u64 = 100_000;
/// A struct takes one level and a list takes two.
const MAX_NESTING: usize = 32;
/// Counts of rows must be exact as doubles, in R.
const MAX_ROWS: i64 = 1 << 53;

pub const MAGIC: &[u8; 4] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8; 4] = b"PARE";

/// A footer whose counts of rows agree.
pub struct Footer {
    pub metadata: ParquetMetaData,
    /// The rows in all its row groups.
    pub rows: u64,
    /// How long the read of the file's tail took.
    pub waited: Duration,
}

impl Footer {
    pub fn read(file: &FileRef) -> Result<Self> {
        let path = file.path.as_path();
        let (bytes, waited) = footer_bytes(file)?;
        check_schema_size(&bytes, path)?;
        let options =
            ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let metadata = fenced(path, || {
            ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))
        })?;
        let rows = count_rows(&metadata).map_err(|flaw| damaged(path, flaw))?;
        Ok(Self { metadata, rows, waited })
    }

    /// The row groups that have rows.
    pub fn groups(&self) -> impl Iterator<Item = &RowGroupMetaData> {
        self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0)
    }

    /// The value stored under `key`.
    pub fn value(&self, key: &str) -> Option<&str> {
        let pairs = self.metadata.file_metadata().key_value_metadata()?;
        pairs.iter().find(|pair| pair.key == key)?.value.as_deref()
    }

    /// The writer's name for itself.
    pub fn writer(&self) -> &str {
        self.metadata.file_metadata().created_by().unwrap_or_default()
    }
}

/// The error for a file, or a column in it, that is encrypted.
pub fn encrypted(path: &Path) -> Error {
    refusal(Kind::Corrupt, path, "it is encrypted")
        .hint("keyplyr doesn't decrypt parquet. Ask for a copy that is not encrypted.")
}

/// The length that a file's end gives its footer, or 0 if it has none.
pub fn footer_length(file: &OpenFile) -> u64 {
    let mut last = [0; 8];
    let is_read = file.read_at(file.bytes().saturating_sub(8), &mut last).is_ok();
    if is_read && last.ends_with(MAGIC) { u64::from_le_bytes(last) & 0xffff_ffff } else { 0 }
}

fn footer_bytes(file: &FileRef) -> Result<(Vec<u8>, Duration)> {
    let (path, handle) = (file.path.as_path(), file.open()?);
    let read = |start: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        handle.read_at(start, &mut bytes).map(|()| bytes)
    };
    let (began, size) = (Instant::now(), file.bytes.min(TAIL_BYTES as u64));
    let mut last = if file.bytes >= 12 { read(file.bytes - size, size)? } else { Vec::new() };
    let (waited, tail) = (began.elapsed(), last.split_off(last.len().saturating_sub(8)));
    if tail.ends_with(ENCRYPTED_MAGIC) {
        return Err(encrypted(path));
    }
    let Some(length) = tail.first_chunk().filter(|_| tail.ends_with(MAGIC)) else {
        if MAGIC.starts_with(&read(0, file.bytes.min(4))?) {
            let reason = if file.bytes == 0 { "it has no bytes" } else { "it is cut short" };
            return Err(refusal(Kind::Corrupt, path, reason)
                .hint("It may still be being written, or a copy may have failed."));
        }
        let start = read(0, file.bytes.min(Signature::BYTES))?;
        return Err(Signature::mismatch(&start, path, "a parquet file"));
    };
    let length = u64::from(u32::from_le_bytes(*length));
    if length > file.bytes - 12 {
        return Err(damaged(path, "its footer claims to be longer than the file"));
    }
    if length > MAX_FOOTER_BYTES {
        let reason = format!("its footer is over the limit of {} MiB", MAX_FOOTER_BYTES >> 20);
        return Err(refusal(Kind::Limit, path, &reason)
            .hint("Write it as several files, or with larger row groups."));
    }
    match last.len().checked_sub(length as usize) {
        Some(start) => Ok((last.split_off(start), waited)),
        None => Ok((read(file.bytes - 8 - length, length)?, waited)),
    }
}

/// The crate builds the schema by recursion, and a stack that overflows can't be caught.
fn check_schema_size(footer: &[u8], path: &Path) -> Result<()> {
    let (fields, depth) = schema_size(ThriftCursor(footer))
        .ok_or_else(|| damaged(path, "its schema can't be parsed"))?;
    if fields > MAX_FIELDS {
        let reason = format!("it has more columns than the limit of {MAX_FIELDS}");
        return Err(refusal(Kind::Limit, path, &reason));
    }
    if depth > MAX_NESTING {
        let reason = format!("a column is nested deeper than the limit of {MAX_NESTING} levels");
        return Err(refusal(Kind::Limit, path, &reason));
    }
    Ok(())
}

/// The number of fields under the root, and the most groups around any of them.
fn schema_size(mut cursor: ThriftCursor) -> Option<(u64, usize)> {
    const SCHEMA: i64 = 2;
    const CHILDREN: i64 = 5;
    let mut field = cursor.field(0)??;
    while field.id != SCHEMA {
        cursor.skip(field)?;
        field = cursor.field(field.id)??;
    }
    let (elements, _) = cursor.list()?;
    // For each group that is open, the children still to come.
    let mut open: Vec<usize> = Vec::new();
    let mut deepest = 0;
    for _ in 0..elements.min(MAX_FIELDS + 2) {
        let mut children = 0;
        cursor.fields(|cursor, field| match field.id {
            CHILDREN => cursor.count(field).map(|count| children = count),
            _ => cursor.skip(field),
        })?;
        deepest = deepest.max(open.len());
        if let Some(left) = open.last_mut() {
            *left -= 1;
        }
        open.push(children);
        while open.pop_if(|left| *left == 0).is_some() {}
    }
    Some((elements.saturating_sub(1), deepest.saturating_sub(1)))
}

/// A query may use no column at all, so the counts are checked against each other here.
fn count_rows(metadata: &ParquetMetaData) -> std::result::Result<u64, Flaw> {
    const FLAW: Flaw = "its footer's counts of rows disagree";
    let mut total = 0;
    for group in metadata.row_groups() {
        let rows = group.num_rows();
        let agrees =
            group.columns().iter().all(|chunk| match chunk.column_descr().max_rep_level() {
                0 => chunk.num_values() == rows,
                _ => chunk.num_values() >= rows,
            });
        if !agrees || !(0..=MAX_ROWS - total).contains(&rows) {
            return Err(FLAW);
        }
        total += rows;
    }
    // Some writers leave the file's own count at zero.
    let stated = metadata.file_metadata().num_rows();
    if stated == total || stated == 0 { Ok(total as u64) } else { Err(FLAW) }
}
