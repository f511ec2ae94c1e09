//! The stable sort of a batch.
//!
//! The key is cut into digits, each only as wide as this batch's values need, and the digits are
//! packed into 96-bit words. Rows are sorted by the first word as plain integers, and each later
//! word is read only for the rows that still tie:
//!
//! ```text
//! item = | NA? | first 11 bytes of the id | row number |    then, among ties:
//! item = | last byte of the id | date - earliest | row number |
//! ```

use std::ops::Range;

use arrow_array::{BinaryViewArray, UInt32Array};

use super::adjacent::{Bits, changes};
use super::column::{INLINE, KeyColumn, Keys, Values, inline_bytes};

const WORD_BITS: u32 = 96;
/// Text that still ties after this many bytes is compared directly.
const TEXT_BYTES: usize = 40;

/// What is known of the rows' order already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presorted {
    /// Nothing.
    No,
    /// They are a few sorted runs, one after the other.
    InRuns,
    /// They are sorted by this many of the key columns.
    ByColumns(usize),
}

#[derive(Clone, Copy)]
enum Reads {
    Missing,
    /// The number less the least in the batch.
    Number(i64),
    /// Bytes from this offset, padded with zeros.
    Text(usize),
    /// The length, which tells padding from real zeros.
    Length,
}

struct Digit<'a> {
    column: &'a KeyColumn,
    reads: Reads,
    bits: u32,
}

impl Digit<'_> {
    /// Writes the digit into each item, `shift` bits up.
    fn fill(&self, items: &mut [u128], shift: u32) {
        match (self.reads, &self.column.values) {
            (Reads::Missing, _) => {
                for item in items {
                    *item |= u128::from(self.column.is_missing(*item as u32 as usize)) << shift;
                }
            }
            (Reads::Number(least), Values::Narrow(values)) => {
                self.put(items, shift, |row| i64::from(values[row]).abs_diff(least).into());
            }
            (Reads::Number(least), Values::Wide(values)) => {
                self.put(items, shift, |row| values[row].abs_diff(least).into());
            }
            (Reads::Text(offset), Values::Bytes(values)) => self.put(items, shift, |row| {
                twelve_bytes(values, row, offset) >> (WORD_BITS - self.bits)
            }),
            (Reads::Length, Values::Bytes(values)) => {
                self.put(items, shift, |row| (values.views()[row] as u32).into());
            }
            _ => unreachable!("a digit was made for another kind of column"),
        }
    }

    #[inline]
    fn put(&self, items: &mut [u128], shift: u32, read: impl Fn(usize) -> u128) {
        let flip = if self.column.descending { (1 << self.bits) - 1 } else { 0 };
        for item in items {
            let row = *item as u32 as usize;
            if !self.column.is_missing(row) {
                *item |= (read(row) ^ flip) << shift;
            }
        }
    }
}

#[inline]
fn twelve_bytes(values: &BinaryViewArray, row: usize, offset: usize) -> u128 {
    let view = values.views()[row];
    if view as u32 <= INLINE && offset == 0 {
        return inline_bytes(view);
    }
    let rest = values.value(row).get(offset..).unwrap_or_default();
    let mut bytes = [0; 16];
    match rest.first_chunk::<12>() {
        Some(whole) => bytes[4..].copy_from_slice(whole),
        None => bytes[4..4 + rest.len()].copy_from_slice(rest),
    }
    u128::from_be_bytes(bytes)
}

/// The digits of a key, packed into words.
#[derive(Default)]
struct Words<'a> {
    words: Vec<Vec<Digit<'a>>>,
    free: u32,
}

impl<'a> Words<'a> {
    fn push(&mut self, column: &'a KeyColumn, reads: Reads, bits: u32) {
        if bits > self.free {
            self.words.push(Vec::new());
            self.free = WORD_BITS;
        }
        if let (Some(word), 1..) = (self.words.last_mut(), bits) {
            word.push(Digit { column, reads, bits });
            self.free -= bits;
        }
    }

