//! Cutting intervals of dates where periods start. Both ends of an interval are in it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::{BatchCopies, Copier};
use crate::base::{Batch, Error, Kind, Result, Run};
use crate::expr::{Civil, Literal, month_start, to_days};
use crate::types::{Type, common_type};

/// The intervals to cut. One with a missing end, or that ends before it starts, stays whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    /// The columns of first and last days.
    pub ends: [String; 2],
    /// Those of the pieces.
    pub names: [String; 2],
    pub at: Periods,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Periods {
    /// From Monday.
    Weeks,
    /// So many months each, from January.
    Months(i64),
    /// From each of these whole dates, which ascend. The days before the first are a period too.
    From(Literal),
}

/// Periods, numbered in order.
struct Calendar {
    periods: Periods,
    starts: Vec<f64>,
}

impl Calendar {
    fn number(&self, day: f64) -> Result<i64> {
        let whole = day.floor() as i64;
        Ok(match self.periods {
            Periods::From(_) => self.starts.partition_point(|&start| start <= day) as i64,
            _ if i32::try_from(whole).is_err() => {
                return Err(Error::new(Kind::Value, "A date is too far off to have a period."));
            }
            Periods::Weeks => (whole + 3).div_euclid(7),
            Periods::Months(size) => Civil::of(whole).months().div_euclid(size),
        })
    }

    fn start(&self, number: i64) -> f64 {
        match self.periods {
            Periods::Weeks => (7 * number - 3) as f64,
            Periods::Months(size) => month_start(number * size) as f64,
            Periods::From(_) => self.starts[number as usize - 1],
        }
    }
}

fn days(dates: &ArrayRef) -> Result<Float64Array> {
    let days = if dates.data_type() == &DataType::Date32 { to_days(dates)? } else { dates.clone() };
    Ok(days.as_primitive::<Float64Type>().clone())
}

fn dates(days: Float64Array, ty: &Type) -> ArrayRef {
    match ty.data {
        DataType::Date32 => Arc::new(days.unary::<_, Date32Type>(|day| day as i32)),
        _ => Arc::new(days),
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
        let copier = move |batch: &Batch, _: &Run| {
            let ends = [days(&batch.columns[from])?, days(&batch.columns[to])?];
            let (mut firsts, mut counts) = (vec![0; batch.rows], vec![1; batch.rows]);
            for (row, ends) in ends[0].iter().zip(&ends[1]).enumerate() {
                if let (Some(from), Some(to)) = ends
                    && from <= to
                {
                    firsts[row] = calendar.number(from)?;
                    counts[row] += (calendar.number(to)? - firsts[row]) as i32;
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
                        Some(calendar.start(firsts[row] + i64::from(later)) - side as f64)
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
