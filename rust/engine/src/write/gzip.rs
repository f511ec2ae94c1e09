//! One gzip member from pieces that threads compress apart. Some readers, R's `gzcon()` among
//! them, stop at the end of a first member.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use crc32fast::Hasher;
use flate2::write::DeflateEncoder;

/// Deflate, with no name, time or known system.
pub const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

/// The checksum and length of the text that has been compressed.
#[derive(Default)]
pub struct GzipSum {
    checksum: Hasher,
    bytes: u64,
}

impl GzipSum {
    /// Writes `text` as blocks that end on a whole byte, so that any others may follow.
    pub fn compress(&mut self, text: &[u8], file: &mut File) -> io::Result<()> {
        self.checksum.update(text);
        self.bytes += text.len() as u64;
        let mut blocks = DeflateEncoder::new(Vec::new(), flate2::Compression::default());
        blocks.write_all(text)?;
        file.write_all(&blocks.flush_finish()?)
    }

    /// Ends a piece with its sum, for [`Self::take_from`].
    pub fn end_piece(self, file: &mut File) -> io::Result<()> {
        file.write_all(
            [self.checksum.finalize().into(), self.bytes].map(u64::to_le_bytes).as_flattened(),
        )
    }

    /// Adds the sum that ends `file`, and cuts it off.
    pub fn take_from(&mut self, file: &mut File) -> io::Result<()> {
        let mut sum = [[0; 8]; 2];
        let end = file.seek(SeekFrom::End(-16))?;
        file.read_exact(sum.as_flattened_mut())?;
        let [checksum, bytes] = sum.map(u64::from_le_bytes);
        self.checksum.combine(&Hasher::new_with_initial_len(checksum as u32, bytes));
        self.bytes += bytes;
        file.set_len(end)?;
        file.seek(SeekFrom::End(0)).map(drop)
    }

    /// Ends the member. The format keeps only the low bits of the length.
    pub fn end_member(self, file: &mut File) -> io::Result<()> {
        let sum = [self.checksum.finalize(), self.bytes as u32].map(u32::to_le_bytes);
        file.write_all(&[&LAST_BLOCK, sum.as_flattened()].concat())
    }
}
