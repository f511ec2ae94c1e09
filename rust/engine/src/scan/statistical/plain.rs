//! Rows that lie end to end, with no compression.

use std::sync::Arc;

use super::cursor::{Cursor, Order};
use super::dictionary::{BLOCK_BYTES, Blocks, Body, Opening};
use crate::base::{Result, Run};
use crate::scan::FileRef;

pub struct PlainRows {
    file: FileRef,
    start: u64,
    row_bytes: u64,
    rows: u64,
    part_rows: u64,
    /// Refuses a block that is not all rows.
    pub check: fn(&[u8], &Cursor) -> Result<()>,
}

impl PlainRows {
    /// The rows that start at `cursor`, which moves past them.
    pub fn new(
        cursor: &mut Cursor,
        row_bytes: usize,
        rows: u64,
        opening: &Opening,
    ) -> Result<Self> {
        let (start, row_bytes) = (cursor.at, row_bytes as u64);
        cursor.skip(rows.saturating_mul(row_bytes))?;
        Ok(Self {
            file: opening.file.clone(),
            start,
            row_bytes,
            rows: if row_bytes == 0 { 0 } else { rows },
            part_rows: (opening.part_bytes / row_bytes.max(1)).max(1),
            check: |_, _| Ok(()),
        })
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }
}

impl Body for PlainRows {
    fn parts(&self) -> usize {
        self.rows.div_ceil(self.part_rows) as usize
    }

    fn open(self: Arc<Self>, part: usize, _: &Arc<Run>) -> Result<Blocks> {
        let first = part as u64 * self.part_rows;
        let mut left = self.part_rows.min(self.rows - first);
        let mut cursor =
            Cursor::new(&self.file, Order::Little, self.start + first * self.row_bytes)?;
        Ok(Box::new(move |block| {
            let rows = (BLOCK_BYTES as u64 / self.row_bytes).max(1).min(left);
            left -= rows;
            cursor.read_into((rows * self.row_bytes) as usize, block)?;
            (self.check)(block, &cursor).map(|()| rows > 0)
        }))
    }
}
