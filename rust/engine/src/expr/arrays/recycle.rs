//! Loops over arrays, where an array of length one stands for that value in every row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;

use crate::base::{Result, bits_where};
use crate::types::unless_all;

/// The array at its full length.
pub fn widen(array: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if array.len() == rows {
        return Ok(array.clone());
    } else if let Some(flag) = array.as_boolean_opt() {
        return Ok(logicals(widen_bits(flag.values(), rows), widen_nulls(array, rows)));
    }
    Ok(arrow_select::take::take(array, &UInt32Array::from(vec![0; rows]), None)?)
}

/// `rows` copies of one bit.
pub fn repeat_bit(bit: bool, rows: usize) -> BooleanBuffer {
    if bit { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// The bits at their full length.
pub fn widen_bits(bits: &BooleanBuffer, rows: usize) -> BooleanBuffer {
    if bits.len() == rows { bits.clone() } else { repeat_bit(bits.value(0), rows) }
}

/// Where the array is null, at its full length.
pub fn widen_nulls(array: &dyn Array, rows: usize) -> Option<NullBuffer> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0)?;
    Some(if nulls.len() == rows { nulls.clone() } else { NullBuffer::new_null(rows) })
}

/// Null where either array is.
pub fn either_null(a: &dyn Array, b: &dyn Array) -> Option<NullBuffer> {
    let rows = a.len().max(b.len());
    NullBuffer::union(widen_nulls(a, rows).as_ref(), widen_nulls(b, rows).as_ref())
}

/// Where `is.na()` is false: neither null nor NaN. `None` if that is everywhere.
pub fn known(array: &dyn Array) -> Option<NullBuffer> {
    let numbers = match array.data_type() {
        DataType::Float64 => test(array.as_primitive::<Float64Type>().values(), |x| !x.is_nan()),
        DataType::Float32 => test(array.as_primitive::<Float32Type>().values(), |x| !x.is_nan()),
        _ => return array.nulls().cloned().and_then(unless_all),
    };
    NullBuffer::union(array.nulls(), Some(&NullBuffer::new(numbers)))
}

/// Where `is.na()` is true.
pub fn unknown(array: &dyn Array) -> BooleanBuffer {
    known(array).map_or_else(|| BooleanBuffer::new_unset(array.len()), |known| !known.inner())
}

/// Where a logical is `wanted` and not missing, at its full length.
pub fn equal_to(wanted: bool, array: &dyn Array, rows: usize) -> BooleanBuffer {
    let values = array.as_boolean().values();
    let values = if wanted { values.clone() } else { !values };
    widen_bits(&array.nulls().map_or(values.clone(), |nulls| &values & nulls.inner()), rows)
}

/// A logical column.
pub fn logicals(values: BooleanBuffer, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(BooleanArray::new(values, nulls))
}

/// Words from [`bits_where`], as Arrow's bits.
pub fn bit_buffer(mut words: Vec<u64>, rows: usize) -> BooleanBuffer {
    words.iter_mut().for_each(|word| *word = word.to_le());
    BooleanBuffer::new(Buffer::from_vec(words), 0, rows)
}

/// One bit for each value.
pub fn test<A: Copy>(a: &[A], f: impl Fn(A) -> bool) -> BooleanBuffer {
    bit_buffer(bits_where(a, a, |x, _| f(x)), a.len())
}

/// One bit for each pair of values.
pub fn test_pairs<A: Copy, B: Copy>(a: &[A], b: &[B], f: impl Fn(A, B) -> bool) -> BooleanBuffer {
    match (a, b) {
        (_, &[y]) => test(a, |x| f(x, y)),
        (&[x], _) => test(b, |y| f(x, y)),
        _ => bit_buffer(bits_where(a, b, f), a.len()),
    }
}

/// One value for each pair of values.
pub fn map_pairs<A: Copy, B: Copy, O>(a: &[A], b: &[B], mut f: impl FnMut(A, B) -> O) -> Vec<O> {
    match (a, b) {
        (_, &[y]) => a.iter().map(|&x| f(x, y)).collect(),
        (&[x], _) => b.iter().map(|&y| f(x, y)).collect(),
        _ => a.iter().zip(b).map(|(&x, &y)| f(x, y)).collect(),
    }
}

/// `f` of each pair of doubles; missing where either is.
pub fn zip_doubles(a: &ArrayRef, b: &ArrayRef, f: impl Fn(f64, f64) -> f64) -> ArrayRef {
    let values = map_pairs(doubles(a), doubles(b), f);
    Arc::new(PrimitiveArray::<Float64Type>::new(values.into(), either_null(a, b)))
}

/// The stored values of an array of doubles, those under nulls included.
pub fn doubles(array: &ArrayRef) -> &[f64] {
    array.as_primitive::<Float64Type>().values()
}

/// `f` of each pair; missing where either is or where `f` fails. Calls `failed` if `f` failed on
/// a pair that wasn't missing.
pub fn try_zip<A: ArrowPrimitiveType, B: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    a: &ArrayRef,
    b: &ArrayRef,
    f: impl Fn(A::Native, B::Native) -> Option<O::Native>,
    failed: impl FnOnce(),
) -> ArrayRef {
    let (left, right) = (a.as_primitive::<A>().values(), b.as_primitive::<B>().values());
    let mut all_fit = true;
    let values = map_pairs(left, right, |x, y| {
        let result = f(x, y);
        all_fit &= result.is_some();
        result.unwrap_or_default()
    });
    let mut nulls = either_null(a, b);
    if !all_fit {
        let before = nulls.as_ref().map_or(0, NullBuffer::null_count);
        let fits = NullBuffer::new(test_pairs(left, right, |x, y| f(x, y).is_some()));
        nulls = NullBuffer::union(nulls.as_ref(), Some(&fits));
        if nulls.as_ref().map_or(0, NullBuffer::null_count) > before {
            failed();
        }
    }
    Arc::new(PrimitiveArray::<O>::new(values.into(), nulls))
}
