//! Time zones: between an instant and what a clock there shows, both in seconds since 1970.

use arrow_schema::DataType;
use chrono::{DateTime, FixedOffset, Offset, TimeZone};
use chrono_tz::Tz;

use super::calendar::{Civil, SECONDS_PER_DAY, day_number, weekday};
use crate::base::{Error, Kind, Result};
use crate::types::Type;

/// chrono-tz lists changes of offset up to the end of this year.
const LAST_LISTED_YEAR: i64 = 2099;
const END_OF_LIST: i64 = 4_102_444_800;

/// A time zone.
#[derive(Clone, Copy)]
pub enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i64),
    /// A zone whose offset changes.
    Named(Tz),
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
        name.parse().map(Self::Named).or_else(|_| name.parse().map(fixed)).map_err(|_| {
            Error::new(Kind::Unsupported, format!("The time zone \"{name}\" is unknown."))
                .hint("Use a name from `OlsonNames()`.")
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
                let listed = if instant < END_OF_LIST { instant } else { in_listed_year(instant) };
                let time = DateTime::from_timestamp(listed.max(-(1 << 40)), 0).unwrap_or_default();
                zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc().into()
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
        let guess = |near: i64| {
            let instant = clock.saturating_sub(self.offset(clock.saturating_add(near)));
            (self.clock(instant) == clock).then_some(instant)
        };
        let (before, after) = (guess(-SECONDS_PER_DAY), guess(SECONDS_PER_DAY));
        before.or(after).zip(after.or(before))
    }

    /// The first of [`Self::instants`], found with one search where the changes are listed.
    pub fn first_instant(self, clock: i64) -> Option<i64> {
        match self {
            Self::Fixed(offset) => clock.checked_sub(offset),
            Self::Named(zone) if clock < END_OF_LIST => {
                let shown = DateTime::from_timestamp(clock, 0)?.naive_utc();
                let offset = zone.offset_from_local_datetime(&shown).earliest()?;
                Some(clock - i64::from(offset.fix().local_minus_utc()))
            }
            Self::Named(_) => self.instants(clock).map(|(first, _)| first),
        }
    }

    /// The first instant at which a clock shows this. If the clock skips it, the instant at which
    /// it would have shown it.
    pub fn instant_unskipped(self, clock: i64) -> i64 {
        let unskipped = || clock - self.offset(clock - SECONDS_PER_DAY);
        self.instants(clock).map_or_else(unskipped, |(first, _)| first)
    }

    /// The first instant at which a clock shows this or later.
    pub fn instant(self, clock: i64) -> i64 {
        if let Some((first, _)) = self.instants(clock) {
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

/// The same moment in the latest listed year with the same calendar, whose rules go on for ever.
fn in_listed_year(instant: i64) -> i64 {
    let start = |year| day_number(year, 1, 1).unwrap_or_default();
    let calendar = |year| (weekday(start(year)), start(year + 1) - start(year));
    let year = Civil::of(instant / SECONDS_PER_DAY).year;
    let twin = (0..=LAST_LISTED_YEAR).rev().find(|&twin| calendar(twin) == calendar(year));
    instant - (start(year) - start(twin.unwrap_or(year))) * SECONDS_PER_DAY
}
