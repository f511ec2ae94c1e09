//! What R's tests can't easily bring about: failing streams, vast results and rare Arrow types.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalDayTime;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use serde_json::Value;

use super::{import, to_arrow, to_r};
use crate::base::{Batch, Error, Kind, RVector, Run, Settings, Stream, stream_from};
use crate::types::{Column, Type};

/// The vectors that R would be given, and the description of the column.
fn vectors_of(array: impl Array + 'static, ty: Option<Type>) -> (Vec<RVector>, Value) {
    let schema = vec![Column::new("x", ty.unwrap_or(Type::of(array.data_type().clone())))];
    let rows = array.len();
    let batches = Batch::new(vec![Arc::new(array)], rows).chunks(2).collect();
    let (vectors, mut described) =
        to_r(&schema, batches, false, &Run::new(Settings::default())).unwrap();
    (vectors, described["columns"][0].take())
}

fn integers(vector: &RVector) -> Vec<i32> {
    let RVector::Integers(values) = vector else { panic!("{vector:?}") };
    values.iter().flatten().copied().collect()
}

fn doubles(vector: &RVector) -> Vec<f64> {
    let RVector::Doubles(values) = vector else { panic!("{vector:?}") };
    values.iter().flatten().copied().collect()
}

#[test]
fn counts_are_integer_until_one_does_not_fit() {
    let (vectors, _) = vectors_of(Int64Array::from(vec![Some(1), None]), Some(Type::COUNT));
    assert_eq!(integers(&vectors[0]), [1, i32::MIN]);
    for large in [1 << 31, -1 << 31] {
        let (vectors, _) = vectors_of(Int64Array::from(vec![1, 2, large]), Some(Type::COUNT));
        assert_eq!(doubles(&vectors[0]), [1.0, 2.0, large as f64]);
    }
}

#[test]
fn the_items_under_a_missing_list_are_left_out() {
    let lists = ListArray::new(
        Arc::new(Field::new_list_field(DataType::Int32, true)),
        OffsetBuffer::from_lengths([1, 2, 1]),
        Arc::new(Int32Array::from(vec![1, 2, 3, 4])),
        Some(NullBuffer::from(vec![true, false, true])),
    );
    let (vectors, _) = vectors_of(lists, None);
    assert_eq!(integers(&vectors[0]), [1, i32::MIN, 1]);
    assert_eq!(integers(&vectors[1]), [1, 4]);
}

#[test]
fn an_interval_is_its_months_days_and_time() {
    let intervals = IntervalDayTimeArray::from(vec![IntervalDayTime::new(3, 1500)]);
    let (vectors, described) = vectors_of(intervals, None);
    assert_eq!(described["form"], "frame");
    assert_eq!([integers(&vectors[0]), integers(&vectors[1])], [[0], [3]]);
    assert_eq!(doubles(&vectors[2]), [1.5]);
}

#[test]
fn a_result_too_long_for_r_points_to_the_sink() {
    let batches = vec![Batch::new(Vec::new(), 1 << 31)];
    let error = to_r(&Vec::new(), batches, false, &Run::new(Settings::default())).err().unwrap();
    assert_eq!(error.kind, Kind::Limit);
    assert!(error.hints[0].contains("sink_parquet()"));
}

#[test]
fn a_failed_hand_off_keeps_failing_and_has_no_nul() {
    let failures: [Stream; 2] =
        [stream_from(|| Err(Error::new(Kind::Io, "a\0b"))), stream_from(|| panic!("a\0b"))];
    for failure in failures {
        let mut reader = to_arrow(&vec![Column::new("x", Type::TEXT)], None, failure).unwrap();
        for _ in 0..2 {
            assert!(reader.next().unwrap().unwrap_err().to_string().contains("a\\0b"));
        }
    }
}

fn import_one(array: ArrayRef) -> crate::base::Result<ArrayRef> {
    let batch = RecordBatch::try_from_iter([("x", array)]).unwrap();
    let schema = batch.schema();
    Ok(import(RecordBatchIterator::new([Ok(batch)], schema))?.1[0].columns[0].clone())
}

#[test]
fn foreign_types_are_normalised_or_refused() {
    let nulls = import_one(Arc::new(NullArray::new(1))).unwrap();
    assert_eq!(nulls.as_boolean(), &BooleanArray::from(vec![None]));
    let runs: Int32RunArray = ["a", "a", "b"].into_iter().collect();
    let text = import_one(Arc::new(runs)).unwrap();
    assert_eq!(text.as_string_view(), &StringViewArray::from(vec!["a", "a", "b"]));
    let dates = import_one(Arc::new(Date64Array::from(vec![-86_400_000]))).unwrap();
    assert_eq!(dates.as_ref(), &Date32Array::from(vec![-1]) as &dyn Array);
    assert_eq!(import_one(Arc::new(Date64Array::from(vec![1]))).unwrap_err().kind, Kind::Value);
}
