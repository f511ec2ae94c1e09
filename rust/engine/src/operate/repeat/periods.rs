//! Cutting intervals of dates where periods start. Both ends of an interval are in it.

use std::sync::Arc;

use arrow_array::Array;
use serde::{Deserialize, Serialize};

use super::{BatchCopies, Copier};
use crate::base::{Batch, Error, Kind, Result, Run};
use crate::expr::{Civil, Literal, month_start};
use crate::operate::axis::{Period, dates, days};
use crate::types::{Type, common_type};

/// The intervals to cut. One with a missing end or origin, or that ends before it starts, stays whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    /// The columns of first and last days.
    pub ends: [String; 2],
    /// Those of the pieces.
    pub names: [String; 2],
    pub at: Periods,
    /// A column of the days from which each row's periods are counted.
    #[serde(default)]
    pub origin: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Periods {
    /// From Monday, or from the origin.
    Weeks,
    /// So many months each, from January or from the origin.
    Months(i64),
    /// From each of these whole dates, which ascend, or from as many days after the origin as they
    /// are after 1970-01-01. The days before the first are a period too.
    From(Literal),
}

/// Periods, numbered in order.
struct Calendar {
    periods: Periods,
    starts: Vec<f64>,
}

fn whole(day: f64) -> Result<i64> {
    let too_far = || Error::new(Kind::Value, "A date is too far off to have a period.");
    Some(day.floor() as i64).filter(|&day| i32::try_from(day).is_ok()).ok_or_else(too_far)
}

impl Calendar {
    /// A Monday, or the first day of a year.
    fn usual_origin(&self) -> i64 {
        if matches!(self.periods, Periods::Weeks) { -3 } else { 0 }
    }

    fn number(&self, day: f64, origin: i64) -> Result<i64> {
        Ok(match self.periods {
            Periods::From(_) => {
                self.starts.partition_point(|&start| start + origin as f64 <= day) as i64
            }
            Periods::Weeks => (whole(day)? - origin).div_euclid(7),
            Periods::Months(size) => {
                let (own, first) = (Civil::of(whole(day)?), Civil::of(origin));
                let number = (own.months() - first.months()).div_euclid(size);
                number - i64::from(own.day < first.day && day < self.start(number, origin))
            }
        })
    }

    fn start(&self, number: i64, origin: i64) -> f64 {
        match self.periods {
            Periods::Weeks => (origin + 7 * number) as f64,
            Periods::Months(size) if origin == 0 => month_start(12 * 1970 + number * size) as f64,
            Periods::Months(size) => {
                let months = (number * size) as i32;
                Period { months, seconds: 0, exact_on: None }.after_day(origin) as f64
            }
            Periods::From(_) => self.starts[number as usize - 1] + origin as f64,
        }
    }
}

impl Cut {
    pub(super) fn bind(
        &self,
        column: &dyn Fn(&String) -> (usize, Type),
    ) -> Result<(Arc<Copier>, Vec<Type>)> {
        let [(from, from_type), (to, to_type)] = self.ends.each_ref().map(column);
        let (starts, start_type) = match &self.at {
            Periods::From(starts) => (days(&starts.to_array()?)?.values().to_vec(), starts.ty()),
            _ => (Vec::new(), &from_type),
        };
        let end_type = Type { attributes: None, ..start_type.clone() };
        let types = common_type(&from_type, start_type).zip(common_type(&to_type, &end_type));
        let types: [Type; 2] = types.ok_or_else(|| Error::internal("no dates to cut"))?.into();
        let (calendar, made) =
            (Arc::new(Calendar { periods: self.at.clone(), starts }), types.clone());
        let origin = self.origin.as_ref().map(|name| column(name).0);
        let copier = move |batch: &Batch, _: &Run| {
            let ends = [days(&batch.columns[from])?, days(&batch.columns[to])?];
            let (mut firsts, mut counts) = (vec![0; batch.rows], vec![1; batch.rows]);
            let own = origin.map(|at| days(&batch.columns[at])).transpose()?;
            let mut origins = vec![calendar.usual_origin(); batch.rows];
            for (row, ends) in ends[0].iter().zip(&ends[1]).enumerate() {
                if let (Some(from), Some(to)) = ends
                    && from <= to
                    && own.as_ref().is_none_or(|it| it.is_valid(row) && !it.value(row).is_nan())
                {
                    if let Some(own) = &own {
                        origins[row] = whole(own.value(row))?;
                    }
                    firsts[row] = calendar.number(from, origins[row])?;
                    counts[row] += (calendar.number(to, origins[row])? - firsts[row]) as i32;
                }
            }
            let (calendar, types, pieces) = (calendar.clone(), types.clone(), counts.clone());
            let make = move |rows: &[u32], index: &[i32]| {
                // A piece's first day is the start of its period, and its last is before the next.
                let end = |side: usize| {
                    let day = |(&row, &piece): (&u32, &i32)| {
                        let (row, later) = (row as usize, piece - 1 + side as i32);
                        if later == 0 || later == pieces[row] {
                            return ends[side].is_valid(row).then(|| ends[side].value(row));
                        }
                        Some(
                            calendar.start(firsts[row] + i64::from(later), origins[row])
                                - side as f64,
                        )
                    };
                    dates(rows.iter().zip(index).map(day).collect(), &types[side])
                };
                Ok(vec![end(0), end(1)])
            };
            Ok(BatchCopies { counts, make: Box::new(make) })
        };
        Ok((Arc::new(copier), made.into()))
    }
}
