//! Snappy's format, written quickly for plain values.
//!
//! Snappy searches at every byte. In ids and numbers it finds little but how each begins like an
//! earlier one, so here each record is one copy, from the last with the same first bytes, and one
//! literal, with no branch between the cases.
//!
//! ```text
//! plain    [12 0 0 0]00A41F07C2B9 [12 0 0 0]00A41F9D03E5
//! snappy   literal of 16 bytes    copy of 10 from 16 back, literal "9D03E5"
//! ```

use std::hint::select_unpredictable as select;
use std::mem::replace;

use super::elements::{self, CopyForm, FARTHEST_COPY, LONGEST_COPY};
use crate::base::vectorised;

pub const WORD: usize = 8;
pub const LENGTH_BYTES: usize = 4;
/// The most bytes of a byte array that are compared, length included.
const WINDOW: usize = 32;
/// The records that are looked up before any of them is written.
const BATCH: usize = 256;
const SLOT_BITS: u32 = 13;
/// The byte arrays from which the length of a key is chosen.
const SAMPLE_ARRAYS: usize = 256;

const MIX: u64 = 0x9E37_79B9_7F4A_7C15;

/// How a page is cut up.
#[derive(Clone, Copy)]
pub enum Records {
    /// Every eight bytes. They needn't be values: a number's high bytes, which vary least, are
    /// best taken with the low bytes of the next.
    Words,
    /// Byte arrays, each after its length.
    Arrays {
        /// How many bytes they are looked up by, from 4 to 16.
        key_bytes: usize,
        /// Whether one copy may cover several.
        has_runs: bool,
    },
}

impl Records {
    /// For byte arrays like those that `plain` starts with. Their key is the longest that will
    /// mostly be found within a copy's reach, to judge by how often it recurs in a sample.
    pub fn arrays(plain: &[u8]) -> Self {
        let (mut heads, mut at, mut repeats) = (Vec::with_capacity(SAMPLE_ARRAYS), 0, 0);
        while heads.len() + repeats < SAMPLE_ARRAYS
            && let Some(&head) = plain.get(at..).and_then(<[u8]>::first_chunk::<16>)
        {
            let size = array_size(&head);
            let head =
                u128::from_be_bytes(head) & !u128::MAX.unbounded_shr(8 * size.min(16) as u32);
            if heads.last() == Some(&head) {
                repeats += 1
            } else {
                heads.push(head)
            }
            at += size;
        }
        let shared_by_neighbours = |heads: &[u128]| {
            let shared = heads.windows(2).map(|two| (two[0] ^ two[1]).leading_zeros() as usize / 8);
            Vec::from_iter(shared)
        };
        let as_written: usize = shared_by_neighbours(&heads).iter().sum();
        heads.sort_unstable();
        heads.dedup();
        let mut shared = shared_by_neighbours(&heads);
        // Of values that are nearly sorted, none is more alike than the one before.
        let is_sorted = 20 * as_written >= 19 * shared.iter().sum::<usize>();
        let pairs = (2 * shared.len() * at / FARTHEST_COPY).min(shared.len() / 2);
        let key_bytes = match is_sorted {
            true => 0,
            false => *shared.select_nth_unstable_by(pairs, |a, b| b.cmp(a)).1,
        };
        Self::Arrays {
            key_bytes: key_bytes.max(LENGTH_BYTES),
            has_runs: repeats > SAMPLE_ARRAYS / 32,
        }
    }

    /// The room that [`Self::compress`] needs: the shortest record may gain a byte.
    pub fn room(size: usize) -> usize {
        size + size / LENGTH_BYTES + 4 * WINDOW
    }

    /// Compresses `body`, whose records begin at `start` and may be cut short, and gives the size.
    pub fn compress(self, body: &[u8], start: usize, out: &mut [u8]) -> usize {
        let word = |head: &[u8; WINDOW], at: usize| u64::from_le_bytes(head.as_chunks().0[at]);
        let Self::Arrays { key_bytes, has_runs } = self else {
            return compress::<WORD, false>(body, start, out, |_| WORD, |head| word(head, 0) << 32);
        };
        let mask = u128::MAX >> (128 - 8 * key_bytes);
        let key = |head: &[u8; WINDOW]| {
            word(head, 0) & mask as u64 ^ (word(head, 1) & (mask >> 64) as u64).wrapping_mul(MIX)
        };
        match has_runs {
            true => compress::<WINDOW, true>(body, start, out, array_size, key),
            false => compress::<WINDOW, false>(body, start, out, array_size, key),
        }
    }
}

#[inline(always)]
fn array_size(head: &[u8]) -> usize {
    LENGTH_BYTES + u32::from_le_bytes([head[0], head[1], head[2], head[3]]) as usize
}

