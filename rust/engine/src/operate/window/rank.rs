//! Ranks and tiles, from each key's values alone: the rows are never moved.
//!
//! A stretch of values becomes a [`ValueCounts`]: its distinct values in order, how often each occurs,
//! and which of them each row has. The ranks follow from the counts. A key that is too long for one
//! census has several, which are stored, and whose distinct values are merged when it ends.
//!
//! ```text
//! rows      30 10 30 20      values   10 20 30
//! slots      2  0  2  1      counts    1  1  2
//! min_rank   3  1  3  2      scores    1  2  3
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, UInt32Array};
use serde::{Deserialize, Serialize};

use super::paged::Paged;
use super::{Kernel, Setup, Transfer, ValueQueue};
use crate::base::{Batch, Result, Run, concat_arrays};
use crate::expr::test;
use crate::key::{Keys, Presorted, sort_order};
use crate::operate::definition::{Arguments, Definition};
use crate::operate::{Axis, Sensitivity, function};
use crate::order::Marks;
use crate::store::{Store, Stored};
use crate::types::{Type, raw_values, unless_all};

/// What a rank is, and so what equal values get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ranking {
    /// A place each, in the order of their rows.
    First,
    /// The least of their places.
    Min,
    /// The greatest.
    Max,
    /// The mean.
    Average,
    /// The place among distinct values.
    Dense,
    /// `Min`, scaled to run from 0 to 1.
    Percent,
    /// The share of values that are no greater.
    Cumulative,
    /// `First`, cut into this many groups, of which the earlier may be one larger.
    Tile(NonZeroU32),
}

impl Definition for function::Rank {
    fn r_name(&self) -> &'static str {
        "rank"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        let is_share =
            matches!(self.kind, Ranking::Average | Ranking::Percent | Ranking::Cumulative);
        args.if_comparable(if is_share { Type::DOUBLE } else { Type::COUNT })
    }

    fn sensitivity(&self) -> Sensitivity {
        use Ranking as R;
        match self.kind {
            R::First | R::Tile(_) => Sensitivity::Rows,
            R::Min | R::Max | R::Average | R::Dense | R::Percent | R::Cumulative => {
                Sensitivity::None
            }
        }
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        let axis = Axis::new(&setup.signature.args[0], self.descending)?;
        Ok(Some(Box::new(Rank::new(self.kind, axis, setup.run))))
    }
}

/// The slot of a missing value, which has no rank.
const NO_SLOT: u32 = u32::MAX;
const NO_RANK: f64 = -1.0;
/// What a row costs while its census is made.
const ROW_BYTES: usize = 64;
/// From this many rows, the radix sort repays its setting up.
const RADIX_ROWS: usize = 512;
/// A long key may have thousands of censuses, each with its ends in memory.
const PAGE_BYTES: usize = 4 << 10;

#[derive(Default)]
struct ValueCounts {
    /// Each distinct value, and its number of rows.
    counts: Vec<(i64, u32)>,
    /// For each row, the place of its value in `counts`.
    slots: Vec<u32>,
    /// The rows with a value, in its order.
    order: Vec<u32>,
}

impl ValueCounts {
    fn take(&mut self, positions: &Int64Array, rows: Range<usize>) -> Result<()> {
        let values = &positions.values()[rows.clone()];
        let is_known = |row: &u32| positions.is_valid(rows.start + *row as usize);
        self.order.clear();
        if rows.len() < RADIX_ROWS {
            self.order.extend((0..rows.len() as u32).filter(is_known));
            self.order.sort_unstable_by_key(|&row| values[row as usize]);
        } else {
            let column: ArrayRef = Arc::new(positions.slice(rows.start, rows.len()));
            let order = sort_order(&Keys::of_groups(&[column], rows.len())?, Presorted::No);
            self.order.extend(order.values().iter().copied().take_while(is_known));
        }
        self.counts.clear();
        self.slots.clear();
        self.slots.resize(rows.len(), NO_SLOT);
        for &row in &self.order {
            let value = values[row as usize];
            match self.counts.last_mut() {
                Some((last, count)) if *last == value => *count += 1,
                _ => self.counts.push((value, 1)),
            }
            self.slots[row as usize] = self.counts.len() as u32 - 1;
        }
        Ok(())
    }
}

