//! Dropping, before a sort, the rows that can't be among the first few of their group.

use std::sync::{Arc, Mutex};

use crate::base::{Batch, HeldBytes, Result, Run, Stream, bits_where, flatten, locked};
use crate::base::{non_empty, prefetch};
use crate::key::{Bits, KeyColumn, KeyIndex, KeyPlaces, Keys, RunSorter, SortKey};

/// How many rows ahead a group's heap is fetched.
const AHEAD: usize = 32;
/// The bytes of a [`Candidates`]'s row, beyond its values.
const ROW_BYTES: usize = size_of::<(u32, i64)>();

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

/// The best ranks of a whole table, which threads may share.
pub struct Leaders {
    by: SortKey,
    heap: Mutex<Vec<i64>>,
}

impl Leaders {
    /// Of the first `n` rows in the order `by`.
    pub fn new(by: SortKey, n: usize) -> Self {
        Self { by, heap: Mutex::new(vec![i64::MAX; n.max(1)]) }
    }

    /// The rows that may be among the first, of a batch that it hasn't been offered before.
    pub fn offer(&self, batch: &Batch) -> Result<Bits> {
        let ranks = KeyColumn::new(&batch.columns[self.by.column], self.by)?.ranks();
        let within = |worst: i64| Bits(bits_where(&ranks, &ranks, |rank, _| rank <= worst));
        let worst = locked(&self.heap)[0];
        let hopeful = within(worst);
        if hopeful.first().is_none() {
            return Ok(hopeful);
        }
        let mut rows = hopeful.to_rows();
        // Rows that get better all the time, as the latest of a log do, would each enter the heap.
        if ranks.first() > ranks.last() {
            rows.reverse();
        }
        let mut heap = locked(&self.heap);
        rows.into_iter().for_each(|row| _ = offer(&mut heap, ranks[row as usize]));
        let worst = heap[0];
        drop(heap);
        Ok(within(worst))
    }
}

/// Rows that were among the first of their group so far, with that group's number and their rank.
struct Candidates {
    rows: Batch,
    places: Vec<(u32, i64)>,
}

/// For each group a heap of `n` ranks, whose root is the worst that can still be among its first.
struct BestRanks {
    by: SortKey,
    n: usize,
    heaps: Vec<i64>,
}

impl BestRanks {
    /// Offers the rows of a batch, given the number of each one's group among so many.
    fn offer(&mut self, batch: &Batch, numbers: &[u32], count: usize) -> Result<Candidates> {
        let n = self.n;
        self.heaps.resize(n * count, i64::MAX);
        let ranks = KeyColumn::new(&batch.columns[self.by.column], self.by)?.ranks();
        let (mut passed, heaps) = (Bits::none(batch.rows), &mut self.heaps[..]);
        let sift = |row: usize| {
            prefetch(heaps, numbers.get(row + AHEAD).map_or(0, |&it| it as usize * n));
            if offer(&mut heaps[numbers[row] as usize * n..][..n], ranks[row]) {
                passed.insert(row);
            }
        };
        // As for `Leaders`, where there are few groups.
        match count < batch.rows / AHEAD && ranks.first() > ranks.last() {
            true => (0..batch.rows).rev().for_each(sift),
            false => (0..batch.rows).for_each(sift),
        }
        let place = |&row: &u32| (numbers[row as usize], ranks[row as usize]);
        let mut rows = passed.to_rows();
        rows.retain(|row| self.may_lead(place(row)));
        let places = rows.iter().map(place).collect();
        Ok(Candidates { rows: batch.take(&rows.into())?, places })
    }

    fn may_lead(&self, (group, rank): (u32, i64)) -> bool {
        rank <= self.heaps[group as usize * self.n]
    }

    /// Those of some earlier rows that later ones have not outdone.
    fn remaining(&self, Candidates { rows, places }: Candidates) -> Result<Batch> {
        rows.take(&Bits(bits_where(&places, &places, |it, _| self.may_lead(it))).to_rows().into())
    }
}

/// The rows in their order, less some that have `n` others of their group strictly before them in
/// the order `by`. When there is too much to remember, it starts afresh.
pub fn top_rows(
    input: Stream,
    groups: Vec<SortKey>,
    by: SortKey,
    n: usize,
    run: &Arc<Run>,
) -> Stream {
    if groups.is_empty() {
        let leaders = Leaders::new(by, n);
        let leading = move |batch: Batch| batch.take(&leaders.offer(&batch)?.to_rows().into());
        return Box::new(input.map(move |batch| leading(batch?)));
    }
    let (n, most, mut input) = (n.max(1), run.working_bytes(), non_empty(input).fuse());
    let groups = Vec::from_iter(groups.iter().map(|key| key.column));
    flatten(move || {
        let (mut index, mut places) = (KeyIndex::default(), KeyPlaces::within(most / 8));
        let (mut best, mut waiting) = (BestRanks { by, n, heaps: Vec::new() }, Vec::new());
        let (mut waiting_bytes, mut held, mut unranked) = (0, HeldBytes::default(), None);
        while let Some(batch) = input.next().transpose()? {
            let (numbers, _) = places.insert(&batch.select(&groups), &mut index)?;
            let bytes = index.bytes() + places.bytes() + 16 * n * index.count() + waiting_bytes;
            if bytes > most {
                unranked = Some(Ok(batch));
                break;
            }
            let mut found = best.offer(&batch, &numbers, index.count())?;
            if found.rows.rows > 0 {
                found.rows = found.rows.compact();
                waiting_bytes += found.rows.footprint() + ROW_BYTES * found.rows.rows;
                waiting.push(found);
            }
            held.set(bytes);
        }
        let has_rows = !waiting.is_empty() || unranked.is_some();
        let rows = waiting.into_iter().map(move |it| best.remaining(it)).chain(unranked);
        Ok(has_rows.then(|| Box::new(rows) as Stream))
    })
}

/// As [`top_rows`], for batches that each hold all the rows of their first keys. What is left of a
/// batch is stably sorted by that key.
pub fn top_of_batches(input: Stream, groups: Vec<SortKey>, by: SortKey, n: usize) -> Stream {
    let (mut index, mut sorter) = (KeyIndex::default(), RunSorter::default());
    let mut best = BestRanks { by, n: n.max(1), heaps: Vec::new() };
    let columns = Vec::from_iter(groups.iter().map(|key| key.column));
    Box::new(non_empty(input).map(move |batch| {
        let batch = batch?;
        index.clear();
        best.heaps.clear();
        let (numbers, _) = index.insert(&Keys::of_columns(&batch, &columns)?);
        let rows = best.offer(&batch, &numbers, index.count())?.rows;
        rows.take(&sorter.order(&Keys::new(&rows, &groups[..1])?))
    }))
}
