//! Column types: how Arrow stores the values, and what they mean in R.

mod buffers;
mod combine;
mod mode;
mod nested;
mod tagged;
mod unbounded;
mod units;
mod widen;

use std::fmt;
use std::sync::Arc;

use arrow_schema::{DataType, Field};
pub use buffers::{byte_views, from_raw_values, hash_array, is_inline, raw_values, unless_all};
pub use combine::common_type;
pub use mode::{Mode, storage_of, working_type};
pub use nested::{fields_of, map_fields, map_leaves};
use serde::{Deserialize, Serialize};
pub use tagged::{NA_REAL, is_na, is_plain_na, nulls_for_tags, tag_of, tagged_na, without_tags};
pub use unbounded::{ENDLESS, endless_seconds};
pub use units::{AUTO_UNITS, difftime, per_second, spellable, time_unit, unit_seconds, units_of};
pub use widen::{may_round, stored_type, widen};

use crate::base::{Error, Kind, Result};

/// The key under which the footers that keyplyr writes keep each column's class and attributes.
pub const COLUMNS_KEY: &str = "keyplyr.columns";
/// The key for the same of the columns that Hive folders hold.
pub const PARTITIONS_KEY: &str = "keyplyr.partitions";

/// The type of a column.
///
/// Every source yields one storage for each kind of value, so that operators meet few cases:
/// text (factors too) is `Utf8View`, bytes are `BinaryView`, whole dates are `Date32`, decimals are
/// `Decimal128` or `Decimal256`, and nothing at the top level is a dictionary, `Null` or
/// `Float16`. Other flat types keep their width and unit. Nested types are carried as they are.
/// A missing value is an Arrow null; NaN is a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Type {
    /// The storage.
    pub data: DataType,
    /// The meaning, where the storage doesn't settle it.
    #[serde(default)]
    pub class: Class,
    /// R attributes that travel with the column (a label, value labels), opaque to the engine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Arc<str>>,
}

/// What a column means in R beyond its storage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Nothing more.
    #[default]
    Plain,
    /// `Int64` or `Float64` that R sees as integer if every value fits, and else as double:
    /// counts, and sums and extremes of integers.
    Whole,
    /// Text drawn from levels, which give its order.
    Factor {
        /// Every value that the column may hold, in order.
        levels: Arc<Vec<String>>,
        /// Whether `<` is meaningful.
        ordered: bool,
    },
    /// `Float64` that counts a unit of time.
    Difftime {
        /// R's name for the unit: `secs`, `mins`, `hours`, `days` or `weeks`.
        units: String,
    },
    /// `Float64` that counts days since 1970: a date that may have a fraction, or be infinite.
    Days,
    /// A `Timestamp` whose greatest value, [`ENDLESS`], is infinite, as is the negative of that.
    Endless,
}

impl Type {
    /// About the bytes that a value takes, less any that it points to.
    pub fn value_bytes(&self) -> usize {
        self.data.primitive_width().unwrap_or(16)
    }

    /// R's logical.
    pub const LOGICAL: Self = Self::of(DataType::Boolean);
    /// R's integer.
    pub const INTEGER: Self = Self::of(DataType::Int32);
    /// bit64's integer64.
    pub const INTEGER64: Self = Self::of(DataType::Int64);
    /// R's double.
    pub const DOUBLE: Self = Self::of(DataType::Float64);
    /// R's character.
    pub const TEXT: Self = Self::of(DataType::Utf8View);
    /// R's Date, where it is known to be whole and finite.
    pub const DATE: Self = Self::of(DataType::Date32);
    /// Any Date of R's.
    pub const DAYS: Self = Self { data: DataType::Float64, class: Class::Days, attributes: None };
    /// What an aggregate or a window function knows of some rows, in bytes that only it reads.
    pub const STATES: Self = Self::of(DataType::BinaryView);
    /// A number of rows.
    pub const COUNT: Self = Self { data: DataType::Int64, class: Class::Whole, attributes: None };

    /// The plain type with this storage.
    pub const fn of(data: DataType) -> Self {
        Self { data, class: Class::Plain, attributes: None }
    }

    /// Takes the R attributes that the arrow package keeps in a field of its vctrs extension type.
    #[must_use]
    pub fn with_attributes_of(self, field: &Field) -> Self {
        let is_vctrs = field.extension_type_name() == Some("arrow.r.vctrs");
        let prototype = field.extension_type_metadata().filter(|_| is_vctrs);
        Self { attributes: self.attributes.or(prototype.map(Arc::from)), ..self }
    }

    /// The same storage with another meaning.
    #[must_use]
    pub fn with_class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// Whether values can be compared, and so serve as keys.
    pub fn is_flat(&self) -> bool {
        !self.data.is_nested()
    }
}

/// The name that an R user knows the type by.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match Mode::of(self) {
            Mode::Logical => "logical",
            Mode::Integer | Mode::Whole => "integer",
            Mode::Integer64 => "integer64",
            Mode::Double if self.data.is_decimal() => "decimal",
            Mode::Double => "double",
            Mode::Text => "character",
            Mode::Factor if matches!(self.class, Class::Factor { ordered: true, .. }) => "ordered",
            Mode::Factor => "factor",
            Mode::Date => "date",
            Mode::Datetime => "datetime",
            Mode::Difftime if matches!(self.data, DataType::Time32(_) | DataType::Time64(_)) => {
                "time"
            }
            Mode::Difftime => "difftime",
            Mode::Binary => "binary",
            Mode::Other if matches!(self.data, DataType::Interval(_)) => "interval",
            Mode::Other => "nested",
        })
    }
}

/// A named column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Unique within its table.
    pub name: String,
    /// What it holds.
    #[serde(rename = "type")]
    pub ty: Type,
}

impl Column {
    /// A column of this name and type.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

/// The columns of a table, in order.
pub type Schema = Vec<Column>;

/// Where the column called `name` stands.
pub fn position(schema: &[Column], name: &str) -> Result<usize> {
    schema
        .iter()
        .position(|column| column.name == name)
        .ok_or_else(|| Error::new(Kind::Column, format!("Column `{name}` doesn't exist.")))
}
