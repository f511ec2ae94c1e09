//! Decompressing a snappy block in memory, with no branch on the kind of a short element.

use std::hint::select_unpredictable;

use super::{Element, element, skip_size};

/// Bytes are moved this many at a time, and the excess is written over by the next element.
const MOVE: usize = 16;
/// The longest short element, which is also the most that one moves.
const LONGEST: usize = 64;

/// What an element's first byte says.
#[derive(Clone, Copy)]
struct Tag {
    length: u8,
    /// A copy from nearer than this overlaps a move. Long elements have no distance, and fail too.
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
        if rest < 60 {
            tags[at] = Tag { length, nearest: 0, mask: 0, high: 0 };
        }
        tags[at + 1] =
            Tag { length: short, nearest: short, mask: 0xff, high: (rest as u16 >> 3) << 8 };
        let nearest = if length < MOVE as u8 { length } else { MOVE as u8 };
        tags[at + 2] = Tag { length, nearest, mask: 0xffff, high: 0 };
        rest += 1;
    }
    tags
};

/// Appends what `block` holds to `out`. Gives `None` unless it is sound and holds `size` bytes.
pub fn append(mut block: &[u8], size: usize, out: &mut Vec<u8>) -> Option<()> {
    skip_size(&mut block).ok()?;
    out.reserve_exact(size);
    let (start, end) = (out.len(), out.len() + size);
    loop {
        short_elements(&mut block, start, end, out);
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

/// Appends elements until one is long, overlaps its own output or is unsound, or an end is near.
/// The block's output starts at `start`, and `out` has room up to `end`.
fn short_elements(block: &mut &[u8], start: usize, end: usize, out: &mut Vec<u8>) {
    assert!(start <= out.len() && end <= out.capacity());
    let (input, output) = (block.as_ptr(), out.as_mut_ptr().wrapping_add(start));
    let (mut read, mut written) = (0, out.len() - start);
    let (last_read, last_written) =
        (block.len().saturating_sub(LONGEST), (end - start).saturating_sub(LONGEST));
    while read < last_read && written < last_written {
        // SAFETY: the input has a tag and `LONGEST` more bytes here, and the output has room for
        // `LONGEST`. A copy starts within the output so far, and each of its moves reads only
        // bytes that are by then written, up to its length. Bytes past that are never kept.
        unsafe {
            let (first, body) = (usize::from(*input.add(read)), input.add(read + 1));
            let (tag, is_literal) = (TAGS[first], first & 3 == 0);
            let back = u16::from_le_bytes(body.cast::<[u8; 2]>().read()) & tag.mask | tag.high;
            if back < tag.nearest.into() || usize::from(back) > written {
                break;
            }
            let to = output.add(written);
            let from = select_unpredictable(is_literal, body, to.sub(back.into()).cast_const());
            std::ptr::copy(from, to, MOVE);
            if usize::from(tag.length) > MOVE {
                for by in [MOVE, 2 * MOVE, 3 * MOVE] {
                    std::ptr::copy(from.add(by), to.add(by), MOVE);
                }
            }
            read += select_unpredictable(is_literal, (first >> 2) + 2, (first & 3) + 1);
            written += usize::from(tag.length);
        }
    }
    // SAFETY: each element wrote the bytes that it was counted for.
    unsafe { out.set_len(start + written) };
    *block = &block[read..];
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use snap::raw::{Decoder, Encoder};

    use super::append;

    /// Noise, and repeats of any length from any distance.
    fn text(rng: &mut Rng) -> Vec<u8> {
        let (mut text, longest) = (vec![0], [4, 20, 100][rng.usize(..3)]);
        for _ in 0..rng.usize(..150) {
            let farthest = text.len().min(1 << rng.u8(..12));
            let (back, is_noise) = (rng.usize(1..=farthest), rng.bool());
            for _ in 0..rng.usize(1..longest) {
                text.push(if is_noise { rng.u8(..) } else { text[text.len() - back] });
            }
        }
        text
    }

    #[test]
    fn agrees_with_snap_on_sound_and_damaged_blocks() {
        for seed in 0..3000 {
            let mut rng = Rng::with_seed(seed);
            let text = text(&mut rng);
            let mut block = Encoder::new().compress_vec(&text).unwrap();
            let size_bytes = 1 + usize::from(text.len() >= 128);
            for _ in 0..seed % 3 {
                let at = rng.usize(size_bytes..block.len());
                block[at] = rng.u8(..);
            }
            block.truncate(if seed % 10 == 9 {
                rng.usize(size_bytes..block.len())
            } else {
                usize::MAX
            });
            let mut out = vec![1, 2, 3];
            let found = append(&block, text.len(), &mut out).map(|()| out[3..].to_vec());
            assert!(found == Decoder::new().decompress_vec(&block).ok(), "seed {seed}");
        }
    }
}
