//! Turning keys into 64-bit codes that sort as they do, a part at a time.
//!
//! A key is a row of digits, each with only as many values as the rows at hand use. A byte of a
//! hexadecimal id has 16, and a prefix that all share has one, so most keys fit in one code:
//!
//! ```text
//! code = | NA? | byte 0 | byte 1 | ... | byte 11 | length | NA? | date - earliest |
//! values    2      1        16           16         1       1          358
//! ```

use arrow_array::BinaryViewArray;
use arrow_data::MAX_INLINE_VIEW_LEN as INLINE;

use super::column::{KeyColumn, KeyValues};
use super::radix::CodedRow;

/// Text is read this many bytes at a time.
const STEP: usize = INLINE as usize;
/// Text that still ties after this many bytes is compared directly.
const TEXT_BYTES: usize = 8 * STEP;

/// With this many codes for each row of a stretch, few rows tie unless their values do.
const SPARSE: u128 = 4;

/// Up to this many rows are sorted as quickly by codes with gaps, which are quicker to make.
const SHORT_STRETCH: usize = 64;

/// Text is coded for so many rows at a time, one place after another, so that places where they all
/// have the same byte cost nothing.
const BLOCK: usize = 128;

/// The next digit of a column.
#[derive(Clone, Copy)]
enum Next {
    Missing,
    /// The number, or the text from this byte on, padded with zeros.
    Value(usize),
    /// The length of text, which tells padding from real zeros.
    Length,
}

/// The digits of a key that have not been sorted by yet.
pub struct Digits<'a> {
    columns: &'a [KeyColumn],
    next: Next,
    /// How many times over the codes in the making fit in 64 bits.
    room: u128,
    /// About how many rows are sorted together.
    stretch: usize,
}

impl<'a> Digits<'a> {
    pub fn new(columns: &'a [KeyColumn]) -> Self {
        Self { columns, next: Next::Missing, room: 0, stretch: 0 }
    }

    /// Whether the codes so far have held the whole key.
    pub fn is_done(&self) -> bool {
        self.columns.is_empty()
    }

    /// Whether what is left is too long to be worth coding.
    pub fn is_long(&self) -> bool {
        matches!(self.next, Next::Value(TEXT_BYTES..))
    }

    /// Passes over the rest of a text that is partly read, if `is_settled` says that it can't
    /// break a tie. Rows that tie on the start of a long id mostly have the same id.
    pub fn skip_text(&mut self, is_settled: impl FnOnce(&KeyColumn) -> bool) {
        if matches!(self.next, Next::Value(1..)) && is_settled(&self.columns[0]) {
            self.next_column();
        }
    }

    /// Gives each item, whose code is zero, as many of the next digits as fit. Text is dear to code,
    /// so it waits for the rows that still tie once the codes could tell most of a `stretch` apart.
    pub fn encode(&mut self, items: &mut [CodedRow], stretch: usize) {
        (self.room, self.stretch) = (1 << 64, stretch);
        let enough = self.room / (SPARSE * stretch.max(1) as u128);
        while !self.is_done()
            && !self.is_long()
            && (self.room > enough || !matches!(self.columns[0].values, KeyValues::Bytes(_)))
            && self.add(items).is_some()
        {}
    }

    fn next_column(&mut self) {
        (self.columns, self.next) = (&self.columns[1..], Next::Missing);
    }

    /// Gives `None` when the codes are full.
    fn add(&mut self, items: &mut [CodedRow]) -> Option<()> {
        let column = &self.columns[0];
        match (self.next, &column.values) {
            (Next::Missing, _) => {
                if column.nulls.is_some() {
                    self.push(items, 2, |row| column.is_missing(row).into())?;
                }
                self.next = Next::Value(0);
                return Some(());
            }
            (Next::Value(offset), KeyValues::Bytes(values)) => {
                return self.text(items, values, offset);
            }
            (_, KeyValues::Bytes(values)) => {
                let views = &values.views()[..];
                self.number(items, |row| (views[row] as u32).into())?;
            }
            (_, KeyValues::Narrow(values)) => self.number(items, |row| values[row].into())?,
            (_, KeyValues::Wide(values)) => self.number(items, |row| values[row])?,
        }
        self.next_column();
        Some(())
    }

    /// Adds a digit that has `span` values.
    #[inline]
    fn push(
        &mut self,
        items: &mut [CodedRow],
        span: u128,
        digit: impl Fn(usize) -> u64,
    ) -> Option<()> {
        self.room = Some(self.room / span).filter(|&room| room > 0)?;
        if span > 1 {
            for item in items {
                // A span of 2^64 is cut to zero, but then so is the code.
                item.code = item.code * span as u64 + digit(item.row as usize);
            }
        }
        Some(())
    }

    #[inline]
    fn number(&mut self, items: &mut [CodedRow], read: impl Fn(usize) -> i64) -> Option<()> {
        let column = &self.columns[0];
        let (nulls, flip) = (column.nulls.as_ref(), -i64::from(column.descending));
        let known = |row: usize| nulls.is_none_or(|it| it.is_valid(row)).then(|| read(row) ^ flip);
        let values = items.iter().filter_map(|item| known(item.row as usize));
        let (least, most) = values.fold((i64::MAX, i64::MIN), |(a, b), x| (a.min(x), b.max(x)));
        let span = if least > most { 1 } else { u128::from(most.abs_diff(least)) + 1 };
        self.push(items, span, |row| known(row).map_or(0, |x| x.abs_diff(least)))
    }

