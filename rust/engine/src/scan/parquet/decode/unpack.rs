//! Unpacking groups of eight bit-packed numbers, with every shift known when compiling.

/// Fills `groups` from the start of `bytes`. Bits past the end of `bytes` are zeros.
pub type Unpack = fn(bytes: &[u8], groups: &mut [[u32; 8]]);

/// The function for numbers of `width` bits, up to 32.
pub fn for_width(width: usize) -> Option<Unpack> {
    macro_rules! table {
        ($($width:literal)*) => { [$(unpack::<$width> as Unpack),*] };
    }
    const TABLE: [Unpack; 33] = table!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
    );
    TABLE.get(width).copied()
}

/// The widest group, and the rest of a word that starts in its last number.
const PADDED: usize = 40;

fn unpack<const WIDTH: usize>(mut bytes: &[u8], groups: &mut [[u32; 8]]) {
    for group in groups {
        *group = match bytes.first_chunk() {
            Some(padded) => one_group::<WIDTH>(padded),
            None => one_group::<WIDTH>(&pad(bytes)),
        };
        bytes = &bytes[WIDTH.min(bytes.len())..];
    }
}

#[inline(always)]
fn one_group<const WIDTH: usize>(bytes: &[u8; PADDED]) -> [u32; 8] {
    std::array::from_fn(|at| {
        let bit = at * WIDTH;
        let word = bytes[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        (word >> (bit % 8) & ((1 << WIDTH) - 1)) as u32
    })
}

#[cold]
fn pad(bytes: &[u8]) -> [u8; PADDED] {
    let mut padded = [0; PADDED];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}
