//! Reading one part of a file, a block of rows at a time.

use std::io::Read;
use std::sync::Arc;

use super::MAX_ROW_BYTES;
use super::dialect::RowFault;
use super::edges::Edges;
use super::fields::{FieldTable, Fields};
use super::fixed::without_end_mark;
use super::input::read_error;
use crate::base::{Error, Result, Run, Severity};
use crate::scan::files::{ByteStream, OpenFile};

/// The rows of a part.
pub struct RowReader {
    edges: Arc<Edges>,
    run: Arc<Run>,
    file: OpenFile,
    /// Where the part starts in the file, unless it is the whole.
    start: Option<u64>,
    input: Option<ByteStream<'static>>,
    keep_empty: bool,
    block_bytes: usize,
    text: Vec<u8>,
    /// The current rows are `text[from..to]`.
    from: usize,
    to: usize,
    /// The lines of the part that came before `text[from]`.
    lines: u64,
    fields: Fields,
}

impl RowReader {
    /// `wanted` is as for [`Fields::of`].
    pub fn open(
        edges: Arc<Edges>,
        part: usize,
        wanted: &[usize],
        keep_empty: bool,
        run: Arc<Run>,
    ) -> Result<Self> {
        let file = edges.file.open()?;
        let range = edges.range(part, &file, &run)?;
        let start = range.as_ref().map(|range| range.start);
        Ok(Self {
            input: Some(edges.dialect.open(&edges.file, range)?),
            fields: Fields::of(&edges.dialect, wanted),
            // The spans of a block of empty fields take twelve times its size.
            block_bytes: (run.working_bytes() / 16).clamp(16, 1 << 20),
            text: Vec::new(),
            from: 0,
            to: 0,
            lines: 0,
            edges,
            run,
            file,
            start,
            keep_empty,
        })
    }

    /// Moves on to the next rows, of which there is at least one, or returns `false` at the end.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.run.check()?;
            let dialect = &self.edges.dialect;
            self.lines += dialect.count_lines(&self.text[self.from..self.to]);
            self.from = self.to;
            let (mut taken, most) = (0, self.run.settings.batch_rows);
            let text = &self.text[self.from..];
            let filled = self.fields.fill(text, &mut taken, most, dialect, self.keep_empty);
            self.to += taken;
            filled.map_err(|fault| self.fault(taken, fault))?;
            if !self.fields.starts.is_empty() {
                return Ok(true);
            }
            if taken == 0 && !self.read_more()? {
                self.finish()?;
                return Ok(false);
            }
        }
    }

    /// The current rows.
    pub fn cells(&self) -> Result<FieldTable<'_>> {
        FieldTable::new(&self.text[self.from..self.to], &self.fields, self.edges.dialect.width)
            .map_err(|(at, fault)| self.fault(at, fault))
    }

    /// The number of the line on which one of the current rows starts. It reads all that comes
    /// before the part, so it is only for errors.
    pub fn line_of(&self, row: usize) -> Result<u64> {
        self.line_at(self.fields.starts[row] as usize)
    }

    fn line_at(&self, at: usize) -> Result<u64> {
        self.file.check_unchanged()?;
        let dialect = &self.edges.dialect;
        let first = match self.start {
            Some(start) => self.edges.line_at(start, &self.file, &self.run)?,
            None => dialect.data_line,
        };
        Ok(first + self.lines + dialect.count_lines(&self.text[self.from..self.from + at]))
    }

    fn fault(&self, at: usize, fault: RowFault) -> Error {
        self.line_at(at).map_or_else(|error| error, |line| fault.error(&self.edges.file.path, line))
    }

    /// Adds to the unfinished row in hand, or returns `false` if there is no more.
    fn read_more(&mut self) -> Result<bool> {
        self.text.drain(..self.from);
        (self.from, self.to) = (0, 0);
        let held = self.text.len();
        if held > MAX_ROW_BYTES {
            return Err(self.fault(0, RowFault::TooLong));
        }
        let Some(input) = &mut self.input else { return Ok(false) };
        // A long row doubles the text, so that it is parsed only a few times over.
        let wanted = self.block_bytes.max(held).min(MAX_ROW_BYTES + 1 - held);
        self.text.reserve_exact(wanted + 1);
        let read = input.take(wanted as u64).read_to_end(&mut self.text);
        if read.map_err(|cause| read_error(&self.edges.file.path, cause))? < wanted {
            self.input = None;
            if self.text.last().is_some_and(|&last| last != b'\n') {
                self.check_last_line()?;
                self.text.push(b'\n');
            }
        }
        Ok(true)
    }

    /// A fixed-width line has no delimiters to count, so only its length shows that it was cut.
    fn check_last_line(&self) -> Result<()> {
        let dialect = &self.edges.dialect;
        let Some(positions) = &dialect.positions else { return Ok(()) };
        let start = memchr::memrchr2(b'\n', b'\r', &self.text).map_or(0, |at| at + 1);
        match positions.is_cut_short(without_end_mark(&self.text[start..]), dialect.encoding()) {
            true => Err(self.fault(start, RowFault::CutShort)),
            false => Ok(()),
        }
    }

    fn finish(&self) -> Result<()> {
        self.file.check_unchanged()?;
        if !self.text.is_empty() {
            return Err(self.fault(0, RowFault::Unclosed));
        }
        if self.fields.dropped_header.is_some() {
            let line = "Lines that repeat the header were skipped.".into();
            self.run.report.notify(Severity::Message, "repeated_header", vec![line]);
        }
        if self.fields.dropped_empty_row {
            let lines = [
                "Rows in which every field is empty were skipped.",
                "To keep them as missing values, set `skip_empty_rows = FALSE`.",
            ];
            self.run.report.notify(Severity::Message, "empty_rows", lines.map(Into::into).into());
        }
        Ok(())
    }
}
