//! Text and bytes, read straight from Arrow's views.
//!
//! A view is a length in 4 bytes and then, for a value of up to 12 bytes, the value padded with
//! zeros. That is already the plain encoding, and equal values have equal views.

use std::marker::PhantomData;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, GenericByteViewArray};
use arrow_buffer::{BooleanBuffer, Buffer};
use arrow_data::MAX_INLINE_VIEW_LEN;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::values::{Counts, PageValues};
use crate::base::{bits_where, vectorised};
use crate::types::is_inline;

/// Longer bounds are cut. Keys are far shorter, so their bounds are exact.
pub const BOUND_BYTES: usize = 1024;
const LENGTH_BYTES: usize = 4;

#[derive(Clone, PartialEq, PartialOrd)]
pub struct ByteBound {
    bytes: Vec<u8>,
    exact: bool,
}

pub struct ByteValues<T>(PhantomData<fn() -> T>);

fn value<T: ByteViewType>(values: &GenericByteViewArray<T>, row: usize) -> &[u8] {
    values.value(row).as_ref()
}

/// A number that orders inline views as their values.
fn rank(view: u128) -> u128 {
    (view >> 32).swap_bytes() | u128::from(view as u32)
}

/// The least and greatest of the eight bytes after the views' lengths, which rule out most values
/// as bounds, and the longest length.
fn outermost_heads(views: &[u128]) -> ([u64; 2], u32) {
    vectorised(
        #[inline(always)]
        || {
            // Vectors compare only with a sign.
            let (mut least, mut greatest, mut longest) = (i64::MAX, i64::MIN, 0);
            for &view in views {
                let (low, high) = (view as u64, (view >> 64) as u64);
                let head = (low >> 32 | high << 32).swap_bytes() as i64 ^ i64::MIN;
                (least, greatest) = (least.min(head), greatest.max(head));
                longest = longest.max(view as u32);
            }
            ([least, greatest].map(|head| ((head ^ i64::MIN) as u64).swap_bytes()), longest)
        },
    )
}

impl<T: ByteViewType> PageValues for ByteValues<T> {
    type Bound = ByteBound;

    const HAS_LENGTHS: bool = true;

    fn bounds(values: &dyn Array) -> Option<(ByteBound, ByteBound)> {
        let values = values.as_byte_view::<T>();
        let bounds = |min: &[u8], max: &[u8]| (lower(min, T::IS_UTF8), upper(max, T::IS_UTF8));
        let views = values.views();
        let (mut heads, longest) = outermost_heads(views);
        let are_inline = longest <= MAX_INLINE_VIEW_LEN;
        // A view that isn't inline has only its value's first four bytes.
        let known = if are_inline { u64::MAX } else { u32::MAX.into() };
        heads = heads.map(|head| head & known);
        let bits = bits_where(views, views, |view, _| {
            let head = (view >> 32) as u64 & known;
            (head == heads[0]) | (head == heads[1])
        });
        let is_outermost = BooleanBuffer::new(Buffer::from_vec(bits), 0, views.len());
        let mut previous = None;
        let rows = is_outermost
            .set_indices()
            .filter(|&row| previous.replace(views[row]) != Some(views[row]));
        if are_inline {
            let ranks = rows.map(|row| (rank(views[row]), rank(views[row])));
            let (least, greatest) = ranks.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
            let value = |rank: u128| rank.to_be_bytes()[..rank as u32 as usize].to_vec();
            return Some(bounds(&value(least), &value(greatest)));
        }
        let mut outermost = rows.map(|row| value(values, row));
        let first = outermost.next()?;
        let (min, max) = outermost.fold((first, first), |(min, max), x| (min.min(x), max.max(x)));
        Some(bounds(min, max))
    }

    fn bound_bytes(bound: &ByteBound) -> Vec<u8> {
        bound.bytes.clone()
    }

