//! Writing the turns of one window.
//!
//! A load of bytes that several recent stores wrote waits until they reach the cache, which takes
//! longer than a whole turn. Sorted numbers and repeated ids are full of such near copies, so for
//! them the last `MOVE` bytes of output are kept in a register too.

use std::arch::asm;
use std::arch::x86_64::*;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ptr::{copy, copy_nonoverlapping};

use super::super::whole::{LONGEST, LONGEST_LITERAL, MOVE, SLACK};
use super::turns::{IRREGULAR, LONG, PIECE, Turns, WINDOW};

/// The index for which a shuffle gives zero.
const ZERO: u8 = 0x80;
/// The turns that are taken for each piece that is worked out.
const ROUND: usize = 4;
const TWO_MOVES: usize = 2 * MOVE;

/// For each distance, the shuffles of a copy's first two moves of source that make its output. The
/// last row is for any greater distance, whose second half has a source of its own.
static SPREADS: [[[u8; LONGEST]; 2]; TWO_MOVES + 2] = {
    let mut rows = [[[ZERO; LONGEST]; 2]; TWO_MOVES + 2];
    let mut at = LONGEST;
    while at < rows.len() * LONGEST {
        let (back, byte) = (at / LONGEST, at % LONGEST);
        let source = byte % if back > TWO_MOVES { TWO_MOVES } else { back };
        rows[back][source / MOVE][byte] = (source % MOVE) as u8;
        at += 1;
    }
    rows
};

/// How a copy is made of the last `MOVE` bytes of output.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Pattern {
    /// All ones if they are its source.
    is_near: [u8; MOVE],
    /// `MOVE` zeros, and then the shuffle that makes the output.
    shuffle: [u8; MOVE + LONGEST],
}

/// For each distance up to `MOVE`, and then for bytes that are taken as they are.
static PATTERNS: [Pattern; MOVE + 2] = {
    let mut rows = [Pattern { is_near: [0xff; MOVE], shuffle: [ZERO; MOVE + LONGEST] }; MOVE + 2];
    rows[MOVE + 1].is_near = [0; MOVE];
    let mut at = LONGEST;
    while at < rows.len() * LONGEST {
        let (back, byte) = (at / LONGEST, at % LONGEST);
        let period = if back > MOVE { MOVE } else { back };
        rows[back].shuffle[MOVE + byte] = (MOVE - period + byte % period) as u8;
        at += 1;
    }
    rows
};

/// From any place on, the shuffle that drops that many bytes.
static SLIDE: [u8; MOVE + LONGEST] = {
    let (mut slide, mut at) = ([ZERO; MOVE + LONGEST], 0);
    while at < MOVE {
        slide[at] = at as u8;
        at += 1;
    }
    slide
};

static ZEROS: [u8; MOVE] = [0; MOVE];

/// A place in a window, and in its output.
pub struct Follower<'a> {
    input: &'a [u8],
    read: usize,
    /// The block's first byte of output, and the next.
    first: *mut u8,
    to: *mut u8,
    /// Before this there is room for `SLACK` bytes for each turn of a round.
    last: *mut u8,
    pub near_copies: usize,
    /// The bytes of literals in irregular turns.
    pub literal_bytes: usize,
}

impl<'a> Follower<'a> {
    pub fn new(input: &'a [u8], read: usize, start: usize, end: usize, out: &mut Vec<u8>) -> Self {
        assert!(start <= out.len() && end <= out.capacity());
        let (length, output) = (out.len(), out.as_mut_ptr());
        let [first, to, last] =
            [start, length, end.saturating_sub(ROUND * SLACK)].map(|at| output.wrapping_add(at));
        Self { input, read, first, to, last, near_copies: 0, literal_bytes: 0 }
    }

    /// Lengthens the output that it was made with, and gives the place in the input.
    pub fn finish(self, out: &mut Vec<u8>) -> usize {
        // SAFETY: each element wrote the bytes that it was counted for.
        unsafe { out.set_len(self.to.offset_from_unsigned(out.as_ptr())) };
        self.read
    }

