//! Taking the infinite values out of an array of dates or date-times, and putting them back.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringViewArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use arrow_select::nullif::nullif;

use super::pick::pick;
use super::recycle::{doubles, test};
use super::storage::{cast_storage, ticks};
use crate::base::Result;
use crate::types::{Class, ENDLESS, Type};

/// The rows that hold `Inf`, and those that hold `-Inf`, if there are any.
type Infinities = Option<[BooleanBuffer; 2]>;

/// The array with its infinite values missing, and where they were.
pub fn split_infinities(array: &ArrayRef, ty: &Type) -> Result<(ArrayRef, Infinities)> {
    let rows = match ty.class {
        Class::Days => [1.0, -1.0].map(|sign| test(doubles(array), |x| x == sign * f64::INFINITY)),
        Class::Endless => {
            let ticks = ticks(array)?;
            [ENDLESS, -ENDLESS].map(|end| test(ticks.values(), |x| x == end))
        }
        _ => return Ok((array.clone(), None)),
    };
    let rows = rows.map(|rows| array.nulls().map_or(rows.clone(), |known| &rows & known.inner()));
    let either = &rows[0] | &rows[1];
    if either.count_set_bits() == 0 {
        return Ok((array.clone(), None));
    }
    Ok((nullif(array, &BooleanArray::new(either, None))?, Some(rows)))
}

/// The array with those rows infinite. Its type is unbounded, a double, or text.
pub fn with_infinities(array: ArrayRef, infinities: Infinities, ty: &Type) -> Result<ArrayRef> {
    let Some([later, earlier]) = infinities else { return Ok(array) };
    let ends: ArrayRef = match ty.data {
        DataType::Float64 => Arc::new(Float64Array::from(vec![f64::INFINITY, f64::NEG_INFINITY])),
        DataType::Utf8View => Arc::new(StringViewArray::from(vec!["Inf", "-Inf"])),
        _ => Arc::new(Int64Array::from(vec![ENDLESS, -ENDLESS])),
    };
    let ends = cast_storage(&ends, &ty.data)?;
    pick(&earlier, &ends.slice(1, 1), &pick(&later, &ends.slice(0, 1), &array)?)
}
