//! Reading a plan's sources, in input order or in key order, and answering questions about them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::execution::Tables;
use super::parts::{map_parts, numbered, select};
use crate::base::{Batch, Counter, Error, Part, Result, Run, Stream, locked};
use crate::key::SortKey;
use crate::order::{FileRuns, GroupReader, KeySample, LastRead, OrderCheck, Ranged, SampledRuns};
use crate::order::{has_statistics, sample_keys, sorted_table};
use crate::physical::{Arrangement, Question, positions};
use crate::plan::{Key, Scan, Source, conditions};
use crate::scan::csv::CsvSource;
use crate::scan::{ParquetSource, ParquetTable};

/// A table in memory is cut into parts of this many batches.
const BATCHES_PER_PART: usize = 16;

/// A parquet table, and how many row groups its filters ruled out.
type Opened = (Arc<ParquetTable>, usize);

/// A run's sources. What has been learnt of them lasts from one attempt to the next.
pub(super) struct Sources<'a> {
    tables: &'a Tables,
    run: &'a Arc<Run>,
    /// By the scan's filters and the columns read, as text.
    opened: Mutex<HashMap<String, Opened>>,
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

/// What tells one reading of a parquet source from another, unless it is for one join only.
fn reading(scan: &Scan, columns: &[String]) -> Option<String> {
    let columns = Vec::from_iter(stored(scan, columns));
    scan.joined.is_empty().then(|| format!("{} {columns:?} {}", scan.number, scan.filters_id()))
}

fn sort_key(key: &Key, column: usize) -> SortKey {
    SortKey { column, descending: key.descending, nan_is_missing: key.nan_is_missing }
}

fn csv_parts(
    source: &CsvSource,
    scan: &Scan,
    columns: &[String],
    run: &Arc<Run>,
) -> Result<Vec<Part>> {
    let parts = source.parts(&source_names(scan, columns), run)?;
    if !columns.contains(&scan.number) {
        return Ok(parts);
    }
    let picks = positions(stored(scan, columns).chain([&scan.number]), columns);
    Ok(map_parts(parts, move |part, rows| Ok(select(numbered(rows, part), picks.clone()))))
}

impl<'a> Sources<'a> {
    pub fn new(tables: &'a Tables, run: &'a Arc<Run>) -> Self {
        let (opened, file_runs, sampled) = Default::default();
        Self { tables, run, opened, file_runs, sampled }
    }

