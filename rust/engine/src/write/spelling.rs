//! Values as text that reads back to the same value, for CSV files and the names of folders.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType as D;

use crate::base::{Error, Kind, Result};
use crate::expr::to_working;
use crate::types::{Class, Column, spellable, without_tags};

/// Whether the column's values have a spelling.
pub fn can_spell(column: &Column) -> bool {
    let is_opaque =
        matches!(column.ty.data, D::BinaryView | D::FixedSizeBinary(_) | D::Interval(_));
    column.ty.is_flat() && !is_opaque
}

/// Gives `take` each value in turn: a double with the fewest digits that tell it from all others,
/// a duration in seconds, and dates and times in ISO 8601, in UTC if they have a zone.
pub fn spell(array: &ArrayRef, column: &Column, mut take: impl FnMut(Option<&str>)) -> Result<()> {
    let array = &without_tags(array);
    let array = match array.data_type() {
        D::Utf8View => {
            array.as_string_view().iter().for_each(take);
            return Ok(());
        }
        D::Float32 | D::Duration(_) => to_working(array, &column.ty)?,
        _ => spellable(array)?,
    };
    let options = FormatOptions::new().with_display_error(false);
    let (formatter, mut text) = (ArrayFormatter::try_new(&array, &options)?, String::new());
    let (nulls, is_whole) = (array.nulls(), column.ty.class == Class::Whole);
    let is_float = array.data_type().is_floating();
    for row in 0..array.len() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            take(None);
            continue;
        }
        text.clear();
        formatter.value(row).write(&mut text).map_err(|_| {
            let message = format!("Column `{}` has a value beyond the calendar.", column.name);
            Error::new(Kind::Value, message).hint("Convert it with `as.double()`.")
        })?;
        // Without its sign, an exponent looks like the middle of a code.
        if is_float && let Some(at) = text.find('e').filter(|at| !text[at + 1..].starts_with('-')) {
            text.insert(at + 1, '+');
        }
        take(Some(match text.as_str() {
            "inf" => "Inf",
            "-inf" => "-Inf",
            "true" => "TRUE",
            "false" => "FALSE",
            text if is_whole => text.strip_suffix(".0").unwrap_or(text),
            text => text,
        }));
    }
    Ok(())
}
