//! A column of text, from its place in each row.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::{ArrayRef, StringViewArray};
use arrow_buffer::{Buffer, NullBufferBuilder};
use arrow_data::MAX_INLINE_VIEW_LEN;

use super::charset::Charset;
use super::cursor::word;
use super::numbers::Cells;

const ONES: u64 = u64::MAX / 255;
const TOPS: u64 = ONES << 7;

/// The length of the text in a field, as [`unpadded`](super::dictionary::unpadded) gives it, and
/// whether it is all ASCII. It looks at eight bytes at a time.
#[inline]
fn measure(bytes: &[u8], start: usize, width: usize) -> (usize, bool) {
    let (mut length, mut bits, mut at) = (0, 0, 0);
    while at < width {
        let spare = 8 * (at + 8).saturating_sub(width) as u32;
        let word = word(bytes, start + at) << spare >> spare;
        let nuls = word.wrapping_sub(ONES) & !word & TOPS;
        let before_nul = ((nuls & nuls.wrapping_neg()) >> 7).wrapping_sub(1);
        let solid = (word ^ (ONES * u64::from(b' '))) & before_nul;
        length = if solid == 0 { length } else { at + 8 - solid.leading_zeros() as usize / 8 };
        bits |= word & before_nul;
        at += 8;
        if nuls != 0 {
            break;
        }
    }
    (length, bits & TOPS == 0)
}

/// The text of a batch. Its methods give `None` for bytes that are not in the file's encoding.
#[derive(Default)]
pub struct TextColumn {
    pub views: Vec<u128>,
    /// The values that are too long to be their own views.
    data: Vec<u8>,
    missing_rows: Vec<usize>,
    decoded: String,
    joined: Vec<u8>,
}

impl TextColumn {
    /// Appends text that only a full field can have cut.
    pub fn read(&mut self, cells: &Cells, charset: &Charset) -> Option<()> {
        cells.starts().try_for_each(|start| {
            let (length, is_ascii) = measure(cells.rows, start, cells.width);
            self.push(cells.rows, start, length, is_ascii, length == cells.width, charset)
        })
    }

    /// Appends text of which every 256th byte is padding, with nulls for what is `missing`.
    pub fn read_segments(
        &mut self,
        cells: &Cells,
        missing: &[Vec<u8>],
        charset: &Charset,
    ) -> Option<()> {
        let mut joined = std::mem::take(&mut self.joined);
        for start in cells.starts() {
            let (bytes, start, width) = if cells.width > 255 {
                joined.clear();
                for segment in cells.rows[start..][..cells.width].chunks(256) {
                    joined.extend_from_slice(&segment[..segment.len().min(255)]);
                }
                (&joined[..], 0, joined.len())
            } else {
                (cells.rows, start, cells.width)
            };
            let (length, is_ascii) = measure(bytes, start, width);
            if missing.iter().any(|code| *code == bytes[start..][..length]) {
                self.missing_rows.push(self.views.len());
                self.views.push(0);
            } else {
                self.push(bytes, start, length, is_ascii, true, charset)?;
            }
        }
        self.joined = joined;
        Some(())
    }

    /// Appends one whole value.
    pub fn push_value(&mut self, value: &[u8], charset: &Charset) -> Option<()> {
        self.push(value, 0, value.len(), value.is_ascii(), false, charset)
    }

    #[inline(always)]
    fn push(
        &mut self,
        bytes: &[u8],
        start: usize,
        length: usize,
        is_ascii: bool,
        may_be_cut: bool,
        charset: &Charset,
    ) -> Option<()> {
        if is_ascii && length <= MAX_INLINE_VIEW_LEN as usize {
            let both = u128::from(word(bytes, start)) | u128::from(word(bytes, start + 8)) << 64;
            self.views.push((both & ((1 << (8 * length)) - 1)) << 32 | length as u128);
            return Some(());
        }
        let mut value = &bytes[start..][..length];
        if !is_ascii {
            self.decoded.clear();
            charset.decode(value, may_be_cut, &mut self.decoded)?;
            value = self.decoded.as_bytes();
        }
        self.views.push(make_view(value, 0, u32::try_from(self.data.len()).ok()?));
        if value.len() > MAX_INLINE_VIEW_LEN as usize {
            self.data.extend_from_slice(value);
        }
        Some(())
    }

    /// The bytes that the values take, besides their views.
    pub fn data_bytes(&self) -> usize {
        self.data.len()
    }

    /// The values so far, after which it is empty.
    pub fn finish(&mut self) -> ArrayRef {
        let mut nulls = NullBufferBuilder::new(self.views.len());
        for row in self.missing_rows.drain(..) {
            nulls.append_n_non_nulls(row - nulls.len());
            nulls.append_null();
        }
        nulls.append_n_non_nulls(self.views.len() - nulls.len());
        let room = Vec::with_capacity(self.data.len());
        let data = std::mem::replace(&mut self.data, room);
        let buffers = Vec::from_iter((!data.is_empty()).then(|| Buffer::from_vec(data)));
        let views = std::mem::take(&mut self.views).into();
        // SAFETY: each view was made by `push` of ASCII or of a `String`, and one that is not inline
        // points at the copy of it in the one buffer. A null's is empty.
        let array =
            unsafe { StringViewArray::new_unchecked(views, buffers.into(), nulls.finish()) };
        debug_assert!(arrow_array::Array::to_data(&array).validate_full().is_ok());
        Arc::new(array)
    }
}
