//! Dates of either storage as numbers of days, and back.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{ArrayRef, Float64Array};
use arrow_schema::DataType;

use crate::base::Result;
use crate::expr::to_days;
use crate::types::Type;

/// The days since 1970-01-01.
pub fn days(dates: &ArrayRef) -> Result<Float64Array> {
    let days = if dates.data_type() == &DataType::Date32 { to_days(dates)? } else { dates.clone() };
    Ok(days.as_primitive::<Float64Type>().clone())
}

/// The dates, in a type that holds them.
pub fn dates(days: Float64Array, ty: &Type) -> ArrayRef {
    match ty.data {
        DataType::Date32 => Arc::new(days.unary::<_, Date32Type>(|day| day as i32)),
        _ => Arc::new(days),
    }
}
