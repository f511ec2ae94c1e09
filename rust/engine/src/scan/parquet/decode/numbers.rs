//! Values of four or eight bytes, which parquet and Arrow lay out alike.

use std::marker::PhantomData;

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use bytes::{Buf, Bytes};

use super::flat::ValueDecoder;
use super::hybrid::ArraySlot;
use crate::scan::parquet::damage::{Flaw, SHORT_PAGE};
use crate::types::tagged_na;

/// The bits of a number, whatever they mean.
pub trait Word: ArrowNativeType + ArraySlot {
    fn extend(out: &mut Vec<Self>, bytes: &[u8]);
}

impl Word for u32 {
    fn extend(out: &mut Vec<Self>, bytes: &[u8]) {
        out.extend(bytes.as_chunks().0.iter().map(|word| Self::from_le_bytes(*word)));
    }
}

impl Word for u64 {
    fn extend(out: &mut Vec<Self>, bytes: &[u8]) {
        out.extend(bytes.as_chunks().0.iter().map(|word| Self::from_le_bytes(*word)));
    }
}

pub fn skip_bytes(page: &mut Bytes, length: usize) -> Result<(), Flaw> {
    (length <= page.len()).then(|| page.advance(length)).ok_or(SHORT_PAGE)
}

pub struct WordDecoder<W>(DataType, PhantomData<W>);

impl<W: Word> WordDecoder<W> {
    pub fn new(data: DataType) -> Self {
        assert_eq!(data.primitive_width(), Some(size_of::<W>()));
        Self(data, PhantomData)
    }
}

impl<W: Word> ValueDecoder for WordDecoder<W> {
    type Item = W;

    fn width(&self) -> Option<usize> {
        Some(size_of::<W>())
    }

    fn plain(&mut self, page: &mut Bytes, count: usize, out: &mut Vec<W>) -> Result<(), Flaw> {
        W::extend(out, page.get(..count * size_of::<W>()).ok_or(SHORT_PAGE)?);
        self.skip(page, count)
    }

    fn skip(&self, page: &mut Bytes, count: usize) -> Result<(), Flaw> {
        skip_bytes(page, count * size_of::<W>())
    }

    fn tagged(&mut self, tag: u8) -> Option<W> {
        let bits = usize::try_from(tagged_na(tag).to_bits()).ok();
        W::from_usize(bits.filter(|_| self.0 == DataType::Float64)?)
    }

    fn array(&mut self, items: Vec<W>, nulls: Option<NullBuffer>) -> ArrayRef {
        let data = ArrayData::builder(self.0.clone()).len(items.len()).nulls(nulls);
        let data = data.add_buffer(Buffer::from_vec(items)).build();
        make_array(data.expect("the type is primitive and as wide as `W`, and `nulls` fits"))
    }
}
