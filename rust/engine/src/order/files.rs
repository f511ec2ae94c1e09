//! The `stream` and `merge` strategies: the row groups of an indexed table, as sorted runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::check::OrderCheck;
use super::merge::{MergeInput, merge_checked, pool_bytes};
use super::partition::KeySpan;
use super::ranged::{KeyRange, Ranged};
use super::spans::{KeySource, by_file, enclosing};
use crate::base::{
    Assumption, Error, Result, Run, Stream, StreamWork, locked, no_rows, stream_from,
};
use crate::key::{KeyColumn, Point, SortKey};
use crate::scan::{IndexedTable, LastRead, Reader};

/// Fixed, so that every task on every machine cuts a row group at the same row.
const SEARCH_ROWS: usize = 8192;

/// A table's row groups as runs that seem to be sorted by one column.
pub struct FileRuns {
    table: Arc<dyn IndexedTable>,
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
    pub fn find(table: &Arc<dyn IndexedTable>, column: usize, run: &Arc<Run>) -> Result<Self> {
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
        let spans = by_file(&*table, spans);
        Ok(Self { table, column, bounds, runs, spans, cuts: Mutex::default() })
    }

    /// The number of runs: at most one for `stream`, and more for `merge`.
    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// The bounds of every row group.
    pub fn bounds(&self) -> impl Iterator<Item = &Point> {
        self.bounds.iter().flatten().flat_map(|span| [&span.least, &span.most])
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

    /// The table in key order. Each run goes through `work` before it is checked and merged.
    pub fn ranged(
        self: Arc<Self>,
        reader: Arc<Reader>,
        work: StreamWork,
        each_run: OrderCheck,
        run: &Arc<Run>,
    ) -> Ranged {
        // Many runs take smaller batches, so that a step of the merge stays in cache.
        let most_rows = run.settings.batch_rows;
        let batch_rows = move |runs: usize| ((1 << 16) / runs.max(1)).max(512).min(most_rows);
        let (table, width) = (self.table.clone(), reader.width());
        let bytes_of = move |group: usize, batch_rows: usize| {
            let rows = batch_rows.min(table.groups()[group].rows);
            table.reader_bytes(group) + MergeInput::bytes_for(rows * width * 16)
        };
        let largest = |groups: &Vec<usize>| {
            groups.iter().map(|&group| bytes_of(group, batch_rows(self.runs.len()))).max()
        };
        let merged = self.runs.iter().filter_map(largest).filter(|_| self.runs.len() > 2);
        let pool_bytes = pool_bytes(merged, run);
        let (spans, layout, run) = (self.spans.clone(), self, run.clone());
        let open = move |range: &KeyRange, last_read: &LastRead| {
            let in_range = |&group: &usize| {
                let bounds = layout.bounds[group].clone()?;
                range.overlaps(&bounds.least, &bounds.most).then_some((group, bounds))
            };
            let runs = layout.runs.iter().map(|run| run.iter().filter_map(in_range).collect());
            let runs: Vec<Vec<_>> = runs.filter(|groups: &Vec<_>| !groups.is_empty()).collect();
            let batch_rows = batch_rows(runs.len());
            let input = |groups: Vec<(usize, Arc<KeySpan>)>| {
                let bytes = groups.iter().map(|it| bytes_of(it.0, batch_rows)).max().unwrap_or(0);
                let (range, last_read) = (range.clone(), last_read.clone());
                let task =
                    RangeReading { reader: reader.clone(), range, last_read, step: each_run.step };
                let stream = work(layout.clone().read_run(groups, task, batch_rows));
                MergeInput { open: Box::new(|| Ok(stream)), bytes }
            };
            merge_checked(runs.into_iter().map(input).collect(), &each_run, range, last_read, &run)
        };
        Ranged { pool_bytes, ..Ranged::new(spans, open) }
    }
}

/// The reading of one key range.
struct RangeReading {
    reader: Arc<Reader>,
    range: KeyRange,
    last_read: LastRead,
    step: usize,
}
