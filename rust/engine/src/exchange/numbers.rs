//! Which of R's vectors holds a column of numbers exactly. `?"keyplyr-types"` states the rules.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{DecimalType, Float64Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, StringViewArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;

use super::clock::to_seconds;
use super::to_r::{Converted, Converter, VectorForm};
use super::vectors::{NA_INTEGER, NA_INTEGER64, all, filled, gather};
use crate::base::{Error, Kind, RVector, Result};
use crate::types::{NA_REAL, endless_seconds};

/// Every decimal of this many significant digits comes back from its nearest double.
const DOUBLE_DIGITS: usize = 15;
const DOUBLE_INTEGERS: u64 = 1 << 53;

pub fn as_doubles(values: Vec<ScalarBuffer<f64>>) -> Converted {
    Converted::flat(VectorForm::Double, RVector::Doubles(values))
}

/// 32-bit integers, none of which is R's NA.
pub fn exact_integers(form: VectorForm, chunks: Vec<ArrayRef>) -> Converted {
    Converted::flat(form, RVector::Integers(filled::<Int32Type>(chunks, NA_INTEGER)))
}

fn bits(value: i64) -> f64 {
    f64::from_bits(value as u64)
}

pub fn float64(chunks: Vec<ArrayRef>) -> Converted {
    as_doubles(filled::<Float64Type>(chunks, NA_REAL))
}

pub fn int32(chunks: Vec<ArrayRef>) -> Converted {
    if all::<Int32Type>(&chunks, |x| x != NA_INTEGER) {
        return exact_integers(VectorForm::Integer, chunks);
    }
    as_doubles(gather::<Int32Type, _>(chunks, NA_REAL, f64::from))
}

/// Counts and sums: integer if all fit, as base R has it.
pub fn whole(chunks: Vec<ArrayRef>) -> Converted {
    if all::<Float64Type>(&chunks, |x| x == f64::from(x as i32) && x as i32 != NA_INTEGER) {
        let values = gather::<Float64Type, _>(chunks, NA_INTEGER, |x| x as i32);
        return Converted::flat(VectorForm::Integer, RVector::Integers(values));
    }
    float64(chunks)
}

impl Converter<'_> {
    /// Signed or unsigned 64-bit integers.
    pub(super) fn int64<T>(&self, chunks: Vec<ArrayRef>) -> Result<Converted>
    where
        T: ArrowPrimitiveType<Native: Into<i128>>,
    {
        if self.int64_as_double {
            if !all::<T>(&chunks, |x| x.into() as f64 as i128 == x.into()) {
                let name = self.name;
                let message =
                    format!("Column `{name}` holds an integer that a double would change.");
                return Err(Error::new(Kind::Value, message).hint(
                    "Set `options(keyplyr.int64 = \"integer64\")`, or use `as.character()`.",
                ));
            }
            return Ok(as_doubles(gather::<T, _>(chunks, NA_REAL, |x| x.into() as f64)));
        }
        if !all::<T>(&chunks, |x| x.into().abs() <= i128::from(i64::MAX)) {
            return self.digits(self.cast(chunks, &DataType::Utf8View)?);
        }
        let values = gather::<T, _>(chunks, bits(NA_INTEGER64), |x| bits(x.into() as i64));
        Ok(Converted::flat(VectorForm::Integer64, RVector::Doubles(values)))
    }

    pub(super) fn decimal<T: DecimalType>(
        &self,
        chunks: Vec<ArrayRef>,
        scale: i8,
        narrow: impl Fn(T::Native) -> Option<i64>,
    ) -> Result<Converted> {
        let text = |x| T::format_decimal(x, T::MAX_PRECISION, scale);
        let limit = if scale == 0 { DOUBLE_INTEGERS } else { 10_u64.pow(DOUBLE_DIGITS as u32) };
        let short = |x| narrow(x).filter(|x| x.unsigned_abs() <= limit);
        let significant = |x| {
            let text = text(x);
            text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
        };
        if all::<T>(&chunks, |x| short(x).is_some() || scale > 0 && significant(x) <= DOUBLE_DIGITS)
        {
            // Up to 10^22 the divisor is exact, so the quotient is the nearest double.
            let divisor = (0..=22).contains(&scale).then(|| 10_u128.pow(scale as u32) as f64);
            let nearest = |x| match (short(x), divisor) {
                (Some(x), Some(divisor)) => x as f64 / divisor,
                _ => text(x).parse().unwrap_or(f64::NAN),
            };
            return Ok(as_doubles(gather::<T, _>(chunks, NA_REAL, nearest)));
        }
        if scale == 0 && all::<T>(&chunks, |x| narrow(x).is_some()) {
            return self.int64::<Int64Type>(self.cast(chunks, &DataType::Int64)?);
        }
        let write = |chunk: ArrayRef| -> ArrayRef {
            let values = chunk.as_primitive::<T>().iter().map(|x| x.map(text));
            Arc::new(values.collect::<StringViewArray>())
        };
        self.digits(chunks.into_iter().map(write).collect())
    }

    /// Date-times, times of day and durations.
    pub(super) fn seconds(
        &self,
        chunks: Vec<ArrayRef>,
        per_second: i64,
        is_endless: bool,
    ) -> Result<Converted> {
        let mut all_exact = true;
        let chunks = self.cast(chunks, &DataType::Int64)?;
        let values = gather::<Int64Type, _>(chunks, NA_REAL, |ticks| {
            if is_endless && let Some(seconds) = endless_seconds(ticks) {
                return seconds;
            }
            let (seconds, exact) = to_seconds(ticks, per_second);
            all_exact &= exact;
            seconds
        });
        if !all_exact {
            let name = self.name;
            let message = format!("Times in column `{name}` are finer than R's, and were rounded.");
            self.run.report.warn("precision", message);
        }
        Ok(as_doubles(values))
    }

    fn digits(&self, chunks: Vec<ArrayRef>) -> Result<Converted> {
        let name = self.name;
        let message = format!("Column `{name}` is returned as text: R's numbers would change it.");
        self.run.report.warn("precision", message);
        self.text(chunks)
    }
}
