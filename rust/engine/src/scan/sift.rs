//! Reading a filter's columns first, and the others only for the rows that pass.
//!
//! That spares whole pages if few rows pass, or they stand together. Otherwise it costs more than
//! it saves, so the rest of the row group is read as usual, and so are the next few.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::BooleanArray;

use super::format::IndexedTable;
use super::reader::overlap;
use super::request::Encoding;
use crate::base::{Batch, Result, Run, Stream};

/// Sifting goes on while no more than one row in so many starts a stretch that passes.
const ROWS_PER_STRETCH: usize = 64;
/// And while no more than one row in so many passes.
const ROWS_PER_PASS: usize = 4;
/// The most that is held of the rows that pass, since a merge holds as much for each of its runs.
const HELD_BYTES: usize = 2 << 20;
/// The row groups that are read as usual after one that was not worth sifting.
const REST: usize = 7;

type Passes = dyn Fn(&Batch) -> Result<BooleanArray> + Send + Sync;

/// A test of rows that can neither fail nor warn. Rows that don't pass may be left out.
pub struct Sieve {
    columns: Vec<usize>,
    passes: Box<Passes>,
    resting: AtomicUsize,
}

/// What to read of one row group.
pub(super) struct GroupRead<'a> {
    pub table: &'a dyn IndexedTable,
    pub group: usize,
    pub width: usize,
    pub encodings: &'a [(usize, Encoding)],
    pub batch_rows: usize,
}

impl GroupRead<'_> {
    pub fn columns(&self, columns: &[usize], rows: &[Range<usize>]) -> Result<Stream> {
        self.table.read_encoded(self.group, columns, self.encodings, rows, self.batch_rows)
    }
}

/// The rows at the start of a row group that have passed.
#[derive(Default)]
pub(super) struct Sifted {
    /// Which they are.
    pub rows: Vec<Range<usize>>,
    /// The first row that was not tested.
    pub end: usize,
    /// How many failed.
    pub dropped: usize,
    /// Their values in the sieve's columns.
    held: Vec<Batch>,
}

/// Takes the next `count` of some rows, of which the last are first.
fn next_rows(left: &mut Vec<Range<usize>>, mut count: usize, mut take: impl FnMut(Range<usize>)) {
    while let Some(rows) = left.pop_if(|_| count > 0) {
        let end = rows.end.min(rows.start + count);
        left.extend((end < rows.end).then_some(end..rows.end));
        count -= end - rows.start;
        take(rows.start..end);
    }
}

impl Sieve {
    /// `passes` is given the request's columns at these positions, and gives no NA.
    pub fn new(
        columns: Vec<usize>,
        passes: impl Fn(&Batch) -> Result<BooleanArray> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { columns, passes: Box::new(passes), resting: AtomicUsize::new(0) })
    }

    /// Tests these rows for as long as that pays.
    pub(super) fn sift(
        &self,
        read: &GroupRead,
        rows: &[Range<usize>],
        run: &Run,
    ) -> Result<Sifted> {
        let mut sifted = Sifted::default();
        if self.resting.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok() {
            return Ok(sifted);
        }
        let mut left = Vec::from_iter(rows.iter().rev().cloned());
        let (mut tested, mut passed, mut bytes) = (0, 0, 0);
        for batch in read.columns(&self.columns, rows)? {
            let batch = batch?;
            let flags = (self.passes)(&batch)?;
            let stretches: Vec<_> = flags.values().set_slices().collect();
            let (count, all) = (flags.true_count(), sifted.rows.len() + stretches.len());
            (tested, passed) = (tested + batch.rows, passed + count);
            // Each column's decoder has its own list of the rows.
            if all * ROWS_PER_STRETCH > tested
                || passed * ROWS_PER_PASS > tested
                || bytes + all * read.width * size_of::<Range<usize>>()
                    > HELD_BYTES.min(run.working_bytes())
            {
                self.resting.store(if sifted.end == 0 { REST } else { 0 }, Relaxed);
                break;
            }
            let mut done = 0;
            for (start, end) in stretches.into_iter().chain([(batch.rows, batch.rows)]) {
                next_rows(&mut left, start - done, |rows| sifted.end = rows.end);
                next_rows(&mut left, end - start, |rows| {
                    sifted.end = rows.end;
                    sifted.rows.push(rows);
                });
                done = end;
            }
            sifted.dropped += batch.rows - count;
            if count > 0 {
                let kept = batch.filter(&flags)?.compact();
                bytes += kept.footprint();
                sifted.held.push(kept);
            }
        }
        Ok(sifted)
    }

    /// All the columns of the rows that have passed.
    pub(super) fn complete(&self, read: &GroupRead, sifted: &Sifted) -> Result<Stream> {
        let others = Vec::from_iter((0..read.width).filter(|at| !self.columns.contains(at)));
        let rest = read.columns(&others, &sifted.rows)?;
        if sifted.held.is_empty() {
            return Ok(rest);
        }
        let mut order = Vec::from_iter(0..read.width);
        order.sort_by_key(|&at| others.get(at).unwrap_or_else(|| &self.columns[at - others.len()]));
        let (held, mut done) = (Batch::concat(&sifted.held)?, 0);
        Ok(Box::new(rest.map(move |batch| {
            let mut batch = batch?;
            batch.columns.extend(held.slice(done..done + batch.rows).columns);
            done += batch.rows;
            Ok(batch.select(&order))
        })))
    }
}

impl Sifted {
    /// Those of `rows` that were not tested.
    pub fn untested(&self, rows: &[Range<usize>]) -> Vec<Range<usize>> {
        overlap(rows, &(self.end..usize::MAX))
    }
}
