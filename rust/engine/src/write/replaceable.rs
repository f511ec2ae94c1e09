//! What output may take the place of, and which paths are the same place.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::faults::{SystemCall, attempt};
use super::file::write_error;
use crate::base::{Error, Kind, Result, TABLE_RECORDS};

/// What writers and file managers leave beside the parts.
const SIDE_FILES: [&str; 6] =
    ["_SUCCESS", "_metadata", "_common_metadata", ".DS_Store", "Thumbs.db", "desktop.ini"];

/// What is being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputShape {
    /// One parquet file.
    ParquetFile,
    /// A folder of parquet parts.
    Parts,
    /// Folders called `name=value`, with parquet parts in the deepest.
    Partitions,
    /// One file of delimited text.
    TextFile,
}

/// The real parent folder and the real path, which need not exist.
pub fn resolve(given: &Path) -> Result<(PathBuf, PathBuf)> {
    let path = real_path(given).or_else(|_| std::path::absolute(given));
    let path = path.map_err(|cause| write_error(given, &cause))?;
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(Error::io("write to", given, "it names no file or folder"));
    };
    let parent = real_path(parent).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::io("write to", given, "its folder doesn't exist")
            .hint("Check the path, or make the folder with `dir.create()`."),
        _ => write_error(given, &cause),
    })?;
    let path = parent.join(name);
    Ok((parent, path))
}

/// The path of something that exists, with links followed. Some mapped drives can't give that.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    attempt(SystemCall::Canonicalize, || fs::canonicalize(path))
        .or_else(|_| fs::metadata(path).and_then(|_| std::path::absolute(path)))
}

/// Replacing an input, or a folder on the way to one, would change the table that is being read.
pub fn check_overlap(given: &Path, path: &Path, inputs: &[PathBuf]) -> Result<()> {
    // A path that couldn't be made real keeps the case that the user gave it.
    let folded = |path: &Path| match cfg!(windows) {
        true => PathBuf::from(path.to_string_lossy().to_lowercase()),
        false => path.into(),
    };
    let (path, mut seen) = (folded(path), HashSet::new());
    for input in inputs {
        let mut steps = input.ancestors().take_while(|step| seen.insert(*step));
        if steps.any(|step| real_path(step).is_ok_and(|real| folded(&real).starts_with(&path))) {
            let (given, shown) = (given.display(), input.display());
            let message = format!("Can't write to '{given}': the output overlaps the input.");
            return Err(Error::new(Kind::Argument, message)
                .hint(format!("The query reads '{shown}'."))
                .hint("Write to another path, and rename it afterwards.")
                .file(input));
        }
    }
    Ok(())
}

pub fn check_replaceable(
    given: &Path,
    path: &Path,
    shape: OutputShape,
    overwrite: bool,
) -> Result<()> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    let refuse = |reason: String| {
        let message = format!("Can't replace '{}': {reason}.", given.display());
        let hint = "Write to another path, or remove it yourself.";
        Err(Error::new(Kind::Exists, message).hint(hint).file(given))
    };
    if path.ancestors().take(2).any(|folder| folder.join(TABLE_RECORDS).is_dir()) {
        let message =
            format!("Can't replace '{}': it belongs to a clustered table.", given.display());
        let hint = "Use `append_parquet()` and `delete_rows()`, or write to another path.";
        return Err(Error::new(Kind::Exists, message).hint(hint).file(given));
    }
    if shape == OutputShape::TextFile {
        if !found.is_file() {
            return refuse("it is not a file".into());
        }
    } else if found.is_dir() {
        let fail = |cause| Error::io("read", given, cause);
        if fs::read_dir(path).map_err(fail)?.next().is_none() {
            return Ok(());
        }
        if let Some(name) = first_foreign(path, shape).map_err(fail)? {
            return refuse(format!("it holds '{name}', which is not a parquet part"));
        }
    } else if !found.is_file() || shape != OutputShape::ParquetFile {
        return refuse("it is not a parquet file or a folder of parts".into());
    }
    if overwrite { Ok(()) } else { Err(exists(given)) }
}

/// The name of something in the folder that output of this shape wouldn't have.
fn first_foreign(folder: &Path, shape: OutputShape) -> io::Result<Option<String>> {
    for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
        let foreign = match name.split_once('=').filter(|_| kind.is_dir()) {
            Some(_) if shape == OutputShape::Partitions => first_foreign(&entry.path(), shape)?,
            Some((column, _)) => Some(format!("{column}=...")),
            None => (!kind.is_file() || !is_part_or_side_file(&name)).then_some(name),
        };
        if foreign.is_some() {
            return Ok(foreign);
        }
    }
    Ok(None)
}

fn is_part_or_side_file(name: &str) -> bool {
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    name.trim_start_matches("._").starts_with("part-") && name.ends_with(".parquet")
        || SIDE_FILES.contains(&name)
}

pub fn exists(given: &Path) -> Error {
    Error::new(Kind::Exists, format!("'{}' already exists.", given.display()))
        .hint("Use `overwrite = TRUE` to replace it.")
        .file(given)
}
