//! Columns from R's bare vectors, as `to_storage()` makes them, to the engine's storages.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int32Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, ListArray};
use arrow_array::{StringViewArray, StructArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use arrow_select::take::{TakeOptions, take};

use super::cast_exactly;
use super::clock::to_ticks;
use crate::base::{Error, Kind, Result};
use crate::expr::test;
use crate::types::{Class, Column, ENDLESS, is_plain_na, per_second, unless_all};

/// One column of a data frame.
pub fn from_r(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    let Class::Factor { levels, .. } = &column.ty.class else {
        return match array.as_primitive_opt() {
            Some(x) => store_doubles(x, &column.ty.data, &column.name, column.ty.is_unbounded()),
            None => store(array, &column.ty.data, &column.name),
        };
    };
    let codes = array.as_primitive::<Int32Type>().unary::<_, Int32Type>(|at| at.wrapping_sub(1));
    let levels = StringViewArray::from_iter_values(levels.iter());
    Ok(take(&levels, &codes, Some(TakeOptions { check_bounds: true }))?)
}

fn store(array: &ArrayRef, to: &DataType, name: &str) -> Result<ArrayRef> {
    Ok(match (array.data_type(), to) {
        (DataType::Float64, _) => store_doubles(array.as_primitive(), to, name, false)?,
        (DataType::List(_), DataType::List(field)) => {
            let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            let items = store(&items, field.data_type(), name)?;
            Arc::new(ListArray::try_new(field.clone(), offsets, items, nulls)?)
        }
        (DataType::Struct(_), DataType::Struct(fields)) => {
            let children = array.as_struct().columns().iter().zip(fields);
            let children = children.map(|(child, field)| store(child, field.data_type(), name));
            let children = children.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), children, None, array.len())?)
        }
        _ => cast_exactly(array, to, name)?,
    })
}

/// Doubles arrive bit for bit and with no nulls: only the bits tell NA from NaN, and an
/// `integer64` is not a double at all.
fn store_doubles(
    array: &Float64Array,
    to: &DataType,
    name: &str,
    is_endless: bool,
) -> Result<ArrayRef> {
    let values = array.values();
    fn present(values: &[f64], is_known: impl Fn(f64) -> bool) -> Option<NullBuffer> {
        unless_all(test(values, is_known))
    }
    let times = || Float64Array::new(values.clone(), present(values, |x| !x.is_nan()));
    Ok(match to {
        DataType::Int64 => {
            let nulls = present(values, |x| x.to_bits() as i64 != i64::MIN);
            Arc::new(Int64Array::new(ScalarBuffer::from(values.inner().clone()), nulls))
        }
        DataType::Date32 => Arc::new(times().unary::<_, Date32Type>(|days| days as i32)),
        DataType::Timestamp(unit, _) | DataType::Time64(unit) => {
            let per_second = per_second(*unit);
            let ticks: Int64Array = times().try_unary(|seconds| {
                let endless = (is_endless && seconds.is_infinite())
                    .then(|| seconds.signum() as i64 * ENDLESS);
                endless.or_else(|| to_ticks(seconds, per_second)).ok_or_else(|| {
                    Error::new(Kind::Value, format!("Column `{name}` holds a time out of range."))
                })
            })?;
            cast_exactly(&ticks, to, name)?
        }
        _ => Arc::new(Float64Array::new(values.clone(), present(values, |x| !is_plain_na(x)))),
    })
}
