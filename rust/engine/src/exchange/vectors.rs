//! Vectors laid out as R lays them out.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};

pub const NA_INTEGER: i32 = i32::MIN;
pub const NA_INTEGER64: i64 = i64::MIN;

pub fn total_rows(chunks: &[ArrayRef]) -> usize {
    chunks.iter().map(Array::len).sum()
}

/// Whether every value that is not missing passes `test`.
pub fn all<T: ArrowPrimitiveType>(chunks: &[ArrayRef], test: impl Fn(T::Native) -> bool) -> bool {
    chunks.iter().map(AsArray::as_primitive::<T>).all(|chunk| match chunk.nulls() {
        None => chunk.values().iter().fold(true, |passed, &value| passed & test(value)),
        Some(_) => chunk.iter().flatten().all(&test),
    })
}

/// Every value through `convert`, with `missing` for nulls. Each chunk is freed once it is read.
pub fn gather<T: ArrowPrimitiveType, V: ArrowNativeType>(
    chunks: Vec<ArrayRef>,
    missing: V,
    mut convert: impl FnMut(T::Native) -> V,
) -> Vec<ScalarBuffer<V>> {
    let converted = |chunk: ArrayRef| {
        let chunk: &PrimitiveArray<T> = chunk.as_primitive();
        match chunk.nulls() {
            None => chunk.values().iter().map(|&value| convert(value)).collect(),
            Some(_) => chunk.iter().map(|value| value.map_or(missing, &mut convert)).collect(),
        }
    };
    chunks.into_iter().map(converted).collect()
}

/// As [`gather`] for values that R holds as they are, which needs a copy only where some are null.
pub fn filled<T: ArrowPrimitiveType>(
    chunks: Vec<ArrayRef>,
    missing: T::Native,
) -> Vec<ScalarBuffer<T::Native>> {
    let fill = |chunk: ArrayRef| {
        let chunk: &PrimitiveArray<T> = chunk.as_primitive();
        let Some(nulls) = chunk.nulls() else { return chunk.values().clone() };
        let mut values = vec![missing; chunk.len()];
        nulls.valid_indices().for_each(|row| values[row] = chunk.values()[row]);
        values.into()
    };
    chunks.into_iter().map(fill).collect()
}
