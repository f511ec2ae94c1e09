//! An open table: its row groups, their bounds, and streams of their rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::chunk::ColumnChunk;
use super::decode::{self, DecodeRequest, MakeDecoder};
use super::handles::Handles;
use super::prune::{PieceBounds, Test};
use super::schema::ColumnStorage;
use super::stream::{ColumnInput, Limits, batches};
use super::wide::{StagedColumns, allowance};
use crate::base::{Error, Result, Stream, no_rows};
use crate::scan::{Bounds, Encoding, IndexedTable, PageBounds, TableGroup};
use crate::types::Column;

/// A page of the usual size is held whole under any budget.
const LEAST_PAGE_BYTES: usize = 2 << 20;

/// Where a row group has its values.
pub(super) struct GroupColumns {
    /// For each open column.
    pub(super) places: Arc<[ColumnPlace]>,
    pub(super) chunks: Arc<[ColumnChunk]>,
}

impl GroupColumns {
    /// About what a reader of an open column holds.
    fn reader_bytes(&self, column: usize) -> usize {
        match &self.places[column] {
            ColumnPlace::Stored { chunks, .. } => {
                self.chunks[chunks.clone()].iter().map(ColumnChunk::reader_bytes).sum()
            }
            ColumnPlace::Constant(_) => 0,
        }
    }
}

/// Where a file has a column's values.
pub(super) enum ColumnPlace {
    /// In a folder's name, or nowhere: one value, which may be missing.
    Constant(ArrayRef),
    Stored {
        stored: Arc<ColumnStorage>,
        /// Its leaves among the row group's `chunks`.
        chunks: Range<usize>,
        /// Whether its least and greatest values are by an order that we know.
        trusted: bool,
    },
}

/// What the footers say of the columns and row groups that a scan may read.
pub struct ParquetTable {
    /// Those asked for, and then those that only `test` uses.
    pub(super) columns: Vec<Column>,
    pub(super) groups: Vec<TableGroup>,
    /// For each row group.
    pub(super) stored: Vec<GroupColumns>,
    /// For each column asked for.
    pub(super) bounds: Vec<Bounds>,
    pub(super) test: Test,
    pub(super) handles: Arc<Handles>,
}

impl IndexedTable for ParquetTable {
    fn groups(&self) -> &[TableGroup] {
        &self.groups
    }

    fn bounds(&self, column: usize) -> Result<Bounds> {
        self.bounds.get(column).cloned().ok_or_else(|| Error::internal("no such column is open"))
    }

    fn page_bounds(&self, group: usize, column: usize) -> Result<Option<PageBounds>> {
        let (group, GroupColumns { places, chunks }) = (&self.groups[group], &self.stored[group]);
        let (stored, chunk, trusted) = match &places[column] {
            ColumnPlace::Constant(value) => {
                return Ok(Some((Bounds::constant(value, &[group.rows])?, vec![0], 0)));
            }
            ColumnPlace::Stored { stored, .. } if stored.read.is_nested() => return Ok(None),
            ColumnPlace::Stored { stored, chunks, trusted } => (stored, chunks.start, *trusted),
        };
        let Some(spans) = chunks[chunk].index.as_deref().filter(|_| trusted) else {
            return Ok(None);
        };
        let input = self.handles.input(group.file);
        let read = |span: &Range<u64>| input.read(span.start, (span.end - span.start) as usize);
        let (values, offsets) = (read(&spans[0])?, read(&spans[1])?);
        let found = Bounds::of_pages(&values, &offsets, group.rows, stored, &self.columns[column]);
        Ok(found.map(|(bounds, starts)| (bounds, starts, values.len() + offsets.len())))
    }

    fn wanted_rows(&self, group: usize) -> Result<Vec<Range<usize>>> {
        let rows = self.groups[group].rows;
        let mut known = vec![None; self.columns.len()];
        self.test.rows(rows, &mut |column| {
            if known[column].is_none() {
                known[column] =
                    Some(self.page_bounds(group, column)?.map(|(bounds, starts, _)| PieceBounds {
                        bounds,
                        ends: starts.into_iter().skip(1).chain([rows]).collect(),
                    }));
            }
            Ok(known[column].clone().flatten())
        })
    }

    fn read_encoded(
        &self,
        group: usize,
        columns: &[usize],
        encodings: &[(usize, Encoding)],
        rows: &[Range<usize>],
        batch_rows: usize,
    ) -> Result<Stream> {
        self.read_with(decode::decoder, encodings, group, columns, rows, batch_rows)
    }

    fn reader_bytes(&self, group: usize) -> usize {
        let costs = (0..self.bounds.len()).map(|column| self.stored[group].reader_bytes(column));
        costs.sum::<usize>().min(allowance(&self.handles.run))
    }
}

impl ParquetTable {
    pub(super) fn read_with(
        &self,
        decoder: MakeDecoder,
        encodings: &[(usize, Encoding)],
        group: usize,
        columns: &[usize],
        rows: &[Range<usize>],
        batch_rows: usize,
    ) -> Result<Stream> {
        let (group, held) = (&self.groups[group], &self.stored[group]);
        let rows: Vec<_> = rows.iter().filter(|range| !range.is_empty()).cloned().collect();
        let Some(last) = rows.last() else { return Ok(no_rows()) };
        if last.end > group.rows || rows.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(Error::internal("the rows asked of a row group are not in it, in order"));
        }
        let input = self.handles.input(group.file);
        let types = columns.iter().map(|&column| &self.columns[column].ty.data);
        let (run, count) = (&self.handles.run, rows.iter().map(ExactSizeIterator::len).sum());
        let limits = Limits::new(types, batch_rows, run);
        let costs = Vec::from_iter(columns.iter().map(|&column| held.reader_bytes(column)));
        let mut staging = StagedColumns::new(&costs, run);
        let mut supplies = Vec::new();
        for (at, &column) in columns.iter().enumerate() {
            let may_keep_codes = encodings.contains(&(column, Encoding::Dictionary));
            let (place, column) = (&held.places[column], self.columns[column].clone());
            let (stored, chunks) = match place {
                ColumnPlace::Stored { stored, chunks, .. } => (stored.clone(), chunks.clone()),
                ColumnPlace::Constant(value) => {
                    supplies.push((column, ColumnInput::Constant(value.clone())));
                    continue;
                }
            };
            let own =
                if staging.is_staged[at] { limits.for_blocks(staging.block_bytes) } else { limits };
            let request = DecodeRequest {
                input: input.clone(),
                stored: stored.clone(),
                chunks: held.chunks[chunks].to_vec(),
                group_rows: group.rows,
                rows: rows.clone(),
                batch_rows: own.rows,
                batch_bytes: own.bytes,
                page_bytes: run.working_bytes().max(LEAST_PAGE_BYTES),
            };
            // Converting a dictionary could fail on a value that no row has.
            let is_as_stored = stored.read == column.ty.data && !stored.is_julian;
            if may_keep_codes && is_as_stored && !staging.is_staged[at] {
                supplies.push((column, ColumnInput::Coded(decode::keeping_codes(request)?)));
                continue;
            }
            let open =
                move || decoder(request).map(|decoder| ColumnInput::Decoded(decoder, stored));
            if staging.is_staged[at] {
                let (alone, input) = (column.clone(), input.clone());
                let read = move || Ok(batches(vec![(alone, open()?)], count, own, input, None));
                let supply = ColumnInput::Staged(staging.stage(&column.ty.data, run, read));
                supplies.push((column, supply));
            } else {
                supplies.push((column, open()?));
            }
        }
        Ok(batches(supplies, count, limits, input, staging.reserved))
    }
}
