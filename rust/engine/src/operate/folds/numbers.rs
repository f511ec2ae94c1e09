//! Reading a column as plain numbers or flags, and making a column of a type from them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;

use crate::base::Result;
use crate::expr::{equal_to, test, to_days, to_endless, to_working};
use crate::operate::Signature;
use crate::types::{Class, ENDLESS, Type, endless_seconds, unless_all};

/// Numbers, some of them missing.
pub struct NumberColumn<T: ArrowNativeType> {
    values: ScalarBuffer<T>,
    nulls: Option<NullBuffer>,
}

impl<T: ArrowNativeType> NumberColumn<T> {
    /// The number in this row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<T> {
        let (value, is_known) = self.stored(row);
        is_known.then_some(value)
    }

    /// What this row stores, and whether that is its number. Missing values can't be foretold, so
    /// a loop does better with this and no branch.
    #[inline(always)]
    pub fn stored(&self, row: usize) -> (T, bool) {
        (self.values[row], self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
    }

    /// The stored values, and which are known unless all are.
    pub fn into_parts(self) -> (ScalarBuffer<T>, Option<NullBuffer>) {
        (self.values, self.nulls)
    }

    /// Whether none is missing.
    #[inline(always)]
    pub fn is_all_known(&self) -> bool {
        self.nulls.is_none()
    }

    /// The numbers in these rows, if the batch has none missing.
    pub fn all_known(&self, rows: Range<usize>) -> Option<&[T]> {
        self.nulls.is_none().then(|| &self.values[rows])
    }
}

impl NumberColumn<i64> {
    /// The stored integers of a column of integers, flags, dates or date-times.
    pub fn integers(array: &ArrayRef) -> Result<Self> {
        let (_, values, nulls) =
            cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone().into_parts();
        Ok(Self { values, nulls: nulls.and_then(unless_all) })
    }
}

/// The rows that an optional logical argument lets through.
pub struct WantedRows(Option<BooleanBuffer>);

impl WantedRows {
    /// The rows where `array` is true, or all if there is none.
    pub fn new(array: Option<&ArrayRef>) -> Self {
        let flags = array.map(|array| equal_to(true, array, array.len()));
        Self(flags.filter(|flags| flags.count_set_bits() < flags.len()))
    }

    /// Whether every row is let through.
    pub fn is_all(&self) -> bool {
        self.0.is_none()
    }

    /// Whether this row is let through.
    #[inline(always)]
    pub fn has(&self, row: usize) -> bool {
        self.0.as_ref().is_none_or(|flags| flags.value(row))
    }
}

/// The way from an argument's type to numbers, and from numbers to the result's type.
#[derive(Clone)]
pub struct Conversion {
    pub from: Type,
    pub to: Type,
}

impl Conversion {
    /// That of a call's argument.
    pub fn of(signature: &Signature, argument: usize) -> Self {
        let Signature { args, result, .. } = signature;
        Self { from: args.get(argument).unwrap_or(result).clone(), to: result.clone() }
    }

    pub fn integers(&self, array: &ArrayRef) -> Result<NumberColumn<i64>> {
        if self.to.is_unbounded() && !self.from.is_unbounded() {
            return NumberColumn::integers(&to_endless(array)?);
        }
        NumberColumn::integers(&to_working(array, &self.from)?)
    }

    pub fn doubles(&self, array: &ArrayRef) -> Result<NumberColumn<f64>> {
        let mut array = to_working(array, &self.from)?;
        if self.from.data == DataType::Date32 {
            array = to_days(&array)?;
        } else if array.data_type().is_temporal() {
            array = cast(&array, &DataType::Int64)?;
        }
        if self.from.class == Class::Endless {
            let real = |ticks| endless_seconds(ticks).unwrap_or(ticks as f64);
            array = Arc::new(array.as_primitive::<Int64Type>().unary::<_, Float64Type>(real));
        }
        let (_, values, nulls) =
            cast(&array, &DataType::Float64)?.as_primitive::<Float64Type>().clone().into_parts();
        Ok(NumberColumn { values, nulls: nulls.and_then(unless_all) })
    }

    pub fn integer_column(&self, values: impl Iterator<Item = Option<i64>>) -> Result<ArrayRef> {
        Ok(cast(&values.collect::<Int64Array>(), &self.to.data)?)
    }

    /// As [`Self::double_column`], for the `values` whose state passes `is_known`.
    pub fn doubles_where<S: Copy>(
        &self,
        values: Vec<f64>,
        states: &[S],
        is_known: impl Fn(S) -> bool,
    ) -> Result<ArrayRef> {
        let doubles = Float64Array::new(values.into(), unless_all(test(states, is_known)));
        match self.to.data {
            DataType::Float64 => Ok(Arc::new(doubles)),
            _ => self.double_column(doubles.iter()),
        }
    }

    /// A date-time is the nearest that its type holds.
    pub fn double_column(&self, values: impl Iterator<Item = Option<f64>>) -> Result<ArrayRef> {
        if self.to.data == DataType::Float64 {
            return Ok(Arc::new(values.collect::<Float64Array>()));
        }
        let nearest = |x: f64| (!x.is_nan()).then(|| (x.round() as i64).max(-ENDLESS));
        self.integer_column(values.map(|x| x.and_then(nearest)))
    }
}
