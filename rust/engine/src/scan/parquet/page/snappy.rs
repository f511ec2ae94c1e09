//! Decompressing one snappy block a little at a time. The snap crate needs it all in memory.

use std::io::{self, BufRead, ErrorKind, Read};

/// Output is made in steps of about this size.
const STEP: usize = 1 << 20;

/// What a block is a list of.
enum Element {
    /// This many bytes of input.
    Literal(usize),
    /// Bytes that were output before.
    Copy { length: usize, back: usize },
}

fn number(input: &mut impl Read, bytes: usize) -> io::Result<usize> {
    let mut word = [0; 4];
    input.read_exact(&mut word[..bytes])?;
    Ok(u32::from_le_bytes(word) as usize)
}

/// Passes over the size that a block starts with, which the page's header gives too.
fn skip_size(input: &mut impl Read) -> io::Result<()> {
    while number(input, 1)? >= 0x80 {}
    Ok(())
}

fn element(input: &mut impl BufRead) -> io::Result<Option<Element>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let tag = number(input, 1)?;
    Ok(Some(match (tag & 3, tag >> 2) {
        (0, short @ ..60) => Element::Literal(short + 1),
        (0, long) => Element::Literal(number(input, long - 59)? + 1),
        (1, rest) => {
            Element::Copy { length: (rest & 7) + 4, back: rest >> 3 << 8 | number(input, 1)? }
        }
        (2, rest) => Element::Copy { length: rest + 1, back: number(input, 2)? },
        (_, rest) => Element::Copy { length: rest + 1, back: number(input, 4)? },
    }))
}

/// The farthest back that any copy in the block looks. Most writers keep it under 64 KiB.
pub fn reach(mut block: impl BufRead) -> io::Result<usize> {
    skip_size(&mut block)?;
    let mut reach = 0;
    while let Some(element) = element(&mut block)? {
        match element {
            Element::Literal(length) => {
                io::copy(&mut block.by_ref().take(length as u64), &mut io::sink())?;
            }
            Element::Copy { back, .. } => reach = reach.max(back),
        }
    }
    Ok(reach)
}

/// The bytes that a block holds.
pub struct Snappy<R> {
    block: R,
    reach: usize,
    /// The latest output, of which the part from `given` on has not been read.
    recent: Vec<u8>,
    given: usize,
    /// What is left of a literal.
    literal: usize,
}

impl<R: BufRead> Snappy<R> {
    pub fn new(mut block: R, reach: usize) -> io::Result<Self> {
        skip_size(&mut block)?;
        Ok(Self { block, reach, recent: Vec::new(), given: 0, literal: 0 })
    }

    fn step(&mut self) -> io::Result<()> {
        self.recent.drain(..self.recent.len().saturating_sub(self.reach));
        self.given = self.recent.len();
        while self.recent.len() < self.given + STEP {
            if self.literal > 0 {
                let (start, length) = (self.recent.len(), self.literal.min(STEP));
                self.recent.resize(start + length, 0);
                self.block.read_exact(&mut self.recent[start..])?;
                self.literal -= length;
                continue;
            }
            match element(&mut self.block)? {
                None => break,
                Some(Element::Literal(length)) => self.literal = length,
                Some(Element::Copy { mut length, back }) => {
                    let start = self.recent.len().checked_sub(back).filter(|_| back > 0);
                    let start = start.ok_or(ErrorKind::InvalidData)?;
                    // A copy that overlaps its own output repeats a pattern.
                    while length > 0 {
                        let some = length.min(self.recent.len() - start);
                        self.recent.extend_from_within(start..start + some);
                        length -= some;
                    }
                }
            }
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Snappy<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.given == self.recent.len() {
            self.step()?;
        }
        (&self.recent[self.given..]).read(out).inspect(|given| self.given += given)
    }
}