    pub fn tables(&self) -> &'a Tables {
        self.tables
    }

    /// The parquet table that has those of these columns which are stored.
    pub fn parquet(
        &self,
        scan: &Scan,
        source: &ParquetSource,
        columns: &[String],
    ) -> Result<Opened> {
        remembered(&self.opened, reading(scan, columns), || {
            let skipped = &self.run.report.row_groups_skipped;
            let before = skipped.get();
            let table = source.open(&source_names(scan, columns), &conditions(scan), self.run)?;
            let count = skipped.get() - before;
            skipped.set(before);
            Ok((table, count as usize))
        })
    }

    fn reader(
        &self,
        scan: &Scan,
        source: &ParquetSource,
        columns: &[String],
    ) -> Result<Arc<GroupReader>> {
        let (table, skipped) = self.parquet(scan, source, columns)?;
        self.run.report.row_groups_skipped.add(skipped);
        let mut places = 0..;
        let place = |column: &String| (*column != scan.number).then(|| places.next()).flatten();
        Ok(GroupReader::new(table, columns.iter().map(place).collect(), self.run))
    }

    fn file_runs(
        &self,
        scan: &Scan,
        source: &ParquetSource,
        columns: &[String],
        key: &Key,
    ) -> Result<Arc<FileRuns>> {
        remembered(
            &self.file_runs,
            reading(scan, columns).map(|it| (it, key.column.clone())),
            || {
                let column = positions(stored(scan, columns), [&key.column])[0];
                FileRuns::find(&self.parquet(scan, source, columns)?.0, column, self.run)
                    .map(Arc::new)
            },
        )
    }

    fn sampled(&self, scan: &Scan, source: &CsvSource, key: &Key) -> Result<Arc<SampledRuns>> {
        remembered(&self.sampled, Some(format!("{key:?}")), || {
            let parts = csv_parts(source, scan, std::slice::from_ref(&key.column), self.run)?;
            SampledRuns::find(parts, sort_key(key, 0), self.run).map(Arc::new)
        })
    }

    fn batches(&self, scan: &Scan, id: &str, columns: &[String]) -> Result<Vec<Batch>> {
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
            true => Arrangement::Runs { count: runs, has_long_keys: key_sample.has_long_keys() },
            false => Arrangement::Unsorted,
        };
        Ok(match &scan.source {
            // Statistics describe an ascending order.
            Source::Parquet(_) if *key != Key::ascending(&key.column) => Arrangement::Unsorted,
            Source::Parquet(source) => {
                let (table, _) = self.parquet(scan, source, columns)?;
                let column = positions(stored(scan, columns), [&key.column])[0];
                if on_cluster && !has_statistics(&table, column)? {
                    return Ok(Arrangement::Unindexed);
                }
                let key_sample = sample_keys(&table, column, &Counter::default())?;
                let runs = || self.file_runs(scan, source, columns, key).map(|it| it.runs());
                seen(&key_sample, if key_sample.is_sorted() { runs()? } else { 0 })
            }
            Source::Csv(_) if on_cluster => Arrangement::Unindexed,
            Source::Csv(source) => {
                let sampled = self.sampled(scan, source, key)?;
                seen(&sampled.key_sample, sampled.runs())
            }
            Source::Table { id, .. } => {
                let batches = self.batches(scan, id, std::slice::from_ref(&key.column))?;
                seen(&KeySample::of_all(&batches, sort_key(key, 0))?, 1)
            }
            Source::Empty(_) => Arrangement::Unsorted,
        })
    }

    /// Some columns of a source, in input order.
    pub fn parts(&self, scan: &Scan, columns: &[String]) -> Result<Vec<Part>> {
        let run = self.run;
        match &scan.source {
            Source::Parquet(source) => {
                let reader = self.reader(scan, source, columns)?;
                let part = |(group, rows): (usize, usize)| -> Part {
                    let (reader, batch_rows) = (reader.clone(), run.settings.batch_rows);
                    Box::new(move || {
                        reader.read(group, &(0..rows), batch_rows, &LastRead::default())
                    })
                };
                Ok(reader.table.groups().iter().map(|it| it.rows).enumerate().map(part).collect())
            }
            Source::Csv(source) => csv_parts(source, scan, columns, run),
            Source::Table { id, .. } => {
                let part = |batches: &[Batch]| -> Part {
                    let (batches, run) = (batches.to_vec(), run.clone());
                    let read = move |batch: Batch| {
                        run.report.rows_read.add(batch.rows);
                        run.check().map(|()| batch)
                    };
                    Box::new(|| Ok(Box::new(batches.into_iter().map(read)) as Stream))
                };
                Ok(self.batches(scan, id, columns)?.chunks(BATCHES_PER_PART).map(part).collect())
            }
            Source::Empty(_) => Ok(Vec::new()),
        }
    }

    /// Some columns of a source that seems to be sorted runs of `key`, by ranges of that.
    pub fn ranges(
        &self,
        scan: &Scan,
        columns: &[String],
        key: &Key,
        each_run: OrderCheck,
    ) -> Result<Ranged> {
        let (run, rows) = (self.run, scan.source.rows() as usize);
        match &scan.source {
            Source::Parquet(source) => {
                let reader = self.reader(scan, source, columns)?;
                Ok(self.file_runs(scan, source, columns, key)?.ranged(reader, each_run))
            }
            Source::Csv(source) => {
                let sampled = self.sampled(scan, source, key)?;
                run.report.rows_expected.add(rows);
                let (source, scan, columns) = (source.clone(), scan.clone(), columns.to_vec());
                let owner = run.clone();
                let parts = move || {
                    let expected = owner.report.rows_expected.get();
                    csv_parts(&source, &scan, &columns, &owner)
                        .inspect(|_| owner.report.rows_expected.set(expected))
                };
                Ok(sampled.ranged(parts, rows, each_run, run))
            }
            Source::Table { id, .. } => {
                run.report.rows_read.add(rows);
                sorted_table(self.batches(scan, id, columns)?, each_run.keys[0], run)
            }
            Source::Empty(_) => sorted_table(Vec::new(), each_run.keys[0], run),
        }
    }
}
