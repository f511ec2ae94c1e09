//! One walk along two tables in key order. The left streams, and the right is held a stretch at a
//! time. The right has no row with a missing key.

use std::ops::Range;
use std::sync::Arc;

use super::whole_keys::{Room, Stretch, WholeKeys};
use crate::base::{Batch, Result, Run, Stream, flatten};
use crate::key::Keys;
use crate::order::{KeyedBatch, KeyedStream};
use crate::store::KeptRows;

/// Two tables whose keys have the same types.
pub struct Paired {
    /// The left and the right.
    pub inputs: [KeyedStream; 2],
    /// The key columns of each.
    pub keys: [Vec<usize>; 2],
    /// The columns of the left that start each row of the result.
    pub kept: Vec<usize>,
    /// The right's columns, with no rows.
    pub no_right: Batch,
    /// The run.
    pub run: Arc<Run>,
}

/// A key that both sides have.
pub struct SharedKey {
    pub left: Range<usize>,
    /// Its number in the right's stretch.
    pub key: usize,
}

/// What a walk does with the rows that it brings together.
pub trait Meeting: Send + 'static {
    /// The rows of the right that the next calls of [`Self::meet`] are about.
    fn take_keys(&mut self, rows: Batch, edges: Vec<u32>) -> Result<()>;

    /// The result for some rows of the left. Those in none of the `keys` have no match.
    fn meet(&mut self, left: Batch, keys: &[SharedKey]) -> Result<Stream>;

    /// The rows of the right that the next calls of [`Self::meet_long_key`] are about.
    fn take_long_key(&mut self, rows: KeptRows) -> Result<()>;

    /// The result for some rows of the left that have that key.
    fn meet_long_key(&mut self, left: Batch) -> Result<Stream>;
}

/// The keys of some rows, and how far the walk has come in them.
struct Cursor {
    keys: Keys,
    /// Where each key starts, and then the number of rows.
    edges: Vec<u32>,
    at: usize,
}

impl Cursor {
    #[inline]
    fn is_spent(&self) -> bool {
        self.at + 1 == self.edges.len()
    }

    #[inline]
    fn row(&self) -> usize {
        self.edges[self.at] as usize
    }

    /// Passes the present key, and gives its rows.
    #[inline]
    fn pass(&mut self) -> Range<usize> {
        self.at += 1;
        self.edges[self.at - 1] as usize..self.row()
    }

    #[inline]
    fn compare(&self, row: usize, other: &Self) -> std::cmp::Ordering {
        self.keys.compare(row, &other.keys, other.row())
    }
}

struct RightStretch {
    cursor: Cursor,
    is_long: bool,
    /// Its rows, until a row of the left needs them.
    untaken: Option<Stretch>,
}

struct Walk<M> {
    meeting: M,
    inputs: (KeyedStream, WholeKeys),
    keys: [Vec<usize>; 2],
    room: Room,
    left: Option<(Batch, Cursor)>,
    right: Option<RightStretch>,
}

impl Paired {
    /// Walks both sides to their ends. Each row of either takes `room` while it is worked on.
    pub(super) fn walk(self, mut meeting: impl Meeting, room: Room) -> Result<Stream> {
        let Self { inputs: [left, right], keys, no_right, run, .. } = self;
        meeting.take_keys(no_right, vec![0])?;
        let inputs = (Box::new(left.fuse()) as KeyedStream, WholeKeys::new(right, room, &run));
        let mut walk = Walk { meeting, inputs, keys, room, left: None, right: None };
        Ok(flatten(move || walk.next()))
    }
}

impl<M: Meeting> Walk<M> {
    fn next_left(&mut self) -> Result<Option<(Batch, Cursor)>> {
        if let Some(left) = self.left.take().filter(|left| !left.1.is_spent()) {
            return Ok(Some(left));
        }
        let Some(KeyedBatch { batch, marks }) = self.inputs.0.next().transpose()? else {
            return Ok(None);
        };
        let later = marks.starts.into_iter().filter(|&start| start > 0);
        let edges = [0].into_iter().chain(later).chain([batch.rows as u32]).collect();
        let keys = Keys::of_columns(&batch, &self.keys[0])?;
        Ok(Some((batch, Cursor { keys, edges, at: 0 })))
    }

    /// Moves on to the first stretch whose keys aren't all before the left's, if there is one.
    fn catch_up(&mut self, left: &Cursor) -> Result<()> {
        let is_behind =
            |it: &RightStretch| it.cursor.compare(it.cursor.keys.rows - 1, left).is_lt();
        while self.right.as_ref().is_none_or(is_behind) {
            self.right = None;
            let Some(stretch) = self.inputs.1.next()? else { break };
            let (rows, edges) = match &stretch {
                Stretch::Short(rows, edges) => (rows.clone(), edges.clone()),
                Stretch::Long(rows) => (rows.blocks[0].load()?.slice(0..1).compact(), vec![0, 1]),
            };
            let cursor = Cursor { keys: Keys::of_columns(&rows, &self.keys[1])?, edges, at: 0 };
            let is_long = matches!(stretch, Stretch::Long(_));
            self.right = Some(RightStretch { cursor, is_long, untaken: Some(stretch) });
        }
        Ok(())
    }

    fn take_right(&mut self) -> Result<()> {
        match self.right.as_mut().and_then(|right| right.untaken.take()) {
            Some(Stretch::Short(rows, edges)) => self.meeting.take_keys(rows, edges),
            Some(Stretch::Long(rows)) => self.meeting.take_long_key(rows),
            None => Ok(()),
        }
    }

    fn next(&mut self) -> Result<Option<Stream>> {
        let Some((batch, mut left)) = self.next_left()? else {
            return self.inputs.1.drain().map(|()| None);
        };
        self.catch_up(&left)?;
        let (first, mut shared) = (left.row(), Vec::new());
        match &mut self.right {
            None => left.at = left.edges.len() - 1,
            Some(RightStretch { cursor: right, is_long, .. }) => {
                while !left.is_spent() && !right.is_spent() {
                    let order = right.compare(right.row(), &left);
                    if order.is_lt() {
                        right.at += 1;
                    } else if order.is_gt() {
                        left.at += 1;
                    } else if *is_long {
                        break;
                    } else {
                        let rows = left.pass();
                        let left = rows.start - first..rows.end - first;
                        shared.push(SharedKey { left, key: right.at });
                    }
                }
            }
        }
        let rows = batch.slice(first..left.row());
        self.left = Some((batch, left));
        if rows.rows == 0 {
            return self.long_key().map(Some);
        } else if !shared.is_empty() {
            self.take_right()?;
        }
        self.meeting.meet(rows, &shared).map(Some)
    }

    /// Each pass over a long key's blocks serves as many rows of the left as there is room for.
    fn long_key(&mut self) -> Result<Stream> {
        self.take_right()?;
        let rows = self.room.fill(|| {
            self.left = self.next_left()?;
            let Some(((batch, left), right)) = self.left.as_mut().zip(self.right.as_ref()) else {
                return Ok(None);
            };
            Ok(right.cursor.compare(0, left).is_eq().then(|| batch.slice(left.pass())))
        })?;
        self.meeting.meet_long_key(rows.expect("the left is at the long key"))
    }
}