/// How far a walk through a key's distinct values has come.
#[derive(Clone, Copy, Default)]
struct RankCursor {
    rows: i64,
    values: i64,
}

impl RankCursor {
    /// The score of the next value, which `tied` rows have, for a row that `earlier` of them
    /// precede. [`Ranking::result`] makes a rank of it.
    #[inline]
    fn score(self, kind: Ranking, tied: i64, earlier: i64) -> i64 {
        match kind {
            Ranking::First | Ranking::Tile(_) => self.rows + earlier + 1,
            Ranking::Min | Ranking::Percent => self.rows + 1,
            Ranking::Max | Ranking::Cumulative => self.rows + tied,
            Ranking::Average => 2 * self.rows + tied + 1,
            Ranking::Dense => self.values + 1,
        }
    }

    fn pass(&mut self, tied: i64) {
        (self.rows, self.values) = (self.rows + tied, self.values + 1);
    }
}

impl Ranking {
    /// The rank for a score, in a key with this many values.
    #[inline]
    fn result(self, score: i64, known: i64) -> f64 {
        let (score, known) = (score as f64, known as f64);
        match self {
            Self::First | Self::Min | Self::Max | Self::Dense => score,
            Self::Average => score / 2.0,
            Self::Percent => (score - 1.0) / (known - 1.0),
            Self::Cumulative => score / known,
            Self::Tile(tiles) => {
                // Quotients of whole numbers below 2^53 round down as they should.
                let whole = |x: f64| x as i64 as f64;
                let size = whole(known / f64::from(tiles.get()));
                let larger = known - size * f64::from(tiles.get());
                1.0 + match score <= larger * (size + 1.0) {
                    true => whole((score - 1.0) / (size + 1.0)),
                    false => whole((score - 1.0 - larger) / size),
                }
            }
        }
    }

    /// Appends the rank of each row, given the score of the first row with each value.
    fn append(self, slots: &[u32], scores: &mut [i64], known: i64, ranks: &mut Vec<f64>) {
        let step = i64::from(matches!(self, Self::First | Self::Tile(_)));
        ranks.extend(slots.iter().map(|&slot| {
            scores.get_mut(slot as usize).map_or(NO_RANK, |score| {
                *score += step;
                self.result(*score - step, known)
            })
        }));
    }

    fn column(self, ranks: Vec<f64>) -> ArrayRef {
        let nulls = unless_all(test(&ranks, |rank| rank != NO_RANK));
        let ranks = Float64Array::new(ranks.into(), nulls);
        match self {
            Self::Average | Self::Percent | Self::Cumulative => Arc::new(ranks),
            _ => Arc::new(ranks.unary::<_, Int64Type>(|rank| rank as i64)),
        }
    }
}

/// The census of a stretch of a long key.
struct StoredCensus {
    counts: Paged<(i64, u32)>,
    slots: Stored,
    scores: Paged<i64>,
}

struct Rank {
    kind: Ranking,
    axis: Axis,
    /// The open key's values since its last census.
    open: Vec<ArrayRef>,
    open_rows: usize,
    earlier: Vec<StoredCensus>,
    census: ValueCounts,
    scores: Vec<i64>,
    stored_slots: Store,
    pages: Store,
}

impl Rank {
    fn new(kind: Ranking, axis: Axis, run: &Arc<Run>) -> Self {
        let (open, earlier, census, scores) = Default::default();
        let (stored_slots, pages) = (Store::new(run), Store::new(run));
        Self { kind, axis, open, open_rows: 0, earlier, census, scores, stored_slots, pages }
    }

    /// Appends the ranks of a key that the last census holds whole.
    fn rank_census(&mut self, ranks: &mut Vec<f64>) {
        let mut passed = RankCursor::default();
        self.scores.clear();
        for &(_, tied) in &self.census.counts {
            self.scores.push(passed.score(self.kind, tied.into(), 0));
            passed.pass(tied.into());
        }
        self.kind.append(&self.census.slots, &mut self.scores, passed.rows, ranks);
    }

    fn hold(&mut self, positions: &Int64Array, rows: Range<usize>) -> Result<()> {
        self.open.push(Arc::new(positions.slice(rows.start, rows.len())));
        self.open_rows += rows.len();
        let is_full = self.open_rows * ROW_BYTES > self.pages.run.working_bytes();
        if is_full { self.store_census() } else { Ok(()) }
    }

