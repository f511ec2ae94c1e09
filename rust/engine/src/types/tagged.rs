//! R's `NA` among doubles, and haven's tagged ones, which stand for `.a` to `.z` of Stata and SAS.
//!
//! A plain `NA` is an Arrow null. A tagged one is a value, with the bits that R gives it: a NaN. So
//! whatever moves values keeps the tag, and whatever skips NaN skips it. Code that tells NaN from
//! `NA` must ask [`is_na`], or see its column [`without_tags`].

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::base::vectorised;

/// R's `NA_real_`.
pub const NA_REAL: f64 = f64::from_bits(0x7FF0_0000_0000_07A2);

/// Whether R takes this for `NA`, tagged or not, rather than NaN.
#[inline]
pub fn is_na(x: f64) -> bool {
    x.is_nan() & (x.to_bits() as u32 == NA_REAL.to_bits() as u32)
}

/// The `NA` with this tag, which is a character, or 0 for none.
#[inline]
pub fn tagged_na(tag: u8) -> f64 {
    f64::from_bits(NA_REAL.to_bits() | u64::from(tag) << 32)
}

/// The tag of a tagged `NA`, and 0 for any other value.
#[inline]
pub fn tag_of(x: f64) -> u8 {
    if is_na(x) { (x.to_bits() >> 32) as u8 } else { 0 }
}

/// Whether this is the `NA` that a null stands for.
#[inline]
pub fn is_plain_na(x: f64) -> bool {
    is_na(x) & ((x.to_bits() >> 32) as u8 == 0)
}

/// The array with nulls for its tagged values.
pub fn without_tags(array: &ArrayRef) -> ArrayRef {
    match nulls_for_tags(array) {
        None => array.clone(),
        nulls => {
            Arc::new(Float64Array::new(array.as_primitive::<Float64Type>().values().clone(), nulls))
        }
    }
}

/// Which rows are neither null nor tagged, if any are tagged.
pub fn nulls_for_tags(array: &dyn Array) -> Option<NullBuffer> {
    let doubles = array.as_primitive_opt::<Float64Type>()?;
    let values = doubles.values();
    // What lies beneath a null is often a plain `NA`.
    let may_have_tag = |x: &f64| x.is_nan() & (x.to_bits() & 0xff << 32 != 0);
    if !vectorised(|| values.iter().fold(false, |any, x| any | may_have_tag(x))) {
        return None;
    }
    let known = BooleanBuffer::collect_bool(values.len(), |row| !is_na(values[row]));
    let nulls = NullBuffer::union(doubles.nulls(), Some(&known.into()))?;
    (nulls.null_count() > doubles.null_count()).then_some(nulls)
}
