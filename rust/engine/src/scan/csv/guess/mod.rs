//! Guessing, from samples, how files are written and what their columns hold.
//!
//! A guess only chooses how to read. Every row is checked against it when it is read.

mod formats;
mod header;
mod lines;
mod names;
mod remarks;
mod sample;
mod survey;
mod tally;
mod types;

use std::iter::zip;
use std::sync::Arc;

use formats::Formats;
pub use names::is_name;
use names::{same_name, setting_for};
use remarks::Remarks;
use sample::SampleSize;
use survey::FileSurvey;
use tally::ColumnTally;
use types::{SampledColumn, TypeChoice};

use super::value::number::NumberMarks::{self, Comma, Point, Unsettled};
use super::{ColumnReading, CsvOptions, CsvSource, FileLayout, MAX_COLUMNS};
use crate::base::{Error, Kind, Result, Run};
use crate::scan::FileRef;
use crate::scan::hive::{Declared, name_partitions, partition_of, type_partition};
use crate::scan::names::ColumnNames;
use crate::types::{Column, Type};

pub fn source(files: Vec<FileRef>, options: &CsvOptions, run: &Arc<Run>) -> Result<CsvSource> {
    options.check()?;
    let zone = options.tz.as_deref().unwrap_or("UTC");
    super::value::zone(zone)?;
    let formats = Formats::new(options)?;
    let effort = SampleSize::for_files(files.len());
    let surveys =
        run.parallel(files, |_, file| FileSurvey::of(file, effort, options, &formats, run))?;
    let mut surveys: Vec<_> = surveys.into_iter().flatten().collect();
    let mut remarks = Remarks::default();
    surveys.iter_mut().for_each(|survey| remarks.take_from(&mut survey.remarks));
    if let Some(fixed) = &options.fixed {
        lines::compare_files(&surveys, fixed, &mut remarks);
    }

    let (names, places) = match_columns(&surveys, options)?;
    let mut files: Vec<_> = surveys.iter().map(|survey| survey.file.clone()).collect();
    let mut all_names = ColumnNames::new(names.iter().map(String::as_str));
    name_partitions(&mut files, &mut all_names, |file, column, text| {
        let field = places.get(column).and_then(|it| it.iter().find(|(at, _)| *at == file));
        let tally = field.map(|&(_, field)| &surveys[file].tallies[field]);
        Ok(tally.is_some_and(|tally| !tally.is_only(text.unwrap_or_default())))
    })?;
    let all_names = all_names.spellings;
    if surveys.is_empty() {
        remarks.inform("empty_table", "Every file is empty.".into(), "The table has no rows.");
    } else {
        check_named(&all_names, options)?;
    }
    let file_marks = file_marks(&surveys);
    let given = options.decimal_mark.map(|mark| if mark == ',' { Comma } else { Point });
    let mut readings = vec![vec![None; all_names.len()]; surveys.len()];
    let mut schema = Vec::new();
    for (column, (name, places)) in names.iter().zip(&places).enumerate() {
        run.check()?;
        let asked = setting_for(&options.types, name);
        let grouped = |&(file, field): &(usize, usize)| {
            trusted(&surveys[file], surveys[file].tallies[field].marks_by_groups())
        };
        let in_any_file = places.iter().filter_map(grouped).reduce(agree);
        let seen = |&(file, field): &(usize, usize)| {
            let (survey, tally) = (&surveys[file], &surveys[file].tallies[field]);
            let shown = tally.marks().or(tally.marks_by_groups());
            let shown = if asked.is_some() { shown } else { trusted(survey, shown) };
            let usual = Some(file_marks[file]).filter(|&marks| marks != Unsettled);
            let marks = given.or(shown).or(usual).or(trusted(survey, in_any_file));
            SampledColumn { survey, tally, marks: marks.unwrap_or(Unsettled) }
        };
        let seen = places.iter().map(seen).collect();
        let (formats, remarks) = (&formats, &mut remarks);
        let (data, spellings) = TypeChoice { name, seen, asked, formats, zone, remarks }.make()?;
        schema.push(Column::new(name, Type::of(data)));
        for (&(file, field), spelling) in places.iter().zip(spellings) {
            readings[file][column] = Some(ColumnReading { field, spelling });
        }
    }
    for name in &all_names[names.len()..] {
        let data = setting_for(&options.types, name).map(|asked| asked.data(zone));
        let declared = Declared { data, date_formats: formats.given(name), zone: Some(zone) };
        schema.push(Column::new(name, type_partition(&mut files, name, &declared, run)));
    }
    for (column, name) in all_names.iter().enumerate() {
        let lacks = |&file: &usize| {
            readings[file][column].is_none()
                && surveys[file].estimated_rows > 0
                && partition_of(&files[file], name).is_none()
        };
        let mut lacking = (0..surveys.len()).filter(lacks);
        if let Some(path) = lacking.next().map(|first| files[first].path.display()) {
            let what = match lacking.count() {
                0 => format!("Column `{name}` is missing from '{path}'."),
                more => format!("Column `{name}` is missing from '{path}' and {more} more."),
            };
            remarks.inform("missing_columns", what, "Its values there are `NA`.");
        }
    }
    remarks.tell(run);

    let (mut layouts, mut distinct) = (Vec::new(), Vec::new());
    for (FileSurvey { dialect, missing, estimated_rows, .. }, own) in zip(surveys, readings) {
        let readings = distinct.iter().rposition(|other| *other == own).unwrap_or(distinct.len());
        distinct.extend((readings == distinct.len()).then_some(own));
        layouts.push(FileLayout { dialect, missing, estimated_rows, readings });
    }
    let keep_empty_rows = options.keep_empty_rows;
    Ok(CsvSource { files, schema, layouts, readings: distinct, keep_empty_rows })
}

