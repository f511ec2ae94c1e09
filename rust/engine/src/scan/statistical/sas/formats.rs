//! SAS's formats, which alone tell a date from a number, and its missing values.

use crate::scan::statistical::dictionary::Meaning;
use crate::types::{NA_REAL, tagged_na};

/// The days from 1960 to 1970.
const ORIGIN: f64 = 3653.0;

/// What a number with this format counts. The list is haven's, but for `DATEAMPM`.
pub fn meaning(format: &[u8]) -> Meaning {
    let is_among = |names: &str| names.split(' ').any(|name| format.starts_with(name.as_bytes()));
    if is_among("DATETIME DATEAMPM IS8601DT E8601DT B8601DT") {
        Meaning::DateTime { per_second: 1.0, origin: ORIGIN }
    } else if is_among("DATE WEEKDATE MMDDYY DDMMYY YYMMDD IS8601DA E8601DA B8601DA") {
        Meaning::Date { per_day: 1.0, origin: ORIGIN }
    } else if is_among("TIME HHMM IS8601TM E8601TM B8601TM") {
        Meaning::Time
    } else {
        Meaning::Plain
    }
}

/// A format as haven spells it.
pub fn spelling(name: &[u8], width: usize, decimals: usize) -> Vec<u8> {
    let width = if width > 0 { width.to_string() } else { String::new() };
    let decimals = if decimals > 0 { format!(".{decimals}") } else { String::new() };
    [name, width.as_bytes(), decimals.as_bytes()].concat()
}

/// `._`, `.` or one of `.A` to `.Z`, by its character or by its place in that order.
#[inline]
pub fn missing(code: u8) -> f64 {
    match code {
        0 | b'_' => tagged_na(b'_'),
        2..28 => tagged_na(b'a' + code - 2),
        b'A'..=b'Z' => tagged_na(code.to_ascii_lowercase()),
        _ => NA_REAL,
    }
}
