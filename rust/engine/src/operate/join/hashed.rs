//! The join with all of the right side in memory, which keeps the order of the left.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use arrow_array::BooleanArray;
use arrow_buffer::BooleanBuffer;

use super::candidates::Candidates;
use super::probe::{MatchedRows, Probe};
use super::{JoinKind, Matching, NONE, Side};
use crate::base::{Batch, Error, Kind, Part, Reservation, Result, Stream, flatten};
use crate::key::KeyIndex;
use crate::store::KeptRows;

/// What a left row's matches take while they wait to go out, each.
const PAIR_BYTES: usize = 16;
/// How often the last part, while it waits for the others, sees whether the run has stopped.
const CHECK_EVERY: Duration = Duration::from_millis(20);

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

    /// Grows at once to hold this many keys, if the pool could spare twice what that takes.
    fn expect(&mut self, keys: usize, matching: &Matching) {
        let each = self.index.bytes().div_ceil(self.index.count().max(1));
        if matching.run.pool.reserve(2 * each * keys).is_some() {
            self.index.expect(keys);
        }
    }

    /// The number of each row's key, or [`NONE`].
    fn numbers(&self, batch: &Batch, side: &Side) -> Result<Vec<u32>> {
        Ok(self.index.find(&side.keys_of(batch)?))
    }
}

/// A right side that has been hashed by key.
pub struct Hashed {
    matching: Arc<Matching>,
    keys: CountedIndex,
    rows: Arc<Candidates>,
    seen: Arc<MatchedRows>,
    /// If a left row has at most one match and nothing is checked, the row of each key. It is empty
    /// if that is the key's own number.
    only_rows: Option<Vec<u32>>,
    _room: [Reservation; 2],
}

impl Hashed {
    /// Hashes the rows, if the pool has room.
    pub fn new(right: KeptRows, matching: &Arc<Matching>) -> Result<Option<Arc<Self>>> {
        let run = &matching.run;
        let Some((rows, room)) = matching.load_right(&right, 0)? else { return Ok(None) };
        drop(right);
        let (mut keys, mut numbers) = (CountedIndex::default(), Vec::with_capacity(rows.rows));
        for batch in rows.clone().chunks(run.settings.batch_rows) {
            run.check()?;
            numbers.extend(keys.index.insert(&matching.right.keys_of(&batch)?).0);
            if !keys.fits(matching) {
                return Ok(None);
            }
            // A side that starts with no key twice is most likely a table of keys.
            if numbers.len() == batch.rows && keys.index.count() == batch.rows {
                keys.expect(rows.rows, matching);
            }
        }
        let seen = MatchedRows::new(rows.rows, &matching.rules);
        let rows = Arc::new(Candidates::new(rows, &numbers, keys.index.count(), matching)?);
        let pairs = run.pool.reserve(rows.longest_key() * PAIR_BYTES * run.settings.threads);
        let is_plain = !matching.rules.has_checks() && !matching.rules.tracks_right();
        let only_rows = (is_plain && rows.is_look_up()).then(|| rows.only_rows());
        let matching = matching.clone();
        Ok(pairs.map(|pairs| {
            Arc::new(Self { matching, keys, rows, seen, only_rows, _room: [room, pairs] })
        }))
    }

    /// The result's rows for some of the left.
    pub fn join(self: &Arc<Self>, mut left: Stream) -> Stream {
        let this = self.clone();
        if self.only_rows.is_some() {
            return Box::new(left.map(move |left| this.look_up(&left?)));
        }
        flatten(move || {
            let Some(left) = left.next().transpose()? else { return Ok(None) };
            let keys = this.keys.numbers(&left, &this.matching.left)?;
            let (right, seen) = (this.rows.clone(), this.seen.clone());
            Probe { left, right, seen, keys, passed: Vec::new() }
                .into_stream(&this.matching)
                .map(Some)
        })
    }

