//! Snappy's format, written quickly for a page of identifiers.
//!
//! Snappy searches at every byte, and in identifiers finds little but what each shares with the
//! one before: its length and a prefix. Looking only there takes a fraction of the time.
//!
//! ```text
//! plain    [12 0 0 0]00A41F07C2B9 [12 0 0 0]00A41F9D03E5
//! snappy   literal of 16 bytes    copy of 10 from 16 back, literal "9D03E5"
//! ```

use super::hybrid::varint;

/// The bytes of two values that are compared, length included.
const WINDOW: usize = 16;
const SHORTEST_COPY: usize = 4;

/// Compresses `body`, which from `start` on is byte arrays in the plain encoding.
pub fn compress(body: &[u8], start: usize, out: &mut Vec<u8>) {
    out.reserve(body.len() + WINDOW);
    varint(body.len() as u64, out);
    let (mut written, mut at) = (0, start);
    let mut previous = None;
    while let Some(window) = body[at..].first_chunk::<WINDOW>() {
        let window = u128::from_le_bytes(*window);
        let size = 4 + window as u32 as usize;
        let same_bits = previous.map_or(0, |previous: u128| (window ^ previous).trailing_zeros());
        let shared = size.min(same_bits as usize / 8);
        // Four shared bytes are an equal length, so the value before starts `size` back.
        if shared >= SHORTEST_COPY && size <= usize::from(u16::MAX) {
            literal(&body[written..], at - written, out);
            copy(size, shared, out);
            written = at + shared;
        }
        previous = Some(window);
        at += size;
    }
    literal(&body[written..], body.len() - written, out);
}

/// Appends the first `length` of `bytes`.
#[inline(always)]
fn literal(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    match (length, bytes.first_chunk::<WINDOW>()) {
        (0, _) => {}
        (1..=WINDOW, Some(window)) => {
            let end = out.len() + 1 + length;
            out.push((length as u8 - 1) << 2);
            out.extend_from_slice(window);
            out.truncate(end);
        }
        (1..=60, _) => {
            out.push((length as u8 - 1) << 2);
            out.extend_from_slice(&bytes[..length]);
        }
        _ => {
            let stated = (length - 1) as u32;
            let width = stated.ilog2() as usize / 8 + 1;
            out.push((59 + width as u8) << 2);
            out.extend_from_slice(&stated.to_le_bytes()[..width]);
            out.extend_from_slice(&bytes[..length]);
        }
    }
}

#[inline(always)]
fn copy(back: usize, length: usize, out: &mut Vec<u8>) {
    let [low, high] = (back as u16).to_le_bytes();
    if length < 12 && high < 8 {
        out.extend_from_slice(&[high << 5 | (length as u8 - 4) << 2 | 1, low]);
    } else {
        out.extend_from_slice(&[(length as u8 - 1) << 2 | 2, low, high]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn snappy_reads_it_back() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let start = rng.usize(..70);
            let mut body = vec![7; start];
            let usual = [0, 1, 12, 13, 57, 300, 2044, 65_531, 65_532][rng.usize(..9)];
            for _ in 0..rng.usize(..if usual > 3000 { 4 } else { 40 }) {
                let length = if rng.u8(..) < 200 { usual } else { rng.usize(..20) };
                body.extend_from_slice(&(length as u32).to_le_bytes());
                body.extend((0..length).map(|_| u8::from(rng.u8(..) < 30)));
            }
            let mut compressed = Vec::new();
            super::compress(&body, start, &mut compressed);
            let found = snap::raw::Decoder::new().decompress_vec(&compressed).unwrap();
            assert!(found == body, "seed {seed}");
        }
    }
}
