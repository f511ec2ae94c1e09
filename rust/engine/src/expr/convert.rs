//! Changing the type of an array without changing a value.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, make_array, new_null_array};
use arrow_cast::display::array_value_to_string;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType as D;

use super::compare::equal_exactly;
use super::recycle::unknown;
use super::time::{SECONDS_PER_DAY, Zone, split_infinities, whole_day, with_infinities};
use crate::base::{Error, Kind, Result, Run};
use crate::key::Positions;
use crate::types::{
    Class, ENDLESS, Mode, Type, per_second, spellable, time_unit, unit_seconds, units_of,
    working_type,
};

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

/// The array in the type `to`, or an error if a value would change.
pub fn convert(array: &ArrayRef, from: &Type, to: &Type, run: &Run) -> Result<ArrayRef> {
    if (&from.data, &from.class) == (&to.data, &to.class) {
        return Ok(array.clone());
    }
    let modes = (Mode::of(from), Mode::of(to));
    if modes.0 == Mode::Logical && array.null_count() == array.len() {
        return Ok(new_null_array(&to.data, array.len()));
    }
    let checked = |converted: ArrayRef| (converted.clone(), first_lost(array, &converted));
    let (converted, changed) = match modes {
        (x, y) if x.is_text() && y.is_text() => (array.clone(), outside_levels(array, &to.class)),
        (x, y) if x.is_number() && y.is_number() => convert_number(array, &to.data)?,
        (Mode::Binary, Mode::Binary) => checked(cast(&cast(array, &D::Binary)?, &to.data)?),
        (Mode::Date | Mode::Datetime, Mode::Date | Mode::Datetime)
            if from.is_unbounded() || to.is_unbounded() =>
        {
            let converted = convert_unbounded(array, from, to)?;
            let lost = (&unknown(&converted) & &!&unknown(array)).set_indices().next();
            (converted, lost)
        }
        (Mode::Date | Mode::Datetime, Mode::Date | Mode::Datetime)
        | (Mode::Difftime, Mode::Difftime) => checked(convert_time(array, from, to)?),
        _ => return Err(Error::new(Kind::Type, format!("Can't convert <{from}> to <{to}>."))),
    };
    let Some(row) = changed else { return Ok(converted) };
    let value = run.quote(array_value_to_string(&spellable(array)?, row).unwrap_or_default());
    let message = format!("Can't convert <{from}> to <{to}>: a value{value} would change.");
    Err(Error::new(Kind::Value, message))
}

