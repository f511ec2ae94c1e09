//! Comparing each row with the one before it, 64 rows to a word.

use super::column::{INLINE, KeyColumn, Values};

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
        let mut rows = Vec::with_capacity(self.0.iter().map(|w| w.count_ones() as usize).sum());
        self.iter().for_each(|row| rows.push(row as u32));
        rows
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

/// The rows, other than the first, for which `test(previous, this)` holds.
///
/// Tests go to bytes and then to bits by one multiplication for each eight, which compiles to
/// vector code on every target.
fn pairs_where<T: Copy>(values: &[T], test: impl Fn(T, T) -> bool) -> Bits {
    let word = |at: usize| {
        let (from, to) = ((at * 64).max(1), values.len().min(at * 64 + 64));
        let mut flags = [0u8; 64];
        let pairs = values[from - 1..to - 1].iter().zip(&values[from..to]);
        for (flag, (&previous, &this)) in flags[from - at * 64..].iter_mut().zip(pairs) {
            *flag = u8::from(test(previous, this));
        }
        flags.as_chunks::<8>().0.iter().rev().fold(0, |word, &eight| {
            word << 8 | u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
        })
    };
    Bits((0..values.len().div_ceil(64)).map(word).collect())
}

/// The rows, other than the first, whose value differs from the one before.
pub fn changes(column: &KeyColumn) -> Bits {
    let mut changed = match &column.values {
        Values::Narrow(values) => pairs_where(values, |a, b| a != b),
        Values::Wide(values) => pairs_where(values, |a, b| a != b),
        Values::Bytes(values) => pairs_where(values.views(), |a, b| a != b),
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
    // Two views of long values may differ only in where the same bytes are kept.
    if let Values::Bytes(values) = &column.values
        && !values.data_buffers().is_empty()
    {
        let views = values.views();
        for row in changed.clone().iter() {
            let alike = views[row] as u32 > INLINE && views[row] as u64 == views[row - 1] as u64;
            if alike && column.compare(row - 1, column, row).is_eq() {
                changed.0[row / 64] &= !(1 << (row % 64));
            }
        }
    }
    changed
}

impl KeyColumn {
    /// Those of `candidates`, which leave out the first row, that sort before the row above them.
    pub fn descents(&self, candidates: &Bits) -> Bits {
        let mut found = match (&self.values, &self.nulls, self.descending) {
            (Values::Narrow(values), None, false) => pairs_where(values, |a, b| a > b),
            (Values::Narrow(values), None, true) => pairs_where(values, |a, b| a < b),
            (Values::Wide(values), None, false) => pairs_where(values, |a, b| a > b),
            (Values::Wide(values), None, true) => pairs_where(values, |a, b| a < b),
            _ => {
                let mut found = Bits::none(self.rows());
                let descends = |&row: &usize| self.compare(row - 1, self, row).is_gt();
                candidates.iter().filter(descends).for_each(|row| found.insert(row));
                found
            }
        };
        found.merge(candidates, |found, candidate| found & candidate);
        found
    }
}
