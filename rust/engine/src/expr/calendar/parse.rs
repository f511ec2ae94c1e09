//! Reading dates and times, in expressions and in delimited files: by a `strptime()` format.
//! Names of months are English in every locale.

use super::clock::ClockReading;
use super::days::{Civil, MONTHS, SECONDS_PER_DAY, WEEKDAYS, day_number, weekday};
use super::unread::{Rigour, UnreadText, value_of};
use crate::base::{Error, Kind, Result};

/// The fields that an expression's format may have.
const FIELDS: &str = "FTRYymdejbBhaAHIMSpz";
/// The others that a file's may have, and then its flags.
const MORE_FOR_FILES: &str = "DxXrcv+klPntCuwUWVgGqsfZ-_:#.0369";

/// The fields that stand for others.
const SHORTHANDS: [(&str, &str); 13] = [
    ("F", "%Y-%m-%d"),
    ("T", "%H:%M:%S"),
    ("R", "%H:%M"),
    ("Dx", "%m/%d/%y"),
    ("X", "%T"),
    ("r", "%I:%M:%S %p"),
    ("c", "%a %b %e %T %Y"),
    ("v", "%e-%b-%Y"),
    ("+", "%FT%R:%OS%z"),
    ("k", "%H"),
    ("l", "%I"),
    ("P", "%p"),
    ("nt", " "),
];

/// A piece of a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormatItem {
    Literal(char),
    /// The letter after `%`.
    Field(char),
    /// `%OS`, and the digits asked for.
    Seconds(u32),
}

/// The pieces of a format whose fields are all among `known`. So must be any flags for padding
/// and width, as in `%-d` and `%.3f`, which are passed over.
pub fn items(format: &str, known: &str) -> Result<Vec<FormatItem>> {
    let (mut pieces, mut chars) = (Vec::new(), format.chars().peekable());
    while let Some(c) = chars.next() {
        let is_flag = |c: &char| known.contains(*c) && !c.is_alphabetic() && *c != '+';
        match (c == '%').then(|| chars.find(|c| !is_flag(c)).unwrap_or(' ')) {
            None => pieces.push(FormatItem::Literal(c)),
            Some('%') => pieces.push(FormatItem::Literal('%')),
            Some('O') if chars.next_if_eq(&'S').is_some() => {
                let digits = chars.next_if(char::is_ascii_digit).and_then(|c| c.to_digit(10));
                pieces.push(FormatItem::Seconds(digits.unwrap_or(0).min(6)));
            }
            Some(c) if known.contains(c) => match SHORTHANDS.iter().find(|it| it.0.contains(c)) {
                Some((_, long)) => pieces.extend(items(long, known)?),
                None => pieces.push(FormatItem::Field(c)),
            },
            Some(c) => {
                let message = format!("Can't translate `%{c}` in a date format.");
                return Err(Error::new(Kind::Unsupported, message)
                    .hint("Use `map_keys()`, or `collect()` the table first."));
            }
        }
    }
    Ok(pieces)
}

/// What text said.
#[derive(Clone, Copy, Debug)]
pub struct TimeReading {
    /// Days since 1970.
    pub day: i64,
    /// Midnight, with no fields, if no time was written.
    pub time: ClockReading,
}

impl TimeReading {
    /// The whole seconds since 1970. `in_zone` gives them for a clock that has no offset.
    pub fn instant(self, in_zone: impl FnOnce(i64) -> Option<i64>) -> Option<i64> {
        let clock = self.day * SECONDS_PER_DAY + self.time.seconds;
        self.time.offset.map_or_else(|| in_zone(clock), |offset| Some(clock - offset))
    }
}

/// A format, ready to read with.
#[derive(Clone, Debug)]
pub struct Format {
    items: Vec<FormatItem>,
    rigour: Rigour,
    is_iso: bool,
}

impl Format {
    /// A format for an expression, which must name a whole date.
    pub fn lenient(format: &str) -> Result<Self> {
        let items = items(format, FIELDS)?;
        let has = |fields: &str| fields.chars().any(|c| items.contains(&FormatItem::Field(c)));
        if has("Yy") && (has("j") || (has("mbBh") && has("de"))) {
            return Ok(Self { items, rigour: Rigour::Lenient, is_iso: false });
        }
        Err(Error::new(Kind::Unsupported, "A date format must have a year, a month and a day.")
            .hint("Add what is missing, as in `as.Date(paste0(x, \"-01\"), \"%Y-%m-%d\")`."))
    }

    /// A format for a file's values, if it is valid.
    pub fn exact(format: &str) -> Option<Self> {
        let items = items(format, &[FIELDS, MORE_FOR_FILES].concat()).ok()?;
        Some(Self { items, rigour: Rigour::Exact, is_iso: format == "%Y-%m-%d" })
    }

    /// In lenient text, as in R, whatever follows the format's last field is ignored. In exact
    /// text, any usual form of time may follow a format that has none.
    #[inline]
    pub fn read(&self, text: &str) -> Option<TimeReading> {
        match self.is_iso.then(|| iso_day(text.as_bytes())).flatten() {
            Some(day) => with_time(day, &text[10..]),
            None => self.read_fields(UnreadText::new(text, self.rigour)),
        }
    }

