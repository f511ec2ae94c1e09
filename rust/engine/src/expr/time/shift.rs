//! Moving along the calendar and the clock, as lubridate does: rounding, and adding periods.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::cast::as_datetime_in;
use super::infinite::{finite, keeping_infinities, out_of_range, whole_days};
use crate::base::{Error, Kind, Result};
use crate::expr::arrays::recycle::try_zip;
use crate::expr::arrays::storage::{cast_storage, ticks};
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::calendar::days::{Civil, SECONDS_PER_DAY, month_start, once_a_day, weekday};
use crate::expr::calendar::zone::Zone;
use crate::types::{Mode, Type, per_second, time_unit};

/// Marks on the calendar or the clock. Multiples count from the start of the next larger unit.
#[derive(Clone, Copy)]
enum Grid {
    Clock { step: i64, within: i64 },
    Days(i64),
    Weeks { start: i64 },
    Months(i64),
    Years(i64),
}

impl Grid {
    /// The marks on either side of a time on the clock. The first may be that time.
    fn around(self, clock: i64) -> (i64, i64) {
        let Self::Clock { step, within } = self else {
            return self.around_day(clock.div_euclid(SECONDS_PER_DAY));
        };
        let first = clock - clock.rem_euclid(within) % step;
        (first, first.saturating_add(step))
    }

    /// The same for the marks that are at midnight, which are alike for a whole day.
    fn around_day(self, day: i64) -> (i64, i64) {
        let (first, next) = match self {
            Self::Clock { .. } | Self::Days(1) => (day, day + 1),
            Self::Days(n) => {
                let first = day - i64::from(Civil::of(day).day - 1) % n;
                (first, first + n)
            }
            Self::Weeks { start } => {
                let first = day - (weekday(day) + 1 - start).rem_euclid(7);
                (first, first + 7)
            }
            Self::Months(n) => {
                let months = Civil::of(day).months();
                let first = months - months.rem_euclid(12) % n;
                (month_start(first), month_start(first + n))
            }
            Self::Years(n) => {
                let first = Civil::of(day).year.div_euclid(n) * n;
                (month_start(first * 12), month_start((first + n) * 12))
            }
        };
        (first.saturating_mul(SECONDS_PER_DAY), next.saturating_mul(SECONDS_PER_DAY))
    }
}

/// A date stays one unless it must show a time of day.
fn moved(name: &str, x: Bound, by_clock: bool) -> Result<Bound> {
    match x.mode() {
        Mode::Date if by_clock => Ok(finite(as_datetime_in("UTC", x))),
        Mode::Date | Mode::Datetime => Ok(whole_days(x)),
        _ => Err(wrong_types(name, &[&x])),
    }
}

/// `floor_date()` and `ceiling_date()`, to `n` of `unit`. The ceiling of a date is always later.
pub fn round(name: &str, x: Bound, unit: &str, n: i64, week_start: i64) -> Result<Bound> {
    let grid = match (unit, n) {
        ("second", 1..=60) => Grid::Clock { step: n, within: 60 },
        ("minute", 1..=60) => Grid::Clock { step: 60 * n, within: 3600 },
        ("hour", 1..=24) => Grid::Clock { step: 3600 * n, within: SECONDS_PER_DAY },
        ("day", 1..=31) => Grid::Days(n),
        ("week", 1) => Grid::Weeks { start: week_start },
        ("month", 1..=12) => Grid::Months(n),
        ("year", 1..=10_000) => Grid::Years(n),
        _ => return Err(Error::new(Kind::Unsupported, format!("Can't round to {n} {unit}s."))),
    };
    keeping_infinities(x, [], |x, []| round_to(name, x, grid))
}

fn round_to(name: &str, x: Bound, grid: Grid) -> Result<Bound> {
    let (x, up) = (moved(name, x, matches!(grid, Grid::Clock { .. }))?, name == "ceiling_date");
    let (ty, zone) = (x.ty().clone(), Zone::of(x.ty())?);
    let per = time_unit(&ty.data).map(per_second);
    let date = move |day: i32| {
        let (first, next) = grid.around(i64::from(day) * SECONDS_PER_DAY);
        (if up { next } else { first } / SECONDS_PER_DAY).try_into().ok()
    };
    let time = move |tick: i64, per: i64, around_day: &dyn Fn(i64) -> (i64, i64)| {
        let instant = tick.div_euclid(per);
        let clock = zone.clock(instant);
        let (first, next) = match grid {
            Grid::Clock { .. } => grid.around(clock),
            _ => around_day(clock.div_euclid(SECONDS_PER_DAY)),
        };
        let mark = if up && (first < clock || tick % per != 0) { next } else { first };
        // Of two instants that show the mark, the nearer on the side that we are rounding to.
        let found = match zone.instants(mark) {
            Some((early, late)) if up && early < instant || !up && late <= instant => late,
            Some((early, _)) => early,
            None => zone.instant(mark),
        };
        found.checked_mul(per)
    };
    Ok(x.map(ty.clone(), move |x, _| {
        let rounded: ArrayRef = match per {
            None => Arc::new(x.as_primitive::<Date32Type>().unary_opt::<_, Date32Type>(date)),
            Some(per) => {
                let around = once_a_day(x.len(), |day| grid.around_day(day));
                Arc::new(ticks(x)?.unary_opt::<_, Int64Type>(|tick| time(tick, per, &around)))
            }
        };
        if rounded.null_count() > x.null_count() {
            return Err(out_of_range());
        }
        cast_storage(&rounded, &ty.data)
    }))
}