    /// Whether all of the window's turns were taken. If so, `next` has those of the next window:
    /// they are worked out between these, which mostly wait for their look-ups.
    ///
    /// # Safety
    ///
    /// `turns` was worked out from the input, and the output hasn't moved.
    #[inline(never)]
    #[target_feature(enable = "avx2")]
    pub unsafe fn window<const KEEPS: bool>(
        &mut self,
        turns: &MaybeUninit<Turns>,
        next: &mut MaybeUninit<Turns>,
    ) -> bool {
        assert!(!KEEPS || self.to.addr() - self.first.addr() >= MOVE);
        let mut it = Self { ..*self };
        let (count, later) = (Turns::count(it.input), it.input.get(WINDOW..).unwrap_or_default());
        let (mut worked, to_work) = (0, Turns::count(later));
        // SAFETY: each round begins before `last`, each turn under `count`, and each piece under
        // `to_work`.
        unsafe {
            let mut kept =
                _mm_loadu_si128(if KEEPS { it.to.sub(MOVE) } else { ZEROS.as_ptr() }.cast());
            let turns = turns.as_ptr();
            'turns: loop {
                if it.to >= it.last {
                    break;
                }
                if worked < to_work {
                    Turns::work_out_piece(next, later, worked);
                    worked += PIECE;
                }
                for _ in 0..ROUND {
                    if it.read >= count || !it.turn::<KEEPS>(turns, &mut kept) {
                        break 'turns;
                    }
                }
            }
        }
        *self = it;
        if self.read >= WINDOW {
            Turns::work_out(next, later, worked);
        }
        self.read >= WINDOW
    }

    /// Takes one turn if it can. With `KEEPS`, `kept` is the latest output before and after.
    #[inline(always)]
    unsafe fn turn<const KEEPS: bool>(&mut self, turns: *const Turns, kept: &mut __m128i) -> bool {
        // SAFETY: the input has more than `SLACK` bytes here and the output has room for as many,
        // of which a turn touches `MOVE + LONGEST` at most. A copy starts within the output so far,
        // and with `KEEPS` there is at least a move of that.
        unsafe {
            let entry = |table: *const [u8; WINDOW]| *table.cast::<u8>().add(self.read) as usize;
            // Volatile, so that the look-up for which the next turn waits is the first.
            let step = (&raw const (*turns).step).cast::<u8>().add(self.read).read_volatile();
            let literal = entry(&raw const (*turns).literal);
            let length = entry(&raw const (*turns).length);
            let back = usize::from(*(&raw const (*turns).back).cast::<u16>().add(self.read));
            let bytes = self.input.as_ptr().add(self.read + 1);
            let load = |bytes: *const u8| _mm_loadu_si128(bytes.cast());
            let head = load(bytes);
            _mm_storeu_si128(self.to.cast(), head);
            let to = self.to.add(literal);
            let from = to.wrapping_sub(back);
            let is_sound = from.addr() as isize >= self.first.addr() as isize;

            if length >= usize::from(LONG) || !KEEPS && back <= MOVE || !is_sound {
                cold();
                if length == usize::from(IRREGULAR) {
                    if !(1..=LONGEST_LITERAL).contains(&literal) {
                        return false;
                    }
                    copy_nonoverlapping(bytes, self.to, LONGEST);
                    (self.read, self.to) = (self.read + 1 + literal, to);
                    self.literal_bytes += literal;
                } else {
                    if !is_sound {
                        return false;
                    }
                    any_copy(to, back);
                    self.read += usize::from(step);
                    self.to = to.add(length & usize::from(!LONG));
                    self.near_copies += usize::from(back <= MOVE);
                }
                if KEEPS {
                    *kept = load(self.to.sub(MOVE));
                }
                return true;
            }

            if KEEPS {
                let pattern = &PATTERNS[back.min(MOVE + 1)];
                // The latest output, once `count` bytes that `pattern` makes of `source` follow.
                let followed = |latest, source, pattern: &Pattern, count: usize| {
                    let older = _mm_shuffle_epi8(latest, load(SLIDE.as_ptr().add(count)));
                    let newer = _mm_shuffle_epi8(source, load(pattern.shuffle.as_ptr().add(count)));
                    _mm_or_si128(older, newer)
                };
                let latest = followed(*kept, head, &PATTERNS[MOVE + 1], literal);
                let far = load(select_unpredictable(back > MOVE, from, ZEROS.as_ptr()));
                let near = _mm_and_si128(latest, load(pattern.is_near.as_ptr()));
                let source = _mm_or_si128(near, far);
                *kept = followed(latest, source, pattern, length);
                let source = _mm256_broadcastsi128_si256(source);
                for half in [0, TWO_MOVES] {
                    let shuffle =
                        _mm256_loadu_si256(pattern.shuffle[MOVE + half..].as_ptr().cast());
                    _mm256_storeu_si256(to.add(half).cast(), _mm256_shuffle_epi8(source, shuffle));
                }
            } else {
                copy(from, to, MOVE);
            }
            (self.read, self.to) = (self.read + usize::from(step), to.add(length));
            true
        }
    }
}

/// Tells the compiler to keep a branch out of the way.
#[cold]
fn cold() {}

/// Writes the longest copy from `back` before `to`, whether or not it overlaps its own output.
///
/// # Safety
///
/// The `back` bytes before `to` are written, they are at least one, and `LONGEST` more fit.
#[inline(always)]
unsafe fn any_copy(to: *mut u8, back: usize) {
    let spread = &SPREADS[back.min(TWO_MOVES + 1)];
    for half in [0, TWO_MOVES] {
        // SAFETY: all lies between `to - back` and `to + LONGEST`.
        unsafe {
            let from = to.sub(back).add(select_unpredictable(back > TWO_MOVES, half, 0));
            let [first, second] = two_moves(from);
            let part = |source, shuffle: &[u8; LONGEST]| {
                _mm256_shuffle_epi8(source, _mm256_loadu_si256(shuffle[half..].as_ptr().cast()))
            };
            let both = _mm256_or_si256(part(first, &spread[0]), part(second, &spread[1]));
            _mm256_storeu_si256(to.add(half).cast(), both);
        }
    }
}

/// Two moves of bytes, each in both halves of a vector. Some may never have been written, so only
/// assembly may load them.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn two_moves(from: *const u8) -> [__m256i; 2] {
    let (first, second);
    // SAFETY: the caller has room for that many bytes at `from`, and nothing is written.
    unsafe {
        asm!(
            "vbroadcasti128 {first}, [{from}]",
            "vbroadcasti128 {second}, [{from} + 16]",
            first = out(ymm_reg) first,
            second = out(ymm_reg) second,
            from = in(reg) from,
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    [first, second]
}
