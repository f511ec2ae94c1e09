//! The `stream` and `merge` strategies: parquet row groups, chained into sorted runs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, Int64Array};

use super::check::OrderCheck;
use super::merge::{MergeInput, merge_checked};
use super::partition::KeySpan;
use super::ranged::{KeyRange, LastRead, Ranged};
use super::spans::{KeySource, by_file, enclosing, overlap};
use crate::base::{Assumption, Batch, Error, Result, Run, Stream, locked, no_rows, stream_from};
use crate::key::{KeyColumn, Point, SortKey};
use crate::scan::ParquetTable;

/// A row's number holds its file, or its part, above this many bits.
pub const ROW_BITS: u32 = 40;
/// Fixed, so that every task on every machine cuts a row group at the same row.
const SEARCH_ROWS: usize = 8192;

/// Reads the row groups of a table, and counts what it reads.
pub struct GroupReader {
    /// The table.
    pub table: Arc<ParquetTable>,
    /// The table's column for each of a batch's, or `None` for a number that ascends with the rows.
    columns: Arc<[Option<usize>]>,
    touched: Vec<AtomicBool>,
    run: Arc<Run>,
}

impl GroupReader {
    /// A reader of these columns of the table, where `None` asks for row numbers.
    pub fn new(table: Arc<ParquetTable>, columns: Vec<Option<usize>>, run: &Arc<Run>) -> Arc<Self> {
        run.report.rows_expected.add(table.groups().iter().map(|group| group.rows).sum());
        let touched = table.groups().iter().map(|_| AtomicBool::new(false)).collect();
        Arc::new(Self { table, columns: columns.into(), touched, run: run.clone() })
    }

    /// Those of a row group's `rows` that page statistics don't rule out.
    pub fn read(
        &self,
        group: usize,
        rows: &Range<usize>,
        batch_rows: usize,
        last_read: &LastRead,
    ) -> Result<Stream> {
        let wanted = overlap(&self.table.wanted_rows(group)?, rows);
        let Some(first) = wanted.first() else { return Ok(no_rows()) };
        if !self.touched[group].swap(true, Relaxed) {
            self.run.report.row_groups_read.add(1);
        }
        let place = &self.table.groups()[group];
        let (path, mut row) = (place.path.clone(), place.first_row + first.start as u64);
        let (run, last_read, columns) = (self.run.clone(), last_read.clone(), self.columns.clone());
        let stored: Vec<_> =
            (0..columns.iter().flatten().max().map_or(0, |last| last + 1)).collect();
        let batches = self.table.read(group, &stored, &wanted, batch_rows)?;
        let base = ((place.file as i64) << ROW_BITS) + place.first_row as i64;
        let mut numbers = wanted.into_iter().flatten().map(move |row| base + row as i64);
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            run.report.rows_read.add(batch.rows);
            last_read.visit(&path, row);
            row += batch.rows as u64;
            let made = columns.contains(&None).then(|| {
                let mut made = Vec::with_capacity(batch.rows);
                numbers.by_ref().take(batch.rows).for_each(|number| made.push(number));
                Arc::new(Int64Array::from(made)) as ArrayRef
            });
            let pick = |at: &Option<usize>| at.map(|at| batch.columns[at].clone()).or(made.clone());
            Ok(Batch::new(columns.iter().filter_map(pick).collect(), batch.rows))
        })))
    }
}

/// A table's row groups as runs that seem to be sorted by one column.
pub struct FileRuns {
    table: Arc<ParquetTable>,
    column: usize,
    /// The bounds of each row group that has rows to read.
    bounds: Vec<Option<Arc<KeySpan>>>,
    /// Neighbours in input order, so that a stable merge of the runs keeps that order in ties.
    runs: Vec<Vec<usize>>,
    spans: Vec<Arc<KeySpan>>,
    cuts: Mutex<HashMap<(usize, Point), usize>>,
}

impl FileRuns {
    /// Chains row groups that are sorted within, by their statistics.
    pub fn find(table: &Arc<ParquetTable>, column: usize, run: &Arc<Run>) -> Result<Self> {
        let (consulted, table) = (Arc::default(), table.clone());
        let spans =
            KeySource { table: table.clone(), column, consulted, run: run.clone() }.groups()?;
        let bounds: Vec<_> = spans.iter().cloned().map(enclosing).collect();
        let (mut runs, mut reached) = (Vec::<Vec<usize>>::new(), None);
        for (group, span) in bounds.iter().enumerate() {
            let Some(span) = span else { continue };
            match runs.last_mut() {
                Some(run) if reached <= Some(&span.least) => run.push(group),
                _ => runs.push(vec![group]),
            }
            reached = Some(&span.most);
        }
        let spans = by_file(&table, spans);
        Ok(Self { table, column, bounds, runs, spans, cuts: Mutex::default() })
    }

