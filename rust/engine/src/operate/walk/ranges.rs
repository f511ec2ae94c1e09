//! An aggregate of ranges of rows, at a cost that grows with the logarithm of their length.
//!
//! A short range is folded row by row. A long one is two short ends and a few nodes of a binary
//! tree of states. Nothing is subtracted, and the fold doesn't mind the order of its rows.

use std::ops::Range;

use arrow_array::ArrayRef;

use crate::base::{Batch, Result, Run};
use crate::operate::Aggregate;
use crate::operate::folds::{Fold, FromFold};

/// The items under a leaf of a tree.
const LEAF: usize = 16;
/// A range up to this long is quicker without the tree.
const SHORT: usize = 3 * LEAF;
/// About what an aggregate holds for each row or result.
pub const STATE_BYTES: usize = 48;

/// A result and some of its rows, or a row and some of its results.
pub struct Link {
    one: u32,
    many: Range<u32>,
}

impl Link {
    #[inline]
    pub fn new(one: usize, many: Range<usize>) -> Self {
        Self { one: one as u32, many: many.start as u32..many.end as u32 }
    }

    #[inline]
    fn parts(&self) -> (usize, Range<usize>) {
        (self.one as usize, self.many.start as usize..self.many.end as usize)
    }
}

pub trait RangeFold: Send {
    /// Takes the rows that later links are about.
    fn read(&mut self, rows: &Batch) -> Result<()>;
    /// Opens so many results, of no rows.
    fn start(&mut self, results: usize);
    /// Adds each link's rows to its one result.
    fn gather(&mut self, links: &[Link]);
    /// Adds each link's one row to its results.
    fn spread(&mut self, links: &[Link]);
    /// The results.
    fn finish(&mut self, run: &Run) -> Result<ArrayRef>;
}

/// The folds of these aggregates. If one minds the order of rows, the column `places` has that.
pub fn range_folds(aggregates: &[Aggregate], places: usize) -> Result<Vec<Box<dyn RangeFold>>> {
    let fold = |Aggregate { signature, args, .. }: &Aggregate| {
        let mut args = args.clone();
        if signature.function.minds_order() {
            args.insert(signature.args.len(), places);
        }
        signature.with_placed_fold(OfColumns(args))
    };
    aggregates.iter().map(fold).collect()
}

/// Whether the rows need their places.
pub fn minds_order(aggregates: &[Aggregate]) -> bool {
    aggregates.iter().any(|it| it.signature.function.minds_order())
}

struct OfColumns(Vec<usize>);

impl FromFold for OfColumns {
    type Built = Box<dyn RangeFold>;

    fn build<F: Fold>(self, fold: F) -> Self::Built {
        let (input, rows, row_tree, results, result_tree) = Default::default();
        Box::new(Ranges { fold, args: self.0, input, rows, row_tree, results, result_tree })
    }
}

/// In a tree, the children of node `n` are `2n` and `2n + 1`, and the leaves are the second half.
/// It is empty until a long range needs it.
struct Ranges<F: Fold> {
    fold: F,
    args: Vec<usize>,
    input: Option<F::Input>,
    rows: usize,
    /// A node has the state of the rows below it.
    row_tree: Vec<F::State>,
    results: Vec<F::State>,
    /// A node has a state that all the results below it are owed.
    result_tree: Vec<F::State>,
}

/// Visits the nodes that make up the middle of a long range of `count` items, and gives its ends.
#[inline]
fn cover(range: Range<usize>, count: usize, mut visit: impl FnMut(usize)) -> [Range<usize>; 2] {
    let (first, last) = (range.start.div_ceil(LEAF), range.end / LEAF);
    let (mut low, mut high) = (first + count / LEAF, last + count / LEAF);
    while low < high {
        if low % 2 == 1 {
            visit(low);
        }
        if high % 2 == 1 {
            visit(high - 1);
        }
        (low, high) = (low.div_ceil(2), high / 2);
    }
    [range.start..first * LEAF, last * LEAF..range.end]
}

fn tree_of_rows<F: Fold>(fold: &F, input: &F::Input, rows: usize) -> Vec<F::State> {
    let leaves = rows / LEAF;
    let mut tree = vec![F::State::default(); 2 * leaves];
    for (leaf, state) in tree[leaves..].iter_mut().enumerate() {
        fold.add_rows(state, input, leaf * LEAF..(leaf + 1) * LEAF);
    }
    for node in (2..2 * leaves).rev() {
        let (parents, own) = tree.split_at_mut(node);
        fold.merge(&mut parents[node / 2], &own[0]);
    }
    tree
}

impl<F: Fold> RangeFold for Ranges<F> {
    fn read(&mut self, rows: &Batch) -> Result<()> {
        self.row_tree.clear();
        self.input = Some(self.fold.read(&rows.select(&self.args).columns)?);
        self.rows = rows.rows;
        Ok(())
    }

    fn start(&mut self, results: usize) {
        self.results.clear();
        self.results.resize_with(results, F::State::default);
    }

    fn gather(&mut self, links: &[Link]) {
        let Self { fold, input: Some(input), row_tree: tree, results, .. } = self else { return };
        // Rows with equal bounds often follow one another.
        let (mut last, mut state) = (0..0, F::State::default());
        for (result, rows) in links.iter().map(Link::parts) {
            if rows.len() <= SHORT {
                fold.add_rows(&mut results[result], input, rows);
                continue;
            }
            if tree.is_empty() {
                *tree = tree_of_rows(fold, input, self.rows);
            }
            if rows != last {
                (last, state) = (rows.clone(), F::State::default());
                for end in cover(rows, self.rows, |node| fold.merge(&mut state, &tree[node])) {
                    fold.add_rows(&mut state, input, end);
                }
            }
            fold.merge(&mut results[result], &state);
        }
    }

    fn spread(&mut self, links: &[Link]) {
        let Self { fold, input: Some(input), result_tree: tree, results, .. } = self else {
            return;
        };
        for (row, own) in links.iter().map(Link::parts) {
            if own.len() <= SHORT {
                results[own].iter_mut().for_each(|state| fold.add(state, input, row));
                continue;
            }
            tree.resize_with(2 * (results.len() / LEAF), F::State::default);
            for end in cover(own, results.len(), |node| fold.add(&mut tree[node], input, row)) {
                results[end].iter_mut().for_each(|state| fold.add(state, input, row));
            }
        }
    }

    fn finish(&mut self, run: &Run) -> Result<ArrayRef> {
        let mut tree = std::mem::take(&mut self.result_tree);
        for node in 2..tree.len() {
            let (parents, own) = tree.split_at_mut(node);
            self.fold.merge(&mut own[0], &parents[node / 2]);
        }
        for (results, owed) in self.results.chunks_mut(LEAF).zip(&tree[tree.len() / 2..]) {
            results.iter_mut().for_each(|state| self.fold.merge(state, owed));
        }
        self.fold.finish(&self.results, run)
    }
}
