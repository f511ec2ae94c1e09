//! Text and bytes, as Arrow's 16-byte views.
//!
//! A plain value is its length in four bytes and then its bytes. So is the view of a value of up
//! to 12 bytes, which therefore takes one load and one mask. A longer value stays in its page.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};
use bytes::{Buf, Bytes};

use super::flat::ValueDecoder;
use crate::scan::parquet::damage::{Flaw, SHORT_PAGE};

const NOT_UTF8: Flaw = "some text is not valid UTF-8";

const MAX_INLINE: usize = arrow_data::MAX_INLINE_VIEW_LEN as usize;
/// For each length of an inline value, the bits of its view that are in use.
const MASKS: [u128; MAX_INLINE + 1] = {
    let mut masks = [0; MAX_INLINE + 1];
    let mut length = 0;
    while length <= MAX_INLINE {
        masks[length] = u128::MAX >> (8 * (MAX_INLINE - length));
        length += 1;
    }
    masks
};

pub struct TextDecoder {
    utf8: bool,
    /// The dictionary's page, if it has long values. It is buffer 0 of each array that has any.
    dictionary: Option<Buffer>,
    /// The parts of pages that the plain views since the last array point into: buffers 1 and up.
    spans: Vec<Buffer>,
    held: usize,
}

impl TextDecoder {
    pub fn new(utf8: bool) -> Self {
        Self { utf8, dictionary: None, spans: Vec::new(), held: 0 }
    }

    /// Appends the views of `count` values from the front of `page`, and moves past them.
    /// If any is long, gives their bytes, which must become the buffer numbered `buffer`.
    fn views(
        &self,
        page: &mut Bytes,
        count: usize,
        buffer: usize,
        out: &mut Vec<u128>,
    ) -> Result<Option<Buffer>, Flaw> {
        let (length, any_long) = append_views(page, count, buffer as u32, out).ok_or(SHORT_PAGE)?;
        let span = page.split_to(length);
        // Lengths under 128 are ASCII too, so most text is checked in one sweep.
        if self.utf8 && !span.is_ascii() {
            let is_utf8 = |value| simdutf8::basic::from_utf8(value).is_ok();
            if !dictionary_values(&span).all(is_utf8) {
                return Err(NOT_UTF8);
            }
        }
        Ok(any_long.then(|| span.into()))
    }
}

impl ValueDecoder for TextDecoder {
    type Item = u128;

    fn width(&self) -> Option<usize> {
        None
    }

    fn dictionary(&mut self, mut page: Bytes, count: usize) -> Result<Vec<u128>, Flaw> {
        let mut views = Vec::with_capacity(count);
        self.dictionary = self.views(&mut page, count, 0, &mut views)?;
        Ok(views)
    }

    fn plain(&mut self, page: &mut Bytes, count: usize, out: &mut Vec<u128>) -> Result<(), Flaw> {
        if let Some(span) = self.views(page, count, 1 + self.spans.len(), out)? {
            self.held += span.len();
            self.spans.push(span);
        }
        Ok(())
    }

    fn skip(&self, page: &mut Bytes, count: usize) -> Result<(), Flaw> {
        let mut rest = &page[..];
        for _ in 0..count {
            next_value(&mut rest).ok_or(SHORT_PAGE)?;
        }
        page.advance(page.len() - rest.len());
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.held
    }

    fn array(&mut self, views: Vec<u128>, nulls: Option<NullBuffer>) -> ArrayRef {
        // An array with no buffers is known to be all inline, and kernels are faster on it.
        let buffers: Arc<[Buffer]> = match (&self.dictionary, self.spans.is_empty()) {
            (None, true) => Arc::new([]),
            (first, _) => [first.clone().unwrap_or_default()]
                .into_iter()
                .chain(self.spans.drain(..))
                .collect(),
        };
        self.held = 0;
        // SAFETY: each view is zero or was made by `views`, which checked that its bytes lie in
        // the buffer that it names and, for text, are UTF-8. `nulls` has a bit for each view.
        unsafe {
            match self.utf8 {
                true => Arc::new(StringViewArray::new_unchecked(views.into(), buffers, nulls)),
                false => Arc::new(BinaryViewArray::new_unchecked(views.into(), buffers, nulls)),
            }
        }
    }
}

