//! The stable sort of a batch.
//!
//! Rows are sorted by a code for as much of the key as fits in 64 bits. The rest of the key is
//! read, in the same way, only for the rows that still tie.

use std::ops::Range;

use arrow_array::UInt32Array;

use super::adjacent::{Bits, changes, run_edges};
use super::column::Keys;
use super::digits::Digits;
use super::radix::{CodedRow, Radix};

/// Making codes has a fixed cost, which this few rows don't repay.
const DIRECT_ROWS: usize = 48;

/// What is known of the rows' order already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presorted {
    /// Nothing.
    No,
    /// They are sorted by this many of the key columns.
    ByColumns(usize),
}

/// Of the stretches of rows that are equal in the first columns, those that aren't yet in order.
fn out_of_order(keys: &Keys, columns: usize) -> Vec<Range<usize>> {
    let mut settled = run_edges(&keys.columns[..columns], keys.rows);
    let (edges, mut descents) = (settled.to_rows(), Bits::none(keys.rows));
    for column in &keys.columns[columns..] {
        let changed = changes(column, &settled);
        descents.merge(&column.descents(&changed), |a, b| a | b);
        settled.merge(&changed, |a, b| a | b);
    }
    let (descents, mut passed) = (descents.to_rows(), 0);
    let has_descent = |ends: &&[u32]| {
        let before = passed;
        passed += descents[passed..].iter().take_while(|&&row| row < ends[1]).count();
        passed > before
    };
    edges.windows(2).filter(has_descent).map(|ends| ends[0] as usize..ends[1] as usize).collect()
}

/// The rows in key order. Rows with equal keys keep their order.
pub fn sort_order(keys: &Keys, presorted: Presorted) -> UInt32Array {
    let (settled, tied) = match presorted {
        Presorted::No => (0, Vec::from_iter(Some(0..keys.rows))),
        Presorted::ByColumns(columns) => (columns, out_of_order(keys, columns)),
    };
    let mut order: Vec<_> = (0..keys.rows as u32).collect();
    sort_within(keys, settled, &mut order, tied);
    order.into()
}

/// Sorts each of the `tied` stretches of `order`, whose rows are equal in `settled` columns.
pub(super) fn sort_within(
    keys: &Keys,
    settled: usize,
    order: &mut [u32],
    mut tied: Vec<Range<usize>>,
) {
    let (mut digits, mut radix) = (Digits::new(&keys.columns[settled..]), Radix::default());
    let mut items = Vec::new();
    while !digits.is_done() {
        let rows: usize = tied.iter().map(Range::len).sum();
        if rows <= DIRECT_ROWS || digits.is_long() {
            for stretch in tied {
                order[stretch].sort_by(|&a, &b| keys.compare(a as usize, keys, b as usize));
            }
            return;
        }
        items.clear();
        items.reserve_exact(rows);
        for stretch in &tied {
            items.extend(order[stretch.clone()].iter().map(|&row| CodedRow { code: 0, row }));
        }
        digits.encode(&mut items, rows.div_ceil(tied.len()));
        let mut rest = &mut items[..];
        for stretch in std::mem::take(&mut tied) {
            let (these, mut start);
            ((these, rest), start) = (rest.split_at_mut(stretch.len()), stretch.start);
            radix.sort(these);
            order[stretch].iter_mut().zip(&*these).for_each(|(row, item)| *row = item.row);
            if digits.is_done() {
                continue;
            }
            for equal in these.chunk_by(|a, b| a.code == b.code) {
                tied.extend((equal.len() > 1).then_some(start..start + equal.len()));
                start += equal.len();
            }
        }
        digits.skip_text(|column| {
            let is_equal =
                |two: &[u32]| column.compare(two[0] as usize, column, two[1] as usize).is_eq();
            tied.iter().all(|stretch| order[stretch.clone()].windows(2).all(is_equal))
        });
    }
}
