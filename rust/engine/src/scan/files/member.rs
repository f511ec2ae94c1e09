//! A file inside a zip archive, and its bytes, which can only be read in order.

use std::io::{self, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::path::PathBuf;

use deflate64::Deflate64Decoder;
use flate2::bufread::DeflateDecoder;
use serde::{Deserialize, Serialize};

use super::ByteStream;

/// Where a file lies in its archive, and how it is packed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub archive: PathBuf,
    pub archive_bytes: u64,
    pub packed: Range<u64>,
    pub method: Method,
    /// Of the unpacked bytes.
    pub crc: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Stored,
    Deflate,
    Deflate64,
}

impl Member {
    pub fn packed_bytes(&self) -> u64 {
        self.packed.end - self.packed.start
    }

    /// Its `bytes`, from a reader that stands at the start of the packed ones.
    pub fn unpack<'a>(&self, archive: impl Read + Send + 'a, bytes: u64) -> ByteStream<'a> {
        let packed = BufReader::with_capacity(1 << 16, archive.take(self.packed_bytes()));
        let input: ByteStream = match self.method {
            Method::Stored => Box::new(packed),
            Method::Deflate => Box::new(DeflateDecoder::new(packed)),
            Method::Deflate64 => Box::new(Deflate64Decoder::with_buffer(packed)),
        };
        Box::new(Verified { input, left: bytes, crc: self.crc, seen: crc32fast::Hasher::new() })
    }
}

/// Gives no more bytes than the archive declares, and ends only if they were the right ones.
struct Verified<'a> {
    input: ByteStream<'a>,
    left: u64,
    crc: u32,
    seen: crc32fast::Hasher,
}

impl Read for Verified<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let fail = |why| Err(io::Error::new(ErrorKind::InvalidData, why));
        let count = self.input.read(out)?;
        let Some(left) = self.left.checked_sub(count as u64) else {
            return fail("it is larger than its archive says");
        };
        self.left = left;
        self.seen.update(&out[..count]);
        if count == 0 && left > 0 && !out.is_empty() {
            return fail("it is smaller than its archive says");
        }
        if left == 0 && self.seen.clone().finalize() != self.crc {
            return fail("its checksum is wrong");
        }
        Ok(count)
    }
}
