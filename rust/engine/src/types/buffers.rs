//! The values beneath an array, for loops that serve every storage of one layout.

use std::hash::{Hash, Hasher};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, make_array};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer};
use arrow_data::{ArrayData, MAX_INLINE_VIEW_LEN};
use arrow_schema::DataType;

use crate::base::Result;

/// The bits of an array whose values are as wide as `T`, those under nulls included.
pub fn raw_values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The array of this storage that has these [`raw_values`].
pub fn from_raw_values<T: ArrowNativeType>(
    data: &DataType,
    values: Vec<T>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let array = ArrayData::builder(data.clone()).len(values.len()).nulls(nulls);
    Ok(make_array(array.add_buffer(values.into()).build()?))
}

/// An array of text or of bytes, as bytes.
pub fn byte_views(array: &dyn Array) -> BinaryViewArray {
    let text = array.as_string_view_opt();
    text.map_or_else(|| array.as_binary_view().clone(), |text| text.clone().to_binary_view())
}

/// Hashes an array as it is laid out, but text by its values: whether equal texts from R share their
/// bytes depends on where R keeps its strings.
pub fn hash_array(array: &dyn Array, state: &mut impl Hasher) {
    if matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView) {
        return byte_views(array).iter().for_each(|value| value.hash(state));
    }
    let data = array.to_data();
    let nulls = data.nulls().map(|it| (it.offset(), it.validity()));
    (data.offset(), data.len(), nulls).hash(state);
    data.buffers().iter().for_each(|buffer| buffer.as_slice().hash(state));
    data.child_data().iter().for_each(|child| hash_array(&make_array(child.clone()), state));
}

/// Whether a view holds its value within itself.
#[inline]
pub fn is_inline(view: u128) -> bool {
    view as u32 <= MAX_INLINE_VIEW_LEN
}

/// The rows that have a value, or `None` if all do, so that loops needn't test them.
pub fn unless_all(known: impl Into<NullBuffer>) -> Option<NullBuffer> {
    Some(known.into()).filter(|known| known.null_count() > 0)
}

#[cfg(test)]
mod tests {
    use std::hash::DefaultHasher;

    use arrow_array::{StringViewArray, UInt32Array};

    use super::*;

    #[test]
    fn text_is_hashed_by_its_values() {
        let hash = |array: &dyn Array| {
            let mut state = DefaultHasher::new();
            hash_array(array, &mut state);
            state.finish()
        };
        let (long, rows) = (Some("a text that is not inline"), UInt32Array::from(vec![0, 0, 1]));
        let once = StringViewArray::from(vec![long, None]);
        let shared = hash(&arrow_select::take::take(&once, &rows, None).unwrap());
        assert_eq!(shared, hash(&StringViewArray::from(vec![long, long, None])));
        assert_ne!(shared, hash(&StringViewArray::from(vec![long, long, Some("")])));
    }
}
