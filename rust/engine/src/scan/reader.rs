//! Reading an open table of any format: selecting its rows, numbering them and counting them.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, Int64Array};

use super::format::{Format, IndexedTable, OpenTable};
use super::request::{Encoding, ROW_BITS, ScanRequest};
use super::sift::{GroupRead, Sieve};
use crate::base::{Batch, Part, Result, Run, Stream, locked, no_rows, stream_from};

/// Every row of a row group or a part.
const ALL_ROWS: Range<usize> = 0..usize::MAX;

/// A piece of a row group has at least as many values as so many batches of one column, since it
/// reads the dictionaries again.
const BATCHES_PER_PIECE: usize = 32;

/// A request that a source has taken up. It can be read any number of times.
pub struct OpenScan {
    /// What the format made of it.
    pub table: OpenTable,
    request: ScanRequest,
    sieve: Option<Arc<Sieve>>,
    /// The row groups that its conditions ruled out, which count once for each reading.
    skipped: usize,
    run: Arc<Run>,
}

impl OpenScan {
    /// Reads what the format needs to plan its shares, such as footers.
    pub fn new(format: &dyn Format, request: ScanRequest, run: &Arc<Run>) -> Result<Arc<Self>> {
        let counter = &run.report.row_groups_skipped;
        let before = counter.get();
        let table = format.scan(&request, run)?;
        let skipped = (counter.get() - before) as usize;
        counter.set(before);
        Ok(Arc::new(Self { table, request, sieve: None, skipped, run: run.clone() }))
    }

    /// The same scan, in which these columns may keep their encodings. An indexed table may leave
    /// out rows that don't pass the `sieve`.
    pub fn with(&self, encodings: Vec<(usize, Encoding)>, sieve: Option<Arc<Sieve>>) -> Arc<Self> {
        let request = ScanRequest { encodings, ..self.request.clone() };
        Arc::new(Self { table: self.table.clone(), request, sieve, run: self.run.clone(), ..*self })
    }

    /// Starts a reading. It has a column of row numbers, which ascend, at `number_at`.
    pub fn reader(self: &Arc<Self>, number_at: Option<usize>) -> Arc<Reader> {
        let sizes: Vec<_> = match &self.table {
            OpenTable::Sequential(parts) => parts.iter().map(|it| it.rows).collect(),
            OpenTable::Indexed(table) => table.groups().iter().map(|it| it.rows).collect(),
        };
        self.run.report.rows_expected.add(sizes.iter().sum());
        self.run.report.row_groups_skipped.add(self.skipped);
        let touched = sizes.iter().map(|_| AtomicBool::new(false)).collect();
        Arc::new(Reader { scan: self.clone(), number_at, touched })
    }

    /// Those of `rows` that the request selects, in a share whose first row has the number `base`.
    fn selected(&self, rows: Range<usize>, base: u64) -> Vec<Range<usize>> {
        let Some(all) = &self.request.rows else { return vec![rows] };
        let end = base + (rows.end as u64).min(1 << ROW_BITS);
        let near = all[all.partition_point(|it| it.end <= base + rows.start as u64)..].iter();
        let within = |it: &Range<u64>| {
            it.start.saturating_sub(base) as usize..(it.end.min(end) - base) as usize
        };
        overlap(&Vec::from_iter(near.take_while(|it| it.start < end).map(within)), &rows)
    }
}

/// One reading of a scan, which threads share.
pub struct Reader {
    scan: Arc<OpenScan>,
    number_at: Option<usize>,
    /// For each share, whether it has been counted as read.
    touched: Vec<AtomicBool>,
}

impl Reader {
    /// The number of columns in a batch.
    pub fn width(&self) -> usize {
        self.scan.request.columns.len() + usize::from(self.number_at.is_some())
    }

    /// The table in input order: a part for each row group, or for each of its own.
    pub fn parts(self: &Arc<Self>) -> Vec<Part> {
        self.parts_for_threads(0)
    }

    /// The same, with large row groups cut if they are too few for the threads. That goes by the
    /// `width` of the whole source, so that every reading of it has the same parts.
    pub fn parts_for_threads(self: &Arc<Self>, width: usize) -> Vec<Part> {
        let settings = &self.scan.run.settings;
        let part = |(share, rows): (usize, Range<usize>)| -> Part {
            let (this, batch_rows) = (self.clone(), settings.batch_rows);
            Box::new(move || this.read(share, &rows, batch_rows, &LastRead::default()))
        };
        let pieces = |share: usize| match &self.scan.table {
            OpenTable::Indexed(table) if settings.workers.is_none() => {
                let rows = table.groups()[share].rows;
                let worth = rows * width / (BATCHES_PER_PIECE * settings.batch_rows);
                let count = settings.threads.div_ceil(self.touched.len()).min(worth).max(1);
                Vec::from_iter((0..count).map(|at| at * rows / count..(at + 1) * rows / count))
            }
            _ => vec![ALL_ROWS],
        };
        let each = |share| pieces(share).into_iter().map(move |rows| (share, rows));
        (0..self.touched.len()).flat_map(each).map(part).collect()
    }

