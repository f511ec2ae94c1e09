//! The type table: what R makes of each storage, and the type that it computes in.

use arrow_schema::DataType as D;

use super::{Class, Type, difftime};

/// The kinds of value that R's functions tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mode {
    Logical,
    Integer,
    Whole,
    Integer64,
    Double,
    Text,
    Factor,
    Date,
    Datetime,
    Difftime,
    Binary,
    Other,
}

impl Mode {
    /// The mode of a type.
    pub fn of(ty: &Type) -> Self {
        match (&ty.class, &ty.data) {
            (Class::Whole, _) => Self::Whole,
            (Class::Factor { .. }, _) => Self::Factor,
            (Class::Days, _) => Self::Date,
            (Class::Difftime { .. }, _) | (_, D::Duration(_) | D::Time32(_) | D::Time64(_)) => {
                Self::Difftime
            }
            (_, D::Boolean) => Self::Logical,
            (_, D::Int8 | D::Int16 | D::Int32 | D::UInt8 | D::UInt16) => Self::Integer,
            (_, D::Int64 | D::UInt64) => Self::Integer64,
            (_, D::UInt32 | D::Float32 | D::Float64 | D::Decimal128(..) | D::Decimal256(..)) => {
                Self::Double
            }
            (_, D::Utf8View) => Self::Text,
            (_, D::Date32) => Self::Date,
            (_, D::Timestamp(..)) => Self::Datetime,
            (_, D::BinaryView | D::FixedSizeBinary(_)) => Self::Binary,
            _ => Self::Other,
        }
    }

    /// Whether arithmetic takes it as a plain number.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Logical | Self::Integer | Self::Whole | Self::Integer64 | Self::Double)
    }

    /// Whether it is stored as text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Factor)
    }
}

/// The one storage that the engine has for this kind of value: see [`Type`].
pub fn storage_of(data: &D) -> D {
    match data {
        D::Utf8 | D::LargeUtf8 => D::Utf8View,
        D::Binary | D::LargeBinary => D::BinaryView,
        D::Date64 => D::Date32,
        D::Decimal32(digits, scale) | D::Decimal64(digits, scale) => D::Decimal128(*digits, *scale),
        D::Null => D::Boolean,
        D::Float16 => D::Float32,
        D::Dictionary(_, values) => storage_of(values),
        D::RunEndEncoded(_, values) => storage_of(values.data_type()),
        other => other.clone(),
    }
}

/// The type that R computes in: narrow integers are `Int32`, other reals `Float64`, `UInt64` is
/// `Int64`, and durations and times of day are a difftime in seconds.
pub fn working_type(ty: &Type) -> Type {
    let working = match ty.data {
        D::Int8 | D::Int16 | D::UInt8 | D::UInt16 => Type::INTEGER,
        D::UInt32 | D::Float32 | D::Decimal128(..) | D::Decimal256(..) => Type::DOUBLE,
        D::UInt64 => Type::INTEGER64,
        D::Duration(_) | D::Time32(_) | D::Time64(_) => difftime("secs"),
        _ => return ty.clone(),
    };
    Type { attributes: ty.attributes.clone(), ..working }
}