    /// The number of runs: at most one for `stream`, and more for `merge`.
    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// The row of a row group at which keys reach `split`. The tasks on both sides of a split
    /// get the same answer whatever the data, so no row is lost to false statistics: it is read
    /// by one of them, and fails its check there.
    fn cut(&self, group: usize, bounds: &KeySpan, split: &Point) -> Result<usize> {
        let rows = self.table.groups()[group].rows;
        if *split <= bounds.least || *split > bounds.most {
            return Ok(if *split <= bounds.least { 0 } else { rows });
        }
        let cuts = || locked(&self.cuts);
        let known = cuts().get(&(group, split.clone())).copied();
        if let Some(row) = known {
            return Ok(row);
        }
        let (mut row, all) = (0, 0..rows);
        for batch in self.table.read(group, &[self.column], &[all], SEARCH_ROWS)? {
            let keys = KeyColumn::new(&batch?.columns[0], SortKey::group(0))?;
            if keys.point(keys.rows() - 1) >= *split {
                row += keys.rows_before(split);
                break;
            }
            row += keys.rows();
        }
        cuts().insert((group, split.clone()), row);
        Ok(row)
    }

    fn read_run(
        self: Arc<Self>,
        groups: Vec<(usize, Arc<KeySpan>)>,
        task: RangeReading,
        batch_rows: usize,
    ) -> Stream {
        let mut groups = groups.into_iter();
        let mut current = no_rows();
        stream_from(move || {
            loop {
                if let Some(batch) = current.next() {
                    return batch.map(Some);
                }
                current = no_rows();
                let Some((group, bounds)) = groups.next() else { return Ok(None) };
                let cut = |split: &Option<Point>, open: usize| {
                    split.as_ref().map_or(Ok(open), |split| self.cut(group, &bounds, split))
                };
                let place = &self.table.groups()[group];
                let rows = cut(&task.range.lower, 0)?..cut(&task.range.upper, place.rows)?;
                if rows.start > rows.end {
                    let message = format!("A key is out of order in '{}'.", place.path.display());
                    let setback = Error::setback(task.step, Assumption::KeysInOrder);
                    return Err(Error { message, ..setback });
                }
                current = task.reader.read(group, &rows, batch_rows, &task.last_read)?;
            }
        })
    }

    /// The table in key order.
    pub fn ranged(self: Arc<Self>, reader: Arc<GroupReader>, each_run: OrderCheck) -> Ranged {
        let (spans, layout) = (self.spans.clone(), self);
        let open = move |range: &KeyRange, last_read: &LastRead| {
            let run = &reader.run;
            let in_range = |&group: &usize| {
                let bounds = layout.bounds[group].clone()?;
                range.overlaps(&bounds.least, &bounds.most).then_some((group, bounds))
            };
            let runs = layout.runs.iter().map(|run| run.iter().filter_map(in_range).collect());
            let runs: Vec<Vec<_>> = runs.filter(|groups: &Vec<_>| !groups.is_empty()).collect();
            // Many runs take smaller batches, so that a step of the merge stays in cache.
            let batch_rows = ((1 << 16) / runs.len().max(1)).max(512).min(run.settings.batch_rows);
            let input = |groups: Vec<(usize, Arc<KeySpan>)>| {
                let bytes = |(group, _): &(usize, _)| {
                    let rows = batch_rows.min(layout.table.groups()[*group].rows);
                    layout.table.reader_bytes(*group)
                        + MergeInput::bytes_for(rows * reader.columns.len() * 16)
                };
                let bytes = groups.iter().map(bytes).max().unwrap_or(0);
                let (range, last_read) = (range.clone(), last_read.clone());
                let task =
                    RangeReading { reader: reader.clone(), range, last_read, step: each_run.step };
                let stream = layout.clone().read_run(groups, task, batch_rows);
                MergeInput { open: Box::new(|| Ok(stream)), bytes }
            };
            merge_checked(runs.into_iter().map(input).collect(), &each_run, range, last_read, run)
        };
        Ranged { open: Arc::new(open), spans }
    }
}

/// The reading of one key range.
struct RangeReading {
    reader: Arc<GroupReader>,
    range: KeyRange,
    last_read: LastRead,
    step: usize,
}
