//! Three-valued logic, and tests for missing values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, StringViewArray};

use super::arrays::recycle::{doubles, equal_to, known, logicals, repeat_bit, test, unknown};
use super::bound::{Bound, wrong_types};
use super::time;
use crate::base::Result;
use crate::types::{Class, Mode, Type, tag_of, unless_all};

/// A number as a logical: true unless it is zero.
pub fn truth(name: &str, x: Bound) -> Result<Bound> {
    match x.mode() {
        Mode::Logical => Ok(x),
        mode if mode.is_number() => Ok(x
            .doubles()
            .map(Type::LOGICAL, |x, _| Ok(logicals(test(doubles(x), |x| x != 0.0), known(x))))),
        _ => Err(wrong_types(name, &[&x])),
    }
}

pub fn not(x: Bound) -> Result<Bound> {
    Ok(truth("!", x)?
        .map(Type::LOGICAL, |x, _| Ok(logicals(!x.as_boolean().values(), x.nulls().cloned()))))
}

/// `&` or `|`.
pub fn connect(name: &str, a: Bound, b: Bound) -> Result<Bound> {
    let decisive = name == "|";
    Ok(truth(name, a)?
        .zip(truth(name, b)?, Type::LOGICAL, move |a, b, _| Ok(decide(decisive, a, b))))
}

/// The `decisive` value where either side has it, even if the other is missing.
fn decide(decisive: bool, a: &ArrayRef, b: &ArrayRef) -> ArrayRef {
    let rows = a.len().max(b.len());
    let decided = &equal_to(decisive, a, rows) | &equal_to(decisive, b, rows);
    let nulls = (a.null_count() + b.null_count() > 0).then(|| {
        let agreed = &equal_to(!decisive, a, rows) & &equal_to(!decisive, b, rows);
        &decided | &agreed
    });
    logicals(if decisive { decided } else { !&decided }, nulls.and_then(unless_all))
}

pub fn is_na(x: Bound) -> Bound {
    x.map(Type::LOGICAL, |x, _| Ok(logicals(unknown(x), None)))
}

/// The tag of each tagged `NA`, and `NA` for any other value.
pub fn na_tag(x: Bound) -> Bound {
    x.map(Type::TEXT, |x, _| {
        let Some(values) = x.as_primitive_opt::<Float64Type>() else {
            return Ok(Arc::new(StringViewArray::new_null(x.len())));
        };
        let tags = values.iter().map(|x| x.map(tag_of).filter(|&tag| tag != 0));
        Ok(Arc::new(StringViewArray::from_iter(tags.map(|tag| Some(char::from(tag?).to_string())))))
    })
}

/// `is.nan()`, `is.finite()` and `is.infinite()`, which are false for `NA` and for text.
pub fn classify(name: &str, x: Bound, holds: fn(f64) -> bool) -> Result<Bound> {
    let x = if x.ty().class == Class::Endless { time::in_seconds(x) } else { x };
    let fixed = match x.mode() {
        Mode::Binary | Mode::Other => return Err(wrong_types(name, &[&x])),
        Mode::Text => Some(false),
        _ => (!x.ty().data.is_floating()).then(|| holds(0.0)),
    };
    let x = if fixed.is_some() { x } else { x.doubles() };
    Ok(x.map(Type::LOGICAL, move |x, _| {
        let bits = fixed.map_or_else(|| test(doubles(x), holds), |bit| repeat_bit(bit, x.len()));
        Ok(logicals(x.nulls().map_or(bits.clone(), |nulls| &bits & nulls.inner()), None))
    }))
}
