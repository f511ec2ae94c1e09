//! The hierarchy of an indexed table's keys: files, row groups, pages, and the key column itself.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};
use serde::Serialize;

use super::neighbours::{KeySample, Neighbours};
use super::partition::{Detail, KeySpan};
use crate::base::{Batch, Counter, Result, Run};
use crate::key::{KeyColumn, Keys, Point, Presorted, SortKey, sort_order};
use crate::scan::{Bounds, IndexedTable, overlap};

/// One reading of the key column cuts a span into about this many.
const FAN_OUT: usize = 256;
/// The most keys that are held at once.
const ROWS_AT_ONCE: usize = 1 << 18;
/// The first look at the data takes this many rows from the start of this many row groups.
const LOOK_ROWS: usize = 4096;
const LOOK_GROUPS: usize = 4;

/// How much of a table's index and data has been read to place splits.
#[derive(Debug, Default, Serialize)]
pub struct SplitCost {
    /// Row groups whose statistics were used.
    pub row_groups: Counter,
    /// Bytes of page index read.
    pub index_bytes: Counter,
    /// Values of the key column read.
    pub key_rows: Counter,
}

/// The least and greatest key that a span may hold, and the least as an array.
pub type Extent = (Point, Point, ArrayRef);

/// The keys of a page, if they are known, and its rows.
type PageKeys = (Option<Extent>, Vec<Range<usize>>);

/// What statistics say of the keys of each span, where they say enough.
pub fn extents(bounds: &Bounds, rows: &[usize]) -> Result<Vec<Option<Extent>>> {
    let key = SortKey::group(0);
    let (least, most) = (KeyColumn::new(&bounds.min, key)?, KeyColumn::new(&bounds.max, key)?);
    let extent = |at: usize| {
        if bounds.nulls[at] == Some(rows[at] as u64) {
            return Some((
                Point::Missing,
                Point::Missing,
                new_null_array(bounds.min.data_type(), 1),
            ));
        }
        let most = if bounds.nulls[at] > Some(0) { Point::Missing } else { most.point(at) };
        let known = bounds.min.is_valid(at) && bounds.max.is_valid(at) && least.point(at) <= most;
        known.then(|| (least.point(at), most, bounds.min.slice(at, 1)))
    };
    Ok((0..rows.len()).map(extent).collect())
}

/// The key column of a table, as a source of spans.
#[derive(Clone)]
pub(super) struct KeySource {
    pub table: Arc<dyn IndexedTable>,
    pub column: usize,
    pub consulted: Arc<SplitCost>,
    pub run: Arc<Run>,
}

impl KeySource {
    /// A span for each row group, or several where it has no statistics.
    pub fn groups(&self) -> Result<Vec<Vec<Arc<KeySpan>>>> {
        let rows: Vec<_> = self.table.groups().iter().map(|group| group.rows).collect();
        self.consulted.row_groups.set(rows.len() as u64);
        let known = extents(&self.table.bounds(self.column)?, &rows)?;
        let describe = |group: usize, extent: Option<Extent>| {
            let wanted = self.table.wanted_rows(group)?;
            let Some((least, most, value)) = extent else { return self.read(group, &wanted, None) };
            let (this, rows) = (self.clone(), wanted.iter().map(Range::len).sum());
            let detail: Detail = Box::new(move || this.pages(group, &wanted));
            Ok(vec![KeySpan::new(least, most, value, rows, Some(detail))])
        };
        if known.iter().all(Option::is_some) {
            return known.into_iter().enumerate().map(|(at, it)| describe(at, it)).collect();
        }
        self.run.parallel(known, describe)
    }

    /// The wanted rows of each page that has some, and what the page index says of their keys.
    /// With no index, the row group is one page of which nothing is known.
    fn page_extents(&self, group: usize, wanted: &[Range<usize>]) -> Result<Vec<PageKeys>> {
        let Some((bounds, mut edges, bytes)) = self.table.page_bounds(group, self.column)? else {
            return Ok(vec![(None, wanted.to_vec())]);
        };
        self.consulted.index_bytes.add(bytes);
        edges.push(self.table.groups()[group].rows);
        let sizes: Vec<_> = edges.windows(2).map(|edge| edge[1] - edge[0]).collect();
        let rows = edges.windows(2).map(|edge| overlap(wanted, &(edge[0]..edge[1])));
        let pages = extents(&bounds, &sizes)?.into_iter().zip(rows);
        Ok(pages.filter(|(_, rows)| !rows.is_empty()).collect())
    }

