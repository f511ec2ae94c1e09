//! Cutting a key's intervals at each other's ends, and summarising the rows over each piece.
//!
//! ```text
//! rows     |--- a ---|          |- c -|
//!               |--- b ---|
//! pieces   |-a-||-ab-||-b-|     |- c -|
//! ```
//!
//! The pieces come from the sorted ends alone. Each row then covers a range of them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Float64Array, Int64Array, UInt32Array};

use super::index::{Extent, count_while, hull, overlap};
use super::ranges::{Link, RangeFold, STATE_BYTES, minds_order, range_folds};
use super::whole_keys::{Room, Stretch, WholeKeys, with_places};
use crate::base::{Batch, Result, Run, Stream, flatten};
use crate::key::SortKey;
use crate::operate::Aggregate;
use crate::operate::axis::{dates, days};
use crate::order::{KeyedStream, Sorter};
use crate::store::{KeptRows, Store};
use crate::types::Type;

/// Stands for an infinite date, and leaves room for [`marks`].
const ENDLESS: i64 = 1 << 60;
/// What the walk holds for each row, but for the aggregates of its two pieces.
const ROW_BYTES: usize = 128;

/// The columns of the rows, of which none has a missing end or ends before it starts.
#[derive(Clone)]
pub struct Overlay {
    /// The first and last days.
    pub ends: [usize; 2],
    /// The type of the pieces' days.
    pub ty: Type,
    /// The keys that start each row of the result.
    pub kept: Vec<usize>,
    /// What is made of the rows that cover a piece.
    pub aggregates: Vec<Aggregate>,
    /// How many columns the rows have.
    pub width: usize,
}

/// An interval's first day and the day after its last, each doubled, and odd if it opens.
#[inline]
fn marks(&[from, to]: &Extent) -> [i64; 2] {
    [2 * from + 1, 2 * (to + 1)]
}

/// Makes pieces from a key's marks, in order.
#[derive(Default)]
struct Cutter {
    open: i64,
    since: i64,
}

impl Cutter {
    #[inline]
    fn cut(&mut self, marks: &[i64], pieces: &mut Vec<Extent>) {
        for mark in marks {
            let day = mark >> 1;
            if self.open > 0 && day > self.since {
                pieces.push([self.since, day - 1]);
            }
            (self.open, self.since) = (self.open + 2 * (mark & 1) - 1, day);
        }
    }
}

/// A long key, whose pieces are made and summarised some at a time.
struct LongKey {
    rows: KeptRows,
    /// The days that each block covers.
    extents: Vec<Extent>,
    key: Batch,
    marks: Stream,
    cutter: Cutter,
}

struct Overlayer {
    spec: Overlay,
    folds: Vec<Box<dyn RangeFold>>,
    input: WholeKeys,
    long: Option<LongKey>,
    room: Room,
    run: Arc<Run>,
}

impl Overlay {
    /// For each piece, the kept columns, its first and last days, and the aggregates.
    pub fn pieces(&self, input: KeyedStream, run: &Arc<Run>) -> Result<Stream> {
        let input = if minds_order(&self.aggregates) { with_places(input) } else { input };
        let room = Room::new(run, ROW_BYTES + 2 * STATE_BYTES * self.aggregates.len());
        let mut this = Overlayer {
            spec: self.clone(),
            folds: range_folds(&self.aggregates, self.width)?,
            input: WholeKeys::new(input, room, run),
            long: None,
            room,
            run: run.clone(),
        };
        Ok(flatten(move || this.next()))
    }

    fn intervals(&self, rows: &Batch) -> Result<Vec<Extent>> {
        let [from, to] = [days(&rows.columns[self.ends[0]])?, days(&rows.columns[self.ends[1]])?];
        let whole = |&day: &f64| {
            let towards_zero = (day as i64).clamp(-ENDLESS, ENDLESS);
            (towards_zero - i64::from(towards_zero as f64 > day)).max(-ENDLESS)
        };
        Ok(from.values().iter().zip(to.values()).map(|(a, b)| [whole(a), whole(b)]).collect())
    }
}

impl Overlayer {
    fn next(&mut self) -> Result<Option<Stream>> {
        let rows = loop {
            if let Some(mut long) = self.long.take()
                && let Some(rows) = self.next_of_long_key(&mut long)?
            {
                self.long = Some(long);
                break rows;
            }
            match self.input.next()? {
                Some(Stretch::Short(rows, edges)) => break self.short_keys(&rows, &edges)?,
                Some(Stretch::Long(rows)) => self.long = Some(self.long_key(rows)?),
                None => return Ok(None),
            }
        };
        Ok(Some(Box::new(rows.chunks(self.run.settings.batch_rows).map(Ok))))
    }

