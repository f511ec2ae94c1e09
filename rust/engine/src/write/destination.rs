//! Where output goes, and the commit that makes staged files the output.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::durable::{sync_file, sync_folder};
use super::faults::{SystemCall, attempt};
use super::file::write_error;
use super::layout::Layout;
use super::replaceable::{OutputShape, check_overlap, check_replaceable, exists, resolve};
use super::stitch::stitch;
use super::swap::{place, recover, rename, replace};
use super::write_empty;
use crate::base::{Error, PrivateDir, Result, Run, copy_access, pass_on_access};

const STAGING_PREFIX: &str = ".keyplyr-staging-";

/// Output that is not there yet. Dropping it discards whatever was staged.
#[derive(Debug)]
pub struct Destination {
    /// As the caller wrote it, for messages and results.
    given: PathBuf,
    /// With links followed, so that output replaces what a link points to.
    path: PathBuf,
    shape: OutputShape,
    overwrite: bool,
    staging: PrivateDir,
}

impl Destination {
    /// As [`Self::prepare_as`], for parquet: one file if the path ends in `.parquet`, and else a
    /// folder of parts.
    pub fn prepare(path: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<Self> {
        let is_file = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("parquet"));
        let shape = if is_file { OutputShape::ParquetFile } else { OutputShape::Parts };
        Self::prepare_as(shape, path, overwrite, inputs)
    }

    /// Checks that `path` may be written without harm to `inputs` or to other files, and makes
    /// the staging folder beside it.
    pub fn prepare_as(
        shape: OutputShape,
        path: &Path,
        overwrite: bool,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let given = path.to_owned();
        let (parent, path) = resolve(path)?;
        recover(&path);
        if path.exists() {
            check_overlap(&given, &path, inputs)?;
        }
        check_replaceable(&given, &path, shape, overwrite)?;
        let staging = PrivateDir::create(&parent, STAGING_PREFIX)
            .map_err(|error| error.hint("Choose a folder that you may write to."))?;
        Ok(Self { given, path, shape, overwrite, staging })
    }

    /// What is being written.
    pub fn shape(&self) -> OutputShape {
        self.shape
    }

    /// The folder that parts write their files in.
    pub fn staging(&self) -> &Path {
        self.staging.path()
    }

    /// Makes parquet `files`, which are in row order, the output. Returns the output's files.
    pub fn commit(
        self,
        mut files: Vec<PathBuf>,
        layout: &Layout,
        run: &Run,
    ) -> Result<Vec<PathBuf>> {
        self.commit_with(run, |ready| {
            if files.is_empty() {
                files.push(self.staging().join(".empty"));
                write_empty(layout, &files[0])?;
            }
            if self.shape != OutputShape::ParquetFile {
                self.create_folder(ready)?;
                let moves = numbered(ready, files);
                let name = |to: &Path| self.given.join(to.file_name().unwrap_or_default());
                let outputs = moves.iter().map(|(_, to)| name(to)).collect();
                self.gather(moves, vec![ready.into()], run)?;
                return Ok(outputs);
            }
            match &files[..] {
                [only] => rename(only, ready).map_err(|cause| self.error(&cause))?,
                _ => stitch(&files, ready, layout, run)?,
            }
            sync_file(ready).map(|()| vec![self.given.clone()])
        })
    }

    /// Makes the output of what `build` leaves, whole and durable, at the path that it is given.
    pub(super) fn commit_with<T>(
        &self,
        run: &Run,
        build: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let ready = self.staging().join(".ready");
        let built = build(&ready).map_err(|error| self.claim(error))?;
        run.check()?;
        self.publish(&ready, run).map(|()| built)
    }

    /// Makes an error about a staged file name the output, which is all that the user knows of.
    pub fn claim(&self, mut error: Error) -> Error {
        let is_staged = |file: &mut String| Path::new(file).starts_with(self.staging());
        let Some(staged) = error.file.take_if(is_staged) else { return error };
        error.message = error.message.replace(&staged, &self.given.display().to_string());
        error.file(&self.given)
    }

