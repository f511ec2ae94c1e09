//! Reading dates and times from text: by a `strptime()` format, or by the order of the fields.
//! Names of months are English in every locale.

use super::calendar::{MONTHS, SECONDS_PER_DAY, WEEKDAYS, day_number};
use super::zone::Zone;
use crate::base::{Error, Kind, Result};

/// A piece of a format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Literal(char),
    /// The letter after `%`.
    Field(char),
    /// `%OS`, and the digits asked for.
    Seconds(u32),
}

/// The pieces of a format whose fields are all among `known`.
pub fn items(format: &str, known: &str) -> Result<Vec<Item>> {
    let (mut pieces, mut chars) = (Vec::new(), format.chars().peekable());
    while let Some(c) = chars.next() {
        match (c == '%').then(|| chars.next().unwrap_or(' ')) {
            None => pieces.push(Item::Literal(c)),
            Some('%') => pieces.push(Item::Literal('%')),
            Some('F') => pieces.extend(items("%Y-%m-%d", known)?),
            Some('T') => pieces.extend(items("%H:%M:%S", known)?),
            Some('R') => pieces.extend(items("%H:%M", known)?),
            Some('O') if chars.next_if_eq(&'S').is_some() => {
                let digits = chars.next_if(char::is_ascii_digit).and_then(|c| c.to_digit(10));
                pieces.push(Item::Seconds(digits.unwrap_or(0).min(6)));
            }
            Some(c) if known.contains(c) => pieces.push(Item::Field(c)),
            Some(c) => {
                let message = format!("Can't translate `%{c}` in a date format.");
                return Err(Error::new(Kind::Unsupported, message)
                    .hint("Use `map_keys()`, or `collect()` the table first."));
            }
        }
    }
    Ok(pieces)
}

/// A format that names a whole date.
pub struct Format(Vec<Item>);

/// What text said.
pub struct Reading<'a> {
    /// Seconds since 1970 on the clock.
    clock: i64,
    pub fraction: f64,
    offset: Option<i64>,
    /// The text that follows, which R ignores.
    pub rest: &'a str,
}

impl Reading<'_> {
    /// The whole seconds since 1970, if a clock with no offset is in `zone`.
    pub fn instant(&self, zone: Zone) -> i64 {
        self.offset.map_or_else(|| zone.instant_unskipped(self.clock), |offset| self.clock - offset)
    }
}

impl Format {
    pub fn new(format: &str) -> Result<Self> {
        let items = items(format, "YymdejbBhaAHIMSpz")?;
        let has = |fields: &str| fields.chars().any(|c| items.contains(&Item::Field(c)));
        if has("Yy") && (has("j") || (has("mbBh") && has("de"))) {
            return Ok(Self(items));
        }
        Err(Error::new(Kind::Unsupported, "A date format must have a year, a month and a day.")
            .hint("Add what is missing, as in `as.Date(paste0(x, \"-01\"), \"%Y-%m-%d\")`."))
    }

    pub fn read<'a>(&self, text: &'a str) -> Option<Reading<'a>> {
        let mut text = Cursor(text);
        let (mut year, mut month, mut day, mut day_of_year) = (0, 0, 0, 0);
        let (mut hour, mut minute, mut second, mut fraction) = (0, 0, 0, 0.0);
        let (mut twelve_hours, mut afternoon, mut offset) = (false, false, None);
        for item in &self.0 {
            match *item {
                Item::Literal(c) if c.is_whitespace() => text.0 = text.0.trim_start(),
                Item::Literal(c) => text.0 = text.0.strip_prefix(c)?,
                Item::Field('Y') => year = text.number(4, 0, 9999)?,
                Item::Field('y') => year = full_year(text.number(2, 0, 99)?),
                Item::Field('m') => month = text.number(2, 1, 12)?,
                Item::Field('b' | 'B' | 'h') => month = text.name(&MONTHS)?,
                Item::Field('d' | 'e') => day = text.number(2, 1, 31)?,
                Item::Field('j') => day_of_year = text.number(3, 1, 366)?,
                Item::Field('a' | 'A') => drop(text.name(&WEEKDAYS)?),
                Item::Field('H') => hour = text.number(2, 0, 24)?,
                Item::Field('I') => (hour, twelve_hours) = (text.number(2, 1, 12)? % 12, true),
                Item::Field('p') => afternoon = text.name(&["AM", "PM"])? == 2,
                Item::Field('M') => minute = text.number(2, 0, 59)?,
                Item::Field('S') => second = text.number(2, 0, 60)?,
                Item::Seconds(_) => (second, fraction) = (text.number(2, 0, 60)?, text.fraction()),
                Item::Field(_) => offset = Some(text.offset()?),
            }
        }
        let days = if month == 0 || day == 0 {
            let days = day_number(year.into(), 1, 1)? + i64::from(day_of_year) - 1;
            (days < day_number(i64::from(year) + 1, 1, 1)?).then_some(days)?
        } else {
            day_number(year.into(), month, day)?
        };
        let hour = hour + if twelve_hours && afternoon { 12 } else { 0 };
        let time = i64::from(hour * 3600 + minute * 60 + second);
        let clock = days * SECONDS_PER_DAY + time;
        (time <= SECONDS_PER_DAY).then_some(Reading { clock, fraction, offset, rest: text.0 })
    }
}

