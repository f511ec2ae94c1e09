//! Walking the pages of a column chunk. Every size is checked before anything is allocated by it,
//! and a page that is passed over costs only its header.

mod delta;
mod header;
mod large;
mod snappy;
mod unpacker;

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Type as Physical};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescPtr;

pub use header::{PageHeader, PageKind};
pub use large::Body;
use unpacker::Unpacker;

use super::ahead::ReadAhead;
use super::chunk::{ColumnChunk, WINDOW_BYTES};
use super::damage::{Flaw, damaged, fenced};
use super::footer::encrypted;
use super::handles::TableFile;
use crate::base::{Error, Kind, Result};

const USUAL_HEADER_BYTES: usize = 512;
/// A header may hold a page's least and greatest values.
const MAX_HEADER_BYTES: usize = 64 << 20;
/// A page up to this size is read on its header's word alone.
const TRUSTED_BYTES: usize = 16 << 20;

/// The pages of one column chunk.
pub struct PageWalker {
    input: TableFile,
    file: ReadAhead,
    column: ColumnDescPtr,
    chunk: ColumnChunk,
    /// Where the next header starts.
    next: u64,
    /// The values that the footer promises in the pages from there on.
    left: u64,
    /// The bytes last read, and where they start.
    window: (u64, Bytes),
    unpacker: Option<Unpacker>,
}

impl PageWalker {
    pub fn new(input: &TableFile, column: &ColumnDescPtr, chunk: &ColumnChunk) -> Self {
        Self {
            input: input.clone(),
            file: ReadAhead::new(input, &chunk.bytes),
            column: column.clone(),
            chunk: chunk.clone(),
            next: chunk.bytes.start,
            left: chunk.values,
            window: (0, Bytes::new()),
            unpacker: None,
        }
    }

    /// The same, for a reader that means to go through the first `share` of the rows.
    pub fn expecting(mut self, share: f64) -> Self {
        self.file.expect(self.chunk.likely_bytes(share));
        self
    }

    /// Frees what only more pages would need: a merge may keep a reader on its last for long.
    pub fn release(&mut self) {
        self.file.release();
        (self.window, self.unpacker) = ((0, Bytes::new()), None);
    }

    /// The error for a flaw in this chunk.
    #[cold]
    pub fn flaw(&self, flaw: Flaw) -> Error {
        damaged(self.input.path(), format!("in column `{}`, {flaw}", self.column.path().string()))
    }

    /// Moves to the next dictionary or page with values. `None` comes only once the pages have
    /// held just as many values as the footer says.
    pub fn next_header(&mut self) -> Result<Option<PageHeader>> {
        while self.left > 0 {
            if self.next >= self.chunk.bytes.end {
                return Err(self.flaw("there are fewer values than the footer says"));
            }
            let Some(header) = self.parse_header()? else { return Err(self.bad_header()) };
            self.next = header.end();
            if self.next > self.chunk.bytes.end {
                return Err(self.flaw("a page runs past the end of the column"));
            }
            if header.holds == PageKind::Dictionary {
                return Ok(Some(header));
            }
            if header.values == 0 {
                continue;
            }
            let left = self.left.checked_sub(header.values as u64);
            if left.is_none() || left == Some(0) && self.more_values_follow()? {
                return Err(self.flaw("there are more values than the footer says"));
            }
            self.left = left.unwrap_or(0);
            return Ok(Some(header));
        }
        Ok(None)
    }

    /// Reads, verifies and decompresses a page of this chunk.
    pub fn load(&mut self, header: &PageHeader) -> Result<Page> {
        self.check_size(header)?;
        let whole = header.length + header.compressed;
        let mut head =
            self.bytes(header.start, whole, WINDOW_BYTES.max(whole + USUAL_HEADER_BYTES))?;
        let body = head.split_off(header.length);
        if whole > WINDOW_BYTES {
            // The page's own bytes are not needed again, but the next header is.
            let (start, window) = &self.window;
            let rest = &window[(header.end() - start) as usize..];
            self.window = (header.end(), Bytes::copy_from_slice(rest));
        }
        let mut page = fenced(self.input.path(), || {
            let unpacker = match &mut self.unpacker {
                Some(unpacker) => unpacker,
                none => none.insert(Unpacker::new(&self.column, self.chunk.codec)?),
            };
            unpacker.unpack(head, body, header.uncompressed)
        })?;
        if !delta::counts_fit(&page, &self.column) {
            return Err(self.flaw("a page's lengths can't be parsed"));
        }
        delta::mend_wide_differences(&mut page, &self.column);
        Ok(page)
    }

