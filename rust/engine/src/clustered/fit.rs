//! Giving new rows the table's types. Other readers need every file to store a column alike, so
//! the rows change type, if no value changes. Otherwise it is for [`widen`](super::widen).

use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, new_empty_array, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use crate::base::{Batch, Error, Kind, Result, Run, locked};
use crate::expr::convert;
use crate::scan::ColumnNames;
use crate::types::{Class, Column, Type, common_type, position, widen};

/// Rows of the `given` columns in the types of the table's, which are in the same order.
pub fn fit_batch(batch: &Batch, given: &[Column], table: &[Column], run: &Run) -> Result<Batch> {
    let columns = batch.columns.iter().zip(given.iter().zip(table));
    let columns = columns.map(|(array, (from, to))| fit_column(array, &from.ty, to, run));
    Ok(Batch::new(columns.collect::<Result<_>>()?, batch.rows))
}

/// The places of the columns in which rows have been found not to fit, for any thread to add to.
#[derive(Clone, Default)]
pub struct Misfits(Arc<Mutex<Vec<usize>>>);

impl Misfits {
    /// Adds those of a batch that [`fit_batch`] refused.
    pub fn find(&self, batch: &Batch, given: &[Column], table: &[Column], run: &Run) {
        let fails =
            |&at: &usize| fit_column(&batch.columns[at], &given[at].ty, &table[at], run).is_err();
        locked(&self.0).extend((0..table.len()).filter(fails));
    }

    pub fn has(&self, column: usize) -> bool {
        locked(&self.0).contains(&column)
    }
}

/// Whether some values of this type, besides a missing one, may fit the table's column.
pub fn may_fit(from: &Type, to: &Column, run: &Run) -> bool {
    // Which day an instant falls on is for the user to say.
    let mixes_dates = from.data != DataType::Boolean
        && (from.data == DataType::Date32) != (to.ty.data == DataType::Date32);
    !mixes_dates && fit_column(&new_empty_array(&from.data), from, to, run).is_ok()
}

/// Whether a column of files may have no values, which only its rows can show. An empty column of
/// a CSV file is text, and so is one that was converted from it.
pub fn may_be_empty(ty: &Type, from_files: bool) -> bool {
    from_files && ty.data == DataType::Utf8View
}

/// The array in the type of the table's column.
fn fit_column(array: &ArrayRef, from: &Type, to: &Column, run: &Run) -> Result<ArrayRef> {
    if !array.is_empty() && array.null_count() == array.len() {
        return Ok(new_null_array(&to.ty.data, array.len()));
    }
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
        let error = Error::new(cause.kind, message);
        match (&to.ty.class, cause.kind) {
            (Class::Factor { ordered, .. }, Kind::Value) => error
                .hint("A new row has a value that is not one of its levels.")
                .hint(match ordered {
                    true => "An ordered factor can't gain levels: recode the value.",
                    false => "To add levels, append the column as a `factor()` that has them.",
                }),
            (_, Kind::Value) if from.is_flat() && from.to_string() == to.ty.to_string() => {
                error.hint("A new value is larger or more precise than the column's storage holds.")
            }
            _ => error.hint(cause.message),
        }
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

/// Gives columns the table's names where they differ only in case, and returns all their names.
pub fn spelt_as(given: &mut [Column], table: &[Column]) -> Vec<String> {
    let known = ColumnNames::new(table.iter().map(|column| column.name.as_str()));
    let places = known.locate(&Vec::from_iter(given.iter().map(|column| column.name.as_str())));
    for (column, place) in given.iter_mut().zip(places) {
        if let Some(at) = place {
            column.name.clone_from(&table[at].name);
        }
    }
    given.iter().map(|column| column.name.clone()).collect()
}

/// Fails unless rows with the `given` columns may be appended to the table at `path`.
pub fn check_columns(
    given: &[Column],
    from_files: bool,
    table: &[Column],
    path: &Path,
    run: &Run,
) -> Result<()> {
    let mut faults = Vec::new();
    for column in table {
        let (name, to) = (&column.name, &column.ty);
        let Ok(at) = position(given, name) else {
            faults.push(format!("`{name}` is in the table, but not in the new rows."));
            continue;
        };
        let from = &given[at].ty;
        if may_be_empty(from, from_files) {
            continue;
        }
        if let (DataType::Timestamp(_, None), DataType::Timestamp(_, Some(zone)))
        | (DataType::Timestamp(_, Some(zone)), DataType::Timestamp(_, None)) =
            (&from.data, &to.data)
            && !matches!(&**zone, "UTC" | "Etc/UTC" | "GMT" | "Z" | "+00:00")
        {
            faults.push(format!(
                "`{name}` is in the time zone {zone} on one side, and none on the other."
            ));
        }
        if !may_fit(from, column, run) {
            faults.push(match from.is_flat() || to.is_flat() {
                true => format!("`{name}` is <{to}> in the table, but <{from}> in the new rows."),
                false => format!("`{name}` has other fields or types within it in the new rows."),
            });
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
