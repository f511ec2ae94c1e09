//! Rows in key order, cut so that no key is in two stretches.

use std::sync::Arc;

use arrow_array::Int64Array;

use crate::base::{Batch, Result, Run};
use crate::order::{KeyedBatch, KeyedStream};
use crate::store::{KeptRows, Store};

/// A larger block would be slow to search, and to interrupt.
const MOST_BLOCK_BYTES: usize = 64 << 20;

/// How many rows a walk may work on at once.
#[derive(Clone, Copy)]
pub struct Room {
    bytes: usize,
    row_bytes: usize,
}

impl Room {
    /// For work that takes `row_bytes` for each row, beside the row.
    pub fn new(run: &Run, row_bytes: usize) -> Self {
        Self { bytes: (run.working_bytes() / 2).min(MOST_BLOCK_BYTES), row_bytes }
    }

    /// The rows that fit, if they have no columns.
    pub fn rows(self) -> usize {
        (self.bytes / self.row_bytes).max(1)
    }

    fn weight(self, batch: &Batch) -> usize {
        batch.footprint() + batch.rows * self.row_bytes
    }

    /// The next batches as one, until they fill the room.
    pub fn fill(self, mut next: impl FnMut() -> Result<Option<Batch>>) -> Result<Option<Batch>> {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes <= self.bytes {
            let Some(batch) = next()? else { break };
            bytes += self.weight(&batch);
            batches.push(batch);
        }
        (!batches.is_empty()).then(|| Batch::concat(&batches)).transpose()
    }
}

/// All the rows of some keys.
pub enum Stretch {
    /// The rows, and where each key starts and the last ends.
    Short(Batch, Vec<u32>),
    /// One key, in blocks that each fill the room.
    Long(KeptRows),
}

pub struct WholeKeys {
    input: KeyedStream,
    /// Rows that have been read and not given out, and those of them that start a key.
    rest: Option<(Batch, Vec<u32>)>,
    room: Room,
    run: Arc<Run>,
}

impl WholeKeys {
    pub fn new(input: KeyedStream, room: Room, run: &Arc<Run>) -> Self {
        Self { input: Box::new(input.fuse()), rest: None, room, run: run.clone() }
    }

    /// Reads on to the end, where the check of the rows' order may yet fail.
    pub fn drain(&mut self) -> Result<()> {
        self.input.try_for_each(|rows| rows.map(drop))
    }

    fn next_rows(&mut self) -> Result<Option<(Batch, Vec<u32>)>> {
        match self.rest.take() {
            None => Ok(self.input.next().transpose()?.map(|it| (it.batch, it.marks.starts))),
            rest => Ok(rest),
        }
    }

    pub fn next(&mut self) -> Result<Option<Stretch>> {
        let (mut open, mut bytes, mut edges) = (Vec::<Batch>::new(), 0, vec![0]);
        let (mut long, store) = (KeptRows::default(), Store::new(&self.run));
        while let Some((batch, starts)) = self.next_rows()? {
            let end = if long.rows > 0 { starts.first() } else { starts.last() };
            if let Some(&end) = end.filter(|&&end| end > 0 || long.rows > 0 || !open.is_empty()) {
                let (own, later) = starts.split_at(starts.partition_point(|&start| start < end));
                let before: u32 = open.iter().map(|it| it.rows as u32).sum();
                edges.extend(own.iter().map(|start| before + start).filter(|&edge| edge > 0));
                let later = later.iter().map(|start| start - end).collect();
                self.rest = Some((batch.slice(end as usize..batch.rows), later));
                open.push(batch.slice(0..end as usize));
                break;
            }
            bytes += self.room.weight(&batch);
            open.push(batch);
            if bytes > self.room.bytes && open.len() > 1 {
                long.push(&Batch::concat(&std::mem::take(&mut open))?, &store)?;
                bytes = 0;
            }
        }
        if !open.is_empty() {
            let rows = Batch::concat(&open)?;
            if long.rows == 0 {
                edges.push(rows.rows as u32);
                return Ok(Some(Stretch::Short(rows, edges)));
            }
            long.push(&rows, &store)?;
        }
        Ok((long.rows > 0).then_some(Stretch::Long(long)))
    }
}

/// The same rows with a last column that counts them.
pub fn with_places(rows: KeyedStream) -> KeyedStream {
    let mut count = 0;
    Box::new(rows.map(move |keyed| {
        let KeyedBatch { mut batch, marks } = keyed?;
        let places = count..count + batch.rows as i64;
        count = places.end;
        batch.columns.push(Arc::new(Int64Array::from_iter_values(places)));
        Ok(KeyedBatch { batch, marks })
    }))
}