    fn read_fields(&self, mut text: UnreadText) -> Option<TimeReading> {
        use FormatItem::{Field, Literal, Seconds};
        let (mut date, is_exact) = (DateFields::default(), text.is_exact);
        let (mut hour, mut minute, mut second, mut fraction) = (None, 0, 0, 0);
        let (mut twelve_hours, mut afternoon, mut offset) = (false, None, None);
        for &item in &self.items {
            if is_exact && !matches!(item, Literal(_) | Field('a' | 'A' | 'b' | 'B' | 'h' | 'p')) {
                text.rest = text.rest.trim_start();
            }
            match item {
                Literal(c) if c.is_whitespace() => text.rest = text.rest.trim_start(),
                Literal(c) => text.pass(c).then_some(())?,
                // ISO 8601 lets a year with a sign have more digits.
                Field('Y') if is_exact && text.pass('+') => {
                    let digits = text.take(usize::MAX, u8::is_ascii_digit);
                    let year = digits.parse().ok().filter(|&year| year <= 9999 && digits.len() > 3);
                    date.year = Some(year?);
                }
                Field('Y') => date.year = Some(text.padded(4, 0..=9999)?),
                Field('y') => date.year = Some(full_year(text.padded(2, 0..=99)?)),
                Field('C') => date.century = Some(text.number(2, 0..=99)?),
                Field('m') => date.month = text.number(2, 1..=12)?,
                Field('b' | 'B' | 'h') => date.month = text.name(&MONTHS)?,
                Field('d' | 'e') => date.day = text.number(2, 1..=31)?,
                Field('j') => date.day_of_year = Some(text.number(3, 1..=366)?),
                Field('a' | 'A') => date.weekday = Some(text.name(&WEEKDAYS)? - 1),
                Field('u') => date.weekday = Some(text.number(1, 1..=7)? - 1),
                Field('w') => date.weekday = Some((text.number(1, 0..=6)? + 6) % 7),
                Field('U') => date.week = Some((text.number(2, 0..=53)?, 6)),
                Field('W') => date.week = Some((text.number(2, 0..=53)?, 0)),
                Field('H') => hour = Some(text.number(2, 0..=24 - u32::from(is_exact))?),
                Field('I') => (hour, twelve_hours) = (Some(text.number(2, 1..=12)? % 12), true),
                Field('p') => afternoon = Some(text.name(&["AM", "PM"])? == 2),
                Field('M') => minute = text.number(2, 0..=59)?,
                Field('S') => second = text.number(2, 0..=60)?,
                Seconds(_) => {
                    second = text.number(2, 0..=60)?;
                    fraction = if text.pass('.') { text.fraction().0 } else { 0 };
                }
                Field('f') => {
                    text.pass('.');
                    fraction = text.fraction().0;
                }
                Field('z') => offset = Some(text.offset()?),
                // The name of a zone, a quarter and an ISO week play no part.
                Field('Z') => {
                    text.rest = text.rest.trim_start_matches(|c: char| !c.is_whitespace())
                }
                Field('G') => drop(text.number(4, 0..=9999)?),
                Field(_) => drop(text.number(2, 0..=99)?),
            }
        }
        let day = date.day_number().filter(|&day| !is_exact || date.agree_on(day))?;
        if is_exact {
            let Some(hour) = hour else { return with_time(day, text.rest) };
            let is_clear = afternoon.map_or(!twelve_hours, |it| twelve_hours || it == (hour >= 12));
            offset = match offset {
                _ if !is_clear => return None,
                None => text.last_offset()?,
                known => text.rest.is_empty().then_some(known)?,
            };
        }
        let hour = hour.unwrap_or(0) + if twelve_hours && afternoon == Some(true) { 12 } else { 0 };
        Some(TimeReading {
            day,
            time: ClockReading::new([hour, minute, second], 3, fraction, offset)?,
        })
    }
}

/// What was written of a date. A month or a day of 0 was not.
#[derive(Default)]
struct DateFields {
    year: Option<u32>,
    century: Option<u32>,
    month: u32,
    day: u32,
    day_of_year: Option<u32>,
    /// From 0 on Monday.
    weekday: Option<u32>,
    /// The week of the year, and the weekday that weeks start on.
    week: Option<(u32, i64)>,
}

impl DateFields {
    fn day_number(&self) -> Option<i64> {
        let year = self.year?;
        let year = i64::from(self.century.map_or(year, |century| century * 100 + year % 100));
        if self.month > 0 && self.day > 0 {
            return day_number(year, self.month, self.day);
        }
        let first = day_number(year, 1, 1)?;
        let later = self.day_of_year.map(|day| i64::from(day) - 1).or_else(|| {
            let ((week, start), day) = (self.week?, i64::from(self.weekday?));
            let first_week = (start - weekday(first)).rem_euclid(7);
            Some(first_week + 7 * (i64::from(week) - 1) + (day - start).rem_euclid(7))
        })?;
        (Civil::of(first + later).year == year).then_some(first + later)
    }

    /// Whether the fields that were not needed to find the day say the same.
    fn agree_on(&self, day: i64) -> bool {
        self.weekday.is_none_or(|it| i64::from(it) == weekday(day))
            && self.day_of_year.is_none_or(|it| it == Civil::of(day).day_of_year)
    }
}

pub fn full_year(two_digits: u32) -> u32 {
    two_digits + if two_digits <= 68 { 2000 } else { 1900 }
}

/// The commonest format, at a fraction of the general cost.
#[inline]
fn iso_day(text: &[u8]) -> Option<i64> {
    let text = text.get(..10).filter(|text| text[4] == b'-' && text[7] == b'-')?;
    day_number(value_of(&text[..4])?.into(), value_of(&text[5..7])?, value_of(&text[8..])?)
}

/// A day with what follows it: nothing, or a time after a `T`, spaces or, as SAS has it, a colon.
fn with_time(day: i64, rest: &str) -> Option<TimeReading> {
    let time = match rest {
        "" => ClockReading::default(),
        _ => {
            ClockReading::of(rest.strip_prefix(['T', ' ', ':'])?.trim_ascii_start(), Rigour::Exact)?
        }
    };
    Some(TimeReading { day, time })
}
