//! Making dates and date-times from text, numbers and each other.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_schema::{DataType, TimeUnit};

use super::arithmetic::{add_seconds, in_seconds, operate};
use super::calendar::{SECONDS_PER_DAY, day_number};
use super::fields::date_in;
use super::parse::{Format, TimeReading};
use super::zone::Zone;
use crate::base::{Error, Kind, Result};
use crate::expr::bound::Evaluation;
use crate::expr::cast::as_integer;
use crate::expr::convert::cast_storage;
use crate::expr::functions::wrong_types;
use crate::expr::insist::OneKind;
use crate::expr::number::arithmetic::Operator;
use crate::expr::recycle::try_zip;
use crate::expr::text::each::map_text;
use crate::expr::{Bound, Literal};
use crate::types::{Mode, Type, time_unit};

const DATE_FORMATS: [&str; 2] = ["%F", "%Y/%m/%d"];
const TIME_FORMATS: [&str; 6] =
    ["%F %R:%OS", "%Y/%m/%d %R:%OS", "%F %R", "%Y/%m/%d %R", "%F", "%Y/%m/%d"];

fn datetime(unit: TimeUnit, zone: &str) -> Type {
    Type::of(DataType::Timestamp(unit, Some(zone.into())))
}

/// The format that was given, or else R's standard ones. R reads a whole column in one of those.
struct Formats {
    formats: Vec<Format>,
    is_standard: bool,
    used: OneKind,
}

impl Formats {
    fn new(format: &str, standard: &[&str]) -> Result<Self> {
        let is_standard = format.is_empty();
        let formats = if is_standard { standard } else { std::slice::from_ref(&format) };
        let formats = formats.iter().map(|it| Format::lenient(it)).collect::<Result<_>>()?;
        let used = OneKind::new(
            "Text has dates or times in several forms, and R would read them all in one.\n\
            Give the `format`, or use `lubridate::as_date()` or `lubridate::as_datetime()`.",
        );
        Ok(Self { formats, is_standard, used })
    }

    fn read(&self, text: &str) -> Result<Option<TimeReading>> {
        let read = |(at, format): (usize, &Format)| Some((at, format.read(text)?));
        let found = self.formats.iter().enumerate().find_map(read);
        found.map(|(at, reading)| self.used.check(at).map(|()| reading)).transpose()
    }
}

/// `read` of each string, in the storage `to`. If `loud`, text that is lost gives a warning.
pub fn parse(
    text: &ArrayRef,
    to: &DataType,
    loud: bool,
    run: &Evaluation,
    read: impl Fn(&str) -> Result<Option<i64>>,
) -> Result<ArrayRef> {
    let (mut failed, mut outcome) = (false, Ok(()));
    let (values, nulls) = map_text(text, |text| {
        let value = read(text).map_err(|error| outcome = Err(error)).ok()?;
        failed |= value.is_none() && !text.is_empty();
        value
    });
    outcome?;
    if failed && loud {
        run.warn("parse", "NAs produced by text that isn't a date in the expected form.");
    }
    cast_storage(&(Arc::new(Int64Array::new(values.into(), nulls)) as ArrayRef), to)
}

fn parse_dates(text: Bound, format: &str) -> Result<Bound> {
    let formats = Formats::new(format, &DATE_FORMATS)?;
    Ok(text.map(Type::DATE, move |text, run| {
        parse(text, &DataType::Date32, formats.is_standard, run, |text| {
            let instant = formats.read(text)?.and_then(|reading| reading.instant(Some));
            Ok(instant.map(|instant| instant.div_euclid(SECONDS_PER_DAY)))
        })
    }))
}

/// With no `zone`, clocks are read in the session's.
pub fn parse_times(text: Bound, format: &str, zone: Option<&str>) -> Result<Bound> {
    let formats = Formats::new(format, &TIME_FORMATS)?;
    let ty = datetime(TimeUnit::Microsecond, zone.unwrap_or("UTC"));
    let zone = zone.map(Zone::named).transpose()?;
    Ok(text.map(ty.clone(), move |text, run| {
        let zone = zone.map_or_else(|| Zone::named(&run.settings.timezone), Ok)?;
        parse(text, &ty.data, formats.is_standard, run, |text| match formats.read(text)? {
            Some(reading) => {
                let instant = reading.instant(|clock| Some(zone.instant_unskipped(clock)));
                Ok(instant
                    .map(|it| it * 1_000_000 + (reading.time.fraction() * 1e6).round() as i64))
            }
            None if formats.is_standard && !text.is_empty() => Err(not_standard(Kind::Value)
                .hint("With a `format`, `as.POSIXct()` gives `NA` for text that doesn't fit.")),
            None => Ok(None),
        })
    }))
}

