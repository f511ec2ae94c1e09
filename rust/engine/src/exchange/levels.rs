//! The codes of a factor, which the engine holds as text.

use arrow_array::{Array, ArrayRef, Int32Array};

use crate::base::{Error, Kind, Result};
use crate::key::Positions;

/// Where each value of this column stands among its levels, from 1.
pub fn codes(values: &ArrayRef, levels: &Positions, column: &str) -> Result<Int32Array> {
    let codes = levels.find(values);
    if codes.null_count() > values.null_count() {
        let message = format!("Factor `{column}` holds a value that is not a level.");
        return Err(Error::new(Kind::Value, message).hint("Convert it with `as.character()`."));
    }
    Ok(codes)
}
