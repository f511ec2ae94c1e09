//! A hash table that numbers distinct keys in the order that they are first seen.
//!
//! A key is packed into a few 64-bit words, and a run of equal keys is looked up once. A look-up
//! in a large table waits for memory twice, so each step is taken for many keys in a short loop,
//! where those waits overlap.

use std::hash::BuildHasher;

use arrow_buffer::ScalarBuffer;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::adjacent::{Bits, run_starts, spread};
use super::column::{KeyColumn, KeyValues, Keys};
use super::radix::by_number;
use crate::base::prefetch;
use crate::types::is_inline;

/// The number of a key that isn't there.
pub const ABSENT: u32 = u32::MAX;
/// The keys of one step, whose places all stay in the cache until the next.
const STEP: usize = 512;
/// A table of up to this many slots is in the cache, and is kept emptier to spare collisions.
const CACHED_SLOTS: usize = 1 << 15;
/// Text up to this long is its own two words, with its length in the low byte of the first.
pub(super) const PACKED: usize = 15;
const LONG: u64 = 0xFE;
const MISSING: u64 = 0xFF;

/// Gives the usual widths of a key loops of their own.
macro_rules! for_width {
    ($width:ident, $work:expr) => {
        for_width!($width, $work, 1 2 3 4)
    };
    ($width:ident, $work:expr, $($usual:literal)*) => {
        match $width {
            $($usual => {
                let $width = $usual;
                $work
            })*
            _ => $work,
        }
    };
}

/// Numbers for text that is too long to pack.
#[derive(Debug, Default)]
pub(super) struct LongValues {
    /// Each value's hash is kept, so that the table grows without reading the values.
    table: HashTable<Slot>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl LongValues {
    fn value<'a>(bytes: &'a [u8], ends: &[usize], number: usize) -> &'a [u8] {
        &bytes[number.checked_sub(1).map_or(0, |before| ends[before])..ends[number]]
    }

    fn digest(value: &[u8]) -> u32 {
        FixedState::default().hash_one(value) as u32
    }

    /// The table reads both ends of a hash.
    fn widened(digest: u32) -> u64 {
        u64::from(digest).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }

    fn find(&self, value: &[u8]) -> Option<usize> {
        let (Self { table, bytes, ends }, digest) = (self, Self::digest(value));
        let is_it = |it: &Slot| it.0 == digest && Self::value(bytes, ends, it.1 as usize) == value;
        table.find(Self::widened(digest), is_it).map(|it| it.1 as usize)
    }

    pub fn insert(&mut self, value: &[u8]) -> usize {
        let (Self { table, bytes, ends }, digest) = (self, Self::digest(value));
        let is_it = |it: &Slot| it.0 == digest && Self::value(bytes, ends, it.1 as usize) == value;
        let entry = table.entry(Self::widened(digest), is_it, |it| Self::widened(it.0));
        let number = entry.or_insert(Slot(digest, ends.len() as u32)).get().1 as usize;
        if number == ends.len() {
            bytes.extend_from_slice(value);
            ends.push(bytes.len());
        }
        number
    }
}

/// The words of the keys that start a run, one key after the other.
struct Packed {
    words: ScalarBuffer<u64>,
    width: usize,
    /// The row of each key, as a list and as a set, unless they are all the rows.
    starts: Option<(Vec<u32>, Bits)>,
}

/// Whether a few rows, from all over the batch, show that finding its runs may pay.
fn may_have_runs(keys: &Keys) -> bool {
    const TRIED: usize = 24;
    let pairs = keys.rows.saturating_sub(1);
    let rows = (0..TRIED.min(pairs)).map(|at| (at * (pairs / TRIED) + at * at) % pairs);
    rows.filter(|&row| keys.compare(row, keys, row + 1).is_eq()).count() >= TRIED / 8
}

fn words_for(column: &KeyColumn) -> usize {
    if matches!(column.values, KeyValues::Narrow(_)) { 1 } else { 2 }
}

/// How many words each key has.
pub(super) fn width_of(keys: &Keys) -> usize {
    keys.columns.iter().map(words_for).sum::<usize>().max(1)
}

