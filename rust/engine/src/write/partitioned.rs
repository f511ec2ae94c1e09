//! The sink that writes a Hive folder for each value of some columns.
//!
//! Each thread writes the first values that it meets straight to their files, as many as its share
//! of memory allows. It sorts the rows of the rest, and writes one value at a time. Either way a
//! folder's rows are in the order of the table.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Int32Array, UInt32Array};
use arrow_schema::DataType;
use percent_encoding::percent_decode_str;

use super::destination::numbered;
use super::layout::Layout;
use super::part::{PartWriter, each_part, thread_share};
use super::spelling::{can_spell, spell};
use super::{Destination, SortedBy, WriteOptions};
use crate::base::{Batch, Error, Kind, Part, Result, Run, Stream};
use crate::key::{KeyIndex, Keys, SortKey};
use crate::order::Sorter;
use crate::store::Store;
use crate::types::{Column, PARTITIONS_KEY, Schema, position};

const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
const MOST_FOLDERS: usize = 100_000;
/// What most file systems allow in one name.
const MOST_NAME_BYTES: usize = 255;
/// For all the threads together: macOS lets a process open 256.
const MOST_OPEN_FILES: usize = 128;
/// The least memory that is worth an open file, and then for each of its columns.
const LEAST_SHARE: (usize, usize) = (1 << 20, 64 << 10);

/// Folders' paths within the output, each with its staged files in row order.
pub type StagedFolders = Vec<(String, Vec<PathBuf>)>;

/// Writes a table as Hive folders of parquet.
pub struct PartitionedSink<'a> {
    schema: &'a Schema,
    /// The positions of the columns that folders hold, and of those that files do.
    by: Vec<usize>,
    stored: Vec<usize>,
    layout: Layout,
    run: &'a Arc<Run>,
}

impl<'a> PartitionedSink<'a> {
    /// Fails if the columns `by` can't name folders, or leave nothing for the files.
    pub fn new(
        schema: &'a Schema,
        by: &[String],
        sorted: &[SortedBy],
        options: &WriteOptions,
        run: &'a Arc<Run>,
    ) -> Result<Self> {
        let by = by.iter().map(|name| position(schema, name)).collect::<Result<Vec<_>>>()?;
        let stored = Vec::from_iter((0..schema.len()).filter(|at| !by.contains(at)));
        if stored.is_empty() {
            return Err(Error::new(Kind::Argument, "`partition_by` must leave a column to store."));
        }
        let (keys, columns) = (columns_at(schema, &by), columns_at(schema, &stored));
        let is_unfit = |it: &&Column| !can_spell(it) || matches!(it.ty.data, DataType::Duration(_));
        if let Some(Column { name, ty }) = keys.iter().find(is_unfit) {
            let message = format!("Can't name folders by column `{name}`, which is {ty}.");
            return Err(Error::new(Kind::Type, message).hint("Make a column of text to use."));
        }
        keys.iter().try_for_each(|key| check_name(&key.name, schema))?;
        // Within a folder its own columns are constant, so the rest of the order holds.
        let sorted = sorted.iter().filter_map(|by| {
            Some(SortedBy { column: stored.iter().position(|&at| at == by.column)?, ..*by })
        });
        let mut options = options.clone();
        let types = serde_json::to_string(&keys).map_err(Error::internal)?;
        options.metadata.insert(PARTITIONS_KEY.into(), types);
        let layout = Layout::new(&columns, &Vec::from_iter(sorted), &options)?;
        Ok(Self { schema, by, stored, layout, run })
    }

    /// Writes the parts to files in a new folder within `parent`.
    pub fn write(&self, parts: Vec<Part>, parent: &Path) -> Result<StagedFolders> {
        let write = |at: usize, rows: Stream, folder: &Path| self.write_part(at, rows, folder);
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for (name, files) in each_part(parts, parent, self.run, write)?.into_iter().flatten() {
            folders.entry(name).or_default().extend(files);
        }
        check_count(folders.len())?;
        Ok(folders.into_iter().collect())
    }

