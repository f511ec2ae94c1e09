//! The join of two sides in key order.
//!
//! The right is taken in chunks of whole keys, and the left rows up to a chunk's last key are
//! looked up in it. The result is by key, and within a key has the left's rows with their matches
//! and then the right's that have none, wherever batches and chunks happen to end.

use std::sync::Arc;

use arrow_array::BooleanArray;

use super::candidates::Candidates;
use super::long_key::StoredKey;
use super::probe::{MatchedRows, Probe};
use super::{Matching, NONE, Side};
use crate::base::{Batch, Reservation, Result, Stream, flatten, non_empty};
use crate::key::{Keys, run_edges, spread};

/// Joins two streams that are sorted by the keys. Both are read to their ends, where the check
/// of their order may yet fail.
pub fn merge_join(left: Stream, right: Stream, matching: &Arc<Matching>) -> Stream {
    let (shared, keeps_all) = (matching.clone(), matching.rules.minds_lone_right());
    let right = right
        .map(move |batch| if keeps_all { batch } else { shared.eligible(batch?, &shared.right) });
    let [left, right] =
        [non_empty(left), non_empty(right)].map(|input| Cuttable { input, rest: None });
    let mut merge = KeyMerge { left, right, chunk: None, matching: matching.clone() };
    flatten(move || merge.step())
}

impl Matching {
    /// The rows of one side that can match at all.
    pub(super) fn eligible(&self, batch: Batch, side: &Side) -> Result<Batch> {
        match side.complete(&batch).filter(|_| !self.rules.na_matches) {
            Some(complete) => batch.filter(&BooleanArray::new(complete.into_inner(), None)),
            None => Ok(batch),
        }
    }

    /// The result's rows for left rows that are known to have no match.
    pub(super) fn lone_left(self: &Arc<Self>, left: Batch) -> Result<Stream> {
        let right = Arc::new(Candidates::of_one_key(self.right.empty.clone(), self)?);
        let (seen, keys) = (MatchedRows::new(0, &self.rules), vec![NONE; left.rows]);
        Probe { left, right, seen, keys, passed: Vec::new() }.into_stream(self)
    }

    /// Whether these rows are as many as one step may work on.
    fn is_plenty(&self, bytes: usize, rows: usize) -> bool {
        bytes + rows * Candidates::ROW_BYTES > self.run.working_bytes() / 2
    }

    /// As many of the batches that `next` gives as one step may work on, as one.
    pub(super) fn gather_plenty(
        &self,
        mut next: impl FnMut() -> Result<Option<Batch>>,
    ) -> Result<Option<Batch>> {
        let (mut held, mut bytes, mut rows) = (Vec::new(), 0, 0);
        while !self.is_plenty(bytes, rows)
            && let Some(batch) = next()?
        {
            (bytes, rows) = (bytes + batch.bytes(), rows + batch.rows);
            held.push(batch);
        }
        (rows > 0).then(|| Batch::concat(&held)).transpose()
    }
}

/// Whole keys of the right, in memory.
struct WholeKeys {
    rows: Arc<Candidates>,
    keys: Keys,
    /// The first row of each key, and then the number of rows.
    starts: Vec<u32>,
    seen: Arc<MatchedRows>,
    /// See [`Candidates::only_rows`].
    only_rows: Option<Vec<u32>>,
    /// The rows that the left has gone past.
    passed: u32,
    _room: Option<Reservation>,
}

impl WholeKeys {
    fn new(rows: Batch, room: Option<Reservation>, matching: &Matching) -> Result<Self> {
        let keys = matching.right.keys_of(&rows)?;
        let edges = run_edges(&keys.columns, keys.rows);
        let starts = edges.to_rows();
        let numbers = spread(&Vec::from_iter(0..starts.len() as u32 - 1), &edges, rows.rows);
        let seen = MatchedRows::new(rows.rows, &matching.rules);
        let rows = Arc::new(Candidates::new(rows, &numbers, starts.len() - 1, matching)?);
        Ok(Self {
            only_rows: rows.only_rows(matching),
            rows,
            keys,
            starts,
            seen,
            passed: 0,
            _room: room,
        })
    }

    /// Looks up left rows, none of which is beyond the last key.
    fn probe(&mut self, left: Batch, matching: &Arc<Matching>) -> Result<Stream> {
        let keys = matching.left.keys_of(&left)?;
        let mut key = self.starts.partition_point(|&start| start < self.passed);
        let (edges, mut passed) = (run_edges(&keys.columns, keys.rows), vec![self.passed]);
        let number = |rows: &[u32]| {
            let order = loop {
                match keys.compare(rows[0] as usize, &self.keys, self.starts[key] as usize) {
                    order if order.is_gt() => key += 1,
                    order => break order,
                }
            };
            if matching.rules.minds_lone_right() {
                passed.resize(rows[1] as usize + 1, self.starts[key]);
            }
            if order.is_eq() { key as u32 } else { NONE }
        };
        let numbers =
            spread(&Vec::from_iter(edges.to_rows().windows(2).map(number)), &edges, left.rows);
        self.passed = self.starts[key];
        if let Some(only_rows) = &self.only_rows {
            return matching.look_up((&left, numbers), (&self.rows.rows, only_rows));
        }
        let (right, seen) = (self.rows.clone(), self.seen.clone());
        Probe { left, right, seen, keys: numbers, passed }.into_stream(matching)
    }
}

