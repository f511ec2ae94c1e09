//! Putting the columns of a row group together as batches of a bounded size.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::decode::Decoder;
use super::handles::TableFile;
use super::schema::{ColumnStorage, conform};
use crate::base::{Batch, Error, Reservation, Result, Run, Stream, stream_from};
use crate::scan::hive::repeated;
use crate::types::Column;

/// A batch is at most about twice this: once for its fixed part, and once for long values.
const BATCH_BYTES: usize = 2 << 20;
const MIN_BATCH_BYTES: usize = 64 << 10;

/// The size of a stream's batches.
#[derive(Clone, Copy)]
pub struct Limits {
    pub rows: usize,
    /// For each column whose values vary in width.
    pub bytes: usize,
}

impl Limits {
    pub fn new<'a>(types: impl Iterator<Item = &'a DataType>, rows: usize, run: &Run) -> Self {
        let bytes = (run.working_bytes() / 4).clamp(MIN_BATCH_BYTES, BATCH_BYTES);
        let (mut width, mut varying) = (0, 0);
        for data in types {
            width += match data {
                DataType::Boolean => 1,
                DataType::FixedSizeBinary(width) => *width as usize,
                _ => data.primitive_width().unwrap_or_else(|| {
                    varying += 1;
                    16
                }),
            };
        }
        // Few rows of thousands of columns would cost more in overhead than they save.
        let fit = (bytes / width.max(1)).max((4 * bytes / width.max(1)).min(256));
        Self { rows: rows.min(fit).max(1), bytes: bytes / varying.max(1) }
    }

    /// The limits for one column alone, in blocks of about `bytes`.
    pub fn for_blocks(self, bytes: usize) -> Self {
        Self { rows: (bytes / 16).min(1 << 14).max(self.rows), bytes: bytes.min(BATCH_BYTES) / 2 }
    }
}

/// Where a column's values come from.
pub enum ColumnInput {
    /// One value, repeated.
    Constant(ArrayRef),
    Decoded(Box<dyn Decoder>, Arc<ColumnStorage>),
    /// In the column's own storage, or as a dictionary of it.
    Coded(Box<dyn Decoder>),
    /// Batches of this column alone.
    Staged(Stream),
}

struct ColumnQueue {
    column: Column,
    supply: ColumnInput,
    /// Rows that are ready, of which the first `used` have been given out.
    ready: Option<ArrayRef>,
    used: usize,
}

impl ColumnQueue {
    /// Makes some rows ready. Gives how many of them, up to `rows`, fit in `bytes`.
    fn prepare(&mut self, rows: usize, bytes: usize, input: &TableFile) -> Result<usize> {
        let ready = match (&mut self.ready, &mut self.supply) {
            (Some(ready), _) => ready,
            (none, ColumnInput::Constant(value)) => none.insert(repeated(value, rows)?),
            (none, ColumnInput::Decoded(decoder, stored)) => {
                none.insert(conform(decoder.next(rows)?, stored, &self.column, input.path())?)
            }
            (none, ColumnInput::Coded(decoder)) => none.insert(decoder.next(rows)?),
            (none, ColumnInput::Staged(batches)) => {
                let batch =
                    batches.next().ok_or_else(|| Error::internal("a column ended early"))?;
                none.insert(batch?.columns.remove(0))
            }
        };
        let rows = rows.min(ready.len() - self.used);
        let views = match ready.data_type() {
            DataType::Utf8View if !ready.as_string_view().data_buffers().is_empty() => {
                ready.as_string_view().views()
            }
            DataType::BinaryView if !ready.as_binary_view().data_buffers().is_empty() => {
                ready.as_binary_view().views()
            }
            _ => return Ok(rows),
        };
        // A dictionary holds a value once, but whatever copies the batch pays for every row.
        let mut total = 0;
        let over = views[self.used..self.used + rows].iter().position(|&view| {
            total += view as u32 as usize;
            total > bytes + 12 * rows
        });
        Ok(over.unwrap_or(rows).max(1))
    }

    fn take(&mut self, rows: usize) -> ArrayRef {
        let ready = self.ready.take().expect("rows are prepared before they are taken");
        let taken = if rows == ready.len() { ready.clone() } else { ready.slice(self.used, rows) };
        match self.supply {
            ColumnInput::Constant(_) => self.ready = Some(ready),
            _ if self.used + rows == ready.len() => self.used = 0,
            _ => (self.ready, self.used) = (Some(ready), self.used + rows),
        }
        taken
    }
}

/// The stream of the `rows` rows that each supply holds, which keeps `reserved` until it ends.
pub fn batches(
    columns: Vec<(Column, ColumnInput)>,
    mut rows: usize,
    limits: Limits,
    input: TableFile,
    mut reserved: Option<Reservation>,
) -> Stream {
    let queue = |(column, supply)| ColumnQueue { column, supply, ready: None, used: 0 };
    let mut queues: Vec<_> = columns.into_iter().map(queue).collect();
    stream_from(move || {
        if rows == 0 {
            return Ok(None);
        }
        input.run().check()?;
        let most = rows.min(limits.rows);
        let mut count = most;
        for queue in &mut queues {
            count = count.min(queue.prepare(most, limits.bytes, &input)?);
        }
        let batch = Batch::new(queues.iter_mut().map(|queue| queue.take(count)).collect(), count);
        rows -= count;
        if rows == 0 {
            // A merge may keep a spent stream for long.
            queues.clear();
            reserved.take();
        }
        Ok(Some(batch))
    })
}
