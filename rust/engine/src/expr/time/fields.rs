//! Numbers read off the calendar and the clock, in a column's own time zone.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int32Type};

use super::cast::{as_datetime_in, day_in};
use super::infinite::{finite, keeping_infinities, whole_days};
use super::read::from_text;
use crate::base::{Error, Kind, Result};
use crate::expr::arrays::storage::{ticks, ticks_to_seconds};
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::calendar::days::{Civil, SECONDS_PER_DAY, iso_week, once_a_day, weekday};
use crate::expr::calendar::zone::Zone;
use crate::types::{Mode, Type, per_second, time_unit};

/// An integer for each date or date-time, from its day number.
fn by_day(name: &str, x: Bound, f: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Bound> {
    let x = if x.mode().is_text() { from_text(x, Mode::Date)? } else { x };
    if !matches!(x.mode(), Mode::Date | Mode::Datetime) {
        return Err(wrong_types(name, &[&x]));
    }
    Ok(day_in(Zone::of(x.ty())?, x).map(Type::INTEGER, move |x, _| {
        let f = once_a_day(x.len(), |day| f(day) as i32);
        Ok(Arc::new(x.as_primitive::<Date32Type>().unary::<_, Int32Type>(|day| f(day.into()))))
    }))
}

/// The number of the day, week (from Monday), month, quarter or year. The next is one more.
pub fn period(x: Bound, unit: &str) -> Result<Bound> {
    match unit {
        "day" => by_day(unit, x, |day| day),
        "week" => by_day(unit, x, |day| (day + 3).div_euclid(7)),
        "month" => by_day(unit, x, |day| Civil::of(day).months()),
        "quarter" => by_day(unit, x, |day| Civil::of(day).months().div_euclid(3)),
        "year" => by_day(unit, x, |day| Civil::of(day).year),
        _ => Err(Error::new(Kind::Argument, format!("\"{unit}\" is not a calendar period."))),
    }
}

/// One of lubridate's accessors, with the type that it gives there.
pub fn field(name: &str, x: Bound) -> Result<Bound> {
    let doubles = |integers: Result<Bound>| Ok(integers?.doubles());
    match name {
        "year" => doubles(by_day(name, x, |day| Civil::of(day).year)),
        "quarter" => by_day(name, x, |day| Civil::of(day).month.div_ceil(3).into()),
        "month" => doubles(by_day(name, x, |day| Civil::of(day).month.into())),
        "week" => doubles(by_day(name, x, |day| Civil::of(day).day_of_year.div_ceil(7).into())),
        "yday" => doubles(by_day(name, x, |day| Civil::of(day).day_of_year.into())),
        "isoyear" => doubles(by_day(name, x, |day| iso_week(day).0)),
        "isoweek" => doubles(by_day(name, x, |day| iso_week(day).1)),
        "day" => by_day(name, x, |day| Civil::of(day).day.into()),
        "second" => keeping_infinities(x, [], |x, []| clock_field(name, x)),
        _ => clock_field(name, x),
    }
}

/// The day of the week, from 1 on `week_start`, where Monday is 1 and Sunday 7.
pub fn week_day(x: Bound, week_start: i64) -> Result<Bound> {
    Ok(by_day("wday", x, move |day| (weekday(day) + 1 - week_start).rem_euclid(7) + 1)?.doubles())
}

fn clock_field(name: &str, x: Bound) -> Result<Bound> {
    let x = match x.mode() {
        Mode::Date => as_datetime_in("UTC", whole_days(x)),
        Mode::Datetime => finite(x),
        _ => return Err(wrong_types(name, &[&x])),
    };
    let (zone, per) = (Zone::of(x.ty())?, time_unit(&x.ty().data).map_or(1, per_second));
    let of_day = move |x: i64| zone.clock(x.div_euclid(per)).rem_euclid(SECONDS_PER_DAY);
    if name == "second" {
        return Ok(x.map(Type::DOUBLE, move |x, _| {
            let second = |x: i64| ticks_to_seconds(of_day(x) % 60 * per + x.rem_euclid(per), per);
            Ok(Arc::new(ticks(x)?.unary::<_, Float64Type>(second)))
        }));
    }
    let seconds = if name == "hour" { 3600 } else { 60 };
    Ok(x.map(Type::INTEGER, move |x, _| {
        Ok(Arc::new(ticks(x)?.unary::<_, Int32Type>(|x| (of_day(x) / seconds % 60) as i32)))
    }))
}
