//! Snappy's elements, written into room that is already there.

use super::super::hybrid::varint;

const SHORTEST_COPY: usize = 4;
pub const LONGEST_COPY: usize = 64;
pub const FARTHEST_COPY: usize = u16::MAX as usize;

/// Starts a block that holds `size` bytes. Like the others here, gives the new end of `out`.
pub fn start(size: usize, out: &mut [u8]) -> usize {
    let mut header = Vec::new();
    varint(size as u64, &mut header);
    put(&header, 0, out)
}

fn put(bytes: &[u8], end: usize, out: &mut [u8]) -> usize {
    out[end..][..bytes.len()].copy_from_slice(bytes);
    end + bytes.len()
}

/// The tag of a literal of up to 60 bytes.
#[inline(always)]
pub fn short_literal(length: usize) -> u8 {
    (length as u8).wrapping_sub(1) << 2
}

#[inline(never)]
pub fn literal(bytes: &[u8], end: usize, out: &mut [u8]) -> usize {
    let end = match (bytes.len() as u32).checked_sub(1) {
        None => end,
        Some(..60) => put(&[short_literal(bytes.len())], end, out),
        Some(stated) => {
            let width = stated.ilog2() as usize / 8 + 1;
            let end = put(&[(59 + width as u8) << 2], end, out);
            put(&stated.to_le_bytes()[..width], end, out)
        }
    };
    put(bytes, end, out)
}

/// How a copy of some length is written.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub struct CopyForm {
    tag: u8,
    /// The bits of the tag that hold the top of the distance.
    distance_bits: u8,
    /// Its bytes, which are none if it is too short to be worth any.
    pub size: u8,
    /// All ones if it has bytes.
    pub kept: u8,
}

impl CopyForm {
    /// `length` is at most `LONGEST_COPY`.
    #[inline(always)]
    pub fn of(length: usize, back: usize) -> &'static Self {
        const NONE: CopyForm = CopyForm { tag: 0, distance_bits: 0, size: 0, kept: 0 };
        static FORMS: [[CopyForm; 2]; 256] = {
            let (mut forms, mut length) = ([[NONE; 2]; 256], SHORTEST_COPY as u8);
            while length <= LONGEST_COPY as u8 {
                let far = CopyForm { tag: (length - 1) << 2 | 2, size: 3, kept: 0xff, ..NONE };
                let near =
                    CopyForm { tag: (length - 4) << 2 | 1, distance_bits: 0xe0, size: 2, ..far };
                forms[length as usize] = [far, if length < 12 { near } else { far }];
                length += 1;
            }
            forms
        };
        &FORMS[usize::from(length as u8)][usize::from(back < 2048)]
    }

    /// Only the first `size` count.
    #[inline(always)]
    pub fn bytes(&self, back: usize) -> [u8; 4] {
        let tag = self.tag | (back >> 3) as u8 & self.distance_bits;
        ((back as u32) << 8 | u32::from(tag)).to_le_bytes()
    }
}
