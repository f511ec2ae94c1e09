//! Which cells are missing values, and how the others are trimmed.

use serde::{Deserialize, Serialize};

use crate::scan::csv::fields::FieldText;

/// Where a number or a date should be, these can only mean that it is missing.
const SPELLINGS: [&str; 8] = ["NA", "N/A", "#N/A", "<NA>", "NULL", "None", ".", "\\N"];

/// The rules for one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Missing {
    /// The user's spellings, which replace ours.
    pub spellings: Option<Vec<String>>,
    /// Whether text keeps the blanks around it.
    pub keep_blanks: bool,
    /// Whether every field is quoted, so that quotes don't mark `""` and `"NA"` as real text.
    pub quotes_all: bool,
}

#[inline]
fn trim(text: &str) -> &str {
    let (is_text, bytes) = (|byte: &u8| !matches!(byte, b' ' | b'\t'), text.as_bytes());
    match bytes {
        [b' ' | b'\t', ..] | [.., b' ' | b'\t'] => {
            let end = bytes.iter().rposition(is_text).map_or(0, |last| last + 1);
            &text[bytes[..end].iter().position(is_text).unwrap_or(0)..end]
        }
        _ => text,
    }
}

/// Whether `text`, where a number or a date should be, can only be a missing one.
#[inline]
pub fn is_spelt_missing(text: &str) -> bool {
    !text.starts_with(|first: char| first.is_ascii_digit())
        && (text.is_empty() || SPELLINGS.iter().any(|spelling| spelling.eq_ignore_ascii_case(text)))
}

impl Missing {
    /// The value of a cell in a column of text. NULL could be a name, so it stays.
    #[inline]
    pub fn text<'a>(&self, cell: FieldText<'a>) -> Option<&'a str> {
        let marked = cell.quoted && !self.quotes_all;
        let text = if cell.quoted || self.keep_blanks { cell.text } else { trim(cell.text) };
        let is_missing = match &self.spellings {
            Some(spellings) => spellings.iter().any(|spelling| spelling == text),
            None => matches!(text, "" | "NA") && !marked,
        };
        (!is_missing && !cell.absent).then_some(text)
    }

    /// What there is to parse in a cell of any other column.
    #[inline]
    pub fn typed<'a>(&self, cell: FieldText<'a>) -> Option<&'a str> {
        let text = trim(cell.text);
        let is_missing = match &self.spellings {
            Some(spellings) => spellings.iter().any(|spelling| spelling == text),
            None => is_spelt_missing(text),
        };
        (!text.is_empty() && !is_missing).then_some(text)
    }
}
