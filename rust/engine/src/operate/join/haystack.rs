//! Rows of the right side in memory, arranged so that finding a row's matches takes a search and
//! then time in step with their number.
//!
//! Each key's rows are sorted by the column of the first inequality, so the inequalities on that
//! column leave one stretch of rows. A tree holds the extremes of a second column, such as the
//! ends of intervals, and leads past the parts of the stretch where none can match.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use super::{Comparison, Matching, Multiple, NONE, Side};
use crate::base::{Batch, Result};
use crate::order::key::{KeyColumn, Keys, Presorted, SortKey, sort_order};

/// The rows under a leaf of the tree.
const LEAF: usize = 16;

/// The values that are neither NA nor NaN. `None` means all.
fn known(array: &ArrayRef) -> Option<NullBuffer> {
    let numbers = |is_nan: &dyn Fn(usize) -> bool| {
        Some(NullBuffer::from(BooleanBuffer::collect_bool(array.len(), |row| !is_nan(row))))
    };
    let numbers = match array.data_type() {
        DataType::Float64 => {
            numbers(&|row| array.as_primitive::<Float64Type>().value(row).is_nan())
        }
        DataType::Float32 => {
            numbers(&|row| array.as_primitive::<Float32Type>().value(row).is_nan())
        }
        _ => None,
    };
    NullBuffer::union(array.nulls(), numbers.as_ref()).filter(|known| known.null_count() > 0)
}

#[inline]
fn has(rows: &Option<NullBuffer>, row: usize) -> bool {
    rows.as_ref().is_none_or(|rows| rows.is_valid(row))
}

impl Side {
    pub(super) fn keys_of(&self, batch: &Batch) -> Result<Keys> {
        Keys::of_groups(&batch.select(&self.keys).columns, batch.rows)
    }

    /// The rows with no missing value to compare. `None` means all.
    pub(super) fn complete(&self, batch: &Batch) -> Option<NullBuffer> {
        let both = |all: Option<NullBuffer>, &column: &usize| {
            NullBuffer::union(all.as_ref(), known(&batch.columns[column]).as_ref())
        };
        self.keys.iter().chain(&self.operands).fold(None, both)
    }
}

/// The values that a batch brings to the inequalities.
pub(super) struct Operands {
    pub values: Vec<KeyColumn>,
    known: Vec<Option<NullBuffer>>,
    eligible: Option<NullBuffer>,
}

impl Operands {
    pub fn new(batch: &Batch, side: &Side, matching: &Matching) -> Result<Self> {
        let column = |&at: &usize| KeyColumn::new(&batch.columns[at], SortKey::group(at));
        Ok(Self {
            values: side.operands.iter().map(column).collect::<Result<_>>()?,
            known: side.operands.iter().map(|&at| known(&batch.columns[at])).collect(),
            eligible: if matching.rules.na_matches { None } else { side.complete(batch) },
        })
    }

    /// Whether the row can match at all.
    #[inline]
    pub fn is_eligible(&self, row: usize) -> bool {
        has(&self.eligible, row)
    }
}

pub(super) struct Haystack {
    pub rows: Batch,
    pub operands: Operands,
    /// The rows that can match, by key and then by the first operand.
    order: Vec<u32>,
    /// Where each key starts in `order`, and then its end.
    edges: Vec<u32>,
    /// The inequalities on the column that the rows are sorted by.
    searched: Vec<(usize, Comparison)>,
    /// Those that are tested row by row. The tree is for the first.
    tested: Vec<(usize, Comparison)>,
    /// The row under each node that is likeliest to match. Node `n` has the children `2n`, `2n + 1`.
    tree: Vec<u32>,
}

/// A left row that is being looked up.
#[derive(Clone, Copy)]
struct Needle<'a> {
    operands: &'a Operands,
    row: usize,
}

impl Haystack {
    /// The memory for each row, beyond the row, while it is arranged.
    pub const ROW_BYTES: usize = 40;

    /// Arranges rows, given the number of each one's key, which is less than `count`.
    pub fn new(rows: Batch, keys: &[u32], count: usize, matching: &Matching) -> Result<Self> {
        let operands = Operands::new(&rows, &matching.right, matching)?;
        let mut ranked: Vec<u32> = match operands.values.first() {
            Some(first) => {
                let keys = Keys { columns: vec![first.clone()], rows: rows.rows };
                sort_order(&keys, Presorted::No).values().to_vec()
            }
            None => (0..rows.rows as u32).collect(),
        };
        ranked.retain(|&row| operands.is_eligible(row as usize));
        let mut edges = vec![0; count + 1];
        ranked.iter().for_each(|&row| edges[keys[row as usize] as usize] += 1);
        (1..=count).for_each(|key| edges[key] += edges[key - 1]);
        let mut order = vec![0; ranked.len()];
        for &row in ranked.iter().rev() {
            let end = &mut edges[keys[row as usize] as usize];
            *end -= 1;
            order[*end as usize] = row;
        }
        let columns = &matching.right.operands;
        let all = matching.comparisons.iter().copied().enumerate();
        let (searched, tested) = all.partition(|&(at, _)| columns[at] == columns[0]);
        let mut this = Self { rows, operands, order, edges, searched, tested, tree: Vec::new() };
        this.plant_tree();
        Ok(this)
    }

    /// Arranges rows that all have the key numbered 0.
    pub fn of_one_key(rows: Batch, matching: &Matching) -> Result<Self> {
        let keys = vec![0; rows.rows];
        Self::new(rows, &keys, 1, matching)
    }

