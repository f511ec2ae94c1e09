//! Columns whose values are in the names of folders, for parquet and delimited text alike.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringViewArray, UInt32Array, new_null_array};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, TimeUnit};

use super::csv::value::date::{CLEAR_FORMATS, RIVAL_FORMATS, century_doubt};
use super::csv::value::{FieldParser, Spelling, is_spelt_missing};
use super::{ColumnNames, FileRef};
use crate::base::{Error, Kind, Result, Run, Severity};
use crate::types::{Class, Column, Type, spellable};

/// What the user has said of a column.
#[derive(Default)]
pub struct Declared<'a> {
    pub data: Option<DataType>,
    pub date_formats: Vec<&'a str>,
    pub zone: Option<&'a str>,
}

/// Gives each partition a column among `names`, and that column's spelling. A name that differs
/// from a column's only in case is that column, unless a file has folders of both names, or
/// `differs`: at that place among the columns, it stores other values than its folder gives.
pub fn name_partitions(
    files: &mut [FileRef],
    names: &mut ColumnNames,
    mut differs: impl FnMut(usize, usize, Option<&str>) -> Result<bool>,
) -> Result<()> {
    let (mut seen, mut respelt) = (HashSet::new(), HashMap::new());
    let all = files.iter().flat_map(|file| &file.hive).map(|part| &part.name);
    for name in all.filter(|name| seen.insert(*name)) {
        let place = names.add(&[name])[0];
        let known = names.spellings[place].clone();
        let mut is_another = false;
        for (at, file) in files.iter().enumerate().filter(|_| known != *name) {
            is_another = is_another
                || partition_of(file, name).is_some()
                    && (partition_of(file, &known).is_some()
                        || differs(at, place, partition_text(file, name))?);
        }
        if is_another {
            names.push(name);
        } else if known != *name {
            respelt.insert(name.clone(), known);
        }
    }
    for part in files.iter_mut().flat_map(|file| &mut file.hive) {
        respelt.get(&part.name).inspect(|known| part.name.clone_from(known));
    }
    Ok(())
}

/// Where the file's partition of this name stands; the innermost, if there are two.
pub fn partition_of(file: &FileRef, name: &str) -> Option<usize> {
    file.hive.iter().rposition(|part| part.name == name)
}

/// The value in the name of that folder.
pub fn partition_text<'a>(file: &'a FileRef, name: &str) -> Option<&'a str> {
    file.hive[partition_of(file, name)?].value.as_deref()
}

/// Chooses the type of a column that only folders give, and spells its values in `files` as
/// [`partition_value`] reads them. A number must be written plainly, so `007` and `1.10` stay text.
pub fn type_partition(files: &mut [FileRef], name: &str, declared: &Declared, run: &Run) -> Type {
    use DataType as D;
    let texts: Vec<_> = files.iter().map(|file| partition_text(file, name).unwrap_or("")).collect();
    let read = |data: &D, format: Option<&str>| {
        let (asked, date_format) = (declared.data.is_some(), format.map(Into::into));
        let spelling = Spelling { asked, date_format, ..Spelling::default() };
        let mut parser = FieldParser::new(data, &spelling).ok()?;
        let values = parser.convert_texts(&texts)?;
        let is_guess = format.is_some_and(|it| !declared.date_formats.contains(&it));
        let is_doubtful = is_guess && parser.doubts_century();
        let spelt = cast(&spellable(&values).ok()?, &D::Utf8View).ok()?.as_string_view().clone();
        let is_plain = |(spelt, text): (Option<&str>, &&str)| {
            spelt.is_none_or(|it| it == *text || it.strip_suffix(".0") == Some(text))
        };
        let is_fit = asked || !data.is_numeric() || spelt.iter().zip(&texts).all(is_plain);
        let is_found = is_fit && (asked || spelt.iter().any(|it| it.is_some()));
        is_found.then(|| (data.clone(), spelt, is_doubtful))
    };
    let read_times = |data: &D| {
        let mut clear = declared.date_formats.iter().chain(&CLEAR_FORMATS);
        let mut rivals = RIVAL_FORMATS.iter().filter_map(|format| read(data, Some(format)));
        clear
            .find_map(|format| read(data, Some(format)))
            .or_else(|| rivals.next().filter(|_| rivals.next().is_none()))
    };
    let datetime = D::Timestamp(TimeUnit::Microsecond, Some(declared.zone.unwrap_or("UTC").into()));
    let found = match &declared.data {
        Some(D::Utf8View) => return Type::TEXT,
        Some(data) => read_times(data).or_else(|| read(data, Some("%Y%m%d"))),
        None => (declared.date_formats.iter().find_map(|format| read(&D::Date32, Some(format))))
            .or_else(|| {
                [D::Int32, D::Int64, D::Float64, D::Boolean].iter().find_map(|it| read(it, None))
            })
            .or_else(|| [D::Date32, datetime].iter().find_map(read_times)),
    };
    let Some((data, spelt, is_doubtful)) = found else {
        // A value that doesn't fit a declared type is an error when its file is read.
        if declared.data.is_none() && sorts_wrongly(&texts) {
            let lines = vec![
                format!("`{name}`, from the names of folders, stays text and sorts as text."),
                "If it is a number or a date, convert it with `mutate()`.".into(),
            ];
            run.report.notify(Severity::Warning, "ambiguous", lines);
        }
        return Type::of(declared.data.clone().unwrap_or(D::Utf8View));
    };
    if is_doubtful {
        run.report.notify(Severity::Warning, "ambiguous", century_doubt(name).into());
    }
    for (file, value) in files.iter_mut().zip(&spelt) {
        if let Some(at) = partition_of(file, name) {
            file.hive[at].value = value.map(Into::into);
        }
    }
    Type::of(data)
}