/// The words of the keys in these rows.
pub(super) fn pack(
    keys: &Keys,
    rows: impl ExactSizeIterator<Item = usize> + Clone,
    width: usize,
    mut number_of_long: impl FnMut(&[u8]) -> usize,
) -> Vec<u64> {
    let (mut words, mut at) = (vec![0; rows.len() * width], 0);
    for column in &keys.columns {
        let places = words.chunks_exact_mut(width).zip(rows.clone());
        match &column.values {
            KeyValues::Narrow(values) => {
                let values = &values[..];
                places.for_each(|(key, row)| key[at] = u64::from(values[row] as u32) << 8);
            }
            KeyValues::Wide(values) => {
                let values = &values[..];
                places.for_each(|(key, row)| key[at + 1] = values[row] as u64);
            }
            KeyValues::Bytes(values) => {
                let views = &values.views()[..];
                places.for_each(|(key, row)| {
                    let view = views[row];
                    (key[at], key[at + 1]) = match view {
                        _ if is_inline(view) => (view as u64, (view >> 64) as u64),
                        _ if column.is_missing(row) => (0, 0),
                        _ => pack_text(values.value(row), &mut number_of_long),
                    };
                });
            }
        }
        if column.nulls.is_some() {
            let keys = words.chunks_exact_mut(width).zip(rows.clone());
            for (key, _) in keys.filter(|(_, row)| column.is_missing(*row)) {
                key[at..at + words_for(column)].fill(MISSING);
            }
        }
        at += words_for(column);
    }
    words
}

impl Packed {
    fn new(keys: &Keys, number_of_long: impl FnMut(&[u8]) -> usize) -> Self {
        let starts = may_have_runs(keys).then(|| run_starts(&keys.columns, keys.rows));
        let starts = starts.filter(|starts| 4 * starts.count() < 3 * keys.rows);
        let starts = starts.map(|starts| (starts.to_rows(), starts));
        let width = width_of(keys);
        let words = match (&starts, &keys.columns[..]) {
            (Some((rows, _)), _) => {
                pack(keys, rows.iter().map(|&row| row as usize), width, number_of_long).into()
            }
            (None, [KeyColumn { values: KeyValues::Bytes(text), nulls: None, .. }])
                if cfg!(target_endian = "little") && text.data_buffers().is_empty() =>
            {
                text.views().inner().clone().into()
            }
            (None, _) => pack(keys, 0..keys.rows, width, number_of_long).into(),
        };
        Self { words, width, starts }
    }

    fn count(&self) -> usize {
        self.words.len() / self.width
    }

    /// Gives each row the number of its run's key.
    fn spread(&self, numbers: Vec<u32>, rows: usize) -> Vec<u32> {
        match &self.starts {
            Some((_, starts)) => spread(&numbers, starts, rows),
            None => numbers,
        }
    }
}

/// Text that is too long for a view. Its two ends overlap, which leaves room for its length.
#[inline(always)]
fn pack_text(text: &[u8], number_of_long: &mut impl FnMut(&[u8]) -> usize) -> (u64, u64) {
    match (text.first_chunk(), text.last_chunk()) {
        (Some(&start), Some(&end)) if text.len() <= PACKED => {
            (u64::from_le_bytes(end) & !0xFF | text.len() as u64, u64::from_le_bytes(start))
        }
        _ => (LONG, number_of_long(text) as u64),
    }
}

