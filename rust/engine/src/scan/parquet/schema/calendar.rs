//! Dates that Spark wrote in its legacy calendar, which is Julian before 15 October 1582.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{DataType, TimeUnit};
use chrono::NaiveDate;

use super::relabelled;
use crate::base::Result;
use crate::scan::parquet::footer::Footer;

const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// 1 March of the Julian year 0. From then, every fourth year ends in a leap day.
const JULIAN_EPOCH: i64 = -719_470;

/// Whether Spark itself would take a file's INT96 times, or else its other dates, to be legacy.
pub fn is_legacy(footer: &Footer, is_int96: bool) -> bool {
    let (since, flag) = match is_int96 {
        true => ("3.1.0", "org.apache.spark.legacyINT96"),
        false => ("3.0.0", "org.apache.spark.legacyDateTime"),
    };
    let pairs = footer.metadata.file_metadata().key_value_metadata();
    footer.value("org.apache.spark.version").is_some_and(|version| version < since)
        || pairs.is_some_and(|pairs| pairs.iter().any(|pair| pair.key == flag))
}

/// The day that has the same year, month and day in the Gregorian calendar. A leap day that only
/// the Julian has becomes 1 March.
fn gregorian_day(day: i64) -> i64 {
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    let year = (4 * (day - JULIAN_EPOCH) + 3).div_euclid(1461);
    let since_march = day - JULIAN_EPOCH - (1461 * year).div_euclid(4);
    let march = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1));
    march.map_or(day, |march| i64::from(march.to_epoch_days()) + since_march)
}

/// The array with its dates and date-times, at any depth, as they were written.
pub fn from_legacy(array: ArrayRef) -> Result<ArrayRef> {
    let data = array.to_data();
    Ok(match array.data_type() {
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>();
            make_array(days.unary::<_, Date32Type>(|day| gregorian_day(day.into()) as i32).into())
        }
        // Nanoseconds don't reach back so far.
        DataType::Timestamp(unit @ (TimeUnit::Millisecond | TimeUnit::Microsecond), _) => {
            let per_day = if *unit == TimeUnit::Millisecond { 86_400_000 } else { 86_400_000_000 };
            let ticks = arrow_cast::cast(&array, &DataType::Int64)?;
            let ticks = ticks.as_primitive::<Int64Type>().unary::<_, Int64Type>(|tick| {
                let day = tick.div_euclid(per_day);
                tick.saturating_add((gregorian_day(day) - day) * per_day)
            });
            relabelled(&ticks, array.data_type())?
        }
        nested if nested.is_nested() => {
            let child = |child: &_| Ok(from_legacy(make_array(Clone::clone(child)))?.into_data());
            let children = data.child_data().iter().map(child).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array,
    })
}
