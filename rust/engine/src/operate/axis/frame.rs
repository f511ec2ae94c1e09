//! The rows about each row that an aggregate sees.

use serde::{Deserialize, Serialize};

use super::{Distance, Period};
use crate::base::Real;

/// The rows that an aggregate sees, relative to the current one. Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The first.
    pub from: Distance,
    /// The last.
    pub to: Distance,
    /// `None` counts rows. Otherwise the ends are distances along a column of the call's,
    /// which descends if this is true.
    #[serde(default)]
    pub descending: Option<bool>,
}

impl Frame {
    /// Every row up to the current one.
    pub const RUNNING: Self = Self::of_rows(f64::NEG_INFINITY, 0.0);
    /// Every row from the current one.
    pub const REMAINING: Self = Self::of_rows(0.0, f64::INFINITY);

    /// The frame with these ends, counted in rows.
    pub const fn of_rows(from: f64, to: f64) -> Self {
        Self { from: Distance::Fixed(Real(from)), to: Distance::Fixed(Real(to)), descending: None }
    }

    /// Whether it starts with the key, so that no row ever leaves it.
    pub fn is_from_start(self) -> bool {
        self.from.length() == f64::NEG_INFINITY
    }

    /// Whether it ends with the key.
    pub fn is_to_end(self) -> bool {
        self.to.length() == f64::INFINITY
    }

    /// Whether a later date-time's frame may start or end before an earlier one's.
    pub fn may_turn_back(self) -> bool {
        let is_unruly =
            |end| matches!(end, Distance::Period(it) if it.months != 0 && it.exact_on.is_none());
        is_unruly(self.from) || is_unruly(self.to)
    }

    /// Frames that never turn back, each with the last day of the month for which it is right.
    pub fn for_last_days(self) -> impl Iterator<Item = (u32, Self)> {
        Period::LAST_DAYS.map(move |day| {
            let exact = |end| match end {
                Distance::Period(period) => {
                    Distance::Period(Period { exact_on: Some(day), ..period })
                }
                fixed => fixed,
            };
            (day, Self { from: exact(self.from), to: exact(self.to), ..self })
        })
    }

    /// The same rows, for a key that is walked backwards.
    #[must_use]
    pub fn mirrored(self) -> Self {
        let descending = self.descending.map(|descending| !descending);
        Self { from: -self.to, to: -self.from, descending }
    }
}
