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
    let mut input = input[..length].iter().map(|&byte| usize::from(byte));
    // A bit for each of the next items, from the top, which is set if it is not a plain byte.
    let (mut flags, mut flags_left, mut to) = (0, 0, 0);
    while to + SLACK < out.len() {
        if flags_left == 0 {
            (flags, flags_left) = (input.next()? << 8 | input.next()?, 16);
        }
        flags_left -= 1;
        let control = input.next()?;
        if flags >> flags_left & 1 == 0 {
            out[to] = control as u8;
            to += 1;
            continue;
        }
        let (command, low, second) = (control >> 4, control & 15, input.next()?);
        to = match command {
            0 => fill(out, to, second as u8, low + 3)?,
            1 => fill(out, to, input.next()? as u8, (second << 4) + low + 19)?,
            _ => {
                let from = to.checked_sub((second << 4) + low + 3)?;
                let count = if command == 2 { input.next()? + 16 } else { command };
                let both = out.get_mut(from..to + count)?;
                (0..count).for_each(|at| both[to - from + at] = both[at]);
                to + count
            }
        };
    }
    (to + SLACK == out.len()).then_some(())
}
