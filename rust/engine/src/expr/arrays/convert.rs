//! Changing the type of an array without changing a value.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, new_null_array};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType as D;

use super::infinities::{split_infinities, with_infinities};
use super::recycle::unknown;
use super::storage::{
    cast_rounding, cast_storage, equal_exactly, ticks, ticks_to_seconds, to_days, to_endless,
    to_working, whole_part,
};
use crate::base::{Error, Kind, Result, Run};
use crate::expr::calendar::days::{SECONDS_PER_DAY, whole_day};
use crate::expr::calendar::zone::Zone;
use crate::key::Positions;
use crate::types::{Class, Mode, Type, per_second, spellable, time_unit, unit_seconds, units_of};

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
