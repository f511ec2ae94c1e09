//! From pages to arrays. Dictionary and plain pages of numbers and text have a decoder of our
//! own, [`flat`]; the parquet crate's Arrow reader, [`ordinary`], takes everything else.
//! On snappy pages, ours is 2.6 to 2.8 times as fast as the crate for values that repeat, 1.7 for
//! distinct text and 1.2 for doubles with gaps (`cargo bench --bench scan`, on an AMD EPYC).
//!
//! The `unsafe` blocks here are tested on random tables and on damaged files, against what was
//! written and against the crate's reader, in `tests/decoding.rs` and `tests/damage.rs`.

mod codes;
mod data_page;
mod decimals;
mod flat;
mod hybrid;
mod large;
mod numbers;
mod ordinary;
mod text;
mod unpack;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use parquet::basic::Type as Physical;

use super::chunk::ColumnChunk;
use super::handles::TableFile;
use super::page::PageWalker;
use super::schema::ColumnStorage;
use crate::base::Result;
use codes::CodeDecoder;
use decimals::DecimalDecoder;
use flat::{Flat, ValueDecoder};
use numbers::WordDecoder;
use ordinary::CrateDecoder;
use text::TextDecoder;

pub use text::dictionary_values;
#[cfg(test)]
pub use unpack::for_width;

/// What to decode: some rows of one top-level column in one row group.
#[derive(Clone)]
pub struct DecodeRequest {
    pub input: TableFile,
    pub stored: Arc<ColumnStorage>,
    /// One for each leaf of the column.
    pub chunks: Vec<ColumnChunk>,
    /// The rows in the row group.
    pub group_rows: usize,
    /// The rows wanted: ascending, with no range empty.
    pub rows: Vec<Range<usize>>,
    /// The most rows that will be asked for at once.
    pub batch_rows: usize,
    /// About the most bytes that one array should hold, besides its fixed part.
    pub batch_bytes: usize,
    /// A larger page is not held whole, if that can be helped.
    pub page_bytes: usize,
}

impl DecodeRequest {
    fn pages(&self, leaf: usize) -> PageWalker {
        let end = self.rows.iter().map(|rows| rows.end).max().unwrap_or(0);
        PageWalker::new(&self.input, &self.stored.schema.column(leaf), &self.chunks[leaf])
            .expecting(end as f64 / self.group_rows as f64)
    }
}

/// Yields the rows of a [`DecodeRequest`], in the type that [`ColumnStorage::read`] names.
pub trait Decoder: Send {
    /// The next rows, of which at least `rows` are left. There is at least one, and there may be
    /// more or fewer than `rows`.
    fn next(&mut self, rows: usize) -> Result<ArrayRef>;
}

/// One of the functions below.
pub type MakeDecoder = fn(DecodeRequest) -> Result<Box<dyn Decoder>>;

/// The fastest decoder that can serve the request.
pub fn decoder(request: DecodeRequest) -> Result<Box<dyn Decoder>> {
    fastest(request, false)
}

/// The same, but rows that all come from the chunk's dictionary may be given as its codes.
pub fn keeping_codes(request: DecodeRequest) -> Result<Box<dyn Decoder>> {
    fastest(request, true)
}

fn fastest(request: DecodeRequest, keeps_codes: bool) -> Result<Box<dyn Decoder>> {
    use DataType as D;
    let [ColumnChunk { simple: true, .. }] = request.chunks[..] else { return ordinary(request) };
    let read = request.stored.read.clone();
    if let Some(decimals) = DecimalDecoder::new(&request.stored.schema.column(0), &read) {
        return Ok(Box::new(Flat::new(request, decimals)));
    }
    Ok(match (request.stored.schema.column(0).physical_type(), read.primitive_width(), &read) {
        (Physical::INT32 | Physical::FLOAT, Some(4), _) => {
            own(request, WordDecoder::<u32>::new(read), keeps_codes)
        }
        (Physical::INT64 | Physical::DOUBLE, Some(8), _) => {
            own(request, WordDecoder::<u64>::new(read), keeps_codes)
        }
        (Physical::BYTE_ARRAY, _, D::Utf8View | D::BinaryView) => {
            own(request, TextDecoder::new(read == D::Utf8View), keeps_codes)
        }
        _ => return ordinary(request),
    })
}

fn own(
    request: DecodeRequest,
    values: impl ValueDecoder + 'static,
    keeps_codes: bool,
) -> Box<dyn Decoder> {
    if keeps_codes {
        return Box::new(Flat::new(request, CodeDecoder::new(values)));
    }
    Box::new(Flat::new(request, values))
}

/// The parquet crate's decoder, which can serve any request.
pub fn ordinary(request: DecodeRequest) -> Result<Box<dyn Decoder>> {
    Ok(Box::new(CrateDecoder::new(&request)?))
}
