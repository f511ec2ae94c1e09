//! The values that a kernel has given, waiting to join their rows.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt32Array, UInt64Array};

use crate::base::{Batch, Result, Run, concat_arrays};
use crate::store::Store;
use crate::types::raw_values;

/// A kernel that keeps up with its rows has fewer chunks waiting than this.
const FREE_CHUNKS: usize = 8;

/// Values, each for one row or for the number of rows beside it.
struct Repeated {
    values: ArrayRef,
    repeats: Option<VecDeque<usize>>,
}

type Deferred = Box<dyn FnOnce() -> Result<Repeated> + Send>;

enum QueuedValues {
    Ready(Repeated),
    /// Values that are made, or read back, when their turn comes.
    Deferred(Deferred),
}

/// A queue of values. Repeats are expanded only as they leave, so one value can stand for all
/// the rows of a key of any length. A long queue is stored, and so may spill.
pub struct ValueQueue {
    chunks: VecDeque<QueuedValues>,
    rows: usize,
    /// For values alone, and for those with repeats.
    stores: [Store; 2],
}

impl ValueQueue {
    /// An empty queue.
    pub fn new(run: &Arc<Run>) -> Self {
        Self { chunks: VecDeque::new(), rows: 0, stores: [Store::new(run), Store::new(run)] }
    }

    /// The number of rows that have a value here.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds a value for each of the next rows.
    pub fn push(&mut self, values: ArrayRef) -> Result<()> {
        self.add(values.len(), Repeated { values, repeats: None })
    }

    /// Adds each value for the number of rows beside it.
    pub fn push_repeated(&mut self, values: ArrayRef, repeats: Vec<usize>) -> Result<()> {
        if repeats.iter().all(|&rows| rows == 1) {
            return self.push(values);
        }
        self.add(repeats.iter().sum(), Repeated { values, repeats: Some(repeats.into()) })
    }

    /// Adds a value for each of the next `rows` rows, to be made when they are wanted.
    pub fn defer(&mut self, rows: usize, make: impl FnOnce() -> Result<ArrayRef> + Send + 'static) {
        self.rows += rows;
        let make = move || Ok(Repeated { values: make()?, repeats: None });
        self.chunks.push_back(QueuedValues::Deferred(Box::new(make)));
    }

    fn add(&mut self, rows: usize, chunk: Repeated) -> Result<()> {
        self.rows += rows;
        if rows > 0 {
            let is_free = self.chunks.len() < FREE_CHUNKS;
            let chunk = if is_free {
                QueuedValues::Ready(chunk)
            } else {
                QueuedValues::Deferred(self.store(chunk)?)
            };
            self.chunks.push_back(chunk);
        }
        Ok(())
    }

    fn store(&self, Repeated { values, repeats }: Repeated) -> Result<Deferred> {
        let mut batch = Batch::new(vec![values.clone()], values.len());
        if let Some(repeats) = repeats {
            let counts = repeats.into_iter().map(|it| it as u64);
            batch.columns.push(Arc::new(UInt64Array::from_iter_values(counts)));
        }
        let stored = self.stores[batch.columns.len() - 1].put(&batch)?;
        Ok(Box::new(move || {
            let columns = stored.load()?.columns;
            let counts =
                |of: &ArrayRef| raw_values::<u64>(of).iter().map(|&it| it as usize).collect();
            Ok(Repeated { values: columns[0].clone(), repeats: columns.get(1).map(counts) })
        }))
    }

    /// Removes the values of the first `rows` rows, of which there is at least one.
    pub fn take(&mut self, mut rows: usize) -> Result<ArrayRef> {
        self.rows -= rows;
        let mut pieces = Vec::new();
        while rows > 0 {
            let mut chunk = match self.chunks.pop_front().expect("values were taken too soon") {
                QueuedValues::Ready(chunk) => chunk,
                QueuedValues::Deferred(make) => make()?,
            };
            let (piece, used) = match &mut chunk.repeats {
                None => {
                    let used = rows.min(chunk.values.len());
                    (chunk.values.slice(0, used), used)
                }
                Some(repeats) => {
                    let (picks, used) = expand(repeats, rows);
                    (arrow_select::take::take(&chunk.values, &picks, None)?, used)
                }
            };
            chunk.values = chunk.values.slice(used, chunk.values.len() - used);
            if !chunk.values.is_empty() {
                self.chunks.push_front(QueuedValues::Ready(chunk));
            }
            rows -= piece.len();
            pieces.push(piece);
        }
        if pieces.len() == 1 {
            return Ok(pieces.remove(0));
        }
        concat_arrays(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }
}

/// Which value each of up to `rows` rows gets, and how many values that uses up.
fn expand(repeats: &mut VecDeque<usize>, rows: usize) -> (UInt32Array, usize) {
    let (mut picks, mut used) = (Vec::with_capacity(rows), 0);
    while let Some(left) = repeats.front_mut() {
        let count = (*left).min(rows - picks.len());
        picks.resize(picks.len() + count, used as u32);
        *left -= count;
        if *left > 0 {
            break;
        }
        repeats.pop_front();
        used += 1;
    }
    (picks.into(), used)
}
