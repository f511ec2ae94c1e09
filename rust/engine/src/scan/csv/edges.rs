//! Where one file's parts begin. An edge is never a guess: a line break may lie inside quotes.
//!
//! Near each nominal edge is an anchor, which follows a line break. Quotes there often show that it
//! starts a row whatever came before
//! ([`Syntax::certain_row_start`](super::syntax::Syntax::certain_row_start)). Otherwise it either
//! starts a row or lies inside quotes, and the stretch before it is followed from both beginnings,
//! which is as fast as a search for one byte. So stretches don't depend on each other, and threads
//! that need the same ones share them out. Edges are found when a part is opened, so parts may be
//! read in any order, or not at all.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::dialect::{FileDialect, RowFault};
use super::syntax::QuoteState::{self, FieldStart, Quoted};
use crate::base::{Error, Result, Run, locked};
use crate::scan::{FileRef, OpenFile};

const WINDOW: u64 = 1 << 16;

/// The state at the end of a stretch, or where its quotes break the rules, if it begins at the
/// start of a row and if it begins inside quotes.
type Crossing = [std::result::Result<QuoteState, u64>; 2];

/// What is known of the bytes from one anchor to the next.
#[derive(Default)]
struct Stretch {
    anchor: OnceLock<u64>,
    /// The state at the anchor.
    state: OnceLock<QuoteState>,
    crossing: Mutex<Option<Crossing>>,
}

/// A file, and what has been found of its edges so far.
pub struct Edges {
    pub file: FileRef,
    pub dialect: FileDialect,
    /// Where the rows end, if the file can be split.
    end: u64,
    part_bytes: u64,
    /// One for each part.
    stretches: Vec<Stretch>,
}

impl Edges {
    pub fn new(file: FileRef, dialect: FileDialect, part_bytes: u64) -> Self {
        let end = dialect.data_end.unwrap_or(file.bytes);
        let data = end.saturating_sub(dialect.data_at);
        let can_split = file.can_seek() && dialect.can_split();
        let parts = if can_split { data.div_ceil(part_bytes).max(1) } else { 1 };
        let mut stretches = Vec::from_iter((0..parts).map(|_| Stretch::default()));
        (stretches[0].anchor, stretches[0].state) = (dialect.data_at.into(), FieldStart.into());
        Self { file, dialect, end, part_bytes: data.div_ceil(parts), stretches }
    }

    pub fn parts(&self) -> usize {
        self.stretches.len()
    }

    /// The bytes of a part, or `None` if it is the whole file.
    pub fn range(&self, part: usize, open: &OpenFile, run: &Run) -> Result<Option<Range<u64>>> {
        if self.parts() == 1 {
            return Ok(None);
        }
        let mut search = EdgeSearch { edges: self, open, run, bytes: Vec::new() };
        let (end, start) = (search.edge(part + 1)?, search.edge(part)?);
        // Only in a file that breaks the rules can edges cross, and an earlier part says so.
        Ok(Some(start..end.max(start)))
    }

    /// The number of the line that holds byte `at`. If the quotes before it break the rules, that
    /// is the error: the edge was then wrong, and so is whatever was made of it.
    pub fn line_at(&self, at: u64, open: &OpenFile, run: &Run) -> Result<u64> {
        let (mut line, mut state) = (self.dialect.data_line, FieldStart);
        let mut search = EdgeSearch { edges: self, open, run, bytes: Vec::new() };
        for from in (self.dialect.data_at..at).step_by(WINDOW as usize) {
            let bytes = search.read(from, at)?;
            state = self.dialect.syntax.skip(state, bytes).map_err(|broken| {
                let line = line + self.dialect.count_lines(&bytes[..broken]);
                RowFault::AfterQuote(None).error(&self.file.path, line)
            })?;
            line += self.dialect.count_lines(bytes);
        }
        Ok(line)
    }
}

/// One thread's work on the edges.
struct EdgeSearch<'a> {
    edges: &'a Edges,
    open: &'a OpenFile,
    run: &'a Run,
    bytes: Vec<u8>,
}

