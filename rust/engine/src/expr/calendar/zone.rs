//! Time zones: between an instant and what a clock there shows, both in seconds since 1970.

use arrow_schema::DataType;
use chrono::FixedOffset;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::days::{DAYS_PER_CYCLE, SECONDS_PER_DAY};
use super::zone_files::rules_of;
use crate::base::{Error, Kind, Result};
use crate::types::Type;

/// jiff's years run from -9999 to 9999. Long before either, a zone's rules only repeat.
const CYCLE: i64 = DAYS_PER_CYCLE * SECONDS_PER_DAY;
const FURTHEST: i64 = 10 * CYCLE;

/// A time zone.
#[derive(Clone, Copy)]
pub enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i64),
    /// A zone whose offset changes.
    Named(&'static TimeZone),
}

impl Zone {
    /// The zone with no offset.
    pub const UTC: Self = Self::Fixed(0);

    /// The zone with this IANA name, or this offset (`+10:00`).
    pub fn named(name: &str) -> Result<Self> {
        if matches!(name, "" | "UTC" | "Etc/UTC" | "GMT" | "Z") {
            return Ok(Self::UTC);
        }
        let fixed = |offset: FixedOffset| Self::Fixed(offset.local_minus_utc().into());
        name.parse().map(fixed).ok().or_else(|| rules_of(name).map(Self::Named)).ok_or_else(|| {
            Error::new(Kind::Unsupported, format!("The time zone \"{name}\" is unknown."))
                .hint("Use a name from `OlsonNames()`, and check that `TZDIR`, if set, holds it.")
        })
    }

    /// The zone that R shows a column in. A date, or a date-time with no zone, is in UTC.
    pub fn of(ty: &Type) -> Result<Self> {
        match &ty.data {
            DataType::Timestamp(_, Some(name)) => Self::named(name),
            _ => Ok(Self::UTC),
        }
    }

    /// The seconds that the zone is ahead of UTC at an instant.
    pub fn offset(self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                let near = if instant < FURTHEST { instant } else { FURTHEST + instant % CYCLE };
                let time = Timestamp::from_second(near.max(-FURTHEST)).unwrap_or_default();
                zone.to_offset(time).seconds().into()
            }
        }
    }

    /// What a clock shows at an instant.
    pub fn clock(self, instant: i64) -> i64 {
        instant.saturating_add(self.offset(instant))
    }

    /// The instants at which a clock shows this, the earlier first. The two are the same unless
    /// the clock shows it twice, and there are none if the clock skips it.
    pub fn instants(self, clock: i64) -> Option<(i64, i64)> {
        let guess = |near| self.instant_by(clock, near);
        let (before, after) = (guess(-SECONDS_PER_DAY), guess(SECONDS_PER_DAY));
        before.or(after).zip(after.or(before))
    }

    /// The first of [`Self::instants`], which is mostly found with half the searches.
    pub fn first_instant(self, clock: i64) -> Option<i64> {
        self.instant_by(clock, -SECONDS_PER_DAY).or_else(|| self.instant_by(clock, SECONDS_PER_DAY))
    }

    /// The instant at which a clock shows this, if its offset then is what it is `near` that time.
    fn instant_by(self, clock: i64, near: i64) -> Option<i64> {
        let instant = clock.saturating_sub(self.offset(clock.saturating_add(near)));
        (self.clock(instant) == clock).then_some(instant)
    }

    /// The first instant at which a clock shows this. If the clock skips it, the instant at which
    /// it would have shown it.
    pub fn instant_unskipped(self, clock: i64) -> i64 {
        let unskipped = || clock - self.offset(clock - SECONDS_PER_DAY);
        self.first_instant(clock).unwrap_or_else(unskipped)
    }

    /// The first instant at which a clock shows this or later.
    pub fn instant(self, clock: i64) -> i64 {
        if let Some(first) = self.first_instant(clock) {
            return first;
        }
        let (mut early, mut late) =
            (clock.saturating_sub(2 * SECONDS_PER_DAY), clock.saturating_add(2 * SECONDS_PER_DAY));
        while late - early > 1 {
            let middle = early.midpoint(late);
            *if self.clock(middle) < clock { &mut early } else { &mut late } = middle;
        }
        late
    }
}
