//! lubridate's readers of dates and times, which are told only the order of the fields.

use crate::base::Result;
use crate::expr::bound::Bound;
use crate::expr::calendar::clock::ClockReading;
use crate::expr::calendar::days::{MONTHS, SECONDS_PER_DAY, WEEKDAYS, day_number};
use crate::expr::calendar::guess::check_no_guess;
use crate::expr::calendar::parse::{TimeReading, full_year};
use crate::expr::calendar::unread::{Rigour::Lenient, UnreadText};
use crate::expr::calendar::zone::Zone;
use crate::expr::cast::as_character;
use crate::expr::time::{as_date, as_datetime, date_in, parse};
use crate::types::{Mode, Type};

/// No date is written with more bytes, which bounds the search for where a time starts.
const LONGEST_DATE: usize = 48;

/// `as_date()`, and `ymd()` and its kin.
pub fn loose_date(name: &str, x: Bound) -> Result<Bound> {
    let is_cast = name == "as_date";
    if is_cast && !x.mode().is_text() {
        return match x.mode() {
            Mode::Datetime => date_in(Zone::of(x.ty())?, x),
            _ => as_date(x, "", &Type::DATE, 0),
        };
    }
    let order = if is_cast { "ymd" } else { name }.to_owned();
    Ok(as_character(x, 20)?.map(Type::DATE, move |text, run| {
        let with_time = |text: &str| {
            let instant = read_with_time(text, &order).filter(|_| is_cast)?.instant(Some)?;
            Some(instant.div_euclid(SECONDS_PER_DAY))
        };
        let read = |text: &str| read_in_order(text, &order).or_else(|| with_time(text));
        let clocks: &[usize] = if is_cast { &[0, 3] } else { &[0] };
        parse(text, &Type::DATE.data, true, run, or_guess(read, &order, clocks))
    }))
}

/// `ymd_hms()` and its kin, in the type `like`. The time has so many `fields`. With 0 this is
/// `as_datetime()`: it has any number, and `x` need not be text.
pub fn loose_time(x: Bound, order: &str, fields: i64, like: &Type) -> Result<Bound> {
    if fields == 0 && !x.mode().is_text() {
        return as_datetime(x, "", like, true);
    }
    let (order, zone, data) = (order.to_owned(), Zone::of(like)?, like.data.clone());
    Ok(as_character(x, 20)?.map(like.clone(), move |text, run| {
        let read = |text: &str| {
            let time = ClockReading::default();
            let midnight = || read_in_order(text, &order).map(|day| TimeReading { day, time });
            let reading = read_with_time(text, &order).or_else(midnight);
            reading.filter(|it| fields == 0 || it.time.fields as i64 == fields)
        };
        let ticks = |reading: TimeReading| {
            let instant = reading.instant(|clock| zone.instants(clock).map(|(_, later)| later))?;
            Some(
                instant * 1_000_000 + ((reading.time.fraction() * 1e9).round() as i64 + 500) / 1000,
            )
        };
        let clocks: &[usize] = if fields == 0 { &[0, 1, 2, 3] } else { &[fields.min(3) as usize] };
        let read = or_guess(read, &order, clocks);
        parse(text, &data, true, run, |text| Ok(read(text)?.and_then(ticks)))
    }))
}

/// `read`, which fails for text that only lubridate could read.
fn or_guess<T>(
    read: impl Fn(&str) -> Option<T>,
    order: &str,
    clocks: &[usize],
) -> impl Fn(&str) -> Result<Option<T>> {
    move |text| match read(text) {
        None => check_no_guess(text, order, clocks).map(|()| None),
        found => Ok(found),
    }
}

/// A date and then a time: after a space, a `T`, a colon or a `_`, or in one run of 14 or 12 digits.
fn read_with_time(text: &str, order: &str) -> Option<TimeReading> {
    let text = text.trim_start();
    let split = |date, time| {
        let time = ClockReading::of(time, Lenient)?;
        Some(TimeReading { day: read_in_order(date, order)?, time })
    };
    if matches!(text.bytes().take_while(u8::is_ascii_digit).count(), 12 | 14) {
        return split(&text[..8], &text[8..]);
    }
    let mut gaps =
        text.match_indices([' ', 'T', ':', '_']).take_while(|(at, _)| *at < LONGEST_DATE);
    gaps.find_map(|(at, _)| split(&text[..at], &text[at + 1..]))
}

/// The day in text that has the fields of `order`, such as `dmy`, `ym` or `yq`: with any
/// punctuation between them, or as digits alone.
fn read_in_order(text: &str, order: &str) -> Option<i64> {
    let (mut text, mut fields, mut count) = (UnreadText::new(text, Lenient), [""; 3], 0);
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
            "Q" | "q" if order.contains('q') => {}
            "st" | "nd" | "rd" | "th" if count > 0 => {}
            _ if WEEKDAYS.iter().any(|name| is_short_for(field, name)) => {}
            _ => {
                *fields[..order.len()].get_mut(count)? = field;
                count += 1;
            }
        }
    }
    let others = if order == "yq" { 1 } else { 2 * (order.len() - 1) };
    if let (1, year_digits @ (2 | 4)) = (count, fields[0].len().saturating_sub(others)) {
        let mut rest = UnreadText::new(fields[0], Lenient);
        for (field, c) in fields.iter_mut().zip(order.chars()) {
            *field = rest.take(if c == 'y' { year_digits } else { 2 }, u8::is_ascii_digit);
        }
    }
    let field = |c: char| Some(fields[order.find(c)?]);
    let short = |field: &str| field.parse::<u32>().ok().filter(|_| field.len() <= 2);
    let year = field('y')?;
    let year = if year.len() == 4 { year.parse().ok()? } else { full_year(short(year)?) };
    let named = |month| MONTHS.iter().zip(1..).find(|(name, _)| is_short_for(month, name));
    let month = match field('m') {
        Some(month) => short(month).or_else(|| Some(named(month)?.1))?,
        None => (3 * short(field('q')?)?).checked_sub(2)?,
    };
    let day = day_number(year.into(), month, field('d').map_or(Some(1), short)?);
    day.filter(|_| text.rest.is_empty())
}