    /// Those of the `rows` of a row group or a part that the request doesn't rule out. A
    /// sequential table chooses the size of its batches.
    pub fn read(
        &self,
        share: usize,
        rows: &Range<usize>,
        batch_rows: usize,
        last_read: &LastRead,
    ) -> Result<Stream> {
        let parts = match &self.scan.table {
            OpenTable::Sequential(parts) => parts,
            OpenTable::Indexed(table) => {
                return self.read_group(&**table, share, rows, batch_rows, last_read);
            }
        };
        let base = (share as u64) << ROW_BITS;
        let wanted = self.scan.selected(rows.clone(), base);
        let batches = match &wanted[..] {
            [] => return Ok(no_rows()),
            [all] if *all == ALL_ROWS => (parts[share].open)()?,
            some => only_rows((parts[share].open)()?, some),
        };
        Ok(self.numbered(batches, wanted, base, |_| ()))
    }

    fn read_group(
        &self,
        table: &dyn IndexedTable,
        group: usize,
        rows: &Range<usize>,
        batch_rows: usize,
        last_read: &LastRead,
    ) -> Result<Stream> {
        let (scan, place) = (&self.scan, &table.groups()[group]);
        let base = ((place.file as u64) << ROW_BITS) + place.first_row;
        let passing = overlap(&table.wanted_rows(group)?, rows);
        let wanted: Vec<_> = passing.into_iter().flat_map(|it| scan.selected(it, base)).collect();
        let Some(first) = wanted.first() else { return Ok(no_rows()) };
        if !self.touched[group].swap(true, Relaxed) {
            scan.run.report.row_groups_read.add(1);
        }
        let (path, mut row) = (place.path.clone(), place.first_row + first.start as u64);
        let (width, encodings) = (scan.request.columns.len(), &scan.request.encodings[..]);
        let (read, all) =
            (GroupRead { table, group, width, encodings, batch_rows }, Vec::from_iter(0..width));
        let (batches, wanted) = match &scan.sieve {
            None => (read.columns(&all, &wanted)?, wanted),
            Some(sieve) => {
                let sifted = sieve.sift(&read, &wanted, &scan.run)?;
                scan.run.report.rows_read.add(sifted.dropped);
                let rest = sifted.untested(&wanted);
                let batches = sieve.complete(&read, &sifted)?.chain(read.columns(&all, &rest)?);
                (Box::new(batches) as Stream, [sifted.rows, rest].concat())
            }
        };
        let last_read = last_read.clone();
        Ok(self.numbered(batches, wanted, base, move |rows| {
            last_read.visit(&path, row);
            row += rows as u64;
        }))
    }

    /// The batches of these `rows`, with their numbers if those are wanted. Each is counted, and
    /// its size is given to `note`.
    fn numbered(
        &self,
        batches: Stream,
        rows: Vec<Range<usize>>,
        base: u64,
        mut note: impl FnMut(usize) + Send + 'static,
    ) -> Stream {
        let (run, number_at) = (self.scan.run.clone(), self.number_at);
        let mut numbers = rows.into_iter().flatten().map(move |row| base as i64 + row as i64);
        Box::new(batches.map(move |batch| {
            let mut batch = batch?;
            run.report.rows_read.add(batch.rows);
            note(batch.rows);
            if let Some(at) = number_at {
                let mut made = Vec::with_capacity(batch.rows);
                numbers.by_ref().take(batch.rows).for_each(|number| made.push(number));
                batch.columns.insert(at, Arc::new(Int64Array::from(made)) as ArrayRef);
            }
            Ok(batch)
        }))
    }
}

/// Just these `rows` of a stream, which is read no further than the last of them.
fn only_rows(mut batches: Stream, rows: &[Range<usize>]) -> Stream {
    let mut left = Vec::from_iter(rows.iter().rev().cloned());
    let (mut batch, mut start) = (Batch::new(Vec::new(), 0), 0);
    stream_from(move || {
        let Some(wanted) = left.pop() else { return Ok(None) };
        while start + batch.rows <= wanted.start {
            let Some(next) = batches.next().transpose()? else { return Ok(None) };
            (start, batch) = (start + batch.rows, next);
        }
        let end = wanted.end.min(start + batch.rows);
        left.extend((end < wanted.end).then_some(end..wanted.end));
        Ok(Some(batch.slice(wanted.start - start..end - start)))
    })
}

/// The parts of `ranges` that lie in `stretch`.
pub fn overlap(ranges: &[Range<usize>], stretch: &Range<usize>) -> Vec<Range<usize>> {
    let clipped =
        ranges.iter().map(|range| range.start.max(stretch.start)..range.end.min(stretch.end));
    clipped.filter(|range| !range.is_empty()).collect()
}

/// The file and row that a task read last, for the message when its order fails.
#[derive(Clone, Debug, Default)]
pub struct LastRead(Arc<Mutex<Option<FileRow>>>);

type FileRow = (Arc<Path>, u64);

impl LastRead {
    /// Notes the first row of the batch just read.
    pub fn visit(&self, path: &Arc<Path>, row: u64) {
        *locked(&self.0) = Some((path.clone(), row));
    }

    /// Words for the place `offset` rows into that batch. A filter may have moved it.
    pub fn describe(&self, offset: usize) -> String {
        match &*locked(&self.0) {
            Some((path, row)) => {
                format!(" near row {} of '{}'", row + offset as u64 + 1, path.display())
            }
            None => String::new(),
        }
    }
}