    fn add(&mut self, rows: &Batch, links: &[Link]) -> Result<()> {
        self.folds.iter_mut().try_for_each(|fold| {
            self.run.check()?;
            fold.read(rows).map(|()| fold.spread(links))
        })
    }

    fn finish(&mut self, mut keys: Batch, pieces: &[Extent]) -> Result<Batch> {
        let day = |day: i64| day as f64 * if day.abs() < ENDLESS - 1 { 1.0 } else { f64::INFINITY };
        for end in 0..2 {
            let days = Float64Array::from_iter_values(pieces.iter().map(|it| day(it[end])));
            keys.columns.push(dates(days, &self.spec.ty));
        }
        for fold in &mut self.folds {
            keys.columns.push(fold.finish(&self.run)?);
        }
        Ok(keys)
    }

    fn short_keys(&mut self, rows: &Batch, edges: &[u32]) -> Result<Batch> {
        let (intervals, mut sorted) = (self.spec.intervals(rows)?, Vec::new());
        let (mut pieces, mut firsts) = (Vec::with_capacity(2 * rows.rows), Vec::new());
        let mut links = Vec::with_capacity(rows.rows);
        for ends in edges.windows(2) {
            let (own, start) = (ends[0] as usize..ends[1] as usize, pieces.len());
            sorted.clear();
            sorted.extend(intervals[own.clone()].iter().flat_map(marks));
            sorted.sort_unstable();
            Cutter::default().cut(&sorted, &mut pieces);
            firsts.resize(pieces.len(), ends[0]);
            let pieces = &pieces[start..];
            links.extend(own.filter(|_| !self.folds.is_empty()).map(|row| {
                let [from, to] = intervals[row];
                let first = pieces.partition_point(|it| it[0] < from);
                Link::new(row, start + first..start + pieces.partition_point(|it| it[0] <= to))
            }));
        }
        self.folds.iter_mut().for_each(|fold| fold.start(pieces.len()));
        self.add(rows, &links)?;
        self.finish(rows.select(&self.spec.kept).take(&firsts.into())?, &pieces)
    }

    fn long_key(&self, rows: KeptRows) -> Result<LongKey> {
        let mut sorter = Sorter::new(vec![SortKey::group(0)], Store::new(&self.run));
        let mut extents = Vec::new();
        for block in &rows.blocks {
            self.run.check()?;
            let intervals = self.spec.intervals(&block.load()?)?;
            let marks = Int64Array::from_iter_values(intervals.iter().flat_map(marks));
            sorter.push(Batch::new(vec![Arc::new(marks)], 2 * intervals.len()))?;
            extents.push(hull(intervals));
        }
        let key = rows.blocks[0].load()?.select(&self.spec.kept).slice(0..1).compact();
        let marks = Box::new(sorter.into_stream()?.fuse());
        Ok(LongKey { rows, extents, key, marks, cutter: Cutter::default() })
    }

    fn next_of_long_key(&mut self, long: &mut LongKey) -> Result<Option<Batch>> {
        let mut pieces = Vec::new();
        while pieces.len() < 2 * self.room.rows() {
            let Some(marks) = long.marks.next().transpose()? else { break };
            long.cutter.cut(marks.columns[0].as_primitive::<Int64Type>().values(), &mut pieces);
        }
        if pieces.is_empty() {
            return Ok(None);
        }
        self.folds.iter_mut().for_each(|fold| fold.start(pieces.len()));
        let reach = hull(pieces.iter().copied());
        for (block, &extent) in long.rows.blocks.iter().zip(&long.extents) {
            if self.folds.is_empty() || !overlap(extent, reach) {
                continue;
            }
            let rows = block.load()?;
            let link = |(row, [from, to]): (usize, Extent)| {
                let first = count_while(&pieces, |it| it[0] < from);
                let own = first..count_while(&pieces, |it| it[0] <= to);
                (!own.is_empty()).then(|| Link::new(row, own))
            };
            let intervals = self.spec.intervals(&rows)?.into_iter();
            self.add(&rows, &Vec::from_iter(intervals.enumerate().filter_map(link)))?;
        }
        let keys = long.key.take(&UInt32Array::from(vec![0; pieces.len()]))?;
        self.finish(keys, &pieces).map(Some)
    }
}
