//! One schema for files that differ in their columns' order, case, presence and width.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::DataType;

use super::StoredColumns;
use super::conform::without_zones;
use super::levels::LevelUnion;
use super::stored::has_int96;
use crate::base::{Error, Kind, Result, Run, Severity};
use crate::scan::hive::{name_partitions, partition_of, partition_text, repeated, value_of};
use crate::scan::parquet::footer::Footer;
use crate::scan::parquet::handles::TableFile;
use crate::scan::{ColumnNames, FileRef, ParquetSource};
use crate::types::{COLUMNS_KEY, Class, Column, Schema, Type, stored_type};

/// A message lists this many columns.
const SHOWN: usize = 5;

/// The columns of one file.
#[derive(PartialEq)]
pub struct FileColumns {
    columns: Vec<FileColumn>,
    has_rows: bool,
}

#[derive(PartialEq)]
struct FileColumn {
    column: Column,
    /// It holds no value, so its type, which the writer may have guessed, yields to any other.
    vacant: bool,
    /// Every value is missing, so its type yields to any that it would conflict with.
    all_missing: bool,
    /// It is INT96, which some writers use for clock readings too.
    is_int96: bool,
}

impl FileColumns {
    pub fn new(footer: &Footer, input: &TableFile) -> Result<Self> {
        let columns = StoredColumns::new(footer, input.path())?;
        let declared =
            footer.value(COLUMNS_KEY).and_then(|it| serde_json::from_str::<Schema>(it).ok());
        let mut declared =
            HashMap::<_, _>::from_iter(declared.into_iter().flatten().map(|it| (it.name, it.ty)));
        let mut found = Vec::new();
        for (at, name) in columns.names().into_iter().enumerate() {
            let (stored, leaf) = (columns.stored(at)?, columns.leaves(at).start);
            let (data, is_int96) = (stored.data, has_int96(&stored.schema));
            let all_missing = !data.is_nested()
                && data != DataType::Null
                && footer.groups().all(|group| {
                    let nulls = group.column(leaf).statistics().and_then(|it| it.null_count_opt());
                    nulls == Some(group.num_rows() as u64)
                });
            // R's bare NA is logical.
            let vacant = footer.rows == 0
                || data == DataType::Null
                || data == DataType::Boolean && all_missing;
            let mut ty =
                declared.remove(name).filter(|ty| ty.data == data).unwrap_or(Type::of(data));
            if let Some(hint) = columns.hint(at) {
                ty = ty.with_attributes_of(hint);
            }
            let hint =
                columns.hint(at).filter(|it| matches!(it.data_type(), DataType::Dictionary(..)));
            let mut levels = LevelUnion::default();
            match (&ty.class, hint) {
                // Another writer may have kept the key and changed the values.
                (Class::Factor { levels: stated, .. }, _)
                    if !footer.writer().contains("keyplyr") =>
                {
                    levels.add(stated.iter().map(String::as_str));
                    if ty.data != DataType::Utf8View
                        || !levels.add_dictionaries(footer, leaf, input)?
                        || levels.len() > stated.len()
                    {
                        ty.class = Class::Plain;
                    }
                }
                (Class::Plain, Some(hint))
                    if ty.data == DataType::Utf8View
                        && levels.add_dictionaries(footer, leaf, input)? =>
                {
                    ty.class = levels.into_class(hint.dict_is_ordered() == Some(true));
                }
                _ => {}
            }
            found.push(FileColumn { column: Column::new(name, ty), vacant, all_missing, is_int96 });
        }
        Ok(Self { columns: found, has_rows: footer.rows > 0 })
    }

    /// Those of a file in another format, whose types are never guesses.
    pub fn of(columns: Vec<Column>, has_rows: bool) -> Self {
        let found =
            |column| FileColumn { column, vacant: !has_rows, all_missing: false, is_int96: false };
        Self { columns: columns.into_iter().map(found).collect(), has_rows }
    }

    fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|found| found.column.name.as_str()).collect()
    }
}

/// Gathers the layouts of a table's files, in order.
#[derive(Default)]
pub struct Unifier {
    /// Each with the files that have it. Most tables have one.
    layouts: Vec<(FileColumns, Vec<usize>)>,
}

