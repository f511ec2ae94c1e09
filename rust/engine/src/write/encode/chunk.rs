//! One flat column of a row group: dictionary pages while they pay, then plain ones.

use arrow_array::builder::{ArrayBuilder, BooleanBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::NullBuffer;
use parquet::basic::{Encoding, PageType};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;
use super::hybrid::{encode_codes, encode_presence};
use super::index::Index;
use super::numbers::Flags;
use super::page::Pager;
use super::pages::{ChunkPages, PageReader};
use super::values::PageValues;
use crate::base::{Coded, Error, Kind, Result, array_bytes, as_coded, flat};
use crate::store::Store;
use crate::types::{tag_of, without_tags};

const PAGE_BYTES: usize = 1 << 20;
/// A reader holds a dictionary whole, and a merge holds one for each of its files.
const DICTIONARY_BYTES: usize = 2 << 20;
/// Beyond this, look-ups miss the cache and codes save little.
const DICTIONARY_ENTRIES: usize = 1 << 16;
/// What is remembered of each page for the index.
const PAGE_RECORD_BYTES: usize = 96;
const SAMPLE_ROWS: usize = 4096;

/// A column chunk's bytes, and what the footer says of them.
type Finished = (PageReader, ColumnCloseResult);

pub fn external(error: Error) -> ParquetError {
    ParquetError::External(error.into())
}

/// A column chunk in the making.
pub trait Encoder: Send {
    fn push(&mut self, array: &ArrayRef, pager: &mut Pager) -> Result<()>;
    /// The memory that it holds.
    fn bytes(&self) -> usize;
    /// Moves its finished pages out of memory, and gives their size.
    fn spill(&mut self, store: &Store) -> Result<usize>;
    fn finish(self: Box<Self>, pager: &mut Pager) -> ParquetResult<Finished>;
}

#[derive(Clone, Copy, PartialEq)]
enum ChunkMode {
    /// No value has been seen.
    Undecided,
    Dictionary,
    /// The dictionary is a factor's levels, which other readers take from it.
    Levels,
    Plain,
}

struct DataPage {
    size: usize,
    uncompressed_size: usize,
    rows: usize,
    encoding: Encoding,
}

pub struct Chunk<V: PageValues> {
    column: ColumnDescPtr,
    mode: ChunkMode,
    dictionary: Dictionary,
    /// The entries and plain encoding of a dictionary that takes no more values.
    closed: (usize, Vec<u8>),
    /// The rows of each page before the first value. They wait for its choice of encoding, since
    /// codes would need a dictionary, and fastparquet misreads one that is empty.
    vacant: Vec<usize>,
    pages: Vec<DataPage>,
    bytes: ChunkPages,
    index: Index<V>,
}

impl<V: PageValues> Chunk<V> {
    pub fn new(column: ColumnDescPtr) -> Self {
        let mode = if V::HAS_DICTIONARY { ChunkMode::Undecided } else { ChunkMode::Plain };
        let (dictionary, closed, vacant, pages, bytes, index) = Default::default();
        Self { column, mode, dictionary, closed, vacant, pages, bytes, index }
    }

    pub fn with_levels(mut self, levels: &ArrayRef) -> Result<Self> {
        self.dictionary.intern::<V>(levels, &mut Vec::new())?;
        self.mode = if levels.is_empty() { ChunkMode::Plain } else { ChunkMode::Levels };
        Ok(self)
    }

    fn push_page(&mut self, array: &ArrayRef, pager: &mut Pager) -> Result<()> {
        let (tagged, array) = (array, &without_tags(array));
        let has_tags = array.null_count() > tagged.null_count();
        if has_tags && self.mode == ChunkMode::Undecided && array.null_count() == array.len() {
            self.mode = ChunkMode::Plain;
        }
        let values = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => array.clone(),
            Some(nulls) => {
                let present = BooleanArray::new(nulls.inner().clone(), None);
                arrow_select::filter::filter(array, &present)?
            }
        };
        let (bounded, is_all) = bounded_values(&values)?;
        self.index.push(&bounded, array.null_count());
        if self.mode == ChunkMode::Undecided && values.is_empty() {
            self.vacant.push(array.len());
            return Ok(());
        }
        self.intern(&values, pager)?;
        self.encode_vacant(pager)?;
        if has_tags {
            let doubles = tagged.as_primitive::<Float64Type>();
            pager.tags.extend(doubles.iter().map(|value| value.map_or(0, tag_of)));
        }
        encode_presence(array.len(), array.nulls(), &mut pager.body);
        if self.mode == ChunkMode::Plain {
            pager.arrays_from = V::HAS_LENGTHS.then_some(pager.body.len());
            V::plain(&if is_all { bounded } else { flat(&values)? }, &mut pager.body);
        } else {
            encode_codes(&pager.codes, self.dictionary.entries(), &mut pager.body);
        }
        self.seal(array.len(), pager)?;
        if self.mode == ChunkMode::Dictionary
            && (self.dictionary.plain.len() >= DICTIONARY_BYTES
                || self.dictionary.bytes() > pager.dictionary_room)
        {
            let full = std::mem::take(&mut self.dictionary);
            (self.mode, self.closed) = (ChunkMode::Plain, (full.entries(), full.plain));
        }
        Ok(())
    }

    fn encode_vacant(&mut self, pager: &mut Pager) -> Result<()> {
        for rows in std::mem::take(&mut self.vacant) {
            encode_presence(rows, Some(&NullBuffer::new_null(rows)), &mut pager.body);
            if self.mode == ChunkMode::Dictionary {
                encode_codes(&[], 1, &mut pager.body);
            }
            self.seal(rows, pager)?;
        }
        Ok(())
    }

    /// Makes a data page of the pager's body.
    fn seal(&mut self, rows: usize, pager: &mut Pager) -> Result<()> {
        let encoding = match self.mode {
            ChunkMode::Dictionary | ChunkMode::Levels => Encoding::RLE_DICTIONARY,
            ChunkMode::Undecided | ChunkMode::Plain => Encoding::PLAIN,
        };
        let page = pager.seal(PageType::DATA_PAGE, encoding, rows).map_err(|cause| {
            let message = format!("A value of `{}` is too large for parquet.", self.column.name());
            Error::new(Kind::Limit, message).hint(cause.to_string())
        })?;
        let (size, uncompressed_size) = (page.bytes.len(), page.uncompressed_size);
        self.pages.push(DataPage { size, uncompressed_size, rows, encoding });
        self.bytes.push(page.bytes);
        Ok(())
    }

    /// Gives the codes of a page's values, unless the page is to be plain.
    fn intern(&mut self, values: &ArrayRef, pager: &mut Pager) -> Result<()> {
        let codes = &mut pager.codes;
        codes.clear();
        if self.mode == ChunkMode::Undecided {
            self.dictionary = Dictionary::within(pager.dictionary_room);
            self.dictionary.intern::<V>(&values.slice(0, values.len().min(SAMPLE_ROWS)), codes)?;
            self.mode = ChunkMode::Dictionary;
            if is_too_varied(codes, self.dictionary.entries()) {
                (self.mode, self.dictionary) = (ChunkMode::Plain, Dictionary::default());
            }
        }
        if self.mode != ChunkMode::Plain {
            let rest = values.slice(codes.len(), values.len() - codes.len());
            self.dictionary.intern::<V>(&rest, codes)?;
        }
        Ok(())
    }
}

