//! Making dates and date-times from text, numbers and each other.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_schema::{DataType, TimeUnit};

use super::arithmetic::{add_seconds, in_seconds, operate};
use super::calendar::{SECONDS_PER_DAY, day_number};
use super::fields::date_in;
use super::parse::Format;
use super::zone::Zone;
use crate::base::{Error, Kind, Result};
use crate::expr::bound::Evaluation;
use crate::expr::cast::as_integer;
use crate::expr::convert::cast_storage;
use crate::expr::functions::wrong_types;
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

/// `format`, or the standard ones if it is empty.
fn formats(format: &str, standard: &[&str]) -> Result<Vec<Format>> {
    if format.is_empty() { standard } else { std::slice::from_ref(&format) }
        .iter()
        .map(|format| Format::lenient(format))
        .collect()
}

/// `read` of each string, in the storage `to`. If `loud`, text that is lost gives a warning.
pub fn parse(
    text: &ArrayRef,
    to: &DataType,
    loud: bool,
    run: &Evaluation,
    read: impl Fn(&str) -> Option<i64>,
) -> Result<ArrayRef> {
    let mut failed = false;
    let (values, nulls) = map_text(text, |text| {
        let value = read(text);
        failed |= value.is_none() && !text.is_empty();
        value
    });
    if failed && loud {
        run.warn("parse", "NAs produced by text that isn't a date in the expected form.");
    }
    cast_storage(&(Arc::new(Int64Array::new(values.into(), nulls)) as ArrayRef), to)
}

fn parse_dates(text: Bound, format: &str) -> Result<Bound> {
    let (loud, formats) = (format.is_empty(), formats(format, &DATE_FORMATS)?);
    Ok(text.map(Type::DATE, move |text, run| {
        parse(text, &DataType::Date32, loud, run, |text| {
            let reading = formats.iter().find_map(|format| format.read(text))?;
            Some(reading.instant(Some)?.div_euclid(SECONDS_PER_DAY))
        })
    }))
}

/// With no `zone`, clocks are read in the session's.
pub fn parse_times(text: Bound, format: &str, zone: Option<&str>) -> Result<Bound> {
    let (loud, formats) = (format.is_empty(), formats(format, &TIME_FORMATS)?);
    let ty = datetime(TimeUnit::Microsecond, zone.unwrap_or("UTC"));
    let zone = zone.map(Zone::named).transpose()?;
    Ok(text.map(ty.clone(), move |text, run| {
        let zone = zone.map_or_else(|| Zone::named(&run.settings.timezone), Ok)?;
        parse(text, &ty.data, loud, run, |text| {
            let reading = formats.iter().find_map(|format| format.read(text))?;
            let instant = reading.instant(|clock| Some(zone.instant_unskipped(clock)))?;
            Some(instant * 1_000_000 + (reading.time.fraction() * 1e6).round() as i64)
        })
    }))
}

/// Text where R expects a date or a date-time, as on one side of a comparison.
pub fn from_text(text: Bound, mode: Mode) -> Result<Bound> {
    let given = text.as_constant().map(Array::null_count);
    let time =
        if mode == Mode::Date { parse_dates(text, "")? } else { parse_times(text, "", None)? };
    if given == Some(0) && time.folded()?.null_count() > 0 {
        return Err(Error::new(
            Kind::Type,
            "A string that stands for a date isn't in a standard form.",
        )
        .hint("Write it as `\"2021-09-30\"` or `\"2021-09-30 14:05:00\"`."));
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
