//! One flat column of a row group: dictionary pages while they pay, then plain ones.

use arrow_array::builder::{ArrayBuilder, BooleanBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use parquet::basic::{Encoding, PageType};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::schema::types::ColumnDescPtr;

use super::hybrid::{encode_codes, encode_presence};
use super::index::Index;
use super::numbers::Flags;
use super::page::{Page, Pager, Pages};
use super::values::Values;
use crate::base::{Error, Kind, Result, array_bytes};

const PAGE_BYTES: usize = 1 << 20;
/// A reader holds a dictionary whole, and a merge holds one for each of its files.
const DICTIONARY_BYTES: usize = 2 << 20;
/// Beyond this, look-ups miss the cache and codes save little.
const DICTIONARY_ENTRIES: usize = 1 << 16;
/// What an entry takes in memory beside its plain encoding.
const ENTRY_BYTES: usize = 32;
const SAMPLE_ROWS: usize = 4096;

/// A column chunk in the making.
pub trait Encoder: Send {
    fn push(&mut self, array: &ArrayRef, pager: &mut Pager) -> Result<()>;
    /// The memory that it holds.
    fn bytes(&self) -> usize;
    fn finish(self: Box<Self>, pager: &mut Pager) -> ParquetResult<(Pages, ColumnCloseResult)>;
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// No value has been seen.
    Undecided,
    Dictionary,
    /// The dictionary is a factor's levels, which other readers take from it.
    Levels,
    Plain,
}

struct DataPage {
    page: Page,
    rows: usize,
    encoding: Encoding,
}

pub struct Chunk<V: Values> {
    column: ColumnDescPtr,
    mode: Mode,
    dictionary: V,
    pages: Vec<DataPage>,
    page_bytes: usize,
    index: Index<V>,
}

impl<V: Values> Chunk<V> {
    pub fn new(column: ColumnDescPtr) -> Self {
        let mode = if V::HAS_DICTIONARY { Mode::Undecided } else { Mode::Plain };
        let (dictionary, pages, page_bytes, index) = Default::default();
        Self { column, mode, dictionary, pages, page_bytes, index }
    }

    pub fn with_levels(mut self, levels: &dyn Array) -> Self {
        self.dictionary.intern(levels, &mut Vec::new());
        self.mode = Mode::Levels;
        self
    }

    fn push_page(&mut self, array: &ArrayRef, pager: &mut Pager) -> Result<()> {
        let values = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => array.clone(),
            Some(nulls) => {
                let present = BooleanArray::new(nulls.inner().clone(), None);
                arrow_select::filter::filter(array, &present)?
            }
        };
        self.index.push(&values, array.null_count());
        encode_presence(array.len(), array.nulls(), &mut pager.body);
        let encoding = if self.intern(&values, &mut pager.codes) {
            encode_codes(&pager.codes, self.dictionary.dictionary().0, &mut pager.body);
            Encoding::RLE_DICTIONARY
        } else {
            pager.arrays_from = V::HAS_LENGTHS.then_some(pager.body.len());
            V::plain(&values, &mut pager.body);
            Encoding::PLAIN
        };
        let page = pager.seal(PageType::DATA_PAGE, encoding, array.len()).map_err(|cause| {
            let message = format!("A value of `{}` is too large for parquet.", self.column.name());
            Error::new(Kind::Limit, message).hint(cause.to_string())
        })?;
        self.page_bytes += page.bytes.len();
        self.pages.push(DataPage { page, rows: array.len(), encoding });
        Ok(())
    }

    /// Gives the codes of a page's values, unless the page is to be plain.
    fn intern(&mut self, values: &ArrayRef, codes: &mut Vec<u32>) -> bool {
        codes.clear();
        if self.mode == Mode::Undecided && !values.is_empty() {
            self.dictionary.intern(&values.slice(0, values.len().min(SAMPLE_ROWS)), codes);
            self.mode = Mode::Dictionary;
            if is_too_varied(codes, self.dictionary.dictionary().0) {
                (self.mode, self.dictionary) = (Mode::Plain, V::default());
            }
        } else if self.mode == Mode::Dictionary
            && self.dictionary.dictionary().1.len() >= DICTIONARY_BYTES
        {
            self.mode = Mode::Plain;
        }
        if self.mode != Mode::Plain {
            self.dictionary.intern(&values.slice(codes.len(), values.len() - codes.len()), codes);
        }
        self.mode != Mode::Plain
    }
}

