//! Reading a plan's sources, in input order or in key order, and answering questions about them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::execution::Tables;
use super::parts::{numbered, select};
use crate::base::{Batch, Counter, Error, Part, Result, Run, Stream, StreamWork, locked};
use crate::expr::{Expr, PerCode, bit_buffer, equal_to};
use crate::key::SortKey;
use crate::operate::Leaders;
use crate::order::{FileRuns, KeySample, OrderCheck, Ranged, SampledRuns};
use crate::order::{TableRuns, has_statistics, sample_keys};
use crate::physical::{Arrangement, Question, Stage, positions};
use crate::plan::{Key, Scan, Source, columns_of, conditions};
use crate::scan::{
    Encoding, Format, IndexedTable, OpenScan, OpenTable, Reader, ScanRequest, Sieve,
};
use crate::types::Column;

/// A table in memory is cut into parts of this many batches.
const BATCHES_PER_PART: usize = 16;

/// A run's sources. What has been learnt of them lasts from one attempt to the next.
pub(super) struct Sources<'a> {
    tables: &'a Tables,
    run: &'a Arc<Run>,
    /// By the scan's filters and the columns read, as text.
    opened: Mutex<HashMap<String, Arc<OpenScan>>>,
    /// By the same, and the key.
    file_runs: Mutex<HashMap<(String, String), Arc<FileRuns>>>,
    sampled: Mutex<HashMap<String, Arc<SampledRuns>>>,
}

fn remembered<K: std::hash::Hash + Eq, V: Clone>(
    known: &Mutex<HashMap<K, V>>,
    key: Option<K>,
    find: impl FnOnce() -> Result<V>,
) -> Result<V> {
    let Some(key) = key else { return find() };
    let mut known = locked(known);
    if let Some(value) = known.get(&key) {
        return Ok(value.clone());
    }
    Ok(known.entry(key).or_insert(find()?).clone())
}

/// The columns that a source stores, which are all but the one that its reader makes.
fn stored<'c>(scan: &'c Scan, columns: &'c [String]) -> impl Iterator<Item = &'c String> {
    columns.iter().filter(|column| **column != scan.number)
}

/// The source's own names for some columns.
fn source_names(scan: &Scan, columns: &[String]) -> Vec<String> {
    let places = positions(&scan.columns, stored(scan, columns));
    places.into_iter().map(|at| scan.source.schema()[at].name.clone()).collect()
}

/// What tells one reading of a source from another, unless it is for one join only.
fn reading(scan: &Scan, columns: &[String]) -> Option<String> {
    let columns = Vec::from_iter(stored(scan, columns));
    scan.joined.is_empty().then(|| format!("{} {columns:?} {}", scan.number, scan.filters_id()))
}

fn sort_key(key: &Key, column: usize) -> SortKey {
    SortKey { column, descending: key.descending, nan_is_missing: key.nan_is_missing }
}

/// A test of a scan's filters that only compare, or of whether a row may be among those that lead,
/// if some of the columns read are not in that.
fn sieve(scan: &Scan, read: &[&String], run: &Arc<Run>) -> Result<Option<Arc<Sieve>>> {
    if let Some((key, n)) = scan.leading.as_ref().filter(|_| read.len() > 1) {
        let leaders = Leaders::new(sort_key(key, 0), *n);
        let columns = positions(read.iter().copied(), [&key.column]);
        return Ok(Some(Sieve::new(columns, move |batch| {
            Ok(bit_buffer(leaders.offer(batch)?.0, batch.rows).into())
        })));
    }
    let is_of_read = |expr: &&Expr| columns_of(expr).iter().all(|it| read.contains(&it));
    let tests = scan.filters.iter().filter(|it| it.is_harmless()).filter(is_of_read).cloned();
    let Some(test) = tests.reduce(|a, b| Expr::call("&", vec![a, b])) else { return Ok(None) };
    let columns = columns_of(&test);
    if columns.is_empty() || columns.len() == read.len() {
        return Ok(None);
    }
    let column = |name: &String| Some(Column::new(name, scan.stored(name)?.ty.clone()));
    let test = PerCode::new(&test, &Vec::from_iter(columns.iter().filter_map(column)))?;
    let run = run.clone();
    Ok(Some(Sieve::new(positions(read.iter().copied(), &columns), move |batch| {
        Ok(equal_to(true, &test.eval(batch, &run)?, batch.rows).into())
    })))
}