    /// Adds a column's digits, and says whether they hold the whole of its values.
    fn add(&mut self, column: &'a KeyColumn) -> bool {
        let width = |span: u64| u64::BITS - span.leading_zeros();
        self.push(column, Reads::Missing, column.nulls.is_some().into());
        let (least, most) = match &column.values {
            Values::Narrow(values) => extent(column, |row| values[row].into()),
            Values::Wide(values) => extent(column, |row| values[row]),
            Values::Bytes(values) => extent(column, |row| (values.views()[row] as u32).into()),
        };
        let Values::Bytes(values) = &column.values else {
            self.push(column, Reads::Number(least), width(most.abs_diff(least)));
            return true;
        };
        let longest = most as usize;
        let mut offset = if longest > INLINE as usize { shared_prefix(column, values) } else { 0 };
        let end = longest.min(offset + TEXT_BYTES);
        while offset < end {
            let room = if self.free >= 8 { self.free } else { WORD_BITS } / 8;
            let bytes = (end - offset).min(room as usize);
            self.push(column, Reads::Text(offset), bytes as u32 * 8);
            offset += bytes;
        }
        if end == longest && least < most {
            self.push(column, Reads::Length, width(most as u64));
        }
        end == longest
    }
}

/// The least and greatest of `read` over the rows that aren't NA.
fn extent(column: &KeyColumn, read: impl Fn(usize) -> i64) -> (i64, i64) {
    let widen = |(least, most): (i64, i64), row| (least.min(read(row)), most.max(read(row)));
    let (least, most) = match &column.nulls {
        None => (0..column.rows()).fold((i64::MAX, i64::MIN), widen),
        Some(nulls) => nulls.valid_indices().fold((i64::MAX, i64::MIN), widen),
    };
    if least > most { (0, 0) } else { (least, most) }
}

fn shared_prefix(column: &KeyColumn, values: &BinaryViewArray) -> usize {
    let mut known = (0..column.rows()).filter(|&row| !column.is_missing(row));
    let mut prefix = known.next().map_or(&[][..], |row| values.value(row));
    while let (Some(row), false) = (known.next(), prefix.is_empty()) {
        let value = values.value(row);
        if !value.starts_with(prefix) {
            prefix = &prefix[..prefix.iter().zip(value).take_while(|(a, b)| a == b).count()];
        }
    }
    prefix.len()
}

/// The stretches of two or more rows that are equal in these columns.
fn equal_stretches(columns: &[KeyColumn], rows: usize) -> Vec<Range<usize>> {
    let mut edges = Bits::none(rows);
    for column in columns {
        edges.merge(&changes(column), |a, b| a | b);
    }
    let mut start = 0;
    let stretches = edges.iter().chain([rows]).map(|end| std::mem::replace(&mut start, end)..end);
    stretches.filter(|stretch| stretch.len() > 1).collect()
}

/// The rows in key order. Rows with equal keys keep their order.
pub fn sort_order(keys: &Keys, presorted: Presorted) -> UInt32Array {
    let settled = if let Presorted::ByColumns(columns) = presorted { columns } else { 0 };
    let mut tied = equal_stretches(&keys.columns[..settled], keys.rows);
    let mut words = Words::default();
    let whole = keys.columns[settled..].iter().all(|column| words.add(column));
    let mut items: Vec<u128> = (0..keys.rows as u128).collect();
    for (at, word) in words.words.iter().enumerate() {
        let is_last = whole && at + 1 == words.words.len();
        for stretch in std::mem::take(&mut tied) {
            let mut start = stretch.start;
            let items = &mut items[stretch];
            if at > 0 {
                items.iter_mut().for_each(|item| *item &= u128::from(u32::MAX));
            }
            let mut shift = u128::BITS;
            for digit in word {
                shift -= digit.bits;
                digit.fill(items, shift);
            }
            // The row number makes every item distinct, so either sort is stable.
            if at == 0 && presorted == Presorted::InRuns {
                items.sort();
            } else {
                items.sort_unstable();
            }
            if is_last {
                continue;
            }
            for equal in items.chunk_by(|a, b| a >> 32 == b >> 32) {
                if equal.len() > 1 {
                    tied.push(start..start + equal.len());
                }
                start += equal.len();
            }
        }
    }
    let mut order: Vec<u32> = items.iter().map(|&item| item as u32).collect();
    if !whole {
        for stretch in tied {
            order[stretch].sort_by(|&a, &b| keys.compare(a as usize, keys, b as usize));
        }
    }
    order.into()
}
