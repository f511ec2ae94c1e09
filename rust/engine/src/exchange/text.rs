//! Text for R. Its strings may be made long after the query, so what could fail is checked now.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_data::MAX_INLINE_VIEW_LEN;

use crate::base::{Error, Kind, RVector, Result, Run};

/// The chunks of a column, if R's strings can hold all their values.
pub fn for_r(chunks: &[ArrayRef], name: &str, run: &Run) -> Result<RVector> {
    let chunks: Vec<_> = chunks.iter().map(|chunk| chunk.as_string_view().clone()).collect();
    let mut before = 0;
    for chunk in &chunks {
        run.check()?;
        if let Some(row) = first_with_nul(chunk) {
            return Err(holds_nul(name, before + row + 1));
        }
        before += chunk.len();
    }
    Ok(RVector::Text(chunks))
}

fn first_with_nul(chunk: &StringViewArray) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xFF;
    let mut last_long = 0;
    chunk.views().iter().enumerate().position(|(row, &view)| {
        let length = view as u32;
        if length > MAX_INLINE_VIEW_LEN {
            return chunk.is_valid(row)
                && std::mem::replace(&mut last_long, view) != view
                && memchr::memchr(0, chunk.value(row).as_bytes()).is_some();
        }
        // With ones for its padding, only a byte of zero borrows into a top bit that was clear.
        let bytes = view >> 32 | u128::MAX << (8 * length);
        bytes.wrapping_sub(ONES) & !bytes & ONES << 7 != 0 && chunk.is_valid(row)
    })
}

fn holds_nul(name: &str, at: usize) -> Error {
    let message = format!("Value {at} of column `{name}` has a NUL, which R's strings can't hold.");
    Error::new(Kind::Value, message)
        .hint("Drop the column or the row, or write the result with `sink_parquet()`.")
}
