//! Finding the rows of a key whose values lie within bounds, as ranges.
//!
//! Each key's rows are sorted by the first column, which is searched. Any others are tested, a node
//! at a time where a tree of their extents can tell for all the rows below it.

use std::ops::Range;

use arrow_array::{Array, Int64Array, UInt32Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};

/// A least and a greatest position along an axis.
pub type Extent = [i64; 2];

pub const EVERYTHING: Extent = [i64::MIN, i64::MAX];
pub const NOTHING: Extent = [i64::MAX, i64::MIN];

/// The rows under a leaf of the tree. Up to twice as many are searched with no shortcut.
const LEAF: usize = 32;

/// The least extent that holds all of these.
pub fn hull(extents: impl IntoIterator<Item = Extent>) -> Extent {
    extents.into_iter().fold(NOTHING, |a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

#[inline]
pub fn overlap(a: Extent, b: Extent) -> bool {
    a[0].max(b[0]) <= a[1].min(b[1])
}

#[derive(Default)]
pub struct Index {
    edges: Vec<u32>,
    values: Vec<ScalarBuffer<i64>>,
    /// For each column but the first, the extents of its nodes at each level, from the leaves up.
    trees: Vec<Vec<Vec<Extent>>>,
}

fn tree(values: &[i64]) -> Vec<Vec<Extent>> {
    let leaves = values.chunks(LEAF).map(|rows| hull(rows.iter().map(|&it| [it, it]))).collect();
    let above = |level: &Vec<Extent>| {
        (level.len() > 1).then(|| level.chunks(2).map(|it| hull(it.iter().copied())).collect())
    };
    std::iter::successors(Some(leaves), above).collect()
}

fn keys(edges: &[u32]) -> impl Iterator<Item = Range<usize>> {
    edges.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}

impl Index {
    /// With it come the rows that it has, in its order, unless that is all of them as they stand.
    /// It has none with a missing value.
    pub fn new(columns: &[Int64Array], edges: &[u32]) -> (Self, Option<UInt32Array>) {
        let mut values: Vec<_> = columns.iter().map(|it| it.values().clone()).collect();
        let known = NullBuffer::union_many(columns.iter().map(Array::nulls));
        let known = known.filter(|it| it.null_count() > 0);
        let is_sorted = |first: &ScalarBuffer<i64>| keys(edges).all(|it| first[it].is_sorted());
        let (mut own_edges, mut order) = (edges.to_vec(), None);
        if known.is_some() || !values.first().is_none_or(is_sorted) {
            let mut rows: Vec<u32> = Vec::with_capacity(values[0].len());
            for (key, end) in keys(edges).zip(&mut own_edges[1..]) {
                let (start, is_known) =
                    (rows.len(), |&row: &usize| known.as_ref().is_none_or(|it| it.is_valid(row)));
                rows.extend(key.filter(is_known).map(|row| row as u32));
                rows[start..].sort_unstable_by_key(|&row| values[0][row as usize]);
                *end = rows.len() as u32;
            }
            for column in &mut values {
                *column = rows.iter().map(|&row| column[row as usize]).collect();
            }
            order = Some(rows.into());
        }
        let trees = values.iter().skip(1).map(|column| tree(column)).collect();
        (Self { edges: own_edges, values, trees }, order)
    }

    /// Calls `found` with each of the rows `left`, and ranges of the key's rows that are within its
    /// `bounds`, of which there is a list for each column.
    #[inline]
    pub fn search(
        &self,
        key: usize,
        left: Range<usize>,
        bounds: &[Vec<Extent>],
        found: &mut impl FnMut(usize, Range<usize>),
    ) {
        let (start, end) = (self.edges[key] as usize, self.edges[key + 1] as usize);
        let Some(values) = self.values.first().map(|first| &first[start..end]) else {
            return left.for_each(|row| found(row, start..end));
        };
        let is_long = values.len() > 2 * LEAF;
        let (mut last, mut rows) = (NOTHING, 0..0);
        for (row, &[least, most]) in left.clone().zip(&bounds[0][left]) {
            if !is_long {
                rows = values.partition_point(|&it| it < least)
                    ..values.partition_point(|&it| it <= most);
            } else if [least, most] != last {
                last = [least, most];
                rows = count_while(values, |it| it < least)..count_while(values, |it| it <= most);
            }
            let rows = start + rows.start..start + rows.end;
            match self.trees.first() {
                _ if rows.is_empty() => {}
                None => found(row, rows),
                Some(_) if rows.len() <= 2 * LEAF => self.test(rows, (bounds, row), found),
                Some(tree) => self.descend((tree.len() - 1, 0), &rows, (bounds, row), found),
            }
        }
    }

    fn test(
        &self,
        rows: Range<usize>,
        (bounds, row): (&[Vec<Extent>], usize),
        found: &mut impl FnMut(usize, Range<usize>),
    ) {
        let mut start = rows.start;
        for at in rows.start..=rows.end {
            let mut others = self.values.iter().zip(bounds).skip(1);
            if at == rows.end || !others.all(|(values, it)| overlap([values[at]; 2], it[row])) {
                if start < at {
                    found(row, start..at);
                }
                start = at + 1;
            }
        }
    }

    fn descend(
        &self,
        (level, node): (usize, usize),
        rows: &Range<usize>,
        (bounds, row): (&[Vec<Extent>], usize),
        found: &mut impl FnMut(usize, Range<usize>),
    ) {
        let size = LEAF << level;
        let own = rows.start.max(node * size)..rows.end.min((node + 1) * size);
        let both = || self.trees.iter().zip(&bounds[1..]).map(|(a, b)| (a[level][node], b[row]));
        if own.is_empty() || !both().all(|(extent, bounds)| overlap(extent, bounds)) {
            return;
        }
        if both().all(|(extent, bounds)| hull([extent, bounds]) == bounds) {
            found(row, own);
        } else if level == 0 {
            self.test(own, (bounds, row), found);
        } else {
            self.descend((level - 1, 2 * node), rows, (bounds, row), found);
            self.descend((level - 1, 2 * node + 1), rows, (bounds, row), found);
        }
    }
}

/// How many of many sorted values pass a test. In a block of a long key that is mostly all or none.
#[inline]
pub fn count_while<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> usize {
    match values {
        [first, ..] if !test(*first) => 0,
        [.., last] if test(*last) => values.len(),
        _ => values.partition_point(|&it| test(it)),
    }
}
