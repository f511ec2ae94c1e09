//! What a file says of its variables, in the terms that all the programs share.
//!
//! Text is still in the file's encoding, since a file may declare that last.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, TimeUnit};

use super::cursor::Order;
use super::numbers::ReadNumbers;
use super::stata::LongStrings;
use crate::base::{Result, Run};
use crate::scan::FileRef;
use crate::types::{Type, difftime};

/// Rows are decoded this many bytes at a time, so that they stay in the cache for every column.
pub const BLOCK_BYTES: usize = 256 << 10;

/// A request for a file's dictionary.
pub struct Opening<'a> {
    pub file: &'a FileRef,
    /// About how much of the file to put in a part.
    pub part_bytes: u64,
    /// Whether value labels are wanted.
    pub with_labels: bool,
    pub run: &'a Run,
}

pub struct Dictionary {
    pub variables: Vec<Variable>,
    pub label_sets: LabelSets,
    /// The name of the encoding that the file declares, or that its format implies.
    pub encoding: String,
    pub order: Order,
    pub row_bytes: usize,
    /// Some writers of SPSS files don't say.
    pub rows: Option<u64>,
    pub body: Arc<dyn Body>,
}

/// A file's rows, in parts that can be read in any order.
pub trait Body: Send + Sync {
    fn parts(&self) -> usize;

    fn open(self: Arc<Self>, part: usize, run: &Arc<Run>) -> Result<Blocks>;
}

/// Puts the next rows of a part, end to end, in the place of those in a buffer. It is false once
/// there are no more.
pub type Blocks = Box<dyn FnMut(&mut Vec<u8>) -> Result<bool> + Send>;

#[derive(Clone, Default)]
pub struct Variable {
    pub name: Vec<u8>,
    pub label: Vec<u8>,
    /// How its program shows it.
    pub format: Vec<u8>,
    pub display_width: Option<u32>,
    /// The name of its value labels.
    pub label_set: Vec<u8>,
    pub storage: Storage,
    /// Where it lies in a row.
    pub offset: usize,
    pub width: usize,
    pub missing: DeclaredMissing,
}

#[derive(Clone, Default)]
pub enum Storage {
    Number(ReadNumbers, Meaning),
    /// It ends at a NUL, or is padded with blanks.
    #[default]
    Text,
    /// The same, but every 256th byte is padding, and a writer may have cut it anywhere.
    Segments,
    /// A reference to text that is elsewhere in the file.
    Long(Arc<LongStrings>),
}

/// What a number counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Plain,
    /// So many of them make a day, from so many days before 1970.
    Date {
        per_day: f64,
        origin: f64,
    },
    /// So many of them make a second, from so many days before 1970.
    DateTime {
        per_second: f64,
        origin: f64,
    },
    /// Seconds, which may be more than a day has.
    Time,
}

impl Variable {
    pub fn ty(&self) -> Type {
        match self.storage {
            Storage::Number(_, Meaning::Plain) => Type::DOUBLE,
            Storage::Number(_, Meaning::Date { .. }) => Type::DAYS,
            Storage::Number(_, Meaning::DateTime { .. }) => {
                Type::of(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))
            }
            Storage::Number(_, Meaning::Time) => difftime("secs"),
            _ => Type::TEXT,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self.storage, Storage::Number(..))
    }
}

/// The values that an SPSS file declares missing.
#[derive(Clone, Default)]
pub struct DeclaredMissing {
    pub values: Codes,
    /// Both ends are in it.
    pub range: Option<[f64; 2]>,
}

/// Some values of a variable, which are all numbers or all text.
#[derive(Clone, Default)]
pub struct Codes {
    pub numbers: Vec<f64>,
    pub texts: Vec<Vec<u8>>,
}

/// Values, and a label for each.
#[derive(Default)]
pub struct LabelSet {
    pub codes: Codes,
    pub labels: Vec<Vec<u8>>,
}

pub type LabelSets = HashMap<Vec<u8>, LabelSet>;

/// A field's text, which ends at a NUL or is padded with blanks.
pub fn unpadded(field: &[u8]) -> &[u8] {
    let text = &field[..memchr::memchr(0, field).unwrap_or(field.len())];
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}
