//! The join within one key whose right rows don't fit in memory.
//!
//! They are kept in blocks. Many left rows at once visit each block that their values can reach,
//! and the pairs are then sorted back into the order of the left.

use std::sync::Arc;

use arrow_array::UInt32Array;

use super::haystack::{Haystack, Operands};
use super::probe::{Seen, flatten};
use super::{Matching, Multiple, NONE, Shelf};
use crate::base::{Batch, Reservation, Result, Stream};
use crate::order::Sorter;
use crate::order::key::{Point, SortKey};
use crate::order::spill::Store;

/// The least and greatest value of each operand. `None` if no row can match.
type Extent = Option<Vec<(Point, Point)>>;

/// The best value that a left row can match, and the block that has the match which counts.
type Best = Option<(Option<Point>, usize)>;

fn extent(operands: &Operands, rows: usize) -> Extent {
    let eligible = || (0..rows).filter(|&row| operands.is_eligible(row));
    eligible().next()?;
    let ends = operands.values.iter().map(|values| {
        let order = |a: &usize, b: &usize| values.compare(*a, values, *b);
        Some((values.point(eligible().min_by(order)?), values.point(eligible().max_by(order)?)))
    });
    ends.collect()
}

pub(super) struct LongKey {
    matching: Arc<Matching>,
    store: Store,
    shelf: Shelf,
    /// What is known of each block without loading it.
    notes: Vec<(Extent, Arc<Seen>)>,
}

impl LongKey {
    pub fn new(matching: &Arc<Matching>) -> Self {
        let store = Store::new(&matching.run);
        Self { matching: matching.clone(), store, shelf: Shelf::default(), notes: Vec::new() }
    }

    pub fn push(&mut self, block: &Batch) -> Result<()> {
        if block.rows > 0 {
            let operands = Operands::new(block, &self.matching.right, &self.matching)?;
            let seen = Seen::new(block.rows, &self.matching.rules);
            self.notes.push((extent(&operands, block.rows), seen));
        }
        self.shelf.push(block, &self.store)
    }

    /// All the rows, if the pool has room after all for them and for one row's pairs.
    pub fn load(&self) -> Result<Option<(Batch, Reservation)>> {
        self.shelf.load(16, &self.matching)
    }

    /// The result's rows for right rows with no match, to be read once all the left has been.
    pub fn lone_right(self: &Arc<Self>) -> Stream {
        let count = if self.matching.rules.minds_lone_right() { self.notes.len() } else { 0 };
        let (this, mut blocks) = (self.clone(), 0..count);
        flatten(move || {
            let Some(at) = blocks.next() else { return Ok(None) };
            let (rows, seen) = (this.shelf.blocks[at].load()?, this.notes[at].1.clone());
            Ok(Some(this.matching.lone_right(rows, seen, 0)))
        })
    }

    /// The result's rows for some left rows of this key.
    pub fn join(self: &Arc<Self>, left: Batch) -> Result<Stream> {
        let (matching, rules) = (&self.matching, &self.matching.rules);
        let operands = Operands::new(&left, &matching.left, matching)?;
        let mut blocks = self.within_reach(&extent(&operands, left.rows));
        if blocks.is_empty() {
            return matching.lone_left(left);
        }
        if matching.comparisons.is_empty() {
            match rules.multiple {
                Multiple::All if !rules.is_filter() => return self.with_every_row(left),
                Multiple::Last => drop(blocks.drain(..blocks.len() - 1)),
                _ => blocks.truncate(1),
            }
        }
        self.search(&left, &operands, &blocks)
    }

    fn within_reach(&self, left: &Extent) -> Vec<usize> {
        let reaches = |&at: &usize| {
            let (Some(left), Some(right)) = (left, &self.notes[at].0) else { return false };
            left.iter().zip(right).zip(&self.matching.comparisons).all(|((x, y), comparison)| {
                comparison.holds(if comparison.looks_back() {
                    x.1.cmp(&y.0)
                } else {
                    x.0.cmp(&y.1)
                })
            })
        };
        (0..self.notes.len()).filter(reaches).collect()
    }

