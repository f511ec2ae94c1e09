//! From the paths that a user names (files, folders, archives and globs) to a list of files.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;
use percent_encoding::percent_decode_str;

use super::archive::{Entry, check_expansion, entries, is_archive, refusal};
use super::managed::ManagedFolders;
use super::repeated::{drop_repeated, drop_unzipped};
use super::{FileRef, Partition, natural_order, real_path, starts_with};
use crate::base::{Error, Kind, Result, Run, Severity};

const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
const ONLY_TEXT: &str = "is a zip archive, in which only `scan_csv()` and `scan_fwf()` read files";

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
    find(paths, kind, is_data, false, run)
}

/// As [`find_files_where`], for a format that reads a file in order. A `.zip` then stands for a
/// folder of its members, and `is_data` is given their labels, which it must not open.
pub fn find_files_and_members(
    paths: &[String],
    kind: &str,
    is_data: &dyn Fn(&Path) -> bool,
    run: &Run,
) -> Result<Vec<FileRef>> {
    find(paths, kind, is_data, true, run)
}

fn find(
    paths: &[String],
    kind: &str,
    is_data: &dyn Fn(&Path) -> bool,
    opens_archives: bool,
    run: &Run,
) -> Result<Vec<FileRef>> {
    if paths.is_empty() || paths.iter().any(String::is_empty) {
        return Err(Error::new(Kind::Argument, "`path` must name a file, a folder or a glob."));
    }
    let (found, inside, managed, unopened) = <_>::default();
    let mut search = FileSearch { is_data, opens_archives, run, found, inside, managed, unopened };
    let mut roots = BTreeSet::new();
    for path in paths {
        let before = search.found.len();
        roots.insert(search.path(Path::new(path))?);
        if search.found.len() == before {
            if let Some(archive) = &search.unopened {
                return Err(refusal(archive, ONLY_TEXT));
            }
            return Err(Error::new(Kind::Io, format!("Found no {kind} files in '{path}'."))
                .hint("Files and folders whose names start with `.` or `_` are skipped.")
                .hint("A file with another extension is read if you name it.")
                .hint("`scan_parquet()` reads parquet, and `scan_csv()` delimited text.")
                .hint("`scan_sas()`, `scan_stata()` and `scan_spss()` read those programs' files.")
                .file(Path::new(path)));
        }
        let (members, plain): (Vec<_>, Vec<_>) =
            search.found[before..].iter().partition(|file| file.member.is_some());
        if let (Some(member), Some(_)) = (members.first(), plain.first()) {
            let archive = member.stored_at().display();
            let what = format!("The files in '{archive}' are read with the others in '{path}'.");
            let remedy = "To leave archives out, use a glob that ends in an extension.".into();
            run.report.notify(Severity::Message, "archive", vec![what, remedy]);
        }
    }
    let mut files = search.found;
    files.sort_by(|a, b| natural_order(&a.path, &b.path));
    let depth = shared_depth(&roots);
    for file in &mut files {
        let archive = file.stored_at().iter().count() - 1;
        let folders = file.path.parent().into_iter().flatten().enumerate().skip(depth);
        let folders = folders.filter(|(at, _)| *at != archive);
        file.hive = folders.filter_map(|(_, folder)| partition(folder)).collect();
    }
    drop_repeated(&mut files, run);
    drop_unzipped(&mut files, run)?;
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
    is_side_name(&path.file_name().unwrap_or_default().to_string_lossy(), || path.is_dir())
}

fn is_side_name(name: &str, is_folder: impl Fn() -> bool) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || name.starts_with('_') && !(name.contains('=') && is_folder())
}

/// Whether it is called as the notes that come with a delivery are, or is Windows' own.
pub fn is_notice(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let notices = ["license.txt", "licence.txt", "license", "licence", "thumbs.db", "desktop.ini"];
    let is_word =
        |word| name.strip_prefix(word).is_some_and(|it| !it.starts_with(char::is_alphabetic));
    notices.contains(&&*name) || ["readme", "read_me", "read me"].into_iter().any(is_word)
}

