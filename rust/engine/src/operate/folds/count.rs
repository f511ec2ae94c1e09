//! `n()`.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};

use super::{Fold, FromFold};
use crate::base::{Result, Run};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::{Sensitivity, function};
use crate::types::Type;

impl Definition for function::Count {
    fn r_name(&self) -> &'static str {
        "n"
    }

    fn arity(&self) -> RangeInclusive<usize> {
        0..=0
    }

    fn result_type(&self, _: &Arguments) -> Result<Type> {
        Ok(Type::COUNT)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, _: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Count))
    }
}

pub struct Count;

impl Fold for Count {
    type State = i64;
    type Input = ();

    fn read(&self, _: &[ArrayRef]) -> Result<()> {
        Ok(())
    }

    fn add(&self, state: &mut i64, (): &(), _: usize) {
        *state += 1;
    }

    fn add_rows(&self, state: &mut i64, (): &(), rows: Range<usize>) {
        *state += rows.len() as i64;
    }

    fn merge(&self, state: &mut i64, later: &i64) {
        *state += later;
    }

    fn finish(&self, states: &[i64], _: &Run) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(states.to_vec())))
    }
}
