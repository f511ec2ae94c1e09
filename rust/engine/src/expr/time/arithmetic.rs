//! Arithmetic on dates, date-times and lengths of time.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, Float64Array};
use arrow_schema::{DataType, TimeUnit};

use super::infinite::within_range;
use super::read::from_text;
use crate::base::Result;
use crate::expr::arrays::infinities::{split_infinities, with_infinities};
use crate::expr::arrays::recycle::{known, try_zip};
use crate::expr::arrays::storage::{cast_storage, seconds, whole_part};
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::calendar::days::SECONDS_PER_DAY;
use crate::expr::number::arithmetic::{Operator, on_doubles};
use crate::types::{
    AUTO_UNITS, ENDLESS, Mode, Type, difftime, endless_seconds, per_second, time_unit,
    unit_seconds, units_of,
};

/// An operator with a date, a date-time or a difftime on at least one side.
pub fn operate(name: &str, operator: Operator, a: Bound, b: Bound) -> Result<Bound> {
    use Mode::{Date, Datetime, Difftime};
    use Operator::{Add, Divide, Multiply, Subtract};
    let is_length = |mode: Mode| mode.is_number() || mode == Difftime;
    let like = |x: &Bound| difftime(units_of(x.ty()));
    let (ty, a, b) = match (operator, a.mode(), b.mode()) {
        (Subtract, Date, Date) if a.ty().is_unbounded() || b.ty().is_unbounded() => {
            return Ok(difference(a, b, "days"));
        }
        (Subtract, Date, Date) => (difftime("days"), a, b),
        (Subtract, Datetime, Datetime) => return Ok(difference(a, b, AUTO_UNITS)),
        (Add | Subtract, Date, _) if !a.ty().is_unbounded() && is_whole_number(&b) => {
            return Ok(add_days(a, if operator == Add { 1 } else { -1 }, b));
        }
        (Add | Subtract, Date, y) if is_length(y) => {
            let days = if y == Difftime { nearest_days(b) } else { b };
            (Type::DAYS, a, days)
        }
        (Add | Subtract, Datetime, y) if is_length(y) => {
            let sign = if operator == Add { 1.0 } else { -1.0 };
            let is_infinite = b.constant_number("").is_ok_and(f64::is_infinite);
            let to = if is_infinite { a.ty().clone().unbounded() } else { a.ty().clone() };
            return Ok(add_seconds(a.converted(&to), scaled(b, move |x, unit| sign * x * unit)));
        }
        (Add, x, Date | Datetime) if is_length(x) => return operate(name, operator, b, a),
        (Add | Subtract, Difftime, Difftime) if like(&a) == like(&b) => (like(&a), a, b),
        (Add | Subtract, Difftime, Difftime) => {
            let is_auto = [&a, &b].iter().any(|x| x.ty().has_auto_units());
            (difftime(if is_auto { AUTO_UNITS } else { "secs" }), in_seconds(a), in_seconds(b))
        }
        (Divide, Difftime, Difftime) => (Type::DOUBLE, in_seconds(a), in_seconds(b)),
        (Add | Subtract | Multiply | Divide, Difftime, y) if y.is_number() => (like(&a), a, b),
        (Add | Subtract | Multiply, x, Difftime) if x.is_number() => (like(&b), a, b),
        _ => return Err(wrong_types(name, &[&a, &b])),
    };
    Ok(on_doubles(operator, a, b).seen_as(ty))
}

/// Whether the type, or the value of a constant, shows that there is no fraction.
fn is_whole_number(x: &Bound) -> bool {
    let fits = |days: f64| f64::from(days as i32) == days;
    matches!(x.mode(), Mode::Logical | Mode::Integer)
        || x.ty().data == DataType::Int64
        || x.constant_number("A number of days").is_ok_and(fits)
}

fn add_days(date: Bound, sign: i64, days: Bound) -> Bound {
    fn add<T>(date: Bound, sign: i64, days: Bound) -> Bound
    where
        T: ArrowPrimitiveType<Native: Into<i64>>,
    {
        date.zip(days.stored_as(Type::of(T::DATA_TYPE)), Type::DATE, move |date, days, _| {
            let add = |date: i32, days: T::Native| {
                let sum = i64::from(date).wrapping_add(sign.wrapping_mul(days.into()));
                (sum.unsigned_abs() <= i32::MAX as u64).then_some(sum as i32)
            };
            within_range(|fail| try_zip::<Date32Type, T, Date32Type>(date, days, add, fail))
        })
    }
    match days.ty().data {
        DataType::Int64 => add::<Int64Type>(date, sign, days),
        _ => add::<Int32Type>(date, sign, days),
    }
}

