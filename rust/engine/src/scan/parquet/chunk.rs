//! What is kept of a footer's account of one column chunk: a fraction of the crate's own.

use std::ops::Range;

use parquet::basic::{CompressionCodec, Encoding};
use parquet::file::metadata::ColumnChunkMetaData;

use super::damage::{damaged, refusal};
use super::handles::TableFile;
use crate::base::{Kind, Result};

/// Most writers end a page, and give up on a dictionary, at about this size.
const USUAL_PAGE_BYTES: u64 = 1 << 20;
/// Small pages are read this many bytes at a time.
pub const WINDOW_BYTES: usize = 32 << 10;
/// What a reader is, besides its buffers.
const READER_BYTES: usize = 2 << 10;

/// The values of one leaf column in one row group.
#[derive(Clone)]
pub struct ColumnChunk {
    /// Where its pages lie.
    pub bytes: Range<u64>,
    pub uncompressed: u64,
    /// Its values, missing ones included.
    pub values: u64,
    pub codec: CompressionCodec,
    /// Whether the footer lists only dictionary and plain pages.
    pub simple: bool,
    /// Where its column index and its offset index lie.
    pub index: Option<Box<[Range<u64>; 2]>>,
    /// The compressed size of its dictionary, where the footer shows it.
    dictionary: u64,
}

impl ColumnChunk {
    pub fn new(chunk: &ColumnChunkMetaData, input: &TableFile) -> Result<Self> {
        let path = input.path();
        if chunk.file_path().is_some_and(|other| !other.is_empty() && !path.ends_with(other)) {
            return Err(refusal(Kind::Corrupt, path, "its rows are in other files")
                .hint("It is a summary of a folder. Scan the folder instead."));
        }
        if chunk.compression_codec() == CompressionCodec::LZO {
            return Err(refusal(Kind::Unsupported, path, "it is compressed with LZO")
                .hint("Write it again with snappy, zstd, gzip, LZ4 or brotli."));
        }
        let span = |start: i64, length: i64| {
            let start = u64::try_from(start).ok()?;
            Some(start..start + u64::try_from(length).ok()?).filter(|it| it.end <= input.bytes())
        };
        // Some writers give an offset of zero for a page that isn't there.
        let data = chunk.data_page_offset();
        let dictionary = chunk.dictionary_page_offset().filter(|&at| at > 0);
        let start = dictionary.filter(|&at| at < data || data == 0).unwrap_or(data);
        let bytes = span(start, chunk.compressed_size())
            .ok_or_else(|| damaged(path, "its footer points past its end"))?;
        let index = || {
            Some(Box::new([
                span(chunk.column_index_offset()?, chunk.column_index_length()?.into())?,
                span(chunk.offset_index_offset()?, chunk.offset_index_length()?.into())?,
            ]))
        };
        #[expect(deprecated, reason = "writers still list it for levels that are not stored")]
        let simple = chunk.encodings().all(|encoding| {
            matches!(encoding, Encoding::PLAIN | Encoding::RLE | Encoding::BIT_PACKED)
                || is_dictionary(encoding)
        });
        Ok(Self {
            uncompressed: chunk.uncompressed_size().max(0) as u64,
            values: chunk.num_values().max(0) as u64,
            codec: chunk.compression_codec(),
            simple,
            index: index(),
            dictionary: (data.max(start) - start) as u64,
            bytes,
        })
    }

    /// About what a reader holds: the dictionary, as bytes and as values, and one page.
    pub fn reader_bytes(&self) -> usize {
        let whole = self.uncompressed.max(self.bytes.end - self.bytes.start);
        let dictionary = self.dictionary.saturating_mul(2).min(whole);
        let page = USUAL_PAGE_BYTES.max(whole / self.values.max(1)).min(whole - dictionary / 2);
        let codec = if self.codec == CompressionCodec::ZSTD { 128 << 10 } else { 0 };
        let window = (self.bytes.end - self.bytes.start).min(WINDOW_BYTES as u64);
        let buffers = (dictionary * 3 / 2).saturating_add(page).min(1 << 40) + window;
        buffers as usize + codec + READER_BYTES
    }

    /// The bytes that will likely be read to get the first `share` of its rows.
    pub fn likely_bytes(&self, share: f64) -> Range<u64> {
        let pages = (self.bytes.start + self.dictionary).min(self.bytes.end);
        let some = ((self.bytes.end - pages) as f64 * (share + 0.1)) as u64;
        self.bytes.start..self.bytes.end.min(pages + some + USUAL_PAGE_BYTES / 4)
    }
}

/// Whether a data page holds positions in the dictionary.
pub fn is_dictionary(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)
}
