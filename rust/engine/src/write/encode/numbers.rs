//! Values of fixed width.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int32Array, Int64Array};
use arrow_buffer::{ArrowNativeType, ToByteSlice};
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::values::{Counts, PageValues};
use crate::types::raw_values;

// Arrays are copied into pages as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

/// A number that parquet stores as it is.
pub trait Number: ArrowNativeType {
    /// Zero with each sign, if the type has two. Parquet wants bounds that cover both.
    const ZEROS: Option<(Self, Self)>;
    fn statistics(min: Option<Self>, max: Option<Self>, counts: Counts) -> Statistics;
}

macro_rules! number {
    ($native:ty, $stored:ty, $variant:ident, $zeros:expr) => {
        impl Number for $native {
            const ZEROS: Option<(Self, Self)> = $zeros;

            fn statistics(min: Option<Self>, max: Option<Self>, counts: Counts) -> Statistics {
                let (min, max) = (min.map(|x| x as $stored), max.map(|x| x as $stored));
                let statistics = ValueStatistics::new(min, max, None, Some(counts.nulls), false);
                Statistics::$variant(statistics.with_nan_count(counts.nans))
            }
        }
    };
}

number!(i32, i32, Int32, None);
number!(u32, i32, Int32, None);
number!(i64, i64, Int64, None);
number!(u64, i64, Int64, None);
number!(f32, f32, Float, Some((-0.0, 0.0)));
number!(f64, f64, Double, Some((-0.0, 0.0)));

pub struct Numbers<T>(PhantomData<fn() -> T>);

impl<T: Number> PageValues for Numbers<T> {
    type Bound = T;

    fn bounds(values: &dyn Array) -> Option<(T, T)> {
        const LANES: usize = 8;
        let values = raw_values::<T>(values);
        let least = |a: T, b: T| if b < a { b } else { a };
        let greatest = |a: T, b: T| if b > a { b } else { a };
        // Separate lanes let the compiler use vector instructions on floats too.
        let (mut mins, mut maxes) = ([*values.first()?; LANES], [values[0]; LANES]);
        let (blocks, rest) = values.as_chunks::<LANES>();
        for block in blocks {
            for lane in 0..LANES {
                mins[lane] = least(mins[lane], block[lane]);
                maxes[lane] = greatest(maxes[lane], block[lane]);
            }
        }
        let min = mins.iter().chain(rest).copied().reduce(least)?;
        let max = maxes.iter().chain(rest).copied().reduce(greatest)?;
        let Some((below, above)) = T::ZEROS else { return Some((min, max)) };
        Some((if min == below { below } else { min }, if max == above { above } else { max }))
    }

    fn nans(values: &dyn Array) -> Option<usize> {
        T::ZEROS?;
        Some(raw_values::<T>(values).iter().filter(|x| x.partial_cmp(x).is_none()).count())
    }

    fn bound_bytes(bound: &T) -> Vec<u8> {
        bound.to_byte_slice().to_vec()
    }

    fn statistics(bounds: Option<(T, T)>, counts: Counts) -> Statistics {
        let (min, max) = bounds.unzip();
        T::statistics(min, max, counts)
    }

    fn plain(values: &dyn Array, out: &mut Vec<u8>) {
        out.extend_from_slice(raw_values::<T>(values).inner());
    }

    /// Entries are told apart by their bits, so -0 and each NaN come back as they were.
    fn keys(values: &ArrayRef) -> ArrayRef {
        let bits = raw_values::<T>(values).into_inner();
        match size_of::<T>() {
            4 => Arc::new(Int32Array::new(bits.into(), None)),
            _ => Arc::new(Int64Array::new(bits.into(), None)),
        }
    }
}

/// Logical values: a bit each.
pub struct Flags;

impl PageValues for Flags {
    type Bound = bool;

    const HAS_DICTIONARY: bool = false;

    fn bounds(values: &dyn Array) -> Option<(bool, bool)> {
        let trues = values.as_boolean().true_count();
        (!values.is_empty()).then_some((trues == values.len(), trues > 0))
    }

    fn bound_bytes(bound: &bool) -> Vec<u8> {
        vec![u8::from(*bound)]
    }

    fn statistics(bounds: Option<(bool, bool)>, counts: Counts) -> Statistics {
        let (min, max) = bounds.unzip();
        Statistics::boolean(min, max, None, Some(counts.nulls), false)
    }

    fn plain(values: &dyn Array, out: &mut Vec<u8>) {
        super::hybrid::pack_bits(values.as_boolean().values(), out);
    }
}
