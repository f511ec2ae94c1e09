//! Cutting text into rows and fields. csv-core is the parser. A line whose quotes, if it has any,
//! only wrap whole fields has nothing to parse, and is cut in place at a third of the cost.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr2, memchr3};

use super::MAX_COLUMNS;
use super::dialect::{FileDialect, RowFault};
use super::fixed::{LineCutter, without_end_mark};
use super::guess::is_name;
use super::syntax::{QuoteState, Syntax};

/// Where a field's value lies.
#[derive(Clone, Copy, Debug)]
pub struct FieldSpan {
    start: u32,
    end: u32,
    pub quoted: bool,
    /// Whether it is in the parser's output, and not in the text.
    copied: bool,
    /// Whether its row ended before it.
    absent: bool,
}

impl FieldSpan {
    fn plain(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32, quoted: false, copied: false, absent: false }
    }
}

/// The fields of some rows of one text, row after row.
pub struct Fields {
    pub spans: Vec<FieldSpan>,
    /// Where each row that [`Self::fill`] kept starts in the text.
    pub starts: Vec<u32>,
    /// Whether [`Self::fill`] dropped a line that could have been a row of missing values.
    pub dropped_empty_row: bool,
    /// Where in its text [`Self::fill`] first dropped a line that repeats the header.
    pub dropped_header: Option<usize>,
    syntax: Syntax,
    parser: Reader,
    /// Takes the place of both in a fixed-width file.
    cutter: Option<LineCutter>,
    output: Vec<u8>,
    written: usize,
}

impl Fields {
    pub fn new(syntax: Syntax) -> Self {
        let parser = ReaderBuilder::new()
            .delimiter(syntax.delim)
            .quote(syntax.quote.unwrap_or(b'"'))
            .escape(syntax.backslash.then_some(b'\\'))
            .build();
        let (spans, starts, output, dropped_empty_row, dropped_header) = <_>::default();
        Self {
            spans,
            starts,
            dropped_empty_row,
            dropped_header,
            syntax,
            parser,
            cutter: None,
            output,
            written: 0,
        }
    }

    /// For the rows of a file. If it is fixed-width, a row has only the `wanted` fields.
    pub fn of(dialect: &FileDialect, wanted: &[usize]) -> Self {
        let cutter = |positions| LineCutter::new(positions, wanted, dialect.encoding());
        Self { cutter: dialect.positions.as_ref().map(cutter), ..Self::new(dialect.syntax) }
    }

    /// Forgets the rows so far. It must be called before the first, and after a row that failed.
    pub fn clear(&mut self) {
        self.spans.clear();
        self.starts.clear();
        self.written = 0;
        self.parser.reset();
        // A new parser would take a first U+FEFF for a byte-order mark.
        self.parser.read_field(b"\n", &mut [0]);
    }

    pub fn bytes<'a>(&'a self, text: &'a [u8], span: FieldSpan) -> &'a [u8] {
        &(if span.copied { &self.output } else { text })[span.start as usize..span.end as usize]
    }

    /// Whether a field holds no more than blanks, or the mark that DOS put at the end of a file.
    fn is_empty(&self, text: &[u8], span: FieldSpan) -> bool {
        self.bytes(text, span).iter().all(|byte| matches!(byte, b' ' | b'\t' | 0x1a))
    }

    /// Every row is asked, so the second field decides for nearly all, by its length. The first
    /// may have a byte-order mark.
    #[inline]
    fn is_header(&self, text: &[u8], row: &[FieldSpan], names: &[String]) -> bool {
        let ([_, second, ..], [_, name, ..]) = (row, names) else { return false };
        let is_same = |(&span, name): (&FieldSpan, &String)| {
            str::from_utf8(self.bytes(text, span)).is_ok_and(|field| is_name(field, name))
        };
        self.bytes(text, *second).trim_ascii().eq_ignore_ascii_case(name.as_bytes())
            && row.len() >= names.len()
            && row.iter().zip(names).all(is_same)
    }

