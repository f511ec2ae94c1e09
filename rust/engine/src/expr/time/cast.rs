//! Making dates and date-times from text, numbers and each other.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::{DataType, TimeUnit};

use super::arithmetic::{add_seconds, in_seconds, operate};
use super::infinite::{finite, keeping_infinities, whole_days};
use super::read::{datetime, parse_dates, parse_times};
use crate::base::{Error, Result};
use crate::expr::arrays::recycle::try_zip;
use crate::expr::arrays::storage::{cast_storage, ticks};
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::calendar::days::{SECONDS_PER_DAY, day_number};
use crate::expr::calendar::zone::Zone;
use crate::expr::literal::Literal;
use crate::expr::number::arithmetic::Operator;
use crate::types::{Mode, Type, per_second, time_unit};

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

/// The date of each year, month and day, which are integers.
pub fn make_date(parts: [Bound; 3]) -> Bound {
    Bound::computed(Type::DATE, move |batch, run| {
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
    })
}

/// The date of each date or date-time, in `zone`.
pub fn date_in(zone: Zone, x: Bound) -> Result<Bound> {
    if x.mode() == Mode::Date {
        return Ok(x.without_attributes());
    }
    keeping_infinities(x, [], |x, []| Ok(day_in(zone, x)))
}

/// The whole day that each falls on.
pub fn day_in(zone: Zone, x: Bound) -> Bound {
    let Some(per) = time_unit(&x.ty().data).map(per_second) else { return whole_days(x) };
    finite(x).map(Type::DATE, move |x, _| {
        let day = |x: i64| zone.clock(x.div_euclid(per)).div_euclid(SECONDS_PER_DAY);
        Ok(Arc::new(ticks(x)?.unary_opt::<_, Date32Type>(|x| day(x).try_into().ok())))
    })
}
