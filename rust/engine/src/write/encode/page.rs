//! A page on the disk: its header, its checksum and its compressed body.

use std::io::{self, Write};

use parquet::basic::{Compression, Encoding, GzipLevel, PageType, ZstdLevel};

use super::hybrid::varint;
use super::snappy::{Content, Snappy};
use crate::write::Codec;

const ZSTD_LEVEL: i32 = 1;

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
    /// The tag of each row of the next page, if any of its nulls stands for a tagged `NA`.
    pub tags: Vec<u8>,
    /// The memory that one column's dictionary may take.
    pub dictionary_room: usize,
    compressed: Vec<u8>,
    snappy: Snappy,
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
            tags: Vec::new(),
            dictionary_room: usize::MAX,
            compressed,
            snappy: Snappy::new(),
            zstd,
        }
    }

    /// Turns the body, which holds `values`, into a page.
    pub fn seal(&mut self, kind: PageType, encoding: Encoding, values: usize) -> io::Result<Page> {
        let size = |bytes: usize| i32::try_from(bytes).map_err(io::Error::other);
        let body_size = self.body.len();
        let tags = self.tags_field()?;
        let stored = self.compress(encoding)?;
        let mut bytes = Vec::with_capacity(stored.len() + 48);
        let checksum = crc32fast::hash(stored) as i32;
        // The header is Thrift's compact form of `PageHeader`. Field 5 describes a data page,
        // whose levels are run-length encoded, and field 7 a dictionary.
        integers(&[kind as i32, size(body_size)?, size(stored.len())?, checksum], &mut bytes);
        let details = [size(values)?, encoding as i32, Encoding::RLE as i32, Encoding::RLE as i32];
        let (step, fields) = if kind == PageType::DATA_PAGE { (1, 4) } else { (3, 2) };
        bytes.push(step << 4 | STRUCT);
        integers(&details[..fields], &mut bytes);
        bytes.push(STOP);
        bytes.extend_from_slice(&tags);
        bytes.push(STOP);
        let uncompressed_size = bytes.len() + body_size;
        bytes.extend_from_slice(stored);
        self.body.clear();
        self.arrays_from = None;
        Ok(Page { bytes, uncompressed_size })
    }

    /// Field 20 of a data page's header, which parquet doesn't define, and so other readers skip.
    /// It holds a checksum of the tags, and then the tags in snappy.
    fn tags_field(&mut self) -> io::Result<Vec<u8>> {
        let (tags, mut field) = (std::mem::take(&mut self.tags), Vec::new());
        if !tags.is_empty() {
            let packed = snap::raw::Encoder::new().compress_vec(&tags)?;
            field.push(15 << 4 | BINARY);
            varint(4 + packed.len() as u64, &mut field);
            field.extend(crc32fast::hash(&tags).to_le_bytes().into_iter().chain(packed));
        }
        Ok(field)
    }

    fn compress(&mut self, encoding: Encoding) -> io::Result<&[u8]> {
        let Self { body, compressed, .. } = self;
        match self.codec {
            Codec::Uncompressed => return Ok(&self.body),
            Codec::Snappy => {
                let others =
                    if encoding == Encoding::PLAIN { Content::Numbers } else { Content::Codes };
                let content = self.arrays_from.map_or(others, Content::Arrays);
                let size = self.snappy.compress(body, content, compressed)?;
                return Ok(&self.compressed[..size]);
            }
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
}

const STOP: u8 = 0;
const I32: u8 = 5;
const BINARY: u8 = 8;
const STRUCT: u8 = 12;

/// Appends Thrift fields with consecutive numbers.
fn integers(values: &[i32], out: &mut Vec<u8>) {
    for &value in values {
        out.push(1 << 4 | I32);
        varint(u64::from(((value << 1) ^ (value >> 31)) as u32), out);
    }
}
