//! Decimals of up to 16 bytes, widened to Arrow's.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use super::flat::ValueDecoder;
use super::numbers::skip_bytes;
use crate::scan::parquet::damage::{Flaw, SHORT_PAGE};

pub struct DecimalDecoder {
    data: DataType,
    physical: Physical,
    width: usize,
}

impl DecimalDecoder {
    /// `None` unless the column is read as `Decimal128`, from values of one width.
    pub fn new(column: &ColumnDescriptor, data: &DataType) -> Option<Self> {
        let physical = column.physical_type();
        let width = match (physical, column.type_length()) {
            (Physical::INT32, _) => 4,
            (Physical::INT64, _) => 8,
            (Physical::FIXED_LEN_BYTE_ARRAY, width @ 1..=16) => width as usize,
            _ => return None,
        };
        matches!(data, DataType::Decimal128(..)).then(|| Self {
            data: data.clone(),
            physical,
            width,
        })
    }
}

/// Values whose first byte is the greatest. Each is loaded with the bytes after it, which a shift
/// then drops.
fn big_endian(bytes: &[u8], width: usize, out: &mut Vec<u128>) {
    let value = |start: usize| {
        let word = bytes[start..].first_chunk().copied().unwrap_or_else(|| {
            std::array::from_fn(|at| bytes.get(start + at).copied().unwrap_or(0))
        });
        (i128::from_be_bytes(word) >> (128 - 8 * width)) as u128
    };
    out.extend((0..bytes.len() / width).map(|at| value(at * width)));
}

impl ValueDecoder for DecimalDecoder {
    type Item = u128;

    fn width(&self) -> Option<usize> {
        Some(self.width)
    }

    fn plain(&mut self, page: &mut Bytes, count: usize, out: &mut Vec<u128>) -> Result<(), Flaw> {
        let bytes = page.get(..count * self.width).ok_or(SHORT_PAGE)?;
        match self.physical {
            Physical::INT32 => {
                out.extend(bytes.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it) as u128));
            }
            Physical::INT64 => {
                out.extend(bytes.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it) as u128));
            }
            _ => big_endian(bytes, self.width, out),
        }
        self.skip(page, count)
    }

    fn skip(&self, page: &mut Bytes, count: usize) -> Result<(), Flaw> {
        skip_bytes(page, count * self.width)
    }

    fn array(&mut self, items: Vec<u128>, nulls: Option<NullBuffer>) -> ArrayRef {
        let values = Buffer::from_vec(items).into();
        Arc::new(Decimal128Array::new(values, nulls).with_data_type(self.data.clone()))
    }
}
