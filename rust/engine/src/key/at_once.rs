//! Hashing all the keys of a table at once, on every thread.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use arrow_array::BinaryViewArray;
use arrow_schema::DataType;

use super::column::Keys;
use super::index::{ABSENT, KeyIndex, LongValues, PACKED, Slot, hash, pack, width_of};
use crate::base::{Batch, Result, Run, locked, prefetch};
use crate::types::byte_views;

/// How many rows ahead a slot is fetched.
const AHEAD: usize = 16;
/// A huge page of them.
const FILLED_SLOTS: usize = 1 << 18;
/// A slot is a hash and then a row, so that of two rows with one key the earlier is the lesser.
const FREE: u64 = ABSENT as u64;

/// Puts these rows in their slots, and says whether any key was there already.
fn claim(slots: &[AtomicU64], words: &[u64], width: usize, rows: std::ops::Range<usize>) -> bool {
    let (mask, key) = (slots.len() - 1, |row: usize| &words[row * width..][..width]);
    let (digests, mut repeats) = (Vec::from_iter(rows.clone().map(|row| hash(key(row)))), false);
    for (at, (row, &digest)) in rows.zip(&digests).enumerate() {
        prefetch(slots, digests.get(at + AHEAD).map_or(0, |&it| it as usize & mask));
        let (own, mut place) = (u64::from(digest) << 32 | row as u64, digest as usize & mask);
        while let Err(other) = slots[place].compare_exchange(FREE, own, Relaxed, Relaxed) {
            if other >> 32 == own >> 32 && key(other as u32 as usize) == key(row) {
                if own < other {
                    slots[place].fetch_min(own, Relaxed);
                }
                repeats = true;
                break;
            }
            place = (place + 1) & mask;
        }
    }
    repeats
}

impl KeyIndex {
    /// The memory that [`Self::of_all`] takes for these keys.
    pub fn bytes_for_all(keys: &Batch) -> Result<usize> {
        let width = width_of(&Keys::of_groups(&keys.slice(0..0).columns, 0)?);
        let views = keys
            .columns
            .iter()
            .filter(|it| matches!(it.data_type(), DataType::Utf8View | DataType::BinaryView))
            .map(|it| byte_views(it));
        let long = |text: BinaryViewArray| -> usize {
            text.lengths()
                .map(|it| it as usize)
                .filter(|&it| it > PACKED)
                .map(|it| 2 * it + 40)
                .sum()
        };
        let words = keys.rows * width + (2 * keys.rows).next_power_of_two();
        Ok(8 * words + 4 * keys.rows + views.map(long).sum::<usize>())
    }

    /// The index of every column of `keys`, in which a key's number is its first row, and the
    /// number of each row's key. No key may be inserted in it.
    pub fn of_all(keys: &Batch, run: &Run) -> Result<(Self, Vec<u32>)> {
        let keys_of = |batch: &Batch| Keys::of_groups(&batch.columns, batch.rows);
        let (width, step) = (width_of(&keys_of(&keys.slice(0..0))?), run.settings.batch_rows);
        let batches: Vec<_> = keys.clone().chunks(step).collect();
        let (mut words, long) = (vec![0; keys.rows * width], Mutex::new(LongValues::default()));
        run.parallel(
            words.chunks_mut(step * width).zip(&batches).collect(),
            |_, (words, batch)| {
                let mut held = None;
                let number = |value: &[u8]| held.get_or_insert_with(|| locked(&long)).insert(value);
                words.copy_from_slice(&pack(&keys_of(batch)?, 0..batch.rows, width, number));
                Ok(())
            },
        )?;

        let size = (2 * keys.rows).next_power_of_two();
        // Threads share the first touch of that memory, and atomics then take it over in place.
        let mut slots = vec![0; size];
        run.parallel(slots.chunks_mut(FILLED_SLOTS).collect(), |_, some| {
            some.fill(FREE);
            Ok(())
        })?;
        let slots = Vec::from_iter(slots.into_iter().map(AtomicU64::new));
        let repeats = AtomicBool::new(false);
        run.parallel((0..keys.rows).step_by(step).collect(), |_, first| {
            let rows = first..keys.rows.min(first + step);
            repeats.fetch_or(claim(&slots, &words, width, rows), Relaxed);
            Ok(())
        })?;
        let slot = |it: AtomicU64| Slot((it.load(Relaxed) >> 32) as u32, it.into_inner() as u32);
        let long = std::mem::take(&mut *locked(&long));
        let index =
            Self { slots: slots.into_iter().map(slot).collect(), words, count: keys.rows, long };
        let numbers = match repeats.into_inner() {
            true => run.parallel(batches, |_, batch| Ok(index.find(&keys_of(&batch)?)))?.concat(),
            false => (0..keys.rows as u32).collect(),
        };
        Ok((index, numbers))
    }
}
