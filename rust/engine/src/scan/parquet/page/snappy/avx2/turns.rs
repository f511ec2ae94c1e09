//! What each byte of a window would mean if a turn began there. A turn is a literal, which may have
//! no bytes, and then a copy.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use super::super::whole::{MOVE, SLACK};

/// Two windows' tables take a third of the first cache.
pub const WINDOW: usize = 1024;
/// The bytes that are worked out at once.
pub const PIECE: usize = 32;
/// Marks the length of a copy that is both longer and from farther back than one move.
pub const LONG: u8 = 0x80;
/// The length of a turn whose literal is too long to see past, or is followed by no usual copy.
pub const IRREGULAR: u8 = 0xff;

/// For each byte. Of an irregular turn only the literal is known, as its tag gives it.
#[repr(C, align(32))]
pub struct Turns {
    /// How far on the next turn begins.
    pub step: [u8; WINDOW],
    /// The literal's length, which in a regular turn is under `MOVE`.
    pub literal: [u8; WINDOW],
    /// The copy's length, from 1 to 64, and its mark.
    pub length: [u8; WINDOW],
    /// The copy's distance, which isn't zero.
    pub back: [u16; WINDOW],
}

impl Turns {
    /// At how many of the first bytes of `input` a turn may begin.
    pub fn count(input: &[u8]) -> usize {
        input.len().saturating_sub(SLACK).min(WINDOW)
    }

    /// Fills the tables for the start of `input`, from the piece at `from` on.
    #[target_feature(enable = "avx2")]
    pub fn work_out(turns: &mut MaybeUninit<Self>, input: &[u8], from: usize) {
        for at in (from / PIECE * PIECE..Self::count(input)).step_by(PIECE) {
            // SAFETY: as that asks.
            unsafe { Self::work_out_piece(turns, input, at) };
        }
    }

    /// # Safety
    ///
    /// The processor has AVX2, and `at` is a multiple of `PIECE` under the count of `input`.
    #[inline(always)]
    pub unsafe fn work_out_piece(turns: &mut MaybeUninit<Self>, input: &[u8], at: usize) {
        // SAFETY: the loads end within `SLACK` bytes of `at`. The stores are of one piece of each
        // table, which is aligned.
        unsafe {
            let all = |byte: u8| _mm256_set1_epi8(byte as i8);
            let (and, or, add) = (_mm256_and_si256, _mm256_or_si256, _mm256_add_epi8);
            let (equal, greater) = (_mm256_cmpeq_epi8, _mm256_cmpgt_epi8);
            let load = |by: usize| _mm256_loadu_si256(input.as_ptr().add(at + by).cast());
            let stated = |tag| add(and(_mm256_srli_epi16::<2>(tag), all(63)), all(1));

            let is_literal = equal(and(load(0), all(3)), all(0));
            let literal = and(stated(load(0)), is_literal);
            let skip = _mm256_sub_epi8(literal, is_literal);
            // A shuffle reaches 16 bytes, and gives zero for an index with its top bit set.
            let places = _mm_set_epi64x(0x0f0e_0d0c_0b0a_0908, 0x0706_0504_0302_0100);
            let place = add(_mm256_broadcastsi128_si256(places), skip);
            let (here, next) = (add(place, all(0x70)), _mm256_sub_epi8(place, all(16)));
            let after_literal = |by: usize| {
                or(_mm256_shuffle_epi8(load(by), here), _mm256_shuffle_epi8(load(by + 16), next))
            };

            let (tag, low) = (after_literal(0), after_literal(1));
            let kind = and(tag, all(3));
            let (has_one_byte, has_two) = (equal(kind, all(1)), equal(kind, all(2)));
            let short_length = add(and(_mm256_srli_epi16::<2>(tag), all(7)), all(4));
            let length = _mm256_blendv_epi8(stated(tag), short_length, has_one_byte);
            let short_high = and(_mm256_srli_epi16::<5>(tag), all(7));
            let high = _mm256_blendv_epi8(after_literal(2), short_high, has_one_byte);

            let is_near = equal(or(_mm256_subs_epu8(low, all(MOVE as u8)), high), all(0));
            let is_long = _mm256_andnot_si256(is_near, greater(length, all(MOVE as u8)));
            let has_no_copy = equal(and(or(has_one_byte, has_two), or(low, high)), all(0));
            let is_irregular = or(has_no_copy, greater(skip, all(MOVE as u8)));
            let length = or(or(length, and(is_long, all(LONG))), is_irregular);

            let turns = turns.as_mut_ptr();
            let store = |table: *mut [u8; WINDOW], piece| {
                _mm256_storeu_si256(table.cast::<u8>().add(at).cast(), piece);
            };
            store(&raw mut (*turns).step, add(add(skip, kind), all(1)));
            store(&raw mut (*turns).literal, literal);
            store(&raw mut (*turns).length, length);
            let back = (&raw mut (*turns).back).cast::<u16>().add(at).cast::<__m128i>();
            _mm256_storeu2_m128i(back.add(2), back, _mm256_unpacklo_epi8(low, high));
            _mm256_storeu2_m128i(back.add(3), back.add(1), _mm256_unpackhi_epi8(low, high));
        }
    }
}
