//! Vectors laid out as R lays them out.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};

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
pub fn gather<T: ArrowPrimitiveType, V: Copy>(
    chunks: Vec<ArrayRef>,
    missing: V,
    mut convert: impl FnMut(T::Native) -> V,
) -> Vec<V> {
    let mut values = Vec::with_capacity(total_rows(&chunks));
    for chunk in chunks {
        let chunk: &PrimitiveArray<T> = chunk.as_primitive();
        match chunk.nulls() {
            None => values.extend(chunk.values().iter().map(|&value| convert(value))),
            Some(_) => values.extend(chunk.iter().map(|value| value.map_or(missing, &mut convert))),
        }
    }
    values
}