/// For each column, the files that have it and its field in each.
type Places = Vec<Vec<(usize, usize)>>;

fn match_columns(surveys: &[FileSurvey], options: &CsvOptions) -> Result<(Vec<String>, Places)> {
    let mut fixed = options.fixed.as_ref().map_or(Vec::new(), |it| it.names("".as_ref()));
    names::repair(&mut fixed);
    let given = options.col_names.iter().flatten().chain(&fixed).filter(|_| surveys.is_empty());
    let mut names = ColumnNames::new(given.map(String::as_str));
    let mut places = vec![Vec::new(); names.spellings.len()];
    for (file, survey) in surveys.iter().enumerate() {
        let columns = names.add(&Vec::from_iter(survey.names.iter().map(String::as_str)));
        let (path, first) = (&survey.file.path, surveys[0].file.path.display());
        if file > 0 && columns.iter().all(|&column| column >= places.len()) {
            let message = format!("'{}' has no column in common with '{first}'.", path.display());
            return Err(Error::new(Kind::Schema, message)
                .hint("If it is not part of the table, choose the files with a glob such as \"*.csv\".")
                .hint("If the files have no header, set `col_names`.")
                .file(path));
        }
        places.resize(names.spellings.len(), Vec::new());
        for (field, column) in columns.into_iter().enumerate() {
            places[column].push((file, field));
        }
        if places.len() > MAX_COLUMNS {
            let message = format!(
                "The files have over {MAX_COLUMNS} columns between them, which is the limit."
            );
            return Err(Error::new(Kind::Limit, message).file(path));
        }
    }
    Ok((names.spellings, places))
}

fn check_named(names: &[String], options: &CsvOptions) -> Result<()> {
    let typed = options.types.iter().map(|setting| ("types", &setting.column));
    let dated = options.date_format.iter().map(|setting| ("date_format", &setting.column));
    for (argument, column) in typed.chain(dated) {
        if let Some(column) = column
            && !names.iter().any(|name| same_name(name, column))
        {
            let message = format!("`{argument}` names the column `{column}`, which doesn't exist.");
            return Err(Error::new(Kind::Column, message)
                .hint(format!("The columns are {}.", names::list(names))));
        }
    }
    Ok(())
}

/// Where commas separate the fields, `"1,5"` is as often a list as a number.
fn trusted(survey: &FileSurvey, marks: Option<NumberMarks>) -> Option<NumberMarks> {
    marks.filter(|&marks| marks == Point || survey.dialect.syntax.delim != b',')
}

fn agree(a: NumberMarks, b: NumberMarks) -> NumberMarks {
    if a == b { a } else { Unsettled }
}

/// For each file, the marks of a column that shows none itself: those on which the file's other
/// columns agree, or failing any, the other files with the same delimiter.
fn file_marks(surveys: &[FileSurvey]) -> Vec<NumberMarks> {
    let own = |survey: &FileSurvey| {
        let shown = survey.tallies.iter().filter_map(|tally| trusted(survey, tally.marks()));
        // Points between digits may be those of codes, so they speak only for their own column.
        let mut grouped = survey.tallies.iter().filter_map(ColumnTally::marks_by_groups);
        shown.reduce(agree).or_else(|| grouped.find(|&marks| marks == Point))
    };
    let own: Vec<_> =
        surveys.iter().map(|survey| (survey.dialect.syntax.delim, own(survey))).collect();
    let mut shared = [None; 256];
    for &(delim, marks) in &own {
        let shared = &mut shared[usize::from(delim)];
        *shared = shared.iter().copied().chain(marks).reduce(agree);
    }
    own.iter()
        .map(|&(delim, own)| own.or(shared[usize::from(delim)]).unwrap_or(Unsettled))
        .collect()
}