    fn statistics(bounds: Option<(ByteBound, ByteBound)>, counts: Counts) -> Statistics {
        let (min, max) = bounds.unzip();
        let exact = [&min, &max].map(|bound| bound.as_ref().is_some_and(|bound| bound.exact));
        let [min, max] = [min, max].map(|bound| bound.map(|bound| ByteArray::from(bound.bytes)));
        let statistics = ValueStatistics::new(min, max, None, Some(counts.nulls), false);
        Statistics::ByteArray(statistics.with_min_is_exact(exact[0]).with_max_is_exact(exact[1]))
    }

    fn plain(values: &dyn Array, out: &mut Vec<u8>) {
        let values = values.as_byte_view::<T>();
        let views = values.views();
        // Views of one length, as identifiers have, are cut to it in a loop with no branches.
        if let Some(&first) = views.first()
            && is_inline(first)
            && views.iter().all(|&view| view as u32 == first as u32)
        {
            let (start, size) = (out.len(), LENGTH_BYTES + first as u32 as usize);
            out.resize(start + views.len() * size + size_of::<u128>(), 0);
            for (row, view) in views.iter().enumerate() {
                out[start + row * size..][..size_of::<u128>()].copy_from_slice(&view.to_le_bytes());
            }
            return out.truncate(start + views.len() * size);
        }
        out.reserve(values.len() * size_of::<u128>());
        for (row, &view) in views.iter().enumerate() {
            append(view, || value(values, row), out);
        }
    }
}

#[inline]
fn append<'a>(view: u128, value: impl Fn() -> &'a [u8], out: &mut Vec<u8>) {
    let length = view as u32;
    if is_inline(view) {
        // A copy of fixed size is two moves, where one of the true size is a call.
        let end = out.len() + LENGTH_BYTES + length as usize;
        out.extend_from_slice(&view.to_le_bytes());
        out.truncate(end);
    } else {
        out.extend_from_slice(&length.to_le_bytes());
        out.extend_from_slice(value());
    }
}

/// The value, or a prefix of it.
fn lower(value: &[u8], is_text: bool) -> ByteBound {
    let continues = |at: usize| is_text && value.get(at).is_some_and(|byte| byte & 0xC0 == 0x80);
    let end = (0..=value.len().min(BOUND_BYTES)).rfind(|&at| !continues(at)).unwrap_or(0);
    ByteBound { bytes: value[..end].to_vec(), exact: end == value.len() }
}

/// The value, or a shorter one that is greater.
fn upper(value: &[u8], is_text: bool) -> ByteBound {
    let prefix = lower(value, is_text);
    if prefix.exact {
        return prefix;
    }
    let raised = if is_text {
        let text = String::from_utf8_lossy(&prefix.bytes);
        text.char_indices().rev().find_map(|(at, letter)| {
            Some(format!("{}{}", &text[..at], (letter..=char::MAX).nth(1)?).into_bytes())
        })
    } else {
        let at = prefix.bytes.iter().rposition(|&byte| byte < u8::MAX);
        at.map(|at| [&value[..at], &[value[at] + 1]].concat())
    };
    ByteBound { exact: raised.is_none(), bytes: raised.unwrap_or_else(|| value.to_vec()) }
}

#[cfg(test)]
mod tests {
    use arrow_array::BinaryViewArray;
    use arrow_array::types::BinaryViewType;

    use super::*;

    #[test]
    fn bounds_are_the_least_and_greatest_values() {
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (longest, common) = (rng.usize(..20), rng.usize(..12));
            let values = Vec::from_iter((0..rng.usize(..150)).map(|_| {
                let length = longest.min(rng.usize(..60));
                let byte = |at| if at < common { 1 } else { [0, 1, 0x80, 0xff][rng.usize(..4)] };
                Vec::from_iter((0..length).map(byte))
            }));
            let found =
                ByteValues::<BinaryViewType>::bounds(&BinaryViewArray::from_iter_values(&values));
            let expected = values.iter().min().cloned().zip(values.iter().max().cloned());
            assert_eq!(found.map(|(min, max)| (min.bytes, max.bytes)), expected, "seed {seed}");
        }
    }
}