fn not_standard(kind: Kind) -> Error {
    Error::new(kind, "A string that stands for a date isn't in a standard form.")
        .hint("Write it as `\"2021-09-30\"` or `\"2021-09-30 14:05:00\"`.")
}

/// Text where R expects a date or a date-time, as on one side of a comparison.
pub fn from_text(text: Bound, mode: Mode) -> Result<Bound> {
    let given = text.as_constant().map(Array::null_count);
    let time =
        if mode == Mode::Date { parse_dates(text, "")? } else { parse_times(text, "", None)? };
    if given == Some(0) && !time.folded().is_ok_and(|times| times.null_count() == 0) {
        return Err(not_standard(Kind::Type));
    }
    Ok(time)
}

/// `as.Date()`. `format` is for text, the zone of `like` for date-times, and `origin` for numbers.
pub fn as_date(x: Bound, format: &str, like: &Type, origin: i64) -> Result<Bound> {
    match x.mode() {
        Mode::Text | Mode::Factor => parse_dates(x, format),
        Mode::Date | Mode::Datetime => date_in(Zone::of(like)?, x),
        _ if x.is_unspecified() => Ok(Bound::missing(Type::DATE)),
        mode if mode.is_number() && format.is_empty() => {
            let origin = Literal::new(Type::DATE, vec![origin.into()]).to_array()?;
            operate("+", Operator::Add, Bound::constant(origin, Type::DATE), x)
        }
        _ => {
            Err(wrong_types("as.Date", &[&x])
                .hint("`format` is for text, and `origin` for numbers."))
        }
    }
}

/// `as.POSIXct()`, in the zone of `like`. Dates and times take it only if it was `asked` for.
pub fn as_datetime(x: Bound, format: &str, like: &Type, asked: bool) -> Result<Bound> {
    let DataType::Timestamp(_, Some(zone)) = &like.data else {
        return Err(Error::internal("`as.POSIXct()` was given no time zone"));
    };
    Zone::named(zone)?;
    let time = match x.mode() {
        Mode::Text | Mode::Factor => parse_times(x, format, Some(zone))?,
        Mode::Datetime if !asked => return Ok(x),
        Mode::Date if !asked => return Ok(as_datetime_in("UTC", x)),
        Mode::Date | Mode::Datetime => as_datetime_in(zone, x),
        mode if mode.is_number()
            && (format.is_empty() || format.contains('%') || format == "1970-01-01") =>
        {
            as_datetime_in(zone, x)
        }
        _ => return Err(wrong_types("as.POSIXct", &[&x])),
    };
    let ty = Type { attributes: like.attributes.clone(), ..time.ty().clone() };
    Ok(time.seen_as(ty))
}

/// The same instant, shown in `zone`. A date is its midnight in UTC, and a number is seconds.
pub fn as_datetime_in(zone: &str, x: Bound) -> Bound {
    let unit = time_unit(&x.ty().data);
    let ty = datetime(unit.unwrap_or(TimeUnit::Microsecond), zone).with_room_for(x.ty());
    if unit.is_some() {
        return x.map(ty.clone(), move |x, _| cast_storage(x, &ty.data));
    }
    let data = ty.data.clone();
    let epoch = Bound::computed(ty, move |_, _| {
        cast_storage(&(Arc::new(Int64Array::from(vec![0])) as ArrayRef), &data)
    });
    add_seconds(epoch, in_seconds(x))
}

pub fn make_date(year: Bound, month: Bound, day: Bound) -> Result<Bound> {
    let parts = [as_integer(year)?, as_integer(month)?, as_integer(day)?];
    Ok(Bound::computed(Type::DATE, move |batch, run| {
        let part = |at: usize| parts[at].values(batch, run);
        let packed = |year: i32, month: i32| {
            (1..=12).contains(&month).then(|| i64::from(year) * 16 + i64::from(month))
        };
        let months =
            try_zip::<Int32Type, Int32Type, Int64Type>(&part(0)?, &part(1)?, packed, || ());
        let date = |packed: i64, day: i32| {
            day_number(packed >> 4, (packed & 15) as u32, day.try_into().ok()?)?.try_into().ok()
        };
        Ok(try_zip::<Int64Type, Int32Type, Date32Type>(&months, &part(2)?, date, || ()))
    }))
}
