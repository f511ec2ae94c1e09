//! Summarising batches that each hold all the rows of their keys, in any order. What one batch
//! needs stays in the cache.

use std::sync::Arc;

use arrow_array::UInt32Array;

use super::accumulator::{Accumulator, Membership};
use super::{Aggregate, in_batches};
use crate::base::{Batch, Result, Run, Stream, flatten, non_empty};
use crate::key::{KeyIndex, Keys, RunSorter, run_starts};

/// With fewer rows than this to a group, it is quicker to sort the rows than to hash them.
const HASHED_ROWS: usize = 4;

/// Finds the groups of each batch.
#[derive(Default)]
struct Grouper {
    index: KeyIndex,
    sorter: RunSorter,
    /// Whether the last batch had small groups.
    sorts_rows: bool,
}

/// The keys of some groups, and the number of each row's.
type Grouped = (Batch, Vec<u32>);

fn keys_of(batch: &Batch) -> Result<Keys> {
    Keys::of_groups(&batch.columns, batch.rows)
}

impl Grouper {
    fn groups(&mut self, keys: &Batch, in_order: bool) -> Result<Grouped> {
        let (groups, numbers) =
            if self.sorts_rows { self.by_sorting(keys)? } else { self.by_hashing(keys, in_order)? };
        self.sorts_rows = HASHED_ROWS * groups.rows > keys.rows;
        Ok((groups, numbers))
    }

    fn by_hashing(&mut self, keys: &Batch, in_order: bool) -> Result<Grouped> {
        self.index.clear();
        let (mut numbers, firsts) = self.index.insert(&keys_of(keys)?);
        let groups = keys.take(&firsts.into())?;
        if !in_order {
            return Ok((groups, numbers));
        }
        let (order, mut ranks) = (self.sorter.order(&keys_of(&groups)?), vec![0; groups.rows]);
        (0..).zip(order.values()).for_each(|(rank, &group)| ranks[group as usize] = rank);
        numbers.iter_mut().for_each(|number| *number = ranks[*number as usize]);
        Ok((groups.take(&order)?, numbers))
    }

    fn by_sorting(&mut self, keys: &Batch) -> Result<Grouped> {
        let heads = self.sorter.heads(&keys_of(keys)?);
        let sorted = keys.take(&heads)?;
        let starts = run_starts(&keys_of(&sorted)?.columns, sorted.rows);
        // Heads are numbered from 1, and a row that has 0 follows the one before it.
        let (mut numbers, mut count) = (vec![0; keys.rows], 0);
        for (at, &head) in heads.values().iter().enumerate() {
            count += u32::from(starts.contains(at));
            numbers[head as usize] = count;
        }
        let mut last = 0;
        for number in &mut numbers {
            last = std::hint::select_unpredictable(*number == 0, last, *number);
            *number = last - 1;
        }
        if count as usize == sorted.rows {
            return Ok((sorted, numbers));
        }
        Ok((sorted.take(&UInt32Array::from(starts.to_rows()))?, numbers))
    }
}

/// The `keys` columns and then the aggregates, for each key. The keys may be in any order unless it
/// `sorts`.
pub fn summarise_batches(
    input: Stream,
    keys: Vec<usize>,
    aggregates: Vec<Aggregate>,
    sorts: bool,
    run: &Arc<Run>,
) -> Stream {
    let (mut grouper, mut input, run) = (Grouper::default(), non_empty(input), run.clone());
    let mut accumulators: Vec<Box<dyn Accumulator>> = Vec::new();
    flatten(move || {
        let Some(batch) = input.next().transpose()? else { return Ok(None) };
        if accumulators.is_empty() {
            accumulators = aggregates.iter().map(Aggregate::accumulator).collect::<Result<_>>()?;
        }
        let (mut summary, numbers) = grouper.groups(&batch.select(&keys), sorts)?;
        Membership::of(&numbers, |rows| {
            for (accumulator, it) in accumulators.iter_mut().zip(&aggregates) {
                accumulator.add(&batch.select(&it.args).columns, rows, summary.rows)?;
                summary.columns.push(accumulator.emit(summary.rows, &run)?);
            }
            Ok(())
        })?;
        Ok(Some(in_batches(summary, &run)))
    })
}