fn full_year(two_digits: u32) -> u32 {
    two_digits + if two_digits <= 68 { 2000 } else { 1900 }
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn take(&mut self, most: usize, wanted: fn(&u8) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.bytes().take(most).take_while(wanted).count());
        taken
    }

    fn number(&mut self, digits: usize, least: u32, most: u32) -> Option<u32> {
        self.0 = self.0.trim_start_matches(' ');
        self.take(digits, u8::is_ascii_digit).parse().ok().filter(|n| (least..=most).contains(n))
    }

    fn fraction(&mut self) -> f64 {
        let Some(rest) = self.0.strip_prefix('.') else { return 0.0 };
        let start = std::mem::replace(&mut self.0, rest);
        start[..=self.take(usize::MAX, u8::is_ascii_digit).len()].parse().unwrap_or(0.0)
    }

    /// The number, from 1, of the name that comes next in full or in three letters.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let starts =
            |name: &&str| self.0.get(..name.len()).is_some_and(|x| x.eq_ignore_ascii_case(name));
        let forms = |(name, n): (&&str, u32)| {
            Some(([*name, &name[..name.len().min(3)]].into_iter().find(starts)?.len(), n))
        };
        let (length, n) = names.iter().zip(1..).find_map(forms)?;
        self.0 = &self.0[length..];
        Some(n)
    }

    /// `Z`, `+10`, `+1000` or `+10:00`, in seconds.
    fn offset(&mut self) -> Option<i64> {
        self.0 = self.0.trim_start_matches(' ');
        let sign = match self.take(1, |c| b"Z+-".contains(c)) {
            "Z" => return Some(0),
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let hours = self.number(2, 0, 14)?;
        self.take(1, |&c| c == b':');
        let has_minutes = self.0.starts_with(|c: char| c.is_ascii_digit());
        let minutes = if has_minutes { self.number(2, 0, 59)? } else { 0 };
        Some(sign * i64::from(hours * 3600 + minutes * 60))
    }
}

/// The day in text that has a year, a month and a day in `order` (`ymd`, `dmy` or `mdy`): either
/// three fields with any punctuation between them, or six or eight digits.
pub fn read_in_order(text: &str, order: &str) -> Option<i64> {
    let (mut text, mut fields, mut count) = (Cursor(text), [""; 3], 0);
    let is_short_for = |word: &str, name: &str| {
        word.len() >= 3 && name.get(..word.len()).is_some_and(|x| x.eq_ignore_ascii_case(word))
    };
    loop {
        text.take(usize::MAX, |c| c.is_ascii() && !c.is_ascii_alphanumeric());
        let digits = text.take(usize::MAX, u8::is_ascii_digit);
        let field =
            if digits.is_empty() { text.take(usize::MAX, u8::is_ascii_alphabetic) } else { digits };
        match field {
            "" => break,
            "st" | "nd" | "rd" | "th" if count > 0 => {}
            _ if WEEKDAYS.iter().any(|name| is_short_for(field, name)) => {}
            _ => {
                *fields.get_mut(count)? = field;
                count += 1;
            }
        }
    }
    if let (1, digits @ (6 | 8)) = (count, fields[0].len()) {
        let mut rest = Cursor(fields[0]);
        for (field, c) in fields.iter_mut().zip(order.chars()) {
            *field = rest.take(if c == 'y' { digits - 4 } else { 2 }, u8::is_ascii_digit);
        }
    }
    let field = |c: char| Some(fields[order.find(c)?]);
    let short = |field: &str| field.parse::<u32>().ok().filter(|_| field.len() <= 2);
    let (year, month) = (field('y')?, field('m')?);
    let year = if year.len() == 4 { year.parse().ok()? } else { full_year(short(year)?) };
    let named = || MONTHS.iter().zip(1..).find(|(name, _)| is_short_for(month, name)).map(|x| x.1);
    let day = day_number(year.into(), short(month).or_else(named)?, short(field('d')?)?);
    day.filter(|_| text.0.is_empty())
}
