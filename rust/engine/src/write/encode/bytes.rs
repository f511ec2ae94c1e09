//! Text and bytes, read straight from Arrow's views.
//!
//! A view is a length in 4 bytes and then, for a value of up to 12 bytes, the value padded with
//! zeros. That is already the plain encoding, and equal values have equal views.

use std::marker::PhantomData;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, GenericByteViewArray};
use arrow_data::MAX_INLINE_VIEW_LEN;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::values::{Counts, PageValues};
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

impl<T: ByteViewType> PageValues for ByteValues<T> {
    type Bound = ByteBound;

    const HAS_LENGTHS: bool = true;

    fn bounds(values: &dyn Array) -> Option<(ByteBound, ByteBound)> {
        let values = values.as_byte_view::<T>();
        let bounds = |min: &[u8], max: &[u8]| (lower(min, T::IS_UTF8), upper(max, T::IS_UTF8));
        let (mut least, mut greatest, mut longest) = (u128::MAX, 0, 0);
        for &view in values.views() {
            // Most values fall between the bounds so far, as their first bytes are enough to tell.
            let head = (rank(view) >> 64) as u64;
            if head <= (least >> 64) as u64 {
                least = least.min(rank(view));
            }
            if head >= (greatest >> 64) as u64 {
                greatest = greatest.max(rank(view));
            }
            longest = longest.max(view as u32);
        }
        if longest <= MAX_INLINE_VIEW_LEN && !values.is_empty() {
            let value = |rank: u128| rank.to_be_bytes()[..rank as u32 as usize].to_vec();
            return Some(bounds(&value(least), &value(greatest)));
        }
        // Every view starts with its value's first four bytes, which rule out most.
        let is_outermost = |&(_, &view): &(usize, &u128)| {
            [least >> 96, greatest >> 96].contains(&(rank(view) >> 96))
        };
        let rows = values.views().iter().enumerate().filter(is_outermost);
        let mut previous = None;
        let rows = rows.filter(|&(_, &view)| previous.replace(view) != Some(view));
        let mut outermost = rows.map(|(row, _)| value(values, row));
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
