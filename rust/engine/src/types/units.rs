//! Units of time: R's, for a difftime, and Arrow's ticks.

use arrow_array::ArrayRef;
use arrow_cast::cast;
use arrow_schema::{DataType as D, TimeUnit};

use super::{Class, Type};
use crate::base::{Error, Kind, Result};

/// The units of a difference of two date-times, which R would choose from its values. They are
/// counted in seconds, and nothing that would show that is allowed.
pub const AUTO_UNITS: &str = "auto";

impl Type {
    /// Whether this is a difftime in [`AUTO_UNITS`].
    pub fn has_auto_units(&self) -> bool {
        units_of(self) == AUTO_UNITS
    }

    /// Refuses a difftime in [`AUTO_UNITS`].
    pub fn check_known_units(&self) -> Result<()> {
        if !self.has_auto_units() {
            return Ok(());
        }
        let message = "R chooses the units of a difference of times from its values.";
        Err(Error::new(Kind::Unsupported, message)
            .hint("Name them, as in `difftime(end, start, units = \"hours\")`."))
    }

    /// The type of a hidden column as it leaves a query, with [`AUTO_UNITS`] called seconds.
    #[must_use]
    pub fn with_settled_units(self) -> Self {
        if self.has_auto_units() { self.with_class(difftime("secs").class) } else { self }
    }
}

/// R's difftime in these units.
pub fn difftime(units: &str) -> Type {
    Type::DOUBLE.with_class(Class::Difftime { units: units.into() })
}

/// The seconds in one of difftime's units.
pub fn unit_seconds(units: &str) -> f64 {
    match units {
        "mins" => 60.0,
        "hours" => 3600.0,
        "days" => 86400.0,
        "weeks" => 604_800.0,
        _ => 1.0,
    }
}

/// The units that R shows a length of time in.
pub fn units_of(ty: &Type) -> &str {
    match &ty.class {
        Class::Difftime { units } => units,
        _ => "secs",
    }
}

/// How many of the unit make a second.
pub fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// The unit of a storage that counts ticks of time.
pub fn time_unit(data: &D) -> Option<TimeUnit> {
    match data {
        D::Timestamp(unit, _) | D::Duration(unit) | D::Time32(unit) | D::Time64(unit) => {
            Some(*unit)
        }
        _ => None,
    }
}

/// The array as Arrow can write it as text: a date-time with a zone is in UTC, as an offset.
pub fn spellable(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        D::Timestamp(unit, Some(_)) => {
            Ok(cast(array, &D::Timestamp(*unit, Some("+00:00".into())))?)
        }
        _ => Ok(array.clone()),
    }
}
