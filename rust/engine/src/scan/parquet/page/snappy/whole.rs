//! Decompressing a snappy block in memory, with no branch on the kind of a short element.

use std::hint::select_unpredictable;
use std::ptr::{copy, copy_nonoverlapping};

use super::{Element, element, skip_size};

/// Bytes are moved this many at a time, and the excess is written over by the next element.
pub const MOVE: usize = 16;
/// The longest short element, which is also the most that one moves.
pub const LONGEST: usize = 64;
/// A longer literal has its length after its first byte.
pub const LONGEST_LITERAL: usize = 60;
/// Short elements are taken only while this much is left of both input and output.
pub const SLACK: usize = 2 * LONGEST;
/// Each time in a row that vectors get through less input than this, more is left to the plain loop.
const WORTH_VECTORS: usize = 4 << 10;

/// What a copy's first byte says.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Tag {
    length: u8,
    /// A copy from nearer than this overlaps a move. A far copy has no distance here, and fails too.
    nearest: u8,
    /// The bits of the next two bytes that are a copy's distance, and the bits to add.
    mask: u16,
    high: u16,
}

static TAGS: [Tag; 256] = {
    let mut tags = [Tag { length: 0, nearest: u8::MAX, mask: 0, high: 0 }; 256];
    let mut rest = 0;
    while rest < 64 {
        let (at, length, short) = (rest as usize * 4, rest + 1, (rest & 7) + 4);
        tags[at + 1] =
            Tag { length: short, nearest: short, mask: 0xff, high: (rest as u16 >> 3) << 8 };
        let nearest = if length < MOVE as u8 { length } else { MOVE as u8 };
        tags[at + 2] = Tag { length, nearest, mask: 0xffff, high: 0 };
        rest += 1;
    }
    tags
};

/// Appends what `block` holds to `out`. Gives `None` unless it is sound and holds `size` bytes.
pub fn append(block: &[u8], size: usize, out: &mut Vec<u8>) -> Option<()> {
    append_with(vectored_elements, block, size, out)
}

/// The bytes of a block that is one literal of this size, and so needs no copy.
pub fn sole_literal(mut block: &[u8], size: usize) -> Option<&[u8]> {
    skip_size(&mut block).ok()?;
    let is_whole = matches!(element(&mut block).ok()??, Element::Literal(length) if length == size);
    (is_whole && block.len() == size).then_some(block)
}

pub(super) fn append_with(
    vectored: impl Fn(&mut &[u8], usize, usize, &mut Vec<u8>),
    mut block: &[u8],
    size: usize,
    out: &mut Vec<u8>,
) -> Option<()> {
    skip_size(&mut block).ok()?;
    out.reserve_exact(size);
    let (start, end) = (out.len(), out.len() + size);
    let (mut plain_until, mut pause) = (block.len(), 0);
    loop {
        if block.len() <= plain_until {
            let before = block.len();
            vectored(&mut block, start, end, out);
            let is_worth_it = before - block.len() >= WORTH_VECTORS;
            pause = if is_worth_it { 0 } else { block.len().min(2 * (pause + WORTH_VECTORS)) };
            plain_until = block.len() - pause;
        }
        short_elements(&mut block, plain_until, start, end, out);
        match element(&mut block).ok()? {
            None => return (out.len() == end).then_some(()),
            Some(Element::Literal(length) | Element::Copy { length, .. })
                if length > end - out.len() =>
            {
                return None;
            }
            Some(Element::Literal(length)) => out.extend_from_slice(block.split_off(..length)?),
            Some(Element::Copy { back, .. }) if back == 0 || back > out.len() - start => {
                return None;
            }
            Some(Element::Copy { length, back }) => super::repeat(out, back, length),
        }
    }
}

/// As [`short_elements`], on a processor that has a quicker way.
fn vectored_elements(_block: &mut &[u8], _start: usize, _end: usize, _out: &mut Vec<u8>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the instructions, as was just detected.
        unsafe { super::avx2::short_elements(_block, _start, _end, _out) };
    }
}

/// Appends elements until one is long, overlaps its own output or is unsound, an end is near, or
/// only `left` bytes are. The block's output starts at `start`, and `out` has room up to `end`.
///
/// Each turn takes a literal, which may have no bytes, and then a copy.
fn short_elements(block: &mut &[u8], left: usize, start: usize, end: usize, out: &mut Vec<u8>) {
    assert!(start <= out.len() && end <= out.capacity());
    let (input, output) = (block.as_ptr(), out.as_mut_ptr().wrapping_add(start));
    let (mut read, mut written) = (0, out.len() - start);
    let (last_read, last_written) =
        (block.len().saturating_sub(left.max(SLACK)), (end - start).saturating_sub(SLACK));
    while read < last_read && written < last_written {
        // SAFETY: the input has more than `SLACK` bytes here, and the output has room for as
        // many, of which each of the two elements touches `LONGEST` and a tag at most. A copy starts
        // within the output so far, and each of its moves reads only bytes that are by then
        // written, up to its length. Bytes past that are never kept.
        unsafe {
            let first = usize::from(*input.add(read));
            let is_literal = first & 3 == 0;
            let length = select_unpredictable(is_literal, (first >> 2) + 1, 0);
            copy_nonoverlapping(input.add(read + 1), output.add(written), MOVE);
            if length > MOVE {
                if length > LONGEST_LITERAL {
                    break;
                }
                copy_nonoverlapping(input.add(read + 1), output.add(written), LONGEST);
            }
            read += select_unpredictable(is_literal, (first >> 2) + 2, 0);
            written += length;

            let word = u32::from_le_bytes(input.add(read).cast::<[u8; 4]>().read());
            let first = word as u8 as usize;
            if first & 3 == 0 {
                continue;
            }
            let tag = TAGS[first];
            let back = (word >> 8) as u16 & tag.mask | tag.high;
            if back < tag.nearest.into() || usize::from(back) > written {
                break;
            }
            let (to, from) = (output.add(written), output.add(written - usize::from(back)));
            copy(from, to, MOVE);
            if usize::from(tag.length) > MOVE {
                for by in [MOVE, 2 * MOVE, 3 * MOVE] {
                    copy(from.add(by), to.add(by), MOVE);
                }
            }
            read += (first & 3) + 1;
            written += usize::from(tag.length);
        }
    }
    // SAFETY: each element wrote the bytes that it was counted for.
    unsafe { out.set_len(start + written) };
    *block = &block[read..];
}
