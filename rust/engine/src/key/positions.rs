//! Finding values in a constant vector, as R's `match()` does: NA matches NA, and NaN matches NaN.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, StringViewArray};
use arrow_buffer::BooleanBuffer;

use super::{ABSENT, KeyIndex, Keys};
use crate::types::unless_all;

/// A flat vector, hashed. What is sought in it has the same storage.
pub struct Positions {
    index: KeyIndex,
    /// The first row with each distinct value.
    firsts: Vec<u32>,
}

fn keys_of(values: &ArrayRef) -> Keys {
    Keys::of_groups(std::slice::from_ref(values), values.len()).expect("a nested value was sought")
}

impl Positions {
    /// Hashes the values.
    pub fn new(values: &ArrayRef) -> Self {
        let mut index = KeyIndex::default();
        let (_, firsts) = index.insert(&keys_of(values));
        Self { index, firsts }
    }

    /// Hashes a factor's levels.
    pub fn of_levels(levels: &[String]) -> Self {
        Self::new(&(Arc::new(StringViewArray::from_iter_values(levels)) as ArrayRef))
    }

    /// Whether each value is there.
    pub fn contains(&self, values: &ArrayRef) -> BooleanBuffer {
        let numbers = self.index.find(&keys_of(values));
        BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] != ABSENT)
    }

    /// The first position of each value, from 1. It is missing if the value isn't there.
    pub fn find(&self, values: &ArrayRef) -> Int32Array {
        let numbers = self.index.find(&keys_of(values));
        let found = BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] != ABSENT);
        let position =
            |&number: &u32| self.firsts.get(number as usize).map_or(1, |&row| row as i32 + 1);
        Int32Array::new(numbers.iter().map(position).collect(), unless_all(found))
    }
}
