//! Giving a column as its chunk's dictionary and codes, for a scan that may keep them.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, UInt32Array};
use arrow_buffer::NullBuffer;
use bytes::Bytes;

use super::flat::ValueDecoder;
use crate::scan::parquet::damage::Flaw;

/// Codes from here up stand for plain values. A page counts its values in 31 bits.
const PLAIN: u32 = 1 << 31;

/// An array that takes any value from a plain page is flat.
pub struct CodeDecoder<V: ValueDecoder> {
    values: V,
    dictionary: Vec<V::Item>,
    /// The same, once an array has had it.
    shared: Option<ArrayRef>,
    /// The plain values since the last array.
    plain: Vec<V::Item>,
}

impl<V: ValueDecoder> CodeDecoder<V> {
    pub fn new(values: V) -> Self {
        Self { values, dictionary: Vec::new(), shared: None, plain: Vec::new() }
    }
}

impl<V: ValueDecoder> ValueDecoder for CodeDecoder<V> {
    type Item = u32;
    const WIDTH: Option<usize> = V::WIDTH;

    fn dictionary(&mut self, page: Bytes, count: usize) -> Result<Vec<u32>, Flaw> {
        self.dictionary = self.values.dictionary(page, count)?;
        Ok((0..self.dictionary.len() as u32).collect())
    }

    fn plain(&mut self, page: &mut Bytes, count: usize, out: &mut Vec<u32>) -> Result<(), Flaw> {
        let before = self.plain.len();
        self.values.plain(page, count, &mut self.plain)?;
        out.extend((before..self.plain.len()).map(|at| PLAIN + at as u32));
        Ok(())
    }

    fn skip(&self, page: &mut Bytes, count: usize) -> Result<(), Flaw> {
        self.values.skip(page, count)
    }

    fn held_bytes(&self) -> usize {
        self.values.held_bytes()
    }

    fn array(&mut self, codes: Vec<u32>, nulls: Option<NullBuffer>) -> ArrayRef {
        let codes = UInt32Array::new(codes.into(), nulls.clone());
        if self.plain.is_empty() && !self.dictionary.is_empty() {
            let make = || self.values.array(self.dictionary.clone(), None);
            return Arc::new(DictionaryArray::new(
                codes,
                self.shared.get_or_insert_with(make).clone(),
            ));
        }
        let plain = std::mem::take(&mut self.plain);
        let value = |code: Option<u32>| match code {
            Some(code @ PLAIN..) => plain[(code - PLAIN) as usize],
            Some(code) => self.dictionary[code as usize],
            None => V::Item::default(),
        };
        self.values.array(codes.iter().map(value).collect(), nulls)
    }
}
