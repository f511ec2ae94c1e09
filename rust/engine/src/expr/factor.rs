//! The level numbers of factors.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::Int32Array;

use super::Bound;
use super::distinct::map_distinct;
use super::functions::wrong_types;
use crate::base::{Class, Result, Type};

/// A factor's level numbers, from 1.
pub fn level(x: Bound) -> Result<Bound> {
    let Class::Factor { levels, .. } = &x.ty().class.clone() else {
        return Err(wrong_types("level", &[&x]));
    };
    Ok(position_in(levels, x))
}

/// Where each string stands among `levels`, from 1, or missing if it isn't there.
pub fn position_in(levels: &[String], text: Bound) -> Bound {
    let numbers: HashMap<String, i32, foldhash::fast::RandomState> =
        levels.iter().cloned().zip(1..).collect();
    text.map(Type::INTEGER, move |text, _| {
        let (values, nulls) = map_distinct(text, |text| numbers.get(text).copied());
        Ok(Arc::new(Int32Array::new(values.into(), nulls)))
    })
}
