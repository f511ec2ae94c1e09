//! Cutting the left's intervals before each day on which the right has a row.
//!
//! ```text
//! right   a        b     c  c'
//! left       |-----------------------|
//! pieces     |--a-||--b----||---c'---|
//! ```

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, Float64Array, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::pairing::{Meeting, Paired, SharedKey};
use super::whole_keys::Room;
use crate::base::{Batch, Result, Run, Stream, stream_from};
use crate::key::{ABSENT, SortKey};
use crate::operate::axis::{dates, days};
use crate::operate::join::Picks;
use crate::order::Sorter;
use crate::store::{KeptRows, Store, Stored};
use crate::types::Type;

/// What the walk holds for each row of either side.
const ROW_BYTES: usize = 64;

/// Where the dates are. No interval ends before it starts, and one with a missing end stays whole.
#[derive(Clone)]
pub struct Splitting {
    /// The left's first and last days.
    pub ends: [usize; 2],
    /// The types of the pieces' first and last days.
    pub types: [Type; 2],
    /// The right's day, by which each key is sorted. None is missing, or the end of time.
    pub at: usize,
    /// The right's columns that a piece gets.
    pub columns: Vec<usize>,
}

/// The last row of the right on each day.
struct Changes {
    days: Vec<f64>,
    rows: Vec<u32>,
    /// Where each key's days start, and then their number.
    edges: Vec<usize>,
    values: Batch,
}

/// What is left of an interval.
struct Remainder {
    from: f64,
    /// The right's row that holds on that day.
    row: u32,
    /// The changes that are yet to cut it.
    cuts: Range<u32>,
}

struct Splitter {
    spec: Splitting,
    kept: Vec<usize>,
    changes: Option<Arc<Changes>>,
    /// The blocks of a long key, and the first day of each.
    long: Vec<(Arc<Stored>, f64)>,
    run: Arc<Run>,
}

#[inline]
fn known(days: &Float64Array, row: usize) -> Option<f64> {
    days.is_valid(row).then(|| days.value(row)).filter(|day| !day.is_nan())
}

impl Splitting {
    /// For each piece, the kept columns of the left, its first and last days, and the right's.
    pub fn split(&self, sides: Paired) -> Result<Stream> {
        let (kept, run) = (sides.kept.clone(), sides.run.clone());
        let room = Room::new(&run, ROW_BYTES);
        sides.walk(Splitter { spec: self.clone(), kept, changes: None, long: vec![], run }, room)
    }

    fn changes(&self, right: &Batch, keys: &[u32]) -> Result<Arc<Changes>> {
        let all = days(&right.columns[self.at])?.unary::<_, _>(f64::floor);
        let (all, mut edges): (Float64Array, _) = (all, vec![0]);
        let (mut days, mut rows) = (Vec::with_capacity(all.len()), Vec::with_capacity(all.len()));
        for ends in keys.windows(2) {
            for row in ends[0]..ends[1] {
                let day = all.value(row as usize);
                if row + 1 == ends[1] || day != all.value(row as usize + 1) {
                    days.push(day);
                    rows.push(row);
                }
            }
            edges.push(days.len());
        }
        Ok(Arc::new(Changes { days, rows, edges, values: right.select(&self.columns) }))
    }

    fn ends(&self, left: &Batch) -> Result<[Float64Array; 2]> {
        Ok([days(&left.columns[self.ends[0]])?, days(&left.columns[self.ends[1]])?])
    }
}

