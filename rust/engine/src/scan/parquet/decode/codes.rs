//! Giving a column as its chunk's dictionary and codes, for a scan that may keep them.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_buffer::NullBuffer;
use bytes::Bytes;

use super::flat::ValueDecoder;
use super::hybrid::Hybrid;
use crate::base::{coded, is_fit_dictionary};
use crate::scan::parquet::damage::Flaw;

/// Codes from here up stand for plain values. A page counts its values in 31 bits.
const PLAIN: u32 = 1 << 31;

/// An array that takes any value from a plain page is flat.
pub struct CodeDecoder<V: ValueDecoder> {
    values: V,
    dictionary: Vec<V::Item>,
    /// The same once an array has wanted it, if it is fit for that.
    shared: Option<Option<ArrayRef>>,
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

    fn width(&self) -> Option<usize> {
        self.values.width()
    }

    fn dictionary(&mut self, page: Bytes, count: usize) -> Result<Vec<u32>, Flaw> {
        self.dictionary = self.values.dictionary(page, count)?;
        Ok((0..self.dictionary.len() as u32).collect())
    }

    fn look_up(
        codes: &mut Hybrid,
        count: usize,
        all: &[u32],
        out: &mut Vec<u32>,
    ) -> Result<(), Flaw> {
        codes.numbers(count, all, out)
    }

    fn plain(&mut self, page: &mut Bytes, count: usize, out: &mut Vec<u32>) -> Result<(), Flaw> {
        let before = self.plain.len();
        self.values.plain(page, count, &mut self.plain)?;
        out.extend((before..self.plain.len()).map(|at| PLAIN + at as u32));
        Ok(())
    }

    fn tagged(&mut self, tag: u8) -> Option<u32> {
        self.plain.push(self.values.tagged(tag)?);
        Some(PLAIN + self.plain.len() as u32 - 1)
    }

    fn skip(&self, page: &mut Bytes, count: usize) -> Result<(), Flaw> {
        self.values.skip(page, count)
    }

    fn held_bytes(&self) -> usize {
        self.values.held_bytes()
    }

    fn array(&mut self, codes: Vec<u32>, nulls: Option<NullBuffer>) -> ArrayRef {
        if self.plain.is_empty() && !self.dictionary.is_empty() {
            let shared = self.shared.get_or_insert_with(|| {
                let values = self.values.array(self.dictionary.clone(), None);
                is_fit_dictionary(&values).then_some(values)
            });
            if let Some(shared) = shared {
                return coded(UInt32Array::new(codes.into(), nulls), shared.clone());
            }
        }
        let plain = std::mem::take(&mut self.plain);
        if codes.iter().zip(PLAIN..).fold(true, |all, (&code, next)| all & (code == next)) {
            return self.values.array(plain, nulls);
        }
        // A missing row has the code 0, which may be in no dictionary.
        let value = |code: u32| match code {
            PLAIN.. => plain[(code - PLAIN) as usize],
            _ => self.dictionary.get(code as usize).copied().unwrap_or_default(),
        };
        let mut values: Vec<_> = codes.into_iter().map(value).collect();
        if let Some(nulls) = &nulls {
            (!nulls.inner()).set_indices().for_each(|row| values[row] = V::Item::default());
        }
        self.values.array(values, nulls)
    }
}
