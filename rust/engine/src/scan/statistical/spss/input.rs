//! The stream of codes in a compressed file, from any place. A `.zsav` holds it in blocks of zlib.

use std::sync::Arc;

use flate2::{Decompress, FlushDecompress, Status};

use crate::base::Result;
use crate::scan::statistical::cursor::Cursor;
use crate::scan::statistical::dictionary::BLOCK_BYTES;

/// Eight codes, and the most cells that can follow them.
pub const GROUP_BYTES: usize = 72;
/// Deflate shrinks nothing by more than this.
const MOST_RATIO: u64 = 1032;

#[derive(Clone, Copy)]
struct ZlibBlock {
    /// Where it starts in the stream and in the file, and its size in each.
    start: u64,
    stored_at: u64,
    bytes: u64,
    stored_bytes: u64,
}

/// Where the stream is.
#[derive(Clone)]
pub struct Layout {
    /// Where it starts in a file that has no `blocks`.
    start: u64,
    pub bytes: u64,
    blocks: Arc<[ZlibBlock]>,
}

impl Layout {
    /// The stream that follows the dictionary. Blocks are listed at the end of the file.
    pub fn read(cursor: &mut Cursor, is_zlib: bool) -> Result<Self> {
        if !is_zlib {
            return Ok(Self { start: cursor.at, bytes: cursor.left(), blocks: Arc::new([]) });
        }
        cursor.skip(8)?;
        let (list_at, mut stored_at) = (cursor.number(8)?, cursor.at + 8);
        let (mut blocks, mut start) = (Vec::new(), 0);
        cursor.at = list_at;
        cursor.skip(20)?;
        for _ in 0..cursor.number(4)? {
            cursor.skip(16)?;
            let (bytes, stored_bytes) = (cursor.number(4)?, cursor.number(4)?);
            if bytes > stored_bytes * MOST_RATIO || stored_bytes == 0 {
                return Err(cursor.damaged("a block claims a size that it can't have"));
            }
            blocks.push(ZlibBlock { start, stored_at, bytes, stored_bytes });
            (start, stored_at) = (start + bytes, stored_at + stored_bytes);
        }
        if stored_at != list_at {
            return Err(cursor.damaged("its blocks are not all listed"));
        }
        Ok(Self { start: 0, bytes: start, blocks: blocks.into() })
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Reading is quickest from a multiple of this.
    pub fn stride(&self) -> u64 {
        self.blocks.first().map_or(1, |block| block.bytes.max(1))
    }
}

/// A reading of the stream.
pub struct Input {
    pub cursor: Cursor,
    layout: Layout,
    /// The block that is being inflated.
    block: usize,
    inflater: Option<Decompress>,
    /// It has room for a whole group past `end`.
    buffer: Vec<u8>,
    /// Where the buffer starts in the stream, and the bytes in it that are still to be used.
    start: u64,
    at: usize,
    end: usize,
}

impl Input {
    pub fn new(mut cursor: Cursor, layout: &Layout, at: u64) -> Result<Self> {
        let block = layout.blocks.partition_point(|it| it.start + it.bytes <= at);
        let start = layout.blocks.get(block).map_or(at, |it| it.start);
        cursor.at = layout.start + at;
        let buffer =
            vec![0; (layout.bytes - start).min(BLOCK_BYTES as u64) as usize + 2 * GROUP_BYTES];
        let mut input = Self {
            cursor,
            layout: layout.clone(),
            block,
            inflater: None,
            buffer,
            start,
            at: 0,
            end: 0,
        };
        while input.start + (input.end as u64) < at {
            input.at = input.end;
            input.refill()?;
        }
        input.at = (at - input.start) as usize;
        Ok(input)
    }

    /// The place in the stream.
    pub fn position(&self) -> u64 {
        self.start + self.at as u64
    }

    /// The next eight codes and what follows them, unless the stream has no more.
    #[inline]
    pub fn group(&mut self) -> Result<Option<&[u8; GROUP_BYTES]>> {
        if self.at + GROUP_BYTES > self.end {
            self.refill()?;
        }
        Ok(self.buffer[self.at..].first_chunk().filter(|_| self.at + 8 <= self.end))
    }

    /// Moves past a group of this size.
    #[inline]
    pub fn advance(&mut self, bytes: usize) -> Result<()> {
        self.at += bytes;
        if self.at <= self.end { Ok(()) } else { Err(self.cursor.cut_short()) }
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        self.buffer.copy_within(self.at..self.end, 0);
        (self.start, self.end, self.at) = (self.position(), self.end - self.at, 0);
        let full =
            (self.layout.bytes - self.start).min((self.buffer.len() - GROUP_BYTES) as u64) as usize;
        if self.layout.blocks.is_empty() && self.end < full {
            self.cursor.fill(&mut self.buffer[self.end..full])?;
            self.end = full;
        }
        // The last block is read to its checksum, for which the buffer has room to spare.
        let is_last = self.start + full as u64 == self.layout.bytes;
        while (self.end < full || is_last) && self.block < self.layout.blocks.len() {
            self.inflate(full + usize::from(is_last))?;
        }
        Ok(())
    }

    /// Inflates some of a block into the buffer, up to `full`.
    fn inflate(&mut self, full: usize) -> Result<()> {
        let block = self.layout.blocks[self.block];
        let inflater = self.inflater.get_or_insert_with(|| Decompress::new(true));
        let before = (inflater.total_in(), inflater.total_out());
        self.cursor.at = block.stored_at + before.0;
        let stored = self.cursor.bytes((block.stored_bytes - before.0).min(64 << 10))?;
        let status =
            inflater.decompress(stored, &mut self.buffer[self.end..full], FlushDecompress::None);
        let after = (inflater.total_in(), inflater.total_out());
        self.end += (after.1 - before.1) as usize;
        match status {
            Ok(Status::StreamEnd) if after.1 == block.bytes => {
                (self.block, self.inflater) = (self.block + 1, None)
            }
            Ok(Status::Ok) if after != before && after.1 <= block.bytes => {}
            _ => return Err(self.cursor.damaged("a block can't be decompressed")),
        }
        Ok(())
    }
}
