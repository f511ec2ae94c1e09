//! Putting columns that were worked out for some rows back beside all the rows.

use arrow_array::UInt32Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_buffer::BooleanBufferBuilder;

use crate::base::{Batch, Error, Result, Stream, non_empty};
use crate::types::Schema;

fn numbers(batch: &Batch, column: usize) -> &[i64] {
    batch.columns[column].as_primitive::<Int64Type>().values()
}

/// Appends the columns of a side table to each row with the same number, and NA to the rest.
///
/// The numbers are in the column `number` of `rows` and the first column of the side, and ascend
/// in both. `open_side` gives the side from a number onwards, and `schema` its other columns.
pub fn attach(
    rows: Stream,
    number: usize,
    schema: &Schema,
    open_side: impl Fn(i64) -> Result<Stream> + Send + 'static,
) -> Stream {
    let (nothing, payload) = (Batch::empty(schema), Vec::from_iter(1..=schema.len()));
    let (mut side, mut held): (Option<Stream>, Option<Batch>) = (None, None);
    Box::new(non_empty(rows).map(move |batch| {
        let mut batch = batch?;
        let own = numbers(&batch, number);
        let side = match &mut side {
            Some(side) => side,
            None => side.insert(Box::new(open_side(own[0])?.fuse())),
        };
        let (mut found, mut picks) = (vec![nothing.clone()], vec![0; own.len()]);
        let mut matched = BooleanBufferBuilder::new(own.len());
        matched.append_n(own.len(), false);
        let (mut row, mut count) = (0, 0);
        while let Some(next) = held.take().map(Ok).or_else(|| side.next()).transpose()? {
            let theirs = numbers(&next, 0);
            let end = theirs.partition_point(|number| *number <= own[own.len() - 1]);
            for wanted in &theirs[..end] {
                // Numbers have gaps only where rows were filtered out.
                let guess = row + (wanted - own[row]) as usize;
                row = match own.get(guess) {
                    Some(number) if number == wanted => guess,
                    _ => {
                        own.binary_search(wanted).map_err(|_| Error::internal("a row was lost"))?
                    }
                };
                (picks[row], count) = (count, count + 1);
                matched.set_bit(row, true);
            }
            found.push(next.slice(0..end).select(&payload));
            if end < next.rows {
                held = Some(next.slice(end..next.rows));
                break;
            }
        }
        let picks = UInt32Array::new(picks.into(), Some(matched.finish().into()));
        batch.columns.extend(Batch::concat(&found)?.take(&picks)?.columns);
        Ok(batch)
    }))
}
