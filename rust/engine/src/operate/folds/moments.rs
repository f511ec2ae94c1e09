//! Arithmetic aggregates: counts, sums of integers, products and quantiles.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::DataType;

use super::numbers::Conversion;
use super::{Fold, NumberColumn};
use crate::base::{Error, Kind, Result, Run};
use crate::expr::warn_of_overflow;
use crate::operate::Function;
use crate::types::Type;

pub struct Count;

impl Fold for Count {
    type State = i64;
    type Input = ();

    const VALUES: usize = 0;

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

/// An exact sum of integers.
pub struct IntegerSum {
    pub numbers: Conversion,
    pub na_rm: bool,
}

impl Fold for IntegerSum {
    /// The total, and whether NA has been seen.
    type State = (i128, bool);
    type Input = NumberColumn<i64>;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        self.numbers.integers(&args[0])
    }

    #[inline]
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize) {
        // As in R, a running sum of integers never comes back from an overflow.
        let overflowed =
            matches!(self.numbers.to.data, DataType::Int32) && state.0.abs() > i32::MAX.into();
        match input.get(row) {
            Some(_) if overflowed => {}
            Some(value) => state.0 += i128::from(value),
            None => state.1 |= !self.na_rm,
        }
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, later: &Self::State) {
        *state = (state.0 + later.0, state.1 | later.1);
    }

    fn finish(&self, states: &[Self::State], run: &Run) -> Result<ArrayRef> {
        let most = if self.numbers.to.data == DataType::Int32 { i32::MAX.into() } else { i64::MAX };
        let fits = |total: i128| total.abs() <= most.into();
        if states.iter().any(|&(total, missing)| !missing && !fits(total)) {
            warn_of_overflow(run);
        }
        let result =
            |&(total, missing): &Self::State| (!missing && fits(total)).then_some(total as i64);
        self.numbers.integer_column(states.iter().map(result))
    }
}

pub struct Product {
    pub numbers: Conversion,
    pub na_rm: bool,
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
    /// The fold for a [`Function::Quantile`].
    pub fn new(function: Function, from: &Type, to: &Type) -> Self {
        let Function::Quantile { prob, na_rm, na_fails } = function else {
            unreachable!("{function:?} is not a quantile");
        };
        let numbers = Conversion { from: from.clone(), to: to.clone() };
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
