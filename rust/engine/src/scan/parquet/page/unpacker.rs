//! Verifying and decompressing one page at a time, with the parquet crate's page reader.

use std::sync::{Arc, Mutex};

use crate::base::locked;
use bytes::{Buf, Bytes};
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

/// The crate's reader over an endless chunk, whose next page is whichever we hand it.
pub struct Unpacker {
    feed: Arc<HandedPage>,
    reader: SerializedPageReader<HandedPage>,
    /// Whether pages are in snappy. The crate is told to leave those as they are, since it would
    /// make up a block that is too short with zeros.
    is_snappy: bool,
}

impl Unpacker {
    pub fn new(column: &ColumnDescPtr, codec: CompressionCodec) -> Result<Self> {
        let is_snappy = codec == CompressionCodec::SNAPPY;
        let endless = ColumnChunkMetaData::builder(column.clone())
            .set_compression_codec(if is_snappy { CompressionCodec::UNCOMPRESSED } else { codec })
            .set_total_compressed_size(i64::MAX)
            .build()?;
        let feed = Arc::new(HandedPage::default());
        Ok(Self {
            reader: SerializedPageReader::new(feed.clone(), &endless, 0, None)?,
            feed,
            is_snappy,
        })
    }

    pub fn unpack(&mut self, header: Bytes, body: Bytes, size: usize) -> Result<Page> {
        *locked(&self.feed.0) = (header, body);
        let mut page = self.reader.get_next_page()?.ok_or_else(mismatch)?;
        if self.is_snappy {
            let failure = || ParquetError::General("a page can't be decompressed".into());
            decompress_snappy(&mut page, size).ok_or_else(failure)?;
        }
        Ok(page)
    }
}

/// `size` is that of the whole page once decompressed.
fn decompress_snappy(page: &mut Page, size: usize) -> Option<()> {
    let (bytes, levels) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Some(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    let (levels, block) = bytes.split_at_checked(levels)?;
    if levels.is_empty()
        && let Some(literal) = super::snappy::sole_literal(block, size)
    {
        *bytes = bytes.slice_ref(literal);
        return Some(());
    }
    let (mut whole, rest) = (levels.to_vec(), size.checked_sub(levels.len())?);
    // A page with no values may have no block at all.
    if rest > 0 {
        super::snappy::append(block, rest, &mut whole)?;
    }
    *bytes = whole.into();
    Some(())
}

/// A header and a body, each given once.
#[derive(Default)]
struct HandedPage(Mutex<(Bytes, Bytes)>);

fn mismatch() -> ParquetError {
    ParquetError::General("a page's header is ambiguous".into())
}

impl Length for HandedPage {
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for HandedPage {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, _: u64) -> Result<Self::T> {
        Ok(std::mem::take(&mut locked(&self.0).0).reader())
    }

    fn get_bytes(&self, _: u64, length: usize) -> Result<Bytes> {
        let body = std::mem::take(&mut locked(&self.0).1);
        if body.len() == length { Ok(body) } else { Err(mismatch()) }
    }
}
