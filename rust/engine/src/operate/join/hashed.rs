//! The join with all of the right side in memory, which keeps the order of the left.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow_buffer::BooleanBuffer;
use arrow_select::take::take;

use super::candidates::Candidates;
use super::probe::{MatchedRows, Probe};
use super::{JoinedColumn, Matching, NONE, Side};
use crate::base::{Batch, Error, Kind, Part, Reservation, Result, Run, Stream, flatten};
use crate::base::{as_coded, coded, concat_arrays, is_fit_dictionary};
use crate::key::{KeyIndex, KeyPlaces, Keys};
use crate::store::KeptRows;

/// What a left row's matches take while they wait to go out, each.
const PAIR_BYTES: usize = 16;
/// A column of the right is coded if it has up to this many values.
const MOST_ENTRIES: usize = 1 << 16;
/// A side with no more batches than this is hashed on one thread.
const LEAST_SHARED_BATCHES: usize = 4;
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

    /// The index of a whole side, and the number of each row's key, if the pool has room. Threads
    /// share the work if it has room for every row to be a key.
    fn of_all(keys: &Batch, matching: &Matching) -> Result<Option<(Self, Vec<u32>)>> {
        let run = &matching.run;
        if keys.rows > LEAST_SHARED_BATCHES * run.settings.batch_rows
            && !keys.columns.is_empty()
            && let Some(room) = run.pool.reserve(KeyIndex::bytes_for_all(keys)?)
        {
            let (index, numbers) = KeyIndex::of_all(keys, run)?;
            return Ok(Some((Self { index, reserved: 0, room: vec![room] }, numbers)));
        }
        let (mut this, mut numbers) = (Self::default(), Vec::with_capacity(keys.rows));
        for batch in keys.clone().chunks(run.settings.batch_rows) {
            run.check()?;
            numbers.extend(this.index.insert(&Keys::of_groups(&batch.columns, batch.rows)?).0);
            if !this.fits(matching) {
                return Ok(None);
            }
        }
        Ok(Some((this, numbers)))
    }

    /// The number of each row's key, or [`NONE`].
    fn numbers(&self, batch: &Batch, side: &Side) -> Result<Vec<u32>> {
        Ok(self.index.find(&side.keys_of(batch)?))
    }
}

/// A column of the right as codes, if it has few enough values for that to pay.
fn with_codes(column: &ArrayRef, run: &Run) -> Result<ArrayRef> {
    if as_coded(column).is_some() || column.is_empty() || !is_fit_dictionary(column) {
        return Ok(column.clone());
    }
    let of = |codes: Vec<u32>, values| {
        coded(UInt32Array::new(codes.into(), column.nulls().cloned()), values)
    };
    if column.data_type().is_primitive() {
        let each_row = || of((0..column.len() as u32).collect(), column.clone());
        return Ok(if column.len() <= MOST_ENTRIES { each_row() } else { column.clone() });
    }
    let (mut index, mut codes, mut firsts) = (KeyIndex::default(), Vec::new(), Vec::new());
    for batch in Batch::new(vec![column.clone()], column.len()).chunks(MOST_ENTRIES / 4) {
        run.check()?;
        let (numbers, new) = index.insert(&Keys::of_groups(&batch.columns, batch.rows)?);
        firsts.extend(new.into_iter().map(|row| row + codes.len() as u32));
        codes.extend(numbers);
        if firsts.len() > MOST_ENTRIES {
            return Ok(column.clone());
        }
    }
    Ok(of(codes, take(column, &UInt32Array::from(firsts), None)?))
}

/// The batches as one. For a large side, most of that work is the first touch of new memory.
fn concat_on_threads(batches: Vec<Batch>, run: &Run) -> Result<Batch> {
    if batches.len() <= LEAST_SHARED_BATCHES {
        return Batch::concat(&batches);
    }
    let columns = run.parallel((0..batches[0].columns.len()).collect(), |_, at| {
        concat_arrays(&Vec::from_iter(batches.iter().map(|it| it.columns[at].as_ref())))
    })?;
    Ok(Batch::new(columns, batches.iter().map(|it| it.rows).sum()))
}

