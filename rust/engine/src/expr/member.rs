//! `%in%`, against a constant set. It is never missing: `NA` matches `NA`, and NaN matches NaN.
//!
//! A set is hashed when the first batch comes, since most bindings only check types.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, StringViewArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType as D;
use foldhash::fast::RandomState;

use super::arrays::recycle::{logicals, repeat_bit, test};
use super::arrays::storage::{ticks, to_working, whole_part};
use super::bound::{Bound, wrong_types};
use super::cast::{as_character, digits_of, is_whole_decimal};
use super::compare::equal_text;
use super::time;
use crate::base::Result;
use crate::key::{Positions, rank_of_double};
use crate::types::{Mode, Type, per_second, time_unit, without_tags};

/// Up to this many values, a pass over the column for each is quicker than hashing.
pub const FEW: usize = 6;

type Finder = Box<dyn Fn(&ArrayRef) -> BooleanBuffer + Send + Sync>;

pub fn member(x: Bound, set: Bound) -> Result<Bound> {
    let (x, values) =
        (x.untagged(), without_tags(set.constant_vector("The right side of `%in%`")?));
    let has_missing = values.null_count() > 0;
    let (x, find): (Bound, Finder) = match (x.mode(), set.mode()) {
        (Mode::Other, _) => return Err(wrong_types("%in%", &[&x, &set])),
        _ if values.null_count() == values.len() => (x, Box::new(|x| repeat_bit(false, x.len()))),
        (a, b) if a.is_text() || b.is_text() => {
            (as_character(x, 0)?, among_text(&as_character(set, 0)?.folded()?))
        }
        (a, b) if a.is_number() && b.is_number() => {
            among_numbers(x, &to_working(&values, set.ty())?)?
        }
        (a @ (Mode::Date | Mode::Difftime), b) if a == b || (a != Mode::Date && b.is_number()) => {
            among_numbers(x.working(), &set.doubles().folded()?)?
        }
        (Mode::Datetime, Mode::Datetime) if x.ty().is_unbounded() || set.ty().is_unbounded() => {
            among_numbers(time::in_seconds(x), &time::in_seconds(set).folded()?)?
        }
        (Mode::Datetime, Mode::Datetime) => {
            let per = |x: &Bound| i128::from(time_unit(&x.ty().data).map_or(1, per_second));
            let (old, new, ticks) = (per(&set), per(&x), ticks(&values)?);
            let scaled = ticks.iter().flatten().map(|tick| i128::from(tick) * new);
            let keys = scaled.filter(|n| n % old == 0).filter_map(|n| (n / old).try_into().ok());
            let find = among::<Int64Type>(keys, |x| x);
            (x.stored_as(Type::INTEGER64), find)
        }
        _ => return Err(wrong_types("%in%", &[&x, &set])),
    };
    Ok(x.map(Type::LOGICAL, move |x, _| {
        let found = find(x);
        let found = match x.nulls() {
            Some(nulls) if has_missing => &found | &!nulls.inner(),
            Some(nulls) => &found & nulls.inner(),
            None => found,
        };
        Ok(logicals(found, None))
    }))
}

/// The set is put in the column's terms: a number that the column can't hold matches nothing.
fn among_numbers(x: Bound, set: &ArrayRef) -> Result<(Bound, Finder)> {
    let is_real = set.data_type() == &D::Float64;
    let longs: Vec<i64> = if is_real {
        let reals = set.as_primitive::<Float64Type>().iter().flatten();
        reals.filter(|x| x.fract() == 0.0).filter_map(whole_part).collect()
    } else {
        ticks(set)?.iter().flatten().collect()
    };
    let data = &x.ty().data;
    Ok(if *data == D::UInt64 || is_whole_decimal(x.ty()) {
        let digits = StringViewArray::from_iter_values(longs.iter().map(i64::to_string));
        (digits_of(x), among_text(&(Arc::new(digits) as ArrayRef)))
    } else if *data == D::Int64 {
        (x, among::<Int64Type>(longs, |x| x))
    } else if matches!(x.mode(), Mode::Logical | Mode::Integer) || *data == D::Date32 {
        (x.stored_as(Type::INTEGER), among::<Int32Type>(longs, i64::from))
    } else {
        let keys: Vec<_> = match set.as_primitive_opt::<Float64Type>() {
            Some(reals) => reals.iter().flatten().map(rank_of_double).collect(),
            None => {
                let exact = longs.into_iter().filter(|&n| whole_part(n as f64) == Some(n));
                exact.map(|n| rank_of_double(n as f64)).collect()
            }
        };
        (x.doubles(), among::<Float64Type>(keys, rank_of_double))
    })
}

fn among<T: ArrowPrimitiveType>(
    keys: impl IntoIterator<Item = i64>,
    key: impl Fn(T::Native) -> i64 + Send + Sync + 'static,
) -> Finder {
    let keys: Vec<_> = keys.into_iter().collect();
    let keys = LazyLock::new(move || HashSet::<i64, RandomState>::from_iter(keys));
    Box::new(move |x| {
        let values = x.as_primitive::<T>().values();
        if keys.len() > FEW {
            return test(values, |x| keys.contains(&key(x)));
        }
        let each = keys.iter().map(|&wanted| test(values, |x| key(x) == wanted));
        each.fold(repeat_bit(false, x.len()), |found, more| &found | &more)
    })
}

fn among_text(set: &ArrayRef) -> Finder {
    let set = set.clone();
    if set.len() <= FEW {
        return Box::new(move |x| {
            let wanted = (0..set.len()).filter(|&at| set.is_valid(at));
            let each =
                wanted.map(|at| equal_text(x.as_string_view(), set.slice(at, 1).as_string_view()));
            each.fold(repeat_bit(false, x.len()), |found, more| &found | &more)
        });
    }
    let set = LazyLock::new(move || Positions::new(&set));
    Box::new(move |x| set.contains(x))
}
