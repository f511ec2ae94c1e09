//! Reading a time of day as it is usually written: `H:MM[:SS[.fff]][ PM][offset]`.

use super::days::SECONDS_PER_DAY;
use super::unread::{Rigour, UnreadText};

/// What text said of a time of day.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClockReading {
    /// Whole seconds since midnight.
    pub seconds: i64,
    /// What follows them.
    femtoseconds: u64,
    /// Seconds ahead of UTC.
    pub offset: Option<i64>,
    /// How many of the hour, the minute and the second were written.
    pub fields: usize,
}

impl ClockReading {
    /// `None` if the time is past the end of the day.
    pub fn new(
        parts: [u32; 3],
        fields: usize,
        femtoseconds: u64,
        offset: Option<i64>,
    ) -> Option<Self> {
        let seconds = i64::from(parts[0] * 3600 + parts[1] * 60 + parts[2]);
        (seconds <= SECONDS_PER_DAY).then_some(Self { seconds, femtoseconds, offset, fields })
    }

    /// `None` unless it is the whole of `text`. Lenient text may have digits alone, an hour alone,
    /// the hour 24 and a leap second.
    pub fn of(text: &str, rigour: Rigour) -> Option<Self> {
        let mut text = UnreadText::new(text, rigour);
        let (is_exact, mut femtoseconds) = (text.is_exact, 0);
        let most = if is_exact { [23, 59, 59] } else { [24, 59, 60] };
        let (mut parts, mut fields) = ([text.number(2, 0..=most[0])?, 0, 0], 1);
        while fields < 3 && (text.pass(':') || !is_exact && text.is_at_digit()) {
            parts[fields] = text.padded(2, 0..=most[fields])?;
            fields += 1;
        }
        if fields == 3 && (text.pass('.') || is_exact && text.pass(',')) {
            let (fraction, digits) = text.fraction();
            femtoseconds = (!is_exact || (1..=9).contains(&digits)).then_some(fraction)?;
        }
        text.rest = text.rest.trim_start();
        if text.rest.starts_with(['a', 'A', 'p', 'P']) {
            let half = text.name(&["AM", "PM"])?;
            parts[0] = (1..=12).contains(&parts[0]).then_some(parts[0] % 12 + 12 * (half - 1))?;
        }
        Self::new(parts, fields, femtoseconds, text.last_offset()?)
            .filter(|_| fields > 1 || !is_exact)
    }

    /// The part of a second, as the double nearest to what was written.
    pub fn fraction(self) -> f64 {
        self.femtoseconds as f64 / 1e15
    }

    /// The same in whole nanoseconds, rounded down.
    pub fn nanoseconds(self) -> u32 {
        (self.femtoseconds / 1_000_000) as u32
    }
}