/// A right side that has been hashed by key.
pub struct Hashed {
    matching: Arc<Matching>,
    keys: CountedIndex,
    rows: Arc<Candidates>,
    seen: Arc<MatchedRows>,
    /// See [`Candidates::only_rows`].
    only_rows: Option<Vec<u32>>,
    _room: [Reservation; 2],
}

impl Hashed {
    /// Hashes the rows, if the pool has room. `wanted` says which of the result's columns are wanted
    /// as codes.
    pub fn new(
        right: KeptRows,
        matching: &Arc<Matching>,
        wanted: impl Iterator<Item = bool>,
    ) -> Result<Option<Arc<Self>>> {
        let run = &matching.run;
        let Some((rows, room)) = matching.load_right(&right, 0)? else { return Ok(None) };
        drop(right);
        let rows = concat_on_threads(rows, run)?;
        let Some((keys, numbers)) =
            CountedIndex::of_all(&rows.select(&matching.right.keys), matching)?
        else {
            return Ok(None);
        };
        let seen = MatchedRows::new(rows.rows, &matching.rules);
        let mut rows = Candidates::new(rows, &numbers, keys.index.count(), matching)?;
        for (output, is_wanted) in matching.outputs.iter().zip(wanted) {
            if let (JoinedColumn::Right(at), true) = (*output, is_wanted) {
                rows.rows.columns[at] = with_codes(&rows.rows.columns[at], run)?;
            }
        }
        let rows = Arc::new(rows);
        let pairs = run.pool.reserve(rows.longest_key() * PAIR_BYTES * run.settings.threads);
        let only_rows = rows.only_rows(matching);
        let matching = matching.clone();
        Ok(pairs.map(|pairs| {
            Arc::new(Self { matching, keys, rows, seen, only_rows, _room: [room, pairs] })
        }))
    }

    /// The result's rows for some of the left.
    pub fn join(self: &Arc<Self>, mut left: Stream) -> Stream {
        let this = self.clone();
        let mut places = KeyPlaces::within(self.matching.run.working_bytes() / 8);
        let mut numbers = move |this: &Self, left: &Batch| {
            places.find(&left.select(&this.matching.left.keys), &this.keys.index)
        };
        flatten(move || {
            let Some(left) = left.next().transpose()? else { return Ok(None) };
            let keys = numbers(&this, &left)?;
            if let Some(only_rows) = &this.only_rows {
                return this
                    .matching
                    .look_up((&left, keys), (&this.rows.rows, only_rows))
                    .map(Some);
            }
            let (right, seen) = (this.rows.clone(), this.seen.clone());
            Probe { left, right, seen, keys, passed: Vec::new() }
                .into_stream(&this.matching)
                .map(Some)
        })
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
    /// Hashes the keys of rows that take `size` bytes, if the pool has room.
    pub fn new(left: Stream, size: usize, matching: &Arc<Matching>) -> Result<Option<Self>> {
        let own = |batch: Result<Batch>| -> Result<_> {
            Ok(matching.eligible(batch?, &matching.left)?.select(&matching.left.keys))
        };
        let mut keys = CountedIndex::default();
        if let Some(_room) = matching.run.pool.reserve(3 * size) {
            let empty = matching.left.empty.select(&matching.left.keys);
            let all = [Ok(empty)].into_iter().chain(left.map(own)).collect::<Result<Vec<_>>>()?;
            let Some((all, _)) = CountedIndex::of_all(&Batch::concat(&all)?, matching)? else {
                return Ok(None);
            };
            keys = all;
        } else {
            for batch in left.map(own) {
                let batch = batch?;
                keys.index.insert(&Keys::of_groups(&batch.columns, batch.rows)?);
                if !keys.fits(matching) {
                    return Ok(None);
                }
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
