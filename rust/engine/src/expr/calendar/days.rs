//! The Gregorian calendar, for any day that a date can hold.

use std::cell::Cell;

use chrono::{Datelike, NaiveDate};

/// Leap seconds are not counted, as in R.
pub const SECONDS_PER_DAY: i64 = 86_400;
/// The calendar repeats, weekdays and all, every 400 years. So chrono's range serves for all.
pub const DAYS_PER_CYCLE: i64 = 146_097;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A day as a calendar shows it. Months and days count from 1.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Civil {
    pub year: i64,
    pub month: u32,
    pub day: u32,
    pub day_of_year: u32,
}

impl Civil {
    /// The day this many after 1970-01-01.
    pub fn of(days: i64) -> Self {
        let within = days.rem_euclid(DAYS_PER_CYCLE) as i32;
        let date = NaiveDate::from_epoch_days(within).unwrap_or_default();
        let year = i64::from(date.year()) + 400 * days.div_euclid(DAYS_PER_CYCLE);
        Self { year, month: date.month(), day: date.day(), day_of_year: date.ordinal() }
    }

    /// Months since January of the year 0.
    pub fn months(self) -> i64 {
        self.year * 12 + i64::from(self.month) - 1
    }
}

/// `work`, remembering its results for the days that come up in so many `rows`.
pub fn once_a_day<T: Copy>(rows: usize, work: impl Fn(i64) -> T) -> impl Fn(i64) -> T {
    /// Any eleven years of days have a place each.
    const PLACES: usize = 4096;
    let known = vec![Cell::new(None); (rows / 4).next_power_of_two().min(PLACES)];
    move |day| {
        let place = &known[day as usize & (known.len() - 1)];
        let (_, result) = place.get().filter(|it: &(i64, T)| it.0 == day).unwrap_or_else(|| {
            let found = (day, work(day));
            place.set(Some(found));
            found
        });
        result
    }
}

/// The days since 1970-01-01, if there is such a date.
pub fn day_number(year: i64, month: u32, day: u32) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400) as i32, month, day)?;
    Some(i64::from(date.to_epoch_days()) + year.div_euclid(400) * DAYS_PER_CYCLE)
}

/// 0 for Monday to 6 for Sunday.
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// The first day of the month that [`Civil::months`] gives this number.
pub fn month_start(months: i64) -> i64 {
    day_number(months.div_euclid(12), months.rem_euclid(12) as u32 + 1, 1).unwrap_or_default()
}

/// The ISO year and week, which are those of the week's Thursday.
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = Civil::of(days - weekday(days) + 3);
    (thursday.year, thursday.day_of_year.div_ceil(7).into())
}

/// The day that a date falls on, if a whole date holds it.
pub fn whole_day(days: f64) -> Option<i32> {
    (days.abs() <= i32::MAX.into()).then(|| days.floor() as i32)
}
