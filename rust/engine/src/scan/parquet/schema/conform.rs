//! Converting what a file's column decodes to into the table's type for it.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DurationMillisecondArray, StringViewArray};
use arrow_array::{make_array, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use super::ColumnStorage;
use super::calendar::from_legacy;
use crate::base::{Error, Kind, Result};
use crate::expr::to_days;
use crate::scan::parquet::damage::damaged;
use crate::types::{Class, Column, map_leaves, may_round, widen};

/// The same values in the column's storage. A value that would change is an error.
pub fn conform(
    array: ArrayRef,
    stored: &ColumnStorage,
    column: &Column,
    path: &Path,
) -> Result<ArrayRef> {
    let (name, target) = (&column.name, &column.ty.data);
    let array = if stored.is_julian { from_legacy(array)? } else { array };
    if array.data_type() == target {
        return Ok(array);
    }
    if array.logical_null_count() == array.len() {
        return Ok(new_null_array(target, array.len()));
    }
    if column.ty.class == Class::Days && stored.data == DataType::Date32 {
        return to_days(&array);
    }
    let may_round = may_round(&stored.data, target);
    if !may_round && widen(&without_zones(target), &without_zones(&stored.data)).is_none() {
        return Err(damaged(path, format!("column `{name}` has values that its footer denies")));
    }
    let refusal = |what: &str, hint: &str| {
        let message = format!("Column `{name}` of '{}' has {what}.", path.display());
        Error::new(Kind::Value, message).hint(hint).file(path)
    };
    let array = match (array.data_type(), &stored.data) {
        (DataType::FixedSizeBinary(_), DataType::Duration(_)) => {
            intervals(&array).ok_or_else(|| {
                let hint = "Leave the column out with `select()`, or write it as a number of days.";
                refusal("an interval in months, which have no fixed length", hint)
            })?
        }
        (DataType::FixedSizeBinary(16), DataType::Utf8View) => uuids(&array),
        (DataType::FixedSizeBinary(_), _) => arrow_cast::cast(&array, &DataType::Binary)?,
        _ => array,
    };
    // The crate's message would quote the value.
    let exact = CastOptions { safe: false, ..CastOptions::default() };
    let is_unchanged = |cast: &ArrayRef| {
        !may_round || arrow_cast::cast(cast, array.data_type()).is_ok_and(|back| *back == *array)
    };
    cast_with_options(&in_zone_of(&array, target)?, target, &exact)
        .ok()
        .filter(is_unchanged)
        .ok_or_else(|| {
            let what = format!("a value that doesn't fit {target}, its type in the whole table");
            refusal(&what, "Scan the files that store it differently as separate tables.")
        })
}

/// The type with no zone on any date-time in it.
pub fn without_zones(data: &DataType) -> DataType {
    map_leaves(data, &|leaf| match leaf {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    })
}

/// The same bits as another type of the same width.
pub fn relabelled(array: &dyn Array, data: &DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(data.clone()).build()?))
}

/// The same counts from 1970. A cast would shift a date-time that has no zone.
pub fn in_zone_of(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    match (array.data_type(), target) {
        (DataType::Timestamp(unit, _), DataType::Timestamp(_, zone)) => {
            relabelled(array, &DataType::Timestamp(*unit, zone.clone()))
        }
        _ => Ok(array.clone()),
    }
}

/// UUIDs in their usual spelling, which sorts as their bytes do.
fn uuids(array: &ArrayRef) -> ArrayRef {
    let spell = |bytes: &[u8]| {
        let mut text = String::with_capacity(36);
        for (at, byte) in bytes.iter().enumerate() {
            text.extend(matches!(at, 4 | 6 | 8 | 10).then_some('-'));
            text.extend(
                [byte >> 4, byte & 15].map(|it| char::from(b"0123456789abcdef"[it as usize])),
            );
        }
        text
    };
    let values = array.as_fixed_size_binary().iter().map(|value| value.map(spell));
    Arc::new(values.collect::<StringViewArray>())
}

/// Parquet's intervals are months, days and milliseconds, none of them negative.
fn intervals(array: &ArrayRef) -> Option<ArrayRef> {
    let length = |value: &[u8]| match value.as_chunks().0 {
        &[[0, 0, 0, 0], days, milliseconds] => {
            let part = |bytes| i64::from(u32::from_le_bytes(bytes));
            Some(Some(part(days) * 86_400_000 + part(milliseconds)))
        }
        _ => None,
    };
    let values = array.as_fixed_size_binary().iter().map(|value| value.map_or(Some(None), length));
    Some(Arc::new(values.collect::<Option<DurationMillisecondArray>>()?))
}
