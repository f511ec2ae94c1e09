//! Where one file's parts begin. An edge is never a guess: a line break may lie inside quotes.
//!
//! Near each nominal edge, quotes often settle the matter whatever came before
//! ([`Syntax::certain_row_start`](super::syntax::Syntax::certain_row_start)). Otherwise the quotes
//! are followed from the edge before, which is as fast as a search for one byte. Edges are found
//! when a part is opened, so parts may be read in any order, or not at all.

use std::ops::Range;
use std::sync::Mutex;

use super::dialect::{FileDialect, RowFault};
use super::syntax::QuoteState;
use crate::base::{Result, Run, locked};
use crate::scan::{FileRef, OpenFile};

const WINDOW: u64 = 1 << 16;

/// A file, and the edges found in it so far.
pub struct Edges {
    pub file: FileRef,
    pub dialect: FileDialect,
    /// Where the rows end, if the file can be split.
    end: u64,
    part_bytes: u64,
    found: Mutex<Vec<Option<u64>>>,
}

impl Edges {
    pub fn new(file: FileRef, dialect: FileDialect, part_bytes: u64) -> Self {
        let end = dialect.data_end.unwrap_or(file.bytes);
        let data = end.saturating_sub(dialect.data_at);
        let parts = if dialect.can_split() { data.div_ceil(part_bytes).max(1) } else { 1 };
        let mut found = vec![None; parts as usize + 1];
        found[0] = Some(dialect.data_at);
        found[parts as usize] = Some(end);
        Self { file, dialect, end, part_bytes: data.div_ceil(parts), found: Mutex::new(found) }
    }

    pub fn parts(&self) -> usize {
        locked(&self.found).len() - 1
    }

    /// The bytes of a part, or `None` if it is the whole file.
    pub fn range(&self, part: usize, open: &OpenFile, run: &Run) -> Result<Option<Range<u64>>> {
        if self.parts() == 1 {
            return Ok(None);
        }
        let start = self.edge(part, open, run)?;
        // Only in a file that breaks the rules can edges cross, and an earlier part says so.
        Ok(Some(start..self.edge(part + 1, open, run)?.max(start)))
    }

    /// The number of the line that holds byte `at`. If the quotes before it break the rules, that
    /// is the error: the edge was then wrong, and so is whatever was made of it.
    pub fn line_at(&self, at: u64, open: &OpenFile, run: &Run) -> Result<u64> {
        let (mut line, mut state) = (self.dialect.data_line, QuoteState::FieldStart);
        let mut bytes = Vec::new();
        for from in (self.dialect.data_at..at).step_by(WINDOW as usize) {
            self.read(from..at.min(from + WINDOW), &mut bytes, open, run)?;
            state = self.dialect.syntax.skip(state, &bytes).map_err(|broken| {
                let line = line + self.dialect.count_lines(&bytes[..broken]);
                RowFault::AfterQuote(None).error(&self.file.path, line)
            })?;
            line += self.dialect.count_lines(&bytes);
        }
        Ok(line)
    }

    fn edge(&self, edge: usize, open: &OpenFile, run: &Run) -> Result<u64> {
        let mut found = locked(&self.found);
        let nominal =
            |edge: usize| (self.dialect.data_at + edge as u64 * self.part_bytes).min(self.end);
        let mut bytes = Vec::new();
        let mut known = edge;
        let mut at = loop {
            if found[known].is_none() {
                // The window stops at the next nominal edge, which keeps the edges in order.
                let from = nominal(known);
                self.read(from..nominal(known + 1).min(from + WINDOW), &mut bytes, open, run)?;
                found[known] =
                    self.dialect.syntax.certain_row_start(&bytes).map(|at| from + at as u64);
            }
            match found[known] {
                Some(at) => break at,
                None => known -= 1,
            }
        };
        for next in known + 1..=edge {
            if at <= nominal(next) {
                at = self.follow(at, nominal(next), open, run)?;
            }
            found[next] = Some(at);
        }
        Ok(at)
    }

    /// From a row that starts at `start`, the first row that starts beyond `past`.
    fn follow(&self, start: u64, past: u64, open: &OpenFile, run: &Run) -> Result<u64> {
        let mut state = QuoteState::FieldStart;
        let mut bytes = Vec::new();
        for from in (start..self.end).step_by(WINDOW as usize) {
            self.read(from..self.end.min(from + WINDOW), &mut bytes, open, run)?;
            let early = past.saturating_sub(from).min(bytes.len() as u64) as usize;
            let breaks =
                memchr::memchr_iter(b'\n', &bytes[early..]).map(|at| (early + at + 1, true));
            let mut done = 0;
            for (stop, at_break) in breaks.chain([(bytes.len(), false)]) {
                state = match self.dialect.syntax.skip(state, &bytes[done..stop]) {
                    Ok(state) => state,
                    Err(broken) => {
                        let line = self.line_at(from + (done + broken) as u64, open, run)?;
                        return Err(RowFault::AfterQuote(None).error(&self.file.path, line));
                    }
                };
                if at_break && state == QuoteState::FieldStart {
                    return Ok(from + stop as u64);
                }
                done = stop;
            }
        }
        Ok(self.end)
    }

    fn read(
        &self,
        range: Range<u64>,
        bytes: &mut Vec<u8>,
        open: &OpenFile,
        run: &Run,
    ) -> Result<()> {
        run.check()?;
        bytes.resize((range.end - range.start) as usize, 0);
        open.read_at(range.start, bytes)
    }
}