impl Splitter {
    /// The pieces of the rows `kept`, in batches of the usual size however many a row has.
    fn pieces(
        &self,
        kept: Batch,
        ends: [Float64Array; 2],
        keys: &[SharedKey],
        changes: Arc<Changes>,
    ) -> Stream {
        let whole = |&from: &f64| Remainder { from, row: ABSENT, cuts: 0..0 };
        let mut rest: Vec<_> = ends[0].values().iter().map(whole).collect();
        for SharedKey { left, key } in keys {
            let start = changes.edges[*key];
            let days = &changes.days[start..changes.edges[key + 1]];
            for (row, rest) in left.clone().zip(&mut rest[left.clone()]) {
                let Some(from) = known(&ends[0], row) else { continue };
                let up_to = |end: f64| (start + days.partition_point(|&day| day <= end)) as u32;
                let first = up_to(from);
                rest.cuts = first..known(&ends[1], row).map_or(first, up_to);
                if first as usize > start {
                    rest.row = changes.rows[first as usize - 1];
                }
            }
        }
        let width = |rows: &Batch| rows.bytes() / rows.rows.max(1);
        let most = self.run.rows_of_width(width(&kept) + width(&changes.values) + ROW_BYTES);
        let (types, run, mut row) = (self.spec.types.clone(), self.run.clone(), 0);
        stream_from(move || {
            run.check()?;
            if row == kept.rows {
                return Ok(None);
            }
            let [mut lefts, mut rights] = [(); 2].map(|()| Vec::with_capacity(most));
            let mut days = [(); 2].map(|()| Vec::with_capacity(most));
            while row < kept.rows && lefts.len() < most {
                let rest = &mut rest[row];
                lefts.push(row as u32);
                rights.push(rest.row);
                days[0].push(rest.from);
                if let Some(cut) = rest.cuts.next() {
                    (rest.from, rest.row) =
                        (changes.days[cut as usize], changes.rows[cut as usize]);
                    days[1].push(rest.from - 1.0);
                } else {
                    days[1].push(ends[1].value(row));
                    row += 1;
                }
            }
            let picks = Picks::new(&lefts);
            let mut columns =
                kept.columns.iter().map(|it| picks.of(it)).collect::<Result<Vec<_>>>()?;
            for ((days, ends), ty) in days.into_iter().zip(&ends).zip(&types) {
                let nulls = ends.nulls().map(|nulls| {
                    let is_known = |at: usize| nulls.is_valid(lefts[at] as usize);
                    NullBuffer::new(BooleanBuffer::collect_bool(lefts.len(), is_known))
                });
                columns.push(dates(Float64Array::new(days.into(), nulls), ty));
            }
            let picks = Picks::new(&rights);
            for column in &changes.values.columns {
                columns.push(picks.of(column)?);
            }
            Ok(Some(Batch::new(columns, lefts.len())))
        })
    }
}

/// The part of an interval that is neither before `start` nor from `until` on. One that stays whole
/// is all where it starts.
fn clipped(
    ends: &[Float64Array; 2],
    row: usize,
    (start, until): (Option<f64>, Option<f64>),
) -> Option<[Option<f64>; 2]> {
    let own = ends.each_ref().map(|it| it.is_valid(row).then(|| it.value(row)));
    let Some(from) = known(&ends[0], row) else { return start.is_none().then_some(own) };
    let (first, to) = (start.map_or(from, |start| from.max(start)), known(&ends[1], row));
    let cut = until.filter(|&until| to.is_some_and(|to| until <= to));
    (first <= to.unwrap_or(from) && until.is_none_or(|until| first < until))
        .then_some([Some(first), cut.map(|day| day - 1.0).or(own[1])])
}

impl Meeting for Splitter {
    fn take_keys(&mut self, rows: Batch, edges: Vec<u32>) -> Result<()> {
        self.long.clear();
        self.changes = Some(self.spec.changes(&rows, &edges)?);
        Ok(())
    }

    fn meet(&mut self, left: Batch, keys: &[SharedKey]) -> Result<Stream> {
        let changes = self.changes.clone().expect("a walk starts by taking no rows");
        Ok(self.pieces(left.select(&self.kept), self.spec.ends(&left)?, keys, changes))
    }

    fn take_long_key(&mut self, rows: KeptRows) -> Result<()> {
        let with_start = |block: Arc<Stored>| {
            self.run.check()?;
            let first = block.load()?.columns[self.spec.at].slice(0, 1);
            Ok((block, days(&first)?.value(0).floor()))
        };
        self.long = rows.blocks.into_iter().map(with_start).collect::<Result<_>>()?;
        Ok(())
    }

    /// Each block cuts the parts of the intervals that lie in its days, and the pieces are then
    /// sorted back by the number of their row.
    fn meet_long_key(&mut self, left: Batch) -> Result<Stream> {
        let (ends, kept, number) =
            (self.spec.ends(&left)?, left.select(&self.kept), self.kept.len());
        let mut sorter = Sorter::new(vec![SortKey::group(number)], Store::new(&self.run));
        for (at, (block, start)) in self.long.iter().enumerate() {
            self.run.check()?;
            let window = ((at > 0).then_some(*start), self.long.get(at + 1).map(|it| it.1));
            let part = |row: usize| Some((row as u32, clipped(&ends, row, window)?));
            let (rows, parts): (Vec<_>, Vec<_>) = (0..left.rows).filter_map(part).unzip();
            if rows.is_empty() {
                continue;
            }
            let (all, rows) =
                ([SharedKey { left: 0..rows.len(), key: 0 }], UInt32Array::from(rows));
            let mut numbered = kept.take(&rows)?;
            numbered.columns.push(Arc::new(rows));
            let ends = [0, 1].map(|end| parts.iter().map(|it| it[end]).collect());
            let changes = self.spec.changes(&block.load()?, &[0, block.rows() as u32])?;
            self.pieces(numbered, ends, &all, changes).try_for_each(|it| sorter.push(it?))?;
        }
        Ok(Box::new(sorter.into_stream()?.map(move |rows| {
            let mut rows = rows?;
            rows.columns.remove(number);
            Ok(rows)
        })))
    }
}