impl Unifier {
    pub fn add(&mut self, file: usize, layout: FileColumns) {
        match self.layouts.iter_mut().rev().take(8).find(|(known, _)| *known == layout) {
            Some((_, files)) => files.push(file),
            None => self.layouts.push((layout, vec![file])),
        }
    }

    /// For each column name, the distinct R attributes that files give it, in order.
    pub fn attributes(&self) -> Vec<(String, Vec<Arc<str>>)> {
        let mut all: HashMap<&str, usize> = HashMap::new();
        let mut lists: Vec<(String, Vec<Arc<str>>)> = Vec::new();
        for FileColumn { column, .. } in self.layouts.iter().flat_map(|(layout, _)| &layout.columns)
        {
            let Some(attributes) = &column.ty.attributes else { continue };
            let at = *all.entry(&column.name).or_insert_with(|| {
                lists.push((column.name.clone(), Vec::new()));
                lists.len() - 1
            });
            if !lists[at].1.contains(attributes) {
                lists[at].1.push(attributes.clone());
            }
        }
        lists
    }

    /// The stored columns in order of appearance, then the partitions as text, and how many those
    /// are. Files that `state_partitions` store none of them.
    pub fn finish(
        self,
        files: &mut [FileRef],
        state_partitions: bool,
        run: &Arc<Run>,
    ) -> Result<(Schema, usize)> {
        let (mut names, mut stored) = (ColumnNames::default(), HashMap::new());
        let places = Vec::from_iter(self.layouts.iter().map(|(it, _)| names.add(&it.names())));
        for ((layout, holders), places) in self.layouts.iter().zip(&places) {
            let partitioned = holders.iter().filter(|&&at| !files[at].hive.is_empty());
            stored.extend(partitioned.map(|&at| (at, (files[at].clone(), layout, places))));
        }
        name_partitions(files, &mut names, |file, place, text| {
            let (file, layout, places) = &stored[&file];
            let Some(at) = places.iter().position(|&it| it == place) else { return Ok(false) };
            Ok(state_partitions || !holds_only(file, &layout.columns[at].column, text, run)?)
        })?;
        let files = &*files;
        let spellings = &names.spellings;
        // Matched afresh against all the names, as they will be when the files are read.
        let mut sightings = vec![Vec::new(); spellings.len()];
        let mut lacking = vec![Vec::new(); spellings.len()];
        for (layout, holders) in &self.layouts {
            let mut has = vec![!layout.has_rows; spellings.len()];
            for (found, place) in layout.columns.iter().zip(names.locate(&layout.names())) {
                let place = place.ok_or_else(|| Error::internal("a column has no place"))?;
                sightings[place].push((found, &files[holders[0]]));
                has[place] = true;
            }
            for place in (0..has.len()).filter(|&place| !has[place]) {
                let without =
                    |file: &&usize| partition_of(&files[**file], &spellings[place]).is_none();
                lacking[place].extend(holders.iter().filter(without).take(1).copied());
            }
        }
        report_lacking(spellings, &lacking, files, run);
        let column = |(name, seen): (&String, Vec<_>)| {
            let mut ty = if seen.is_empty() { Type::TEXT } else { unite(name, &seen)? };
            // A folder's name is no level.
            if !seen.is_empty()
                && let Class::Factor { levels, .. } = &ty.class
                && let mut values = files.iter().filter_map(|it| partition_text(it, name))
                && values.any(|value| !levels.iter().any(|level| level == value))
            {
                ty.class = Class::Plain;
            }
            Ok(Column::new(name, ty))
        };
        let partitions = sightings.iter().rev().take_while(|seen| seen.is_empty()).count();
        Ok((spellings.iter().zip(sightings).map(column).collect::<Result<_>>()?, partitions))
    }
}

