//! A column along which distance is measured: days for dates, seconds for times.

mod days;
mod frame;
mod period;

use std::ops::Neg;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

pub use self::days::{dates, days};
pub use self::frame::Frame;
pub use self::period::Period;
use crate::base::{Error, Kind, Real, Result};
use crate::expr::{Zone, to_working};
use crate::key::{flip_bits, rank_of_double};
use crate::types::{ENDLESS, Mode, Type, per_second, time_unit, working_type};

/// How far to go along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Distance {
    /// So many of the axis's units.
    Fixed(Real),
    /// So far on the calendar, from a date or a date-time.
    Period(Period),
}

impl Distance {
    /// No distance.
    pub const ZERO: Self = Self::Fixed(Real(0.0));

    /// The length. That of a period varies, so only its sign can be relied on.
    pub fn length(self) -> f64 {
        match self {
            Self::Fixed(Real(length)) => length,
            Self::Period(period) => period.usual_seconds(),
        }
    }
}

impl From<f64> for Distance {
    fn from(length: f64) -> Self {
        Self::Fixed(Real(length))
    }
}

impl Neg for Distance {
    type Output = Self;

    fn neg(self) -> Self {
        match self {
            Self::Fixed(Real(length)) => Self::Fixed(Real(-length)),
            Self::Period(period) => Self::Period(-period),
        }
    }
}

/// Which position stands for a place that falls between two.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    Up,
    Down,
}

/// Turns values into integer positions that ascend as the rows do, and moves among them exactly.
#[derive(Clone, Debug)]
pub struct Axis {
    ty: Type,
    /// Stored units in one unit of distance. `None` for doubles, whose position is their rank.
    ticks: Option<f64>,
    descending: bool,
}

/// The double at a position.
fn double(position: i64) -> f64 {
    f64::from_bits(flip_bits(position) as u64)
}

impl Axis {
    /// The axis of a column of this type.
    pub fn new(ty: &Type, descending: bool) -> Result<Self> {
        use DataType as D;
        let ticks = match (time_unit(&ty.data), working_type(ty).data) {
            (Some(unit), _) => Some(per_second(unit) as f64),
            (_, D::Int32 | D::Int64 | D::Date32) => Some(1.0),
            (_, D::Float64) => None,
            _ => {
                let message = format!("Gaps can't be measured along a <{ty}> column.");
                return Err(Error::new(Kind::Type, message)
                    .hint("Order by a date, a date-time or a number."));
            }
        };
        Ok(Self { ty: ty.clone(), ticks, descending })
    }

    /// The axis of row numbers.
    pub fn rows() -> Self {
        Self { ty: Type::INTEGER64, ticks: Some(1.0), descending: false }
    }

    /// The position of each value. NA and NaN have none.
    pub fn positions(&self, array: &ArrayRef) -> Result<Int64Array> {
        if self.ticks.is_none() {
            let sign = if self.descending { -1.0 } else { 1.0 };
            let doubles = to_working(array, &self.ty)?;
            let doubles = doubles.as_primitive::<Float64Type>();
            return Ok(doubles.unary_opt(|x| (!x.is_nan()).then(|| rank_of_double(sign * x))));
        }
        let stored = match self.ty.data {
            DataType::Time32(_) => cast(array, &DataType::Int32)?,
            DataType::UInt64 => to_working(array, &self.ty)?,
            _ => array.clone(),
        };
        let numbers = cast(&stored, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
        Ok(if self.descending { numbers.unary(|x| !x) } else { numbers })
    }

    /// Fails unless this distance can be measured along the axis.
    pub fn check(&self, distance: Distance) -> Result<()> {
        match (distance, Mode::of(&self.ty)) {
            (Distance::Fixed(_), _) => Ok(()),
            (_, Mode::Date | Mode::Datetime) => Zone::of(&self.ty).map(drop),
            _ => Err(Error::new(Kind::Type, "A period needs a date or a date-time to start from.")),
        }
    }

    /// The function that gives the least position at least `distance` after another.
    pub fn at_least(&self, distance: Distance) -> impl Fn(i64) -> i64 + Send + use<> {
        self.mover(distance, Rounding::Up)
    }

    /// The function that gives the greatest position at most `distance` after another.
    pub fn at_most(&self, distance: Distance) -> impl Fn(i64) -> i64 + Send + use<> {
        self.mover(distance, Rounding::Down)
    }

    /// Whether the middle of three ascending positions is strictly nearer to the last.
    pub fn is_nearer_to_last(&self, first: i64, middle: i64, last: i64) -> bool {
        match self.ticks {
            Some(_) => last.abs_diff(middle) < middle.abs_diff(first),
            None => double(last) - double(middle) < double(middle) - double(first),
        }
    }

    fn mover(&self, distance: Distance, way: Rounding) -> impl Fn(i64) -> i64 + Send + use<> {
        let (length, descending) = (distance.length(), self.descending);
        let round = if way == Rounding::Up { f64::ceil } else { f64::floor };
        // 0.1 seconds is a whole number of microseconds, though the product may miss it by a bit.
        let whole =
            |x: f64| if (x - x.round()).abs() <= x.abs() * 1e-15 { x.round() } else { round(x) };
        let steps = self.ticks.map(|ticks| whole(length * ticks) as i64);
        // `check` has refused a period in an unknown zone.
        let zone = Zone::of(&self.ty).unwrap_or(Zone::UTC);
        let per_second = self.ticks.filter(|_| self.ty.data != DataType::Date32);
        let by_period = move |period: Period, position: i64| {
            let rounds_up = (way == Rounding::Up) != descending;
            let (period, tick) = if descending { (-period, !position) } else { (period, position) };
            let moved = match per_second {
                Some(ticks) => period.after_time(tick, ticks as i64, zone, rounds_up),
                None => period.after_day(tick),
            };
            if descending { !moved } else { moved }
        };
        // As in lubridate, a period starts from the day that a fraction falls on.
        let sign = if descending { -1.0 } else { 1.0 };
        let by_real_period = move |period: Period, position: i64| match sign * double(position) {
            day if day.abs() > i32::MAX.into() => position,
            day => {
                let period = if descending { -period } else { period };
                rank_of_double(sign * period.after_day(day.floor() as i64) as f64)
            }
        };
        let is_endless = self.ty.is_unbounded() && length.is_finite();
        move |position: i64| match (distance, steps) {
            (_, Some(_)) if is_endless && position.unsigned_abs() >= ENDLESS as u64 - 1 => position,
            (Distance::Period(period), None) => by_real_period(period, position),
            (Distance::Period(period), _) => by_period(period, position),
            _ if length.is_infinite() => length as i64,
            (_, Some(steps)) => position.saturating_add(steps),
            (_, None) => rank_of_double(double(position) + length),
        }
    }
}
