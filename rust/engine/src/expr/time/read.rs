//! Dates and date-times from text, in a format that is given or one of R's standard ones.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_schema::{DataType, TimeUnit};

use crate::base::{Error, Kind, Result};
use crate::expr::arrays::storage::cast_storage;
use crate::expr::arrays::text::map_text;
use crate::expr::bound::{Bound, Evaluation};
use crate::expr::calendar::days::SECONDS_PER_DAY;
use crate::expr::calendar::parse::{Format, TimeReading};
use crate::expr::calendar::zone::Zone;
use crate::expr::insist::OneKind;
use crate::types::{Mode, Type};

const DATE_FORMATS: [&str; 2] = ["%F", "%Y/%m/%d"];
const TIME_FORMATS: [&str; 6] =
    ["%F %R:%OS", "%Y/%m/%d %R:%OS", "%F %R", "%Y/%m/%d %R", "%F", "%Y/%m/%d"];

pub fn datetime(unit: TimeUnit, zone: &str) -> Type {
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

pub fn parse_dates(text: Bound, format: &str) -> Result<Bound> {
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
