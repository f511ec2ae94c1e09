//! Sorted rows in blocks, wherever those are kept, with an index that finds any range of keys.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::partition::{Detail, KeySpan};
use super::ranged::KeyRange;
use crate::base::{Result, Stream, non_empty};
use crate::key::{KeyColumn, SortKey};

/// A stretch of an index is described to the planner of ranges as about this many spans.
const FAN_OUT: usize = 64;

/// Reads the blocks between two addresses, each when it is asked for.
type ReadBlocks = dyn Fn(Range<u64>) -> Stream + Send + Sync;

/// The index has an edge at the start of each stretch of blocks, and one at the end of the last.
pub(super) struct SortedRun {
    key: SortKey,
    /// The key of the row at each edge, and for the last edge that of the very last row.
    values: ArrayRef,
    keys: KeyColumn,
    /// The address of each edge, and the rows before it.
    edges: Vec<[u64; 2]>,
    read: Box<ReadBlocks>,
}

impl SortedRun {
    pub fn new(
        key: SortKey,
        values: ArrayRef,
        edges: Vec<[u64; 2]>,
        read: impl Fn(Range<u64>) -> Stream + Send + Sync + 'static,
    ) -> Result<Arc<Self>> {
        let keys = KeyColumn::new(&values, key)?;
        Ok(Arc::new(Self { key, values, keys, edges, read: Box::new(read) }))
    }

    /// The rows in a range, unless the index shows that there are none.
    pub fn rows(&self, range: &KeyRange) -> Option<Stream> {
        let within = range.rows_of(&self.keys);
        let (first, end) = (within.start.saturating_sub(1), within.end.min(self.edges.len() - 1));
        if first >= end {
            return None;
        }
        let read = |from: usize, to: usize| (self.read)(self.edges[from][0]..self.edges[to][0]);
        let clipped = |blocks: Stream| {
            let (range, key) = (range.clone(), self.key);
            blocks.map(move |block| {
                let block = block?;
                Ok(block.slice(range.rows_of(&KeyColumn::new(&block.columns[key.column], key)?)))
            })
        };
        // Only the stretches at its ends can hold keys that are not in the range.
        let (second, last) = (first + 1, (end - 1).max(first + 1));
        let start = clipped(read(first, second)).chain(read(second, last));
        Some(non_empty(start.chain(clipped(read(last, end)))))
    }

    /// How its keys are spread. With `has_detail`, the spans break down as far as the index goes.
    pub fn spans(self: &Arc<Self>, has_detail: bool) -> Vec<Arc<KeySpan>> {
        self.spans_of(0..self.edges.len() - 1, has_detail)
    }

    fn spans_of(self: &Arc<Self>, stretches: Range<usize>, has_detail: bool) -> Vec<Arc<KeySpan>> {
        let step = stretches.len().div_ceil(FAN_OUT);
        let span = |first: usize| {
            let (last, this) = (stretches.end.min(first + step), self.clone());
            let rows = (self.edges[last][1] - self.edges[first][1]) as usize;
            let detail: Detail = Box::new(move || Ok(this.spans_of(first..last, true)));
            let detail = (has_detail && last - first > 1).then_some(detail);
            let (least, most) = (self.keys.point(first), self.keys.point(last));
            KeySpan::new(least, most, self.values.slice(first, 1), rows, detail)
        };
        stretches.clone().step_by(step).map(span).collect()
    }
}
