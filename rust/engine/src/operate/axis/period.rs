//! Lengths of time that depend on where they start, added as lubridate's `%m+%` does.

use std::cmp::Ordering;
use std::ops::{Neg, RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::expr::{Civil, SECONDS_PER_DAY, Zone, month_start};

/// Months, and then seconds on the clock. A day that the month lacks becomes its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    /// The months.
    pub months: i32,
    /// The seconds, which make whole days if they are added to dates.
    pub seconds: i64,
    /// Several days of a month may become one, so a later time may move to an earlier one than
    /// the time before it did. With one of [`Self::LAST_DAYS`] here, times stay in order: only
    /// those of that day move exactly, and its rivals' go to the start or the end of the day.
    #[serde(default)]
    pub exact_on: Option<u32>,
}

impl Neg for Period {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            months: self.months.saturating_neg(),
            seconds: self.seconds.saturating_neg(),
            ..self
        }
    }
}

impl Period {
    /// The days that may be the last of a month.
    pub const LAST_DAYS: RangeInclusive<u32> = 28..=31;

    /// The mean length.
    pub(super) fn usual_seconds(self) -> f64 {
        f64::from(self.months) * 30.4375 * SECONDS_PER_DAY as f64 + self.seconds as f64
    }

    /// The day that the months lead to, and how this day stands to `exact_on` if that leads to
    /// the same one.
    fn add_months(self, day: i64) -> (i64, Ordering) {
        if self.months == 0 {
            return (day, Ordering::Equal);
        }
        let date = Civil::of(day);
        let month = date.months() + i64::from(self.months);
        let (first, next) = (month_start(month), month_start(month + 1));
        let moved = |day: u32| (first + i64::from(day)).min(next) - 1;
        let rival = self.exact_on.filter(|&exact| moved(exact) == moved(date.day));
        (moved(date.day), rival.map_or(Ordering::Equal, |exact| date.day.cmp(&exact)))
    }

    /// The date this long after another.
    pub(in crate::operate) fn after_day(self, day: i64) -> i64 {
        self.add_months(day).0.saturating_add(self.seconds / SECONDS_PER_DAY)
    }

    /// The time this long after another, in ticks. If the clock skips it, the first tick after the
    /// gap or the last before it.
    pub(super) fn after_time(self, tick: i64, per_second: i64, zone: Zone, rounds_up: bool) -> i64 {
        let clock = zone.clock(tick.div_euclid(per_second));
        let (day, standing) = self.add_months(clock.div_euclid(SECONDS_PER_DAY));
        let (time, fraction) = match standing {
            Ordering::Less => (0, 0),
            Ordering::Equal => (clock.rem_euclid(SECONDS_PER_DAY), tick.rem_euclid(per_second)),
            Ordering::Greater => (SECONDS_PER_DAY - 1, per_second - 1),
        };
        let clock = day.saturating_mul(SECONDS_PER_DAY).saturating_add(time);
        let clock = clock.saturating_add(self.seconds);
        let (instant, fraction) = match zone.instants(clock) {
            Some((first, _)) => (first, fraction),
            None => (zone.instant(clock), if rounds_up { 0 } else { -1 }),
        };
        instant.saturating_mul(per_second).saturating_add(fraction)
    }
}
