//! Snappy, which most parquet is in. The snap crate can't decompress a block in pieces, and on
//! ids and amounts, whose elements are a few bytes each, it is up to half as slow again.

mod stream;
mod whole;

use std::io::{self, BufRead, Read};

pub use stream::{Snappy, reach};
pub use whole::append;

/// What a block is a list of.
enum Element {
    /// This many bytes of input.
    Literal(usize),
    /// Bytes that were output before.
    Copy { length: usize, back: usize },
}

fn number(input: &mut impl Read, bytes: usize) -> io::Result<usize> {
    let mut word = [0; 4];
    input.read_exact(&mut word[..bytes])?;
    Ok(u32::from_le_bytes(word) as usize)
}

/// Passes over the size that a block starts with, which the page's header gives too.
fn skip_size(input: &mut impl Read) -> io::Result<()> {
    while number(input, 1)? >= 0x80 {}
    Ok(())
}

fn element(input: &mut impl BufRead) -> io::Result<Option<Element>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let tag = number(input, 1)?;
    Ok(Some(match (tag & 3, tag >> 2) {
        (0, short @ ..60) => Element::Literal(short + 1),
        (0, long) => Element::Literal(number(input, long - 59)? + 1),
        (1, rest) => {
            Element::Copy { length: (rest & 7) + 4, back: rest >> 3 << 8 | number(input, 1)? }
        }
        (2, rest) => Element::Copy { length: rest + 1, back: number(input, 2)? },
        (_, rest) => Element::Copy { length: rest + 1, back: number(input, 4)? },
    }))
}

/// Appends `length` bytes from `back` before the end. If they overlap, a pattern repeats.
fn repeat(out: &mut Vec<u8>, back: usize, mut length: usize) {
    let start = out.len() - back;
    while length > 0 {
        let some = length.min(out.len() - start);
        out.extend_from_within(start..start + some);
        length -= some;
    }
}
