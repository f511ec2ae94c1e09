//! The values of a batch that a join compares, and which rows have them all.

use arrow_buffer::NullBuffer;

use super::{Matching, Side};
use crate::base::{Batch, Result};
use crate::expr::known;
use crate::key::{KeyColumn, Keys, SortKey};

#[inline]
pub(super) fn has(rows: &Option<NullBuffer>, row: usize) -> bool {
    rows.as_ref().is_none_or(|rows| rows.is_valid(row))
}

impl Side {
    pub(super) fn keys_of(&self, batch: &Batch) -> Result<Keys> {
        Keys::of_columns(batch, &self.keys)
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
    pub known: Vec<Option<NullBuffer>>,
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
