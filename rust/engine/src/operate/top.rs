//! Dropping, before a sort, the rows that can't be among the first few of their group.

use std::collections::BinaryHeap;
use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_buffer::BooleanBuffer;

use crate::base::{Batch, Result, Run, Stream};
use crate::key::{KeyColumn, KeyIndex, KeyPlaces, SortKey};

/// The best ranks seen in each group.
struct BestRanks {
    groups: KeyIndex,
    places: KeyPlaces,
    ranks: Vec<BinaryHeap<i64>>,
    /// The worst rank that can still be among them.
    bounds: Vec<i64>,
    held: usize,
}

impl BestRanks {
    fn within(bytes: usize) -> Self {
        let (groups, ranks, bounds) = Default::default();
        Self { groups, places: KeyPlaces::within(bytes / 8), ranks, bounds, held: 0 }
    }

    fn bytes(&self) -> usize {
        self.groups.bytes() + self.places.bytes() + 96 * self.ranks.len() + 16 * self.held
    }

    #[inline]
    fn offer(&mut self, group: usize, rank: i64, n: usize) {
        if rank >= self.bounds[group] {
            return;
        }
        let best = &mut self.ranks[group];
        best.push(rank);
        match best.len() > n {
            true => drop(best.pop()),
            false => self.held += 1,
        }
        if let Some(&worst) = best.peek().filter(|_| best.len() == n) {
            self.bounds[group] = worst;
        }
    }

    fn sift(&mut self, batch: &Batch, groups: &[usize], by: SortKey, n: usize) -> Result<Batch> {
        let (numbers, _) = self.places.insert(&batch.select(groups), &mut self.groups)?;
        self.ranks.resize_with(self.groups.count(), BinaryHeap::new);
        self.bounds.resize(self.groups.count(), i64::MAX);
        let ranks = KeyColumn::new(&batch.columns[by.column], by)?.ranks();
        let rows = numbers.iter().zip(&ranks);
        let offer = |(&group, &rank): (&u32, &i64)| self.offer(group as usize, rank, n);
        // Rows that get better all the time, as the latest of a log do, would each enter the heap.
        if ranks.first() > ranks.last() {
            rows.rev().for_each(offer)
        } else {
            rows.for_each(offer)
        }
        let may_lead = |row: usize| ranks[row] <= self.bounds[numbers[row] as usize];
        batch.filter(&BooleanArray::new(BooleanBuffer::collect_bool(batch.rows, may_lead), None))
    }
}

/// The rows in their order, less some that have `n` others of their group strictly before them in
/// the order `by`. When there are too many groups to remember, it starts afresh.
pub fn top_rows(
    input: Stream,
    groups: Vec<usize>,
    by: SortKey,
    n: usize,
    run: &Arc<Run>,
) -> Stream {
    let most = run.working_bytes();
    let mut leaders = BestRanks::within(most);
    Box::new(input.map(move |batch| {
        if leaders.bytes() > most {
            leaders = BestRanks::within(most);
        }
        leaders.sift(&batch?, &groups, by, n)
    }))
}
