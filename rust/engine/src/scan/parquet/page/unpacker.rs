//! Verifying and decompressing one page at a time, with the parquet crate's page reader.

use std::sync::{Arc, Mutex, PoisonError};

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
    feed: Arc<Feed>,
    reader: SerializedPageReader<Feed>,
}

impl Unpacker {
    pub fn new(column: &ColumnDescPtr, codec: CompressionCodec) -> Result<Self> {
        let endless = ColumnChunkMetaData::builder(column.clone())
            .set_compression_codec(codec)
            .set_total_compressed_size(i64::MAX)
            .build()?;
        let feed = Arc::new(Feed::default());
        Ok(Self { reader: SerializedPageReader::new(feed.clone(), &endless, 0, None)?, feed })
    }

    pub fn unpack(&mut self, header: Bytes, body: Bytes) -> Result<Page> {
        *self.feed.0.lock().unwrap_or_else(PoisonError::into_inner) = (header, body);
        self.reader.get_next_page()?.ok_or_else(mismatch)
    }
}

/// A header and a body, each given once.
#[derive(Default)]
struct Feed(Mutex<(Bytes, Bytes)>);

fn mismatch() -> ParquetError {
    ParquetError::General("a page's header is ambiguous".into())
}

impl Length for Feed {
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for Feed {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, _: u64) -> Result<Self::T> {
        Ok(std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).0).reader())
    }

    fn get_bytes(&self, _: u64, length: usize) -> Result<Bytes> {
        let body = std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).1);
        if body.len() == length { Ok(body) } else { Err(mismatch()) }
    }
}