    /// Replaces the rows with up to `most` whole rows from `at` on, and moves `at` past them.
    /// After a fault, `at` is the start of the row at fault.
    pub fn fill(
        &mut self,
        text: &[u8],
        at: &mut usize,
        most: usize,
        dialect: &FileDialect,
        keep_empty: bool,
    ) -> Result<(), RowFault> {
        self.clear();
        if self.cutter.is_some() {
            return self.fill_fixed(text, at, most, dialect.width == 1, keep_empty);
        }
        while self.starts.len() < most {
            let (first, written) = (self.spans.len(), self.written);
            let Some(next) = self.row(text, *at)? else {
                self.spans.truncate(first);
                self.written = written;
                break;
            };
            let row = &self.spans[first..];
            let fits = row.len() == dialect.width;
            if !(fits && keep_empty)
                && row.iter().all(|&span| !span.quoted && self.is_empty(text, span))
            {
                self.dropped_empty_row |= fits;
                self.spans.truncate(first);
            } else if self.is_header(text, row, &dialect.header) {
                self.dropped_header.get_or_insert(*at);
                self.spans.truncate(first);
            } else {
                if !fits {
                    if !dialect.fill || row.len() > dialect.width {
                        return Err(RowFault::Ragged { found: row.len(), expected: dialect.width });
                    }
                    let absent = FieldSpan { absent: true, ..FieldSpan::plain(0, 0) };
                    self.spans.resize(first + dialect.width, absent);
                }
                let unnamed = &self.spans[first + dialect.columns..];
                if let Some(extra) = unnamed.iter().position(|&span| !self.is_empty(text, span)) {
                    return Err(RowFault::Unnamed(dialect.columns + extra + 1));
                }
                self.starts.push(*at as u32);
            }
            *at = next;
        }
        Ok(())
    }

    fn fill_fixed(
        &mut self,
        text: &[u8],
        at: &mut usize,
        most: usize,
        has_one_column: bool,
        keep_empty: bool,
    ) -> Result<(), RowFault> {
        let Self { cutter: Some(cutter), spans, starts, .. } = self else { return Ok(()) };
        // Short lines may have more fields than bytes.
        while starts.len() < most && spans.len() <= text.len() {
            let start = *at;
            let Some(end) = memchr2(b'\n', b'\r', &text[start..]).map(|it| start + it) else {
                break;
            };
            let Some(next) = after_break(text, end) else { break };
            let line = without_end_mark(&text[start..end]);
            if !line.iter().all(|byte| matches!(byte, b' ' | b'\t')) {
                cutter.cut(line, |it| {
                    spans.push(FieldSpan::plain(start + it.start, start + it.end))
                })?;
                starts.push(start as u32);
            } else if text[start] != 0x1a && keep_empty {
                let absent = FieldSpan { absent: true, ..FieldSpan::plain(0, 0) };
                spans.resize(spans.len() + cutter.width(), absent);
                starts.push(start as u32);
            } else if text[start] != 0x1a {
                self.dropped_empty_row |= has_one_column || !line.is_empty();
            }
            *at = next;
        }
        Ok(())
    }

    /// Adds the fields of the row at `at`, and returns where the next starts, or `None` if the
    /// text ends first.
    #[inline]
    pub fn row(&mut self, text: &[u8], at: usize) -> Result<Option<usize>, RowFault> {
        let stop = match self.syntax.quote {
            Some(quote) => memchr3(b'\n', b'\r', quote, &text[at..]),
            None => memchr2(b'\n', b'\r', &text[at..]),
        };
        let Some(mut end) = stop.map(|stop| at + stop) else { return Ok(None) };
        if Some(text[end]) == self.syntax.quote {
            let found = match self.cut_quoted(text, at, text[end]) {
                None => self.parse(text, at)?,
                found => found,
            };
            let Some(found) = found else { return Ok(None) };
            end = found;
        } else {
            self.cut(text, at, end)?;
        }
        Ok(after_break(text, end))
    }

    /// Cuts a line at every delimiter. Fields are short, so it looks at eight bytes at once, which
    /// costs less than a search for each.
    #[inline]
    fn cut(&mut self, text: &[u8], mut start: usize, end: usize) -> Result<(), RowFault> {
        const LOW: u64 = u64::from_le_bytes([0x7f; 8]);
        let delim = self.syntax.delim;
        let line = &text[start..end];
        if line.len() >= MAX_COLUMNS && memchr::memchr_iter(delim, line).count() >= MAX_COLUMNS {
            return Err(RowFault::TooWide);
        }
        for at in (start..end).step_by(8) {
            let word = text[at..].first_chunk().copied().unwrap_or_else(|| {
                std::array::from_fn(|byte| text.get(at + byte).copied().unwrap_or(0))
            });
            let word = u64::from_le_bytes(word) ^ u64::from_le_bytes([delim; 8]);
            // The top bit of each byte that is zero, within the line.
            let mut found = !(((word & LOW) + LOW) | word | LOW);
            found &= u64::MAX >> (64 - 8 * (end - at).min(8));
            while found != 0 {
                let stop = at + found.trailing_zeros() as usize / 8;
                self.spans.push(FieldSpan::plain(start, stop));
                start = stop + 1;
                found &= found - 1;
            }
        }
        self.spans.push(FieldSpan::plain(start, end));
        Ok(())
    }

