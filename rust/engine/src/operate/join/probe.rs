//! Looking up a batch of left rows, and making the result's rows from pairs of row numbers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{ArrayRef, UInt32Array, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_select::interleave::interleave;
use arrow_select::take::take;

use super::candidates::Candidates;
use super::operands::Operands;
use super::rules::{repeated, unmatched};
use super::{JoinKind, JoinedColumn, Matching, NONE, Rules};
use crate::base::{Batch, Result, Stream, bits_where, non_empty, stream_from};
use crate::key::Bits;
use crate::types::unless_all;

/// Rows to take from a batch, where [`NONE`] is a row of missing values.
pub enum Picks {
    Stretch(Range<usize>),
    Nothing(usize),
    Rows(UInt32Array),
}

impl Picks {
    pub fn new(rows: &[u32]) -> Self {
        let first = rows.first().map_or(0, |&row| row as usize);
        let follows = |(rows, next): (&[u32], usize)| {
            (next as u32..).zip(rows).fold(true, |all, (next, &row)| all & (row == next))
        };
        if rows.iter().all(|&row| row == NONE) {
            return Self::Nothing(rows.len());
        } else if !rows.contains(&NONE) {
            return match rows.chunks(64).zip((first..).step_by(64)).all(follows) {
                true => Self::Stretch(first..first + rows.len()),
                false => Self::Rows(rows.to_vec().into()),
            };
        }
        let known = BooleanBuffer::collect_bool(rows.len(), |at| rows[at] != NONE);
        let rows = rows.iter().map(|&row| if row == NONE { 0 } else { row }).collect();
        Self::Rows(UInt32Array::new(rows, unless_all(known)))
    }

    pub fn of(&self, array: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::Stretch(rows) => array.slice(rows.start, rows.len()),
            Self::Nothing(rows) => new_null_array(array.data_type(), *rows),
            Self::Rows(rows) => take(array, rows, None)?,
        })
    }
}

impl Matching {
    /// The result's rows for pairs of a left row and a right row.
    pub(super) fn gather(&self, left: (&Batch, &[u32]), right: (&Batch, &[u32])) -> Result<Batch> {
        let (left_picks, right_picks) = (Picks::new(left.1), Picks::new(right.1));
        let place = |(&left, &right): (&u32, &u32)| match left {
            NONE => (1, right as usize),
            _ => (0, left as usize),
        };
        let column = |output: &JoinedColumn| match *output {
            JoinedColumn::Left(at) => left_picks.of(&left.0.columns[at]),
            JoinedColumn::Right(at) => right_picks.of(&right.0.columns[at]),
            JoinedColumn::Either(a, b) => {
                let places: Vec<_> = left.1.iter().zip(right.1).map(place).collect();
                Ok(interleave(&[&left.0.columns[a], &right.0.columns[b]], &places)?)
            }
        };
        Ok(Batch::new(self.outputs.iter().map(column).collect::<Result<_>>()?, left.1.len()))
    }

    /// The result's rows for a left batch and the numbers of its keys, given the right and its
    /// [`Candidates::only_rows`].
    pub(super) fn look_up(
        &self,
        (left, mut rights): (&Batch, Vec<u32>),
        (right, only_rows): (&Batch, &[u32]),
    ) -> Result<Stream> {
        for key in rights.iter_mut().filter(|_| !only_rows.is_empty()) {
            *key = only_rows.get(*key as usize).copied().unwrap_or(NONE);
        }
        let kind = self.rules.kind;
        let is_kept =
            |right, _| kind == JoinKind::Left || (right == NONE) == (kind == JoinKind::Anti);
        let kept = Bits(bits_where(&rights, &rights, is_kept));
        let lefts = match kept.count() == left.rows {
            true => Vec::from_iter(0..left.rows as u32),
            false => kept.to_rows(),
        };
        if lefts.len() < left.rows {
            rights = lefts.iter().map(|&row| rights[row as usize]).collect();
        }
        Ok(non_empty(std::iter::once(self.gather((left, &lefts), (right, &rights)))))
    }

    /// As [`Self::gather`], for any number of pairs.
    pub(super) fn gather_all(
        self: &Arc<Self>,
        left: (Batch, Vec<u32>),
        right: (Batch, Vec<u32>),
    ) -> Stream {
        let (this, step, count) = (self.clone(), self.run.settings.batch_rows, left.1.len());
        Box::new((0..count).step_by(step).map(move |start| {
            this.run.check()?;
            let pairs = start..count.min(start + step);
            this.gather((&left.0, &left.1[pairs.clone()]), (&right.0, &right.1[pairs]))
        }))
    }

