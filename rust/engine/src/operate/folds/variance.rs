//! `var()` of one column, and `cov()` and `cor()` of two.

use std::ops::RangeInclusive;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::numbers::Conversion;
use super::{Fold, FromFold, NumberColumn};
use crate::base::{Error, Result, Run};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::{Sensitivity, function};
use crate::types::Type;

impl Definition for function::Var {
    fn r_name(&self) -> &'static str {
        "var"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.types.iter().try_for_each(Type::check_known_units)?;
        args.only_if(args.is_number(), Type::DOUBLE)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        let (numbers, na_rm) = (Conversion::of(of, 0), self.na_rm);
        Some(builder.build(Variance::<1> { numbers, na_rm, is_scaled: false }))
    }
}

impl Definition for function::Covariance {
    fn r_name(&self) -> &'static str {
        "cov"
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.types.iter().try_for_each(Type::check_known_units)?;
        args.only_if(args.types.iter().all(|ty| ty.data == DataType::Float64), Type::DOUBLE)
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        let Self { na_rm, is_scaled } = *self;
        Some(builder.build(Variance::<2> { numbers: Conversion::of(of, 0), na_rm, is_scaled }))
    }
}

/// Deviations of `N` columns, about an origin near the data so that large means cost no precision.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(bound = "[f64; N]: Serialize + DeserializeOwned")]
struct Deviations<const N: usize> {
    /// NaN once NA has been seen.
    count: f64,
    origins: [f64; N],
    means: [f64; N],
    squares: [f64; N],
    /// Those of the first column times those of the last.
    products: f64,
}

impl<const N: usize> Default for Deviations<N> {
    fn default() -> Self {
        Self { count: 0.0, origins: [0.0; N], means: [0.0; N], squares: [0.0; N], products: 0.0 }
    }
}

/// The covariance of the first of `N` columns with the last, or if `is_scaled` their correlation.
struct Variance<const N: usize> {
    numbers: Conversion,
    na_rm: bool,
    is_scaled: bool,
}

impl<const N: usize> Fold for Variance<N>
where
    [f64; N]: Serialize + DeserializeOwned,
{
    type State = Deviations<N>;
    type Input = [NumberColumn<f64>; N];

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        let columns = args.iter().map(|arg| self.numbers.doubles(arg));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        columns.try_into().map_err(|_| Error::internal("a covariance lacks a column"))
    }

    #[inline(always)]
    fn is_usual(&self, input: &Self::Input) -> bool {
        input[0].is_all_known() && input[N - 1].is_all_known()
    }

    #[inline(always)]
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) {
        let origins: [f64; N] = std::array::from_fn(|at| input[at].get(row).unwrap_or(f64::NAN));
        if origins.iter().fold(true, |all, it| all & it.is_finite()) & (state.count > 0.0) {
            // What follows does the same, at twice the cost.
            let share = 1.0 / (state.count + 1.0);
            let steps: [f64; N] =
                std::array::from_fn(|at| (origins[at] - state.origins[at]) - state.means[at]);
            for (at, step) in steps.into_iter().enumerate() {
                state.squares[at] += step * step * state.count * share;
                state.means[at] += step * share;
            }
            state.products += steps[0] * steps[N - 1] * state.count * share;
            return state.count += 1.0;
        } else if origins.iter().any(|value| value.is_nan()) {
            return state.count += if self.na_rm { 0.0 } else { f64::NAN };
        }
        let squares = origins.map(|value| if value.is_finite() { 0.0 } else { f64::NAN });
        let products = squares[0] + squares[N - 1];
        self.merge(state, &Deviations { count: 1.0, origins, means: [0.0; N], squares, products });
    }

    #[inline(always)]
    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        if state.count == 0.0 {
            *state = *later;
        } else if later.count != 0.0 {
            let steps: [f64; N] = std::array::from_fn(|at| {
                (later.origins[at] - state.origins[at]) + (later.means[at] - state.means[at])
            });
            let share = later.count / (state.count + later.count);
            for (at, step) in steps.into_iter().enumerate() {
                state.squares[at] += later.squares[at] + step * step * state.count * share;
                state.means[at] += step * share;
            }
            state.products += later.products + steps[0] * steps[N - 1] * state.count * share;
            state.count += later.count;
        }
    }

    fn finish(&self, states: &[Self::State], run: &Run) -> Result<ArrayRef> {
        let result = |it: &Self::State| {
            if it.count.is_nan() || it.count < 2.0 {
                None
            } else if !self.is_scaled {
                Some(it.products / (it.count - 1.0))
            } else if it.squares.contains(&0.0) {
                run.report.warn("constant", "The standard deviation is zero.");
                None
            } else {
                let scale = it.squares[0].sqrt() * it.squares[N - 1].sqrt();
                Some((it.products / scale).clamp(-1.0, 1.0))
            }
        };
        self.numbers.double_column(states.iter().map(result))
    }
}