/// Whether all the file's rows have the value of a folder's `text` in this column.
fn holds_only(file: &FileRef, column: &Column, text: Option<&str>, run: &Arc<Run>) -> Result<bool> {
    let (files, schema) = (vec![file.clone()], vec![column.clone()]);
    let source = ParquetSource { files, schema, ..ParquetSource::default() };
    let value = value_of(text, &column.ty.data);
    source.all(&column.name, run, |stored| match &value {
        Some(value) => Ok(**stored == *repeated(value, stored.len())?),
        None => Ok(stored.is_empty()),
    })
}

fn report_lacking(names: &[String], lacking: &[Vec<usize>], files: &[FileRef], run: &Run) {
    let mut lines =
        vec!["Some files lack columns that others have. Their rows get NA.".to_string()];
    let mut gaps =
        names.iter().zip(lacking).filter_map(|(name, it)| Some((name, it.iter().min()?)));
    for (name, &first) in gaps.by_ref().take(SHOWN) {
        lines.push(format!("`{name}` is first missing from '{}'.", files[first].path.display()));
    }
    match gaps.count() {
        0 => {}
        1 => lines.push("One more column is missing from some files.".into()),
        more => lines.push(format!("{more} more columns are missing from some files.")),
    }
    if lines.len() > 1 {
        run.report.notify(Severity::Message, "missing_columns", lines);
    }
}

/// The one type of a column that these files store.
fn unite(name: &str, seen: &[(&FileColumn, &FileRef)]) -> Result<Type> {
    let unite_all = |keep: &dyn Fn(&FileColumn) -> bool| {
        let mut filled: Vec<_> = seen.iter().filter(|(found, _)| keep(found)).collect();
        if filled.is_empty() {
            filled.extend(seen.iter().find(|(found, _)| found.column.ty.data != DataType::Null));
        }
        unite_filled(name, &filled)
    };
    unite_all(&|found| !found.vacant).or_else(|_| unite_all(&|it| !it.vacant && !it.all_missing))
}

fn unite_filled(name: &str, filled: &[&(&FileColumn, &FileRef)]) -> Result<Type> {
    let lacks_zones = |data: &DataType| without_zones(data) == *data;
    let as_clock = filled.iter().any(|(found, _)| lacks_zones(&found.column.ty.data));
    let type_of = |(found, _): &&(&FileColumn, _)| match &found.column.ty {
        ty if found.is_int96 && as_clock => Type { data: without_zones(&ty.data), ..ty.clone() },
        ty => ty.clone(),
    };
    let types: Vec<_> = filled.iter().map(type_of).collect();
    let Some(first) = types.first() else { return Ok(Type::LOGICAL) };
    let mut united = first.clone();
    for (at, ty) in types.iter().enumerate().skip(1) {
        united = stored_type(&united, ty).ok_or_else(|| {
            let other = types[..at].iter().position(|other| stored_type(other, ty).is_none());
            conflict(name, filled[other.unwrap_or(0)], filled[at])
        })?;
    }
    if let Class::Factor { .. } = united.class
        && types.iter().any(|ty| ty.class != first.class)
    {
        let (mut all, mut all_ordered) = (LevelUnion::default(), true);
        for ty in &types {
            if let Class::Factor { levels, ordered } = &ty.class
                && !all.too_many()
            {
                all.add(levels.iter().map(String::as_str));
                all_ordered &= ordered;
            }
        }
        united.class = if all.too_many() { Class::Plain } else { all.into_class(all_ordered) };
    }
    Ok(united)
}

fn conflict(name: &str, a: &(&FileColumn, &FileRef), b: &(&FileColumn, &FileRef)) -> Error {
    let alike = a.0.column.ty.to_string() == b.0.column.ty.to_string();
    let side = |(found, file): &(&FileColumn, &FileRef)| {
        let (ty, path) = (&found.column.ty, file.path.display());
        match &ty.class {
            Class::Difftime { units } => format!("{ty} ({units}) in '{path}'"),
            _ if alike => format!("{ty} ({}) in '{path}'", ty.data),
            _ => format!("{ty} in '{path}'"),
        }
    };
    Error::new(Kind::Schema, format!("Column `{name}` is {} but {}.", side(a), side(b)))
        .hint("No one type holds the values of both unchanged.")
        .hint("Scan one kind of file by itself, convert the column, and write it again.")
        .file(&b.1.path)
}