/// The same numbers in another storage, ticks of time included. It fails if one doesn't fit.
pub(super) fn cast_storage(array: &ArrayRef, to: &D) -> Result<ArrayRef> {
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
pub(super) fn cast_rounding(array: &ArrayRef, to: &D) -> Result<ArrayRef> {
    match (array.data_type(), to) {
        (D::Decimal128(_, 0..=22), D::Float64) if is_short(array) => cast_storage(array, to),
        (D::Decimal128(..) | D::Decimal256(..), D::Float64) => {
            cast_storage(&cast(array, &D::Utf8View)?, to)
        }
        _ => cast_storage(array, to),
    }
}

/// Whether a double holds each decimal's digits exactly, so that one division rounds rightly.
fn is_short(decimals: &ArrayRef) -> bool {
    decimals.as_primitive::<Decimal128Type>().values().iter().all(|x| x.unsigned_abs() <= 1 << 53)
}

/// The counts in an array of date-times, durations or times of day.
pub(super) fn ticks(array: &ArrayRef) -> Result<Int64Array> {
    Ok(cast_storage(array, &D::Int64)?.as_primitive::<Int64Type>().clone())
}

/// The seconds in an array of date-times, durations or times of day.
pub(super) fn seconds(array: &ArrayRef) -> Result<ArrayRef> {
    let per = time_unit(array.data_type()).map_or(1, per_second);
    Ok(Arc::new(ticks(array)?.unary::<_, Float64Type>(|x| ticks_to_seconds(x, per))))
}

pub(super) fn ticks_to_seconds(ticks: i64, per: i64) -> f64 {
    if ticks.unsigned_abs() <= 1 << 53 {
        return ticks as f64 / per as f64;
    }
    (ticks / per) as f64 + (ticks % per) as f64 / per as f64
}

/// The whole part of a double, if 64 bits hold it. The lowest such number is bit64's `NA`.
pub(super) fn whole_part(x: f64) -> Option<i64> {
    (x.abs() < i64::MAX as f64).then_some(x as i64)
}

fn first_lost(before: &dyn Array, after: &dyn Array) -> Option<usize> {
    if before.null_count() == after.null_count() {
        return None;
    }
    (0..before.len()).find(|&row| before.is_valid(row) && after.is_null(row))
}

fn outside_levels(array: &ArrayRef, class: &Class) -> Option<usize> {
    let Class::Factor { levels, .. } = class else { return None };
    first_lost(array, &Positions::of_levels(levels).find(array))
}

/// The converted array, and the first row that changed.
fn convert_number(array: &ArrayRef, to: &D) -> Result<(ArrayRef, Option<usize>)> {
    let from = array.data_type();
    let widens = matches!(from, D::Boolean | D::Int8 | D::Int16 | D::Int32 | D::UInt8 | D::UInt16)
        && matches!(to, D::Int32 | D::Int64 | D::Float64);
    if widens || from == to || (from, to) == (&D::Float32, &D::Float64) {
        return Ok((cast(array, to)?, None));
    }
    // A decimal meets a double through its shortest digits: 0.1 is the same number in both.
    let step = |array: &ArrayRef, to: &D| -> Result<ArrayRef> {
        Ok(match (array.data_type(), to) {
            (from, D::Float64) if from.is_decimal() => cast_rounding(array, to)?,
            (D::Float64, _) if to.is_decimal() => cast(&cast(array, &D::Utf8View)?, to)?,
            (D::Boolean, _) | (_, D::Boolean) => cast(&cast(array, &D::Int8)?, to)?,
            _ => cast(array, to)?,
        })
    };
    let converted = step(array, to)?;
    let same = match (from, to) {
        (D::Int64, D::Float64) => equal_exactly(&converted, array),
        _ => arrow_ord::cmp::not_distinct(&step(&converted, from)?, array)?.values().clone(),
    };
    // As in vctrs, NaN becomes missing in a type that has none, and zero has no sign.
    let reals = from.is_floating().then(|| cast(array, &D::Float64)).transpose()?;
    let excused = |row: usize| {
        let real = reals.as_ref().map(|reals| reals.as_primitive::<Float64Type>().value(row));
        array.is_null(row) || real.is_some_and(|x| x.is_nan() || x == 0.0)
    };
    let changed = (!&same).set_indices().find(|&row| !excused(row));
    Ok((converted, changed))
}

/// As [`convert_time`], where either type may be infinite.
fn convert_unbounded(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    let (finite, infinities) = split_infinities(array, from)?;
    let (old, new) = (from.clone().bounded(), to.clone().bounded());
    let finite = match finite.as_primitive_opt::<Float64Type>() {
        // vctrs takes a date for its midnight, whatever its fraction.
        Some(days) => Arc::new(days.unary_opt::<_, Date32Type>(|x| {
            whole_day(x).filter(|&day| new.data != D::Date32 || f64::from(day) == x)
        })),
        None => finite,
    };
    let finite = if old.data == new.data { finite } else { convert_time(&finite, &old, &new)? };
    match to.class {
        Class::Days => with_infinities(to_days(&finite)?, infinities, to),
        Class::Endless => with_infinities(to_endless(&finite)?, infinities, to),
        _ => Ok(finite),
    }
}

/// The converted array, missing where a value would change.
fn convert_time(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    let per = |ty: &Type| time_unit(&ty.data).map(per_second);
    let counts: Int64Array = match (per(from), per(to)) {
        (Some(old), Some(new)) if new >= old => {
            ticks(array)?.unary_opt(|x| x.checked_mul(new / old))
        }
        (Some(old), Some(new)) => {
            ticks(array)?.unary_opt(|x| (x % (old / new) == 0).then_some(x / (old / new)))
        }
        (None, Some(new)) if from.data == D::Date32 => {
            let zone = Zone::of(to)?;
            let midnight = |day: i32| zone.instant(i64::from(day) * SECONDS_PER_DAY);
            array.as_primitive::<Date32Type>().unary_opt(|day| midnight(day).checked_mul(new))
        }
        (Some(old), None) if to.data == D::Date32 => {
            let zone = Zone::of(from)?;
            ticks(array)?.unary_opt(|x| {
                let clock = zone.clock(x / old);
                (x % old == 0 && clock % SECONDS_PER_DAY == 0).then_some(clock / SECONDS_PER_DAY)
            })
        }
        (_, new) => {
            let (old_unit, new_unit) = (unit_seconds(units_of(from)), unit_seconds(units_of(to)));
            let lengths = to_working(array, from)?;
            let lengths: Float64Array =
                lengths.as_primitive::<Float64Type>().unary(|x| x * (old_unit / new_unit));
            let Some(new) = new else { return Ok(Arc::new(lengths)) };
            lengths.unary_opt(|x| {
                whole_part((x * new as f64).round()).filter(|&n| ticks_to_seconds(n, new) == x)
            })
        }
    };
    let counts: ArrayRef = Arc::new(counts);
    let narrow = matches!(to.data, D::Date32 | D::Time32(_));
    cast_storage(&if narrow { cast(&counts, &D::Int32)? } else { counts }, &to.data)
}