    /// Every left row with every right row, which needs no sort.
    fn with_every_row(self: &Arc<Self>, left: Batch) -> Result<Stream> {
        self.matching.rules.stands_alone(self.shelf.blocks.iter().map(|it| it.rows()).sum())?;
        let (this, count) = (self.clone(), self.notes.len());
        let mut visits =
            (0..left.rows as u32).flat_map(move |row| (0..count).map(move |at| (row, at)));
        Ok(flatten(move || {
            let Some((row, at)) = visits.next() else { return Ok(None) };
            let (matching, left) = (this.matching.clone(), left.clone());
            let block = this.shelf.blocks[at].load()?;
            let all = Vec::from_iter(0..block.rows as u32);
            this.notes[at].1.mark(&all, &matching.rules)?;
            let step = matching.run.settings.batch_rows;
            Ok(Some(Box::new((0..block.rows).step_by(step).map(move |start| {
                matching.run.check()?;
                let rights = &all[start..block.rows.min(start + step)];
                matching.gather((&left, &vec![row; rights.len()]), (&block, rights))
            }))))
        }))
    }

    fn open(&self, block: usize) -> Result<Haystack> {
        Haystack::of_one_key(self.shelf.blocks[block].load()?, &self.matching)
    }

    /// The value by which `closest()` judges a match.
    fn value(&self, block: &Haystack, row: u32) -> Option<Point> {
        self.matching.closest.then(|| block.operands.values[0].point(row as usize))
    }

    /// A first visit to the blocks, for joins in which one block's matches can displace another's.
    fn best(&self, operands: &Operands, rows: usize, blocks: &[usize]) -> Result<Vec<Best>> {
        let (matching, mut found) = (&self.matching, Vec::new());
        let mut best: Vec<Best> = vec![None; rows];
        for &at in blocks {
            let block = self.open(at)?;
            for (row, best) in best.iter_mut().enumerate() {
                matching.run.check()?;
                let matches = block.matches((operands, row), 0, matching, &mut found);
                let Some(value) = matches.first().map(|&it| self.value(&block, it)) else {
                    continue;
                };
                let is_better = |(old, _): &(Option<Point>, usize)| match value == *old {
                    true => matching.rules.multiple == Multiple::Last,
                    false => (value > *old) == matching.comparisons[0].looks_back(),
                };
                if best.as_ref().is_none_or(is_better) {
                    *best = Some((value, at));
                }
            }
        }
        Ok(best)
    }

    fn search(&self, left: &Batch, operands: &Operands, blocks: &[usize]) -> Result<Stream> {
        let (matching, rules, run) = (&self.matching, &self.matching.rules, &self.matching.run);
        let takes_all = rules.multiple == Multiple::All;
        let has_rivals = !rules.is_filter() && (matching.closest || !takes_all);
        let best = if has_rivals { self.best(operands, left.rows, blocks)? } else { Vec::new() };
        let mut sorter = Sorter::new(vec![SortKey::group(matching.outputs.len())], Store::new(run));
        let mut send = |lefts: &[u32], right: &Batch, rights: &[u32]| {
            let step = run.settings.batch_rows;
            lefts.chunks(step).zip(rights.chunks(step)).try_for_each(|(lefts, rights)| {
                let mut batch = matching.gather((left, lefts), (right, rights))?;
                batch.columns.push(Arc::new(UInt32Array::from(lefts.to_vec())));
                sorter.push(batch)
            })
        };
        let (mut counts, mut found) = (vec![0; left.rows], Vec::new());
        for &at in blocks {
            let (block, mut lefts, mut rights) = (self.open(at)?, Vec::new(), Vec::new());
            for (row, count) in counts.iter_mut().enumerate() {
                run.check()?;
                let matches = block.matches((operands, row), 0, matching, &mut found);
                let Some(&first) = matches.first() else { continue };
                if let Some(Some((value, winner))) = best.get(row)
                    && (*value != self.value(&block, first) || (!takes_all && *winner != at))
                {
                    continue;
                }
                *count += matches.len();
                if !rules.is_filter() {
                    self.notes[at].1.mark(matches, rules)?;
                    rights.extend_from_slice(matches);
                    lefts.resize(rights.len(), row as u32);
                }
                if lefts.len() >= run.settings.batch_rows {
                    send(&std::mem::take(&mut lefts), &block.rows, &std::mem::take(&mut rights))?;
                }
            }
            send(&lefts, &block.rows, &rights)?;
        }
        let mut lone = Vec::new();
        for (row, count) in counts.into_iter().enumerate() {
            lone.extend(rules.stands_alone(count)?.then_some(row as u32));
        }
        send(&lone, &matching.right.empty, &vec![NONE; lone.len()])?;
        let outputs = Vec::from_iter(0..matching.outputs.len());
        Ok(Box::new(sorter.into_stream()?.map(move |batch| Ok(batch?.select(&outputs)))))
    }
}
