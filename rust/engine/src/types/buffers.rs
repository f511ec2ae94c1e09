//! The values beneath an array, for loops that serve every storage of one layout.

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

/// Whether a view holds its value within itself.
#[inline]
pub fn is_inline(view: u128) -> bool {
    view as u32 <= MAX_INLINE_VIEW_LEN
}

/// The rows that have a value, or `None` if all do, so that loops needn't test them.
pub fn unless_all(known: impl Into<NullBuffer>) -> Option<NullBuffer> {
    Some(known.into()).filter(|known| known.null_count() > 0)
}
