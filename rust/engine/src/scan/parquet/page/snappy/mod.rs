//! Decompressing snappy, which most parquet is in.
//!
//! The snap crate can't give a block in pieces, as the budget needs of a large page. On ids, whose
//! elements are a few bytes each, it takes up to twice as long, which is over a tenth of a job that
//! does little but read them.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod stream;
mod whole;

use std::io::{self, BufRead, Read};

pub use stream::{Snappy, reach};
pub use whole::{append, sole_literal};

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

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use snap::raw::{Decoder, Encoder};

    use super::*;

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

    /// Checks each way to read a block, which starts with `size`, against snap.
    fn check(block: &[u8], size: usize, seed: u64) {
        const GUARD: usize = 1024;
        let expected = Decoder::new().decompress_vec(block).ok();
        let mut out = Vec::new();
        let read = reach(block).and_then(|reach| Snappy::new(block, reach)?.read_to_end(&mut out));
        assert!(read.is_ok_and(|read| read == size).then_some(out) == expected, "seed {seed}");
        for is_plain in [false, true] {
            let mut out = vec![7; 3 + size + GUARD];
            out.truncate(3);
            let outcome = match is_plain {
                true => whole::append_with(|_, _, _, _| (), block, size, &mut out),
                false => append(block, size, &mut out),
            };
            assert!(outcome.map(|()| &out[3..]) == expected.as_deref(), "seed {seed}");
            // SAFETY: all these bytes were written above, and the vector had no need to move.
            unsafe { out.set_len(3 + size + GUARD) };
            assert!(out[..3] == [7; 3] && out[3 + size..] == [7; GUARD], "seed {seed}");
        }
        if let Some(bytes) = sole_literal(block, size) {
            assert!(Some(bytes) == expected.as_deref(), "seed {seed}");
        }
    }

    /// Leaves a third of the blocks sound, and spares the size that they start with.
    fn damage(block: &mut Vec<u8>, seed: u64, rng: &mut Rng) {
        let size_bytes = 1 + block.iter().take_while(|&&byte| byte >= 0x80).count();
        for _ in 0..seed % 3 {
            let at = rng.usize(size_bytes..block.len());
            block[at] = rng.u8(..);
        }
        if seed % 10 == 9 {
            block.truncate(rng.usize(size_bytes..block.len()));
        }
    }

    #[test]
    fn agrees_with_snap_on_sound_and_damaged_blocks() {
        for seed in 0..3000 {
            let mut rng = Rng::with_seed(seed);
            let text = text(&mut rng);
            let mut block = Encoder::new().compress_vec(&text).unwrap();
            damage(&mut block, seed, &mut rng);
            check(&block, text.len(), seed);
        }
    }

    /// Blocks of many windows, with elements that snap's encoder never makes.
    #[test]
    fn agrees_with_snap_on_any_list_of_elements() {
        for seed in 0..400 {
            let mut rng = Rng::with_seed(seed);
            let (mut elements, mut size) = (vec![0, 1], 1_usize);
            for _ in 0..rng.usize(1..4) {
                let [literal, length, back] =
                    [[3, 15, 20, 70], [8, 16, 18, 64], [16, 20, 70, 60_000]]
                        .map(|most| most[rng.usize(..4)]);
                for _ in 0..rng.usize(..1500) {
                    let (literal, length) = (rng.usize(1..=literal), rng.usize(1..=length));
                    let back = rng.usize(1..=size.min(back));
                    let ([low, high], tag) = ((back as u16).to_le_bytes(), (length as u8 - 1) << 2);
                    size += match rng.usize(..2000) {
                        ..800 => {
                            match literal as u8 - 1 {
                                stated @ ..60 => elements.push(stated << 2),
                                stated => elements.extend([60 << 2, stated]),
                            }
                            elements.extend((0..literal).map(|_| rng.u8(..)));
                            literal
                        }
                        kind => {
                            match (kind, length, high) {
                                (800, ..) => elements.extend([tag | 3, low, high, 0, 0]),
                                (..1500, 4..12, ..8) => {
                                    elements.extend([high << 5 | (length as u8 - 4) << 2 | 1, low]);
                                }
                                _ => elements.extend([tag | 2, low, high]),
                            }
                            length
                        }
                    };
                }
            }
            let header = [size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8];
            let mut block = [&header[..], &elements].concat();
            damage(&mut block, seed, &mut rng);
            check(&block, size, seed);
        }
    }

    #[test]
    fn noise_is_read_where_it_lies() {
        let mut rng = Rng::with_seed(1);
        let noise: Vec<_> = (0..5000).map(|_| rng.u8(..)).collect();
        let mut block = Encoder::new().compress_vec(&noise).unwrap();
        assert!(sole_literal(&block, 5000) == Some(&noise[..]));
        assert!(sole_literal(&block, 4999).is_none());
        block.push(0);
        assert!(sole_literal(&block, 5000).is_none());
    }
}