/// Whether the `names` of a glob lead to a member, and if so whether they end at it and single it
/// out by its extension, so that it is taken whatever that is.
fn chooses(names: &[String], member: &[String]) -> Option<bool> {
    let is_open = |at: usize| !is_side_name(&member[at], || at + 1 < member.len());
    let Some((name, rest)) = names.split_first() else {
        return (0..member.len()).all(is_open).then_some(false);
    };
    let (step, onward) = member.split_first()?;
    if name == "**" && !rest.is_empty() {
        return chooses(rest, member).or_else(|| chooses(names, onward).filter(|_| is_open(0)));
    }
    let fits = Pattern::new(name).is_ok_and(|it| it.matches(step));
    if name != step && !(fits && (name.starts_with(['.', '_']) || is_open(0))) {
        return None;
    }
    if rest.is_empty() && onward.is_empty() {
        Some(!name.ends_with('*'))
    } else {
        chooses(rest, onward)
    }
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
    opens_archives: bool,
    /// An archive that was passed over.
    unopened: Option<PathBuf>,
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
                self.managed.chosen.insert(path.clone());
                self.entry(&path, true)?;
                return Ok(path.parent().unwrap_or(&path).into());
            }
            Err(cause) => cause,
        };
        let (root, rest) = split_at_folder(&path);
        // The `?` of a Windows prefix is no wildcard.
        let is_pattern = |name: &OsStr| name.to_string_lossy().contains(['*', '?', '[']);
        let leads_into = |name: &Component| is_archive(name.as_ref()) && root.join(name).is_file();
        if !rest.first().is_some_and(leads_into)
            && !rest.iter().any(|name| matches!(name, Component::Normal(name) if is_pattern(name)))
        {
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
        if is_archive(path) && (self.opens_archives || starts_with(path, b"PK")) {
            return self.archive(path, &[], any_extension);
        }
        if any_extension || (self.is_data)(path) {
            self.found.push(FileRef::of(path)?);
        }
        Ok(())
    }

    /// Adds the members that `names` lead to. If the archive `is_chosen` and holds just one file,
    /// that is taken whatever it is called.
    fn archive(&mut self, path: &Path, names: &[Component], is_chosen: bool) -> Result<()> {
        if !self.opens_archives {
            if is_chosen {
                return Err(refusal(path, ONLY_TEXT));
            }
            self.unopened.get_or_insert(path.into());
            return Ok(());
        }
        let names = Vec::from_iter(names.iter().map(|it| it.as_os_str().to_string_lossy().into()));
        let mut reached = Vec::new();
        for Entry { names: own, file } in entries(&FileRef::of(path)?, self.run)? {
            let name = Path::new(&own[own.len() - 1]);
            if let Some(is_named) = chooses(&names, &own)
                && (own == names || !is_notice(name))
            {
                reached.push((is_named || is_archive(name) || (self.is_data)(name), file));
            }
        }
        let takes_any = is_chosen && reached.len() == 1;
        let files = reached.into_iter().filter(|(is_data, _)| *is_data || takes_any);
        let files = files.map(|(_, file)| file).collect::<Result<Vec<_>>>()?;
        check_expansion(&files, path)?;
        self.found.extend(files);
        Ok(())
    }

    fn glob(&mut self, folder: &Path, names: &[Component]) -> Result<()> {
        let Some((name, rest)) = names.split_first() else { return self.folder(folder) };
        let text = name.as_os_str().to_string_lossy();
        let follow = |search: &mut Self, path: &Path| match rest {
            [] => search.entry(path, !text.ends_with('*')),
            _ if path.is_dir() => search.glob(path, rest),
            _ if is_archive(name.as_ref()) => search.archive(path, rest, false),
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