/// The values in a dictionary page or any other run of plain values.
pub fn dictionary_values(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || next_value(&mut bytes))
}

#[inline]
fn next_value<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(value)
}

/// Gives the bytes that the `count` values take, and whether any is long.
fn append_views(
    bytes: &[u8],
    count: usize,
    buffer: u32,
    out: &mut Vec<u128>,
) -> Option<(usize, bool)> {
    let view = |word: u128, at: usize| match MASKS.get(word as u32 as usize) {
        Some(mask) => word & mask,
        None => long_view(word, buffer, at),
    };
    let (same, mut longest) = append_same_length(bytes, count, buffer, out);
    let mut at = same * (4 + longest as usize);
    for _ in same..count {
        let word = word_at(bytes, at);
        out.push(view(word, at));
        longest = longest.max(word as u32);
        at = Some(at + 4 + word as u32 as usize).filter(|&end| end <= bytes.len())?;
    }
    Some((at, longest as usize > MAX_INLINE))
}

/// Identifiers are all of one length, and then no value's place waits on the length before it.
/// Appends up to `count` values that are as long as the first. Gives how many, and how long.
fn append_same_length(
    bytes: &[u8],
    count: usize,
    buffer: u32,
    out: &mut Vec<u128>,
) -> (usize, u32) {
    let length = word_at(bytes, 0) as u32;
    out.reserve(count);
    let Some(mask) = MASKS.get(length as usize) else {
        let same = append_same_long(bytes, count, (length, buffer), out);
        return (same, if same > 0 { length } else { 0 });
    };
    let (mut rest, mut same) = (bytes, 0);
    for slot in &mut out.spare_capacity_mut()[..count] {
        let word = rest.first_chunk().map(|word| u128::from_le_bytes(*word));
        let Some(word) = word.filter(|&word| word as u32 == length) else { break };
        slot.write(word & mask);
        (rest, same) = (&rest[4 + length as usize..], same + 1);
    }
    // SAFETY: the loop wrote to each of the first `same` spare slots.
    unsafe { out.set_len(out.len() + same) };
    (same, length)
}

/// As [`append_same_length`], for long values. One that repeats the value before it gets the same
/// view if two words show that, so that later stages needn't look at its bytes.
#[inline(never)]
fn append_same_long(
    bytes: &[u8],
    count: usize,
    (length, buffer): (u32, u32),
    out: &mut Vec<u128>,
) -> usize {
    let size = (length as usize).saturating_add(4);
    let is_seen_whole = size <= 2 * size_of::<u128>();
    let (mut ends, mut place, mut same) = ((0, 0), 0, 0);
    for (slot, value) in out.spare_capacity_mut()[..count].iter_mut().zip(bytes.chunks_exact(size))
    {
        let (Some(&head), Some(&tail)) = (value.first_chunk(), value.last_chunk()) else { break };
        let (head, tail) = (u128::from_le_bytes(head), u128::from_le_bytes(tail));
        if head as u32 != length {
            break;
        }
        let differs = (head ^ ends.0) | (tail ^ ends.1);
        let is_repeat = is_seen_whole & (differs as u64 | (differs >> 64) as u64 == 0);
        (ends, place) = ((head, tail), select_unpredictable(is_repeat, place, same * size));
        slot.write(long_view(head, buffer, place));
        same += 1;
    }
    // SAFETY: the loop wrote to each of the first `same` spare slots.
    unsafe { out.set_len(out.len() + same) };
    same
}

/// The view of the long plain value that is at `at`, and starts with `word`.
#[inline(always)]
fn long_view(word: u128, buffer: u32, at: usize) -> u128 {
    u128::from(word as u64) | u128::from(buffer) << 64 | (at as u128 + 4) << 96
}

/// The 16 bytes at `at`, with zeros past the end.
#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u128 {
    #[cold]
    fn padded(rest: &[u8]) -> u128 {
        rest.iter().rfold(0, |word, &byte| word << 8 | u128::from(byte))
    }
    let rest = &bytes[at..];
    rest.first_chunk().map_or_else(|| padded(rest), |word| u128::from_le_bytes(*word))
}
