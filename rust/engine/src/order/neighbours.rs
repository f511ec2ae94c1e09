//! One look at a batch, which finds where its keys start and whether it is in order.

use std::cmp::Ordering;

use super::keyed::Marks;
use crate::base::{Batch, Result};
use crate::key::{Bits, Keys, Point, SortKey, changes};

/// How each row of a batch stands to the row before it.
#[derive(Debug)]
pub struct Neighbours {
    /// Rows at which the columns that are claimed to be sorted change.
    pub lead_starts: Bits,
    /// The first row that breaks the claim.
    pub broken_at: Option<usize>,
    /// Rows that sort before the row above them.
    pub descents: Bits,
    /// Where groups start, and the rows that tie.
    pub marks: Marks,
}

impl Neighbours {
    /// Looks at a batch that isn't empty, given the keys of the batch before it. The first `lead`
    /// columns are claimed to be sorted, and the first `groups` columns make a group.
    pub fn new(keys: &Keys, previous: Option<&Keys>, lead: usize, groups: usize) -> Self {
        Self::of_stand_ins(keys, previous.map(|previous| (previous, keys)), lead, groups)
    }

    /// The same for `keys` that only compare among themselves as the batch's do. At the `edge` are
    /// the true keys of the batch before, and some that start with this one's first row.
    pub fn of_stand_ins(
        keys: &Keys,
        edge: Option<(&Keys, &Keys)>,
        lead: usize,
        groups: usize,
    ) -> Self {
        // The rows that an earlier column has told apart from the row above.
        let mut settled = Bits::none(keys.rows);
        if edge.is_none() {
            settled.insert(0);
        }
        let mut descents = Bits::none(keys.rows);
        let (mut lead_starts, mut broken_at, mut starts) = (Bits::default(), None, Vec::new());
        for at in 0..=keys.columns.len() {
            if at == lead {
                (lead_starts, broken_at) = (settled.clone(), descents.first());
            }
            if at == groups {
                starts = settled.to_rows();
            }
            let Some(column) = keys.columns.get(at) else { break };
            let mut changed = changes(column, &settled);
            descents.merge(&column.descents(&changed), |a, b| a | b);
            if let Some((previous, own)) = edge.filter(|_| !settled.contains(0)) {
                let order = previous.columns[at].compare(previous.rows - 1, &own.columns[at], 0);
                if order == Ordering::Greater {
                    descents.insert(0);
                }
                if order != Ordering::Equal {
                    changed.insert(0);
                }
            }
            settled.merge(&changed, |a, b| a | b);
        }
        let mut ties = Vec::new();
        if groups < keys.columns.len() {
            settled.0.iter_mut().for_each(|word| *word = !*word);
            ties.extend(settled.iter().take_while(|&row| row < keys.rows).map(|row| row as u32));
        }
        let marks = Marks { rows: keys.rows, starts, ties, missing: keys.count_missing(groups) };
        Self { lead_starts, broken_at, descents, marks }
    }

    /// Whether a batch is sorted by all its keys, and follows the one before.
    pub fn is_sorted(keys: &Keys, previous: Option<&Keys>) -> bool {
        let all = keys.columns.len();
        keys.rows == 0 || Self::new(keys, previous, all, all).broken_at.is_none()
    }
}

/// What some rows of a source show of a key.
#[derive(Debug, Default)]
pub struct KeySample {
    rows: usize,
    keys: usize,
    is_unsorted: bool,
    /// The ranks of the least and the greatest key that is not missing.
    pub extent: Option<(i64, i64)>,
}

impl KeySample {
    /// Keys are long if they have this many rows on average.
    const LONG_KEY_ROWS: usize = 1024;

    /// Looks at one more batch, on its own, and says whether all so far are sorted.
    pub fn add(&mut self, batch: &Batch, key: SortKey) -> Result<bool> {
        if batch.rows > 0 {
            let keys = Keys::new(batch, &[key])?;
            let seen = Neighbours::new(&keys, None, 1, 1);
            self.count(&keys, &seen);
            self.is_unsorted |= seen.broken_at.is_some();
        }
        Ok(self.is_sorted())
    }

    /// Takes note of a batch's keys, but not of their order.
    pub fn count(&mut self, keys: &Keys, seen: &Neighbours) {
        self.rows += keys.rows;
        self.keys += seen.marks.starts.len();
        let known = keys.columns[0].rows_before(&Point::Missing);
        self.cover([0, known.max(1) - 1].map(|row| keys.columns[0].point(row)).iter());
    }

    /// Takes note of some keys that the source has.
    pub fn cover<'a>(&mut self, points: impl Iterator<Item = &'a Point>) {
        for rank in points.filter_map(Point::rank) {
            let (least, most) = self.extent.unwrap_or((rank, rank));
            self.extent = Some((least.min(rank), most.max(rank)));
        }
    }

    /// Whether no row was out of order.
    pub fn is_sorted(&self) -> bool {
        !self.is_unsorted
    }

    /// Whether a key would have several rows, if it were in so many runs like those seen.
    pub fn repeats_in(&self, runs: usize) -> bool {
        self.rows * runs >= 4 * self.keys
    }

    /// Whether the keys seen have very many rows each.
    pub fn has_long_keys(&self) -> bool {
        self.rows > self.keys * Self::LONG_KEY_ROWS
    }
}
