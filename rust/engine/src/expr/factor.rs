//! The level numbers of factors.

use std::sync::Arc;

use arrow_array::StringViewArray;

use super::Bound;
use super::cast::as_integer;
use super::functions::wrong_types;
use super::lookup::{position_in, values_at};
use crate::base::Result;
use crate::key::Positions;
use crate::types::{Class, Type};

/// A factor's level numbers, from 1.
pub fn level(x: Bound) -> Result<Bound> {
    let Class::Factor { levels, .. } = &x.ty().class.clone() else {
        return Err(wrong_types("level", &[&x]));
    };
    Ok(position_in(Positions::of_levels(levels), x))
}

/// The factor with these level numbers, and the levels of `like`.
pub fn from_level(numbers: Bound, like: &Type) -> Result<Bound> {
    let Class::Factor { levels, .. } = &like.class else {
        return Err(wrong_types("from_level", &[&numbers]));
    };
    let levels = Arc::new(StringViewArray::from_iter_values(levels.iter()));
    Ok(values_at(as_integer(numbers)?, levels, like))
}