    /// For each row of a data page, the tag of its missing value or 0. Most pages have none.
    pub fn tags(&mut self, header: &PageHeader) -> Result<Vec<u8>> {
        /// Snappy shrinks nothing by more than this.
        const MOST_RATIO: usize = 22;
        let Some((at, length)) = header.tags else { return Ok(Vec::new()) };
        let field = self.bytes(header.start + at as u64, length, length)?;
        let tags = field.split_first_chunk().and_then(|(checksum, packed)| {
            let mut tags = vec![0; header.values.min(length * MOST_RATIO)];
            let count = snap::raw::Decoder::new().decompress(packed, &mut tags).ok()?;
            (count == header.values && crc32fast::hash(&tags).to_le_bytes() == *checksum)
                .then_some(tags)
        });
        tags.ok_or_else(|| self.flaw("the tags of missing values can't be parsed"))
    }

    fn check_size(&self, header: &PageHeader) -> Result<()> {
        let packed = self.chunk.codec != CompressionCodec::UNCOMPRESSED;
        let size = if packed { header.uncompressed } else { header.compressed };
        let least_bits = match self.column.physical_type() {
            Physical::BOOLEAN => 1,
            Physical::FIXED_LEN_BYTE_ARRAY => 8 * self.column.type_length().max(1) as usize,
            _ => 32,
        };
        if header.holds == PageKind::Dictionary && header.values > size * 8 / least_bits + 1 {
            return Err(self.flaw("the dictionary is too short for its values"));
        }
        let needed = header.compressed + if packed { size } else { 0 };
        if needed <= TRUSTED_BYTES {
            return Ok(());
        }
        if packed && size as u64 > self.chunk.uncompressed {
            return Err(self.flaw("a page claims to be larger than the whole column"));
        }
        // The crate would abort the process if the system refused it the memory.
        let memory = self.input.run().settings.memory;
        if needed > memory || Vec::<u8>::new().try_reserve_exact(needed).is_err() {
            let (path, name) = (self.input.path(), self.column.path().string());
            let message = format!(
                "Column `{name}` of '{}' has a page that takes {} MiB of memory to read.",
                path.display(),
                needed.div_ceil(1 << 20)
            );
            return Err(Error::new(Kind::Memory, message)
                .hint(
                    "Raise `options(keyplyr.memory = )`, or leave the column out with `select()`.",
                )
                .hint("Or write the file again with smaller row groups.")
                .file(path));
        }
        Ok(())
    }

    /// What follows the last value may be padding, or the chunk's own metadata.
    fn more_values_follow(&mut self) -> Result<bool> {
        if self.next == self.chunk.bytes.end {
            return Ok(false);
        }
        Ok(self.parse_header()?.is_some_and(|next| next.holds == PageKind::Data && next.values > 0))
    }

    fn parse_header(&mut self) -> Result<Option<PageHeader>> {
        let (start, window) = &self.window;
        let known = self.next.checked_sub(*start).and_then(|at| window.get(at as usize..));
        if let Some(header) = known.and_then(|bytes| PageHeader::parse(bytes, self.next)) {
            return Ok(Some(header));
        }
        let most = (self.chunk.bytes.end - self.next).min(MAX_HEADER_BYTES as u64) as usize;
        let mut length = if most <= WINDOW_BYTES { most } else { USUAL_HEADER_BYTES };
        loop {
            let header = PageHeader::parse(&self.bytes(self.next, length, length)?, self.next);
            if header.is_some() || length == most {
                return Ok(header);
            }
            length = most.min(length * 16);
        }
    }

    /// An encrypted header is preceded by its length, and takes at least a nonce and a tag.
    #[cold]
    fn bad_header(&mut self) -> Error {
        let room = self.chunk.bytes.end - self.next;
        if self.next == self.chunk.bytes.start
            && room > 4
            && let Ok([length, 0..4, 0, 0]) = self.bytes(self.next, 4, 4).as_deref()
            && (29..room).contains(&u64::from(*length))
        {
            return encrypted(self.input.path());
        }
        self.flaw("a page's header can't be parsed")
    }

    /// `length` bytes of the chunk. If the file must be read, up to `ahead` bytes are.
    fn bytes(&mut self, start: u64, length: usize, ahead: usize) -> Result<Bytes> {
        let (from, window) = &self.window;
        if start < *from || start + length as u64 > from + window.len() as u64 {
            let ahead = (self.chunk.bytes.end - start).min(ahead as u64) as usize;
            self.window = (start, self.file.read(start, ahead.max(length))?);
        }
        let at = (start - self.window.0) as usize;
        Ok(self.window.1.slice(at..at + length))
    }
}