    fn pages(&self, group: usize, wanted: &[Range<usize>]) -> Result<Vec<Arc<KeySpan>>> {
        let mut spans = Vec::new();
        for (extent, rows) in self.page_extents(group, wanted)? {
            let count = rows.iter().map(Range::len).sum();
            match extent {
                None => spans.extend(self.read(group, &rows, None)?),
                Some((least, most, value)) => {
                    let this = self.clone();
                    let detail: Detail = Box::new(move || this.read(group, &rows, None));
                    spans.push(KeySpan::new(least, most, value, count, Some(detail)));
                }
            }
        }
        Ok(spans)
    }

    /// Exact spans for those of `rows` whose keys are `within` these two, or for all.
    fn read(
        &self,
        group: usize,
        rows: &[Range<usize>],
        within: Option<&(Point, Point)>,
    ) -> Result<Vec<Arc<KeySpan>>> {
        let mut spans = Vec::new();
        let mut stream = self.table.read(group, &[self.column], rows, 1 << 14)?.peekable();
        let (mut done, budget) = (0, self.run.working_bytes().max(1 << 20) / 4);
        while stream.peek().is_some() {
            let (mut batches, mut count, mut bytes) = (Vec::new(), 0, 0);
            while let Some(batch) = stream.next_if(|_| count < ROWS_AT_ONCE && bytes < budget) {
                let batch = batch?;
                (count, bytes) = (count + batch.rows, bytes + batch.bytes());
                batches.push(batch);
            }
            self.consulted.key_rows.add(count);
            let these = Arc::new(nth_rows(rows, done..done + count));
            spans.extend(self.cut(&Batch::concat(&batches)?, group, &these, within)?);
            done += count;
        }
        Ok(spans)
    }

    /// Cuts keys into spans at key edges. A key that is a span's worth stands alone, so a
    /// span of several keys is always smaller than the one that it came from.
    fn cut(
        &self,
        batch: &Batch,
        group: usize,
        rows: &Arc<Vec<Range<usize>>>,
        within: Option<&(Point, Point)>,
    ) -> Result<Vec<Arc<KeySpan>>> {
        let key = [SortKey::group(0)];
        let mut keys = Keys::new(batch, &key)?;
        let was_sorted = Neighbours::is_sorted(&keys, None);
        let mut batch = batch.clone();
        if !was_sorted {
            batch = batch.take(&sort_order(&keys, Presorted::No))?;
            keys = Keys::new(&batch, &key)?;
        }
        let column = &keys.columns[0];
        let end_of_key = |row: usize| keys.rows_up_to(&keys, row, true);
        let (mut start, stop) = within.map_or((0, keys.rows), |(least, most)| {
            let at = column.rows_before(most);
            let found = at < keys.rows && column.point(at) == *most;
            (column.rows_before(least), if found { end_of_key(at) } else { at })
        });
        let step = (stop - start).div_ceil(FAN_OUT);
        let mut stretches = Vec::new();
        while start < stop {
            let edge = if start + step < stop {
                keys.rows_up_to(&keys, start + step, false)
            } else {
                stop
            };
            let end = edge.max(end_of_key(start));
            stretches.push(std::mem::replace(&mut start, end)..end);
        }
        let firsts =
            UInt32Array::from_iter_values(stretches.iter().map(|stretch| stretch.start as u32));
        let values = batch.take(&firsts)?.compact().columns.remove(0);
        let span = |(at, stretch): (usize, Range<usize>)| {
            let extent = (column.point(stretch.start), column.point(stretch.end - 1));
            let rows =
                if was_sorted { Arc::new(nth_rows(rows, stretch.clone())) } else { rows.clone() };
            let (this, within) = (self.clone(), extent.clone());
            let detail: Detail = Box::new(move || this.read(group, &rows, Some(&within)));
            KeySpan::new(extent.0, extent.1, values.slice(at, 1), stretch.len(), Some(detail))
        };
        Ok(stretches.into_iter().enumerate().map(span).collect())
    }
}

/// The rows that come at positions `stretch` when `ranges` are put end to end.
fn nth_rows(ranges: &[Range<usize>], stretch: Range<usize>) -> Vec<Range<usize>> {
    let mut before = 0;
    let clip = |range: &Range<usize>| {
        let row = |position: usize| range.start + position.saturating_sub(before).min(range.len());
        let rows = row(stretch.start)..row(stretch.end);
        before += range.len();
        rows
    };
    ranges.iter().map(clip).filter(|rows| !rows.is_empty()).collect()
}

