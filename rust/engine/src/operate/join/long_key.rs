//! One key whose right rows are too many for one step, and are kept in blocks in their own order.

use std::sync::Arc;

use super::probe::MatchedRows;
use super::sweep::Sweep;
use super::{Matching, Multiple};
use crate::base::{Batch, Reservation, Result, Stream, flatten};
use crate::store::{KeptRows, Store};

pub(super) struct StoredKey {
    matching: Arc<Matching>,
    store: Store,
    kept: KeptRows,
    /// The rows of each block that have matched.
    seen: Vec<Arc<MatchedRows>>,
    /// A sweep is several stages at once, which is more than one thread's share of the budget.
    _room: Option<Reservation>,
}

impl StoredKey {
    pub fn new(matching: &Arc<Matching>) -> Self {
        let (run, sweeps) = (&matching.run, !matching.comparisons.is_empty());
        Self {
            matching: matching.clone(),
            store: Store::new(run),
            kept: KeptRows::default(),
            seen: Vec::new(),
            _room: sweeps.then(|| run.pool.reserve(2 * run.working_bytes())).flatten(),
        }
    }

    pub fn push(&mut self, block: &Batch) -> Result<()> {
        self.seen
            .extend((block.rows > 0).then(|| MatchedRows::new(block.rows, &self.matching.rules)));
        self.kept.push(block, &self.store)
    }

    /// All the rows, if the pool has room after all for them and for one row's pairs.
    pub fn load(&self) -> Result<Option<(Batch, Reservation)>> {
        let loaded = self.matching.load_right(&self.kept, 16)?;
        loaded.map(|(batches, room)| Ok((Batch::concat(&batches)?, room))).transpose()
    }

    /// The result's rows for right rows with no match, to be read once all the left has been.
    pub fn lone_right(self: &Arc<Self>) -> Stream {
        let count = if self.matching.rules.minds_lone_right() { self.seen.len() } else { 0 };
        let (this, mut blocks) = (self.clone(), 0..count);
        flatten(move || {
            let Some(at) = blocks.next() else { return Ok(None) };
            let (rows, seen) = (this.kept.blocks[at].load()?, this.seen[at].clone());
            Ok(Some(this.matching.lone_right(rows, seen, 0)))
        })
    }

    /// The result's rows for all the left rows of this key, in a join with inequalities.
    pub fn search(&self, left: impl Iterator<Item = Result<Batch>>) -> Result<Stream> {
        let right = self.kept.blocks.iter().map(|block| block.load());
        Sweep::new(right, &self.seen, &self.matching)?.join(left)
    }

    /// The result's rows for some left rows of this key, in a join on keys alone.
    pub fn join(self: &Arc<Self>, left: Batch) -> Result<Stream> {
        let (matching, rules) = (&self.matching, &self.matching.rules);
        if matching.eligible(left.slice(0..1), &matching.left)?.rows == 0 {
            return matching.lone_left(left);
        }
        let last = self.seen.len() - 1;
        let (at, row) = match rules.multiple {
            Multiple::All if !rules.is_filter() => return self.with_every_row(left),
            Multiple::Last => (last, self.kept.blocks[last].rows() as u32 - 1),
            _ => (0, 0),
        };
        let rows = if rules.is_filter() && !rules.stands_alone(1)? { 0 } else { left.rows };
        let (lefts, rights) = (Vec::from_iter(0..rows as u32), vec![row; rows]);
        self.seen[at].mark(&rights, rules)?;
        Ok(matching.gather_all((left, lefts), (self.kept.blocks[at].load()?, rights)))
    }

    fn with_every_row(self: &Arc<Self>, left: Batch) -> Result<Stream> {
        self.matching.rules.stands_alone(self.kept.rows)?;
        let (this, count) = (self.clone(), self.seen.len());
        let mut visits =
            (0..left.rows as u32).flat_map(move |row| (0..count).map(move |at| (row, at)));
        Ok(flatten(move || {
            let Some((row, at)) = visits.next() else { return Ok(None) };
            let block = this.kept.blocks[at].load()?;
            let all = Vec::from_iter(0..block.rows as u32);
            this.seen[at].mark(&all, &this.matching.rules)?;
            Ok(Some(this.matching.gather_all((left.clone(), vec![row; all.len()]), (block, all))))
        }))
    }
}
