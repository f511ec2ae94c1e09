//! A page of a data set.
//!
//! ```text
//! | kind, counts | pointers | plain rows | unused | bits of deleted rows | ... | entries |
//! ```
//!
//! Each pointer leads to an entry, which is a piece of metadata or a row of a compressed file.

use std::ops::Range;

use super::header::Header;
use crate::scan::statistical::cursor::Order;

pub struct Page<'a> {
    header: &'a Header,
    pub bytes: &'a [u8],
    kind: usize,
    /// Its pointers and plain rows together.
    blocks: usize,
    pub pointers: usize,
}

/// What a pointer leads to.
pub enum Entry {
    /// Nothing, or a row that was deleted.
    Void,
    /// Metadata, with the number that says which kind.
    Metadata(i32, Range<usize>),
    /// A row that compression would not have made shorter.
    Row(Range<usize>),
    PackedRow(Range<usize>),
    /// One of the marks that SAS leaves when an edit makes a compressed row too long for its place.
    Moved,
}

impl<'a> Page<'a> {
    pub fn new(bytes: &'a [u8], header: &'a Header) -> Self {
        let field = |at: usize| header.order.number(&bytes[4 * header.word + at..][..2]) as usize;
        // These pages only list others.
        let [kind, blocks, pointers] =
            if field(0) & 0x9000 != 0 { [0; 3] } else { [0, 2, 4].map(field) };
        let pointers = if kind & 0xf00 == 0x100 { 0 } else { pointers };
        Self { header, bytes, kind, blocks, pointers }
    }

    pub fn has_plain_rows(&self) -> bool {
        matches!(self.kind & 0xf00, 0x100 | 0x200)
    }

    /// Whether it has both pointers and plain rows.
    pub fn is_mixed(&self) -> bool {
        self.kind & 0xf00 == 0x200
    }

    /// The plain rows that it claims.
    pub fn rows(&self) -> usize {
        self.blocks.saturating_sub(self.pointers)
    }

    fn pointer_at(&self, pointer: usize) -> usize {
        (4 + 3 * pointer) * self.header.word + 8
    }

    /// Where its plain rows start: at a multiple of eight, unless Stat/Transfer left no padding.
    pub fn rows_at(&self) -> usize {
        let end = self.pointer_at(self.pointers);
        let is_padding = matches!(self.bytes.get(end..end + 4), Some([0, 0, 0, 0] | b"    "));
        if is_padding || !self.header.is_stat_transfer { end.next_multiple_of(8) } else { end }
    }

    /// A bit for each plain row, from the top of the first byte, which is set if it was deleted.
    pub fn deleted(&self, row_bytes: usize) -> Option<&'a [u8]> {
        let Header { order, word, .. } = *self.header;
        if self.kind & 0x80 == 0 {
            return Some(&[]);
        }
        let start =
            self.rows_at() + self.rows() * row_bytes + order.count(self.bytes, 3 * word, word)?;
        self.bytes.get(start..start + self.rows().div_ceil(8))
    }

    #[inline]
    pub fn entry(&self, pointer: usize, row_bytes: usize) -> Option<Entry> {
        let Header { order, word, .. } = *self.header;
        let fields = self.bytes.get(self.pointer_at(pointer)..)?.get(..3 * word)?;
        let count =
            |at| if word == 4 { order.count(fields, at, 4) } else { order.count(fields, at, 8) };
        let (start, length) = (count(0)?, count(word)?);
        let (storage, may_be_row) = (fields[2 * word], fields[2 * word + 1] != 0);
        if matches!(storage, 2 | 3 | 6 | 9 | 13) {
            return Some(Entry::Moved);
        }
        if length == 0 || matches!(storage, 1 | 5) {
            return Some(Entry::Void);
        }
        let place = start..start + length;
        let bytes =
            self.bytes.get(place.clone()).filter(|_| start >= self.pointer_at(self.pointers))?;
        match storage {
            4 => return Some(Entry::PackedRow(place)),
            0 => {}
            _ => return None,
        }
        // The kind has four bytes, which may follow four that only extend it to a word.
        let is_extended = word == 8 && order == Order::Big && matches!(bytes, [0, ..] | [255, ..]);
        let kind = order.count(bytes, if is_extended { 4 } else { 0 }, 4).unwrap_or(0) as i32;
        // A row may start as metadata does, but is most unlikely to go on with its own length.
        let states_length =
            order.count(bytes, word, 2).is_some_and(|it| it + 4 + 2 * word == length);
        let is_metadata = (-4..0).contains(&kind) && states_length;
        Some(match may_be_row && length == row_bytes && !is_metadata {
            true => Entry::Row(place),
            false => Entry::Metadata(kind, place),
        })
    }
}
