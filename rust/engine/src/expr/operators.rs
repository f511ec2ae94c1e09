//! The arithmetic operators, for numbers and for times.

use std::sync::Arc;

use arrow_array::Int32Array;

use super::bound::{Bound, wrong_types};
use super::number::arithmetic;
use super::number::arithmetic::Operator;
use super::time;
use crate::base::Result;
use crate::types::{Mode, Type};

pub fn operate(name: &str, operator: Operator, a: Bound, b: Bound) -> Result<Bound> {
    if a.mode().is_number() && b.mode().is_number() {
        return Ok(arithmetic::operate(operator, a, b));
    }
    time::operate(name, operator, a, b)
}

/// Unary `-` or `+`.
pub fn signed(name: &str, x: Bound) -> Result<Bound> {
    if !x.mode().is_number() && x.mode() != Mode::Difftime {
        return Err(wrong_types(name, &[&x]));
    }
    let sign = Arc::new(Int32Array::from(vec![if name == "-" { -1 } else { 1 }]));
    operate("*", Operator::Multiply, x, Bound::constant(sign, Type::INTEGER))
}