impl<'a> Sources<'a> {
    pub fn new(tables: &'a Tables, run: &'a Arc<Run>) -> Self {
        let (opened, file_runs, sampled) = Default::default();
        Self { tables, run, opened, file_runs, sampled }
    }

    pub fn tables(&self) -> &'a Tables {
        self.tables
    }

    /// The scan's files, opened for those of these columns which are stored.
    pub fn open(
        &self,
        scan: &Scan,
        format: &dyn Format,
        columns: &[String],
    ) -> Result<Arc<OpenScan>> {
        remembered(&self.opened, reading(scan, columns), || {
            let request = ScanRequest::of(source_names(scan, columns));
            OpenScan::new(format, ScanRequest { conditions: conditions(scan), ..request }, self.run)
        })
    }

    /// A reading of a scan that gives these columns.
    fn reader(
        &self,
        open: &OpenScan,
        scan: &Scan,
        columns: &[String],
        coded: &HashSet<String>,
    ) -> Result<Arc<Reader>> {
        let read = Vec::from_iter(stored(scan, columns));
        let coded = (0..read.len()).filter(|&at| coded.contains(read[at]));
        let is_plain = self.run.settings.strategy.is_some()
            || !scan.source.format().is_some_and(|it| it.is_columnar());
        let sieve = if is_plain { None } else { sieve(scan, &read, self.run)? };
        let open = open.with(coded.map(|at| (at, Encoding::Dictionary)).collect(), sieve);
        Ok(open.reader(columns.iter().position(|column| *column == scan.number)))
    }

    fn file_runs(
        &self,
        scan: &Scan,
        table: &Arc<dyn IndexedTable>,
        columns: &[String],
        key: &Key,
    ) -> Result<Arc<FileRuns>> {
        let id = reading(scan, columns).map(|it| (it, key.column.clone()));
        let column = positions(stored(scan, columns), [&key.column])[0];
        remembered(&self.file_runs, id, || FileRuns::find(table, column, self.run).map(Arc::new))
    }

    fn sampled(&self, scan: &Scan, format: &dyn Format, key: &Key) -> Result<Arc<SampledRuns>> {
        remembered(&self.sampled, Some(format!("{key:?}")), || {
            let columns = std::slice::from_ref(&key.column);
            let parts = self.open(scan, format, columns)?.reader(None).parts();
            SampledRuns::find(parts, sort_key(key, 0), self.run).map(Arc::new)
        })
    }

    /// Some columns of a source that is not in files, which may be coded.
    fn batches(&self, scan: &Scan, columns: &[String]) -> Result<Vec<Batch>> {
        let Source::Table { id, .. } = &scan.source else { return Ok(Vec::new()) };
        let batches = self.tables.get(id).ok_or_else(|| Error::internal("a table was not sent"))?;
        let mut rows: Stream = Box::new(batches.clone().into_iter().map(Ok));
        if columns.contains(&scan.number) {
            rows = numbered(rows, 0);
        }
        let picks = positions(scan.columns.iter().chain([&scan.number]), columns);
        let batches = select(rows, picks).collect::<Result<Vec<_>>>()?;
        Ok(batches.into_iter().flat_map(|it| it.chunks(self.run.settings.batch_rows)).collect())
    }

    /// Looks at the footers and a few rows of a source. A table in memory is looked at whole.
    pub fn answer(&self, Question { scan, columns, key }: &Question) -> Result<Arrangement> {
        let on_cluster = self.run.settings.workers.is_some();
        let seen = |key_sample: &KeySample, runs: usize| match key_sample.is_sorted() {
            true => Arrangement::Runs {
                count: runs,
                has_long_keys: key_sample.has_long_keys(),
                keys_repeat: key_sample.repeats_in(runs),
                extent: key_sample.extent,
            },
            false => Arrangement::Unsorted,
        };
        let Some(format) = scan.source.format() else {
            if let Source::Empty(_) = scan.source {
                return Ok(Arrangement::Unsorted);
            }
            let batches = self.batches(scan, std::slice::from_ref(&key.column))?;
            let found = TableRuns::find(batches, sort_key(key, 0))?;
            return Ok(found.map_or(Arrangement::Unsorted, |it| seen(&it.1, it.0.runs())));
        };
        // Statistics describe an ascending order.
        if format.is_indexed() && *key != Key::ascending(&key.column) {
            return Ok(Arrangement::Unsorted);
        }
        Ok(match &self.open(scan, format, columns)?.table {
            OpenTable::Indexed(table) => {
                let column = positions(stored(scan, columns), [&key.column])[0];
                if on_cluster && !has_statistics(&**table, column)? {
                    return Ok(Arrangement::Unindexed);
                }
                let mut sample = sample_keys(table, column, &Counter::default())?;
                if !sample.is_sorted() {
                    return Ok(Arrangement::Unsorted);
                }
                let runs = self.file_runs(scan, table, columns, key)?;
                sample.cover(runs.bounds());
                seen(&sample, runs.runs())
            }
            OpenTable::Sequential(_) if on_cluster => Arrangement::Unindexed,
            OpenTable::Sequential(_) => {
                let sampled = self.sampled(scan, format, key)?;
                seen(&sampled.key_sample, sampled.runs())
            }
        })
    }

    /// A stage's columns of a source, in input order.
    pub fn parts(&self, scan: &Scan, Stage { columns, coded, .. }: &Stage) -> Result<Vec<Part>> {
        if let Some(format) = scan.source.format() {
            return Ok(self
                .reader(&*self.open(scan, format, columns)?, scan, columns, coded)?
                .parts_for_threads(scan.columns.len()));
        }
        let part = |batches: &[Batch]| -> Part {
            let (batches, run) = (batches.to_vec(), self.run.clone());
            let read = move |batch: Batch| {
                run.report.rows_read.add(batch.rows);
                run.check().and_then(|()| batch.flat())
            };
            Box::new(|| Ok(Box::new(batches.into_iter().map(read)) as Stream))
        };
        Ok(self.batches(scan, columns)?.chunks(BATCHES_PER_PART).map(part).collect())
    }

    /// A stage's columns of a source that seems to be sorted runs of `key`, by ranges of that. The
    /// `work` is done on each run of an indexed table, and otherwise after the merge.
    pub fn ranges(
        &self,
        scan: &Scan,
        Stage { columns, coded, .. }: &Stage,
        key: &Key,
        work: StreamWork,
        each_run: OrderCheck,
    ) -> Result<Ranged> {
        let (run, rows) = (self.run, scan.source.rows() as usize);
        let Some(format) = scan.source.format() else {
            run.report.rows_read.add(rows);
            let found = TableRuns::find(self.batches(scan, columns)?, each_run.keys[0])?;
            let (runs, _) = found.ok_or_else(|| Error::internal("a table's order has changed"))?;
            let flat = |rows: Stream| Box::new(rows.map(|batch| batch?.flat()));
            return Ok(runs.ranged(each_run, run)?.map(move |rows| work(flat(rows))));
        };
        let open = self.open(scan, format, columns)?;
        let reader = self.reader(&open, scan, columns, coded)?;
        Ok(match &open.table {
            OpenTable::Indexed(table) => {
                self.file_runs(scan, table, columns, key)?.ranged(reader, work, each_run, run)
            }
            OpenTable::Sequential(_) => self
                .sampled(scan, format, key)?
                .ranged(reader, rows, each_run, run)
                .map(move |rows| work(rows)),
        })
    }
}
