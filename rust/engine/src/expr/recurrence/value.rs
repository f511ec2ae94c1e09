//! One number as R holds it, and R's functions of single numbers.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Kind, Result, Run};
use crate::expr::cast::{OUT_OF_RANGE, to_integer};
use crate::expr::number::arithmetic::{Operator, to_narrow, warn_of_overflow};
use crate::expr::number::maths::NANS;
use crate::types::Mode;

const MISSING: u8 = 1;
const DOUBLE: u8 = 2;

/// A number, or the days or seconds of a time. It knows whether it is a double, since in R that
/// may change from one row to the next, and only integers overflow.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Value {
    /// NaN if it is missing.
    x: f64,
    /// Either flag of an operand passes to the result.
    flags: u8,
}

/// What R would have said by now.
#[derive(Default)]
pub struct Troubles {
    pub missing_condition: bool,
    overflow: bool,
    nan: bool,
    coercion: bool,
}

impl Troubles {
    pub fn report(&self, is_quiet: bool, run: &Run) -> Result<()> {
        if self.missing_condition {
            return Err(Error::new(Kind::Value, "The condition of `if` is missing.")
                .hint("Test for that first with `is.na()`, or use `isTRUE()`."));
        }
        if self.overflow && !is_quiet {
            warn_of_overflow(run);
        }
        if self.nan && !is_quiet {
            run.report.warn("nan", NANS);
        }
        if self.coercion && !is_quiet {
            run.report.warn("coercion", OUT_OF_RANGE);
        }
        Ok(())
    }
}

impl Value {
    pub(super) const NA: Self = Self { x: f64::NAN, flags: MISSING };

    pub(super) const fn double(x: f64) -> Self {
        Self { x, flags: DOUBLE }
    }

    pub(super) fn integer(x: Option<i32>) -> Self {
        x.map_or(Self::NA, |x| Self { x: x.into(), flags: 0 })
    }

    pub(super) fn logical(x: Option<bool>) -> Self {
        Self::integer(x.map(i32::from))
    }

    /// A value of a column. A count or a sum that is too large for an integer is a double.
    #[inline]
    pub(super) fn of(x: Option<f64>, mode: Mode) -> Self {
        let is_integer = match mode {
            Mode::Whole => x.is_none_or(|x| to_integer(x).is_some()),
            mode => matches!(mode, Mode::Logical | Mode::Integer),
        };
        let flags = if is_integer { 0 } else { DOUBLE } | if x.is_none() { MISSING } else { 0 };
        Self { x: x.unwrap_or(f64::NAN), flags }
    }

    pub(super) fn number(self) -> f64 {
        self.x
    }

    /// Whether it is `NA`, and not just NaN.
    pub(super) fn is_missing(self) -> bool {
        self.flags & MISSING != 0
    }

    #[inline]
    pub(super) fn truth(self) -> Option<bool> {
        (!self.x.is_nan()).then_some(self.x != 0.0)
    }

    /// The same, as a double if `other` is one.
    #[inline]
    pub(super) fn beside(self, other: Self) -> Self {
        Self { flags: self.flags | other.flags & DOUBLE, ..self }
    }

    #[inline(always)]
    pub(super) fn operate(self, operator: Operator, other: Self, troubles: &mut Troubles) -> Self {
        let flags = self.flags | other.flags;
        if flags & DOUBLE != 0 || matches!(operator, Operator::Divide | Operator::Power) {
            let x = operator.of_doubles(self.x, other.x);
            let is_settled = operator == Operator::Power && x == 1.0;
            return Self { x, flags: if is_settled { DOUBLE } else { flags | DOUBLE } };
        }
        let wide = (flags == 0).then(|| operator.of_longs(self.x as i64, other.x as i64)).flatten();
        let narrow = wide.and_then(to_narrow);
        troubles.overflow |= wide.is_some() && narrow.is_none();
        Self::integer(narrow)
    }

    /// `sum()`, which gives a double where integers would overflow.
    pub(super) fn total(self, other: Self) -> Self {
        let x = self.x + other.x;
        let is_large = x.abs() > i32::MAX.into();
        Self { x, flags: self.flags | other.flags | if is_large { DOUBLE } else { 0 } }
    }

    /// `x`, which a mathematical function made of this value and `other`.
    pub(super) fn giving(self, x: f64, other: Self, troubles: &mut Troubles) -> Self {
        troubles.nan |= x.is_nan() && !self.x.is_nan() && !other.x.is_nan();
        Self { x, flags: self.flags | other.flags | DOUBLE }
    }

    pub(super) fn abs(self) -> Self {
        Self { x: self.x.abs(), ..self }
    }

    pub(super) fn truncated(self, troubles: &mut Troubles) -> Self {
        let integer = to_integer(self.x);
        troubles.coercion |= integer.is_none() && !self.x.is_nan();
        Self::integer(integer)
    }

    #[inline]
    pub(super) fn compare(self, other: Self, holds: impl Fn(&f64, &f64) -> bool) -> Self {
        Self::logical((!self.x.is_nan() && !other.x.is_nan()).then(|| holds(&self.x, &other.x)))
    }

    /// As `%in%` compares.
    pub(super) fn matches(self, other: Self) -> Self {
        let are_unknown = self.x.is_nan() && other.x.is_nan();
        Self::logical(Some(
            self.x == other.x || are_unknown && self.is_missing() == other.is_missing(),
        ))
    }

    /// `|` if `DECISIVE`, and otherwise `&`.
    pub(super) fn connect<const DECISIVE: bool>(self, other: Self) -> Self {
        let (a, b) = (self.truth(), other.truth());
        let is_decided = a == Some(DECISIVE) || b == Some(DECISIVE);
        Self::logical(if is_decided { Some(DECISIVE) } else { a.and(b) })
    }

    /// Itself, unless it is `NA` or NaN.
    pub(super) fn or(self, other: Self) -> Self {
        if self.x.is_nan() { other } else { self }
    }

    /// The lesser or the greater of the two.
    #[inline(always)]
    pub(super) fn extreme(self, other: Self, is_least: bool, unknown: Unknown) -> Self {
        let is_other = match unknown {
            _ if !self.x.is_nan() && !other.x.is_nan() => {
                if is_least {
                    other.x < self.x
                } else {
                    other.x > self.x
                }
            }
            Unknown::Dropped => self.x.is_nan(),
            Unknown::Last => other.x.is_nan(),
            Unknown::MissingFirst => other.x.is_nan() && !self.is_missing(),
        };
        if is_other { other.beside(self) } else { self.beside(other) }
    }
}

/// What an extreme makes of `NA` and NaN.
#[derive(Clone, Copy)]
pub enum Unknown {
    /// With `na.rm`.
    Dropped,
    /// `pmax()` gives the last.
    Last,
    /// `max()` prefers `NA` to NaN.
    MissingFirst,
}
