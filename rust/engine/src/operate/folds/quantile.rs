//! `quantile()` and `median()`. A summary may hold a key's values instead: see `summary/`.

use std::ops::RangeInclusive;

use arrow_array::ArrayRef;

use super::numbers::Conversion;
use super::{Fold, FromFold, NumberColumn};
use crate::base::{Error, Kind, Result, Run};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::window::{FrameQuantile, Kernel, Setup};
use crate::operate::{Sensitivity, function};
use crate::types::Type;

impl Definition for function::Quantile {
    fn r_name(&self) -> &'static str {
        "quantile"
    }

    /// The planner adds each value's rank and the number of values, for its fold.
    fn arity(&self) -> RangeInclusive<usize> {
        1..=3
    }

    fn takes_filter(&self, has_one: bool) -> bool {
        !has_one
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        Arguments { name: if self.na_fails { "quantile" } else { "median" }, ..*args }.average()
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        (of.args.len() != 1).then(|| builder.build(Quantile::new(self, of)))
    }

    fn kernel(&self, setup: &Setup) -> Result<Option<Box<dyn Kernel>>> {
        Ok(setup.sliding(|_| FrameQuantile::new(Quantile::new(self, setup.signature), setup.run)))
    }
}

/// A quantile of rows that come with their rank and the number of known values, so that the
/// state is only the two values that it lies between.
pub struct Quantile {
    numbers: Conversion,
    prob: f64,
    na_rm: bool,
    na_fails: bool,
}

/// The value `index` of the way from `low` to `high`, by its fraction.
pub fn interpolate(index: f64, low: f64, high: f64) -> f64 {
    let part = index - index.floor();
    if part > 0.0 && high != low { (1.0 - part) * low + part * high } else { low }
}

impl Quantile {
    /// The fold for these options.
    pub fn new(options: &function::Quantile, signature: &Signature) -> Self {
        let function::Quantile { prob, na_rm, na_fails } = *options;
        let numbers = Conversion::of(signature, 0);
        Self { numbers, prob: prob.0, na_rm, na_fails }
    }

    /// The rank, from 1, of the quantile among this many values.
    pub fn index(&self, known: usize) -> f64 {
        1.0 + known.saturating_sub(1) as f64 * self.prob
    }

    /// The values of the argument.
    pub fn values(&self, array: &ArrayRef) -> Result<NumberColumn<f64>> {
        self.numbers.doubles(array)
    }

    /// The column of results, given each with whether a missing value was met.
    pub fn column(&self, results: &[(Option<f64>, bool)]) -> Result<ArrayRef> {
        if self.na_fails && !self.na_rm && results.iter().any(|result| result.1) {
            let error = Error::new(Kind::Value, "`quantile()` met a missing value.");
            return Err(error.hint("Use `na.rm = TRUE` to leave missing values out."));
        }
        let result =
            |&(value, missing): &(Option<f64>, bool)| value.filter(|_| self.na_rm || !missing);
        self.numbers.double_column(results.iter().map(result))
    }
}

impl Fold for Quantile {
    /// The index with the value below it, the value above it, and whether NA has been seen.
    type State = (Option<(f64, f64)>, Option<f64>, bool);
    type Input = (NumberColumn<f64>, NumberColumn<i64>, NumberColumn<i64>);

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok((
            self.values(&args[0])?,
            NumberColumn::integers(&args[1])?,
            NumberColumn::integers(&args[2])?,
        ))
    }

    fn add(&self, state: &mut Self::State, (values, ranks, known): &Self::Input, row: usize) {
        let value = values.get(row).filter(|value| !value.is_nan());
        let index = self.index(known.get(row).unwrap_or(0) as usize);
        let offset = ranks.get(row).unwrap_or(0) as f64 - index;
        let below = value.filter(|_| -1.0 < offset && offset <= 0.0).map(|value| (index, value));
        self.merge(
            state,
            &(below, value.filter(|_| (0.0..1.0).contains(&offset)), value.is_none()),
        );
    }

    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        *state = (state.0.or(later.0), state.1.or(later.1), state.2 | later.2);
    }

    fn finish(&self, states: &[Self::State], _: &Run) -> Result<ArrayRef> {
        let result = |&(below, above, missing): &Self::State| {
            (below.zip(above).map(|((index, low), high)| interpolate(index, low, high)), missing)
        };
        self.column(&states.iter().map(result).collect::<Vec<_>>())
    }
}
