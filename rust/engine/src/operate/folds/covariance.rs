//! `cov()` and `cor()`.

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::numbers::Conversion;
use super::{Fold, NumberColumn};
use crate::base::{Result, Run};

/// Deviations of pairs, about an origin near the data so that large means cost no precision.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PairSpread {
    count: f64,
    origins: [f64; 2],
    means: [f64; 2],
    squares: [f64; 2],
    products: f64,
    missing: bool,
}

pub struct Covariance {
    pub numbers: Conversion,
    pub na_rm: bool,
    pub is_scaled: bool,
}

impl Fold for Covariance {
    type State = PairSpread;
    type Input = [NumberColumn<f64>; 2];

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok([self.numbers.doubles(&args[0])?, self.numbers.doubles(&args[1])?])
    }

    #[inline]
    fn add(&self, state: &mut PairSpread, input: &Self::Input, row: usize) {
        let [Some(x), Some(y)] = input.each_ref().map(|it| it.get(row).filter(|x| !x.is_nan()))
        else {
            return state.missing |= !self.na_rm;
        };
        let squares = [x, y].map(|value| if value.is_finite() { 0.0 } else { f64::NAN });
        let (origins, products) = ([x, y], squares[0] + squares[1]);
        self.merge(
            state,
            &PairSpread { count: 1.0, origins, squares, products, ..Default::default() },
        );
    }

    #[inline]
    fn merge(&self, state: &mut PairSpread, later: &PairSpread) {
        let missing = state.missing | later.missing;
        if state.count == 0.0 {
            *state = *later;
        } else if later.count > 0.0 {
            let steps = [0, 1].map(|at| {
                (later.origins[at] - state.origins[at]) + (later.means[at] - state.means[at])
            });
            let share = later.count / (state.count + later.count);
            for (at, step) in steps.into_iter().enumerate() {
                state.squares[at] += later.squares[at] + step * step * state.count * share;
                state.means[at] += step * share;
            }
            state.products += later.products + steps[0] * steps[1] * state.count * share;
            state.count += later.count;
        }
        state.missing = missing;
    }

    fn finish(&self, states: &[PairSpread], run: &Run) -> Result<ArrayRef> {
        let result = |it: &PairSpread| {
            if it.missing || it.count < 2.0 {
                None
            } else if !self.is_scaled {
                Some(it.products / (it.count - 1.0))
            } else if it.squares.contains(&0.0) {
                run.report.warn("constant", "The standard deviation is zero.");
                None
            } else {
                Some((it.products / (it.squares[0].sqrt() * it.squares[1].sqrt())).clamp(-1.0, 1.0))
            }
        };
        self.numbers.double_column(states.iter().map(result))
    }
}
