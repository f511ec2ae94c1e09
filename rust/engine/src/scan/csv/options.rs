//! What the user may say about a file. Whatever is left unsaid is guessed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use arrow_schema::{DataType, TimeUnit};
use encoding_rs::Encoding;
use serde::Deserialize;

use super::fixed::Unit;
use super::syntax::Syntax;
use crate::base::{Error, Kind, Result};

/// The arguments of `scan_csv()` and `scan_fwf()`, which their help pages describe.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CsvOptions {
    /// Types, each for one column or for all the rest.
    pub types: Vec<ForColumn<Asked>>,
    /// Formats in the manner of `strptime()`, each for one column or for any that it fits.
    pub date_format: Vec<ForColumn<String>>,
    /// What separates fields.
    pub delim: Option<char>,
    /// What encloses a field: `"` by default, and the empty string for nothing.
    pub quote: Option<String>,
    /// Whether a backslash escapes a quote.
    pub escape_backslash: bool,
    /// The label of the files' encoding.
    pub encoding: Option<String>,
    /// A point or a comma.
    pub decimal_mark: Option<char>,
    /// Every spelling of a missing value.
    pub na: Option<Vec<String>>,
    /// The number of lines above the table.
    pub skip: Option<usize>,
    /// The number of lines below it.
    pub skip_end: usize,
    /// Whether a short row is made up with missing values.
    pub fill: bool,
    /// Whether the first row holds names.
    pub header: Option<bool>,
    /// Names for files that have none.
    pub col_names: Option<Vec<String>>,
    /// Whether text keeps the blanks around it.
    pub keep_blanks: bool,
    /// Whether a row of empty fields is a row of missing values.
    pub keep_empty_rows: bool,
    /// The zone of date-times that name none: UTC by default.
    pub tz: Option<String>,
    /// Given if fields are found by position, and not by a delimiter.
    pub fixed: Option<FixedOptions>,
}

/// The arguments that only `scan_fwf()` has.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FixedOptions {
    /// One for all the paths, or one for each.
    pub layouts: Vec<Vec<FixedColumn>>,
    /// What positions count.
    pub unit: Option<Unit>,
    /// Whether a line may be short.
    pub fill: Option<bool>,
    /// Which layout each file has, if there are several.
    #[serde(skip)]
    pub(super) layout_of: HashMap<PathBuf, usize>,
}

impl FixedOptions {
    pub(super) fn layout(&self, file: &Path) -> &[FixedColumn] {
        &self.layouts[self.layout_of.get(file).copied().unwrap_or(0)]
    }

    pub(super) fn names(&self, file: &Path) -> Vec<String> {
        self.layout(file).iter().map(|column| column.name.clone()).collect()
    }
}

/// A column's place in each line.
#[derive(Clone, Debug, Deserialize)]
pub struct FixedColumn {
    /// Its name.
    pub name: String,
    /// The positions before it.
    pub begin: u32,
    /// Its last position, counting from 1, unless it takes the rest of the line.
    pub end: Option<u32>,
}

/// A setting for the column that it names, or else for any.
#[derive(Clone, Debug, Deserialize)]
pub struct ForColumn<T> {
    /// The column, in either case.
    pub column: Option<String>,
    /// The setting.
    pub value: T,
}

/// A type that `types` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is R's name for the type")]
pub enum Asked {
    Character,
    Integer,
    Integer64,
    Double,
    Logical,
    Date,
    Datetime,
    Time,
}

impl Asked {
    /// The storage, with date-times in `zone`.
    pub(super) fn data(self, zone: &str) -> DataType {
        match self {
            Self::Character => DataType::Utf8View,
            Self::Integer => DataType::Int32,
            Self::Integer64 => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Logical => DataType::Boolean,
            Self::Date => DataType::Date32,
            Self::Datetime => DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into())),
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
        }
    }
}

impl CsvOptions {
    /// The syntax with this delimiter.
    pub(super) fn syntax(&self, delim: u8) -> Syntax {
        let quote = self.quote.as_ref().map_or(Some(b'"'), |quote| quote.bytes().next());
        Syntax { delim, quote, backslash: self.escape_backslash }
    }

    pub(super) fn encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(label) = &self.encoding else { return Ok(None) };
        // R's names for a file with a byte-order mark, which is dropped in any case.
        let plain = label.trim_end_matches("-BOM").replace("UCS-2", "UTF-16");
        let found = Encoding::for_label_no_replacement(plain.as_bytes());
        found.map(Some).ok_or_else(|| {
            Error::new(Kind::Argument, format!("`encoding` is \"{label}\", which is not known."))
                .hint("Usual ones are \"UTF-8\", \"windows-1252\" and \"UTF-16LE\".")
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let refuse = |message: &str| Err(Error::new(Kind::Argument, message));
        let can_shape = |mark: char| mark.is_ascii() && !matches!(mark, '\n' | '\r' | '\0');
        let quote = self.quote.as_deref().unwrap_or("\"");
        if self.delim.is_some_and(|delim| !can_shape(delim) || quote.contains(delim)) {
            return refuse("`delim` must be one ASCII character, and not a line break or `quote`.");
        }
        if quote.len() > 1 || quote.contains(|mark| !can_shape(mark) || " \t,;|\\".contains(mark)) {
            return refuse("`quote` must be one quotation mark, or \"\" for none.");
        }
        if self.decimal_mark.is_some_and(|mark| !matches!(mark, '.' | ',')) {
            return refuse("`decimal_mark` must be \".\" or \",\".");
        }
        self.encoding().map(drop)
    }
}
