//! The numbers that an array stores, whatever they stand for.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, make_array};
use arrow_buffer::BooleanBuffer;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType as D;

use super::recycle::{doubles, test_pairs};
use crate::base::{Error, Kind, Result, vectorised};
use crate::types::{ENDLESS, Type, per_second, time_unit, working_type};

/// The array in its [`working_type`]. Only decimals and long durations are rounded.
pub fn to_working(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    match ty.data {
        D::UInt64 => cast_storage(array, &D::Int64).map_err(|_| {
            Error::new(Kind::Value, "An unsigned 64-bit integer is too large to compute with.")
                .hint("Use `as.character()` or `as.double()` on the column first.")
        }),
        D::Duration(_) | D::Time32(_) | D::Time64(_) => seconds(array),
        _ => cast_rounding(array, &working_type(ty).data),
    }
}

/// Whole dates as [`Class::Days`].
pub fn to_days(dates: &ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(dates.as_primitive::<Date32Type>().unary::<_, Float64Type>(f64::from)))
}

/// Finite date-times as [`Class::Endless`]. One at either end of its storage moves in by a tick or
/// two, so that it stays finite.
pub fn to_endless(times: &ArrayRef) -> Result<ArrayRef> {
    let (ticks, finite) = (ticks(times)?, |x: i64| x.clamp(1 - ENDLESS, ENDLESS - 1));
    if ticks.values().iter().fold(true, |all, &x| all & (finite(x) == x)) {
        return Ok(times.clone());
    }
    cast_storage(&(Arc::new(ticks.unary::<_, Int64Type>(finite)) as ArrayRef), times.data_type())
}

/// The same numbers in another storage, ticks of time included. It fails if one doesn't fit.
pub fn cast_storage(array: &ArrayRef, to: &D) -> Result<ArrayRef> {
    let bare = |data: &D| match data {
        D::Date32 | D::Time32(_) => D::Int32,
        D::Timestamp(..) | D::Duration(_) | D::Time64(_) => D::Int64,
        other => other.clone(),
    };
    let relabel = |array: &ArrayRef, data: D| -> Result<ArrayRef> {
        if array.data_type() == &data {
            return Ok(array.clone());
        }
        Ok(make_array(array.to_data().into_builder().data_type(data).build()?))
    };
    let options = CastOptions { safe: false, ..CastOptions::default() };
    let numbers = relabel(array, bare(array.data_type()))?;
    if numbers.data_type() == &bare(to) {
        return relabel(&numbers, to.clone());
    }
    relabel(&cast_with_options(&numbers, &bare(to), &options)?, to.clone())
}

/// As [`cast_storage`], with a decimal taken to the nearest double.
pub fn cast_rounding(array: &ArrayRef, to: &D) -> Result<ArrayRef> {
    match (array.data_type(), to) {
        (D::Decimal128(..) | D::Decimal256(..), D::Float64) => {
            short_decimals(array).map_or_else(|| cast_storage(&cast(array, &D::Utf8View)?, to), Ok)
        }
        _ => cast_storage(array, to),
    }
}

/// Decimals as doubles, if a double holds their digits and their power of ten exactly, so that one
/// division rounds rightly.
fn short_decimals(array: &ArrayRef) -> Option<ArrayRef> {
    /// Its last place is one, so adding to its bits converts an integer, and that vectorises.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    const HALF_RANGE: u64 = 1 << 51;
    let &D::Decimal128(_, scale @ 0..=22) = array.data_type() else { return None };
    let halves = array.as_primitive::<Decimal128Type>().values().inner().typed_data::<u64>();
    let (mut values, power) = (vec![0.0; array.len()], 10_i128.pow(scale as u32) as f64);
    let convert = |values: &mut [f64], halves: &[[u64; 2]], power: f64| {
        let (low_at, mut beyond) = (usize::from(cfg!(target_endian = "big")), 0);
        for (value, halves) in values.iter_mut().zip(halves) {
            let (low, high) = (halves[low_at], halves[1 - low_at]);
            beyond |= low.wrapping_add(HALF_RANGE) >> 52 | high.wrapping_add(low >> 63);
            *value = (f64::from_bits(SHIFT.to_bits().wrapping_add(low)) - SHIFT) / power;
        }
        beyond
    };
    let beyond = vectorised(
        #[inline(always)]
        || convert(&mut values, halves.as_chunks().0, power),
    );
    (beyond == 0).then(|| Arc::new(Float64Array::new(values.into(), array.nulls().cloned())) as _)
}

/// The counts in an array of date-times, durations or times of day.
pub fn ticks(array: &ArrayRef) -> Result<Int64Array> {
    Ok(cast_storage(array, &D::Int64)?.as_primitive::<Int64Type>().clone())
}

/// The seconds in an array of date-times, durations or times of day.
pub fn seconds(array: &ArrayRef) -> Result<ArrayRef> {
    let per = time_unit(array.data_type()).map_or(1, per_second);
    Ok(Arc::new(ticks(array)?.unary::<_, Float64Type>(|x| ticks_to_seconds(x, per))))
}

pub fn ticks_to_seconds(ticks: i64, per: i64) -> f64 {
    if ticks.unsigned_abs() <= 1 << 53 {
        return ticks as f64 / per as f64;
    }
    (ticks / per) as f64 + (ticks % per) as f64 / per as f64
}

/// The whole part of a double, if 64 bits hold it. The lowest such number is bit64's `NA`.
pub fn whole_part(x: f64) -> Option<i64> {
    (x.abs() < i64::MAX as f64).then_some(x as i64)
}

/// The order of a double and a 64-bit integer, with neither rounded.
pub fn exact_order(x: f64, y: i64) -> Ordering {
    match x.partial_cmp(&(y as f64)) {
        Some(Ordering::Equal) => (x as i128).cmp(&i128::from(y)),
        other => other.unwrap_or(Ordering::Greater),
    }
}

/// Where each double is exactly its 64-bit integer.
pub fn equal_exactly(reals: &ArrayRef, longs: &ArrayRef) -> BooleanBuffer {
    let longs = longs.as_primitive::<Int64Type>().values();
    test_pairs(doubles(reals), longs, |x, y| exact_order(x, y).is_eq())
}
