//! Reading a column chunk from a slow drive: in large requests, made before they are needed.
//!
//! On a network drive each request waits for a round trip, whatever its size. From a local cache
//! a page at a time is faster, since it is decoded while it is still in the processor's cache. So
//! [`Drive`] times the small reads, and blocks are fetched only while those are slow.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;

use super::handles::TableFile;
use crate::base::{Error, Pool, Reservation, Result, Run};

/// A read of up to this size takes next to no time, except for its wait.
const SMALL_READ: usize = 256 << 10;
const SLOW_READ: Duration = Duration::from_micros(400);
/// A slow read adds to a drive's score and a quick one takes one off, so that a thread that is
/// held up once doesn't make the drive slow.
const SLOW_STEP: u8 = 3;
const SLOW_SCORE: u8 = 5;
const TOP_SCORE: u8 = 20;

const SMALLEST_BLOCK: usize = 128 << 10;
const LARGEST_BLOCK: usize = 8 << 20;
/// A block takes at most this part of the memory that is left, since a merge opens its files one
/// by one, and a reader that is left with no block waits for every page.
const PARTS_OF_FREE: usize = 32;
/// A reader goes back by up to this much, to the start of a page that it has seen part of.
const OVERLAP: u64 = 32 << 10;
/// The most requests that wait at once, each on a thread of its own.
const MOST_WAITING: usize = 32;

/// What the readers of one table share.
pub struct Drive {
    score: AtomicU8,
    /// The table's part of the run's pool, which leaves most of it to other stages.
    pool: Arc<Pool>,
    waiting: AtomicUsize,
}

impl Drive {
    pub fn new(run: &Run) -> Self {
        let (score, waiting) = <_>::default();
        Self { score, pool: Pool::new(run.settings.memory / 6), waiting }
    }

    /// Takes note of how long a read took.
    pub fn record(&self, bytes: usize, took: Duration) {
        if bytes <= SMALL_READ {
            let score = self.score.load(Relaxed);
            let next = if took > SLOW_READ { score + SLOW_STEP } else { score.saturating_sub(1) };
            self.score.store(next.min(TOP_SCORE), Relaxed);
        }
    }

    fn is_slow(&self) -> bool {
        self.score.load(Relaxed) >= SLOW_SCORE
    }
}

/// Some bytes of the file, and the memory that they count against.
struct FetchedBlock {
    span: Range<u64>,
    /// The thread that is reading them, if one is.
    fetch: Option<JoinHandle<Result<Bytes>>>,
    bytes: Option<Bytes>,
    _reserved: [Reservation; 2],
}

impl FetchedBlock {
    fn wait(&mut self, input: &TableFile) -> Result<&Bytes> {
        let bytes = match (self.bytes.take(), self.fetch.take()) {
            (Some(bytes), _) => bytes,
            (_, Some(fetch)) => fetch.join().map_err(|_| Error::internal("a read panicked"))??,
            _ => input.read(self.span.start, (self.span.end - self.span.start) as usize)?,
        };
        Ok(self.bytes.insert(bytes))
    }
}

/// No thread may outlive its run, or hold a file that is about to be replaced.
impl Drop for FetchedBlock {
    fn drop(&mut self) {
        let _ = self.fetch.take().map(JoinHandle::join);
    }
}

/// Reads a stretch of a file, mostly from start to end.
pub struct ReadAhead {
    input: TableFile,
    end: u64,
    /// Nothing past this is fetched until it is asked for.
    likely_end: u64,
    held: Option<FetchedBlock>,
    coming: Option<FetchedBlock>,
}

impl ReadAhead {
    /// A reader of `span`, which has not begun to read.
    pub fn new(input: &TableFile, span: &Range<u64>) -> Self {
        Self { input: input.clone(), end: span.end, likely_end: 0, held: None, coming: None }
    }

    /// Starts on the bytes that will likely be wanted, so that columns wait side by side.
    pub fn expect(&mut self, likely: Range<u64>) {
        self.likely_end = likely.end.min(self.end);
        self.coming = self.plan(likely.start).map(|block| self.start(block));
    }

    /// Frees the blocks.
    pub fn release(&mut self) {
        (self.held, self.coming, self.likely_end) = (None, None, 0);
    }

    /// A copy of the bytes at `start`, so that no page keeps a block alive.
    pub fn read(&mut self, start: u64, length: usize) -> Result<Bytes> {
        let (mut out, end) = (Vec::new(), start + length as u64);
        while out.len() < length {
            let at = start + out.len() as u64;
            if self.held.as_ref().is_none_or(|held| at >= held.span.end) {
                self.held = None;
                self.held =
                    self.coming.take().filter(|it| at < it.span.end).or_else(|| self.plan(at));
            }
            let Some(held) = self.held.as_mut().filter(|held| held.span.contains(&at)) else {
                let rest = self.input.read(at, length - out.len())?;
                if out.is_empty() {
                    return Ok(rest);
                }
                out.extend_from_slice(&rest);
                break;
            };
            let Range { start: from, end: to } = held.span;
            out.reserve_exact(length - out.len());
            out.extend_from_slice(
                &held.wait(&self.input)?[(at - from) as usize..(to.min(end) - from) as usize],
            );
        }
        if let Some(FetchedBlock { span: Range { start: from, end: to }, .. }) = self.held
            && self.coming.is_none()
            && end > from.midpoint(to)
            && to < self.likely_end
        {
            self.coming = self.plan(to.saturating_sub(OVERLAP)).map(|block| self.start(block));
        }
        Ok(out.into())
    }

    /// The block that starts at `start`, if the drive is slow and there is memory for it.
    fn plan(&self, start: u64) -> Option<FetchedBlock> {
        let drive = self.input.drive();
        if !drive.is_slow() || self.likely_end == 0 || start >= self.end {
            return None;
        }
        let share = (drive.pool.free() / PARTS_OF_FREE).clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
        let likely = self.likely_end.saturating_sub(start).max(4 * SMALLEST_BLOCK as u64);
        let mut size = likely.min(share as u64) as usize;
        while size >= SMALLEST_BLOCK {
            let span = start..self.end.min(start + size as u64);
            let reserve = |pool: &Arc<Pool>| pool.reserve((span.end - start) as usize);
            if let (Some(own), Some(run)) = (reserve(&drive.pool), reserve(&self.input.run().pool))
            {
                return Some(FetchedBlock {
                    span,
                    fetch: None,
                    bytes: None,
                    _reserved: [own, run],
                });
            }
            size /= 2;
        }
        None
    }

    /// With no thread to spare, the block is read when it is first needed.
    fn start(&self, mut block: FetchedBlock) -> FetchedBlock {
        let (input, waiting) = (self.input.clone(), &self.input.drive().waiting);
        if waiting.fetch_add(1, Relaxed) < MOST_WAITING {
            // Allocated here, so that it is freed to a thread that will want the like again.
            let (start, length) = (block.span.start, (block.span.end - block.span.start) as usize);
            let room = Vec::with_capacity(length);
            let fetch = move || {
                let bytes = input.read_into(start, length, room);
                input.drive().waiting.fetch_sub(1, Relaxed);
                bytes
            };
            block.fetch = thread::Builder::new().stack_size(256 << 10).spawn(fetch).ok();
        }
        if block.fetch.is_none() {
            waiting.fetch_sub(1, Relaxed);
        }
        block
    }
}
