//! From the paths that a user names (files, folders and globs) to a list of files.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;
use percent_encoding::percent_decode_str;

use super::managed::ManagedFolders;
use super::repeated::drop_repeated;
use super::{FileRef, Partition, natural_order, real_path};
use crate::base::{Error, Kind, Result, Run};

const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files that `paths` name, each once, in natural order. It is an error if a path gives none.
///
/// A file that is named is taken whatever it is called. A folder, at any depth, and a glob that
/// ends in `*` give the files with one of `extensions` (no leading dot), less side files. A name
/// that exists is never read as a pattern. Hive partitions are the `name=value` folders below the
/// deepest folder that holds all of `paths`.
pub fn find_files(paths: &[String], extensions: &[&str], run: &Run) -> Result<Vec<FileRef>> {
    let kind = extensions.first().map_or("data".into(), |first| format!(".{first}"));
    find_files_where(paths, &kind, &|path| has_extension(path, extensions), run)
}

/// As [`find_files`], with any test of which files in a folder are data. Messages call them `kind`.
pub fn find_files_where(
    paths: &[String],
    kind: &str,
    is_data: &dyn Fn(&Path) -> bool,
    run: &Run,
) -> Result<Vec<FileRef>> {
    if paths.is_empty() || paths.iter().any(String::is_empty) {
        return Err(Error::new(Kind::Argument, "`path` must name a file, a folder or a glob."));
    }
    let (found, inside, managed) = <_>::default();
    let mut search = FileSearch { is_data, run, found, inside, managed };
    let mut roots = BTreeSet::new();
    for path in paths {
        let before = search.found.len();
        roots.insert(search.path(Path::new(path))?);
        if search.found.len() == before {
            return Err(Error::new(Kind::Io, format!("Found no {kind} files in '{path}'."))
                .hint("Files and folders whose names start with `.` or `_` are skipped.")
                .hint("A file with another extension is read if you name it.")
                .hint("`scan_parquet()` reads parquet, and `scan_csv()` delimited text.")
                .file(Path::new(path)));
        }
    }
    let mut files = search.found;
    files.sort_by(|a, b| natural_order(&a.path, &b.path));
    let depth = shared_depth(&roots);
    for file in &mut files {
        let folders = file.path.parent().into_iter().flatten().skip(depth);
        file.hive = folders.filter_map(partition).collect();
    }
    drop_repeated(&mut files, run);
    search.managed.check(&files, &roots, run)?;
    Ok(files)
}

/// Those of `paths` that are folders or globs, and so may give other files another time.
pub fn searches_among(paths: &[String]) -> Vec<PathBuf> {
    let paths = paths.iter().filter_map(|path| direct(Path::new(path)).ok());
    paths.filter(|path| !path.is_file() && path.to_str().is_some()).collect()
}

/// Whether the folder or glob `search` would give `file`, which need not exist yet.
pub fn would_find(search: &Path, file: &Path) -> bool {
    fn leads_to(names: &[Component], way: &[Component]) -> bool {
        let is_open = |step: &Component| !is_side(Path::new(step));
        let Some((name, rest)) = names.split_first() else { return way.iter().all(is_open) };
        let Some((step, onward)) = way.split_first() else { return false };
        let text = folded(name.as_os_str());
        if text == "**" && !rest.is_empty() {
            return leads_to(rest, way) || is_open(step) && leads_to(names, onward);
        }
        let fits = Pattern::new(&text).is_ok_and(|it| it.matches(&folded(step.as_os_str())));
        (name == step || fits && (text.starts_with(['.', '_']) || is_open(step)))
            && leads_to(rest, onward)
    }
    let ((root, names), (folder, rest)) = (split_at_folder(search), split_at_folder(file));
    let real = |folder: &Path| real_path(folder).unwrap_or_else(|| folder.into());
    // A link within the root is followed, and so is one that leads into it.
    [(root.into(), folder.into()), (real(root), real(folder))].iter().any(|(root, folder)| {
        folder.strip_prefix(root).is_ok_and(|within| {
            leads_to(&names, &Vec::from_iter(within.components().chain(rest.iter().copied())))
        })
    })
}

/// The deepest folder of `path` that exists, and the names after it.
fn split_at_folder(path: &Path) -> (&Path, Vec<Component<'_>>) {
    let root = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    (root, path.components().skip(root.components().count()).collect())
}

/// How many components all of `roots` start with.
pub(super) fn shared_depth(roots: &BTreeSet<PathBuf>) -> usize {
    let shared = |root: &PathBuf| {
        let is_same = |(a, b): &(&OsStr, &OsStr)| folded(a) == folded(b);
        roots.first().into_iter().flatten().zip(root).take_while(is_same).count()
    };
    roots.iter().map(shared).min().unwrap_or(0)
}

/// One spelling of a component. Windows ignores case, and has several prefixes for each drive.
fn folded(name: &OsStr) -> Cow<'_, str> {
    let name = name.to_string_lossy();
    if !cfg!(windows) {
        return name;
    }
    // Windows too goes by capitals, of which a letter has one: Greek has two small sigmas.
    let capital = |letter: char| match letter.to_uppercase() {
        mut capitals if capitals.len() == 1 => capitals.next().unwrap_or(letter),
        _ => letter,
    };
    let name: String = name.chars().map(capital).collect();
    let prefixes = [r"\\?\UNC\", r"\\?\", r"\\.\", r"\\"];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name).to_owned().into()
}

