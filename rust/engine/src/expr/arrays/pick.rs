//! Merging two arrays by a mask.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Scalar, StringViewArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer};
use arrow_schema::DataType as D;

use super::recycle::{logicals, repeat_bit, widen_bits, widen_nulls};
use crate::base::Result;
use crate::types::{from_raw_values, is_inline, raw_values};

/// `yes` where the mask is set, and `no` elsewhere.
pub fn pick(mask: &BooleanBuffer, yes: &ArrayRef, no: &ArrayRef) -> Result<ArrayRef> {
    let rows = mask.len();
    match mask.count_set_bits() {
        0 => return Ok(no.clone()),
        set if set == rows => return Ok(yes.clone()),
        _ => {}
    }
    let nulls = (yes.null_count() + no.null_count() > 0).then(|| {
        let valid = |x: &ArrayRef| {
            widen_nulls(x, rows).map_or_else(|| repeat_bit(true, rows), NullBuffer::into_inner)
        };
        NullBuffer::new(pick_bits(mask, &valid(yes), &valid(no)))
    });
    let data = yes.data_type();
    match (data, data.primitive_width()) {
        (D::Boolean, _) => {
            let bits = |x: &ArrayRef| widen_bits(x.as_boolean().values(), rows);
            Ok(logicals(pick_bits(mask, &bits(yes), &bits(no)), nulls))
        }
        (D::Utf8View, _) => Ok(pick_text(mask, yes.as_string_view(), no.as_string_view(), nulls)),
        (_, Some(4)) => from_raw_values(data, pick_numbers::<u32>(mask, yes, no), nulls),
        (_, Some(8)) => from_raw_values(data, pick_numbers::<u64>(mask, yes, no), nulls),
        _ => {
            let (mask, zip) = (BooleanArray::new(mask.clone(), None), arrow_select::zip::zip);
            Ok(match (yes.len(), no.len()) {
                (1, 1) => zip(&mask, &Scalar::new(yes), &Scalar::new(no)),
                (1, _) => zip(&mask, &Scalar::new(yes), no),
                (_, 1) => zip(&mask, yes, &Scalar::new(no)),
                _ => zip(&mask, yes, no),
            }?)
        }
    }
}

fn pick_bits(mask: &BooleanBuffer, yes: &BooleanBuffer, no: &BooleanBuffer) -> BooleanBuffer {
    no ^ &(mask & &(yes ^ no))
}

fn pick_values<T: Copy>(mask: &BooleanBuffer, yes: &[T], no: &[T], f: impl Fn(T) -> T) -> Vec<T> {
    let mut values = if let &[only] = no { vec![only; mask.len()] } else { no.to_vec() };
    mask.set_indices().for_each(|row| values[row] = f(yes[row.min(yes.len() - 1)]));
    values
}

fn pick_numbers<T: ArrowNativeType>(mask: &BooleanBuffer, yes: &ArrayRef, no: &ArrayRef) -> Vec<T> {
    pick_values(mask, &raw_values(yes), &raw_values(no), |x| x)
}

fn pick_text(
    mask: &BooleanBuffer,
    yes: &StringViewArray,
    no: &StringViewArray,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let shift = (no.data_buffers().len() as u128) << 64;
    let moved = |view: u128| if is_inline(view) { view } else { view + shift };
    let views = pick_values(mask, yes.views(), no.views(), moved);
    let buffers = no.data_buffers().iter().chain(yes.data_buffers().iter()).cloned().collect();
    // SAFETY: each view is from a valid array, and still points at the buffer that it did there.
    Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers, nulls) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picked_text_is_valid_and_from_the_right_side() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let rows = rng.usize(2..80);
            let mask = BooleanBuffer::collect_bool(rows, |_| rng.bool());
            let mut side = || -> ArrayRef {
                let length = if rng.u8(..4) == 0 { 1 } else { rows };
                let mut text =
                    arrow_array::builder::StringViewBuilder::new().with_fixed_block_size(64);
                for _ in 0..length + 3 {
                    let word: String =
                        (0..rng.usize(..20)).map(|_| rng.char('a'..='\u{ff}')).collect();
                    text.append_option((rng.u8(..5) > 0).then_some(word));
                }
                Arc::new(text.finish().slice(3, length))
            };
            let (yes, no) = (side(), side());
            let picked = pick(&mask, &yes, &no).unwrap();
            picked.to_data().validate_full().unwrap();
            let at = |x: &ArrayRef, row: usize| {
                x.as_string_view().iter().nth(row.min(x.len() - 1)).flatten().map(String::from)
            };
            for (row, is_yes) in mask.iter().enumerate() {
                assert_eq!(at(&picked, row), at(if is_yes { &yes } else { &no }, row));
            }
        }
    }
}