/// Whether a sample's codes foretell a dictionary that would cost more than it saves.
///
/// Values in runs always gain. Otherwise Chao's estimator tells how many values there are from
/// how many the sample met once and twice, which a few very common ones don't upset.
fn is_too_varied(codes: &[u32], entries: usize) -> bool {
    let mut meetings = vec![0_u32; entries];
    codes.chunk_by(|a, b| a == b).for_each(|run| meetings[run[0] as usize] += 1);
    let runs = meetings.iter().sum::<u32>() as usize;
    let met = |times: u32| meetings.iter().filter(|&&count| count == times).count();
    let estimate = entries + met(1) * met(1) / (2 * met(2) + 1);
    runs * 2 > codes.len() && estimate > DICTIONARY_ENTRIES
}

impl<V: Values> Encoder for Chunk<V> {
    fn push(&mut self, array: &ArrayRef, pager: &mut Pager) -> Result<()> {
        let rows = array.len();
        if rows == 1 || array_bytes(array) <= PAGE_BYTES {
            return self.push_page(array, pager);
        }
        self.push(&array.slice(0, rows / 2), pager)?;
        self.push(&array.slice(rows / 2, rows - rows / 2), pager)
    }

    fn bytes(&self) -> usize {
        // Every row group has the levels, so they are no reason to end one.
        let (entries, plain) = self.dictionary.dictionary();
        let dictionary = plain.len() + entries * ENTRY_BYTES;
        self.page_bytes + if self.mode == Mode::Levels { 0 } else { dictionary }
    }

    fn finish(self: Box<Self>, pager: &mut Pager) -> ParquetResult<(Pages, ColumnCloseResult)> {
        let mut kinds = Vec::new();
        let (mut pages, mut size, mut uncompressed) = (Vec::new(), 0, 0);
        let has_dictionary = self.pages.iter().any(|page| page.encoding != Encoding::PLAIN);
        if has_dictionary {
            let (entries, plain) = self.dictionary.dictionary();
            pager.arrays_from = V::HAS_LENGTHS.then_some(0);
            pager.body.extend_from_slice(plain);
            let (page_type, encoding) = (PageType::DICTIONARY_PAGE, Encoding::PLAIN);
            let page = pager.seal(page_type, encoding, entries)?;
            (size, uncompressed) = (page.bytes.len(), page.uncompressed_size);
            pages.push(page.bytes);
            kinds.push(PageEncodingStats { page_type, encoding, count: 1 });
        }
        for run in self.pages.chunk_by(|a, b| a.encoding == b.encoding) {
            let (page_type, encoding) = (PageType::DATA_PAGE, run[0].encoding);
            kinds.push(PageEncodingStats { page_type, encoding, count: run.len() as i32 });
        }
        let data_offset = size as i64;
        let (mut offsets, mut rows) = (OffsetIndexBuilder::new(), 0);
        for DataPage { page, rows: page_rows, .. } in self.pages {
            offsets.append_offset_and_size(size as i64, page.bytes.len() as i32);
            offsets.append_row_count(page_rows as i64);
            size += page.bytes.len();
            uncompressed += page.uncompressed_size;
            rows += page_rows;
            pages.push(page.bytes);
        }
        let encodings = kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]);
        let close = ColumnCloseResult {
            bytes_written: size as u64,
            rows_written: rows as u64,
            bloom_filter: None,
            column_index: self.index.column_index(self.column.physical_type())?,
            offset_index: Some(offsets.build()),
            metadata: ColumnChunkMetaData::builder(self.column)
                .set_compression(pager.codec.into())
                .set_encodings(encodings.collect())
                .set_page_encoding_stats(kinds)
                .set_num_values(rows as i64)
                .set_total_compressed_size(size as i64)
                .set_total_uncompressed_size(uncompressed as i64)
                .set_dictionary_page_offset(has_dictionary.then_some(0))
                .set_data_page_offset(data_offset)
                .set_statistics(self.index.statistics())
                .build()?,
        };
        Ok((pages.into(), close))
    }
}

/// A logical column, which is one page: nanoparquet 0.4 misreads several that have missing values.
pub struct FlagChunk {
    chunk: Chunk<Flags>,
    flags: BooleanBuilder,
}

impl FlagChunk {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self { chunk: Chunk::new(column), flags: BooleanBuilder::new() }
    }
}

impl Encoder for FlagChunk {
    fn push(&mut self, array: &ArrayRef, _: &mut Pager) -> Result<()> {
        self.flags.append_array(array.as_boolean());
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.flags.len() / 4
    }

    fn finish(mut self: Box<Self>, pager: &mut Pager) -> ParquetResult<(Pages, ColumnCloseResult)> {
        let flags = ArrayBuilder::finish(&mut self.flags);
        self.chunk
            .push_page(&flags, pager)
            .map_err(|error| ParquetError::External(error.into()))?;
        Box::new(self.chunk).finish(pager)
    }
}