    /// Cuts the line at `at` and returns its end, if each quote is one of a pair around a piece.
    fn cut_quoted(&mut self, text: &[u8], at: usize, quote: u8) -> Option<usize> {
        let end = at + memchr2(b'\n', b'\r', &text[at..])?;
        let (line, first) = (&text[at..end], self.spans.len());
        if self.syntax.backslash && line.contains(&b'\\') {
            return None;
        }
        self.cut(text, at, end).ok()?;
        let mut paired = 0;
        for span in &mut self.spans[first..] {
            if let [open, .., close] = text[span.start as usize..span.end as usize]
                && [open, close] == [quote; 2]
            {
                *span =
                    FieldSpan { start: span.start + 1, end: span.end - 1, quoted: true, ..*span };
                paired += 2;
            }
        }
        if paired != memchr::memchr_iter(quote, line).count() {
            self.spans.truncate(first);
            return None;
        }
        Some(end)
    }

    /// Parses a row that has quotes, and returns the position of the line break that ends it.
    fn parse(&mut self, text: &[u8], mut start: usize) -> Result<Option<usize>, RowFault> {
        let syntax = self.syntax;
        if self.output.len() <= text.len() {
            self.output.resize(text.len() + 1, 0);
        }
        for field in 1..=MAX_COLUMNS {
            let at = start + text[start..].iter().take_while(|&&b| syntax.is_blank(b)).count();
            if at == text.len() {
                return Ok(None);
            }
            let output = &mut self.output[self.written..];
            let (result, read, mut written) = self.parser.read_field(&text[at..], output);
            let ReadFieldResult::Field { record_end } = result else { return Ok(None) };
            let end = at + read - 1;
            if Some(text[at]) == syntax.quote {
                // csv-core takes whatever follows a closing quote as more of the value.
                let raw = &text[at..end];
                if raw.len() != written + 2
                    || raw[1..=written] != output[..written]
                    || raw[written + 1] != raw[0]
                {
                    if !matches!(
                        syntax.skip(QuoteState::FieldStart, raw),
                        Ok(QuoteState::QuoteSeen | QuoteState::Closed)
                    ) {
                        return Err(RowFault::AfterQuote(Some(field)));
                    }
                    written -= raw.iter().rev().take_while(|&&b| syntax.is_blank(b)).count();
                }
                let span = FieldSpan::plain(self.written, self.written + written);
                self.spans.push(FieldSpan { quoted: true, copied: true, ..span });
                self.written += written;
            } else {
                self.spans.push(FieldSpan::plain(start, end));
            }
            if record_end {
                return Ok(Some(end));
            }
            start = end + 1;
        }
        Err(RowFault::TooWide)
    }
}

/// Where the line break at `at` ends, unless more of it may follow the text.
#[inline]
fn after_break(text: &[u8], at: usize) -> Option<usize> {
    match (text[at], text.get(at + 1)) {
        (b'\r', None) => None,
        (b'\r', Some(b'\n')) => Some(at + 2),
        _ => Some(at + 1),
    }
}

/// Rows whose text is known to be UTF-8.
#[derive(Clone, Copy)]
pub struct FieldTable<'a> {
    text: &'a str,
    unquoted: &'a str,
    spans: &'a [FieldSpan],
    width: usize,
    rows: usize,
}

/// The value of a field, with any blanks that stood around it if it wasn't quoted.
#[derive(Clone, Copy)]
pub struct FieldText<'a> {
    pub text: &'a str,
    pub quoted: bool,
    /// Whether its row ended before it.
    pub absent: bool,
}

impl<'a> FieldTable<'a> {
    /// The rows that `fields` found in `text`, or where the text is not fit to read, and why.
    pub fn new(
        text: &'a [u8],
        fields: &'a Fields,
        width: usize,
    ) -> Result<Self, (usize, RowFault)> {
        let check = simdutf8::compat::from_utf8;
        if let Some(at) = memchr::memchr(0, text) {
            return Err((at, RowFault::Nul));
        }
        let text = check(text).map_err(|error| (error.valid_up_to(), RowFault::Encoding))?;
        let unquoted =
            check(&fields.output[..fields.written]).map_err(|_| (0, RowFault::Encoding))?;
        let (width, rows) =
            (fields.cutter.as_ref().map_or(width, LineCutter::width), fields.starts.len());
        Ok(Self { text, unquoted, spans: &fields.spans, width, rows })
    }

    pub fn rows(self) -> usize {
        self.rows
    }

    /// The cells of one field, from the first row to the last.
    pub fn column(self, field: usize) -> impl ExactSizeIterator<Item = FieldText<'a>> + Clone {
        self.spans.chunks_exact(self.width).map(move |row| {
            let span = row[field];
            let text = if span.copied { self.unquoted } else { self.text };
            let text = &text[span.start as usize..span.end as usize];
            FieldText { text, quoted: span.quoted, absent: span.absent }
        })
    }
}