/// Adds a whole `amount` of `month`s, `day`s or `second`s on the clock. A time that the clock
/// skips is missing, and so is a day past the end of the month unless it may `roll_back`.
pub fn add_period(x: Bound, amount: Bound, unit: &str, roll_back: bool) -> Result<Bound> {
    if !amount.mode().is_number() {
        return Err(wrong_types(&format!("{unit}s"), &[&amount]));
    }
    keeping_infinities(x, [amount], |x, [amount]| add_on_clock(x, amount, unit, roll_back))
}

fn add_on_clock(x: Bound, amount: Bound, unit: &str, roll_back: bool) -> Result<Bound> {
    let (by_month, step) = (unit == "month", if unit == "day" { SECONDS_PER_DAY } else { 1 });
    let x = moved("+", x, unit == "second")?;
    let (ty, zone) = (x.ty().clone(), Zone::of(x.ty())?);
    let per = time_unit(&ty.data).map(per_second);
    let on_clock = move |clock: i64, amount: i64| {
        if !by_month {
            return clock.checked_add(amount.checked_mul(step)?);
        }
        let date = Civil::of(clock.div_euclid(SECONDS_PER_DAY));
        let months = date.months() + i64::from(i32::try_from(amount).ok()?);
        let (day, last) =
            (month_start(months) + i64::from(date.day) - 1, month_start(months + 1) - 1);
        let day = (day <= last || roll_back).then(|| day.min(last))?;
        day.checked_mul(SECONDS_PER_DAY)?.checked_add(clock.rem_euclid(SECONDS_PER_DAY))
    };
    let add = move |tick: i64, amount: i64| {
        let Some(per) = per else {
            let day = on_clock(tick.checked_mul(SECONDS_PER_DAY)?, amount)? / SECONDS_PER_DAY;
            return i32::try_from(day).is_ok().then_some(day);
        };
        if roll_back && amount == 0 {
            return Some(tick);
        }
        let (first, _) = zone.instants(on_clock(zone.clock(tick.div_euclid(per)), amount)?)?;
        first.checked_mul(per)?.checked_add(tick.rem_euclid(per))
    };
    Ok(x.zip(amount.converted(&Type::INTEGER64), ty.clone(), move |x, amount, run| {
        let ticks = cast_storage(x, &DataType::Int64)?;
        let warn = || {
            if by_month && !roll_back {
                run.warn("month_end", MONTH_END);
            }
        };
        cast_storage(
            &try_zip::<Int64Type, Int64Type, Int64Type>(&ticks, amount, add, warn),
            &ty.data,
        )
    }))
}

const MONTH_END: &str = "NAs produced by adding months to a day that the new month lacks.\n\
    lubridate does the same, but a database takes the month's last day.\n\
    For that, use `%m+%` or `%m-%`.";

/// `force_tz()`: the instant at which the zone of `like` shows the same clock time. A time that it
/// skips is missing, and of one that it shows twice this is the later.
pub fn force_zone(x: Bound, like: &Type) -> Result<Bound> {
    keeping_infinities(x, [], |x, []| same_clock(moved("force_tz", x, true)?, like))
}

fn same_clock(x: Bound, like: &Type) -> Result<Bound> {
    let (DataType::Timestamp(unit, _), DataType::Timestamp(_, name)) = (&x.ty().data, &like.data)
    else {
        return Err(Error::internal("`force_tz()` was given no time zone"));
    };
    let (from, to, per) = (Zone::of(x.ty())?, Zone::of(like)?, per_second(*unit));
    let ty = Type { data: DataType::Timestamp(*unit, name.clone()), ..like.clone() };
    let force = move |tick: i64| {
        let (_, later) = to.instants(from.clock(tick.div_euclid(per)))?;
        later.checked_mul(per)?.checked_add(tick.rem_euclid(per))
    };
    Ok(x.map(ty.clone(), move |x, _| {
        let forced: ArrayRef = Arc::new(ticks(x)?.unary_opt::<_, Int64Type>(force));
        cast_storage(&forced, &ty.data)
    }))
}