    /// Makes the output. With no rows it is one file that has every column.
    pub fn commit(&self, staged: StagedFolders, destination: Destination) -> Result<()> {
        if staged.is_empty() {
            let mut options = self.layout.options.clone();
            options.metadata.remove(PARTITIONS_KEY);
            let columns = columns_at(self.schema, &[&self.stored[..], &self.by].concat());
            let layout = Layout::new(&columns, &[], &options)?;
            return destination.commit(Vec::new(), &layout, self.run).map(drop);
        }
        destination.commit_with(self.run, |ready| {
            let (mut folders, mut moves) = (BTreeSet::from([ready.to_owned()]), Vec::new());
            for (names, files) in staged {
                let mut folder = ready.to_owned();
                for name in names.split('/') {
                    folder.push(name);
                    folders.insert(folder.clone());
                }
                moves.extend(numbered(&folder, files));
            }
            // A folder sorts before those within it.
            for folder in &folders {
                self.run.check()?;
                destination.create_folder(folder)?;
            }
            destination.gather(moves, Vec::from_iter(folders), self.run)
        })
    }

    fn write_part(&self, part: usize, rows: Stream, folder: &Path) -> Result<StagedFolders> {
        let (run, width, share) = (self.run, self.stored.len(), thread_share(self.run));
        let most_open = (share / LEAST_SHARE.0.max(width * LEAST_SHARE.1))
            .min(MOST_OPEN_FILES / run.settings.threads)
            .max(1);
        let writer = |at: usize| PartWriter::new(&self.layout, folder, format!("{part}-{at}"), run);
        let (mut index, mut names, mut open) = (KeyIndex::default(), Vec::new(), Vec::new());
        let mut later = Sorter::new(vec![SortKey::group(width)], Store::new(run));
        for batch in rows {
            let batch = batch?;
            let keys = batch.select(&self.by);
            let (numbers, new) = index.insert(&Keys::of_groups(&keys.columns, keys.rows)?);
            check_count(index.count())?;
            names.extend(self.folder_names(&keys.take(&UInt32Array::from(new))?)?);
            let count = names.len().min(most_open);
            if open.len() < count {
                open.extend((open.len()..count).map(writer));
                open.iter_mut().try_for_each(|writer| writer.shrink_to(share / count))?;
            }
            let mut shares = vec![Vec::new(); count + 1];
            for (row, &number) in numbers.iter().enumerate() {
                shares[count.min(number as usize)].push(row as u32);
            }
            let stored = batch.select(&self.stored);
            for (at, rows) in shares.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
                let rows = UInt32Array::from(rows);
                let mut some =
                    if rows.len() == stored.rows { stored.clone() } else { stored.take(&rows)? };
                if let Some(writer) = open.get_mut(at) {
                    writer.push(some)?;
                } else {
                    let numbers = rows.values().iter().map(|&row| numbers[row as usize] as i32);
                    some.columns.push(Arc::new(Int32Array::from_iter_values(numbers)));
                    later.push(some)?;
                }
            }
        }
        let mut files = open.into_iter().map(PartWriter::finish).collect::<Result<Vec<_>>>()?;
        if files.len() < names.len() {
            let mut current = writer(files.len());
            for batch in later.into_stream()? {
                let (mut batch, mut start) = (batch?, 0);
                let numbers = batch.columns.remove(width);
                for same in numbers.as_primitive::<Int32Type>().values().chunk_by(i32::eq) {
                    // Every number has rows, so they come with no gap.
                    if same[0] as usize > files.len() {
                        let next = writer(same[0] as usize);
                        files.push(std::mem::replace(&mut current, next).finish()?);
                    }
                    current.push(batch.slice(start..start + same.len()))?;
                    start += same.len();
                }
            }
            files.push(current.finish()?);
        }
        Ok(names.into_iter().zip(files).collect())
    }

    /// The path within the output for each row of keys.
    fn folder_names(&self, keys: &Batch) -> Result<Vec<String>> {
        let mut paths = vec![String::new(); keys.rows];
        for (array, &at) in keys.columns.iter().zip(&self.by) {
            let (column, mut names) = (&self.schema[at], Vec::new());
            spell(array, column, |value| names.push(folder_name(column, value)))?;
            if names.iter().any(|name| name.ends_with('=')) {
                let name = &column.name;
                let message = format!("`{name}` has empty text, which can't name a folder.");
                return Err(Error::new(Kind::Value, message)
                    .hint("Spark would refuse the whole output.")
                    .hint("Give those rows another value, or make it missing with `na_if()`."));
            }
            if names.iter().any(|name| name.len() > MOST_NAME_BYTES) {
                let message = format!("A value of `{}` is too long to name a folder.", column.name);
                let hint = format!("A name may take {MOST_NAME_BYTES} bytes once it is escaped.");
                return Err(Error::new(Kind::Limit, message).hint(hint));
            }
            for (path, name) in paths.iter_mut().zip(&names) {
                path.extend([if path.is_empty() { "" } else { "/" }, name]);
            }
        }
        Ok(paths)
    }
}

