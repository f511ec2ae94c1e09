//! A table of one program's files as plain data: what R keeps, and what is sent to workers.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::charset::Charset;
use super::cursor::{Cursor, Order};
use super::dictionary::{Dictionary, Opening};
use super::labels::{LabelFile, LabelGatherer, Labels};
use super::part::{ColumnPlace, FileReader};
use super::{sas, spss, stata};
use crate::base::{Kind, Result, Run, locked};
use crate::scan::hive::{Declared, partition_value, type_partition};
use crate::scan::parquet::{FileColumns, Unifier};
use crate::scan::signature::Signature;
use crate::scan::{
    ColumnNames, FileRef, Format, OpenTable, ScanRequest, Source, TablePart, find_files,
};
use crate::types::{Column, Schema, position};

/// Dictionaries are read this many at a time, so that they never pile up.
const FILES_AT_ONCE: usize = 16;
const MOST_ROW_BYTES: usize = 64 << 20;
/// What is learnt of a file of this size, such as where its parts start, is kept for the next scan.
const REMEMBERED_BYTES: u64 = 16 << 20;

/// What wrote a file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    Sas,
    Stata,
    Spss,
}

/// What the user has said of some files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatisticalOptions {
    program: Program,
    /// In the place of the one that each file declares.
    #[serde(default)]
    encoding: Option<String>,
    /// Whether the values that SPSS declares missing are kept.
    #[serde(default)]
    user_na: bool,
}

/// Files of SAS, Stata or SPSS that are read as one table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatisticalSource {
    files: Vec<FileRef>,
    schema: Schema,
    options: StatisticalOptions,
    /// The rows in each file, or an estimate.
    file_rows: Vec<u64>,
    /// The rows in them all, if every file says.
    #[serde(default)]
    rows: Option<u64>,
    #[serde(skip)]
    remembered: Remembered,
}

#[derive(Clone, Default)]
struct Remembered(Arc<Mutex<HashMap<PathBuf, Arc<Dictionary>>>>);

impl std::fmt::Debug for Remembered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

/// A cursor at the start of a file, and what its first bytes say it is.
fn recognise(file: &FileRef, kinds: &[Signature], expected: &str) -> Result<(Cursor, Signature)> {
    let mut cursor = Cursor::new(file, Order::Little, 0)?;
    let start = cursor.bytes(file.bytes.min(Signature::BYTES))?.to_vec();
    cursor.at = 0;
    match Signature::of(&start) {
        Some(kind) if kinds.contains(&kind) => Ok((cursor, kind)),
        None if start.is_empty() => Err(cursor.cut_short()),
        _ => Err(Signature::mismatch(&start, &file.path, expected)),
    }
}

impl StatisticalOptions {
    fn dictionary(&self, file: &FileRef, with_labels: bool, run: &Run) -> Result<Dictionary> {
        use Signature as S;
        let (cursor, kind) = match self.program {
            Program::Sas => recognise(file, &[S::Sas, S::SasTransport], "a SAS data set")?,
            Program::Stata => recognise(file, &[S::Stata], "a Stata file")?,
            Program::Spss => recognise(file, &[S::Spss], "an SPSS file")?,
        };
        // Every budget that users can set holds a part, so all of a cluster cut a file alike.
        let most = (run.settings.memory as u64).max(file.bytes / 1000).max(1);
        let part_bytes = (file.bytes / 16).clamp(4 << 20, 32 << 20).min(most);
        let opening = Opening { file, part_bytes, with_labels, run };
        let dictionary = match kind {
            S::Sas => sas::data_set(cursor, &opening),
            S::SasTransport => sas::transport(cursor, &opening),
            S::Stata => stata::dictionary(cursor, &opening),
            _ => spss::dictionary(cursor, &opening),
        }?;
        if dictionary.row_bytes > MOST_ROW_BYTES {
            let reason = format!("its rows are over the limit of {} MiB", MOST_ROW_BYTES >> 20);
            return Err(crate::scan::parquet::refusal(Kind::Limit, &file.path, &reason));
        }
        Ok(dictionary)
    }

    /// The file's encoding, and the names of its variables.
    fn names(&self, dictionary: &Dictionary, path: &Path) -> Result<(Charset, Vec<String>)> {
        let charset = Charset::new(self.encoding.as_deref(), &dictionary.encoding, path)?;
        let names = dictionary.variables.iter().map(|it| charset.text(&it.name, path));
        let (names, mut seen) = (names.collect::<Result<Vec<_>>>()?, HashSet::new());
        if names.iter().any(|name| name.is_empty() || !seen.insert(name)) {
            return Err(crate::scan::parquet::damaged(path, "a variable has no name of its own"));
        }
        Ok((charset, names))
    }
}

