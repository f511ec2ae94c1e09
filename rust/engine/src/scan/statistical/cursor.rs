//! Reading a file's fields. No length is trusted until the file is seen to have that many bytes.

use std::path::PathBuf;

use crate::base::{Error, Kind, Result};
use crate::scan::{FileRef, OpenFile};

const WINDOW_BYTES: u64 = 16 << 10;

/// The order of the bytes in a file's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Little,
    Big,
}

impl Order {
    /// The number that up to eight bytes hold.
    #[inline]
    pub fn number(self, bytes: &[u8]) -> u64 {
        let shift_in = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        match self {
            Self::Little => bytes.iter().rev().fold(0, shift_in),
            Self::Big => bytes.iter().fold(0, shift_in),
        }
    }

    /// The count of `width` bytes `at` a place in `bytes`. It is small enough to add to others.
    #[inline]
    pub fn count(self, bytes: &[u8], at: usize, width: usize) -> Option<usize> {
        let count = self.number(bytes.get(at..)?.get(..width)?);
        usize::try_from(count).ok().filter(|_| count < 1 << 48)
    }
}

/// The eight bytes from `at`, the first in the lowest place, with zeros for any past the end.
#[inline]
pub fn word(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn last_word(bytes: &[u8], at: usize) -> u64 {
        Order::Little.number(bytes.get(at..).unwrap_or_default())
    }
    match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => last_word(bytes, at),
    }
}

/// A place in an open file.
pub struct Cursor {
    file: OpenFile,
    path: PathBuf,
    pub order: Order,
    pub at: u64,
    /// The bytes last read, and where they start.
    window: (u64, Vec<u8>),
}

impl Cursor {
    pub fn new(file: &FileRef, order: Order, at: u64) -> Result<Self> {
        Ok(Self { file: file.open()?, path: file.path.clone(), order, at, window: (0, Vec::new()) })
    }

    /// The bytes from here to the end.
    pub fn left(&self) -> u64 {
        self.file.bytes().saturating_sub(self.at)
    }

    pub fn skip(&mut self, length: u64) -> Result<()> {
        if length > self.left() || self.at > self.file.bytes() {
            return Err(self.cut_short());
        }
        self.at += length;
        Ok(())
    }

    /// The next bytes, of which there should be few.
    pub fn bytes(&mut self, length: u64) -> Result<&[u8]> {
        /// More than any field of a dictionary, or any text that Arrow's views can point into.
        const MOST_BYTES: u64 = 1 << 30;
        let (at, left) = (self.at, self.left());
        self.skip(length)?;
        if length > MOST_BYTES {
            return Err(self.damaged("a field claims to be longer than 1 GiB"));
        }
        let (start, window) = &mut self.window;
        if at < *start || at + length > *start + window.len() as u64 {
            window.resize(length.max(WINDOW_BYTES).min(left) as usize, 0);
            *start = at;
            self.file.read_at(at, window)?;
        }
        Ok(&window[(at - *start) as usize..][..length as usize])
    }

    /// Puts the next bytes in the place of those in `buffer`.
    pub fn read_into(&mut self, length: usize, buffer: &mut Vec<u8>) -> Result<()> {
        self.skip(length as u64)?;
        buffer.resize(length, 0);
        self.file.read_at(self.at - length as u64, buffer)
    }

    /// Fills `buffer` with the next bytes.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.skip(buffer.len() as u64)?;
        self.file.read_at(self.at - buffer.len() as u64, buffer)
    }

    /// An unsigned number of this many bytes.
    pub fn number(&mut self, width: u64) -> Result<u64> {
        let order = self.order;
        self.bytes(width).map(|bytes| order.number(bytes))
    }

    /// Bytes that follow their own count, which has this `width`.
    pub fn counted(&mut self, width: u64) -> Result<&[u8]> {
        let length = self.number(width)?;
        self.bytes(length)
    }

    /// Moves past `mark`, if that is what comes next.
    pub fn take(&mut self, mark: &str) -> Result<bool> {
        let is_next = self.bytes(mark.len() as u64)? == mark.as_bytes();
        self.at -= if is_next { 0 } else { mark.len() as u64 };
        Ok(is_next)
    }

    /// Moves past `mark`, which must come next.
    pub fn expect(&mut self, mark: &str) -> Result<()> {
        if self.take(mark)? { Ok(()) } else { Err(self.damaged(&format!("`{mark}` is missing"))) }
    }

    pub fn damaged(&self, flaw: &str) -> Error {
        crate::scan::parquet::damaged(&self.path, flaw)
    }

    pub fn cut_short(&self) -> Error {
        self.refusal(Kind::Corrupt, "it is cut short, or its sizes are damaged")
            .hint("It may still be being written, or a copy may have failed.")
    }

    pub fn refusal(&self, kind: Kind, reason: &str) -> Error {
        crate::scan::parquet::refusal(kind, &self.path, reason)
    }
}
