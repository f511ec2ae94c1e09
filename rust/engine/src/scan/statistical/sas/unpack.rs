//! SAS's two compressions of a row: `COMPRESS=CHAR`, which shortens runs of a byte, and
//! `COMPRESS=BINARY`, which is Ross Data Compression and also refers back to earlier bytes.

/// The room after a row. Short pieces are written as this many bytes, which is quicker.
pub const SLACK: usize = 32;

/// Decompresses so many of the first bytes of its input. They must fill all of its output but
/// the [`SLACK`].
pub type Unpack = fn(&[u8], usize, &mut [u8]) -> Option<()>;

#[inline]
fn fill(out: &mut [u8], at: usize, byte: u8, length: usize) -> Option<usize> {
    match length {
        ..=SLACK => out.get_mut(at..at + SLACK)?.fill(byte),
        _ => out.get_mut(at..at + length)?.fill(byte),
    }
    Some(at + length)
}

pub fn runs(input: &[u8], length: usize, out: &mut [u8]) -> Option<()> {
    const FILLERS: [u8; 3] = [b'@', b' ', 0];
    let (mut from, mut to) = (0, 0);
    while from < length && to + SLACK < out.len() {
        let mut next = || {
            from += 1;
            input.get(from - 1).map(|&byte| usize::from(byte))
        };
        let control = next()?;
        let (command, low) = (control >> 4, control & 15);
        let (count, filler) = match command {
            0 | 1 => ((control << 8) + next()? + 64, None),
            2 => (low + 96, None),
            4 => ((low << 8) + next()? + 18, Some(next()? as u8)),
            5..=7 => ((low << 8) + next()? + 17, Some(FILLERS[command - 5])),
            8..=11 => (control - 127, None),
            12 => (low + 3, Some(next()? as u8)),
            13..=15 => (low + 2, Some(FILLERS[command - 13])),
            _ => return None,
        };
        if let Some(byte) = filler {
            to = fill(out, to, byte, count)?;
            continue;
        }
        match input.get(from..from + SLACK).filter(|_| count <= SLACK) {
            Some(bytes) => out[to..to + SLACK].copy_from_slice(bytes),
            None => out.get_mut(to..to + count)?.copy_from_slice(input.get(from..from + count)?),
        }
        (from, to) = (from + count, to + count);
    }
    (from <= length && to + SLACK == out.len()).then_some(())
}

pub fn binary(input: &[u8], length: usize, out: &mut [u8]) -> Option<()> {
    /// The items that one word of flags describes, and so the longest stretch of plain bytes.
    const ITEMS: usize = 16;
    let (mut from, mut to, size) = (0, 0, out.len() - SLACK);
    while to < size {
        // A bit for each item, from the top, which is set if it is not a plain byte. One more bit
        // marks the end.
        let mut flags =
            u32::from(u16::from_be_bytes(*input.get(from..)?.first_chunk()?)) << 16 | 1 << 15;
        from += 2;
        loop {
            let plain = (flags.leading_zeros() as usize).min(size - to);
            match input.get(from..from + ITEMS) {
                Some(bytes) => out[to..to + ITEMS].copy_from_slice(bytes),
                None => out[to..to + plain].copy_from_slice(input.get(from..from + plain)?),
            }
            (from, to, flags) = (from + plain, to + plain, flags << plain << 1);
            if flags == 0 || to == size {
                break;
            }
            let mut next = || {
                from += 1;
                input.get(from - 1).map(|&byte| usize::from(byte))
            };
            let (control, second) = (next()?, next()?);
            let (command, low) = (control >> 4, control & 15);
            to = match command {
                0 => fill(out, to, second as u8, low + 3)?,
                1 => fill(out, to, next()? as u8, (second << 4) + low + 19)?,
                _ => {
                    let count = if command == 2 { next()? + 16 } else { command };
                    repeat(out, to, (second << 4) + low + 3, count)?
                }
            };
            if to >= size {
                break;
            }
        }
    }
    (from <= length && to == size).then_some(())
}

/// Writes `length` bytes from so far `back`. If they overlap, a pattern repeats.
#[inline]
fn repeat(out: &mut [u8], at: usize, back: usize, length: usize) -> Option<usize> {
    const SHORT: usize = SLACK / 2;
    let both = out.get_mut(at.checked_sub(back)?..at + length.max(SHORT))?;
    match length <= back.min(SHORT) {
        true => both.copy_within(..SHORT, back),
        false => (0..length).for_each(|at| both[back + at] = both[at]),
    }
    Some(at + length)
}