#[inline(always)]
pub(super) fn hash(key: &[u64]) -> u32 {
    let mix = |state: u64, &word: &u64| {
        let product = u128::from(state ^ word) * 0x9E37_79B9_7F4A_7C15;
        product as u64 ^ (product >> 64) as u64
    };
    let state = key.iter().fold(0x243F_6A88_85A3_08D3, mix);
    (state.wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as u32
}

/// Deals rows into so many shares by their keys: the rows of each share in turn, and where each
/// share ends. A table places a key by the other end of its hash, so a share still fills it evenly.
pub fn shares_of(keys: &Keys, shares: usize) -> (Vec<u32>, Vec<usize>) {
    let packed = Packed::new(keys, |value| FixedState::default().hash_one(value) as usize);
    let share = |key| ((u64::from(hash(key)) * shares as u64) >> 32) as u32;
    let dealt =
        packed.spread(packed.words.chunks_exact(packed.width).map(share).collect(), keys.rows);
    let (order, edges) = by_number(0..keys.rows as u32, &dealt, shares);
    (order, edges[1..].iter().map(|&end| end as usize).collect())
}

/// A key's hash, and its number.
#[derive(Clone, Copy, Debug)]
#[repr(align(8))]
pub(super) struct Slot(pub u32, pub u32);

const EMPTY: Slot = Slot(0, ABSENT);

/// How far the search for each key of a step has come.
struct StepSearch {
    digests: [u32; STEP],
    /// The slot that was tried last.
    places: [u32; STEP],
    /// The keys that have more to do.
    listed: [u16; STEP],
}

const NEW_SEARCH: StepSearch =
    StepSearch { digests: [0; STEP], places: [0; STEP], listed: [0; STEP] };

/// Numbers for keys.
#[derive(Debug)]
pub struct KeyIndex {
    /// A power of two of them. A key is in the first that is free from the one that its hash names.
    pub(super) slots: Vec<Slot>,
    /// The words of each key, in the order of their numbers.
    pub(super) words: Vec<u64>,
    pub(super) count: usize,
    pub(super) long: LongValues,
}

impl Default for KeyIndex {
    fn default() -> Self {
        Self { slots: vec![EMPTY; 16], words: Vec::new(), count: 0, long: LongValues::default() }
    }
}

impl KeyIndex {
    /// The number of distinct keys.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Forgets the keys, and keeps the room.
    pub fn clear(&mut self) {
        self.slots.fill(EMPTY);
        self.words.clear();
        (self.count, self.long) = (0, LongValues::default());
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        let LongValues { table, bytes, ends } = &self.long;
        let words = self.slots.len() + self.words.capacity() + table.capacity() + ends.capacity();
        8 * words + bytes.capacity()
    }

    /// The number of each row's key, and the rows whose keys were new.
    pub fn insert(&mut self, keys: &Keys) -> (Vec<u32>, Vec<u32>) {
        let packed = Packed::new(keys, |value| self.long.insert(value));
        let (mut numbers, mut new_rows) = (vec![0; packed.count()], Vec::new());
        let steps = packed.words.chunks(STEP * packed.width).zip((0..).step_by(STEP));
        let (width, mut search) = (packed.width, NEW_SEARCH);
        for ((words, first), numbers) in steps.zip(numbers.chunks_mut(STEP)) {
            if self.slots.len() <= CACHED_SLOTS {
                let new = |at| new_rows.push(first + at as u32);
                for_width!(width, self.insert_cached(words, width, numbers, new));
                continue;
            }
            self.find_step(words, width, numbers, &mut search);
            let (mut absent, size) = (0, self.slots.len());
            for (at, &number) in numbers.iter().enumerate() {
                search.listed[absent % STEP] = at as u16;
                absent += usize::from(number == ABSENT);
            }
            for at in search.listed[..absent].iter().map(|&at| usize::from(at)) {
                let (key, mut place) = (&words[at * width..][..width], search.places[at] as usize);
                // A key earlier in the step may have taken the slot, or made the table grow.
                if self.slots[place].1 != ABSENT || self.slots.len() != size {
                    place = self.place_of(key, search.digests[at]);
                }
                numbers[at] = self.slots[place].1.min(self.count as u32);
                if numbers[at] == self.count as u32 {
                    self.add(key, search.digests[at], place);
                    new_rows.push(first + at as u32);
                }
            }
        }
        if let Some((rows, _)) = &packed.starts {
            new_rows.iter_mut().for_each(|at| *at = rows[*at as usize]);
        }
        (packed.spread(numbers, keys.rows), new_rows)
    }

    #[inline(always)]
    fn add(&mut self, key: &[u64], digest: u32, place: usize) {
        self.slots[place] = Slot(digest, self.count as u32);
        key.iter().for_each(|&word| self.words.push(word));
        self.count += 1;
        self.make_room();
    }

    /// Where the waits for memory are short, it is quicker to finish each key before the next.
    #[inline(always)]
    fn insert_cached(
        &mut self,
        words: &[u64],
        width: usize,
        numbers: &mut [u32],
        mut new: impl FnMut(usize),
    ) {
        let mut digests = [0; STEP];
        for (digest, key) in digests.iter_mut().zip(words.chunks_exact(width)) {
            *digest = hash(key);
            prefetch(&self.slots, *digest as usize & (self.slots.len() - 1));
        }
        let keys = words.chunks_exact(width).zip(digests);
        for (at, (number, (key, digest))) in numbers.iter_mut().zip(keys).enumerate() {
            let place = self.place_of(key, digest);
            *number = self.slots[place].1;
            if *number == ABSENT {
                *number = self.count as u32;
                self.add(key, digest, place);
                new(at);
            }
        }
    }

    /// The number of each row's key, or [`ABSENT`]. NA matches NA.
    pub fn find(&self, keys: &Keys) -> Vec<u32> {
        let packed = Packed::new(keys, |value| self.long.find(value).unwrap_or(usize::MAX));
        let (mut numbers, mut search) = (vec![0; packed.count()], NEW_SEARCH);
        for (words, numbers) in
            packed.words.chunks(STEP * packed.width).zip(numbers.chunks_mut(STEP))
        {
            self.find_step(words, packed.width, numbers, &mut search);
        }
        packed.spread(numbers, keys.rows)
    }

    fn find_step(&self, words: &[u64], width: usize, numbers: &mut [u32], search: &mut StepSearch) {
        for_width!(width, self.find_each(words, width, numbers, search));
    }

    /// Whether a slot is another key's can't be foretold, so there is no branch on it. Those keys
    /// are listed, and each tries its next slot in a later round.
    #[inline(always)]
    fn find_each(&self, words: &[u64], width: usize, numbers: &mut [u32], search: &mut StepSearch) {
        let (slots, mask) = (&self.slots[..], (self.slots.len() - 1) as u32);
        let StepSearch { digests, places, listed } = search;
        for (digest, key) in digests.iter_mut().zip(words.chunks_exact(width)) {
            *digest = hash(key);
            prefetch(slots, (*digest & mask) as usize);
        }
        let is_taken = |place: u32, digest: u32, number: &mut u32| {
            let slot = slots[place as usize];
            *number = slot.1;
            prefetch(&self.words, (slot.1 as usize).min(self.count) * width);
            usize::from((slot.0 != digest) & (slot.1 != ABSENT))
        };
        let mut left = 0;
        for (at, (number, &digest)) in numbers.iter_mut().zip(&*digests).enumerate() {
            (places[at], listed[left % STEP]) = (digest & mask, at as u16);
            left += is_taken(digest & mask, digest, number);
        }
        while left > 0 {
            for next in 0..std::mem::take(&mut left) {
                let at = usize::from(listed[next]) % STEP;
                (places[at], listed[left % STEP]) = (places[at].wrapping_add(1) & mask, at as u16);
                left += is_taken(places[at], digests[at], &mut numbers[at]);
            }
        }
        let Some(last) = (self.count as u32).checked_sub(1) else { return };
        for (at, (number, key)) in numbers.iter_mut().zip(words.chunks_exact(width)).enumerate() {
            if (*number != ABSENT) & !self.has_key((*number).min(last), key) {
                places[at] = self.place_of(key, digests[at]) as u32;
                *number = slots[places[at] as usize].1;
            }
        }
    }

    #[inline(always)]
    fn has_key(&self, number: u32, key: &[u64]) -> bool {
        let stored = &self.words[number as usize * key.len()..][..key.len()];
        stored.iter().zip(key).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
    }

    /// The slot that holds a key, or the empty one where it would go.
    #[inline(always)]
    fn place_of(&self, key: &[u64], digest: u32) -> usize {
        let mask = self.slots.len() - 1;
        let mut at = digest as usize & mask;
        loop {
            let Slot(found, number) = self.slots[at];
            if number == ABSENT || (found == digest && self.has_key(number, key)) {
                return at;
            }
            at = (at + 1) & mask;
        }
    }

    #[inline]
    fn make_room(&mut self) {
        let slots_for_each = if self.slots.len() < CACHED_SLOTS { 4 } else { 2 };
        if self.count * slots_for_each > self.slots.len() {
            self.grow(2 * self.slots.len());
        }
    }

    fn grow(&mut self, slots: usize) {
        let mask = slots - 1;
        let old = std::mem::replace(&mut self.slots, vec![EMPTY; mask + 1]);
        for slot in old.into_iter().filter(|slot| slot.1 != ABSENT) {
            let mut at = slot.0 as usize & mask;
            while self.slots[at].1 != ABSENT {
                at = (at + 1) & mask;
            }
            self.slots[at] = slot;
        }
    }
}