fn columns_at(schema: &Schema, positions: &[usize]) -> Schema {
    positions.iter().map(|&at| schema[at].clone()).collect()
}

fn check_count(folders: usize) -> Result<()> {
    if folders <= MOST_FOLDERS {
        return Ok(());
    }
    Err(Error::new(Kind::Limit, format!("`partition_by` makes over {MOST_FOLDERS} folders."))
        .hint("Use a coarser column. To find rows by a fine key, use `cluster_parquet()`."))
}

/// DuckDB and Polars undo no escape in a column's name, and arrow and Spark undo all. So a name
/// is written as it is, and must need none.
fn check_name(name: &str, schema: &Schema) -> Result<()> {
    let marks = if cfg!(windows) { r#"/\=?:*"<>|"# } else { r"/\=?:" };
    let is_twin = |it: &&Column| it.name != name && it.name.to_lowercase() == name.to_lowercase();
    let why = if let Some(twin) = schema.iter().find(is_twin) {
        format!("Other readers would take it for `{}`, which differs only in case.", twin.name)
    } else if name.starts_with(['.', '_']) {
        "Readers skip a folder whose name starts with `.` or `_`.".into()
    } else if name.contains(|letter: char| letter.is_ascii_control() || marks.contains(letter))
        || percent_decode_str(name).ne(name.bytes())
    {
        format!(
            "The name may have no control character, no escape such as `%20`, and none of `{marks}`."
        )
    } else {
        return Ok(());
    };
    Err(Error::new(Kind::Argument, format!("Can't name folders by column `{name}`."))
        .hint(why)
        .hint("Give it another name with `rename()`."))
}

fn folder_name(column: &Column, value: Option<&str>) -> String {
    let name = &column.name;
    let Some(value) = value else { return format!("{name}={DEFAULT_PARTITION}") };
    let value = match (&column.ty.data, value) {
        (DataType::Boolean, _) => &value.to_lowercase(),
        (DataType::Float32 | DataType::Float64, "-0.0" | "-0") => "0",
        (DataType::Float32 | DataType::Float64, _) => value.strip_suffix(".0").unwrap_or(value),
        _ => value,
    };
    // DuckDB takes `null` for a missing value too.
    let looks_missing = value == DEFAULT_PARTITION || value.eq_ignore_ascii_case("null");
    format!("{name}={}", escape(value, looks_missing))
}

/// ASCII is escaped as in a URL, which is arrow's way. Other letters are left as they are, which
/// is Spark's: it would read each byte of their escapes as a letter.
fn escape(text: &str, first_too: bool) -> String {
    let mut escaped = String::new();
    for (at, letter) in text.char_indices() {
        // Windows drops a dot at the end of a name.
        let is_plain = letter.is_ascii_alphanumeric()
            || !letter.is_ascii()
            || "-_~".contains(letter)
            || letter == '.' && at + 1 < text.len();
        if is_plain && !(first_too && at == 0) {
            escaped.push(letter);
        } else {
            let _ = write!(escaped, "%{:02X}", letter as u8);
        }
    }
    escaped
}
