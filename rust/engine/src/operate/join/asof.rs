//! The as-of join: one walk along both sides, each in order of key and then time.
//!
//! ```text
//! right times   2   5   5   9   9   |   14        the left row's time is 9, or up to 14
//!                       ^       ^       ^
//!                  earlier    last     next
//! ```
//!
//! The cursor `|` only moves forward, and every direction's match is one of the three rows
//! beside it. So two rows are all that outlive a batch of the right.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, Int64Array};
use arrow_buffer::NullBuffer;
use serde::{Deserialize, Serialize};

use super::probe::Picks;
use super::{InequalitySign, JoinedColumn, NONE, Side};
use crate::base::{Batch, Result, Stream, stream_from};
use crate::key::Keys;
use crate::operate::{Axis, Distance};
use crate::order::{KeyedBatch, KeyedStream};

/// The rows of earlier batches that stand before a right batch's own: `earlier` and `last`.
const CARRIED: usize = 2;

/// Where an as-of join looks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Direction {
    /// Whether it looks both ways.
    pub nearest: bool,
    /// The greatest distance of a match.
    pub tolerance: Distance,
}

/// An as-of join, with its columns by position. Each side's one operand is its time.
pub struct AsOf {
    /// The side that has every row kept.
    pub left: Side,
    /// The side that is searched.
    pub right: Side,
    /// How the left time must stand to the right.
    pub comparison: InequalitySign,
    /// Where to look.
    pub direction: Direction,
    /// The axis of both times.
    pub axis: Axis,
    /// The result's columns.
    pub outputs: Vec<JoinedColumn>,
}

/// A batch, and how far the walk has come in it.
struct TimedBatch {
    batch: Batch,
    keys: Keys,
    times: Int64Array,
    /// The rows with both a key and a time. `None` means all.
    complete: Option<NullBuffer>,
    /// The rows that start a key, and then the number of rows.
    edges: Vec<u32>,
    /// The first edge after `row`, once [`TimedBatch::key_end`] has been called.
    edge: usize,
    row: usize,
}

impl TimedBatch {
    fn new(KeyedBatch { batch, marks }: KeyedBatch, side: &Side, axis: &Axis) -> Result<Self> {
        let (keys, times) =
            (side.keys_of(&batch)?, axis.positions(&batch.columns[side.operands[0]])?);
        let mut edges = marks.starts;
        edges.push(batch.rows as u32);
        Ok(Self { complete: side.complete(&batch), batch, keys, times, edges, edge: 0, row: 0 })
    }

    fn is_spent(&self) -> bool {
        self.row == self.batch.rows
    }

    /// Where the present row's key ends in this batch.
    #[inline]
    fn key_end(&mut self) -> usize {
        while self.edges[self.edge] as usize <= self.row {
            self.edge += 1;
        }
        self.edges[self.edge] as usize
    }

    /// The key's rows from the present one, but for those with no time, which are last.
    #[inline]
    fn timed(&mut self) -> Range<usize> {
        let mut end = self.key_end();
        while end > self.row && self.times.is_null(end - 1) {
            end -= 1;
        }
        self.row..end
    }
}

/// A right row, by its place among the carried rows and the batch's.
#[derive(Clone, Copy)]
struct TimedRow {
    place: u32,
    time: i64,
}

const NOBODY: TimedRow = TimedRow { place: NONE, time: 0 };

struct Walk {
    join: Arc<AsOf>,
    inputs: (KeyedStream, KeyedStream),
    left: Option<TimedBatch>,
    /// `None` before the first batch, and after the last.
    right: Option<TimedBatch>,
    /// The right's columns that the result has, with the carried rows first.
    payload: Batch,
    /// Where those columns are in the right's batches.
    payload_columns: Vec<usize>,
    /// The last row behind the cursor, if it has the left's key.
    last: TimedRow,
    /// The last row with a time before that of `last`.
    earlier: TimedRow,
}

impl AsOf {
    /// Joins two streams. Both are read to their ends, where the check of their order may yet fail.
    pub fn join(self: &Arc<Self>, left: KeyedStream, right: KeyedStream) -> Stream {
        let of_right = |output: &JoinedColumn| {
            if let JoinedColumn::Right(at) = output { Some(*at) } else { None }
        };
        let payload_columns: Vec<_> = self.outputs.iter().filter_map(of_right).collect();
        let mut walk = Walk {
            join: self.clone(),
            inputs: (left, Box::new(right.fuse())),
            left: None,
            right: None,
            payload: self.right.empty.select(&payload_columns),
            payload_columns,
            last: NOBODY,
            earlier: NOBODY,
        };
        stream_from(move || walk.next())
    }
}

impl Walk {
    fn next(&mut self) -> Result<Option<Batch>> {
        loop {
            let Some(mut left) = self.next_left()? else {
                return self.inputs.1.try_for_each(|rows| rows.map(drop)).map(|()| None);
            };
            if self.right.as_ref().is_none_or(TimedBatch::is_spent) {
                self.next_right()?;
            }
            let start = left.row;
            let places = self.walk(&mut left);
            let rows = left.batch.slice(start..left.row);
            self.left = Some(left).filter(|left| !left.is_spent());
            if rows.rows > 0 {
                return self.gather(&rows, &places).map(Some);
            }
        }
    }