    fn take_open_census(&mut self) -> Result<()> {
        let open = concat_arrays(&self.open.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        self.open.clear();
        self.census.take(open.as_primitive(), 0..std::mem::take(&mut self.open_rows))
    }

    fn store_census(&mut self) -> Result<()> {
        self.take_open_census()?;
        let slots = UInt32Array::from(std::mem::take(&mut self.census.slots));
        let rows = slots.len();
        let slots = self.stored_slots.put(&Batch::new(vec![Arc::new(slots)], rows))?;
        let mut counts = Paged::in_store(self.pages.clone(), PAGE_BYTES);
        counts.extend(self.census.counts.iter().copied())?;
        let scores = Paged::in_store(self.pages.clone(), PAGE_BYTES);
        self.earlier.push(StoredCensus { counts, slots, scores });
        Ok(())
    }

    /// Scores the values of every stored census, and gives the number of rows that have a value.
    fn merge(&mut self) -> Result<i64> {
        let head = |(at, it): (usize, &StoredCensus)| Some(Reverse((it.counts.front()?.0, at)));
        let mut heads: BinaryHeap<_> = self.earlier.iter().enumerate().filter_map(head).collect();
        let (mut passed, mut holders) = (RankCursor::default(), Vec::new());
        while let Some(&Reverse((value, _))) = heads.peek() {
            let mut tied = 0;
            while let Some(mut first) = heads.peek_mut().filter(|first| first.0.0 == value) {
                let at = first.0.1;
                holders.push((at, tied));
                tied += self.earlier[at].counts.pop_front()?.map_or(0, |it| i64::from(it.1));
                match head((at, &self.earlier[at])) {
                    Some(next) => *first = next,
                    None => drop(PeekMut::pop(first)),
                }
            }
            for (at, earlier) in holders.drain(..) {
                self.earlier[at].scores.push_back(passed.score(self.kind, tied, earlier))?;
            }
            passed.pass(tied);
        }
        Ok(passed.rows)
    }
}

impl Kernel for Rank {
    fn push(&mut self, args: &[ArrayRef], marks: &Marks, out: &mut ValueQueue) -> Result<()> {
        let positions = self.axis.positions(&args[0])?;
        if !marks.continued().is_empty() {
            self.hold(&positions, marks.continued())?;
        }
        let Some(&last) = marks.starts.last() else { return Ok(()) };
        self.finish(out)?;
        let mut ranks = Vec::with_capacity(marks.rows);
        for rows in marks.started().take(marks.starts.len() - 1) {
            self.census.take(&positions, rows)?;
            self.rank_census(&mut ranks);
        }
        out.push(self.kind.column(ranks))?;
        self.hold(&positions, last as usize..marks.rows)
    }

    fn finish(&mut self, out: &mut ValueQueue) -> Result<()> {
        if self.open_rows > 0 && self.earlier.is_empty() {
            let mut ranks = Vec::new();
            self.take_open_census()?;
            self.rank_census(&mut ranks);
            return out.push(self.kind.column(ranks));
        }
        if self.open_rows > 0 {
            self.store_census()?;
        }
        let (known, kind) = (self.merge()?, self.kind);
        for StoredCensus { slots, mut scores, .. } in self.earlier.drain(..) {
            out.defer(slots.rows(), move || {
                let (mut scores, mut ranks) = (scores.take_all()?, Vec::new());
                kind.append(&raw_values(&slots.load()?.columns[0]), &mut scores, known, &mut ranks);
                Ok(kind.column(ranks))
            });
        }
        Ok(())
    }

    fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        let mut positions = Vec::new();
        for StoredCensus { mut counts, slots, .. } in self.earlier.drain(..) {
            let (counts, slots) =
                (counts.take_all()?, raw_values::<u32>(&slots.load()?.columns[0]));
            positions.extend(slots.iter().map(|&slot| counts.get(slot as usize).map(|it| it.0)));
        }
        positions.extend(self.open.iter().flat_map(|it| it.as_primitive::<Int64Type>()));
        (self.open, self.open_rows) = (Vec::new(), 0);
        state.value(&mut positions)?;
        let mut batches = positions.chunks(self.pages.run.settings.batch_rows);
        batches.try_for_each(|batch| self.hold(&batch.iter().collect(), 0..batch.len()))
    }
}