/// `round()` or `trunc()` of dates.
pub fn round_days(name: &str, x: Bound) -> Bound {
    if !x.ty().is_unbounded() {
        return x;
    }
    let shift = if name == "trunc" { 0.4999999 } else { 0.0 };
    scaled(x, move |x, _| (x - shift).round_ties_even()).seen_as(Type::DAYS)
}

/// `f` of each length of time and the seconds in its unit.
fn scaled(x: Bound, f: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Bound {
    let unit = unit_seconds(units_of(x.ty()));
    x.doubles().map(Type::DOUBLE, move |x, _| {
        Ok(Arc::new(x.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| f(x, unit))))
    })
}

fn nearest_days(x: Bound) -> Bound {
    scaled(x, |x, unit| (x * unit / SECONDS_PER_DAY as f64).round_ties_even())
}

/// The seconds in a difftime, or since 1970 in a date or a date-time.
pub fn in_seconds(x: Bound) -> Bound {
    match x.mode() {
        Mode::Datetime => {
            let ty = x.ty().clone();
            x.map(Type::DOUBLE, move |x, _| {
                with_infinities(seconds(x)?, split_infinities(x, &ty)?.1, &Type::DOUBLE)
            })
        }
        Mode::Date => scaled(x, |x, _| x * SECONDS_PER_DAY as f64),
        _ => scaled(x, |x, unit| x * unit),
    }
}

/// `difftime()`, whose `units` may be [`AUTO_UNITS`].
pub fn difftime_between(a: Bound, b: Bound, units: &str) -> Result<Bound> {
    let time = |x: Bound| match x.mode() {
        Mode::Text => from_text(x, Mode::Datetime),
        Mode::Date | Mode::Datetime => Ok(x),
        _ if x.is_unspecified() => Ok(Bound::missing(Type::DATE)),
        _ => Err(wrong_types("difftime", &[&x])),
    };
    Ok(difference(time(a)?, time(b)?, units))
}

/// The time from `b` to `a`, each a date or a date-time.
fn difference(a: Bound, b: Bound, units: &str) -> Bound {
    let unit = unit_seconds(units);
    let seconds = on_doubles(Operator::Subtract, in_seconds(a), in_seconds(b));
    scaled(seconds, move |x, _| x / unit).seen_as(difftime(units))
}

/// The result counts microseconds, or nanoseconds if `time` does.
pub fn add_seconds(time: Bound, seconds: Bound) -> Bound {
    let old = time_unit(&time.ty().data).unwrap_or(TimeUnit::Second);
    let new = old.max(TimeUnit::Microsecond);
    let data = match &time.ty().data {
        DataType::Timestamp(_, zone) => DataType::Timestamp(new, zone.clone()),
        _ => DataType::Timestamp(new, None),
    };
    let (per, finer) = (per_second(new), per_second(new) / per_second(old));
    let is_endless = time.ty().is_unbounded();
    let add = move |time: i64, seconds: f64| {
        if is_endless {
            let sum = endless_seconds(time).unwrap_or(0.0) + seconds;
            if !sum.is_finite() {
                return (!sum.is_nan()).then(|| sum.signum() as i64 * ENDLESS);
            }
        }
        let whole = whole_part(seconds)?.checked_mul(per)?;
        let part = (seconds.fract() * per as f64).round() as i64;
        time.checked_mul(finer)?.checked_add(whole)?.checked_add(part)
    };
    let ty = Type { data: data.clone(), ..time.ty().clone() };
    time.zip(seconds, ty, move |time, seconds: &ArrayRef, _| {
        let ticks = cast_storage(time, &DataType::Int64)?;
        let numbers = seconds.as_primitive::<Float64Type>().values().clone();
        let seconds: ArrayRef = Arc::new(Float64Array::new(numbers, known(seconds)));
        let sums = within_range(|fail| {
            try_zip::<Int64Type, Float64Type, Int64Type>(&ticks, &seconds, add, fail)
        });
        cast_storage(&sums?, &data)
    })
}