    /// Makes a staged folder, whose name no error may show: it may hold a value.
    pub(super) fn create_folder(&self, folder: &Path) -> Result<()> {
        attempt(SystemCall::CreateFolder, || fs::create_dir(folder)).map_err(|cause| {
            match cause.kind() {
                ErrorKind::AlreadyExists => {
                    Error::io("write to", &self.given, "its drive takes two folders' names for one")
                        .hint("Values of `partition_by` may differ only in case: try `tolower()`.")
                }
                _ => self.error(&cause),
            }
        })
    }

    /// Moves staged files into `folders`, and makes them all durable.
    pub(super) fn gather(
        &self,
        moves: Vec<(PathBuf, PathBuf)>,
        folders: Vec<PathBuf>,
        run: &Run,
    ) -> Result<()> {
        run.parallel(moves, |_, (from, to)| {
            sync_file(&from)?;
            rename(&from, &to).map_err(|cause| self.error(&cause))
        })?;
        run.parallel(folders, |_, folder| sync_folder(&folder)).map(drop)
    }

    fn publish(&self, ready: &Path, run: &Run) -> Result<()> {
        // The run may have taken hours.
        check_replaceable(&self.given, &self.path, self.shape, self.overwrite)?;
        // A drive that is failing should say so while the earlier output is still there.
        let parent = self.path.parent().unwrap_or(&self.path);
        sync_folder(parent)?;
        let moved = match fs::metadata(&self.path) {
            Ok(earlier) if self.overwrite || earlier.is_dir() => {
                self.keep_access(ready, run)?;
                match self.overwrite {
                    true => replace(ready, &self.path),
                    // The folder was empty just now. If another writer has filled it, this fails.
                    false => fs::remove_dir(&self.path).and_then(|()| place(ready, &self.path)),
                }
            }
            _ => place(ready, &self.path),
        };
        moved.map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => exists(&self.given),
            _ => self.error(&cause),
        })?;
        sync_folder(parent).map_err(|error| {
            error.hint("The new output is in place, but may not survive a crash or a power cut.")
        })
    }

    /// Output that was kept from other users, or opened to them, stays so, at every depth.
    fn keep_access(&self, ready: &Path, run: &Run) -> Result<()> {
        let copy =
            |from: &Path, to: &Path| attempt(SystemCall::CopyAccess, || copy_access(from, to));
        let (earlier, new) = (Contents::of(&self.path), Contents::of(ready));
        // A file that follows a file has been seen to among the files.
        let is_folder = self.path.is_dir() || ready.is_dir();
        let whole = (vec![self.path.clone()], Vec::from_iter(is_folder.then(|| ready.into())));
        for (earlier, new) in [(earlier.files, new.files), (earlier.folders, new.folders), whole] {
            pass_on_access(&earlier, &new, copy, &self.given, run)?;
        }
        Ok(())
    }

    fn error(&self, cause: &io::Error) -> Error {
        write_error(&self.given, cause)
    }
}

/// The parquet files of some output, and the folders within it.
#[derive(Default)]
struct Contents {
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

impl Contents {
    fn of(output: &Path) -> Self {
        let (mut found, mut unlisted) = (Self::default(), vec![output.to_owned()]);
        while let Some(path) = unlisted.pop() {
            if let Ok(entries) = fs::read_dir(&path) {
                unlisted.extend(entries.flatten().map(|entry| entry.path()));
                found.folders.extend(Some(path).filter(|path| path != output));
            } else if path == output || path.extension().is_some_and(|end| end == "parquet") {
                found.files.push(path);
            }
        }
        found
    }
}

/// Each file, and its path as a part in `folder`.
pub(super) fn numbered(folder: &Path, files: Vec<PathBuf>) -> Vec<(PathBuf, PathBuf)> {
    // Other readers sort names as text, so all numbers have as many digits.
    let width = files.len().saturating_sub(1).to_string().len();
    let name = |(at, file)| (file, folder.join(format!("part-{at:0width$}.parquet")));
    files.into_iter().enumerate().map(name).collect()
}
