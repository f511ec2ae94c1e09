//! How one file is laid out, and the errors that point into it.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::fixed::Positions;
use super::input::{Compression, decode, is_direct, read_error};
use super::syntax::Syntax;
use super::{MAX_COLUMNS, MAX_ROW_BYTES};
use crate::base::{Error, Kind, Result};
use crate::scan::files::{ByteStream, FileRef};

/// All that is needed to get a file's fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileDialect {
    pub compression: Compression,
    pub encoding: String,
    pub syntax: Syntax,
    /// The byte by which lines are numbered. Rows end at LF, CR or both in any file.
    pub line_end: u8,
    /// Where the first row of data starts: in the file's own bytes if the encoding
    /// [`is_direct`], and else in the decoded ones.
    pub data_at: u64,
    /// Where the notes below the table start, if it has any, counted in the same way.
    pub data_end: Option<u64>,
    /// The number of the first row's line, from 1.
    pub data_line: u64,
    /// The fields in every row.
    pub width: usize,
    /// How many of them are columns. The rest come of trailing delimiters, and must be empty.
    pub columns: usize,
    /// Whether a row may have fewer fields, the rest being missing.
    pub fill: bool,
    /// The names, if a row that repeats them all is a header again and can't be data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub header: Vec<String>,
    /// Where the fields lie, if no delimiter says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positions: Option<Positions>,
}

impl FileDialect {
    pub fn encoding(&self) -> &'static Encoding {
        Encoding::for_label(self.encoding.as_bytes()).unwrap_or(UTF_8)
    }

    /// Whether reading can start in the middle.
    pub fn can_split(&self) -> bool {
        self.compression == Compression::Plain
            && is_direct(self.encoding())
            && self.line_end == b'\n'
    }

    /// The rows in `range`, or else all of them, as UTF-8.
    pub fn open(&self, file: &FileRef, range: Option<Range<u64>>) -> Result<ByteStream<'static>> {
        let encoding = self.encoding();
        if let Some(range) = range {
            let bytes = file.stream(range.start)?.take(range.end - range.start);
            return Ok(decode(Box::new(bytes), encoding));
        }
        let skip = |input: ByteStream<'static>| {
            let mut input = input.take(self.data_end.unwrap_or(u64::MAX));
            io::copy(&mut input.by_ref().take(self.data_at), &mut io::sink())
                .map(|_| Box::new(input) as ByteStream)
        };
        let text = self.compression.open(file.stream(0)?).and_then(|bytes| {
            if is_direct(encoding) {
                Ok(decode(skip(bytes)?, encoding))
            } else {
                skip(decode(bytes, encoding))
            }
        });
        text.map_err(|cause| read_error(&file.path, cause))
    }

    pub fn count_lines(&self, bytes: &[u8]) -> u64 {
        memchr::memchr_iter(self.line_end, bytes).count() as u64
    }
}

/// A way in which text fails to be rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFault {
    Ragged {
        found: usize,
        expected: usize,
    },
    /// A value in this field, counted from 1, which has no column.
    Unnamed(usize),
    /// Text after the closing quote of this field, where that is known.
    AfterQuote(Option<usize>),
    Unclosed,
    TooLong,
    TooWide,
    Encoding,
    Nul,
    /// The header's names in another order.
    OtherHeader,
    /// A fixed-width line of the wrong length.
    Length {
        found: usize,
        expected: usize,
    },
    /// A last fixed-width line that is short, and has no line break.
    CutShort,
    /// A position in bytes that splits a character.
    WithinCharacter,
    /// A line with one set of values by bytes, and another by characters.
    TwoUnits,
}

impl RowFault {
    pub fn error(self, path: &Path, line: u64) -> Error {
        let no_quotes = "If quotes have no special meaning in this file, set `quote = \"\"`.";
        let notes = "If it is a note below the table, give the number of such lines in `skip_end`.";
        let any_length = "If lines may have any length, set `fill = TRUE`.";
        let (kind, what, hints): (_, _, &[&str]) = match self {
            Self::Ragged { found, expected } => (
                Kind::Corrupt,
                format!(
                    "has {found} field{}, but the table has {expected}",
                    if found == 1 { "" } else { "s" }
                ),
                &[
                    "The file may be cut short, or have a value with a delimiter or line break \
                     that isn't in quotes.",
                    notes,
                    "If rows leave out their last fields when those are empty, set `fill = TRUE`.",
                    "If the delimiter or the header was guessed wrongly, set `delim` or `skip`.",
                ],
            ),
            Self::Unnamed(field) => (
                Kind::Corrupt,
                format!("has a value in field {field}, which has no name in the header"),
                &["Name every field with `col_names`, and pass over the header with `skip`."],
            ),
            Self::AfterQuote(field) => (
                Kind::Corrupt,
                match field {
                    Some(field) => format!("has text after the closing quote of field {field}"),
                    None => "has text after a closing quote".into(),
                },
                &[
                    "A quote inside quotes must be doubled, or an earlier one was left open.",
                    "If the file writes it as \\\", set `escape_backslash = TRUE`.",
                    no_quotes,
                    notes,
                ],
            ),
            Self::Unclosed => (
                Kind::Corrupt,
                "has a quote that is never closed".into(),
                &["The file may be cut short.", no_quotes, notes],
            ),
            Self::TooLong => (
                Kind::Limit,
                format!("starts a row of over {} MiB, which is the limit", MAX_ROW_BYTES >> 20),
                &["A quote may have been left open.", no_quotes],
            ),
            Self::TooWide => (
                Kind::Limit,
                format!("has over {MAX_COLUMNS} fields, which is the limit"),
                &["If the delimiter was guessed wrongly, set `delim`."],
            ),
            Self::Encoding => (
                Kind::Corrupt,
                "has bytes that are not text in the encoding of the rest".into(),
                &["If the file is in another encoding, name it: `encoding = \"windows-1252\"`."],
            ),
            Self::OtherHeader => (
                Kind::Corrupt,
                "repeats the header in another order".into(),
                &["If files were joined end to end, scan them as they were."],
            ),
            Self::Length { found, expected } => (
                Kind::Corrupt,
                format!("has length {found}, but should have {expected}"),
                &[
                    "The file may be damaged.",
                    "If it is a title or a trailer, set `skip` or `skip_end`.",
                    any_length,
                ],
            ),
            Self::CutShort => (
                Kind::Corrupt,
                "is short and has no line break, so the file may be cut short".into(),
                &[notes, any_length],
            ),
            Self::WithinCharacter => (
                Kind::Corrupt,
                "has a field that starts or ends within a character".into(),
                &["If positions count characters, set `unit = \"characters\"`."],
            ),
            Self::TwoUnits => (
                Kind::Argument,
                "has other values if positions count bytes than if they count characters".into(),
                &["Say which, with `unit = \"bytes\"`, as readr does, or `\"characters\"`."],
            ),
            Self::Nul => (
                Kind::Corrupt,
                "has a NUL byte, which text in R can't hold".into(),
                &[
                    "The file may be damaged, or not be text.",
                    "If it is UTF-16, set `encoding = \"UTF-16LE\"`.",
                ],
            ),
        };
        let error = Error::new(kind, format!("Line {line} of '{}' {what}.", path.display()));
        hints.iter().fold(error.file(path), |error, &hint| error.hint(hint))
    }
}