    fn text(
        &mut self,
        items: &mut [CodedRow],
        values: &BinaryViewArray,
        offset: usize,
    ) -> Option<()> {
        let (column, views) = (&self.columns[0], &values.views()[..]);
        if offset == 0 && column.nulls.is_none() && values.data_buffers().is_empty() {
            return self.bytes(items, 0, |row| views[row]);
        }
        self.bytes(items, offset, |row| {
            if column.is_missing(row) {
                return 0;
            }
            let length = u128::from(views[row] as u32);
            if length <= INLINE.into() {
                return (views[row] >> 32).unbounded_shr(8 * offset as u32) << 32 | length;
            }
            // Near the end of the value, its last bytes are read and moved down.
            let value = values.value(row);
            let start = offset.min(value.len() - STEP);
            let (low, high) = (value[start..].first_chunk(), value[start + 8..].first_chunk());
            let bytes = u128::from(low.copied().map_or(0, u64::from_le_bytes))
                | u128::from(high.copied().map_or(0, u32::from_le_bytes)) << 64;
            bytes.unbounded_shr(8 * (offset - start) as u32) << 32 | length
        })
    }

    /// `read` gives a row's length and its bytes from `offset`, laid out as in an inline view.
    #[inline]
    fn bytes(
        &mut self,
        items: &mut [CodedRow],
        offset: usize,
        read: impl Fn(usize) -> u128,
    ) -> Option<()> {
        let (mut shortest, mut longest) = (u32::MAX, 0);
        let measure =
            |length: u32| (shortest, longest) = (shortest.min(length), longest.max(length));
        let fitting = match self.stretch {
            ..=SHORT_STRETCH => self.bytes_as_they_are(items, read, measure)?,
            _ => self.bytes_by_rank(items, read, measure)?,
        };
        if offset + fitting < longest as usize {
            self.next = Next::Value(offset + fitting);
            return (fitting == STEP).then_some(());
        }
        self.next = Next::Length;
        if shortest == longest {
            self.next_column();
        }
        Some(())
    }

    /// Adds as many bytes as fit after those that all the rows share, and gives where they end.
    #[inline]
    fn bytes_as_they_are(
        &mut self,
        items: &mut [CodedRow],
        read: impl Fn(usize) -> u128,
        mut measure: impl FnMut(u32),
    ) -> Option<usize> {
        let (first, mut varying) = (read(items.first()?.row as usize), 0);
        for item in &*items {
            let view = read(item.row as usize);
            measure(view as u32);
            varying |= view ^ first;
        }
        let shared = STEP.min((varying >> 32).trailing_zeros() as usize / 8);
        let bits = 8 * (self.room.ilog2() / 8).min((STEP - shared) as u32);
        let flip = if self.columns[0].descending { u64::MAX } else { 0 };
        self.push(items, 1 << bits, |row| {
            let rest = (read(row) >> 32 >> (8 * shared)) as u64;
            (rest.swap_bytes() ^ flip).unbounded_shr(64 - bits)
        })?;
        Some(shared + bits as usize / 8)
    }

    /// Adds as many bytes as fit, each as its rank among those in its place. Gives how many.
    #[inline]
    fn bytes_by_rank(
        &mut self,
        items: &mut [CodedRow],
        read: impl Fn(usize) -> u128,
        mut measure: impl FnMut(u32),
    ) -> Option<usize> {
        let mut seen = [[false; 256]; STEP];
        let mut views = [[0; 16]; BLOCK];
        for items in items.chunks(BLOCK) {
            let (first, mut varying) = (read(items[0].row as usize), 0);
            for (view, item) in views.iter_mut().zip(items) {
                let own = read(item.row as usize);
                measure(own as u32);
                (*view, varying) = (own.to_le_bytes(), varying | (own ^ first));
            }
            for (at, seen) in seen.iter_mut().enumerate() {
                let looked_at =
                    if byte_of(&varying.to_le_bytes(), at) == 0 { 1 } else { items.len() };
                views[..looked_at].iter().for_each(|view| seen[byte_of(view, at)] = true);
            }
        }
        let sizes = seen.each_ref().map(|seen| seen.iter().filter(|&&seen| seen).count() as u128);
        let fitting =
            (0..=STEP).rfind(|&count| sizes[..count].iter().product::<u128>() <= self.room)?;
        let (mut worths, mut span) = ([[0u64; 256]; STEP], 1u128);
        for at in (0..fitting).rev() {
            for (rank, byte) in (0u128..).zip((0..256).filter(|&byte| seen[at][byte])) {
                let rank = if self.columns[0].descending { sizes[at] - 1 - rank } else { rank };
                worths[at][byte] = (rank * span) as u64;
            }
            span *= sizes[at];
        }
        self.room /= span;
        for items in items.chunks_mut(BLOCK).filter(|_| span > 1) {
            let mut codes = [0; BLOCK];
            for ((view, code), item) in views.iter_mut().zip(&mut codes).zip(&*items) {
                *view = read(item.row as usize).to_le_bytes();
                *code = item.code * span as u64;
            }
            for at in (0..fitting).filter(|&at| sizes[at] > 1) {
                let pairs = codes[..items.len()].iter_mut().zip(&views);
                pairs.for_each(|(code, view)| *code += worths[at][byte_of(view, at)]);
            }
            items.iter_mut().zip(codes).for_each(|(item, code)| item.code = code);
        }
        Some(fitting)
    }
}

/// The byte of an inline view's text at this place.
#[inline(always)]
fn byte_of(view: &[u8; 16], at: usize) -> usize {
    view[4 + at].into()
}
