//! From rows to columns: each key becomes one row, and each of its rows fills the cells of a label.
//!
//! ```text
//! key label value
//!  a    2     5          key   1    2
//!  a    1     6    ->     a    6    5
//!  b    2     7           b   fill  7
//! ```
//!
//! The rows are held as they came until they fill a batch, so the work is one step for each row and
//! one for each cell.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array, UInt32Array};
use arrow_select::take::take;

use crate::base::{Batch, Error, Kind, Result, Run, Stream, concat_arrays, stream_from};
use crate::order::{KeyedBatch, KeyedStream};

/// Where the columns of a pivot stand. Its result has the `ids`, each value's cells, and the least
/// `place` of the key.
#[derive(Clone, Debug)]
pub struct Widening {
    /// The columns that are the same throughout a key.
    pub ids: Vec<usize>,
    /// An integer column that numbers each row's label from 1.
    pub label: usize,
    /// How many labels there are.
    pub labels: usize,
    /// The columns to spread.
    pub values: Vec<SpreadColumn>,
    /// A column of row numbers.
    pub place: Option<usize>,
    /// About the bytes in a row of the result.
    pub row_bytes: usize,
}

/// A column of values.
#[derive(Clone, Debug)]
pub struct SpreadColumn {
    /// Where it stands.
    pub column: usize,
    /// The labels that get a column, counted from 0.
    pub labels: Vec<usize>,
    /// The one value of a cell that has no row.
    pub fill: ArrayRef,
}

/// The keys that haven't gone out.
#[derive(Default)]
struct UnsentKeys {
    ids: Vec<Batch>,
    values: Vec<Batch>,
    /// For each row, its key and its label.
    cells: Vec<(u32, u32)>,
    /// For each key, its least place.
    places: Vec<i64>,
    bytes: usize,
}

struct Widener {
    columns: Widening,
    held: UnsentKeys,
    /// The keys that have begun, and for each label the last of them to have had it.
    keys: u64,
    last_keys: Vec<u64>,
}

fn shared_cell() -> Error {
    let message =
        "Some rows have the same id columns and the same `names_from`, so would share a cell.";
    Error::new(Kind::Value, message)
        .hint("Say how to combine them with `values_fn`, or find them with `count()`.")
}

impl Widener {
    /// Takes the rows from `start` on, up to the first key that would be more than the `most`.
    /// Gives the row at which it stopped.
    fn take(&mut self, keyed: &KeyedBatch, start: usize, most: usize) -> Result<usize> {
        let (KeyedBatch { batch, marks }, Self { columns, held, keys, last_keys }) = (keyed, self);
        let starts = &marks.starts[marks.starts.partition_point(|&row| (row as usize) < start)..];
        let (starts, later) = starts.split_at(starts.len().min(most - held.places.len()));
        let end = later.first().map_or(batch.rows, |&row| row as usize);
        let labels = batch.columns[columns.label].as_primitive::<Int32Type>();
        let places = columns.place.map(|at| batch.columns[at].as_primitive::<Int64Type>().values());
        let mut next = starts.iter().peekable();
        for row in start..end {
            if next.next_if(|&&first| first as usize == row).is_some() {
                *keys += 1;
                held.places.push(i64::MAX);
            }
            let (key, label) = (held.places.len() - 1, labels.value(row).wrapping_sub(1) as u32);
            match last_keys.get_mut(label as usize) {
                Some(last) if last != keys && labels.is_valid(row) => *last = *keys,
                _ => return Err(shared_cell()),
            }
            held.cells.push((key as u32, label));
            held.places[key] = held.places[key].min(places.map_or(0, |places| places[row]));
        }
        if end > start {
            let values: Vec<_> = columns.values.iter().map(|it| it.column).collect();
            let values = batch.select(&values).slice(start..end);
            let ids = batch.select(&columns.ids).take(&UInt32Array::from(starts.to_vec()))?;
            held.bytes += values.footprint() + ids.footprint();
            held.values.push(values.compact());
            held.ids.push(ids.compact());
        }
        Ok(end)
    }

    /// The rows of the keys that are held, which must be whole.
    fn emit(&mut self) -> Result<Batch> {
        let UnsentKeys { ids, values, cells, places, .. } = std::mem::take(&mut self.held);
        let (keys, mut made) = (places.len(), Batch::concat(&ids)?.columns);
        // The fill comes after the last value.
        let mut sources = vec![cells.len() as u32; self.columns.labels * keys];
        for (row, (key, label)) in (0..).zip(cells) {
            sources[label as usize * keys + key as usize] = row;
        }
        let sources = UInt32Array::from(sources);
        for (at, spread) in self.columns.values.iter().enumerate() {
            let pieces = values.iter().map(|batch| &batch.columns[at]).chain([&spread.fill]);
            let values = concat_arrays(&Vec::from_iter(pieces.map(AsRef::as_ref)))?;
            for label in &spread.labels {
                made.push(take(&values, &sources.slice(label * keys, keys), None)?);
            }
        }
        made.extend(self.columns.place.map(|_| Arc::new(Int64Array::from(places)) as ArrayRef));
        Ok(Batch::new(made, keys))
    }
}

/// One row for each key of a stream. It is an error if two of a key's rows have one label.
pub fn widen(input: KeyedStream, columns: Widening, run: &Arc<Run>) -> Stream {
    let (mut input, run) = (input.fuse(), run.clone());
    let most = run.rows_of_width(columns.row_bytes + size_of::<u32>() * columns.labels);
    let last_keys = vec![0; columns.labels];
    let mut widener = Widener { columns, held: UnsentKeys::default(), keys: 0, last_keys };
    // A batch of which some rows are left, and the first of those.
    let mut rest = None;
    stream_from(move || {
        run.check()?;
        loop {
            let next = || Ok::<_, Error>(input.next().transpose()?.map(|keyed| (keyed, 0)));
            let Some((keyed, start)) = rest.take().map_or_else(next, |it| Ok(Some(it)))? else {
                return (!widener.held.places.is_empty()).then(|| widener.emit()).transpose();
            };
            // Long values end a batch early, with the key that is open.
            let is_heavy = widener.held.bytes > run.working_bytes();
            let most = if is_heavy { widener.held.places.len() } else { most };
            let end = widener.take(&keyed, start, most)?;
            if end < keyed.batch.rows {
                rest = Some((keyed, end));
                return widener.emit().map(Some);
            }
        }
    })
}
