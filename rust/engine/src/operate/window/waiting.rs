//! Rows that wait for their values, with their marks.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::UInt32Array;

use crate::base::{Batch, Result, Run};
use crate::order::{KeyedBatch, Marks};
use crate::store::{Spool, Store, Stored};
use crate::types::raw_values;

/// A kernel that keeps up with its rows has no more batches waiting than this.
const FREE_BATCHES: usize = 2;

/// Batches, first in, first out. A long queue is inside one key, so it has few starts, but it may
/// have a tie for every row. Those are stored as the rows are.
pub struct WaitingRows {
    rows: Spool,
    marks: VecDeque<(Marks, Option<Stored>)>,
    stored_ties: Store,
}

impl WaitingRows {
    pub fn new(run: &Arc<Run>) -> Self {
        Self { rows: Spool::new(run), marks: VecDeque::new(), stored_ties: Store::new(run) }
    }

    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn push(&mut self, KeyedBatch { batch, mut marks }: KeyedBatch) -> Result<()> {
        let mut stored = None;
        if self.marks.len() >= FREE_BATCHES {
            let (count, ties) = (marks.ties.len(), std::mem::take(&mut marks.ties));
            let ties = Batch::new(vec![Arc::new(UInt32Array::from(ties))], count);
            stored = (count > 0).then(|| self.stored_ties.put(&ties)).transpose()?;
        }
        self.marks.push_back((marks, stored));
        self.rows.push(batch)
    }

    /// Takes the first batch, if it has no more rows than this.
    pub fn pop_within(&mut self, rows: usize) -> Result<Option<KeyedBatch>> {
        let is_ready = self.marks.front().is_some_and(|(marks, _)| marks.rows <= rows);
        let Some((mut marks, stored)) = is_ready.then(|| self.marks.pop_front()).flatten() else {
            return Ok(None);
        };
        if let Some(stored) = stored {
            marks.ties = raw_values(&stored.load()?.columns[0]).to_vec();
        }
        Ok(self.rows.pop(usize::MAX)?.map(|batch| KeyedBatch { batch, marks }))
    }
}
