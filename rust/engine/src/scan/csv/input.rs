//! From a file's bytes to UTF-8: decompressing and decoding, as a stream.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Kind, Result};
use crate::scan::files::ByteStream;
use crate::scan::signature::Signature;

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
            _ if Signature::of(start).is_some() => {
                return Err(Signature::mismatch(start, path, "text"));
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

    pub fn open(self, file: ByteStream<'_>) -> io::Result<ByteStream<'_>> {
        Ok(match self {
            Self::Plain => file,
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

/// `input` as UTF-8. What can't be decoded becomes a byte that UTF-8 lacks, so it is found, with
/// its line, when the text is cut. U+FFFD wouldn't do: some encodings can write that themselves.
pub fn decode(input: ByteStream<'static>, encoding: &'static Encoding) -> ByteStream<'static> {
    if encoding == UTF_8 {
        return input;
    }
    let decoder = Some(encoding.new_decoder_with_bom_removal());
    Box::new(Decoded { input: BufReader::new(input), decoder, text: Cursor::default() })
}

struct Decoded {
    input: BufReader<ByteStream<'static>>,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    /// It has room for any character, however little a reader asks for.
    text: Cursor<Vec<u8>>,
}

impl Read for Decoded {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        const ROOM: usize = 16 << 10;
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.input.fill_buf()?;
            let (is_last, text) = (bytes.is_empty(), self.text.get_mut());
            text.resize(ROOM, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
            self.input.consume(read);
            text.truncate(written);
            match result {
                DecoderResult::Malformed(..) => text.push(0xff),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
            self.text.set_position(0);
        }
        self.text.read(out)
    }
}
