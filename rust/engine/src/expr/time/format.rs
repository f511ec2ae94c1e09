//! Writing dates and date-times as text. Names of months and days are English in every locale.

use std::fmt::{self, Write};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringViewArray};

use super::infinite::{keeping_infinities, whole_days};
use crate::base::{Error, Kind, Result};
use crate::expr::arrays::pick::pick;
use crate::expr::arrays::recycle::{doubles, test};
use crate::expr::arrays::storage::ticks;
use crate::expr::arrays::text::write_each;
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::calendar::days::{Civil, MONTHS, SECONDS_PER_DAY, WEEKDAYS, iso_week, weekday};
use crate::expr::calendar::parse::{FormatItem, items};
use crate::expr::calendar::zone::Zone;
use crate::types::{Mode, Type, is_na, per_second, time_unit};

const FIELDS: &str = "FTRYymdejbBhaAuwUWVGHIMSpz";

/// An instant as a calendar and a clock show it.
struct ShownTime {
    days: i64,
    date: Civil,
    seconds: i64,
    microseconds: i64,
    offset: i64,
}

fn write_moments(
    x: Bound,
    write: impl Fn(&ShownTime, &mut String) -> fmt::Result + Send + Sync + 'static,
) -> Result<Bound> {
    let (zone, per) = (Zone::of(x.ty())?, time_unit(&x.ty().data).map(per_second));
    let write_all = move |x: &ArrayRef| {
        Ok(write_each(&ticks(x)?, |tick, out| {
            let (instant, microseconds) = per
                .map_or((tick.wrapping_mul(SECONDS_PER_DAY), 0), |per| {
                    (tick.div_euclid(per), tick.rem_euclid(per) * 1_000_000 / per)
                });
            let clock = zone.clock(instant);
            let (days, seconds) =
                (clock.div_euclid(SECONDS_PER_DAY), clock.rem_euclid(SECONDS_PER_DAY));
            let date = Civil::of(days);
            let _ = write(
                &ShownTime { days, date, seconds, microseconds, offset: clock - instant },
                out,
            );
        }))
    };
    keeping_infinities(x, [], |x, []| {
        let text = whole_days(x.clone()).map(Type::TEXT, move |x, _| write_all(x));
        if !x.ty().is_unbounded() {
            return Ok(text);
        }
        let nan: ArrayRef = Arc::new(StringViewArray::from(vec!["NaN"]));
        Ok(x.zip(text, Type::TEXT, move |x, text, _| {
            let is_nan = test(doubles(x), |x| x.is_nan() && !is_na(x));
            pick(&x.nulls().map_or(is_nan.clone(), |known| &is_nan & known.inner()), &nan, text)
        }))
    })
}

/// `as.character()`, which leaves out a time of midnight and trailing zeros.
pub fn as_text(x: Bound) -> Result<Bound> {
    let (date, time) = (items("%F", FIELDS)?, items(" %T", FIELDS)?);
    write_moments(x, move |moment, out| {
        moment.write(&date, out)?;
        if (moment.seconds, moment.microseconds) != (0, 0) {
            moment.write(&time, out)?;
        }
        if moment.microseconds != 0 {
            write!(out, ".{:06}", moment.microseconds)?;
            out.truncate(out.trim_end_matches('0').len());
        }
        Ok(())
    })
}

pub fn format(x: Bound, format: &str) -> Result<Bound> {
    match x.mode() {
        Mode::Date if format.is_empty() => as_text(x),
        Mode::Datetime if format.is_empty() => {
            Err(Error::new(Kind::Unsupported, "`format()` of a <datetime> needs a `format`.")
                .hint("Without one, R's choice depends on every value in the column."))
        }
        Mode::Date | Mode::Datetime => {
            let items = items(format, FIELDS)?;
            write_moments(x, move |moment, out| moment.write(&items, out))
        }
        _ => Err(Error { kind: Kind::Unsupported, ..wrong_types("format", &[&x]) }
            .hint("Use `as.character()`, `map_keys()`, or `collect()` the table first.")),
    }
}

impl ShownTime {
    fn write(&self, items: &[FormatItem], out: &mut String) -> fmt::Result {
        items.iter().try_for_each(|item| match *item {
            FormatItem::Literal(c) => out.write_char(c),
            FormatItem::Field(c) => self.write_field(c, out),
            FormatItem::Seconds(0) => self.write_field('S', out),
            FormatItem::Seconds(digits) => {
                let (fraction, width) =
                    (self.microseconds / 10i64.pow(6 - digits), digits as usize);
                write!(out, "{:02}.{fraction:0width$}", self.seconds % 60)
            }
        })
    }

    fn write_field(&self, field: char, out: &mut String) -> fmt::Result {
        let (date, hour, weekday) = (self.date, self.seconds / 3600, weekday(self.days));
        let (month_name, day_name) = (MONTHS[date.month as usize - 1], WEEKDAYS[weekday as usize]);
        let weeks_since = |day_of_week: i64| (i64::from(date.day_of_year) + 6 - day_of_week) / 7;
        let two_digits = match field {
            'y' => date.year.rem_euclid(100),
            'm' => date.month.into(),
            'd' => date.day.into(),
            'H' => hour,
            'I' => (hour + 11) % 12 + 1,
            'M' => self.seconds / 60 % 60,
            'S' => self.seconds % 60,
            'U' => weeks_since((weekday + 1) % 7),
            'W' => weeks_since(weekday),
            'V' => iso_week(self.days).1,
            'Y' => return write!(out, "{}", date.year),
            'G' => return write!(out, "{}", iso_week(self.days).0),
            'e' => return write!(out, "{:2}", date.day),
            'j' => return write!(out, "{:03}", date.day_of_year),
            'u' => return write!(out, "{}", weekday + 1),
            'w' => return write!(out, "{}", (weekday + 1) % 7),
            'B' => return out.write_str(month_name),
            'b' | 'h' => return out.write_str(&month_name[..3]),
            'A' => return out.write_str(day_name),
            'a' => return out.write_str(&day_name[..3]),
            'p' => return out.write_str(if hour < 12 { "AM" } else { "PM" }),
            _ => {
                let (sign, minutes) =
                    (if self.offset < 0 { '-' } else { '+' }, self.offset.abs() / 60);
                return write!(out, "{sign}{:02}{:02}", minutes / 60, minutes % 60);
            }
        };
        out.extend([two_digits / 10, two_digits % 10].map(|digit| char::from(b'0' + digit as u8)));
        Ok(())
    }
}
