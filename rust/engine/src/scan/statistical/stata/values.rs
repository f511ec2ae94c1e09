//! Stata's types. The greatest values of each stand for `.`, and then for `.a` to `.z`.

use crate::scan::statistical::dictionary::{Meaning, Storage};
use crate::scan::statistical::numbers::{Cells, ReadNumbers};
use crate::types::{NA_REAL, tagged_na};

/// The days from 1960 to 1970.
const ORIGIN: f64 = 3653.0;
/// Earlier formats have only `.`, which is the greatest value of an integer.
const WITH_TAGS: u8 = 113;

/// The missing value that comes so many after `.`.
#[inline]
fn missing(rank: i64) -> f64 {
    if (1..=26).contains(&rank) { tagged_na(b'a' - 1 + rank as u8) } else { NA_REAL }
}

/// An integer of `BITS` bits, in a format with so many `TAGS`.
#[inline]
fn integer<const BITS: u32, const TAGS: i64>(bits: u64) -> f64 {
    let (value, dot) = (bits as i64 >> (64 - BITS), (1 << (BITS - 1)) - 1 - TAGS);
    if value < dot { value as f64 } else { missing(value - dot) }
}

fn integers<const BITS: u32>(version: u8) -> ReadNumbers {
    match version {
        WITH_TAGS.. => |cells, out| cells.read(out, integer::<BITS, 26>),
        _ => |cells, out| cells.read(out, integer::<BITS, 0>),
    }
}

fn floats(cells: &Cells, out: &mut Vec<f64>) {
    cells.read(out, |bits| match (bits as i64 >> 32) - 0x7f00_0000 {
        ..0 => f32::from_bits((bits >> 32) as u32).into(),
        beyond => missing(beyond >> 11),
    });
}

fn doubles(cells: &Cells, out: &mut Vec<f64>) {
    cells.read(out, |bits| match (bits as i64 >> 40) - 0x7f_e000 {
        ..0 => f64::from_bits(bits),
        beyond => missing(beyond),
    });
}

/// The value that a label is for. haven has NaN for `.`.
pub fn labelled(code: i32, version: u8) -> f64 {
    let bits = (code as u64) << 32;
    let value = if version >= WITH_TAGS { integer::<32, 26>(bits) } else { integer::<32, 0>(bits) };
    if value.to_bits() == NA_REAL.to_bits() { f64::NAN } else { value }
}

/// How a variable with this `code` for its type is stored, and its width.
pub fn storage(code: u64, version: u8, format: &[u8]) -> Option<(Storage, usize)> {
    let (numbers, texts) = match version {
        117.. => ([65530, 65529, 65528, 65527, 65526], 1..=2045),
        111.. => ([251, 252, 253, 254, 255], 1..=244),
        _ => (b"bilfd".map(u64::from), 128..=255),
    };
    if texts.contains(&code) {
        return Some((Storage::Text, (code + 1 - texts.start()) as usize));
    }
    let (read, width): (ReadNumbers, _) = match numbers.iter().position(|&it| it == code)? {
        0 => (integers::<8>(version), 1),
        1 => (integers::<16>(version), 2),
        2 => (integers::<32>(version), 4),
        3 => (floats, 4),
        _ => (doubles, 8),
    };
    let meaning = match format {
        [b'%', b't', b'c' | b'C', ..] => Meaning::DateTime { per_second: 1000.0, origin: ORIGIN },
        [b'%', b't', b'd', ..] | [b'%', b'd', ..] => Meaning::Date { per_day: 1.0, origin: ORIGIN },
        _ => Meaning::Plain,
    };
    Some((Storage::Number(read, meaning), width))
}
