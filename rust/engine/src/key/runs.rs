//! Sorting batch after batch of sorted runs, as a merge does.
//!
//! Each id comes once in every run. Hashing is several times as quick as sorting, so only the
//! distinct ids are sorted, and rows are then dealt out by their id's rank.

use arrow_array::UInt32Array;
use arrow_buffer::Buffer;

use super::adjacent::{run_edges, run_starts};
use super::column::{KeyColumn, KeyValues, Keys};
use super::index::KeyIndex;
use super::radix::by_number;
use super::sort::sort_within;

/// Once a column's values have failed to repeat, so many batches pass before it is hashed again.
const REST: usize = 32;

/// Gives one column of text its ranks.
#[derive(Default)]
struct Ranker {
    index: KeyIndex,
    resting: usize,
}

impl Ranker {
    /// The rank of each row's value, and how many ranks there are.
    fn ranks(&mut self, column: &KeyColumn) -> Option<(Vec<u32>, usize)> {
        if self.resting > 0 || !matches!(column.values, KeyValues::Bytes(_)) {
            self.resting = self.resting.saturating_sub(1);
            return None;
        }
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
        Some((numbers, count))
    }
}

/// The stable sort of rows that are sorted runs, one after the other.
#[derive(Default)]
pub struct RunSorter {
    rankers: Vec<Ranker>,
}

/// Keys whose leading text has given way to ranks.
struct Ranked {
    keys: Keys,
    /// How many ranks the first column has, if it is of ranks.
    count: Option<usize>,
}

impl Ranked {
    fn sorted(&self, mut rows: Vec<u32>) -> Vec<u32> {
        let (Some(count), KeyValues::Narrow(ranks)) = (self.count, &self.keys.columns[0].values)
        else {
            let all = Vec::from_iter(Some(0..rows.len()));
            sort_within(&self.keys, 0, &mut rows, all);
            return rows;
        };
        let (mut order, edges) = by_number(rows.into_iter(), ranks.inner().typed_data(), count);
        if self.keys.columns.len() > 1 {
            let stretches = edges.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
            sort_within(&self.keys, 1, &mut order, stretches.filter(|it| it.len() > 1).collect());
        }
        order
    }
}

impl RunSorter {
    fn ranked(&mut self, keys: &Keys) -> Ranked {
        self.rankers.resize_with(keys.columns.len(), Ranker::default);
        let (mut keys, mut first) = (keys.clone(), None);
        for (column, ranker) in keys.columns.iter_mut().zip(&mut self.rankers) {
            let Some((ranks, count)) = ranker.ranks(column) else { break };
            let values = KeyValues::Narrow(Buffer::from_vec(ranks).into());
            *column = KeyColumn { values, nulls: None, descending: false };
            first = first.or(Some(count));
        }
        Ranked { keys, count: first }
    }

    /// The rows that differ from the one before them, in key order. There is at least one key.
    pub fn heads(&mut self, keys: &Keys) -> UInt32Array {
        let ranked = self.ranked(keys);
        ranked.sorted(run_starts(&ranked.keys.columns, keys.rows).to_rows()).into()
    }

    /// All the rows, in key order. There is at least one key.
    pub fn order(&mut self, keys: &Keys) -> UInt32Array {
        let ranked = self.ranked(keys);
        if ranked.count.is_none() || keys.columns.len() > 1 {
            let edges = run_edges(&ranked.keys.columns, keys.rows);
            if 3 * edges.count() < 2 * keys.rows {
                let edges = edges.to_rows();
                return followed(&ranked.sorted(edges[..edges.len() - 1].to_vec()), &edges).into();
            }
        }
        ranked.sorted((0..keys.rows as u32).collect()).into()
    }
}

/// Each of the `heads`, and then the other rows of the stretch that it starts.
fn followed(heads: &[u32], edges: &[u32]) -> Vec<u32> {
    /// Rows are written this many at a time: a loop that stopped exactly would be mispredicted.
    const STRIDE: u32 = 8;
    let rows = edges[edges.len() - 1] as usize;
    let mut lengths = vec![0; rows];
    edges.windows(2).for_each(|ends| lengths[ends[0] as usize] = ends[1] - ends[0]);
    let (mut order, mut done) = (vec![0; rows + STRIDE as usize], 0);
    for &head in heads {
        let length = lengths[head as usize];
        for by in (0..length).step_by(STRIDE as usize) {
            let rows: [u32; STRIDE as usize] = std::array::from_fn(|at| head + by + at as u32);
            order[done + by as usize..][..rows.len()].copy_from_slice(&rows);
        }
        done += length as usize;
    }
    order.truncate(rows);
    order
}
