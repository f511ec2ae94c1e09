//! From a file's bytes to UTF-8: decompressing and decoding, as a stream.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Kind, Result};

pub type ByteStream = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Plain,
    Gzip,
    Zstd,
}

impl Compression {
    /// What a file's first bytes say. Files that are plainly something else are refused.
    pub fn of(start: &[u8], path: &Path) -> Result<Self> {
        let unpack = "Unpack it first: only gzip and zstd are read directly.";
        let (what, hint) = match start {
            [0x1f, 0x8b, ..] => return Ok(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => return Ok(Self::Zstd),
            [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => {
                ("a parquet file", "Use `scan_parquet()`.")
            }
            [b'P', b'K', 3, 4, ..] => {
                ("a zip archive or a workbook", "Unpack it, or save it as CSV.")
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a workbook", "Save it as CSV."),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => ("a bzip2 file", unpack),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => ("an xz file", unpack),
            _ => return Ok(Self::Plain),
        };
        let message = format!("'{}' is {what}, not delimited text.", path.display());
        Err(Error::new(Kind::Corrupt, message).hint(hint).file(path))
    }

    pub fn open(self, file: File) -> io::Result<ByteStream> {
        Ok(match self {
            Self::Plain => Box::new(file),
            Self::Gzip => Box::new(MultiGzDecoder::new(file)),
            Self::Zstd => Box::new(zstd::Decoder::new(file)?),
        })
    }
}

/// The error for a read that failed, in the system or in the decompressor.
pub fn read_error(path: &Path, cause: io::Error) -> Error {
    if cause.raw_os_error().is_some() {
        return Error::io("read", path, cause);
    }
    Error::new(Kind::Corrupt, format!("'{}' is cut short or damaged: {cause}.", path.display()))
        .hint("Fetch the file again.")
        .file(path)
}

/// Whether an ASCII byte always stands for itself, so that rows can be found without decoding.
pub fn is_direct(encoding: &'static Encoding) -> bool {
    encoding == UTF_8 || encoding.is_single_byte()
}

/// `input` as UTF-8. What can't be decoded becomes U+FFFD. UTF-8 itself is checked as it is cut.
pub fn decode(input: ByteStream, encoding: &'static Encoding) -> ByteStream {
    if encoding == UTF_8 {
        return input;
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    // Asked for under four bytes at the end of its input, the decoder cuts a character short.
    Box::new(BufReader::new(decoder.encoding(Some(encoding)).bom_sniffing(false).build(input)))
}
