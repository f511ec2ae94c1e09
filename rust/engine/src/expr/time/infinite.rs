//! Infinite dates and date-times, which the calendar's functions never see.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{Array, ArrayRef};

use crate::base::{Batch, Error, Kind, Result};
use crate::expr::arrays::infinities::{split_infinities, with_infinities};
use crate::expr::arrays::recycle::{unknown, widen};
use crate::expr::arrays::storage::{to_days, to_endless};
use crate::expr::bound::Bound;
use crate::expr::calendar::days::whole_day;
use crate::types::{Class, Mode, nulls_for_tags};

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
    let untagged =
        format!("Tagged missing values in `{name}` are plain `NA`: dates in files have no tags.");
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
        if nulls_for_tags(&finite).is_some() {
            run.warn("tags", &untagged);
        }
        Ok(finite)
    });
    if is_date { whole_days(checked) } else { checked.seen_as(to) }
}
