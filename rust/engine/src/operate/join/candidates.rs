//! Rows of the right side in memory, arranged so that finding a row's matches takes a search and
//! then time in step with their number.
//!
//! Each key's rows are sorted by the column of the first inequality, so the inequalities on that
//! column leave one stretch of rows. A tree holds the extremes of a second column, such as the
//! ends of intervals, and leads past the parts of the stretch where none can match. With no second
//! column, it finds the stretch's first or last row for `multiple`.

use std::ops::Range;

use super::operands::{Operands, has};
use super::{InequalitySign, Matching, Multiple, NONE};
use crate::base::{Batch, Reservation, Result};
use crate::key::{KeyColumn, Keys, Point, Presorted, by_number, sort_order};
use crate::store::KeptRows;

/// The rows under a leaf of the tree.
const LEAF: usize = 16;

/// A value as an integer in the same order, unless it is text or missing.
#[inline]
fn number(column: &KeyColumn, row: usize) -> Option<i64> {
    if let Point::Number(number) = column.point(row) { Some(number as i64) } else { None }
}

impl Matching {
    /// Rows of the right in memory, if the pool has room for one batch of them, for their [`Candidates`] and
    /// for `more` bytes a row.
    pub(super) fn load_right(
        &self,
        rows: &KeptRows,
        more: usize,
    ) -> Result<Option<(Vec<Batch>, Reservation)>> {
        let bytes = rows.bytes + rows.rows * (Candidates::ROW_BYTES + more);
        // Rows are numbered in 32 bits, and nested columns are indexed in 31.
        let is_indexable = rows.rows.max(rows.bytes) < i32::MAX as usize;
        let Some(room) = self.run.pool.reserve(bytes).filter(|_| is_indexable) else {
            return Ok(None);
        };
        let mut batches = vec![self.right.empty.clone()];
        for block in &rows.blocks {
            self.run.check()?;
            batches.push(block.load()?);
        }
        Ok(Some((batches, room)))
    }
}

pub(super) struct Candidates {
    pub rows: Batch,
    pub operands: Operands,
    /// The rows that can match, by key and then by the first operand.
    order: Vec<u32>,
    /// The first operand in that order, for a quicker search. Empty if it is text or may be missing.
    numbers: Vec<i64>,
    /// Where each key starts in `order`, and then its end.
    edges: Vec<u32>,
    /// The inequalities on the column that the rows are sorted by.
    searched: Vec<(usize, InequalitySign)>,
    /// Those that are tested row by row. The tree is for the first.
    tested: Vec<(usize, InequalitySign)>,
    /// The best row under each node. Node `n` has the children `2n` and `2n + 1`.
    tree: Vec<u32>,
}

/// A left row that is being looked up.
#[derive(Clone, Copy)]
struct LeftRow<'a> {
    operands: &'a Operands,
    row: usize,
}

impl Candidates {
    /// The memory for each row, beyond the row, while it is arranged.
    pub const ROW_BYTES: usize = 40;

    /// Arranges rows, given the number of each one's key, which is less than `count`.
    pub fn new(rows: Batch, keys: &[u32], count: usize, matching: &Matching) -> Result<Self> {
        let operands = Operands::new(&rows, &matching.right, matching)?;
        let arrange = |mut rows: Vec<u32>| {
            rows.retain(|&row| operands.is_eligible(row as usize));
            by_number(rows.iter().copied(), keys, count)
        };
        let (mut order, mut edges) = arrange((0..rows.rows as u32).collect());
        let mut numbers = None;
        if let Some(first) = operands.values.first() {
            let follows = |&a: &u32, &b: &u32| {
                let (a, b) = (a as usize, b as usize);
                keys[a] != keys[b] || first.compare(a, first, b).is_le()
            };
            if !order.is_sorted_by(follows) {
                let keys = Keys { columns: vec![first.clone()], rows: rows.rows };
                let ranked = sort_order(&keys, Presorted::No).values().to_vec();
                (order, edges) = arrange(ranked);
            }
            if !matching.rules.na_matches {
                numbers = order.iter().map(|&row| number(first, row as usize)).collect();
            }
        }
        let columns = &matching.right.operands;
        let all = matching.comparisons.iter().copied().enumerate();
        let (searched, tested) = all.partition(|&(at, _)| columns[at] == columns[0]);
        let (numbers, tree) = (numbers.unwrap_or_default(), Vec::new());
        let mut this = Self { rows, operands, order, numbers, edges, searched, tested, tree };
        let multiple = matching.rules.multiple;
        if let Some(&(at, comparison)) = this.tested.first() {
            let (values, wants_least) = (&this.operands.values[at], comparison.looks_back());
            let is_less = |a: u32, b: u32| values.compare(a as usize, values, b as usize).is_lt();
            this.tree = this.tree_of(|a, b| if is_less(a, b) == wants_least { a } else { b });
        } else if multiple != Multiple::All && !matching.closest && !this.searched.is_empty() {
            this.tree = this.tree_of(|a, b| multiple.preferred(a, b));
        }
        Ok(this)
    }

