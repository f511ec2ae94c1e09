//! A column chunk's dictionary in the making.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;

use super::values::PageValues;
use crate::base::Result;
use crate::key::{KeyIndex, Keys};

#[derive(Default)]
pub struct Dictionary {
    index: KeyIndex,
    /// The entries, in the plain encoding.
    pub plain: Vec<u8>,
}

impl Dictionary {
    pub fn entries(&self) -> usize {
        self.index.count()
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        self.plain.len() + self.index.bytes()
    }

    /// Appends each value's position in the dictionary, to which new values are added.
    pub fn intern<V: PageValues>(&mut self, values: &ArrayRef, codes: &mut Vec<u32>) -> Result<()> {
        let (numbers, new) = self.index.insert(&Keys::of_groups(&[V::keys(values)], values.len())?);
        codes.extend(numbers);
        V::plain(&take(values, &UInt32Array::from(new), None)?, &mut self.plain);
        Ok(())
    }
}
