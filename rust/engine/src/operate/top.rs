//! Dropping, before a sort, the rows that can't be among the first few of their group.

use std::sync::Arc;

use crate::base::{Batch, Result, Run, Stream, prefetch};
use crate::key::{Bits, KeyColumn, KeyIndex, KeyPlaces, SortKey};

/// How many rows ahead a group's heap is fetched.
const AHEAD: usize = 32;

/// The best ranks seen in each group.
struct BestRanks {
    n: usize,
    groups: KeyIndex,
    places: KeyPlaces,
    /// For each group a heap of `n`, whose root is the worst rank that can still be among them.
    heaps: Vec<i64>,
}

/// Puts a rank in the place of a heap's root, if it is better. Says whether it is no worse.
#[inline(always)]
fn offer(heap: &mut [i64], rank: i64) -> bool {
    if rank >= heap[0] {
        return rank == heap[0];
    }
    let mut at = 0;
    while let Some(left) = heap.get(2 * at + 1) {
        let child = 2 * at + 1 + usize::from(heap.get(2 * at + 2).is_some_and(|it| it > left));
        if heap[child] <= rank {
            break;
        }
        (heap[at], at) = (heap[child], child);
    }
    heap[at] = rank;
    true
}

impl BestRanks {
    fn new(n: usize, bytes: usize) -> Self {
        Self { n, groups: KeyIndex::default(), places: KeyPlaces::within(bytes / 8), heaps: vec![] }
    }

    /// `None` if the groups would take more than `most` bytes.
    fn sift(
        &mut self,
        batch: &Batch,
        groups: &[usize],
        by: SortKey,
        most: usize,
    ) -> Result<Option<Batch>> {
        let (numbers, _) = self.places.insert(&batch.select(groups), &mut self.groups)?;
        let (n, count) = (self.n, self.groups.count());
        if count > 1 && self.groups.bytes() + self.places.bytes() + 16 * n * count > most {
            return Ok(None);
        }
        self.heaps.resize(n * count, i64::MAX);
        let ranks = KeyColumn::new(&batch.columns[by.column], by)?.ranks();
        let (mut passed, heaps) = (Bits::none(batch.rows), &mut self.heaps[..]);
        let sift = |row: usize| {
            prefetch(heaps, numbers.get(row + AHEAD).map_or(0, |&it| it as usize * n));
            if offer(&mut heaps[numbers[row] as usize * n..][..n], ranks[row]) {
                passed.insert(row);
            }
        };
        // Rows that get better all the time, as the latest of a log do, would each enter the heap.
        match count < batch.rows / AHEAD && ranks.first() > ranks.last() {
            true => (0..batch.rows).rev().for_each(sift),
            false => (0..batch.rows).for_each(sift),
        }
        let may_lead =
            |&row: &u32| ranks[row as usize] <= heaps[numbers[row as usize] as usize * n];
        batch.take(&passed.to_rows().into_iter().filter(may_lead).collect()).map(Some)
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
    let (n, most) = (n.max(1), run.working_bytes());
    let mut best = BestRanks::new(n, most);
    Box::new(input.map(move |batch| {
        let batch = batch?;
        Ok(best.sift(&batch, &groups, by, most)?.unwrap_or_else(|| {
            best = BestRanks::new(n, most);
            batch
        }))
    }))
}