enum RightChunk {
    Whole(WholeKeys),
    /// One key, given beside its rows.
    Long(Arc<StoredKey>, Keys),
    End,
}

/// A side whose batches can be cut, to leave their last rows for later.
struct Cuttable {
    input: Stream,
    /// Rows that were read and not used.
    rest: Option<Batch>,
}

impl Cuttable {
    /// The next rows, of which there is at least one.
    fn pull(&mut self) -> Result<Option<Batch>> {
        self.rest.take().map(Ok).or_else(|| self.input.next()).transpose()
    }

    /// The first `rows` of a batch. The rest are put back.
    fn cut(&mut self, batch: &Batch, rows: usize) -> Batch {
        self.rest = (rows < batch.rows).then(|| batch.slice(rows..batch.rows));
        batch.slice(0..rows)
    }
}

struct KeyMerge {
    left: Cuttable,
    right: Cuttable,
    chunk: Option<RightChunk>,
    matching: Arc<Matching>,
}

impl KeyMerge {
    /// The next rows of the right, as far as the end of a key.
    fn next_chunk(&mut self) -> Result<RightChunk> {
        let matching = self.matching.clone();
        let Some(first) = self.right.pull()? else { return Ok(RightChunk::End) };
        let key = matching.right.keys_of(&first.slice(0..1))?;
        let (mut held, mut bytes, mut rows) = (Vec::new(), 0, 0);
        let (mut next, mut long) = (Some(first), None::<StoredKey>);
        while let Some(batch) = next.take() {
            let keys = matching.right.keys_of(&batch)?;
            let of_first_key = keys.rows_up_to(&key, 0, true);
            if of_first_key < batch.rows {
                let whole = keys.rows_up_to(&keys, batch.rows - 1, false);
                let taken = if long.is_some() { of_first_key } else { whole };
                held.push(self.right.cut(&batch, taken));
                break;
            }
            (bytes, rows) = (bytes + batch.bytes(), rows + batch.rows);
            held.push(batch);
            if matching.is_plenty(bytes, rows) {
                let block = Batch::concat(&std::mem::take(&mut held))?;
                long.get_or_insert_with(|| StoredKey::new(&matching)).push(&block)?;
                (bytes, rows) = (0, 0);
            }
            next = self.right.pull()?;
        }
        let Some(mut long) = long else {
            return Ok(RightChunk::Whole(WholeKeys::new(Batch::concat(&held)?, None, &matching)?));
        };
        if !held.is_empty() {
            long.push(&Batch::concat(&held)?)?;
        }
        Ok(match long.load()? {
            Some((rows, room)) => RightChunk::Whole(WholeKeys::new(rows, Some(room), &matching)?),
            None => RightChunk::Long(Arc::new(long), key),
        })
    }

    /// The next left rows, as far as `count` allows. `None` if it allows none.
    fn pull(&mut self, count: impl Fn(&Keys) -> usize) -> Result<Option<Batch>> {
        let Some(batch) = self.left.pull()? else { return Ok(None) };
        let rows = count(&self.matching.left.keys_of(&batch)?);
        Ok(Some(self.left.cut(&batch, rows)).filter(|_| rows > 0))
    }

    /// The next rows of the result.
    fn step(&mut self) -> Result<Option<Stream>> {
        let matching = self.matching.clone();
        let mut chunk = self.chunk.take().map_or_else(|| self.next_chunk(), Ok)?;
        let rows = match &mut chunk {
            RightChunk::End => match self.pull(|keys| keys.rows)? {
                Some(left) => matching.lone_left(left)?,
                None => return Ok(None),
            },
            RightChunk::Whole(whole) => {
                let last = &whole.keys;
                let Some(left) = self.pull(|keys| keys.rows_up_to(last, last.rows - 1, true))?
                else {
                    let (rows, from) = (whole.rows.rows.clone(), whole.passed as usize);
                    return Ok(Some(matching.lone_right(rows, whole.seen.clone(), from)));
                };
                whole.probe(left, &matching)?
            }
            RightChunk::Long(long, key) => {
                match self.pull(|keys| keys.rows_up_to(key, 0, false))? {
                    Some(left) => matching.lone_left(left)?,
                    None => match self.rows_of_key(key)? {
                        Some(left) if matching.comparisons.is_empty() => long.join(left)?,
                        Some(first) => {
                            let rest = std::iter::from_fn(|| self.rows_of_key(key).transpose());
                            long.search([Ok(first)].into_iter().chain(rest))?
                        }
                        None => return Ok(Some(long.lone_right())),
                    },
                }
            }
        };
        self.chunk = Some(chunk);
        Ok(Some(rows))
    }

    /// As many of the next left rows as have this key and can be worked on at once.
    fn rows_of_key(&mut self, key: &Keys) -> Result<Option<Batch>> {
        let matching = self.matching.clone();
        matching.gather_plenty(|| self.pull(|keys| keys.rows_up_to(key, 0, true)))
    }
}
