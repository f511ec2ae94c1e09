//! Comparing each row with the one before it, 64 rows to a word.

use super::column::{KeyColumn, KeyValues, compare_bytes, inline_rank};
use crate::base::{bits_where, bits_where_differ, vectorised};
use crate::types::is_inline;

/// A set of the rows of one batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits(pub(crate) Vec<u64>);

impl Bits {
    /// The empty set, with room for this many rows.
    pub fn none(rows: usize) -> Self {
        Self(vec![0; rows.div_ceil(64)])
    }

    /// Adds a row.
    pub fn insert(&mut self, row: usize) {
        self.0[row / 64] |= 1 << (row % 64);
    }

    /// Whether a row is in the set.
    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    /// Replaces each word by `combine` of it and the same word of `other`.
    pub fn merge(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        for (word, &theirs) in self.0.iter_mut().zip(&other.0) {
            *word = combine(*word, theirs);
        }
    }

    /// How many rows there are.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().enumerate().flat_map(|(at, &word)| {
            let rest = |&word: &u64| Some(word & word.wrapping_sub(1));
            let words = std::iter::successors(Some(word), rest).take_while(|&word| word != 0);
            words.map(move |word| at * 64 + word.trailing_zeros() as usize)
        })
    }

    /// The rows as a list.
    pub fn to_rows(&self) -> Vec<u32> {
        /// Rows are written this many at a time: a loop that stopped exactly would be mispredicted.
        const STRIDE: usize = 6;
        vectorised(
            #[inline(always)]
            || {
                let count = self.count();
                let (mut rows, mut done) = (vec![0; count + STRIDE], 0);
                for (first, mut word) in (0..).step_by(64).zip(self.0.iter().copied()) {
                    let end = done + word.count_ones() as usize;
                    while done < end {
                        for row in &mut rows[done..done + STRIDE] {
                            *row = first + word.trailing_zeros();
                            word &= word.wrapping_sub(1);
                        }
                        done += STRIDE;
                    }
                    done = end;
                }
                rows.truncate(count);
                rows
            },
        )
    }

    /// The rows that pass `test`.
    fn those(&self, test: impl Fn(usize) -> bool) -> Self {
        let mut found = Self(vec![0; self.0.len()]);
        let rows = self.to_rows().into_iter().map(|row| row as usize);
        rows.filter(|&row| test(row)).for_each(|row| found.insert(row));
        found
    }

    /// The first row.
    pub fn first(&self) -> Option<usize> {
        self.iter().next()
    }

    /// The last row.
    pub fn last(&self) -> Option<usize> {
        let at = self.0.iter().rposition(|&word| word != 0)?;
        Some(at * 64 + self.0[at].ilog2() as usize)
    }
}

/// The rows, other than the first, that `test` picks given the values above and their own.
fn neighbours<T>(values: &[T], test: impl FnOnce(&[T], &[T]) -> Vec<u64>) -> Bits {
    let Some(pairs) = values.len().checked_sub(1) else { return Bits::default() };
    let (mut words, mut carry) = (test(&values[..pairs], &values[1..]), 0);
    words.resize(values.len().div_ceil(64), 0);
    for word in &mut words {
        (*word, carry) = (*word << 1 | carry, *word >> 63);
    }
    Bits(words)
}

fn pairs_where<T: Copy>(values: &[T], test: impl Fn(T, T) -> bool) -> Bits {
    neighbours(values, |above, own| bits_where(above, own, test))
}

/// The first row, and each that differs from the one before in any of the columns. The set has room
/// for one more, which can stand for the end.
pub fn run_starts(columns: &[KeyColumn], rows: usize) -> Bits {
    let mut starts = Bits::none(rows + 1);
    if rows > 0 {
        starts.insert(0);
        columns.iter().for_each(|column| starts.merge(&changes(column, &starts), |a, b| a | b));
    }
    starts
}

/// The first row of each run of rows that are equal in the columns, and then the end.
pub fn run_edges(columns: &[KeyColumn], rows: usize) -> Bits {
    let mut edges = run_starts(columns, rows);
    edges.insert(rows);
    edges
}

/// Gives each of so many rows the number of its run, given where the runs start.
pub fn spread(numbers: &[u32], starts: &Bits, rows: usize) -> Vec<u32> {
    /// Long runs are written this many rows at a time, and the next writes over the excess.
    const STRIDE: usize = 16;
    if numbers.len() * STRIDE <= rows {
        let (mut spread, firsts) = (vec![0; rows + STRIDE], starts.to_rows());
        let ends = firsts.iter().skip(1).map(|&end| end as usize).chain([rows]);
        for ((&number, &first), end) in numbers.iter().zip(&firsts).zip(ends) {
            for at in (first as usize..end).step_by(STRIDE) {
                spread[at..at + STRIDE].fill(number);
            }
        }
        spread.truncate(rows);
        return spread;
    }
    let (mut spread, mut run) = (vec![0; rows], usize::MAX);
    for (rows, mut word) in spread.chunks_mut(64).zip(starts.0.iter().copied()) {
        for number in rows {
            run = run.wrapping_add(word as usize & 1);
            (*number, word) = (numbers[run], word >> 1);
        }
    }
    spread
}