    fn next_left(&mut self) -> Result<Option<TimedBatch>> {
        if self.left.is_some() {
            return Ok(self.left.take());
        }
        let Some(keyed) = self.inputs.0.next().transpose()? else { return Ok(None) };
        if keyed.marks.continued().is_empty() {
            (self.last, self.earlier) = (NOBODY, NOBODY);
        }
        TimedBatch::new(keyed, &self.join.left, &self.join.axis).map(Some)
    }

    fn next_right(&mut self) -> Result<()> {
        let Some(keyed) = self.inputs.1.next().transpose()? else {
            self.right = None;
            return Ok(());
        };
        let picks = Picks::new(&[self.earlier.place, self.last.place]);
        let carried = self.payload.columns.iter().map(|column| picks.of(column));
        let carried = Batch::new(carried.collect::<Result<_>>()?, CARRIED).compact();
        self.payload = Batch::concat(&[carried, keyed.batch.select(&self.payload_columns)])?;
        for (place, candidate) in [&mut self.earlier, &mut self.last].into_iter().enumerate() {
            if candidate.place != NONE {
                candidate.place = place as u32;
            }
        }
        self.right = Some(TimedBatch::new(keyed, &self.join.right, &self.join.axis)?);
        Ok(())
    }

    fn gather(&self, left: &Batch, places: &[u32]) -> Result<Batch> {
        let (picks, mut payload) = (Picks::new(places), 0..);
        let column = |output: &JoinedColumn| match *output {
            JoinedColumn::Left(at) | JoinedColumn::Either(at, _) => Ok(left.columns[at].clone()),
            JoinedColumn::Right(_) => {
                picks.of(&self.payload.columns[payload.next().unwrap_or_default()])
            }
        };
        Ok(Batch::new(self.join.outputs.iter().map(column).collect::<Result<_>>()?, left.rows))
    }

    /// The place of each left row's match, until either batch is spent. The three directions are
    /// compiled apart, so that the loop over rows holds only what one needs.
    fn walk(&mut self, left: &mut TimedBatch) -> Vec<u32> {
        let join = self.join.clone();
        let (axis, strict, tolerance) =
            (&join.axis, join.comparison.is_strict(), join.direction.tolerance);
        let (least, most) = (axis.at_least(-tolerance), axis.at_most(tolerance));
        let is_limited = tolerance.length().is_finite();
        let back =
            |time, it: TimedRow| if is_limited && it.time < least(time) { NONE } else { it.place };
        let ahead =
            |time, it: TimedRow| if is_limited && it.time > most(time) { NONE } else { it.place };
        if join.direction.nearest {
            self.walk_with(left, true, |time, [earlier, last, next]| {
                let before = if strict && last.time == time { earlier } else { last };
                match (back(time, before), ahead(time, next)) {
                    (NONE, only) | (only, NONE) => only,
                    (_, after) if axis.is_nearer_to_last(before.time, time, next.time) => after,
                    (before, _) => before,
                }
            })
        } else if join.comparison.looks_back() {
            self.walk_with(left, !strict, |time, [_, last, _]| back(time, last))
        } else {
            self.walk_with(left, strict, |time, [_, _, next]| ahead(time, next))
        }
    }

    /// `passes_equals` says whether the cursor moves over right rows at the left row's own time.
    fn walk_with(
        &mut self,
        left: &mut TimedBatch,
        passes_equals: bool,
        choose: impl Fn(i64, [TimedRow; 3]) -> u32,
    ) -> Vec<u32> {
        let mut places = Vec::with_capacity(left.batch.rows - left.row);
        let (mut earlier, mut last) = (self.earlier, self.last);
        let tracks_earlier = self.join.direction.nearest;
        'keys: while !left.is_spent() {
            let (rows, end) = (left.timed(), left.key_end());
            let can_match = left.complete.as_ref().is_none_or(|rows| rows.is_valid(left.row));
            let (mut times, mut at, mut may_go_on) = (&[][..], 0, false);
            if let Some(right) = self.right.as_mut().filter(|_| can_match) {
                let order = loop {
                    if right.is_spent() {
                        break 'keys;
                    }
                    match right.keys.compare(right.row, &left.keys, left.row) {
                        order if order.is_lt() => right.row = right.key_end(),
                        order => break order,
                    }
                };
                at = right.row;
                if order.is_eq() {
                    let timed = right.timed();
                    may_go_on = timed.end == right.batch.rows;
                    times = &right.times.values()[..timed.end];
                }
            }
            let (first, mut is_waiting) = (at, false);
            for &time in &left.times.values()[if can_match { rows } else { 0..0 }] {
                while let Some(&passed) = times.get(at)
                    && (passed < time) | (passes_equals & (passed == time))
                {
                    if tracks_earlier && passed != last.time {
                        earlier = last;
                    }
                    last = TimedRow { place: (at + CARRIED) as u32, time: passed };
                    at += 1;
                }
                let next = match times.get(at) {
                    Some(&time) => TimedRow { place: (at + CARRIED) as u32, time },
                    None if may_go_on => {
                        is_waiting = true;
                        break;
                    }
                    None => NOBODY,
                };
                places.push(choose(time, [earlier, last, next]));
                left.row += 1;
            }
            if let Some(right) = &mut self.right {
                right.row += at - first;
            }
            if is_waiting {
                break;
            }
            places.resize(places.len() + end - left.row, NONE);
            left.row = end;
            if !left.is_spent() {
                (earlier, last) = (NOBODY, NOBODY);
            }
        }
        (self.earlier, self.last) = (earlier, last);
        places
    }
}
