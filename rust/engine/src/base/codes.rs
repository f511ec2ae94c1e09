//! Columns that are codes into a dictionary, as parquet holds most of them.
//!
//! Only the stages that `physical/codes.rs` names are given such a column, and any batch may have
//! it flat instead. The next batch may have another dictionary. One may repeat a value, or hold one
//! that no row has. A row is missing only if its code is.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::{Result, vectorised};

/// No text in a dictionary is longer, so a batch's size can be bounded without looking at its rows.
pub const LONGEST_ENTRY: usize = 64;

/// A coded column.
pub type Coded = DictionaryArray<UInt32Type>;

/// Whether a column of this storage may be coded.
pub fn can_code(data: &DataType) -> bool {
    use DataType as D;
    matches!(data, D::Utf8View | D::Int32 | D::Int64 | D::Float64 | D::Date32)
}

/// Whether these values may be a dictionary. A NaN may not be in one, since it may be a tagged `NA`.
pub fn is_fit_dictionary(values: &dyn Array) -> bool {
    let is_short = |&view: &u128| view as u32 as usize <= LONGEST_ENTRY;
    can_code(values.data_type())
        && values
            .as_primitive_opt::<Float64Type>()
            .is_none_or(|it| !it.values().iter().any(|x| x.is_nan()))
        && values.as_string_view_opt().is_none_or(|text| text.views().iter().all(is_short))
}

/// The column of these codes. Even those of missing rows are places in the dictionary.
pub fn coded(codes: UInt32Array, dictionary: ArrayRef) -> ArrayRef {
    let greatest = vectorised(
        #[inline(always)]
        || codes.values().iter().fold(0, |most, &code| most.max(code)),
    );
    assert!((greatest as usize) < dictionary.len(), "a code is not in its dictionary");
    // SAFETY: every code is a place in the dictionary, as was just checked.
    Arc::new(unsafe { Coded::new_unchecked(codes, dictionary) })
}

/// Columns end to end, if they all have one dictionary.
pub(super) fn concat_codes(columns: &[&Coded]) -> Result<Option<ArrayRef>> {
    let dictionary = columns[0].values();
    if dictionary.is_empty()
        || !columns.iter().all(|it| is_same_dictionary(it.values(), dictionary))
    {
        return Ok(None);
    }
    let codes = Vec::from_iter(columns.iter().map(|it| it.keys() as &dyn Array));
    let codes = arrow_select::concat::concat(&codes)?.as_primitive().clone();
    // SAFETY: each code was a place in this dictionary before.
    Ok(Some(Arc::new(unsafe { Coded::new_unchecked(codes, dictionary.clone()) })))
}

/// The column, which is also missing wherever `nulls` says so.
pub fn with_more_nulls(column: &Coded, nulls: &NullBuffer) -> ArrayRef {
    let nulls = NullBuffer::union(column.nulls(), Some(nulls));
    let codes = UInt32Array::new(column.keys().values().clone(), nulls);
    // SAFETY: the codes and the dictionary are the column's, and no missing row is now present.
    Arc::new(unsafe { Coded::new_unchecked(codes, column.values().clone()) })
}

/// The codes as a column of integers, which can stand in for the values.
pub fn bare_codes(column: &Coded) -> ArrayRef {
    let codes = column.keys().values().inner().clone();
    Arc::new(Int32Array::new(codes.into(), column.nulls().cloned()))
}

/// The column's codes and dictionary, unless it is flat.
pub fn as_coded(column: &dyn Array) -> Option<&Coded> {
    column.as_any().downcast_ref()
}

/// The numbers, with `missing` in each row that `nulls` marks.
pub fn with_missing_as(
    mut numbers: Vec<u32>,
    nulls: Option<&NullBuffer>,
    missing: u32,
) -> Vec<u32> {
    if let Some(nulls) = nulls {
        (!nulls.inner()).set_indices().for_each(|row| numbers[row] = missing);
    }
    numbers
}

/// The column with a value in each row.
pub fn flat(column: &ArrayRef) -> Result<ArrayRef> {
    Ok(match as_coded(column) {
        Some(it) => arrow_select::take::take(it.values(), it.keys(), None)?,
        None => column.clone(),
    })
}

/// Whether two dictionaries are the very same, so that their codes can be compared.
pub fn is_same_dictionary(a: &ArrayRef, b: &ArrayRef) -> bool {
    Arc::ptr_eq(a, b) || a.to_data().ptr_eq(&b.to_data())
}
