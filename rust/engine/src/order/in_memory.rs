//! A table in memory as sorted runs, as it is when it was bound from sorted pieces.

use std::sync::Arc;

use super::check::OrderCheck;
use super::merge::{MergeInput, merge_ranges};
use super::neighbours::{KeySample, Neighbours};
use super::ranged::Ranged;
use super::sorter::sorted_blocks;
use crate::base::{Batch, Result, Run};
use crate::key::{Keys, SortKey};
use crate::store::Stored;

/// More runs than this, or shorter ones, are as quick to sort as to merge.
const MOST_RUNS: usize = 128;
const LEAST_RUN_ROWS: usize = 1024;

/// The batches of each run.
pub struct TableRuns(Vec<Vec<Batch>>);

impl TableRuns {
    /// Looks at every key of batches of which none is empty. `None` if they are in no useful order.
    pub fn find(batches: Vec<Batch>, key: SortKey) -> Result<Option<(Self, KeySample)>> {
        let rows: usize = batches.iter().map(|batch| batch.rows).sum();
        let most = (rows / LEAST_RUN_ROWS).clamp(1, MOST_RUNS);
        let (mut runs, mut sample, mut previous) = (vec![Vec::new()], KeySample::default(), None);
        for batch in batches {
            let keys = Keys::new(&batch, &[key])?;
            let seen = Neighbours::new(&keys, previous.as_ref(), 1, 1);
            if runs.len() + seen.descents.count() > most {
                return Ok(None);
            }
            sample.count(&keys, &seen);
            let mut start = 0;
            for (end, is_last) in
                seen.descents.iter().map(|row| (row, false)).chain([(batch.rows, true)])
            {
                let last = runs.len() - 1;
                runs[last].extend((start < end).then(|| batch.slice(start..end)));
                runs.extend((!is_last).then(Vec::new));
                start = end;
            }
            previous = Some(keys);
        }
        Ok(Some((Self(runs), sample)))
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.0.len()
    }

    /// The table in key order.
    pub fn ranged(self, each_run: OrderCheck, run: &Arc<Run>) -> Result<Ranged> {
        let bytes = MergeInput::bytes_for(self.0[0].first().map_or(0, Batch::bytes));
        let ranged = |batches: Vec<Batch>| {
            let blocks = batches.into_iter().map(|batch| Arc::new(Stored::unreserved(batch)));
            sorted_blocks(blocks.collect(), each_run.keys[0], run)
        };
        let runs = self.0.into_iter().map(ranged).collect::<Result<_>>()?;
        Ok(merge_ranges(runs, each_run, bytes, run))
    }
}