    /// The result's rows for those of these right rows that have matched nothing. They are
    /// sought when the stream is read.
    pub(super) fn lone_right(
        self: &Arc<Self>,
        right: Batch,
        seen: Arc<MatchedRows>,
        from: usize,
    ) -> Stream {
        let (this, step) = (self.clone(), self.run.settings.batch_rows);
        let end = if self.rules.minds_lone_right() { right.rows } else { 0 };
        Box::new((from..end).step_by(step).map(move |start| {
            this.run.check()?;
            let mut rows = Vec::new();
            seen.add_lone(start..end.min(start + step), &this.rules, &mut rows)?;
            this.gather((&this.left.empty, &vec![NONE; rows.len()]), (&right, &rows))
        }))
    }
}

/// The right rows that have matched, if the rules need to know.
pub(super) struct MatchedRows(Vec<AtomicU64>);

impl MatchedRows {
    pub fn new(rows: usize, rules: &Rules) -> Arc<Self> {
        let words = if rules.tracks_right() { rows.div_ceil(64) } else { 0 };
        Arc::new(Self((0..words).map(|_| AtomicU64::new(0)).collect()))
    }

    fn has(&self, row: usize) -> bool {
        self.0[row / 64].load(Relaxed) >> (row % 64) & 1 == 1
    }

    #[inline]
    pub fn mark(&self, rows: &[u32], rules: &Rules) -> Result<()> {
        for &row in if self.0.is_empty() { &[] } else { rows } {
            let (row, bit) = (row as usize, 1 << (row % 64));
            let again = self.has(row) || self.0[row / 64].fetch_or(bit, Relaxed) & bit != 0;
            if again && rules.right_matches_once {
                return Err(repeated("y", "x"));
            }
        }
        Ok(())
    }

    fn add_lone(&self, rows: Range<usize>, rules: &Rules, lone: &mut Vec<u32>) -> Result<()> {
        for row in rows.filter(|&row| !self.has(row)) {
            if rules.right_must_match {
                return Err(unmatched("y", "x"));
            }
            lone.push(row as u32);
        }
        Ok(())
    }
}

/// A left batch, and the right rows that it is looked up in.
pub(super) struct Probe {
    pub left: Batch,
    pub right: Arc<Candidates>,
    pub seen: Arc<MatchedRows>,
    /// The number of each left row's key among the right's.
    pub keys: Vec<u32>,
    /// In a merge that minds them, the right rows from `passed[i]` to `passed[i + 1]` have had
    /// their last chance of a match when left row `i` comes. Otherwise empty.
    pub passed: Vec<u32>,
}

impl Probe {
    /// The result's rows, in batches of the usual size however many matches a row has.
    pub fn into_stream(self, matching: &Arc<Matching>) -> Result<Stream> {
        let operands = Operands::new(&self.left, &matching.left, matching)?;
        let (matching, most) = (matching.clone(), matching.run.settings.batch_rows);
        let (mut lefts, mut rights, mut found) = (Vec::new(), Vec::new(), Vec::new());
        // A row whose key the right lacks needn't be visited, unless something would come of it.
        let visits_all =
            !self.passed.is_empty() || !matches!(matching.rules.stands_alone(0), Ok(false));
        let visited = Bits(bits_where(&self.keys, &self.keys, |key, _| visits_all | (key != NONE)));
        let (mut rows, mut sent) = (visited.to_rows().into_iter().map(|row| row as usize), 0);
        Ok(stream_from(move || {
            let rules = &matching.rules;
            matching.run.check()?;
            if sent == lefts.len() {
                lefts.clear();
                rights.clear();
                sent = 0;
            }
            while lefts.len() < most
                && let Some(row) = rows.next()
            {
                matching.run.check()?;
                if let Some(&[from, to]) = self.passed.get(row..row + 2) {
                    self.seen.add_lone(from as usize..to as usize, rules, &mut rights)?;
                    lefts.resize(rights.len(), NONE);
                }
                let matches =
                    self.right.matches((&operands, row), self.keys[row], &matching, &mut found);
                self.seen.mark(matches, rules)?;
                match matches {
                    _ if rules.stands_alone(matches.len())? => rights.push(NONE),
                    _ if rules.is_filter() => {}
                    &[only] => rights.push(only),
                    _ => rights.extend_from_slice(matches),
                }
                match rights.len() - lefts.len() {
                    0 => {}
                    1 => lefts.push(row as u32),
                    _ => lefts.resize(rights.len(), row as u32),
                }
            }
            let pairs = sent..lefts.len().min(sent + most);
            sent = pairs.end;
            let (left, right) = (&lefts[pairs.clone()], &rights[pairs]);
            let gather = || matching.gather((&self.left, left), (&self.right.rows, right));
            (!left.is_empty()).then(gather).transpose()
        }))
    }
}
