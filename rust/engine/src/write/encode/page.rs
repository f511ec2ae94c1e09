//! A page on the disk: its header, its checksum and its compressed body.

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, GzipLevel, PageType, ZstdLevel};
use parquet::errors::Result as ParquetResult;
use parquet::file::reader::{ChunkReader, Length};

use super::front;
use super::hybrid::varint;
use crate::write::Codec;

const ZSTD_LEVEL: i32 = 1;
/// How much of a page is compressed to learn what snappy would make of the rest.
const SAMPLE_BYTES: usize = 4 << 10;
/// How much larger a page may be for the sake of [`front::compress`].
const FRONT_ALLOWANCE: f64 = 1.2;

impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        match codec {
            Codec::Snappy => Self::SNAPPY,
            Codec::Zstd => Self::ZSTD(ZstdLevel::default()),
            Codec::Gzip => Self::GZIP(GzipLevel::default()),
            Codec::Uncompressed => Self::UNCOMPRESSED,
        }
    }
}

/// A finished page.
pub struct Page {
    pub bytes: Vec<u8>,
    pub uncompressed_size: usize,
}

/// Makes pages, with buffers that all the columns of a row group share.
pub struct Pager {
    pub codec: Codec,
    /// The next page's body.
    pub body: Vec<u8>,
    /// Where plain byte arrays start in the body, if it ends in them.
    pub arrays_from: Option<usize>,
    pub codes: Vec<u32>,
    compressed: Vec<u8>,
    snappy: snap::raw::Encoder,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Pager {
    pub fn new(codec: Codec) -> Self {
        let (body, arrays_from, codes, compressed, zstd) = Default::default();
        Self {
            codec,
            body,
            arrays_from,
            codes,
            compressed,
            snappy: snap::raw::Encoder::new(),
            zstd,
        }
    }

    /// Turns the body, which holds `values`, into a page.
    pub fn seal(&mut self, kind: PageType, encoding: Encoding, values: usize) -> io::Result<Page> {
        let size = |bytes: usize| i32::try_from(bytes).map_err(io::Error::other);
        let body_size = self.body.len();
        let stored = self.compress()?;
        let mut bytes = Vec::with_capacity(stored.len() + 48);
        let checksum = crc32fast::hash(stored) as i32;
        // The header is Thrift's compact form of `PageHeader`. Field 5 describes a data page,
        // whose levels are run-length encoded, and field 7 a dictionary.
        integers(&[kind as i32, size(body_size)?, size(stored.len())?, checksum], &mut bytes);
        let details = [size(values)?, encoding as i32, Encoding::RLE as i32, Encoding::RLE as i32];
        let (step, fields) = if kind == PageType::DATA_PAGE { (1, 4) } else { (3, 2) };
        bytes.push(step << 4 | STRUCT);
        integers(&details[..fields], &mut bytes);
        bytes.extend_from_slice(&[STOP, STOP]);
        let uncompressed_size = bytes.len() + body_size;
        bytes.extend_from_slice(stored);
        self.body.clear();
        self.arrays_from = None;
        Ok(Page { bytes, uncompressed_size })
    }

    fn compress(&mut self) -> io::Result<&[u8]> {
        let Self { body, compressed, .. } = self;
        match self.codec {
            Codec::Uncompressed => return Ok(&self.body),
            Codec::Snappy => return self.compress_snappy(),
            Codec::Zstd => {
                let zstd = match &mut self.zstd {
                    Some(zstd) => zstd,
                    empty => empty.insert(zstd::bulk::Compressor::new(ZSTD_LEVEL)?),
                };
                compressed.clear();
                compressed.reserve(zstd::zstd_safe::compress_bound(body.len()));
                zstd.compress_to_buffer(body, compressed)?;
            }
            Codec::Gzip => {
                compressed.clear();
                let level = flate2::Compression::default();
                let mut gzip = flate2::write::GzEncoder::new(&mut *compressed, level);
                gzip.write_all(body)?;
                gzip.finish()?;
            }
        }
        Ok(&self.compressed)
    }

    fn compress_snappy(&mut self) -> io::Result<&[u8]> {
        let Self { body, compressed, snappy, .. } = self;
        let room = snap::raw::max_compress_len(body.len());
        compressed.resize(room.max(compressed.len()), 0);
        let is_worth_a_sample = |start: &usize| room > 0 && body.len() > start + 4 * SAMPLE_BYTES;
        if let Some(start) = self.arrays_from.filter(is_worth_a_sample) {
            let sample = snappy.compress(&body[start..][..SAMPLE_BYTES], compressed)?;
            let expected = body.len() as f64 * sample as f64 / SAMPLE_BYTES as f64;
            let size = front::compress(body, start, compressed);
            if size as f64 <= expected * FRONT_ALLOWANCE {
                return Ok(&compressed[..size]);
            }
        }
        let size = snappy.compress(body, compressed)?;
        Ok(&compressed[..size])
    }
}

/// The pages of a column chunk, which the parquet crate copies to the file from first to last.
#[derive(Clone)]
pub struct Pages {
    pages: Arc<Vec<Vec<u8>>>,
    /// The next page, and the next byte in it.
    next: (usize, usize),
}

impl From<Vec<Vec<u8>>> for Pages {
    fn from(pages: Vec<Vec<u8>>) -> Self {
        Self { pages: Arc::new(pages), next: (0, 0) }
    }
}

impl Read for Pages {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (at, done) = self.next;
        let Some(page) = self.pages.get(at) else { return Ok(0) };
        let read = (&page[done..]).read(buffer)?;
        self.next = if done + read == page.len() { (at + 1, 0) } else { (at, done + read) };
        Ok(read)
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.pages.iter().map(|page| page.len() as u64).sum()
    }
}

impl ChunkReader for Pages {
    type T = Self;

    fn get_read(&self, start: u64) -> ParquetResult<Self> {
        let mut pages = self.clone();
        io::copy(&mut pages.by_ref().take(start), &mut io::sink())?;
        Ok(pages)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

const STOP: u8 = 0;
const I32: u8 = 5;
const STRUCT: u8 = 12;

/// Appends Thrift fields with consecutive numbers.
fn integers(values: &[i32], out: &mut Vec<u8>) {
    for &value in values {
        out.push(1 << 4 | I32);
        varint(u64::from(((value << 1) ^ (value >> 31)) as u32), out);
    }
}
