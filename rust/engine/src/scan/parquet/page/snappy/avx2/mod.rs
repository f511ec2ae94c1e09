//! Snappy's short elements with AVX2, a window of input at a time.
//!
//! A plain loop waits for each tag to learn where the next one is. Here [`Turns`] works out, 32
//! bytes at once, what would follow from a tag at any byte, and [`Follower`] goes from turn to turn
//! by one look-up each. Ids, numbers and text take 0.55 to 0.7 of the plain loop's time.

mod follow;
mod turns;

use std::mem::{MaybeUninit, swap};

use follow::Follower;
use turns::{Turns, WINDOW};

use super::whole::{MOVE, SLACK};

/// With more near copies in a window than this, it pays to keep the last output in a register.
const MANY_NEAR: usize = WINDOW / 40;
// That many copies fill the register.
const _: () = assert!(MANY_NEAR >= MOVE);
/// It is then kept for this many windows, in which near copies aren't counted.
const KEPT_WINDOWS: usize = 15;

/// Appends elements until one is unsound or a long literal, the input is mostly literals, or an end
/// is near. The block's output starts at `start`, and `out` has room up to `end`.
#[target_feature(enable = "avx2")]
pub fn short_elements(block: &mut &[u8], start: usize, end: usize, out: &mut Vec<u8>) {
    let (mut first, mut second) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (mut turns, mut next_turns) = (&mut first, &mut second);
    let mut input = *block;
    Turns::work_out(turns, input, 0);
    let (mut read, mut kept_windows) = (0, 0);
    while input.len() > SLACK {
        let mut follower = Follower::new(input, read, start, end, out);
        // SAFETY: `turns` was worked out from `input`, above or with the window before.
        let is_whole = unsafe {
            match kept_windows > 0 {
                true => follower.window::<true>(turns, next_turns),
                false => follower.window::<false>(turns, next_turns),
            }
        };
        let Follower { near_copies, literal_bytes, .. } = follower;
        read = follower.finish(out);
        if !is_whole || literal_bytes > WINDOW / 2 {
            break;
        }
        kept_windows = match kept_windows {
            0 if near_copies > MANY_NEAR => KEPT_WINDOWS,
            left => left.saturating_sub(1),
        };
        (input, read) = (&input[WINDOW..], read - WINDOW);
        swap(&mut turns, &mut next_turns);
    }
    *block = &input[read..];
}