    /// Arranges rows that all have the key numbered 0.
    pub fn of_one_key(rows: Batch, matching: &Matching) -> Result<Self> {
        let keys = vec![0; rows.rows];
        Self::new(rows, &keys, 1, matching)
    }

    fn tree_of(&self, better: impl Fn(u32, u32) -> u32) -> Vec<u32> {
        let better = |a: u32, b: u32| match (a, b) {
            (NONE, only) | (only, NONE) => only,
            _ => better(a, b),
        };
        let leaves = self.order.len().div_ceil(LEAF).next_power_of_two();
        let mut tree = vec![NONE; 2 * leaves];
        for (leaf, rows) in self.order.chunks(LEAF).enumerate() {
            tree[leaves + leaf] = rows.iter().copied().fold(NONE, better);
        }
        for node in (1..leaves).rev() {
            tree[node] = better(tree[2 * node], tree[2 * node + 1]);
        }
        tree
    }

    /// If equal keys are all that a match needs, one row of a key stands for all, and nothing is
    /// checked: the row of each key, or [`NONE`]. It is empty if that is the key's own number.
    pub fn only_rows(&self, Matching { rules, .. }: &Matching) -> Option<Vec<u32>> {
        if !self.operands.values.is_empty()
            || rules.has_checks()
            || rules.tracks_right()
            || (self.longest_key() > 1 && !rules.is_filter())
        {
            return None;
        }
        if self.order.len() == self.rows.rows && self.longest_key() <= 1 {
            return Some(Vec::new());
        }
        let row =
            |edge: &[u32]| if edge[0] < edge[1] { self.order[edge[0] as usize] } else { NONE };
        Some(self.edges.windows(2).map(row).collect())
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
            self.search(LeftRow { operands, row }, stretch, matching, found)
        };
        match matching.rules.multiple {
            Multiple::All => all,
            Multiple::First => &all[..all.len().min(1)],
            Multiple::Last => &all[all.len().saturating_sub(1)..],
        }
    }

    fn search<'a>(
        &'a self,
        sought: LeftRow,
        key: Range<usize>,
        matching: &Matching,
        found: &'a mut Vec<u32>,
    ) -> &'a [u32] {
        let (stretch, multiple) = (self.narrow(sought, key), matching.rules.multiple);
        found.clear();
        if stretch.is_empty() {
            return &[];
        } else if !self.tested.is_empty() {
            self.collect(sought, stretch, matching, found);
        } else if matching.rules.is_filter() {
            return &self.order[stretch];
        } else if matching.closest {
            return self.ties_at_end(stretch, matching.comparisons[0].looks_back());
        } else if multiple == Multiple::All {
            found.extend_from_slice(&self.order[stretch]);
        } else {
            found.extend(self.preferred(stretch, multiple));
        }
        found.sort_unstable();
        found
    }

    /// The rows that tie with the last or the first of a stretch. The sort kept their own order.
    fn ties_at_end(&self, stretch: Range<usize>, is_last: bool) -> &[u32] {
        let (rows, values) = (&self.order[stretch], &self.operands.values[0]);
        let nth = |n: usize| rows[if is_last { rows.len() - 1 - n } else { n }] as usize;
        let is_tied = |&row: &u32| values.compare(row as usize, values, nth(0)).is_eq();
        // Ties are usually few, so the search starts small.
        let mut most = 1;
        while most < rows.len() && is_tied(&(nth(most) as u32)) {
            most = rows.len().min(2 * most);
        }
        if is_last {
            let rows = &rows[rows.len() - most..];
            &rows[rows.partition_point(|row| !is_tied(row))..]
        } else {
            &rows[..rows[..most].partition_point(is_tied)]
        }
    }

    /// The row of a stretch that `multiple` picks: from the tree, and from what its leaves leave.
    fn preferred(&self, stretch: Range<usize>, multiple: Multiple) -> Option<u32> {
        let start = stretch.start.next_multiple_of(LEAF).min(stretch.end);
        let end = (stretch.end / LEAF * LEAF).max(start);
        let rest = self.order[stretch.start..start].iter().chain(&self.order[end..stretch.end]);
        let mut best = rest.copied().reduce(|a, b| multiple.preferred(a, b));
        let leaves = self.tree.len() / 2;
        let (mut low, mut high) = (leaves + start / LEAF, leaves + end / LEAF);
        while low < high {
            for row in [self.tree[low], self.tree[high - 1]] {
                best = Some(multiple.preferred(best.unwrap_or(row), row));
            }
            (low, high) = (low.div_ceil(2), high / 2);
        }
        best
    }

    /// Finds the rows of a stretch that meet the other inequalities.
    fn collect(
        &self,
        sought: LeftRow,
        stretch: Range<usize>,
        matching: &Matching,
        found: &mut Vec<u32>,
    ) {
        let first = &self.operands.values[0];
        let backwards = matching.closest && matching.comparisons[0].looks_back();
        let mut is_done = |row: u32| {
            let is_further =
                |best: &u32| first.compare(*best as usize, first, row as usize).is_ne();
            if matching.closest && found.first().is_some_and(is_further) {
                return true;
            }
            if self.tested.iter().all(|&test| self.holds_exactly(test, sought, row)) {
                found.push(row);
            }
            matching.rules.is_filter() && !found.is_empty()
        };
        if stretch.len() <= 4 * LEAF {
            self.scan(stretch, backwards, &mut is_done);
        } else {
            let root = (1, 0..self.tree.len() / 2 * LEAF);
            self.descend(root, &stretch, sought, backwards, &mut is_done);
        }
    }

    /// Whether an inequality holds in the order of keys, where missing values are greatest.
    #[inline]
    fn holds(&self, (at, comparison): (usize, InequalitySign), sought: LeftRow, row: u32) -> bool {
        let (left, right) = (&sought.operands.values[at], &self.operands.values[at]);
        comparison.holds(left.compare(sought.row, right, row as usize))
    }

    /// As in vctrs, a missing value is equal to its like, and neither less nor more than another.
    #[inline]
    fn holds_exactly(&self, test: (usize, InequalitySign), sought: LeftRow, row: u32) -> bool {
        let at = test.0;
        let (left, right) = (&sought.operands.values[at], &self.operands.values[at]);
        let are_known = has(&sought.operands.known[at], sought.row)
            && has(&self.operands.known[at], row as usize);
        self.holds(test, sought, row)
            && (are_known || left.compare(sought.row, right, row as usize).is_eq())
    }

    /// The part of a key's stretch that meets the inequalities on the sorted column.
    fn narrow(&self, sought: LeftRow, Range { mut start, mut end }: Range<usize>) -> Range<usize> {
        for &(at, comparison) in &self.searched {
            if !self.numbers.is_empty()
                && let Some(left) = number(&sought.operands.values[at], sought.row)
            {
                let (back, numbers) = (comparison.looks_back(), &self.numbers[start..end]);
                let early = match back == comparison.is_strict() {
                    true => numbers.partition_point(|&right| right < left),
                    false => numbers.partition_point(|&right| right <= left),
                };
                *(if back { &mut end } else { &mut start }) = start + early;
                continue;
            }
            let mut cut = |comparison: InequalitySign| {
                let back = comparison.looks_back();
                let is_early = |&row: &u32| self.holds((at, comparison), sought, row) == back;
                let edge = start + self.order[start..end].partition_point(is_early);
                *(if back { &mut end } else { &mut start }) = edge;
            };
            cut(comparison);
            if !has(&sought.operands.known[at], sought.row) {
                cut(InequalitySign::AtLeast);
                cut(InequalitySign::AtMost);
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
        sought: LeftRow,
        backwards: bool,
        done: &mut impl FnMut(u32) -> bool,
    ) -> bool {
        let within = span.start.max(stretch.start)..span.end.min(stretch.end);
        if within.is_empty() || !self.holds(self.tested[0], sought, self.tree[node]) {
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
        children.into_iter().any(|child| self.descend(child, stretch, sought, backwards, done))
    }
}