impl StatisticalSource {
    /// Reads the dictionaries of the files that `paths` name, and a `catalog` of SAS's labels.
    pub fn discover(
        paths: &[String],
        options: StatisticalOptions,
        catalog: Option<&Path>,
        run: &Arc<Run>,
    ) -> Result<(Self, Labels)> {
        let extensions: &[&str] = match options.program {
            Program::Sas => &["sas7bdat", "xpt"],
            Program::Stata => &["dta"],
            Program::Spss => &["sav", "zsav"],
        };
        let mut files = find_files(paths, extensions, run)?;
        let catalog = catalog.map(|path| {
            let (cursor, _) =
                recognise(&FileRef::of(path)?, &[Signature::SasCatalog], "a catalogue")?;
            let (sets, declared) = sas::catalog(cursor, run)?;
            Result::Ok((sets, Charset::new(options.encoding.as_deref(), &declared, path)?, path))
        });
        let catalog = catalog.transpose()?;
        let catalog =
            catalog.as_ref().map(|(sets, charset, path)| LabelFile { sets, charset, path });
        let (mut unifier, mut labels) = (Unifier::default(), LabelGatherer::default());
        let (mut file_rows, mut rows) = (Vec::new(), Some(0u64));
        for some in files.chunks(FILES_AT_ONCE) {
            let found =
                run.parallel(some.iter().collect(), |_, it| options.dictionary(it, true, run))?;
            for (FileRef { path, bytes, .. }, mut dictionary) in some.iter().zip(found) {
                let (charset, names) = options.names(&dictionary, path)?;
                let names = Vec::from_iter(names.iter().map(String::as_str));
                for variable in dictionary.variables.iter_mut().filter(|_| !options.user_na) {
                    variable.missing = Default::default();
                }
                let own = LabelFile { sets: &dictionary.label_sets, charset: &charset, path };
                labels.add(&names, &dictionary.variables, &own, catalog.as_ref())?;
                let columns = names.iter().zip(&dictionary.variables);
                let columns = columns.map(|(name, it)| Column::new(*name, it.ty())).collect();
                unifier.add(file_rows.len(), FileColumns::of(columns, dictionary.rows != Some(0)));
                file_rows
                    .push(dictionary.rows.unwrap_or(bytes / dictionary.row_bytes.max(1) as u64));
                rows = rows.zip(dictionary.rows).map(|(all, own)| all.saturating_add(own));
            }
        }
        let (mut schema, partitions) = unifier.finish(&mut files, true, run)?;
        for column in schema.iter_mut().rev().take(partitions) {
            column.ty = type_partition(&mut files, &column.name, &Declared::default(), run);
        }
        let labels = labels.finish(&schema);
        Ok((
            Self { files, schema, options, file_rows, rows, remembered: Remembered::default() },
            labels,
        ))
    }

    /// Prepares to read these `columns` of the schema from a file.
    fn reader(&self, file: &FileRef, columns: &[usize], run: &Arc<Run>) -> Result<FileReader> {
        let known = locked(&self.remembered.0).get(&file.path).cloned();
        let dictionary = match known {
            Some(dictionary) => dictionary,
            None => Arc::new(self.options.dictionary(file, false, run)?),
        };
        if file.bytes >= REMEMBERED_BYTES {
            locked(&self.remembered.0).insert(file.path.clone(), dictionary.clone());
        }
        let (charset, names) = self.options.names(&dictionary, &file.path)?;
        let places = ColumnNames::new(self.schema.iter().map(|column| column.name.as_str()))
            .locate(&Vec::from_iter(names.iter().map(String::as_str)));
        let stored = HashMap::<_, _>::from_iter(places.into_iter().zip(&dictionary.variables));
        let column = |&at: &usize| {
            let place = match stored.get(&Some(at)) {
                None => ColumnPlace::Constant(partition_value(file, &self.schema[at])?),
                Some(&variable) => {
                    let mut variable = Box::new(variable.clone());
                    if self.options.user_na {
                        variable.missing = Default::default();
                    }
                    ColumnPlace::Stored(variable)
                }
            };
            Ok((self.schema[at].name.clone(), place))
        };
        Ok(FileReader {
            path: file.path.clone(),
            columns: columns.iter().map(column).collect::<Result<_>>()?,
            charset,
            order: dictionary.order,
            row_bytes: dictionary.row_bytes,
            body: dictionary.body.clone(),
            run: run.clone(),
        })
    }
}

impl Format for StatisticalSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn files(&self) -> &[FileRef] {
        &self.files
    }

    fn rows(&self) -> u64 {
        self.file_rows.iter().fold(0, |all, rows| all.saturating_add(*rows))
    }

    fn scan(&self, request: &ScanRequest, run: &Arc<Run>) -> Result<OpenTable> {
        let columns = request.columns.iter().map(|name| position(&self.schema, name));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let open = |_, file| self.reader(file, &columns, run).map(Arc::new);
        let mut parts = Vec::new();
        for (reader, rows) in
            run.parallel(self.files.iter().collect(), open)?.iter().zip(&self.file_rows)
        {
            let count = reader.body.parts();
            for part in 0..count {
                let reader = reader.clone();
                let open = Box::new(move || reader.clone().stream(part));
                parts.push(TablePart { rows: (*rows as usize + part) / count, open });
            }
        }
        Ok(OpenTable::Sequential(parts.into()))
    }

    fn only(&self, files: &[usize]) -> Result<Source> {
        let file_rows = Vec::from_iter(files.iter().map(|&at| self.file_rows[at]));
        Ok(Source::Statistical(Arc::new(Self {
            files: files.iter().map(|&at| self.files[at].clone()).collect(),
            schema: self.schema.clone(),
            options: self.options.clone(),
            rows: self.rows.map(|_| file_rows.iter().sum()),
            file_rows,
            remembered: self.remembered.clone(),
        })))
    }

    fn reading(&self, file: usize) -> serde_json::Value {
        serde_json::json!({ "hive": self.files[file].hive, "options": self.options })
    }

    fn is_empty_file(&self, file: usize) -> bool {
        self.rows.is_some() && self.file_rows[file] == 0
    }
}
