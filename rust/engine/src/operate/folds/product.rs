//! `prod()` and `cumprod()`.

use arrow_array::ArrayRef;

use super::numbers::Conversion;
use super::{Fold, FromFold, NumberColumn};
use crate::base::{Result, Run};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::{Sensitivity, function};
use crate::types::Type;

impl Definition for function::Product {
    fn r_name(&self) -> &'static str {
        "prod"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.only_if(args.is_number() && !args.is_difftime(), Type::DOUBLE)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Product { numbers: Conversion::of(of, 0), na_rm: self.na_rm }))
    }
}

struct Product {
    numbers: Conversion,
    na_rm: bool,
}

impl Fold for Product {
    /// The product, if there has been a value, and whether NA has been seen.
    type State = (Option<f64>, bool);
    type Input = NumberColumn<f64>;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        self.numbers.doubles(&args[0])
    }

    #[inline]
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) {
        let value = input.get(row).filter(|value| !(self.na_rm && value.is_nan()));
        self.merge(state, &(value, value.is_none() && !self.na_rm));
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        *state = (Some(state.0.unwrap_or(1.0) * later.0.unwrap_or(1.0)), state.1 | later.1);
    }

    fn finish(&self, states: &[Self::State], _: &Run) -> Result<ArrayRef> {
        let result = |&(product, missing): &Self::State| (!missing).then(|| product.unwrap_or(1.0));
        self.numbers.double_column(states.iter().map(result))
    }
}
