//! The types of dates and date-times that hold all of R's values: fractions of a day, `Inf`, `-Inf`.
//!
//! Files have only the bounded types, which are also the quicker. A result is unbounded only if its
//! function may give such a value, as `median()` or `min(na.rm = TRUE)` may.

use arrow_schema::DataType;

use super::{Class, Mode, Type};

/// The ticks of an infinite date-time. It sorts and compares as `Inf` does.
pub const ENDLESS: i64 = i64::MAX;

/// The seconds that these ticks of a [`Class::Endless`] column stand for, if they are infinite.
pub fn endless_seconds(ticks: i64) -> Option<f64> {
    (ticks.unsigned_abs() == ENDLESS as u64).then_some(ticks as f64 * f64::INFINITY)
}

impl Type {
    /// Whether it is a date or a date-time that may be infinite.
    pub fn is_unbounded(&self) -> bool {
        matches!(self.class, Class::Days | Class::Endless)
    }

    /// The type for all values of this mode.
    #[must_use]
    pub fn unbounded(self) -> Self {
        match Mode::of(&self) {
            Mode::Date => Self { attributes: self.attributes, ..Self::DAYS },
            Mode::Datetime => self.with_class(Class::Endless),
            _ => self,
        }
    }

    /// The type that a file has for it.
    #[must_use]
    pub fn bounded(self) -> Self {
        match self.class {
            Class::Days => Self { data: DataType::Date32, class: Class::Plain, ..self },
            Class::Endless => self.with_class(Class::Plain),
            _ => self,
        }
    }

    /// The type, made unbounded if `other` is. R has one class for both.
    #[must_use]
    pub fn with_room_for(self, other: &Self) -> Self {
        if other.is_unbounded() { self.unbounded() } else { self }
    }
}