    fn plant_tree(&mut self) {
        let Some(&(at, comparison)) = self.tested.first() else { return };
        let values = &self.operands.values[at];
        let likelier = |a: u32, b: u32| match (a, b) {
            (NONE, only) | (only, NONE) => only,
            _ if values.compare(a as usize, values, b as usize).is_lt()
                == comparison.looks_back() =>
            {
                a
            }
            _ => b,
        };
        let leaves = self.order.len().div_ceil(LEAF).next_power_of_two();
        self.tree = vec![NONE; 2 * leaves];
        for (leaf, rows) in self.order.chunks(LEAF).enumerate() {
            self.tree[leaves + leaf] = rows.iter().copied().fold(NONE, likelier);
        }
        for node in (1..leaves).rev() {
            self.tree[node] = likelier(self.tree[2 * node], self.tree[2 * node + 1]);
        }
    }

    /// The most matches that a row can have.
    pub fn longest_key(&self) -> usize {
        self.edges.windows(2).map(|edge| edge[1] - edge[0]).max().unwrap_or(0) as usize
    }

    /// The matches that count for a left row whose key has this number, in their own order. A
    /// filtering join gets any one. `found` is room to work in.
    #[inline]
    pub fn matches<'a>(
        &'a self,
        (operands, row): (&Operands, usize),
        key: u32,
        matching: &Matching,
        found: &'a mut Vec<u32>,
    ) -> &'a [u32] {
        if key == NONE || !operands.is_eligible(row) {
            return &[];
        }
        let stretch = self.edges[key as usize] as usize..self.edges[key as usize + 1] as usize;
        let all = if self.searched.is_empty() {
            &self.order[stretch]
        } else {
            self.collect(Needle { operands, row }, stretch, matching, found);
            found
        };
        match matching.rules.multiple {
            Multiple::All => all,
            Multiple::First => &all[..all.len().min(1)],
            Multiple::Last => &all[all.len().saturating_sub(1)..],
        }
    }

    fn collect(
        &self,
        needle: Needle,
        key: Range<usize>,
        matching: &Matching,
        found: &mut Vec<u32>,
    ) {
        found.clear();
        let (stretch, first) = (self.narrow(needle, key), &self.operands.values[0]);
        let backwards = matching.closest && matching.comparisons[0].looks_back();
        let mut is_done = |row: u32| {
            let is_further =
                |best: &u32| first.compare(*best as usize, first, row as usize).is_ne();
            if matching.closest && found.first().is_some_and(is_further) {
                return true;
            }
            if self.tested.iter().all(|&test| self.holds_exactly(test, needle, row)) {
                found.push(row);
            }
            matching.rules.is_filter() && !found.is_empty()
        };
        if self.tree.is_empty() || stretch.len() <= 4 * LEAF {
            self.scan(stretch, backwards, &mut is_done);
        } else {
            let root = (1, 0..self.tree.len() / 2 * LEAF);
            self.descend(root, &stretch, needle, backwards, &mut is_done);
        }
        found.sort_unstable();
    }

    /// Whether an inequality holds in the order of keys, where missing values are greatest.
    #[inline]
    fn holds(&self, (at, comparison): (usize, Comparison), needle: Needle, row: u32) -> bool {
        let (left, right) = (&needle.operands.values[at], &self.operands.values[at]);
        comparison.holds(left.compare(needle.row, right, row as usize))
    }

    /// As in vctrs, a missing value is equal to its like, and neither less nor more than another.
    #[inline]
    fn holds_exactly(&self, test: (usize, Comparison), needle: Needle, row: u32) -> bool {
        let at = test.0;
        let (left, right) = (&needle.operands.values[at], &self.operands.values[at]);
        let are_known = has(&needle.operands.known[at], needle.row)
            && has(&self.operands.known[at], row as usize);
        self.holds(test, needle, row)
            && (are_known || left.compare(needle.row, right, row as usize).is_eq())
    }

    /// The part of a key's stretch that meets the inequalities on the sorted column.
    fn narrow(&self, needle: Needle, Range { mut start, mut end }: Range<usize>) -> Range<usize> {
        for &(at, comparison) in &self.searched {
            let mut cut = |comparison: Comparison| {
                let back = comparison.looks_back();
                let is_early = |&row: &u32| self.holds((at, comparison), needle, row) == back;
                let edge = start + self.order[start..end].partition_point(is_early);
                *(if back { &mut end } else { &mut start }) = edge;
            };
            cut(comparison);
            if !has(&needle.operands.known[at], needle.row) {
                cut(Comparison::AtLeast);
                cut(Comparison::AtMost);
            } else if let Some(known) = &self.operands.known[at] {
                let rows = &self.order[start..end];
                end = start + rows.partition_point(|&row| known.is_valid(row as usize));
            }
        }
        start..end
    }

    fn scan(&self, at: Range<usize>, backwards: bool, done: &mut impl FnMut(u32) -> bool) -> bool {
        let mut rows = self.order[at].iter().copied();
        if backwards { rows.rev().any(done) } else { rows.any(done) }
    }

    /// Scans those leaves under a node that are in `stretch` and may hold a match, until `done`.
    fn descend(
        &self,
        (node, span): (usize, Range<usize>),
        stretch: &Range<usize>,
        needle: Needle,
        backwards: bool,
        done: &mut impl FnMut(u32) -> bool,
    ) -> bool {
        let within = span.start.max(stretch.start)..span.end.min(stretch.end);
        if within.is_empty() || !self.holds(self.tested[0], needle, self.tree[node]) {
            return false;
        }
        if span.len() == LEAF {
            return self.scan(within, backwards, done);
        }
        let middle = span.start + span.len() / 2;
        let mut children = [(2 * node, span.start..middle), (2 * node + 1, middle..span.end)];
        if backwards {
            children.reverse();
        }
        children.into_iter().any(|child| self.descend(child, stretch, needle, backwards, done))
    }
}
