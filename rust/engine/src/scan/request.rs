//! What is asked of a source, whatever its format.

use std::ops::Range;

use arrow_array::ArrayRef;

/// A row's number holds its file, or its part in a sequential table, above this many bits.
pub const ROW_BITS: u32 = 40;

/// One reading of a source.
#[derive(Clone, Debug, Default)]
pub struct ScanRequest {
    /// The columns to give, in order.
    pub columns: Vec<String>,
    /// Rows that fail one of these may be left out. The caller still filters.
    pub conditions: Vec<Condition>,
    /// The only rows to give, by the numbers that an earlier reading gave them, ascending.
    pub rows: Option<Vec<Range<u64>>>,
    /// Positions in `columns`, each with an encoding that it may keep. Any batch may still have
    /// it flat. A key that the table is read by ranges of must not be among them.
    pub encodings: Vec<(usize, Encoding)>,
}

impl ScanRequest {
    /// Every row of these columns, flat.
    pub fn of(columns: Vec<String>) -> Self {
        Self { columns, ..Self::default() }
    }
}

/// A form, other than flat, in which a file may hold a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// As [`Coded`](crate::base::Coded).
    Dictionary,
}

/// How a column's value stands to a constant. Text is compared by its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparator {
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `<`
    Lt,
    /// `<=`
    Le,
    /// `>`
    Gt,
    /// `>=`
    Ge,
}

/// Something that is true of every row wanted. A constant may be in any storage: one that the
/// column's storage can't hold exactly rules nothing out.
#[derive(Clone, Debug)]
pub enum Condition {
    /// The column is not missing, and compares so with a value.
    Compare {
        /// The column's name.
        column: String,
        /// How it compares.
        op: Comparator,
        /// One value.
        value: ArrayRef,
    },
    /// R's `%in%`: a missing value among `values` matches one in the column.
    OneOf {
        /// The column's name.
        column: String,
        /// The values, in any order.
        values: ArrayRef,
    },
    /// R's `is.na()`, which is true of NaN too, or its opposite.
    Missing {
        /// The column's name.
        column: String,
        /// Whether the rows wanted are the missing ones.
        missing: bool,
    },
    /// All the conditions of at least one list hold.
    Any(Vec<Vec<Condition>>),
}