impl EdgeSearch<'_> {
    /// The first row that starts at or after an anchor.
    fn edge(&mut self, edge: usize) -> Result<u64> {
        if edge == self.edges.parts() {
            return Ok(self.edges.end);
        }
        let (mut state, mut at) = (self.state(edge)?, self.anchor(edge)?);
        let (syntax, end) = (self.edges.dialect.syntax, self.edges.end);
        if state == FieldStart {
            return Ok(at);
        }
        while at < end {
            for line in self.read(at, end)?.split_inclusive(|&byte| byte == b'\n') {
                state = match syntax.skip(state, line) {
                    Ok(state) => state,
                    Err(broken) => return Err(self.broken_at(at + broken as u64)),
                };
                at += line.len() as u64;
                if state == FieldStart && line.ends_with(b"\n") {
                    return Ok(at);
                }
            }
        }
        Ok(at)
    }

    fn anchor(&mut self, edge: usize) -> Result<u64> {
        let edges @ Edges { dialect, end, .. } = self.edges;
        let stretch = &edges.stretches[edge];
        if let Some(&anchor) = stretch.anchor.get() {
            return Ok(anchor);
        }
        let nominal = |edge: usize| (dialect.data_at + edge as u64 * edges.part_bytes).min(*end);
        // The window stops at the next nominal edge, which keeps the anchors in order.
        let mut at = nominal(edge);
        if let Some(start) = dialect.syntax.certain_row_start(self.read(at, nominal(edge + 1))?) {
            stretch.state.get_or_init(|| FieldStart);
            return Ok(*stretch.anchor.get_or_init(|| at + start as u64));
        }
        while at < *end {
            let bytes = self.read(at, *end)?;
            let found = memchr::memchr(b'\n', bytes);
            at += found.map_or(bytes.len(), |at| at + 1) as u64;
            if found.is_some() {
                break;
            }
        }
        Ok(*stretch.anchor.get_or_init(|| at))
    }

    /// The state at an anchor, from the nearest at which it is known.
    fn state(&mut self, edge: usize) -> Result<QuoteState> {
        let stretches = &self.edges.stretches;
        let mut known = edge;
        let mut state = loop {
            self.anchor(known)?;
            match stretches[known].state.get() {
                Some(&state) => break state,
                None => known -= 1,
            }
        };
        // First those that no other thread is working on.
        for (at, stretch) in (known..).zip(&stretches[known..edge]) {
            if let Ok(crossing) = stretch.crossing.try_lock() {
                self.cross(at, crossing).map(drop)?;
            }
        }
        for at in known..edge {
            let crossing = self.cross(at, locked(&stretches[at].crossing))?;
            state = crossing[usize::from(state != FieldStart)].map_err(|at| self.broken_at(at))?;
            stretches[at + 1].state.get_or_init(|| state);
        }
        Ok(state)
    }

    fn cross(&mut self, at: usize, mut known: MutexGuard<Option<Crossing>>) -> Result<Crossing> {
        if let Some(crossing) = *known {
            return Ok(crossing);
        }
        let (syntax, start, end) =
            (self.edges.dialect.syntax, self.anchor(at)?, self.anchor(at + 1)?);
        let mut states = [Ok(FieldStart), Ok(Quoted)];
        for from in (start..end).step_by(WINDOW as usize) {
            let bytes = self.read(from, end)?;
            let skip = |state| syntax.skip(state, bytes).map_err(|broken| from + broken as u64);
            states = states.map(|state| state.and_then(skip));
        }
        Ok(*known.insert(states))
    }

    fn broken_at(&self, at: u64) -> Error {
        let fault = |line| RowFault::AfterQuote(None).error(&self.edges.file.path, line);
        self.edges.line_at(at, self.open, self.run).map_or_else(|error| error, fault)
    }

    /// A window of the bytes from `start` to `end`.
    fn read(&mut self, start: u64, end: u64) -> Result<&[u8]> {
        self.run.check()?;
        self.bytes.resize((end - start).min(WINDOW) as usize, 0);
        self.open.read_at(start, &mut self.bytes).map(|()| &self.bytes[..])
    }
}