/// How many bytes the two begin with that are the same.
#[inline(always)]
fn shared<const N: usize>(a: &[u8; N], b: &[u8; N]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if N == WINDOW {
        use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};
        // SAFETY: every x86-64 has these instructions, and each load is of half a window.
        let same = |at: usize| unsafe {
            let load = |bytes: &[u8; N]| _mm_loadu_si128(bytes[at..].as_ptr().cast());
            _mm_movemask_epi8(_mm_cmpeq_epi8(load(a), load(b))) as u64
        };
        return (same(0) | same(16) << 16).trailing_ones() as usize;
    }
    let words = a.as_chunks().0.iter().zip(b.as_chunks().0).rev();
    words.fold(0, |later, (&a, &b)| {
        let differ = u64::from_le_bytes(a) ^ u64::from_le_bytes(b);
        differ.trailing_zeros() as usize / 8 + select(differ == 0, later, 0)
    })
}

/// `N` bytes of each record are compared. Its `size` is at least that of a short copy.
fn compress<const N: usize, const JOINS: bool>(
    body: &[u8],
    start: usize,
    out: &mut [u8],
    size: impl Fn(&[u8]) -> usize,
    key: impl Fn(&[u8; WINDOW]) -> u64,
) -> usize {
    // A record is taken only if it ends by here, so that reads may run past it.
    let last = body.len().saturating_sub(WINDOW);
    let first_size = body[start..].first_chunk::<WINDOW>().map_or(0, |head| size(head));
    let mut at = body.len().min(start + first_size);
    let mut end = elements::literal(&body[..at], elements::start(body.len(), out), out);
    // The low bits of where each key was last seen. A stale one only fails to match.
    let mut seen = [start as u16; 1 << SLOT_BITS];
    let (mut backs, mut count) = ([0; BATCH], BATCH);
    let mut open = OpenCopy::default();
    while count == BATCH {
        // In one loop, each look-up would wait to learn where the record before it was written.
        let mut ahead = at;
        count = 0;
        while count < BATCH && ahead < last {
            // SAFETY: a window is left.
            let head = unsafe { &*body.as_ptr().add(ahead).cast::<[u8; WINDOW]>() };
            let slot = &mut seen[(key(head).wrapping_mul(MIX) >> (64 - SLOT_BITS)) as usize];
            backs[count] = (ahead as u16).wrapping_sub(replace(slot, ahead as u16)).max(1);
            (count, ahead) = (count + 1, ahead + size(head));
        }
        count -= usize::from(ahead > last && count > 0);
        let backs = &backs[..count];
        // SAFETY: these records end by `last`, and each distance leads no farther than to `start`.
        (at, end) = vectorised(
            #[inline(always)]
            || unsafe { write::<N, JOINS>(body, at, backs, &size, &mut open, out, end) },
        );
    }
    elements::literal(&body[at..], end, out)
}

/// The last copy, which the next may lengthen if it is from as far back.
#[derive(Clone, Copy, Default)]
struct OpenCopy {
    /// Zero if a literal has followed.
    back: usize,
    length: usize,
    place: usize,
}

/// Writes a record from `at` on for each distance, and gives the new `at` and `end`.
///
/// # Safety
///
/// `body` goes on for `N` bytes after the records, and no distance leads to before its start.
#[inline(always)]
unsafe fn write<const N: usize, const JOINS: bool>(
    body: &[u8],
    at: usize,
    backs: &[u16],
    size: impl Fn(&[u8]) -> usize,
    last_copy: &mut OpenCopy,
    out: &mut [u8],
    mut end: usize,
) -> (usize, usize) {
    let (mut open, last_end) = (*last_copy, out.len().saturating_sub(2 * WINDOW));
    // SAFETY: reads start within a record or before it, and are of `N` bytes. Writes start at
    // `end` or before it, and cover a copy, a tag and `N` bytes.
    unsafe {
        let mut record = body.as_ptr().add(at);
        for &back in backs {
            assert!(end < last_end);
            let (back, head) = (usize::from(back), &*record.cast::<[u8; N]>());
            let size = size(head);
            let length = shared(head, &*record.sub(back).cast());
            let length = if N == WORD { length } else { length.min(size) };
            let joins = JOINS
                && select(back == open.back, open.length + length, usize::MAX) <= LONGEST_COPY;
            let (place, whole) = select(joins, (open.place, open.length + length), (end, length));
            let form = CopyForm::of(whole, back);
            out.as_mut_ptr().add(place).cast::<[u8; 4]>().write(form.bytes(back));
            end = place + usize::from(form.size);

            let copied = length & usize::from(form.kept);
            let (literal, rest) = (record.add(copied), size - copied);
            open = OpenCopy { back: select(rest == 0, back, 0), length: whole, place };
            if rest <= N {
                let to = out.as_mut_ptr().add(end);
                to.write(elements::short_literal(rest));
                to.add(1).copy_from_nonoverlapping(literal, N);
                end += rest + usize::from(rest > 0);
            } else {
                end = elements::literal(std::slice::from_raw_parts(literal, rest), end, out);
            }
            record = record.add(size);
        }
        *last_copy = open;
        (record.offset_from_unsigned(body.as_ptr()), end)
    }
}
