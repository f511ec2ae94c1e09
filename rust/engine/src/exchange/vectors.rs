//! Vectors laid out as R lays them out, and the stream that hands them over one at a time.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int32Array, LargeListArray, PrimitiveArray};
use arrow_array::{ArrowPrimitiveType, cast::AsArray};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader, new_empty_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema};

pub const NA_INTEGER: i32 = i32::MIN;
pub const NA_INTEGER64: i64 = i64::MIN;
pub const NA_REAL: f64 = f64::from_bits(0x7FF0_0000_0000_07A2);

/// Whether R takes this for NA rather than NaN.
pub fn is_na(x: f64) -> bool {
    x.is_nan() && x.to_bits() as u32 == NA_REAL.to_bits() as u32
}

pub fn integers(values: Vec<i32>) -> ArrayRef {
    Arc::new(Int32Array::from(values))
}

pub fn doubles(values: Vec<f64>) -> ArrayRef {
    Arc::new(Float64Array::from(values))
}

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

/// A batch of one row for each vector. Its four columns are lists of integers, doubles, text and
/// bytes, and the vector is the one list that has items. So vectors may differ in length, and R
/// frees each before it copies the next.
pub fn vector_stream(vectors: Vec<ArrayRef>) -> Box<dyn RecordBatchReader + Send> {
    let kinds = [
        ("integer", DataType::Int32),
        ("double", DataType::Float64),
        ("text", DataType::LargeUtf8),
        ("bytes", DataType::LargeBinary),
    ];
    let items = kinds.map(|(name, data)| (name, Arc::new(Field::new_list_field(data, true))));
    let fields = items.iter().map(|(name, item)| Field::new_large_list(*name, item.clone(), false));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let shared = schema.clone();
    let batches = vectors.into_iter().map(move |vector| {
        let list = |(_, item): &(&str, Arc<Field>)| -> ArrayRef {
            let kind = item.data_type();
            let values =
                if kind == vector.data_type() { vector.clone() } else { new_empty_array(kind) };
            let offsets = OffsetBuffer::from_lengths([values.len()]);
            Arc::new(LargeListArray::new(item.clone(), offsets, values, None))
        };
        RecordBatch::try_new(shared.clone(), items.iter().map(list).collect())
    });
    Box::new(RecordBatchIterator::new(batches, schema))
}
