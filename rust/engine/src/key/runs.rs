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
use crate::base::vectorised;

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

/// The positions among `rows` in the order of some columns, if those have so few values that a
/// pass or two of counting will do. That is quicker than a sort of each short stretch of ties.
fn by_counting(columns: &[KeyColumn], rows: &[u32]) -> Option<Vec<u32>> {
    const MOST_PASSES: usize = 2;
    let mut passes: Vec<(Vec<u32>, usize)> = Vec::new();
    for column in columns {
        let (own, span) = small_numbers(column, rows)?;
        let is_last = passes.len() == MOST_PASSES;
        match passes.last_mut().filter(|(_, count)| count * span <= rows.len() / 2) {
            Some((numbers, count)) => {
                numbers.iter_mut().zip(own).for_each(|(it, own)| *it = *it * span as u32 + own);
                *count *= span;
            }
            None if is_last => return None,
            None => passes.push((own, span)),
        }
    }
    let (numbers, count) = passes.pop()?;
    let order = by_number(0..rows.len() as u32, &numbers, count).0;
    let next = |order: Vec<_>, (numbers, count): (Vec<_>, _)| {
        by_number(order.iter().copied(), &numbers, count).0
    };
    Some(passes.into_iter().rev().fold(order, next))
}

/// For each of `rows` a number that sorts as its value does, and how many such numbers there are,
/// unless that is more than the rows.
fn small_numbers(column: &KeyColumn, rows: &[u32]) -> Option<(Vec<u32>, usize)> {
    let KeyValues::Narrow(values) = &column.values else { return None };
    let (values, flip) = (&values[..], -i32::from(column.descending));
    let (least, most) = vectorised(
        #[inline(always)]
        || values.iter().fold((i32::MAX, i32::MIN), |(a, b), x| (a.min(x ^ flip), b.max(x ^ flip))),
    );
    let missing = Some(most.abs_diff(least)).filter(|&it| (it as usize) < rows.len())? + 1;
    let number = |&row: &u32| match column.is_missing(row as usize) {
        true => missing,
        false => (values[row as usize] ^ flip).wrapping_sub(least) as u32,
    };
    Some((
        rows.iter().map(number).collect(),
        missing as usize + usize::from(column.nulls.is_some()),
    ))
}

impl RunSorter {
    /// The first key's rank in each of `rows`, and how many ranks there are.
    fn first_ranks(&mut self, keys: &Keys, rows: &[u32]) -> Option<(Vec<u32>, usize)> {
        self.rankers.resize_with(keys.columns.len(), Ranker::default);
        let (first, ranker) = (&keys.columns[0], &mut self.rankers[0]);
        let column = || if rows.len() == keys.rows { first.clone() } else { first.take(rows) };
        ranker.is_ready(first).then(|| ranker.ranks(&column()))
    }

    /// The keys, with ranks for the text after the first column.
    fn with_later_ranks(&mut self, keys: &Keys) -> Keys {
        let mut keys = keys.clone();
        for (column, ranker) in keys.columns.iter_mut().zip(&mut self.rankers).skip(1) {
            if !ranker.is_ready(column) {
                break;
            }
            let values = KeyValues::Narrow(Buffer::from_vec(ranker.ranks(column).0).into());
            *column = KeyColumn { values, nulls: None, descending: false, is_decimal: false };
        }
        keys
    }

    fn sorted(&mut self, keys: &Keys, mut rows: Vec<u32>) -> Vec<u32> {
        let Some((ranks, count)) = self.first_ranks(keys, &rows) else {
            let all = Vec::from_iter(Some(0..rows.len()));
            sort_within(keys, 0, &mut rows, all);
            return rows;
        };
        let keys = &self.with_later_ranks(keys);
        let by_later = by_counting(&keys.columns[1..], &rows);
        let (mut order, edges) = match &by_later {
            Some(order) => by_number(order.iter().copied(), &ranks, count),
            None => by_number(0..rows.len() as u32, &ranks, count),
        };
        if rows.len() < keys.rows {
            order.iter_mut().for_each(|at| *at = rows[*at as usize]);
        }
        if by_later.is_none() && keys.columns.len() > 1 {
            sort_within(keys, 1, &mut order, stretches(edges.iter().map(|&end| end as usize)));
        }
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
        if let Some((ranks, count)) = self.first_ranks(keys, &edges[..edges.len() - 1]) {
            let (runs, starts) = by_number(0..ranks.len() as u32, &ranks, count);
            let mut ends = Vec::with_capacity(runs.len());
            for run in runs.into_iter().map(|it| it as usize) {
                ends.push(order.push(edges[run]..edges[run + 1]));
            }
            let mut order = order.finish();
            let ends = starts[1..].iter().map(|&end| ends[end as usize - 1]);
            if keys.columns.len() > 1 {
                sort_within(&self.with_later_ranks(keys), 1, &mut order, stretches(ends));
            }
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
