//! Sums and means of doubles, with the rounding error kept beside the sum. That stands in for
//! R's long double.

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::numbers::Conversion;
use super::{Fold, NumberColumn, ShortFrames};
use crate::base::{Result, Run, vectorised};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Total {
    sum: f64,
    error: f64,
    /// NaN once NA has been seen.
    count: f64,
}

impl Total {
    #[inline(always)]
    fn add(&mut self, value: f64, count: f64) {
        let sum = self.sum + value;
        let absorbed = sum - self.sum;
        self.error += (self.sum - (sum - absorbed)) + (value - absorbed);
        (self.sum, self.count) = (sum, self.count + count);
    }

    #[inline(always)]
    fn result(self, is_mean: bool) -> f64 {
        let Self { sum, error, count } = self;
        let (rough, correction) = if is_mean {
            // The remainder of the division is exact, so the mean of equal values is that value.
            let rough = sum / count;
            (rough, (rough.mul_add(-count, sum) + error) / count)
        } else {
            (sum, error)
        };
        if correction.is_finite() { rough + correction } else { rough }
    }
}

/// A sum or mean of doubles.
pub struct Sum {
    pub numbers: Conversion,
    pub na_rm: bool,
    pub is_mean: bool,
}

impl Sum {
    /// What a value adds to the sum, and to the count.
    #[inline(always)]
    fn term(&self, value: Option<f64>) -> (f64, f64) {
        match value {
            Some(value) if !(self.na_rm && value.is_nan()) => (value, 1.0),
            _ => (0.0, if self.na_rm { 0.0 } else { f64::NAN }),
        }
    }
}

impl Fold for Sum {
    type State = Total;
    type Input = NumberColumn<f64>;

    const SHORT_FRAME: usize = 32;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        self.numbers.doubles(&args[0])
    }

    #[inline]
    fn add(&self, state: &mut Total, input: &Self::Input, row: usize) {
        let (value, count) = self.term(input.get(row));
        state.add(value, count);
    }

    #[inline]
    fn merge(&self, state: &mut Total, later: &Total) {
        state.add(later.sum, later.count);
        state.error += later.error;
    }

    fn finish(&self, states: &[Total], _: &Run) -> Result<ArrayRef> {
        let mut results = vec![0.0; states.len()];
        vectorised(
            #[inline(always)]
            || {
                for (result, total) in results.iter_mut().zip(states) {
                    *result = total.result(self.is_mean);
                }
            },
        );
        self.numbers.doubles_where(results, states, |total| !total.count.is_nan())
    }

    /// Adds one place of every frame at a time, which vectorises.
    fn short_frames(&self, input: &Self::Input, frames: &ShortFrames, _: &Run) -> Result<ArrayRef> {
        let keys = frames.key_numbers();
        let [mut values, mut weights, mut sums, mut errors, mut counts] =
            std::array::from_fn(|_| vec![0.0; keys.len()]);
        vectorised(
            #[inline(always)]
            || {
                let terms = values.iter_mut().zip(&mut weights);
                match input.all_known(frames.rows()) {
                    Some(known) => {
                        terms.zip(known).for_each(|((v, w), &x)| (*v, *w) = self.term(Some(x)))
                    }
                    None => terms
                        .zip(frames.rows())
                        .for_each(|((v, w), row)| (*v, *w) = self.term(input.get(row))),
                }
                for (rows, other) in frames.places() {
                    let totals = sums[rows.clone()]
                        .iter_mut()
                        .zip(&mut errors[rows.clone()])
                        .zip(&mut counts[rows.clone()]);
                    let terms = values[other..].iter().zip(&weights[other..]);
                    let pairs = keys[rows].iter().zip(&keys[other..]);
                    for ((((sum, error), count), (&value, &weight)), (a, b)) in
                        totals.zip(terms).zip(pairs)
                    {
                        let mut total = Total { sum: *sum, error: *error, count: *count };
                        let if_same_key =
                            |x: f64| f64::from_bits(x.to_bits() & u64::from(a == b).wrapping_neg());
                        total.add(if_same_key(value), if_same_key(weight));
                        (*sum, *error, *count) = (total.sum, total.error, total.count);
                    }
                }
                for ((sum, &error), &count) in sums.iter_mut().zip(&errors).zip(&counts) {
                    *sum = Total { sum: *sum, error, count }.result(self.is_mean);
                }
            },
        );
        self.numbers.doubles_where(sums, &counts, |count| !count.is_nan())
    }
}

/// A sum of two columns of one type, or what rounding leaves out of it.
pub struct PairSum {
    pub sum: Sum,
    pub is_residue: bool,
}

impl Fold for PairSum {
    type State = Total;
    type Input = [NumberColumn<f64>; 2];

    const VALUES: usize = 2;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok([self.sum.read(args)?, self.sum.read(&args[1..])?])
    }

    #[inline]
    fn add(&self, state: &mut Total, input: &Self::Input, row: usize) {
        input.iter().for_each(|column| self.sum.add(state, column, row));
    }

    #[inline]
    fn merge(&self, state: &mut Total, later: &Total) {
        self.sum.merge(state, later);
    }

    fn finish(&self, states: &[Total], run: &Run) -> Result<ArrayRef> {
        if !self.is_residue {
            return self.sum.finish(states, run);
        }
        let residue = |total: &Total| {
            let mut rounded = Total { error: 0.0, ..*total };
            rounded.add(total.error, 0.0);
            Some(if rounded.error.is_finite() { rounded.error } else { 0.0 })
        };
        self.sum.numbers.double_column(states.iter().map(residue))
    }
}
