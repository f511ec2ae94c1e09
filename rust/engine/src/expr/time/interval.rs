//! lubridate's intervals: the time between two instants, on the calendar of the first one's zone.

use arrow_array::types::Float64Type;
use arrow_schema::DataType;

use super::arithmetic::in_seconds;
use super::read::parse_times;
use crate::base::{Error, Result};
use crate::expr::arrays::recycle::try_zip;
use crate::expr::bound::{Bound, wrong_types};
use crate::expr::calendar::days::{Civil, SECONDS_PER_DAY, month_start};
use crate::expr::calendar::zone::Zone;
use crate::expr::number::arithmetic::{Operator, on_doubles};
use crate::types::{Mode, Type};

/// A twelfth of lubridate's year, which is 365.25 days.
const SECONDS_PER_MONTH: f64 = 2_629_800.0;
/// Instants further from 1970, in seconds, are past any date.
const FURTHEST: f64 = 2e14;

/// The time from `start` to `end`. `measure` is one of these:
///
/// * `seconds`.
/// * `month`, `day` or `second`: in periods of `n` of them, as dividing an interval gives.
/// * `anniversary`: in periods of `n` months, as `time_length()` gives.
/// * `whole_months`: as `as.period()` counts them.
pub fn elapsed(start: Bound, end: Bound, measure: &str, n: i64) -> Result<Bound> {
    let name = match &start.ty().data {
        DataType::Timestamp(_, Some(name)) => name.to_string(),
        _ => "UTC".into(),
    };
    let seconds = |x: Bound| match x.mode() {
        Mode::Text => Ok(in_seconds(parse_times(x, "", Some(&name))?)),
        Mode::Date | Mode::Datetime => Ok(in_seconds(x)),
        _ if x.is_unspecified() => Ok(Bound::missing(Type::DOUBLE)),
        _ => Err(wrong_types("interval", &[&x])),
    };
    let measure: fn(Interval, i64) -> f64 = match measure {
        "seconds" => return Ok(on_doubles(Operator::Subtract, seconds(end)?, seconds(start)?)),
        "month" => {
            |it, n| it.periods(n as f64 * SECONDS_PER_MONTH, |it, k| it.months_on(k * n, false))
        }
        "day" => |it, n| it.clock_periods(n * SECONDS_PER_DAY),
        "second" => Interval::clock_periods,
        "anniversary" => Interval::anniversaries,
        "whole_months" => |it, _| it.whole_months() as f64,
        _ => return Err(Error::internal("an unknown measure of an interval")),
    };
    let zone = Zone::named(&name)?;
    Ok(seconds(start)?.zip(seconds(end)?, Type::DOUBLE, move |start, end, _| {
        let one = |start: f64, end: f64| {
            let is_near = start.abs() < FURTHEST && end.abs() < FURTHEST;
            is_near.then(|| measure(Interval::new(zone, start, end), n))
        };
        Ok(try_zip::<Float64Type, Float64Type, Float64Type>(start, end, one, || ()))
    }))
}

/// Two instants, in seconds since 1970.
#[derive(Clone, Copy)]
struct Interval {
    zone: Zone,
    start: f64,
    end: f64,
    /// The whole seconds on the clock at the start, and the date that they show.
    clock: i64,
    date: Civil,
}

impl Interval {
    fn new(zone: Zone, start: f64, end: f64) -> Self {
        let clock = zone.clock(start.floor() as i64);
        Self { zone, start, end, clock, date: Civil::of(clock.div_euclid(SECONDS_PER_DAY)) }
    }

    fn instant(self, clock: i64) -> f64 {
        if clock == self.clock {
            return self.start;
        }
        self.zone.instant_unskipped(clock) as f64 + (self.start - self.start.floor())
    }

    /// The start, some months later. A day that the month lacks becomes its last, or else the
    /// next month's first moment.
    fn months_on(self, months: i64, rolls_forward: bool) -> f64 {
        let month = self.date.months() + months;
        let (day, next) =
            (month_start(month) + i64::from(self.date.day) - 1, month_start(month + 1));
        if day >= next && rolls_forward {
            return self.zone.instant(next * SECONDS_PER_DAY) as f64;
        }
        self.instant(day.min(next - 1) * SECONDS_PER_DAY + self.clock.rem_euclid(SECONDS_PER_DAY))
    }

    fn clock_periods(self, seconds: i64) -> f64 {
        self.periods(seconds as f64, |it, k| it.instant(it.clock + k * seconds))
    }

    /// The periods that fit, and the fraction of the next. `after` gives the end of so many.
    fn periods(self, usual_length: f64, after: impl Fn(Self, i64) -> f64) -> f64 {
        let (mark, estimate) = (|count| after(self, count), (self.end - self.start) / usual_length);
        let mut count = estimate.floor() as i64;
        let (mut low, mut high) = (mark(count), mark(count + 1));
        while low > self.end {
            count -= 1;
            (low, high) = (mark(count), low);
        }
        while high <= self.end {
            count += 1;
            (low, high) = (high, mark(count + 1));
        }
        // Where its estimate falls short, lubridate takes the fraction of a longer stretch.
        if count > 0 && count as f64 >= estimate {
            high = after(Self::new(self.zone, low, self.end), count + 1);
        }
        count as f64 + (self.end - low) / (high - low)
    }

    /// The time of day is left out of account, as in lubridate.
    fn whole_months(self) -> i64 {
        let end = Civil::of(self.zone.clock(self.end.floor() as i64).div_euclid(SECONDS_PER_DAY));
        let months = end.months() - self.date.months();
        if self.end < self.start {
            months + i64::from(self.date.day < end.day)
        } else {
            months - i64::from(end.day < self.date.day)
        }
    }

    fn anniversaries(self, months: i64) -> f64 {
        let (count, sign) =
            (self.whole_months() / months, if self.end < self.start { -1 } else { 1 });
        let (last, next) =
            (self.months_on(count * months, true), self.months_on((count + sign) * months, true));
        count as f64 + sign as f64 * ((self.end - last) / (next - last))
    }
}
