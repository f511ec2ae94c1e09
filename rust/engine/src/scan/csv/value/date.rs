//! The dates and times of a file: the formats that are tried, and what a column may keep of them.

use std::time::UNIX_EPOCH;

use crate::base::{Error, Kind, Result};
use crate::expr::{ClockReading, Format, Rigour, SECONDS_PER_DAY, TimeReading, Zone};

pub const ISO: &str = "%Y-%m-%d";

/// Formats that can be read in only one way. A space matches any number of spaces, none included,
/// and `%B` a month's name in full or in three letters.
pub const CLEAR_FORMATS: [&str; 12] = [
    ISO,
    "%d %B %y",
    "%d %B %Y",
    "%d-%B-%y",
    "%d-%B-%Y",
    "%d/%B/%y",
    "%d/%B/%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%B-%d",
];

/// Formats that may fit the same text: one is taken only if the values rule out its rivals.
pub const RIVAL_FORMATS: [&str; 12] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%m.%d.%Y", "%d/%m/%y", "%m/%d/%y",
    "%y/%m/%d", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d",
];

/// The format that `date_format` gives.
pub fn date_format(text: &str) -> Result<Format> {
    Format::exact(text).ok_or_else(|| {
        Error::new(Kind::Argument, format!("`date_format` \"{text}\" is not a valid format."))
            .hint("Write it as for `strptime()`, such as \"%d/%m/%Y\".")
    })
}

/// The latest day that it is now in any zone, since 1970.
pub fn today() -> i64 {
    const FURTHEST_AHEAD: i64 = 14 * 3600;
    let now = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64);
    (now + FURTHEST_AHEAD) / SECONDS_PER_DAY
}

/// What to say of a column in which a year of two digits was guessed to be in the future.
pub fn century_doubt(name: &str) -> [String; 2] {
    let remedy =
        "If so, read it as text and add the century. If not, confirm it with `date_format`.";
    [
        format!(
            "A two-digit year in `{name}` is read as in the future, but may be a century earlier."
        ),
        remedy.into(),
    ]
}

/// The days since 1970, unless there is a time of day to lose.
pub fn days(TimeReading { day, time }: TimeReading) -> Option<i32> {
    (time.offset.is_none() && time.seconds == 0 && time.nanoseconds() == 0).then_some(day as i32)
}

/// The time since 1970 in whole units of `tick` nanoseconds, if the zone's clocks showed it.
/// Of a time that they showed twice, it is the first.
#[inline]
pub fn ticks(reading: TimeReading, tick: u32, zone: Zone) -> Option<i64> {
    let seconds = reading.instant(|clock| zone.first_instant(clock))?;
    let whole = seconds.checked_mul(i64::from(1_000_000_000 / tick))?;
    whole.checked_add(i64::from(reading.time.nanoseconds() / tick))
}

/// Whether it is too far from 1970 to be counted in nanoseconds.
pub fn is_distant(reading: TimeReading) -> bool {
    ticks(reading, 1, Zone::UTC).is_none()
}

/// The microseconds since midnight in a time that stands alone.
pub fn time_of_day(text: &str) -> Option<i64> {
    let time = ClockReading::of(text, Rigour::Exact)?;
    let is_held = time.offset.is_none() && time.nanoseconds().is_multiple_of(1000);
    is_held.then(|| time.seconds * 1_000_000 + i64::from(time.nanoseconds() / 1000))
}
