//! Positions in a constant vector, and its values at positions. Positions count from 1.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, Int32Array, StringViewArray};

use super::arrays::recycle::{doubles, known};
use super::bound::{Bound, wrong_types};
use super::cast::{as_character, as_integer, as_number, is_whole_decimal};
use crate::base::Result;
use crate::key::Positions;
use crate::types::{Class, Mode, Type};

/// Enough of R's `scipen` for every digit of a 64-bit integer to be written.
const ALL_DIGITS: i64 = 20;

/// The values of `table` at each position. One outside it gives a missing value.
pub fn lookup(position: Bound, table: &Bound) -> Result<Bound> {
    let values = table.constant_vector("A vector to look values up in")?.clone();
    Ok(values_at(as_integer(position)?, values, table.ty()))
}

fn values_at(position: Bound, values: ArrayRef, ty: &Type) -> Bound {
    position.map(ty.clone(), move |positions, _| {
        let place = |n: i32| (1..=values.len() as i32).contains(&n).then(|| n - 1);
        let places = positions.as_primitive::<Int32Type>().unary_opt::<_, Int32Type>(place);
        Ok(arrow_select::take::take(&values, &places, None)?)
    })
}

/// R's `match()`: the first position of each value. `NA` matches `NA`, and NaN matches NaN.
pub fn position(x: Bound, table: Bound) -> Result<Bound> {
    table.constant_vector("The `table` of `match()`")?;
    let is_long = |x: &Bound| x.mode() == Mode::Integer64 || is_whole_decimal(x.ty());
    let scipen = match (x.mode(), table.mode()) {
        (a, b) if a.is_text() || b.is_text() => Some(0),
        (a, b) if a.is_number() && b.is_number() => {
            (is_long(&x) || is_long(&table)).then_some(ALL_DIGITS)
        }
        (a, b) if a == b => None,
        _ => return Err(wrong_types("match", &[&x, &table])),
    };
    let plain = |x| match scipen {
        Some(scipen) => as_character(x, scipen),
        None => as_number("match", x).map(Bound::doubles),
    };
    let table = Positions::new(&plain(table)?.folded()?);
    Ok(plain(x)?.position_in(table))
}

/// The part of the number line that holds each value, given distinct `breaks` in order: 1 is below
/// the first, 2 is the first itself, 3 is between it and the second, and so on.
pub fn place_among(x: Bound, breaks: Bound) -> Result<Bound> {
    breaks.constant_vector("`breaks`")?;
    let is_alike = x.mode() == breaks.mode() || breaks.mode().is_number();
    if x.mode().is_text() || !is_alike {
        return Err(wrong_types("cut", &[&x, &breaks]));
    }
    let breaks = as_number("cut", breaks)?.doubles().folded()?;
    Ok(as_number("cut", x)?.doubles().map(Type::INTEGER, move |x, _| {
        let breaks = doubles(&breaks);
        let place = |&x: &f64| {
            let below = breaks.partition_point(|&at| at < x);
            2 * below as i32 + 1 + i32::from(breaks.get(below) == Some(&x))
        };
        Ok(Arc::new(Int32Array::new(doubles(x).iter().map(place).collect(), known(x))))
    }))
}

/// The factor with these level numbers, and the levels of `like`.
pub fn from_level(numbers: Bound, like: &Type) -> Result<Bound> {
    let Class::Factor { levels, .. } = &like.class else {
        return Err(wrong_types("from_level", &[&numbers]));
    };
    let levels = Arc::new(StringViewArray::from_iter_values(levels.iter()));
    Ok(values_at(as_integer(numbers)?, levels, like))
}