/// Whether the file's name ends in a dot and one of `extensions`, in either case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    extensions.iter().any(|end| name.strip_suffix(end).is_some_and(|stem| stem.ends_with('.')))
}

fn partition(folder: &OsStr) -> Option<Partition> {
    let unescape = |text| percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text));
    let (name, value) = folder.to_str()?.split_once('=').filter(|(name, _)| !name.is_empty())?;
    let value = (value != DEFAULT_PARTITION).then(|| unescape(value).into_owned());
    Some(Partition { name: unescape(name).into_owned(), value })
}

/// Markers, checksums, staging folders and editors' locks. `_year=2020` is a partition.
fn is_side(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || name.starts_with("~$")
        || name.starts_with('_') && !(name.contains('=') && path.is_dir())
}

/// The absolute path with no `..`, which would put a file in folders that it has left.
fn direct(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let resolved = path.ancestors().find(|part| part.ends_with("..")).and_then(|last| {
        let mut real = real_path(last)?;
        real.extend(path.strip_prefix(last).ok()?);
        Some(real)
    });
    Ok(resolved.unwrap_or(path))
}

struct FileSearch<'a> {
    is_data: &'a dyn Fn(&Path) -> bool,
    run: &'a Run,
    found: Vec<FileRef>,
    /// The real paths of the folders being walked, so that a link back to one is not followed.
    inside: Vec<PathBuf>,
    managed: ManagedFolders,
}

impl FileSearch<'_> {
    /// Adds what `named` names, and returns the deepest folder that it names outright.
    fn path(&mut self, named: &Path) -> Result<PathBuf> {
        let path = direct(named).map_err(|cause| Error::io("read", named, cause))?;
        let missing = match fs::metadata(&path) {
            Ok(found) if found.is_dir() => return self.folder(&path).map(|()| path),
            Ok(_) => {
                let file = FileRef::of(&path)?;
                self.managed.chosen.insert(file.path.clone());
                self.found.push(file);
                return Ok(path.parent().unwrap_or(&path).into());
            }
            Err(cause) => cause,
        };
        let (root, rest) = split_at_folder(&path);
        // The `?` of a Windows prefix is no wildcard.
        let is_pattern = |name: &OsStr| name.to_string_lossy().contains(['*', '?', '[']);
        if !rest.iter().any(|name| matches!(name, Component::Normal(name) if is_pattern(name))) {
            return Err(match missing.kind() {
                std::io::ErrorKind::NotFound => Error::io("read", named, "it doesn't exist"),
                _ => Error::io("read", named, missing),
            });
        }
        self.glob(root, &rest)?;
        Ok(root.into())
    }

    fn folder(&mut self, folder: &Path) -> Result<()> {
        self.each_entry(folder, |search, entry| match is_side(entry) {
            true => Ok(()),
            false => search.entry(entry, false),
        })
    }

    fn entry(&mut self, path: &Path, any_extension: bool) -> Result<()> {
        if path.is_dir() {
            return self.folder(path);
        }
        if any_extension || (self.is_data)(path) {
            self.found.push(FileRef::of(path)?);
        }
        Ok(())
    }

    fn glob(&mut self, folder: &Path, names: &[Component]) -> Result<()> {
        let Some((name, rest)) = names.split_first() else { return self.folder(folder) };
        let text = name.as_os_str().to_string_lossy();
        let follow = |search: &mut Self, path: &Path| match rest {
            [] => search.entry(path, !text.ends_with('*')),
            _ if path.is_dir() => search.glob(path, rest),
            _ => Ok(()),
        };
        if folder.join(name).exists() {
            return follow(self, &folder.join(name));
        }
        if text == "**" && !rest.is_empty() {
            // A last `*` takes in whole folders, so there is no need to descend as well.
            self.glob(folder, rest)?;
            if rest == [Component::Normal("*".as_ref())] {
                return Ok(());
            }
            return self.each_entry(folder, |search, entry| match entry.is_dir() {
                true if !is_side(entry) => search.glob(entry, names),
                _ => Ok(()),
            });
        }
        // What is no pattern, such as a lone `[`, is a name that doesn't exist.
        let Ok(pattern) = Pattern::new(&folded(name.as_os_str())) else { return Ok(()) };
        let wants_side_files = text.starts_with(['.', '_']);
        self.each_entry(folder, |search, entry| {
            let name = folded(entry.file_name().unwrap_or_default());
            if pattern.matches(&name) && (wants_side_files || !is_side(entry)) {
                follow(search, entry)?;
            }
            Ok(())
        })
    }

    fn each_entry(
        &mut self,
        folder: &Path,
        mut visit: impl FnMut(&mut Self, &Path) -> Result<()>,
    ) -> Result<()> {
        // Some network drives can't give a real path, and have no links either.
        let real = real_path(folder).unwrap_or_else(|| folder.into());
        if self.inside.contains(&real) {
            return Ok(());
        }
        // Listed whole, so that a deep walk holds no descriptors.
        let entries: Vec<_> = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|cause| Error::io("read", folder, cause))?;
        self.managed.listed(folder, &entries);
        self.inside.push(real);
        for entry in entries {
            self.run.check()?;
            visit(self, &entry)?;
        }
        self.inside.pop();
        Ok(())
    }
}
