//! Giving new rows the table's types. Other readers need every file to store a column alike, so
//! it is the rows that change type, and only if no value changes.

use std::path::Path;

use arrow_array::{ArrayRef, new_empty_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use crate::base::{Class, Column, Error, Kind, Result, Run, Type, position};
use crate::expr::{common_type, convert};
use crate::scan::widen;

/// The array in the type of the table's column.
pub fn fit_column(array: &ArrayRef, from: &Type, to: &Column, run: &Run) -> Result<ArrayRef> {
    let fitted = if !from.is_flat() && holds(&to.ty.data, &from.data) {
        // The crate's message would quote the value.
        let options = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(array, &to.ty.data, &options)
            .map_err(|_| Error::new(Kind::Value, "A value within it would change."))
    } else {
        convert(array, from, &to.ty, run)
    };
    fitted.map_err(|cause| {
        let message = format!("Can't append to column `{}`, which is <{}>.", to.name, to.ty);
        Error::new(cause.kind, message).hint(cause.message)
    })
}

/// Whether a stored type has every value of another, within a nested column. Writers differ in
/// what they call a list's items, but a struct's fields are known by name.
fn holds(stored: &DataType, given: &DataType) -> bool {
    use DataType as D;
    match (stored, given) {
        (_, D::Dictionary(_, values)) => holds(stored, values),
        (D::List(a), D::List(b) | D::LargeList(b) | D::FixedSizeList(b, _))
        | (D::Map(a, _), D::Map(b, _)) => holds(a.data_type(), b.data_type()),
        (D::Struct(a), D::Struct(b)) => {
            let mut pairs = a.iter().zip(b);
            a.len() == b.len()
                && pairs.all(|(a, b)| a.name() == b.name() && holds(a.data_type(), b.data_type()))
        }
        (D::Utf8, D::LargeUtf8 | D::Utf8View) | (D::Binary, D::LargeBinary | D::BinaryView) => true,
        _ => widen(stored, given).as_ref() == Some(stored),
    }
}

/// Fails unless rows with the `given` columns may be appended to the table at `path`.
pub fn check_columns(given: &[Column], table: &[Column], path: &Path, run: &Run) -> Result<()> {
    let mut faults = Vec::new();
    for column in table {
        let (name, to) = (&column.name, &column.ty);
        let Ok(at) = position(given, name) else {
            faults.push(format!("`{name}` is in the table, but not in the new rows."));
            continue;
        };
        let from = &given[at].ty;
        // Which day an instant falls on is for the user to say.
        let mixes_dates = from.data != DataType::Boolean
            && (from.data == DataType::Date32) != (to.data == DataType::Date32);
        if mixes_dates || fit_column(&new_empty_array(&from.data), from, column, run).is_err() {
            faults.push(format!("`{name}` is <{to}> in the table, but <{from}> in the new rows."));
        }
    }
    for Column { name, .. } in given.iter().filter(|it| position(table, &it.name).is_err()) {
        faults.push(format!("`{name}` is in the new rows, but not in the table."));
    }
    if faults.is_empty() {
        return Ok(());
    }
    faults.truncate(5);
    let message = format!("Can't append to '{}': the columns don't match.", path.display());
    let error = Error { hints: faults, ..Error::new(Kind::Schema, message) };
    Err(error.hint("Make them match with `mutate()` and `select()`.").file(path))
}

/// A factor gains the levels of one that is appended to it, unless its levels are an order.
pub fn add_levels(table: &mut [Column], given: &[Column]) -> Result<()> {
    let is_open = |ty: &Type| matches!(ty.class, Class::Factor { ordered: false, .. });
    for column in table.iter_mut().filter(|column| is_open(&column.ty)) {
        let other = &given[position(given, &column.name)?].ty;
        if let Some(both) = common_type(&column.ty, other).filter(is_open) {
            column.ty.class = both.class;
        }
    }
    Ok(())
}
