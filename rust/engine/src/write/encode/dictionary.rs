//! A column chunk's dictionary in the making.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;

use super::values::PageValues;
use crate::base::{Batch, Result};
use crate::key::{KeyIndex, KeyPlaces, Keys};

pub struct Dictionary {
    index: KeyIndex,
    places: KeyPlaces,
    /// The entries, in the plain encoding.
    pub plain: Vec<u8>,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self::within(0)
    }
}

impl Dictionary {
    /// An empty dictionary that is to take at most about so many bytes.
    pub fn within(bytes: usize) -> Self {
        let places = KeyPlaces::within((bytes / 16).min(1 << 20));
        Self { index: KeyIndex::default(), places, plain: Vec::new() }
    }

    pub fn entries(&self) -> usize {
        self.index.count()
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        self.plain.len() + self.index.bytes() + self.places.bytes()
    }

    /// Appends each value's position in the dictionary, to which new values are added.
    pub fn intern<V: PageValues>(&mut self, values: &ArrayRef, codes: &mut Vec<u32>) -> Result<()> {
        let (numbers, _) =
            self.places.through(&Batch::new(vec![values.clone()], values.len()), |it| {
                let values = &it.columns[0];
                let (numbers, new) =
                    self.index.insert(&Keys::of_groups(&[V::keys(values)], it.rows)?);
                V::plain(&take(values, &UInt32Array::from(new), None)?, &mut self.plain);
                Ok((numbers, Vec::new()))
            })?;
        match codes.is_empty() {
            true => *codes = numbers,
            false => codes.extend(numbers),
        }
        Ok(())
    }
}
