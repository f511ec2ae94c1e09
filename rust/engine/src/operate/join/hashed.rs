//! The join with all of the right side in memory, which keeps the order of the left.

use std::sync::Arc;

use arrow_array::BooleanArray;

use super::haystack::Haystack;
use super::probe::{Probe, Seen, flatten};
use super::{Matching, NONE, Shelf};
use crate::base::{Batch, Reservation, Result, Stream};
use crate::order::key::KeyIndex;

/// What a left row's matches take while they wait to go out, each.
const PAIR_BYTES: usize = 16;

/// An index of keys that takes its memory from the pool as it grows.
#[derive(Default)]
struct CountedIndex {
    index: KeyIndex,
    reserved: usize,
    room: Vec<Reservation>,
}

impl CountedIndex {
    /// Whether the pool has room for the index, and for the copy that its next growth makes.
    fn fits(&mut self, matching: &Matching) -> bool {
        let more = (2 * self.index.bytes()).saturating_sub(self.reserved);
        let Some(room) = matching.run.pool.reserve(more) else { return false };
        self.reserved += more;
        self.room.extend((more > 0).then_some(room));
        true
    }
}

/// A right side that has been hashed by key.
pub struct Hashed {
    matching: Arc<Matching>,
    keys: CountedIndex,
    rows: Arc<Haystack>,
    seen: Arc<Seen>,
    _room: [Reservation; 2],
}

impl Hashed {
    /// Hashes the rows, if the pool has room.
    pub fn new(right: &Shelf, matching: &Arc<Matching>) -> Result<Option<Arc<Self>>> {
        let run = &matching.run;
        let Some((rows, room)) = right.load(0, matching)? else { return Ok(None) };
        let (mut keys, mut numbers) = (CountedIndex::default(), Vec::with_capacity(rows.rows));
        for batch in rows.clone().chunks(run.settings.batch_rows) {
            run.check()?;
            numbers.extend(keys.index.insert(&matching.right.keys_of(&batch)?).0);
            if !keys.fits(matching) {
                return Ok(None);
            }
        }
        let seen = Seen::new(rows.rows, &matching.rules);
        let rows = Arc::new(Haystack::new(rows, &numbers, keys.index.count(), matching)?);
        let pairs = run.pool.reserve(rows.longest_key() * PAIR_BYTES * run.settings.threads);
        let matching = matching.clone();
        Ok(pairs.map(|pairs| Arc::new(Self { matching, keys, rows, seen, _room: [room, pairs] })))
    }

    /// The result's rows for some of the left.
    pub fn join(self: &Arc<Self>, mut left: Stream) -> Stream {
        let this = self.clone();
        flatten(move || {
            let Some(left) = left.next().transpose()? else { return Ok(None) };
            let keys = this.keys.index.find(&this.matching.left.keys_of(&left)?);
            let keys = keys.into_iter().map(|key| key.unwrap_or(NONE)).collect();
            let (right, seen) = (this.rows.clone(), this.seen.clone());
            Probe { left, right, seen, keys, passed: Vec::new() }
                .into_stream(&this.matching)
                .map(Some)
        })
    }

    /// The result's rows for right rows with no match, to be read once all the left has been.
    pub fn lone_right(&self) -> Stream {
        self.matching.lone_right(self.rows.rows.clone(), self.seen.clone(), 0)
    }
}

/// The keys of a small left side, by which a large right side is cut down.
pub struct KeyFilter {
    matching: Arc<Matching>,
    keys: CountedIndex,
}

impl KeyFilter {
    /// Hashes the keys, if the pool has room.
    pub fn new(left: &Shelf, matching: &Arc<Matching>) -> Result<Option<Self>> {
        let mut keys = CountedIndex::default();
        for block in &left.blocks {
            matching.run.check()?;
            keys.index.insert(
                &matching.left.keys_of(&matching.eligible(block.load()?, &matching.left)?)?,
            );
            if !keys.fits(matching) {
                return Ok(None);
            }
        }
        Ok(Some(Self { matching: matching.clone(), keys }))
    }

    /// The right rows whose key the left has.
    pub fn keep(&self, right: &Batch) -> Result<Batch> {
        let keys = self.keys.index.find(&self.matching.right.keys_of(right)?);
        right.filter(&BooleanArray::new(keys.iter().map(Option::is_some).collect(), None))
    }
}
