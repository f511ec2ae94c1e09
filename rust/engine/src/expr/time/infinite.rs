//! Infinite dates and date-times, which the calendar's functions never see.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringViewArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use arrow_select::nullif::nullif;

use crate::base::{Batch, Error, Kind, Result};
use crate::expr::Bound;
use crate::expr::convert::{cast_storage, ticks, to_days, to_endless};
use crate::expr::pick::pick;
use crate::expr::recycle::{doubles, test, unknown, widen};
use crate::types::{Class, ENDLESS, Mode, Type};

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

/// The same values, but missing where they are infinite. A date keeps its fraction.
pub fn finite(x: Bound) -> Bound {
    let from = x.ty().clone();
    let to = match from.class {
        Class::Days => from.clone(),
        Class::Endless => from.clone().bounded(),
        _ => return x,
    };
    x.map(to, move |x, _| Ok(split_infinities(x, &from)?.0))
}

/// A function of `x` and any `others` that leaves an infinite `x` as it is. `f` gets the `x` that
/// is [`finite`], and gives a bounded time, a double or text.
pub fn keeping_infinities<const N: usize>(
    x: Bound,
    others: [Bound; N],
    f: impl FnOnce(Bound, [Bound; N]) -> Result<Bound>,
) -> Result<Bound> {
    let from = x.ty().clone();
    if !from.is_unbounded() {
        return f(x, others);
    }
    // Each argument is evaluated once, and `f` reads them as a batch.
    let own = if from.class == Class::Days { from.clone() } else { from.clone().bounded() };
    let columns = std::array::from_fn(|at| Bound::column(at + 1, others[at].ty().clone()));
    let inner = f(Bound::column(0, own), columns)?;
    let to = inner.ty().clone().unbounded();
    Ok(Bound::computed(to.clone(), move |batch, run| {
        let full = |x: &Bound, batch: &Batch| widen(&x.values(batch, run)?, batch.rows);
        let (finite, infinities) = split_infinities(&full(&x, batch)?, &from)?;
        let columns = [Ok(finite)].into_iter().chain(others.iter().map(|x| full(x, batch)));
        let results = full(&inner, &Batch::new(columns.collect::<Result<_>>()?, batch.rows))?;
        let results = match to.class {
            Class::Days => to_days(&results)?,
            Class::Endless => to_endless(&results)?,
            _ => results,
        };
        with_infinities(results, infinities, &to)
    }))
}

pub fn out_of_range() -> Error {
    Error::new(Kind::Value, "A date or a date-time is too far from 1970 to compute with.")
        .hint("Replace the value with `NA`, or work on `as.double()` of it.")
}

/// The values that `make` gives, unless it calls its argument to say that one is out of range.
pub fn within_range(make: impl FnOnce(&dyn Fn()) -> ArrayRef) -> Result<ArrayRef> {
    let is_out = Cell::new(false);
    let values = make(&|| is_out.set(true));
    if is_out.get() { Err(out_of_range()) } else { Ok(values) }
}

/// The day that a date falls on, if a whole date holds it.
pub fn whole_day(days: f64) -> Option<i32> {
    (days.abs() <= i32::MAX.into()).then(|| days.floor() as i32)
}

/// The day that each date falls on. An infinite date has none.
pub fn whole_days(x: Bound) -> Bound {
    if x.ty().class != Class::Days {
        return x;
    }
    let ty = x.ty().clone().bounded();
    finite(x).map(ty, |x, _| {
        let days = x.as_primitive::<Float64Type>().unary_opt::<_, Date32Type>(whole_day);
        let is_whole = days.null_count() == unknown(x).count_set_bits();
        if is_whole { Ok(Arc::new(days) as ArrayRef) } else { Err(out_of_range()) }
    })
}

/// The column `name` in the type that files have for it, with a warning if a value changes.
pub fn for_file(x: Bound, name: &str) -> Bound {
    let (from, to) = (x.ty().clone(), x.ty().clone().bounded());
    let lost = format!(
        "Infinite values in column `{name}` were stored as `NA`: files don't hold them.\n\
         `min()` and `max()` of no values are infinite. Test for that with `is.finite()`."
    );
    let rounded = format!("Dates in column `{name}` were rounded down: files hold whole days.");
    let is_date = x.mode() == Mode::Date;
    let checked = x.map(from.clone(), move |x, run| {
        let (finite, infinities) = split_infinities(x, &from)?;
        if infinities.is_some() {
            run.warn("overflow", &lost);
        }
        let days = finite.as_primitive_opt::<Float64Type>();
        if days.is_some_and(|days| days.iter().flatten().any(|x| (x as i64 as f64 - x).abs() > 0.0))
        {
            run.warn("fraction", &rounded);
        }
        Ok(finite)
    });
    if is_date { whole_days(checked) } else { checked.seen_as(to) }
}
