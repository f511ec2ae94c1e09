//! Rows that have been put away, and can be read any number of times.

use std::sync::Arc;

use super::batches::{Store, Stored};
use crate::base::{Batch, Part, Result, Run, Stream};

/// Batches in the pool or on disk.
#[derive(Clone, Default)]
pub struct KeptRows {
    /// The batches, in order. None is empty.
    pub blocks: Vec<Arc<Stored>>,
    /// The rows in them.
    pub rows: usize,
    /// What they would take in memory.
    pub bytes: usize,
}

impl KeptRows {
    /// Reads `parts` now, in parallel.
    pub fn fill(parts: Vec<Part>, run: &Arc<Run>) -> Result<Self> {
        Self::fill_leaving(parts, 0, run)
    }

    /// As [`Self::fill`], but rows go to disk while no more than `spare` bytes of the pool are free.
    pub fn fill_leaving(parts: Vec<Part>, spare: usize, run: &Arc<Run>) -> Result<Self> {
        let store = Store::new(run).leaving(spare);
        let shares = run.parallel(parts, |_, part| {
            let mut share = Self::default();
            part()?.try_for_each(|batch| share.push(&batch?, &store))?;
            Ok(share)
        })?;
        Ok(Self {
            rows: shares.iter().map(|share| share.rows).sum(),
            bytes: shares.iter().map(|share| share.bytes).sum(),
            blocks: shares.into_iter().flat_map(|share| share.blocks).collect(),
        })
    }

    /// Adds rows at the end.
    pub fn push(&mut self, batch: &Batch, store: &Store) -> Result<()> {
        if batch.rows > 0 {
            self.blocks.push(Arc::new(store.put(batch)?));
            self.rows += batch.rows;
            self.bytes += batch.bytes();
        }
        Ok(())
    }

    /// The rows, in at most this many parts.
    pub fn parts(&self, most: usize, run: &Arc<Run>) -> Vec<Part> {
        let part = |blocks: &[Arc<Stored>]| -> Part {
            let (blocks, run) = (blocks.to_vec(), run.clone());
            let load = move |block: Arc<Stored>| run.check().and_then(|()| block.load());
            Box::new(|| Ok(Box::new(blocks.into_iter().map(load)) as Stream))
        };
        self.blocks.chunks(self.blocks.len().div_ceil(most).max(1)).map(part).collect()
    }
}
