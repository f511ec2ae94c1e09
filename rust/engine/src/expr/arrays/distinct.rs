//! Finding an array's distinct values quickly, if it has few.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;

use crate::types::raw_values;

/// A smaller batch isn't worth a table.
const LEAST_ROWS: usize = 8;
/// The most distinct values that are looked for. Their table stays in the nearest caches.
const MOST_VALUES: usize = 1 << 13;
/// After this many distinct values, a batch that has had few repeats is given up on.
const TRIAL: usize = 1024;
const SCATTER: u64 = 0x9E37_79B9_7F4A_7C15;

/// An array as its distinct values, a missing one among them.
pub struct Repeats {
    /// A row that holds each.
    pub firsts: Vec<u32>,
    /// For each row, its value's place in `firsts`.
    pub codes: Vec<u32>,
}

impl Repeats {
    /// `None` if too few values repeat. Equal views are equal text. Equal text that is too long
    /// for a view may have several, unless it was read from a dictionary.
    pub fn of(array: &ArrayRef) -> Option<Self> {
        if array.len() < LEAST_ROWS || array.null_count() == array.len() {
            return None;
        }
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(text) = array.as_string_view_opt() {
            let tail = |view: u128| ((view >> 64) as u64).wrapping_mul(SCATTER).rotate_left(32);
            return Self::find(text.views(), nulls, |view| view as u64 ^ tail(view));
        }
        match array.data_type().primitive_width()? {
            4 => Self::find(&raw_values::<u32>(array), nulls, u64::from),
            8 => Self::find(&raw_values::<u64>(array), nulls, |x| x ^ x >> 32),
            _ => None,
        }
    }

    fn find<K: Copy + Eq>(
        keys: &[K],
        nulls: Option<&NullBuffer>,
        fold: impl Fn(K) -> u64,
    ) -> Option<Self> {
        let first = nulls.map_or(Some(0), |nulls| nulls.valid_indices().next())?;
        let most = MOST_VALUES.min(keys.len() / 2);
        let slots = vec![0; 4 * most.next_power_of_two()];
        let mut table =
            CodeTable { slots, keys: vec![keys[first]], firsts: vec![first as u32], most };
        let mut codes = vec![0; keys.len()];
        let Some(nulls) = nulls else {
            table.encode(keys, 0..keys.len(), &mut codes, &fold)?;
            return Some(Self { firsts: table.firsts, codes });
        };
        for (start, end) in nulls.valid_slices() {
            table.encode(keys, start..end, &mut codes, &fold)?;
        }
        let (missing, mut firsts) = (!nulls.inner(), table.firsts);
        missing.set_indices().for_each(|row| codes[row] = firsts.len() as u32);
        firsts.push(missing.set_indices().next()? as u32);
        Some(Self { firsts, codes })
    }
}

/// A hash table from values to their codes, so sparse that most are in the first slot tried.
///
/// The first value has the code 0 and no slot. An empty slot holds 0 too, and so needs no test of
/// its own: its key is compared like any other.
struct CodeTable<K> {
    slots: Vec<u16>,
    keys: Vec<K>,
    firsts: Vec<u32>,
    most: usize,
}

impl<K: Copy + Eq> CodeTable<K> {
    fn encode(
        &mut self,
        keys: &[K],
        rows: Range<usize>,
        codes: &mut [u32],
        fold: &impl Fn(K) -> u64,
    ) -> Option<()> {
        let shift = u64::BITS - self.slots.len().trailing_zeros();
        let pairs = keys[rows.clone()].iter().zip(&mut codes[rows.clone()]);
        for (at, (&key, code)) in pairs.enumerate() {
            let slot = (fold(key).wrapping_mul(SCATTER) >> shift) as usize;
            let guess = self.slots[slot];
            let is_right = self.keys[usize::from(guess)] == key;
            *code = if is_right { guess } else { self.probe(key, slot, rows.start + at)? }.into();
        }
        Some(())
    }

    #[cold]
    fn probe(&mut self, key: K, mut slot: usize, row: usize) -> Option<u16> {
        if self.keys[0] == key {
            return Some(0);
        }
        while self.slots[slot] != 0 {
            if self.keys[usize::from(self.slots[slot])] == key {
                return Some(self.slots[slot]);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        let count = self.keys.len();
        if count >= self.most || (count >= TRIAL && count > row - row / 16) {
            return None;
        }
        self.slots[slot] = count as u16;
        self.keys.push(key);
        self.firsts.push(row as u32);
        Some(count as u16)
    }
}
