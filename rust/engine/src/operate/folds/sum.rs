//! Sums and means. Those of integers are exact. Those of doubles keep the rounding error beside
//! the sum, which stands in for R's long double.

use std::hint::select_unpredictable;

use arrow_array::ArrayRef;
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::numbers::Conversion;
use super::{Fold, FromFold, NumberColumn, ShortFrames};
use crate::base::{Result, Run, vectorised};
use crate::expr::{test, warn_of_overflow};
use crate::operate::definition::{Arguments, Definition, Signature};
use crate::operate::{Sensitivity, function};
use crate::types::{Class, Type, unless_all};

impl Definition for function::Sum {
    fn r_name(&self) -> &'static str {
        "sum"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        if args.is_integer() {
            Ok(Type::COUNT)
        } else {
            args.only_if(args.is_number(), args.working())
        }
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        let (numbers, na_rm) = (Conversion::of(of, 0), self.na_rm);
        Some(match of.result.data {
            DataType::Float64 => builder.build(Sum { numbers, na_rm, is_mean: false }),
            ref data => {
                builder.build(IntegerSum { numbers, na_rm, is_narrow: *data == DataType::Int32 })
            }
        })
    }
}

impl Definition for function::Cumsum {
    fn r_name(&self) -> &'static str {
        "cumsum"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        if args.is_integer() {
            Ok(Type::INTEGER)
        } else {
            args.only_if(args.is_number(), args.working())
        }
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::Rows
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        function::Sum { na_rm: false }.fold(of, builder)
    }
}

impl Definition for function::Mean {
    fn r_name(&self) -> &'static str {
        "mean"
    }

    fn result_type(&self, args: &Arguments) -> Result<Type> {
        args.average()
    }

    fn sensitivity(&self) -> Sensitivity {
        Sensitivity::None
    }

    fn fold<B: FromFold>(&self, of: &Signature, builder: B) -> Option<B::Built> {
        Some(builder.build(Sum {
            numbers: Conversion::of(of, 0),
            na_rm: self.na_rm,
            is_mean: true,
        }))
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Total {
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
struct Sum {
    numbers: Conversion,
    na_rm: bool,
    is_mean: bool,
}

/// What each row adds to the sum, and to the count unless that is always one. Missing values can't
/// be foretold, so they are dealt with once, and adding a row takes no branch.
struct Terms {
    values: ScalarBuffer<f64>,
    counts: Option<Vec<f64>>,
    are_integers: bool,
}

/// Integers add with no rounding error while their sum is less than this.
const EXACT_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

impl Fold for Sum {
    type State = Total;
    type Input = Terms;

    const SHORT_FRAME: usize = 32;

    fn read(&self, args: &[ArrayRef]) -> Result<Terms> {
        let (values, nulls) = self.numbers.doubles(&args[0])?.into_parts();
        let are_integers = args[0].data_type().is_integer()
            && self.numbers.from.class == Class::default()
            || *args[0].data_type() == DataType::Boolean;
        let numbers = self.na_rm.then(|| unless_all(test(&values, |x| !x.is_nan()))).flatten();
        let Some(known) = NullBuffer::union(nulls.as_ref(), numbers.as_ref()) else {
            return Ok(Terms { values, counts: None, are_integers });
        };
        let (mut values, mut counts) = (values.to_vec(), vec![1.0; values.len()]);
        let count = if self.na_rm { 0.0 } else { f64::NAN };
        (!known.inner()).set_indices().for_each(|row| (values[row], counts[row]) = (0.0, count));
        Ok(Terms { values: values.into(), counts: Some(counts), are_integers })
    }

    #[inline(always)]
    fn is_usual(&self, terms: &Terms) -> bool {
        terms.counts.is_none()
    }

    #[inline(always)]
    fn add(&self, state: &mut Total, terms: &Terms, row: usize) {
        let (value, count) = (terms.values[row], terms.counts.as_ref().map_or(1.0, |it| it[row]));
        if terms.are_integers && (state.sum + value).abs() < EXACT_BELOW {
            (state.sum, state.count) = (state.sum + value, state.count + count);
        } else {
            state.add(value, count);
        }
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
        let (keys, values) = (frames.key_numbers(), &input.values[frames.rows()]);
        let weights = match &input.counts {
            Some(counts) => &counts[frames.rows()],
            None => &vec![1.0; keys.len()][..],
        };
        let [mut sums, mut errors, mut counts] = std::array::from_fn(|_| vec![0.0; keys.len()]);
        vectorised(
            #[inline(always)]
            || {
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

/// An exact sum of integers.
struct IntegerSum {
    numbers: Conversion,
    na_rm: bool,
    /// Whether the result is one of R's integers, from whose overflow a running sum never recovers.
    is_narrow: bool,
}

/// The total once NA has been seen. No number of rows can bring it up to half of this.
const NA_TOTAL: i128 = i128::MIN / 2;

fn is_na(total: i128) -> bool {
    total < NA_TOTAL / 2
}

impl Fold for IntegerSum {
    type State = i128;
    type Input = NumberColumn<i64>;

    fn read(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        self.numbers.integers(&args[0])
    }

    #[inline(always)]
    fn is_usual(&self, input: &Self::Input) -> bool {
        input.is_all_known() && !self.is_narrow
    }

    #[inline(always)]
    fn add(&self, total: &mut i128, input: &Self::Input, row: usize) {
        let (value, is_known) = input.stored(row);
        if !self.na_rm && !is_known {
            *total = NA_TOTAL;
        } else if !self.is_narrow || total.abs() <= i32::MAX.into() {
            *total += i128::from(select_unpredictable(is_known, value, 0));
        }
    }

    #[inline]
    fn merge(&self, total: &mut i128, &later: &i128) {
        *total = if is_na(*total) || is_na(later) { NA_TOTAL } else { *total + later };
    }

    fn finish(&self, totals: &[i128], run: &Run) -> Result<ArrayRef> {
        let most = if self.is_narrow { i32::MAX.into() } else { i64::MAX };
        let fits = |total: i128| total.abs() <= most.into();
        if totals.iter().any(|&total| !is_na(total) && !fits(total)) {
            warn_of_overflow(run);
        }
        self.numbers.integer_column(totals.iter().map(|&total| fits(total).then_some(total as i64)))
    }
}
