//! Columns on their way to and from R and other packages' Arrow streams.

mod clock;
mod from_arrow;
mod from_r;
mod levels;
mod numbers;
#[cfg(test)]
mod tests;
mod text;
mod to_arrow;
mod to_r;
mod vectors;

pub use clock::to_ticks;
pub use from_arrow::{import, import_batch, import_schema};
pub use from_r::from_r;
pub use to_arrow::{ordinary_field, to_arrow};
pub use to_r::{check_fits_r, to_r};

use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use crate::base::{Error, Kind, Result};

/// Casts a column's values, and fails where Arrow's default would make them missing.
pub fn cast_exactly(array: &dyn Array, to: &DataType, column: &str) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    // Arrow's message may quote the value.
    cast_with_options(array, to, &options).map_err(|_| {
        let from = array.data_type();
        Error::new(Kind::Value, format!("Can't convert column `{column}` from {from} to {to}."))
    })
}
