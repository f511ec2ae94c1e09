//! Parquet's hybrid of run lengths and packed bits, for dictionary codes and missing values.

use arrow_buffer::{BooleanBuffer, NullBuffer};

/// Packed values come in groups of this many, and a shorter run is not worth a header.
const GROUP: usize = 8;
/// Readers size their buffers for the packed runs that other writers make.
const MOST_PACKED: usize = 63 * GROUP;

pub fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends the width that a dictionary of `entries` needs, then the codes.
pub fn encode_codes(codes: &[u32], entries: usize, out: &mut Vec<u8>) {
    let width = entries.max(2).next_power_of_two().ilog2() as usize;
    out.push(width as u8);
    let (mut written, mut at) = (0, 0);
    while let Some(group) = codes[at..].first_chunk::<GROUP>() {
        let code = group[0];
        if *group != [code; GROUP] {
            at += GROUP;
            continue;
        }
        pack(&codes[written..at], width, out);
        let length = GROUP + codes[at + GROUP..].iter().take_while(|&&next| next == code).count();
        repeat(code, length, width, out);
        at += length;
        written = at;
    }
    pack(&codes[written..], width, out);
}

/// Appends which of a flat column's rows have a value, after the size that this takes.
pub fn encode_presence(rows: usize, nulls: Option<&NullBuffer>, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        None => repeat(1, rows, 1, out),
        Some(nulls) if nulls.null_count() == rows => repeat(0, rows, 1, out),
        Some(nulls) => {
            for at in (0..rows).step_by(MOST_PACKED) {
                let length = MOST_PACKED.min(rows - at);
                varint((length.div_ceil(GROUP) as u64) << 1 | 1, out);
                pack_bits(&nulls.inner().slice(at, length), out);
            }
        }
    }
    let size = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&size.to_le_bytes());
}

/// Appends the bits, padded with zeros to whole bytes.
pub fn pack_bits(bits: &BooleanBuffer, out: &mut Vec<u8>) {
    let end = out.len() + bits.len().div_ceil(8);
    out.extend(bits.bit_chunks().iter_padded().flat_map(u64::to_le_bytes));
    out.truncate(end);
}

fn repeat(value: u32, length: usize, width: usize, out: &mut Vec<u8>) {
    varint((length as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// Only the last codes of a page may be short of a whole group.
fn pack(codes: &[u32], width: usize, out: &mut Vec<u8>) {
    for run in codes.chunks(MOST_PACKED) {
        let groups = run.len().div_ceil(GROUP);
        varint((groups as u64) << 1 | 1, out);
        let start = out.len();
        out.resize(start + groups * width + 2 * size_of::<u128>(), 0);
        let (whole, rest) = run.as_chunks::<GROUP>();
        let mut last = [0; GROUP];
        last[..rest.len()].copy_from_slice(rest);
        for (at, group) in whole.iter().enumerate() {
            pack_group(group, width, &mut out[start + at * width..]);
        }
        pack_group(&last, width, &mut out[start + whole.len() * width..]);
        out.truncate(start + groups * width);
    }
}

/// Writes `width` bytes, and may clear more. Codes are joined in pairs, so none waits for another.
#[inline(always)]
fn pack_group(codes: &[u32; GROUP], width: usize, out: &mut [u8]) {
    let two = |at: usize| u64::from(codes[at]) | u64::from(codes[at + 1]) << width;
    let mut put = |at: usize, bits: u128| out[at..][..16].copy_from_slice(&bits.to_le_bytes());
    if width <= 16 {
        let four = |at: usize| u128::from(two(at) | two(at + 2) << (2 * width));
        return put(0, four(0) | four(4) << (4 * width));
    }
    let four = |at: usize| u128::from(two(at)) | u128::from(two(at + 2)) << (2 * width);
    // With an odd width, the second four start in the middle of a byte.
    let (bytes, bits) = (width / 2, width % 2 * 4);
    put(0, four(0));
    put(bytes, four(0).unbounded_shr(8 * bytes as u32) | four(4) << bits);
}

#[cfg(test)]
mod tests {
    #[test]
    fn codes_of_any_width_are_packed_from_the_lowest_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (width, count) in (1..=32).flat_map(|width| [1, 8, 13, 504].map(|count| (width, count)))
        {
            let codes: Vec<_> = (0..count).map(|_| rng.u32(..) >> (32 - width)).collect();
            let groups = codes.len().div_ceil(8);
            let mut expected = vec![0; 1 + groups * width];
            expected[0] = (groups as u8) << 1 | 1;
            for bit in 0..count * width {
                expected[1 + bit / 8] |=
                    (codes[bit / width] >> (bit % width) & 1) as u8 * (1 << (bit % 8));
            }
            let mut found = Vec::new();
            super::pack(&codes, width, &mut found);
            assert_eq!(found, expected, "width {width}");
        }
    }
}