/// The rows, other than the first and those already `settled`, that differ from the one before.
pub fn changes(column: &KeyColumn, settled: &Bits) -> Bits {
    let mut changed = match &column.values {
        KeyValues::Narrow(values) => pairs_where(values, |a, b| a != b),
        KeyValues::Wide(values) => pairs_where(values, |a, b| a != b),
        KeyValues::Bytes(values) => neighbours(values.views(), bits_where_differ),
    };
    if let Some(nulls) = &column.nulls {
        let mut carry = u64::from(nulls.is_valid(0));
        for (word, known) in changed.0.iter_mut().zip(nulls.inner().bit_chunks().iter_padded()) {
            let known_before = known << 1 | carry;
            carry = known >> 63;
            *word = (*word & known & known_before) | (known ^ known_before);
        }
        if let (Some(last), used @ 1..) = (changed.0.last_mut(), column.rows() % 64) {
            *last &= (1 << used) - 1;
        }
    }
    changed.merge(settled, |changed, settled| changed & !settled);
    // Two views of long values may differ only in where the same bytes are kept.
    if let KeyValues::Bytes(values) = &column.values
        && !values.data_buffers().is_empty()
        && changed.first().is_some()
    {
        let views = &values.views()[..];
        let alike = pairs_where(views, |a, b| !is_inline(a) & (a as u64 == b as u64));
        for (at, (word, alike)) in changed.0.iter_mut().zip(alike.0).enumerate() {
            let mut unsure = *word & alike;
            while unsure != 0 {
                let (bit, row) =
                    (unsure.trailing_zeros(), at * 64 + unsure.trailing_zeros() as usize);
                let is_same = compare_bytes(values.value(row - 1), values.value(row)).is_eq()
                    & (column.is_missing(row - 1) == column.is_missing(row));
                *word &= !(u64::from(is_same) << bit);
                unsure &= unsure - 1;
            }
        }
    }
    changed
}

/// Whether inline views are in the order of their values. Read as bytes, each part is one load.
fn views_ascend(views: &[u8]) -> bool {
    let (mut before, mut descents) = (0, 0);
    for view in views.as_chunks::<16>().0 {
        let [length, a, b, c] = view.as_chunks::<4>().0 else {
            unreachable!("a view has 16 bytes")
        };
        let start = u64::from_be_bytes(*[*a, *b].as_flattened().first_chunk().expect("8 bytes"));
        let end = u64::from(u32::from_be_bytes(*c)) << 32 | u64::from(u32::from_le_bytes(*length));
        let rank = u128::from(start) << 64 | u128::from(end);
        descents += usize::from(rank < std::mem::replace(&mut before, rank));
    }
    descents == 0
}

impl KeyColumn {
    /// Whether one quick look shows that no row sorts before the one above it.
    pub fn is_plainly_sorted(&self) -> bool {
        #[inline(always)]
        fn ascends<T: Copy + Ord>(values: &[T]) -> bool {
            values.iter().zip(values.iter().skip(1)).fold(true, |all, (a, b)| all & (a <= b))
        }
        match &self.values {
            _ if self.nulls.is_some() || self.descending => false,
            KeyValues::Narrow(values) => vectorised(
                #[inline(always)]
                || ascends(values),
            ),
            KeyValues::Wide(values) => vectorised(
                #[inline(always)]
                || ascends(values),
            ),
            KeyValues::Bytes(it) => {
                it.data_buffers().is_empty() && views_ascend(it.views().inner().as_slice())
            }
        }
    }

    /// Those of `candidates`, which leave out the first row, that sort before the row above them.
    pub fn descents(&self, candidates: &Bits) -> Bits {
        let mut found = match (&self.values, &self.nulls, self.descending) {
            (KeyValues::Narrow(values), None, false) => pairs_where(values, |a, b| a > b),
            (KeyValues::Narrow(values), None, true) => pairs_where(values, |a, b| a < b),
            (KeyValues::Wide(values), None, false) => pairs_where(values, |a, b| a > b),
            (KeyValues::Wide(values), None, true) => pairs_where(values, |a, b| a < b),
            (KeyValues::Bytes(values), None, false) if values.data_buffers().is_empty() => {
                let views = &values.views()[..];
                candidates.those(|row| inline_rank(views[row - 1]) > inline_rank(views[row]))
            }
            _ => candidates.those(|row| self.compare(row - 1, self, row).is_gt()),
        };
        found.merge(candidates, |found, candidate| found & candidate);
        found
    }
}
