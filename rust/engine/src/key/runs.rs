//! Sorting batch after batch of sorted runs, as a merge does.
//!
//! Each id comes once in every run. Hashing is several times as quick as sorting, so only the
//! distinct ids are sorted, and rows are then dealt out by their id's rank.

use std::ops::Range;

use arrow_array::UInt32Array;
use arrow_buffer::Buffer;

use super::adjacent::{run_edges, run_starts};
use super::column::{KeyColumn, KeyValues, Keys};
use super::index::KeyIndex;
use super::radix::by_number;
use super::sort::{Presorted, sort_order, sort_within};

/// Once a column's values have failed to repeat, so many batches pass before it is hashed again.
const REST: usize = 32;

/// Gives one column of text its ranks.
#[derive(Default)]
struct Ranker {
    index: KeyIndex,
    resting: usize,
}

impl Ranker {
    /// Whether this batch's column is to be ranked.
    fn is_ready(&mut self, column: &KeyColumn) -> bool {
        let is_rested = self.resting == 0;
        self.resting -= usize::from(!is_rested);
        is_rested && matches!(column.values, KeyValues::Bytes(_))
    }

    /// The rank of each row's value, and how many ranks there are.
    fn ranks(&mut self, column: &KeyColumn) -> (Vec<u32>, usize) {
        let keys = Keys { columns: vec![column.clone()], rows: column.rows() };
        self.index.clear();
        let (mut numbers, mut firsts) = self.index.insert(&keys);
        let (count, changes) = (firsts.len(), numbers.iter().zip(numbers.iter().skip(1)));
        if 2 * count > changes.filter(|(a, b)| a != b).count() {
            self.resting = REST;
        }
        sort_within(&keys, 0, &mut firsts, Vec::from_iter(Some(0..count)));
        let mut ranks = vec![0; count];
        (0..).zip(firsts).for_each(|(rank, row)| ranks[numbers[row as usize] as usize] = rank);
        numbers.iter_mut().for_each(|number| *number = ranks[*number as usize]);
        (numbers, count)
    }
}

/// The stable sort of rows that are sorted runs, one after the other.
#[derive(Default)]
pub struct RunSorter {
    rankers: Vec<Ranker>,
}

/// The stretches that end so, and have rows to sort.
fn stretches(ends: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let each = ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end));
    each.filter(|rows| rows.len() > 1).collect()
}

impl RunSorter {
    /// The positions among `rows` in order of the first key, and where each of its values starts.
    fn by_first(&mut self, keys: &Keys, rows: &[u32]) -> Option<(Vec<u32>, Vec<u32>)> {
        self.rankers.resize_with(keys.columns.len(), Ranker::default);
        let (first, ranker) = (&keys.columns[0], &mut self.rankers[0]);
        let column = || if rows.len() == keys.rows { first.clone() } else { first.take(rows) };
        let (ranks, count) = ranker.is_ready(first).then(|| ranker.ranks(&column()))?;
        Some(by_number(0..rows.len() as u32, &ranks, count))
    }

    /// Sorts the `tied` stretches of `order` by the keys after the first.
    fn by_rest(
        &mut self,
        keys: &Keys,
        order: &mut [u32],
        tied: impl FnOnce() -> Vec<Range<usize>>,
    ) {
        if keys.columns.len() == 1 {
            return;
        }
        let mut keys = keys.clone();
        for (column, ranker) in keys.columns.iter_mut().zip(&mut self.rankers).skip(1) {
            if !ranker.is_ready(column) {
                break;
            }
            let values = KeyValues::Narrow(Buffer::from_vec(ranker.ranks(column).0).into());
            *column = KeyColumn { values, nulls: None, descending: false, is_decimal: false };
        }
        sort_within(&keys, 1, order, tied());
    }

    fn sorted(&mut self, keys: &Keys, mut rows: Vec<u32>) -> Vec<u32> {
        let Some((mut order, edges)) = self.by_first(keys, &rows) else {
            let all = Vec::from_iter(Some(0..rows.len()));
            sort_within(keys, 0, &mut rows, all);
            return rows;
        };
        if rows.len() < keys.rows {
            order.iter_mut().for_each(|at| *at = rows[*at as usize]);
        }
        self.by_rest(keys, &mut order, || stretches(edges.iter().map(|&end| end as usize)));
        order
    }

    /// The rows that differ from the one before them, in key order. There is at least one key.
    pub fn heads(&mut self, keys: &Keys) -> UInt32Array {
        self.sorted(keys, run_starts(&keys.columns, keys.rows).to_rows()).into()
    }

    /// All the rows, in key order. There is at least one key.
    pub fn order(&mut self, keys: &Keys) -> UInt32Array {
        let edges_of = |columns| {
            let edges = Some(run_edges(columns, keys.rows));
            edges.filter(|it| 3 * it.count() < 2 * keys.rows).map(|it| it.to_rows())
        };
        let Some(edges) = edges_of(&keys.columns[..1]) else {
            return self.sorted(keys, (0..keys.rows as u32).collect()).into();
        };
        let mut order = RowList::new(keys.rows);
        if let Some((runs, starts)) = self.by_first(keys, &edges[..edges.len() - 1]) {
            let mut ends = Vec::with_capacity(runs.len());
            for run in runs.into_iter().map(|it| it as usize) {
                ends.push(order.push(edges[run]..edges[run + 1]));
            }
            let mut order = order.finish();
            let ends = starts[1..].iter().map(|&end| ends[end as usize - 1]);
            self.by_rest(keys, &mut order, || stretches(ends));
            return order.into();
        }
        let Some(edges) = edges_of(&keys.columns) else { return sort_order(keys, Presorted::No) };
        let (mut heads, mut ends) = (edges[..edges.len() - 1].to_vec(), vec![0; keys.rows]);
        edges.windows(2).for_each(|run| ends[run[0] as usize] = run[1]);
        sort_within(keys, 0, &mut heads, Vec::from_iter(Some(0..edges.len() - 1)));
        heads.into_iter().for_each(|head| _ = order.push(head..ends[head as usize]));
        order.finish().into()
    }
}

/// A known number of rows, which are listed a run at a time.
struct RowList {
    rows: Vec<u32>,
    done: usize,
}

impl RowList {
    /// Rows are written this many at a time: a loop that stopped exactly would be mispredicted.
    const STRIDE: usize = 8;

    fn new(rows: usize) -> Self {
        Self { rows: vec![0; rows + Self::STRIDE], done: 0 }
    }

    /// Gives the number of rows so far.
    #[inline(always)]
    fn push(&mut self, run: Range<u32>) -> usize {
        for by in (0..run.len()).step_by(Self::STRIDE) {
            let rows: [u32; Self::STRIDE] = std::array::from_fn(|at| run.start + (by + at) as u32);
            self.rows[self.done + by..][..Self::STRIDE].copy_from_slice(&rows);
        }
        self.done += run.len();
        self.done
    }

    fn finish(mut self) -> Vec<u32> {
        self.rows.truncate(self.done);
        self.rows
    }
}