/// One span that stands for several, if there are any.
pub(super) fn enclosing(spans: Vec<Arc<KeySpan>>) -> Option<Arc<KeySpan>> {
    let first = spans.iter().min_by(|a, b| a.least.cmp(&b.least))?.clone();
    if spans.len() == 1 {
        return Some(first);
    }
    let most = spans.iter().map(|span| &span.most).max()?.clone();
    let rows = spans.iter().map(|span| span.rows).sum();
    let detail: Detail = Box::new(|| Ok(spans));
    Some(KeySpan::new(first.least.clone(), most, first.value.clone(), rows, Some(detail)))
}

/// A span for each file, given those of each row group.
pub(super) fn by_file(
    table: &dyn IndexedTable,
    groups: Vec<Vec<Arc<KeySpan>>>,
) -> Vec<Arc<KeySpan>> {
    let mut groups = groups.into_iter();
    let files = table.groups().chunk_by(|a, b| a.file == b.file);
    files
        .filter_map(|file| enclosing(groups.by_ref().take(file.len()).flatten().collect()))
        .collect()
}

/// The coarsest spans of a column of a table, sorted or not.
pub fn table_spans(
    table: &Arc<dyn IndexedTable>,
    column: usize,
    consulted: &Arc<SplitCost>,
    run: &Arc<Run>,
) -> Result<Vec<Arc<KeySpan>>> {
    let (consulted, run) = (consulted.clone(), run.clone());
    Ok(by_file(&**table, KeySource { table: table.clone(), column, consulted, run }.groups()?))
}

/// As [`table_spans`], for a descent that ends at the page index and never reads a key. `None`
/// if a row group has no statistics.
pub fn index_spans(
    table: &Arc<dyn IndexedTable>,
    column: usize,
    consulted: &Arc<SplitCost>,
    run: &Arc<Run>,
) -> Result<Option<Vec<Arc<KeySpan>>>> {
    let rows: Vec<_> = table.groups().iter().map(|group| group.rows).collect();
    consulted.row_groups.set(rows.len() as u64);
    let (consulted, run) = (consulted.clone(), run.clone());
    let source = KeySource { table: table.clone(), column, consulted, run };
    let span = |(least, most, value): Extent, rows: &[Range<usize>], detail| {
        KeySpan::new(least, most, value, rows.iter().map(Range::len).sum(), detail)
    };
    let mut groups = Vec::new();
    for (group, extent) in extents(&table.bounds(column)?, &rows)?.into_iter().enumerate() {
        let Some(extent) = extent else { return Ok(None) };
        let wanted = table.wanted_rows(group)?;
        let (source, whole, rows) = (source.clone(), extent.clone(), wanted.clone());
        let detail: Detail = Box::new(move || {
            let page = |(known, rows): PageKeys| span(known.unwrap_or(whole.clone()), &rows, None);
            Ok(source.page_extents(group, &rows)?.into_iter().map(page).collect())
        });
        groups.push(Vec::from_iter(
            (!wanted.is_empty()).then(|| span(extent, &wanted, Some(detail))),
        ));
    }
    Ok(Some(by_file(&**table, groups)))
}

/// Whether every row group has statistics that bound a column.
pub fn has_statistics(table: &dyn IndexedTable, column: usize) -> Result<bool> {
    let rows: Vec<_> = table.groups().iter().map(|group| group.rows).collect();
    Ok(extents(&table.bounds(column)?, &rows)?.iter().all(Option::is_some))
}

/// Looks at a column in the first rows of a few row groups.
pub fn sample_keys(
    table: &Arc<dyn IndexedTable>,
    column: usize,
    read: &Counter,
) -> Result<KeySample> {
    let (groups, mut key_sample) = (table.groups(), KeySample::default());
    for at in (0..groups.len()).step_by(groups.len().div_ceil(LOOK_GROUPS).max(1)) {
        let rows = 0..groups[at].rows.min(LOOK_ROWS);
        read.add(rows.len());
        for batch in table.read(at, &[column], &[rows], LOOK_ROWS)? {
            if !key_sample.add(&batch?, SortKey::group(0))? {
                return Ok(key_sample);
            }
        }
    }
    Ok(key_sample)
}