/// Flat values with the same bounds as these, and whether they are all of them. Text is dear to
/// compare, so of a small dictionary each entry that is used comes once.
fn bounded_values(values: &ArrayRef) -> Result<(ArrayRef, bool)> {
    let is_few = |it: &&Coded| !it.value_type().is_primitive() && it.values().len() < it.len() / 2;
    let Some(coded) = as_coded(values).filter(is_few) else { return Ok((flat(values)?, true)) };
    let mut is_used = vec![false; coded.values().len()];
    coded.keys().values().iter().for_each(|&code| is_used[code as usize] = true);
    Ok((arrow_select::filter::filter(coded.values(), &is_used.into())?, false))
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

impl<V: PageValues> Encoder for Chunk<V> {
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
        let dictionary = if self.mode == ChunkMode::Levels { 0 } else { self.dictionary.bytes() };
        let records = (self.pages.len() + self.vacant.len()) * PAGE_RECORD_BYTES;
        self.bytes.held() + dictionary + self.closed.1.capacity() + records
    }

    fn spill(&mut self, store: &Store) -> Result<usize> {
        self.bytes.spill(store)
    }

    fn finish(mut self: Box<Self>, pager: &mut Pager) -> ParquetResult<Finished> {
        self.encode_vacant(pager).map_err(external)?;
        let mut kinds = Vec::new();
        let (mut first, mut uncompressed) = (Vec::new(), 0);
        let has_dictionary = self.pages.iter().any(|page| page.encoding != Encoding::PLAIN);
        if has_dictionary {
            let (entries, plain) = match self.mode {
                ChunkMode::Plain => (self.closed.0, &self.closed.1[..]),
                _ => (self.dictionary.entries(), &self.dictionary.plain[..]),
            };
            pager.arrays_from = V::HAS_LENGTHS.then_some(0);
            pager.body.extend_from_slice(plain);
            let (page_type, encoding) = (PageType::DICTIONARY_PAGE, Encoding::PLAIN);
            let page = pager.seal(page_type, encoding, entries)?;
            (first, uncompressed) = (page.bytes, page.uncompressed_size);
            kinds.push(PageEncodingStats { page_type, encoding, count: 1 });
        }
        for run in self.pages.chunk_by(|a, b| a.encoding == b.encoding) {
            let (page_type, encoding) = (PageType::DATA_PAGE, run[0].encoding);
            kinds.push(PageEncodingStats { page_type, encoding, count: run.len() as i32 });
        }
        let (data_offset, mut size) = (first.len() as i64, first.len());
        let (mut offsets, mut rows) = (OffsetIndexBuilder::new(), 0);
        for page in &self.pages {
            offsets.append_offset_and_size(size as i64, page.size as i32);
            offsets.append_row_count(page.rows as i64);
            size += page.size;
            uncompressed += page.uncompressed_size;
            rows += page.rows;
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
        Ok((self.bytes.into_reader(first, size), close))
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

    fn spill(&mut self, _: &Store) -> Result<usize> {
        Ok(0)
    }

    fn finish(mut self: Box<Self>, pager: &mut Pager) -> ParquetResult<Finished> {
        let flags = ArrayBuilder::finish(&mut self.flags);
        self.chunk.push_page(&flags, pager).map_err(external)?;
        Box::new(self.chunk).finish(pager)
    }
}