/// Whether every file's folder gives a value that `column` can hold.
pub fn fits_partition(files: &[FileRef], column: &Column) -> bool {
    files.iter().all(|file| match (&column.ty.class, partition_text(file, &column.name)) {
        (Class::Factor { levels, .. }, Some(text)) => levels.iter().any(|level| level == text),
        _ => partition_value(file, column).is_ok(),
    })
}

/// Whether the texts are numbers or times whose order is not that of their bytes, or dates that
/// could be read in two ways.
fn sorts_wrongly(texts: &[&str]) -> bool {
    let mut texts: Vec<_> = texts.iter().filter(|text| !is_spelt_missing(text)).copied().collect();
    texts.sort_unstable();
    texts.dedup();
    let parts = |text: &&str| text.split(':').map(|part| part.parse::<f64>().ok()).collect();
    let numbers: Option<Vec<Vec<f64>>> = texts.iter().map(parts).collect();
    let are_dates = |format: &&str| {
        let spelling = Spelling { date_format: Some((*format).into()), ..Spelling::default() };
        FieldParser::new(&DataType::Date32, &spelling)
            .is_ok_and(|mut dates| dates.convert_texts(&texts).is_some())
    };
    texts.len() > 1
        && numbers.map_or_else(|| RIVAL_FORMATS.iter().any(are_dates), |it| !it.is_sorted())
}

/// One value, in so many rows.
pub fn repeated(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if value.is_null(0) {
        return Ok(new_null_array(value.data_type(), rows));
    }
    Ok(arrow_select::take::take(value, &UInt32Array::from_value(0, rows), None)?)
}

/// A folder's text as one value of this type, if it is one.
pub fn value_of(text: Option<&str>, data: &DataType) -> Option<ArrayRef> {
    let text = text.filter(|text| *data == DataType::Utf8View || !is_spelt_missing(text));
    let Some(text) = text else { return Some(new_null_array(data, 1)) };
    let value: ArrayRef = match data {
        // Arrow has no rules for a zone that goes by name.
        DataType::Timestamp(unit, zone @ Some(_)) => {
            let fine = DataType::Timestamp((*unit).max(TimeUnit::Microsecond), zone.clone());
            FieldParser::new(&fine, &Spelling::default()).ok()?.convert_texts(&[text])?
        }
        _ => Arc::new(StringViewArray::from(vec![text])),
    };
    cast_with_options(&value, data, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

/// The one value, which may be missing, of a column that the file doesn't store.
pub fn partition_value(file: &FileRef, column: &Column) -> Result<ArrayRef> {
    value_of(partition_text(file, &column.name), &column.ty.data).ok_or_else(|| {
        let (name, ty, path) = (&column.name, &column.ty, file.path.display());
        let message = format!("Column `{name}` is {ty}, but not in the folder name of '{path}'.");
        Error::new(Kind::Schema, message).hint("Scan that folder by itself.").file(&file.path)
    })
}
