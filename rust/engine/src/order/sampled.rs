//! The `stream` and `merge` strategies for a sequential table, whose parts can only be read whole.
//! The first keys of each part stand in for statistics.

use std::iter::successors;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;

use super::check::OrderCheck;
use super::merge::{MergeInput, merge_checked, pool_bytes};
use super::neighbours::KeySample;
use super::partition::KeySpan;
use super::ranged::{KeyRange, Ranged};
use crate::base::{Batch, Part, Result, Run, chain, compact_array, non_empty};
use crate::key::{KeyColumn, Point, SortKey};
use crate::scan::{LastRead, Reader};

/// About what a part holds while it is open: its text, and a batch.
const PART_BYTES: usize = 4 << 20;
/// In a range with so many parts of each run, one more costs little.
const LONG_RANGE_PARTS: usize = 4;

/// A part that has rows.
struct SampledPart {
    part: usize,
    first: Point,
    value: ArrayRef,
    /// The last key that was looked at.
    reached: Point,
    /// The first key of the next part of its run, if there is one.
    most: Point,
}

/// A source's parts as runs that seem to be sorted by one column.
pub struct SampledRuns {
    runs: Vec<Vec<SampledPart>>,
    /// What the look at them saw.
    pub key_sample: KeySample,
}

impl SampledRuns {
    /// Reads the first batch of each part, until one is out of order. They hold only the key.
    pub fn find(parts: Vec<Part>, key: SortKey, run: &Run) -> Result<Self> {
        let (key, mut this) = (
            SortKey { column: 0, ..key },
            Self { runs: Vec::new(), key_sample: KeySample::default() },
        );
        let mut parts = parts.into_iter().enumerate();
        // The first part often shows that there is no order, so few are read at first.
        for count in successors(Some(1), |count| Some((2 * count).min(4 * run.settings.threads))) {
            let next = Vec::from_iter(parts.by_ref().take(count));
            if next.is_empty() {
                break;
            }
            let first = |_, (part, open): (usize, Part)| {
                Ok(non_empty(open()?).next().transpose()?.map(|batch| (part, batch)))
            };
            for (part, batch) in run.parallel(next, first)?.into_iter().flatten() {
                if !this.key_sample.add(&batch, key)? {
                    return Ok(this);
                }
                this.add(part, &batch, key)?;
            }
        }
        Ok(this)
    }

    fn add(&mut self, part: usize, batch: &Batch, key: SortKey) -> Result<()> {
        let keys = KeyColumn::new(&batch.columns[0], key)?;
        let (first, reached) = (keys.point(0), keys.point(batch.rows - 1));
        let value = compact_array(&batch.columns[0].slice(0, 1));
        match self.runs.last_mut().and_then(|run| run.last_mut()) {
            Some(last) if last.reached <= first => last.most = first.clone(),
            _ => self.runs.push(Vec::new()),
        }
        let sample = SampledPart { part, first, value, reached, most: Point::Missing };
        self.runs.last_mut().into_iter().zip([sample]).for_each(|(run, it)| run.push(it));
        Ok(())
    }

    /// One span for each range that is worth having. A split costs a second reading of a part of
    /// each run. So each thread gets one range while a run has parts for it, and more if they are
    /// long ones.
    fn spans(&self, rows: usize, threads: usize) -> Vec<Arc<KeySpan>> {
        let mut all = Vec::from_iter(self.runs.iter().flatten());
        let in_a_run = all.len() / self.runs.len().max(1);
        let ranges = in_a_run.min(threads) * (in_a_run / (LONG_RANGE_PARTS * threads)).clamp(1, 4);
        if ranges < 2 {
            return Vec::new();
        }
        all.sort_by(|a, b| a.first.cmp(&b.first));
        let span = |at: usize| {
            let parts = &all[all.len() * at / ranges..all.len() * (at + 1) / ranges];
            let (first, last) = (parts[0], parts[parts.len() - 1]);
            let rows = rows / all.len() * parts.len();
            KeySpan::new(first.first.clone(), last.first.clone(), first.value.clone(), rows, None)
        };
        (0..ranges).map(span).collect()
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// The table of about so many `rows` in key order.
    pub fn ranged(
        self: Arc<Self>,
        reader: Arc<Reader>,
        rows: usize,
        each_run: OrderCheck,
        run: &Arc<Run>,
    ) -> Ranged {
        let spans = self.spans(rows, run.settings.threads);
        let (pool_bytes, run) =
            (pool_bytes(self.runs.iter().map(|_| PART_BYTES), run), run.clone());
        let open = move |range: &KeyRange, last_read: &LastRead| {
            let mut parts: Vec<_> = reader.parts().into_iter().map(Some).collect();
            let mut input = |samples: &Vec<SampledPart>| {
                let wanted = samples.iter().filter(|it| range.overlaps(&it.first, &it.most));
                let part = |it: &SampledPart| {
                    Some(it.within(parts[it.part].take()?, range, each_run.keys[0]))
                };
                let parts = wanted.filter_map(part).collect();
                MergeInput { open: Box::new(|| Ok(chain(parts))), bytes: PART_BYTES }
            };
            merge_checked(
                self.runs.iter().map(&mut input).collect(),
                &each_run,
                range,
                last_read,
                &run,
            )
        };
        Ranged { pool_bytes, ..Ranged::new(spans, open) }
    }
}

impl SampledPart {
    /// The part's rows that belong to a range. A split counts only if the part straddles it, so
    /// each row goes to one range whatever its key, and fails its check there if it is astray.
    fn within(&self, part: Part, range: &KeyRange, key: SortKey) -> Part {
        let straddled = |split: &Option<Point>| {
            split.clone().filter(|split| self.first < *split && *split <= self.most)
        };
        let range = KeyRange { lower: straddled(&range.lower), upper: straddled(&range.upper) };
        if range == KeyRange::default() {
            return part;
        }
        let keep = move |batch: Result<Batch>| {
            let batch = batch?;
            let keys = KeyColumn::new(&batch.columns[key.column], key)?;
            let is_in =
                BooleanBuffer::collect_bool(batch.rows, |row| range.contains(&keys.point(row)));
            batch.filter(&BooleanArray::new(is_in, None))
        };
        Box::new(|| Ok(Box::new(part()?.map(keep))))
    }
}