    /// The result's rows for a batch whose rows each have one match or none.
    fn look_up(&self, left: &Batch) -> Result<Batch> {
        let (rows, kind) =
            (self.only_rows.as_deref().unwrap_or_default(), self.matching.rules.kind);
        let mut rights = self.keys.numbers(left, &self.matching.left)?;
        for key in rights.iter_mut().filter(|_| !rows.is_empty()) {
            *key = rows.get(*key as usize).copied().unwrap_or(NONE);
        }
        let (mut lefts, mut kept) = (Vec::from_iter(0..left.rows as u32), left.rows);
        if kind != JoinKind::Left {
            kept = 0;
            for row in 0..left.rows {
                let right = rights[row];
                (lefts[kept], rights[kept]) = (row as u32, right);
                kept += usize::from((right == NONE) == (kind == JoinKind::Anti));
            }
        }
        self.matching.gather((left, &lefts[..kept]), (&self.rows.rows, &rights[..kept]))
    }

    /// The result's parts: one for each of the left's, and then one for right rows with no match.
    /// That waits for the others to end, so parts must be started in order, all in this process.
    pub fn join_parts(self: Arc<Self>, left: Vec<Part>) -> Vec<Part> {
        let ((ended, ends), mut unread) = (channel(), left.len());
        let part = |left: Part| -> Part {
            let (this, ended) = (self.clone(), ended.clone());
            let end = std::iter::once(()).filter_map(move |()| ended.send(()).ok().and(None));
            Box::new(move || Ok(Box::new(this.join(left()?).chain(end))))
        };
        let mut parts: Vec<_> = left.into_iter().map(part).collect();
        if !self.matching.rules.minds_lone_right() {
            return parts;
        }
        parts.push(Box::new(move || {
            while unread > 0 {
                match ends.recv_timeout(CHECK_EVERY) {
                    Ok(()) => unread -= 1,
                    Err(RecvTimeoutError::Timeout) => self.matching.run.check()?,
                    Err(_) => return Err(Error::new(Kind::Interrupted, "A join was cut short.")),
                }
            }
            Ok(self.matching.lone_right(self.rows.rows.clone(), self.seen.clone(), 0))
        }));
        parts
    }
}

/// The keys of a small left side, by which a large right side is cut down.
pub struct KeyFilter {
    matching: Arc<Matching>,
    keys: CountedIndex,
    /// If any one row of a key is as good as all, the keys that have had theirs.
    passed: Option<Vec<AtomicBool>>,
}

impl KeyFilter {
    /// Hashes the keys, if the pool has room.
    pub fn new(left: Stream, matching: &Arc<Matching>) -> Result<Option<Self>> {
        let mut keys = CountedIndex::default();
        for batch in left {
            keys.index.insert(&matching.left.keys_of(&matching.eligible(batch?, &matching.left)?)?);
            if !keys.fits(matching) {
                return Ok(None);
            }
        }
        let wants_one = matching.rules.is_filter() && matching.comparisons.is_empty();
        let flags = (0..keys.index.count()).map(|_| AtomicBool::new(false));
        Ok(Some(Self {
            matching: matching.clone(),
            keys,
            passed: wants_one.then(|| flags.collect()),
        }))
    }

    /// The right rows whose key the left has.
    pub fn keep(&self, right: &Batch) -> Result<Batch> {
        let keys = self.keys.numbers(right, &self.matching.right)?;
        // Two threads may both pass a key, which does no harm.
        let is_first = |flag: &AtomicBool| !flag.load(Relaxed) && !flag.swap(true, Relaxed);
        let is_kept =
            BooleanBuffer::collect_bool(keys.len(), |row| match (keys[row], &self.passed) {
                (NONE, _) => false,
                (key, Some(passed)) => is_first(&passed[key as usize]),
                (_, None) => true,
            });
        right.filter(&BooleanArray::new(is_kept, None))
    }
}
