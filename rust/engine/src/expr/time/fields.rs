//! Numbers read off the calendar and the clock, in a column's own time zone.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int32Type};

use super::calendar::{Civil, SECONDS_PER_DAY};
use super::zone::Zone;
use crate::base::{Error, Kind, Result, Type};
use crate::expr::Bound;
use crate::expr::convert::ticks;
use crate::expr::functions::wrong_types;
use crate::expr::types::{Mode, per_second, time_unit};

/// The date of each date or date-time, in `zone`.
pub fn date_in(zone: Zone, x: Bound) -> Bound {
    let Some(per) = time_unit(&x.ty().data).map(per_second) else { return x.seen_as(Type::DATE) };
    x.map(Type::DATE, move |x, _| {
        let day = |x: i64| zone.clock(x.div_euclid(per)).div_euclid(SECONDS_PER_DAY);
        Ok(Arc::new(ticks(x)?.unary_opt::<_, Date32Type>(|x| day(x).try_into().ok())))
    })
}

/// An integer for each date or date-time, from its day number.
fn by_day(name: &str, x: Bound, f: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Bound> {
    if !matches!(x.mode(), Mode::Date | Mode::Datetime) {
        return Err(wrong_types(name, &[&x]));
    }
    Ok(date_in(Zone::of(x.ty())?, x).map(Type::INTEGER, move |x, _| {
        Ok(Arc::new(
            x.as_primitive::<Date32Type>().unary::<_, Int32Type>(|day| f(day.into()) as i32),
        ))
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
